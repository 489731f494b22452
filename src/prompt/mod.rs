//! What models are told.
