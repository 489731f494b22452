//! The errors that an edit has caused, according to a server that is already running.
//!
//! The server is shown the file as it was and as it is, and only the errors that are new are told.
//! Otherwise an old error, or a project that the server has loaded badly, would follow every edit.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::activity::one_line;
use super::client::Client;
use super::documents::Version;
use super::running::LanguageServers;
use super::servers::extension;
use super::{protocol, sources};
use crate::base::{Cancel, lock, text};
use crate::rpc;

/// How long a server gets to check the files, first as they were and then as they are.
const PATIENCE: Duration = Duration::from_millis(1500);
/// A report that names no version of the file may be the first of several, so a next one is awaited.
const SETTLING: Duration = Duration::from_millis(300);
const POLL: Duration = Duration::from_millis(10);

const MAX_FILES: usize = 10;
const MAX_SHOWN: usize = 10;
const MAX_KEPT_FOR_A_FILE: usize = 200;
/// A larger project is not looked through for other changes, which would hold up each edit.
const MAX_SURVEYED: usize = 20_000;

/// A file that has just been written.
pub struct EditedFile {
    pub path: PathBuf,
    /// `None` if the edit made the file.
    pub before: Option<Vec<u8>>,
}

/// What a server has said of each file's errors.
#[derive(Default)]
pub struct Published {
    newest: HashMap<PathBuf, Report>,
    /// Edited files that the server was too slow to check, with the errors that they had before.
    unchecked: HashMap<PathBuf, Vec<Diagnostic>>,
}

struct Report {
    /// Of the text that was checked. Not every server says.
    version: Option<i64>,
    received: Instant,
    errors: Vec<Diagnostic>,
}

#[derive(Clone)]
struct Diagnostic {
    /// Counted from one.
    line: u64,
    message: String,
}

/// What one server makes of an edit.
#[derive(Default)]
struct Outcome {
    caused: Vec<(PathBuf, Diagnostic)>,
    /// Whether it has yet to check some of the files.
    is_behind: bool,
}

/// Text to add to the result of an edit, which is empty if there is nothing to tell. No server is
/// started for this, and one that fails only makes the text shorter.
pub fn errors_caused_by(edited: &[EditedFile], servers: &LanguageServers, cancel: &Cancel) -> String {
    let mut text = String::new();
    for client in servers.running() {
        let its_files = edited.iter().filter(|file| reads(&client, &file.path));
        let its_files: Vec<_> = its_files.take(MAX_FILES).collect();
        if its_files.is_empty() || !reports_errors(&client) {
            continue;
        }
        let Ok(Outcome { caused, is_behind }) = check(&client, &its_files, cancel) else { continue };
        if !caused.is_empty() {
            text += &format!("\n{} now reports:", client.name);
        }
        for (path, error) in caused.iter().take(MAX_SHOWN) {
            text += &format!("\n{}:{}: {}", servers.site.show(path), error.line, error.message);
        }
        if caused.len() > MAX_SHOWN {
            text += &format!("\n… and {} more", caused.len() - MAX_SHOWN);
        }
        if is_behind {
            text += &format!("\n[{} is still checking; any errors come with a later edit]", client.name);
        }
    }
    text
}

impl Published {
    /// Takes the parameters of a `textDocument/publishDiagnostics`.
    pub fn hear(&mut self, params: &Value) {
        if let Some(path) = params["uri"].as_str().and_then(protocol::path_of) {
            let errors = errors_among(&params["diagnostics"]);
            self.newest.insert(
                path,
                Report { version: params["version"].as_i64(), received: Instant::now(), errors },
            );
        }
    }
}

impl Report {
    fn is_final_for(&self, shown: Version) -> bool {
        match self.version {
            Some(version) => version >= shown.number,
            None => self.received > shown.sent && self.received.elapsed() >= SETTLING,
        }
    }
}

fn reads(client: &Client, path: &Path) -> bool {
    path.starts_with(&client.root) && client.extensions.contains(&extension(path))
}

/// A server that has reported on none of the files that a search opened for it is not waited for.
fn reports_errors(client: &Client) -> bool {
    let Some(abilities) = client.abilities() else { return false };
    abilities.answers_for_errors || !lock(&client.published).newest.is_empty()
}

