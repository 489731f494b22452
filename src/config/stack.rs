//! Which files are read, in what order, and how their settings add up to [`Settings`].

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::layer::{self, Format, Layer};
use super::{Settings, harmless, servers};
use crate::base::{Site, Usage};
use crate::host::guidance::AgentHomes;

/// Where Claude Code saves what its user allows in a project.
pub const LOCAL_SETTINGS: &str = ".claude/settings.local.json";
/// Where an administrator puts Claude Code's policy.
const MANAGED_SETTINGS: &str = match cfg!(target_os = "macos") {
    true => "/Library/Application Support/ClaudeCode/managed-settings.json",
    false => "/etc/claude-code/managed-settings.json",
};

/// Below OpenCode's folder, weakest first.
const OPENCODE_FILES: [(&str, Format); 3] = [
    ("opencode.json", Format::OpenCode),
    ("opencode.jsonc", Format::OpenCode),
    ("myrios.json", Format::Myrios),
];

/// In each folder of the project, weakest first.
const PROJECT_FILES: [(&str, Format); 11] = [
    (".codex/config.toml", Format::Codex),
    (".codex/hooks.json", Format::ClaudeSettings),
    (".claude/settings.json", Format::ClaudeSettings),
    (LOCAL_SETTINGS, Format::ClaudeSettings),
    ("opencode.json", Format::OpenCode),
    ("opencode.jsonc", Format::OpenCode),
    (".opencode/opencode.json", Format::OpenCode),
    (".opencode/opencode.jsonc", Format::OpenCode),
    (".mcp.json", Format::McpJson),
    (".opencode/myrios.json", Format::Myrios),
    (".myco/config.toml", Format::Toml),
];

/// The user's own files, weakest first. `file` is their `config.toml`, which must exist if they named it.
pub fn user_layers(file: &Path, is_named: bool, site: &Site) -> Vec<Layer> {
    let homes = AgentHomes::of(site);
    let mut layers = Vec::from_iter(Layer::read(&homes.codex.join("config.toml"), Format::Codex, site));
    layers.extend(Layer::read(&homes.codex.join("hooks.json"), Format::ClaudeSettings, site));
    layers.extend(servers::claude_json_layer(site));
    let claude_settings = Layer::read(&homes.claude.join("settings.json"), Format::ClaudeSettings, site);
    layers.extend(claude_settings.map(|layer| Layer { anchor: Some(homes.claude.clone()), ..layer }));
    for (name, format) in OPENCODE_FILES {
        layers.extend(Layer::read(&homes.opencode.join(name), format, site));
    }
    if file == Path::new("/dev/null") {
        return layers;
    }
    match Layer::read(file, Format::Toml, site) {
        Some(layer) => layers.push(layer),
        None if is_named => {
            let warning = format!("there is no config file {}", file.display());
            layers.push(Layer::unreadable(file, Format::Toml, warning));
        }
        None => {}
    }
    layers
}

/// The files of other agents that [`user_layers`] reads, whether they exist or not.
pub fn other_agents_files(site: &Site) -> Vec<std::path::PathBuf> {
    let homes = AgentHomes::of(site);
    let mut files = vec![
        homes.codex.join("config.toml"),
        homes.codex.join("hooks.json"),
        homes.claude.join("settings.json"),
    ];
    files.extend(OPENCODE_FILES.map(|(name, _)| homes.opencode.join(name)));
    files
}

/// The project's files from its root down to the working directory, weakest first.
pub fn project_layers(user_file: &Path, site: &Site) -> Vec<Layer> {
    // In the home directory, `.myco/config.toml` and the like are the user's own files.
    let homes = AgentHomes::of(site);
    let users_files = [
        user_file.to_owned(),
        site.state_dir().join("config.toml"),
        homes.claude.join("settings.json"),
        homes.codex.join("config.toml"),
        homes.codex.join("hooks.json"),
    ];
    let is_users = |file: &Path| {
        let real = file.canonicalize().ok();
        real.is_some() && users_files.iter().any(|own| own.canonicalize().ok() == real)
    };
    let mut layers = Vec::new();
    for dir in site.project_dirs() {
        for (name, format) in PROJECT_FILES {
            let file = dir.join(name);
            let Some(mut layer) = Layer::read(&file, format, site).filter(|_| !is_users(&file)) else {
                continue;
            };
            drop_users_settings(&mut layer, site);
            layer
                .host_limits
                .extend(layer.settings.extract_if(.., |setting| harmless::is_hosts_rule(setting)));
            layer.anchor = (dir != site.project_root()).then(|| dir.to_owned());
            layers.push(layer);
        }
    }
    layers
}

