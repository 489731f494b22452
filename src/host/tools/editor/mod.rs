//! The editor: views files, and changes only the bytes that a call names.

mod input;
pub(super) mod nearest;
mod splice;
mod view;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use self::input::{Change, Request};
pub use self::splice::{Edit, apply_edits};
pub use self::view::view;
use super::look_alike;
use super::views::{Knowledge, Views};
use crate::base::{Site, text};
use crate::call::{AgentRef, Call, Effect, Plan, Shows, Subject};
use crate::host::document::Document;
use crate::host::journal::{Existing, MAX_FILE_BYTES, Replacement, Writer, diff};
use crate::host::lsp::{self, EditedFile, LanguageServers};
use crate::host::sandbox;
use crate::host::unsaved::with_unsaved_changes;
use crate::tool::{EDITOR, Field, Tool, ToolOutput, ToolSpec};

pub(super) const MAX_DIFF_BYTES: usize = 256 << 10;
/// An edit's result names at most this many of the lines that it changed.
const MAX_NAMED_LINES: usize = 20;

const DESCRIPTION: &str = "View and edit files; prefer it to shell edits.
`view`: a file with line numbers (`view_range` [first, last], -1 for the end), an image, a PDF or a folder.
`create`: write all of `file_text`, making folders. View all of a file before you overwrite it.
`str_replace`: replace `old_str`, which must occur once unless `replace_all`, with `new_str`. Copy it \
exactly, without line numbers. `edits` makes several in order, all or none.
`insert`: add `insert_text` after line `insert_line` (0 for the top).";

const READING_DESCRIPTION: &str =
    "View a file with line numbers, an image, a PDF or a directory. You cannot edit.";

pub struct Editor {
    site: Arc<Site>,
    views: Arc<Views>,
    language_servers: Arc<LanguageServers>,
}

/// A write that has passed every check.
struct Prepared {
    file: Replacement,
    /// `None` if the write makes the file.
    old_bytes: Option<Vec<u8>>,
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
            .optional("replace_all", Field::boolean())
            .optional("edits", Field::list(Edit::field()))
            .optional("insert_line", Field::integer())
            .optional("insert_text", Field::string())
    }

    fn reading_spec(&self) -> Option<ToolSpec> {
        let range = Field::list(Field::integer()).about("[first, last] line; -1 is the end");
        let spec = ToolSpec::new(EDITOR, READING_DESCRIPTION)
            .required("command", Field::one_of(&["view"]))
            .required("path", Field::string())
            .optional("view_range", range);
        Some(spec)
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let request = Request::parse(input)?;
        let (effect, verb, shows) = match &request {
            Request::View { .. } => (Effect::Read, "view", Shows::Size),
            Request::Write { change: Change::Create { .. }, .. } => (Effect::Write, "write", Shows::Diff),
            Request::Write { .. } => (Effect::Write, "edit", Shows::Diff),
        };
        let (Request::View { path, .. } | Request::Write { path, .. }) = &request;
        Ok(Plan::new(effect, verb, path).about(Subject::path(path)).showing(shows).fanning_out())
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        match Request::parse(input)? {
            Request::View { path, range } => {
                let output = view(&self.site, &path, Some(&range), &call.cancel)?;
                call.cancel.check()?;
                if let Some(stamp) = &output.seen {
                    self.views.note_view(&call.agent, stamp.clone());
                }
                Ok(output)
            }
            Request::Write { path, change } => self.write(&path, &change, call),
        }
    }

    fn preview(&self, input: &Value, call: &Call) -> Result<String> {
        match Request::parse(input)? {
            Request::View { path, .. } => Ok(format!("view {path}")),
            Request::Write { path, change } => Ok(self.prepare(&path, &change, call)?.diff),
        }
    }

    fn disregard(&self, input: &Value, call: &Call) {
        if let Ok(Request::View { path, .. }) = Request::parse(input)
            && let Ok(real) = self.site.canonicalize(&view::meant_path(&self.site, &path))
        {
            self.views.forget_file(&call.agent, &real);
        }
    }

    fn release(&self, agent: &AgentRef) {
        // A subagent may be given a follow-up, and then still knows what it has read.
        if agent.is_main() {
            self.views.forget(agent);
        }
    }
}

impl Editor {
    pub(super) fn new(site: &Arc<Site>, views: &Arc<Views>, language_servers: &Arc<LanguageServers>) -> Self {
        Self { site: site.clone(), views: views.clone(), language_servers: language_servers.clone() }
    }

