//! Cuts text into the terms of the index. Tantivy's own tokenizer drops long hashes, and knows
//! neither camel case nor scripts written without spaces.

use std::ops::Range;

use tantivy::tokenizer::{Token, TokenStream, Tokenizer};

use crate::base::text;

const MAX_TERM_BYTES: usize = 256;

/// A way to cut an identifier into terms. No one way suits every query, so text is indexed in each.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Split {
    /// `get_OAuth2Token` is one term.
    Whole,
    /// At underscores, and at each capital that starts a word: `get`, `o`, `auth2`, `token`.
    Words,
    /// At underscores, around digits, and where lower case gives way to upper: `get`, `oauth`, `2`,
    /// `token`. This is what finds `1.2.3` in `v1.2.3`.
    AroundDigits,
}

pub struct Terms<'a> {
    split: Split,
    text: &'a str,
    token: Token,
}

impl Split {
    pub const ALL: [Self; 3] = [Self::Whole, Self::Words, Self::AroundDigits];

    pub fn name(self) -> &'static str {
        match self {
            Self::Whole => "whole",
            Self::Words => "words",
            Self::AroundDigits => "around_digits",
        }
    }

    pub fn terms(self, text: &str) -> Vec<String> {
        let mut terms = Vec::new();
        self.stream(text).process(&mut |token| terms.push(token.text.clone()));
        terms
    }

    fn stream(self, text: &str) -> Terms<'_> {
        Terms { split: self, text, token: Token::default() }
    }

    /// Where the first term at or after `from` lies.
    fn next_term(self, text: &str, from: usize) -> Option<Range<usize>> {
        let start = from + text[from..].find(|character| self.is_in_a_term(character))?;
        let mut characters = text[start..].char_indices();
        let (_, mut previous) = characters.next()?;
        for (offset, current) in characters {
            let end = start + offset;
            if !self.is_in_a_term(current) || self.cuts_between(previous, current, &text[end..]) {
                return Some(start..end);
            }
            previous = current;
        }
        Some(start..text.len())
    }

    fn is_in_a_term(self, character: char) -> bool {
        character.is_alphanumeric() || (character == '_' && self == Self::Whole)
    }

    /// `rest` is the text from `current` on.
    fn cuts_between(self, previous: char, current: char, rest: &str) -> bool {
        if is_a_term_by_itself(previous) || is_a_term_by_itself(current) {
            return true;
        }
        match self {
            Self::Whole => false,
            Self::Words => current.is_uppercase() && (previous.is_lowercase() || starts_a_word(rest)),
            Self::AroundDigits => {
                previous.is_ascii_digit() != current.is_ascii_digit()
                    || (previous.is_lowercase() && current.is_uppercase())
            }
        }
    }
}

/// Whether `Split::AroundDigits` can find a term in `line` that `Split::Words` does not. Most lines
/// have none, and are spared the cost of being indexed a third time.
pub fn needs_split_around_digits(line: &str) -> bool {
    let bytes = line.as_bytes();
    let has_digit_beside_letter = bytes.windows(2).any(|pair| {
        (pair[0].is_ascii_digit() && pair[1].is_ascii_alphabetic())
            || (pair[0].is_ascii_alphabetic() && pair[1].is_ascii_digit())
    });
    has_digit_beside_letter
        || bytes.windows(3).any(|letters| matches!(letters, [b'A'..=b'Z', b'A'..=b'Z', b'a'..=b'z']))
}

/// Whether the capital at the start of `text` opens a word, like the `S` of `HTTPServer`. The `L` of
/// `URLs` and the `P` of `IPv6` do not: they end an acronym.
fn starts_a_word(text: &str) -> bool {
    match text.as_bytes() {
        // `As` and `Is` are words, as in `URLIsValid`. So is `User`, although its second letter is an `s`.
        [b'A' | b'I', b's', b'A'..=b'Z', ..] | [_, b's', b'a'..=b'z', ..] => true,
        [_, b's', ..] | [_, b'v', b'0'..=b'9', ..] => false,
        _ => text.chars().nth(1).is_some_and(char::is_lowercase),
    }
}

/// Puts `text` into `lowered` in lower case. Unlike `str::to_lowercase`, it gives a Greek sigma the
/// same form at the end of a word as inside one, so a part of a word still matches the whole.
pub fn lower_into(lowered: &mut String, text: &str) {
    lowered.clear();
    if text.is_ascii() {
        lowered.push_str(text);
        lowered.make_ascii_lowercase();
        return;
    }
    for letter in text.chars().flat_map(char::to_lowercase) {
        lowered.push(if letter == 'ς' { 'σ' } else { letter });
    }
}

/// Thai, Lao, Burmese, Khmer, Chinese, Japanese and Korean do not put spaces between all their words.
/// With each character a term, a phrase query finds any run of them.
fn is_a_term_by_itself(character: char) -> bool {
    matches!(
        u32::from(character),
        0x0E00..=0x0EFF
            | 0x1000..=0x109F
            | 0x1780..=0x17FF
            | 0x2E80..=0x9FFF
            | 0xAC00..=0xD7AF
            | 0xF900..=0xFAFF
            | 0xFF66..=0xFF9F
            | 0x20000..=0x3FFFF
    )
}

impl Tokenizer for Split {
    type TokenStream<'a> = Terms<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> Terms<'a> {
        self.stream(text)
    }
}

impl TokenStream for Terms<'_> {
    fn advance(&mut self) -> bool {
        let Some(span) = self.split.next_term(self.text, self.token.offset_to) else {
            return false;
        };
        self.token.offset_from = span.start;
        self.token.offset_to = span.end;
        // Tantivy starts a token at `usize::MAX`, so that the first position is 0.
        self.token.position = self.token.position.wrapping_add(1);
        lower_into(&mut self.token.text, text::head(&self.text[span], MAX_TERM_BYTES));
        true
    }

    fn token(&self) -> &Token {
        &self.token
    }

    fn token_mut(&mut self) -> &mut Token {
        &mut self.token
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_are_kept_whole_and_cut_into_words() {
        for (text, whole, parts) in [
            ("parse_hostAlias()", "parse_hostalias", "parse host alias"),
            ("HTTPServer::utf8Decode", "httpserver utf8decode", "http server utf8 decode"),
            ("getURLs IPv6Route", "geturls ipv6route", "get urls ipv6 route"),
            ("URLIsValid DBUser", "urlisvalid dbuser", "url is valid db user"),
            ("0A1B2C 0a1b2c", "0a1b2c 0a1b2c", "0a1b2c 0a1b2c"),
            ("ΟΔΟΣ οδος", "οδοσ οδοσ", "οδοσ οδοσ"),
            ("TLS証明書v2", "tls 証 明 書 v2", "tls 証 明 書 v2"),
            ("-> 🦀", "", ""),
        ] {
            assert_eq!(Split::Whole.terms(text).join(" "), whole);
            assert_eq!(Split::Words.terms(text).join(" "), parts);
        }
    }
}
