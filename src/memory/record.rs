//! The file format of both stores: RFC 822 headers, a blank line, and a Markdown body.

use std::fs::{self, DirEntry};
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;

use crate::base::{files, text};

/// A file without a `Version` header is of version 1.
const FORMAT_VERSION: u32 = 1;
const MAX_TITLE_CHARS: usize = 200;
/// Leaves room for the headers in one tool result.
const MAX_BODY_BYTES: usize = 32 << 10;
const MAX_FILE_BYTES: u64 = 1 << 20;

pub struct Record {
    headers: Vec<(String, String)>,
    pub body: String,
}

impl Record {
    /// Reads a file and makes an entry of it. Every error names the file.
    pub fn read<Entry>(path: &Path, interpret: impl FnOnce(Self) -> Result<Entry>) -> Result<Entry> {
        let text =
            files::read_text(path, MAX_FILE_BYTES)?.ok_or(std::io::Error::from(ErrorKind::NotFound))?;
        Self::parse(&text).and_then(interpret).with_context(|| format!("cannot use {}", path.display()))
    }

    pub fn render(headers: &[(&str, &str)], body: &str) -> String {
        let lines: String = headers.iter().map(|(name, value)| format!("{name}: {value}\n")).collect();
        format!("{lines}Version: {FORMAT_VERSION}\n\n{body}\n")
    }

    pub fn optional(&self, name: &str) -> Option<String> {
        let (_, value) = self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        Some(text::one_line(&text::plain(value), MAX_TITLE_CHARS)).filter(|value| !value.is_empty())
    }

    pub fn required(&self, name: &str) -> Result<String> {
        self.optional(name).with_context(|| format!("it has no `{name}:` header; add one or delete the file"))
    }

    pub fn date(&self) -> Result<Timestamp> {
        let date = self.required("Date")?;
        date.parse().ok().with_context(|| format!("its Date is `{date}`; write it like 2026-01-31T09:30:00Z"))
    }

    fn parse(text: &str) -> Result<Self> {
        let mut headers: Vec<(String, String)> = Vec::new();
        let mut lines = text.trim_start().split_inclusive('\n');
        for line in lines.by_ref().take_while(|line| !line.trim().is_empty()) {
            match (line.split_once(':'), headers.last_mut()) {
                (_, Some((_, value))) if line.starts_with([' ', '\t']) => value.push_str(line),
                (Some((name, value)), _) if !name.trim().contains(char::is_whitespace) => {
                    headers.push((name.trim().into(), value.into()));
                }
                _ => bail!(
                    "`{}` is not a header; a memory is `Name: value` lines, a blank line and the text",
                    text::one_line(&text::plain(text::head(line, 200)), 40)
                ),
            }
        }
        let record = Self { headers, body: tidy(&lines.collect::<String>()) };
        match record.optional("Version").map_or(Ok(1), |version| version.parse::<u32>()) {
            Ok(..=FORMAT_VERSION) => Ok(record),
            Ok(_) => bail!("it was written by a newer myco; run: myco update"),
            Err(_) => bail!("its Version is not a whole number; set it to {FORMAT_VERSION}"),
        }
    }
}

/// `value` on one line, so that it cannot add a header.
pub fn checked_header(name: &str, value: &str) -> Result<String> {
    ensure!(value.chars().count() <= MAX_TITLE_CHARS, "shorten the {name} to {MAX_TITLE_CHARS} characters");
    let line = text::one_line(&text::plain(&text::one_line(value, MAX_TITLE_CHARS)), MAX_TITLE_CHARS);
    ensure!(!line.is_empty(), "the {name} is blank; give one");
    Ok(line)
}

/// `body` as it will be read back.
pub fn checked_body(body: &str) -> Result<String> {
    let limit = text::size(MAX_BODY_BYTES as u64);
    ensure!(body.len() <= MAX_BODY_BYTES, "the body is over {limit}; shorten it, or split it into entries");
    ensure!(!body.trim().is_empty(), "the body is blank; say what to remember");
    Ok(tidy(&body.replace("\r\n", "\n")))
}

/// What `dir` holds but for dot files, which are writes in progress or an editor's. A folder that
/// does not exist is empty.
pub fn list(dir: &Path) -> Result<Vec<DirEntry>> {
    let listed = fs::read_dir(dir).and_then(|entries| entries.collect::<Result<Vec<_>, _>>());
    match listed.with_context(|| format!("cannot list {}", dir.display())) {
        Ok(mut entries) => {
            entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
            Ok(entries)
        }
        Err(error) if files::is_missing(&error) => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}

/// An entry's id is its file's name, so a copied file is a second entry.
pub fn id_of(file: &DirEntry) -> Option<String> {
    let mut name = file.file_name().into_string().ok()?;
    let dot = name.rfind('.').filter(|&dot| name[dot..].eq_ignore_ascii_case(".md"))?;
    name.truncate(dot);
    Some(name)
}

/// Without the blank lines around it, but with the indent of its first line.
fn tidy(body: &str) -> String {
    let blank = body.len() - body.trim_start().len();
    body[body[..blank].rfind('\n').map_or(0, |end| end + 1)..].trim_end().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_title_and_body_come_back_as_they_were_stored() {
        let pieces =
            ["\n", "\r\n", "\r", " ", "\t", "Date: x", "Version: 9", "日本", "\x1b[0m", "\0", "\u{2028}"];
        let mut random = fastrand::Rng::with_seed(3);
        let mut text = || (0..random.usize(..9)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        for _ in 0..2000 {
            let (title, body): (String, String) = (text(), text());
            if let (Ok(title), Ok(body)) = (checked_header("title", &title), checked_body(&body)) {
                let record = Record::parse(&Record::render(&[("Title", &title)], &body)).unwrap();
                assert_eq!((record.headers.len(), record.optional("title")), (2, Some(title)));
                assert_eq!(record.body, body);
            }
        }
    }
}
