//! A tool call and its result: where, what, and how it went.

use std::time::Duration;

use anstyle::Style;

use super::style::{BAD, BOLD, CODE, DIM, GOOD, PLAIN, REMOTE, WARNING};
use super::{Line, Page, diff, visible};
use crate::base::text;
use crate::call::{AgentRef, Fate, LOCAL, Place, Plan, Shows};
use crate::tool::ToolOutput;

/// What a brief view shows at most.
const LINE_BYTES: usize = 2000;
const COMMAND_ROWS: usize = 4;
const OUTPUT_ROWS: usize = 5;
const DIFF_ROWS: usize = 40;
const HOST_GROUPS: usize = 8;
const ROWS_OF_A_GROUP: usize = 2;

#[derive(Clone)]
pub struct Call {
    /// The role of the subagent that makes it.
    role: Option<String>,
    host: Option<String>,
    verb: String,
    /// The command, path or query.
    detail: String,
    shows: Shows,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Length {
    /// A few rows.
    Brief,
    Whole,
}

/// A finished call as it is shown.
#[derive(Default)]
pub struct Shown {
    pub lines: Vec<Line>,
    /// Whether [`Length::Whole`] would show more.
    pub is_cut: bool,
}

/// What follows the title.
#[derive(Default)]
struct Body {
    /// For the end of the title's row.
    remark: Line,
    rows: Vec<Line>,
    is_cut: bool,
}

impl Call {
    pub fn new(plan: &Plan) -> Self {
        let host = match plan.place() {
            Some(Place::Host(hosts) | Place::Hosts(hosts)) => Some(visible(hosts)),
            Some(Place::Myco) | None => None,
        };
        // Under full access this is the only view of a command, so nothing in it may hide the rest.
        let detail = visible(&plan.title.detail.trim().replace('\t', "    "));
        Self { role: None, host, verb: plan.title.verb.clone(), detail, shows: plan.title.shows }
    }

    /// The same call, with the role of `agent` before its title if that is a subagent.
    pub fn by(self, agent: &AgentRef) -> Self {
        Self { role: agent.role.as_deref().map(String::from), ..self }
    }

    pub fn host(&self) -> Option<&str> {
        self.host.as_deref()
    }

    /// How much memory its text takes.
    pub fn bytes(&self) -> usize {
        self.detail.len()
    }

    /// Host, verb and detail on one line of any length.
    pub fn title(&self) -> Line {
        self.opening().with(PLAIN, &text::one_line(&self.detail, LINE_BYTES))
    }

    pub fn finished(&self, result: &ToolOutput, took: Duration, length: Length, page: Page) -> Shown {
        if self.shows == Shows::Nothing && !result.is_error && length == Length::Brief {
            return Shown::default();
        }
        let mut body = self.body(result, length, page.inset(2));
        if took >= Duration::from_secs(1) && has_run(result) {
            body.remark.push(DIM, &format!(" · {}", text::duration(took)));
        }
        if let Some(warning) = &result.warning {
            body.rows.extend(Line::new(WARNING, &text::one_line(warning, 300)).wrap(page.inset(2).width));
        }
        let mut shown = self.heading(mark(result), body.remark, length, page);
        shown.lines.extend(Line::spaces(2).hang(body.rows));
        shown.is_cut |= body.is_cut;
        shown
    }

    /// The last `rows` lines of `output` beside a bar, each cut to one row.
    pub fn tail(output: &str, rows: usize, page: Page) -> Vec<Line> {
        let mut lines: Vec<_> = output.trim_end().lines().rev().take(rows).collect();
        lines.reverse();
        lines.into_iter().map(|line| beside_bar(DIM, last_state(line)).cut(page.width)).collect()
    }

