//! The embedded passages of a set of documents, and which of them lie closest to a query. Every
//! vector is compared: 10,000 take about a millisecond, and there is no index to keep up.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use anyhow::Result;

use crate::base::lock;
use crate::call::Call;
use crate::host::index::chunk::Chunk;
use crate::semantic::embed::{Embedder, Key, Vector};

/// How many passages are fetched and embedded at a time.
const BATCH: usize = 256;
/// Texts on different subjects stay below this. The nearest of them would only mislead.
const MIN_SIMILARITY: f32 = 0.2;

/// Documents by id. One that changes must take a new id.
#[derive(Default)]
pub struct Vectors(Mutex<HashMap<u64, Arc<Document>>>);

pub struct Document {
    pub name: String,
    passages: Vec<(Chunk, Vector)>,
}

/// A document that is cut but not yet embedded.
pub struct Draft {
    pub id: u64,
    pub name: String,
    pub passages: Vec<(Chunk, Key)>,
}

pub struct Hit {
    pub id: u64,
    pub document: Arc<Document>,
    pub chunk: Chunk,
    /// The cosine.
    pub similarity: f32,
}

/// Gives the text of passages, each named by its document's id.
pub type Fetch<'a> = &'a dyn Fn(&[(u64, &Chunk)]) -> Result<Vec<String>>;

impl Vectors {
    pub fn missing(&self, ids: impl IntoIterator<Item = u64>) -> Vec<u64> {
        let held = lock(&self.0);
        ids.into_iter().filter(|id| !held.contains_key(id)).collect()
    }

    pub fn retain(&self, ids: &HashSet<u64>) {
        lock(&self.0).retain(|id, _| ids.contains(id));
    }

    /// How many passages these documents hold.
    pub fn count<'a>(&self, ids: impl IntoIterator<Item = &'a u64>) -> usize {
        let held = lock(&self.0);
        ids.into_iter().filter_map(|id| held.get(id)).map(|document| document.passages.len()).sum()
    }

    /// Fetches only text that was never embedded. If it is cancelled, the next call finds what
    /// was done in the embedder's cache.
    pub fn add(&self, drafts: Vec<Draft>, fetch: Fetch, embedder: &Embedder, call: &Call) -> Result<()> {
        // For each draft, the vector of each of its passages.
        let mut vectors: Vec<Vec<Option<Vector>>> = Vec::with_capacity(drafts.len());
        // The passages that the cache lacks, each as the index of its draft and its index in that draft.
        let mut uncached = Vec::new();
        for (draft, Draft { passages, .. }) in drafts.iter().enumerate() {
            call.cancel.check()?;
            let keys: Vec<Key> = passages.iter().map(|(_, key)| *key).collect();
            let cached = embedder.cached(&keys);
            for (passage, vector) in cached.iter().enumerate() {
                if vector.is_none() {
                    uncached.push((draft, passage));
                }
            }
            vectors.push(cached);
        }
        for (number, batch) in uncached.chunks(BATCH).enumerate() {
            let wanted: Vec<_> = batch
                .iter()
                .map(|&(draft, passage)| (drafts[draft].id, &drafts[draft].passages[passage].0))
                .collect();
            let texts = fetch(&wanted)?;
            let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
            let progress = |count: usize, _| {
                (call.progress)(&format!(
                    "embedding: {} of {} passages",
                    number * BATCH + count,
                    uncached.len()
                ));
            };
            let embedded = embedder.embed(&texts, &call.cancel, &progress)?;
            for (&(draft, passage), vector) in batch.iter().zip(embedded) {
                vectors[draft][passage] = Some(vector);
            }
        }
        let mut held = lock(&self.0);
        for (draft, vectors) in drafts.into_iter().zip(vectors) {
            let mut passages = Vec::with_capacity(vectors.len());
            for ((chunk, _), vector) in draft.passages.into_iter().zip(vectors) {
                if let Some(vector) = vector {
                    passages.push((chunk, vector));
                }
            }
            held.insert(draft.id, Arc::new(Document { name: draft.name, passages }));
        }
        Ok(())
    }

    /// The `limit` passages of these documents that lie closest, best first, and at most `each` of one document.
    pub fn nearest(&self, query: &Vector, ids: &[u64], each: usize, limit: usize) -> Vec<Hit> {
        let held = lock(&self.0);
        let mut hits = Vec::with_capacity(ids.len());
        let mut scored: Vec<(f32, &Chunk)> = Vec::new();
        for (&id, document) in ids.iter().filter_map(|id| held.get_key_value(id)) {
            scored.clear();
            scored.extend(document.passages.iter().map(|(chunk, vector)| (dot(query, vector), chunk)));
            scored.sort_by(|(one, _), (other, _)| other.total_cmp(one));
            for &(similarity, chunk) in
                scored.iter().take(each).filter(|(similarity, _)| *similarity >= MIN_SIMILARITY)
            {
                hits.push(Hit { id, document: document.clone(), chunk: chunk.clone(), similarity });
            }
        }
        // Equal passages are ordered by their place, so that a search always gives the same answer.
        hits.sort_unstable_by(|one, other| {
            let by_similarity = other.similarity.total_cmp(&one.similarity);
            by_similarity
                .then_with(|| one.document.name.cmp(&other.document.name))
                .then(one.chunk.first_line.cmp(&other.chunk.first_line))
        });
        hits.truncate(limit);
        hits
    }
}

pub fn embed_query(embedder: &Embedder, query: &str, call: &Call) -> Result<Vector> {
    Ok(embedder.embed(&[query], &call.cancel, &|_, _| ())?.swap_remove(0))
}

/// The compiler may not reorder one long sum of floats, but it can keep sixteen separate ones in
/// vector registers.
fn dot(a: &Vector, b: &Vector) -> f32 {
    let mut sums = [0.0; 16];
    for (a, b) in a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0) {
        for lane in 0..16 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.iter().sum()
}
