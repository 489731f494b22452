//! Landing a wave: the changes that several workers handed in, all of them or none.

mod content;
mod landing;
mod paths;
mod rollback;

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use self::landing::Landing;
pub use self::rollback::Rollback;
use super::journal::{Wave, Writer};
use super::tools::editor::Edit;
use crate::base::{Site, short_id, text};
use crate::call::{Call, Confinement, Effect};
use crate::tool::{FileStamp, Operation, Services, ToolOutput};

const MAX_DIFF_BYTES: usize = 1 << 20;

/// Writes the workers' files, unless one of them breaks a rule.
#[derive(Serialize, Deserialize)]
pub struct Apply {
    /// The name by which it can be rolled back. The host makes one up if none is given.
    #[serde(default)]
    pub id: Option<String>,
    /// The folder that the paths are relative to; the host's working directory by default.
    pub root: Option<String>,
    pub workers: Vec<Worker>,
}

/// Judges the workers' files as [`Apply`] would, whatever the caller's access, and writes nothing.
#[derive(Serialize, Deserialize)]
pub struct Check {
    pub root: Option<String>,
    pub workers: Vec<Worker>,
}

#[derive(Serialize, Deserialize)]
pub struct Findings {
    /// The folder that the paths start from.
    pub root: String,
    /// A line for each file that passed, with none of its content.
    pub listing: String,
    pub refusals: Vec<RefusedFile>,
}

#[derive(Serialize, Deserialize)]
pub struct RefusedFile {
    pub worker: String,
    /// As the worker wrote it.
    pub path: String,
    pub reason: String,
}

/// Files that one worker handed in at one time. A worker that handed in twice has two of these.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Worker {
    pub id: String,
    pub files: Vec<SubmittedFile>,
    /// The files that it had viewed by then, oldest first.
    pub seen: Vec<FileStamp>,
    /// The wave in which its work was applied before, if any.
    #[serde(default)]
    pub landed_in: Option<String>,
}

/// What a worker wants done to one file. `edits` apply to `content` where there are both, and either
/// can go with `move_to`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SubmittedFile {
    pub path: String,
    pub content: Option<String>,
    #[serde(default)]
    pub edits: Vec<Edit>,
    #[serde(default)]
    pub delete: bool,
    pub move_to: Option<String>,
    /// Set where a worker changed this in its worktree.
    pub executable: Option<bool>,
}

impl Operation for Apply {
    const METHOD: &str = "wave/apply";
    const EFFECT: Effect = Effect::Write;
    type Reply = ToolOutput;
}

impl Operation for Check {
    const METHOD: &str = "wave/check";
    const EFFECT: Effect = Effect::Read;
    type Reply = Findings;
}

pub fn install(services: &mut Services, site: &Arc<Site>) {
    let here = site.clone();
    services.add_operation(move |wave: Apply, call| wave.perform(&here, call));
    let here = site.clone();
    services.add_preview(move |wave: Apply, call| Ok(wave.landing(&here, call)?.diff));
    let here = site.clone();
    services.add_operation(move |check: Check, call| check.perform(&here, call));
    rollback::install(services, site);
}

pub fn new_id() -> String {
    format!("wave_{}", short_id())
}

impl Apply {
    fn perform(&self, site: &Site, call: &Call) -> Result<ToolOutput> {
        // The writer is taken first, so that no file can change between its check and its write.
        let writer = Writer::new(site, call);
        let Landing { root, changes, listing, diff, .. } = self.landing(site, call)?;
        let id = self.id.clone().unwrap_or_else(new_id);
        writer.write_all(Some(Wave { id: id.clone(), root }), &changes)?;
        let count = text::count(listing.lines().count(), "file");
        let text = format!("Applied {id}: {count}. Build and test before you go on.\n{listing}");
        Ok(ToolOutput { diff: Some(text::clip(&diff, MAX_DIFF_BYTES).into()), ..text.into() })
    }

    /// Fails with every refusal at once, so that all can be mended in one go.
    fn landing<'a>(&self, site: &'a Site, call: &'a Call) -> Result<Landing<'a>> {
        let has_files = self.workers.iter().any(|worker| !worker.files.is_empty());
        ensure!(has_files, "the workers handed in no file, so there is nothing to apply");
        let landing =
            Landing::prepare(self.root.as_deref(), &self.workers, call.permit.confinement, site, call)?;
        let mut refusals = String::new();
        for RefusedFile { worker, path, reason } in &landing.refusals {
            refusals += &format!("\n- {worker}, {:?}: {reason}", text::head(path, 200));
        }
        ensure!(
            refusals.is_empty(),
            "the wave was refused and nothing was written. Leave these workers out, or `resume` them with the \
             reason:{refusals}"
        );
        Ok(landing)
    }
}

impl Check {
    fn perform(&self, site: &Site, call: &Call) -> Result<Findings> {
        // A worker may not write at all. It is the main agent's access that counts, when it applies the wave.
        let landing = Landing::prepare(self.root.as_deref(), &self.workers, Confinement::NONE, site, call)?;
        Ok(Findings {
            root: landing.root.display().to_string(),
            listing: landing.listing,
            refusals: landing.refusals,
        })
    }
}

impl SubmittedFile {
    fn size(&self) -> usize {
        let edits: usize = self.edits.iter().map(|edit| edit.old_str.len() + edit.new_str.len()).sum();
        edits + self.content.as_ref().map_or(0, String::len)
    }
}
