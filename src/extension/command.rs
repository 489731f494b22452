//! Slash commands written in Markdown. Only a name and a description are held; the file is read on use.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::folders::{FoundFile, Origin};
use super::page::{model_in, read_page, tidy_description};
use super::placeholders::{self, Declared};
use super::skill::Skill;
use crate::base::front_matter::{Document, Fields};
use crate::base::text;

const SUMMARY_CHARS: usize = 100;
const MAX_NAMED_ARGUMENTS: usize = 20;

/// Other agents run such commands before the model sees the prompt. In myco the model runs them, so that
/// they pass the same checks as any command.
const SHELL_NOTE: &str = "Each !`command` above stands for that command's output: run it first.";

#[derive(Serialize, Deserialize)]
pub struct MarkdownCommand {
    /// Without the slash.
    pub name: String,
    pub description: String,
    pub origin: Origin,
    source: Source,
}

#[derive(Serialize, Deserialize)]
enum Source {
    File(PathBuf),
    /// The skill of the command's name, with its file unless it is bundled.
    Skill(Option<PathBuf>),
}

/// What one use of a command asks for.
#[derive(Default)]
pub struct Invocation {
    pub prompt: String,
    /// The model for this turn, if not the one in use.
    pub model: Option<String>,
    /// Rules for what needs no question in this turn.
    pub allowed_tools: Vec<String>,
}

impl MarkdownCommand {
    pub(super) fn read(file: &FoundFile, document: &Document) -> Result<Self> {
        ensure!(!document.body.is_empty(), "it is empty; write the prompt below the front matter");
        let mut description = text::one_line(&document.summary(), SUMMARY_CHARS);
        if let Some(hint) = document.fields.text("argument-hint") {
            description += &format!(" ({hint})");
        }
        Ok(Self {
            name: file.name(),
            description: tidy_description(&description),
            origin: file.origin.clone(),
            source: Source::File(file.path.clone()),
        })
    }

    pub(super) fn of_skill(skill: &Skill) -> Self {
        Self {
            name: skill.name.clone(),
            description: text::one_line(&skill.description, SUMMARY_CHARS),
            origin: skill.origin.clone(),
            source: Source::Skill(skill.file.clone()),
        }
    }

    pub fn invoke(&self, arguments: &str) -> Result<Invocation> {
        let ask_for_skill = || format!("Load the `{}` skill and follow it.\n\n{arguments}", self.name);
        let (Source::File(path) | Source::Skill(Some(path))) = &self.source else {
            return Ok(Invocation { prompt: ask_for_skill().trim().into(), ..Invocation::default() });
        };
        let page = read_page(path)?;
        let Document { fields, body } = Document::parse(&page).with_context(|| path.display().to_string())?;
        let prompt = match self.source {
            Source::Skill(_) => ask_for_skill().trim().into(),
            Source::File(_) => {
                let template = self.origin.fill_variables(body);
                placeholders::fill(&template, arguments, &declared_arguments(&fields)) + &shell_note(body)
            }
        };
        let allowed_tools = fields.get("allowed-tools").map(|rules| rules.list()).unwrap_or_default();
        Ok(Invocation { prompt, model: model_in(&fields), allowed_tools })
    }
}

pub(super) fn declared_arguments(fields: &Fields) -> Declared {
    let hint = fields.text("argument-hint").unwrap_or_default();
    let bracketed = hint.matches(['[', '<']).count();
    let mut names = fields.get("arguments").map(|names| names.list()).unwrap_or_default();
    // Other tools describe each argument in a table under this key, which names no placeholder.
    if names.len() > MAX_NAMED_ARGUMENTS || names.iter().any(|name| name.contains(':')) {
        names.clear();
    }
    Declared { names, hinted: if bracketed > 0 { bracketed } else { hint.split_whitespace().count() } }
}

/// What is to follow `text` if that quotes commands to be run, and otherwise nothing.
pub(super) fn shell_note(text: &str) -> String {
    let has_commands = text.split_whitespace().any(|word| word.starts_with("!`"));
    if has_commands { format!("\n\n{SHELL_NOTE}") } else { String::new() }
}
