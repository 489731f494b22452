//! Reading a secret from the terminal without showing it.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rustix::event::{PollFd, PollFlags};
use rustix::stdio;
use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex};

use crate::base::{Cancel, Cancelled, child};

const CTRL_C: u8 = 0x03;
const CTRL_D: u8 = 0x04;
const CTRL_U: u8 = 0x15;
const BACKSPACES: [u8; 2] = [0x08, 0x7f];
/// How soon a cancellation is noticed.
const POLL_TIME: Duration = Duration::from_millis(50);

/// Shows `prompt`, and reads a line of at most `limit` bytes. Ctrl-C and Ctrl-D give [`Cancelled`].
pub fn read(prompt: &str, limit: usize, cancel: &Cancel) -> Result<String> {
    let original = termios::tcgetattr(stdio::stdin())?;
    let mut hidden = original.clone();
    // The terminal's own line editing would cut a long key short, and its Ctrl-C would leave echo switched off.
    hidden.local_modes -= LocalModes::ECHO | LocalModes::ICANON | LocalModes::ISIG;
    hidden.special_codes[SpecialCodeIndex::VMIN] = 1;
    hidden.special_codes[SpecialCodeIndex::VTIME] = 0;
    termios::tcsetattr(stdio::stdin(), OptionalActions::Now, &hidden)?;
    write!(io::stderr(), "{prompt}").ok();
    let line = read_line(limit, cancel);
    // What is left of a paste must not reach the shell.
    termios::tcsetattr(stdio::stdin(), OptionalActions::Flush, &original)?;
    writeln!(io::stderr()).ok();
    line
}

fn read_line(limit: usize, cancel: &Cancel) -> Result<String> {
    let mut line = Vec::new();
    loop {
        match read_byte(cancel)? {
            b'\r' | b'\n' => return Ok(String::from_utf8_lossy(&line).into_owned()),
            CTRL_C | CTRL_D => return Err(Cancelled.into()),
            CTRL_U => line.clear(),
            byte if BACKSPACES.contains(&byte) => line.truncate(line.len().saturating_sub(1)),
            byte => line.push(byte),
        }
        ensure!(line.len() <= limit, "that is over {limit} bytes, which no key is");
    }
}

/// It never blocks in a read, which would take the first key that is meant for the REPL.
fn read_byte(cancel: &Cancel) -> Result<u8> {
    let stdin = stdio::stdin();
    loop {
        cancel.check()?;
        let mut descriptors = [PollFd::new(&stdin, PollFlags::IN)];
        child::poll_until(&mut descriptors, Instant::now() + POLL_TIME)?;
        if !descriptors[0].revents().is_empty() {
            let mut byte = [0];
            let has_ended = rustix::io::read(stdin, &mut byte)? == 0;
            return Ok(if has_ended { CTRL_D } else { byte[0] });
        }
    }
}
