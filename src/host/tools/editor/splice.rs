//! Replacing and inserting in a file's bytes. All bytes outside the match stay as they are.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::nearest;
use crate::base::text;
use crate::host::journal::MAX_FILE_BYTES;
use crate::host::tools::look_alike;
use crate::tool::Field;

/// An ambiguous search names this many of its matches.
const MAX_NAMED_MATCHES: usize = 10;
const MAX_REPLACEMENTS: usize = 100_000;

/// One replacement of text.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub old_str: String,
    pub new_str: String,
    #[serde(default)]
    pub replace_all: bool,
}

pub struct Spliced {
    pub body: Vec<u8>,
    /// The line at which each change began, when it was made.
    pub lines: Vec<usize>,
    /// Something about the match that the model should know.
    pub remark: Option<String>,
}

/// A text with some of its characters made plain for searching, and the way back to the original.
struct Simplified {
    bytes: Vec<u8>,
    /// After each change, an offset in `bytes` and the same place in the original.
    landmarks: Vec<(usize, usize)>,
}

impl Edit {
    /// Its schema in a tool's input.
    pub fn field() -> Field {
        Field::record([("old_str", Field::string()), ("new_str", Field::string())])
            .with_optional("replace_all", Field::boolean())
    }
}

/// `body` after all of `edits`, each of which works on the result of the one before.
pub fn apply_edits(body: &[u8], edits: &[Edit]) -> Result<Vec<u8>> {
    Ok(replace_each(body, edits)?.body)
}

pub fn replace_each(body: &[u8], edits: &[Edit]) -> Result<Spliced> {
    if let [only] = edits {
        return replace(body, only);
    }
    let mut all = Spliced { body: body.to_vec(), lines: Vec::new(), remark: None };
    for (index, edit) in edits.iter().enumerate() {
        let failure = || format!("edit {} of {} failed, so none was made", index + 1, edits.len());
        let one = replace(&all.body, edit).with_context(failure)?;
        all.body = one.body;
        all.lines.extend(one.lines);
        all.remark = all.remark.or(one.remark);
    }
    Ok(all)
}

/// Adds `new` as whole lines after line `after`. A file without a final newline stays without.
pub fn insert(body: &[u8], after: usize, new: &str) -> Result<Spliced> {
    let lines = || body.split_inclusive(|byte| *byte == b'\n');
    let count = lines().count();
    ensure!(after <= count, "it has {}, so `insert_line` is 0 to {count}", text::count(count, "line"));
    let at: usize = lines().take(after).map(<[u8]>::len).sum();
    let bare = new.strip_suffix("\r\n").or(new.strip_suffix('\n')).unwrap_or(new);
    let is_after_unended_line = at > 0 && body[at - 1] != b'\n';
    let new = if is_after_unended_line { format!("\n{bare}") } else { format!("{bare}\n") };
    let new = with_endings_at(body, &(at..at), &new);
    let body = [&body[..at], new.as_bytes(), &body[at..]].concat();
    Ok(Spliced { body, lines: vec![after + 1], remark: None })
}

fn replace(body: &[u8], edit: &Edit) -> Result<Spliced> {
    let Edit { old_str: old, new_str: new, replace_all } = edit;
    ensure!(!old.is_empty(), "`old_str` is empty. To add text use `insert`, and for a whole file `create`");

    // Whoever spells out the file's carriage returns also decides about those of the new text.
    if old.contains('\r') {
        let matches = find(body, old.as_bytes(), *replace_all);
        if !matches.is_empty() {
            check_count(body, &matches, *replace_all)?;
            return splice(body, &matches, |_| new.clone());
        }
    }
    let matches = find_whatever_the_endings(body, old, *replace_all);
    if !matches.is_empty() {
        check_count(body, &matches, *replace_all)?;
        return splice(body, &matches, |found| with_endings_at(body, found, new));
    }
    match replace_between_look_alikes(body, edit)? {
        Some(spliced) => Ok(spliced),
        None => {
            bail!("`old_str` is not in it. {}", nearest::explain(&String::from_utf8_lossy(body), old, new))
        }
    }
}

