//! The REPL on a pseudo-terminal, and the runs that scripts make.

mod display;
mod leaving;
mod one_shot;
mod piped;
mod questions;
mod screen;
mod turns;
mod typing;

use screen::Screen;

use crate::support::*;

/// A REPL that has reached its first prompt.
fn repl(world: &World, script: impl IntoIterator<Item = Reply>) -> Terminal {
    ready(world.repl().script(script).terminal())
}

fn ready(terminal: Terminal) -> Terminal {
    terminal.shows(Protocol::Anthropic.model());
    terminal
}

/// A command that says when it has started, then runs until the file `go` exists.
fn held_command() -> Reply {
    bash("echo $$ > pid; until [ -e go ]; do sleep 0.05; done")
}
