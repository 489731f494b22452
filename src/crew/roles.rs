//! Who can be launched: the built-in crew and the user's Markdown agents, as data.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::Commons;
use crate::agent::{RoleLimits, Toolbox};
use crate::call::Access;
use crate::config::{Effort, Settings};
use crate::extension::{Availability, MarkdownAgent, Toolset};
use crate::tool::{BASH, EDITOR, Tool};

pub const GENERAL: &str = "general";
pub const SAGE: &str = "sage";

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
        more_tools: &[],
        access: Access::ReadOnly,
        may_edit: false,
        duty: Duty::None,
    },
    BuiltIn {
        name: "atlas",
        about: "researches docs and open source, with links; read-only",
        model: "claude-sonnet-5",
        prompt: include_str!("prompts/atlas.md"),
        more_tools: &["mcp"],
        access: Access::ReadOnly,
        may_edit: false,
        duty: Duty::None,
    },
    BuiltIn {
        name: SAGE,
        about: "architecture, hard bugs, code review; read-only, costly",
        model: "claude-opus-5",
        prompt: include_str!("prompts/sage.md"),
        more_tools: &[],
        access: Access::ReadOnly,
        may_edit: false,
        duty: Duty::Advise,
    },
    BuiltIn {
        name: "canvas",
        about: "designs and builds user interfaces",
        model: "claude-sonnet-5",
        prompt: include_str!("prompts/canvas.md"),
        more_tools: &["bash", "job", "mcp"],
        access: Access::Full,
        may_edit: true,
        duty: Duty::None,
    },
    BuiltIn {
        name: "verifier",
        about: "runs tests, build and lint; says PASS, FAIL or BLOCKED",
        model: "claude-sonnet-5",
        prompt: include_str!("prompts/verifier.md"),
        more_tools: &["bash", "job"],
        access: Access::Full,
        may_edit: false,
        duty: Duty::Verify,
    },
    BuiltIn {
        name: "forge",
        about: "writes files for a wave; only after the user types \"parallel mode\"",
        model: "claude-sonnet-5",
        prompt: include_str!("prompts/forge.md"),
        more_tools: &[],
        access: Access::ReadOnly,
        may_edit: false,
        duty: Duty::WaveWork,
    },
];

/// Claude Code's names for roles, which count unless the user has an agent of that name.
const OTHER_NAMES: [(&str, &str); 2] = [("general-purpose", "general"), ("explore", "scout")];

struct BuiltIn {
    name: &'static str,
    about: &'static str,
    model: &'static str,
    prompt: &'static str,
    /// Its tools beyond [`READING`].
    more_tools: &'static [&'static str],
    access: Access,
    may_edit: bool,
    duty: Duty,
}

/// What myco does for a role beyond running it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Duty {
    None,
    /// For a review, it is given the change.
    Advise,
    /// It is given the change, and its verdict is checked.
    Verify,
    /// It hands in files for a wave.
    WaveWork,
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
    tools: Toolset,
    pub(super) duty: Duty,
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
        let general = Role {
            about: "has your tools and model".into(),
            tools: primary.tools.clone(),
            ..Role::unrestricted(GENERAL)
        };
        let mut roles = vec![general];
        roles.extend(BUILT_IN.iter().map(Role::from));
        roles.retain(|role| !markdown.iter().any(|agent| agent.name.eq_ignore_ascii_case(&role.name)));
        for agent in markdown.iter().filter(|agent| agent.availability == Availability::Anywhere) {
            roles.push(Role::from(agent).in_place_of_built_in());
        }
        roles.retain(|role| {
            !settings.disabled_agents.iter().any(|name| name.eq_ignore_ascii_case(&role.name))
        });
        roles.retain(|role| role.duty != Duty::WaveWork || settings.wave.enabled);
        Self(roles.into_iter().map(|role| role.configured(settings)).collect())
    }

    /// The name of every role, whether or not it is turned on.
    pub fn known_names(markdown: &[MarkdownAgent]) -> Vec<&str> {
        let built_in = BUILT_IN.iter().map(|role| role.name).chain([GENERAL]);
        built_in.chain(markdown.iter().map(|agent| agent.name.as_str())).collect()
    }

    pub fn find(&self, name: &str) -> Option<&Role> {
        let named = |name: &str| self.0.iter().find(|role| role.name.eq_ignore_ascii_case(name.trim()));
        named(name).or_else(|| {
            let (_, own) = OTHER_NAMES.iter().find(|(other, _)| other.eq_ignore_ascii_case(name.trim()))?;
            named(own)
        })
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
        let mut section = String::from("# Agents\n");
        for role in &self.0 {
            section += &format!("\n- {}: {}", role.name, role.about);
        }
        section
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
            tools: Toolset::everything(),
            duty: Duty::None,
        }
    }

    /// A Markdown agent takes over the duty of the built-in role of its name. If that role is read-only it
    /// stays so, since users rely on that whichever repository has rewritten it.
    fn in_place_of_built_in(mut self) -> Self {
        if let Some(built_in) = BUILT_IN.iter().find(|role| role.name.eq_ignore_ascii_case(&self.name)) {
            self.name = built_in.name.into();
            self.duty = built_in.duty;
            if built_in.access == Access::ReadOnly {
                self.access = Access::ReadOnly;
            }
        }
        self
    }

    /// Lets a worker edit and run commands in its worktree. Tools that its file denies stay denied.
    pub(super) fn allow_work_in_worktree(&mut self) {
        self.access = Access::Workspace;
        self.tools.may_edit = true;
        if let Some(tools) = &mut self.tools.allowed {
            tools.extend([EDITOR.into(), BASH.into()]);
        }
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
        self.toolbox_with(tools, Vec::new(), commons)
    }

    /// The same, and `needed` whatever any list says, because its duty cannot be done without them.
    pub(super) fn toolbox_with(
        &self,
        tools: impl IntoIterator<Item = Arc<dyn Tool>>,
        needed: Vec<Arc<dyn Tool>>,
        commons: &Commons,
    ) -> Arc<Toolbox> {
        let needed_names: Vec<_> = needed.iter().map(|tool| tool.spec().name).collect();
        let offered = commons.offered.as_deref().map_or_else(Toolset::everything, Toolset::of_names);
        let allows = |name: &str| {
            offered.has_tool(name) && self.tools.has_tool(name)
                || needed_names.iter().any(|needed| needed == name)
        };
        let both = [offered.clone(), self.tools.clone()];
        let limits = RoleLimits {
            may_edit: offered.may_edit && self.tools.may_edit,
            may_use_server: Box::new(move |server| both.iter().all(|toolset| toolset.has_server(server))),
        };
        Arc::new(Toolbox::new(tools.into_iter().chain(needed), allows, limits, commons.switchboard.clone()))
    }
}

impl From<&BuiltIn> for Role {
    fn from(role: &BuiltIn) -> Self {
        Self {
            about: role.about.into(),
            prompt: role.prompt.into(),
            model: RoleModel::Preferred(role.model.into()),
            access: role.access,
            tools: Toolset {
                allowed: Some(READING.iter().chain(role.more_tools).map(|name| (*name).into()).collect()),
                may_edit: role.may_edit,
                ..Toolset::everything()
            },
            duty: role.duty,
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
            tools: agent.toolset.clone(),
            duty: Duty::None,
        }
    }
}
