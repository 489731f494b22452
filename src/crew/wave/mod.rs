//! Parallel waves: workers hand in their changes, and the main agent lands them without reading them.

mod submission;
mod submit;
mod tools;
mod worktree;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Result, ensure};

use self::submission::WorkerLog;
use self::submit::SubmitTool;
pub use self::tools::tools;
use self::worktree::Worktree;
use super::Crew;
use super::subagent::Assignment;
use crate::call::{Call, LOCAL, Origin};
use crate::host::wave::Check;
use crate::session::{Entry, Session, Submission, SubmissionState, TaskRecord, TaskStatus};
use crate::tool::Tool;

/// What one run of a worker has that other subagents do not.
pub struct WorkerRun {
    session: Arc<Session>,
    submit: Arc<SubmitTool>,
    worktree: Option<Arc<Worktree>>,
}

impl Crew {
    pub(super) fn check_waves_unlocked(&self) -> Result<()> {
        let is_unlocked = self.waves_unlocked.load(Ordering::Relaxed);
        ensure!(
            is_unlocked,
            "waves stay locked until the user types \"parallel mode\". Do the work yourself"
        );
        Ok(())
    }
}

impl WorkerRun {
    /// Makes the worker's worktree if it is to have one, and tells it where it stands.
    pub fn prepare(crew: &Crew, assignment: &mut Assignment, call: &Call) -> Result<Self> {
        let session = assignment.session.clone();
        let mut notes = Vec::new();
        if assignment.earlier.as_ref().is_some_and(|earlier| earlier.landed_in.is_some()) {
            session.append(&Entry::Submission(Submission::default().into()));
            notes.push(
                "What you handed in before has been applied, and will not be again. It may also have been rolled \
                 back since: view the files as they are now, and hand in whatever is still to change."
                    .into(),
            );
        } else if assignment.earlier.is_some() && !assignment.record.terms.worktree {
            notes.push("What you handed in before still stands, and has not been applied.".into());
        }

        let switchboard = &crew.commons.switchboard;
        let host = crew.host_of(&assignment.record.terms);
        let mut worktree = None;
        if assignment.record.terms.worktree {
            ensure!(host == LOCAL, "a worktree can only be made on this machine; leave `worktree` out");
            let is_read_only = call.permit.confinement.is_read_only();
            ensure!(
                !is_read_only,
                "a worker in a worktree runs commands and edits, which read-only access forbids"
            );
            let mut reading = crew.admit_reading(LOCAL, call)?;
            if let [pass] = &reading.passes[..] {
                reading.permit = pass.permit.clone()?;
                reading.denied = pass.denied.clone();
            }
            let made = Worktree::create(&crew.commons.config, session.id(), &reading)?;
            notes.push(made.introduction());
            notes.extend(made.restore(&WorkerLog::of(&session)?.submission)?);
            assignment.role.allow_work_in_worktree();
            worktree = Some(Arc::new(made));
        } else {
            let nothing = Check { root: None, workers: Vec::new() };
            let root = switchboard.request(&host, &nothing, Origin::Myco, call)?.root;
            notes.push(format!(
                "The paths that you hand in start from {root} on the host `{host}`. If your task is on another \
                 host or below another folder, give wave_submit its `host` and `root`."
            ));
        }
        assignment.brief.notes.extend(notes.into_iter().map(Into::into));

        let submit = Arc::new(SubmitTool {
            switchboard: switchboard.clone(),
            session: session.clone(),
            task_id: assignment.record.id.clone(),
            task_host: assignment.record.terms.host.clone(),
            default_host: host,
            worktree: worktree.clone(),
        });
        Ok(Self { session, submit, worktree })
    }

    pub fn submit_tool(&self) -> Arc<dyn Tool> {
        self.submit.clone()
    }

    pub fn worktree(&self) -> Option<&Arc<Worktree>> {
        self.worktree.as_ref()
    }

    /// Adds to the worker's own answer what it really handed in. One that has nothing to land has failed,
    /// unless it said that it was blocked.
    pub fn conclude(&self, record: &mut TaskRecord) {
        // A log that cannot be read counts as one with nothing handed in.
        let log = WorkerLog::of(&self.session).unwrap_or_default();
        let summary = match log.ready() {
            Ok(_) => log.summary(),
            Err(error) => format!("This worker cannot be applied: {error:#}."),
        };
        if matches!(log.submission.state, SubmissionState::Missing | SubmissionState::Refused) {
            record.status = TaskStatus::Failed;
        }
        record.output = format!("{}\n\n{summary}", record.output).trim_start().into();
    }
}
