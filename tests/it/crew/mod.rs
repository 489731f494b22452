//! Subagents, tasks, todos, verification and waves.
