//! Indexed search and memory.
