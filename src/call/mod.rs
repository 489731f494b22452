//! A call: who makes it, what it would do, and the access that it runs under.

mod access;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::access::{Access, Confinement, Permit};
use crate::base::Cancel;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Changes nothing.
    Read,
    /// Changes only myco's own records, so it needs no access but keeps its place in the order.
    Record,
    /// Runs another agent, whose calls are judged one by one.
    Delegate,
    /// Runs a program, which the kernel can confine.
    Run,
    /// Changes the user's files, or something else that the kernel cannot confine.
    Write,
}

/// The circumstances of one call.
#[derive(Clone)]
pub struct Call {
    pub agent: AgentRef,
    pub turn: TurnRef,
    /// What flags, mode and role allow; on a host, with that host's setting applied too.
    pub permit: Permit,
    /// Whether a person is there to answer a question about this call.
    pub attended: bool,
    pub cancel: Cancel,
    /// Shows the newest output or state of a long call.
    pub progress: Arc<dyn Fn(&str) + Send + Sync>,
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

impl AgentRef {
    pub fn is_main(&self) -> bool {
        self.role.is_none()
    }

    /// `main`, or a subagent's id.
    pub fn label(&self) -> &str {
        if self.is_main() { "main" } else { &self.id }
    }
}

#[cfg(test)]
impl Call {
    /// An unconfined, unattended call by a main agent.
    pub fn for_test() -> Self {
        Self {
            agent: AgentRef { id: "agent".into(), role: None },
            turn: TurnRef { session: "agent".into(), number: 1 },
            permit: Permit::default(),
            attended: false,
            cancel: Cancel::new(),
            progress: Arc::new(|_| ()),
        }
    }
}
