//! One line of styled text. All foreign text reaches the screen through here, and loses its escape
//! sequences and control characters on the way in.

use std::ops::Range;

use anstyle::Style;
use unicode_width::UnicodeWidthChar;

use super::style::PLAIN;
use crate::base::text;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Line {
    spans: Vec<Span>,
}

#[derive(Debug, Clone, PartialEq)]
struct Span {
    style: Style,
    text: String,
}

#[derive(Clone, Copy)]
struct Cell {
    style: Style,
    character: char,
}

/// The lines as they are written to a terminal or a pipe, each with its newline.
pub fn paint(lines: &[Line], color: bool) -> String {
    lines.iter().map(|line| line.paint(color) + "\n").collect()
}

/// How many cells of the terminal `character` takes.
pub fn columns(character: char) -> usize {
    // The emoji selector widens the narrow symbol before it.
    if character == '\u{fe0f}' { 1 } else { character.width().unwrap_or(0) }
}

impl Line {
    pub fn new(style: Style, text: &str) -> Self {
        Self::default().with(style, text)
    }

    pub fn with(mut self, style: Style, text: &str) -> Self {
        self.push(style, text);
        self
    }

    pub fn push(&mut self, style: Style, text: &str) {
        if text.contains(char::is_control) {
            self.push_printable(style, &text::plain(text).replace('\t', "    ").replace('\n', " "));
        } else {
            self.push_printable(style, text);
        }
    }

    pub fn then(mut self, more: Self) -> Self {
        self.spans.extend(more.spans);
        self
    }

    pub fn spaces(count: usize) -> Self {
        Self::new(PLAIN, &" ".repeat(count))
    }

    /// Without its styles.
    pub fn text(&self) -> String {
        self.spans.iter().map(|span| span.text.as_str()).collect()
    }

    pub fn width(&self) -> usize {
        self.cells().map(Cell::width).sum()
    }

    pub fn is_blank(&self) -> bool {
        self.cells().all(Cell::is_space)
    }

    /// As it is written to a terminal. A blank line gives nothing, so that no spaces are copied with it.
    pub fn paint(&self, color: bool) -> String {
        if self.is_blank() {
            String::new()
        } else if color {
            self.spans.iter().map(|Span { style, text }| format!("{style}{text}{style:#}")).collect()
        } else {
            self.text()
        }
    }

    /// With `style` for those bytes of [`Line::text`] that lie in one of `ranges`.
    pub fn restyled(&self, ranges: &[Range<usize>], style: Style) -> Self {
        let mut line = Self::default();
        let mut byte = 0;
        for cell in self.cells() {
            let is_chosen = ranges.iter().any(|range| range.contains(&byte));
            line.push_cell(if is_chosen { Cell { style, ..cell } } else { cell });
            byte += cell.character.len_utf8();
        }
        line
    }

    /// As much as fits in `width`, with an ellipsis for the rest.
    pub fn cut(self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }
        let mut kept = Self::default();
        let mut used = 0;
        for cell in self.cells() {
            used += cell.width();
            if used >= width {
                break;
            }
            kept.push_cell(cell);
        }
        let style = kept.spans.last().map_or(PLAIN, |span| span.style);
        kept.with(style, "…")
    }

    /// Rows of at most `width` that lose nothing. A row ends before a space where it can, so that
    /// the space stays in sight at the start of the next.
    pub fn fold(&self, width: usize) -> Vec<Self> {
        let mut rows = Vec::new();
        let mut row: Vec<Cell> = Vec::new();
        let mut used = 0;
        for cell in self.cells() {
            if used > 0 && used + cell.width() > width {
                let end = match row.iter().rposition(|cell| cell.is_space()) {
                    Some(space) if space > row.len() / 2 && !cell.is_space() => space,
                    _ => row.len(),
                };
                rows.push(Self::from_cells(&row[..end]));
                row.drain(..end);
                used = width_of(&row);
            }
            used += cell.width();
            row.push(cell);
        }
        rows.push(Self::from_cells(&row));
        rows
    }

    /// Rows broken at spaces and after wide characters. A word longer than `width` stays whole, so
    /// that a URL or a path can still be clicked and copied.
    pub fn wrap(&self, width: usize) -> Vec<Self> {
        let cells: Vec<_> = self.cells().collect();
        let mut rows = Vec::new();
        let mut row: Vec<Cell> = Vec::new();
        let mut used = 0;
        // Each word comes with the spaces after it.
        for word in cells.chunk_by(|before, after| !may_break(before.character, after.character)) {
            if used > 0 && used + width_of(trim_end(word)) > width {
                rows.push(Self::from_cells(trim_end(&row)));
                row.clear();
                used = 0;
            }
            used += width_of(word);
            row.extend(word);
        }
        rows.push(Self::from_cells(trim_end(&row)));
        rows
    }

    /// `rows` with this marker before the first, and as many spaces before the others.
    pub fn hang(self, rows: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let indent = Self::spaces(self.width());
        let margins = std::iter::once(self).chain(std::iter::repeat(indent));
        margins.zip(rows).map(|(margin, row)| margin.then(row)).collect()
    }

    /// `text` wrapped to `width` and hung from this marker.
    pub fn paragraph(self, style: Style, text: &str, width: usize) -> Vec<Self> {
        let room = width.saturating_sub(self.width()).max(8);
        self.hang(text.lines().flat_map(|line| Self::new(style, line).wrap(room)))
    }

    fn from_cells(cells: &[Cell]) -> Self {
        let mut line = Self::default();
        for cell in cells {
            line.push_cell(*cell);
        }
        line
    }

    fn cells(&self) -> impl Iterator<Item = Cell> {
        self.spans
            .iter()
            .flat_map(|span| span.text.chars().map(|character| Cell { style: span.style, character }))
    }

    fn push_cell(&mut self, cell: Cell) {
        self.push_printable(cell.style, cell.character.encode_utf8(&mut [0; 4]));
    }

    fn push_printable(&mut self, style: Style, text: &str) {
        match self.spans.last_mut() {
            Some(last) if last.style == style => last.text += text,
            _ if text.is_empty() => {}
            _ => self.spans.push(Span { style, text: text.into() }),
        }
    }
}

