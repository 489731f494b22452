//! Turns an agent's `tools`, `disallowedTools` and `permission` into myco's tools. A rule about single
//! commands or paths has no counterpart here, so the agent asks before it runs or writes anything.

use anyhow::{Result, bail};

use super::front_matter::{Fields, Value};
use crate::call::Access;
use crate::tool::EDITOR;

/// Other tools' names, in lowercase, and ours for the same job. `mcp/NAME` is one MCP server.
const COUNTERPARTS: [(&[&str], &[&str]); 9] = [
    (&["bash", "shell"], &["bash", "job"]),
    (&["read", "view", "notebookread"], &[EDITOR]),
    (&["ls", "list"], &["glob"]),
    (&["todowrite"], &["todo_write"]),
    (&["lsp"], &["find_symbols", "lsp_status"]),
    (&["webfetch", "websearch"], &["mcp/exa"]),
    (&["codesearch"], &["mcp/grep_app"]),
    (&["task", "agent"], DELEGATING),
    (WRITING, &[EDITOR]),
];
const WRITING: &[&str] = &["write", "edit", "multiedit", "notebookedit", "patch", "apply_patch", EDITOR];
const DELEGATING: &[&str] =
    &["subagent", "background_task", "background_output", "background_list", "background_cancel"];
/// What an agent that may not edit must also do without.
const OTHER_WRITERS: [&str; 4] = ["copy_file", "wave_apply", "wave_rollback", "save_project_guideline"];

#[derive(Debug, PartialEq)]
pub struct Toolset {
    pub tools: Option<Vec<String>>,
    pub denied: Vec<String>,
    pub edits: bool,
    pub access: Access,
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Allow,
    Ask,
    Deny,
    /// Forbids some uses of a tool, and grants none.
    Narrow,
}

impl Toolset {
    pub fn read(fields: &Fields, servers: &[&str]) -> Result<Self> {
        let mut set = Self { tools: None, denied: Vec::new(), edits: true, access: Access::Full };
        for (name, verdict) in rules(fields)? {
            set.apply(&name.to_lowercase(), verdict, servers);
        }
        if !set.edits && set.tools.is_none() {
            set.denied.extend(OTHER_WRITERS.map(String::from));
        }
        if fields.text("permissionMode").is_some_and(|mode| mode.eq_ignore_ascii_case("plan")) {
            set.access = Access::ReadOnly;
        }
        Ok(set)
    }

    fn apply(&mut self, name: &str, verdict: Verdict, servers: &[&str]) {
        let (allowed, writes) = (verdict != Verdict::Deny, WRITING.contains(&name));
        let is_limited = matches!(verdict, Verdict::Ask | Verdict::Narrow);
        if is_limited && (writes || acts(name, servers)) {
            self.access = Access::Ask;
        }
        if verdict == Verdict::Narrow {
            return;
        }
        if name == "*" {
            (self.tools, self.edits) = ((!allowed).then(Vec::new), allowed);
            return;
        }
        if writes {
            self.edits = allowed;
        }
        // The editor also reads, so it outlives a ban on writing.
        if writes && !allowed && name != EDITOR {
            return;
        }
        for tool in counterparts(name, servers) {
            self.denied.retain(|denied| *denied != tool);
            match &mut self.tools {
                _ if !allowed => self.denied.push(tool),
                Some(tools) if !tools.contains(&tool) => tools.push(tool),
                _ => {}
            }
        }
    }
}

/// Whether the tool runs or changes something, which is what `ask` access asks about.
fn acts(name: &str, servers: &[&str]) -> bool {
    let is_users_server =
        |tool: &String| servers.iter().any(|server| *tool == format!("mcp/{}", server.to_lowercase()));
    matches!(name, "bash" | "shell" | "job" | "mcp" | "*")
        || OTHER_WRITERS.contains(&name)
        || name.starts_with("mcp__")
        || counterparts(name, servers).iter().any(is_users_server)
}

/// Every rule in the order that it applies: a later one overrides an earlier.
fn rules(fields: &Fields) -> Result<Vec<(String, Verdict)>> {
    let mut rules = Vec::new();
    if let Some(tools) = fields.get("tools").filter(|tools| !tools.text().is_empty()) {
        rules = switches(tools)?;
        if rules.is_empty() && !tools.text().to_lowercase().starts_with("all") {
            rules.push(("*".into(), Verdict::Deny));
            rules.extend(listed(tools, Verdict::Allow, Verdict::Ask));
        }
    }
    if let Some(permission) = fields.get("permission") {
        rules.extend(Verdict::named(permission).map(|verdict| ("*".into(), verdict)));
        rules.extend(switches(permission)?);
    }
    if let Some(list) = fields.get("disallowedTools") {
        rules.extend(listed(list, Verdict::Deny, Verdict::Narrow));
    }
    Ok(rules)
}

/// Claude Code's `Read, Bash(git diff:*)`.
fn listed(list: &Value, of_whole: Verdict, of_part: Verdict) -> Vec<(String, Verdict)> {
    let rule = |item: String| match item.split_once('(') {
        Some((name, "*)")) => (name.into(), of_whole),
        Some((name, _)) => (name.into(), of_part),
        None => (item, of_whole),
    };
    list.list().into_iter().map(rule).collect()
}

