//! Turns an agent file's `tools`, `disallowedTools` and `permission` into myco's tools.
//!
//! These fields are limits, so whatever cannot be read in them is an error and never a grant.

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::base::front_matter::{Fields, Value, is_same_key};
use crate::base::text;
use crate::call::Access;
use crate::tool::EDITOR;
use crate::tool::foreign::{self, Purpose};

const MAX_RULES: usize = 1000;
const EVERY_TOOL: &str = "*";

/// The spellings of each field. The first is the usual one.
const ALLOW_KEYS: &[&str] = &["tools", "tool", "allowed-tools"];
const DENY_KEYS: &[&str] = &["disallowedTools", "denied-tools", "exclude-tools"];
const PERMISSION_KEYS: &[&str] = &["permission", "permissions"];
const MODE_KEYS: &[&str] = &["permissionMode"];

/// In "all except Bash", reading the words as a list would grant the one tool that was forbidden.
const NEGATIONS: [&str; 7] = ["except", "excluding", "but", "no", "not", "never", "without"];

/// Limits on single uses of these tools become rules, by way of [`rule_fields`].
const RULED_TOOLS: [&str; 3] = ["Bash", "Edit", "Write"];

/// What an agent that may not edit must also do without.
const OTHER_WRITERS: [&str; 5] =
    ["apply_patch", "copy_file", "wave_apply", "wave_rollback", "save_project_guideline"];

/// In both lists, `mcp/NAME` stands for one MCP server.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Toolset {
    /// `None` is every tool.
    pub allowed: Option<Vec<String>>,
    pub denied: Vec<String>,
    /// Whether the editor may do more than view.
    pub may_edit: bool,
    /// A ceiling for the agent's calls.
    pub access: Access,
    /// The names in the file that stand for nothing in myco.
    pub unknown_names: Vec<String>,
}

struct Rule {
    tool: String,
    verdict: Verdict,
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Allow,
    Ask,
    Deny,
    /// Forbids some uses of a tool, as `Bash(rm *)` does, and grants none.
    DenyInPart,
}

/// What one name in a file stands for.
struct Meaning {
    tools: Vec<String>,
    edits_files: bool,
    /// Whether it runs or changes something, which is what `ask` access asks about.
    has_effects: bool,
}

impl Toolset {
    pub fn nothing() -> Self {
        Self { allowed: Some(Vec::new()), may_edit: false, access: Access::ReadOnly, ..Self::everything() }
    }

    /// `servers` are the names of the user's MCP servers.
    pub fn read(fields: &Fields, servers: &[&str]) -> Result<Self> {
        refuse_miswritten_limits(fields)?;
        let rules = rules_in(fields)?;
        ensure!(rules.len() <= MAX_RULES, "it names over {MAX_RULES} tools");
        let mut toolset = Self::everything();
        for rule in &rules {
            toolset.apply(rule, servers);
        }
        if toolset.allowed.as_ref().is_some_and(Vec::is_empty) && !toolset.unknown_names.is_empty() {
            let names = text::one_line(&toolset.unknown_names.join(", "), 200);
            bail!("myco has none of its tools ({names}); `myco --help skills` lists the names that work");
        }
        if !toolset.may_edit && toolset.allowed.is_none() {
            toolset.denied.extend(OTHER_WRITERS.map(String::from));
        }
        if is_read_only(fields)? {
            toolset.access = Access::ReadOnly;
        }
        Ok(toolset)
    }

    /// The tools of `--tools`. There one of myco's own names stands for that tool alone.
    pub fn of_names(names: &[String]) -> Self {
        let mut toolset = Self { access: Access::Full, ..Self::nothing() };
        for name in names {
            let meaning = match name.as_str() {
                "default" => return Self::everything(),
                own if foreign::OWN_NAMES.contains(&own) => {
                    let edits_files = matches!(own, EDITOR | "apply_patch");
                    Some(Meaning { tools: vec![name.clone()], edits_files, has_effects: false })
                }
                other => Meaning::of(&other.to_lowercase(), &[]),
            };
            match meaning {
                Some(meaning) => toolset.grant(name, meaning),
                None => toolset.unknown_names.push(name.clone()),
            }
        }
        toolset
    }

