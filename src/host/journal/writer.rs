//! Journalled writes: the record first, then the file.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use anyhow::{Context, Result, bail};

use super::disk::{self, Draft, Existing};
use super::revert::Reversal;
use super::store::{Entry, Intent, Wave};
use crate::base::{Site, files, lock, short_id};
use crate::call::Call;

pub const NOT_UNDOABLE: &str = "This write cannot be undone";

static WRITING: Mutex<()> = Mutex::new(());

/// The right to write on this host. Take it before reading what is to be changed, so that no
/// other agent's edit can fall between the read and the write.
pub struct Writer<'a> {
    pub(super) site: &'a Site,
    pub(super) call: &'a Call,
    tag: String,
    _alone: MutexGuard<'static, ()>,
}

/// New content for a real path that has passed `sandbox::check_write`.
pub struct Replacement {
    pub path: PathBuf,
    pub old: Option<Existing>,
    pub bytes: Vec<u8>,
}

impl<'a> Writer<'a> {
    pub fn new(site: &'a Site, call: &'a Call) -> Self {
        Self { site, call, tag: short_id(), _alone: lock(&WRITING) }
    }

    /// Writes one file. A journal that cannot be written does not stop that; the note says so.
    pub fn write(&self, file: &Replacement) -> Result<Option<String>> {
        let Replacement { path, old, bytes } = file;
        let entry = self.record(None, [file.intent()]);
        let replaced = disk::replace(path, &self.tag, old.as_ref(), bytes);
        match (replaced, old, entry) {
            (Ok(false), Some(old), entry) => {
                let entry =
                    entry.context("it must be written in place, and no recovery copy could be kept")?;
                overwrite_or_restore(path, old, bytes, &entry)?;
                Ok(None)
            }
            (Ok(_), _, entry) => Ok(entry.err().map(not_undoable)),
            (Err(error), _, entry) => {
                entry.iter().for_each(abandon);
                Err(error.into())
            }
        }
    }

    /// Writes every file or none. Nothing is replaced until all backups and all drafts are on disk.
    pub fn write_wave(&self, wave: Wave, files: &[Replacement]) -> Result<()> {
        let entry = self.record(Some(wave), files.iter().map(Replacement::intent));
        let entry = entry.context("nothing was written, as the backups could not be saved")?;
        let drafts: Result<Vec<_>> = files.iter().map(|file| self.draft(file)).collect();
        let drafts = drafts.inspect_err(|_| abandon(&entry)).context("nothing was written")?;
        let commit =
            |(draft, file): (Draft, &Replacement)| draft.commit().with_context(|| self.cannot_write(file));
        let Err(error) = drafts.into_iter().zip(files).try_for_each(commit) else { return Ok(()) };
        let outcome = Reversal::plan(std::slice::from_ref(&entry), false).perform(self)?;
        if outcome.failed + outcome.spared > 0 {
            bail!("{error:#}. The wave is half written; call wave_rollback.\n{}", outcome.report);
        }
        entry.discard();
        Err(error.context("the wave was taken back"))
    }

    pub(super) fn record<'i>(
        &self,
        wave: Option<Wave>,
        intents: impl IntoIterator<Item = Intent<'i>>,
    ) -> Result<Entry> {
        Entry::record(self.site, &self.call.turn, &self.tag, wave, intents)
    }

    fn draft(&self, file: &Replacement) -> Result<Draft> {
        self.call.cancel.check()?;
        let draft = Draft::prepare(&file.path, &self.tag, file.old.as_ref(), &file.bytes);
        let lossy = "replacing it in one step would lose its owner or attributes; use the editor for it";
        draft
            .map_err(Into::into)
            .and_then(|draft| draft.context(lossy))
            .with_context(|| self.cannot_write(file))
    }

    fn cannot_write(&self, file: &Replacement) -> String {
        format!("cannot write {}", self.site.show(&file.path))
    }
}

impl Replacement {
    fn intent(&self) -> Intent<'_> {
        Intent {
            path: &self.path,
            old: self.old.as_ref(),
            after_hash: files::digest(&self.bytes),
            sets_mode: false,
            made_dirs: disk::missing_dirs(&self.path),
        }
    }
}

pub(super) fn not_undoable(reason: anyhow::Error) -> String {
    format!("{NOT_UNDOABLE}: {reason:#}.")
}

fn abandon(entry: &Entry) {
    entry.remove_made_dirs();
    entry.discard();
}

fn overwrite_or_restore(path: &Path, old: &Existing, bytes: &[u8], entry: &Entry) -> Result<()> {
    let original = old.bytes()?;
    let Err(error) = disk::overwrite(path, old, bytes) else { return Ok(()) };
    if old.bytes().is_ok_and(|now| now == original) || disk::overwrite(path, old, &original).is_ok() {
        entry.discard();
        return Err(error.into());
    }
    let copies = entry.changes().iter().filter_map(|change| change.before.as_ref());
    let copies: String = copies.map(|before| before.copy.display().to_string()).collect();
    bail!("{error}. It may be half written; its old content is in {copies}")
}
