//! The messages between the agent process and a host. docs/protocol.md describes them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::call::{AgentRef, Call, Confinement, DeniedPath, TurnRef};
use crate::host::lsp::ServerSettings;
use crate::tool::{self, EDITOR, Operation};

/// Raised only by a change that the other end could not ignore.
pub const PROTOCOL: u32 = 1;

pub const HELLO: &str = "myco/hello";
pub const CONFIGURE: &str = "configure";
pub const PING: &str = "ping";
pub const HEARTBEAT: &str = "heartbeat";
pub const CANCEL: &str = "cancel";
pub const PROGRESS: &str = "progress";

/// The error code of a task that failed; the message says why.
pub const FAILED: i64 = 1;
/// The error code of a task that stopped because it was cancelled.
pub const CANCELLED: i64 = 2;

/// The capability of a host whose kernel can confine commands.
pub const CONFINEMENT: &str = "confinement";
/// The capability of a host whose kernel can keep commands off the network.
pub const NO_NETWORK: &str = "no_network";
/// The capability of a host that keeps its tools from a caller's `denied` paths.
pub const DENIED_PATHS: &str = "denied_paths";
/// The capability of a host that has `journal/status`, `journal/redo`, and the recording of commands.
pub const REDO: &str = "redo";
/// The capability of a host that has the method `disregard`.
pub const DISREGARD: &str = "disregard";
/// The capability of a host that runs the lines in its variable `MYCO_INIT` before each command.
pub const INIT: &str = "init";
/// The capability of a host that can compare files and copy folders.
pub const FOLDERS: &str = "folders";

/// The fields that the tools of the first release know.
const FIRST_INPUTS: [(&str, &str); 11] = [
    ("bash", "command action cwd session_id stdin timeout_ms idle_ms"),
    ("job", "action job_id command cwd timeout_ms"),
    (EDITOR, "command path view_range file_text old_str new_str insert_line insert_text"),
    ("grep", "pattern path glob"),
    ("glob", "pattern path"),
    ("manual", "article"),
    ("find_symbols", "query path"),
    ("index_directory", "path"),
    ("drop_directory_index", "path"),
    ("indexed_exact_text_search", "query path max_results"),
    ("lsp_status", ""),
];

/// A host's first message. Every release can read every other's: fields are only ever added.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Hello {
    pub protocol: u32,
    pub version: String,
    pub os: String,
    pub arch: String,
    pub cwd: PathBuf,
    pub capabilities: Vec<String>,
    pub tools: Vec<String>,
    /// The fields that each tool knows. The first release does not say.
    pub inputs: BTreeMap<String, Vec<String>>,
}

/// The agent's first request.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Configure {
    pub cwd: Option<String>,
    /// Zero turns the heartbeat off.
    pub heartbeat_ms: u64,
    pub lsp: BTreeMap<String, ServerSettings>,
    /// Leave the host's own secrets unmasked.
    pub unmasked: bool,
    /// Folders that `workspace` access may write below, besides its own.
    pub writable: Vec<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Configured {
    pub cwd: PathBuf,
    pub home: Option<PathBuf>,
    /// The working directory's instructions for agents, or why they cannot be read.
    pub guidance: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub lacks_bash: bool,
}

/// Work for a host. On the wire `action` is the method and the rest are its [`TaskParams`].
#[derive(Debug)]
pub struct Task {
    pub action: Action,
    /// Of the tool or the operation.
    pub name: String,
    pub input: Value,
    pub payload: Vec<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Run,
    Preview,
    CarryOver,
    Release,
    Perform,
    PreviewOperation,
    ReadChunk,
    WriteChunk,
    Disregard,
}

#[derive(Serialize, Deserialize)]
pub struct TaskParams {
    pub caller: Caller,
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub input: Value,
}

/// The part of a [`Call`] that travels. A missing confinement is an error, never "none".
#[derive(Serialize, Deserialize)]
pub struct Caller {
    pub agent: AgentRef,
    pub turn: TurnRef,
    pub confinement: Confinement,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub denied: Vec<DeniedPath>,
}

#[derive(Serialize, Deserialize)]
pub struct CancelParams {
    pub id: Value,
}

#[derive(Serialize, Deserialize)]
pub struct Progress {
    pub id: Value,
    pub text: String,
}

impl Hello {
    /// A field of `input` that this host's `tool` would ignore, and so do something other than was meant.
    pub fn unknown_input<'a>(&self, tool: &str, input: &'a Value) -> Option<&'a str> {
        let known: Vec<&str> = match self.inputs.get(tool) {
            Some(fields) => fields.iter().map(String::as_str).collect(),
            // A host refuses a tool that it lacks by itself.
            None => FIRST_INPUTS.iter().find(|(name, _)| *name == tool)?.1.split(' ').collect(),
        };
        let mut fields = input.as_object()?.iter();
        let (name, _) =
            fields.find(|(name, value)| !known.contains(&name.as_str()) && !tool::is_blank(value))?;
        Some(name)
    }

    pub fn can(&self, capability: &str) -> bool {
        self.capabilities.iter().any(|own| own == capability)
    }
}

impl Task {
    pub fn new(action: Action, name: &str, input: Value) -> Self {
        Self { action, name: name.into(), input, payload: Vec::new() }
    }

    pub fn operation<Op: Operation>(operation: &Op) -> serde_json::Result<Self> {
        Ok(Self::new(Action::Perform, Op::METHOD, serde_json::to_value(operation)?))
    }

    /// The task that shows what this one would do.
    pub fn preview(&self) -> Self {
        let action = if self.action == Action::Run { Action::Preview } else { Action::PreviewOperation };
        Self::new(action, &self.name, self.input.clone())
    }
}

impl Action {
    const METHODS: [(Self, &str); 9] = [
        (Self::Run, "run"),
        (Self::Preview, "preview"),
        (Self::CarryOver, "carry_over"),
        (Self::Release, "release"),
        (Self::Perform, "perform"),
        (Self::PreviewOperation, "preview_operation"),
        (Self::ReadChunk, "read_chunk"),
        (Self::WriteChunk, "write_chunk"),
        (Self::Disregard, "disregard"),
    ];

    pub fn method(self) -> &'static str {
        Self::METHODS[self as usize].1
    }

    pub fn from_method(method: &str) -> Option<Self> {
        Self::METHODS.into_iter().find_map(|(action, name)| (name == method).then_some(action))
    }
}

impl From<&Call> for Caller {
    fn from(call: &Call) -> Self {
        Self {
            agent: call.agent.clone(),
            turn: call.turn.clone(),
            confinement: call.permit.confinement,
            denied: call.denied.to_vec(),
        }
    }
}
