//! What is remembered about the hosts for the length of one session.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, Weak};

use super::connection::Connection;
use super::forward::Forward;
use super::jobs::RunningCommand;
use super::link::Link;
use super::undo::Recording;
use super::visit_log::VisitLog;
use crate::access::Grants;
use crate::base::{Cancel, Site, lock, text};
use crate::call::{AgentRef, Call};
use crate::host::tools::job::Summary;
use crate::tool;

const MAX_GUIDANCE_BYTES: usize = 16_000;

pub struct SessionState {
    pub id: Arc<str>,
    /// Cancelled when another session begins, or myco ends.
    pub over: Cancel,
    pub visit_log: VisitLog,
    pub grants: Grants,
    pub recording: Recording,
    /// The hosts whose jobs are being watched, and whether a job may have started since the last look.
    pub watched: Mutex<HashMap<String, bool>>,
    /// The session's running jobs by host, as last seen.
    pub running_jobs: Mutex<BTreeMap<String, Vec<Summary>>>,
    /// The commands that the user may stop waiting for, or has.
    pub commands: Mutex<Vec<Arc<RunningCommand>>>,
    /// Finished jobs that the main agent has not heard of.
    pub news: Mutex<Vec<String>>,
    pub forwards: Mutex<Vec<Forward>>,
    /// By an agent's id and a remote's name.
    briefings: Mutex<HashMap<(Arc<str>, String), Briefing>>,
    /// By a remote's name, what goes along with the next result from there.
    remarks: Mutex<HashMap<String, String>>,
}

/// What one agent has been told of one remote.
struct Briefing {
    /// The link that the agent last used, by which a new one is noticed.
    connection: Weak<Connection>,
    has_guidance: bool,
}

impl SessionState {
    pub fn new(id: Arc<str>, site: &Site, over: Cancel) -> Self {
        Self {
            visit_log: VisitLog::new(site, &id),
            id,
            over,
            grants: Grants::default(),
            recording: Recording::default(),
            watched: Mutex::default(),
            running_jobs: Mutex::default(),
            commands: Mutex::default(),
            news: Mutex::default(),
            forwards: Mutex::default(),
            briefings: Mutex::default(),
            remarks: Mutex::default(),
        }
    }

    /// What `agent` must be told along with a result from `link`: once its directory's guidance,
    /// and after each reconnection that its shells are gone. The prompt has the guidance of `default_host`.
    pub fn briefing(&self, call: &Call, link: &Link, default_host: &str) -> Vec<String> {
        let agent = &call.agent;
        let Link::Remote(connection) = link else { return Vec::new() };
        let now = Briefing { connection: Arc::downgrade(connection), has_guidance: true };
        let before = lock(&self.briefings).insert((agent.id.clone(), connection.name.clone()), now);
        let mut notes = Vec::from_iter(lock(&self.remarks).remove(&connection.name));
        if before.as_ref().is_some_and(|before| before.connection.as_ptr() != Arc::as_ptr(connection)) {
            notes.push(
                "[Reconnected. Shell sessions and indexes on this host were lost; jobs run on.]".into(),
            );
        }
        if before.is_some_and(|before| before.has_guidance) {
            return notes;
        }
        if let Some(reason) = connection.why_plain_sh() {
            notes.push(format!(
                "[This host is reached through plain sh, as {reason}\nIt has no language servers, index, waves \
                 or confinement, and shell sessions have no terminal.]"
            ));
        }
        if let Some(problem) = &connection.login.problem {
            notes.push(format!("[Commands here lack the user's login environment, as {problem}.]"));
        }
        if connection.site.lacks_bash {
            notes.push("[This host has no bash. Commands run in POSIX sh: no [[, &> or arrays.]".into());
        }
        if let Some(guidance) = &connection.site.guidance
            && connection.name != default_host
        {
            let guidance = text::clip(guidance, MAX_GUIDANCE_BYTES);
            let folder = connection.site.cwd.display();
            let instructions = format!("[Instructions for work in {folder} on this host]\n{guidance}");
            notes.push(tool::as_guidance(&instructions, call));
        }
        notes
    }

    /// Whether [`SessionState::briefing`] has nothing to say to `agent` about this connection.
    pub fn has_briefed(&self, agent: &AgentRef, connection: &Arc<Connection>) -> bool {
        let briefings = lock(&self.briefings);
        let briefing = briefings.get(&(agent.id.clone(), connection.name.clone()));
        briefing.is_some_and(|it| it.has_guidance && it.connection.as_ptr() == Arc::as_ptr(connection))
    }

    pub fn remark_on(&self, host: &str, remark: String) {
        lock(&self.remarks).insert(host.into(), remark);
    }

    /// For hosts whose guidance a result had no room for. It comes again with their next one.
    pub fn forget_guidance_of(&self, agent: &AgentRef, hosts: Vec<String>) {
        let mut briefings = lock(&self.briefings);
        for host in hosts {
            briefings.entry((agent.id.clone(), host)).and_modify(|briefing| briefing.has_guidance = false);
        }
    }

    /// A compaction drops the results that carried the guidance.
    pub fn forget_guidance(&self, agent: &AgentRef) {
        for ((id, _), briefing) in lock(&self.briefings).iter_mut() {
            if *id == agent.id {
                briefing.has_guidance = false;
            }
        }
    }
}
