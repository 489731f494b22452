//! The rules, hooks and variables in other agents' files, as myco's own settings.

use serde_json::{Map, Value, json};

use super::document::{Problem, Setting};
use super::guards::{Verdict, WrittenRule};

/// Each of OpenCode's rules lists the milder ones after it, which grows with the square of their number.
const MAX_RULES_WITH_EXCEPTIONS: usize = 500;

/// A setting of Claude Code's `settings.json`, or of Codex's `hooks.json`, which has the same shape.
pub(super) fn from_claude_settings(setting: Setting, problems: &mut Vec<Problem>) -> Vec<Setting> {
    match (&setting.names()[..], &setting.value) {
        // Codex keeps there which hooks it trusts.
        (["hooks", "state", ..], _) => Vec::new(),
        (["permissions", "allow" | "ask" | "deny" | "defaultMode", ..] | ["hooks", ..] | ["env"], _) => {
            vec![setting]
        }
        (["env", _], Value::String(_)) => vec![setting],
        (["env", name], other) => vec![setting.renamed(&["env", name], other.to_string())],
        (["disableAllHooks"], value) => vec![setting.renamed(&["disable_hooks"], value.clone())],
        (["permissions"], value) if !value.is_object() => vec![setting],
        (["permissions", name], _) if Verdict::named(name).is_some() => {
            problems.push(setting.problem("write this key in lower case; its rules are not applied"));
            Vec::new()
        }
        _ => Vec::new(),
    }
}

/// The `permission` and `tools` tables among the settings of `opencode.json`.
pub(super) fn from_opencode(settings: &[Setting], problems: &mut Vec<Problem>) -> Vec<Setting> {
    let mut table = Value::Object(Map::new());
    let mut first = None;
    // `tools` is the older form, which `permission` overrides.
    for key in ["tools", "permission"] {
        for setting in settings.iter().filter(|setting| setting.path[0] == key) {
            first.get_or_insert(setting);
            match (&setting.names()[1..], &setting.value) {
                ([], Value::Object(_)) => {}
                ([], verdict) => table["*"] = verdict.clone(),
                // To turn a tool on allows nothing by itself.
                ([_], Value::Bool(true)) => {}
                ([tool], verdict) => table[tool] = verdict.clone(),
                ([tool, pattern, ..], verdict) => {
                    if !table[tool].is_object() {
                        table[tool] = json!({});
                    }
                    table[tool][pattern] = verdict.clone();
                }
            }
        }
    }
    let limits_an_agent = |it: &&Setting| matches!(it.names()[..], ["agent", _, "permission" | "tools", ..]);
    if let Some(setting) = settings.iter().find(limits_an_agent) {
        problems.push(setting.problem("not applied; myco reads an agent's rules from its Markdown file"));
    }
    let Some(first) = first else { return Vec::new() };
    let mut unreadable = Vec::new();
    let rules = opencode_rules(&table, "", &mut unreadable);
    problems.extend(unreadable.into_iter().map(|text| Problem { line: first.line(), text }));

    let mut lists = Vec::new();
    for verdict in [Verdict::Allow, Verdict::Ask, Verdict::Deny] {
        let item = |rule: &WrittenRule| match rule.unless.is_empty() {
            true => json!(rule.text),
            false => json!({"rule": rule.text, "unless": rule.unless}),
        };
        let items: Vec<Value> = rules.iter().filter(|rule| rule.verdict == verdict).map(item).collect();
        if !items.is_empty() {
            lists.push(first.renamed(&["permissions", verdict.name()], items));
        }
    }
    lists
}

/// OpenCode's `{"edit": "ask", "bash": {"*": "deny", "git *": "allow"}}` in Claude Code's syntax. There the
/// last match wins, and here the strictest, so each rule leaves out the cases of the milder ones after it.
pub fn opencode_rules(permission: &Value, source: &str, unreadable: &mut Vec<String>) -> Vec<WrittenRule> {
    let mut entries: Vec<(&str, &str, &Value)> = Vec::new();
    match permission {
        Value::Object(tools) => {
            for (tool, value) in tools {
                match value {
                    Value::Object(patterns) => {
                        entries.extend(patterns.iter().map(|(pattern, value)| (&**tool, &**pattern, value)));
                    }
                    _ => entries.push((tool, "*", value)),
                }
            }
        }
        _ => entries.push(("*", "*", permission)),
    }
    let mut rules: Vec<WrittenRule> = Vec::new();
    for (tool, pattern, value) in entries {
        let verdict = match value {
            Value::Bool(is_on) => Some(if *is_on { Verdict::Allow } else { Verdict::Deny }),
            other => other.as_str().and_then(Verdict::named),
        };
        let Some(verdict) = verdict else {
            unreadable.push(format!("permission.{tool}: expected allow, ask or deny; not applied"));
            continue;
        };
        let texts = in_claude_syntax(tool, pattern);
        if texts.is_empty() && verdict != Verdict::Allow {
            unreadable.push(format!("permission.{tool}: myco has no such rule; not applied"));
        }
        if rules.len() < MAX_RULES_WITH_EXCEPTIONS {
            for earlier in rules.iter_mut().filter(|earlier| earlier.verdict > verdict) {
                earlier.unless.extend(texts.iter().cloned());
            }
        }
        rules.extend(texts.iter().map(|text| WrittenRule::new(verdict, text, source)));
    }
    if rules.len() > MAX_RULES_WITH_EXCEPTIONS {
        unreadable.push(format!(
            "permission: past the first {MAX_RULES_WITH_EXCEPTIONS} rules, the strictest match wins and not the last"
        ));
    }
    rules
}

fn in_claude_syntax(tool: &str, pattern: &str) -> Vec<String> {
    let names: &[&str] = match tool.to_ascii_lowercase().as_str() {
        "*" => &["*"],
        "bash" => &["Bash"],
        "read" => &["Read"],
        "edit" | "write" | "patch" | "multiedit" => &["Edit", "Write"],
        "grep" => &["Grep"],
        "glob" | "list" => &["Glob"],
        "task" => &["Agent"],
        "skill" => &["Skill"],
        "webfetch" => &["WebFetch"],
        "websearch" => &["WebSearch"],
        "codesearch" => &["mcp__grep_app"],
        "todowrite" | "todoread" => &["TodoWrite"],
        "question" => &["AskUserQuestion"],
        "lsp" => &["find_symbols"],
        "external_directory" | "doom_loop" => &[],
        // Any other name is one of myco's, or an MCP server and its tool joined by one of the underscores.
        _ => {
            let joints =
                tool.match_indices('_').map(|(at, _)| format!("mcp__{}__{}", &tool[..at], &tool[at + 1..]));
            let own = if tool.ends_with('*') {
                Some(format!("mcp__{tool}"))
            } else {
                tool.contains('_').then(|| tool.into())
            };
            return joints.chain(own).collect();
        }
    };
    match (names, pattern) {
        (_, "*" | "**") | ([], _) => names.iter().map(|name| name.to_string()).collect(),
        ([name @ ("Read" | "Edit"), ..], path) => {
            // There, one slash begins an absolute path, and a star matches slashes too.
            let path = path.replace("$HOME", "~").replace("/*.", "/**/*.");
            vec![format!("{name}({}{path})", if path.starts_with('/') { "/" } else { "" })]
        }
        ([name, ..], _) => vec![format!("{name}({pattern})")],
    }
}
