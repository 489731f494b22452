//! The MCP servers in other agents' files, as myco's own keys. The rest of those files is not ours to judge.

use serde_json::{Value, json};

use super::document::Setting;

/// A key of Claude Code's `.mcp.json`.
pub fn from_mcp_json(setting: Setting) -> Vec<Setting> {
    match setting.names()[..] {
        ["mcpServers", server, ref rest @ ..] => server_key(&setting, server, rest, "timeout_secs"),
        ["mcpServers"] => vec![setting.renamed(&["mcp"], setting.value.clone())],
        ["$schema"] => Vec::new(),
        // Under this name it is reported as unknown, even where config.toml would know it.
        ref other => vec![setting.renamed(&[&format!("{} (outside mcpServers)", other[0])], true)],
    }
}

/// A key of OpenCode's `opencode.json`.
pub fn from_opencode(setting: Setting) -> Vec<Setting> {
    match setting.names()[..] {
        ["mcp", server, ref rest @ ..] => server_key(&setting, server, rest, "startup_timeout_secs"),
        _ => Vec::new(),
    }
}

/// A key of Codex's `config.toml`.
pub fn from_codex(setting: Setting) -> Vec<Setting> {
    let ["mcp_servers", server, ref path @ ..] = setting.names()[..] else { return Vec::new() };
    let key = |path: &[&str], value: Value| vec![setting.renamed(&[&["mcp", server], path].concat(), value)];
    match (path, &setting.value) {
        (["bearer_token_env_var"], Value::String(variable)) => {
            key(&["headers", "Authorization"], format!("Bearer ${{{variable}}}").into())
        }
        (["env_http_headers", header], Value::String(variable)) => {
            key(&["headers", header], format!("${{{variable}}}").into())
        }
        (["http_headers", header], value) => key(&["headers", header], value.clone()),
        (["startup_timeout_sec"], value) => key(&["startup_timeout_secs"], value.clone()),
        (["startup_timeout_ms"], _) => server_key(&setting, server, &["timeout"], "startup_timeout_secs"),
        (["tool_timeout_sec"], value) => key(&["timeout_secs"], value.clone()),
        (["scopes"], value) => key(&["oauth", "scopes"], value.clone()),
        // A server gets the whole environment here, and none is started before it is used.
        (["env_vars" | "required" | "http_headers" | "env_http_headers"], _) => Vec::new(),
        _ => server_key(&setting, server, path, "timeout_secs"),
    }
}

/// The key at `path` within the table of `server`. `timeout` is myco's name for what that file means by it.
fn server_key(setting: &Setting, server: &str, path: &[&str], timeout: &str) -> Vec<Setting> {
    let key = |path: &[&str], value: Value| setting.renamed(&[&["mcp", server], path].concat(), value);
    match (path, &setting.value) {
        (["command"], Value::Array(words)) if !words.is_empty() => {
            vec![key(&["command"], words[0].clone()), key(&["args"], words[1..].into())]
        }
        (["enabled"], Value::Bool(false)) | (["disabled"], Value::Bool(true)) => {
            vec![setting.renamed(&["disabled_mcps"], json!([server]))]
        }
        (["timeout"], Value::Number(millis)) => {
            vec![key(&[timeout], millis.as_f64().map(|millis| millis / 1000.0).into())]
        }
        (["env" | "environment", variable], Value::Number(_) | Value::Bool(_)) => {
            vec![key(&["env", variable], setting.value.to_string().into())]
        }
        (["environment", rest @ ..], value) => vec![key(&[&["env"], rest].concat(), value.clone())],
        (["oauth", "scope" | "scopes"], Value::String(scopes)) => {
            vec![key(&["oauth", "scopes"], scopes.split_whitespace().collect())]
        }
        (["oauth", name], value) => {
            let own_name = match *name {
                "clientId" => "client_id",
                "clientSecret" => "client_secret",
                "callbackPort" => "callback_port",
                "authServerMetadataUrl" => "metadata_url",
                other => other,
            };
            vec![key(&["oauth", own_name], value.clone())]
        }
        // myco finds out the transport by itself, and signs in only when the user says so.
        (["type" | "enabled" | "disabled" | "oauth" | "autoApprove" | "alwaysAllow", ..], _) => Vec::new(),
        (_, value) => vec![key(path, value.clone())],
    }
}
