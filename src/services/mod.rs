//! The agent process's own tools.
