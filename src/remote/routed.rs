//! A host tool as the model sees it: it gains a `host` field, and its calls go to that host.

mod confined;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use serde_json::Value;

use super::admission::Entered;
use super::fan_out::{Outcome, at_once, fan_out, fold, preview_of_many, short_names};
use super::jobs::run_across_links;
use super::link::Link;
use super::{Switchboard, root, with_host_field};
use crate::base::{Cancel, Cancelled, lock};
use crate::call::{AgentRef, Call, Effect, LOCAL, Pass, Place, Plan, Subject, TurnRef};
use crate::host::protocol::{Action, Task};
use crate::tool::{Tool, ToolOutput, ToolSpec, Variant};

/// An agent's id and a host's name.
type AgentOnHost = (Arc<str>, String);

/// The local instance of the tool describes it and plans its calls, for every host.
#[derive(Clone)]
pub struct Routed {
    switchboard: Arc<Switchboard>,
    name: String,
    local: Arc<dyn Tool>,
    /// Which agent has used it on which remote.
    remote_users: Arc<Mutex<BTreeSet<AgentOnHost>>>,
}

impl Routed {
    pub fn new(switchboard: &Arc<Switchboard>, name: &str, local: &Arc<dyn Tool>) -> Self {
        Self {
            switchboard: switchboard.clone(),
            name: name.into(),
            local: local.clone(),
            remote_users: Arc::default(),
        }
    }

    fn run_on_hosts(&self, plan: &Plan, input: &Value, call: &Call) -> ToolOutput {
        let (Some(Place::Host(_)), [pass]) = (plan.place(), &call.passes[..]) else {
            let run_on = |pass: &Pass, call: &Call| self.run_on(pass, plan, input, call);
            let report = fan_out(&call.passes, plan.batch, &self.switchboard.config.site, call, run_on);
            self.switchboard.session(call).forget_guidance_of(&call.agent, report.unheard);
            return report.output;
        };
        let Outcome { mut output, notes, .. } = self.run_on(pass, plan, input, call);
        output.particulars = None;
        for note in notes {
            output.text += "\n\n";
            output.text += &note;
        }
        output
    }

    fn run_on(&self, pass: &Pass, plan: &Plan, input: &Value, call: &Call) -> Outcome {
        let id = call.id.clone();
        let Entered { host, mut link, call } = match self.switchboard.enter(pass, call) {
            Ok(entered) => entered,
            Err(error) if error.is::<Cancelled>() => return Outcome::never_began(),
            Err(error) => return Outcome::new(ToolOutput::from_error(&error), Vec::new()),
        };
        if host.name != LOCAL {
            lock(&self.remote_users).insert((call.agent.id.clone(), host.name.clone()));
        }
        self.switchboard.watch_before(plan, &host, &link, &call);
        if call.cancel.is_cancelled() {
            return Outcome::never_began();
        }
        let output = run_across_links(&self.name, input, plan.job.as_ref(), &host, &mut link, &call);
        let mut notes = Vec::new();
        if !call.cancel.is_cancelled() {
            notes = self.switchboard.session(&call).briefing(
                &Call { id, ..call.clone() },
                &link,
                &self.switchboard.default_host(),
            );
        }
        if let Ok(ToolOutput { text, .. }) = &output
            && (plan.only(Effect::Run) || plan.job.is_some())
        {
            notes.extend(confined::likely_cause(text, call.permit.confinement, &call));
            notes.extend(root::advice_after(text, &host.name));
        }
        if let Some(job) = &plan.job {
            if let Some(id) = &job.id {
                let is_unanswered = output.is_err() && may_have_lost_reply(&link, &call);
                self.switchboard.note_job_call(&host, id, is_unanswered, &call);
            }
            self.switchboard.watch_jobs(&host, &call);
        }
        let mut output = output.unwrap_or_else(|error| ToolOutput::from_error(&error));
        if host.name != LOCAL {
            output.guidance.attribute_to(&host.name);
        }
        Outcome::new(output, notes)
    }

