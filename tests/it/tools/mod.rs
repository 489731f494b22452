//! The host tools.
