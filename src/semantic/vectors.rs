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
        let mut vectors = Vec::with_capacity(drafts.len());
        let mut unseen = Vec::new();
        for (position, draft) in drafts.iter().enumerate() {
            call.cancel.check()?;
            let cached = embedder.cached(&draft.passages.iter().map(|(_, key)| *key).collect::<Vec<_>>());
            unseen.extend((0..cached.len()).filter(|&at| cached[at].is_none()).map(|at| (position, at)));
            vectors.push(cached);
        }
        for (batch, done) in unseen.chunks(BATCH).zip((0..).step_by(BATCH)) {
            let passage =
                |&(position, at): &(usize, usize)| (drafts[position].id, &drafts[position].passages[at].0);
            let texts = fetch(&batch.iter().map(passage).collect::<Vec<_>>())?;
            let progress = |count: usize, _| {
                (call.progress)(&format!("embedding: {} of {} passages", done + count, unseen.len()));
            };
            let texts: Vec<_> = texts.iter().map(String::as_str).collect();
            for (&(position, at), vector) in
                batch.iter().zip(embedder.embed(&texts, &call.cancel, &progress)?)
            {
                vectors[position][at] = Some(vector);
            }
        }
        let documents = drafts.into_iter().zip(vectors).map(|(Draft { id, name, passages }, vectors)| {
            let embedded =
                passages.into_iter().zip(vectors).filter_map(|((chunk, _), vector)| Some((chunk, vector?)));
            let mut passages: Vec<_> = embedded.collect();
            passages.shrink_to_fit();
            (id, Arc::new(Document { name, passages }))
        });
        lock(&self.0).extend(documents);
        Ok(())
    }

    /// The `limit` passages of these documents that lie closest, best first, and at most `each` of one document.
    pub fn nearest(&self, query: &Vector, ids: &[u64], each: usize, limit: usize) -> Vec<Hit> {
        let held = lock(&self.0);
        let mut scored = Vec::with_capacity(ids.len());
        let mut own = Vec::new();
        for (id, document) in ids.iter().filter_map(|id| held.get_key_value(id)) {
            own.extend(
                document.passages.iter().map(|(chunk, vector)| (dot(query, vector), *id, document, chunk)),
            );
            own.sort_by(|a, b| b.0.total_cmp(&a.0));
            scored.extend(own.drain(..).take(each));
        }
        scored.sort_unstable_by(|a, b| {
            b.0.total_cmp(&a.0).then_with(|| (&a.2.name, a.3.first_line).cmp(&(&b.2.name, b.3.first_line)))
        });
        let best = scored.into_iter().take(limit);
        best.map(|(similarity, id, document, chunk)| Hit {
            id,
            document: document.clone(),
            chunk: chunk.clone(),
            similarity,
        })
        .collect()
    }
}

pub fn embed_query(embedder: &Embedder, query: &str, call: &Call) -> Result<Vector> {
    Ok(embedder.embed(&[query], &call.cancel, &|_, _| ())?.swap_remove(0))
}

/// Sixteen separate sums, which the compiler may keep in vector registers as it may not one.
fn dot(a: &Vector, b: &Vector) -> f32 {
    let mut sums = [0.0; 16];
    for (a, b) in a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0) {
        for lane in 0..16 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.iter().sum()
}
