//! Works out what a wave would write, and judges every file before any is written.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::content::{self, LineCounts};
use super::rollback::is_standing;
use super::{RefusedFile, SubmittedFile, Worker, paths};
use crate::base::{Site, files, text};
use crate::call::{Call, Confinement, DeniedPaths};
use crate::host::document::Document;
use crate::host::journal::{Existing, FileChange, Replacement, diff};
use crate::host::sandbox;
use crate::host::tools::editor::apply_edits;
use crate::tool::FileStamp;

const MAX_FILES: usize = 200;
const MAX_BYTES: usize = 8 << 20;
const ORDINARY_MODE: u32 = 0o644;

pub struct Landing<'a> {
    pub root: PathBuf,
    pub changes: Vec<FileChange>,
    /// A line for each file, with none of its content.
    pub listing: String,
    pub diff: String,
    pub refusals: Vec<RefusedFile>,
    /// The paths taken so far, each with its worker. They are folded, so that two spellings of one
    /// file are equal.
    claims: Vec<(PathBuf, String)>,
    site: &'a Site,
    confinement: Confinement,
    denied: DeniedPaths<'a>,
}

/// A file as it is before the wave.
struct Original {
    file: Existing,
    bytes: Vec<u8>,
}

impl<'a> Landing<'a> {
    /// A file that breaks a rule is listed in `refusals`. The errors are those of the wave as a whole.
    pub fn prepare(
        root: Option<&str>,
        workers: &[Worker],
        confinement: Confinement,
        site: &'a Site,
        call: &'a Call,
    ) -> Result<Self> {
        let submitted = || workers.iter().flat_map(|worker| &worker.files);
        ensure!(
            submitted().count() <= MAX_FILES
                && submitted().map(SubmittedFile::size).sum::<usize>() <= MAX_BYTES,
            "a wave holds at most {MAX_FILES} files and {}; split the work",
            text::size(MAX_BYTES as u64)
        );
        for worker in workers {
            if let Some(wave) = worker.landed_in.as_ref().filter(|wave| is_standing(site, wave)) {
                bail!("nothing was written: {} has already landed, in {wave}. Leave it out", worker.id);
            }
        }
        let mut landing = Self {
            root: paths::real_root(root, site)?,
            changes: Vec::new(),
            listing: String::new(),
            diff: String::new(),
            refusals: Vec::new(),
            claims: Vec::new(),
            site,
            confinement,
            denied: call.denied_at(site),
        };
        for worker in workers {
            for change in &worker.files {
                call.cancel.check()?;
                if let Err(error) = landing.add(change, worker) {
                    let reason = format!("{error:#}");
                    landing.refusals.push(RefusedFile {
                        worker: worker.id.clone(),
                        path: change.path.clone(),
                        reason,
                    });
                }
            }
        }
        Ok(landing)
    }

    fn add(&mut self, change: &SubmittedFile, worker: &Worker) -> Result<()> {
        let path = self.claim(&change.path, worker)?;
        let original = Original::at(&path, self.site).context("on-disk rule")?;
        let stamp = worker.seen.iter().rfind(|stamp| stamp.path == path);
        check_knowledge(change, original.as_ref(), stamp)?;
        let old_bytes = original.as_ref().map(|original| original.bytes.as_slice());
        let new_bytes = new_bytes(change, old_bytes)?;

        let mut target = None;
        if let Some(move_to) = &change.move_to {
            let claimed = self.claim(move_to, worker).context("`move_to`")?;
            ensure!(
                Existing::on(self.site, &claimed).context("`move_to`")?.is_none(),
                "`move_to` names a file that exists"
            );
            target = Some(claimed);
        }

        let name = self.site.show(&path);
        let action = match (&target, old_bytes, &new_bytes) {
            (Some(target), ..) => format!("moved {name} to {}", self.site.show(target)),
            (None, None, _) => format!("created {name}"),
            (None, Some(_), None) => format!("deleted {name}"),
            (None, Some(_), Some(_)) if change.content.is_some() => format!("replaced {name}"),
            (None, Some(_), Some(_)) => format!("edited {name}"),
        };
        let LineCounts { added, removed } = LineCounts::between(old_bytes, new_bytes.as_deref());
        self.listing += &format!("- {action} (+{added} -{removed}, {})\n", worker.id);

        let old_mode = original.as_ref().map(|original| original.file.mode());
        let mode = change
            .executable
            .map(|executable| with_executable(old_mode.unwrap_or(ORDINARY_MODE), executable));
        if let Some(target) = target {
            self.write(target, None, new_bytes, mode.or(old_mode));
            self.write(path, original, None, None);
        } else {
            self.write(path, original, new_bytes, mode);
        }
        Ok(())
    }

