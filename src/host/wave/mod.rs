//! Lands a wave's files, all or nothing.