/// OpenCode's `write: false`, `edit: ask` and `bash: {"git *": allow, "*": deny}`.
fn switches(table: &Value) -> Result<Vec<(String, Verdict)>> {
    let rule = |(name, value): (&str, &Value)| {
        let patterns = value.fields();
        let all = |verdict| patterns.iter().all(|(_, value)| Verdict::named(value) == Some(verdict));
        let verdict = match Verdict::named(value) {
            Some(verdict) => verdict,
            None if patterns.iter().next().is_none() => {
                bail!("`{name}` is `{}`; write true, false, allow, ask or deny", value.text())
            }
            None if all(Verdict::Allow) => Verdict::Allow,
            None if all(Verdict::Deny) && patterns.get("*").is_some() => Verdict::Deny,
            None => Verdict::Ask,
        };
        Ok((name.to_owned(), verdict))
    };
    table.fields().iter().map(rule).collect()
}

impl Verdict {
    fn named(value: &Value) -> Option<Self> {
        match (value.flag(), value.text().to_lowercase().as_str()) {
            (Some(true), _) | (_, "allow") => Some(Self::Allow),
            (Some(false), _) | (_, "deny") => Some(Self::Deny),
            (_, "ask") => Some(Self::Ask),
            _ => None,
        }
    }
}

/// A name with no counterpart stands for itself, as myco's own do.
fn counterparts(name: &str, servers: &[&str]) -> Vec<String> {
    if let Some((_, ours)) = COUNTERPARTS.iter().find(|(theirs, _)| theirs.contains(&name)) {
        return ours.iter().map(|tool| (*tool).into()).collect();
    }
    if let Some(rest) = name.strip_prefix("mcp__") {
        let server = rest.split("__").next().unwrap_or(rest);
        return vec![if server == "*" { "mcp".into() } else { format!("mcp/{server}") }];
    }
    // OpenCode joins a server and its tool with one underscore, so this may be either.
    let is_its_server =
        |server: &String| name.strip_prefix(server).is_some_and(|rest| rest.starts_with(['_', '*']));
    let servers = servers.iter().map(|server| server.to_lowercase()).filter(is_its_server);
    servers.map(|server| format!("mcp/{server}")).chain((!name.ends_with('*')).then(|| name.into())).collect()
}

#[cfg(test)]
mod tests {
    use super::super::front_matter::Document;
    use super::*;

    /// As `tools | denied | edits | access`, with the editor's name shortened.
    fn read(lines: &str) -> Result<String> {
        let set = Toolset::read(&Document::parse(&format!("---\n{lines}\n---"))?.fields, &["jira"])?;
        let tools = set.tools.map_or("all".into(), |tools| tools.join(" "));
        let denied = set.denied.join(" ").replace(&OTHER_WRITERS.join(" "), "writers");
        Ok(format!("{tools} | {denied} | {} | {}", set.edits, set.access).replace(EDITOR, "editor"))
    }

    #[test]
    fn claude_code_and_opencode_rules_map_to_ours() {
        for (lines, expected) in [
            ("name: x", "all |  | true | full"),
            ("tools:", "all |  | true | full"),
            ("tools: '*'", "all |  | true | full"),
            ("tools: []", " |  | false | full"),
            ("tools: Read, Grep, LS", "editor grep glob |  | false | full"),
            ("tools: Read, Edit, Bash, mcp__db__query", "editor bash job mcp/db |  | true | full"),
            ("tools: WebSearch, mcp__*", "mcp/exa mcp |  | false | full"),
            ("tools:\n  jira_wipe: false", "all | mcp/jira jira_wipe | true | full"),
            ("tools: Bash(git diff:*)", "bash job |  | false | ask"),
            ("tools: grep\ndisallowedTools: Bash(rm *)", "grep |  | false | ask"),
            ("disallowedTools: Bash, Bash(rm *)", "all | bash job | true | ask"),
            ("disallowedTools: Write, Edit, Bash(rm *)", "all | writers | false | ask"),
            ("permission:\n  jira_*: ask", "all |  | true | ask"),
            ("permission:\n  copy_file: ask", "all |  | true | ask"),
            ("permission:\n  webfetch: ask", "all |  | true | full"),
            ("permissionMode: plan", "all |  | true | read-only"),
            (
                "tools:\n  write: false\n  bash: false\n  jira_*: false",
                "all | bash job mcp/jira writers | false | full",
            ),
            ("tools:\n  '*': false\n  read: true", "editor |  | false | full"),
            (
                "permission:\n  edit: deny\n  bash:\n    'git *': allow\n    '*': deny",
                "all | writers | false | ask",
            ),
            ("permission:\n  bash:\n    '*': deny", "all | bash job | true | full"),
        ] {
            assert_eq!(read(lines).unwrap(), expected, "{lines}");
        }
    }

    #[test]
    fn a_rule_that_cannot_be_read_is_never_taken_as_leave() {
        assert!(read("permission:\n  bash: denny").unwrap_err().to_string().contains("`bash` is `denny`"));
    }
}
