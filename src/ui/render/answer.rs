//! Markdown that is still arriving. Its lines are handed out once nothing to come can change them.
//!
//! The unfinished end is rendered again whenever it grows. To keep that cheap, finished blocks are
//! dropped from the source, and a block that grows past a limit is shown in sections.

use std::mem::take;

use super::style::ACCENT;
use super::{Line, Page, markdown};
use crate::base::text::{self, Plain};

/// How many rows of an unfinished block may still change.
const OPEN_ROWS: usize = 8;
/// The most source that is ever rendered at once.
const MAX_OPEN_BYTES: usize = 8 << 10;
/// The most that is added at once, and that a section takes over from the one before.
const PIECE_BYTES: usize = MAX_OPEN_BYTES / 4;
const MARGIN: usize = 2;

pub struct Answer {
    filter: Plain,
    /// From the start of the last block that is not wholly settled.
    source: String,
    /// How many of the lines that `source` renders to are settled.
    settled_lines: usize,
    /// Settled lines that have not been handed out.
    ready: Vec<Line>,
    /// The lines after the settled ones, or `None` if `source` has grown since they were rendered.
    open: Option<Vec<Line>>,
    /// It is kept for the length of a block, or a resize would spoil the count of settled lines.
    page: Page,
    has_marker: bool,
}

pub struct Progress {
    /// The lines that have become final.
    pub settled: Vec<Line>,
    /// The lines after them as they now stand.
    pub open: Vec<Line>,
}

impl Answer {
    pub fn new(page: Page) -> Self {
        Self {
            filter: Plain::default(),
            source: String::new(),
            settled_lines: 0,
            ready: Vec::new(),
            open: None,
            page,
            has_marker: false,
        }
    }

    pub fn whole(text: &str, page: Page) -> Vec<Line> {
        let mut answer = Self::new(page);
        answer.push(text);
        answer.finish()
    }

    pub fn push(&mut self, text: &str) {
        let text = self.filter.feed(text);
        let mut rest = text.as_str();
        while !rest.is_empty() {
            let piece = text::head(rest, PIECE_BYTES);
            rest = &rest[piece.len()..];
            if self.source.len() + piece.len() > MAX_OPEN_BYTES {
                self.settle();
            }
            if self.source.len() + piece.len() > MAX_OPEN_BYTES {
                self.end_section();
            }
            self.source += piece;
            self.open = None;
        }
    }

    /// Whether some of it has been handed out.
    pub fn has_begun(&self) -> bool {
        self.has_marker
    }

    /// Makes the next line open with the marker again, since something else was shown in between.
    pub fn mark_again(&mut self) {
        self.has_marker = false;
    }

    pub fn advance(&mut self, page: Page) -> Progress {
        if self.settled_lines == 0 && page.width != self.page.width {
            self.page = page;
            self.open = None;
        }
        if self.open.is_none() {
            self.settle();
        }
        let settled = take(&mut self.ready);
        let settled = self.with_margin(settled);
        self.has_marker |= !settled.is_empty();
        Progress { settled, open: self.with_margin(self.open.clone().unwrap_or_default()) }
    }

    pub fn finish(mut self) -> Vec<Line> {
        let mut lines = take(&mut self.ready);
        lines.extend(self.render(&self.source).lines.into_iter().skip(self.settled_lines));
        self.with_margin(lines)
    }

    /// Moves the lines that can no longer change to `ready`, and drops the source of finished blocks.
    fn settle(&mut self) {
        let mut rendered = self.render(&self.closed_source());
        let last_block = rendered.last_block;
        // Until its first line is whole, a block may yet turn out to belong to the one before.
        let is_apart = self.source.get(last_block.byte..).is_some_and(|block| block.contains('\n'));
        // Any row of a table may widen the columns of those above it.
        let may_be_table = self.source.trim_end().lines().next_back().is_some_and(|line| line.contains('|'));
        let mut settled_lines = self.settled_lines;
        if is_apart {
            settled_lines = settled_lines.max(last_block.line);
        }
        if !may_be_table {
            settled_lines = settled_lines.max(rendered.lines.len().saturating_sub(OPEN_ROWS));
        }

        self.open = Some(rendered.lines.split_off(settled_lines.min(rendered.lines.len())));
        self.ready.extend(rendered.lines.into_iter().skip(self.settled_lines));
        self.settled_lines = settled_lines;
        if is_apart {
            self.source.drain(..last_block.byte);
            self.settled_lines -= last_block.line;
        }
    }

