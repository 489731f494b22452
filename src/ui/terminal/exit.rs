//! Leaving early but in good order: on a signal, or when the output has nowhere to go.

use std::io::{self, ErrorKind};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{process, thread};

use anyhow::{Context, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use super::Stream;
use crate::base::{Cancel, threads};

/// How long saving and stopping children may take before the process ends regardless.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Clone, Default)]
pub struct Exit {
    /// Cancelled when it is time to go. Every turn's token descends from it.
    pub cancel: Cancel,
    status: Arc<OnceLock<u8>>,
}

impl Exit {
    pub const INTERRUPTED: u8 = status_of(SIGINT);
    pub const HUNG_UP: u8 = status_of(SIGHUP);

    /// From here on TERM, HUP and QUIT ask to leave, and INT calls `on_interrupt`.
    pub fn watch_signals(&self, on_interrupt: impl FnMut() + Send + 'static) -> Result<()> {
        let wanted = [SIGTERM, SIGHUP, SIGQUIT].into_iter().filter(|&signal| !is_ignored(signal));
        let mut signals = Signals::new(wanted).context("cannot catch signals")?;
        let exit = self.clone();
        threads::start("signals", move || {
            for signal in signals.forever() {
                exit.request(status_of(signal));
            }
        })?;
        ctrlc::set_handler(on_interrupt).context("cannot catch Ctrl-C")?;
        Ok(())
    }

    /// From here on INT asks to leave, like the others.
    pub fn on_any_signal(&self) -> Result<()> {
        let exit = self.clone();
        self.watch_signals(move || exit.request(Self::INTERRUPTED))
    }

    /// The first request decides the exit status.
    pub fn request(&self, status: u8) {
        if self.status.set(status).is_ok() {
            // Without this thread, leaving merely has no deadline.
            let _ = threads::start("exit", move || {
                thread::sleep(GRACE);
                super::restore();
                process::exit(status.into());
            });
            self.cancel.cancel();
        }
    }

    pub fn status(&self) -> Option<u8> {
        self.status.get().copied()
    }

    /// Asks to leave if a write to stdout has failed. A reader that went away is not worth a message.
    pub fn on_write_error(&self, written: io::Result<()>) {
        match written {
            Ok(()) => {}
            Err(error) if error.kind() == ErrorKind::BrokenPipe => self.request(status_of(SIGPIPE)),
            Err(error) => {
                if self.status().is_none() {
                    let _ = Stream::Err.write(&format!("myco: cannot write the output: {error}\n"));
                }
                self.request(1);
            }
        }
    }
}

/// The exit status that a shell reports for a process that `signal` ended.
const fn status_of(signal: i32) -> u8 {
    128 + signal as u8
}

/// `nohup` ignores HUP so that the run outlives its terminal; catching it would undo that.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}
