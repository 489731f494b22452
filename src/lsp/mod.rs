//! A language server client for symbol search.
