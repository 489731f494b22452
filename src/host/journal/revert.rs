//! Taking writes back, for undo and rollback alike. What to do follows from each file's content
//! now, so it does not matter how far an interrupted write, or an interrupted reversal, had come.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};

use super::disk::{self, Existing};
use super::store::{Before, Change, Entry};
use super::{Writer, diff};
use crate::base::Site;
use crate::host::sandbox;

pub struct Reversal<'a> {
    entries: &'a [Entry],
    steps: Vec<(&'a Path, Step<'a>)>,
}

#[derive(Default)]
pub struct Outcome {
    /// A Markdown list, with a line a file.
    pub report: String,
    pub spared: usize,
    pub failed: usize,
}

enum Step<'a> {
    Untouched,
    /// Back to `before`. It is `partial` when something else changed the file between two writes.
    Revert {
        before: Option<&'a Before>,
        restores_mode: bool,
        partial: bool,
        /// It was forced, over content that myco did not write.
        discards: bool,
    },
    Spare(Reason<'a>),
}

enum Reason<'a> {
    Changed { original: Option<&'a Before> },
    Other(anyhow::Error),
}

impl<'a> Reversal<'a> {
    /// `entries` are oldest first. With `force`, files that were changed since go back too.
    pub fn plan(entries: &'a [Entry], force: bool) -> Self {
        let mut histories: BTreeMap<&Path, Vec<&Change>> = BTreeMap::new();
        for change in entries.iter().flat_map(Entry::changes) {
            histories.entry(&change.path).or_default().push(change);
        }
        let step = |(path, history): (_, Vec<_>)| {
            (
                path,
                Step::choose(path, &history, force).unwrap_or_else(|error| Step::Spare(Reason::Other(error))),
            )
        };
        Self { entries, steps: histories.into_iter().map(step).collect() }
    }

    pub fn preview(&self, site: &Site) -> String {
        let diff = |(path, step): &(&Path, Step)| match step {
            Step::Revert { before, .. } => diff::back_to(&site.show(path), path, *before),
            _ => String::new(),
        };
        self.steps.iter().map(diff).collect()
    }

    /// Fails, having changed nothing, if the call's access does not reach every file.
    pub fn perform(self, writer: &Writer) -> Result<Outcome> {
        for (path, _) in self.steps.iter().filter(|(_, step)| !matches!(step, Step::Spare(_))) {
            sandbox::check_write(path, writer.call.permit.confinement, writer.site)?;
        }
        let mut outcome = Outcome::default();
        let Some(first) = self.entries.first() else { return Ok(outcome) };
        self.entries.iter().for_each(Entry::remove_drafts);
        for (path, step) in self.steps {
            let line = outcome.take(path, step, writer.site, first);
            outcome.report += &format!("- {line}\n");
        }
        self.entries.iter().rev().for_each(Entry::remove_made_dirs);
        Ok(outcome)
    }
}

impl<'a> Step<'a> {
    fn choose(path: &Path, history: &[&'a Change], force: bool) -> Result<Self> {
        ensure!(sandbox::real_path(path)? == path, "its path now leads through a symbolic link");
        let now = Existing::at(path)?.map(|file| file.hash()).transpose()?;
        let matches_before = |change: &Change, state: Option<&String>| match &change.before {
            Some(before) => state.is_some() && before.hash.as_ref() == state,
            None => state.is_none(),
        };
        let (mut state, mut reached) = (now.as_ref(), None);
        for (index, change) in history.iter().enumerate().rev() {
            if force || state == Some(&change.after_hash) {
                if let Some(before) = &change.before {
                    before.bytes()?;
                }
                state = change.before.as_ref().and_then(|before| before.hash.as_ref());
                reached = Some(index);
            } else if !matches_before(change, state) {
                break;
            }
        }
        let is_original = history.first().is_some_and(|first| matches_before(first, state));
        Ok(match reached.map(|index| &history[index..]) {
            Some(undone @ [oldest, ..]) => Self::Revert {
                before: oldest.before.as_ref(),
                restores_mode: now.is_none() || undone.iter().any(|change| change.sets_mode),
                partial: !is_original,
                discards: force
                    && now.is_some()
                    && !history.iter().any(|change| {
                        now.as_ref() == Some(&change.after_hash) || matches_before(change, now.as_ref())
                    }),
            },
            _ if is_original => Self::Untouched,
            _ => Self::Spare(Reason::Changed {
                original: history.first().and_then(|first| first.before.as_ref()),
            }),
        })
    }
}

impl Outcome {
    fn take(&mut self, path: &Path, step: Step, site: &Site, entry: &Entry) -> String {
        let name = format!("`{}`", site.show(path));
        let place = |what: &str, copy: &Path| format!(". {what} is `{}`", site.show(copy));
        match step {
            Step::Untouched => format!("{name} was already as before"),
            Step::Revert { before, restores_mode, partial, discards } => {
                let reverted = Existing::at(path).and_then(|now| {
                    let kept =
                        now.as_ref().filter(|_| discards).map(|now| entry.keep_discarded(now)).transpose()?;
                    // Under an entry's own tag, what a kill leaves of this is cleared away by the next.
                    revert(path, now, before, restores_mode, entry.tag())?;
                    Ok(kept.map(|copy| place("What it held", &copy)).unwrap_or_default())
                });
                match reverted {
                    Ok(_) if partial => {
                        format!("partly restored {name}: something else changed it between two edits")
                    }
                    Ok(kept) if before.is_none() => format!("deleted {name}{kept}"),
                    Ok(kept) => format!("restored {name}{kept}"),
                    Err(error) => {
                        self.failed += 1;
                        let original = before.map(|before| place("The original", &before.copy));
                        format!("could not restore {name}: {error:#}{}", original.unwrap_or_default())
                    }
                }
            }
            Step::Spare(reason) => {
                self.spared += 1;
                match reason {
                    Reason::Changed { original: Some(Before { hash: Some(_), copy, .. }) } => {
                        format!("spared {name}: it has changed since{}", place("The original", copy))
                    }
                    Reason::Changed { .. } => format!("spared {name}: it has changed since"),
                    Reason::Other(error) => format!("spared {name}: {error:#}"),
                }
            }
        }
    }
}

fn revert(
    path: &Path,
    now: Option<Existing>,
    before: Option<&Before>,
    restores_mode: bool,
    tag: &str,
) -> Result<()> {
    let Some(before) = before else {
        return Ok(now.iter().try_for_each(|_| disk::remove_file(path))?);
    };
    let bytes = before.bytes()?;
    if !disk::replace(path, tag, now.as_ref(), &bytes)? {
        now.iter().try_for_each(|now| disk::overwrite(path, now, &bytes))?;
    }
    if restores_mode {
        disk::set_mode(path, before.mode)?;
    }
    Ok(())
}
