//! Claude Code's syntax for rules: `Tool` or `Tool(specifier)`.

use std::path::Path;

use crate::access::shell;
use crate::call::PathPattern;
use crate::config::Verdict;

/// Claude Code's tools that myco has a counterpart for.
const SHARED_TOOLS: [&str; 16] = [
    "Agent",
    "AskUserQuestion",
    "Bash",
    "Edit",
    "Glob",
    "Grep",
    "LS",
    "LSP",
    "MultiEdit",
    "Read",
    "Skill",
    "Task",
    "TodoWrite",
    "WebFetch",
    "WebSearch",
    "Write",
];
/// Its other tools. A rule about one of them has nothing to bind here, and so is not lost either.
const ABSENT_TOOLS: [&str; 14] = [
    "BashOutput",
    "EnterPlanMode",
    "EnterWorktree",
    "ExitPlanMode",
    "KillBash",
    "KillShell",
    "Monitor",
    "NotebookEdit",
    "NotebookRead",
    "PowerShell",
    "SlashCommand",
    "TaskOutput",
    "TaskStop",
    "TodoRead",
];
/// myco's tools whose names have no underscore to know them by.
const OWN_TOOLS: [&str; 5] = ["job", "manual", "mcp", "memory", "subagent"];
/// Fields that `Tool(field:value)` can name where the specifier could also be something else.
const PARAMETERS: [&str; 6] =
    ["dangerouslyDisableSandbox", "isolation", "model", "run_in_background", "subagent_type", "timeout"];

/// The calls that a rule is about.
#[derive(Debug, Clone)]
pub enum Matcher {
    /// Every call of the tools with this name, which may have wildcards.
    Tool(String),
    Command(CommandPattern),
    /// `is_read` is for `Read(…)`, as opposed to `Edit(…)`. With `from_root`, the pattern starts at the
    /// project's root and not at the working directory.
    Path {
        is_read: bool,
        pattern: PathPattern,
        from_root: bool,
    },
    Agent(String),
    Domain(String),
    /// A call of `tool` with a field of this value, both as Claude Code names them.
    Parameter {
        tool: String,
        field: String,
        value: String,
    },
    Nothing,
}

#[derive(Debug, Clone)]
pub struct CommandPattern {
    /// A command that matches any of them matches.
    wildcards: Vec<String>,
}

impl Matcher {
    /// `anchor` is what a path that begins with one slash starts from, if not the project's root.
    pub fn parse(rule: &str, verdict: Verdict, anchor: Option<&Path>) -> Result<Self, String> {
        let (name, specifier) = match rule.split_once('(') {
            Some((name, rest)) => (name.trim(), rest.strip_suffix(')').ok_or("it must end with `)`")?.trim()),
            None => (rule, "*"),
        };
        let is = |tools: &[&str]| tools.iter().any(|tool| tool.eq_ignore_ascii_case(name));
        if is(&ABSENT_TOOLS) {
            return Ok(Self::Nothing);
        }
        if !is_tool_name(name) {
            return Err("there is no tool of that name".into());
        }
        if matches!(specifier, "*" | "") {
            return Ok(Self::Tool(name.into()));
        }
        let as_parameter = |field: &str, value: &str| {
            Ok(Self::Parameter { tool: name.into(), field: field.trim().into(), value: value.trim().into() })
        };
        match specifier.split_once(':').filter(|_| verdict != Verdict::Allow) {
            // `Bash(timeout:*)` is about the program of that name.
            Some((field, value)) if PARAMETERS.contains(&field) && !(is(&["Bash"]) && value == "*") => {
                as_parameter(field, value)
            }
            _ if is(&["Bash"]) => Ok(Self::Command(CommandPattern::parse(specifier))),
            _ if is(&["Read", "Grep", "Glob", "LS"]) => Self::path(true, specifier, verdict, anchor),
            _ if is(&["Edit", "Write", "MultiEdit"]) => Self::path(false, specifier, verdict, anchor),
            _ if is(&["Agent", "Task"]) => Ok(Self::Agent(specifier.to_lowercase())),
            _ if is(&["Skill"]) => {
                as_parameter("skill", specifier.trim_end_matches(":*").trim_end_matches(" *"))
            }
            _ if is(&["WebFetch"]) => match specifier.strip_prefix("domain:") {
                Some(domain) => Ok(Self::Domain(domain.trim().trim_end_matches('.').to_lowercase())),
                None => Err("write it as WebFetch(domain:example.com)".into()),
            },
            Some((field, value)) => as_parameter(field, value),
            None => Err(format!("`{name}` takes nothing in parentheses")),
        }
    }

