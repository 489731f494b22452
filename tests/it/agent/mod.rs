//! The turn loop, sessions and one-shot runs.
