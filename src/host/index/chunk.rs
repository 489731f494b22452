//! Cuts text into passages short enough to embed. Cuts fall between paragraphs where they can, so
//! an edit changes few passages and the rest keep their cached vectors.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// About the 256 tokens that the model reads at once.
const MAX_BYTES: usize = 900;
/// A passage of this length ends with its paragraph.
const ENOUGH_BYTES: usize = 300;
/// A passage of this length ends before a heading.
const SECTION_BYTES: usize = 80;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chunk {
    pub bytes: Range<usize>,
    pub first_line: usize,
    pub last_line: usize,
}

/// Passages in order, which between them hold all of `text` but white space.
pub fn chunks(text: &str) -> Vec<Chunk> {
    let mut chunks: Vec<Chunk> = Vec::new();
    let mut offset = 0;
    for (line, number) in text.split_inclusive('\n').zip(1..) {
        let mut rest = line.trim();
        let line_end = offset + line.trim_end().len();
        while !rest.is_empty() {
            let start = line_end - rest.len();
            let piece = first_piece(rest);
            let next = Chunk { bytes: start..start + piece.len(), first_line: number, last_line: number };
            match chunks.last_mut() {
                Some(last) if last.should_take(&next, piece) => {
                    last.bytes.end = next.bytes.end;
                    last.last_line = number;
                }
                _ => chunks.push(next),
            }
            rest = rest[piece.len()..].trim_start();
        }
        offset += line.len();
    }
    chunks
}

impl Chunk {
    /// Whether `next`, which holds `text`, belongs at the end of this passage.
    fn should_take(&self, next: &Self, text: &str) -> bool {
        if next.bytes.end - self.bytes.start > MAX_BYTES {
            return false;
        }
        let starts_paragraph = next.first_line > self.last_line + 1;
        let long_enough = if text.starts_with('#') { SECTION_BYTES } else { ENOUGH_BYTES };
        !starts_paragraph || self.bytes.len() < long_enough
    }
}

/// As much of a line as fits in a passage, ending with a sentence or else a word.
fn first_piece(line: &str) -> &str {
    if line.len() <= MAX_BYTES {
        return line;
    }
    let window = &line[..line.floor_char_boundary(MAX_BYTES)];
    for mark in [". ", "。", " ", ","] {
        if let Some(at) = window.rfind(mark)
            && at + mark.len() >= ENOUGH_BYTES
        {
            return window[..at + mark.len()].trim_end();
        }
    }
    window.trim_end()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passages_hold_all_of_the_text_and_know_their_lines() {
        let long = "x".repeat(700);
        let pieces = ["word ", "end. ", "\n", "\n\n", "# Title\n", "日本語。", "\t", "\u{3000}", &long];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let text: String =
                (0..random.usize(..300)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let chunks = chunks(&text);
            let kept = chunks.iter().flat_map(|chunk| text[chunk.bytes.clone()].split_whitespace());
            assert_eq!(kept.collect::<String>(), text.split_whitespace().collect::<String>());
            for Chunk { bytes, first_line, last_line } in chunks {
                let line_at = |offset| text[..offset].matches('\n').count() + 1;
                assert!((1..=MAX_BYTES).contains(&bytes.len()));
                assert_eq!((first_line, last_line), (line_at(bytes.start), line_at(bytes.end)));
            }
        }
    }

    #[test]
    fn an_edit_leaves_other_paragraphs_as_they_were() {
        let text: String =
            (0..20).map(|number| format!("{}\n\n", format!("item {number} ").repeat(50))).collect();
        let edited = format!("A new first line.\n{text}");
        let passages = |text: &str| -> Vec<String> {
            chunks(text).into_iter().skip(1).map(|chunk| text[chunk.bytes].into()).collect()
        };
        assert_eq!(passages(&text).len(), 19);
        assert_eq!(passages(&text), passages(&edited));
    }
}