    pub fn has_tool(&self, tool: &str) -> bool {
        // `mcp/NAME` grants the tool `mcp`, for that one server.
        let grants = |listed: &String| listed.split('/').next() == Some(tool);
        let is_granted = self.allowed.as_ref().is_none_or(|allowed| allowed.iter().any(grants));
        is_granted && !self.denied.iter().any(|denied| denied == tool)
    }

    pub fn has_server(&self, server: &str) -> bool {
        let covers = |listed: &String| {
            listed == "mcp"
                || listed.strip_prefix("mcp/").is_some_and(|name| name.eq_ignore_ascii_case(server))
        };
        self.allowed.as_ref().is_none_or(|allowed| allowed.iter().any(covers))
            && !self.denied.iter().any(covers)
    }

    pub fn everything() -> Self {
        Self {
            allowed: None,
            denied: Vec::new(),
            may_edit: true,
            access: Access::Full,
            unknown_names: Vec::new(),
        }
    }

    fn apply(&mut self, rule: &Rule, servers: &[&str]) {
        let Some(meaning) = Meaning::of(&rule.tool.to_lowercase(), servers) else {
            if !self.unknown_names.contains(&rule.tool) {
                self.unknown_names.push(rule.tool.clone());
            }
            return;
        };
        // A limit on a tool that no rule can name makes the agent ask every time.
        let has_rules = RULED_TOOLS.iter().any(|tool| tool.eq_ignore_ascii_case(&rule.tool));
        if meaning.has_effects && !has_rules && matches!(rule.verdict, Verdict::Ask | Verdict::DenyInPart) {
            self.access = Access::Ask;
        }
        match rule.verdict {
            Verdict::Allow | Verdict::Ask => self.grant(&rule.tool, meaning),
            Verdict::Deny => self.forbid(&rule.tool, meaning),
            Verdict::DenyInPart => {}
        }
    }

    fn grant(&mut self, name: &str, meaning: Meaning) {
        if name == EVERY_TOOL {
            self.allowed = None;
        }
        self.may_edit |= meaning.edits_files;
        for tool in meaning.tools {
            self.denied.retain(|denied| *denied != tool);
            if let Some(allowed) = &mut self.allowed
                && !allowed.contains(&tool)
            {
                allowed.push(tool);
            }
        }
    }

    fn forbid(&mut self, name: &str, meaning: Meaning) {
        if name == EVERY_TOOL {
            self.allowed = Some(Vec::new());
        }
        if meaning.edits_files {
            self.may_edit = false;
            // The editor also reads, so it outlives a ban on writing unless the ban names it.
            if !name.eq_ignore_ascii_case(EDITOR) {
                if let Some(allowed) = &mut self.allowed {
                    allowed.retain(|tool| tool == EDITOR || !meaning.tools.contains(tool));
                }
                return;
            }
        }
        for tool in meaning.tools {
            if !self.denied.contains(&tool) {
                self.denied.push(tool);
            }
        }
    }
}

impl Meaning {
    /// `name` is in lowercase.
    fn of(name: &str, servers: &[&str]) -> Option<Self> {
        if name == EVERY_TOOL {
            return Some(Self { tools: Vec::new(), edits_files: true, has_effects: true });
        }
        if let Some(counterpart) = foreign::counterpart(name) {
            return Some(Self {
                tools: counterpart.tools.iter().map(|tool| (*tool).to_owned()).collect(),
                edits_files: counterpart.purpose == Purpose::EditFiles,
                has_effects: matches!(counterpart.purpose, Purpose::EditFiles | Purpose::RunCommands),
            });
        }
        if foreign::OWN_NAMES.contains(&name) {
            let has_effects = matches!(name, "job" | "mcp") || OTHER_WRITERS.contains(&name);
            return Some(Self { tools: vec![name.to_owned()], edits_files: false, has_effects });
        }
        let tools = mcp_servers_in(name, servers);
        (!tools.is_empty()).then_some(Self { tools, edits_files: false, has_effects: true })
    }
}

