//! A tool call and its result in a few lines: where, what, and how it went.

use std::time::Duration;

use anstyle::Style;
use serde_json::Value;

use super::style::{BAD, BOLD, DIM, GOOD, PLAIN, REMOTE, WARNING};
use super::{Line, Page, diff, visible};
use crate::base::text;
use crate::host::journal::NOT_UNDOABLE;

const EDITOR: &str = "str_replace_based_edit_tool";
/// The tools that run on `local` when they name no host.
const ON_A_HOST: [&str; 13] = [
    "bash",
    "job",
    EDITOR,
    "grep",
    "glob",
    "index_directory",
    "drop_directory_index",
    "indexed_exact_text_search",
    "indexed_semantic_text_search",
    "find_symbols",
    "lsp_status",
    "wave_apply",
    "wave_rollback",
];
const SUBJECT_BYTES: usize = 2000;
const SUBJECT_ROWS: usize = 4;
const OUTPUT_ROWS: usize = 5;
const DIFF_ROWS: usize = 40;
/// Opens the output of each group of hosts in a fan-out's result.
const HOST_LABEL: &str = "\n\n=== ";
const HOST_GROUPS: usize = 8;
const HOST_ROWS: usize = 2;

pub struct Call {
    host: Option<String>,
    verb: String,
    subject: String,
    shows: Shows,
}

pub struct CallResult<'a> {
    pub output: &'a str,
    pub is_error: bool,
    pub exit_code: Option<i32>,
    pub diff: Option<&'a str>,
    pub took: Duration,
}

/// What is worth showing of a result that is no error.
#[derive(Clone, Copy, PartialEq)]
enum Shows {
    /// The end of the command's output. The command is shown whole, too.
    Tail,
    /// How many lines there are, or the line if there is just one.
    Size,
    FirstLine,
    /// Not even the call: another event tells of it.
    Nothing,
}

impl Call {
    pub fn new(name: &str, input: &Value) -> Self {
        let field = |name: &str| input[name].as_str().filter(|value| !value.is_empty());
        let fields = |names: &[&str], between: &str| {
            names.iter().filter_map(|name| field(name)).collect::<Vec<_>>().join(between)
        };
        let (verb, subject, shows) = match (name, field("action").or(field("command"))) {
            ("bash", _) if matches!(field("action"), None | Some("exec")) => {
                let place = field("cwd").map(|cwd| format!("cd {cwd}; ")).unwrap_or_default();
                ("$".into(), place + field("command").unwrap_or_default(), Shows::Tail)
            }
            ("bash", Some(action)) => {
                (format!("shell {action}"), fields(&["session_id", "command", "stdin"], ": "), Shows::Tail)
            }
            ("job", Some(action)) => {
                (format!("job {action}"), fields(&["job_id", "command"], ": "), Shows::Tail)
            }
            (EDITOR, Some("view")) => ("view".into(), fields(&["path"], ""), Shows::Size),
            (EDITOR, Some("create")) => ("write".into(), fields(&["path"], ""), Shows::FirstLine),
            (EDITOR, _) => ("edit".into(), fields(&["path"], ""), Shows::FirstLine),
            ("grep" | "glob", _) => (name.into(), fields(&["pattern", "path"], " in "), Shows::Size),
            ("indexed_exact_text_search" | "indexed_semantic_text_search" | "find_symbols", _) => {
                ("search".into(), fields(&["query", "path"], " in "), Shows::Size)
            }
            ("copy_file", _) => {
                let ends = [["from_host", "from_path"], ["to_host", "to_path"]].map(|end| fields(&end, ":"));
                ("copy".into(), ends.join(" → "), Shows::FirstLine)
            }
            ("subagent", _) => {
                (field("agent").unwrap_or(name).into(), fields(&["prompt"], ""), Shows::FirstLine)
            }
            ("background_task", _) => (name.into(), fields(&["agent", "description"], ": "), Shows::Nothing),
            ("todo_write", _) => (name.into(), String::new(), Shows::Nothing),
            ("manual" | "skill" | "mcp", _) => (name.into(), strings_of(input), Shows::Size),
            _ => (name.into(), strings_of(input), Shows::FirstLine),
        };
        let host = field("host").or(ON_A_HOST.contains(&name).then_some("local")).map(Into::into);
        // Under full access this is the only view of a command.
        let subject = visible(&text::head(subject.trim(), SUBJECT_BYTES).replace('\t', "    "));
        Self { host, verb, subject, shows }
    }

    /// Host, verb and subject on one line of any length.
    pub fn title(&self) -> Line {
        self.opening().with(PLAIN, &text::one_line(&self.subject, SUBJECT_BYTES))
    }

    pub fn finished(&self, result: &CallResult, page: Page) -> Vec<Line> {
        if self.shows == Shows::Nothing && !result.is_error {
            return Vec::new();
        }
        let failed = result.is_error || result.exit_code.is_some_and(|code| code != 0);
        let mark = if failed { Line::new(BAD, "✗ ") } else { Line::new(GOOD, "✓ ") };
        let (mut remark, body) = self.summary(result, page.inset(2));
        if result.took >= Duration::from_secs(1) {
            remark.push(DIM, &format!(" · {}", text::duration(result.took)));
        }
        let mut lines = self.heading(mark, remark, page);
        let warning = result.output.find(NOT_UNDOABLE).filter(|_| self.shows == Shows::FirstLine);
        let warning = warning.map(|at| Line::new(WARNING, &text::one_line(&result.output[at..], 300)));
        let warning = warning.into_iter().flat_map(|line| line.wrap(page.inset(2).width));
        lines.extend(Line::spaces(2).hang(body.into_iter().chain(warning)));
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

    fn is_fanned_out(&self) -> bool {
        self.host.as_ref().is_some_and(|hosts| hosts.contains([',', '*', '?']))
    }

    fn opening(&self) -> Line {
        let host = match self.host.as_deref() {
            Some("local") => Line::new(DIM, "local "),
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
    fn summary(&self, result: &CallResult, page: Page) -> (Line, Vec<Line>) {
        let output = result.output.trim_end();
        let count = output.lines().count();
        let body = match (result.diff.filter(|diff| !diff.is_empty()), self.shows) {
            (Some(diff), _) if !result.is_error => return changes(diff, page),
            (_, Shows::Tail) if self.is_fanned_out() && output.contains(HOST_LABEL) => by_host(output, page),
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
fn by_host(output: &str, page: Page) -> Vec<Line> {
    let mut sections = output.split(HOST_LABEL);
    let mut lines = ending(sections.next().unwrap_or_default(), OUTPUT_ROWS, page);
    for section in sections.by_ref().take(HOST_GROUPS) {
        let (label, body) = section.split_once('\n').unwrap_or((section, ""));
        lines.push(quoted(REMOTE, label.trim_end_matches(['=', ' '])).cut(page.width));
        lines.extend(ending(body, HOST_ROWS, page));
    }
    let hidden = sections.count();
    lines.extend((hidden > 0).then(|| quoted(DIM, &format!("… and {hidden} more"))));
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

/// The input's text fields, for a tool that is not known here.
fn strings_of(input: &Value) -> String {
    let fields = input.as_object().into_iter().flatten().filter(|(name, _)| *name != "host");
    fields.filter_map(|(_, value)| value.as_str()).collect::<Vec<_>>().join(" ")
}
