//! One target of one call on one host, in the terms that rules are written in.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use super::syntax::{Matcher, matches_wildcard};
use crate::access::Visit;
use crate::access::shell::{Line, Part};
use crate::call::{Call, Effect, LOCAL, PathPattern, Plan, Subject, forms_of, without_sudo};

/// What is written here can run later, or loosen the rules, so no rule waives the question about it.
const PROTECTED_NAMES: [&str; 20] = [
    ".bash_login",
    ".bash_profile",
    ".bashrc",
    ".claude",
    ".codex",
    ".git",
    ".gitconfig",
    ".gitmodules",
    ".mcp.json",
    ".myco",
    ".opencode",
    ".profile",
    ".ssh",
    ".zlogin",
    ".zprofile",
    ".zshenv",
    ".zshrc",
    "config.fish",
    "opencode.json",
    "opencode.jsonc",
];

pub struct Case<'a> {
    pub plan: &'a Plan,
    pub visit: &'a Visit<'a>,
    pub call: &'a Call,
    /// Parsed when a rule first needs it.
    line: OnceCell<Line>,
}

/// One thing that a call does. A deny or ask rule needs to match one of them; allow rules must cover all.
pub enum Act<'a> {
    /// The call as such.
    Call,
    /// A command that the line may run, as deny rules see it.
    Runs(&'a str),
    /// A command of a plain line, as allow rules see it.
    RunsPart(&'a Part),
    /// `forms` are the file's path as written and as its links lead.
    Touches { forms: Vec<PathBuf>, is_write: bool },
}

impl<'a> Case<'a> {
    pub fn new(plan: &'a Plan, visit: &'a Visit<'a>, call: &'a Call) -> Self {
        Self { plan, visit, call, line: OnceCell::new() }
    }

    pub fn subject(&self) -> &Subject {
        &self.visit.target.subject
    }

    /// The machines that the call's shell line logs in to.
    pub fn machines(&self) -> Vec<String> {
        self.line().map(|(_, line)| line.machines.clone()).unwrap_or_default()
    }

    /// The shell line, with its text, if the call has one.
    pub(super) fn line(&self) -> Option<(&str, &Line)> {
        let Subject::Command { line, stdin, .. } = self.subject() else { return None };
        Some((line.trim(), self.line.get_or_init(|| Line::read(line, stdin.as_deref()))))
    }

    /// All that the call may do.
    pub(super) fn acts(&self) -> Vec<Act<'_>> {
        if let Some((text, line)) = self.line() {
            // The whole line is there for rules such as `Bash(curl * | sh)`.
            let whole = (line.commands.len() != 1).then_some(text);
            let mut acts: Vec<_> =
                line.commands.iter().map(String::as_str).chain(whole).map(Act::Runs).collect();
            // `cat .env*` reads `.env`.
            acts.extend(line.reads.iter().map(|file| self.touches(file.trim_end_matches('*'), false)));
            acts.extend(line.writes.iter().map(|file| self.touches(file.trim_end_matches('*'), true)));
            return acts;
        }
        let is_write = self.visit.target.effect == Effect::Write;
        match self.subject().paths() {
            [] => vec![Act::Call],
            paths => paths.iter().map(|path| self.touches(path, is_write)).collect(),
        }
    }

    pub(super) fn touches(&self, file: &str, is_write: bool) -> Act<'_> {
        let path = match self.subject() {
            Subject::Command { cwd: Some(cwd), .. } if !file.starts_with('~') => Path::new(cwd).join(file),
            _ => file.into(),
        };
        Act::Touches { forms: forms_of(&path, &self.visit.site, self.is_here()), is_write }
    }

    /// Whether `matcher` is about `act` in the widest sense, as a deny or ask rule is.
    pub(super) fn may_match(&self, matcher: &Matcher, act: &Act) -> bool {
        match (matcher, act) {
            (Matcher::Command(pattern), Act::Runs(command)) => pattern.matches(command),
            // A file that may not be read may not be edited either.
            (Matcher::Path { is_read, pattern, from_root }, Act::Touches { forms, is_write }) => {
                (*is_read || *is_write) && self.count_matching(pattern, *from_root, forms) > 0
            }
            (Matcher::Tool(name), _) => {
                let is_any_edit = name.eq_ignore_ascii_case("Edit") && self.is_named("Write");
                is_any_edit || self.is_named(name)
            }
            _ => self.matches_call(matcher),
        }
    }

    /// Whether `matcher` is about all of `act`, as an allow rule must be.
    pub(super) fn surely_matches(&self, matcher: &Matcher, act: &Act) -> bool {
        match (matcher, act) {
            (Matcher::Command(pattern), Act::RunsPart(part)) => {
                (pattern.is_exact() || !part.is_open_ended)
                    && part.spellings.iter().any(|it| pattern.matches(it))
            }
            (Matcher::Command(pattern), Act::Runs(command)) => pattern.matches(command),
            (Matcher::Path { is_read, pattern, from_root }, Act::Touches { forms, is_write }) => {
                is_read != is_write && self.count_matching(pattern, *from_root, forms) == forms.len()
            }
            // A redirection is judged as an edit.
            (Matcher::Tool(name), Act::Touches { is_write: true, .. }) if self.line().is_some() => {
                self.is_named(name) || ["Edit", "Write"].iter().any(|it| it.eq_ignore_ascii_case(name))
            }
            (Matcher::Tool(name), _) => self.is_named(name),
            _ => self.matches_call(matcher),
        }
    }

    pub(super) fn is_protected(&self, act: &Act) -> bool {
        let Act::Touches { forms, is_write: true } = act else { return false };
        // A working directory may itself lie within such a folder, as a worktree does.
        let mut below = forms.iter().map(|form| form.strip_prefix(&self.visit.site.cwd).unwrap_or(form));
        below.any(|path| {
            path.iter().any(|name| PROTECTED_NAMES.iter().any(|it| name.eq_ignore_ascii_case(it)))
        })
    }

    /// `pattern` as this host is to read it. A remote has no project root but its working directory.
    pub(super) fn placed(&self, pattern: &PathPattern, from_root: bool) -> PathPattern {
        if !from_root || !self.is_here() {
            return pattern.clone();
        }
        let base = self.visit.site.project_root().join(&pattern.base).to_string_lossy().into_owned();
        PathPattern { base, ..pattern.clone() }
    }

    fn is_here(&self) -> bool {
        without_sudo(&self.visit.host) == LOCAL
    }

    fn count_matching(&self, pattern: &PathPattern, from_root: bool, forms: &[PathBuf]) -> usize {
        let Ok(matcher) = self.placed(pattern, from_root).matcher(&self.visit.site, self.is_here()) else {
            return 0;
        };
        forms.iter().filter(|form| matcher.matches(form)).count()
    }

    /// For the matchers that look at the call as a whole.
    fn matches_call(&self, matcher: &Matcher) -> bool {
        match (matcher, self.subject()) {
            (Matcher::Agent(pattern), Subject::Agent(role)) => {
                let role = role.to_lowercase();
                matches_wildcard(pattern, &role) || pattern == "general-purpose" && role == "general"
            }
            (Matcher::Domain(pattern), Subject::Url(url)) => matches_wildcard(pattern, &domain_of(url)),
            (Matcher::Parameter { tool, field, value }, _) if self.is_named(tool) => {
                let given = self.plan.known_as.as_ref().and_then(|known| known.input.get(field));
                given.is_some_and(|given| {
                    matches_wildcard(value, &given.as_str().map_or_else(|| given.to_string(), String::from))
                })
            }
            _ => false,
        }
    }

    /// Whether the call goes by a name that fits `pattern`: its tool's own, or Claude Code's for what it does.
    fn is_named(&self, pattern: &str) -> bool {
        let known_as = self.plan.known_as.as_ref().map(|known| known.name.as_str());
        let mut names: Vec<String> =
            [self.plan.name.as_str()].into_iter().chain(known_as).map(String::from).collect();
        let by_subject: &[&str] = match (self.subject(), self.visit.target.effect) {
            (Subject::Command { .. }, _) => &["Bash"],
            (Subject::Paths(_) | Subject::Tree(_), Effect::Write) => match known_as {
                Some("Write") => &[],
                Some("Edit" | "MultiEdit") => &["Edit", "MultiEdit"],
                _ => &["Edit", "MultiEdit", "Write"],
            },
            (Subject::Paths(_), _) => &["Read"],
            (Subject::Agent(_), _) => &["Agent", "Task"],
            (Subject::Url(_), _) => &["WebFetch"],
            (Subject::Mcp { server, tool }, _) => {
                let server = format!("mcp__{}", server.replace('.', "_"));
                names.push(format!("{server}__{}", tool.as_deref().unwrap_or_default().replace('.', "_")));
                names.push(server);
                &[]
            }
            _ => &[],
        };
        names.extend(by_subject.iter().map(|name| name.to_string()));
        let pattern = match pattern.to_lowercase().replace('.', "_").as_str() {
            // The built-in server that searches the web.
            "websearch" => "mcp__exa".to_owned(),
            "ls" => "glob".to_owned(),
            "lsp" => "find_symbols".to_owned(),
            other => other.to_owned(),
        };
        names.iter().any(|name| matches_wildcard(&pattern, &name.to_lowercase()))
    }
}

fn domain_of(url: &str) -> String {
    let address = url.split_once("://").map_or(url, |(_, address)| address);
    let authority = address.split(['/', '?', '#']).next().unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default().split(':').next().unwrap_or_default();
    host.trim().trim_end_matches('.').to_lowercase()
}
