//! The REPL on a pseudo-terminal.
