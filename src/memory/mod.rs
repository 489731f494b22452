//! What agents remember across sessions.
