//! The editor: views files, and changes only the bytes that a call names.

mod nearest;
mod splice;
mod view;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

pub use view::view;

use crate::base::{Site, files, lock, text};
use crate::call::{AgentRef, Call, Effect, Plan, Shows, Subject};
use crate::host::document::{Document, is_large_shrink, new_placeholder};
use crate::host::journal::{Existing, MAX_FILE_BYTES, Replacement, Writer, diff};
use crate::host::sandbox;
use crate::tool::{self, EDITOR, Field, Tool, ToolOutput, ToolSpec};

const MAX_DIFF_BYTES: usize = 256 << 10;

const DESCRIPTION: &str = "View and edit files; prefer it to shell edits, which the user cannot undo.
`view`: a file with line numbers (`view_range` [first, last], -1 for the end), an image or a folder.
`create`: write all of `file_text`, making folders. View a file before you overwrite it.
`str_replace`: replace `old_str`, which must occur exactly once, with `new_str`. Copy it exactly, \
indentation included, line numbers not.
`insert`: add `insert_text` after line `insert_line` (0 for the top).";

pub struct Editor {
    site: Arc<Site>,
    /// By agent, the hash of each file as that agent last knew it.
    known: Mutex<HashMap<Arc<str>, HashMap<PathBuf, String>>>,
}

#[derive(Deserialize)]
struct Input {
    command: Command,
    path: String,
    view_range: Option<Vec<i64>>,
    file_text: Option<String>,
    old_str: Option<String>,
    new_str: Option<String>,
    insert_line: Option<usize>,
    insert_text: Option<String>,
    #[serde(flatten)]
    unknown: BTreeMap<String, Value>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Command {
    View,
    Create,
    StrReplace,
    Insert,
}

/// How a file compares with the agent's last sight of it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Knowledge {
    Current,
    Stale,
    Unseen,
}

/// A write that has passed every check.
struct Edit {
    file: Replacement,
    knowledge: Knowledge,
    summary: String,
    diff: String,
}

impl Tool for Editor {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new(EDITOR, DESCRIPTION)
            .required("command", Field::one_of(&["view", "create", "str_replace", "insert"]))
            .required("path", Field::string())
            .optional("view_range", Field::list(Field::integer()))
            .optional("file_text", Field::string())
            .optional("old_str", Field::string())
            .optional("new_str", Field::string())
            .optional("insert_line", Field::integer())
            .optional("insert_text", Field::string())
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let Input { command, path, .. } = tool::parse(input)?;
        let (effect, verb, shows) = match command {
            Command::View => (Effect::Read, "view", Shows::Size),
            Command::Create => (Effect::Write, "write", Shows::Diff),
            Command::StrReplace | Command::Insert => (Effect::Write, "edit", Shows::Diff),
        };
        Ok(Plan::new(effect, verb, &path).about(Subject::path(&path)).showing(shows))
    }

    fn reading_spec(&self) -> Option<ToolSpec> {
        let spec = ToolSpec::new(
            EDITOR,
            "View a file with line numbers, an image, or a directory. You cannot edit.",
        )
        .required("command", Field::one_of(&["view"]))
        .required("path", Field::string())
        .optional("view_range", Field::list(Field::integer()).about("[first, last] line; -1 is the end"));
        Some(spec)
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let input: Input = tool::parse(input)?;
        if input.command == Command::View {
            let output = view(&self.site, &input.path, input.view_range.as_deref(), &call.cancel)?;
            output.seen.iter().for_each(|seen| self.remember(&call.agent, &seen.path, seen.hash.clone()));
            return Ok(output);
        }
        let writer = Writer::new(&self.site, call);
        let Edit { file, knowledge, summary, diff } = self.prepare(&input, call)?;
        if diff.is_empty() {
            return Ok(format!("{} already has this content; nothing was changed.", input.path).into());
        }
        let note = writer.write(&file).with_context(|| format!("cannot write {}", input.path))?;
        if knowledge == Knowledge::Current {
            self.remember(&call.agent, &file.path, files::digest(&file.bytes));
        }
        let stale =
            (knowledge == Knowledge::Stale).then(|| "It had changed elsewhere since you viewed it.".into());
        let text = [Some(summary), stale, note.clone()].into_iter().flatten().collect::<Vec<_>>().join(" ");
        Ok(ToolOutput { diff: Some(text::clip(&diff, MAX_DIFF_BYTES).into()), warning: note, ..text.into() })
    }

    fn preview(&self, input: &Value, call: &Call) -> Result<String> {
        Ok(self.prepare(&tool::parse(input)?, call)?.diff)
    }

    fn release(&self, agent: &AgentRef) {
        lock(&self.known).remove(&agent.id);
    }
}

impl Editor {
    pub fn new(site: Arc<Site>) -> Self {
        Self { site, known: Mutex::default() }
    }

