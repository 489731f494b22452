//! A host tool as the model sees it: it gains a `host` field, and its calls go to that host.

mod confined;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde_json::Value;

use super::admission::Entered;
use super::fan_out::{Outcome, fan_out};
use super::link::Link;
use super::{Harness, place_of, with_host_field};
use crate::base::{Cancel, lock};
use crate::call::{AgentRef, Call, Effect, LOCAL, Pass, Place, Plan, Subject, TurnRef};
use crate::host::protocol::{Action, Task};
use crate::tool::{Tool, ToolOutput, ToolSpec, Variant};

/// An agent's id and a host's name.
type AgentOnHost = (Arc<str>, String);

/// The local instance of the tool describes it and plans its calls, for every host.
#[derive(Clone)]
pub struct Routed {
    harness: Arc<Harness>,
    name: String,
    local: Arc<dyn Tool>,
    /// Which agent has used it on which remote.
    remote_users: Arc<Mutex<BTreeSet<AgentOnHost>>>,
}

impl Routed {
    pub fn new(harness: &Arc<Harness>, name: &str, local: &Arc<dyn Tool>) -> Self {
        Self {
            harness: harness.clone(),
            name: name.into(),
            local: local.clone(),
            remote_users: Arc::default(),
        }
    }

    fn run_on_hosts(&self, plan: &Plan, input: &Value, call: &Call) -> ToolOutput {
        let (Some(Place::Host(_)), [pass]) = (plan.place(), &call.passes[..]) else {
            return fan_out(call, |pass, call| self.run_on(pass, plan, input, call));
        };
        let Outcome { mut output, notes } = self.run_on(pass, plan, input, call);
        for note in notes {
            output.text += "\n\n";
            output.text += &note;
        }
        output
    }

    fn run_on(&self, pass: &Pass, plan: &Plan, input: &Value, call: &Call) -> Outcome {
        let id = call.id.clone();
        let Entered { host, link, call } = match self.harness.enter(pass, call) {
            Ok(entered) => entered,
            Err(error) => return Outcome { output: ToolOutput::from_error(&error), notes: Vec::new() },
        };
        if host.name != LOCAL {
            lock(&self.remote_users).insert((call.agent.id.clone(), host.name.clone()));
        }
        self.harness.watch_before(plan, &host, &link, &call);
        let output = link.run(Task::new(Action::Run, &self.name, input.clone()), &call);
        let mut notes = Vec::new();
        if !call.cancel.is_cancelled() {
            notes = self.harness.session(&call).briefing(&Call { id, ..call.clone() }, &link);
        }
        if let Ok(ToolOutput { text, .. }) = &output
            && (plan.only(Effect::Run) || plan.job.is_some())
        {
            notes.extend(confined::likely_cause(text, call.permit.confinement, &call));
        }
        if let Some(job) = &plan.job {
            if let Some(id) = &job.id {
                let is_unanswered = output.is_err() && may_have_lost_reply(&link, &call);
                self.harness.note_job_call(&host, id, is_unanswered, &call);
            }
            self.harness.watch_jobs(&host, &call);
        }
        let mut output = output.unwrap_or_else(|error| ToolOutput::from_error(&error));
        if host.name != LOCAL {
            output.guidance.attribute_to(&host.name);
        }
        Outcome { output, notes }
    }

    /// The remotes where `agent` has used this tool and that are still attached.
    fn links_of(&self, agent: &AgentRef) -> Vec<(String, Link)> {
        let users = lock(&self.remote_users).clone();
        let mut links = Vec::new();
        for (_, name) in users.into_iter().filter(|(id, _)| *id == agent.id) {
            if let Some(link) = self.harness.hosts.find(Some(&name)).ok().and_then(|host| host.attached()) {
                links.push((name, link));
            }
        }
        links
    }
}

impl Tool for Routed {
    fn spec(&self) -> ToolSpec {
        with_host_field(self.local.spec())
    }

    fn reading_spec(&self) -> Option<ToolSpec> {
        self.local.reading_spec().map(with_host_field)
    }

    fn variant(&self) -> Option<Variant> {
        self.local.variant()
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        Ok(self.local.plan(&without_host(input))?.at(place_of(input)))
    }

    fn preview(&self, input: &Value, call: &Call) -> Result<String> {
        let input = without_host(input);
        if call.passes.len() > 1 {
            // What goes to several hosts is a command, which reads the same on all of them.
            return self.local.preview(&input, call);
        }
        let Entered { link, call, .. } = self.harness.enter_only_host(call)?;
        link.run(Task::new(Action::Preview, &self.name, input), &call)
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let plan = self.plan(input)?;
        let input = without_host(input);
        let line = plan.targets.iter().find_map(|target| match &target.subject {
            Subject::Command { line, .. } => Some(line.clone()),
            _ => None,
        });
        // A job needs no detaching: starting one returns at once.
        let Some(line) = line.filter(|_| plan.job.is_none()) else {
            return Ok(self.run_on_hosts(&plan, &input, call));
        };
        let admitted = call.passes.iter().filter(|pass| pass.permit.is_ok());
        let hosts = admitted.map(|pass| pass.host.clone()).collect();
        let tool = self.clone();
        self.harness.run_detachably(
            &line,
            hosts,
            call,
            move |call| Ok(tool.run_on_hosts(&plan, &input, call)),
        )
    }

    fn guidance(&self, agent: &AgentRef) -> Option<String> {
        self.local.guidance(agent).or_else(|| {
            let sections: Vec<String> =
                [self.harness.guidance(), self.harness.level_guidance()].into_iter().flatten().collect();
            if sections.is_empty() { None } else { Some(sections.join("\n\n")) }
        })
    }

    fn take_news(&self, agent: &AgentRef) -> Vec<String> {
        let mut news = self.local.take_news(agent);
        // Whichever host tool is asked first takes it.
        news.extend(self.harness.take_job_news(agent));
        news
    }

    fn carry_over(&self, call: &Call) -> Option<String> {
        self.harness.session(call).forget_guidance(&call.agent);
        let mut states = Vec::from_iter(self.local.carry_over(call));
        for (name, link) in self.links_of(&call.agent) {
            let task = Task::new(Action::CarryOver, &self.name, Value::Null);
            if let Ok(Some(state)) = link.run::<Option<String>>(task, call) {
                states.push(format!("On {name}: {state}"));
            }
        }
        if states.is_empty() { None } else { Some(states.join("\n")) }
    }

    fn recall(&self, agent: &AgentRef, input: &Value) {
        if matches!(place_of(input), Place::Host(name) if name == LOCAL) {
            self.local.recall(agent, &without_host(input));
        }
    }

    fn release(&self, agent: &AgentRef) {
        self.local.release(agent);
        let outside_any_turn = TurnRef { session: agent.id.clone(), number: 0 };
        let call = Call::new(agent.clone(), outside_any_turn, Cancel::new());
        for (_, link) in self.links_of(agent) {
            // Nobody waits for the answer, and on a lost link there is nothing left to close.
            let _ = link.start(Task::new(Action::Release, &self.name, Value::Null), &call);
        }
        lock(&self.remote_users).retain(|(id, _)| *id != agent.id);
    }
}

/// Whether a remote may have answered the call without the answer reaching the agent.
fn may_have_lost_reply(link: &Link, call: &Call) -> bool {
    match link {
        Link::Local(_) => false,
        Link::Remote(connection) => connection.is_closed() || call.cancel.is_cancelled(),
    }
}

fn without_host(input: &Value) -> Value {
    let mut input = input.clone();
    if let Some(fields) = input.as_object_mut() {
        fields.shift_remove("host");
    }
    input
}
