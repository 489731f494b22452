//! A skill in the Agent Skills format. Only its name and description are held; the rest is read on use.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::bundled::Bundled;
use super::command::shell_note;
use super::folders::Found;
use super::front_matter::Document;
use super::{read_page, tidy_description, tidy_name};
use crate::base::Site;

pub struct Skill {
    pub name: String,
    pub description: String,
    /// Whether the model is told of it. One that is not waits for the user to name it.
    pub is_listed: bool,
    /// Whether `/name` asks for it.
    pub is_command: bool,
    /// A departure from the format that does no harm here.
    pub remark: Option<String>,
    source: Source,
}

enum Source {
    File(PathBuf),
    Bundled(&'static str),
}

impl Skill {
    pub fn read(found: &Found, document: &Document) -> Result<Self> {
        let fields = &document.fields;
        let description = fields
            .text("description")
            .context("it has no description; add `description: what it is for` between two lines of ---")?;
        let name = tidy_name(&fields.text("name").unwrap_or_else(|| found.name.clone()));
        Ok(Self {
            description: tidy_description(&description),
            is_listed: fields.flag("disable-model-invocation") != Some(true),
            is_command: fields.flag("user-invocable") != Some(false),
            remark: remark_on(&name, &found.name),
            source: Source::File(found.path.clone()),
            name,
        })
    }

    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(&tidy_name(name))
    }

    pub fn origin(&self, site: &Site) -> String {
        match &self.source {
            Source::File(path) => format!("`{}`", site.show(path)),
            Source::Bundled(_) => "bundled".into(),
        }
    }

    /// What the model is given, from the file as it is now.
    pub fn instructions(&self) -> Result<String> {
        let heading = format!("Skill: {}", self.name);
        let path = match &self.source {
            Source::Bundled(text) => return Ok(format!("{heading}\n\n{}", Document::parse(text)?.body)),
            Source::File(path) => path,
        };
        let shown = || path.display().to_string();
        let text = read_page(path)?.with_context(|| format!("{} is gone", shown()))?;
        let folder = path.parent().unwrap_or(path).to_string_lossy();
        let body = Document::parse(&text).with_context(shown)?.body.replace("${CLAUDE_SKILL_DIR}", &folder);
        let places = match body.contains("$ARGUMENTS") {
            true => " $ARGUMENTS stands for what the user asked it of.",
            false => "",
        };
        let note = shell_note(&body);
        Ok(format!(
            "{heading}\nIts relative paths start at {folder} on the local host.{places}\n\n{body}{note}"
        ))
    }
}

impl From<&Bundled> for Skill {
    fn from(bundled: &Bundled) -> Self {
        Self {
            name: bundled.name.into(),
            description: Document::parse(bundled.text).map(|document| document.summary()).unwrap_or_default(),
            is_listed: true,
            is_command: true,
            remark: None,
            source: Source::Bundled(bundled.text),
        }
    }
}

fn remark_on(name: &str, folder: &str) -> Option<String> {
    let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_lowercase() || c.is_numeric());
    if !name.split('-').all(is_word) {
        return Some("Other tools want a name of lowercase letters, digits and single hyphens.".into());
    }
    (name != folder).then(|| "Other tools want its name and its folder's to match.".into())
}
