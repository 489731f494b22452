//! The process behind a peer: how it ends, and what it said on stderr.

use std::fmt;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crate::base::child::{Child, Group, Streams};
use crate::base::{Cancel, lock, text, threads};

const STDERR_TAIL_BYTES: usize = 4096;

/// What explains the end of a process, or its silence.
#[derive(Debug, Clone, Default)]
pub struct LastWords {
    /// `None` while it runs.
    pub status: Option<ExitStatus>,
    /// The end of its stderr, as plain text.
    pub stderr: String,
}

/// A running child, with our ends of its three pipes.
pub struct Piped {
    pub(super) group: Group,
    pub(super) stdin: PipeWriter,
    pub(super) stdout: PipeReader,
    pub(super) stderr: PipeReader,
}

pub(super) struct Process {
    child: Mutex<Group>,
    stderr: Arc<Mutex<Vec<u8>>>,
    stderr_ended: Cancel,
}

/// Gives `command` the pipes that [`super::Peer::new`] needs.
pub fn piped(command: &mut Command) -> &mut Command {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped())
}

impl Piped {
    /// Makes the pipes, and has `launch` start a child on them.
    pub fn start(launch: impl FnOnce(Streams) -> anyhow::Result<Group>) -> anyhow::Result<Self> {
        let (their_stdin, stdin) = io::pipe()?;
        let (stdout, their_stdout) = io::pipe()?;
        let (stderr, their_stderr) = io::pipe()?;
        let group =
            launch(Streams::Separate([their_stdin.as_fd(), their_stdout.as_fd(), their_stderr.as_fd()]))?;
        Ok(Self { group, stdin, stdout, stderr })
    }

    pub(super) fn of(mut child: Child) -> io::Result<Self> {
        let pipes = (child.process.stdin.take(), child.process.stdout.take(), child.process.stderr.take());
        let (Some(stdin), Some(stdout), Some(stderr)) = pipes else {
            return Err(io::Error::other("the child was started without pipes"));
        };
        Ok(Self {
            group: child.into_group(),
            stdin: OwnedFd::from(stdin).into(),
            stdout: OwnedFd::from(stdout).into(),
            stderr: OwnedFd::from(stderr).into(),
        })
    }
}

impl Process {
    pub fn new(child: Group, mut stderr: PipeReader) -> io::Result<Self> {
        let process = Self { child: Mutex::new(child), stderr: Arc::default(), stderr_ended: Cancel::new() };
        let tail = process.stderr.clone();
        let ended = process.stderr_ended.clone();
        threads::start("rpc stderr", move || {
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
            thread::sleep((start.elapsed() / 4).clamp(Duration::from_millis(2), Duration::from_millis(50)));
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
