//! The process's streams and terminal: size, modes, waiting and writing.

mod exit;
mod keys;
mod screen;

use std::io::{self, IsTerminal, Write};
use std::os::fd::BorrowedFd;
use std::sync::Mutex;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Signal, kill_current_process_group};
use rustix::stdio;
use rustix::termios::{self, InputModes, LocalModes, OptionalActions, SpecialCodeIndex, Termios};

pub use exit::Exit;
pub use keys::{Key, PASTE_END, PASTE_START, read_keys};
pub use screen::Screen;

use super::render::{Line, Page, paint};
use crate::base::lock;
use crate::config::Environment;

const PASTE_ON: &str = "\x1b[?2004h";
const PASTE_OFF: &str = "\x1b[?2004l";

/// The settings to put back, while the terminal is raw. Global, since a panic or a signal may end
/// the process from any thread.
static COOKED: Mutex<Option<Termios>> = Mutex::new(None);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

/// Keys arrive one by one and unechoed until this is dropped.
pub struct RawMode(());

impl Stream {
    pub fn is_terminal(self) -> bool {
        self.fd().is_terminal()
    }

    /// Columns and rows.
    pub fn size(self) -> (usize, usize) {
        let size = termios::tcgetwinsize(self.fd()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
        size.map_or((100, 24), |size| (size.ws_col.into(), size.ws_row.into()))
    }

    /// `color` is the choice made for stdout, so a redirected stderr does not follow it.
    pub fn page(self, color: bool) -> Page {
        Page { width: self.size().0, color: color && (self == Self::Out || self.is_terminal()) }
    }

    pub fn write(self, text: &str) -> io::Result<()> {
        match self {
            Self::Out => {
                let mut out = io::stdout().lock();
                out.write_all(text.as_bytes()).and_then(|()| out.flush())
            }
            Self::Err => io::stderr().write_all(text.as_bytes()),
        }
    }

    pub fn print(self, lines: &[Line], color: bool) -> io::Result<()> {
        self.write(&paint(lines, color))
    }

    fn fd(self) -> BorrowedFd<'static> {
        if self == Self::Out { stdio::stdout() } else { stdio::stderr() }
    }
}

impl RawMode {
    pub fn enter() -> io::Result<Self> {
        make_raw().map(|()| Self(()))
    }

    /// Gives the terminal to another program for the time of `borrower`.
    pub fn lend<T>(&self, borrower: impl FnOnce() -> T) -> T {
        restore();
        let result = borrower();
        // A terminal that has gone shows itself at the next read.
        let _ = make_raw();
        result
    }

    /// Ctrl-Z. Returns when the shell continues the process.
    pub fn suspend(&self) {
        let _ = self.lend(|| kill_current_process_group(Signal::TSTP));
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        restore();
    }
}

/// Whether keys can be read and rows drawn again in place.
pub fn is_interactive(env: &Environment) -> bool {
    let is_dumb = matches!(env.get("TERM"), Some("dumb" | "cons25" | "emacs"));
    !is_dumb && stdio::stdin().is_terminal() && Stream::Out.is_terminal()
}

/// Makes a read of the raw terminal report an end of input after so many tenths of a second of
/// quiet. With `None` it waits again for as long as it takes.
pub fn limit_reads(tenths: Option<u8>) {
    let Ok(mut modes) = termios::tcgetattr(stdio::stdin()) else { return };
    modes.special_codes[SpecialCodeIndex::VMIN] = tenths.is_none().into();
    modes.special_codes[SpecialCodeIndex::VTIME] = tenths.unwrap_or(0);
    let _ = termios::tcsetattr(stdio::stdin(), OptionalActions::Now, &modes);
}

/// Leaves the terminal as it was found. Any thread may call it, and it never blocks.
pub fn restore() {
    let Some(cooked) = lock(&COOKED).take() else { return };
    let _ = termios::tcsetattr(stdio::stdin(), OptionalActions::Now, &cooked);
    let mut out = [PollFd::from_borrowed_fd(stdio::stdout(), PollFlags::OUT)];
    if poll(&mut out, Some(&Timespec::default())) == Ok(1) {
        let _ = rustix::io::write(stdio::stdout(), PASTE_OFF.as_bytes());
    }
}

/// Which of `sources` have input or have ended, waiting for one of them for at most `patience`.
pub fn readable<const N: usize>(sources: [BorrowedFd; N], patience: Option<Duration>) -> [bool; N] {
    let mut polled = sources.map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN));
    let patience = patience.and_then(|time| Timespec::try_from(time).ok());
    // A signal ends the wait early with nothing ready, which every caller allows for.
    let _ = poll(&mut polled, patience.as_ref());
    polled.map(|source| !source.revents().is_empty())
}

/// Forgets what was typed before a question was on the screen.
pub fn discard_typed_ahead() {
    let _ = termios::tcflush(stdio::stdin(), termios::QueueSelector::IFlush);
}

fn make_raw() -> io::Result<()> {
    let cooked = termios::tcgetattr(stdio::stdin())?;
    let mut raw = cooked.clone();
    raw.input_modes -= InputModes::ICRNL | InputModes::IXON;
    raw.local_modes -= LocalModes::ECHO | LocalModes::ICANON | LocalModes::IEXTEN | LocalModes::ISIG;
    raw.special_codes[SpecialCodeIndex::VMIN] = 1;
    raw.special_codes[SpecialCodeIndex::VTIME] = 0;
    *lock(&COOKED) = Some(cooked);
    termios::tcsetattr(stdio::stdin(), OptionalActions::Now, &raw)?;
    Stream::Out.write(PASTE_ON)
}
