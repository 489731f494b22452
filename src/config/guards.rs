//! The rules and hooks in the config files. They are not merged as other settings are: those of all files
//! add up, and each remembers where it came from. `access` and `hooks` give them their meaning.

use std::fmt;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::check::Flaw;
use super::document::Setting;
use super::layer::Layer;
use super::{PluginPlace, Plugins, Settings};
use crate::base::{Site, text};
use crate::call::{Access, Confinement, LOCAL, Permit};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Allow,
    Ask,
    Deny,
}

#[derive(Debug, Clone)]
pub struct WrittenRule {
    pub verdict: Verdict,
    /// Such as `Bash(git push *)`.
    pub text: String,
    /// Rules for the cases that this one leaves out.
    pub unless: Vec<String>,
    /// The name or glob of the hosts that it binds. `None` is all of them.
    pub hosts: Option<String>,
    /// The only subagent that it binds.
    pub agent: Option<String>,
    /// What a path that begins with one slash starts from, if not the project's root.
    pub anchor: Option<PathBuf>,
    /// The file or flag that it came from.
    pub source: String,
}

/// The hooks of one event in one file.
#[derive(Debug, Clone)]
pub struct WrittenHooks {
    pub event: String,
    /// A list of `{matcher, hooks}`.
    pub groups: Value,
    /// The only subagent that they run for.
    pub agent: Option<String>,
    /// The plugin that they came with.
    pub plugin: Option<PluginPlace>,
    pub source: String,
}

#[derive(Default)]
pub struct Guards {
    pub rules: Vec<WrittenRule>,
    pub hooks: Vec<WrittenHooks>,
    /// The levels of an untrusted project, by host name or glob. They apply on top of the user's own.
    pub project_levels: Vec<(String, Permit)>,
}

/// An item of `allow`, `ask` or `deny`.
#[derive(Deserialize)]
#[serde(untagged)]
enum Item {
    Rule(String),
    WithExceptions { rule: String, unless: Vec<String> },
}

impl Verdict {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Allow, Self::Ask, Self::Deny]
            .into_iter()
            .find(|verdict| verdict.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        }
    }
}

impl WrittenRule {
    /// A rule for every host and agent.
    pub fn new(verdict: Verdict, text: &str, source: &str) -> Self {
        Self {
            verdict,
            text: text.trim().into(),
            unless: Vec::new(),
            hosts: None,
            agent: None,
            anchor: None,
            source: source.into(),
        }
    }

    /// The rules of a list such as `Read, Bash(git diff *) Edit`, which is split outside parentheses.
    pub fn split(list: &str) -> Vec<&str> {
        let mut depth = 0_usize;
        let is_between_rules = |character: char| {
            match character {
                '(' => depth += 1,
                ')' => depth = depth.saturating_sub(1),
                _ => {}
            }
            depth == 0 && (character == ',' || character.is_whitespace())
        };
        list.split(is_between_rules).filter(|rule| !rule.is_empty()).collect()
    }
}

/// `the deny rule Bash(rm *) in .claude/settings.json`
impl fmt::Display for WrittenRule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let rule = text::one_line(&text::plain(&self.text), 200);
        write!(f, "the {} rule {rule} in {}", self.verdict.name(), self.source)
    }
}

impl WrittenHooks {
    /// The hooks of each event in `table`, which has the shape of the `hooks` setting.
    pub fn all_in(table: &Value, source: &str, plugin: Option<&PluginPlace>) -> Vec<Self> {
        let written = |event: &str, groups: &Value| Self {
            event: event.into(),
            groups: groups.clone(),
            agent: None,
            plugin: plugin.cloned(),
            source: source.into(),
        };
        match table {
            Value::Null => Vec::new(),
            Value::Object(events) => events.iter().map(|(event, groups)| written(event, groups)).collect(),
            // Whoever reads the hooks will say that these cannot be read.
            other => vec![written("malformed", other)],
        }
    }
}

impl Guards {
    pub(super) fn add_plugins(&mut self, plugins: &Plugins, warnings: &mut Vec<String>) {
        for plugin in &plugins.active {
            let source = format!("the plugin {}", plugin.place.name);
            for part in &plugin.hooks {
                match serde_json::from_str::<Value>(&part.json) {
                    Ok(file) => {
                        self.hooks.extend(WrittenHooks::all_in(&file["hooks"], &source, Some(&plugin.place)))
                    }
                    Err(error) => {
                        warnings.push(format!("{}: {error}; its hooks will not run", part.file.display()))
                    }
                }
            }
        }
    }

