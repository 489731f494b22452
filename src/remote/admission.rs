//! The one path from a plan to its hosts: the gate's check, attaching, the gate's questions, and then
//! the passes with which a tool reaches each host.

use std::cell::OnceCell;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::controller::Host;
use super::link::Link;
use super::root::runs_sudo;
use super::{Steps, Switchboard};
use crate::access::Visit;
use crate::call::{
    Call, Confinement, Effect, Fate, LOCAL, Origin, Pass, Place, Plan, Refusal, Subject, Target,
};
use crate::host::protocol::{Action, Task};
use crate::tool::{BASH, Operation, ToolOutput};

/// The time limit of a command that the user or myco runs.
const OWN_COMMAND_MS: u64 = 30 * 60 * 1000;

/// A call that the levels allow, and that may still need the user's yes.
pub struct Admission<'a> {
    pub(super) switchboard: &'a Switchboard,
    pub(super) plan: &'a Plan,
    pub(super) call: &'a Call,
    pub(super) visits: Vec<Visit<'a>>,
}

/// An attached host, and the call with the confinement that the host is to apply.
pub struct Entered {
    pub host: Arc<Host>,
    pub link: Link,
    pub call: Call,
}

impl Switchboard {
    /// Checks `plan` against every level that applies, and attaches the hosts whose answer the gate needs.
    pub fn admit<'a>(&'a self, plan: &'a Plan, call: &'a Call) -> Result<Admission<'a>> {
        let mut hosts = Vec::new();
        let mut visits = Vec::new();
        let alias_kinds = OnceCell::new();
        for target in &plan.targets {
            for host in self.hosts_of(plan, target, call)? {
                visits.push(Visit::new(
                    target,
                    &host.name,
                    self.policy_with_twins(&host, &alias_kinds),
                    &self.config.site,
                ));
                hosts.push(host);
            }
        }
        let mut admission = Admission { switchboard: self, plan, call, visits };
        self.gate.check(plan, &mut admission.visits, &self.session(call).grants, call)?;
        for visit in &mut admission.visits {
            self.refuse_own_logins(plan, visit, call);
        }
        admission.stop_if_refused()?;
        admission.attach(&hosts)?;
        Ok(admission)
    }

    /// Performs `operation` on the host that an admitted call has its pass for.
    pub fn perform<Op: Operation>(&self, operation: &Op, call: &Call) -> Result<Op::Reply> {
        let Entered { link, call, .. } = self.enter_only_host(call)?;
        link.perform(operation, &call)
    }

    /// What [`Switchboard::perform`] would do.
    pub fn preview<Op: Operation>(&self, operation: &Op, call: &Call) -> Result<String> {
        let Entered { link, call, .. } = self.enter_only_host(call)?;
        link.run(Task::operation(operation)?.preview(), &call)
    }

    /// Takes an operation that is no part of a tool's call through the gate, and performs it.
    pub fn request<Op: Operation>(
        &self,
        host: &str,
        operation: &Op,
        origin: Origin,
        call: &Call,
    ) -> Result<Op::Reply> {
        let plan = Plan::new(Op::EFFECT, Op::METHOD, "").at(Place::Host(host.into()));
        let plan = Plan { name: Op::METHOD.into(), origin, ..plan };
        let call = self.admit(&plan, call)?.approve(&|call| self.preview(operation, call))?;
        self.perform(operation, &call)
    }

    /// Runs a line of shell that no agent called for, as the `bash` tool would.
    pub fn run_command(&self, host: &str, line: &str, origin: Origin, call: &Call) -> Result<ToolOutput> {
        let input = json!({"command": line, "timeout_ms": OWN_COMMAND_MS});
        let output = self.run_tool(host, BASH, input, origin, call)?;
        call.cancel.check()?;
        Ok(output)
    }

    /// Takes a call of a host tool that no agent made along the same path as an agent's.
    pub fn run_tool(
        &self,
        host: &str,
        name: &str,
        input: Value,
        origin: Origin,
        call: &Call,
    ) -> Result<ToolOutput> {
        let (_, tool) = self.worker.tools().find(|(own, _)| *own == name).context("there is no such tool")?;
        let plan_of = |input: &Value| -> Result<Plan> {
            Ok(Plan { name: name.into(), origin, ..tool.plan(input)?.at(Place::Host(host.into())) })
        };
        let steps = Steps {
            plan: &|input| Ok((plan_of(input)?, input.clone())),
            preview: &|input, call| {
                let Entered { link, call, .. } = self.enter_only_host(call)?;
                link.run(Task::new(Action::Preview, name, input.clone()), &call)
            },
            run: &|input, call| {
                let Entered { link, call, .. } = self.enter_only_host(call)?;
                link.run(Task::new(Action::Run, name, input.clone()), &call)
            },
        };
        let mut output = self.carry_out(&plan_of(&input)?, &input, call, &steps)?;
        output.edit_texts(|text| self.config.secrets.mask(text));
        Ok(output)
    }

    /// Attaches the host of `pass`, unless the gate refused it.
    pub(super) fn enter(&self, pass: &Pass, call: &Call) -> Result<Entered> {
        let permit = pass.permit.clone()?;
        let host = self.hosts.find(Some(&pass.host))?;
        let link = host.attach_showing(&call.cancel, &*call.progress)?;
        // The passes of a call to a thousand hosts are not copied for each of them.
        let call = Call {
            permit,
            denied: pass.denied.clone(),
            attended: call.attended,
            progress: call.progress.clone(),
            ..Call::new(call.agent.clone(), call.turn.clone(), call.cancel.clone())
        };
        Ok(Entered { host, link, call })
    }

    pub(super) fn enter_only_host(&self, call: &Call) -> Result<Entered> {
        let [pass] = &call.passes[..] else { bail!("the call was not admitted to exactly one host") };
        self.enter(pass, call)
    }

    fn hosts_of(&self, plan: &Plan, target: &Target, call: &Call) -> Result<Vec<Arc<Host>>> {
        match &target.place {
            Place::Myco => Ok(vec![self.hosts.local.clone()]),
            Place::Host(name) => Ok(vec![self.hosts.find(Some(name))?]),
            Place::Hosts(selection) if plan.fans_out => {
                Ok(self.once_for_each_machine(self.hosts.select(selection)?, call))
            }
            Place::Hosts(_) => {
                bail!("this call can go to only one host. Make it once for each")
            }
        }
    }
}

