//! myco killed at any moment, under low limits, and running for very long. Processes are watched through
//! Linux's /proc.
#![cfg(target_os = "linux")]

mod kills;
mod leaks;
mod limits;
mod litter;
