//! Every config key but those of `guards.rs`, with its default.
//! A project needs trust to set a key unless `harmless.rs` lists it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::call::Access;
use crate::host::lsp::ServerSettings;

#[derive(Debug, Clone, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub model: Option<String>,
    /// Tried in order when a model cannot be had.
    pub fallback_models: Vec<String>,
    pub effort: Option<Effort>,
    pub enable_subagent: bool,
    /// Zero waits for ever.
    pub attach_timeout_secs: f64,
    pub disabled_agents: Vec<String>,
    pub disabled_mcps: Vec<String>,
    pub disabled_skills: Vec<String>,
    /// The variables of provider keys that children get after all.
    pub pass_env: Vec<String>,
    /// False leaves only the providers' keys masked.
    pub mask_secrets: bool,
    /// False keeps commands off the network on every host.
    pub network: bool,
    /// Folders that `workspace` access may write below on every host, besides its own.
    pub writable: Vec<String>,
    pub disable_hooks: bool,
    /// Variables for myco and for its children on this machine.
    pub env: BTreeMap<String, String>,
    pub providers: BTreeMap<String, ProviderSettings>,
    pub models: BTreeMap<String, ModelSettings>,
    /// By name or glob.
    pub hosts: BTreeMap<String, HostSettings>,
    /// Each is a list of hosts, globs and other groups. One that begins with `!` is left out.
    pub groups: BTreeMap<String, Vec<String>>,
    pub agents: BTreeMap<String, AgentSettings>,
    /// With the servers of `.mcp.json` and `opencode.json`, their variables expanded.
    pub mcp: BTreeMap<String, McpSettings>,
    pub lsp: BTreeMap<String, ServerSettings>,
    pub limits: Limits,
    pub background: Background,
    pub orchestration: Orchestration,
    pub memory: Memory,
    pub wave: Wave,
    pub todo_enforcer: TodoEnforcer,
    pub auto_update: AutoUpdate,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    Anthropic,
    Responses,
    #[default]
    Chat,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct ProviderSettings {
    pub protocol: Option<Protocol>,
    pub base_url: Option<String>,
    pub api_key_env: Option<String>,
    /// A shell command that prints the key.
    pub api_key_command: Option<String>,
    pub headers: BTreeMap<String, String>,
}

/// Prices are dollars per million tokens.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct ModelSettings {
    pub context_window: Option<u64>,
    pub max_output_tokens: Option<u64>,
    pub input_price: Option<f64>,
    pub output_price: Option<f64>,
    pub cache_read_price: Option<f64>,
    pub cache_write_price: Option<f64>,
    pub thinking: Option<Thinking>,
}

/// How a model is asked to reason.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Thinking {
    /// It is sent no reasoning settings.
    None,
    /// Anthropic's `budget_tokens`.
    Budget,
    /// Anthropic's adaptive thinking.
    Adaptive,
    /// OpenAI's reasoning effort.
    Effort,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct HostSettings {
    pub access: Option<Access>,
    /// False keeps commands there off the network.
    pub network: Option<bool>,
    /// Folders that `workspace` access may write below there, besides its own.
    pub writable: Option<Vec<String>>,
    pub cwd: Option<String>,
    /// Where myco is on that host, if in none of the usual places.
    pub myco_path: Option<String>,
    /// False never sends that host a binary unasked.
    pub upload: Option<bool>,
    /// How to run a program there: a prefix to which `sh -c SCRIPT` is added.
    pub command: Option<Vec<String>>,
    /// True lets the ssh config's `ForwardAgent` apply.
    pub forward_agent: Option<bool>,
    /// Whether commands get the environment of a login. By default they do after ssh and sudo.
    pub login_env: Option<bool>,
    /// Lines of shell that run before every command and job.
    pub init: Option<String>,
    /// True lets `NAME/sudo` be used without the question.
    pub sudo: Option<bool>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct AgentSettings {
    pub model: Option<String>,
    pub variant: Option<Effort>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct McpSettings {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<String>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    /// What the server is for, as told to the model.
    pub description: Option<String>,
    pub read_only: bool,
    pub startup_timeout_secs: Option<f64>,
    pub timeout_secs: Option<f64>,
    /// The only tools to offer, if not all.
    pub enabled_tools: Option<Vec<String>>,
    pub disabled_tools: Vec<String>,
    pub oauth: OAuthSettings,
    /// Why variables in these settings could not be filled in. The server must not start with any.
    #[serde(skip)]
    pub unfilled: Vec<String>,
}

/// For a server whose sign-in does not work with what it publishes.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct OAuthSettings {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub scopes: Vec<String>,
    pub callback_port: Option<u16>,
    /// The address of the authorization server's metadata.
    pub metadata_url: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default)]
pub struct Limits {
    pub stream_idle_secs: f64,
    pub heartbeat_secs: f64,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default)]
pub struct Background {
    pub max_concurrent: usize,
    pub max_per_session: usize,
    pub timeout_minutes: f64,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default)]
pub struct Orchestration {
    pub agents: Vec<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default)]
pub struct Memory {
    pub enabled: bool,
    pub max_index_lines: usize,
    pub body_max_words: usize,
    pub git_track: bool,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Wave {
    pub enabled: bool,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default)]
pub struct TodoEnforcer {
    pub enabled: bool,
    pub cooldown_secs: f64,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default)]
pub struct AutoUpdate {
    pub show_startup_toast: bool,
    /// A git URL.
    pub source: Option<String>,
}

impl Effort {
    pub const ALL: [Self; 7] =
        [Self::None, Self::Minimal, Self::Low, Self::Medium, Self::High, Self::Xhigh, Self::Max];

    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Minimal => "minimal",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::Xhigh => "xhigh",
            Self::Max => "max",
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            model: None,
            fallback_models: Vec::new(),
            effort: None,
            enable_subagent: true,
            attach_timeout_secs: 10.0,
            disabled_agents: Vec::new(),
            disabled_mcps: Vec::new(),
            disabled_skills: Vec::new(),
            pass_env: Vec::new(),
            mask_secrets: true,
            network: true,
            writable: Vec::new(),
            disable_hooks: false,
            env: BTreeMap::new(),
            providers: BTreeMap::new(),
            models: BTreeMap::new(),
            hosts: BTreeMap::new(),
            groups: BTreeMap::new(),
            agents: BTreeMap::new(),
            mcp: BTreeMap::new(),
            lsp: BTreeMap::new(),
            limits: Limits::default(),
            background: Background::default(),
            orchestration: Orchestration::default(),
            memory: Memory::default(),
            wave: Wave::default(),
            todo_enforcer: TodoEnforcer::default(),
            auto_update: AutoUpdate::default(),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { stream_idle_secs: 300.0, heartbeat_secs: 5.0 }
    }
}

impl Default for Background {
    fn default() -> Self {
        Self { max_concurrent: 6, max_per_session: 50, timeout_minutes: 30.0 }
    }
}

impl Default for Orchestration {
    fn default() -> Self {
        Self { agents: vec!["build".into(), "plan".into()] }
    }
}

impl Default for Memory {
    fn default() -> Self {
        Self { enabled: true, max_index_lines: 30, body_max_words: 150, git_track: false }
    }
}

impl Default for TodoEnforcer {
    fn default() -> Self {
        Self { enabled: true, cooldown_secs: 10.0 }
    }
}

impl Default for AutoUpdate {
    fn default() -> Self {
        Self { show_startup_toast: true, source: None }
    }
}
