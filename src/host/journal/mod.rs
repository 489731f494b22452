//! The journal. Every write that myco itself makes to a user's file goes through here, so that
//! `/undo`, `/diff` and a wave's rollback can find what was there before.

pub mod diff;
mod disk;
mod incoming;
mod revert;
mod store;
mod writer;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use disk::{Existing, MAX_FILE_BYTES};
pub use incoming::Incoming;
pub use revert::Reversal;
pub use store::{Entry, Wave, forget};
pub use writer::{NOT_UNDOABLE, Replacement, Writer};

use crate::base::{Site, text};
use crate::call::{Call, Effect};
use crate::tool::{Operation, Services, ToolOutput};

const MAX_DIFF_BYTES: usize = 1 << 20;

/// Lists the turns of the calling session that can still be undone, oldest first.
#[derive(Serialize, Deserialize)]
pub struct Turns {}

/// Takes back one turn's writes. The reply's text is a Markdown list, empty if the turn wrote nothing
/// here. It has the error flag if a file was spared or could not be restored.
#[derive(Serialize, Deserialize)]
pub struct Undo {
    pub turn: u32,
}

/// A unified diff of the files that the calling session wrote, from before its first write to now.
#[derive(Serialize, Deserialize)]
pub struct Diff {}

impl Operation for Turns {
    const METHOD: &str = "journal/turns";
    const EFFECT: Effect = Effect::Read;
    type Reply = Vec<u32>;
}

impl Operation for Undo {
    const METHOD: &str = "journal/undo";
    const EFFECT: Effect = Effect::Write;
    type Reply = ToolOutput;
}

impl Operation for Diff {
    const METHOD: &str = "journal/diff";
    const EFFECT: Effect = Effect::Read;
    type Reply = String;
}

pub fn install(services: &mut Services, site: &Arc<Site>) {
    let here = site.clone();
    services.add_operation(move |Turns {}, call| {
        let turns: BTreeSet<_> = standing(&here, call)?.iter().map(Entry::turn).collect();
        Ok(turns.into_iter().collect())
    });
    let here = site.clone();
    services.add_operation(move |Undo { turn }, call| undo(&here, turn, call));
    let here = site.clone();
    services.add_preview(move |Undo { turn }, call| {
        let entries = standing_in(turn, Entry::of_session(&here, &call.turn.session)?);
        Ok(Reversal::plan(&entries, false).preview(&here))
    });
    let here = site.clone();
    services.add_operation(move |Diff {}, call| session_diff(&here, call));
}

fn undo(site: &Site, turn: u32, call: &Call) -> Result<ToolOutput> {
    let writer = Writer::new(site, call);
    let all = Entry::of_session(site, &call.turn.session)?;
    let is_cut = all.first().is_some_and(|oldest| oldest.turn() == turn && oldest.continues());
    let entries = standing_in(turn, all);
    let mut outcome = Reversal::plan(&entries, false).perform(&writer)?;
    if is_cut {
        outcome.report += "- the turn's first writes stay: the journal had no more room for them\n";
    }
    // A spared file is settled, so that the next undo goes on to the turn before. A failure is not.
    if outcome.failed == 0 {
        entries.iter().try_for_each(Entry::mark_undone)?;
    }
    Ok(ToolOutput { is_error: is_cut || outcome.failed + outcome.spared > 0, ..outcome.report.into() })
}

fn session_diff(site: &Site, call: &Call) -> Result<String> {
    let entries = standing(site, call)?;
    let mut first_changes = BTreeMap::new();
    for change in entries.iter().flat_map(Entry::changes) {
        first_changes.entry(&change.path).or_insert(change);
    }
    let mut whole = String::new();
    if Entry::were_dropped(site, &call.turn.session) {
        whole += "[the session's earliest writes are no longer in the journal]\n";
    }
    for (shown, (path, change)) in first_changes.iter().enumerate() {
        call.cancel.check()?;
        if whole.len() > MAX_DIFF_BYTES {
            whole += &format!("[{} more not shown]\n", text::count(first_changes.len() - shown, "file"));
            break;
        }
        whole += &text::clip(&diff::since(&site.show(path), path, change.before.as_ref()), MAX_DIFF_BYTES);
    }
    Ok(whole)
}

fn standing(site: &Site, call: &Call) -> Result<Vec<Entry>> {
    let mut entries = Entry::of_session(site, &call.turn.session)?;
    entries.retain(|entry| !entry.is_undone());
    Ok(entries)
}

fn standing_in(turn: u32, entries: Vec<Entry>) -> Vec<Entry> {
    entries.into_iter().filter(|entry| entry.turn() == turn && !entry.is_undone()).collect()
}
