//! Exact and semantic search over shared memory. The indexes live in this process and follow the
//! files, so there is nothing on disk for writers to contend for.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::shared::SharedMemory;
use crate::base::lock;
use crate::call::Call;
use crate::host::index::{Document, Query, TextIndex};

const MAX_HITS: usize = 10;
/// A body of up to this many characters is shown whole, which saves a `read`.
const SHOWN_CHARS: usize = 400;

#[derive(Default)]
pub struct ExactSearch(Mutex<TextIndex>);

impl ExactSearch {
    /// The lines of the result. There are none if nothing matches.
    pub fn run(&self, memories: &[Arc<SharedMemory>], query: &str, call: &Call) -> Result<Vec<String>> {
        let query = Query::new(query)?;
        let memories = by_serial(memories);
        let serials: HashSet<u64> = memories.keys().copied().collect();
        let load = |serial| memories.get(&serial).map(|memory| Document::new(&memory.title, &memory.body));
        let mut index = lock(&self.0);
        index.sync(&serials, &load, call)?;
        let matches = index.search(&query, &serials, MAX_HITS, &load)?;

        let mut lines = Vec::new();
        if matches.partial {
            lines.push("No entry has every word; these have some.".into());
        }
        for (serial, best_lines) in &matches.hits {
            lines.push(describe_hit(memories[serial], &best_lines.snippet));
        }
        if matches.total > MAX_HITS {
            lines.push(format!("These are the best {MAX_HITS} of {} matching entries.", matches.total));
        }
        Ok(lines)
    }
}

#[cfg(feature = "semantic")]
pub use semantic::SemanticSearch;

#[cfg(feature = "semantic")]
mod semantic {
    use super::*;
    use crate::base::{Site, text};
    use crate::host::index::checked_query;
    use crate::host::index::chunk::{Chunk, chunks};
    use crate::semantic::embed::{Embedder, Key};
    use crate::semantic::vectors::{Draft, Vectors, embed_query};

    pub struct SemanticSearch {
        vectors: Vectors,
        embedder: Embedder,
    }

    impl SemanticSearch {
        pub fn new(site: &Site) -> Self {
            Self { vectors: Vectors::default(), embedder: Embedder::new(site) }
        }

        /// The lines of the result. There are none if nothing is related.
        pub fn run(&self, memories: &[Arc<SharedMemory>], query: &str, call: &Call) -> Result<Vec<String>> {
            let query = embed_query(&self.embedder, checked_query(query)?, call)?;
            let memories = by_serial(memories);
            let serials: Vec<u64> = memories.keys().copied().collect();

            self.vectors.retain(&serials.iter().copied().collect());
            let missing = self.vectors.missing(serials.iter().copied());
            let drafts = missing.iter().map(|serial| cut_into_passages(memories[serial])).collect();
            let fetch = |passages: &[(u64, &Chunk)]| {
                Ok(passages.iter().map(|(serial, chunk)| passage_text(memories[serial], chunk)).collect())
            };
            self.vectors.add(drafts, &fetch, &self.embedder, call)?;

            let mut lines = Vec::new();
            for hit in self.vectors.nearest(&query, &serials, 1, MAX_HITS) {
                let memory = memories[&hit.id];
                let passage = text::one_line(&memory.body[hit.chunk.bytes], SHOWN_CHARS);
                lines.push(format!("{} [similarity {:.2}]", describe_hit(memory, &passage), hit.similarity));
            }
            Ok(lines)
        }
    }

    fn cut_into_passages(memory: &SharedMemory) -> Draft {
        let mut chunks = chunks(&memory.body);
        if chunks.is_empty() {
            // A memory that is only a title must still be found.
            chunks.push(Chunk { bytes: 0..0, first_line: 1, last_line: 1 });
        }
        let mut passages = Vec::new();
        for chunk in chunks {
            let key = Key::of(&passage_text(memory, &chunk));
            passages.push((chunk, key));
        }
        Draft { id: memory.serial, name: memory.id.clone(), passages }
    }

    /// Each passage is embedded under the title, which often names what the body only refers to.
    fn passage_text(memory: &SharedMemory, chunk: &Chunk) -> String {
        format!("{}\n{}", memory.title, &memory.body[chunk.bytes.clone()])
    }
}

fn describe_hit(memory: &SharedMemory, excerpt: &str) -> String {
    if memory.body.len() <= SHOWN_CHARS {
        return format!("{}\n  {}", memory.heading(), memory.body.replace('\n', "\n  "));
    }
    format!("{}\n  {excerpt} [excerpt]", memory.heading())
}

fn by_serial(memories: &[Arc<SharedMemory>]) -> HashMap<u64, &SharedMemory> {
    memories.iter().map(|memory| (memory.serial, &**memory)).collect()
}
