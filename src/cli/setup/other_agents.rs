//! The part of `myco doctor` that goes through what other agents have left here: what of it applies, and
//! what to do about the rest.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::base::{Site, files, text};
use crate::config::{Config, Plugin};
use crate::host::guidance::AgentHomes;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// One kind of settings file.
struct SettingsKind {
    /// The top-level keys that myco reads.
    used: &'static [&'static str],
    /// The keys that have a counterpart in myco, and what that is.
    counterparts: &'static [(&'static str, &'static str)],
}

const SET_MODEL: &str = "set `model` in myco's config";
const SET_EFFORT: &str = "set `effort` in myco's config";
const SET_ACCESS: &str = "set `access` under `[hosts.local]`, or pass `--access`";
const SET_PROVIDER: &str = "add it under `[providers]`";

const CLAUDE: SettingsKind = SettingsKind {
    used: &["permissions", "hooks", "disableAllHooks", "env", "enabledPlugins"],
    counterparts: &[
        ("model", SET_MODEL),
        ("effortLevel", SET_EFFORT),
        ("sandbox", SET_ACCESS),
        ("apiKeyHelper", "set `api_key_command` under `[providers.anthropic]`"),
        ("disabledMcpjsonServers", "run `myco mcp disable NAME`"),
    ],
};
const CODEX: SettingsKind = SettingsKind {
    used: &["mcp_servers", "hooks"],
    counterparts: &[
        ("model", SET_MODEL),
        ("model_reasoning_effort", SET_EFFORT),
        ("sandbox_mode", SET_ACCESS),
        ("approval_policy", SET_ACCESS),
        ("model_providers", SET_PROVIDER),
    ],
};
const OPENCODE: SettingsKind = SettingsKind {
    used: &["mcp", "permission", "tools"],
    counterparts: &[
        ("model", SET_MODEL),
        ("provider", SET_PROVIDER),
        ("instructions", "name each file as `@PATH` in AGENTS.md"),
        ("agent", "write each as `.opencode/agents/NAME.md`"),
        ("command", "write each as `.opencode/commands/NAME.md`"),
    ],
};

const IMPORT: &str = "name it as `@PATH` in AGENTS.md";
const MOVE_TEXT: &str = "move its text into AGENTS.md";
const COPY_SERVERS: &str = "add its servers with `myco mcp add`";
const IS_CODE: &str = "myco runs no JavaScript of other agents; a hook or an MCP server can do the same";

/// What a project may hold that myco does not read, and how to bring it over.
const UNREAD_IN_PROJECT: &[(&str, &str)] = &[
    ("GEMINI.md", IMPORT),
    (".github/copilot-instructions.md", IMPORT),
    (".github/instructions", "copy its files to `.claude/rules/`, with `paths` for `applyTo`"),
    (".github/agents", "link it as `.myco/agents`; the files work as they are"),
    (".github/skills", "link it as `.myco/skills`; the files work as they are"),
    (".github/prompts", "copy its files to `.myco/commands/`"),
    (".gemini/agents", "link it as `.myco/agents`; the files work as they are"),
    (".gemini/commands", "write each as `.myco/commands/NAME.md`"),
    (".cursor/rules", "copy its files to `.claude/rules/`, with the ending `.md`"),
    (".cursor/mcp.json", COPY_SERVERS),
    (".vscode/mcp.json", COPY_SERVERS),
    (".cursorrules", MOVE_TEXT),
    (".windsurfrules", MOVE_TEXT),
    (".clinerules", MOVE_TEXT),
    (".opencode/plugin", IS_CODE),
    (".opencode/plugins", IS_CODE),
    (".opencode/tool", IS_CODE),
    (".opencode/tools", IS_CODE),
];

pub fn report(config: &Config) -> String {
    let site = &config.site;
    let mut lines = Vec::new();
    for (file, kind) in settings_files(site) {
        lines.extend(describe_settings(&file, kind, site));
    }
    lines.extend(config.plugins.active.iter().map(describe_plugin));
    for (name, reason) in &config.plugins.inactive {
        lines.push(format!("The plugin **{}** does not apply: {reason}", text::literal(name)));
    }
    for (path, advice) in unread_places(site).into_iter().filter(|(path, _)| path.exists()) {
        lines.push(format!("`{}` is not read: {advice}", site.show(&path)));
    }
    if lines.is_empty() {
        return "Nothing besides what is listed above.".into();
    }
    let list: String = lines.iter().map(|line| format!("- {}\n", text::plain(line))).collect();
    list + "\n`myco --help switching` has more."
}

