//! A program on a pseudo-terminal that lives from call to call. A thread keeps reading it meanwhile.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use crossbeam_channel::{Receiver, Sender, select};
use rustix::event::{PollFd, PollFlags};
use rustix::process::Signal;

use super::{OpenSession, terminal};
use crate::base::child::{Group, Streams, poll_until};
use crate::base::{Site, lock, text, threads};
use crate::call::{Call, Confinement};
use crate::host::sandbox;
use crate::host::tools::capture::{Capture, MAX_COPY_BYTES, Ticker, with_note};
use crate::host::tools::{pipe, shell, survivors};
use crate::tool::ToolOutput;

const CTRL_C: &[u8] = b"\x03";
/// How long the last output of a program that has ended is awaited.
const DRAIN: Duration = Duration::from_millis(200);
/// The wait between attempts to type into a terminal whose buffer is full.
const WRITE_PAUSE: Duration = Duration::from_millis(2);

pub struct Session {
    /// `None` for a plain shell.
    script: Option<String>,
    confinement: Confinement,
    child: Group,
    terminal: Arc<File>,
    capture: Arc<Mutex<Capture>>,
    /// Gets a message when output comes, and disconnects when no more can come.
    activity: Receiver<()>,
    /// Closing it ends the reading thread.
    _keep_reading: PipeWriter,
}

/// How long a call waits for a session's output.
#[derive(Clone, Copy)]
pub struct Patience {
    /// The wait ends once there has been no output for this long.
    pub idle: Duration,
    /// The wait ends after this in any case.
    pub limit: Duration,
}

impl Session {
    pub fn start(script: Option<&str>, dir: &Path, site: &Arc<Site>, call: &Call) -> Result<Self> {
        let command = match script {
            Some(script) => shell::command(site, script, dir)?,
            None => shell::interactive(site, dir),
        };
        let (terminal, their_end) =
            terminal::open_pair().context("cannot open a pseudo-terminal; use `exec` on this host")?;
        let terminal = Arc::new(terminal);
        let confinement = call.permit.confinement;
        let child = sandbox::launch(command, Streams::Terminal(their_end.as_fd()), confinement, site)?;
        drop(their_end);
        let capture = Arc::new(Mutex::new(Capture::new(site.clone())));
        let (announce, activity) = crossbeam_channel::bounded(1);
        let (stop, _keep_reading) = io::pipe()?;
        let read = {
            let terminal = terminal.clone();
            let capture = capture.clone();
            move || keep_reading(&terminal, &capture, &announce, &stop)
        };
        threads::start("session", read)?;
        Ok(Self {
            script: script.map(String::from),
            confinement,
            child,
            terminal,
            capture,
            activity,
            _keep_reading,
        })
    }
}

impl OpenSession for Session {
    fn is_running(&self) -> bool {
        self.child.status().is_none()
    }

    fn describe(&self) -> String {
        let state = match self.child.status() {
            Some(status) => shell::ending(shell::exit_code(status)),
            None => "running".into(),
        };
        let unread = text::size(lock(&self.capture).total());
        format!(
            "{} ({state}, {unread} unread)",
            text::one_line(self.script.as_deref().unwrap_or("a shell"), 100)
        )
    }

    fn exchange(&self, typed: &str, patience: Patience, call: &Call) -> Result<ToolOutput> {
        ensure!(
            typed.is_empty() || call.permit.confinement.covers(self.confinement),
            "this session was opened under wider access than applies now, so it takes no more input; start another"
        );
        let line = with_line_end(typed);
        let unsent = self.wait_for_quiet(line.as_bytes(), patience, call);
        if call.cancel.is_cancelled() {
            if !typed.is_empty() {
                let mut interrupt = CTRL_C;
                pipe::write(&self.terminal, &mut interrupt);
            }
            let note = "interrupted by the user; the session is still open";
            return Ok(ToolOutput::error(with_note(&lock(&self.capture).take(), note)));
        }
        let exit_code = self.child.status().map(shell::exit_code);
        if exit_code.is_some() {
            self.end();
        }
        let output = lock(&self.capture).take();
        let text = match exit_code {
            Some(code) => with_note(&output, &format!("the session ended with {}", shell::ending(code))),
            None if unsent > 0 => {
                with_note(&output, &format!("it is not reading; the last {unsent} bytes were not sent"))
            }
            None if self.is_busy() => with_note(&output, "the command is still running; `read` for more"),
            None if output.is_empty() => with_note("", "no new output"),
            None => output,
        };
        Ok(ToolOutput { exit_code, ..text.into() })
    }

