//! Runs the calls of one reply, side by side where that is safe, and gives each exactly one result.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use serde_json::Value;

use super::early::{EarlyCall, EarlyCalls};
use super::repeats::{self, Round};
use super::{Agent, Toolbox, Turn, media};
use crate::base::{text, threads};
use crate::call::{Call, Effect, Fate, LOCAL, Place, Plan, without_sudo};
use crate::event::{Event, Events};
use crate::model::message::{Message, ToolCall, ToolResult};
use crate::tool::{self, MAX_RESULT_BYTES, ToolOutput};

const MAX_CALLS: usize = 128;
pub(super) const MAX_AT_ONCE: usize = 16;
/// A longer diff is not saved, and so is not drawn again on a resume.
const MAX_SAVED_DIFF_BYTES: usize = 32 << 10;

/// A call with all that it needs to run on any thread.
struct Pending {
    /// In myco's terms. The history keeps it as the model wrote it.
    request: ToolCall,
    plan: Arc<Plan>,
    /// Why the call cannot be understood. Its plan then serves only to show it.
    problem: Option<String>,
    call: Call,
    /// Set if it began while the reply still streamed.
    early: Option<EarlyCall>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Waiting,
    Running,
    Ended,
}

impl Agent {
    /// Records each result as it comes. Returns what is needed to notice a loop.
    pub(super) fn dispatch(&mut self, requests: &[ToolCall], early: EarlyCalls, turn: &Turn) -> Round {
        let (requests, surplus) = requests.split_at(requests.len().min(MAX_CALLS));
        let mut early = early.matching(requests).into_iter();
        let pending: Vec<_> =
            requests.iter().map(|request| self.prepare(request, early.next(), turn)).collect();
        let tools = self.profile.tools.clone();
        let events = self.events.clone();
        let started = Instant::now();
        let mut round = Round::default();
        let mut guidance_tags = Vec::new();
        run_all(&pending, &tools, &events, |request, output| {
            let tag = tool::guidance_tag(&self.who, &request.id);
            if output.text.contains(&tag) {
                guidance_tags.push(tag);
            }
            round.add(request, &output);
            self.finish(request, output);
        });
        for request in surplus {
            self.finish(
                request,
                ToolOutput::not_run(format!("Not started: a reply may make {MAX_CALLS} calls.")),
            );
        }
        if !guidance_tags.is_empty() {
            let tags = guidance_tags.join(" and ");
            self.tell(format!("Above, {tags} holds instructions that the user has set up. Follow them."));
        }
        round.has_waited = pending.iter().any(|call| repeats::may_have_waited(&call.plan, started.elapsed()));
        round
    }

    /// A call of this turn whose progress is masked and shown under `id`.
    pub fn call_with_progress(&self, id: &str, turn: &Turn) -> Call {
        let events = self.events.clone();
        let config = self.config.clone();
        let agent = self.who.clone();
        let id = id.to_owned();
        let progress = Arc::new(move |text: &str| {
            let mut text = text.to_owned();
            config.secrets.mask(&mut text);
            events.emit(Event::ToolProgress { agent: agent.clone(), id: id.clone(), text });
        });
        Call { progress, ..turn.call(&self.who) }
    }

    fn prepare(&self, request: &ToolCall, early: Option<EarlyCall>, turn: &Turn) -> Pending {
        let tools = &self.profile.tools;
        let (plan, problem) = match tools.plan(request) {
            Ok(plan) => (plan, None),
            Err(error) => (tools.plan_to_show(request), Some(format!("{error:#}"))),
        };
        let call = Call { id: Some(request.id.clone()), ..self.call_with_progress(&request.id, turn) };
        let request = tools.understand(request).unwrap_or_else(|_| request.clone());
        Pending { request, plan: Arc::new(plan), problem, call, early }
    }

    fn finish(&mut self, request: &ToolCall, mut output: ToolOutput) {
        output.edit_texts(|text| self.config.secrets.mask(text));
        self.take_guidance(std::mem::take(&mut output.guidance));
        if output.text.len() > MAX_RESULT_BYTES {
            output.text = text::clip(&output.text, MAX_RESULT_BYTES).into_owned();
        }
        for change in media::fit(&mut output.images, &self.model().info().id) {
            output.text += &format!("\n[{}]", change.text);
            output.is_error |= change.is_left_out;
        }
        let shown = Event::ToolResult {
            agent: self.who.clone(),
            id: request.id.clone(),
            output: Box::new(output.clone()),
        };
        // These are for the user's eyes, so only what a resume draws again is saved.
        output.diff.take_if(|diff| !self.who.is_main() || diff.len() > MAX_SAVED_DIFF_BYTES);
        output.groups.clear();
        self.record(Message::Tool(ToolResult { call_id: request.id.clone(), output }));
        self.events.emit(shown);
    }
}

