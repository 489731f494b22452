//! What myco itself gives a verifier or a reviewer: the user's request and the change. The main agent's
//! account of either could leave out just what it got wrong.

use std::path::Path;

use anyhow::Result;

use super::Crew;
use super::roles::Duty;
use super::subagent::Assignment;
use crate::base::{lock, text};
use crate::call::{Call, Effect, Origin, Place, Plan, Subject};
use crate::host::repository::{Change, ReadChange, Scope};
use crate::host::secret_files::is_secret;
use crate::model::message::{Message, Note, NoteKind};
use crate::session::Entry;
use crate::tool::Operation;

/// The newest message may only say "go on", so those before it are given too.
const REQUESTS: usize = 3;
const MAX_REQUEST_BYTES: usize = 6000;
const MAX_DIFF_BYTES: usize = 200_000;
const MAX_NAMED: usize = 10;

impl Crew {
    /// A change for the main agent to review. `None` outside any repository.
    pub fn read_change(&self, scope: Scope, call: &Call) -> Result<Option<Change>> {
        let max_bytes = MAX_DIFF_BYTES.min(self.main_model().info().context_window as usize);
        let call = self.admit_reading(&self.default_host(), call)?;
        self.commons.switchboard.perform(&ReadChange { scope, max_bytes }, &call)
    }

    /// Until the user's next message, a subagent that reviews is shown this change.
    pub fn put_under_review(&self, scope: Scope) {
        *lock(&self.review) = Some(scope);
    }

    /// Whether the user or the main agent asks for a review. Other questions to sage need no diff, and it is dear.
    pub(super) fn is_review(&self, assignment: &Assignment) -> bool {
        let is_asked_for =
            lock(&self.review).is_some() || assignment.brief.text.to_lowercase().contains("review");
        // A brief that has notes is myco's own, and has the change already.
        assignment.role.duty == Duty::Advise && is_asked_for && assignment.brief.notes.is_empty()
    }

    /// If the subagent cannot be given the whole change, this warns the user and returns the warning.
    pub(super) fn attach_request_and_change(
        &self,
        assignment: &mut Assignment,
        call: &Call,
    ) -> Option<String> {
        // A token is about four bytes, so the diffs take a quarter of the window at most.
        let max_bytes = MAX_DIFF_BYTES.min(assignment.model.info().context_window as usize);
        let host = self.host_of(&assignment.record.terms);
        let scope = lock(&self.review).clone().unwrap_or(Scope::Latest);
        let mut texts = Vec::from_iter(self.recent_requests());
        let mut gaps = Vec::new();

        let request = ReadChange { scope, max_bytes };
        let from_git = self
            .admit_reading(&host, call)
            .and_then(|call| self.commons.switchboard.perform(&request, &call));
        let is_in_repository = matches!(from_git, Ok(Some(_)));
        match from_git {
            Ok(Some(change)) if !change.text.is_empty() => {
                texts.push(format!("The change, as git shows it on {host}.\n\n{}", change.text.trim_end()));
                if !change.too_large.is_empty() {
                    gaps.push(format!("there was no room for {}", some_names(&change.too_large)));
                }
            }
            Ok(_) => {}
            Err(error) => gaps.push(format!("git's diff on {host} could not be read ({error:#})")),
        }

        // The journal also knows of edits on other hosts, and outside any repository.
        let has_other_hosts = self.commons.switchboard.names().iter().any(|name| *name != host);
        if !is_in_repository || has_other_hosts {
            let diffs = self
                .commons
                .switchboard
                .diffs(call)
                .unwrap_or_else(|error| vec![("any host".into(), Err(error))]);
            for (edited_host, diff) in diffs {
                match diff {
                    _ if is_in_repository && edited_host == host => {}
                    Ok(diff) if diff.is_empty() => {}
                    Ok(diff) => {
                        let diff = without_secret_files(&diff);
                        if diff.len() > max_bytes {
                            gaps.push(format!("there was no room for all of the edits on {edited_host}"));
                        }
                        let diff = text::fenced("diff", &text::clip(&diff, max_bytes));
                        texts.push(format!("What this session's editor changed on {edited_host}:\n{diff}"));
                    }
                    Err(error) => {
                        gaps.push(format!("the edits on {edited_host} could not be read ({error:#})"))
                    }
                }
            }
        }

        for mut text in texts {
            self.commons.config.secrets.mask(&mut text);
            assignment.brief.notes.push(Note::new(NoteKind::Attachment, text));
        }
        if gaps.is_empty() || call.cancel.is_cancelled() {
            return None;
        }
        let warning =
            format!("{} was not given the whole change: {}.", assignment.role.name, gaps.join("; "));
        self.commons.events.warn(&warning);
        assignment.brief.notes.push(format!("{warning} Say in your answer what you did not look at.").into());
        Some(warning)
    }

    /// Takes myco's own reading of a project's files through the gate. They will reach a model, so the host's
    /// level and the rules on paths apply as they would to that model.
    pub(super) fn admit_reading(&self, host: &str, call: &Call) -> Result<Call> {
        let plan = Plan::new(Effect::Read, "read", "the project's files").about(Subject::path("."));
        let plan = Plan {
            name: ReadChange::METHOD.into(),
            origin: Origin::Myco,
            ..plan.at(Place::Host(host.into()))
        };
        self.commons
            .switchboard
            .admit(&plan, call)?
            .approve(&|_| Ok("Read the project's files for a model.".into()))
    }

    /// The user's last few messages, in their own words.
    fn recent_requests(&self) -> Option<String> {
        let mut requests: Vec<String> = Vec::new();
        let replayed = self.session.replay(|entry| match entry {
            Entry::Message { message: Message::User(user) } if !user.text.is_empty() => {
                let mut request = user.text;
                for piped in user.notes.iter().filter(|note| note.kind == NoteKind::Piped) {
                    request += &format!("\n\n{}", piped.text);
                }
                requests.push(text::fenced("", &text::clip(&request, MAX_REQUEST_BYTES)));
            }
            Entry::Rewind => {
                requests.pop();
            }
            _ => {}
        });
        if replayed.is_err() || requests.is_empty() {
            return None;
        }
        let recent = requests[requests.len().saturating_sub(REQUESTS)..].join("\n");
        Some(format!(
            "What the user asked of the main agent, oldest first. Judge the work against it:\n{recent}"
        ))
    }
}

fn some_names(paths: &[String]) -> String {
    let names = paths[..paths.len().min(MAX_NAMED)].join(", ");
    if paths.len() > MAX_NAMED { format!("{names} and more") } else { names }
}

/// A unified diff in which each secret file has its header but none of its lines.
fn without_secret_files(diff: &str) -> String {
    let mut kept = String::new();
    let mut is_in_secret_file = false;
    let mut lines = diff.split_inclusive('\n').peekable();
    while let Some(line) = lines.next() {
        let new_name = lines.peek().and_then(|next| next.strip_prefix("+++ "));
        if let (Some(old_name), Some(new_name)) = (line.strip_prefix("--- "), new_name) {
            is_in_secret_file = [old_name, new_name].iter().any(|name| is_secret(Path::new(name.trim_end())));
            if is_in_secret_file {
                kept += &format!("{line}+++ {new_name}Not shown: it may hold secrets.\n");
            }
        }
        if !is_in_secret_file {
            kept += line;
        }
    }
    kept
}