    /// Settles a long block up to a place near its end, and opens the rest as a block of the same kind.
    fn end_section(&mut self) {
        let source = take(&mut self.source);
        let fence = open_fence(&source[..source.rfind('\n').map_or(0, |newline| newline + 1)]);
        let (section, rest) = source.split_at(section_end(&source, fence.is_some()));
        self.ready.extend(self.render(section).lines.into_iter().skip(self.settled_lines));
        self.settled_lines = 0;
        if let Some(opening) = fence {
            self.settled_lines = self.render(opening).lines.len();
            self.source += opening;
        } else if let Some(header) = table_header(section) {
            self.ready.push(Line::default());
            self.source += header;
        }
        self.source += rest;
    }

    fn render(&self, source: &str) -> markdown::Rendered {
        markdown::render(source, self.page.inset(MARGIN))
    }

    fn with_margin(&self, lines: Vec<Line>) -> Vec<Line> {
        let marker = if self.has_marker { Line::spaces(MARGIN) } else { Line::new(ACCENT, "● ") };
        marker.hang(lines)
    }

    /// The source with the emphasis or code span that is being written closed, so that its marks do not flash by.
    fn closed_source(&self) -> String {
        if self.source.contains("```") {
            return self.source.clone();
        }
        let line_start = self.source.rfind('\n').map_or(0, |newline| newline + 1);
        let written = self.source[line_start..].trim_end_matches(['*', '`', ' ']);
        let mut closed = self.source[..line_start + written.len()].to_owned();
        for mark in ["`", "**"] {
            if written.matches(mark).count() % 2 == 1 {
                closed += mark;
            }
        }
        closed
    }
}

/// Where to cut `source`, near its end: before a top-level item if it can, else a line, else a word.
fn section_end(source: &str, is_code: bool) -> usize {
    let ending = text::tail(source, PIECE_BYTES);
    let mut line_starts = ending.rmatch_indices('\n').map(|(newline, _)| newline + 1);
    let is_item_start =
        |start: &usize| !is_code && ending[*start..].starts_with(|first: char| !first.is_whitespace());
    let item_start = line_starts.clone().find(is_item_start);
    let word_start = ending.rfind(' ').map(|space| space + 1);
    source.len() - ending.len() + item_start.or(line_starts.next()).or(word_start).unwrap_or(ending.len())
}

/// If `source` ends inside a code fence, the lines that open it, with the list item that holds it.
fn open_fence(source: &str) -> Option<&str> {
    let mut open: Option<(&str, &str)> = None;
    let mut item_start = 0;
    let mut line_start = 0;
    for line in source.split_inclusive('\n') {
        let line_end = line_start + line.len();
        let bare = line.trim();
        let mark = if bare.starts_with('~') { '~' } else { '`' };
        let marks = &bare[..bare.len() - bare.trim_start_matches(mark).len()];
        match open {
            Some((opening_marks, _)) if bare == marks && marks.starts_with(opening_marks) => open = None,
            Some(_) => {}
            None => {
                if !line.starts_with(char::is_whitespace) {
                    item_start = line_start;
                }
                if marks.len() >= 3 && !bare[marks.len()..].contains('`') {
                    let start = if line_end - item_start <= PIECE_BYTES { item_start } else { line_start };
                    open = Some((marks, source[start..line_end].trim_start()));
                }
            }
        }
        line_start = line_end;
    }
    open.map(|(_, opening)| opening).filter(|opening| opening.len() <= PIECE_BYTES)
}

/// The first two lines of `block`, if it is a table.
fn table_header(block: &str) -> Option<&str> {
    let mut lines = block.split_inclusive('\n');
    let (headings, rule) = (lines.next()?, lines.next()?);
    let is_rule =
        rule.contains('|') && rule.contains('-') && rule.chars().all(|mark| "|-: \n".contains(mark));
    let header = &block[..headings.len() + rule.len()];
    (is_rule && header.len() <= PIECE_BYTES).then_some(header)
}