    /// What the call would do on each of its hosts. It fails only if it would fail on them all.
    fn preview_on_each(&self, input: &Value, call: &Call) -> Result<String> {
        let admitted: Vec<&Pass> = call.passes.iter().filter(|pass| pass.permit.is_ok()).collect();
        let previews = at_once(&admitted, |pass| {
            let Entered { link, call, .. } = self.switchboard.enter(pass, call)?;
            link.run(Task::new(Action::Preview, &self.name, input.clone()), &call)
        });
        preview_of_many(admitted.iter().map(|pass| pass.host.as_str()).zip(previews).collect(), call)
    }

    /// The remotes where `agent` has used this tool and that are still attached.
    fn links_of(&self, agent: &AgentRef) -> Vec<(String, Link)> {
        let users = lock(&self.remote_users).clone();
        let mut links = Vec::new();
        for (_, name) in users.into_iter().filter(|(id, _)| *id == agent.id) {
            if let Some(link) = self.switchboard.hosts.find(Some(&name)).ok().and_then(|host| host.attached())
            {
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
        let plan = self.local.plan(&without_host(input))?.at(self.switchboard.place_of(input));
        let is_unnamed_job = plan.only(Effect::Run) && plan.job.as_ref().is_some_and(|job| job.id.is_none());
        ensure!(
            !is_unnamed_job || !matches!(plan.place(), Some(Place::Hosts(_))),
            "nothing was done: give a `job_id`, so that one name serves on all these hosts"
        );
        Ok(plan)
    }

    fn preview(&self, input: &Value, call: &Call) -> Result<String> {
        let is_command = self.plan(input)?.targets.iter().any(|target| target.subject.is_command());
        let input = for_hosts(input);
        if call.passes.len() > 1 {
            // A command reads the same on every host.
            return if is_command {
                self.local.preview(&input, call)
            } else {
                self.preview_on_each(&input, call)
            };
        }
        let Entered { link, call, .. } = self.switchboard.enter_only_host(call)?;
        link.run(Task::new(Action::Preview, &self.name, input), &call)
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let plan = self.plan(input)?;
        let input = for_hosts(input);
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
        self.switchboard
            .run_detachably(&line, hosts, call, move |call| Ok(tool.run_on_hosts(&plan, &input, call)))
    }

    fn guidance(&self, agent: &AgentRef) -> Option<String> {
        self.local.guidance(agent).or_else(|| self.switchboard.guidance())
    }

    fn take_news(&self, agent: &AgentRef) -> Vec<String> {
        let mut news = self.local.take_news(agent);
        // Whichever host tool is asked first takes it.
        news.extend(self.switchboard.take_job_news(agent));
        news
    }

    fn carry_over(&self, call: &Call) -> Option<String> {
        self.switchboard.session(call).forget_guidance(&call.agent);
        let mut states = Vec::from_iter(self.local.carry_over(call));
        let links = self.links_of(&call.agent);
        let answers = at_once(&links, |(name, link)| {
            let state =
                link.run::<Option<String>>(Task::new(Action::CarryOver, &self.name, Value::Null), call);
            Some((name.clone(), state.ok()??))
        });
        for group in fold(answers.iter().flatten().map(|(name, state)| (name.as_str(), state.clone()))) {
            states.push(format!("On {}: {}", short_names(&group.hosts), group.text));
        }
        if states.is_empty() { None } else { Some(states.join("\n")) }
    }

    fn recall(&self, agent: &AgentRef, input: &Value) {
        if matches!(self.switchboard.place_of(input), Place::Host(name) if name == LOCAL) {
            self.local.recall(agent, &without_host(input));
        }
    }

    fn disregard(&self, input: &Value, call: &Call) {
        self.switchboard.disregard(&self.switchboard.place_of(input), &self.name, &without_host(input), call);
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

/// The input without the fields that say how the call is routed.
fn for_hosts(input: &Value) -> Value {
    let mut input = without_host(input);
    if let Some(fields) = input.as_object_mut() {
        fields.shift_remove("batch");
    }
    input
}

fn without_host(input: &Value) -> Value {
    let mut input = input.clone();
    if let Some(fields) = input.as_object_mut() {
        fields.shift_remove("host");
    }
    input
}
