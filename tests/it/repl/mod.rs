//! The REPL on a pseudo-terminal, and the runs that scripts make.

mod ask_user;
mod commands;
mod display;
mod jobs;
mod leaving;
mod menus;
mod modes;
mod one_shot;
mod piped;
mod questions;
mod review;
mod rewind;
mod screen;
mod turns;
mod typing;

use screen::Screen;

use crate::support::*;

const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";
const ESC: &str = "\x1b";
const SHIFT_TAB: &str = "\x1b[Z";
const CTRL_O: &str = "\x0f";

/// Runs `test` on a narrow terminal and on a wide one, each in a world of its own.
fn at_both_widths(test: impl Fn(&World, u16) + Sync) {
    std::thread::scope(|scope| {
        let runs = [60, 120].map(|columns| {
            let test = &test;
            scope.spawn(move || test(&World::new(), columns))
        });
        for run in runs {
            run.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
    });
}

/// `launch` at its first prompt, on a terminal of this width.
fn opened(launch: Launch, columns: u16) -> Terminal {
    ready(Terminal::open(launch.command(), columns))
}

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
