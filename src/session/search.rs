//! Finds words in saved sessions. It reads their logs, newest first, and keeps no index: a deleted
//! session leaves no trace, and a run that never searches pays nothing.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::base::keywords;
use crate::base::{Cancel, text};
use crate::model::message::Message;
use crate::session::{CallPairs, Entry, Meta, Store};

const MAX_TIME: Duration = Duration::from_secs(20);
const MAX_QUERY_BYTES: usize = 1000;
/// A set of words is the bits of a `u32`.
const MAX_WORDS: usize = 32;
const EXCERPTS: usize = 3;
const EXCERPT_BYTES: usize = 320;
const LEAD_BYTES: usize = 100;
/// What these return is other sessions' text.
const ECHOING_TOOLS: [&str; 2] = ["session_list", "session_search"];

pub struct Query {
    phrase: String,
    words: Vec<String>,
}

#[derive(Default)]
pub struct Findings {
    /// Best first; of equals, newest first.
    pub sessions: Vec<Found>,
    /// No session held every word, so these hold at least half.
    pub partial: bool,
    pub problems: Vec<String>,
}

pub struct Found {
    pub meta: Meta,
    /// Best first.
    pub excerpts: Vec<(Rank, String)>,
    words: u32,
}

/// How well one message answers the query; the fields count in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    words: u32,
    has_phrase: bool,
    is_conversation: bool,
}

impl Query {
    pub fn new(query: &str) -> Result<Self> {
        ensure!(query.len() <= MAX_QUERY_BYTES, "the query is over {MAX_QUERY_BYTES} bytes; use a few words");
        let phrase = query.trim().trim_matches('"').trim().to_lowercase();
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
        let (deadline, all) = (Instant::now() + MAX_TIME, self.words.len() as u32);
        let best_possible = Rank { words: all, has_phrase: true, is_conversation: true };
        let (mut findings, mut unbeatable) = (Findings::default(), 0);
        for meta in sessions {
            if unbeatable == limit {
                break;
            } else if Instant::now() > deadline {
                findings
                    .problems
                    .push(format!("Time ran out: sessions up to {} were not read.", meta.when()));
                break;
            }
            match self.search(store, meta, cancel) {
                Ok(found) if found.words.count_ones() * 2 < all => {}
                Ok(found) => {
                    unbeatable += usize::from(found.excerpts[0].0 == best_possible);
                    findings.sessions.push(found);
                }
                Err(error) => findings.problems.push(format!("{error:#}")),
            }
            cancel.check()?;
        }
        let has_all = |found: &Found| found.words.count_ones() == all;
        findings.partial = !findings.sessions.iter().any(has_all);
        findings.sessions.retain(|found| findings.partial || has_all(found));
        findings.sessions.sort_by_key(|found| Reverse((found.words.count_ones(), found.excerpts[0].0)));
        findings.sessions.truncate(limit);
        Ok(findings)
    }

    fn search(&self, store: &Store, meta: Meta, cancel: &Cancel) -> Result<Found> {
        let mut found = Found { meta: meta.clone(), excerpts: Vec::new(), words: 0 };
        let mut pairs = CallPairs::default();
        store.read(&meta.id, |entry| {
            if cancel.is_cancelled() {
                return;
            }
            if let Some((call, output)) = pairs.follow(&entry)
                && !ECHOING_TOOLS.contains(&call.name.as_str())
            {
                let text = format!("{} → {}", strings(&call.input).join(" "), output.text);
                self.weigh(&call.name, &text, false, &mut found);
            }
            match entry {
                Entry::Message { message: Message::User(user) } => {
                    self.weigh("user", &user.text, true, &mut found)
                }
                Entry::Message { message: Message::Assistant(reply) } => {
                    self.weigh("assistant", &reply.text(), true, &mut found);
                }
                _ => {}
            }
        })?;
        // A title mostly repeats the first message, and the scratchpad a call.
        if found.excerpts.is_empty() {
            self.weigh("title", &meta.title, true, &mut found);
        }
        Ok(found)
    }

    fn weigh(&self, source: &str, text: &str, is_conversation: bool, found: &mut Found) {
        let lowered = text.to_lowercase();
        let held = self.words.iter().zip(0..).filter(|(word, _)| lowered.contains(word.as_str()));
        let held: Vec<(&String, u32)> = held.collect();
        let Some((longest, _)) = held.iter().max_by_key(|(word, _)| word.len()) else { return };
        found.words |= held.iter().map(|(_, bit)| 1 << bit).sum::<u32>();
        let phrase_at = lowered.find(&self.phrase);
        let rank = Rank { words: held.len() as u32, has_phrase: phrase_at.is_some(), is_conversation };
        let place = found.excerpts.partition_point(|(other, _)| *other >= rank);
        if place < EXCERPTS {
            let at = phrase_at.or_else(|| lowered.find(longest.as_str())).unwrap_or(0);
            found.excerpts.insert(place, (rank, format!("{source}: {}", excerpt(text, at))));
            found.excerpts.truncate(EXCERPTS);
        }
    }
}

/// The text around what is at `lowered_offset` in its lower-case form, whose letters may differ in length.
fn excerpt(text: &str, lowered_offset: usize) -> String {
    let mut passed = 0;
    let at = text.find(|letter: char| {
        passed += letter.to_lowercase().map(char::len_utf8).sum::<usize>();
        passed > lowered_offset
    });
    let start = text.floor_char_boundary(at.unwrap_or(0).saturating_sub(LEAD_BYTES));
    let shown = text::head(&text[start..], EXCERPT_BYTES);
    let mark = |is_cut: bool| if is_cut { "…" } else { "" };
    let line = text::one_line(&text::plain(shown), EXCERPT_BYTES);
    format!("{}{line}{}", mark(start > 0), mark(start + shown.len() < text.len()))
}

fn strings(input: &Value) -> Vec<&str> {
    match input {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}
