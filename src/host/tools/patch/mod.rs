//! The `apply_patch` tool: changes to several files in one call, which land together or not at all.

mod chunks;
mod parse;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use self::parse::{Chunk, Line, Operation};
use super::editor::{MAX_DIFF_BYTES, check_encoding, check_size};
use super::look_alike;
use super::views::{Knowledge, Views};
use crate::base::{Site, text};
use crate::call::{Call, Effect, Plan, Shows, Subject};
use crate::host::document::Document;
use crate::host::journal::{Existing, FileChange, Replacement, Writer, diff};
use crate::host::lsp::{self, EditedFile, LanguageServers};
use crate::host::sandbox;
use crate::host::unsaved::with_unsaved_changes;
use crate::tool::{self, EDITOR, Field, PATCH, Tool, ToolOutput, ToolSpec, Variant};

const DESCRIPTION: &str = "Edit files with a patch, all or nothing:
*** Begin Patch
*** Update File: a.py
@@ def f():
 context
-old
+new
*** End Patch
Also `*** Add File: ` with + lines, `*** Delete File: `, `*** Move to: `.";

pub struct ApplyPatch {
    site: Arc<Site>,
    views: Arc<Views>,
    language_servers: Arc<LanguageServers>,
}

#[derive(Deserialize)]
struct Input {
    input: String,
    /// The folder from which the patch's relative paths start.
    cwd: Option<String>,
}

/// A patch, as it is checked against the files. Nothing has been written yet.
struct Prepared<'a> {
    tool: &'a ApplyPatch,
    call: &'a Call,
    /// The real paths that the patch has named so far.
    named: HashSet<PathBuf>,
    changes: Vec<FileChange>,
    written: Vec<Written>,
    /// A line for each file, for the model.
    summary: String,
    diff: String,
}

/// A file as it is before the patch.
struct Target {
    path: PathBuf,
    name: String,
    existing: Option<Existing>,
    bytes: Option<Vec<u8>>,
    knowledge: Knowledge,
}

/// What is noted of a file once it has been written.
struct Written {
    path: PathBuf,
    /// The text from which the new one was made, which for a move is that of the old path.
    before: Option<Vec<u8>>,
    knowledge: Knowledge,
    after: Vec<u8>,
}

impl Tool for ApplyPatch {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new(PATCH, DESCRIPTION).required("input", Field::string()).optional("cwd", Field::string())
    }

    fn variant(&self) -> Option<Variant> {
        Some(Variant { of: EDITOR, family: "gpt" })
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let input: Input = tool::parse(input)?;
        let operations = parse::parse(&input.input).context("nothing was changed")?;
        let paths: Vec<String> =
            operations.iter().flat_map(Operation::paths).map(|path| input.path(path)).collect();
        Ok(Plan::new(Effect::Write, "patch", paths.join(", "))
            .about(Subject::Paths(paths))
            .showing(Shows::Diff)
            .fanning_out())
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let writer = Writer::new(&self.site, call).through_editor();
        let Prepared { changes, written, summary, diff, .. } = self.prepare(input, call)?;
        if changes.is_empty() {
            return Ok("The files already have this content; nothing was changed.".into());
        }
        writer.write_all(None, &changes)?;
        let mut edited = Vec::new();
        for Written { path, before, knowledge, after } in written {
            self.views.note_write(
                &call.agent,
                &path,
                &knowledge,
                before.as_deref().unwrap_or_default(),
                &after,
            );
            edited.push(EditedFile { path, before });
        }
        // Other agents' edits need not wait for the language server.
        drop(writer);

        let errors = lsp::errors_caused_by(&edited, &self.language_servers, &call.cancel);
        let text = format!("The patch is applied.{summary}{errors}");
        Ok(ToolOutput { diff: Some(text::clip(&diff, MAX_DIFF_BYTES).into()), ..text.into() })
    }

    fn preview(&self, input: &Value, call: &Call) -> Result<String> {
        Ok(self.prepare(input, call)?.diff)
    }
}

impl ApplyPatch {
    pub(super) fn new(site: &Arc<Site>, views: &Arc<Views>, language_servers: &Arc<LanguageServers>) -> Self {
        Self { site: site.clone(), views: views.clone(), language_servers: language_servers.clone() }
    }

    fn prepare<'a>(&'a self, input: &Value, call: &'a Call) -> Result<Prepared<'a>> {
        let input: Input = tool::parse(input)?;
        if let Some(cwd) = &input.cwd {
            ensure!(
                self.site.is_dir(&self.site.resolve(cwd)),
                "nothing was changed: there is no directory {cwd}"
            );
        }
        let mut prepared = Prepared {
            tool: self,
            call,
            named: HashSet::new(),
            changes: Vec::new(),
            written: Vec::new(),
            summary: String::new(),
            diff: String::new(),
        };
        for operation in parse::parse(&input.input)? {
            let path = input.path(operation.paths()[0]);
            let outcome = match &operation {
                Operation::Add { text, .. } => prepared.add(&path, text),
                Operation::Delete { .. } => prepared.delete(&path),
                Operation::Update { move_to, chunks, .. } => {
                    prepared.update(&path, move_to.map(|target| input.path(target)).as_deref(), chunks)
                }
            };
            outcome.with_context(|| format!("no file was changed, because of {path}"))?;
        }
        Ok(prepared)
    }
}

