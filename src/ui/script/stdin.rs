//! Piped input: bounded, and never waited for past a cancel.

use std::io::{self, BufRead, IsTerminal, Read};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use crossbeam_channel::Receiver;
use rustix::io::Errno;
use rustix::stdio;

use crate::base::{Cancel, text};
use crate::event::Events;
use crate::ui::terminal::readable;

const MAX_BYTES: usize = 10 << 20;
/// How long a pipe beside a prompt may stay silent: under CI, nobody may ever close it.
const PATIENCE: Duration = Duration::from_secs(3);
const CANCEL_CHECK: Duration = Duration::from_millis(50);

/// All of stdin, or `None` if it is blank, a terminal, or silent beside a prompt. `insist` waits
/// for it in any case.
pub fn read_all(insist: bool, has_prompt: bool, events: &Events, cancel: &Cancel) -> Result<Option<String>> {
    if io::stdin().is_terminal() && !insist {
        return Ok(None);
    }
    let (began, mut bytes, mut chunk) = (Instant::now(), Vec::new(), [0; 16 << 10]);
    loop {
        cancel.check()?;
        if readable([stdio::stdin()], Some(CANCEL_CHECK)) == [true] {
            match rustix::io::read(stdio::stdin(), &mut chunk) {
                Ok(0) => break,
                Ok(count) => bytes.extend_from_slice(&chunk[..count]),
                Err(Errno::INTR | Errno::AGAIN) => {}
                Err(error) => return Err(error).context("cannot read stdin"),
            }
            check_size(&bytes)?;
        } else if bytes.is_empty() && has_prompt && !insist && began.elapsed() >= PATIENCE {
            events.warn("Nothing came on stdin in 3 s, so it is left unread. --stdin waits for it; </dev/null skips it.");
            break;
        }
    }
    Ok(Some(decode(&bytes)?).filter(|text| !text.trim().is_empty()))
}

/// The lines of stdin that are not blank, read one ahead.
pub fn lines() -> Receiver<Result<String>> {
    let (sender, lines) = crossbeam_channel::bounded(0);
    thread::spawn(move || {
        let mut all = std::iter::from_fn(|| read_line().transpose());
        all.try_for_each(|line| match line {
            Ok(line) if line.is_empty() => Ok(()),
            line => sender.send(line),
        })
    });
    lines
}

fn read_line() -> Result<Option<String>> {
    let mut bytes = Vec::new();
    io::stdin()
        .lock()
        .take(MAX_BYTES as u64 + 1)
        .read_until(b'\n', &mut bytes)
        .context("cannot read stdin")?;
    check_size(&bytes)?;
    (!bytes.is_empty()).then(|| Ok(decode(&bytes)?.trim().to_owned())).transpose()
}

fn check_size(bytes: &[u8]) -> Result<()> {
    let limit = || text::size(MAX_BYTES as u64);
    ensure!(
        bytes.len() <= MAX_BYTES,
        "the piped input is over {}; save it to a file and name that in the prompt",
        limit()
    );
    Ok(())
}

fn decode(bytes: &[u8]) -> Result<String> {
    let is_utf16 = matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    ensure!(!is_utf16, "the piped input is UTF-16; convert it with: iconv -f UTF-16 -t UTF-8");
    Ok(String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}
