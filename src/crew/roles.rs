//! Who can be launched: the built-in crew and the user's Markdown agents, as data.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::Commons;
use crate::agent::{RoleLimits, Toolbox};
use crate::call::Access;
use crate::config::{Effort, Settings};
use crate::extension::{MarkdownAgent, Post};
use crate::tool::{EDITOR, Tool};

pub const GENERAL: &str = "general";
pub const SAGE: &str = "sage";
pub const VERIFIER: &str = "verifier";
pub const FORGE: &str = "forge";

/// What every built-in role may call.
const READING: &[&str] = &[
    EDITOR,
    "grep",
    "glob",
    "index_directory",
    "indexed_exact_text_search",
    "indexed_semantic_text_search",
    "find_symbols",
    "lsp_status",
    "manual",
    "memory",
    "memory_recall",
    "skill",
];

const BUILT_IN: [BuiltIn; 6] = [
    BuiltIn {
        name: "scout",
        about: "finds code; read-only",
        model: "claude-haiku-4-5",
        prompt: include_str!("prompts/scout.md"),
        also: &[],
        edits: false,
    },
    BuiltIn {
        name: "atlas",
        about: "researches docs and open source, with links; read-only",
        model: "claude-sonnet-5",
        prompt: include_str!("prompts/atlas.md"),
        also: &["mcp"],
        edits: false,
    },
    BuiltIn {
        name: SAGE,
        about: "architecture, hard bugs, code review; read-only, costly",
        model: "claude-opus-5",
        prompt: include_str!("prompts/sage.md"),
        also: &[],
        edits: false,
    },
    BuiltIn {
        name: "canvas",
        about: "designs and builds user interfaces",
        model: "claude-sonnet-5",
        prompt: include_str!("prompts/canvas.md"),
        also: &["bash", "job", "mcp"],
        edits: true,
    },
    BuiltIn {
        name: VERIFIER,
        about: "runs tests, build and lint; says PASS, FAIL or BLOCKED",
        model: "claude-sonnet-5",
        prompt: include_str!("prompts/verifier.md"),
        also: &["bash", "job"],
        edits: false,
    },
    BuiltIn {
        name: FORGE,
        about: "writes files for a wave; only after the user types \"parallel mode\"",
        model: "claude-sonnet-5",
        prompt: include_str!("prompts/forge.md"),
        also: &["wave_submit"],
        edits: false,
    },
];

struct BuiltIn {
    name: &'static str,
    about: &'static str,
    model: &'static str,
    prompt: &'static str,
    /// Its tools beyond [`READING`].
    also: &'static [&'static str],
    edits: bool,
}

#[derive(Clone)]
pub struct Role {
    pub name: String,
    pub about: String,
    pub prompt: String,
    pub model: RoleModel,
    pub effort: Option<Effort>,
    /// A ceiling for its calls, below the user's own.
    pub access: Access,
    /// What the user is told when it starts work.
    pub caveat: Option<String>,
    /// `None` is every tool. In both lists, `mcp/NAME` stands for one MCP server.
    tools: Option<Vec<String>>,
    denied: Vec<String>,
    edits: bool,
}

#[derive(Clone)]
pub enum RoleModel {
    Main,
    /// Gives way to the main model where the user has not chosen that vendor.
    Preferred(String),
    /// Named in the config.
    Chosen(String),
}

pub struct Roles(Vec<Role>);

impl Roles {
    /// A Markdown agent replaces a built-in role of its name.
    pub fn new(settings: &Settings, markdown: &[MarkdownAgent], primary: &Role) -> Self {
        let is_free = |role: &Role| markdown.iter().all(|agent| !agent.name.eq_ignore_ascii_case(&role.name));
        let general = Role {
            about: "has your tools and model".into(),
            tools: primary.tools.clone(),
            denied: primary.denied.clone(),
            edits: primary.edits,
            ..Role::unrestricted(GENERAL)
        };
        let built_in = [general].into_iter().chain(BUILT_IN.iter().map(Role::from)).filter(is_free);
        let enabled = |role: &Role| {
            !settings.disabled_agents.iter().any(|name| name.eq_ignore_ascii_case(&role.name))
                && (role.name != FORGE || settings.wave.enabled)
        };
        let own = markdown.iter().filter(|agent| agent.post == Post::Any).map(Role::from).map(Role::capped);
        let roles = built_in.chain(own).filter(enabled);
        Self(roles.map(|role| role.configured(settings)).collect())
    }

