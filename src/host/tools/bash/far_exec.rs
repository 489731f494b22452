//! One command on a host that is reached through plain `sh`.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::process::Signal;

use super::exec::stopped;
use crate::base::Site;
use crate::base::plain_sh::{Event, FarProcess, PlainSh};
use crate::call::Call;
use crate::host::sandbox;
use crate::host::tools::capture::{Capture, Ticker, with_note};
use crate::host::tools::{shell, time_limits};
use crate::tool::ToolOutput;

/// A command's last output travels behind its exit code. A silence this long shows that only a
/// background process is holding the pipe.
const DRAIN_SILENCE: Duration = Duration::from_secs(1);
/// More than the far pipes can have held when the command ended.
const DRAIN_BYTES: u64 = 256 << 10;
const CANCEL_GRACE: Duration = Duration::from_millis(200);

struct Running {
    process: FarProcess,
    capture: Capture,
    exit_code: Option<i32>,
    has_ended: bool,
}

/// `script` is from [`shell::script`].
pub fn run(
    sh: &PlainSh,
    script: &str,
    stdin: &str,
    timeout: Duration,
    site: &Arc<Site>,
    call: &Call,
) -> Result<ToolOutput> {
    call.cancel.check()?;
    sandbox::require_unconfined(call.permit.confinement)?;
    let script = match stdin {
        "" => script.to_owned(),
        _ => format!("{} 2>/dev/null | {{ {script}\n}}", sh.print_command(stdin.as_bytes())),
    };
    let process = sh.spawn(&script)?;
    let mut running =
        Running { process, capture: Capture::new(site.clone()), exit_code: None, has_ended: false };
    let began = Instant::now();
    let mut ticker = Ticker::new(call);
    while running.exit_code.is_none() && !running.has_ended {
        if call.cancel.is_cancelled() {
            return Ok(running.stop(CANCEL_GRACE, None, sh));
        }
        if began.elapsed() >= timeout && !time_limits::is_lifted(&call.agent, began) {
            return Ok(running.stop(shell::GRACE, Some(timeout), sh));
        }
        running.take_event(Ticker::PERIOD)?;
        ticker.tick(|| running.capture.recent());
    }
    Ok(running.conclude()?)
}

impl Running {
    /// Returns whether anything happened within `limit`.
    fn take_event(&mut self, limit: Duration) -> io::Result<bool> {
        match self.process.next(limit)? {
            Some(Event::Output(bytes)) => self.capture.push(&bytes),
            Some(Event::Exited(code)) => self.exit_code = Some(code),
            Some(Event::Ended) => self.has_ended = true,
            None => return Ok(false),
        }
        Ok(true)
    }

    fn conclude(mut self) -> io::Result<ToolOutput> {
        let enough = self.capture.total() + DRAIN_BYTES;
        let deadline = Instant::now() + 5 * DRAIN_SILENCE;
        while !self.has_ended && self.capture.total() < enough && Instant::now() < deadline {
            if !self.take_event(DRAIN_SILENCE)? {
                break;
            }
        }
        self.process.release();
        // Only a KILL keeps the exit code from being reported.
        let code = self.exit_code.unwrap_or(128 + Signal::KILL.as_raw());
        let mut text = self.capture.finish();
        if code != 0 {
            text = with_note(&text, &shell::ending(code));
        }
        if !self.has_ended {
            text =
                with_note(&text, "a background process lives on until myco ends; its output is not captured");
        }
        if text.is_empty() {
            text = with_note("", "no output");
        }
        Ok(ToolOutput { exit_code: Some(code), ..text.into() })
    }

    /// Sends TERM, and KILL after `grace`, by dropping the process.
    fn stop(mut self, grace: Duration, timeout: Option<Duration>, sh: &PlainSh) -> ToolOutput {
        self.process.look_for_survivors();
        self.process.signal(Signal::TERM);
        let deadline = Instant::now() + grace;
        while !self.has_ended
            && let Some(left) = deadline.checked_duration_since(Instant::now())
            && self.take_event(left).is_ok()
        {}
        let mut text = with_note(&self.capture.finish(), &stopped(timeout, &self.process.survivors()));
        if !sh.has_process_groups() {
            text = with_note(
                &text,
                "this host has neither setsid nor bash, so its processes may be running still",
            );
        }
        ToolOutput::error(text)
    }
}
