//! Cuts text into the terms of the index. Tantivy's own tokenizer drops long hashes, and knows
//! neither camel case nor scripts written without spaces.

use std::ops::Range;

use tantivy::tokenizer::{Token, TokenStream, Tokenizer};

use crate::base::text;

const MAX_TERM_BYTES: usize = 256;

/// Text is indexed at both grains.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Grain {
    /// `parse_hostAlias` is one term.
    Whole,
    /// `parse_hostAlias` is three.
    Parts,
}

pub struct Terms<'a> {
    grain: Grain,
    text: &'a str,
    token: Token,
}

impl Grain {
    pub fn terms(self, text: &str) -> Vec<String> {
        let mut terms = Vec::new();
        self.stream(text).process(&mut |token| terms.push(token.text.clone()));
        terms
    }

    fn stream(self, text: &str) -> Terms<'_> {
        Terms { grain: self, text, token: Token::default() }
    }

    /// The first term at or after `from`.
    fn span(self, text: &str, from: usize) -> Option<Range<usize>> {
        let belongs = |c: char| c.is_alphanumeric() || (c == '_' && self == Self::Whole);
        let start = from + text[from..].find(belongs)?;
        let mut rest = text[start..].char_indices();
        let (_, mut previous) = rest.next()?;
        for (offset, current) in rest {
            let hump = self == Self::Parts
                && current.is_uppercase()
                && (previous.is_lowercase() || begins_a_word(&text[start + offset..]));
            if hump || !belongs(current) || stands_alone(previous) || stands_alone(current) {
                return Some(start..start + offset);
            }
            previous = current;
        }
        Some(start..text.len())
    }
}

/// Whether the capital that `text` begins with opens a word, as in `HTTP|Server`, or ends an acronym, as
/// in `URLs` and `IPv6`.
fn begins_a_word(text: &str) -> bool {
    match text.as_bytes() {
        [b'A' | b'I', b's', b'A'..=b'Z', ..] | [_, b's', b'a'..=b'z', ..] => true,
        [_, b's', ..] | [_, b'v', b'0'..=b'9', ..] => false,
        _ => text.chars().nth(1).is_some_and(char::is_lowercase),
    }
}

/// Lower case, letter by letter, so that a word folds the same wherever it stands.
pub fn fold_into(folded: &mut String, text: &str) {
    folded.clear();
    if text.is_ascii() {
        folded.push_str(text);
        folded.make_ascii_lowercase();
    } else {
        folded.extend(text.chars().flat_map(char::to_lowercase).map(|c| if c == 'ς' { 'σ' } else { c }));
    }
}

/// Thai, Lao, Burmese, Khmer, Chinese, Japanese and Korean. Each character is a term, so a phrase
/// finds any run of them.
fn stands_alone(character: char) -> bool {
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

impl Tokenizer for Grain {
    type TokenStream<'a> = Terms<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> Terms<'a> {
        self.stream(text)
    }
}

impl TokenStream for Terms<'_> {
    fn advance(&mut self) -> bool {
        let Some(span) = self.grain.span(self.text, self.token.offset_to) else {
            return false;
        };
        (self.token.offset_from, self.token.offset_to) = (span.start, span.end);
        self.token.position = self.token.position.wrapping_add(1);
        fold_into(&mut self.token.text, text::head(&self.text[span], MAX_TERM_BYTES));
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
    fn identifiers_are_cut_at_both_grains() {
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
            assert_eq!(Grain::Whole.terms(text).join(" "), whole);
            assert_eq!(Grain::Parts.terms(text).join(" "), parts);
        }
    }
}
