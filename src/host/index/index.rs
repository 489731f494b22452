//! A Tantivy index in memory, over documents whose text stays with their owner. Queries are built
//! from terms: Tantivy's parser rejects ordinary URLs, and has panicked on less.

use std::collections::HashSet;

use anyhow::{Context, Result};
use tantivy::indexer::IndexWriterOptions;
use tantivy::query::{
    BooleanQuery, BoostQuery, EnableScoring, Occur, PhrasePrefixQuery, PhraseQuery, Query as _, TermQuery,
};
use tantivy::schema::{FAST, Field, INDEXED, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::{Index, IndexReader, IndexWriter, ReloadPolicy, TantivyDocument, Term};

use super::query::{Place, Query, Word};
use super::words::Grain;
use crate::call::Call;

/// How many documents past the limit are read, to put first those that spell the query as typed.
const SPARE_CANDIDATES: usize = 40;
const NAME_BOOST: f32 = 2.0;
const PHRASE_BOOST: f32 = 3.0;

/// Costs nothing until it is searched.
#[derive(Default)]
pub struct TextIndex(Option<Inverted>);

pub struct Document {
    /// A path or a title.
    pub name: String,
    pub text: String,
}

pub struct Matches {
    /// Document ids, best first.
    pub hits: Vec<(u64, Place)>,
    /// How many documents matched, shown or not.
    pub total: usize,
    /// No document held every word, so these hold some.
    pub partial: bool,
}

struct Inverted {
    index: Index,
    reader: IndexReader,
    id: Field,
    name: Grains,
    body: Grains,
    held: HashSet<u64>,
}

/// One text, indexed at each grain.
struct Grains {
    whole: Field,
    parts: Field,
}

type Load<'a> = &'a dyn Fn(u64) -> Option<Document>;
type Clause = Box<dyn tantivy::query::Query>;

impl TextIndex {
    /// Makes the index hold just `ids`. A document that changes must take a new id.
    pub fn sync(&mut self, ids: &HashSet<u64>, load: Load, call: &Call) -> Result<()> {
        // Taken out, so that an index that failed half-way is built anew.
        let mut inverted = self.0.take().map_or_else(Inverted::new, Ok)?;
        if inverted.held != *ids {
            inverted.update(ids, load, call).context("cannot update the search index")?;
        }
        self.0 = Some(inverted);
        Ok(call.cancel.check()?)
    }

    pub fn search(&self, query: &Query, scope: &HashSet<u64>, limit: usize, load: Load) -> Result<Matches> {
        let spells = |id: &u64| {
            load(*id).is_some_and(|document| {
                query.is_spelled_in(&document.name) || query.is_spelled_in(&document.text)
            })
        };
        let (mut ids, mut partial) = (Vec::new(), false);
        if query.words.is_empty() {
            // Punctuation is not indexed, so only the texts can tell.
            ids.extend(scope.iter().copied().filter(spells));
            ids.sort_unstable();
        } else if let Some(inverted) = &self.0 {
            ids = inverted.ranked(query, Occur::Must, scope)?;
            if ids.is_empty() && query.words.len() > 1 {
                (ids, partial) = (inverted.ranked(query, Occur::Should, scope)?, true);
            }
        }
        let total = ids.len();
        ids.truncate(limit + SPARE_CANDIDATES);
        ids.sort_by_cached_key(|id| !spells(id));
        let hits = ids.into_iter().filter_map(|id| Some((id, query.place(&load(id)?.text))));
        Ok(Matches { hits: hits.take(limit).collect(), total, partial: partial && total > 0 })
    }
}

impl Inverted {
    fn new() -> Result<Self> {
        let mut schema = Schema::builder();
        let id = schema.add_u64_field("id", INDEXED | FAST);
        let mut field = |text: &str, grain: &str| {
            let indexing = TextFieldIndexing::default()
                .set_tokenizer(grain)
                .set_index_option(IndexRecordOption::WithFreqsAndPositions);
            schema.add_text_field(
                &format!("{text}_{grain}"),
                TextOptions::default().set_indexing_options(indexing),
            )
        };
        let [name, body] =
            ["name", "body"].map(|text| Grains { whole: field(text, "whole"), parts: field(text, "parts") });
        let index = Index::builder().schema(schema.build()).create_in_ram()?;
        index.tokenizers().register("whole", Grain::Whole);
        index.tokenizers().register("parts", Grain::Parts);
        let reader = index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?;
        Ok(Self { index, reader, id, name, body, held: HashSet::new() })
    }

    /// A cancelled update keeps what it has done. The writer's threads and buffers end with it.
    fn update(&mut self, ids: &HashSet<u64>, load: Load, call: &Call) -> Result<()> {
        let options = IndexWriterOptions::builder().num_merge_threads(1).build();
        let mut writer: IndexWriter = self.index.writer_with_options(options)?;
        for gone in self.held.extract_if(|id| !ids.contains(id)) {
            writer.delete_term(Term::from_field_u64(self.id, gone));
        }
        let new: Vec<u64> = ids.difference(&self.held).copied().collect();
        for (&id, done) in new.iter().zip(1..).take_while(|_| !call.cancel.is_cancelled()) {
            if let Some(Document { name, text }) = load(id) {
                let mut document = TantivyDocument::new();
                document.add_u64(self.id, id);
                for (grains, text) in [(&self.name, &name), (&self.body, &text)] {
                    document.add_text(grains.whole, text);
                    document.add_text(grains.parts, text);
                }
                writer.add_document(document)?;
                self.held.insert(id);
            }
            if done % 500_usize == 0 {
                (call.progress)(&format!("indexing: {done} of {}", new.len()));
            }
        }
        writer.commit()?;
        writer.wait_merging_threads()?;
        Ok(self.reader.reload()?)
    }

    /// Every document in `scope` that matches, best first.
    fn ranked(&self, query: &Query, each_word: Occur, scope: &HashSet<u64>) -> Result<Vec<u64>> {
        let mut clauses: Vec<_> = query.words.iter().map(|word| (each_word, self.clause(word))).collect();
        if query.words.len() > 1 {
            clauses
                .push((Occur::Should, Box::new(BoostQuery::new(self.clause(&query.phrase), PHRASE_BOOST))));
        }
        let searcher = self.reader.searcher();
        let weight = BooleanQuery::new(clauses).weight(EnableScoring::enabled_from_searcher(&searcher))?;
        let mut scored = Vec::new();
        for segment in searcher.segment_readers() {
            let ids = segment.fast_fields().u64("id")?;
            // Deleted documents come up too, but no scope holds their ids.
            weight.for_each(segment, &mut |document, score| {
                scored.extend(ids.first(document).filter(|id| scope.contains(id)).map(|id| (score, id)));
            })?;
        }
        scored.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        Ok(scored.into_iter().map(|(_, id)| id).collect())
    }

    fn clause(&self, word: &Word) -> Clause {
        let name = Box::new(BoostQuery::new(self.name.clause(word), NAME_BOOST));
        Box::new(BooleanQuery::union(vec![name, self.body.clause(word)]))
    }
}

impl Grains {
    fn clause(&self, word: &Word) -> Clause {
        let spellings = word.spellings().map(|(grain, run)| -> Clause {
            let field = if grain == Grain::Whole { self.whole } else { self.parts };
            let term = |text: &String| Term::from_field_text(field, text);
            match run {
                [only] => Box::new(TermQuery::new(term(only), IndexRecordOption::WithFreqs)),
                _ => Box::new(PhraseQuery::new(run.iter().map(term).collect())),
            }
        });
        let longer_hashes = word.short_hash().map(|hash| -> Clause {
            Box::new(PhrasePrefixQuery::new(vec![Term::from_field_text(self.parts, hash)]))
        });
        Box::new(BooleanQuery::union(spellings.chain(longer_hashes).collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each hit as its document's index and its lines.
    fn search(texts: &[&str], query: &str) -> Vec<(u64, Vec<usize>)> {
        let load = |id: u64| Some(Document { name: String::new(), text: texts[id as usize].into() });
        let ids = (0..texts.len() as u64).collect();
        let mut index = TextIndex::default();
        index.sync(&ids, &load, &Call::for_test()).unwrap();
        let matches = index.search(&Query::new(query).unwrap(), &ids, 10, &load).unwrap();
        matches.hits.into_iter().map(|(id, place)| (id, place.lines)).collect()
    }

    #[test]
    fn the_spelling_that_was_typed_comes_first() {
        let texts = [
            "parse host alias, parse host alias",
            "x\nparseHostAlias",
            "x\n\nparse_host_alias",
            "alias host",
        ];
        assert_eq!(search(&texts, "parse_host_alias")[0], (2, vec![3]));
        assert_eq!(search(&texts, "parseHostAlias")[0], (1, vec![2]));
        assert_eq!(search(&texts, "parsehostalias"), [(1, vec![2])]);
        assert_eq!(search(&texts, "host_alias").len(), 3);
    }

    #[test]
    fn a_word_is_not_found_inside_another() {
        assert_eq!(search(&["concatenate\nthe Cat\ncat", "scatter"], "cat"), [(0, vec![2, 3])]);
    }

    #[test]
    fn any_piece_of_a_text_is_a_query_that_finds_it() {
        let alphabet: Vec<char> = "aB_9İß日本ไทย🦀\u{301}\"'()[]{}*?:^~\\/+-<>!&|.\0".chars().collect();
        let mut random = fastrand::Rng::with_seed(5);
        let mut piece =
            || (0..random.usize(1..9)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
        let pieces: Vec<String> = (0..400).map(|_| piece()).collect();
        let load =
            |id: u64| Some(Document { name: String::new(), text: format!("x {} y", pieces[id as usize]) });
        let mut index = TextIndex::default();
        index.sync(&(0..400).collect(), &load, &Call::for_test()).unwrap();
        for (piece, id) in pieces.iter().zip(0..) {
            let matches = index.search(&Query::new(piece).unwrap(), &[id].into(), 1, &load).unwrap();
            assert_eq!(matches.total, 1, "{piece:?}");
        }
    }
}
