//! Views and searches that start while the rest of their reply is still on its way.

use std::sync::{Arc, OnceLock};
use std::thread::Builder;

use crossbeam_channel::Receiver;

use super::Toolbox;
use super::dispatch::{MAX_AT_ONCE, run_caught};
use crate::call::{Call, ShowProgress};
use crate::model::message::ToolCall;
use crate::tool::ToolOutput;

/// The calls at the head of one reply that have been started. Dropping it throws their results away.
#[derive(Default)]
pub(super) struct EarlyCalls {
    started: Vec<EarlyCall>,
    /// Set by the first call that must wait for the whole reply, since those after it may depend on it.
    is_closed: bool,
}

pub(super) struct EarlyCall {
    request: ToolCall,
    call: Call,
    tools: Arc<Toolbox>,
    output: Receiver<ToolOutput>,
    /// Empty until the reply is whole, since the user has not been shown the call before then.
    progress: Arc<OnceLock<ShowProgress>>,
}

impl EarlyCalls {
    /// Starts `request`, whose input has just become whole, if that can have no effect and needs no question.
    pub fn offer(&mut self, request: ToolCall, tools: &Arc<Toolbox>, turn_call: &Call) {
        if self.is_closed {
            return;
        }
        let is_room = self.started.len() < MAX_AT_ONCE;
        match is_room.then(|| EarlyCall::start(request, tools, turn_call)).flatten() {
            Some(early) => self.started.push(early),
            None => self.is_closed = true,
        }
    }

    /// Those with which the finished reply does begin, in its order.
    pub fn matching(self, requests: &[ToolCall]) -> Vec<EarlyCall> {
        let pairs = self.started.into_iter().zip(requests);
        pairs.take_while(|(early, request)| early.request == **request).map(|(early, _)| early).collect()
    }
}

impl EarlyCall {
    fn start(request: ToolCall, tools: &Arc<Toolbox>, turn_call: &Call) -> Option<Self> {
        let progress = Arc::new(OnceLock::<ShowProgress>::new());
        let late_progress = progress.clone();
        let call = Call {
            id: Some(request.id.clone()),
            attended: false,
            cancel: turn_call.cancel.child(),
            progress: Arc::new(move |text| late_progress.get().into_iter().for_each(|show| show(text))),
            ..turn_call.clone()
        };
        let plan = tools.plan(&request).ok()?;
        let input = tools.understand(&request).ok()?.input;
        if !tools.may_start_early(&plan, &input, &call) {
            return None;
        }
        let (finish, output) = crossbeam_channel::bounded(1);
        let (its_tools, its_call) = (tools.clone(), call.clone());
        let run = move || finish.send(run_caught(&its_tools, &plan, &input, &its_call)).ok();
        Builder::new().spawn(run).ok()?;
        Some(Self { request, call, tools: tools.clone(), output, progress })
    }

    /// Waits for the result, showing the progress from now on.
    pub fn finish(&self, progress: &ShowProgress) -> Option<ToolOutput> {
        let _ = self.progress.set(progress.clone());
        self.output.recv().ok()
    }
}

impl Drop for EarlyCall {
    fn drop(&mut self) {
        let was_used = self.progress.get().is_some();
        if was_used {
            return;
        }
        self.call.cancel.cancel();
        let _ = self.output.recv();
        self.tools.disregard(&self.request, &self.call);
    }
}