/// The errors that `files` have now and did not have before, and those of earlier edits that came late.
fn check(client: &Client, files: &[&EditedFile], cancel: &Cancel) -> Result<Outcome, rpc::Error> {
    let mut before = std::mem::take(&mut lock(&client.published).unchecked);
    let mut old_texts = Vec::new();
    for file in files.iter().filter(|file| !before.contains_key(&file.path)) {
        if let Some(bytes) =
            file.before.as_ref().filter(|bytes| bytes.len() as u64 <= sources::MAX_FILE_BYTES)
        {
            old_texts.push((file.path.clone(), String::from(text::decode(bytes))));
        }
    }
    let old_errors = errors_with(client, &old_texts, cancel);

    // This comes before any early return, so that the server is never left with the old texts.
    let paths: BTreeSet<PathBuf> =
        files.iter().map(|file| &file.path).chain(before.keys()).cloned().collect();
    let mut new_texts = Vec::new();
    for path in paths {
        if let Ok(text) = sources::read(&path) {
            lock(&client.documents).show(&client.peer, &path, &text)?;
            new_texts.push((path, text));
        }
    }
    before.extend(old_errors?);
    tell_of_other_changes(client, cancel)?;
    let mut now = errors_with(client, &new_texts, cancel)?;

    let mut outcome = Outcome::default();
    for (path, _) in new_texts {
        let mut old = before.remove(&path).unwrap_or_default();
        let Some(errors) = now.remove(&path) else {
            // A file that the server never reports on must not put this note on every later edit.
            outcome.is_behind |= files.iter().any(|file| file.path == path);
            let unchecked = &mut lock(&client.published).unchecked;
            if unchecked.len() < MAX_FILES {
                unchecked.insert(path, old);
            }
            continue;
        };
        for error in errors {
            // Lines move, so an old error is known by its message.
            match old.iter().position(|known| known.message == error.message) {
                Some(position) => {
                    old.remove(position);
                }
                None => outcome.caused.push((path.clone(), error)),
            }
        }
    }
    Ok(outcome)
}

/// A command may have made or changed a file that the edit relies on.
fn tell_of_other_changes(client: &Client, cancel: &Cancel) -> Result<(), rpc::Error> {
    let is_wanted = |extension: &str| client.extensions.iter().any(|own| own == extension);
    let Ok(by_extension) = sources::survey(&client.root, is_wanted, MAX_SURVEYED, cancel) else {
        return Ok(());
    };
    let sources: Vec<_> = by_extension.into_values().flatten().collect();
    let mut documents = lock(&client.documents);
    // Such changes are left for the next search, which starts the server afresh.
    if !documents.need_a_restart(&client.root, &sources) {
        documents.sync(&client.peer, &client.root, &sources, &[])?;
    }
    Ok(())
}

/// Shows the server these texts, and gives the errors of each that it checks in time.
fn errors_with(
    client: &Client,
    texts: &[(PathBuf, String)],
    cancel: &Cancel,
) -> Result<HashMap<PathBuf, Vec<Diagnostic>>, rpc::Error> {
    let mut shown = Vec::new();
    for (path, text) in texts {
        shown.push((path, lock(&client.documents).show(&client.peer, path, text)?));
    }
    let deadline = Instant::now() + PATIENCE;
    let can_ask = client.abilities().is_some_and(|abilities| abilities.answers_for_errors);
    let mut errors = HashMap::new();
    for (path, version) in shown {
        let found = if can_ask {
            ask_for_errors(client, path, deadline, cancel)?
        } else {
            await_report(client, path, version, cancel)?
        };
        if let Some(found) = found {
            errors.insert(path.clone(), found);
        }
    }
    Ok(errors)
}

fn ask_for_errors(
    client: &Client,
    path: &Path,
    deadline: Instant,
    cancel: &Cancel,
) -> Result<Option<Vec<Diagnostic>>, rpc::Error> {
    while Instant::now() < deadline {
        match client.ask::<Value>("textDocument/diagnostic", protocol::about_file(path), deadline, cancel) {
            Ok(report) => return Ok(Some(errors_among(&report["items"]))),
            Err(rpc::Error::Fault(fault)) if protocol::means_ask_again(&fault) => {
                cancel.sleep(POLL).map_err(|_| rpc::Error::Cancelled)?;
            }
            Err(rpc::Error::TimedOut(_)) => break,
            // It has nothing to say of this file, and would have no more later.
            Err(rpc::Error::Fault(_)) => return Ok(Some(Vec::new())),
            Err(error) => return Err(error),
        }
    }
    Ok(None)
}

/// A report on an earlier text never counts, since its errors may be the very ones that were just mended.
fn await_report(
    client: &Client,
    path: &Path,
    shown: Version,
    cancel: &Cancel,
) -> Result<Option<Vec<Diagnostic>>, rpc::Error> {
    loop {
        if let Some(report) = lock(&client.published).newest.get(path)
            && report.is_final_for(shown)
        {
            return Ok(Some(report.errors.clone()));
        }
        if shown.sent.elapsed() >= PATIENCE || client.has_ended() {
            return Ok(None);
        }
        cancel.sleep(POLL).map_err(|_| rpc::Error::Cancelled)?;
    }
}

/// Leaves out warnings and hints.
fn errors_among(diagnostics: &Value) -> Vec<Diagnostic> {
    const ERROR: u64 = 1;
    let mut errors = Vec::new();
    for diagnostic in diagnostics.as_array().into_iter().flatten() {
        if diagnostic["severity"].as_u64().unwrap_or(ERROR) == ERROR
            && errors.len() < MAX_KEPT_FOR_A_FILE
            && let Some(message) = one_line(&diagnostic["message"])
        {
            let line = diagnostic["range"]["start"]["line"].as_u64().unwrap_or(0).saturating_add(1);
            errors.push(Diagnostic { line, message });
        }
    }
    errors
}