fn settings_files(site: &Site) -> Vec<(PathBuf, &'static SettingsKind)> {
    let homes = AgentHomes::of(site);
    let mut found = vec![
        (homes.claude.join("settings.json"), &CLAUDE),
        (homes.codex.join("config.toml"), &CODEX),
        (homes.opencode.join("opencode.json"), &OPENCODE),
        (homes.opencode.join("opencode.jsonc"), &OPENCODE),
    ];
    for dir in site.project_dirs().into_iter().filter(|dir| *dir != site.home) {
        for (name, kind) in [
            (".claude/settings.json", &CLAUDE),
            (".claude/settings.local.json", &CLAUDE),
            (".codex/config.toml", &CODEX),
            ("opencode.json", &OPENCODE),
            ("opencode.jsonc", &OPENCODE),
            (".opencode/opencode.json", &OPENCODE),
            (".opencode/opencode.jsonc", &OPENCODE),
        ] {
            found.push((dir.join(name), kind));
        }
    }
    found
}

/// `None` if there is nothing to say. A file that cannot be read is among the problems of the config.
fn describe_settings(file: &Path, kind: &SettingsKind, site: &Site) -> Option<String> {
    let mut used = Vec::new();
    let mut unused = Vec::new();
    for key in top_level_keys(file)?.iter().filter(|key| *key != "$schema") {
        let shown = format!("`{}`", text::one_line(key, 60));
        if kind.used.contains(&key.as_str()) {
            used.push(shown);
        } else if let Some((_, way)) = kind.counterparts.iter().find(|(theirs, _)| theirs == key) {
            unused.push(format!("{shown} ({way})"));
        } else {
            unused.push(shown);
        }
    }
    let mut sentences = Vec::new();
    if !used.is_empty() {
        sentences.push(format!("myco reads {}.", used.join(", ")));
    }
    if !unused.is_empty() {
        sentences.push(format!("Only its own agent uses {}.", unused.join(", ")));
    }
    (!sentences.is_empty()).then(|| format!("`{}`: {}", site.show(file), sentences.join(" ")))
}

fn top_level_keys(file: &Path) -> Option<Vec<String>> {
    let source = files::read_text(file, MAX_FILE_BYTES).ok()??;
    let settings: Value = if file.extension().is_some_and(|ending| ending == "toml") {
        toml::from_str(&source).ok()?
    } else {
        jsonc_parser::parse_to_serde_value(&source, &Default::default()).ok()?
    };
    Some(settings.as_object()?.keys().cloned().collect())
}

fn describe_plugin(plugin: &Plugin) -> String {
    let parts = [
        ("skills", plugin.skills.len()),
        ("commands", plugin.commands.len()),
        ("agents", plugin.agents.len()),
        ("hooks", plugin.hooks.len()),
        ("MCP servers", plugin.servers.len()),
    ];
    let brought: Vec<&str> = parts.iter().filter(|(_, count)| *count > 0).map(|(kind, _)| *kind).collect();
    let brought = if brought.is_empty() { "nothing that myco uses".into() } else { brought.join(", ") };
    let mut line = format!("The plugin **{}** brings {brought}.", text::literal(&plugin.place.name));
    if !plugin.unused.is_empty() {
        line += &format!(" Its {} work only in Claude Code.", plugin.unused.join(" and "));
    }
    line
}

fn unread_places(site: &Site) -> Vec<(PathBuf, &'static str)> {
    let homes = AgentHomes::of(site);
    let mut places = vec![
        (homes.claude.join("projects"), "Claude Code's sessions and automatic memory stay there"),
        (homes.claude.join("output-styles"), "pass one with `--append-system-prompt-file`"),
        (homes.codex.join("sessions"), "Codex's sessions stay there"),
        (homes.codex.join("rules"), "write its rules under `[permissions]`"),
        (homes.opencode.join("plugin"), IS_CODE),
        (homes.opencode.join("plugins"), IS_CODE),
        (site.home.join(".gemini/GEMINI.md"), "name it as `@PATH` in `~/.myco/AGENTS.md`"),
    ];
    let root = site.project_root();
    places.extend(UNREAD_IN_PROJECT.iter().map(|(name, advice)| (root.join(name), *advice)));
    places
}
