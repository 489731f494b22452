//! Taking changes back, for undo, redo and a wave's rollback alike. What to do follows from each file's
//! content now, so it does not matter how far an interrupted write or reversal had come.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::change::{Before, Change, Content, MAX_KEPT_BYTES, NewChange, UNKNOWN_HASH};
use super::disk::{self, Existing, Occupant};
use super::pending::PendingDrafts;
use super::store::{self, JournalEntry};
use super::{Writer, diff};
use crate::base::{Site, text};
use crate::host::sandbox;

/// Past this many, files that went back without trouble are only counted.
const MAX_LISTED: usize = 200;

pub struct Reversal<'a> {
    site: &'a Site,
    entries: &'a [JournalEntry],
    steps: BTreeMap<&'a Path, Step<'a>>,
}

#[derive(Default)]
pub struct Outcome {
    /// A Markdown list, with a line a file.
    pub report: String,
    pub spared: usize,
    pub failed: usize,
}

enum Step<'a> {
    AlreadyAsBefore,
    Revert(Revert<'a>),
    Spare { reason: String, original: Option<&'a Before> },
}

struct Revert<'a> {
    /// `None` to delete the file.
    before: Option<&'a Before>,
    /// `None` to leave the mode as it is.
    mode: Option<u32>,
    /// Something else changed the file between two writes, so only the later ones are taken back.
    is_partial: bool,
    /// It was forced, over content that myco did not write.
    discards_other_work: bool,
}

/// What became of one file, in a line of the report.
enum Fate {
    Done(String),
    Spared(String),
    Failed(String),
}

impl<'a> Reversal<'a> {
    /// `entries` are oldest first. With `force`, files that were changed since go back too.
    pub fn plan(site: &'a Site, entries: &'a [JournalEntry], force: bool) -> Self {
        let mut steps = BTreeMap::new();
        for (path, history) in store::histories(entries) {
            // Such a change only made folders, which go with those of all the others.
            if history.iter().all(|change| change.made_dirs.contains(&change.path)) {
                continue;
            }
            let step = Step::choose(site, path, &history, force).unwrap_or_else(|error| Step::Spare {
                reason: format!("{error:#}"),
                original: original_of(&history).filter(|original| original.bytes().is_ok()),
            });
            steps.insert(path, step);
        }
        Self { site, entries, steps }
    }

    pub fn preview(&self, site: &Site) -> String {
        self.reverts().map(|(path, revert)| diff::back_to(site, path, revert.before)).collect()
    }

    /// Fails if the call's access does not reach every file.
    pub(super) fn check_access(&self, writer: &Writer) -> Result<()> {
        for (path, step) in &self.steps {
            if matches!(step, Step::Spare { .. }) {
                continue;
            }
            // A link is replaced and not followed, so it is its folder that must be writable.
            let changed = if self.site.is_symlink(path) { path.parent().unwrap_or(path) } else { path };
            sandbox::check_write(changed, writer.call.permit.confinement, writer.site)?;
        }
        Ok(())
    }

    /// The changes that [`Reversal::perform`] will make, each with the content that it discards.
    pub(super) fn changes(&self) -> impl Iterator<Item = Result<NewChange>> {
        self.reverts().map(|(path, revert)| {
            Ok(NewChange {
                path: path.into(),
                old: Content::of(&Occupant::at(self.site, path)?)?,
                after_hash: revert.before.and_then(|before| before.hash.clone()),
                after_mode: revert.mode,
                made_dirs: disk::missing_dirs(self.site, path),
            })
        })
    }

