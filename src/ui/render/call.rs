//! A tool call and its result in a few lines: where, what, and how it went.

use std::time::Duration;

use anstyle::Style;

use super::style::{BAD, BOLD, DIM, GOOD, PLAIN, REMOTE, WARNING};
use super::{Line, Page, diff, visible};
use crate::base::text;
use crate::call::{LOCAL, Place, Plan, Shows};
use crate::tool::ToolOutput;

const SUBJECT_BYTES: usize = 2000;
const SUBJECT_ROWS: usize = 4;
const OUTPUT_ROWS: usize = 5;
const DIFF_ROWS: usize = 40;
const HOST_GROUPS: usize = 8;
const HOST_ROWS: usize = 2;

pub struct Call {
    host: Option<String>,
    verb: String,
    subject: String,
    shows: Shows,
}

impl Call {
    pub fn new(plan: &Plan) -> Self {
        let host = match plan.place() {
            Some(Place::Host(hosts) | Place::Hosts(hosts)) => Some(visible(hosts)),
            Some(Place::Myco) | None => None,
        };
        // Under full access this is the only view of a command.
        let subject = visible(&text::head(plan.title.detail.trim(), SUBJECT_BYTES).replace('\t', "    "));
        Self { host, verb: plan.title.verb.clone(), subject, shows: plan.title.shows }
    }

    /// Host, verb and subject on one line of any length.
    pub fn title(&self) -> Line {
        self.opening().with(PLAIN, &text::one_line(&self.subject, SUBJECT_BYTES))
    }

    pub fn finished(&self, result: &ToolOutput, took: Duration, page: Page) -> Vec<Line> {
        if self.shows == Shows::Nothing && !result.is_error {
            return Vec::new();
        }
        let mark = if result.has_failed() { Line::new(BAD, "✗ ") } else { Line::new(GOOD, "✓ ") };
        let (mut remark, mut body) = self.summary(result, page.inset(2));
        if took >= Duration::from_secs(1) {
            remark.push(DIM, &format!(" · {}", text::duration(took)));
        }
        if let Some(warning) = &result.warning {
            body.extend(Line::new(WARNING, &text::one_line(warning, 300)).wrap(page.inset(2).width));
        }
        let mut lines = self.heading(mark, remark, page);
        lines.extend(Line::spaces(2).hang(body));
        lines
    }

    /// The last `rows` lines of `output`, beside a bar.
    pub fn tail(output: &str, rows: usize, page: Page) -> Vec<Line> {
        let mut lines: Vec<_> = output.trim_end().lines().rev().take(rows).collect();
        lines.reverse();
        // A progress bar draws each state over the one before.
        let latest = lines.into_iter().map(|line| line.trim_end().rsplit('\r').next().unwrap_or_default());
        latest.map(|line| quoted(DIM, line).cut(page.width)).collect()
    }

    fn opening(&self) -> Line {
        let host = match self.host.as_deref() {
            Some(LOCAL) => Line::new(DIM, "local "),
            Some(remote) => Line::new(REMOTE, remote).with(PLAIN, " "),
            None => Line::default(),
        };
        host.with(BOLD, &self.verb).with(PLAIN, if self.subject.is_empty() { "" } else { " " })
    }

    fn heading(&self, mark: Line, remark: Line, page: Page) -> Vec<Line> {
        if self.shows != Shows::Tail {
            return vec![mark.then(self.title()).cut(page.inset(remark.width()).width).then(remark)];
        }
        let margin = mark.then(self.opening());
        let room = page.inset(margin.width() + remark.width()).width.max(page.width / 3);
        let rows = self.subject.split('\n').flat_map(|line| Line::new(PLAIN, line).wrap(room));
        let mut rows: Vec<_> = rows.flat_map(|row| row.fold(room)).take(SUBJECT_ROWS + 1).collect();
        if let Some(one_too_many) = rows.get_mut(SUBJECT_ROWS) {
            *one_too_many = Line::new(DIM, "…");
        }
        let last = rows.pop().unwrap_or_default();
        margin.hang(rows.into_iter().chain([last.then(remark)]))
    }

    /// A remark for the end of the heading, and the lines below it.
    fn summary(&self, result: &ToolOutput, page: Page) -> (Line, Vec<Line>) {
        let output = result.text.trim_end();
        let count = output.lines().count();
        let body = match (result.diff.as_deref().filter(|diff| !diff.is_empty()), self.shows) {
            (Some(diff), _) if !result.is_error => return changes(diff, page),
            _ if !result.groups.is_empty() => by_host(result, page),
            (_, Shows::Tail) if !result.is_error || count > OUTPUT_ROWS => ending(output, OUTPUT_ROWS, page),
            _ if result.is_error => {
                let rows = output.lines().flat_map(|line| Line::new(BAD, line).wrap(page.inset(2).width));
                rows.take(OUTPUT_ROWS).map(|row| quoted(DIM, "").then(row).cut(page.width)).collect()
            }
            (_, Shows::Size) if count > 1 => {
                return (Line::new(DIM, &format!(" · {count} lines")), Vec::new());
            }
            _ => Self::tail(output.lines().next().unwrap_or_default(), 1, page),
        };
        (Line::default(), body)
    }
}

/// About the last `rows` lines of `output`, and how many came before.
fn ending(output: &str, rows: usize, page: Page) -> Vec<Line> {
    let count = output.trim_end().lines().count();
    let hidden = if count > rows + 1 { count - rows } else { 0 };
    let note = (hidden > 0).then(|| quoted(DIM, &format!("… {hidden} lines before")));
    note.into_iter().chain(Call::tail(output, count - hidden, page)).collect()
}

/// A fan-out's summary, then the end of what each group of hosts printed.
fn by_host(result: &ToolOutput, page: Page) -> Vec<Line> {
    let mut lines = ending(result.text.lines().next().unwrap_or_default(), OUTPUT_ROWS, page);
    for group in result.groups.iter().take(HOST_GROUPS) {
        lines.push(quoted(REMOTE, &group.hosts.join(", ")).cut(page.width));
        lines.extend(ending(&group.text, HOST_ROWS, page));
    }
    if result.groups.len() > HOST_GROUPS {
        lines.push(quoted(DIM, &format!("… and {} more", result.groups.len() - HOST_GROUPS)));
    }
    lines
}

fn changes(diff: &str, page: Page) -> (Line, Vec<Line>) {
    let (added, removed) = diff::count(diff);
    let remark = Line::new(GOOD, &format!(" +{added}")).with(BAD, &format!(" -{removed}"));
    let mut lines = diff::numbered(diff, page);
    if lines.len() > DIFF_ROWS + 1 {
        let hidden = lines.split_off(DIFF_ROWS).len();
        lines.push(Line::new(DIM, &format!("   ⋮ {hidden} more lines; /diff shows all")));
    }
    (remark, lines)
}

fn quoted(style: Style, text: &str) -> Line {
    Line::new(DIM, "│ ").with(style, text::head(text, SUBJECT_BYTES))
}
