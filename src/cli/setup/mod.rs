//! `myco install`, `mcp`, `skills`, `update` and `doctor`.
