//! Undo, redo and the diff of one session on this host.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::diff;
use super::gap::Gap;
use super::revert::Reversal;
use super::store::{self, Cause, JournalEntry};
use super::writer::Writer;
use crate::base::{Site, text};
use crate::call::{Call, TurnRef};
use crate::tool::ToolOutput;

const MAX_DIFF_BYTES: usize = 1 << 20;

/// What can be undone and redone of a session.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Standing {
    /// The turns whose changes are in effect.
    pub turns: BTreeSet<u32>,
    /// Those of `turns` that could not be recorded in full.
    pub unrecorded: BTreeSet<u32>,
    /// When the newest undo that can be redone was made, by the agent's clock.
    pub last_undo_ms: Option<i64>,
    /// Whether what commands change in the working directory is recorded.
    pub is_in_repository: bool,
}

pub(super) fn standing(site: &Site, call: &Call) -> Result<Standing> {
    let mut standing = Standing::default();
    for entry in in_effect(site, call)? {
        match entry.cause() {
            Cause::Undo { at_ms, .. } => standing.last_undo_ms = Some(*at_ms),
            Cause::Write | Cause::Commands { .. } => {
                standing.turns.insert(entry.turn());
            }
        }
    }
    for gap in Gap::of_session(site, &call.turn.session) {
        standing.turns.insert(gap.turn);
        standing.unrecorded.insert(gap.turn);
    }
    Ok(standing)
}

pub(super) fn preview(site: &Site, turn: u32, call: &Call) -> Result<String> {
    let mut entries = in_effect(site, call)?;
    entries.retain(|entry| entry.turn() == turn && !entry.is_an_undo());
    Ok(Reversal::plan(site, &entries, false).preview(site))
}

pub(super) fn undo(site: &Site, turn: u32, at_ms: i64, call: &Call) -> Result<ToolOutput> {
    // The undo is recorded under the turn that it takes back.
    let call = &Call { turn: TurnRef { number: turn, ..call.turn.clone() }, ..call.clone() };
    let writer = Writer::new(site, call);
    if let Some(report) = report_gaps(site, &call.turn) {
        return Ok(ToolOutput::error(report));
    }
    let mut entries = JournalEntry::of_session(site, &call.turn.session)?;
    let lost_its_start = entries.first().is_some_and(|oldest| oldest.turn() == turn && oldest.continues());
    entries.retain(|entry| entry.turn() == turn && !entry.is_undone() && !entry.is_an_undo());
    if entries.is_empty() {
        return Ok(String::new().into());
    }

    let reversal = Reversal::plan(site, &entries, false);
    reversal.check_access(&writer)?;
    let cause = Cause::Undo { entries: entries.iter().map(JournalEntry::number).collect(), at_ms };
    writer
        .record(cause, None, reversal.changes())
        .context("nothing was taken back, as what that would discard could not be kept")?;
    let mut outcome = reversal.perform(&writer)?;
    // Also where a file was spared or failed: the next undo must be able to reach the turn before.
    for entry in &entries {
        entry.mark_undone()?;
    }

    if lost_its_start {
        outcome.report += "- the turn's first writes stay: the journal had no more room for them\n";
    }
    let is_error = lost_its_start || outcome.failed + outcome.spared > 0;
    Ok(ToolOutput { is_error, ..outcome.report.into() })
}

/// Takes back the newest undo.
pub(super) fn redo(site: &Site, call: &Call) -> Result<ToolOutput> {
    let writer = Writer::new(site, call);
    let all = JournalEntry::of_session(site, &call.turn.session)?;
    let (mut undos, others): (Vec<_>, Vec<_>) = all.into_iter().partition(JournalEntry::is_an_undo);
    undos.retain(|undo| !undo.is_undone());
    let Some(undone_numbers) = undos.last().map(|newest| numbers_undone_by(newest).to_vec()) else {
        return Ok(String::new().into());
    };
    // An undo that was killed and then finished has two records.
    undos.retain(|undo| numbers_undone_by(undo).iter().any(|number| undone_numbers.contains(number)));

    let outcome = Reversal::plan(site, &undos, false).perform(&writer)?;
    for entry in others.iter().filter(|entry| undone_numbers.contains(&entry.number())) {
        entry.mark_redone()?;
    }
    for undo in &undos {
        undo.mark_undone()?;
    }
    Ok(ToolOutput { is_error: outcome.failed + outcome.spared > 0, ..outcome.report.into() })
}

pub(super) fn session_diff(site: &Site, call: &Call) -> Result<String> {
    let mut entries = in_effect(site, call)?;
    entries.retain(|entry| !entry.is_an_undo());
    let mut whole = String::new();
    if JournalEntry::were_dropped(site, &call.turn.session) {
        whole += "[the session's earliest writes are no longer in the journal]\n";
    }
    for gap in Gap::of_session(site, &call.turn.session) {
        whole += &format!("[turn {} is not recorded in full, so changes may be missing]\n", gap.turn);
    }
    let histories = store::histories(&entries);
    for (shown, (path, history)) in histories.iter().enumerate() {
        call.cancel.check()?;
        if whole.len() > MAX_DIFF_BYTES {
            whole += &format!("[{} more not shown]\n", text::count(histories.len() - shown, "file"));
            break;
        }
        whole += &text::clip(&diff::since(site, path, history), MAX_DIFF_BYTES);
    }
    Ok(whole)
}

/// Why `turn` was not recorded in full, if it was not. Each gap is reported once, so that it does not
/// block the turns before it.
fn report_gaps(site: &Site, turn: &TurnRef) -> Option<String> {
    let mut lines = BTreeSet::new();
    for gap in Gap::of_session(site, &turn.session) {
        if gap.turn == turn.number {
            lines.insert(format!("- not recorded: {}\n", gap.reason()));
            gap.close();
        }
    }
    if lines.is_empty() { None } else { Some(lines.into_iter().collect()) }
}

fn numbers_undone_by(undo: &JournalEntry) -> &[u64] {
    match undo.cause() {
        Cause::Undo { entries, .. } => entries,
        Cause::Write | Cause::Commands { .. } => &[],
    }
}

/// The session's entries that have not been taken back.
fn in_effect(site: &Site, call: &Call) -> Result<Vec<JournalEntry>> {
    let mut entries = JournalEntry::of_session(site, &call.turn.session)?;
    entries.retain(|entry| !entry.is_undone());
    Ok(entries)
}
