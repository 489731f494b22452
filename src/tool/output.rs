//! What a call gives back.

use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Guidance;
use super::Image;
use crate::base::Cancelled;
use crate::call::{Fate, Refusal};

/// The most text that one result may hold.
pub const MAX_RESULT_BYTES: usize = 50_000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolOutput {
    pub text: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// A write as a unified diff, for the user's eyes only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// The file that the call showed, as it then was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seen: Option<FileStamp>,
    /// How a command that ran to its end exited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    #[serde(skip_serializing_if = "Fate::ran")]
    pub fate: Fate,
    /// Whether the user stopped waiting for the command, which has not ended.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub runs_on: bool,
    /// The remote that the call went to as the place of work, which its input need not name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_host: Option<String>,
    /// Which part of a file or folder the text holds, if not all of it: `lines 1-2000 of 5000`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<String>,
    /// What a verifier concluded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// A part of the text that the user must see although the call went well.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// The user's instructions for the places that the call is the first to reach.
    #[serde(skip_serializing_if = "Guidance::is_empty")]
    pub guidance: Guidance,
    /// A part of the text that tells apart hosts which did the same, such as the time taken. A call on
    /// several hosts folds their results without it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub particulars: Option<String>,
    /// For a call on several hosts, what each group of them gave. For the user's eyes only.
    #[serde(skip)]
    pub groups: Vec<HostGroup>,
}

/// From best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Verdict {
    Pass,
    Blocked,
    Fail,
}

/// Hosts that gave the same text.
#[derive(Debug, Clone, PartialEq)]
pub struct HostGroup {
    pub hosts: Vec<String>,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileStamp {
    /// Absolute, with links resolved.
    pub path: PathBuf,
    pub hash: String,
    /// The lines that were not shown whole.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unseen: Vec<Range<usize>>,
}

impl ToolOutput {
    /// Whether the call failed, or the command or the verification that it ran.
    pub fn has_failed(&self) -> bool {
        self.is_error
            || self.exit_code.is_some_and(|code| code != 0)
            || self.verdict.is_some_and(|verdict| verdict != Verdict::Pass)
    }

    pub fn error(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_error: true, ..Self::default() }
    }

    pub fn not_run(why: impl Into<String>) -> Self {
        Self { fate: Fate::NotRun, ..Self::error(why) }
    }

    /// The result of a call that ended in `error`.
    pub fn from_error(error: &anyhow::Error) -> Self {
        if error.is::<Cancelled>() {
            return Self { fate: Fate::Interrupted, ..Self::error("Interrupted; its outcome is unknown.") };
        }
        let fate = error.downcast_ref::<Refusal>().map_or(Fate::Ran, |refusal| refusal.fate);
        Self { fate, ..Self::error(format!("{error:#}")) }
    }

    /// Applies `edit` to every text that a model or the user may be shown.
    pub fn edit_texts(&mut self, mut edit: impl FnMut(&mut String)) {
        edit(&mut self.text);
        for text in self.diff.iter_mut().chain(&mut self.warning).chain(&mut self.particulars) {
            edit(text);
        }
        for file in &mut self.guidance.files {
            edit(&mut file.text);
        }
        for group in &mut self.groups {
            edit(&mut group.text);
        }
    }
}

impl From<String> for ToolOutput {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl From<&str> for ToolOutput {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl FileStamp {
    /// Counts the lines of an `earlier` sight as seen too, if the file was the same then.
    pub fn add(&mut self, earlier: &Self) {
        if earlier.hash != self.hash {
            return;
        }
        let mut unseen_both_times = Vec::new();
        for now in &self.unseen {
            for before in &earlier.unseen {
                let overlap = now.start.max(before.start)..now.end.min(before.end);
                if !overlap.is_empty() {
                    unseen_both_times.push(overlap);
                }
            }
        }
        self.unseen = unseen_both_times;
    }
}
