//! What users add as Markdown: skills, slash commands and agents, whichever tool they wrote them for.

mod agent;
pub mod bundled;
mod command;
mod folders;
mod front_matter;
mod skill;
mod skill_tool;
mod toolset;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

pub use agent::{MarkdownAgent, Post};
pub use command::MarkdownCommand;
use folders::{Folders, Found, Kind};
use front_matter::Document;
use skill::Skill;
use skill_tool::SkillTool;

use crate::base::{Site, files, text};
use crate::config::Config;
use crate::tool::Tool;

const MAX_FILE_BYTES: u64 = 256 * 1024;
const MAX_NAME_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 1024;

pub struct Library {
    /// Files that were left out, and why.
    pub warnings: Vec<String>,
    pub agents: Vec<MarkdownAgent>,
    /// With a command for each skill.
    pub commands: Vec<MarkdownCommand>,
    skills: Arc<[Skill]>,
    skipped_commands: Vec<Skipped>,
    disabled_skills: Vec<Skill>,
    site: Site,
}

/// A command or skill whose file cannot be used.
struct Skipped {
    name: String,
    why: String,
}

impl Library {
    pub fn load(config: &Config) -> Self {
        let (site, settings) = (&config.site, &config.settings);
        let (folders, warnings) = (Folders::new(config), bundled::refresh(site));
        let mut reader = Reader { folders, site, warnings, skipped_commands: Vec::new() };

        let mut skills = reader.read_all(Kind::Skills, Skill::read);
        skills.extend(bundled::SKILLS.iter().map(Skill::from));
        keep_first(&mut skills, |skill| &skill.name);
        let (disabled_skills, skills): (Vec<_>, Vec<_>) =
            skills.into_iter().partition(|skill| settings.disabled_skills.iter().any(|name| skill.is(name)));

        let mut commands = reader.read_all(Kind::Commands, MarkdownCommand::read);
        commands.extend(skills.iter().filter(|skill| skill.is_command).map(MarkdownCommand::from));
        keep_first(&mut commands, |command| &command.name);

        let servers: Vec<&str> = settings.mcp.keys().map(String::as_str).collect();
        let mut agents =
            reader.read_all(Kind::Agents, |found, text| MarkdownAgent::read(found, text, &servers));
        keep_first(&mut agents, |agent| &agent.name);

        let Reader { warnings, skipped_commands, .. } = reader;
        let (skills, site) = (skills.into(), site.clone());
        Self { warnings, agents, commands, skills, skipped_commands, disabled_skills, site }
    }

    /// Why the file that would have made `command` was left out.
    pub fn why_skipped(&self, command: &str) -> Option<&str> {
        let skipped = self.skipped_commands.iter().find(|skipped| skipped.name == command.to_lowercase());
        skipped.map(|skipped| skipped.why.as_str())
    }

    pub fn skill_tool(&self) -> Option<Arc<dyn Tool>> {
        (!self.skills.is_empty()).then(|| Arc::new(SkillTool::new(self.skills.clone())) as _)
    }

    pub fn skill_count(&self) -> usize {
        self.skills.len()
    }

    pub fn skills_report(&self) -> String {
        let enabled = self.skills.iter().map(|skill| {
            let remark = skill.remark.as_ref().map(|remark| format!(" *{remark}*")).unwrap_or_default();
            let about = text::one_line(&skill.description, 160);
            format!("- **{}** ({}): {about}{remark}\n", skill.name, skill.origin(&self.site))
        });
        let disabled = self
            .disabled_skills
            .iter()
            .map(|skill| format!("- **{}**: turned off by `disabled_skills`\n", skill.name));
        let hint = "\nThe model loads a skill when a task calls for it; `/NAME` asks for one outright.\n";
        enabled.chain(disabled).chain([hint.to_owned()]).collect()
    }
}

struct Reader<'a> {
    folders: Folders,
    site: &'a Site,
    warnings: Vec<String>,
    skipped_commands: Vec<Skipped>,
}

impl Reader<'_> {
    /// Every file of one kind, nearest first. One that cannot be used becomes a warning.
    fn read_all<T>(&mut self, kind: Kind, read: impl Fn(&Found, &Document) -> Result<T>) -> Vec<T> {
        let mut items = Vec::new();
        for found in self.folders.find(kind, &mut self.warnings) {
            let item = read_page(&found.path).and_then(|text| {
                let shown = || self.site.show(&found.path);
                let text = text.with_context(|| format!("{} links to nothing", shown()))?;
                Document::parse(&text).and_then(|document| read(&found, &document)).with_context(shown)
            });
            match item {
                Ok(item) => items.push(item),
                Err(error) => {
                    self.warnings.push(format!("skipped {}: {error:#}", kind.noun()));
                    if kind != Kind::Agents {
                        let name = tidy_name(&found.name).to_lowercase();
                        self.skipped_commands.push(Skipped { name, why: format!("{error:#}") });
                    }
                }
            }
        }
        items
    }
}

/// Without control characters, which would hide a key from myco and text from whoever reviews the file.
fn read_page(path: &Path) -> Result<Option<String>> {
    // Links are how these files are shared, but one in a cloned repository must not fetch ~/.netrc.
    let is_other = |real: PathBuf| real.extension().is_none_or(|ending| !ending.eq_ignore_ascii_case("md"));
    ensure!(
        !path.canonicalize().is_ok_and(is_other),
        "{} links to a file that is not Markdown",
        path.display()
    );
    let is_stray = |byte: u8| byte.is_ascii_control() && !matches!(byte, b'\n' | b'\t');
    let clean = |page: String| if page.bytes().any(is_stray) { text::plain(&page) } else { page };
    Ok(files::read_text(path, MAX_FILE_BYTES)?.map(clean))
}

fn keep_first<T>(items: &mut Vec<T>, name: impl Fn(&T) -> &str) {
    let mut seen = HashSet::new();
    items.retain(|item| seen.insert(name(item).to_lowercase()));
}

/// A name that can be typed as one word.
fn tidy_name(name: &str) -> String {
    text::one_line(&text::plain(name), MAX_NAME_CHARS).replace(' ', "-")
}

fn tidy_description(description: &str) -> String {
    text::one_line(&text::plain(description), MAX_DESCRIPTION_CHARS)
}
