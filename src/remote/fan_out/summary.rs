//! One result from those of many hosts. Failures come first, and whatever is cut is kept in a file.

use std::cmp::Reverse;

use super::fold::{Saying, fold, fold_sayings, short_names, without_name};
use super::{Outcome, Report};
use crate::base::{Site, text};
use crate::call::Fate;
use crate::host::tools::save_output;
use crate::tool::{HostGroup, MAX_RESULT_BYTES, ToolOutput};

/// An output is left out rather than cut to less than this, which would show nothing of use.
const LEAST_SHARE: usize = 400;
/// The room for notes, which hold instructions and so are shown whole or not at all.
const MAX_NOTES_BYTES: usize = 36_000;
/// The room for the lines that say what was left out, and where it is.
const REMARKS_BYTES: usize = 2500;
const MAX_WARNINGS: usize = 5;
const NO_IMAGE: &str = "\n[The image is not shown; view it on one host.]";

/// In the order in which the outputs are shown.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Failed,
    Interrupted,
    NotStarted,
    Succeeded,
}

/// The part of a result that is shown, of some groups.
#[derive(Default)]
struct Excerpt {
    text: String,
    is_cut: bool,
    /// The hosts of the groups that are not shown at all.
    left_out: Vec<String>,
}

pub fn of(mut outcomes: Vec<(&str, Outcome)>, site: &Site) -> Report {
    let mut output = overall(&mut outcomes);
    let headline = headline(&outcomes, short_names);
    let whole_headline = self::headline(&outcomes, |hosts| hosts.join(", "));

    let mut all_notes = Vec::new();
    for (host, outcome) in &mut outcomes {
        all_notes.extend(outcome.notes.drain(..).map(|note| (*host, note)));
    }
    let notes = fold(all_notes);
    let mut troubled = Vec::new();
    for ending in [Ending::Failed, Ending::Interrupted, Ending::NotStarted] {
        troubled.extend(take_groups(&mut outcomes, ending));
    }
    let sound = take_groups(&mut outcomes, Ending::Succeeded);

    let shown_notes = whole_ones(&notes, MAX_NOTES_BYTES);
    let unheard = shown_notes.left_out.clone();
    let room = MAX_RESULT_BYTES.saturating_sub(headline.len() + shown_notes.text.len() + REMARKS_BYTES);
    // Each kind may use what the other leaves, but cannot crowd it out.
    let kept_for_sound = sound.iter().map(full_size).sum::<usize>().min(room / 2);
    let shown_troubled = shares_of(&troubled, room - kept_for_sound);
    let shown_sound = shares_of(&sound, room.saturating_sub(shown_troubled.text.len()));

    let excerpts = [shown_troubled, shown_sound, shown_notes];
    output.text.clone_from(&headline);
    if headline != whole_headline || excerpts.iter().any(|excerpt| excerpt.is_cut) {
        let mut whole = whole_headline;
        for group in troubled.iter().chain(&sound).chain(&notes) {
            whole += &format!("\n\n=== {} ===\n{}", group.hosts.join(", "), group.text);
        }
        output.text += &match save_output(site, whole + "\n") {
            Ok(path) => format!("\n[This is cut. All of it is in {} on `local`.]", path.display()),
            Err(error) => format!("\n[This is cut, and no copy could be saved: {error:#}]"),
        };
    }
    for excerpt in excerpts {
        output.text += &excerpt.text;
    }
    output.groups = troubled.into_iter().chain(sound).chain(notes).collect();
    Report { output, unheard }
}

/// All of the result but its text.
fn overall(outcomes: &mut [(&str, Outcome)]) -> ToolOutput {
    let outputs = || outcomes.iter().map(|(_, outcome)| &outcome.output);
    let has_failure = outputs().any(ToolOutput::has_failed);
    let mut output = ToolOutput {
        is_error: outputs().all(|own| own.is_error),
        exit_code: Some(has_failure.into()),
        ..ToolOutput::default()
    };
    if let Some(first) = outputs().next() {
        if outputs().all(|own| own.fate == first.fate) {
            output.fate = first.fate;
        }
        // A view shows a diff in the place of all else, so it must be the whole story.
        if !has_failure && outputs().all(|own| own.diff == first.diff) {
            output.diff.clone_from(&first.diff);
        }
    }
    let warnings = outcomes.iter().filter_map(|(host, own)| Some((*host, own.output.warning.clone()?)));
    let warnings = fold(warnings).into_iter().take(MAX_WARNINGS);
    let warnings: Vec<_> = warnings.map(|it| format!("{}: {}", short_names(&it.hosts), it.text)).collect();
    output.warning = (!warnings.is_empty()).then(|| warnings.join(" "));
    for (_, outcome) in outcomes {
        output.guidance.append(std::mem::take(&mut outcome.output.guidance));
    }
    output
}