    fn close(&self) -> String {
        self.end();
        with_note(&lock(&self.capture).take(), &closed(&survivors::of(&self.child)))
    }
}

impl Session {
    /// Sends `pending` and waits for the output to go quiet. Returns how many bytes the program never took.
    fn wait_for_quiet(&self, mut pending: &[u8], patience: Patience, call: &Call) -> usize {
        let deadline = Instant::now() + patience.limit;
        let mut quiet_since = Instant::now();
        let mut ticker = Ticker::new(call);
        while self.is_running() && !call.cancel.is_cancelled() {
            let mut pause = Ticker::PERIOD;
            if !pending.is_empty() {
                pipe::write(&self.terminal, &mut pending);
                quiet_since = Instant::now();
                pause = WRITE_PAUSE;
            }
            let end = if pending.is_empty() { deadline.min(quiet_since + patience.idle) } else { deadline };
            let Some(left) = end.checked_duration_since(Instant::now()) else { break };
            let pause = pause.min(left);
            select! {
                recv(call.cancel.signal()) -> _ => {}
                recv(self.activity) -> message => {
                    if message.is_ok() {
                        quiet_since = Instant::now();
                    } else {
                        // The terminal is closed, so only the program's exit is left to wait for.
                        self.child.wait(pause);
                    }
                }
                default(pause) => {}
            }
            ticker.tick(|| lock(&self.capture).recent());
        }
        pending.len()
    }

    /// Whether a shell has handed the terminal to a command.
    fn is_busy(&self) -> bool {
        rustix::termios::tcgetpgrp(&self.terminal).is_ok_and(|group| group != self.child.leader())
    }

    fn end(&self) {
        // An interactive shell ignores TERM, and passes HUP on to its jobs.
        self.child.signal(if self.script.is_some() { Signal::TERM } else { Signal::HUP });
        self.child.wait(shell::GRACE);
        self.child.signal(Signal::KILL);
        // The channel disconnects once the reading thread has the last of the output.
        let deadline = Instant::now() + DRAIN;
        while Instant::now() < deadline && self.activity.recv_deadline(deadline).is_ok() {}
    }
}

/// The note on a session that was closed.
pub fn closed(survivors: &[i32]) -> String {
    survivors::describe(survivors).map_or("closed".into(), |words| format!("closed, but {words}"))
}

/// Models often leave out the final newline. A control key such as Ctrl-C takes none.
pub fn with_line_end(typed: &str) -> String {
    if typed.ends_with(|last: char| !last.is_control()) { format!("{typed}\n") } else { typed.into() }
}

/// Moves the terminal's output into `capture`, until the terminal closes or `stop` does.
fn keep_reading(terminal: &File, capture: &Mutex<Capture>, announce: &Sender<()>, stop: &PipeReader) {
    let mut buffer = vec![0; pipe::CHUNK_BYTES];
    loop {
        let mut watched = [PollFd::new(stop, PollFlags::IN), PollFd::new(terminal, PollFlags::IN)];
        let polled = poll_until(&mut watched, Instant::now() + Duration::from_secs(3600));
        let is_stopped = !watched[0].revents().is_empty();
        if polled.is_err() || is_stopped {
            return;
        }
        let Some(bytes) = pipe::read(terminal, &mut buffer) else { return };
        lock(capture).push(bytes);
        let _ = announce.try_send(());
        // Slow down a flood that nobody reads, or it would take a whole core.
        if lock(capture).total() > MAX_COPY_BYTES {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}