    fn prepare(&self, input: &Input, call: &Call) -> Result<Edit> {
        let path = sandbox::check_write(Path::new(&input.path), call.permit.confinement, &self.site)?;
        let name = self.site.show(&path);
        let prepare = || {
            ensure!(!input.path.ends_with('/'), "the path names a folder");
            let old = Existing::at(&path)?;
            old.iter().try_for_each(|old| old.check_writable(&path))?;
            let old_bytes = old.as_ref().map(Existing::bytes).transpose()?;
            let knowledge = self.knowledge(&call.agent, &path, old_bytes.as_deref().unwrap_or_default());
            let (bytes, summary) = input.apply(old_bytes.as_deref(), knowledge, &name)?;
            ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "it would be over {}", text::size(MAX_FILE_BYTES));
            let diff = diff::between(&name, old_bytes.as_deref(), Some(&bytes));
            Ok(Edit { file: Replacement { path, old, bytes }, knowledge, summary, diff })
        };
        prepare().with_context(|| format!("{name} was not changed"))
    }

    fn knowledge(&self, agent: &AgentRef, path: &Path, bytes: &[u8]) -> Knowledge {
        let known = lock(&self.known).get(&agent.id).and_then(|files| files.get(path).cloned());
        match known {
            // There is nothing to lose.
            _ if bytes.is_empty() => Knowledge::Current,
            Some(hash) if hash == files::digest(bytes) => Knowledge::Current,
            Some(_) => Knowledge::Stale,
            None => Knowledge::Unseen,
        }
    }

    fn remember(&self, agent: &AgentRef, path: &Path, hash: String) {
        lock(&self.known).entry(agent.id.clone()).or_default().insert(path.into(), hash);
    }
}

impl Input {
    /// The file's new bytes, and a sentence on what changed.
    fn apply(&self, old: Option<&[u8]>, knowledge: Knowledge, name: &str) -> Result<(Vec<u8>, String)> {
        let document = Document::decode(old.unwrap_or_default());
        let text = self.new_text()?;
        ensure!(
            text.is_ascii() || !document.is_legacy(),
            "it is not UTF-8, so characters beyond ASCII would be written wrongly. Leave them out of this \
             edit, or convert the file with iconv"
        );
        if self.command == Command::Create {
            check_overwrite(&document, text, knowledge)?;
            let (verb, lines) = (if old.is_some() { "Rewrote" } else { "Created" }, text.lines().count());
            return Ok((
                document.rewritten(text),
                format!("{verb} {name} ({}).", text::count(lines, "line")),
            ));
        }
        ensure!(old.is_some(), "there is no such file; `create` makes one");
        let spliced = if self.command == Command::Insert {
            ensure!(
                knowledge != Knowledge::Stale,
                "it has changed since you viewed it, so its lines may have moved. View it again"
            );
            splice::insert(&document.body, self.insert_line.context("`insert` needs `insert_line`")?, text)?
        } else {
            splice::replace(&document.body, self.old_str.as_deref().unwrap_or_default(), text)?
        };
        Ok((document.encode(&spliced.body), format!("Edited {name} at line {}.", spliced.line)))
    }

    fn new_text(&self) -> Result<&str> {
        fn filled(field: &Option<String>) -> Option<&str> {
            field.as_deref().filter(|text| !text.is_empty())
        }
        match self.command {
            Command::Create => self.file_text.as_deref().context("`create` needs `file_text`"),
            Command::Insert => {
                filled(&self.insert_text).or(filled(&self.new_str)).context("`insert` needs `insert_text`")
            }
            Command::StrReplace | Command::View => {
                // Without `new_str` the text is deleted, which must not come of a misnamed field.
                let has_stray = filled(&self.file_text).or(filled(&self.insert_text)).is_some()
                    || self.unknown.values().any(Value::is_string);
                ensure!(
                    filled(&self.new_str).is_some() || !has_stray,
                    "the new text goes in `new_str`. To delete, send only `path` and `old_str`"
                );
                Ok(self.new_str.as_deref().unwrap_or_default())
            }
        }
    }
}

fn check_overwrite(document: &Document, new: &str, knowledge: Knowledge) -> Result<()> {
    ensure!(
        knowledge != Knowledge::Unseen,
        "it exists, and you have not viewed it. View it before you overwrite it"
    );
    ensure!(
        knowledge != Knowledge::Stale,
        "it has changed since you viewed it. View it again before you overwrite it"
    );
    let old = String::from_utf8_lossy(&document.body);
    if let Some(line) = new_placeholder(&old, new).filter(|_| is_large_shrink(&old, new)) {
        bail!(
            "line {line} of `file_text` stands in for code that would be lost. Send the whole file, or use str_replace"
        );
    }
    Ok(())
}