/// The servers that a tool's name points to, each as `mcp/NAME`.
fn mcp_servers_in(name: &str, servers: &[&str]) -> Vec<String> {
    let servers = servers.iter().map(|server| server.to_lowercase());
    let named: Vec<String> = match foreign::mcp_server(name) {
        Some("*") => return vec!["mcp".into()],
        Some(written) => {
            // Claude Code writes a dot in a server's name as an underscore.
            let mut matching = servers.filter(|server| server.replace('.', "_") == written);
            vec![matching.next().unwrap_or_else(|| written.to_owned())]
        }
        // OpenCode writes `SERVER_TOOL`, Copilot `SERVER/TOOL` and Gemini `mcp_SERVER_TOOL`.
        None => {
            let name = name.strip_prefix("mcp_").or(name.strip_prefix("mcp/")).unwrap_or(name);
            let begins_name = |server: &String| {
                let rest = name.strip_prefix(server.as_str());
                rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['_', '/', '*']))
            };
            servers.filter(begins_name).collect()
        }
    };
    named.iter().map(|server| format!("mcp/{server}")).collect()
}

/// Every rule in the order that it applies: a later one overrides an earlier.
fn rules_in(fields: &Fields) -> Result<Vec<Rule>> {
    let mut rules = Vec::new();
    if let Some(tools) = only_field(fields, ALLOW_KEYS)? {
        let everything = ["all", "all tools", "inherit"];
        if !tools.fields().is_empty() {
            rules.extend(rules_of_table(tools)?);
        } else if !everything.contains(&tools.text().to_lowercase().as_str()) {
            rules.push(Rule { tool: EVERY_TOOL.into(), verdict: Verdict::Deny });
            rules.extend(rules_of_list(tools, Verdict::Allow, Verdict::Ask)?);
        }
    }
    if let Some(permission) = only_field(fields, PERMISSION_KEYS)? {
        if permission.fields().is_empty() && permission.text() != "{}" {
            let verdict = Verdict::read("permission", permission)?;
            rules.push(Rule { tool: EVERY_TOOL.into(), verdict });
        }
        rules.extend(rules_of_table(permission)?);
    }
    if let Some(list) = only_field(fields, DENY_KEYS)? {
        rules.extend(rules_of_list(list, Verdict::Deny, Verdict::DenyInPart)?);
    }
    Ok(rules)
}

/// The fields that may hold rules about single commands and paths, under their usual names.
pub fn rule_fields(fields: &Fields) -> Result<serde_json::Value> {
    let mut found = serde_json::Map::new();
    for keys in [ALLOW_KEYS, DENY_KEYS] {
        if let Some(list) = only_field(fields, keys)?.filter(|value| value.fields().is_empty()) {
            found.insert(keys[0].into(), list.list().into());
        }
    }
    if let Some(table) = only_field(fields, ALLOW_KEYS)?.filter(|value| !value.fields().is_empty()) {
        found.insert("switches".into(), table.to_json());
    }
    for keys in [PERMISSION_KEYS, &["hooks"]] {
        if let Some(table) = only_field(fields, keys)? {
            found.insert(keys[0].into(), table.to_json());
        }
    }
    Ok(found.into())
}

/// The field with one of these keys, unless it is absent or empty.
fn only_field<'f, 'a>(fields: &'f Fields<'a>, keys: &[&str]) -> Result<Option<&'f Value<'a>>> {
    let mut found = fields.iter().filter(|(key, value)| is_one_of(key, keys) && !value.text().is_empty());
    let first = found.next();
    ensure!(found.next().is_none(), "it gives `{}` twice; keep one", keys[0]);
    Ok(first.map(|(_, value)| value))
}

