//! A way to a host that is ready for tasks. Nothing above this knows local from remote.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use crossbeam_channel::Receiver;
use serde::de::DeserializeOwned;

use super::connection::{Connection, Sent, await_worker};
use crate::base::{Cancel, Site};
use crate::call::{Call, Confinement, Writes};
use crate::host::HostWorker;
use crate::host::protocol::{Action, CONFINEMENT, DENIED_PATHS, FOLDERS, NO_NETWORK, Task};
use crate::host::sandbox;
use crate::rpc::Reply;
use crate::tool::Operation;

#[derive(Clone)]
pub enum Link {
    Local(Arc<HostWorker>),
    Remote(Arc<Connection>),
}

pub enum InFlight {
    Local(Receiver<Result<Reply>>),
    Remote(Sent),
}

impl Link {
    pub fn start(&self, task: Task, call: &Call) -> Result<InFlight> {
        call.cancel.check()?;
        match self {
            Self::Local(worker) => {
                let (finish, outcome) = crossbeam_channel::bounded(1);
                worker.start(task, call.clone(), move |result| drop(finish.send(result)))?;
                Ok(InFlight::Local(outcome))
            }
            Self::Remote(connection) => {
                if matches!(task.action, Action::Run | Action::Preview)
                    && let Some(field) = connection.hello.unknown_input(&task.name, &task.input)
                {
                    bail!(
                        "nothing was done: the myco on this host is too old to know `{field}`. Do without it; the \
                         user can update it with `myco hosts install`"
                    );
                }
                connection.start(task, call).map(InFlight::Remote)
            }
        }
    }

    pub fn run<T: DeserializeOwned>(&self, task: Task, call: &Call) -> Result<T> {
        let reply = self.start(task, call)?.wait(&call.cancel)?;
        serde_json::from_value(reply.result)
            .context("the host's answer makes no sense; run: myco hosts check")
    }

    pub fn perform<Op: Operation>(&self, operation: &Op, call: &Call) -> Result<Op::Reply> {
        self.run(Task::operation(operation)?, call)
    }

    /// Whether the kernel there can hold a command to `confinement`.
    pub fn enforces(&self, confinement: Confinement) -> bool {
        match self {
            Self::Local(_) => sandbox::enforces(confinement),
            Self::Remote(connection) => {
                (confinement.writes == Writes::Anywhere || connection.hello.can(CONFINEMENT))
                    && (confinement.network || connection.hello.can(NO_NETWORK))
            }
        }
    }

    /// Gives `site` a remote's working and home directories. Returns false for the local host.
    pub fn put_directories(&self, site: &mut Site) -> bool {
        let Self::Remote(connection) = self else { return false };
        site.cwd.clone_from(&connection.site.cwd);
        // An older host does not name its home, but ssh starts it there.
        site.home.clone_from(connection.site.home.as_ref().unwrap_or(&connection.hello.cwd));
        true
    }

    pub fn copies_folders(&self) -> bool {
        match self {
            Self::Local(_) => true,
            Self::Remote(connection) => connection.hello.can(FOLDERS),
        }
    }

    pub fn is_lost(&self) -> bool {
        matches!(self, Self::Remote(connection) if connection.is_closed())
    }

    pub fn honours_denied_paths(&self) -> bool {
        match self {
            Self::Local(_) => true,
            Self::Remote(connection) => connection.hello.can(DENIED_PATHS),
        }
    }

    /// Whether the kernel there can confine a command's writes.
    pub fn confines(&self) -> bool {
        self.enforces(Confinement::READ_ONLY)
    }
}

impl InFlight {
    /// `cancel` is that of the call it was started with.
    pub fn wait(self, cancel: &Cancel) -> Result<Reply> {
        match self {
            Self::Local(outcome) => await_worker(&outcome, cancel),
            Self::Remote(sent) => sent.wait(cancel),
        }
    }
}