/// The settings of `--settings`. A script must not run without the rules that it asked for, so any
/// problem is an error.
pub fn settings_layer(value: &str, site: &Site) -> Result<Layer> {
    let layer = if value.trim_start().starts_with('{') {
        Layer::parse(&site.cwd.join("--settings"), value, Format::ClaudeSettings, site)
    } else {
        let file = site.resolve(value);
        let layer = Layer::read(&file, Format::ClaudeSettings, site);
        layer.with_context(|| Usage(format!("--settings: there is no file {}", file.display())))?
    };
    ensure!(
        layer.warnings.is_empty(),
        Usage(format!("--settings cannot be used: {}", layer.warnings.join("; ")))
    );
    Ok(layer)
}

pub fn managed_layer(site: &Site) -> Option<Layer> {
    Layer::read(Path::new(MANAGED_SETTINGS), Format::ClaudeSettings, site)
}

fn drop_users_settings(layer: &mut Layer, site: &Site) {
    let dropped = layer.settings.extract_if(.., |setting| harmless::is_users_alone(setting));
    let problems: Vec<_> =
        dropped.map(|setting| setting.problem("only your own config can set this; ignored")).collect();
    layer.warnings.extend(layer::warnings(&site.show(&layer.file), &problems));
}

/// Has a project's MCP servers start in the folder that their file belongs to, wherever myco starts.
pub fn anchor_servers(layer: &mut Layer, site: &Site) {
    let Some(dir) = site.project_dirs().into_iter().rfind(|dir| layer.file.starts_with(dir)) else { return };
    let mut anchors = Vec::new();
    for setting in &layer.settings {
        if let ["mcp", server, "command"] = setting.names()[..] {
            anchors.push(setting.renamed(&["mcp", server, "cwd"], dir.to_string_lossy()));
        }
    }
    // They go in front, so that a `cwd` of the file's own wins.
    layer.settings.splice(..0, anchors);
}

/// Later layers win, key by key.
pub fn merge<'a>(layers: impl IntoIterator<Item = &'a Layer>) -> Result<Settings> {
    let mut merged = Merged { values: json!({}), unfilled: BTreeMap::new() };
    for layer in layers {
        merged.add(layer);
    }
    let mut settings: Settings =
        serde_json::from_value(merged.values).context("cannot combine the config files")?;
    for (path, cause) in merged.unfilled {
        if let Some(server) = path.get(1).and_then(|name| settings.mcp.get_mut(name)) {
            server.unfilled.push(cause);
        }
    }
    Ok(settings)
}

struct Merged {
    values: Value,
    /// For each value in which a variable could not be filled in, the reason.
    unfilled: BTreeMap<Vec<String>, String>,
}

impl Merged {
    fn add(&mut self, layer: &Layer) {
        for setting in &layer.settings {
            // A server defined anew must not inherit the headers or variables of its namesake.
            if let ["mcp", server, "command" | "url"] = setting.names()[..] {
                self.values["mcp"][server] = json!({});
                self.unfilled.retain(|path, _| !path.starts_with(&setting.path[..2]));
            }
        }
        for fallback in &layer.fallbacks {
            let access = self.slot(&fallback.path);
            if access != "off" {
                access.clone_from(&fallback.value);
            }
        }
        for setting in &layer.settings {
            match (self.slot(&setting.path), &setting.value) {
                (Value::Array(old), Value::Array(new)) if adds_up(&setting.names()) => {
                    old.retain(|item| !new.contains(item));
                    old.extend_from_slice(new);
                }
                // An empty table leaves what is there.
                (Value::Object(_), Value::Object(_)) => {}
                (old, new) => old.clone_from(new),
            }
            match &setting.unfilled {
                Some(cause) => self.unfilled.insert(setting.path.clone(), cause.clone()),
                None => self.unfilled.remove(&setting.path),
            };
        }
    }

    /// The place of the value at `path`, with the tables that lead to it made.
    fn slot(&mut self, path: &[String]) -> &mut Value {
        let mut place = &mut self.values;
        for name in path {
            if !place.is_object() {
                *place = json!({});
            }
            place = &mut place[name];
        }
        place
    }
}

/// Whether the lists of several files are joined, where otherwise the last would win.
fn adds_up(path: &[&str]) -> bool {
    matches!(path, ["disabled_agents" | "disabled_mcps" | "disabled_skills"])
}
