//! Takes the malformed statements out of a TOML file, so that the others can be read.
//!
//! The parser's own recovery may skip good lines after a bad one, or read them into the wrong table.

use toml::de::DeTable;

use super::document::Problem;
use super::losses::Loss;
use crate::base::text;

/// A file with more is no config file, and the rest of it is not read.
pub const MAX_PROBLEMS: usize = 20;
/// These bound the search for the end of a value of several lines.
const MAX_STATEMENT_BYTES: usize = 64 << 10;
const MAX_ATTEMPTS: usize = 100;
const LONG_QUOTES: [&str; 2] = ["\"\"\"", "'''"];

pub struct Recovered {
    /// The file with the bad statements blanked, so that every line keeps its number.
    pub source: String,
    pub problems: Vec<Problem>,
    pub losses: Vec<Loss>,
}

pub fn without_bad_statements(source: &str) -> Recovered {
    let mut lines: Vec<&str> = source.lines().collect();
    let mut problems = Vec::new();
    let mut losses = Vec::new();
    let mut table = "";
    let mut index = 0;
    while index < lines.len() {
        let first = lines[index];
        let cause = match statement_length(&lines[index..]) {
            Ok(length) => {
                if is_header(first) {
                    table = first;
                }
                index += length;
                continue;
            }
            Err(cause) => cause,
        };
        let (length, outcome) = if problems.len() == MAX_PROBLEMS {
            (lines.len() - index, "the rest of the file is ignored")
        } else if is_meant_as_header(first) {
            (section_length(&lines[index..]), "ignored, with the keys below it")
        } else {
            (bad_value_length(&lines[index..]), "ignored")
        };
        problems.push(problem(index + 1, first, &cause, outcome));
        for (offset, line) in lines[index..index + length].iter_mut().enumerate() {
            losses.extend(Loss::of_line(index + offset + 1, table, line));
            if is_meant_as_header(line) {
                table = *line;
            }
            *line = "";
        }
        index += length;
    }
    Recovered { source: lines.join("\n"), problems, losses }
}

/// Names the key of the line, but never its value, which may be a secret.
pub fn problem(line: usize, source: &str, cause: &str, outcome: &str) -> Problem {
    let text = if is_foreign_comment(source) {
        format!("a comment begins with #; {outcome}")
    } else if let Some((key, _)) = source.split_once('=') {
        format!("{}: {cause}; {outcome}", text::one_line(key, 60))
    } else {
        format!("{cause}; {outcome}")
    };
    Problem { line, text }
}

/// Whether `line` is a comment in some other language's style.
pub fn is_foreign_comment(line: &str) -> bool {
    ["//", "/*", ";", "--"].iter().any(|opening| line.trim_start().starts_with(opening))
}

/// How many of `lines` the first statement takes, or what is wrong with it.
fn statement_length(lines: &[&str]) -> Result<usize, String> {
    let cause = match DeTable::parse(lines[0]) {
        Ok(_) => return Ok(1),
        Err(error) => error.message().to_owned(),
    };
    let Some(closing) = awaited_closing(lines[0]) else { return Err(cause) };
    let mut statement = lines[0].to_owned();
    let mut attempts = 0;
    for (index, line) in lines.iter().enumerate().skip(1) {
        statement.extend(["\n", line]);
        if statement.len() > MAX_STATEMENT_BYTES || attempts == MAX_ATTEMPTS {
            break;
        }
        if line.contains(closing) {
            attempts += 1;
            if DeTable::parse(&statement).is_ok() {
                return Ok(index + 1);
            }
        }
    }
    Err(cause)
}

/// What would end the value that `line` leaves open.
fn awaited_closing(line: &str) -> Option<&'static str> {
    let (_, value) = line.split_once('=').filter(|_| !is_foreign_comment(line))?;
    let value = value.trim_start();
    if let Some(quote) = LONG_QUOTES.into_iter().find(|quote| value.starts_with(quote)) {
        return (value.matches(quote).count() == 1).then_some(quote);
    }
    let (opening, closing) = [("[", "]"), ("{", "}")].into_iter().find(|(it, _)| value.starts_with(it))?;
    (value.matches(opening).count() > value.matches(closing).count()).then_some(closing)
}

/// How many lines a malformed value seems to take. Those within it must not be read as keys of their own.
fn bad_value_length(lines: &[&str]) -> usize {
    let Some(closing) = awaited_closing(lines[0]) else { return 1 };
    let is_text = LONG_QUOTES.contains(&closing);
    for (index, line) in lines.iter().enumerate().skip(1) {
        // No item of a list looks like `key = value`, so the list's bracket is missing.
        let is_key_after_list =
            closing == "]" && DeTable::parse(line).is_ok_and(|it| !it.get_ref().is_empty());
        if !is_text && (is_header(line) || is_key_after_list) {
            return index;
        }
        if is_text && line.contains(closing) || line.trim_end().ends_with(closing) {
            return index + 1;
        }
    }
    lines.len()
}

/// The keys below a malformed header would otherwise join the table above it.
fn section_length(lines: &[&str]) -> usize {
    lines.iter().skip(1).position(|line| is_header(line)).map_or(lines.len(), |index| index + 1)
}

fn is_header(line: &str) -> bool {
    line.trim_start().starts_with('[') && DeTable::parse(line).is_ok()
}

fn is_meant_as_header(line: &str) -> bool {
    let line = line.trim();
    let lacks_opening =
        line.starts_with(char::is_alphabetic) && line.ends_with(']') && !line.contains(['=', '[']);
    line.starts_with('[') || lacks_opening
}
