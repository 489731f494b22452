//! Markdown that is still arriving. Its lines are handed out once nothing to come can change them.

use super::style::ACCENT;
use super::{Line, Page, markdown};
use crate::base::text::Plain;

/// How many rows of an unfinished block may still change.
const OPEN_ROWS: usize = 8;
const MARGIN: usize = 2;

pub struct Answer {
    filter: Plain,
    /// From the start of the last block that is not wholly handed out.
    source: String,
    /// How many lines of `source` are.
    settled: usize,
    /// Kept for the length of a block, or a resize would spoil the count of its lines.
    page: Page,
    has_marker: bool,
}

impl Answer {
    pub fn new(page: Page) -> Self {
        Self { filter: Plain::default(), source: String::new(), settled: 0, page, has_marker: false }
    }

    pub fn whole(text: &str, page: Page) -> Vec<Line> {
        let mut answer = Self::new(page);
        answer.push(text);
        answer.finish()
    }

    pub fn push(&mut self, text: &str) {
        self.source += &self.filter.feed(text);
    }

    /// Whether some of it has been handed out.
    pub fn has_begun(&self) -> bool {
        self.has_marker
    }

    /// The lines that have become final, and those after them as they now stand.
    pub fn advance(&mut self, page: Page) -> (Vec<Line>, Vec<Line>) {
        if self.settled == 0 {
            self.page = page;
        }
        let rendered = markdown::render(&self.closed_source(), self.page.inset(MARGIN));
        let (block_start, block_line) = rendered.last_block;
        // Until its first line is whole, a block may yet turn out to belong to the one before.
        let is_apart = self.source.get(block_start..).is_some_and(|block| block.contains('\n'));
        let may_be_table = self.source.trim_end().lines().next_back().is_some_and(|line| line.contains('|'));
        let old_enough = if may_be_table { 0 } else { rendered.lines.len().saturating_sub(OPEN_ROWS) };
        let settled = self.settled.max(old_enough).max(if is_apart { block_line } else { 0 });

        let mut lines = self.with_margin(rendered.lines);
        let open = lines.split_off((settled - self.settled).min(lines.len()));
        self.has_marker |= !lines.is_empty();
        self.settled = settled;
        if is_apart {
            self.source.drain(..block_start);
            self.settled -= block_line;
        }
        (lines, open)
    }

    pub fn finish(self) -> Vec<Line> {
        self.with_margin(markdown::render(&self.source, self.page.inset(MARGIN)).lines)
    }

    fn with_margin(&self, lines: Vec<Line>) -> Vec<Line> {
        let marker = if self.has_marker { Line::spaces(MARGIN) } else { Line::new(ACCENT, "● ") };
        marker.hang(lines.into_iter().skip(self.settled))
    }

    /// With the emphasis or code span that is being written closed, so that its marks do not flash by.
    fn closed_source(&self) -> String {
        let line = self.source.rsplit('\n').next().unwrap_or_default();
        if self.source.contains("```") {
            return self.source.clone();
        }
        let written = line.trim_end_matches(['*', '`', ' ']);
        let open = ["`", "**"].into_iter().filter(|mark| written.matches(mark).count() % 2 == 1);
        self.source[..self.source.len() - line.len() + written.len()].to_owned() + &open.collect::<String>()
    }
}

#[cfg(test)]
mod tests {
    use super::super::paint;
    use super::*;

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
                let piece;
                (piece, rest) = rest.split_at(rest.ceil_char_boundary(random.usize(1..12)));
                answer.push(piece);
                lines.extend(answer.advance(PAGE).0);
            }
            lines.extend(answer.finish());
            assert_eq!(paint(&lines, true), paint(&Answer::whole(&text, PAGE), true), "seed {seed}:\n{text}");
        }
    }

    #[test]
    fn emphasis_shows_before_it_is_closed() {
        let mut answer = Answer::new(PAGE);
        answer.push("a **bold wo");
        assert_eq!(paint(&answer.advance(PAGE).1, false), "● a bold wo\n");
    }
}
