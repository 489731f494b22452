//! A transport's program while a link is being set up: its output is read a line at a time, and
//! every wait ends at a deadline or when the call is cancelled.

use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};

use crate::base::child::{Child, poll_until};
use crate::base::{Cancel, Hook, text};
use crate::rpc::LastWords;

const READ_BYTES: usize = 16 << 10;
/// A longer line is handed over in pieces.
const MAX_LINE_BYTES: usize = 64 << 10;
const STDERR_TAIL_BYTES: usize = 4096;
/// How long a program that has closed its output gets to exit.
const EXIT_WAIT: Duration = Duration::from_secs(1);
/// Stands in for no deadline.
const FOR_EVER: Duration = Duration::from_secs(365 * 24 * 3600);

pub struct Client {
    child: Child,
    /// Output that has been read, but not yet handed over as lines.
    unread: Vec<u8>,
    stderr: Vec<u8>,
    stderr_has_ended: bool,
    deadline: Instant,
    cancel: Cancel,
    /// Becomes readable when the call is cancelled, for as long as the hook is kept.
    cancelled: PipeReader,
    _hook: Hook,
}

/// Why a wait ended early.
#[derive(Debug)]
pub enum Stop {
    /// The program closed its pipes.
    Ended,
    TimedOut,
    Cancelled,
}

impl Client {
    pub fn start(command: &mut Command, limit: Option<Duration>, cancel: &Cancel) -> io::Result<Self> {
        let (cancelled, keep_open) = io::pipe()?;
        let mut client = Self {
            child: Child::spawn_piped(command)?,
            unread: Vec::new(),
            stderr: Vec::new(),
            stderr_has_ended: false,
            deadline: Instant::now(),
            cancel: cancel.clone(),
            cancelled,
            _hook: cancel.on_cancel(move || drop(keep_open)),
        };
        client.allow(limit);
        client.set_input_blocking(false)?;
        Ok(client)
    }

    /// Sets the deadline to `limit` from now.
    pub fn allow(&mut self, limit: Option<Duration>) {
        self.deadline = Instant::now() + limit.unwrap_or(FOR_EVER).min(FOR_EVER);
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// The next line of output, without its end.
    pub fn read_line(&mut self) -> Result<String, Stop> {
        loop {
            let length = match memchr::memchr(b'\n', &self.unread) {
                Some(newline) => newline + 1,
                None if self.unread.len() >= MAX_LINE_BYTES => self.unread.len(),
                None => match self.wait(false) {
                    Ok(()) => continue,
                    Err(Stop::Ended) if !self.unread.is_empty() => self.unread.len(),
                    Err(stop) => return Err(stop),
                },
            };
            let line: Vec<u8> = self.unread.drain(..length).collect();
            return Ok(String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']).into());
        }
    }

    pub fn write(&mut self, mut bytes: &[u8]) -> Result<(), Stop> {
        while !bytes.is_empty() {
            let stdin = self.child.process.stdin.as_mut().ok_or(Stop::Ended)?;
            match stdin.write(bytes) {
                Ok(count) => bytes = &bytes[count..],
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    self.wait(true)?;
                }
                Err(_) => return Err(Stop::Ended),
            }
        }
        Ok(())
    }

    /// The start of a line that has no end yet, such as a prompt.
    pub fn unfinished_line(&self) -> String {
        String::from_utf8_lossy(&self.unread).into()
    }

    /// The exit status and the end of stderr. With `has_ended` it waits a moment for both.
    pub fn last_words(&mut self, has_ended: bool) -> LastWords {
        let status = self.child.wait(if has_ended { EXIT_WAIT } else { Duration::ZERO });
        // Only what is there already: a grandchild may hold stderr open, or fill it, for ever.
        for _ in 0..16 {
            let Some(stderr) = self.child.process.stderr.as_ref().filter(|_| !self.stderr_has_ended) else {
                break;
            };
            let mut watched = [PollFd::new(stderr, PollFlags::IN)];
            if poll_until(&mut watched, Instant::now()).is_err() || watched[0].revents().is_empty() {
                break;
            }
            self.read_stderr();
        }
        LastWords { status, stderr: text::plain(&String::from_utf8_lossy(&self.stderr)).trim().into() }
    }

    /// Hands the program over with its pipes. The far end must be waiting for input, so that all
    /// that is left unread is noise.
    pub fn into_child(self) -> io::Result<Child> {
        self.set_input_blocking(true)?;
        Ok(self.child)
    }

    fn set_input_blocking(&self, blocks: bool) -> io::Result<()> {
        if let Some(stdin) = &self.child.process.stdin {
            rustix::io::ioctl_fionbio(stdin, !blocks)?;
        }
        Ok(())
    }

    /// Waits for output, or also for room in the program's input, and reads what has come.
    fn wait(&mut self, for_room: bool) -> Result<(), Stop> {
        let process = &self.child.process;
        let (Some(stdin), Some(stdout), Some(stderr)) = (&process.stdin, &process.stdout, &process.stderr)
        else {
            return Err(Stop::Ended);
        };
        let mut watched =
            vec![PollFd::new(stdout, PollFlags::IN), PollFd::new(&self.cancelled, PollFlags::IN)];
        if !self.stderr_has_ended {
            watched.push(PollFd::new(stderr, PollFlags::IN));
        }
        if for_room {
            watched.push(PollFd::new(stdin, PollFlags::OUT));
        }
        poll_until(&mut watched, self.deadline).map_err(|_| Stop::Ended)?;
        let has_output = !watched[0].revents().is_empty();
        let has_errors = !self.stderr_has_ended && !watched[2].revents().is_empty();

        if self.cancel.is_cancelled() {
            return Err(Stop::Cancelled);
        }
        if has_errors {
            self.read_stderr();
        }
        if has_output {
            // While myco writes, nobody takes lines away, and a flood must not fill the memory.
            if self.unread.len() > 16 * MAX_LINE_BYTES {
                self.unread.clear();
            }
            if read_some(self.child.process.stdout.as_mut(), &mut self.unread) == 0 {
                return Err(Stop::Ended);
            }
        }
        if Instant::now() >= self.deadline {
            return Err(Stop::TimedOut);
        }
        Ok(())
    }

    fn read_stderr(&mut self) {
        self.stderr_has_ended = read_some(self.child.process.stderr.as_mut(), &mut self.stderr) == 0;
        let excess = self.stderr.len().saturating_sub(STDERR_TAIL_BYTES);
        self.stderr.drain(..excess);
    }
}

/// Appends one read's worth from a pipe that is ready. Returns 0 at its end.
fn read_some(pipe: Option<&mut impl Read>, bytes: &mut Vec<u8>) -> usize {
    let mut buffer = [0; READ_BYTES];
    let count = pipe.and_then(|pipe| pipe.read(&mut buffer).ok()).unwrap_or(0);
    bytes.extend_from_slice(&buffer[..count]);
    count
}
