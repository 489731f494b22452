//! A call and its result, in the terms of an editor: a kind, files to open, output and diffs.

use super::wire::{CallContent, CallKind, CallState, CallStatus, Location};
use crate::base::{Site, text};
use crate::call::{Effect, LOCAL, Place, Plan, Shows, Subject, Target};
use crate::tool::ToolOutput;

const TITLE_CHARS: usize = 300;
const NO_FILE: &str = "/dev/null";

/// `role` is that of the subagent that makes the call, if one does.
pub fn started(id: String, plan: &Plan, role: Option<&str>, site: &Site) -> CallState {
    let mut title = format!("{} {}", plan.title.verb, plan.title.detail);
    if let Some(Place::Host(hosts) | Place::Hosts(hosts)) = plan.place().filter(|place| !is_local(place)) {
        title = format!("{hosts}: {title}");
    }
    if let Some(role) = role {
        title = format!("{role} · {title}");
    }
    let mut locations = Vec::new();
    for target in plan.targets.iter().filter(|target| is_local(&target.place)) {
        if let Subject::Paths(paths) = &target.subject {
            locations.extend(paths.iter().map(|path| Location { path: site.resolve(path) }));
        }
    }
    CallState {
        tool_call_id: id,
        title: Some(text::one_line(&title, TITLE_CHARS)),
        kind: Some(kind_of(plan)),
        status: Some(CallStatus::InProgress),
        locations,
        ..CallState::default()
    }
}

pub fn finished(id: String, plan: &Plan, output: &ToolOutput, site: &Site) -> CallState {
    let mut content = Vec::new();
    if let Some(diff) = &output.diff {
        content = diff_content(diff, plan, site);
    }
    if content.is_empty() {
        content.push(verbatim(&output.text));
    } else if let Some(warning) = &output.warning {
        content.push(verbatim(warning));
    }
    let status = if output.has_failed() { CallStatus::Failed } else { CallStatus::Completed };
    CallState { tool_call_id: id, status: Some(status), content: Some(content), ..CallState::default() }
}

/// Text that the editor must not take for Markdown.
pub fn verbatim(output: &str) -> CallContent {
    CallContent::markdown(text::fenced("", &text::plain(output)))
}

/// An editor draws a diff against its own files, so a change on a remote is shown as text instead.
pub fn diff_content(diff: &str, plan: &Plan, site: &Site) -> Vec<CallContent> {
    let mut written = plan.targets.iter().filter(|target| target.effect == Effect::Write);
    let hunks = if written.all(|target| is_local(&target.place)) { hunks(diff, site) } else { None };
    hunks.unwrap_or_else(|| vec![CallContent::markdown(text::fenced("diff", diff))])
}

/// The old and new text of each hunk of a unified diff. `None` if it holds anything else, such as a
/// change of mode or a cut, which the user would then not see.
fn hunks(diff: &str, site: &Site) -> Option<Vec<CallContent>> {
    let mut content = Vec::new();
    let mut lines = diff.split_inclusive('\n').peekable();
    while let Some(first) = lines.next() {
        let old_name = first.strip_prefix("--- ")?.trim_end_matches('\n');
        let new_name = lines.next()?.strip_prefix("+++ ")?.trim_end_matches('\n');
        let path = site.resolve(if new_name == NO_FILE { old_name } else { new_name });
        while let Some(heading) = lines.next_if(|line| line.starts_with("@@ ")) {
            let mut ranges = heading.split(' ').skip(1);
            let mut old = Side::of_range(ranges.next()?)?;
            let mut new = Side::of_range(ranges.next()?)?;
            while old.lines_left + new.lines_left > 0 {
                let (mark, mut line) = lines.next()?.split_at_checked(1)?;
                // This remark says that the line before it ends the file without a newline.
                if lines.next_if(|next| next.starts_with('\\')).is_some() {
                    line = line.trim_end_matches('\n');
                }
                match mark {
                    "-" => old.push(line)?,
                    "+" => new.push(line)?,
                    " " => {
                        old.push(line)?;
                        new.push(line)?;
                    }
                    _ => return None,
                }
            }
            let old_text = if old_name == NO_FILE { None } else { Some(old.text) };
            content.push(CallContent::Diff { path: path.clone(), old_text, new_text: new.text });
        }
    }
    if content.is_empty() { None } else { Some(content) }
}

/// The old or the new side of a hunk, as far as it has been read.
struct Side {
    text: String,
    lines_left: usize,
}

impl Side {
    /// `range` is `-3,7`, or `+3` for a single line.
    fn of_range(range: &str) -> Option<Self> {
        let lines_left = match range.split_once(',') {
            Some((_, length)) => length.parse().ok()?,
            None => 1,
        };
        Some(Self { text: String::new(), lines_left })
    }

    /// `None` if the hunk's heading promised fewer lines.
    fn push(&mut self, line: &str) -> Option<()> {
        self.lines_left = self.lines_left.checked_sub(1)?;
        self.text += line;
        Some(())
    }
}

fn kind_of(plan: &Plan) -> CallKind {
    match (plan.title.shows, plan.targets.first()) {
        (Shows::Diff, _) => CallKind::Edit,
        (Shows::Tail, _) => CallKind::Execute,
        (_, Some(Target { subject: Subject::Agent(_), .. })) => CallKind::Think,
        (_, Some(Target { subject: Subject::Paths(_), .. })) => CallKind::Read,
        _ => CallKind::Other,
    }
}

fn is_local(place: &Place) -> bool {
    match place {
        Place::Myco => true,
        Place::Host(name) => name == LOCAL,
        Place::Hosts(_) => false,
    }
}
