//! The editor's input. Its four commands share one set of fields, so text may arrive in a field that
//! the command does not use. That is refused, since the call would otherwise do only a part of what was meant.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::splice::Edit;
use crate::tool;

const MAX_EDITS: usize = 200;

pub enum Request {
    View { path: String, range: Vec<i64> },
    Write { path: String, change: Change },
}

pub enum Change {
    Create { text: String },
    Replace { edits: Vec<Edit> },
    Insert { after_line: usize, text: String },
}

/// Some models fill in every field, so an empty text or list is the same as none.
#[derive(Deserialize)]
struct Input {
    command: Command,
    path: String,
    #[serde(default)]
    view_range: Vec<i64>,
    file_text: Option<String>,
    #[serde(default)]
    old_str: String,
    #[serde(default)]
    new_str: String,
    #[serde(default)]
    replace_all: bool,
    #[serde(default)]
    edits: Vec<Edit>,
    insert_line: Option<usize>,
    #[serde(default)]
    insert_text: String,
    #[serde(flatten)]
    unknown: serde_json::Map<String, Value>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Command {
    View,
    Create,
    StrReplace,
    Insert,
}

impl Request {
    pub fn parse(input: &Value) -> Result<Self> {
        let input: Input = tool::parse(input)?;
        let path = input.path.clone();
        let change = match input.command {
            Command::View => {
                input.uses_only("view", &[])?;
                return Ok(Self::View { path, range: input.view_range });
            }
            Command::Create => {
                input.uses_only("create", &["file_text"])?;
                Change::Create { text: input.file_text.context("`create` needs `file_text`")? }
            }
            Command::StrReplace => input.replacement()?,
            Command::Insert => input.insertion()?,
        };
        Ok(Self::Write { path, change })
    }
}

impl Input {
    fn replacement(self) -> Result<Change> {
        // Without `new_str` the text is deleted, which must not come of a misnamed field.
        let has_other_text = self.has_file_text()
            || !self.insert_text.is_empty()
            || self.unknown.values().any(Value::is_string);
        ensure!(
            !has_other_text || !self.new_str.is_empty() || !self.edits.is_empty(),
            "the new text goes in `new_str`. To delete, send only `path` and `old_str`"
        );
        ensure!(
            !self.replace_all || self.view_range.iter().all(|line| *line == 0),
            "`replace_all` works on the whole file, and `view_range` cannot narrow it. Use `edits`"
        );
        if self.edits.is_empty() {
            self.uses_only("str_replace", &["old_str", "new_str"])?;
            let edit = Edit { old_str: self.old_str, new_str: self.new_str, replace_all: self.replace_all };
            return Ok(Change::Replace { edits: vec![edit] });
        }
        self.uses_only("str_replace with edits", &["edits"])?;
        ensure!(self.edits.len() <= MAX_EDITS, "a call takes {MAX_EDITS} edits; send them in several");
        let mut edits = self.edits;
        for edit in &mut edits {
            edit.replace_all |= self.replace_all;
        }
        Ok(Change::Replace { edits })
    }

    fn insertion(self) -> Result<Change> {
        // An earlier version of this tool, on which models were trained, took the text as `new_str`.
        let (field, text) = if self.insert_text.is_empty() {
            ("new_str", &self.new_str)
        } else {
            ("insert_text", &self.insert_text)
        };
        ensure!(!text.is_empty(), "`insert` needs `insert_text`");
        self.uses_only("insert", &[field])?;
        let after_line = self.insert_line.context("`insert` needs `insert_line`")?;
        Ok(Change::Insert { after_line, text: text.clone() })
    }

    /// Fails if any field but those that the command `uses` holds text.
    fn uses_only(&self, command: &str, uses: &[&str]) -> Result<()> {
        let fields = [
            ("file_text", self.has_file_text()),
            ("old_str", !self.old_str.is_empty()),
            ("new_str", !self.new_str.is_empty()),
            ("insert_text", !self.insert_text.is_empty()),
            ("edits", !self.edits.is_empty()),
        ];
        for (name, is_filled) in fields {
            if is_filled && !uses.contains(&name) {
                bail!("nothing was done: {command} does not use `{name}`. Leave it out, or change `command`");
            }
        }
        Ok(())
    }

    fn has_file_text(&self) -> bool {
        self.file_text.as_ref().is_some_and(|text| !text.is_empty())
    }
}
