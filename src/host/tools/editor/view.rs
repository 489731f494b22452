//! Viewing: a file's numbered lines within limits, an image, or a folder's first two levels.

use std::fs::{File, OpenOptions};
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::ops::{Range, RangeInclusive};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::base::{Cancel, Site, files, text};
use crate::host::document::Document;
use crate::host::journal::MAX_FILE_BYTES;
use crate::host::tools::find;
use crate::tool::{FileStamp, Image, ToolOutput};

const MAX_LINES: usize = 2000;
const MAX_LINE_BYTES: usize = 2000;
const MAX_BYTES: usize = 45_000;
const MAX_LISTED: usize = 300;
/// A NUL this near the start marks a binary file.
const SNIFF_BYTES: usize = 8000;

pub fn view(site: &Site, path: &str, range: Option<&[i64]>, cancel: &Cancel) -> Result<ToolOutput> {
    let path = site.resolve(path);
    let view = || {
        let metadata = match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                bail!("there is no such file{}", suggestion(&path))
            }
            metadata => metadata?,
        };
        if metadata.is_dir() {
            return Ok(list(&path, cancel)?.into());
        }
        ensure!(metadata.is_file(), "it is not a regular file");
        // Some files under /proc would block for ever.
        let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(&path)?;
        view_file(&path, file, metadata.len(), wanted_lines(range)?, cancel)
    };
    view().with_context(|| format!("cannot view {}", site.show(&path)))
}

pub fn numbered(number: usize, line: &str) -> String {
    format!("{number}\t{line}\n")
}

fn view_file(
    path: &Path,
    file: File,
    size: u64,
    wanted: RangeInclusive<usize>,
    cancel: &Cancel,
) -> Result<ToolOutput> {
    // A file too large to edit is read as a stream, so that any part of a huge log can be seen.
    let limit = if size > MAX_FILE_BYTES { Image::MAX_BYTES as u64 + 1 } else { MAX_FILE_BYTES + 1 };
    let mut start = Vec::new();
    let is_whole = ((&file).take(limit).read_to_end(&mut start)? as u64) < limit;
    let real = path.canonicalize().ok().filter(|real| is_whole && real.to_str().is_some());
    let seen = real.map(|path| FileStamp { path, hash: files::digest(&start), unseen: Vec::new() });
    if let Some(image) = Image::recognise(&start)? {
        let text = format!("The image ({}, {}) is attached.", image.media_type, text::size(size));
        return Ok(ToolOutput { images: vec![image], seen, ..text.into() });
    }
    let document = Document::decode(&start);
    drop(start);
    let is_binary = document.body.iter().take(SNIFF_BYTES).any(|byte| *byte == 0);
    ensure!(!is_binary, "it is a binary file of {}; look at it with file, xxd or strings", text::size(size));
    let (mut text, unseen) = match is_whole {
        true => page(document.body.as_slice(), wanted, Some(count_lines(&document.body)), cancel)?,
        false => page(BufReader::new(document.body.chain(file)), wanted, None, cancel)?,
    };
    if is_whole && str::from_utf8(&document.body).is_err() {
        text += "\n[not UTF-8: \u{fffd} stands for bytes that edits leave alone]";
    }
    Ok(ToolOutput { seen: seen.map(|seen| FileStamp { unseen, ..seen }), ..text.into() })
}

fn wanted_lines(range: Option<&[i64]>) -> Result<RangeInclusive<usize>> {
    match *range.unwrap_or_default() {
        [] | [0, 0] => Ok(1..=usize::MAX),
        [first @ (0..), -1] | [first @ (0..)] => Ok(first.max(1) as usize..=usize::MAX),
        [first @ (0..), last] if last >= first => Ok(first.max(1) as usize..=last as usize),
        _ => bail!("`view_range` is [first, last], counting from 1, with -1 for the last line"),
    }
}

