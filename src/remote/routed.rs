//! The tools that the model sees: host tools sent to the host they name, and the agent
//! process's own tools behind the gate.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde_json::Value;

use super::controller::Host;
use super::directory::is_selection;
use super::gate::{Intent, Pass};
use super::link::Link;
use super::{Harness, LOCAL, host_of, with_host_field};
use crate::base::{Cancel, Cancelled, lock};
use crate::call::{AgentRef, Call, Effect, Permit, TurnRef};
use crate::host::protocol::{Action, Task};
use crate::tool::{Tool, ToolOutput, ToolSpec};

/// A host tool. The local instance describes it and judges its effect for every host.
pub struct Routed {
    harness: Arc<Harness>,
    name: String,
    local: Arc<dyn Tool>,
    /// Which agent has used it on which remote.
    remote_users: Mutex<BTreeSet<(Arc<str>, String)>>,
}

/// A tool of the agent process, under the local host's access.
pub struct Guarded {
    pub harness: Arc<Harness>,
    pub tool: Arc<dyn Tool>,
}

/// What came of a call on one host, and what its agent must be told besides.
pub struct Outcome {
    pub output: ToolOutput,
    pub notes: Vec<String>,
}

impl Routed {
    pub fn new(harness: &Arc<Harness>, name: &str, local: &Arc<dyn Tool>) -> Self {
        Self {
            harness: harness.clone(),
            name: name.into(),
            local: local.clone(),
            remote_users: Mutex::default(),
        }
    }

    fn run_on(
        &self,
        host: &Arc<Host>,
        input: &Value,
        is_approved: bool,
        call: &Call,
    ) -> Result<Outcome, Cancelled> {
        let task = Task::new(Action::Run, &self.name, input.clone());
        let effect = self.local.effect(input);
        let preview = |link: &Link, call: &Call| link.run(task.preview(), call);
        let intent = Intent { is_approved, ..Intent::plain(&self.name, effect, &preview) };
        let mut notes = Vec::new();
        let output = self.harness.admit(host, &intent, call).and_then(|Pass { link, call }| {
            if host.name != LOCAL {
                lock(&self.remote_users).insert((call.agent.id.clone(), host.name.clone()));
            }
            let output = link.run(task, &call);
            if !call.cancel.is_cancelled() {
                notes = self.harness.session(&call).briefing(&call.agent, &link);
            }
            if self.name == "job" {
                if let Some(id) = input["job_id"].as_str() {
                    let is_lost = matches!(&link, Link::Remote(connection) if connection.is_closed() || call.cancel.is_cancelled());
                    self.harness.note_job_call(host, id, output.is_err() && is_lost, &call);
                }
                self.harness.watch_jobs(host, &call);
            }
            output
        });
        match output {
            Ok(output) => Ok(Outcome { output, notes }),
            Err(error) if error.is::<Cancelled>() => Err(Cancelled),
            Err(error) => Ok(Outcome { output: ToolOutput::error(format!("{error:#}")), notes }),
        }
    }

    /// The remotes where `agent` has used this tool and that are still attached.
    fn links_of(&self, agent: &AgentRef) -> Vec<(String, Link)> {
        let users = lock(&self.remote_users).clone();
        let names = users.into_iter().filter(|(id, _)| *id == agent.id).map(|(_, name)| name);
        let link = |name: &str| self.harness.hosts.find(Some(name)).ok()?.attached();
        names.filter_map(|name| link(&name).map(|link| (name, link))).collect()
    }

    fn fans_out(&self, input: &Value) -> bool {
        self.name == "bash" && matches!(input["action"].as_str(), None | Some("" | "exec"))
    }
}

impl Tool for Routed {
    fn spec(&self) -> ToolSpec {
        with_host_field(self.local.spec())
    }

