//! Messages that are sent during a turn, and join the conversation after the current round of calls.

use std::sync::Mutex;

use crate::base::lock;

#[derive(Default)]
pub struct Steering(Mutex<Vec<String>>);

impl Steering {
    pub fn push(&self, message: String) {
        lock(&self.0).push(message);
    }

    /// Those that the agent has not taken yet, oldest first.
    pub fn waiting(&self) -> Vec<String> {
        lock(&self.0).clone()
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.0))
    }

    pub fn take_last(&self) -> Option<String> {
        lock(&self.0).pop()
    }

    pub(super) fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }
}
