//! The hosts of one myco process: finding them, reaching them, and deciding what may be done there.

mod connection;
mod controller;
mod copy;
mod directory;
mod fan_out;
mod gate;
mod install;
mod jobs;
mod ledger;
mod link;
mod policy;
mod report;
mod routed;
mod session;
mod ssh;
mod ssh_config;
mod undo;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde_json::Value;

pub use undo::NOTHING_TO_UNDO;

use self::directory::Directory;
use self::gate::{Floor, Intent, Pass};
use self::ledger::{Ledger, Visits};
use self::link::Link;
use self::routed::{Guarded, Routed};
use self::session::Session;
use crate::base::{Cancel, Site, lock};
use crate::call::{Access, Call, Permit};
use crate::config::Config;
use crate::event::Events;
use crate::host::protocol::Task;
use crate::host::{HostWorker, journal};
use crate::tool::{Field, Operation, Tool, ToolSpec};

pub const LOCAL: &str = "local";

pub struct Harness {
    config: Arc<Config>,
    events: Events,
    /// Whether a person sits at a terminal, though perhaps not for every call.
    attended: bool,
    worker: Arc<HostWorker>,
    hosts: Directory,
    floor: Floor,
    session: Mutex<Option<Arc<Session>>>,
    warnings: Mutex<HashSet<String>>,
    stop: Cancel,
}

impl Harness {
    /// Connects to nothing.
    pub fn new(config: Arc<Config>, events: Events, ceiling: Option<Access>, attended: bool) -> Arc<Self> {
        let worker = Arc::new(HostWorker::new(&config.site, config.settings.lsp.clone()));
        let ceiling = ceiling.into_iter().chain(config.ceiling).fold(Permit::default(), Permit::under);
        Arc::new(Self {
            hosts: Directory::new(config.clone(), ceiling, worker.clone()),
            config,
            events,
            attended,
            worker,
            floor: Floor::new(),
            session: Mutex::default(),
            warnings: Mutex::default(),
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

    /// Puts a tool of the agent process under the local host's access.
    pub fn guard(self: &Arc<Self>, tool: Arc<dyn Tool>) -> Arc<dyn Tool> {
        Arc::new(Guarded { harness: self.clone(), tool })
    }

    /// Performs `operation` on `host` (by default the local one), if access allows it.
    pub fn request<Op: Operation>(
        &self,
        host: Option<&str>,
        operation: Op,
        call: &Call,
    ) -> Result<Op::Reply> {
        let task = Task::operation(&operation)?;
        let preview = |link: &Link, call: &Call| link.run(task.preview(), call);
        let intent = Intent::plain(Op::METHOD, Op::EFFECT, &preview);
        let Pass { link, call } = self.admit(&self.hosts.find(host)?, &intent, call)?;
        link.run(task, &call)
    }

    /// `permit` under the local host's own setting.
    pub fn local_permit(&self, permit: Permit) -> Permit {
        self.hosts.all().first().map_or(permit, |local| policy::combine(permit, local.policy.permit))
    }

    /// The hosts that are not off, `local` first.
    pub fn names(&self) -> Vec<String> {
        self.hosts.offered().iter().map(|host| host.name.clone()).collect()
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

    /// The state of the session that `call` belongs to. A new id ends the old session.
    fn session(&self, call: &Call) -> Arc<Session> {
        let mut current = lock(&self.session);
        if let Some(old) = current.take_if(|session| session.id != call.turn.session) {
            old.over.cancel();
        }
        let begin =
            || Arc::new(Session::new(call.turn.session.clone(), &self.config.site, self.stop.child()));
        current.get_or_insert_with(begin).clone()
    }

    /// A full disk here must not stop work on a remote.
    fn record(&self, call: &Call, change: impl FnOnce(&mut Visits)) {
        if let Err(error) = self.session(call).ledger.update(change) {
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

/// The `host` of a call's input. A value of the wrong type names no host rather than the local one.
pub fn host_of(input: &Value) -> Option<String> {
    let name =
        |value: &Value| value.as_str().map_or_else(|| value.to_string(), |name| name.trim().to_owned());
    match &input["host"] {
        Value::Null => None,
        Value::Array(names) => Some(format!("{},", names.iter().map(name).collect::<Vec<_>>().join(","))),
        value => Some(name(value)).filter(|name| !name.is_empty()),
    }
}

/// Removes what this machine keeps to undo a deleted session. Remotes age theirs out.
pub fn forget_session(site: &Site, id: &str) {
    Ledger::new(site, id).delete();
    journal::forget(site, id);
}