/// Finds `old` with LF or CRLF at each line end. For one replacement, exact matches come first, so
/// that the endings can single a match out.
fn find_whatever_the_endings(body: &[u8], old: &str, wants_all: bool) -> Vec<Range<usize>> {
    let mut exact = find(body, old.as_bytes(), wants_all);
    let spans_lines = old.contains('\n');
    if !spans_lines || (!wants_all && !exact.is_empty()) {
        // A match that begins at the LF of a CRLF takes the CR with it.
        for found in &mut exact {
            if body[found.start] == b'\n' && body[..found.start].ends_with(b"\r") {
                found.start -= 1;
            }
        }
        return exact;
    }
    let simplified = Simplified::new(body, |character| character);
    let matches = find(&simplified.bytes, old.replace("\r\n", "\n").as_bytes(), wants_all);
    matches.into_iter().map(|found| simplified.original(found)).collect()
}

/// Makes an edit whose `old_str` differs from the file only by look-alike characters, provided that they
/// are all in the parts that it leaves as they are. The file keeps its own characters there.
fn replace_between_look_alikes(body: &[u8], edit: &Edit) -> Result<Option<Spliced>> {
    let old = edit.old_str.replace("\r\n", "\n");
    let new = edit.new_str.replace("\r\n", "\n");
    let simplified = Simplified::new(body, look_alike::plain);
    let matches = find(&simplified.bytes, look_alike::plain_text(&old).as_bytes(), edit.replace_all);
    if matches.is_empty() || old == new {
        return Ok(None);
    }
    let whole_matches: Vec<_> = matches.iter().map(|found| simplified.original(found.clone())).collect();
    check_count(body, &whole_matches, edit.replace_all)?;

    let same_start = &old[..common_length(old.chars(), new.chars())];
    let old_rest = &old[same_start.len()..];
    let new_rest = &new[same_start.len()..];
    let same_end =
        &old_rest[old_rest.len() - common_length(old_rest.chars().rev(), new_rest.chars().rev())..];
    let old_middle = &old_rest[..old_rest.len() - same_end.len()];
    let new_middle = &new_rest[..new_rest.len() - same_end.len()];

    let skipped_at_start = look_alike::plain_text(same_start).len();
    let skipped_at_end = look_alike::plain_text(same_end).len();
    let text_at = |range: &Range<usize>| String::from_utf8_lossy(&body[range.clone()]).replace("\r\n", "\n");
    let mut middles = Vec::new();
    for found in matches {
        let middle = simplified.original(found.start + skipped_at_start..found.end - skipped_at_end);
        if text_at(&middle) != old_middle {
            return Ok(None);
        }
        middles.push(middle);
    }
    let mut spliced = splice(body, &middles, |middle| with_endings_at(body, middle, new_middle))?;
    let first_match = text_at(&whole_matches[0]);
    if let Some((theirs, ours)) = first_match.chars().zip(old.chars()).find(|(theirs, ours)| theirs != ours) {
        let (theirs, ours) = (look_alike::name(theirs), look_alike::name(ours));
        spliced.remark = Some(format!("The file has {theirs} where `old_str` has {ours}, and keeps it."));
    }
    Ok(Some(spliced))
}

/// The length in bytes of the characters with which both begin.
fn common_length(one: impl Iterator<Item = char>, other: impl Iterator<Item = char>) -> usize {
    one.zip(other).take_while(|(one, other)| one == other).map(|(same, _)| same.len_utf8()).sum()
}

/// With `wants_all`, every match that does not overlap an earlier one. Otherwise the first few,
/// overlapping ones included, since any of those could be meant.
fn find(haystack: &[u8], needle: &[u8], wants_all: bool) -> Vec<Range<usize>> {
    let limit = if wants_all { MAX_REPLACEMENTS + 1 } else { MAX_NAMED_MATCHES };
    let finder = memmem::Finder::new(needle);
    let mut matches = Vec::new();
    let mut from = 0;
    while matches.len() < limit
        && let Some(offset) = finder.find(&haystack[from..])
    {
        let start = from + offset;
        matches.push(start..start + needle.len());
        from = if wants_all { start + needle.len() } else { start + 1 };
    }
    matches
}

