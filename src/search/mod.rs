//! Indexed text search over watched folders.