/// Claude Code's `Read, Bash(git diff:*)`, where the second names only a part of a tool.
fn rules_of_list(list: &Value, of_whole: Verdict, of_part: Verdict) -> Result<Vec<Rule>> {
    let items = list.list();
    let mut rules = Vec::new();
    for item in &items {
        if item.eq_ignore_ascii_case("none") && items.len() == 1 {
            break;
        }
        let (tool, verdict) = match item.split_once('(') {
            None => (item.as_str(), of_whole),
            Some((tool, "*)")) => (tool, of_whole),
            Some((tool, part)) if part.ends_with(')') => (tool, of_part),
            Some(_) => bail!("`{}` lacks its closing bracket", text::one_line(item, 60)),
        };
        ensure!(
            is_tool_name(tool) && (tool != EVERY_TOOL || items.len() == 1),
            "myco cannot read `{}` in its list of tools; write names with commas, as in `Read, Grep`",
            text::one_line(item, 60)
        );
        rules.push(Rule { tool: tool.to_owned(), verdict });
    }
    Ok(rules)
}

fn is_tool_name(word: &str) -> bool {
    word.starts_with(|first: char| first.is_alphanumeric() || first == '*')
        && word.chars().all(|character| character.is_alphanumeric() || "_-./*".contains(character))
        && !NEGATIONS.contains(&word.to_lowercase().as_str())
}

/// OpenCode's `write: false`, `edit: ask` and `bash: {"git *": allow, "*": deny}`.
fn rules_of_table(table: &Value) -> Result<Vec<Rule>> {
    let table = table.fields();
    if let Some(line) = table.loose_lines().iter().find(|line| !line.trim().is_empty()) {
        bail!("myco cannot read `{}`; write it as `bash: false`", text::one_line(line, 60));
    }
    let mut rules = Vec::new();
    for (tool, value) in table.iter() {
        let patterns = value.fields();
        let all_are = |verdict| patterns.iter().all(|(_, value)| Verdict::named(value) == Some(verdict));
        let verdict = if patterns.is_empty() {
            Verdict::read(tool, value)?
        } else if all_are(Verdict::Allow) {
            Verdict::Allow
        } else if all_are(Verdict::Deny) && patterns.get("*").is_some() {
            Verdict::Deny
        } else {
            Verdict::Ask
        };
        rules.push(Rule { tool: tool.to_owned(), verdict });
    }
    Ok(rules)
}

/// Claude Code's `permissionMode: plan`, or Cursor's `readonly: true`.
fn is_read_only(fields: &Fields) -> Result<bool> {
    const OTHER_MODES: [&str; 7] =
        ["default", "manual", "ask", "acceptedits", "auto", "dontask", "bypasspermissions"];
    let mode = only_field(fields, MODE_KEYS)?.map(|mode| mode.text().to_lowercase());
    match mode.as_deref() {
        Some("plan" | "read-only" | "readonly") => Ok(true),
        Some(mode) if !OTHER_MODES.contains(&mode) => {
            bail!("there is no permissionMode `{}`; write plan or default", text::one_line(mode, 60))
        }
        _ => Ok(fields.flag("readonly") == Some(true)),
    }
}

/// Finds a limit that would otherwise be passed over, such as `tools = Read` or `tols: Read`.
fn refuse_miswritten_limits(fields: &Fields) -> Result<()> {
    for line in fields.loose_lines() {
        let line_from_word = line.trim_start_matches(|character: char| !character.is_alphanumeric());
        let is_in_key = |character: char| character.is_alphanumeric() || "_-".contains(character);
        let rest = line_from_word.trim_start_matches(is_in_key);
        let key = &line_from_word[..line_from_word.len() - rest.len()];
        let next_word = rest.trim_start().split(|character| !is_in_key(character)).next().unwrap_or_default();
        // A description may run on with a sentence such as "Tools are not needed".
        let is_sentence = !next_word.is_empty() && Meaning::of(&next_word.to_lowercase(), &[]).is_none();
        ensure!(
            !is_limit_key(key) || is_sentence,
            "myco cannot read `{}`; begin the line with `{key}: `",
            text::one_line(line, 60)
        );
    }
    for (key, value) in fields.iter() {
        if is_limit_key(key) || !resembles_tools(key) {
            continue;
        }
        let names_a_tool = value.list().iter().any(|name| Meaning::of(&name.to_lowercase(), &[]).is_some());
        ensure!(!names_a_tool, "myco does not know the key `{key}`; write `tools` or `disallowedTools`");
    }
    Ok(())
}

