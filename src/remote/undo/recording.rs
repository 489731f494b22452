//! Telling hosts when to look at their working trees, so that undo covers what a turn's commands change.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::has_recorder;
use crate::base::{Cancel, lock};
use crate::call::{Call, Confinement, Effect, LOCAL, Origin, Permit, Plan, Writes};
use crate::host::journal::{Settle, Watch};
use crate::host::protocol::Task;
use crate::remote::Switchboard;
use crate::remote::controller::Host;
use crate::remote::link::Link;

/// The hosts that have been asked to watch in this turn. `None` between turns: a command of a background
/// task may run then, but what it changes cannot be told from what the user does.
#[derive(Default)]
pub struct Recording(Mutex<Option<HashMap<String, Arc<Mutex<HostRecording>>>>>);

/// Locked while the host takes its look, so that other commands there wait for it.
#[derive(Default)]
struct HostRecording {
    /// Each folder that the host has been told of, with the confinement of the command.
    asked: Vec<(String, Confinement)>,
    /// Set once the host watches a tree.
    link: Option<Link>,
}

impl Switchboard {
    pub fn begin_turn(&self, call: &Call) {
        *lock(&self.session(call).recording.0) = Some(HashMap::new());
    }

    /// Has each host record what the turn's commands changed. An interrupt does not wait for that.
    pub fn end_turn(&self, call: &Call) {
        let hosts = lock(&self.session(call).recording.0).take().unwrap_or_default();
        let lasting = Call { cancel: Cancel::new(), permit: Permit::default(), ..call.quiet() };
        let mut settling = Vec::new();
        for host in hosts.into_values() {
            let link = lock(&host).link.take();
            // A host that cannot be reached keeps a note of the gap, and /undo reports that.
            if let Some(link) = link
                && let Ok(task) = Task::operation(&Settle {})
            {
                settling.extend(link.start(task, &lasting).ok());
            }
        }
        if !call.cancel.is_cancelled() {
            for in_flight in settling {
                let _ = in_flight.wait(&call.cancel);
            }
        }
    }

    /// Call it before a call of the model's runs. Only the turn's first command in a folder waits.
    pub(in crate::remote) fn watch_before(&self, plan: &Plan, host: &Host, link: &Link, call: &Call) {
        let confinement = call.permit.confinement;
        let may_change_tree = matches!(confinement.writes, Writes::Anywhere | Writes::Workspace);
        if plan.origin != Origin::Model || !may_change_tree || !has_recorder(link) {
            return;
        }
        let mut dirs = dirs_of(plan, host);
        if dirs.is_empty() {
            return;
        }
        let session = self.session(call);
        let recording = match lock(&session.recording.0).as_mut() {
            Some(hosts) => hosts.entry(host.name.clone()).or_default().clone(),
            None => return,
        };
        let mut recording = lock(&recording);
        dirs.retain(|dir| !recording.asked.contains(&(dir.clone(), confinement)));
        if dirs.is_empty() {
            return;
        }
        recording.asked.extend(dirs.iter().map(|dir| (dir.clone(), confinement)));
        // After a failure the host may be watching all the same, so it is told to settle too.
        if link.perform(&Watch { dirs }, call).unwrap_or(true) {
            recording.link = Some(link.clone());
            if host.name != LOCAL {
                self.record(call, |visits| {
                    visits.writes.insert(host.name.clone(), Some(call.turn.number));
                });
            }
        }
    }
}

/// The folders in which the plan's commands are known to work.
fn dirs_of(plan: &Plan, host: &Host) -> Vec<String> {
    let mut dirs = Vec::new();
    for target in &plan.targets {
        if target.effect != Effect::Run || !target.subject.is_command() {
            continue;
        }
        // An ssh login begins in the home directory, which is never watched. Not asking saves a round trip.
        if host.name == LOCAL || host.policy.cwd.is_some() || host.policy.parent.is_some() {
            dirs.push(".".to_owned());
        }
        // A wrong guess costs nothing, since the host passes over what is no folder.
        dirs.extend(target.subject.folders_of_command());
    }
    dirs
}
