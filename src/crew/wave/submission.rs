//! What a worker has viewed and handed in so far. It is kept in the worker's own session, so it outlasts
//! a restart and never enters the main agent's context.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, bail};

use super::submit::{SUBMIT, SubmitInput};
use crate::base::text;
use crate::host::wave::{SubmittedFile, Worker};
use crate::model::message::{Message, ToolCall};
use crate::session::{CallPairs, Entry, Session, Submission, SubmissionState};
use crate::tool::{FileStamp, ToolOutput, parse};

#[derive(Default)]
pub struct WorkerLog {
    pub submission: Submission,
    /// The files that it had viewed when it wrote its newest reply.
    views: BTreeMap<PathBuf, FileStamp>,
    /// The views whose results it has not been shown yet.
    unread_views: Vec<FileStamp>,
    has_submission_entry: bool,
    pairs: CallPairs,
}

impl WorkerLog {
    pub fn of(session: &Session) -> Result<Self> {
        let mut log = Self::default();
        session.replay(|entry| log.add(entry))?;
        Ok(log)
    }

    pub fn add(&mut self, entry: Entry) {
        if let Some((call, output)) = self.pairs.follow(&entry) {
            self.add_result(&call, output);
        }
        match entry {
            Entry::Submission(submission) => {
                self.submission = *submission;
                self.has_submission_entry = true;
            }
            Entry::Message { message: Message::Assistant(_) } => {
                for mut stamp in self.unread_views.drain(..) {
                    if let Some(earlier) = self.views.get(&stamp.path) {
                        stamp.add(earlier);
                    }
                    self.views.insert(stamp.path.clone(), stamp);
                }
            }
            _ => {}
        }
    }

    pub fn views(&self) -> Vec<FileStamp> {
        self.views.values().cloned().collect()
    }

    /// The submission, if the worker finished it.
    pub fn ready(&self) -> Result<&Submission> {
        match &self.submission.state {
            SubmissionState::Done => Ok(&self.submission),
            SubmissionState::Missing => bail!("it never finished: it did not call wave_submit"),
            SubmissionState::Blocked(reason) => bail!("it is blocked: {}", text::one_line(reason, 300)),
            SubmissionState::Refused => bail!("it never finished: its last wave_submit was refused"),
        }
    }

    /// What the main agent should know of a finished submission.
    pub fn summary(&self) -> String {
        let paths: Vec<_> = self.submission.files().map(|file| file.path.as_str()).collect();
        let mut summary = match paths.len() {
            0 => "It handed in no files.".into(),
            _ => format!("It handed in: {}.", text::one_line(&paths.join(", "), 2000)),
        };
        if !self.submission.refused_paths.is_empty() {
            let refused = text::one_line(&self.submission.refused_paths.join(", "), 1000);
            summary += &format!(" These were refused, and it did not hand them in again: {refused}.");
        }
        summary
    }

    fn add_result(&mut self, call: &ToolCall, output: &ToolOutput) {
        self.unread_views.extend(output.seen.clone());
        if call.name != SUBMIT {
            return;
        }
        if output.is_error {
            // This also covers a call whose input was so wrong that the tool never ran.
            self.submission.state = SubmissionState::Refused;
        } else if !self.has_submission_entry
            && let Ok(input) = parse::<SubmitInput>(&call.input)
        {
            // The first release saved only the call, and each call replaced the one before.
            self.submission = Submission { state: input.state(), ..Submission::default() };
            let files = input.files.into_iter().map(Into::into).collect();
            self.submission.add(String::new(), files, self.views());
        }
    }
}

impl Submission {
    pub(super) fn files(&self) -> impl Iterator<Item = &SubmittedFile> {
        self.parts.iter().flat_map(|part| &part.files)
    }

    /// Adds files that the worker wrote knowing `seen`. Each takes the place of an earlier one with its
    /// path, except that edits go on top of the earlier change.
    pub(super) fn add(&mut self, worker: String, files: Vec<SubmittedFile>, seen: Vec<FileStamp>) {
        self.parts.push(Worker { id: worker, files: Vec::new(), seen, landed_in: None });
        for mut file in files {
            if let Some(earlier) = self.remove(&file.path)
                && file.content.is_none()
                && !file.delete
                && !earlier.delete
            {
                // A worker that sends its whole list again does not mean each edit twice.
                file.edits.retain(|edit| !earlier.edits.contains(edit));
                file.edits.splice(0..0, earlier.edits);
                file.content = earlier.content;
                file.move_to = file.move_to.or(earlier.move_to);
            }
            self.refused_paths.retain(|refused| !is_same_path(refused, &file.path));
            if let Some(part) = self.parts.last_mut() {
                part.files.push(file);
            }
        }
        self.parts.retain(|part| !part.files.is_empty());
    }

    pub(super) fn remove(&mut self, path: &str) -> Option<SubmittedFile> {
        for part in &mut self.parts {
            if let Some(position) = part.files.iter().position(|file| is_same_path(&file.path, path)) {
                return Some(part.files.remove(position));
            }
        }
        None
    }
}

/// `./a//b` is `a/b`.
pub fn is_same_path(one: &str, other: &str) -> bool {
    let is_name = |part: &Component| *part != Component::CurDir;
    Path::new(one).components().filter(is_name).eq(Path::new(other).components().filter(is_name))
}
