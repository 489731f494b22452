//! The messages of the Agent Client Protocol, version 1, as far as myco uses them.

use std::path::PathBuf;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const PROTOCOL_VERSION: u32 = 1;

/// The error that makes an editor offer a way to sign in.
pub const SIGN_IN_NEEDED: i64 = -32000;
pub const NOT_FOUND: i64 = -32002;
pub const INTERNAL_ERROR: i64 = -32603;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Initialize {
    #[serde(default)]
    pub client_capabilities: Capabilities,
}

/// What the editor offers. Whatever it leaves out must not be used.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Capabilities {
    pub fs: FileCapabilities,
    pub auth: AuthCapabilities,
    session: Option<SessionCapabilities>,
    elicitation: Option<ElicitationCapabilities>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FileCapabilities {
    pub read_text_file: bool,
    pub write_text_file: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct AuthCapabilities {
    pub terminal: bool,
}

#[derive(Deserialize)]
struct SessionCapabilities {
    notices: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct ElicitationCapabilities {
    form: Option<IgnoredAny>,
}

/// The parameters of `session/new`, `session/load` and `session/resume`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenSession {
    pub session_id: Option<String>,
    pub cwd: PathBuf,
    #[serde(default)]
    pub mcp_servers: Vec<McpServer>,
}

/// One that the editor starts has a `command`, and one on the network a `url`.
#[derive(Deserialize)]
pub struct McpServer {
    pub name: String,
    pub command: Option<String>,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub env: Vec<NamedValue>,
    pub url: Option<String>,
    #[serde(default)]
    pub headers: Vec<NamedValue>,
}

#[derive(Deserialize)]
pub struct NamedValue {
    pub name: String,
    pub value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionRef {
    pub session_id: String,
}

#[derive(Deserialize)]
pub struct Prompt {
    pub prompt: Vec<PromptBlock>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum PromptBlock {
    Text { text: String },
    Image { data: String },
    ResourceLink { uri: String },
    Resource { resource: Resource },
}

/// A selection or a file as the editor has it: `text`, or a `blob` in base64.
#[derive(Deserialize)]
pub struct Resource {
    pub uri: String,
    pub text: Option<String>,
    pub blob: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SetMode {
    pub mode_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SetOption {
    pub config_id: String,
    pub value: String,
}

#[derive(Default, Deserialize)]
pub struct ListSessions {
    pub cwd: Option<PathBuf>,
    pub cursor: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionList {
    pub sessions: Vec<SessionInfo>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionInfo {
    pub session_id: String,
    pub cwd: String,
    pub title: String,
    pub updated_at: jiff::Timestamp,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Opened {
    /// Only a new session's id is news to the editor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_id: Option<String>,
    pub modes: Modes,
    pub config_options: Vec<ConfigOption>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Modes {
    pub current_mode_id: &'static str,
    pub available_modes: Vec<ModeInfo>,
}

#[derive(Serialize)]
pub struct ModeInfo {
    pub id: &'static str,
    pub name: &'static str,
}

/// A picker in the editor.
#[derive(Serialize)]
#[serde(tag = "type", rename = "select", rename_all = "camelCase")]
pub struct ConfigOption {
    pub id: &'static str,
    pub name: &'static str,
    pub category: &'static str,
    pub current_value: String,
    pub options: Vec<OptionValue>,
}

#[derive(Serialize)]
pub struct OptionValue {
    pub value: String,
    pub name: String,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    EndTurn,
    MaxTurnRequests,
    Cancelled,
}

/// What a `session/update` tells.
#[derive(Serialize)]
#[serde(tag = "sessionUpdate", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Update {
    UserMessageChunk {
        content: Text,
    },
    AgentMessageChunk {
        content: Text,
    },
    AgentThoughtChunk {
        content: Text,
    },
    ToolCall(CallState),
    #[serde(rename = "tool_call_update")]
    ToolCallChanged(CallState),
    Plan {
        entries: Vec<PlanEntry>,
    },
    Notice {
        severity: &'static str,
        title: String,
    },
    #[serde(rename = "available_commands_update")]
    Commands {
        available_commands: Vec<Command>,
    },
    #[serde(rename = "current_mode_update")]
    Mode {
        current_mode_id: &'static str,
    },
    #[serde(rename = "config_option_update")]
    Options {
        config_options: Vec<ConfigOption>,
    },
    #[serde(rename = "session_info_update")]
    Title {
        title: String,
    },
    #[serde(rename = "usage_update")]
    Usage {
        used: u64,
        size: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        cost: Option<Cost>,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "text")]
pub struct Text {
    pub text: String,
}

/// A call, or those parts of it that have changed.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CallState {
    pub tool_call_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<CallKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<CallStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<Vec<CallContent>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub locations: Vec<Location>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw_input: Option<Value>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CallKind {
    Read,
    Edit,
    Execute,
    Think,
    Other,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CallStatus {
    InProgress,
    Completed,
    Failed,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum CallContent {
    Content {
        content: Text,
    },
    /// A new file has no old text.
    Diff {
        path: PathBuf,
        old_text: Option<String>,
        new_text: String,
    },
}

#[derive(Serialize)]
pub struct Location {
    pub path: PathBuf,
}

#[derive(Serialize)]
pub struct PlanEntry {
    pub content: String,
    pub priority: &'static str,
    pub status: &'static str,
}

#[derive(Serialize)]
pub struct Command {
    pub name: String,
    pub description: String,
}

#[derive(Serialize)]
pub struct Cost {
    pub amount: f64,
    pub currency: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RequestPermission<'a> {
    pub session_id: &'a str,
    pub tool_call: CallState,
    pub options: Vec<PermissionOption>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PermissionOption {
    pub option_id: String,
    pub name: String,
    pub kind: &'static str,
}

#[derive(Deserialize)]
pub struct Permission {
    pub outcome: PermissionOutcome,
}

#[derive(Deserialize)]
#[serde(tag = "outcome", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum PermissionOutcome {
    Selected { option_id: String },
    Cancelled,
}

/// The answer to `elicitation/create`. Only an accepted form has content.
#[derive(Deserialize)]
pub struct FilledForm {
    pub content: Option<FormAnswer>,
}

#[derive(Deserialize)]
pub struct FormAnswer {
    pub choice: Option<String>,
    pub choices: Option<Vec<String>>,
    pub text: Option<String>,
}

#[derive(Deserialize)]
pub struct FileText {
    pub content: String,
}

impl Capabilities {
    pub fn shows_notices(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.notices.is_some())
    }

    pub fn shows_forms(&self) -> bool {
        self.elicitation.as_ref().is_some_and(|elicitation| elicitation.form.is_some())
    }
}

impl Text {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into() }
    }
}

impl CallContent {
    pub fn markdown(text: impl Into<String>) -> Self {
        Self::Content { content: Text::new(text) }
    }
}
