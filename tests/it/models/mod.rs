//! The three protocols, keys and retries.