/// The text, and the lines up to `total` that it does not show whole.
fn page(
    mut source: impl BufRead,
    wanted: RangeInclusive<usize>,
    total: Option<usize>,
    cancel: &Cancel,
) -> Result<(String, Vec<Range<usize>>)> {
    let (first, mut page, mut line) = (*wanted.start(), String::new(), Vec::new());
    let (mut unseen, mut next) = (Vec::new(), 1);
    for number in 1..=*wanted.end() {
        let Some(length) = next_line(&mut source, &mut line, cancel)? else {
            ensure!(number > first || first == 1, "it has only {}", text::count(number - 1, "line"));
            break;
        };
        if number < first {
            continue;
        }
        if number - first == MAX_LINES || page.len() > MAX_BYTES {
            let total = total.map(|total| format!(" of {total}")).unwrap_or_default();
            page += &format!("[lines {first}-{}{total}; read on with view_range [{number}, -1]]", number - 1);
            break;
        }
        let decoded = String::from_utf8_lossy(&line);
        let whole = decoded.trim_end_matches('\n').trim_end_matches('\r');
        page += &match text::head(whole, MAX_LINE_BYTES) {
            cut if cut.len() < whole.len() => {
                numbered(number, &format!("{cut}[… cut from {length} bytes; see the rest with bash]"))
            }
            _ => {
                unseen.extend((next < number).then_some(next..number));
                next = number + 1;
                numbered(number, whole)
            }
        };
    }
    if page.is_empty() {
        return Ok(("[the file is empty]".into(), unseen));
    }
    unseen.extend(total.filter(|total| next <= *total).map(|total| next..total + 1));
    Ok((page.trim_end_matches('\n').into(), unseen))
}

/// Keeps a little more of the line than can be shown, and returns its full length.
fn next_line(source: &mut impl BufRead, line: &mut Vec<u8>, cancel: &Cancel) -> Result<Option<usize>> {
    line.clear();
    let mut length = 0;
    loop {
        cancel.check()?;
        let available = source.fill_buf()?;
        let end = memchr::memchr(b'\n', available);
        let piece = end.map_or(available, |end| &available[..=end]);
        line.extend_from_slice(&piece[..piece.len().min(MAX_LINE_BYTES + 8 - line.len())]);
        let count = piece.len();
        source.consume(count);
        length += count;
        if end.is_some() || count == 0 {
            return Ok((length > 0).then_some(length));
        }
    }
}

fn count_lines(body: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', body).count() + usize::from(!body.ends_with(b"\n"))
}

/// The second level only where all of it fits.
fn list(dir: &Path, cancel: &Cancel) -> Result<String> {
    let names = |depth| {
        let entries = find::walker(dir).max_depth(Some(depth)).build().flatten().skip(1);
        let name = |entry: ignore::DirEntry| {
            let slash = if entry.file_type().is_some_and(|kind| kind.is_dir()) { "/" } else { "" };
            format!("{}{slash}", entry.path().strip_prefix(dir).unwrap_or(entry.path()).display())
        };
        entries.take(MAX_LISTED + 1).map(name).collect::<Vec<_>>()
    };
    dir.read_dir()?;
    let mut names = Some(names(2)).filter(|names| names.len() <= MAX_LISTED).unwrap_or_else(|| names(1));
    cancel.check()?;
    if let Some(excess) = names.get_mut(MAX_LISTED) {
        *excess = "[and more; use glob]".into();
    }
    Ok(if names.is_empty() { "[the folder is empty, ignored files apart]".into() } else { names.join("\n") })
}

fn suggestion(missing: &Path) -> String {
    let siblings = missing.parent().and_then(|dir| dir.read_dir().ok()).into_iter().flatten().flatten();
    let names: Vec<_> =
        siblings.take(2000).filter_map(|entry| entry.file_name().into_string().ok()).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let wanted = missing.file_name().unwrap_or_default().to_string_lossy();
    let close = names.iter().copied().find(|name| name.eq_ignore_ascii_case(&wanted));
    let close = close.or_else(|| similar::get_close_matches(&*wanted, &names, 1, 0.75).pop());
    close.filter(|name| *name != wanted).map(|name| format!(". Its folder has {name}")).unwrap_or_default()
}
