//! One call on many hosts: on all at once, or rolled through them a batch at a time.

mod fold;
mod summary;

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, ensure};

pub use self::fold::{fold, fold_errors, short_names};
use crate::base::{Site, text, threads};
use crate::call::{Call, Pass};
use crate::tool::{HostGroup, ToolOutput};

/// A thread that waits for a host costs little, and dead hosts must not wait for each other. What
/// costs more, starting a link, is paced in `pacing`.
const MAX_AT_ONCE: usize = 1024;
/// For work that keeps this machine or its uplink busy.
const FEW: usize = 32;

const INTERRUPTED: &str = "Not started, so nothing ran there: the turn was interrupted.";
const AFTER_FAILURE: &str = "Not started, so nothing ran there: an earlier batch had a failure.";

/// What came of a call on one host, and what its agent must be told besides.
pub struct Outcome {
    pub output: ToolOutput,
    pub notes: Vec<String>,
    /// The call was stopped before it came to this host, which is so neither a success nor a failure.
    is_left_out: bool,
}

/// What came of a call on all its hosts.
pub struct Report {
    pub output: ToolOutput,
    /// The hosts with a note for which the output had no room.
    pub unheard: Vec<String>,
}

impl Outcome {
    pub fn new(output: ToolOutput, notes: Vec<String>) -> Self {
        Self { output, notes, is_left_out: false }
    }

    /// For a call that was interrupted before anything had been sent.
    pub fn never_began() -> Self {
        Self::left_out(INTERRUPTED)
    }

    fn left_out(why: &str) -> Self {
        Self { output: ToolOutput::not_run(why), notes: Vec::new(), is_left_out: true }
    }
}

/// Runs an admitted call on each host of `passes`. With a `batch` it takes that many at a time, and stops
/// after a batch with a failure. What does not fit into the result is kept in a file on `site`.
pub fn fan_out(
    passes: &[Pass],
    batch: Option<NonZero<usize>>,
    site: &Site,
    call: &Call,
    run_on: impl Fn(&Pass, &Call) -> Outcome + Sync,
) -> Report {
    let finished = AtomicUsize::new(0);
    let quiet = call.quiet();
    let run_and_count = |pass: &Pass| {
        let outcome = if call.cancel.is_cancelled() { Outcome::never_began() } else { run_on(pass, &quiet) };
        let finished = finished.fetch_add(1, Ordering::Relaxed) + 1;
        (call.progress)(&format!("{finished} of {} finished", text::count(passes.len(), "host")));
        outcome
    };

    let mut outcomes = Vec::new();
    for batch in passes.chunks(batch.map_or(usize::MAX, NonZero::get)) {
        let of_batch = at_once(batch, run_and_count);
        let has_failure = of_batch.iter().any(|outcome| outcome.output.has_failed());
        outcomes.extend(of_batch);
        if has_failure {
            break;
        }
    }
    let why_stopped = if call.cancel.is_cancelled() { INTERRUPTED } else { AFTER_FAILURE };
    outcomes.resize_with(passes.len(), || Outcome::left_out(why_stopped));
    summary::of(passes.iter().map(|pass| pass.host.as_str()).zip(outcomes).collect(), site)
}

/// The previews of several hosts as one, for the user to approve. It fails if the call would fail on all.
pub fn preview_of_many(previews: Vec<(&str, Result<String>)>, call: &Call) -> Result<String> {
    call.cancel.check()?;
    let fails_everywhere = previews.iter().all(|(_, preview)| preview.is_err());
    let texts = previews.into_iter().map(|(host, preview)| {
        let failure = |error| fold::without_name(&format!("It will fail: {error:#}"), host);
        (host, preview.unwrap_or_else(failure))
    });
    let section = |group: HostGroup| format!("On {}:\n{}", short_names(&group.hosts), group.text.trim_end());
    let preview = fold(texts).into_iter().map(section).collect::<Vec<_>>().join("\n");
    ensure!(!fails_everywhere, "nothing was done.\n{preview}");
    Ok(preview)
}

/// `work` for every item at the same time, where it is mostly waiting. The results keep the items' order.
pub fn at_once<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    threads::at_once(items, MAX_AT_ONCE, work)
}

/// The same for work that is not mostly waiting.
pub fn few_at_once<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    threads::at_once(items, FEW, work)
}
