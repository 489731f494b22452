//! Private keys between `-----BEGIN … PRIVATE KEY-----` and `-----END …`.
//!
//! Only the Base64 of each line is masked. The lines keep their numbers and whatever a tool put in front
//! of them, and code that merely mentions the markers is left alone.

use std::ops::Range;

use memchr::memmem;

/// The lines of a key are 64 or 70 characters long, except the last.
const LEAST_LINE_BYTES: usize = 40;
/// Headers and a blank line may stand between the marker and the key.
const MAX_HEADER_LINES: u8 = 5;

/// How far into a block the text so far has come.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum KeyBlocks {
    #[default]
    Outside,
    Headers {
        lines: u8,
    },
    Body,
}

impl KeyBlocks {
    /// Adds the places of the keys in `text` to `found`. A block may go on in the next text.
    pub fn find(&mut self, text: &[u8], found: &mut Vec<Range<usize>>) {
        let mut from = 0;
        while from < text.len() {
            if *self == Self::Outside {
                let Some(marker) = memmem::find(&text[from..], b"PRIVATE KEY") else { return };
                let marker = from + marker;
                let lead = &text[marker.saturating_sub(24).max(from)..marker];
                if memmem::find(lead, b"-----BEGIN").is_some() {
                    *self = Self::Headers { lines: 0 };
                } else if memmem::find(lead, b"-----END").is_some() {
                    find_backwards(&text[from..marker], from, found);
                }
                from = marker + 1;
                continue;
            }
            from = self.read_line(text, from, found);
        }
    }

    /// Returns where to go on.
    fn read_line(&mut self, text: &[u8], start: usize, found: &mut Vec<Range<usize>>) -> usize {
        // The search stops at a marker, since one line of JSON may hold many keys.
        let mut stops = memchr::memchr2_iter(b'\n', b'-', &text[start..]).map(|at| start + at);
        let stop = stops.find(|&at| text[at] == b'\n' || text[at..].starts_with(b"-----END"));
        let end_marker = stop.filter(|&at| text[at] == b'-');
        let line = start..stop.unwrap_or(text.len());
        if let Some(key) = long_base64(text, line.clone()) {
            // A key within JSON or a variable is all on one line, with its short last part.
            found.push(key.start..end_marker.unwrap_or(key.end));
            *self = Self::Body;
        } else if let Self::Headers { lines } = *self {
            *self = if lines < MAX_HEADER_LINES { Self::Headers { lines: lines + 1 } } else { Self::Outside };
        } else if end_marker.is_none() && line.len() > 1 {
            let last = last_base64(text, line.clone());
            let next_line = text[line.end..].split(|byte| *byte == b'\n').nth(1).unwrap_or_default();
            let is_last = memmem::find(next_line, b"-----END").is_some();
            if !last.is_empty() && (is_last || last.len() >= 16 || text[last.clone()].ends_with(b"=")) {
                found.push(last);
            }
            *self = Self::Outside;
        }
        if end_marker.is_some() {
            *self = Self::Outside;
        }
        line.end + 1
    }
}

/// Finds the rest of a key whose beginning was cut off. `text` begins at `offset` and ends in the marker.
fn find_backwards(text: &[u8], offset: usize, found: &mut Vec<Range<usize>>) {
    let Some(mut end) = memchr::memrchr(b'\n', text) else { return };
    let mut parts = Vec::new();
    let mut has_full_line = false;
    loop {
        let start = memchr::memrchr(b'\n', &text[..end]).map_or(0, |newline| newline + 1);
        match long_base64(text, start..end) {
            Some(part) => {
                has_full_line = true;
                parts.push(part);
            }
            None if parts.is_empty() => parts.push(last_base64(text, start..end)),
            None => break,
        }
        let Some(previous) = start.checked_sub(1) else { break };
        end = previous;
    }
    if has_full_line {
        let parts = parts.into_iter().filter(|part| !part.is_empty());
        found.extend(parts.map(|part| offset + part.start..offset + part.end));
    }
}

/// From the first long run of Base64 in `line` to the end of the last.
fn long_base64(text: &[u8], line: Range<usize>) -> Option<Range<usize>> {
    let mut found: Option<Range<usize>> = None;
    let mut start = line.start;
    for run in text[line].split(|byte| !is_base64(*byte)) {
        if run.len() >= LEAST_LINE_BYTES {
            // The `n` of an escaped newline is no part of the key.
            let first = start + usize::from(text[..start].ends_with(b"\\"));
            found = Some(found.map_or(first, |found| found.start)..start + run.len());
        }
        start += run.len() + 1;
    }
    found
}

/// The Base64 at the end of `line`, before any quotes and punctuation.
fn last_base64(text: &[u8], line: Range<usize>) -> Range<usize> {
    let bytes = &text[line.clone()];
    let end = bytes.iter().rposition(|byte| is_base64(*byte)).map_or(0, |last| last + 1);
    let start = bytes[..end].iter().rposition(|byte| !is_base64(*byte)).map_or(0, |gap| gap + 1);
    line.start + start..line.start + end
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}
