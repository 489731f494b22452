//! The operations by which a host supplies passages to embed. Each step asks only for what the
//! one before showed to be new: file ids, then hashes of passages, then their text.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::catalog::Catalog;
use super::chunk::{Chunk, chunks};
use crate::base::{files, lock};
use crate::call::{Call, Effect};
use crate::tool::{Operation, Services};

/// An outline reply takes no further file once it holds this many passages.
const PASSAGES_PER_REPLY: usize = 4_000;

/// Asks which text files are indexed now. A file has a new id after each change.
#[derive(Serialize, Deserialize)]
pub struct ListFiles {
    pub path: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct FileList {
    /// The files under the path.
    pub ids: Vec<u64>,
    /// The host's other files, whose vectors are still worth keeping.
    pub others: Vec<u64>,
    pub description: String,
    pub gaps: Vec<String>,
}

/// Asks how files are cut. The reply covers the first of them and as many more as fit, in order.
#[derive(Serialize, Deserialize)]
pub struct OutlineFiles {
    pub ids: Vec<u64>,
}

/// Empty for a file that has gone.
#[derive(Serialize, Deserialize)]
pub struct Outline {
    pub path: String,
    pub passages: Vec<Passage>,
}

#[derive(Serialize, Deserialize)]
pub struct Passage {
    pub chunk: Chunk,
    pub hash: String,
}

/// Asks for the text of passages, by file id. One whose file has gone comes back empty.
#[derive(Serialize, Deserialize)]
pub struct ReadPassages {
    pub spans: Vec<(u64, Range<usize>)>,
}

impl Operation for ListFiles {
    const METHOD: &str = "index_files";
    const EFFECT: Effect = Effect::Read;
    type Reply = FileList;
}

impl Operation for OutlineFiles {
    const METHOD: &str = "index_outlines";
    const EFFECT: Effect = Effect::Read;
    type Reply = Vec<Outline>;
}

impl Operation for ReadPassages {
    const METHOD: &str = "index_passages";
    const EFFECT: Effect = Effect::Read;
    type Reply = Vec<String>;
}

pub(super) fn install(services: &mut Services, catalog: &Arc<Mutex<Catalog>>) {
    let shared = catalog.clone();
    services.add_operation(move |request, call| list(&mut lock(&shared), request, call));
    let shared = catalog.clone();
    services.add_operation(move |request, call| outline(&lock(&shared), request, call));
    let shared = catalog.clone();
    services.add_operation(move |request, _| Ok(read(&lock(&shared), request)));
}

fn list(catalog: &mut Catalog, request: ListFiles, call: &Call) -> Result<FileList> {
    let scope = catalog.permitted_scope(request.path.as_deref(), call)?;
    let others = catalog.ids().difference(&scope.ids).copied().collect();
    Ok(FileList { ids: Vec::from_iter(scope.ids), others, description: scope.description, gaps: scope.gaps })
}

fn outline(catalog: &Catalog, request: OutlineFiles, call: &Call) -> Result<Vec<Outline>> {
    let mut outlines = Vec::new();
    let mut total = 0;
    for id in request.ids {
        call.cancel.check()?;
        let text = catalog.text(id).unwrap_or_default();
        let mut passages = Vec::new();
        for chunk in chunks(&text) {
            let hash = files::digest(text[chunk.bytes.clone()].as_bytes());
            passages.push(Passage { chunk, hash });
        }
        total += passages.len();
        outlines.push(Outline { path: catalog.path(id).unwrap_or_default(), passages });
        if total >= PASSAGES_PER_REPLY {
            break;
        }
    }
    Ok(outlines)
}

fn read(catalog: &Catalog, request: ReadPassages) -> Vec<String> {
    let mut passages = Vec::new();
    // The spans of one file come together, so each file is read once.
    for spans in request.spans.chunk_by(|(id, _), (next_id, _)| id == next_id) {
        let (id, _) = spans[0];
        let text = catalog.text(id).unwrap_or_default();
        for (_, bytes) in spans {
            passages.push(text.get(bytes.clone()).unwrap_or_default().to_owned());
        }
    }
    passages
}
