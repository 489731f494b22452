//! One config file: its good settings, and what follows from the bad ones.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::check::{self, Flaw};
use super::document::{Document, Problem, Setting, dotted};
use super::losses::Loss;
use super::{foreign, foreign_guards};
use crate::base::{Site, files, text};

pub const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_WARNINGS: usize = 10;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Format {
    /// myco's `config.toml`.
    #[default]
    Toml,
    /// `myrios.json`, which has myco's keys.
    Myrios,
    /// Claude Code's `.mcp.json`.
    McpJson,
    /// OpenCode's `opencode.json`.
    OpenCode,
    /// Codex's `config.toml`.
    Codex,
    /// Claude Code's `settings.json`, or Codex's `hooks.json`.
    ClaudeSettings,
}

#[derive(Default)]
pub struct Layer {
    pub file: PathBuf,
    pub format: Format,
    /// What a rule's path that begins with one slash starts from, if not the project's root.
    pub anchor: Option<PathBuf>,
    /// Each has passed [`check::check`].
    pub settings: Vec<Setting>,
    /// `hosts.NAME.access = "read-only"` for each host whose table has a bad key.
    pub fallbacks: Vec<Setting>,
    /// A project's limits on hosts. They come on top of the user's settings, and override none of them.
    pub host_limits: Vec<Setting>,
    /// The other settings of myco's own that could not be read.
    pub losses: Vec<Loss>,
    pub warnings: Vec<String>,
}

impl Layer {
    /// `None` if there is no such file.
    pub fn read(file: &Path, format: Format, site: &Site) -> Option<Self> {
        match files::read_text(file, MAX_FILE_BYTES) {
            Ok(source) => Some(Self::parse(file, &source?, format, site)),
            Err(error) => Some(Self::unreadable(file, format, format!("{error:#}"))),
        }
    }

    pub fn unreadable(file: &Path, format: Format, warning: String) -> Self {
        let losses = if format == Format::Toml { Loss::of_everything() } else { Vec::new() };
        Self { file: file.into(), format, losses, warnings: vec![warning], ..Self::default() }
    }

    pub fn parse(file: &Path, source: &str, format: Format, site: &Site) -> Self {
        let is_toml = matches!(format, Format::Toml | Format::Codex);
        let document = if is_toml { Document::toml(source) } else { Document::json(source) };
        let mut layer = Self { file: file.into(), format, ..Self::default() };
        let mut problems = document.problems;
        layer.losses = document.losses;

        let mut reported = BTreeSet::new();
        for setting in format.translate(document.settings, &mut problems) {
            let Err(Flaw { depth, cause }) = check::check(&setting) else {
                layer.settings.push(setting);
                continue;
            };
            let outcome = layer.give_up(&setting);
            let flawed = Setting { path: setting.path[..depth].into(), ..setting };
            if reported.insert(dotted(&flawed.path)) {
                problems.push(flawed.problem(format!("{cause}; {outcome}")));
            }
        }
        if !format.has_own_keys() {
            // Another agent's file chooses neither myco's model nor a host's level.
            layer.losses.clear();
        }
        problems.sort_by_key(|problem| problem.line);
        layer.warnings = warnings(&site.show(file), &problems);
        layer
    }

    pub fn sets(&self, path: &[&str]) -> bool {
        self.settings.iter().any(|setting| setting.path == path)
    }

    /// Notes what the loss of `setting` means. Returns that in words.
    fn give_up(&mut self, setting: &Setting) -> &'static str {
        match setting.names()[..] {
            ["hosts", _, "cwd" | "myco_path"] => "ignored",
            ["hosts", host] | ["hosts", host, _] if host != "access" && check::is_glob(host) => {
                self.fallbacks.push(setting.renamed(&["hosts", host, "access"], "read-only"));
                "without a readable access setting that host is read-only"
            }
            _ => {
                self.losses.push(Loss::of_key(setting.line(), &setting.path));
                "ignored"
            }
        }
    }
}

impl Format {
    pub fn has_own_keys(self) -> bool {
        matches!(self, Self::Toml | Self::Myrios)
    }

    /// The settings of myco's that those of a file stand for.
    fn translate(self, settings: Vec<Setting>, problems: &mut Vec<Problem>) -> Vec<Setting> {
        let mut own = Vec::new();
        if self == Self::OpenCode {
            own = foreign_guards::from_opencode(&settings, problems);
        }
        for setting in settings {
            own.extend(match self {
                Self::McpJson => foreign::from_mcp_json(setting),
                Self::OpenCode => foreign::from_opencode(setting),
                Self::Codex if setting.path[0] == "hooks" => {
                    foreign_guards::from_claude_settings(setting, problems)
                }
                Self::Codex => foreign::from_codex(setting),
                Self::ClaudeSettings => foreign_guards::from_claude_settings(setting, problems),
                Self::Toml | Self::Myrios if setting.path[0] == "$schema" => Vec::new(),
                Self::Toml | Self::Myrios => vec![setting],
            });
        }
        own
    }
}

/// A line for each of the first few `problems` of `file`.
pub fn warnings(file: &str, problems: &[Problem]) -> Vec<String> {
    let mut lines = Vec::new();
    for Problem { line, text } in problems.iter().take(MAX_WARNINGS) {
        lines.push(format!("{file}:{line}: {}", text::one_line(text, 300)));
    }
    if problems.len() > MAX_WARNINGS {
        lines.push(format!("{file}: and {}", text::count(problems.len() - MAX_WARNINGS, "more problem")));
    }
    lines
}
