//! myco killed at any moment, and myco running for very long. Processes are watched through Linux's /proc.
#![cfg(target_os = "linux")]

mod kills;
mod leaks;
