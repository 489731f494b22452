//! The process's streams and terminal: size, modes, waiting and writing.

pub mod clipboard;
mod exit;
mod keys;
mod reader;
mod screen;

use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::Mutex;
use std::time::Duration;

use rustix::event::{self, FdSetElement, FdSetIter, PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::process::{Signal, kill_current_process_group};
use rustix::stdio;
use rustix::termios::{self, InputModes, LocalModes, OptionalActions, SpecialCodeIndex, Termios};

pub use exit::Exit;
pub use keys::Key;
pub use reader::{MAX_PASTE_BYTES, read_keys};
pub use screen::{Live, Position, Screen};

use super::render::{Line, Page, paint};
use crate::base::lock;
use crate::config::Environment;

/// What myco asks of the terminal while it reads keys. A terminal ignores the requests that it does not know.
const MODES_ON: &str = concat!(
    "\x1b[?2004h", // Mark pastes.
    "\x1b[>4;1m",  // Tell Shift-Enter from Enter, in xterm's way
    "\x1b[>5u",    // or in kitty's.
    "\x1b[22;2t",  // Remember the window's title.
);
/// The title is emptied first, for terminals that cannot remember one.
const MODES_OFF: &str = "\x1b]2;\x07\x1b[23;2t\x1b[<u\x1b[>4m\x1b[?2004l";
/// For a stream that is no terminal, or a terminal that does not say.
const USUAL_SIZE: Size = Size { columns: 100, rows: 24 };

/// The settings to put back, while the terminal is raw. Global, since a panic or a signal may end
/// the process from any thread.
static COOKED: Mutex<Option<Termios>> = Mutex::new(None);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

#[derive(Clone, Copy)]
pub struct Size {
    pub columns: usize,
    pub rows: usize,
}

/// Keys arrive one by one and unechoed until this is dropped.
pub struct RawMode(());

impl Stream {
    pub fn is_terminal(self) -> bool {
        self.fd().is_terminal()
    }

    pub fn size(self) -> Size {
        match termios::tcgetwinsize(self.fd()) {
            Ok(size) if size.ws_col > 0 && size.ws_row > 0 => {
                Size { columns: size.ws_col.into(), rows: size.ws_row.into() }
            }
            _ => USUAL_SIZE,
        }
    }

    /// `color` is the choice made for stdout, so a redirected stderr does not follow it.
    pub fn page(self, color: bool) -> Page {
        Page { width: self.size().columns, color: color && (self == Self::Out || self.is_terminal()) }
    }

    pub fn write(self, text: &str) -> io::Result<()> {
        match self {
            Self::Out => {
                let mut out = io::stdout().lock();
                out.write_all(text.as_bytes())?;
                out.flush()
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

/// Leaves the terminal as it was found. Any thread may call it, and it never blocks.
pub fn restore() {
    let Some(cooked) = lock(&COOKED).take() else { return };
    let _ = termios::tcsetattr(stdio::stdin(), OptionalActions::Now, &cooked);
    // A terminal that has stopped reading must not keep the process from ending.
    let mut out = [PollFd::from_borrowed_fd(stdio::stdout(), PollFlags::OUT)];
    if event::poll(&mut out, Some(&Timespec::default())) == Ok(1) {
        let _ = rustix::io::write(stdio::stdout(), MODES_OFF.as_bytes());
    }
}

/// Which of `sources` have input or have ended, waiting for one of them for at most `patience`.
pub fn readable<const N: usize>(sources: [BorrowedFd; N], patience: Option<Duration>) -> [bool; N] {
    let descriptors = sources.map(|source| source.as_raw_fd());
    let bound = descriptors.into_iter().max().unwrap_or(0) + 1;
    let mut set = vec![FdSetElement::default(); event::fd_set_num_elements(N, bound)];
    for descriptor in descriptors {
        event::fd_set_insert(&mut set, descriptor);
    }
    let patience = patience.and_then(|time| Timespec::try_from(time).ok());
    // This is `select` because macOS cannot `poll` devices such as /dev/tty.
    // SAFETY: the descriptors are borrowed, so they are open for the length of the call.
    match unsafe { event::select(bound, Some(&mut set), None, None, patience.as_ref()) } {
        Ok(_) => descriptors.map(|descriptor| FdSetIter::new(&set).any(|ready| ready == descriptor)),
        // A signal ends the wait early with nothing ready, which every caller allows for.
        Err(Errno::INTR) => [false; N],
        // The caller's read will name the problem.
        Err(_) => [true; N],
    }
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
    Stream::Out.write(MODES_ON)
}