    pub(super) fn collect(layers: &[Layer], site: &Site, warnings: &mut Vec<String>) -> Self {
        let mut guards = Self::default();
        for layer in layers {
            let source = site.show(&layer.file);
            for setting in layer.settings.iter().chain(&layer.host_limits) {
                match setting.names()[..] {
                    ["permissions", list] => guards.add_rules(list, None, setting, layer, site, warnings),
                    ["hosts", hosts, list] => {
                        guards.add_rules(list, Some(hosts), setting, layer, site, warnings)
                    }
                    ["hooks", event] => guards.hooks.push(WrittenHooks {
                        event: event.into(),
                        groups: setting.value.clone(),
                        agent: None,
                        plugin: None,
                        source: source.clone(),
                    }),
                    _ => {}
                }
            }
            for setting in &layer.host_limits {
                let (hosts, level) = match (&setting.names()[..], Access::deserialize(&setting.value)) {
                    (["hosts", hosts, "access"], Ok(level)) => (*hosts, Permit::default().under(level)),
                    (["hosts", hosts, "network"], _) => (
                        *hosts,
                        Permit { confinement: Confinement::NONE.without_network(), ..Permit::default() },
                    ),
                    _ => continue,
                };
                guards.project_levels.push((hosts.to_owned(), level));
            }
        }
        guards
    }

    fn add_rules(
        &mut self,
        list: &str,
        hosts: Option<&str>,
        setting: &Setting,
        layer: &Layer,
        site: &Site,
        warnings: &mut Vec<String>,
    ) {
        let Some(verdict) = Verdict::named(list) else { return };
        let source = site.show(&layer.file);
        // Other agents work on one machine, so what they were allowed was not meant for the user's servers.
        let is_for_local = verdict == Verdict::Allow && !layer.format.has_own_keys();
        let hosts = if is_for_local { Some(LOCAL) } else { hosts };
        for item in setting.value.as_array().into_iter().flatten() {
            let (rule, unless) = match Item::deserialize(item) {
                Ok(Item::Rule(rule)) => (rule, Vec::new()),
                Ok(Item::WithExceptions { rule, unless }) => (rule, unless),
                Err(_) => {
                    let item = text::one_line(&item.to_string(), 100);
                    warnings.push(format!(
                        "{source}:{}: {item} is not a rule, and is not applied",
                        setting.line()
                    ));
                    continue;
                }
            };
            self.rules.push(WrittenRule {
                unless,
                hosts: hosts.map(String::from),
                anchor: layer.anchor.clone(),
                ..WrittenRule::new(verdict, &rule, &source)
            });
        }
    }
}

/// A warning if Claude Code is told to ask or to plan, unless myco has been given a level of its own.
pub(super) fn unapplied_mode(layers: &[Layer], settings: &Settings, site: &Site) -> Option<String> {
    let has_level =
        [LOCAL, "*"].iter().any(|key| settings.hosts.get(*key).is_some_and(|it| it.access.is_some()));
    let (layer, setting) = layers.iter().rev().find_map(|layer| {
        Some((layer, layer.settings.iter().find(|setting| setting.path == ["permissions", "defaultMode"])?))
    })?;
    if has_level || setting.value == "bypassPermissions" {
        return None;
    }
    let problem = setting
        .problem("not applied; pass --permission-mode, or set `access` under [hosts.local] in config.toml");
    Some(format!("{}:{}: {}", site.show(&layer.file), problem.line, problem.text))
}

/// Checks the shape of a setting that holds rules or hooks. `None` for any other setting.
pub(super) fn check(setting: &Setting) -> Option<Result<(), Flaw>> {
    let flaw = |depth, cause: &str| Some(Err(Flaw { depth, cause: cause.into() }));
    match (&setting.names()[..], &setting.value) {
        (["permissions" | "hooks"], Value::Object(_)) | (["permissions", "defaultMode"], _) => Some(Ok(())),
        (["permissions" | "hooks"], _) => flaw(1, "expected a table"),
        (["permissions", "allow" | "ask" | "deny"] | ["hooks", _], Value::Array(_)) => Some(Ok(())),
        (["hosts", hosts, "allow" | "ask" | "deny"], Value::Array(_)) if super::check::is_glob(hosts) => {
            Some(Ok(()))
        }
        (["permissions", "allow" | "ask" | "deny", ..], _) => flaw(2, "expected a list of rules in [ ]"),
        (["hosts", _, "allow" | "ask" | "deny", ..], _) => flaw(3, "expected a list of rules in [ ]"),
        (["permissions", ..], _) => flaw(2, "expected allow, ask or deny"),
        (["hooks", ..], _) => flaw(2, "expected a list of hooks, each under [[hooks.EVENT]]"),
        _ => None,
    }
}
