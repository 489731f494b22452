//! The hosts of one myco process: finding them, reaching them, and taking calls to them.

mod admission;
mod bootstrap;
mod bypass;
mod client;
mod connection;
mod controller;
mod copy;
mod directory;
mod early;
mod failure;
mod fan_out;
mod forward;
mod hooked;
mod install;
mod jobs;
mod link;
mod login;
mod nesting;
mod pacing;
mod plain_sh;
mod platform;
mod report;
mod root;
mod route;
mod routed;
mod selection;
mod session;
mod shell;
mod small_hosts;
mod ssh_config;
mod transport;
mod undo;
mod visit_log;
mod workplace;

use std::collections::HashSet;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use serde_json::Value;

pub use self::hooked::Steps;
pub use self::jobs::JobAction;
pub use self::platform::Platform;
pub use self::small_hosts::SmallHosts;

use self::directory::Directory;
use self::link::Link;
use self::routed::Routed;
use self::session::SessionState;
use self::visit_log::{VisitLog, Visits};
use crate::access::Gate;
use crate::base::{Cancel, Site, lock};
use crate::call::{Access, Call, LOCAL, Permit, Place};
use crate::config::Config;
use crate::event::Events;
use crate::hooks::Hooks;
use crate::host::{HostWorker, journal};
use crate::tool::{Field, Tool, ToolSpec};

/// Takes every call through the gate and on to its hosts.
pub struct Switchboard {
    config: Arc<Config>,
    events: Events,
    worker: Arc<HostWorker>,
    hosts: Directory,
    gate: Gate,
    hooks: Arc<Hooks>,
    destinations: bypass::Destinations,
    /// `None` while work is on this machine.
    workplace: Mutex<Option<workplace::Workplace>>,
    session: Mutex<Option<Arc<SessionState>>>,
    warnings: Mutex<HashSet<String>>,
    /// Whether the `[hosts]` keys have been tried on every host, which is too slow to repeat for each.
    has_checked_entries: AtomicBool,
    stop: Cancel,
}

impl Switchboard {
    /// Connects to nothing.
    pub fn new(config: Arc<Config>, events: Events, ceiling: Option<Access>, attended: bool) -> Arc<Self> {
        let ceiling = ceiling.into_iter().chain(config.ceiling).fold(Permit::default(), Permit::under);
        let hosts = Directory::new(config.clone(), events.clone(), ceiling);
        let worker = hosts.worker.clone();
        Arc::new(Self {
            hosts,
            gate: Gate::new(config.clone(), events.clone(), attended),
            hooks: Arc::new(Hooks::new(config.clone(), events.clone())),
            destinations: Default::default(),
            config,
            events,
            worker,
            workplace: Mutex::default(),
            session: Mutex::default(),
            warnings: Mutex::default(),
            has_checked_entries: AtomicBool::new(false),
            stop: Cancel::new(),
        })
    }

    /// Every host tool, and `copy_file`; none if every host is off.
    pub fn tools(self: &Arc<Self>) -> Vec<Arc<dyn Tool>> {
        if self.hosts.offered().is_empty() {
            return Vec::new();
        }
        let routed = self.worker.tools().map(|(name, tool)| Arc::new(Routed::new(self, name, tool)) as _);
        routed.chain([Arc::new(copy::CopyFile(self.clone())) as _]).collect()
    }

    pub fn hooks(&self) -> &Arc<Hooks> {
        &self.hooks
    }

    pub fn gate(&self) -> &Gate {
        &self.gate
    }

    /// The hosts that are not off, `local` first.
    pub fn names(&self) -> Vec<String> {
        self.hosts.offered().iter().map(|host| host.name.clone()).collect()
    }

    /// Where the `host` field sends a call. A value of the wrong type names no host, rather than the default one.
    pub fn place_of(&self, input: &Value) -> Place {
        let name_in = |value: &Value| match value {
            Value::String(name) => name.trim().to_owned(),
            other => other.to_string(),
        };
        let name = match &input["host"] {
            Value::Null => String::new(),
            Value::Array(names) => {
                return Place::Hosts(names.iter().map(name_in).collect::<Vec<_>>().join(","));
            }
            value => name_in(value),
        };
        if name.is_empty() {
            Place::Host(self.default_host())
        } else if self.hosts.is_selection(&name) {
            Place::Hosts(name)
        } else {
            Place::Host(name)
        }
    }

    /// Ends every link, and with it all that myco started there but jobs.
    pub fn shutdown(&self) {
        self.stop.cancel();
        let links: Vec<_> = self.hosts.all().iter().filter_map(|host| host.attached()).collect();
        fan_out::at_once(&links, |link| match link {
            Link::Local(worker) => worker.wind_down(),
            Link::Remote(connection) => connection.close(),
        });
    }

    /// Ends what lasts as long as a session, such as its forwards, without waiting for the next one's first call.
    pub fn end_session(&self, id: &str) {
        if let Some(session) = lock(&self.session).take_if(|session| *session.id == *id) {
            session.over.cancel();
        }
    }

    /// The state of the session that `call` belongs to. A new id ends the old session.
    fn session(&self, call: &Call) -> Arc<SessionState> {
        let mut current = lock(&self.session);
        if let Some(old) = current.take_if(|session| session.id != call.turn.session) {
            old.over.cancel();
        }
        let begin =
            || Arc::new(SessionState::new(call.turn.session.clone(), &self.config.site, self.stop.child()));
        current.get_or_insert_with(begin).clone()
    }

    /// A full disk here must not stop work on a remote.
    fn record(&self, call: &Call, change: impl FnOnce(&mut Visits)) {
        if let Err(error) = self.session(call).visit_log.update(change) {
            self.warn_once(format!("{error:#}. After a resume, /undo and /jobs may miss a remote."));
        }
    }

    fn warn_once(&self, warning: String) {
        let is_new = lock(&self.warnings).insert(warning.clone());
        if is_new {
            self.events.warn(warning);
        }
    }
}

pub fn with_host_field(spec: ToolSpec) -> ToolSpec {
    spec.optional("host", Field::string())
}

/// Removes what this machine keeps to undo a deleted session. Remotes age theirs out.
pub fn forget_session(site: &Site, id: &str) {
    VisitLog::new(site, id).delete();
    journal::forget(site, id);
    plain_sh::forget_session(site, id);
}
