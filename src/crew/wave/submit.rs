//! `wave_submit`, with which a worker hands in its changes. They are judged at once, by the rules that
//! `wave_apply` will use, so that the worker can still mend a mistake.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::submission::{WorkerLog, is_same_path};
use super::worktree::Worktree;
use crate::base::{Secrets, text};
use crate::call::{Call, Effect, LOCAL, Place, Plan};
use crate::host::tools::editor::Edit;
use crate::host::wave::{Check, Findings, RefusedFile, SubmittedFile};
use crate::remote::Switchboard;
use crate::session::{Entry, Session, Submission, SubmissionState};
use crate::tool::{Field, Tool, ToolOutput, ToolSpec, parse};

pub const SUBMIT: &str = "wave_submit";

pub struct SubmitTool {
    pub switchboard: Arc<Switchboard>,
    /// The worker's own.
    pub session: Arc<Session>,
    pub task_id: String,
    /// The host that the main agent named for the task, if it named one.
    pub task_host: Option<String>,
    pub default_host: String,
    pub worktree: Option<Arc<Worktree>>,
}

#[derive(Deserialize)]
pub struct SubmitInput {
    status: Status,
    #[serde(default)]
    pub files: Vec<FileInput>,
    reason: Option<String>,
    host: Option<String>,
    root: Option<String>,
}

#[derive(Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Status {
    Done,
    Blocked,
}

#[derive(Deserialize)]
pub struct FileInput {
    path: String,
    content: Option<String>,
    edits: Option<Vec<Edit>>,
    delete: Option<bool>,
    move_to: Option<String>,
}

impl Tool for SubmitTool {
    fn spec(&self) -> ToolSpec {
        let file = Field::record([("path", Field::string())])
            .with_optional(
                "edits",
                Field::list(Edit::field()).about("In order; each old_str must occur once"),
            )
            .with_optional(
                "content",
                Field::string().about("The whole of a new file, or of one that you viewed whole"),
            )
            .with_optional("delete", Field::boolean())
            .with_optional("move_to", Field::string());
        let about = match self.worktree {
            Some(_) => "Hand in everything that you changed in your worktree. It needs no `files`.",
            None => {
                "Hand in your changes. Calls add up: later `edits` of a path go on top of what you sent for it, \
                 and anything else replaces that."
            }
        };
        let spec = ToolSpec::new(SUBMIT, about)
            .required("status", Field::one_of(&["done", "blocked"]))
            .optional("files", Field::list(file))
            .optional("reason", Field::string().about("Why you are blocked"));
        match self.worktree {
            Some(_) => spec,
            None => spec.optional("host", Field::string()).optional("root", Field::string()),
        }
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let input: SubmitInput = parse(input)?;
        let paths: Vec<_> = input.files.iter().map(|file| file.path.as_str()).collect();
        let host = input.host.clone().unwrap_or_else(|| self.default_host.clone());
        Ok(Plan::new(Effect::Record, SUBMIT, paths.join(" ")).at(Place::Host(host)))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let input: SubmitInput = parse(input)?;
        let log = WorkerLog::of(&self.session)?;
        let state = input.state();
        if state != SubmissionState::Done {
            ensure!(
                input.files.is_empty(),
                "a blocked worker lands nothing; send `files` only with status `done`"
            );
            self.save(Submission { state, ..log.submission });
            return Ok("Recorded that you are blocked. Now give your short answer.".into());
        }

        let (mut submission, mut refusals) = self.add_up(input, log)?;
        let request = Check { root: submission.root.clone(), workers: submission.parts.clone() };
        let Findings { root, listing, refusals: by_the_rules } = self.switchboard.perform(&request, call)?;
        for RefusedFile { path, reason, .. } in by_the_rules {
            refusals.push((path, reason));
        }
        // The files that passed are kept, since a worker tends to send only the mended one again.
        for (path, _) in &refusals {
            submission.remove(path);
            submission.refused_paths.push(path.clone());
        }
        submission.state = if refusals.is_empty() { SubmissionState::Done } else { SubmissionState::Refused };
        self.save(submission);

        let accepted = if listing.is_empty() {
            "No file is handed in.\n".into()
        } else {
            format!("Handed in so far:\n{listing}")
        };
        if refusals.is_empty() {
            return Ok(format!("{accepted}If that is all, give your short answer.").into());
        }
        let mut text = format!("Refused. Paths start from {root}.\n");
        for (path, reason) in refusals {
            text += &format!("- {:?}: {reason}\n", text::head(&path, 200));
        }
        let next_step = match self.worktree {
            Some(_) => {
                "Mend or remove each refused file, and call again. Where you did mean to delete much of a file, \
                 give it in `files` with `edits` that turn the version you started from into yours."
            }
            None => "Send each refused file again with all of its changes, or say that you are blocked.",
        };
        Ok(ToolOutput::error(format!("{text}{accepted}{next_step} Until then you are not finished.")))
    }
}