fn check_count(body: &[u8], matches: &[Range<usize>], replace_all: bool) -> Result<()> {
    ensure!(matches.len() <= MAX_REPLACEMENTS, "`old_str` occurs over {MAX_REPLACEMENTS} times; use sed");
    if replace_all || matches.len() == 1 {
        return Ok(());
    }
    let lines: Vec<_> =
        matches.iter().map(|found| (newlines(&body[..found.start]) + 1).to_string()).collect();
    let more = if matches.len() == MAX_NAMED_MATCHES { " and perhaps more" } else { "" };
    bail!(
        "`old_str` occurs more than once, at lines {}{more}. Add neighbouring lines to single one out, or set \
         `replace_all`",
        lines.join(", ")
    )
}

/// Puts new text in the place of each of `ranges`, which are in order and do not overlap.
fn splice(
    body: &[u8],
    ranges: &[Range<usize>],
    new_text: impl Fn(&Range<usize>) -> String,
) -> Result<Spliced> {
    let mut spliced = Spliced { body: Vec::with_capacity(body.len()), lines: Vec::new(), remark: None };
    let mut line = 1;
    let mut copied_to = 0;
    for range in ranges {
        let kept = &body[copied_to..range.start];
        let new = new_text(range);
        line += newlines(kept);
        spliced.lines.push(line);
        line += newlines(new.as_bytes());
        spliced.body.extend_from_slice(kept);
        spliced.body.extend_from_slice(new.as_bytes());
        copied_to = range.end;
        // Checked as it grows, since a long text in many places could fill the memory.
        ensure!(
            spliced.body.len() as u64 <= MAX_FILE_BYTES,
            "it would be over {}",
            text::size(MAX_FILE_BYTES)
        );
    }
    spliced.body.extend_from_slice(&body[copied_to..]);
    Ok(spliced)
}

/// `new` with the endings of the lines that it replaces, one for one. Further lines follow the last of
/// those, or else the nearest line.
fn with_endings_at(body: &[u8], range: &Range<usize>, new: &str) -> String {
    if !new.contains('\n') {
        return new.into();
    }
    let ending_at = |newline: usize| if body[..newline].ends_with(b"\r") { "\r\n" } else { "\n" };
    let next_newline = memchr::memchr(b'\n', &body[range.end..]).map(|offset| range.end + offset);
    let nearest_newline = next_newline.or_else(|| memchr::memrchr(b'\n', &body[..range.start]));
    let mut ending = nearest_newline.map_or("\n", ending_at);
    let mut replaced_newlines = memchr::memchr_iter(b'\n', &body[range.clone()]);

    let mut adapted = String::new();
    for line in new.split_inclusive('\n') {
        let Some(bare) = line.strip_suffix('\n') else {
            adapted += line;
            break;
        };
        if let Some(offset) = replaced_newlines.next() {
            ending = ending_at(range.start + offset);
        }
        adapted += bare.strip_suffix('\r').unwrap_or(bare);
        adapted += ending;
    }
    adapted
}

fn newlines(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}

impl Simplified {
    /// Turns CRLF into LF, and each character into `simplify` of it. Bytes that are not UTF-8 stay.
    fn new(original: &[u8], simplify: impl Fn(char) -> char) -> Self {
        let mut bytes = Vec::with_capacity(original.len());
        let mut landmarks = vec![(0, 0)];
        let mut offset = 0;
        for chunk in original.utf8_chunks() {
            for character in chunk.valid().chars() {
                let is_in_crlf = original[offset..].starts_with(b"\r\n");
                offset += character.len_utf8();
                if is_in_crlf {
                    continue;
                }
                let simple = simplify(character);
                bytes.extend_from_slice(simple.encode_utf8(&mut [0; 4]).as_bytes());
                if simple != character || original[..offset].ends_with(b"\r\n") {
                    landmarks.push((bytes.len(), offset));
                }
            }
            bytes.extend_from_slice(chunk.invalid());
            offset += chunk.invalid().len();
        }
        Self { bytes, landmarks }
    }

    fn original(&self, range: Range<usize>) -> Range<usize> {
        let original = |offset: usize| {
            let last_before = self.landmarks.partition_point(|(here, _)| *here <= offset) - 1;
            let (here, there) = self.landmarks[last_before];
            there + (offset - here)
        };
        original(range.start)..original(range.end)
    }
}
