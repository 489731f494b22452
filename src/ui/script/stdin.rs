//! Reads piped input, up to a limit and never past a cancel.

use std::io::{self, BufRead, IsTerminal, Read};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use crossbeam_channel::Receiver;
use rustix::io::Errno;
use rustix::stdio;

use super::pipeline;
use crate::base::{Cancel, text, threads};
use crate::event::Events;
use crate::ui::terminal::readable;

const MAX_BYTES: usize = 10 << 20;
/// How long stdin may stay open before myco says that it is waiting, or goes on without it.
const PATIENCE: Duration = Duration::from_secs(3);
const CANCEL_CHECK: Duration = Duration::from_millis(50);

/// How much the run depends on stdin.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// `--stdin` was given, so even a terminal is read.
    Demanded,
    /// There is no prompt, so the input is the whole request.
    Request,
    /// There is a prompt, and any input is context for it.
    Context,
}

pub enum Piped {
    Text(String),
    /// Stdin was blank, or is a terminal.
    Nothing,
    /// Stdin stayed silent and is no pipeline. Under CI, nobody may ever close it.
    LeftOpen,
}

pub fn read_all(need: Need, events: &Events, cancel: &Cancel) -> Result<Piped> {
    if io::stdin().is_terminal() && need != Need::Demanded {
        return Ok(Piped::Nothing);
    }
    let began = Instant::now();
    let mut has_told_of_waiting = false;
    let mut bytes = Vec::new();
    loop {
        cancel.check()?;
        if readable([stdio::stdin()], Some(CANCEL_CHECK)) == [true] {
            if !read_more(&mut bytes)? {
                break;
            }
            check_size(&bytes)?;
        }
        if !has_told_of_waiting && began.elapsed() >= PATIENCE {
            if bytes.is_empty() && need == Need::Context && !pipeline::feeds_stdin() {
                events.warn(
                    "Stdin is open but nothing came in 3 s, so myco goes on without it. \
                     --stdin waits for it; </dev/null skips it.",
                );
                return Ok(Piped::LeftOpen);
            }
            events.info("Waiting for the input on stdin to end.");
            has_told_of_waiting = true;
        }
    }
    let text = decode(&bytes);
    Ok(if text.trim().is_empty() { Piped::Nothing } else { Piped::Text(text) })
}

/// Whether anything but white space has come on a stdin that was [`Piped::LeftOpen`].
pub fn has_late_input() -> bool {
    let mut bytes = Vec::new();
    while bytes.len() <= MAX_BYTES && readable([stdio::stdin()], Some(Duration::ZERO)) == [true] {
        if !read_more(&mut bytes).unwrap_or(false) {
            break;
        }
        if !bytes.trim_ascii_end().is_empty() {
            return true;
        }
    }
    false
}

/// The lines of stdin that are not blank, read one ahead.
pub fn lines() -> Result<Receiver<Result<String>>> {
    let (sender, lines) = crossbeam_channel::bounded(0);
    threads::start("stdin", move || {
        while let Some(line) = read_line().transpose() {
            if line.as_ref().is_ok_and(String::is_empty) {
                continue;
            }
            if sender.send(line).is_err() {
                return;
            }
        }
    })?;
    Ok(lines)
}

/// Adds one read to `bytes`. Returns false at the end of the input.
fn read_more(bytes: &mut Vec<u8>) -> Result<bool> {
    let mut chunk = [0; 16 << 10];
    match rustix::io::read(stdio::stdin(), &mut chunk) {
        Ok(0) => return Ok(false),
        Ok(count) => bytes.extend_from_slice(&chunk[..count]),
        Err(Errno::INTR | Errno::AGAIN) => {}
        Err(error) => return Err(error).context("cannot read stdin"),
    }
    Ok(true)
}

fn read_line() -> Result<Option<String>> {
    let mut bytes = Vec::new();
    let mut stdin = io::stdin().lock().take(MAX_BYTES as u64 + 1);
    stdin.read_until(b'\n', &mut bytes).context("cannot read stdin")?;
    if bytes.is_empty() {
        return Ok(None);
    }
    check_size(&bytes)?;
    // Its newline is two bytes, so the lines after the first could not be told apart.
    let is_utf16 = matches!(bytes[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    ensure!(!is_utf16, "the piped lines are UTF-16; convert them with: iconv -f UTF-16 -t UTF-8");
    Ok(Some(decode(&bytes).trim().to_owned()))
}

fn check_size(bytes: &[u8]) -> Result<()> {
    ensure!(
        bytes.len() <= MAX_BYTES,
        "the piped input is over {}; save it to a file and name that in the prompt",
        text::size(MAX_BYTES as u64)
    );
    Ok(())
}

fn decode(bytes: &[u8]) -> String {
    text::decode(bytes).replace("\r\n", "\n")
}
