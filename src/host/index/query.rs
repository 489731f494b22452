//! What an exact query asks for, and which lines of a text answer it. A query has no syntax.

use anyhow::Result;

use super::checked_query;
use super::words::{Split, lower_into};
use crate::base::{keywords, text};

const MAX_WORDS: usize = 64;
const MAX_LINES: usize = 9;
const SNIPPET_CHARS: usize = 240;
/// How much of a long line is shown before the match.
const SNIPPET_LEAD_BYTES: usize = 80;
/// Git abbreviates a hash to no fewer.
const MIN_HASH_DIGITS: usize = 7;

pub struct Query {
    /// The query as it was typed, without any quotes around it.
    literal: String,
    /// Each piece of the query between spaces. The terms of one must stand side by side in the text.
    pub(super) words: Vec<TermRuns>,
    /// All of the words in a row.
    pub(super) phrase: TermRuns,
}

/// One piece of text as a run of terms, for each way of splitting it.
pub(super) struct TermRuns {
    whole: Vec<String>,
    words: Vec<String>,
    around_digits: Vec<String>,
}

/// Where a text answers a query best.
pub struct BestLines {
    /// The numbers of the lines that are equally good, in order. There is at least one.
    pub lines: Vec<usize>,
    /// A part of the first of them.
    pub snippet: String,
}

impl Query {
    pub fn new(query: &str) -> Result<Self> {
        let query = keywords::composed(checked_query(query)?);
        let literal = match query.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(inner) if !inner.trim().is_empty() => inner,
            _ => &*query,
        };
        let words = literal.split_whitespace().map(TermRuns::of).filter(|word| !word.words.is_empty());
        Ok(Self {
            literal: literal.into(),
            words: words.take(MAX_WORDS).collect(),
            phrase: TermRuns::of(literal),
        })
    }

    /// Whether `text` holds the query as typed. Case counts only if the query has capitals.
    pub(super) fn is_spelled_in(&self, text: &str) -> bool {
        text.contains(&self.literal) || text.to_lowercase().contains(&self.literal)
    }

    /// The lines that hold the most of the query.
    pub(super) fn best_lines(&self, text: &str) -> BestLines {
        let mut best_score = 0;
        let mut best_line = "";
        let mut numbers = Vec::new();
        let mut lowered = String::new();
        for (line, number) in text.lines().zip(1..) {
            lower_into(&mut lowered, line);
            // Once the list is full, a line that only equals the best is of no use.
            let needed = if numbers.len() == MAX_LINES { best_score + 1 } else { best_score.max(1) };
            let Some(score) = self.score_if_at_least(needed, line, &lowered) else { continue };
            if score > best_score {
                best_score = score;
                best_line = line;
                numbers.clear();
            }
            numbers.push(number);
        }
        if numbers.is_empty() {
            // The document matched by its name alone, so show how it begins.
            let first = text.lines().zip(1..).find(|(line, _)| !line.trim().is_empty());
            let (line, number) = first.unwrap_or(("", 1));
            return BestLines { lines: vec![number], snippet: self.snippet(line) };
        }
        BestLines { lines: numbers, snippet: self.snippet(best_line) }
    }

    /// A point for each word in the line, and one more if it has the whole query as typed.
    fn score_if_at_least(&self, needed: usize, line: &str, lowered: &str) -> Option<usize> {
        let spelling_bonus = usize::from(line.contains(&self.literal) || lowered.contains(&self.literal));
        let candidates = || self.words.iter().filter(|word| word.may_be_in(lowered));
        // Cutting a line into terms is the slow part, and most lines cannot reach the score.
        if candidates().count() + spelling_bonus < needed {
            return None;
        }
        let terms = TermRuns::of(line);
        let found = candidates().filter(|word| word.is_in(&terms)).count();
        let score = if found == self.words.len() { found + spelling_bonus } else { found };
        (score >= needed).then_some(score)
    }

    fn snippet(&self, line: &str) -> String {
        // Only ASCII is lowered, so that an offset in one is an offset in the other.
        let lowered = line.to_ascii_lowercase();
        let match_at = line
            .find(&self.literal)
            .or_else(|| lowered.find(&self.literal))
            .or_else(|| self.words.iter().find_map(|word| lowered.find(&word.words[0])))
            .unwrap_or(0);
        let start = line.floor_char_boundary(match_at.saturating_sub(SNIPPET_LEAD_BYTES));
        if start == 0 || line.len() <= SNIPPET_CHARS {
            return text::one_line(line, SNIPPET_CHARS);
        }
        format!("…{}", text::one_line(&line[start..], SNIPPET_CHARS))
    }
}

impl TermRuns {
    fn of(text: &str) -> Self {
        Self {
            whole: Split::Whole.terms(text),
            words: Split::Words.terms(text),
            around_digits: Split::AroundDigits.terms(text),
        }
    }

    /// The text, if it looks like the start of a hash.
    pub fn short_hash(&self) -> Option<&str> {
        let [term] = &self.whole[..] else { return None };
        let is_hex = term.len() >= MIN_HASH_DIGITS && term.bytes().all(|byte| byte.is_ascii_hexdigit());
        // Without a digit it is more likely a word, such as `defaced`.
        let has_digit = term.bytes().any(|byte| byte.is_ascii_digit());
        (is_hex && has_digit).then_some(term)
    }

    /// The runs of terms that count as this text, each with the split of a document to look for it in.
    pub fn spellings(&self) -> Vec<(Split, &[String])> {
        let mut spellings: Vec<_> = Split::ALL.into_iter().map(|split| (split, self.run(split))).collect();
        if self.whole != self.words {
            // This finds `GitHub` in `github_token`, where it is one word of several.
            spellings.push((Split::Words, &self.whole));
        }
        spellings
    }

    fn run(&self, split: Split) -> &[String] {
        match split {
            Split::Whole => &self.whole,
            Split::Words => &self.words,
            Split::AroundDigits => &self.around_digits,
        }
    }

    /// A quick test that is never wrong when it says no.
    fn may_be_in(&self, lowered_line: &str) -> bool {
        let has_all = |terms: &[String]| terms.iter().all(|term| lowered_line.contains(term));
        has_all(&self.words) || (self.around_digits != self.words && has_all(&self.around_digits))
    }

    fn is_in(&self, line: &Self) -> bool {
        if let Some(hash) = self.short_hash()
            && line.words.iter().any(|term| term.starts_with(hash))
        {
            return true;
        }
        self.spellings()
            .into_iter()
            .any(|(split, run)| line.run(split).windows(run.len()).any(|window| window == run))
    }
}
