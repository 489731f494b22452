//! Which files are read, in what order, and how their keys add up to [`Settings`].

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::document::Entry;
use super::layer::{Format, Layer};
use super::{Environment, Settings};
use crate::base::Site;

/// Below OpenCode's folder, weakest first.
const USER_FILES: [(&str, Format); 3] = [
    ("opencode.json", Format::OpenCode),
    ("opencode.jsonc", Format::OpenCode),
    ("myrios.json", Format::Myrios),
];

const PROJECT_FILES: [(&str, Format); 7] = [
    ("opencode.json", Format::OpenCode),
    ("opencode.jsonc", Format::OpenCode),
    (".opencode/opencode.json", Format::OpenCode),
    (".opencode/opencode.jsonc", Format::OpenCode),
    (".mcp.json", Format::McpJson),
    (".opencode/myrios.json", Format::Myrios),
    (".myco/config.toml", Format::Toml),
];

/// Weakest first. A file that the user `named` is expected to exist.
pub fn user_layers(file: &Path, named: bool, site: &Site, env: &Environment) -> Vec<Layer> {
    let xdg = env.get("XDG_CONFIG_HOME").map_or_else(|| site.home.join(".config"), PathBuf::from);
    let read = |(name, format)| Layer::read(&xdg.join("opencode").join(name), format, site);
    let mut layers: Vec<_> = USER_FILES.into_iter().filter_map(read).collect();
    if file != Path::new("/dev/null") {
        let missing =
            || Layer::unreadable(format!("there is no config file {}", file.display()), Format::Toml);
        layers.extend(Layer::read(file, Format::Toml, site).or_else(|| named.then(missing)));
    }
    layers
}

/// From the project's root down to the working directory, weakest first.
pub fn project_layers(user_file: &Path, site: &Site) -> Vec<Layer> {
    let is_users = |file: &Path| {
        let Ok(file) = file.canonicalize() else { return false };
        let own = [user_file, &site.state_dir().join("config.toml")].map(Path::canonicalize);
        own.iter().flatten().any(|own| *own == file)
    };
    let dirs = site.project_dirs().into_iter();
    let files = dirs.flat_map(|dir| PROJECT_FILES.map(|(name, format)| (dir.join(name), format)));
    let files = files.filter(|(file, format)| *format != Format::Toml || !is_users(file));
    files.filter_map(|(file, format)| Layer::read(&file, format, site)).collect()
}

/// Has a project's MCP servers start in the folder that their file belongs to, wherever myco starts.
pub fn anchor_servers(layer: &mut Layer, site: &Site) {
    let Some(dir) = site.project_dirs().into_iter().rfind(|dir| layer.file.starts_with(dir)) else { return };
    let anchor = |entry: &Entry| match entry.names()[..] {
        ["mcp", server, "command"] => Some(entry.renamed(&["mcp", server, "cwd"], dir.to_string_lossy())),
        _ => None,
    };
    // In front, so that a `cwd` of the file's own wins.
    let anchors: Vec<_> = layer.entries.iter().filter_map(anchor).collect();
    layer.entries.splice(..0, anchors);
}

/// Later layers win, key by key.
pub fn merge(layers: &[Layer]) -> serde_json::Result<Settings> {
    let mut all = json!({});
    for layer in layers {
        for entry in &layer.entries {
            // A server defined anew must not inherit the headers or variables of its namesake.
            if let ["mcp", server, "command" | "url"] = entry.names()[..] {
                all["mcp"][server] = json!({});
            }
        }
        for fallback in &layer.fallbacks {
            let access = slot(&mut all, fallback);
            if access != "off" {
                access.clone_from(&fallback.value);
            }
        }
        for entry in &layer.entries {
            match (slot(&mut all, entry), &entry.value) {
                (Value::Array(old), Value::Array(new)) if entry.path[0].starts_with("disabled_") => {
                    old.retain(|name| !new.contains(name));
                    old.extend_from_slice(new);
                }
                (Value::Object(_), Value::Object(_)) => {}
                (old, new) => old.clone_from(new),
            }
        }
    }
    serde_json::from_value(all)
}

fn slot<'a>(all: &'a mut Value, entry: &Entry) -> &'a mut Value {
    entry.path.iter().fold(all, |table, name| {
        if !table.is_object() {
            *table = json!({});
        }
        &mut table[name]
    })
}
