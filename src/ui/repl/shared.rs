//! Where events meet the console. The thread that emits an event applies it to the view and then
//! wakes the console, so events never queue up behind a slow terminal.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use rustix::stdio;
use signal_hook::consts::SIGWINCH;

use super::view::View;
use crate::base::lock;
use crate::event::Event;
use crate::ui::terminal::readable;

/// Events that come within this time are drawn together.
const FRAME: Duration = Duration::from_millis(16);

pub struct Shared {
    view: Mutex<View>,
    /// A byte written here ends the console's wait. A change of the terminal's size writes one too.
    waker: UnixStream,
    woken: UnixStream,
}

impl Shared {
    pub fn new(color: bool, verbose: bool) -> io::Result<Self> {
        let (waker, woken) = UnixStream::pair()?;
        waker.set_nonblocking(true)?;
        woken.set_nonblocking(true)?;
        signal_hook::low_level::pipe::register(SIGWINCH, waker.try_clone()?)?;
        Ok(Self { view: Mutex::new(View::new(color, verbose)), waker, woken })
    }

    pub fn view(&self) -> MutexGuard<'_, View> {
        lock(&self.view)
    }

    pub fn receive(&self, event: Event) {
        self.view().apply(event);
        self.wake();
    }

    /// Stops the work at hand, if there is any.
    pub fn interrupt(&self) {
        // Cancelling runs hooks that may emit events, so the view must not be locked meanwhile.
        let turn = self.view().turn.clone();
        if let Some(turn) = turn {
            turn.cancel();
        }
    }

    /// Ends the console's [`Shared::wait`].
    pub fn wake(&self) {
        // If the socket is full, the console is about to wake anyway.
        let _ = (&self.waker).write(&[0]);
    }

    /// Waits for a key, a wake-up or the end of `patience`. Returns whether there are keys to read.
    pub fn wait(&self, patience: Option<Duration>) -> bool {
        let [mut has_keys, was_woken] = readable([stdio::stdin(), self.woken.as_fd()], patience);
        if was_woken && !has_keys {
            [has_keys] = readable([stdio::stdin()], Some(FRAME));
        }
        while matches!((&self.woken).read(&mut [0; 1024]), Ok(1..)) {}
        has_keys
    }
}
