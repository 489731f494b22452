//! One line of styled text. All foreign text reaches the screen through here, and loses its escape
//! sequences and control characters on the way in.

use std::fmt::Write;

use anstyle::Style;
use unicode_width::UnicodeWidthChar;

use super::style::PLAIN;
use crate::base::text;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Line(Vec<(Style, String)>);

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
        let text = match text.contains(char::is_control) {
            true => text::plain(text).replace('\t', "    ").replace('\n', " "),
            false => text.to_owned(),
        };
        match self.0.last_mut() {
            Some((last, span)) if *last == style => span.push_str(&text),
            _ if text.is_empty() => {}
            _ => self.0.push((style, text)),
        }
    }

    pub fn then(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    pub fn spaces(count: usize) -> Self {
        Self::new(PLAIN, &" ".repeat(count))
    }

    pub fn width(&self) -> usize {
        self.cells().map(|(_, character)| columns(character)).sum()
    }

    pub fn is_blank(&self) -> bool {
        self.cells().all(|(_, character)| character == ' ')
    }

    pub fn paint(&self, color: bool) -> String {
        let mut painted = String::new();
        for (style, span) in self.0.iter().filter(|_| !self.is_blank()) {
            let style = if color { *style } else { PLAIN };
            let _ = write!(painted, "{style}{span}{style:#}");
        }
        painted
    }

    /// As much as fits in `width`, with an ellipsis for the rest.
    pub fn cut(self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }
        let mut used = 0;
        let fitting = self.cells().take_while(|(_, character)| {
            used += columns(*character);
            used < width
        });
        let kept: Self = fitting.collect();
        let style = kept.0.last().map_or(PLAIN, |(style, _)| *style);
        kept.with(style, "…")
    }

    /// Rows of at most `width` that lose nothing. A row ends before a space where it can, so that
    /// the space stays in sight at the start of the next.
    pub fn fold(&self, width: usize) -> Vec<Self> {
        let (mut rows, mut row, mut used) = (Vec::new(), Vec::<(Style, char)>::new(), 0);
        for cell in self.cells() {
            if used > 0 && used + columns(cell.1) > width {
                let space = row.iter().rposition(|cell| cell.1 == ' ').filter(|&space| space > row.len() / 2);
                rows.push(row.drain(..space.filter(|_| cell.1 != ' ').unwrap_or(row.len())).collect());
                used = row.iter().map(|cell| columns(cell.1)).sum();
            }
            used += columns(cell.1);
            row.push(cell);
        }
        rows.push(row.into_iter().collect());
        rows
    }

    /// Rows broken at spaces and after wide characters. A word longer than `width` stays whole, so
    /// that a URL or a path can still be clicked and copied.
    pub fn wrap(&self, width: usize) -> Vec<Self> {
        let cells: Vec<_> = self.cells().collect();
        let finished = |row: &[(Style, char)]| {
            let end = row.iter().rposition(|cell| cell.1 != ' ').map_or(0, |last| last + 1);
            row[..end].iter().copied().collect()
        };
        let (mut rows, mut start, mut end, mut used) = (Vec::new(), 0, 0, 0);
        for word in cells.chunk_by(|before, after| !may_break(before.1, after.1)) {
            let whole: usize = word.iter().map(|cell| columns(cell.1)).sum();
            let spaces = word.iter().rev().take_while(|cell| cell.1 == ' ').count();
            if used > 0 && used + whole - spaces > width {
                rows.push(finished(&cells[start..end]));
                (start, used) = (end, 0);
            }
            used += whole;
            end += word.len();
        }
        rows.push(finished(&cells[start..]));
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

    fn cells(&self) -> impl Iterator<Item = (Style, char)> {
        self.0.iter().flat_map(|(style, span)| span.chars().map(|character| (*style, character)))
    }
}

impl FromIterator<(Style, char)> for Line {
    fn from_iter<I: IntoIterator<Item = (Style, char)>>(cells: I) -> Self {
        let mut line = Self::default();
        for (style, character) in cells {
            match line.0.last_mut() {
                Some((last, span)) if *last == style => span.push(character),
                _ => line.0.push((style, character.into())),
            }
        }
        line
    }
}

fn may_break(before: char, after: char) -> bool {
    let clings = after == ' ' || columns(after) == 0 || "、。，！？：；）」』".contains(after);
    !clings && (before == ' ' || columns(before) == 2)
}

#[cfg(test)]
mod tests {
    use super::*;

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
}