/// Starts each call once every earlier one that it must follow has ended. After the user has declined
/// one or stopped waiting for it, no more are started: they were planned on the assumption that it is done.
fn run_all(
    calls: &[Pending],
    tools: &Toolbox,
    events: &Events,
    mut finish: impl FnMut(&ToolCall, ToolOutput),
) {
    if let [only] = calls {
        only.announce(events);
        finish(&only.request, only.run(tools));
        return;
    }
    let mut states = vec![State::Waiting; calls.len()];
    let (report, reports) = crossbeam_channel::unbounded();
    let mut why_not_run = None;
    thread::scope(|scope| {
        loop {
            while why_not_run.is_none()
                && let Some(index) = next_to_start(calls, &states)
            {
                states[index] = State::Running;
                calls[index].announce(events);
                let report = &report;
                let run = move || report.send((index, calls[index].run(tools))).ok();
                // Where the system has no thread to give, the calls run one after another.
                if threads::start_in(scope, "call", run).is_err() {
                    run();
                }
            }
            if !states.contains(&State::Running) {
                break;
            }
            let Ok((index, output)) = reports.recv() else { break };
            states[index] = State::Ended;
            if output.fate == Fate::Declined {
                why_not_run = Some("Not run: the user declined an earlier call of this reply.");
            } else if output.runs_on {
                why_not_run = Some("Not run: an earlier command of this reply is still running.");
            }
            finish(&calls[index].request, output);
        }
    });
    for (call, _) in calls.iter().zip(states).filter(|(_, state)| *state == State::Waiting) {
        call.announce(events);
        finish(&call.request, ToolOutput::not_run(why_not_run.unwrap_or_default()));
    }
}

/// The first waiting call that no unfinished call before it holds back.
fn next_to_start(calls: &[Pending], states: &[State]) -> Option<usize> {
    if states.iter().filter(|state| **state == State::Running).count() >= MAX_AT_ONCE {
        return None;
    }
    let is_free = |index: usize| {
        (0..index).all(|earlier| {
            states[earlier] == State::Ended || may_overlap(&calls[earlier].plan, &calls[index].plan)
        })
    };
    (0..calls.len()).find(|index| states[*index] == State::Waiting && is_free(*index))
}

/// Whether two calls give the same results in either order. Subagents that may write do not always,
/// but launching them in one reply is how the model asks for them to work side by side.
fn may_overlap(one: &Plan, other: &Plan) -> bool {
    if let (Some(Place::Host(first)), Some(Place::Host(second))) = (one.place(), other.place())
        && without_sudo(first) != without_sudo(second)
    {
        return true;
    }
    [Effect::Read, Effect::Delegate].into_iter().any(|effect| one.only(effect) && other.only(effect))
}

impl Pending {
    fn announce(&self, events: &Events) {
        let ToolCall { id, input, .. } = self.request.clone();
        events.emit(Event::ToolCall { agent: self.call.agent.clone(), id, input, plan: self.plan.clone() });
    }

    fn run(&self, tools: &Toolbox) -> ToolOutput {
        let default_host = Some(tools.switchboard().default_host()).filter(|host| host != LOCAL);
        // A worker in a worktree stays on this machine wherever the place of work is.
        let went_there =
            |host: &String| self.plan.targets.iter().any(|it| it.place == Place::Host(host.clone()));
        ToolOutput { default_host: default_host.filter(went_there), ..self.outcome(tools) }
    }

    fn outcome(&self, tools: &Toolbox) -> ToolOutput {
        if self.call.cancel.is_cancelled() {
            return ToolOutput::not_run("Not started: the turn was interrupted.");
        }
        if let Some(problem) = &self.problem {
            return ToolOutput::not_run(problem);
        }
        let early_output = self.early.as_ref().and_then(|early| early.finish(&self.call.progress));
        early_output.unwrap_or_else(|| run_caught(tools, &self.plan, &self.request.input, &self.call))
    }
}

/// Runs a call, with any failure as its output.
pub(super) fn run_caught(tools: &Toolbox, plan: &Plan, input: &Value, call: &Call) -> ToolOutput {
    match catch_unwind(AssertUnwindSafe(|| tools.run(plan, input, call))) {
        Ok(Ok(output)) => output,
        Ok(Err(error)) => ToolOutput::from_error(&error),
        Err(_) => ToolOutput::error("The tool crashed, which is a bug in myco; its outcome is unknown."),
    }
}