    /// A pattern as in `.gitignore`, with its own ways to say where it starts.
    fn path(is_read: bool, written: &str, verdict: Verdict, anchor: Option<&Path>) -> Result<Self, String> {
        if written.starts_with('!') {
            return Err("a pattern cannot begin with `!`".into());
        }
        let from_root = written.starts_with('/') && !written.starts_with("//") && anchor.is_none();
        let (mut base, rest) = if let Some(rest) = written.strip_prefix("//") {
            ("/".to_owned(), rest)
        } else if let Some(rest) = written.strip_prefix("~/").or((written == "~").then_some("")) {
            ("~".to_owned(), rest)
        } else if let Some(rest) = written.strip_prefix('/') {
            (anchor.map_or(".".into(), |dir| dir.to_string_lossy().into_owned()), rest)
        } else {
            (".".to_owned(), written)
        };
        let mut names: Vec<&str> = rest.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
        let is_whole_folder = names.last() == Some(&"**");
        if is_whole_folder {
            names.pop();
        }
        let is_relative = !written.starts_with(['/', '~']);
        let is_lone_name = matches!(names[..], [name] if name != "..");
        if is_relative && is_lone_name && !(is_whole_folder && verdict == Verdict::Allow) {
            names.insert(0, "**");
        }
        // What comes before the first wildcard joins the base, whose links the host resolves.
        let fixed = names.iter().take_while(|name| !name.contains(['*', '?', '[', '{', '\\'])).count();
        for name in names.drain(..fixed) {
            base = format!("{}/{name}", base.trim_end_matches('/'));
        }
        let glob = names.join("/");
        globset::Glob::new(&glob).map_err(|error| error.kind().to_string())?;
        Ok(Self::Path { is_read, pattern: PathPattern { base, glob }, from_root })
    }
}

impl CommandPattern {
    fn parse(written: &str) -> Self {
        // A final ` *` or `:*` stands for any arguments, or none.
        let prefix = written.strip_suffix(" *").or_else(|| written.strip_suffix(":*"));
        let command = prefix.unwrap_or(written).trim_end();
        let command = shell::respell(command).unwrap_or_else(|| command.to_owned());
        let with_arguments = prefix.map(|_| format!("{command} *"));
        Self { wildcards: [command].into_iter().chain(with_arguments).collect() }
    }

    pub fn matches(&self, command: &str) -> bool {
        self.wildcards.iter().any(|pattern| matches_wildcard(pattern, command))
    }

    pub fn is_exact(&self) -> bool {
        self.wildcards.iter().all(|pattern| !pattern.contains('*'))
    }

    /// Its first word, up to any wildcard.
    pub fn program(&self) -> &str {
        self.wildcards[0].split([' ', '*']).next().unwrap_or_default()
    }
}

/// Whether `name` can be a tool's: one of Claude Code's, or one of myco's or a server's.
pub fn is_tool_name(name: &str) -> bool {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-*.".contains(&byte));
    let mut known = SHARED_TOOLS.iter().chain(&ABSENT_TOOLS).chain(&OWN_TOOLS);
    is_plain && (name.contains(['_', '*']) || known.any(|tool| tool.eq_ignore_ascii_case(name)))
}

/// Whether all of `text` fits `pattern`, in which `*` stands for any text.
pub fn matches_wildcard(pattern: &str, text: &str) -> bool {
    let Some((first, after_first)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = after_first.rsplit_once('*').unwrap_or(("", after_first));
    let Some(mut rest) = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last)) else {
        return false;
    };
    for piece in middle.split('*') {
        match rest.split_once(piece) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fuzz;

    #[test]
    fn any_rule_is_read_or_refused_with_a_reason() {
        let pieces =
            ["*", "**", "/", "//", "~", "..", "!", ":", " *", "domain:", "model:", "[", "{", "\\", "(", "'"];
        fuzz::check(&pieces, |specifier| {
            for tool in ["Bash", "Read", "WebFetch", "Skill", "mcp__a"] {
                let outcome = Matcher::parse(&format!("{tool}({specifier})"), Verdict::Deny, None);
                assert!(
                    outcome
                        .map_or_else(|why| !why.is_empty(), |matcher| !matches!(matcher, Matcher::Nothing))
                );
            }
        });
    }

    #[test]
    fn any_pattern_matches_itself_with_its_stars_filled_in() {
        fuzz::check(&["*", "ab", "b"], |pattern| {
            assert!(
                ["", "a", "bé"]
                    .iter()
                    .all(|filling| matches_wildcard(pattern, &pattern.replace('*', filling)))
            );
        });
    }
}