/// `4 hosts: 2 succeeded, 1 failed (web-3), 1 not started (web-4)`
fn headline<'a>(outcomes: &[(&'a str, Outcome)], list: impl Fn(&[&'a str]) -> String) -> String {
    let hosts_that = |ending| -> Vec<&str> {
        outcomes.iter().filter(|(_, outcome)| ending_of(outcome) == ending).map(|(host, _)| *host).collect()
    };
    let mut headline =
        format!("{}: {} succeeded", text::count(outcomes.len(), "host"), hosts_that(Ending::Succeeded).len());
    for (ending, word) in [
        (Ending::Failed, "failed"),
        (Ending::Interrupted, "interrupted"),
        (Ending::NotStarted, "not started"),
    ] {
        let hosts = hosts_that(ending);
        if !hosts.is_empty() {
            headline += &format!(", {} {word} ({})", hosts.len(), list(&hosts));
        }
    }
    headline
}

fn ending_of(outcome: &Outcome) -> Ending {
    if outcome.is_left_out {
        Ending::NotStarted
    } else if outcome.output.fate == Fate::Interrupted {
        Ending::Interrupted
    } else if outcome.output.has_failed() {
        Ending::Failed
    } else {
        Ending::Succeeded
    }
}

/// Folds the texts of the hosts that had `ending`. The largest group is the first.
fn take_groups(outcomes: &mut [(&str, Outcome)], ending: Ending) -> Vec<HostGroup> {
    let mut sayings = Vec::new();
    for (host, outcome) in outcomes.iter_mut().filter(|(_, outcome)| ending_of(outcome) == ending) {
        let output = &mut outcome.output;
        let mut text = std::mem::take(&mut output.text);
        text.truncate(text.trim_end().len());
        if !output.images.is_empty() {
            text += NO_IMAGE;
        }
        let common_form = match &output.particulars {
            Some(particulars) => Some(text.replacen(particulars, "", 1)),
            None if output.is_error => Some(without_name(&text, host)),
            None => None,
        };
        sayings.push(Saying { host, text, common_form });
    }
    let mut groups = fold_sayings(sayings);
    groups.sort_by_key(|group| Reverse(group.hosts.len()));
    groups
}

/// As many of the first groups as `room` holds, with the longest texts cut to an equal share of it.
fn shares_of(groups: &[HostGroup], room: usize) -> Excerpt {
    let mut needed = 0;
    let fitting = groups.iter().take_while(|group| {
        needed += label(group).len() + group.text.len().min(LEAST_SHARE);
        needed <= room
    });
    let (shown, left_out) = groups.split_at(fitting.count());
    let labels: usize = shown.iter().map(|group| label(group).len()).sum();
    let share = fair_share(shown.iter().map(|group| group.text.len()).collect(), room - labels);
    let mut excerpt = Excerpt::default();
    for group in shown {
        excerpt.add(group, share);
    }
    excerpt.tell_of(left_out.iter(), "output");
    excerpt
}

/// Those of `groups` that fit into `room` uncut.
fn whole_ones(groups: &[HostGroup], room: usize) -> Excerpt {
    let mut excerpt = Excerpt::default();
    let mut left_out = Vec::new();
    for group in groups {
        if excerpt.text.len() + full_size(group) <= room {
            excerpt.add(group, usize::MAX);
        } else {
            left_out.push(group);
        }
    }
    excerpt.tell_of(left_out.into_iter(), "note");
    excerpt
}

impl Excerpt {
    fn add(&mut self, group: &HostGroup, limit: usize) {
        self.is_cut |= group.text.len() > limit || short_names(&group.hosts) != group.hosts.join(", ");
        self.text += &label(group);
        self.text += &text::clip(&group.text, limit);
    }

    fn tell_of<'a>(&mut self, left_out: impl ExactSizeIterator<Item = &'a HostGroup>, noun: &str) {
        if left_out.len() == 0 {
            return;
        }
        let count = text::count(left_out.len(), &format!("more {noun}"));
        self.left_out = left_out.flat_map(|group| group.hosts.clone()).collect();
        self.text += &format!("\n\n[… {count} left out, of {} …]", short_names(&self.left_out));
        self.is_cut = true;
    }
}

fn label(group: &HostGroup) -> String {
    format!("\n\n=== {} ===\n", short_names(&group.hosts))
}

fn full_size(group: &HostGroup) -> usize {
    label(group).len() + group.text.len()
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
