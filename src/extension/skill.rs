//! A skill in the Agent Skills format. Only its name and description are held; the rest is read on use.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::bundled::{self, BundledSkill};
use super::command::{declared_arguments, shell_note};
use super::folders::{FoundFile, Origin};
use super::page::{read_page, tidy_description, tidy_name};
use super::placeholders;
use crate::base::Site;
use crate::base::front_matter::Document;

#[derive(Clone, Serialize, Deserialize)]
pub struct Skill {
    pub name: String,
    pub description: String,
    /// Whether the model is told of it. One that is not waits for the user to name it.
    pub is_listed: bool,
    /// Whether `/name` asks for it.
    pub is_command: bool,
    /// A departure from the format that does no harm here.
    pub remark: Option<String>,
    pub origin: Origin,
    /// `None` for a skill that is read from the binary.
    pub file: Option<PathBuf>,
}

impl Skill {
    pub fn read(file: &FoundFile, document: &Document) -> Result<Self> {
        let fields = &document.fields;
        let description = fields
            .text("description")
            .context("it has no description; add `description: what it is for` between two lines of ---")?;
        let written_name = fields.text("name").unwrap_or_else(|| file.stem.clone());
        Ok(Self {
            name: file.name_given_in(fields),
            description: tidy_description(&description),
            is_listed: fields.flag("disable-model-invocation") != Some(true),
            is_command: fields.flag("user-invocable") != Some(false),
            remark: remark_on(&written_name, &file.stem),
            origin: file.origin.clone(),
            file: Some(file.path.clone()),
        })
    }

    pub fn bundled(skill: &BundledSkill) -> Self {
        Self {
            name: skill.name.into(),
            description: Document::parse(skill.text).map(|document| document.summary()).unwrap_or_default(),
            is_listed: true,
            is_command: true,
            remark: None,
            origin: Origin::User,
            file: None,
        }
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(&tidy_name(name))
    }

    /// Where it comes from, as Markdown.
    pub fn location(&self, site: &Site) -> String {
        match &self.file {
            Some(path) => format!("`{}`", site.show(path)),
            None => "bundled".into(),
        }
    }

    /// What the model is given, from the file as it is now.
    pub fn instructions(&self) -> Result<String> {
        let heading = format!("Skill: {}", self.name);
        let Some(path) = &self.file else {
            let skill = bundled::SKILLS.iter().find(|skill| skill.name == self.name);
            let text = skill.context("it is not among the bundled skills")?.text;
            return Ok(format!("{heading}\n\n{}", Document::parse(text)?.body));
        };
        let page = read_page(path)?;
        let document = Document::parse(&page).with_context(|| path.display().to_string())?;
        let folder = path.parent().unwrap_or(path).to_string_lossy();
        let body = self.origin.fill_variables(document.body).replace("${CLAUDE_SKILL_DIR}", &folder);

        let mut preface = format!("Its relative paths start at {folder} on the local host.");
        if let Some(explanation) = placeholders::explain(&body, &declared_arguments(&document.fields)) {
            preface += &format!(" {explanation}");
        }
        Ok(format!("{heading}\n{preface}\n\n{body}{}", shell_note(&body)))
    }
}

fn remark_on(name: &str, folder: &str) -> Option<String> {
    let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_lowercase() || c.is_numeric());
    if !name.split('-').all(is_word) {
        return Some("Other tools want a name of lowercase letters, digits and single hyphens.".into());
    }
    (name != folder).then(|| "Other tools want its name and its folder's to match.".into())
}
