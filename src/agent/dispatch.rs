//! Runs the calls of one reply, side by side where that is safe, and gives each exactly one result.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::Value;

use super::{Agent, Turn};
use crate::base::{Cancelled, text};
use crate::call::{Call, Effect};
use crate::config::Secrets;
use crate::event::{Event, Events};
use crate::model::message::{Message, ToolCall, ToolResult};
use crate::tool::{MAX_RESULT_BYTES, Tool, ToolOutput, ToolSpec};

const MAX_CALLS: usize = 128;
const MAX_AT_ONCE: usize = 16;

/// The tools that one agent may call: its allow-list.
pub struct Toolbox {
    tools: Vec<Arc<dyn Tool>>,
    specs: Vec<ToolSpec>,
}

/// A call with all that it needs to run on any thread.
struct Pending<'a> {
    request: &'a ToolCall,
    tool: Result<Arc<dyn Tool>>,
    effect: Effect,
    host: Option<String>,
    call: Call,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Waiting,
    Running,
    Ended,
}

impl Toolbox {
    /// Those of `tools` whose names `allows` accepts.
    pub fn new(tools: impl IntoIterator<Item = Arc<dyn Tool>>, allows: impl Fn(&str) -> bool) -> Self {
        let described = tools.into_iter().map(|tool| (tool.spec(), tool));
        let (specs, tools) = described.filter(|(spec, _)| allows(&spec.name)).unzip();
        Self { tools, specs }
    }

    pub fn get(&self, name: &str) -> Option<&Arc<dyn Tool>> {
        self.tools.get(self.specs.iter().position(|spec| spec.name == name)?)
    }

    /// Puts `wrap` of the tool in its place, if it is here.
    pub fn wrap(&mut self, name: &str, wrap: impl FnOnce(Arc<dyn Tool>) -> Arc<dyn Tool>) {
        if let Some(at) = self.specs.iter().position(|spec| spec.name == name) {
            self.tools[at] = wrap(self.tools[at].clone());
            self.specs[at] = self.tools[at].spec();
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<dyn Tool>> {
        self.tools.iter()
    }

    pub fn specs(&self) -> &[ToolSpec] {
        &self.specs
    }

    fn tool_for(&self, call: &ToolCall) -> Result<Arc<dyn Tool>> {
        let Some(tool) = self.get(&call.name) else {
            let names: Vec<_> = self.specs.iter().map(|spec| spec.name.as_str()).collect();
            bail!("you have no tool `{}`. Yours are: {}", call.name, names.join(", "));
        };
        ensure!(
            call.input.is_object(),
            "the input was not a valid JSON object, so nothing ran. Send it again"
        );
        Ok(tool.clone())
    }
}

impl Agent {
    /// Records each result as it comes. Returns whether every call failed.
    pub(super) fn dispatch(&mut self, calls: &[ToolCall], turn: &Turn) -> bool {
        let (calls, surplus) = calls.split_at(calls.len().min(MAX_CALLS));
        let pending: Vec<_> = calls.iter().map(|call| self.prepare(call, turn)).collect();
        let (events, mut all_failed) = (self.events.clone(), true);
        run_all(&pending, &events, |request, output| {
            all_failed &= output.has_failed();
            self.finish(request, output);
        });
        for request in surplus {
            self.finish(
                request,
                ToolOutput::error(format!("Not started: a reply may make {MAX_CALLS} calls.")),
            );
        }
        all_failed
    }

    fn prepare<'a>(&self, request: &'a ToolCall, turn: &Turn) -> Pending<'a> {
        let tool = self.profile.tools.tool_for(request);
        let effect = tool.as_ref().map_or(Effect::Read, |tool| tool.effect(&request.input));
        let host = tool.as_ref().ok().and_then(|tool| tool.host(&request.input));
        let (events, config) = (self.events.clone(), self.config.clone());
        let (agent, id) = (self.who.clone(), request.id.clone());
        let progress = Arc::new(move |text: &str| {
            let mut text = text.to_owned();
            config.secrets.mask(&mut text);
            events.emit(Event::ToolProgress { agent: agent.clone(), id: id.clone(), text });
        });
        Pending { request, tool, effect, host, call: Call { progress, ..turn.call(&self.who) } }
    }

    fn finish(&mut self, request: &ToolCall, mut output: ToolOutput) {
        let mut diff = output.diff.take();
        diff.iter_mut().chain([&mut output.text]).for_each(|text| self.config.secrets.mask(text));
        if output.text.len() > MAX_RESULT_BYTES {
            output.text = text::clip(&output.text, MAX_RESULT_BYTES).into_owned();
        }
        let (agent, id, is_error) = (self.who.clone(), request.id.clone(), output.is_error);
        let exit_code = output.exit_code;
        let shown = Event::ToolResult { agent, id, output: output.text.clone(), is_error, exit_code, diff };
        self.record(Message::Tool(ToolResult { call_id: request.id.clone(), output }));
        self.events.emit(shown);
    }
}

/// Starts each call once every earlier one that it must follow has ended.
fn run_all(calls: &[Pending], events: &Events, mut finish: impl FnMut(&ToolCall, ToolOutput)) {
    if let [only] = calls {
        only.announce(events);
        return finish(only.request, only.run());
    }
    let mut states = vec![State::Waiting; calls.len()];
    let (report, reports) = crossbeam_channel::unbounded();
    thread::scope(|scope| {
        let mut running = 0;
        loop {
            for (index, call) in calls.iter().enumerate() {
                let mut earlier = calls[..index].iter().zip(&states);
                if states[index] == State::Waiting
                    && running < MAX_AT_ONCE
                    && earlier.all(|(other, state)| *state == State::Ended || call.may_run_beside(other))
                {
                    (states[index], running) = (State::Running, running + 1);
                    call.announce(events);
                    let report = &report;
                    scope.spawn(move || report.send((index, call.run())).ok());
                }
            }
            let Some((index, output)) = (running > 0).then(|| reports.recv().ok()).flatten() else { break };
            (states[index], running) = (State::Ended, running - 1);
            finish(calls[index].request, output);
        }
    });
}

impl Pending<'_> {
    fn may_run_beside(&self, other: &Self) -> bool {
        let apart = matches!((&self.host, &other.host), (Some(one), Some(another)) if one != another);
        apart || [self, other].iter().all(|call| matches!(call.effect, Effect::Read | Effect::Delegate))
    }

    fn announce(&self, events: &Events) {
        let ToolCall { id, name, input } = self.request.clone();
        events.emit(Event::ToolCall { agent: self.call.agent.clone(), id, name, input });
    }

    fn run(&self) -> ToolOutput {
        if self.call.cancel.is_cancelled() {
            return ToolOutput::error("Not started: the turn was interrupted.");
        }
        let run = || {
            let tool = self.tool.as_ref().map_err(|error| anyhow!("{error}"))?;
            ensure!(
                !matches!(self.effect, Effect::Write | Effect::Run) || !holds_mask(&self.request.input),
                "this would write {} over a real key. Change only the text around it",
                Secrets::MASK
            );
            tool.run(&self.request.input, &self.call)
        };
        match catch_unwind(AssertUnwindSafe(run)) {
            Ok(Ok(output)) => output,
            Ok(Err(error)) if error.is::<Cancelled>() => {
                ToolOutput::error("Interrupted; its outcome is unknown.")
            }
            Ok(Err(error)) => ToolOutput::error(format!("{error:#}")),
            Err(_) => ToolOutput::error("The tool crashed, which is a bug in myco; its outcome is unknown."),
        }
    }
}

fn holds_mask(input: &Value) -> bool {
    input.to_string().contains(Secrets::MASK)
}