impl Admission<'_> {
    /// Puts the questions that the call needs, and returns it with its passes. `preview` gives the
    /// whole command or diff, and is called only if somebody is asked.
    pub fn approve(&mut self, preview: &dyn Fn(&Call) -> Result<String>) -> Result<Call> {
        let switchboard = self.switchboard;
        let grants = &switchboard.session(self.call).grants;
        let provisional = self.call_with_passes();
        switchboard
            .gate
            .approve(self.plan, &mut self.visits, grants, self.call, &|| preview(&provisional))?;
        self.stop_if_refused()?;
        if self.plan.origin == Origin::Model {
            self.record_remote_writes();
        }
        Ok(self.call_with_passes())
    }

    /// Attaches, all at once, the hosts that must confine a command or that are about to be written to.
    /// Any other host is attached when its turn comes, so that a slow one holds up no other.
    fn attach(&mut self, hosts: &[Arc<Host>]) -> Result<()> {
        let mut needed = Vec::new();
        for (index, visit) in self.visits.iter().enumerate().filter(|(_, visit)| visit.permit.is_ok()) {
            self.switchboard.warn_of_surprises(&hosts[index]);
            // Hooks are given a file's absolute path.
            let is_for_hooks = !visit.target.subject.paths().is_empty() && !self.switchboard.hooks.is_empty();
            let is_for_rules = self.switchboard.gate.needs_facts(self.plan, visit, self.call);
            let is_needed = visit.needs_kernel() || visit.target.effect == Effect::Write;
            // Hosts whose sudo wants a password share one question.
            if is_needed || is_for_rules || is_for_hooks || runs_sudo(&hosts[index]) {
                needed.push(index);
            }
        }
        let needed_hosts: Vec<_> = needed.iter().map(|index| hosts[*index].clone()).collect();
        let links = self.switchboard.attach_all(&needed_hosts, self.call);
        if self.plan.origin == Origin::Model && self.call.cancel.is_cancelled() {
            let message = "Not started on any host: the turn was interrupted.".into();
            return Err(Refusal { fate: Fate::NotRun, message }.into());
        }
        self.call.cancel.check()?;
        for (index, link) in needed.into_iter().zip(links) {
            match link {
                Ok(link) => {
                    let visit = &mut self.visits[index];
                    note_what_is_enforced(visit, &link);
                    if link.put_directories(&mut visit.site) {
                        self.switchboard.gate.apply_rules(self.plan, visit, self.call);
                        self.switchboard.apply_rules_to_users_home(self.plan, visit, &link, self.call);
                    }
                    refuse_blind_search(visit, &link);
                }
                Err(error) => {
                    let fate = error.downcast_ref::<Refusal>().map_or(Fate::NotRun, |refusal| refusal.fate);
                    self.visits[index].permit = Err(Refusal { fate, message: format!("{error:#}") });
                }
            }
        }
        self.stop_if_refused()
    }

    /// One refusal stops the whole call, unless it is for one of several hosts.
    pub(super) fn stop_if_refused(&self) -> Result<()> {
        for visit in &self.visits {
            if let Err(refusal) = &visit.permit
                && !matches!(visit.target.place, Place::Hosts(_))
            {
                return Err(refusal.clone().into());
            }
        }
        Ok(())
    }

    /// Undo must know which remotes to ask, in a later run too.
    fn record_remote_writes(&self) {
        let is_remote_write = |visit: &&Visit| {
            visit.permit.is_ok() && visit.target.effect == Effect::Write && visit.host != LOCAL
        };
        let turn = self.call.turn.number;
        let hosts = self.visits.iter().filter(is_remote_write).map(|visit| visit.host.clone());
        let writes: Vec<_> = hosts.map(|host| (host, Some(turn))).collect();
        if !writes.is_empty() {
            self.switchboard.record(self.call, |visits| visits.writes.extend(writes));
        }
    }

    fn call_with_passes(&self) -> Call {
        let mut call = self.call.clone();
        call.passes.clear();
        for visit in &self.visits {
            // A tool of the agent process enters no host, so it finds its confinement in the call itself.
            if let (Place::Myco, Ok(permit)) = (&visit.target.place, &visit.permit) {
                call.permit = *permit;
            }
            call.passes.push(Pass {
                host: visit.host.clone(),
                permit: visit.permit.clone(),
                denied: visit.denied.clone(),
            });
        }
        call
    }
}

/// A host that cannot confine writes is asked about later. One that cannot cut the network is refused.
fn note_what_is_enforced(visit: &mut Visit, link: &Link) {
    let Ok(permit) = &visit.permit else { return };
    visit.confines = link.enforces(permit.confinement);
    visit.can_hold_to_reading = link.enforces(Confinement::READ_ONLY.without_network());
    if !permit.confinement.network && !link.enforces(Confinement::NONE.without_network()) {
        visit.permit = Err(Refusal::new(format!(
            "{}: commands there may not use the network, and this host cannot enforce that, so nothing was \
             run. The user can update myco there, or allow the network",
            visit.host
        )));
    }
}

/// A host that knows nothing of denied paths would search through them.
fn refuse_blind_search(visit: &mut Visit, link: &Link) {
    let is_search = matches!(visit.target.subject, Subject::Tree(_));
    if let Some(denied) = visit.denied.iter().find(|denied| denied.bars_reading)
        && is_search
        && !link.honours_denied_paths()
    {
        visit.permit = Err(Refusal::new(format!(
            "{0}: this host cannot keep a search away from the files of {1}, so nothing was searched. The user \
             can mend that with: myco hosts install {0}",
            visit.host, denied.rule
        )));
    }
}
