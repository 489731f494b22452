//! What users add as Markdown: skills, slash commands and agents, whichever tool they wrote them for.

mod agent;
pub mod bundled;
mod command;
mod contents;
mod folders;
mod page;
mod placeholders;
mod skill;
mod skill_tool;
mod toolset;

use std::collections::HashSet;
use std::sync::Arc;

pub use agent::{Availability, MarkdownAgent};
pub use command::{Invocation, MarkdownCommand};
use contents::{Contents, SkippedFile};
use folders::Kind;
pub use folders::Origin;
pub use placeholders::split_words;
use skill::Skill;
use skill_tool::SkillTool;
pub use toolset::Toolset;

use crate::base::text;
use crate::config::Config;
use crate::tool::Tool;

pub struct Library {
    /// Files that were left out, and why.
    pub warnings: Vec<String>,
    pub agents: Vec<MarkdownAgent>,
    /// With a command for each skill.
    pub commands: Vec<MarkdownCommand>,
    skills: Vec<Skill>,
    disabled_skills: Vec<Skill>,
    skipped: Vec<SkippedFile>,
    config: Arc<Config>,
}

impl Library {
    pub fn load(config: &Arc<Config>) -> Self {
        let mut warnings = bundled::refresh(&config.site);
        let contents = if config.bare { Contents::default() } else { Contents::read(config) };
        let Contents { mut skills, mut commands, mut agents, skipped, warnings: of_folders } = contents;
        warnings.extend(of_folders);
        warnings.extend(skipped.iter().map(|file| format!("skipped {}: {}", file.kind.noun(), file.reason)));

        if !config.bare {
            skills.extend(bundled::SKILLS.iter().map(Skill::bundled));
            let names: Vec<&str> = skills.iter().map(|skill| skill.name.as_str()).collect();
            warnings.extend(config.unknown_disabled("disabled_skills", &names));
        }
        keep_first_of_each_name(&mut skills, |skill| &skill.name);
        let is_disabled =
            |skill: &Skill| config.settings.disabled_skills.iter().any(|name| skill.is_named(name));
        let (disabled_skills, skills): (Vec<_>, Vec<_>) = skills.into_iter().partition(is_disabled);

        commands.extend(skills.iter().filter(|skill| skill.is_command).map(MarkdownCommand::of_skill));
        keep_first_of_each_name(&mut commands, |command| &command.name);
        keep_first_of_each_name(&mut agents, |agent| &agent.name);
        Self { warnings, agents, commands, skills, disabled_skills, skipped, config: config.clone() }
    }

    pub fn command(&self, name: &str) -> Option<&MarkdownCommand> {
        find_by_name(&self.commands, name, |command| &command.name)
    }

    /// Why the file that would have made this command or skill was left out.
    pub fn why_skipped(&self, name: &str) -> Option<&str> {
        let mut files = self.skipped.iter().filter(|file| file.kind != Kind::Agent);
        files.find(|file| file.name.to_lowercase() == name.to_lowercase()).map(|file| file.reason.as_str())
    }

    pub fn skill_tool(&self) -> Option<Arc<dyn Tool>> {
        if self.skills.is_empty() {
            return None;
        }
        Some(Arc::new(SkillTool::new(self.skills.clone(), self.config.clone())))
    }

    pub fn skill_count(&self) -> usize {
        self.skills.len()
    }

    pub fn skills_report(&self) -> String {
        let mut report = String::new();
        for skill in &self.skills {
            let about = text::one_line(&skill.description, 160);
            report += &format!("- **{}** ({}): {about}", skill.name, skill.location(&self.config.site));
            if let Some(remark) = &skill.remark {
                report += &format!(" *{remark}*");
            }
            report.push('\n');
        }
        for skill in &self.disabled_skills {
            report += &format!("- **{}**: turned off by `disabled_skills`\n", skill.name);
        }
        report + "\nThe model loads a skill when a task calls for it; `/NAME` asks for one outright.\n"
    }
}

fn keep_first_of_each_name<T>(items: &mut Vec<T>, name_of: impl Fn(&T) -> &str) {
    let mut seen = HashSet::new();
    items.retain(|item| seen.insert(name_of(item).to_lowercase()));
}

/// The item of that name. `PLUGIN:NAME` also answers to `NAME`, as long as no other item does.
fn find_by_name<'a, T>(items: &'a [T], name: &str, name_of: impl Fn(&T) -> &str) -> Option<&'a T> {
    let name = page::tidy_name(name).to_lowercase();
    if let Some(item) = items.iter().find(|item| name_of(item).to_lowercase() == name) {
        return Some(item);
    }
    let ending = format!(":{name}");
    let mut candidates = items.iter().filter(|item| name_of(item).to_lowercase().ends_with(&ending));
    let first = candidates.next();
    if candidates.next().is_some() { None } else { first }
}
