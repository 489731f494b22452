//! Journalled writes: the record first, then the file.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::change::NewChange;
use super::disk::{self, Draft, Existing};
use super::gap::Gap;
use super::pending::PendingDrafts;
use super::revert::Reversal;
use super::store::{Cause, Heading, JournalEntry, Wave};
use crate::base::{Cancel, Site, files, lock, short_id};
use crate::call::Call;
use crate::host::unsaved;

/// A myco that was suspended in the middle of a write must not hold up the others for ever.
const MAX_LOCK_WAIT: Duration = Duration::from_secs(10);

static WRITING: Mutex<()> = Mutex::new(());

/// The right to write on this host. Take it before reading what is to be changed, so that no
/// other agent's edit, in this process or another, can fall between the read and the write.
pub struct Writer<'a> {
    pub(super) site: &'a Site,
    pub(super) call: &'a Call,
    tag: String,
    goes_through_editor: bool,
    _other_processes_wait: Option<File>,
    _other_threads_wait: MutexGuard<'a, ()>,
}

/// New content for a real path that has passed `sandbox::check_write`.
pub struct Replacement {
    pub path: PathBuf,
    pub old: Option<Existing>,
    pub bytes: Vec<u8>,
}

/// One of several changes that are made together. Its path has passed `sandbox::check_write`.
pub enum FileChange {
    /// Without a `mode`, the file keeps its own, or gets the usual one if it is new.
    Write {
        file: Replacement,
        mode: Option<u32>,
    },
    Remove {
        path: PathBuf,
        old: Existing,
    },
}

/// A [`FileChange`] for which only a rename or an unlink is left to do.
enum Prepared<'a> {
    Write(Draft, Option<&'a Existing>),
    Remove(&'a Path, &'a Existing),
}

impl<'a> Writer<'a> {
    pub fn new(site: &'a Site, call: &'a Call) -> Self {
        let _other_threads_wait = lock(site.plain_sh().map_or(&WRITING, |sh| &sh.writing));
        let _other_processes_wait = lock_host(site, &call.cancel);
        Self {
            site,
            call,
            tag: short_id(),
            goes_through_editor: false,
            _other_processes_wait,
            _other_threads_wait,
        }
    }

    /// Offers each write to the user's editor first, if there is one. It is only for content that was made
    /// from the editor's own text, since it replaces whatever is unsaved there.
    #[must_use]
    pub fn through_editor(self) -> Self {
        Self { goes_through_editor: true, ..self }
    }

    /// Writes one file. A journal that cannot be written does not stop that; the note says so.
    pub fn write(&self, file: &Replacement) -> Result<Option<String>> {
        let Replacement { path, old, bytes } = file;
        let entry =
            self.record(Cause::Write, None, [NewChange::write(self.site, path, old.as_ref(), bytes, None)]);
        if self.editor_saves(file) {
            return Ok(entry.err().map(|reason| self.note_gap(&reason)));
        }
        let _pending = PendingDrafts::note(self.site, &self.tag, [path.as_path()]);
        let was_replaced =
            disk::replace(self.site, path, &self.tag, old.as_ref(), bytes, None).inspect_err(|_| {
                if let Ok(entry) = &entry {
                    abandon(self.site, entry);
                }
            })?;
        if !was_replaced && let Some(old) = old {
            let entry = entry.context("it must be written in place, and no recovery copy could be kept")?;
            overwrite_or_restore(self.site, path, old, bytes, &entry)?;
            return Ok(None);
        }
        Ok(entry.err().map(|reason| self.note_gap(&reason)))
    }

    /// Makes every change or none. Nothing is touched until all backups and all drafts are on disk.
    pub fn write_all(&self, wave: Option<Wave>, changes: &[FileChange]) -> Result<()> {
        let (what, remedy) = match wave {
            Some(_) => ("wave", "call wave_rollback"),
            None => ("change", "tell the user, who can run /undo"),
        };
        let entry = self.record(Cause::Write, wave, changes.iter().map(|change| change.to_record(self.site)));
        let entry = entry.context("nothing was written, as the backups could not be saved")?;
        let _pending = PendingDrafts::note(self.site, &self.tag, changes.iter().map(FileChange::path));
        let prepared: Result<Vec<_>> = changes.iter().map(|change| self.prepare(change)).collect();
        let prepared = prepared.inspect_err(|_| abandon(self.site, &entry)).context("nothing was written")?;

        let Err(error) = self.commit_all(prepared, changes) else { return Ok(()) };
        let outcome = Reversal::plan(self.site, std::slice::from_ref(&entry), false).perform(self)?;
        if outcome.failed + outcome.spared > 0 {
            bail!("{error:#}. The {what} is half written; {remedy}.\n{}", outcome.report);
        }
        entry.discard();
        Err(error.context(format!("the {what} was taken back")))
    }

