//! Printing and asking outside a conversation: for subcommands, and before the REPL exists.

use std::io::{self, BufRead, IsTerminal, Read};

use super::render::{markdown, paint, visible};
use super::terminal::{self, Stream};
use crate::base::text;

/// Asks for a yes or a no. It is no by default, and when there is no terminal to ask on.
pub fn confirm(question: &str) -> bool {
    if !io::stdin().is_terminal() || !Stream::Err.is_terminal() {
        return false;
    }
    terminal::discard_typed_ahead();
    if Stream::Err.write(&format!("{} [y/N] ", visible(question.trim_end()))).is_err() {
        return false;
    }
    let mut answer = String::new();
    let was_read = io::stdin().lock().take(4096).read_line(&mut answer).is_ok();
    was_read && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

/// Rendered for a terminal, and as it stands for a pipe. A reader that has left is no error.
pub fn print_markdown(text: &str, color: bool) {
    let _ = Stream::Out.write(&for_stdout(text, color));
}

pub fn for_stdout(markdown: &str, color: bool) -> String {
    let text = text::plain(markdown);
    if color || Stream::Out.is_terminal() {
        paint(&markdown::reflow(&text, Stream::Out.page(color)), color)
    } else if text.is_empty() || text.ends_with('\n') {
        text
    } else {
        text + "\n"
    }
}