impl Cell {
    fn width(self) -> usize {
        columns(self.character)
    }

    fn is_space(self) -> bool {
        self.character == ' '
    }
}

fn width_of(cells: &[Cell]) -> usize {
    cells.iter().map(|cell| cell.width()).sum()
}

fn trim_end(cells: &[Cell]) -> &[Cell] {
    let end = cells.iter().rposition(|cell| !cell.is_space()).map_or(0, |last| last + 1);
    &cells[..end]
}

/// Chinese and Japanese may break after any character, but not before their closing punctuation.
fn may_break(before: char, after: char) -> bool {
    let belongs_to_before = after == ' ' || columns(after) == 0 || "、。，！？：；）」』".contains(after);
    !belongs_to_before && (before == ' ' || columns(before) == 2)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fuzz;

    fn wrapped(text: &str, width: usize) -> String {
        paint(&Line::new(PLAIN, text).wrap(width), false)
    }

    #[test]
    fn wrapping_breaks_at_spaces_and_counts_wide_characters_twice() {
        assert_eq!(wrapped("one two three", 7), "one two\nthree\n");
        assert_eq!(wrapped("日本語です。はい", 6), "日本語\nです。\nはい\n");
        assert_eq!(wrapped("see https://example.com/a/b now", 10), "see\nhttps://example.com/a/b\nnow\n");
    }

    #[test]
    fn cutting_and_folding_never_pass_the_width() {
        let line = Line::new(PLAIN, "a日本b🦀語cd");
        for width in 2..14 {
            assert!(line.clone().cut(width).width() <= width);
            assert!(line.fold(width).iter().all(|row| row.width() <= width));
            assert_eq!(paint(&line.fold(width), false).replace('\n', ""), "a日本b🦀語cd");
        }
    }

    #[test]
    fn folding_tells_a_break_at_a_space_from_one_in_a_word() {
        let folded = |text| paint(&Line::new(PLAIN, text).fold(10), false);
        assert_eq!(folded("rm -rf / tmp"), "rm -rf /\n tmp\n");
        assert_eq!(folded("rm /var/tmp/x"), "rm /var/tm\np/x\n");
    }

    #[test]
    fn a_line_cannot_hold_an_escape_sequence() {
        assert_eq!(Line::new(PLAIN, "a\x1b[2J\r\x07\u{9b}b\nc").paint(true), "ab c");
    }

    #[test]
    fn wrapping_and_folding_lose_nothing_of_any_line() {
        fuzz::check(&["word", "日本", "。", "\u{301}", "\u{fe0f}", "\t", "\x1b[1m"], |text| {
            let line = Line::new(PLAIN, text);
            let joined = |rows: Vec<Line>| rows.iter().map(Line::text).collect::<String>();
            assert_eq!(joined(line.fold(9)), line.text());
            assert_eq!(joined(line.wrap(9)).replace(' ', ""), line.text().replace(' ', ""));
        });
    }
}