impl SubmitTool {
    /// All that the worker has handed in with this call, and each path that is refused already, with why.
    fn add_up(&self, input: SubmitInput, log: WorkerLog) -> Result<(Submission, Vec<(String, String)>)> {
        let mut views = log.views();
        let files: Vec<SubmittedFile> = input.files.into_iter().map(Into::into).collect();
        if let Some(file) = files.iter().find(|file| holds_mask(file)) {
            bail!(
                "{} holds the mask of a secret, which would replace the real one. Edit only around it",
                file.path
            );
        }
        let mut submission = log.submission;
        let mut refusals = Vec::new();
        if let Some(worktree) = &self.worktree {
            // The worktree itself is the sum of all that came before.
            let mut changes = worktree.changes()?;
            let is_given = |path: &str| files.iter().any(|file| is_same_path(&file.path, path));
            changes.files.retain(|file| !is_given(&file.path));
            changes.unfit.retain(|(path, _)| !is_given(path));
            submission =
                Submission { host: Some(LOCAL.into()), root: Some(".".into()), ..Submission::default() };
            submission.add(self.task_id.clone(), changes.files, changes.originals);
            refusals = changes.unfit;
            views = worktree.as_views_of_the_project(views);
        } else {
            let host = input.host.or(self.task_host.clone());
            let is_same_place =
                host == submission.host && (input.root.is_none() || input.root == submission.root);
            ensure!(
                is_same_place || submission.files().next().is_none(),
                "your earlier files were handed in for another `host` or `root`; give the same in every call"
            );
            submission.host = host;
            submission.root = input.root.or(submission.root);
        }
        submission.add(self.task_id.clone(), files, views);
        Ok((submission, refusals))
    }

    fn save(&self, submission: Submission) {
        self.session.append(&Entry::Submission(submission.into()));
    }
}

impl SubmitInput {
    pub fn state(&self) -> SubmissionState {
        match self.status {
            Status::Done => SubmissionState::Done,
            Status::Blocked => {
                SubmissionState::Blocked(self.reason.clone().unwrap_or("it gave no reason".into()))
            }
        }
    }
}

impl From<FileInput> for SubmittedFile {
    /// Some models fill in every field, with an empty value for those that they do not mean.
    fn from(input: FileInput) -> Self {
        let edits = input.edits.unwrap_or_default();
        let delete = input.delete.unwrap_or(false);
        let move_to = input.move_to.filter(|path| !path.is_empty());
        let has_other_change = !edits.is_empty() || delete || move_to.is_some();
        let content = input.content.filter(|content| !(content.is_empty() && has_other_change));
        Self { path: input.path, content, edits, delete, move_to, executable: None }
    }
}

fn holds_mask(file: &SubmittedFile) -> bool {
    let new_texts = file.edits.iter().map(|edit| &edit.new_str).chain(&file.content);
    new_texts.into_iter().any(|text| text.contains(Secrets::MASK))
}