impl Input {
    /// A path of the patch, from the host's working directory.
    fn path(&self, written: &str) -> String {
        match &self.cwd {
            Some(cwd) if !written.starts_with('~') => Path::new(cwd).join(written).to_string_lossy().into(),
            _ => written.into(),
        }
    }
}

impl Prepared<'_> {
    fn add(&mut self, path: &str, text: &str) -> Result<()> {
        let target = self.open(path)?;
        let document = Document::decode(target.bytes.as_deref().unwrap_or_default());
        check_encoding(&document, text)?;
        target.knowledge.check_overwrite(&document, text)?;
        let letter = if target.existing.is_some() { 'M' } else { 'A' };
        self.summary += &format!("\n{letter} {}", target.name);
        let written = target.becomes(document.rewritten(text));
        self.write(target, written, None)
    }

    fn delete(&mut self, path: &str) -> Result<()> {
        let target = self.open_to_remove(path)?;
        self.summary += &format!("\nD {}", target.name);
        self.remove(target);
        Ok(())
    }

    fn update(&mut self, path: &str, move_to: Option<&str>, chunks: &[Chunk]) -> Result<()> {
        let site = &self.tool.site;
        let move_to = move_to.filter(|destination| site.resolve(destination) != site.resolve(path));
        let source = if move_to.is_some() { self.open_to_remove(path)? } else { self.open(path)? };
        let document = Document::decode(source.required_bytes(&self.tool.site)?);
        for line in chunks.iter().flat_map(|chunk| &chunk.lines) {
            if let Line::Added(text) = line {
                check_encoding(&document, text)?;
            }
        }
        let patched = chunks::apply(&document.body, chunks, &self.call.cancel)?;
        let mut written = source.becomes(document.encode(&patched.body));

        if let Some(destination) = move_to {
            let failure = || format!("it cannot move to {destination}");
            let destination = self.open(destination).with_context(failure)?;
            destination.knowledge.check_whole().with_context(failure)?;
            self.summary += &format!("\nM {} (moved from {})", destination.name, source.name);
            written.path = destination.path.clone();
            self.write(destination, written, source.existing.as_ref().map(Existing::mode))?;
            self.remove(source);
        } else {
            self.summary += &format!("\nM {}", source.name);
            self.write(source, written, None)?;
        }
        if patched.appended_despite_anchor {
            self.summary += " (a chunk without context went to the end of the file, not to its anchor)";
        }
        Ok(())
    }

    fn open(&mut self, path: &str) -> Result<Target> {
        let ApplyPatch { site, views, .. } = self.tool;
        ensure!(!path.ends_with('/'), "the path names a folder");
        let path = sandbox::check_write(Path::new(path), self.call.permit.confinement, site)?;
        ensure!(
            self.named.insert(path.clone()),
            "the patch names it twice; put all its changes under one header"
        );
        let existing = Existing::on(&self.tool.site, &path)?;
        let mut bytes = None;
        if let Some(existing) = &existing {
            existing.check_writable(&path)?;
            bytes = Some(with_unsaved_changes(site, &path, existing.bytes()?, &self.call.cancel));
        }
        let knowledge = views.knowledge(&self.call.agent, &path, bytes.as_deref().unwrap_or_default());
        Ok(Target { name: site.show(&path), path, existing, bytes, knowledge })
    }

    fn open_to_remove(&mut self, path: &str) -> Result<Target> {
        // Paths are resolved before they are written, so this would remove the file that the link leads to.
        ensure!(
            !self.tool.site.is_symlink(&self.tool.site.resolve(path)),
            "it is a symbolic link; remove or move it with bash"
        );
        let target = self.open(path)?;
        target.required_bytes(&self.tool.site)?;
        Ok(target)
    }

    fn write(&mut self, target: Target, written: Written, mode: Option<u32>) -> Result<()> {
        check_size(&written.after)?;
        if target.bytes.as_ref() == Some(&written.after) && mode.is_none() {
            return Ok(());
        }
        self.diff += &diff::between(&target.name, target.bytes.as_deref(), Some(&written.after));
        let file = Replacement { path: target.path, old: target.existing, bytes: written.after.clone() };
        self.changes.push(FileChange::Write { file, mode });
        self.written.push(written);
        Ok(())
    }

    fn remove(&mut self, target: Target) {
        self.diff += &diff::between(&target.name, target.bytes.as_deref(), None);
        if let Some(old) = target.existing {
            self.changes.push(FileChange::Remove { path: target.path, old });
        }
    }
}

impl Target {
    fn required_bytes(&self, site: &Site) -> Result<&[u8]> {
        match &self.bytes {
            Some(bytes) => Ok(bytes),
            None => bail!("there is no such file{}", look_alike::suggestion(site, &self.path)),
        }
    }

    fn becomes(&self, after: Vec<u8>) -> Written {
        Written {
            path: self.path.clone(),
            before: self.bytes.clone(),
            knowledge: self.knowledge.clone(),
            after,
        }
    }
}