    fn write(&self, path: &str, change: &Change, call: &Call) -> Result<ToolOutput> {
        let writer = Writer::new(&self.site, call).through_editor();
        let Prepared { file, old_bytes, knowledge, summary, diff } = self.prepare(path, change, call)?;
        if diff.is_empty() {
            return Ok(format!("{path} already has this content; nothing was changed.").into());
        }
        let warning = writer.write(&file).with_context(|| format!("cannot write {path}"))?;
        let old = old_bytes.as_deref().unwrap_or_default();
        self.views.note_write(&call.agent, &file.path, &knowledge, old, &file.bytes);
        // Other agents' edits need not wait for the language server.
        drop(writer);

        let mut text = summary;
        if knowledge == Knowledge::Stale {
            text += " It had changed elsewhere since you viewed it.";
        }
        if let Some(warning) = &warning {
            text += &format!(" {warning}");
        }
        let edited = EditedFile { path: file.path, before: old_bytes };
        text += &lsp::errors_caused_by(&[edited], &self.language_servers, &call.cancel);
        Ok(ToolOutput { diff: Some(text::clip(&diff, MAX_DIFF_BYTES).into()), warning, ..text.into() })
    }

    fn prepare(&self, path: &str, change: &Change, call: &Call) -> Result<Prepared> {
        let real = sandbox::check_write(Path::new(path), call.permit.confinement, &self.site)?;
        let name = self.site.show(&real);
        ensure!(!path.ends_with('/'), "{name} was not changed: the path names a folder");
        self.prepare_at(&real, &name, change, call).with_context(|| format!("{name} was not changed"))
    }

    fn prepare_at(&self, path: &Path, name: &str, change: &Change, call: &Call) -> Result<Prepared> {
        let old = Existing::on(&self.site, path)?;
        let mut old_bytes = None;
        if let Some(old) = &old {
            old.check_writable(path)?;
            old_bytes = Some(with_unsaved_changes(&self.site, path, old.bytes()?, &call.cancel));
        }
        ensure!(
            old.is_some() || matches!(change, Change::Create { .. }),
            "there is no such file; `create` makes one{}",
            look_alike::suggestion(&self.site, path)
        );
        let knowledge = self.views.knowledge(&call.agent, path, old_bytes.as_deref().unwrap_or_default());
        let (bytes, summary) = apply(change, old_bytes.as_deref(), &knowledge, name)?;
        check_size(&bytes)?;
        let diff = diff::between(name, old_bytes.as_deref(), Some(&bytes));
        Ok(Prepared {
            file: Replacement { path: path.into(), old, bytes },
            old_bytes,
            knowledge,
            summary,
            diff,
        })
    }
}

pub(super) fn check_size(bytes: &[u8]) -> Result<()> {
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "it would be over {}", text::size(MAX_FILE_BYTES));
    Ok(())
}

/// Fails if `new_text` would put UTF-8 into a file that has another encoding.
pub(super) fn check_encoding(document: &Document, new_text: &str) -> Result<()> {
    ensure!(
        new_text.is_ascii() || !document.is_legacy(),
        "it is not UTF-8, so characters beyond ASCII would be written wrongly. Leave them out of this edit, or \
         convert the file with iconv"
    );
    Ok(())
}

/// The file's new bytes, and a sentence on what changed.
fn apply(
    change: &Change,
    old: Option<&[u8]>,
    knowledge: &Knowledge,
    name: &str,
) -> Result<(Vec<u8>, String)> {
    let document = Document::decode(old.unwrap_or_default());
    let spliced = match change {
        Change::Create { text } => {
            check_encoding(&document, text)?;
            knowledge.check_overwrite(&document, text)?;
            let verb = if old.is_some() { "Rewrote" } else { "Created" };
            let lines = text::count(text.lines().count(), "line");
            return Ok((document.rewritten(text), format!("{verb} {name} ({lines}).")));
        }
        Change::Insert { after_line, text } => {
            check_encoding(&document, text)?;
            ensure!(
                *knowledge != Knowledge::Stale,
                "it has changed since you viewed it, so its lines may have moved. View it again"
            );
            splice::insert(&document.body, *after_line, text)?
        }
        Change::Replace { edits } => {
            for edit in edits {
                check_encoding(&document, &edit.new_str)?;
            }
            splice::replace_each(&document.body, edits)?
        }
    };
    let mut summary = format!("Edited {name} {}.", places(&spliced.lines));
    if let Some(remark) = &spliced.remark {
        summary += &format!(" {remark}");
    }
    Ok((document.encode(&spliced.body), summary))
}

/// `at line 3`, or `in 2 places, at lines 3, 9`.
fn places(lines: &[usize]) -> String {
    if let [only] = lines {
        return format!("at line {only}");
    }
    let named: Vec<String> = lines.iter().take(MAX_NAMED_LINES).map(usize::to_string).collect();
    let more = if lines.len() > MAX_NAMED_LINES { " and more" } else { "" };
    format!("in {} places, at lines {}{more}", lines.len(), named.join(", "))
}
