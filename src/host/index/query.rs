//! What an exact query asks for, and which lines of a text answer it. A query has no syntax.

use anyhow::Result;

use super::checked_query;
use super::words::{Grain, fold_into};
use crate::base::text;

const MAX_WORDS: usize = 64;
const MAX_LINES: usize = 9;
const SNIPPET_CHARS: usize = 240;
const SNIPPET_LEAD_BYTES: usize = 80;

pub struct Query {
    literal: String,
    pub(super) words: Vec<Word>,
    /// All of the words in a row.
    pub(super) phrase: Word,
}

/// A piece of the query between spaces. Its terms must stand side by side in the text.
pub(super) struct Word {
    pub whole: Vec<String>,
    pub parts: Vec<String>,
}

/// Where a text answers a query best.
pub struct Place {
    /// Never empty; equally good lines, in order.
    pub lines: Vec<usize>,
    /// From the first of them.
    pub snippet: String,
}

impl Query {
    pub fn new(query: &str) -> Result<Self> {
        let query = checked_query(query)?;
        let unquoted = query.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        let literal = unquoted.filter(|inner| !inner.trim().is_empty()).unwrap_or(query);
        let words = literal.split_whitespace().map(Word::new).filter(|word| !word.parts.is_empty());
        Ok(Self {
            literal: literal.into(),
            words: words.take(MAX_WORDS).collect(),
            phrase: Word::new(literal),
        })
    }

    /// Whether `text` holds the query as typed. Case counts only if the query has capitals.
    pub(super) fn is_spelled_in(&self, text: &str) -> bool {
        text.contains(&self.literal) || text.to_lowercase().contains(&self.literal)
    }

    /// The lines with the most of the query, or the first line of a text that matched by name alone.
    pub(super) fn place(&self, text: &str) -> Place {
        let (mut best, mut lines, mut shown) = (0, Vec::new(), "");
        let mut folded = String::new();
        for (line, number) in text.lines().zip(1..) {
            fold_into(&mut folded, line);
            let spelled = usize::from(line.contains(&self.literal) || folded.contains(&self.literal));
            let likely = || self.words.iter().filter(|word| word.may_be_in(&folded));
            let needed = if lines.len() == MAX_LINES { best + 1 } else { best.max(1) };
            // Cutting a line into terms is the slow part, and most lines cannot win.
            if likely().count() + spelled < needed {
                continue;
            }
            let terms = Word::new(line);
            let found = likely().filter(|word| word.is_in(&terms)).count();
            let score = if found == self.words.len() { found + spelled } else { found };
            if score > best {
                (best, lines, shown) = (score, vec![number], line);
            } else if score >= needed {
                lines.push(number);
            }
        }
        if lines.is_empty() {
            let (line, number) =
                text.lines().zip(1..).find(|(line, _)| !line.trim().is_empty()).unwrap_or(("", 1));
            (lines, shown) = (vec![number], line);
        }
        Place { lines, snippet: self.snippet(shown) }
    }

    fn snippet(&self, line: &str) -> String {
        let lowered = line.to_ascii_lowercase();
        let first_term = || self.words.iter().find_map(|word| lowered.find(&word.parts[0]));
        let at = line.find(&self.literal).or_else(|| lowered.find(&self.literal)).or_else(first_term);
        let start = line.floor_char_boundary(at.unwrap_or(0).saturating_sub(SNIPPET_LEAD_BYTES));
        if start == 0 || line.len() <= SNIPPET_CHARS {
            return text::one_line(line, SNIPPET_CHARS);
        }
        format!("…{}", text::one_line(&line[start..], SNIPPET_CHARS))
    }
}

impl Word {
    fn new(text: &str) -> Self {
        Self { whole: Grain::Whole.terms(text), parts: Grain::Parts.terms(text) }
    }

    /// The start of a hash, as git abbreviates one.
    pub fn short_hash(&self) -> Option<&str> {
        let [term] = &self.whole[..] else { return None };
        let is_hex = term.len() >= 7 && term.bytes().all(|byte| byte.is_ascii_hexdigit());
        (is_hex && term.bytes().any(|byte| byte.is_ascii_digit())).then_some(term)
    }

    /// The runs of terms that count as this word, each with the grain of text to look in. `GitHub`
    /// is found in `git_hub`, `github` and `github_token`.
    pub fn spellings(&self) -> impl Iterator<Item = (Grain, &[String])> {
        let joined = (self.whole != self.parts).then_some((Grain::Parts, &self.whole[..]));
        [(Grain::Parts, &self.parts[..]), (Grain::Whole, &self.whole[..])].into_iter().chain(joined)
    }

    fn may_be_in(&self, folded: &str) -> bool {
        self.parts.iter().all(|part| folded.contains(part))
    }

    fn is_in(&self, line: &Self) -> bool {
        let begins_a_term = |hash| line.parts.iter().any(|term| term.starts_with(hash));
        self.short_hash().is_some_and(begins_a_term)
            || self.spellings().any(|(grain, run)| {
                let terms = if grain == Grain::Whole { &line.whole } else { &line.parts };
                terms.windows(run.len()).any(|window| window == run)
            })
    }
}