    fn opening(&self) -> Line {
        let mut line = Line::default();
        if let Some(role) = &self.role {
            line = line.with(CODE, role).with(DIM, " · ");
        }
        if let Some(host) = &self.host {
            line = line.with(if host == LOCAL { DIM } else { REMOTE }, host).with(PLAIN, " ");
        }
        line.with(BOLD, &self.verb).with(PLAIN, if self.detail.is_empty() { "" } else { " " })
    }

    /// The title: a command in a few rows, and anything else in one.
    fn heading(&self, mark: Line, remark: Line, length: Length, page: Page) -> Shown {
        if self.shows != Shows::Tail && length == Length::Brief {
            let title = mark.then(self.title());
            let room = page.inset(remark.width()).width;
            return Shown { is_cut: title.width() > room, lines: vec![title.cut(room).then(remark)] };
        }
        let margin = mark.then(self.opening());
        let room = page.inset(margin.width() + remark.width()).width.max(page.width / 3);
        let detail =
            if length == Length::Brief { text::head(&self.detail, LINE_BYTES) } else { &self.detail };
        let mut rows: Vec<_> =
            detail.split('\n').flat_map(|line| fit(Line::new(PLAIN, line), room)).collect();
        let is_cut =
            length == Length::Brief && (rows.len() > COMMAND_ROWS || detail.len() < self.detail.len());
        if is_cut {
            rows.truncate(COMMAND_ROWS);
            rows.push(Line::new(DIM, "…"));
        }
        let last = rows.pop().unwrap_or_default();
        rows.push(last.then(remark));
        Shown { lines: margin.hang(rows), is_cut }
    }

