//! Subagents, background tasks and verification.
