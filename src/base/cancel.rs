//! Cancel tokens. They form a tree (process, session, turn, call), and every wait selects on one.

use std::convert::Infallible;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, select_biased};

use super::lock;

#[derive(Clone)]
pub struct Cancel(Arc<Node>);

/// The error of work that stopped because its token was cancelled.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cancelled;

/// Keeps a hook of [`Cancel::on_cancel`] registered until dropped.
#[must_use]
pub struct Hook {
    token: Cancel,
    id: u64,
}

struct Node {
    /// Gone once cancelled, which disconnects `signal`.
    live: Mutex<Option<Live>>,
    signal: Receiver<Infallible>,
}

struct Live {
    /// Nothing is ever sent. Dropping it is what wakes those who wait on `signal`.
    connected: Sender<Infallible>,
    hooks: Vec<(u64, Box<dyn FnOnce() + Send>)>,
    next_hook: u64,
    /// Keeps this token registered with its parent.
    parent: Option<Hook>,
}

impl Cancel {
    pub fn new() -> Self {
        let (connected, signal) = crossbeam_channel::bounded(0);
        let live = Live { connected, hooks: Vec::new(), next_hook: 0, parent: None };
        Self(Arc::new(Node { live: Mutex::new(Some(live)), signal }))
    }

    /// A token that is cancelled with this one, and can also be cancelled alone.
    pub fn child(&self) -> Self {
        let child = Self::new();
        let weak = Arc::downgrade(&child.0);
        let hook = self.on_cancel(move || {
            if let Some(node) = weak.upgrade() {
                Self(node).cancel();
            }
        });
        if let Some(live) = lock(&child.0.live).as_mut() {
            live.parent = Some(hook);
        }
        child
    }

    pub fn cancel(&self) {
        let Some(Live { hooks, connected, .. }) = lock(&self.0.live).take() else { return };
        drop(connected);
        for (_, hook) in hooks {
            hook();
        }
    }

    pub fn is_cancelled(&self) -> bool {
        lock(&self.0.live).is_none()
    }

    pub fn check(&self) -> Result<(), Cancelled> {
        if self.is_cancelled() { Err(Cancelled) } else { Ok(()) }
    }

    /// Becomes ready in a `select!` once the token is cancelled.
    pub fn signal(&self) -> &Receiver<Infallible> {
        &self.0.signal
    }

    pub fn sleep(&self, time: Duration) -> Result<(), Cancelled> {
        match self.0.signal.recv_timeout(time) {
            Err(RecvTimeoutError::Timeout) => Ok(()),
            _ => Err(Cancelled),
        }
    }

    /// The next item of `channel`, or `None` when its senders are gone.
    pub fn recv<T>(&self, channel: &Receiver<T>) -> Result<Option<T>, Cancelled> {
        select_biased! {
            recv(self.signal()) -> _ => Err(Cancelled),
            recv(channel) -> item => Ok(item.ok()),
        }
    }

    /// Runs `hook` on the cancelling thread, or at once if that has happened. For waits that cannot
    /// select, such as a blocked socket. The hook must not block.
    pub fn on_cancel(&self, hook: impl FnOnce() + Send + 'static) -> Hook {
        let mut live = lock(&self.0.live);
        let Some(state) = live.as_mut() else {
            drop(live);
            hook();
            return Hook { token: self.clone(), id: 0 };
        };
        state.next_hook += 1;
        state.hooks.push((state.next_hook, Box::new(hook)));
        Hook { token: self.clone(), id: state.next_hook }
    }
}

impl Default for Cancel {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Hook {
    fn drop(&mut self) {
        let mut guard = lock(&self.token.0.live);
        let Some(live) = guard.as_mut() else { return };
        let Some(position) = live.hooks.iter().position(|(id, _)| *id == self.id) else { return };
        let removed = live.hooks.swap_remove(position);
        // The closure may own a token whose own hook needs this lock, so the lock goes first.
        drop(guard);
        drop(removed);
    }
}

impl fmt::Display for Cancelled {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Cancelled {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cancelling_reaches_descendants_but_not_ancestors() {
        let root = Cancel::new();
        let grandchild = root.child().child();
        root.child().cancel();
        assert!(!root.is_cancelled() && !grandchild.is_cancelled());
        root.cancel();
        assert_eq!(grandchild.sleep(Duration::from_secs(60)), Err(Cancelled));
        assert!(root.child().is_cancelled());
    }

    #[test]
    fn a_dropped_child_leaves_nothing_behind() {
        let root = Cancel::new();
        drop(root.child().child());
        assert!(lock(&root.0.live).as_ref().is_some_and(|live| live.hooks.is_empty()));
    }
}
