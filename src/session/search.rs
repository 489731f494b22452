//! Finds words in saved sessions. It reads their logs, newest first, and keeps no index: a deleted
//! session leaves no trace, and a run that never searches pays nothing.

use std::cmp::Reverse;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::Value;

use super::past::{LIST, SEARCH};
use super::{CallPairs, Entry, Meta, Store};
use crate::base::keywords::{self, composed};
use crate::base::{Cancel, text};
use crate::model::message::{Message, NoteKind};

const MAX_TIME: Duration = Duration::from_secs(20);
const MAX_QUERY_BYTES: usize = 1000;
/// A set of the query's words is kept as the bits of a `u32`.
const MAX_WORDS: usize = 32;
const EXCERPTS: usize = 3;
const EXCERPT_BYTES: usize = 320;
const PASSAGES: usize = 5;
const PASSAGE_BYTES: usize = 4000;
/// How much is shown of the messages before and after a passage.
const NEIGHBOUR_BYTES: usize = 1500;

pub struct Query {
    /// In lower case, as are the words.
    phrase: String,
    words: Vec<String>,
}

#[derive(Default)]
pub struct Findings {
    /// Best first; of equals, newest first.
    pub sessions: Vec<FoundSession>,
    /// No session held every word, so these hold at least half.
    pub partial: bool,
    pub problems: Vec<String>,
}

pub struct FoundSession {
    pub meta: Meta,
    /// Best first.
    pub excerpts: Vec<(Rank, String)>,
    /// The words that occur anywhere in it.
    word_bits: u32,
}

/// How well one message answers the query. The fields count in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    word_count: u32,
    has_phrase: bool,
    is_conversation: bool,
}

/// A message, an attachment, or a call with its result.
struct Item {
    /// Who or what the text came from.
    source: String,
    text: String,
    /// Whether the user or the model said it.
    is_conversation: bool,
}

struct Hit {
    rank: Rank,
    word_bits: u32,
    /// Where the match is in the lower-case form of the text.
    lowered_offset: usize,
}

impl Query {
    pub fn new(query: &str) -> Result<Self> {
        ensure!(query.len() <= MAX_QUERY_BYTES, "the query is over {MAX_QUERY_BYTES} bytes; use a few words");
        let phrase = composed(query.trim().trim_matches('"').trim()).to_lowercase();
        ensure!(!phrase.is_empty(), "the query is empty; say what to look for");
        let words =
            phrase.split_whitespace().map(|word| word.trim_matches(['"', '\'', '`', ',', '.', '?', '!']));
        let words = words.filter(|word| !word.is_empty() && !keywords::is_common(word));
        let mut words: Vec<String> = words.take(MAX_WORDS).map(Into::into).collect();
        if words.is_empty() {
            words.push(phrase.clone());
        }
        Ok(Self { phrase, words })
    }

    /// Looks through `sessions`, which are newest first.
    pub fn run(&self, store: &Store, sessions: Vec<Meta>, limit: usize, cancel: &Cancel) -> Result<Findings> {
        let deadline = Instant::now() + MAX_TIME;
        let all_words = self.words.len() as u32;
        let best_possible = Rank { word_count: all_words, has_phrase: true, is_conversation: true };
        let mut findings = Findings::default();
        let mut perfect_matches = 0;
        for meta in sessions {
            // An older session could at best equal these, and would then come after them.
            if perfect_matches == limit {
                break;
            }
            if Instant::now() > deadline {
                findings
                    .problems
                    .push(format!("Time ran out: sessions up to {} were not read.", meta.when()));
                break;
            }
            match self.search(store, meta, cancel) {
                Ok(found) if found.word_count() * 2 < all_words => {}
                Ok(found) => {
                    if found.best_rank() == Some(best_possible) {
                        perfect_matches += 1;
                    }
                    findings.sessions.push(found);
                }
                Err(error) => findings.problems.push(format!("{error:#}")),
            }
            cancel.check()?;
        }
        findings.partial = findings.sessions.iter().all(|found| found.word_count() < all_words);
        if !findings.partial {
            findings.sessions.retain(|found| found.word_count() == all_words);
        }
        findings.sessions.sort_by_key(|found| Reverse((found.word_count(), found.best_rank())));
        findings.sessions.truncate(limit);
        Ok(findings)
    }

    /// The best hits of one session at length, each between the messages around it, in the order in
    /// which they were written. Also gives the number of all its hits.
    pub fn passages(&self, store: &Store, id: &str, cancel: &Cancel) -> Result<(Vec<String>, usize)> {
        // The log is read twice, so that it never has to be held whole.
        let mut hits = Vec::new();
        let mut position: usize = 0;
        visit_items(store, id, cancel, |item| {
            hits.extend(self.hit_in(&item).map(|hit| (position, hit)));
            position += 1;
        })?;
        let total = hits.len();
        hits.sort_by_key(|(position, hit)| Reverse((hit.rank, *position)));
        hits.truncate(PASSAGES);

        let mut passages = Vec::new();
        let mut position: usize = 0;
        let mut has_skipped = false;
        visit_items(store, id, cancel, |item| {
            let shown = if let Some((_, hit)) = hits.iter().find(|(at, _)| *at == position) {
                Some(with_cut_marks(&item.text, hit.window(&item.text, PASSAGE_BYTES)))
            } else if hits.iter().any(|(at, _)| at.abs_diff(position) == 1) {
                Some(text::clip(&item.text, NEIGHBOUR_BYTES).into_owned())
            } else {
                None
            };
            if let Some(shown) = &shown {
                let gap = if has_skipped { "[…]\n\n" } else { "" };
                passages.push(format!("{gap}{}:\n{}", item.source, text::fenced("", &text::plain(shown))));
            }
            has_skipped = shown.is_none();
            position += 1;
        })?;
        cancel.check()?;
        Ok((passages, total))
    }

