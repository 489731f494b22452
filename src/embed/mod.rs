//! MiniLM sentence embeddings.
