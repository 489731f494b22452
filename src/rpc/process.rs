//! The process behind a peer: how it ends, and what it said on stderr.

use std::fmt;
use std::io::{self, Read};
use std::process::{ChildStderr, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crate::base::child::Child;
use crate::base::{Cancel, lock, text};

const STDERR_TAIL_BYTES: usize = 4096;

/// What explains the end of a process, or its silence.
#[derive(Debug, Clone, Default)]
pub struct LastWords {
    /// `None` while it runs.
    pub status: Option<ExitStatus>,
    /// The end of its stderr, as plain text.
    pub stderr: String,
}

pub(super) struct Process {
    child: Mutex<Child>,
    stderr: Arc<Mutex<Vec<u8>>>,
    stderr_ended: Cancel,
}

/// Gives `command` the pipes that [`super::Peer::new`] needs.
pub fn piped(command: &mut Command) -> &mut Command {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped())
}

impl Process {
    pub fn new(child: Child, mut stderr: ChildStderr) -> io::Result<Self> {
        let process = Self { child: Mutex::new(child), stderr: Arc::default(), stderr_ended: Cancel::new() };
        let tail = process.stderr.clone();
        let ended = process.stderr_ended.clone();
        thread::Builder::new().name("rpc stderr".into()).spawn(move || {
            let mut buffer = [0; STDERR_TAIL_BYTES];
            while let Ok(length @ 1..) = stderr.read(&mut buffer) {
                let mut tail = lock(&tail);
                tail.extend(&buffer[..length]);
                let excess = tail.len().saturating_sub(STDERR_TAIL_BYTES);
                tail.drain(..excess);
            }
            ended.cancel();
        })?;
        Ok(process)
    }

    pub fn last_words(&self, patience: Duration) -> LastWords {
        let status = self.wait(patience);
        // Only a short wait: a grandchild may hold stderr open for ever.
        if status.is_some() {
            let _ = self.stderr_ended.sleep(Duration::from_millis(200));
        }
        let stderr = text::plain(&String::from_utf8_lossy(&lock(&self.stderr)));
        LastWords { status, stderr: stderr.trim().into() }
    }

    /// Gives the process `grace` to exit by itself, and as long again after TERM.
    pub fn end(&self, grace: Duration) {
        self.wait(grace);
        lock(&self.child).terminate(grace);
    }

    /// It polls, so that the lock is free meanwhile for another thread to kill the child.
    fn wait(&self, limit: Duration) -> Option<ExitStatus> {
        let start = Instant::now();
        loop {
            let status = lock(&self.child).status();
            if status.is_some() || start.elapsed() >= limit {
                return status;
            }
            thread::sleep(Duration::from_millis(2));
        }
    }
}

/// `exit status: 1; stderr: …`, or as much of that as is known.
impl fmt::Display for LastWords {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.status {
            Some(status) => status.fmt(f)?,
            None => f.write_str("still running")?,
        }
        if self.stderr.is_empty() { Ok(()) } else { write!(f, "; stderr: {}", self.stderr) }
    }
}
