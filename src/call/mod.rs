//! A call: who makes it, what it would do, and the access that it runs under.

mod access;
mod paths;
mod plan;

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::access::{Access, Confinement, Permit, Writes};
pub use self::paths::{DeniedPath, DeniedPaths, PathPattern, forms_of};
pub use self::plan::{Effect, JobUse, KnownAs, Origin, Place, Plan, Shows, Subject, Target, Title};
use crate::base::{Cancel, Site};

/// The name of the machine that myco runs on.
pub const LOCAL: &str = "local";
/// Ends the name of a host that is another one as root.
pub const SUDO: &str = "/sudo";

/// `web` for both `web` and `web/sudo`, which have the same files.
pub fn without_sudo(host: &str) -> &str {
    host.strip_suffix(SUDO).unwrap_or(host)
}

/// The circumstances of one call.
#[derive(Clone)]
pub struct Call {
    /// The id that the model gave it, which events about it carry. A call that no model made has none.
    pub id: Option<String>,
    pub agent: AgentRef,
    pub turn: TurnRef,
    /// What flags, mode and role allow; on a host, with that host's setting applied too.
    pub permit: Permit,
    /// The gate's decision for each host of the plan, in the plan's order. It is empty until the call
    /// has passed the gate, and a tool can reach no host without it.
    pub passes: Vec<Pass>,
    /// On a host, the paths that deny rules keep this call from.
    pub denied: Arc<[DeniedPath]>,
    /// Whether a person is there to answer a question about this call.
    pub attended: bool,
    pub cancel: Cancel,
    /// Shows the newest output or state of a long call.
    pub progress: ShowProgress,
}

pub type ShowProgress = Arc<dyn Fn(&str) + Send + Sync>;

/// The gate's decision for one host. A call to several hosts goes on where only some are refused.
#[derive(Debug, Clone)]
pub struct Pass {
    pub host: String,
    pub permit: Result<Permit, Refusal>,
    pub denied: Arc<[DeniedPath]>,
}

/// Why the gate kept a call from running, worded for the model.
#[derive(Debug, Clone)]
pub struct Refusal {
    pub fate: Fate,
    pub message: String,
}

/// Whether a call got to run. How a call that ran went is in its output.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    #[default]
    Ran,
    /// An access level, a rule or a role forbade it.
    Refused,
    /// The user was asked, and said no.
    Declined,
    /// It never began: its input was wrong, or something before it stopped the reply's calls.
    NotRun,
    /// It began and was stopped, so what it did is unknown.
    Interrupted,
}

/// The user's turn that a write belongs to, whichever agent makes it. Undo goes by this.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TurnRef {
    pub session: Arc<str>,
    pub number: u32,
}

/// Names an agent. Its id is that of its session.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AgentRef {
    pub id: Arc<str>,
    /// A subagent's role; `None` for the main agent.
    pub role: Option<Arc<str>>,
}

impl Call {
    /// An unconfined call that nobody attends and that shows no progress.
    pub fn new(agent: AgentRef, turn: TurnRef, cancel: Cancel) -> Self {
        Self {
            id: None,
            agent,
            turn,
            permit: Permit::default(),
            passes: Vec::new(),
            denied: Arc::default(),
            attended: false,
            cancel,
            progress: Arc::new(|_| ()),
        }
    }

    pub fn denied_at<'a>(&'a self, site: &'a Site) -> DeniedPaths<'a> {
        DeniedPaths::new(&self.denied, site)
    }

    /// The same call, with its progress thrown away.
    #[must_use]
    pub fn quiet(&self) -> Self {
        Self { progress: Arc::new(|_| ()), ..self.clone() }
    }

    #[cfg(test)]
    pub fn for_test() -> Self {
        let agent = AgentRef { id: "agent".into(), role: None };
        Self::new(agent, TurnRef { session: "agent".into(), number: 1 }, Cancel::new())
    }
}

impl Refusal {
    /// A refusal by a level, a rule or a role, as opposed to the user's own no.
    pub fn new(message: impl Into<String>) -> Self {
        Self { fate: Fate::Refused, message: message.into() }
    }

    /// `place` is the host or the path that `rule` bars.
    pub fn by_rule(place: &str, rule: &str) -> Self {
        Self::new(format!(
            "{place}: refused by {rule}. Nothing was done. Do not try another way; tell the user"
        ))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}

impl Fate {
    pub fn ran(&self) -> bool {
        *self == Self::Ran
    }
}

impl AgentRef {
    pub fn is_main(&self) -> bool {
        self.role.is_none()
    }

    /// `main`, or a subagent's id.
    pub fn label(&self) -> &str {
        if self.is_main() { "main" } else { &self.id }
    }
}
