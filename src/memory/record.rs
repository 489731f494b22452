//! The file format of both stores. myco writes `Name: value` headers, a blank line and a Markdown
//! body. It also reads what people write by hand, where every header is optional.

use std::io::{self, ErrorKind};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::folder::MemoryFile;
use crate::base::{files, text};

/// A file without a `Version` header is of version 1.
const FORMAT_VERSION: u32 = 1;
/// A line that only looks like a header, such as `Warning: hot`, is part of the body.
const HEADERS: [&str; 8] = ["Id", "Date", "Date-Local", "Agent", "Title", "Type", "Workstream", "Version"];
const FRONT_MATTER_MARK: &str = "---";
const MAX_TITLE_CHARS: usize = 200;
/// This leaves room for the headers in one tool result.
const MAX_BODY_BYTES: usize = 32 << 10;
const MAX_FILE_BYTES: u64 = 1 << 20;

/// What the memories of both stores have in common.
pub struct Record {
    pub title: String,
    pub date: Timestamp,
    pub body: String,
    pub headers: Headers,
}

#[derive(Default)]
pub struct Headers(Vec<(&'static str, String)>);

impl Record {
    /// Every error names the file.
    pub fn read(file: &MemoryFile) -> Result<Self> {
        let text =
            files::read_text(&file.path, MAX_FILE_BYTES)?.ok_or(io::Error::from(ErrorKind::NotFound))?;
        let modified = file.metadata.modified().ok().and_then(|time| Timestamp::try_from(time).ok());
        Self::parse(&text, modified.unwrap_or_default())
            .with_context(|| format!("cannot use {}", file.path.display()))
    }

    pub fn render(headers: &[(&str, &str)], body: &str) -> String {
        let lines: String = headers.iter().map(|(name, value)| format!("{name}: {value}\n")).collect();
        format!("{lines}Version: {FORMAT_VERSION}\n\n{body}\n")
    }

    /// `modified` stands in for a missing `Date`.
    fn parse(text: &str, modified: Timestamp) -> Result<Self> {
        ensure!(!text.trim().is_empty(), "it is empty; write the note or delete the file");
        let (heading, rest) = split_heading(text.trim_start());
        let (headers, body) = split_headers(rest.trim_start_matches('\n'));
        let body = trim_blank_lines(&body);
        headers.check_version()?;

        let date = match headers.get("Date") {
            Some(date) => parse_date(&date)?,
            None => modified,
        };
        let title = match (headers.get("Title"), heading) {
            (Some(title), _) => title,
            (None, Some(heading)) => clean_line(heading),
            (None, None) => title_from_body(body),
        };
        ensure!(!title.is_empty(), "it has neither a title nor any text; write the note or delete the file");
        Ok(Self { title, date, body: body.into(), headers })
    }
}

impl Headers {
    /// `name` is spelt as in [`HEADERS`].
    pub fn get(&self, name: &str) -> Option<String> {
        let (_, value) = self.0.iter().find(|(own, _)| *own == name)?;
        Some(clean_line(value)).filter(|value| !value.is_empty())
    }

    fn check_version(&self) -> Result<()> {
        let Some(version) = self.get("Version") else { return Ok(()) };
        match version.parse::<u32>() {
            Ok(..=FORMAT_VERSION) => Ok(()),
            Ok(_) => bail!("it was written by a newer myco; run: myco update"),
            Err(_) => bail!("its Version is not a whole number; set it to {FORMAT_VERSION}"),
        }
    }

    /// The name and value in `line`, if it is a known header that has not been given yet.
    fn recognise<'a>(&self, line: &'a str) -> Option<(&'static str, &'a str)> {
        let (name, value) = line.split_once(':')?;
        let known = HEADERS.into_iter().find(|known| known.eq_ignore_ascii_case(name.trim_end()))?;
        if self.0.iter().any(|(given, _)| *given == known) {
            return None;
        }
        Some((known, value))
    }
}

/// The text of a first line such as `# Ports`, and what follows that line.
fn split_heading(text: &str) -> (Option<&str>, &str) {
    let (first_line, rest) = text.split_once('\n').unwrap_or((text, ""));
    let after_marks = first_line.trim_start_matches('#');
    if first_line.starts_with('#') && after_marks.starts_with(' ') {
        return (Some(after_marks), rest);
    }
    (None, text)
}

/// The headers at the top of `text`, which may be YAML front matter, and all the rest.
fn split_headers(text: &str) -> (Headers, String) {
    let mut lines = text.split_inclusive('\n').peekable();
    let is_front_matter = lines.next_if(|line| line.trim() == FRONT_MATTER_MARK).is_some();
    let mut headers = Headers::default();
    let mut body = String::new();
    let mut follows_header = false;
    for line in lines.by_ref() {
        let is_blank = line.trim().is_empty();
        if is_front_matter && line.trim() == FRONT_MATTER_MARK {
            break;
        }
        if let Some((name, value)) = headers.recognise(line) {
            let value = if is_front_matter { value.trim().trim_matches(['"', '\'']) } else { value };
            headers.0.push((name, format!("{value} ")));
            follows_header = true;
        } else if let Some((_, value)) = headers.0.last_mut()
            && follows_header
            && !is_blank
            && line.starts_with([' ', '\t'])
        {
            // An indented line continues a long header.
            value.push_str(line);
        } else {
            body.push_str(line);
            follows_header = false;
            // More headers may follow one that myco does not know, such as `Tags: gpu`.
            let looks_like_header = line.split_once(':').is_some_and(|(name, _)| !name.contains(' '));
            if !is_front_matter && !looks_like_header {
                break;
            }
        }
    }
    body.extend(lines);
    (headers, body)
}

/// The body's heading, or else its first line.
fn title_from_body(body: &str) -> String {
    let heading = body.lines().find_map(|line| split_heading(line).0);
    clean_line(heading.or(body.lines().next()).unwrap_or_default())
}

/// A date or time without an offset is taken as UTC, in which dates are also shown.
fn parse_date(date: &str) -> Result<Timestamp> {
    if let Ok(timestamp) = date.parse() {
        return Ok(timestamp);
    }
    let without_offset = date.parse::<DateTime>().and_then(|time| TimeZone::UTC.to_timestamp(time));
    without_offset.ok().with_context(|| format!("its Date is `{date}`; write it like 2026-01-31"))
}

/// `value` on one line, so that it cannot add a header.
pub fn checked_header(name: &str, value: &str) -> Result<String> {
    ensure!(value.chars().count() <= MAX_TITLE_CHARS, "shorten the {name} to {MAX_TITLE_CHARS} characters");
    // Line ends become spaces first, since a lone carriage return would otherwise join two words.
    let line = clean_line(&text::one_line(value, MAX_TITLE_CHARS));
    ensure!(!line.is_empty(), "the {name} is blank; give one");
    Ok(line)
}

/// `body` as it will be read back.
pub fn checked_body(body: &str) -> Result<String> {
    let limit = text::size(MAX_BODY_BYTES as u64);
    ensure!(body.len() <= MAX_BODY_BYTES, "the body is over {limit}; shorten it, or split it into entries");
    ensure!(!body.trim().is_empty(), "the body is blank; say what to remember");
    Ok(trim_blank_lines(&body.replace("\r\n", "\n")).into())
}

fn clean_line(value: &str) -> String {
    text::one_line(&text::plain(value), MAX_TITLE_CHARS)
}

/// The first line keeps its indent, which in Markdown can make it code.
fn trim_blank_lines(body: &str) -> &str {
    let text_start = body.len() - body.trim_start().len();
    let line_start = body[..text_start].rfind('\n').map_or(0, |newline| newline + 1);
    body[line_start..].trim_end()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fuzz;

    #[test]
    fn any_title_and_body_come_back_as_they_were_stored() {
        let pieces =
            ["\n", "\r\n", "\r", " ", "\t", "Date: x", "Version: 9", "日本", "\x1b[0m", "\0", "\u{2028}"];
        let mut random = fastrand::Rng::with_seed(3);
        let mut text = || (0..random.usize(..9)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        for _ in 0..2000 {
            let (title, body): (String, String) = (text(), text());
            if let (Ok(title), Ok(body)) = (checked_header("title", &title), checked_body(&body)) {
                let record =
                    Record::parse(&Record::render(&[("Title", &title)], &body), Timestamp::UNIX_EPOCH)
                        .unwrap();
                assert_eq!((record.headers.0.len(), record.title), (2, title));
                assert_eq!(record.body, body);
            }
        }
    }

    #[test]
    fn any_file_has_a_title_on_one_line_or_is_refused() {
        fuzz::check(
            &["---\n", "# ", "Title: ", "Date: ", "2026-01-31", "Version: 1\n", "Tags: x\n", "\t", "\""],
            |text| {
                if let Ok(record) = Record::parse(text, Timestamp::UNIX_EPOCH) {
                    assert!(!record.title.is_empty() && !record.title.contains(char::is_control));
                }
            },
        );
    }
}
