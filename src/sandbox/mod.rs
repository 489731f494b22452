//! Kernel confinement of commands, and the same rules for myco's own writes.
