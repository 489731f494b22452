//! Where a definition is used. A server is asked by position, so the name is first found in its file.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::client::Client;
use super::lookup::{PATIENCE, POLL};
use super::protocol::{self, Location, Position};
use super::sources;
use super::symbol::Hit;
use crate::base::{Site, lock, text};
use crate::call::Call;
use crate::rpc;

const MAX_SHOWN: usize = 100;
const MAX_LINE_CHARACTERS: usize = 160;
/// Comments and attributes may stand between the start of a definition and its name.
const MAX_LINES_TO_NAME: usize = 200;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub path: PathBuf,
    /// Counted from zero.
    line: usize,
}

/// The uses of `definition`, whose name is `name`, in the whole project.
pub fn find(client: &Client, definition: &Hit, name: &str, call: &Call) -> Result<Vec<Reference>> {
    let can_find = client.abilities().is_some_and(|abilities| abilities.finds_references);
    ensure!(can_find, "{} cannot find references; use grep", client.name);
    let source = sources::read(&definition.path)?;
    let position = position_of(name, &source, definition.start).with_context(|| {
        format!("`{name}` is not written out there, as when a macro defines it; use grep")
    })?;
    let opened = lock(&client.documents).show(&client.peer, &definition.path, &source);
    opened.map_err(|error| client.explain(error))?;

    let mut params = protocol::about_file(&definition.path);
    params["position"] = json!(position);
    params["context"] = json!({"includeDeclaration": false});
    let deadline = Instant::now() + PATIENCE;
    let locations: Option<Vec<Location>> = loop {
        match client.ask("textDocument/references", params.clone(), deadline, &call.cancel) {
            Ok(locations) => break locations,
            Err(rpc::Error::Fault(fault))
                if protocol::means_ask_again(&fault) && Instant::now() < deadline =>
            {
                call.cancel.sleep(POLL)?;
            }
            Err(error) => return Err(client.explain(error)),
        }
    };

    let mut references = Vec::new();
    for location in locations.unwrap_or_default() {
        if let Some(path) = protocol::path_of(&location.uri)
            && path.exists()
        {
            references.push(Reference { path, line: location.range.start.line });
        }
    }
    references.sort();
    references.dedup();
    Ok(references)
}

/// An indented line for each reference, with the code that is there.
pub fn describe(references: &[Reference], site: &Site) -> Vec<String> {
    if references.is_empty() {
        return vec!["  no references".into()];
    }
    let shown = &references[..references.len().min(MAX_SHOWN)];
    let mut lines = Vec::new();
    for in_one_file in shown.chunk_by(|one, next| one.path == next.path) {
        let path: &Path = &in_one_file[0].path;
        let source = sources::read(path).unwrap_or_default();
        for reference in in_one_file {
            let code =
                text::one_line(source.lines().nth(reference.line).unwrap_or_default(), MAX_LINE_CHARACTERS);
            lines.push(format!("  {}:{}: {code}", site.show(path), reference.line + 1));
        }
    }
    if references.len() > MAX_SHOWN {
        lines.push(format!("  … and {} more; grep can list them by folder.", references.len() - MAX_SHOWN));
    }
    lines
}

/// The first place from `start` on where `name` stands as a whole word. Some servers place a symbol at
/// its name, and others at the start of its whole definition.
fn position_of(name: &str, source: &str, start: Position) -> Option<Position> {
    let is_word_character = |character: char| character.is_alphanumeric() || character == '_';
    for (number, line) in source.lines().enumerate().skip(start.line).take(MAX_LINES_TO_NAME) {
        for (offset, _) in line.match_indices(name) {
            let before = &line[..offset];
            let after = &line[offset + name.len()..];
            let position = Position { line: number, character: before.encode_utf16().count() };
            if position >= start
                && !before.ends_with(is_word_character)
                && !after.starts_with(is_word_character)
            {
                return Some(position);
            }
        }
    }
    None
}
