//! Reading a secret from the terminal without showing it.

use std::io::{self, Read, Write};

use anyhow::{Result, ensure};
use rustix::stdio;
use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex};

use crate::base::Cancelled;

const CTRL_C: u8 = 0x03;
const CTRL_D: u8 = 0x04;
const CTRL_U: u8 = 0x15;
const BACKSPACES: [u8; 2] = [0x08, 0x7f];

/// Shows `prompt`, and reads a line of at most `limit` bytes. Ctrl-C and Ctrl-D give [`Cancelled`].
pub fn read(prompt: &str, limit: usize) -> Result<String> {
    let original = termios::tcgetattr(stdio::stdin())?;
    let mut hidden = original.clone();
    // The terminal's own line editing would cut a long key short, and its Ctrl-C would leave echo switched off.
    hidden.local_modes -= LocalModes::ECHO | LocalModes::ICANON | LocalModes::ISIG;
    hidden.special_codes[SpecialCodeIndex::VMIN] = 1;
    hidden.special_codes[SpecialCodeIndex::VTIME] = 0;
    termios::tcsetattr(stdio::stdin(), OptionalActions::Now, &hidden)?;
    write!(io::stderr(), "{prompt}").ok();
    let line = read_line(limit);
    // What is left of a paste must not reach the shell.
    termios::tcsetattr(stdio::stdin(), OptionalActions::Flush, &original)?;
    writeln!(io::stderr()).ok();
    line
}

fn read_line(limit: usize) -> Result<String> {
    let mut line = Vec::new();
    for byte in io::stdin().lock().bytes() {
        match byte? {
            b'\r' | b'\n' => return Ok(String::from_utf8_lossy(&line).into_owned()),
            CTRL_C | CTRL_D => break,
            CTRL_U => line.clear(),
            byte if BACKSPACES.contains(&byte) => line.truncate(line.len().saturating_sub(1)),
            byte => line.push(byte),
        }
        ensure!(line.len() <= limit, "that is over {limit} bytes, which no key is");
    }
    Err(Cancelled.into())
}
