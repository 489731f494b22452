//! Exact and semantic search over shared memory. The indexes live in this process and follow the
//! files, so there is nothing on disk for writers to contend for.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use anyhow::Result;

use crate::base::lock;
use crate::call::Call;
use crate::host::index::{Document, Query, TextIndex};
use crate::memory::shared::Entry;

const MAX_HITS: usize = 10;
/// A body of up to this many characters is shown whole, which saves a `read`.
const SHOWN_CHARS: usize = 400;

pub fn exact(
    index: &Mutex<TextIndex>,
    entries: &[Arc<Entry>],
    query: &str,
    call: &Call,
) -> Result<Vec<String>> {
    let query = Query::new(query)?;
    let entries = by_serial(entries);
    let serials: HashSet<u64> = entries.keys().copied().collect();
    let load = |serial| {
        entries.get(&serial).map(|entry| Document { name: entry.title.clone(), text: entry.body.clone() })
    };
    let mut index = lock(index);
    index.sync(&serials, &load, call)?;
    let matches = index.search(&query, &serials, MAX_HITS, &load)?;

    let mut lines = Vec::new();
    lines.extend(matches.partial.then(|| "No entry has every word; these have some.".into()));
    lines.extend(matches.hits.iter().map(|(serial, place)| hit(entries[serial], &place.snippet)));
    if matches.total > MAX_HITS {
        lines.push(format!("These are the best {MAX_HITS} of {} matching entries.", matches.total));
    }
    Ok(lines)
}

#[cfg(feature = "semantic")]
pub fn semantic(
    (vectors, embedder): &(crate::semantic::vectors::Vectors, crate::semantic::embed::Embedder),
    entries: &[Arc<Entry>],
    query: &str,
    call: &Call,
) -> Result<Vec<String>> {
    use crate::host::index::chunk::{Chunk, chunks};
    use crate::semantic::embed::Key;
    use crate::semantic::vectors::{Draft, embed_query};

    let query = embed_query(embedder, crate::host::index::checked_query(query)?, call)?;
    let entries = by_serial(entries);
    // Each passage is read under its entry's title, which often names what the body only refers to.
    let text = |serial, chunk: &Chunk| {
        let Entry { title, body, .. } = entries[&serial];
        format!("{title}\n{}", &body[chunk.bytes.clone()])
    };
    let draft = |serial| {
        let Entry { id, body, .. } = entries[&serial];
        let mut chunks = chunks(body);
        chunks.resize(chunks.len().max(1), Chunk { bytes: 0..0, first_line: 1, last_line: 1 });
        let passages = chunks.into_iter().map(|chunk| (Key::of(&text(serial, &chunk)), chunk));
        Draft { id: serial, name: id.clone(), passages: passages.map(|(key, chunk)| (chunk, key)).collect() }
    };
    let serials: Vec<u64> = entries.keys().copied().collect();
    vectors.retain(&serials.iter().copied().collect());
    let drafts = vectors.missing(serials.iter().copied()).into_iter().map(draft).collect();
    let fetch = |passages: &[(u64, &Chunk)]| {
        Ok(passages.iter().map(|&(serial, chunk)| text(serial, chunk)).collect())
    };
    vectors.add(drafts, &fetch, embedder, call)?;

    let hits = vectors.nearest(&query, &serials, 1, MAX_HITS).into_iter().map(|found| {
        let entry = entries[&found.id];
        let passage = crate::base::text::one_line(&entry.body[found.chunk.bytes], SHOWN_CHARS);
        format!("{} [similarity {:.2}]", hit(entry, &passage), found.similarity)
    });
    Ok(hits.collect())
}

fn hit(entry: &Entry, excerpt: &str) -> String {
    if entry.body.len() <= SHOWN_CHARS {
        return format!("{}\n  {}", entry.heading(), entry.body.replace('\n', "\n  "));
    }
    format!("{}\n  {excerpt} [excerpt]", entry.heading())
}

fn by_serial(entries: &[Arc<Entry>]) -> HashMap<u64, &Entry> {
    entries.iter().map(|entry| (entry.serial, &**entry)).collect()
}
