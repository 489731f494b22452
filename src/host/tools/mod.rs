//! The tools that every host serves.