    fn body(&self, result: &ToolOutput, length: Length, page: Page) -> Body {
        if !has_run(result) {
            return not_run(result, length, page);
        }
        if result.runs_on {
            return Body { remark: Line::new(CODE, " · runs on"), ..Body::default() };
        }
        if let Some(diff) = result.diff.as_deref().filter(|diff| !diff.is_empty() && !result.is_error) {
            return changes(diff, length, page);
        }
        let output = result.text.trim_end();
        if length == Length::Whole {
            return Body { rows: whole(output, page), ..Body::default() };
        }
        let line_count = output.lines().count();
        match self.shows {
            _ if !result.groups.is_empty() => by_host(result, page),
            Shows::Tail if !result.is_error || line_count > OUTPUT_ROWS => ending(output, OUTPUT_ROWS, page),
            _ if result.is_error => complaint(output, page),
            Shows::Size if line_count > 1 => Body {
                remark: Line::new(
                    DIM,
                    &format!(" · {}", result.part.clone().unwrap_or_else(|| text::count(line_count, "line"))),
                ),
                rows: Vec::new(),
                is_cut: true,
            },
            _ => {
                let first = ending(output.lines().next().unwrap_or_default(), 1, page);
                Body { is_cut: first.is_cut || line_count > 1, ..first }
            }
        }
    }
}

fn has_run(result: &ToolOutput) -> bool {
    matches!(result.fate, Fate::Ran | Fate::Interrupted)
}

fn mark(result: &ToolOutput) -> Line {
    if !has_run(result) {
        Line::new(WARNING, "○ ")
    } else if result.runs_on {
        Line::new(CODE, "▸ ")
    } else if result.has_failed() {
        Line::new(BAD, "✗ ")
    } else {
        Line::new(GOOD, "✓ ")
    }
}

/// The text of such a result gives the cause, and then tells the model what to do about it. The user
/// is spared the second part, and the whole of it where the cause is their own no.
fn not_run(result: &ToolOutput, length: Length, page: Page) -> Body {
    let text = result.text.trim_end();
    let (remark, mut body) = match result.fate {
        Fate::Declined => (" · declined, not run", Body::default()),
        Fate::Refused => {
            (" · refused, not run", complaint(text.split(". ").next().unwrap_or_default(), page))
        }
        _ => (" · not run", complaint(text, page)),
    };
    if length == Length::Whole {
        body.rows = whole(text, page);
    }
    Body { remark: Line::new(WARNING, remark), ..body }
}

fn changes(diff: &str, length: Length, page: Page) -> Body {
    let diff::Counts { added, removed } = diff::count(diff);
    let remark = Line::new(GOOD, &format!(" +{added}")).with(BAD, &format!(" -{removed}"));
    if length == Length::Whole {
        return Body { remark, rows: diff::numbered(diff, page), is_cut: false };
    }
    // Only the lines that can be shown are coloured, since a diff may be of any length.
    let shown_bytes: usize = diff.split_inclusive('\n').take(DIFF_ROWS * 2).map(str::len).sum();
    let mut rows = diff::numbered(&diff[..shown_bytes], page);
    let all_rows = rows.len() + diff[shown_bytes..].lines().count();
    let is_cut = all_rows > DIFF_ROWS + 1;
    if is_cut {
        rows.truncate(DIFF_ROWS);
        rows.push(Line::new(DIM, &format!("   ⋮ {} more lines", all_rows - rows.len())));
    }
    Body { remark, rows, is_cut }
}

/// The last `rows` lines of `output`, below a count of those before them.
fn ending(output: &str, rows: usize, page: Page) -> Body {
    let line_count = output.trim_end().lines().count();
    // One more line takes no more room than saying that it was left out.
    let hidden = if line_count > rows + 1 { line_count - rows } else { 0 };
    let mut body = Body::default();
    if hidden > 0 {
        body.rows.push(beside_bar(DIM, &format!("… {hidden} lines before")));
    }
    body.rows.extend(Call::tail(output, line_count - hidden, page));
    body.is_cut =
        hidden > 0 || output.lines().any(|line| beside_bar(DIM, last_state(line)).width() > page.width);
    body
}

/// The start of an error, wrapped so that its next step can be read too.
fn complaint(error: &str, page: Page) -> Body {
    let lines = error.lines().map(|line| Line::new(BAD, text::head(line, LINE_BYTES)));
    let mut rows = lines.flat_map(|line| fit(line, page.inset(2).width)).map(|row| bar().then(row));
    let shown = rows.by_ref().take(OUTPUT_ROWS).collect();
    Body { remark: Line::default(), rows: shown, is_cut: rows.next().is_some() }
}

/// A fan-out's summary, then the end of what each group of hosts printed.
fn by_host(result: &ToolOutput, page: Page) -> Body {
    let mut body = ending(result.text.lines().next().unwrap_or_default(), 1, page);
    for group in result.groups.iter().take(HOST_GROUPS) {
        body.rows.push(beside_bar(REMOTE, &group.hosts.join(", ")).cut(page.width));
        let of_group = ending(&group.text, ROWS_OF_A_GROUP, page);
        body.rows.extend(of_group.rows);
        body.is_cut |= of_group.is_cut;
    }
    if result.groups.len() > HOST_GROUPS {
        body.rows.push(beside_bar(DIM, &format!("… and {} more", result.groups.len() - HOST_GROUPS)));
        body.is_cut = true;
    }
    body
}

fn whole(output: &str, page: Page) -> Vec<Line> {
    let rows = output.lines().flat_map(|line| Line::new(PLAIN, last_state(line)).fold(page.inset(2).width));
    rows.map(|row| bar().then(row)).collect()
}

/// Wraps at words, and breaks a word that is wider than a row.
fn fit(line: Line, width: usize) -> Vec<Line> {
    line.wrap(width).into_iter().flat_map(|row| row.fold(width)).collect()
}

/// A progress bar draws each state over the one before, and only the last is worth showing.
fn last_state(line: &str) -> &str {
    line.trim_end().rsplit('\r').next().unwrap_or_default()
}

fn bar() -> Line {
    Line::new(DIM, "│ ")
}

fn beside_bar(style: Style, text: &str) -> Line {
    bar().with(style, text::head(text, LINE_BYTES))
}
