//! What the log keeps of a subagent's run, and of what a wave's worker handed in.

use serde::{Deserialize, Serialize};

use super::Spend;
use crate::host::repository::TrackedState;
use crate::host::wave::Worker;
use crate::tool::Verdict;

/// A run of a subagent, in the session that launched it. A follow-up keeps the id.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TaskRecord {
    pub id: String,
    pub role: String,
    pub description: String,
    /// The subagent's own session.
    pub session: String,
    pub status: TaskStatus,
    pub output: String,
    pub spend: Spend,
    pub seconds: f64,
    /// Whether the main agent waited for it, as opposed to running it in the background.
    #[serde(default)]
    pub is_waited_for: bool,
    #[serde(default)]
    pub terms: TaskTerms,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// The files that a PASS belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verified_files: Option<TrackedState>,
    /// The wave that last applied a worker's files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub landed_in: Option<String>,
}

/// What the main agent asked for beside the prompt.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskTerms {
    pub host: Option<String>,
    /// The commands that a verifier's PASS needs.
    pub checks: Vec<String>,
    pub worktree: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    #[default]
    Running,
    Completed,
    Failed,
    Cancelled,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Submission {
    pub state: SubmissionState,
    /// The host and the folder that the files are for, where either was named.
    pub host: Option<String>,
    pub root: Option<String>,
    /// The files that passed, grouped by the call that handed them in.
    pub parts: Vec<Worker>,
    /// The paths that were refused and have not been handed in since.
    pub refused_paths: Vec<String>,
}

/// How a worker's last `wave_submit` went.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SubmissionState {
    #[default]
    Missing,
    Done,
    /// With the worker's reason.
    Blocked(String),
    Refused,
}

impl TaskStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}