fn is_limit_key(key: &str) -> bool {
    [ALLOW_KEYS, DENY_KEYS, PERMISSION_KEYS, MODE_KEYS].iter().any(|keys| is_one_of(key, keys))
}

fn is_one_of(key: &str, keys: &[&str]) -> bool {
    keys.iter().any(|known| is_same_key(key, known))
}

/// Whether `key` holds the word "tool", or is a slip for "tools" such as `tols`.
fn resembles_tools(key: &str) -> bool {
    let key = key.to_lowercase();
    key.contains("tool") || key.len() >= 4 && key.chars().all(|letter| "tools".contains(letter))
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

    fn read(key: &str, value: &Value) -> Result<Self> {
        let Some(verdict) = Self::named(value) else {
            bail!(
                "`{key}` is `{}`; write true, false, allow, ask or deny",
                text::one_line(&value.text(), 60)
            );
        };
        Ok(verdict)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::front_matter::Document;

    /// As `allowed | denied | may edit | access`, with the longer names shortened.
    fn read(lines: &str) -> Result<String> {
        let toolset = Toolset::read(&Document::parse(&format!("---\n{lines}\n---"))?.fields, &["jira"])?;
        let allowed = toolset.allowed.map_or("all".into(), |tools| tools.join(" "));
        let denied = toolset.denied.join(" ").replace(&OTHER_WRITERS.join(" "), "writers");
        Ok(format!("{allowed} | {denied} | {} | {}", toolset.may_edit, toolset.access)
            .replace(EDITOR, "editor"))
    }

    #[test]
    fn other_agents_rules_map_to_ours() {
        for (lines, expected) in [
            ("name: x", "all |  | true | full"),
            ("tools:", "all |  | true | full"),
            ("tools: '*'", "all |  | true | full"),
            ("tools: []", " |  | false | full"),
            ("tools: Read, Grep, LS", "editor grep glob |  | false | full"),
            (
                "tools: Read, Edit, Bash, mcp__db__query",
                "editor apply_patch bash job mcp/db |  | true | full",
            ),
            ("tools: Read, Edit\ndisallowedTools: Write", "editor |  | false | full"),
            ("tools: WebSearch, mcp__*", "mcp/exa mcp |  | false | full"),
            ("tools:\n  jira_wipe: false", "all | mcp/jira | true | full"),
            ("tools: Bash(git diff:*)", "bash job |  | false | full"),
            ("tools: grep\ndisallowedTools: Bash(rm *)", "grep |  | false | full"),
            ("disallowedTools: Bash, Bash(rm *)", "all | bash job | true | full"),
            ("disallowedTools: Write, Edit, Bash(rm *)", "all | writers | false | full"),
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
                "all | writers | false | full",
            ),
            ("permission:\n  bash:\n    '*': deny", "all | bash job | true | full"),
            ("tools: ['read/readFile', 'jira/*']", "editor mcp/jira |  | false | full"),
            ("tools:\n  - read_file\n  - run_shell_command", "editor bash job |  | false | full"),
            ("description: Advises.\nTools are for others.", "all |  | true | full"),
        ] {
            assert_eq!(read(lines).unwrap(), expected, "{lines}");
        }
    }

    #[test]
    fn a_rule_that_cannot_be_read_is_never_taken_as_leave() {
        assert!(read("permission:\n  bash: denny").unwrap_err().to_string().contains("`bash` is `denny`"));
    }
}
