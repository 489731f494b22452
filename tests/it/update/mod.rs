//! Updating from a git source.