    fn effect(&self, input: &Value) -> Effect {
        self.local.effect(&without_host(input))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let (host, input) = (host_of(input), without_host(input));
        if let Some(selection) = host.as_deref().filter(|host| is_selection(host) && self.fans_out(&input)) {
            let run_on = |host: &Arc<Host>, call: &Call| self.run_on(host, &input, true, call);
            return self.harness.fan_out(selection, call, || self.local.preview(&input, call), run_on);
        }
        let host = self.harness.hosts.find(host.as_deref())?;
        let Outcome { mut output, notes } = self.run_on(&host, &input, false, call)?;
        output.text.extend(notes.iter().flat_map(|note| ["\n\n", note]));
        Ok(output)
    }

    fn host(&self, input: &Value) -> Option<String> {
        Some(host_of(input).unwrap_or_else(|| LOCAL.into())).filter(|host| !is_selection(host))
    }

    fn guidance(&self, agent: &AgentRef) -> Option<String> {
        self.local.guidance(agent).or_else(|| self.harness.guidance())
    }

    fn take_news(&self, agent: &AgentRef) -> Vec<String> {
        let mut news = self.local.take_news(agent);
        if self.name == "job" {
            news.extend(self.harness.take_job_news(agent));
        }
        news
    }

    fn carry_over(&self, call: &Call) -> Option<String> {
        self.harness.session(call).forget_guidance(&call.agent);
        let remote = self.links_of(&call.agent).into_iter().filter_map(|(name, link)| {
            let state: Option<String> =
                link.run(Task::new(Action::CarryOver, &self.name, Value::Null), call).ok()?;
            Some(format!("On {name}: {}", state?))
        });
        self.local.carry_over(call).into_iter().chain(remote).reduce(|all, next| format!("{all}\n{next}"))
    }

    fn recall(&self, agent: &AgentRef, input: &Value) {
        if self.host(input).as_deref() == Some(LOCAL) {
            self.local.recall(agent, &without_host(input));
        }
    }

    fn release(&self, agent: &AgentRef) {
        self.local.release(agent);
        let call = errand(agent, Cancel::new());
        for (_, link) in self.links_of(agent) {
            // Nobody waits for the answer, and on a lost link there is nothing left to close.
            let _ = link.start(Task::new(Action::Release, &self.name, Value::Null), &call);
        }
        lock(&self.remote_users).retain(|(id, _)| *id != agent.id);
    }
}

impl Tool for Guarded {
    fn spec(&self) -> ToolSpec {
        self.tool.spec()
    }

    fn effect(&self, input: &Value) -> Effect {
        self.tool.effect(input)
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let effect = self.tool.effect(input);
        if !matches!(effect, Effect::Run | Effect::Write) {
            return self.tool.run(input, call);
        }
        let intent = Intent {
            name: &self.tool.spec().name,
            effect,
            escapes_confinement: self.tool.escapes_confinement(),
            is_approved: false,
            preview: &|_, call| self.tool.preview(input, call),
        };
        self.tool.run(input, &self.harness.admit(&self.harness.hosts.local, &intent, call)?.call)
    }

    fn host(&self, input: &Value) -> Option<String> {
        self.tool.host(input)
    }

    fn guidance(&self, agent: &AgentRef) -> Option<String> {
        self.tool.guidance(agent)
    }

    fn take_news(&self, agent: &AgentRef) -> Vec<String> {
        self.tool.take_news(agent)
    }

    fn carry_over(&self, call: &Call) -> Option<String> {
        self.tool.carry_over(call)
    }

    fn recall(&self, agent: &AgentRef, input: &Value) {
        self.tool.recall(agent, input);
    }

    fn release(&self, agent: &AgentRef) {
        self.tool.release(agent);
    }
}

/// A call that the harness makes for itself, outside any turn.
pub fn errand(agent: &AgentRef, cancel: Cancel) -> Call {
    let turn = TurnRef { session: agent.id.clone(), number: 0 };
    Call {
        agent: agent.clone(),
        turn,
        permit: Permit::default(),
        attended: false,
        cancel,
        progress: Arc::new(|_| ()),
    }
}

fn without_host(input: &Value) -> Value {
    let mut input = input.clone();
    if let Some(fields) = input.as_object_mut() {
        fields.shift_remove("host");
    }
    input
}
