//! `indexed_semantic_text_search`. A host lists and cuts its files; their passages are embedded
//! here, so the smallest host will do and equal text is embedded once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::vectors::{Draft, Hit, Vectors, embed_query};
use crate::base::{Site, lock, text};
use crate::call::{Call, Effect, Place, Plan};
use crate::host::index::chunk::Chunk;
use crate::host::index::passages::{FileList, ListFiles, OutlineFiles, Passage, ReadPassages};
use crate::host::index::{Request, checked_query};
use crate::remote::{self, Switchboard};
use crate::semantic::embed::{Embedder, Key};
use crate::tool::{self, Tool, ToolOutput, ToolSpec};

/// In one search, and in memory for one host.
const MAX_PASSAGES: usize = 50_000;
const HITS_PER_FILE: usize = 3;
/// The best hits show their whole passage, since any part of it may be what matched.
const WHOLE_HITS: usize = 3;
const WHOLE_CHARS: usize = 1000;
const SNIPPET_CHARS: usize = 200;

pub struct SemanticSearch {
    switchboard: Arc<Switchboard>,
    embedder: Embedder,
    hosts: Mutex<HashMap<Place, Arc<Vectors>>>,
}

/// One search on one host.
struct Search<'a> {
    tool: &'a SemanticSearch,
    vectors: Arc<Vectors>,
    call: &'a Call,
}

impl SemanticSearch {
    pub fn new(site: &Site, switchboard: Arc<Switchboard>) -> Self {
        Self { switchboard, embedder: Embedder::new(site), hosts: Mutex::default() }
    }
}

impl Tool for SemanticSearch {
    fn spec(&self) -> ToolSpec {
        let description = "Find passages of indexed files by meaning, when you do not know their words.";
        remote::with_host_field(Request::spec("indexed_semantic_text_search", description))
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let request: Request = tool::parse(input)?;
        Ok(Plan::search(Effect::Read, "search", &request.query, request.path.as_deref())
            .at(self.switchboard.place_of(input)))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let request: Request = tool::parse(input)?;
        let query = checked_query(&request.query)?;
        let files = self.switchboard.perform(&ListFiles { path: request.path.clone() }, call)?;
        let vectors = lock(&self.hosts).entry(self.switchboard.place_of(input)).or_default().clone();
        let search = Search { tool: self, vectors, call };
        search.catch_up(&files)?;

        let mut lines = search.hits(query, &files.ids, request.limit())?;
        if lines.is_empty() {
            lines.push(format!("Nothing related in {}. `index_directory` adds a folder.", files.description));
        }
        lines.extend(files.gaps);
        Ok(lines.join("\n").into())
    }
}

impl Search<'_> {
    /// Embeds the files that are new or changed, once it is clear that they are within the limit.
    fn catch_up(&self, files: &FileList) -> Result<()> {
        self.vectors.retain(&files.ids.iter().chain(&files.others).copied().collect());
        let missing = self.vectors.missing(files.ids.iter().copied());
        let mut total = self.vectors.count(&files.ids);
        let mut drafts = Vec::new();
        while let ids @ [_, ..] = &missing[drafts.len()..] {
            (self.call.progress)(&format!("reading: {} of {} files", drafts.len(), missing.len()));
            let outlines = self.tool.switchboard.perform(&OutlineFiles { ids: ids.into() }, self.call)?;
            ensure!(!outlines.is_empty(), "the host sent no passages; check it with: myco hosts check");
            total += outlines.iter().map(|outline| outline.passages.len()).sum::<usize>();
            ensure!(
                total <= MAX_PASSAGES,
                "{} hold over {MAX_PASSAGES} passages, too many to search by meaning. Narrow the search \
                 with `path`, or use `grep`",
                files.description
            );
            for (&id, outline) in ids.iter().zip(outlines) {
                let keyed = |Passage { chunk, hash }| Some((chunk, Key::from_hex(&hash)?));
                let passages = outline.passages.into_iter().map(keyed).collect::<Option<_>>();
                let passages =
                    passages.context("the host sent a bad hash; check it with: myco hosts check")?;
                drafts.push(Draft { id, name: outline.path, passages });
            }
        }
        if total + self.vectors.count(&files.others) > MAX_PASSAGES {
            self.vectors.retain(&files.ids.iter().copied().collect());
        }
        self.vectors.add(drafts, &|passages| self.read(passages), &self.tool.embedder, self.call)
    }

    fn hits(&self, query: &str, ids: &[u64], limit: usize) -> Result<Vec<String>> {
        if self.vectors.count(ids) == 0 {
            return Ok(Vec::new());
        }
        let query = embed_query(&self.tool.embedder, query, self.call)?;
        let hits =
            self.vectors.nearest(&query, ids, if ids.len() == 1 { limit } else { HITS_PER_FILE }, limit);
        let texts = self.read(&hits.iter().map(|hit| (hit.id, &hit.chunk)).collect::<Vec<_>>())?;
        Ok(hits.iter().zip(texts).enumerate().map(|(rank, (hit, text))| describe(hit, rank, &text)).collect())
    }

    fn read(&self, passages: &[(u64, &Chunk)]) -> Result<Vec<String>> {
        let spans = passages.iter().map(|(id, chunk)| (*id, chunk.bytes.clone())).collect();
        self.tool.switchboard.perform(&ReadPassages { spans }, self.call)
    }
}

fn describe(Hit { document, chunk, similarity, .. }: &Hit, rank: usize, passage: &str) -> String {
    let snippet = text::one_line(passage, if rank < WHOLE_HITS { WHOLE_CHARS } else { SNIPPET_CHARS });
    let Chunk { first_line, last_line, .. } = chunk;
    let end = if last_line > first_line { format!("to line {last_line}, ") } else { String::new() };
    format!("{}:{first_line}: {snippet} [{end}similarity {similarity:.2}]", document.name)
}
