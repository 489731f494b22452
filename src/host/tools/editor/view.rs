//! Viewing: a file's numbered lines within limits, an image or a PDF, or a folder's first two levels.

use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::base::disk::{Kind, Links};
use crate::base::{Cancel, Site, files, text};
use crate::host::document::Document;
use crate::host::journal::MAX_FILE_BYTES;
use crate::host::tools::{find, look_alike};
use crate::host::unsaved::with_unsaved_changes;
use crate::tool::{FileStamp, Image, ToolOutput};

const MAX_LINES: usize = 2000;
const MAX_LINE_BYTES: usize = 2000;
const MAX_BYTES: usize = 45_000;
const MAX_LISTED: usize = 300;
/// A NUL this near the start marks a binary file.
const SNIFF_BYTES: usize = 8000;

/// What is at a path.
enum Opened {
    Folder,
    File { content: Box<dyn Read>, size: u64 },
}

/// Some lines of a file, as the model is shown them.
#[derive(Default)]
struct Page {
    text: String,
    /// The lines of the file that it does not show whole. They count from one.
    unseen: Vec<Range<usize>>,
    /// Set if the limits kept it from showing all that was asked for.
    part: Option<String>,
}

pub fn view(site: &Site, path: &str, range: Option<&[i64]>, cancel: &Cancel) -> Result<ToolOutput> {
    let written = site.resolve(path);
    let path = &meant_path(site, path);
    let mut output =
        view_path(site, path, range, cancel).with_context(|| format!("cannot view {}", site.show(path)))?;
    if *path != written
        && let Some(difference) = look_alike::difference(&path.to_string_lossy(), &written.to_string_lossy())
    {
        output.text += &format!("\n[its real path has {difference}]");
    }
    Ok(output)
}

/// The absolute path, with any look-alike character in it replaced by the one that the file's name has.
pub fn meant_path(site: &Site, path: &str) -> PathBuf {
    let written = site.resolve(path);
    let respelt = if site.plain_sh().is_none() { look_alike::real_spelling(&written) } else { None };
    respelt.unwrap_or(written)
}

pub fn numbered(number: usize, line: &str) -> String {
    format!("{number}\t{line}\n")
}

fn view_path(site: &Site, path: &Path, range: Option<&[i64]>, cancel: &Cancel) -> Result<ToolOutput> {
    match open(site, path)? {
        Opened::Folder => list(site, path, cancel),
        Opened::File { content, size } => view_file(site, path, content, size, wanted_lines(range)?, cancel),
    }
}

fn open(site: &Site, path: &Path) -> Result<Opened> {
    let facts = match site.inspect(path, Links::Follow) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("there is no such file{}", look_alike::suggestion(site, path))
        }
        facts => facts?,
    };
    match facts.kind {
        Kind::Folder => Ok(Opened::Folder),
        Kind::File => Ok(Opened::File { content: site.open(path, &facts)?, size: facts.size }),
        Kind::Link | Kind::Other => bail!("it is not a regular file"),
    }
}

fn view_file(
    site: &Site,
    path: &Path,
    mut content: impl Read,
    size: u64,
    wanted: RangeInclusive<usize>,
    cancel: &Cancel,
) -> Result<ToolOutput> {
    // A file that is too large to edit is read as a stream, so that any part of a huge log can be seen.
    let limit = if size > MAX_FILE_BYTES { SNIFF_BYTES as u64 } else { MAX_FILE_BYTES + 1 };
    let mut start = Vec::new();
    content.by_ref().take(limit).read_to_end(&mut start)?;
    let is_whole = (start.len() as u64) < limit;
    if is_whole {
        start = with_unsaved_changes(site, path, start, cancel);
    }
    let mut seen = if is_whole { stamp(site, path, &start) } else { None };

    if let Some(image) = Image::recognise(&start)? {
        ensure!(is_whole, "it is over {}; make a smaller copy first", text::size(MAX_FILE_BYTES));
        let text = format!("The file ({}, {}) is attached.", image.media_type, text::size(size));
        return Ok(ToolOutput { images: vec![image], seen, ..text.into() });
    }
    let body = Document::decode(&start).body;
    drop(start);
    let is_binary = body.iter().take(SNIFF_BYTES).any(|byte| *byte == 0);
    ensure!(!is_binary, "it is a binary file of {}; look at it with file, xxd or strings", text::size(size));

    if !is_whole {
        let page = read_page(BufReader::new(body.chain(content)), wanted, None, cancel)?;
        return Ok(ToolOutput { part: page.part, ..page.text.into() });
    }
    let mut page = read_page(body.as_slice(), wanted, Some(count_lines(&body)), cancel)?;
    if str::from_utf8(&body).is_err() {
        page.text += "\n[not UTF-8: \u{fffd} stands for bytes that edits leave alone]";
    }
    if let Some(seen) = &mut seen {
        seen.unseen = page.unseen;
    }
    Ok(ToolOutput { seen, part: page.part, ..page.text.into() })
}