    pub(super) fn record(
        &self,
        cause: Cause,
        wave: Option<Wave>,
        changes: impl IntoIterator<Item = Result<NewChange>>,
    ) -> Result<JournalEntry> {
        let heading = Heading { turn: &self.call.turn, tag: &self.tag, cause, wave };
        JournalEntry::record(self.site, heading, changes)
    }

    /// Remembers that a file was written without a record, and gives the note for the tool's result.
    pub(super) fn note_gap(&self, reason: &anyhow::Error) -> String {
        Gap::open(self.site, &self.call.turn).explain(reason);
        format!("This write cannot be undone: {reason:#}.")
    }

    fn prepare<'c>(&self, change: &'c FileChange) -> Result<Prepared<'c>> {
        self.call.cancel.check()?;
        let (file, mode) = match change {
            FileChange::Write { file, mode } => (file, *mode),
            FileChange::Remove { path, old } => return Ok(Prepared::Remove(path, old)),
        };
        let draft = Draft::prepare(self.site, &file.path, &self.tag, file.old.as_ref(), &file.bytes, mode)
            .with_context(|| self.cannot_write(change))?
            .context("replacing it in one step would lose its owner or attributes; use the editor for it")
            .with_context(|| self.cannot_write(change))?;
        Ok(Prepared::Write(draft, file.old.as_ref()))
    }

    fn commit_all(&self, prepared: Vec<Prepared>, changes: &[FileChange]) -> Result<()> {
        for (prepared, change) in prepared.into_iter().zip(changes) {
            if matches!(change, FileChange::Write { file, mode: None } if self.editor_saves(file)) {
                continue;
            }
            let committed = match prepared {
                Prepared::Write(draft, old) => draft.commit(old),
                Prepared::Remove(path, old) => disk::check_unchanged(self.site, path, Some(old))
                    .and_then(|()| disk::remove_file(self.site, path)),
            };
            committed.with_context(|| self.cannot_write(change))?;
        }
        Ok(())
    }

    /// Whether the editor took the write and saved it. Some editors only change their buffer, and commands
    /// would then not see the edit.
    fn editor_saves(&self, file: &Replacement) -> bool {
        let Replacement { path, old, bytes } = file;
        let is_unchanged = || disk::check_unchanged(self.site, path, old.as_ref()).is_ok();
        self.goes_through_editor
            && self.site.open_files.is_some()
            && is_unchanged()
            && unsaved::write_through_editor(self.site, path, bytes, &self.call.cancel)
            && !is_unchanged()
    }

    fn cannot_write(&self, change: &FileChange) -> String {
        match change {
            FileChange::Write { file, .. } => format!("cannot write {}", self.site.show(&file.path)),
            FileChange::Remove { path, .. } => format!("cannot remove {}", self.site.show(path)),
        }
    }
}

impl FileChange {
    fn path(&self) -> &Path {
        match self {
            Self::Write { file, .. } => &file.path,
            Self::Remove { path, .. } => path,
        }
    }

    fn to_record(&self, site: &Site) -> Result<NewChange> {
        match self {
            Self::Write { file, mode } => {
                NewChange::write(site, &file.path, file.old.as_ref(), &file.bytes, *mode)
            }
            Self::Remove { path, old } => NewChange::removal(path, old),
        }
    }
}

/// Waits for this user's other myco processes to finish their writes. Where there is no lock to be
/// had, a write that would lose another's is still refused, by [`disk::check_unchanged`].
fn lock_host(site: &Site, cancel: &Cancel) -> Option<File> {
    files::create_private_dir(&site.state_dir()).ok()?;
    let file = File::open(site.state_dir()).ok()?;
    let deadline = Instant::now() + MAX_LOCK_WAIT;
    loop {
        match file.try_lock() {
            Ok(()) => return Some(file),
            Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                cancel.sleep(Duration::from_millis(2)).ok()?;
            }
            Err(_) => return None,
        }
    }
}

fn abandon(site: &Site, entry: &JournalEntry) {
    entry.remove_made_dirs(site);
    entry.discard();
}

fn overwrite_or_restore(
    site: &Site,
    path: &Path,
    old: &Existing,
    bytes: &[u8],
    entry: &JournalEntry,
) -> Result<()> {
    disk::check_unchanged(site, path, Some(old)).inspect_err(|_| entry.discard())?;
    let original = old.bytes()?;
    let Err(error) = disk::overwrite(path, old, bytes) else { return Ok(()) };
    let is_untouched = old.bytes().is_ok_and(|now| now == original);
    if is_untouched || disk::overwrite(path, old, &original).is_ok() {
        entry.discard();
        return Err(error.into());
    }
    let copies = entry.changes().iter().filter_map(|change| change.before.as_ref());
    let copies: String = copies.map(|before| before.copy.display().to_string()).collect();
    bail!("{error}. It may be half written; its old content is in {copies}")
}
