//! A program that lives from call to call on a host that is reached through plain `sh`. It has no
//! terminal there: its input is a FIFO, which short scripts write to.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;

use super::OpenSession;
use super::session::{Patience, closed, with_line_end};
use crate::base::plain_sh::{Event, FarProcess, PlainSh};
use crate::base::posix::quote;
use crate::base::{Site, lock, text, threads};
use crate::call::{Call, Confinement};
use crate::host::sandbox;
use crate::host::tools::capture::{Capture, Ticker, with_note};
use crate::host::tools::shell;
use crate::tool::ToolOutput;

const CTRL_C: char = '\u{3}';
const CTRL_D: char = '\u{4}';
/// How often a call that waits looks at what the reading thread has gathered.
const LOOK_EVERY: Duration = Duration::from_millis(10);

pub struct FarSession {
    /// `None` for a plain shell.
    script: Option<String>,
    sh: Arc<PlainSh>,
    fifo: PathBuf,
    shared: Arc<Shared>,
}

/// What the reading thread needs too.
struct Shared {
    process: FarProcess,
    gathered: Mutex<Gathered>,
}

struct Gathered {
    capture: Capture,
    last_output: Instant,
    exit_code: Option<i32>,
    /// Whether the first byte has come, which is no output but the sign that the FIFO is open.
    has_begun: bool,
    /// No more output can come.
    has_ended: bool,
}

impl FarSession {
    pub fn start(
        script: Option<&str>,
        dir: &Path,
        sh: &Arc<PlainSh>,
        site: &Arc<Site>,
        call: &Call,
    ) -> Result<Self> {
        sandbox::require_unconfined(call.permit.confinement)?;
        let fifo =
            sh.make_fifo().context("cannot make a FIFO for the session's input; use `exec` on this host")?;
        // Opened for writing too, the FIFO never comes to an end between two writers.
        let input = format!("exec 0<>{}", quote(&fifo));
        let start = match script {
            Some(script) => format!("{input}\necho\n{}", shell::script(site, script, dir)?),
            // A shell without a terminal complains as it starts, so its errors are let through only then.
            None => format!(
                "{input}\necho 'PS1= PS2=; exec 2>&1' >&0\necho\n{} 2>/dev/null",
                shell::interactive_script(site, dir)
            ),
        };
        let gathered = Gathered {
            capture: Capture::new(site.clone()),
            last_output: Instant::now(),
            exit_code: None,
            has_begun: false,
            has_ended: false,
        };
        let shared = Arc::new(Shared { process: sh.spawn(&start)?, gathered: Mutex::new(gathered) });
        let weak = Arc::downgrade(&shared);
        threads::start("session", move || keep_reading(&weak))?;
        // What is written to a FIFO that nobody has open is lost.
        let is_starting = |gathered: &Gathered| !gathered.has_begun && !gathered.has_ended;
        while is_starting(&lock(&shared.gathered)) {
            call.cancel.sleep(LOOK_EVERY)?;
        }
        Ok(Self { script: script.map(String::from), sh: sh.clone(), fifo, shared })
    }

    /// Returns false if the program has not taken all of `typed` by `deadline`.
    fn send(&self, typed: &str, deadline: Instant, call: &Call) -> Result<bool> {
        for (index, piece) in typed.split(CTRL_C).enumerate() {
            if index > 0 {
                self.interrupt();
            }
            if piece.is_empty() {
                continue;
            }
            let writer = self.sh.spawn(&format!(
                "{} 1<>{}",
                self.sh.print_command(piece.as_bytes()),
                quote(&self.fifo)
            ))?;
            while !matches!(writer.next(Ticker::PERIOD)?, Some(Event::Ended)) {
                if call.cancel.is_cancelled() || Instant::now() >= deadline {
                    return Ok(false);
                }
            }
            writer.release();
        }
        Ok(true)
    }

    /// What runs in the background of a script ignores INT, so TERM stands in for it. A plain shell
    /// ignores that, and only its command ends.
    fn interrupt(&self) {
        self.shared.process.signal(Signal::TERM);
    }

