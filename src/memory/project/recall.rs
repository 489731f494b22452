//! Ranks a project's memories against a few keywords. There are too few of them to need an index.

use super::ProjectMemory;
use crate::base::keywords::{Keywords, composed};

const MAX_RECALLED: usize = 3;
/// For holding the query as typed. This also finds text that has no keywords in it, such as `->`.
const LITERAL_SCORE: f64 = 0.5;

struct Candidate<'a> {
    memory: &'a ProjectMemory,
    heading: Keywords,
    body: Keywords,
    score: f64,
}

/// The memories that best answer `query`, best first. A rare keyword counts for more than a common one.
pub fn recall<'a>(memories: &'a [ProjectMemory], query: &str) -> Vec<&'a ProjectMemory> {
    let literal = composed(query.trim()).to_lowercase();
    let mut candidates: Vec<_> = memories.iter().map(|memory| Candidate::new(memory, &literal)).collect();
    for keyword in Keywords::of(query).iter() {
        let holders = candidates.iter().filter(|candidate| candidate.weight_of(keyword) > 0.0).count();
        let rarity = (1.0 + memories.len() as f64 / holders.max(1) as f64).ln();
        for candidate in &mut candidates {
            candidate.score += rarity * candidate.weight_of(keyword);
        }
    }
    candidates.retain(|candidate| candidate.score > 0.0);
    candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
    candidates.into_iter().take(MAX_RECALLED).map(|candidate| candidate.memory).collect()
}

impl<'a> Candidate<'a> {
    fn new(memory: &'a ProjectMemory, literal: &str) -> Self {
        let holds_literal = |text: &str| composed(text).to_lowercase().contains(literal);
        let score =
            if holds_literal(&memory.title) || holds_literal(&memory.body) { LITERAL_SCORE } else { 0.0 };
        // The id is left whole: its pieces are random, and would match any query with a number in it.
        let heading = memory.heading();
        let mut heading = Keywords::to_find(heading.strip_prefix(&memory.id).unwrap_or(&heading));
        heading.extend(Keywords::of(&memory.id));
        Self { memory, heading, body: Keywords::to_find(&memory.body), score }
    }

    fn weight_of(&self, keyword: &str) -> f64 {
        if self.heading.contains(keyword) {
            2.0
        } else if self.body.contains(keyword) {
            1.0
        } else {
            0.0
        }
    }
}