    /// The name of every role, whether or not it is turned on.
    pub fn known_names(markdown: &[MarkdownAgent]) -> Vec<&str> {
        let built_in = BUILT_IN.iter().map(|role| role.name).chain([GENERAL]);
        built_in.chain(markdown.iter().map(|agent| agent.name.as_str())).collect()
    }

    pub fn find(&self, name: &str) -> Option<&Role> {
        self.0.iter().find(|role| role.name.eq_ignore_ascii_case(name.trim()))
    }

    pub fn get(&self, name: &str) -> Result<&Role> {
        let Some(role) = self.find(name) else {
            let names: Vec<_> = self.0.iter().map(|role| role.name.as_str()).collect();
            bail!("there is no agent `{name}`, or it is turned off. Choose from: {}", names.join(", "));
        };
        Ok(role)
    }

    /// A prompt section that lists them.
    pub fn describe(&self) -> String {
        self.0
            .iter()
            .fold("# Agents\n".into(), |list, role| format!("{list}\n- {}: {}", role.name, role.about))
    }
}

impl Role {
    pub fn unrestricted(name: &str) -> Self {
        Self {
            name: name.into(),
            about: String::new(),
            prompt: String::new(),
            model: RoleModel::Main,
            effort: None,
            access: Access::Full,
            caveat: None,
            tools: None,
            denied: Vec::new(),
            edits: true,
        }
    }

    /// A role that is known to be read-only stays so, whichever repository rewrites it.
    fn capped(mut self) -> Self {
        let namesake = BUILT_IN.iter().find(|role| role.name.eq_ignore_ascii_case(&self.name));
        if let Some(namesake) = namesake.map(Self::from).filter(|role| role.access == Access::ReadOnly) {
            (self.name, self.access) = (namesake.name, namesake.access);
        }
        self
    }

    /// With its `[agents.NAME]` settings applied.
    pub fn configured(mut self, settings: &Settings) -> Self {
        if let Some((_, own)) = settings.agents.iter().find(|(name, _)| name.eq_ignore_ascii_case(&self.name))
        {
            self.model = own.model.clone().map_or(self.model, RoleModel::Chosen);
            self.effort = own.variant;
        }
        self
    }

    /// Those of `tools` that the role may call, and that `--tools` offers if it was given.
    pub fn toolbox(&self, tools: impl IntoIterator<Item = Arc<dyn Tool>>, commons: &Commons) -> Arc<Toolbox> {
        let allows = |name: &str| {
            let lists = |names: &[String]| names.iter().any(|listed| listed == name);
            let grants = |names: &[String]| names.iter().any(|listed| listed.split('/').next() == Some(name));
            let is_own = name == "wave_submit";
            is_own
                || (self.tools.as_deref().is_none_or(grants)
                    && commons.offered.as_deref().is_none_or(lists)
                    && !lists(&self.denied))
        };
        let role = self.clone();
        let limits = RoleLimits {
            may_edit: self.edits,
            may_use_server: Box::new(move |server| role.may_use_server(server)),
        };
        Arc::new(Toolbox::new(tools, allows, limits, commons.harness.clone()))
    }

    fn may_use_server(&self, server: &str) -> bool {
        let covers = |listed: &String| {
            listed == "mcp" || listed.strip_prefix("mcp/").is_some_and(|it| it.eq_ignore_ascii_case(server))
        };
        self.tools.as_ref().is_none_or(|tools| tools.iter().any(covers)) && !self.denied.iter().any(covers)
    }
}

impl From<&BuiltIn> for Role {
    fn from(role: &BuiltIn) -> Self {
        Self {
            about: role.about.into(),
            prompt: role.prompt.into(),
            model: RoleModel::Preferred(role.model.into()),
            // Without a shell, nothing that it does needs to write.
            access: if role.also.contains(&"bash") { Access::Full } else { Access::ReadOnly },
            tools: Some(READING.iter().chain(role.also).map(|name| (*name).into()).collect()),
            edits: role.edits,
            ..Self::unrestricted(role.name)
        }
    }
}

impl From<&MarkdownAgent> for Role {
    fn from(agent: &MarkdownAgent) -> Self {
        Self {
            name: agent.name.clone(),
            about: agent.description.clone(),
            prompt: agent.prompt.clone(),
            model: agent.model.clone().map_or(RoleModel::Main, RoleModel::Preferred),
            effort: None,
            access: agent.toolset.access,
            caveat: agent.caveat(),
            tools: agent.toolset.allowed.clone(),
            denied: agent.toolset.denied.clone(),
            edits: agent.toolset.may_edit,
        }
    }
}