    /// The real path of `path`, which no other file of the wave may then have.
    fn claim(&mut self, path: &str, worker: &Worker) -> Result<PathBuf> {
        let real = paths::locate(path, &self.root, self.site)?;
        // Letter case is ignored on every host, since a project also lives on machines that ignore it.
        let folded = PathBuf::from(paths::fold(&real.to_string_lossy()));
        for (claimed, owner) in &self.claims {
            ensure!(*claimed != folded, "claimed twice: {owner} hands in this file too");
            ensure!(
                !claimed.starts_with(&folded) && !folded.starts_with(claimed),
                "claimed twice: it and a path of {owner} need one name as file and as folder"
            );
        }
        self.claims.push((folded, worker.id.clone()));
        self.denied.check(&real, true).context("access")?;
        sandbox::check_write(&real, self.confinement, self.site).context("access")
    }

    /// Without `bytes`, the file is deleted.
    fn write(
        &mut self,
        path: PathBuf,
        original: Option<Original>,
        bytes: Option<Vec<u8>>,
        mode: Option<u32>,
    ) {
        let old_bytes = original.as_ref().map(|original| original.bytes.as_slice());
        self.diff += &diff::between(&self.site.show(&path), old_bytes, bytes.as_deref());
        match (original.map(|original| original.file), bytes) {
            (old, Some(bytes)) => {
                self.changes.push(FileChange::Write { file: Replacement { path, old, bytes }, mode })
            }
            (Some(old), None) => self.changes.push(FileChange::Remove { path, old }),
            (None, None) => {}
        }
    }
}

impl Original {
    /// `None` if there is no file. It is an error if there is one that a wave may not replace.
    fn at(path: &Path, site: &Site) -> Result<Option<Self>> {
        let Some(file) = Existing::on(site, path)? else { return Ok(None) };
        ensure!(!file.has_other_names(), "it has a second hard link, which may lie outside the root");
        file.check_writable(path)?;
        Ok(Some(Self { bytes: file.bytes()?, file }))
    }
}

/// A change must rest on the file as it is now, and one that discards the old text on all of it.
fn check_knowledge(
    change: &SubmittedFile,
    original: Option<&Original>,
    stamp: Option<&FileStamp>,
) -> Result<()> {
    if let Some(stamp) = stamp {
        let is_current = original.is_some_and(|original| files::digest(&original.bytes) == stamp.hash);
        ensure!(is_current, "stale read: the file changed after the worker read it");
    }
    let discards_old_text = change.content.is_some() || change.delete;
    if !discards_old_text || original.is_none_or(|original| original.bytes.is_empty()) {
        return Ok(());
    }
    let stamp = stamp
        .context("unread file: it exists, and only a worker that viewed it whole may replace or delete it")?;
    if let Some(lines) = stamp.unseen.first() {
        bail!("partial read: the worker did not see lines {}-{} as they are now", lines.start, lines.end - 1);
    }
    Ok(())
}

/// What the file is to hold, or `None` if it is to be deleted.
fn new_bytes(change: &SubmittedFile, old: Option<&[u8]>) -> Result<Option<Vec<u8>>> {
    let changes_text = change.content.is_some() || !change.edits.is_empty();
    if change.delete {
        ensure!(!changes_text && change.move_to.is_none(), "`delete` cannot go with another change");
    } else {
        let asks_something = changes_text || change.move_to.is_some() || change.executable.is_some();
        ensure!(asks_something, "it needs one of `content`, `edits`, `delete` and `move_to`");
    }
    let needs_original = change.content.is_none() || change.move_to.is_some();
    ensure!(old.is_some() || !needs_original, "there is no such file below the root");
    if change.delete {
        return Ok(None);
    }

    let mut bytes = old.unwrap_or_default().to_vec();
    if let Some(content) = &change.content {
        content::check_replacement(&bytes, content).context("content rule")?;
        bytes = Document::decode(&bytes).rewritten(content);
    }
    if !change.edits.is_empty() {
        let document = Document::decode(&bytes);
        let edited = apply_edits(&document.body, &change.edits).context("edits")?;
        content::check_edited(&document.body, &edited).context("content rule")?;
        bytes = document.encode(&edited);
    }
    Ok(Some(bytes))
}

/// Whoever may read the file may then run it, or nobody may.
fn with_executable(mode: u32, executable: bool) -> u32 {
    if executable { mode | ((mode & 0o444) >> 2) } else { mode & !0o111 }
}
