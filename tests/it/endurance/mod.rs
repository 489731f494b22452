//! Kills and long runs.