    /// Fails, having changed nothing, if the call's access does not reach every file.
    pub fn perform(self, writer: &Writer) -> Result<Outcome> {
        self.check_access(writer)?;
        let Some(first) = self.entries.first() else { return Ok(Outcome::default()) };
        for entry in self.entries {
            entry.remove_drafts(self.site);
        }
        let _pending = PendingDrafts::note(self.site, first.tag(), self.reverts().map(|(path, _)| path));
        // Deletions come first, since a file may have to return to where a new folder stands.
        let (deletions, others): (Vec<_>, Vec<_>) =
            self.steps.into_iter().partition(|(_, step)| step.deletes());
        let mut fates = BTreeMap::new();
        for (path, step) in deletions {
            fates.insert(path, step.take(path, writer.site, first));
        }
        for entry in self.entries.iter().rev() {
            entry.remove_made_dirs(self.site);
        }
        for (path, step) in others {
            fates.insert(path, step.take(path, writer.site, first));
        }
        Ok(Outcome::of(fates.into_values()))
    }

    /// How many files it will try to change.
    pub fn revert_count(&self) -> usize {
        self.reverts().count()
    }

    fn reverts(&self) -> impl Iterator<Item = (&'a Path, &Revert<'a>)> {
        self.steps.iter().filter_map(|(path, step)| match step {
            Step::Revert(revert) => Some((*path, revert)),
            Step::AlreadyAsBefore | Step::Spare { .. } => None,
        })
    }
}

impl<'a> Step<'a> {
    fn choose(site: &Site, path: &Path, history: &[&'a Change], force: bool) -> Result<Self> {
        ensure!(
            !history.last().is_some_and(|last| last.ended_with(Some(UNKNOWN_HASH))),
            "it could not be recorded, being over {}, unreadable, or named in something other than UTF-8",
            text::size(MAX_KEPT_BYTES)
        );
        let folder = path.parent().unwrap_or(path);
        ensure!(sandbox::real_path_at(site, folder)? == folder, "its path now leads through a symbolic link");
        let now = Occupant::at(site, path)?;
        let hash_now = now.hash()?;
        let hash_now = hash_now.as_deref();
        if force {
            ensure!(!matches!(now, Occupant::Link(_)), "it is now a symbolic link");
            ensure!(!site.is_dir(path), "it is now a folder");
        }

        // Walk back through the changes for as long as each ended with what the next began with.
        let mut hash = hash_now;
        let mut oldest_undone = None;
        for (index, change) in history.iter().enumerate().rev() {
            if force || change.ended_with(hash) {
                if let Some(before) = &change.before {
                    // This fails if the copy is missing or damaged.
                    before.bytes()?;
                }
                hash = change.before.as_ref().and_then(|before| before.hash.as_deref());
                oldest_undone = Some(index);
            } else if !change.began_with(hash) {
                break;
            }
        }
        let reaches_original = history.first().is_some_and(|first| first.began_with(hash));
        let Some(index) = oldest_undone else {
            ensure!(reaches_original, "it has changed since");
            return Ok(Self::AlreadyAsBefore);
        };

        let before = history[index].before.as_ref();
        let mode = mode_to_restore(&history[index..], now.file());
        if reaches_original && hash == hash_now && mode.is_none() {
            return Ok(Self::AlreadyAsBefore);
        }
        if !force && now.file().is_some_and(|file| file.size() > MAX_KEPT_BYTES) {
            anyhow::bail!("it is over {}, too large to keep for a redo", text::size(MAX_KEPT_BYTES));
        }
        let is_known =
            history.iter().any(|change| change.ended_with(hash_now) || change.began_with(hash_now));
        let discards_other_work = hash_now.is_some() && !is_known;
        Ok(Self::Revert(Revert { before, mode, is_partial: !reaches_original, discards_other_work }))
    }

    fn deletes(&self) -> bool {
        matches!(self, Self::Revert(Revert { before: None, .. }))
    }

    fn take(self, path: &Path, site: &Site, entry: &JournalEntry) -> Fate {
        let name = format!("`{}`", site.show(path));
        let where_original_is = |original: Option<&Before>| match original {
            Some(original) => format!(". The original is `{}`", site.show(&original.copy)),
            None => String::new(),
        };
        let revert = match self {
            Self::AlreadyAsBefore => return Fate::Done(format!("{name} was already as before")),
            Self::Spare { reason, original } => {
                return Fate::Spared(format!("spared {name}: {reason}{}", where_original_is(original)));
            }
            Self::Revert(revert) => revert,
        };
        let discarded = match revert.perform(site, path, entry) {
            Ok(Some(copy)) => format!(". What it held is `{}`", site.show(&copy)),
            Ok(None) => String::new(),
            Err(error) => {
                let original = where_original_is(revert.before);
                return Fate::Failed(format!("could not restore {name}: {error:#}{original}"));
            }
        };
        Fate::Done(if revert.is_partial {
            format!("partly restored {name}: something else changed it between two edits")
        } else if revert.before.is_none() {
            format!("deleted {name}{discarded}")
        } else {
            format!("restored {name}{discarded}")
        })
    }
}

impl Revert<'_> {
    /// Returns the copy that was made of other work, if any was discarded.
    fn perform(&self, site: &Site, path: &Path, entry: &JournalEntry) -> Result<Option<PathBuf>> {
        let now = Occupant::at(site, path)?;
        let mut discarded = None;
        if self.discards_other_work
            && let Some(file) = now.file()
        {
            discarded = Some(entry.keep_discarded(file)?);
        }
        match self.before {
            Some(before) => self.restore(site, path, before, &now, entry.tag())?,
            None if matches!(now, Occupant::Nothing) => {}
            None => disk::remove_file(site, path)?,
        }
        Ok(discarded)
    }

