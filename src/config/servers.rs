//! The MCP servers that come from elsewhere than a config file of the usual kind: Claude Code's
//! `~/.claude.json`, its plugins, and `--mcp-config`.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::cache;
use super::layer::{Format, Layer};
use super::plugins::Plugins;
use crate::base::{Site, Usage, files, text};

/// The file also holds the history of every project, so it can be far larger than any config.
const MAX_CLAUDE_JSON_BYTES: u64 = 256 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClaudeJson<'a> {
    #[serde(default)]
    mcp_servers: Map<String, Value>,
    /// Left unparsed, since only this project's entry matters.
    #[serde(default, borrow)]
    projects: HashMap<Cow<'a, str>, &'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaudeProject {
    mcp_servers: Map<String, Value>,
    disabled_mcp_servers: Vec<String>,
    /// The servers of the project's `.mcp.json` that the user said no to.
    disabled_mcpjson_servers: Vec<String>,
}

/// The user's servers and those that they added for this project. The file is the user's own, so neither
/// needs trust.
pub fn claude_json_layer(site: &Site) -> Option<Layer> {
    let folder = site.env.get("CLAUDE_CONFIG_DIR").map_or_else(|| site.home.clone(), |dir| site.resolve(dir));
    let file = folder.join(".claude.json");
    if !file.exists() {
        return None;
    }
    let extract: Result<String, String> =
        cache::get_or_compute(site, "claude-servers", &(&file, site.project_dirs()), |sources| {
            sources.add(&file);
            servers_in_claude_json(&file, site)
                .map_err(|error| format!("{error:#}; its MCP servers are not used"))
        });
    Some(match extract {
        Ok(json) => Layer::parse(&file, &json, Format::McpJson, site),
        Err(warning) => Layer::unreadable(&file, Format::McpJson, warning),
    })
}

pub fn plugin_layers(plugins: &Plugins, site: &Site) -> Vec<Layer> {
    let parts = plugins.active.iter().flat_map(|plugin| &plugin.servers);
    parts.map(|part| Layer::parse(&part.file, &part.json, Format::McpJson, site)).collect()
}

/// One value of `--mcp-config`: a file, or the JSON itself. The user asked for it by name, so what cannot be
/// read is an error and not a warning.
pub fn flag_layer(value: &str, site: &Site) -> Result<Layer> {
    let layer = if value.trim_start().starts_with('{') {
        Layer::parse(&site.cwd.join("--mcp-config"), value, Format::McpJson, site)
    } else {
        let file = site.resolve(value);
        let layer = Layer::read(&file, Format::McpJson, site);
        layer.with_context(|| Usage(format!("--mcp-config: there is no file {}", file.display())))?
    };
    if layer.settings.is_empty() && !layer.warnings.is_empty() {
        bail!(Usage(format!("--mcp-config cannot be used: {}", layer.warnings.join("; "))));
    }
    Ok(layer)
}

/// What `file` says about servers here, in the shape of a `.mcp.json`.
fn servers_in_claude_json(file: &Path, site: &Site) -> Result<String> {
    let bytes = files::read_bytes(file, MAX_CLAUDE_JSON_BYTES)?;
    let json = text::decode(&bytes);
    if json.trim().is_empty() {
        return Ok("{}".into());
    }
    let unreadable = || format!("cannot read {}", site.show(file));
    let ClaudeJson { mut mcp_servers, projects } = serde_json::from_str(&json).with_context(unreadable)?;
    let mut disabled = Vec::new();
    for dir in site.project_dirs() {
        let Some(entry) = projects.get(&dir.to_string_lossy()) else { continue };
        let project: ClaudeProject = serde_json::from_str(entry.get()).with_context(unreadable)?;
        mcp_servers.extend(project.mcp_servers);
        disabled.extend(project.disabled_mcp_servers.into_iter().chain(project.disabled_mcpjson_servers));
    }
    for name in disabled {
        // A plugin's server is listed there as `plugin:PLUGIN:SERVER`.
        let server = mcp_servers.entry(name.replace(':', "_")).or_insert_with(|| json!({}));
        if let Some(server) = server.as_object_mut() {
            server.insert("disabled".into(), true.into());
        }
    }
    Ok(json!({"mcpServers": mcp_servers}).to_string())
}