#[cfg(test)]
mod tests {
    use super::super::paint;
    use super::*;
    use crate::base::fuzz;

    const PAGE: Page = Page { width: 30, color: true };

    #[test]
    fn however_it_is_split_it_ends_as_it_would_have_whole() {
        let blocks = [
            "# Title\n",
            "Some **bold words** and `code`, long enough to wrap over several rows of the page.\n\n",
            "1. one\n2. two\n\n3. three\n   - nested 日本語\n\n",
            &format!("```sh\n{}```\n", "ls | wc -l\n\necho **\n".repeat(6)),
            &format!("\n|a|b|\n|-|-|\n{}|a much wider cell|2|\n\n", "|x|1|\n".repeat(12)),
            "> quoted\n> text\n\n",
            &format!("{}\n\n", "word ".repeat(90)),
        ];
        for seed in 0..40 {
            let mut random = fastrand::Rng::with_seed(seed);
            let text: String = (0..4).filter_map(|_| random.choice(blocks)).collect();
            let (mut answer, mut lines, mut rest) = (Answer::new(PAGE), Vec::new(), text.as_str());
            while !rest.is_empty() {
                let (piece, after) = rest.split_at(rest.ceil_char_boundary(random.usize(1..12)));
                rest = after;
                answer.push(piece);
                lines.extend(answer.advance(PAGE).settled);
            }
            lines.extend(answer.finish());
            assert_eq!(paint(&lines, true), paint(&Answer::whole(&text, PAGE), true), "seed {seed}:\n{text}");
        }
    }

    #[test]
    fn a_block_of_any_length_loses_no_word_and_is_never_held_whole() {
        let blocks = [
            ("|a|b|\n|-|-|\n", "|WORD|1|\n"),
            ("```rust\n", "let WORD = 1;\n\n"),
            ("1. In a list:\n   ```\n", "   **WORD**\n"),
            ("", "- WORD\n  - below\n"),
            ("", "> WORD\n"),
            ("", "WORD and "),
            ("```\n", "WORD and "),
            ("", "[[*WORD"),
        ];
        for (opening, repeated) in blocks {
            let mut answer = Answer::new(PAGE);
            answer.push(opening);
            for _ in 0..4000 {
                answer.push(repeated);
                assert!(answer.source.len() <= MAX_OPEN_BYTES, "{repeated:?}");
            }
            let shown = paint(&answer.finish(), false).replace(['\n', ' '], "");
            assert_eq!(shown.matches("WORD").count(), 4000, "{repeated:?}");
            assert_eq!(shown.matches("**WORD**").count(), if repeated.contains("**") { 4000 } else { 0 });
        }
    }

    #[test]
    fn emphasis_shows_before_it_is_closed() {
        let mut answer = Answer::new(PAGE);
        answer.push("a **bold wo");
        assert_eq!(paint(&answer.advance(PAGE).open, false), "● a bold wo\n");
    }

    #[test]
    fn no_soup_of_marks_loses_what_streams_in_after_it() {
        let pieces = [
            "> ",
            "- ",
            "\n\n",
            "   ",
            "**",
            "`",
            "```\n",
            "[",
            "](u)",
            "[u]: v\n",
            "|a|b|\n|-|-|\n",
            "|c\n",
        ];
        fuzz::check(&pieces, |text| {
            let mut answer = Answer::new(PAGE);
            let mut lines = Vec::new();
            // A long text comes in larger pieces, since each piece has its whole section rendered again.
            let piece_bytes = if text.len() > PIECE_BYTES { PIECE_BYTES } else { 7 };
            let mut rest = text;
            while !rest.is_empty() {
                let (piece, after) = rest.split_at(rest.ceil_char_boundary(piece_bytes));
                rest = after;
                answer.push(piece);
                lines.extend(answer.advance(PAGE).settled);
            }
            answer.push("\n\nEND");
            lines.extend(answer.finish());
            assert_eq!(paint(&lines, false).matches("END").count(), 1);
        });
    }
}