    fn wait_for_quiet(&self, idle: Duration, deadline: Instant, call: &Call) {
        let began = Instant::now();
        let mut ticker = Ticker::new(call);
        while Instant::now() < deadline && call.cancel.sleep(LOOK_EVERY).is_ok() {
            let gathered = lock(&self.shared.gathered);
            if gathered.has_ended || gathered.last_output.max(began).elapsed() >= idle {
                return;
            }
            ticker.tick(|| gathered.capture.recent());
        }
    }

    fn end(&self) {
        // An interactive shell ignores TERM.
        let signal = if self.script.is_some() { Signal::TERM } else { Signal::KILL };
        self.shared.process.signal(signal);
        let deadline = Instant::now() + shell::GRACE;
        while signal == Signal::TERM && !lock(&self.shared.gathered).has_ended && Instant::now() < deadline {
            std::thread::sleep(LOOK_EVERY);
        }
        self.shared.process.signal(Signal::KILL);
        // If this fails, the FIFO goes when the link ends.
        let _ = self.sh.remove_file(&self.fifo);
    }

    fn exit_code(&self) -> Option<i32> {
        lock(&self.shared.gathered).exit_code
    }

    fn take_output(&self) -> String {
        lock(&self.shared.gathered).capture.take()
    }
}

impl OpenSession for FarSession {
    fn is_running(&self) -> bool {
        self.exit_code().is_none()
    }

    fn describe(&self) -> String {
        let state = self.exit_code().map_or("running".into(), shell::ending);
        let unread = text::size(lock(&self.shared.gathered).capture.total());
        format!(
            "{} ({state}, {unread} unread)",
            text::one_line(self.script.as_deref().unwrap_or("a shell"), 100)
        )
    }

    fn exchange(&self, typed: &str, patience: Patience, call: &Call) -> Result<ToolOutput> {
        ensure!(
            typed.is_empty() || call.permit.confinement.covers(Confinement::NONE),
            "this session was opened under wider access than applies now, so it takes no more input"
        );
        ensure!(
            !typed.contains(CTRL_D),
            "nothing was typed: with no terminal on this host, Ctrl-D ends nothing. Use `close`"
        );
        let deadline = Instant::now() + patience.limit;
        let was_taken = self.send(&with_line_end(typed), deadline, call)?;
        self.wait_for_quiet(patience.idle, deadline, call);
        if call.cancel.is_cancelled() {
            // TERM would end a program that is no shell.
            if !typed.is_empty() && self.script.is_none() {
                self.interrupt();
            }
            let note = "interrupted by the user; the session is still open";
            return Ok(ToolOutput::error(with_note(&self.take_output(), note)));
        }
        let exit_code = self.exit_code();
        if exit_code.is_some() {
            self.end();
        }
        let output = self.take_output();
        let text = match exit_code {
            Some(code) => with_note(&output, &format!("the session ended with {}", shell::ending(code))),
            None if !was_taken => {
                with_note(&output, "it is not reading, so the end of the input was not sent")
            }
            None if output.is_empty() => with_note("", "no new output"),
            None => output,
        };
        Ok(ToolOutput { exit_code, ..text.into() })
    }

    fn close(&self) -> String {
        self.shared.process.look_for_survivors();
        self.end();
        with_note(&self.take_output(), &closed(&self.shared.process.survivors()))
    }
}

/// Ends with the output, the link or the session.
fn keep_reading(shared: &Weak<Shared>) {
    while let Some(shared) = shared.upgrade() {
        let event = shared.process.next(Duration::from_millis(500));
        let mut gathered = lock(&shared.gathered);
        match event {
            Ok(None) => {}
            Ok(Some(Event::Output(bytes))) => {
                let sign = usize::from(!gathered.has_begun).min(bytes.len());
                gathered.has_begun = true;
                gathered.capture.push(&bytes[sign..]);
                gathered.last_output = Instant::now();
            }
            Ok(Some(Event::Exited(code))) => gathered.exit_code = Some(code),
            Ok(Some(Event::Ended)) | Err(_) => {
                gathered.has_ended = true;
                return;
            }
        }
    }
}
