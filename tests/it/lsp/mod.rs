//! Symbol search through real language servers.
