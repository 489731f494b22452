//! One command on many hosts at once, with equal outputs folded together.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::Harness;
use super::controller::Host;
use super::routed::Outcome;
use crate::base::{Cancelled, lock, text};
use crate::call::Call;
use crate::tool::{MAX_RESULT_BYTES, ToolOutput};

const MAX_AT_ONCE: usize = 32;

impl Harness {
    /// `run_on` need not ask under `ask` access: one question here covers every host.
    pub(super) fn fan_out(
        &self,
        selection: &str,
        call: &Call,
        preview: impl FnOnce() -> Result<String>,
        run_on: impl Fn(&Arc<Host>, &Call) -> Result<Outcome, Cancelled> + Sync,
    ) -> Result<ToolOutput> {
        let hosts = self.hosts.select(selection)?;
        self.introduce(&hosts, call)?;
        let asks = |host: &Host| self.would_ask(host, call);
        let asking: Vec<_> = hosts.iter().filter(|host| asks(host)).map(|host| host.name.as_str()).collect();
        let approval = self.approve(&asking, "bash", call, preview);
        // A "no" is meant for the command, so it runs nowhere.
        let refusal = if call.attended { approval.map(|()| None)? } else { approval.err() };

        let finished = AtomicUsize::new(0);
        let quiet = Call { progress: Arc::new(|_| ()), ..call.clone() };
        let outcomes = at_once(&hosts, |host| {
            let outcome = match &refusal {
                Some(refusal) if asking.contains(&host.name.as_str()) => {
                    Ok(Outcome { output: ToolOutput::error(refusal.to_string()), notes: Vec::new() })
                }
                _ if call.cancel.is_cancelled() => Err(Cancelled),
                _ => run_on(host, &quiet),
            };
            let finished = finished.fetch_add(1, Ordering::Relaxed) + 1;
            (call.progress)(&format!("{finished} of {} finished", text::count(hosts.len(), "host")));
            outcome.unwrap_or_else(|error| Outcome {
                output: ToolOutput::error(error.to_string()),
                notes: Vec::new(),
            })
        });
        Ok(report(&hosts.iter().map(|host| host.name.as_str()).zip(outcomes).collect::<Vec<_>>()))
    }
}

/// `work` for every item, on a bounded number of threads. The results keep the items' order.
pub fn at_once<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let (next, results) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    let work_through = || {
        while let index = next.fetch_add(1, Ordering::Relaxed)
            && let Some(item) = items.get(index)
        {
            let result = work(item);
            lock(&results).push((index, result));
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..items.len().min(MAX_AT_ONCE) {
            scope.spawn(work_through);
        }
        work_through();
    });
    let mut results = std::mem::take(&mut *lock(&results));
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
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
    let mut sections: Vec<(String, &str)> = Vec::new();
    for (name, body) in outputs.chain(notes) {
        match sections.iter_mut().find(|(_, known)| *known == body) {
            Some((names, _)) => *names += &format!(", {name}"),
            None => sections.push((name.into(), body)),
        }
    }
    let labels: usize = sections.iter().map(|(names, _)| names.len() + 12).sum();
    let room = MAX_RESULT_BYTES.saturating_sub(summary.len() + labels);
    let share = fair_share(sections.iter().map(|(_, body)| body.len()).collect(), room);
    for (names, body) in sections {
        summary += &format!("\n\n=== {names} ===\n{}", text::clip(body, share));
    }
    let is_error = outcomes.iter().all(|(_, own)| own.output.is_error);
    ToolOutput { is_error, exit_code: Some((!failed.is_empty()).into()), ..summary.into() }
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