    fn restore(&self, site: &Site, path: &Path, before: &Before, now: &Occupant, tag: &str) -> Result<()> {
        ensure!(site.is_symlink(path) || !site.is_dir(path), "a folder is in its place");
        let bytes = before.bytes()?;
        // An earlier attempt used the same tag, and left its draft if it was killed.
        let _ = disk::remove_file(site, &disk::draft_path(path, tag));
        if before.is_link {
            return Ok(disk::replace_with_link(site, path, tag, &bytes)?);
        }
        if matches!(now, Occupant::Link(_)) {
            disk::remove_file(site, path)?;
        }
        let was_replaced = disk::replace(site, path, tag, now.file(), &bytes, self.mode)?;
        if !was_replaced && let Some(file) = now.file() {
            disk::overwrite(path, file, &bytes)?;
            if let Some(mode) = self.mode {
                disk::set_mode(site, path, mode)?;
            }
        }
        Ok(())
    }
}

impl Outcome {
    fn of(fates: impl Iterator<Item = Fate>) -> Self {
        let mut outcome = Self::default();
        let mut done = 0;
        for fate in fates {
            let (count, line) = match fate {
                Fate::Done(line) => (&mut done, line),
                Fate::Spared(line) => (&mut outcome.spared, line),
                Fate::Failed(line) => (&mut outcome.failed, line),
            };
            *count += 1;
            if *count <= MAX_LISTED {
                outcome.report += &format!("- {line}\n");
            }
        }
        for (count, fate) in
            [(done, "went back"), (outcome.spared, "were spared"), (outcome.failed, "failed")]
        {
            if count > MAX_LISTED {
                outcome.report += &format!("- {} more {fate}\n", count - MAX_LISTED);
            }
        }
        outcome
    }
}

fn original_of<'a>(history: &[&'a Change]) -> Option<&'a Before> {
    history.first()?.before.as_ref()
}

/// The mode that a file had before `undone`, if it must be set to that.
fn mode_to_restore(undone: &[&Change], now: Option<&Existing>) -> Option<u32> {
    let before = original_of(undone).filter(|before| !before.is_link)?;
    let Some(now) = now else { return Some(before.mode) };
    let last_to_set_mode = undone.iter().rfind(|change| change.sets_mode)?;
    let was_changed_since = last_to_set_mode.after_mode.is_some_and(|mode| mode != now.mode());
    if was_changed_since || now.mode() == before.mode { None } else { Some(before.mode) }
}
