//! Finds secrets in one pass: a search for many fixed clues at once, and a closer look at each hit.

use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, Input, MatchKind};

use super::key_blocks::KeyBlocks;
use super::shapes;
use super::variables::Secret;

/// The shortest piece of a secret that is masked. It is longer than the mask, so a mask is never masked.
const PIECE_BYTES: usize = 21;

pub struct Scanner {
    searcher: AhoCorasick,
    /// What each of the searcher's patterns means.
    clues: Vec<Clue>,
    finds_key_blocks: bool,
}

enum Clue {
    Secret,
    /// The secret follows this many bytes of context.
    SecretAfter(usize),
    /// The start of this secret, whose end may have been cut off with a long line.
    StartOf(String),
    /// The end of this secret, whose start may have been cut off.
    EndOf(String),
    /// The prefix of a token that has at least this many more bytes.
    TokenPrefix(usize),
    SecretName,
    Url,
}

/// The patterns to search for, with their meanings.
type Patterns = Vec<(String, Clue)>;

impl Scanner {
    pub fn for_keys(keys: &[String]) -> Self {
        Self::new(keys.iter().flat_map(|key| patterns_of(key)).collect(), false)
    }

    pub fn for_all(keys: &[String], secrets: &[Secret]) -> Self {
        let mut patterns: Patterns = keys.iter().flat_map(|key| patterns_of(key)).collect();
        for secret in secrets {
            match secret {
                Secret::Distinctive(value) if keys.contains(value) => {}
                Secret::Distinctive(value) => patterns.extend(patterns_of(value)),
                Secret::InContext { before, value } => {
                    patterns.push((format!("{before}{value}"), Clue::SecretAfter(before.len())));
                }
            }
        }
        patterns.extend(shapes::TOKENS.map(|(prefix, least)| (prefix.into(), Clue::TokenPrefix(least))));
        patterns.extend(shapes::NAME_CLUES.map(|part| (part.into(), Clue::SecretName)));
        patterns.push((shapes::URL_CLUE.into(), Clue::Url));
        Self::new(patterns, true)
    }

    fn new(patterns: Patterns, finds_key_blocks: bool) -> Self {
        let (texts, clues): (Vec<_>, Vec<_>) = patterns.into_iter().unzip();
        // The DFA that would be chosen takes a millisecond to build, and the prefilter does most of the work.
        let searcher = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .kind(Some(aho_corasick::AhoCorasickKind::ContiguousNFA))
            .build(texts)
            .expect("a few megabytes of patterns are within the searcher's limits");
        Self { searcher, clues, finds_key_blocks }
    }

    /// The places of the secrets in `text`, in no order. They may overlap.
    pub fn find(&self, text: &[u8], key_blocks: &mut KeyBlocks) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        if self.finds_key_blocks {
            key_blocks.find(text, &mut found);
        }
        let mut from = 0;
        while let Some(hit) = self.searcher.find(Input::new(text).range(from..)) {
            found.extend(self.clues[hit.pattern().as_usize()].secret_at(text, hit.range()));
            // Another secret may begin within this clue.
            from = hit.start() + 1;
        }
        found
    }
}

impl Clue {
    fn secret_at(&self, text: &[u8], hit: Range<usize>) -> Option<Range<usize>> {
        match self {
            Self::Secret => Some(hit),
            Self::SecretAfter(context) => Some(hit.start + context..hit.end),
            Self::StartOf(secret) => {
                let pairs = text[hit.start..].iter().zip(secret.as_bytes());
                Some(hit.start..hit.start + pairs.take_while(|(one, other)| one == other).count())
            }
            Self::EndOf(secret) => {
                let pairs = text[..hit.end].iter().rev().zip(secret.as_bytes().iter().rev());
                Some(hit.end - pairs.take_while(|(one, other)| one == other).count()..hit.end)
            }
            Self::TokenPrefix(least) => shapes::token(text, hit, *least),
            Self::SecretName => shapes::assigned_value(text, hit.start),
            Self::Url => shapes::url_password(text, hit.end),
        }
    }
}

/// A long random secret is also known by either of its ends.
fn patterns_of(secret: &str) -> Patterns {
    // Pieces of a key such as `sk-000…` are ordinary text.
    let looks_random = BTreeSet::from_iter(secret.bytes()).len() >= 10;
    if secret.len() <= PIECE_BYTES || !secret.bytes().all(|byte| byte.is_ascii_graphic()) || !looks_random {
        return vec![(secret.into(), Clue::Secret)];
    }
    // Less than a third gives nothing away, and may be a prefix that many keys share.
    let piece = (secret.len() / 3).max(PIECE_BYTES);
    vec![
        (secret.into(), Clue::Secret),
        (secret[..piece].into(), Clue::StartOf(secret.into())),
        (secret[secret.len() - piece..].into(), Clue::EndOf(secret.into())),
    ]
}
