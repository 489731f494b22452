//! One config file: its keys checked one at a time, and what follows when access settings are unreadable.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::document::{Document, Entry, Problem, dotted};
use super::{Settings, environment, foreign};
use crate::base::{Site, files, text};

pub const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_WARNINGS: usize = 10;
/// Keeps every duration within what a clock can add.
const MAX_NUMBER: f64 = 1e9;
const ABOVE_ZERO: [&str; 8] = [
    "context_window",
    "heartbeat_secs",
    "max_concurrent",
    "max_output_tokens",
    "startup_timeout_secs",
    "stream_idle_secs",
    "timeout_minutes",
    "timeout_secs",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Toml,
    Myrios,
    McpJson,
    OpenCode,
}

#[derive(Default)]
pub struct Layer {
    pub file: PathBuf,
    /// Each fits [`Settings`].
    pub entries: Vec<Entry>,
    /// `hosts.NAME.access = "read-only"` for each host whose table has a bad key.
    pub fallbacks: Vec<Entry>,
    /// It may hold access settings, for hosts unknown, that could not be read.
    pub hides_access: bool,
    pub warnings: Vec<String>,
}

impl Layer {
    /// `None` if there is no such file.
    pub fn read(file: &Path, format: Format, site: &Site) -> Option<Self> {
        match files::read_text(file, MAX_FILE_BYTES) {
            Ok(source) => Some(Self::parse(file, &source?, format, site)),
            Err(error) => Some(Self::unreadable(format!("{error:#}"), format)),
        }
    }

    pub fn unreadable(warning: String, format: Format) -> Self {
        Self { hides_access: format == Format::Toml, warnings: vec![warning], ..Self::default() }
    }

    fn parse(file: &Path, source: &str, format: Format, site: &Site) -> Self {
        let document = if format == Format::Toml { Document::toml(source) } else { Document::json(source) };
        let mut problems = document.errors;
        let is_ours = matches!(format, Format::Toml | Format::Myrios);
        let hides_access = is_ours && !problems.is_empty() && speaks_of_access(source);
        let mut layer = Self { file: file.into(), hides_access, ..Self::default() };
        let mut reported = BTreeSet::new();
        for entry in document.entries.into_iter().flat_map(|entry| format.translate(entry)) {
            let Err(flaw) = check(&entry) else {
                layer.entries.push(entry);
                continue;
            };
            let outcome = layer.give_up(&entry);
            let key = Entry { path: entry.path[..flaw.depth].into(), ..entry };
            if reported.insert(dotted(&key.path)) {
                problems.push(key.problem(format!("{}; {outcome}", flaw.cause)));
            }
        }
        problems.sort_by_key(|problem| problem.line);
        layer.warnings = warnings(&site.show(file), &problems);
        layer
    }

    /// Notes what the loss of `entry` means for access, and says so.
    fn give_up(&mut self, entry: &Entry) -> &'static str {
        match entry.names()[..] {
            ["hosts", _, "cwd" | "myco_path"] => {}
            ["hosts", host] | ["hosts", host, _] if host != "access" && is_glob(host) => {
                self.fallbacks.push(entry.renamed(&["hosts", host, "access"], "read-only"));
                return "without a readable access setting that host is read-only";
            }
            ["hosts", ..] => self.hides_access = true,
            ref names => self.hides_access |= names.iter().any(|name| name.eq_ignore_ascii_case("access")),
        }
        "ignored"
    }
}

impl Format {
    fn translate(self, entry: Entry) -> Vec<Entry> {
        match self {
            Self::McpJson => foreign::from_mcp_json(entry),
            Self::OpenCode => foreign::from_opencode(entry),
            Self::Toml | Self::Myrios if entry.path[0] == "$schema" => Vec::new(),
            Self::Toml | Self::Myrios => vec![entry],
        }
    }
}

pub fn warnings(file: &str, problems: &[Problem]) -> Vec<String> {
    let shown = problems.iter().take(MAX_WARNINGS);
    let shown = shown.map(|Problem { line, text }| format!("{file}:{line}: {}", text::one_line(text, 300)));
    let rest = problems.len().checked_sub(MAX_WARNINGS).filter(|rest| *rest > 0);
    shown.chain(rest.map(|rest| format!("{file}: and {}", text::count(rest, "more problem")))).collect()
}

struct Flaw {
    /// How many names of the key's path lead to it.
    depth: usize,
    cause: String,
}

fn check(entry: &Entry) -> Result<(), Flaw> {
    let flaw = |cause: &str| Err(Flaw { depth: entry.path.len(), cause: cause.into() });
    let alone = entry.path.iter().rev().fold(entry.value.clone(), |value, name| json!({name: value}));
    let mut unknown = None;
    let parsed = serde_ignored::deserialize::<_, _, Settings>(alone, |path| unknown = Some(depth(&path)));
    if let Err(error) = parsed {
        return flaw(&in_plain_words(&error.to_string()));
    }
    if let Some(depth) = unknown {
        let depth = depth.min(entry.path.len());
        return Err(Flaw { depth, cause: "unknown key (myco --help config lists them)".into() });
    }
    match (&entry.names()[..], &entry.value) {
        (["hosts", host, ..], _) if !is_glob(host) => flaw("not a host name or a glob"),
        // serde would read a list as a table's values in order.
        ([.., name], Value::Array(_)) if !is_list(name) => flaw("expected a table, not a list"),
        ([.., "api_key_env"], Value::String(name)) if !environment::is_name(name) => {
            flaw("expected the name of a variable, not the key itself")
        }
        ([.., name], Value::Number(number)) => match number.as_f64().unwrap_or(f64::MAX) {
            ..=0.0 if ABOVE_ZERO.contains(name) => flaw("expected a number above 0"),
            0.0..=MAX_NUMBER => Ok(()),
            _ => flaw("expected a number from 0 to 1000000000"),
        },
        _ => Ok(()),
    }
}

fn depth(path: &serde_ignored::Path) -> usize {
    use serde_ignored::Path::{Map, NewtypeStruct, NewtypeVariant, Root, Seq, Some};
    match path {
        Root => 0,
        Map { parent, .. } => depth(parent) + 1,
        Seq { parent, .. } | Some { parent } | NewtypeStruct { parent } | NewtypeVariant { parent } => {
            depth(parent)
        }
    }
}

fn in_plain_words(error: &str) -> String {
    let Some((found, expected)) = error.rsplit_once(", expected ") else { return error.into() };
    let expected = match expected {
        "f64" => "a number",
        "u64" | "usize" => "a whole number, 0 or more",
        "a boolean" => "true or false",
        "a sequence" => "a list in [ ]",
        "string or map" => "a string",
        table if table == "a map" || table.starts_with("struct ") => "a table",
        other => other,
    };
    // A value of the wrong type may be a secret, and is not repeated.
    match found.strip_prefix("unknown variant ") {
        Some(word) => format!("expected {expected}, not {word}"),
        None => format!("expected {expected}"),
    }
}

fn is_list(name: &str) -> bool {
    name.starts_with("disabled_") || ["agents", "args", "extensions", "pass_env"].contains(&name)
}

fn is_glob(pattern: &str) -> bool {
    globset::Glob::new(pattern).is_ok()
}

fn speaks_of_access(source: &str) -> bool {
    let is_comment = |line: &&str| line.starts_with('#') || line.starts_with("//");
    let mut lines = source.lines().map(str::trim).filter(|line| !is_comment(line)).map(str::to_lowercase);
    lines.any(|line| line.contains("access") || line.contains("hosts"))
}
