//! One command, run to its end on the calling thread.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, OwnedFd};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::event::{PollFd, PollFlags};
use rustix::process::Signal;

use super::leftovers;
use crate::base::child::{Group, Streams, poll_until};
use crate::base::{Site, text};
use crate::call::Call;
use crate::host::sandbox;
use crate::host::tools::capture::{Capture, Ticker, with_note};
use crate::host::tools::{pipe, shell, survivors, time_limits};
use crate::tool::ToolOutput;

/// How long output is awaited once the shell is gone, since a background child may hold the pipe.
const DRAIN: Duration = Duration::from_millis(200);
/// Ctrl-C must feel immediate, but git and the like should get to remove their lock files.
const CANCEL_GRACE: Duration = Duration::from_millis(40);

struct Running {
    child: Group,
    /// `None` after its end of file.
    output: Option<PipeReader>,
    capture: Capture,
    buffer: Vec<u8>,
}

enum End {
    Exited(i32),
    TimedOut,
    Cancelled,
}

pub fn run(
    command: Command,
    stdin: &str,
    timeout: Duration,
    site: &Arc<Site>,
    call: &Call,
) -> Result<ToolOutput> {
    call.cancel.check()?;
    let (reader, writer) = io::pipe()?;
    rustix::io::ioctl_fionbio(&reader, true)?;
    let (their_input, input) = input_for(stdin)?;
    let streams = [their_input.as_fd(), writer.as_fd(), writer.as_fd()];
    let child = sandbox::launch(command, Streams::Separate(streams), call.permit.confinement, site)?;
    // While we hold the command's ends of the pipes, neither side would ever see an end of file.
    drop(their_input);
    drop(writer);

    let mut running = Running {
        child,
        output: Some(reader),
        capture: Capture::new(site.clone()),
        buffer: vec![0; pipe::CHUNK_BYTES],
    };
    let end = running.watch(input, stdin.as_bytes(), timeout, call)?;
    Ok(match end {
        End::Exited(code) => running.conclude(code),
        End::Cancelled => running.stop(CANCEL_GRACE, None),
        End::TimedOut => running.stop(shell::GRACE, Some(timeout)),
    })
}

/// What became of a command that ran over its `timeout`, or else was interrupted.
pub fn stopped(timeout: Option<Duration>, survivors: &[i32]) -> String {
    let fate = survivors::describe(survivors).map_or("and killed".into(), |words| format!("but {words}"));
    match timeout {
        Some(timeout) => {
            format!(
                "timed out after {}, {fate}. Raise timeout_ms, or run it as a job",
                text::duration(timeout)
            )
        }
        None => format!("interrupted by the user, {fate}"),
    }
}

/// The command's end of its input, and ours. With nothing to send it is the null device, since
/// programs such as ripgrep would take an empty pipe for their input.
fn input_for(stdin: &str) -> io::Result<(OwnedFd, Option<PipeWriter>)> {
    if stdin.is_empty() {
        return Ok((File::open("/dev/null")?.into(), None));
    }
    let (reader, writer) = io::pipe()?;
    rustix::io::ioctl_fionbio(&writer, true)?;
    Ok((reader.into(), Some(writer)))
}

impl Running {
    /// Feeds `pending` to the command and collects its output, until it exits or must be stopped.
    fn watch(
        &mut self,
        mut input: Option<PipeWriter>,
        mut pending: &[u8],
        timeout: Duration,
        call: &Call,
    ) -> io::Result<End> {
        let began = Instant::now();
        let mut deadline = began + timeout;
        let exit = self.child.exit_signal()?;
        let (cancelled, _hook) = pipe::cancel_signal(&call.cancel)?;
        let mut ticker = Ticker::new(call);
        loop {
            let mut watched = vec![PollFd::new(&exit, PollFlags::IN), PollFd::new(&cancelled, PollFlags::IN)];
            if let Some(output) = &self.output {
                watched.push(PollFd::new(output, PollFlags::IN));
            }
            if let Some(input) = &input {
                watched.push(PollFd::new(input, PollFlags::OUT));
            }
            poll_until(&mut watched, deadline.min(Instant::now() + Ticker::PERIOD))?;
            let has_exited = !watched[0].revents().is_empty();
            self.read();
            if has_exited {
                let status = self
                    .child
                    .status()
                    .ok_or_else(|| io::Error::other("the command's exit status was lost"))?;
                return Ok(End::Exited(shell::exit_code(status)));
            }
            if call.cancel.is_cancelled() {
                return Ok(End::Cancelled);
            }
            if Instant::now() >= deadline {
                if !time_limits::is_lifted(&call.agent, began) {
                    return Ok(End::TimedOut);
                }
                deadline += timeout.max(Ticker::PERIOD);
            }
            if let Some(input) = &input {
                pipe::write(input, &mut pending);
            }
            if pending.is_empty() {
                // Closing the pipe gives the command its end of file.
                input = None;
            }
            ticker.tick(|| self.capture.recent());
        }
    }

    /// The result of a command whose shell exited by itself.
    fn conclude(mut self, code: i32) -> ToolOutput {
        self.drain(DRAIN);
        let mut text = self.capture.finish();
        if code != 0 {
            text = with_note(&text, &shell::ending(code));
        }
        if self.child.is_group_alive() || self.output.is_some() {
            text = with_note(&text, leftovers::adopt(self.child, self.output));
        }
        if text.is_empty() {
            text = with_note("", "no output");
        }
        ToolOutput { exit_code: Some(code), ..text.into() }
    }

    /// Sends TERM, and KILL after `grace`. The result is the output so far.
    fn stop(mut self, grace: Duration, timeout: Option<Duration>) -> ToolOutput {
        let deadline = Instant::now() + grace;
        self.child.signal(Signal::TERM);
        self.drain(grace);
        self.child.wait(deadline.saturating_duration_since(Instant::now()));
        self.child.signal(Signal::KILL);
        ToolOutput::error(with_note(&self.capture.finish(), &stopped(timeout, &survivors::of(&self.child))))
    }

    /// Reads until the end of file, or for `limit`.
    fn drain(&mut self, limit: Duration) {
        let deadline = Instant::now() + limit;
        while let Some(output) = &self.output
            && Instant::now() < deadline
            && poll_until(&mut [PollFd::new(output, PollFlags::IN)], deadline).is_ok()
        {
            self.read();
        }
    }

    fn read(&mut self) {
        let Some(output) = &self.output else { return };
        match pipe::read(output, &mut self.buffer) {
            Some(bytes) => self.capture.push(bytes),
            None => self.output = None,
        }
    }
}