/// `None` for a path that is not UTF-8, which could not be sent as JSON.
fn stamp(site: &Site, path: &Path, bytes: &[u8]) -> Option<FileStamp> {
    let path = site.canonicalize(path).ok()?;
    path.to_str()?;
    Some(FileStamp { path, hash: files::digest(bytes), unseen: Vec::new() })
}

fn wanted_lines(range: Option<&[i64]>) -> Result<RangeInclusive<usize>> {
    // Models that fill in every field send [0, 0] for the whole file, and some count from zero.
    match *range.unwrap_or_default() {
        [] | [0, 0] => Ok(1..=usize::MAX),
        [first @ (0..), -1] | [first @ (0..)] => Ok(first.max(1) as usize..=usize::MAX),
        [first @ (0..), last] if last >= first => Ok(first.max(1) as usize..=last as usize),
        _ => bail!("`view_range` is [first, last], counting from 1, with -1 for the last line"),
    }
}

/// `total` is the file's number of lines, where that is known.
fn read_page(
    mut source: impl BufRead,
    wanted: RangeInclusive<usize>,
    total: Option<usize>,
    cancel: &Cancel,
) -> Result<Page> {
    let first = *wanted.start();
    let mut page = Page::default();
    let mut line = Vec::new();
    // The line after the last one that was shown whole.
    let mut unseen_from = 1;
    for number in 1..=*wanted.end() {
        let Some(length) = next_line(&mut source, &mut line, cancel)? else {
            ensure!(number > first || first == 1, "it has only {}", text::count(number - 1, "line"));
            break;
        };
        if number < first {
            continue;
        }
        if number - first == MAX_LINES || page.text.len() > MAX_BYTES {
            let of_total = total.map(|total| format!(" of {total}")).unwrap_or_default();
            let last = number - 1;
            let part = page.part.insert(format!("lines {first}-{last}{of_total}"));
            page.text += &format!("[{part}; read on with view_range [{number}, -1]]");
            break;
        }
        let decoded = String::from_utf8_lossy(&line);
        let whole = decoded.trim_end_matches('\n').trim_end_matches('\r');
        if whole.len() > MAX_LINE_BYTES {
            page.part = Some(format!("the first {MAX_LINE_BYTES} bytes of each line"));
            let start = text::head(whole, MAX_LINE_BYTES);
            page.text +=
                &numbered(number, &format!("{start}[… cut from {length} bytes; see the rest with bash]"));
            continue;
        }
        page.text += &numbered(number, whole);
        if unseen_from < number {
            page.unseen.push(unseen_from..number);
        }
        unseen_from = number + 1;
    }
    if page.text.is_empty() {
        return Ok(Page { text: "[the file is empty]".into(), ..Page::default() });
    }
    if let Some(total) = total
        && unseen_from <= total
    {
        page.unseen.push(unseen_from..total + 1);
    }
    page.text.truncate(page.text.trim_end_matches('\n').len());
    Ok(page)
}

/// Reads one line, and returns its full length or `None` at the end. `line` gets only a little more of
/// it than can be shown, so that a file of one huge line takes no memory.
fn next_line(source: &mut impl BufRead, line: &mut Vec<u8>, cancel: &Cancel) -> Result<Option<usize>> {
    const KEPT_BYTES: usize = MAX_LINE_BYTES + 8;
    line.clear();
    let mut length = 0;
    loop {
        cancel.check()?;
        let available = source.fill_buf()?;
        let newline = memchr::memchr(b'\n', available);
        let count = newline.map_or(available.len(), |newline| newline + 1);
        line.extend_from_slice(&available[..count.min(KEPT_BYTES - line.len())]);
        source.consume(count);
        length += count;
        if newline.is_some() || count == 0 {
            return Ok(if length > 0 { Some(length) } else { None });
        }
    }
}

fn count_lines(body: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', body).count() + usize::from(!body.ends_with(b"\n"))
}

/// The second level is listed only if all of it fits.
fn list(site: &Site, dir: &Path, cancel: &Cancel) -> Result<ToolOutput> {
    let mut names = find::list(site, dir, 2, MAX_LISTED + 1, cancel)?;
    if names.len() > MAX_LISTED {
        names = find::list(site, dir, 1, MAX_LISTED + 1, cancel)?;
    }
    cancel.check()?;
    if names.is_empty() {
        return Ok("[the folder is empty, ignored files apart]".into());
    }
    let mut part = None;
    if names.len() > MAX_LISTED {
        names[MAX_LISTED] = "[and more; use glob]".into();
        part = Some(format!("the first {MAX_LISTED} entries"));
    }
    Ok(ToolOutput { part, ..names.join("\n").into() })
}
