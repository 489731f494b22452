//! Colours source code by its words: keywords, strings, numbers, comments and the names of functions.
//!
//! It reads a small table of languages and no grammars, so nothing has to be loaded at start-up. A
//! construct that it misreads, such as a regex literal, costs only the colours of that line.

use anstyle::Style;

use super::Line;
use super::languages::{self, Language};
use super::style::{COMMENT, FUNCTION, KEYWORD, NUMBER, STRING};

/// Colours consecutive lines of one file.
#[derive(Clone, Copy, Default)]
pub struct Highlighter {
    language: Option<&'static Language>,
    /// The end mark and the style of a comment or string that an earlier line left open.
    open: Option<(&'static str, Style)>,
}

impl Highlighter {
    /// For the info string of a code fence, such as `python` or `rust,ignore`.
    pub fn for_fence(info: &str) -> Self {
        let name = info.split([' ', ',', '{', ':']).next().unwrap_or_default();
        Self { language: languages::find(name), open: None }
    }

    pub fn for_path(path: &str) -> Self {
        let extension_or_name = path.trim_end_matches('"').rsplit(['/', '.']).next().unwrap_or_default();
        Self { language: languages::find(extension_or_name), open: None }
    }

    pub fn knows_language(&self) -> bool {
        self.language.is_some()
    }

    /// `code` in colour. What has no colour of its own gets `base`.
    pub fn line(&mut self, code: &str, base: Style) -> Line {
        let Some(language) = self.language else { return Line::new(base, code) };
        let mut line = Line::default();
        let mut start = 0;
        while start < code.len() {
            let (length, style) = self.token(language, &code[..start], &code[start..]);
            line.push(style.unwrap_or(base), &code[start..start + length]);
            start += length;
        }
        line
    }

    /// The length and the style of the token that `rest` begins with.
    fn token(&mut self, language: &Language, before: &str, rest: &str) -> (usize, Option<Style>) {
        if let Some((end_mark, style)) = self.open.take() {
            return self.until(end_mark, style, rest, 0);
        }
        if let Some(&(start_mark, end_mark)) =
            language.block_comments.iter().find(|marks| rest.starts_with(marks.0))
        {
            return self.until(end_mark, COMMENT, rest, start_mark.len());
        }
        if let Some(&mark) = language.long_strings.iter().find(|mark| rest.starts_with(**mark)) {
            return self.until(mark, STRING, rest, mark.len());
        }
        // A `#` within a word, as in `$#` or a URL, opens no comment.
        let is_word_start = before.chars().next_back().is_none_or(char::is_whitespace);
        let opens_comment = |mark: &&str| rest.starts_with(*mark) && (is_word_start || *mark != "#");
        if language.line_comments.iter().any(opens_comment) {
            return (rest.len(), Some(COMMENT));
        }
        if let Some(length) = string_length(language, rest) {
            return (length, Some(STRING));
        }
        let word =
            &rest[..rest.find(|mark: char| !mark.is_alphanumeric() && mark != '_').unwrap_or(rest.len())];
        if word.is_empty() {
            return (rest.ceil_char_boundary(1), None);
        }
        let style = if word.starts_with(|first: char| first.is_ascii_digit()) {
            Some(NUMBER)
        } else if language.has_keyword(word) && !before.ends_with(['.', '-', '/']) {
            Some(KEYWORD)
        } else if rest[word.len()..].starts_with('(') {
            Some(FUNCTION)
        } else {
            None
        };
        (word.len(), style)
    }

    /// A token that runs from `skipped` bytes into `rest` up to `end_mark`, on this line or a later one.
    fn until(
        &mut self,
        end_mark: &'static str,
        style: Style,
        rest: &str,
        skipped: usize,
    ) -> (usize, Option<Style>) {
        match rest[skipped..].find(end_mark) {
            Some(end) => (skipped + end + end_mark.len(), Some(style)),
            None => {
                self.open = Some((end_mark, style));
                (rest.len(), Some(style))
            }
        }
    }
}

/// The length of the string that `rest` begins with, if it ends on this line.
fn string_length(language: &Language, rest: &str) -> Option<usize> {
    let mut characters = rest.char_indices();
    let (_, quote) = characters.next().filter(|(_, first)| matches!(first, '"' | '\''))?;
    // Where single quotes hold one character, a longer run is something else, such as two Rust lifetimes.
    let holds_one = quote == '\'' && !language.has_single_quoted_strings && !rest[1..].starts_with('\\');
    while let Some((index, character)) = characters.next() {
        if character == quote {
            return Some(index + 1);
        } else if holds_one && index > 1 {
            return None;
        } else if character == '\\' {
            characters.next();
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::super::style::PLAIN;
    use super::*;

    #[test]
    fn colouring_changes_no_text() {
        let pieces =
            ["\"", "'", "\\", "/*", "*/", "//", "#", "\"\"\"", "`", "fn", " ", "é", "9", "(", "<!--"];
        for seed in crate::base::seeds(2000) {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut highlighter =
                Highlighter::for_fence(["rust", "py", "js", "sh", "html"][random.usize(..5)]);
            for _ in 0..3 {
                let code: String = (0..8).filter_map(|_| random.choice(pieces)).collect();
                assert_eq!(highlighter.line(&code, PLAIN).paint(false), code);
            }
        }
    }
}