    fn search(&self, store: &Store, meta: Meta, cancel: &Cancel) -> Result<FoundSession> {
        let id = meta.id.clone();
        let title = Item::new("title", &meta.title, true);
        let mut found = FoundSession { meta, excerpts: Vec::new(), word_bits: 0 };
        visit_items(store, &id, cancel, |item| self.weigh(&item, &mut found))?;
        // A title mostly repeats the first message, so it counts only where nothing else matches.
        if found.excerpts.is_empty() {
            self.weigh(&title, &mut found);
        }
        Ok(found)
    }

    fn weigh(&self, item: &Item, found: &mut FoundSession) {
        let Some(hit) = self.hit_in(item) else { return };
        found.word_bits |= hit.word_bits;
        let place = found.excerpts.partition_point(|(rank, _)| *rank >= hit.rank);
        if place < EXCERPTS {
            let excerpt = with_cut_marks(&item.text, hit.window(&item.text, EXCERPT_BYTES));
            let line = text::one_line(&text::plain(&excerpt), EXCERPT_BYTES + 2);
            found.excerpts.insert(place, (hit.rank, format!("{}: {line}", item.source)));
            found.excerpts.truncate(EXCERPTS);
        }
    }

    fn hit_in(&self, item: &Item) -> Option<Hit> {
        let lowered = item.text.to_lowercase();
        let mut word_bits: u32 = 0;
        // Without the phrase, the longest word is the most telling place to show.
        let mut longest: Option<(usize, usize)> = None;
        for (bit, word) in self.words.iter().enumerate() {
            if let Some(offset) = lowered.find(word.as_str()) {
                word_bits |= 1 << bit;
                longest = longest.max(Some((word.len(), offset)));
            }
        }
        let (_, word_offset) = longest?;
        let phrase_offset = lowered.find(&self.phrase);
        let rank = Rank {
            word_count: word_bits.count_ones(),
            has_phrase: phrase_offset.is_some(),
            is_conversation: item.is_conversation,
        };
        Some(Hit { rank, word_bits, lowered_offset: phrase_offset.unwrap_or(word_offset) })
    }
}

impl FoundSession {
    fn word_count(&self) -> u32 {
        self.word_bits.count_ones()
    }

    fn best_rank(&self) -> Option<Rank> {
        self.excerpts.first().map(|(rank, _)| *rank)
    }
}

impl Item {
    fn new(source: &str, text: &str, is_conversation: bool) -> Self {
        Self { source: source.into(), text: composed(text).into(), is_conversation }
    }
}

impl Hit {
    /// At most `bytes` of `text`, of which about a third comes before the match.
    fn window(&self, text: &str, bytes: usize) -> Range<usize> {
        // A letter's lower-case form may be longer or shorter, so the offset has to be walked to.
        let mut lowered_bytes = 0;
        let offset = text.find(|letter: char| {
            lowered_bytes += letter.to_lowercase().map(char::len_utf8).sum::<usize>();
            lowered_bytes > self.lowered_offset
        });
        let start = text.floor_char_boundary(offset.unwrap_or(0).saturating_sub(bytes / 3));
        start..text.floor_char_boundary(start + bytes)
    }
}

fn with_cut_marks(text: &str, window: Range<usize>) -> String {
    let before = if window.start > 0 { "…" } else { "" };
    let after = if window.end < text.len() { "…" } else { "" };
    format!("{before}{}{after}", &text[window])
}

/// Shows `visit` all that can be searched in a session, oldest first.
fn visit_items(store: &Store, id: &str, cancel: &Cancel, mut visit: impl FnMut(Item)) -> Result<()> {
    let mut pairs = CallPairs::default();
    let mut offer = |source: &str, text: &str, is_conversation: bool| {
        if !text.is_empty() {
            visit(Item::new(source, text, is_conversation));
        }
    };
    store.read(id, |entry| {
        if cancel.is_cancelled() {
            return;
        }
        // What this module's own tools return is other sessions' text, which would be found twice.
        if let Some((call, output)) = pairs.follow(&entry)
            && ![LIST, SEARCH].contains(&call.name.as_str())
        {
            offer(&call.name, &format!("{} → {}", strings_in(&call.input).join(" "), output.text), false);
        }
        match entry {
            Entry::Message { message: Message::User(user) } => {
                offer("user", &user.text, true);
                for note in &user.notes {
                    match note.kind {
                        NoteKind::Piped => offer("piped input", &note.text, false),
                        NoteKind::Attachment => offer("attachment", &note.text, false),
                        _ => {}
                    }
                }
            }
            Entry::Message { message: Message::Assistant(reply) } => offer("assistant", &reply.text(), true),
            _ => {}
        }
    })?;
    Ok(())
}

fn strings_in(input: &Value) -> Vec<&str> {
    match input {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings_in).collect(),
        Value::Object(fields) => fields.values().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}
