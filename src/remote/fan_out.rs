//! One command on many hosts at once, with equal outputs folded together.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::base::{text, threads};
use crate::call::{Call, Pass};
use crate::tool::{HostGroup, MAX_RESULT_BYTES, ToolOutput};

const MAX_AT_ONCE: usize = 32;

/// What came of a call on one host, and what its agent must be told besides.
pub struct Outcome {
    pub output: ToolOutput,
    pub notes: Vec<String>,
}

/// Runs an admitted call on each of its hosts.
pub fn fan_out(call: &Call, run_on: impl Fn(&Pass, &Call) -> Outcome + Sync) -> ToolOutput {
    let passes = &call.passes;
    let finished = AtomicUsize::new(0);
    let quiet = call.quiet();
    let outcomes = at_once(passes, |pass| {
        let outcome = if call.cancel.is_cancelled() {
            Outcome {
                output: ToolOutput::not_run("Not started: the turn was interrupted."),
                notes: Vec::new(),
            }
        } else {
            run_on(pass, &quiet)
        };
        let finished = finished.fetch_add(1, Ordering::Relaxed) + 1;
        (call.progress)(&format!("{finished} of {} finished", text::count(passes.len(), "host")));
        outcome
    });
    let named: Vec<_> = passes.iter().map(|pass| pass.host.as_str()).zip(outcomes).collect();
    let mut output = report(&named);
    for (_, outcome) in named {
        output.guidance.append(outcome.output.guidance);
    }
    output
}

/// `work` for every item, on a bounded number of threads. The results keep the items' order.
pub fn at_once<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    threads::at_once(items, MAX_AT_ONCE, work)
}

fn report(outcomes: &[(&str, Outcome)]) -> ToolOutput {
    let has_failed = |output: &ToolOutput| output.is_error || output.exit_code != Some(0);
    let failed: Vec<_> =
        outcomes.iter().filter(|(_, own)| has_failed(&own.output)).map(|(name, _)| *name).collect();
    let mut summary =
        format!("{}: {} succeeded", text::count(outcomes.len(), "host"), outcomes.len() - failed.len());
    if !failed.is_empty() {
        summary += &format!(", {} failed ({})", failed.len(), failed.join(", "));
    }

    let outputs = outcomes.iter().map(|(name, own)| (*name, own.output.text.trim_end()));
    let notes = outcomes.iter().flat_map(|(name, own)| own.notes.iter().map(|note| (*name, note.as_str())));
    let mut groups: Vec<HostGroup> = Vec::new();
    for (name, body) in outputs.chain(notes) {
        match groups.iter_mut().find(|group| group.text == body) {
            Some(group) => group.hosts.push(name.into()),
            None => groups.push(HostGroup { hosts: vec![name.into()], text: body.into() }),
        }
    }
    let labels: Vec<String> =
        groups.iter().map(|group| format!("\n\n=== {} ===\n", group.hosts.join(", "))).collect();
    let room = MAX_RESULT_BYTES.saturating_sub(summary.len() + labels.iter().map(String::len).sum::<usize>());
    let share = fair_share(groups.iter().map(|group| group.text.len()).collect(), room);
    for (label, group) in labels.iter().zip(&groups) {
        summary += label;
        summary += &text::clip(&group.text, share);
    }
    let is_error = outcomes.iter().all(|(_, own)| own.output.is_error);
    ToolOutput { is_error, exit_code: Some((!failed.is_empty()).into()), groups, ..summary.into() }
}

/// The length to which the longest must be cut for all to fit in `room`.
fn fair_share(mut lengths: Vec<usize>, mut room: usize) -> usize {
    lengths.sort_unstable();
    for (index, length) in lengths.iter().enumerate() {
        let share = room / (lengths.len() - index);
        if *length > share {
            return share;
        }
        room -= length;
    }
    usize::MAX
}
