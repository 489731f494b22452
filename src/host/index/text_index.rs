//! A Tantivy index in memory, over documents whose text stays with their owner. Queries are built
//! from terms, because Tantivy's own parser rejects ordinary text such as a URL, and can panic.

use std::collections::HashSet;

use anyhow::{Context, Result};
use tantivy::indexer::IndexWriterOptions;
use tantivy::query::{
    BooleanQuery, BoostQuery, EnableScoring, Occur, PhrasePrefixQuery, PhraseQuery, Query as _, TermQuery,
};
use tantivy::schema::{
    FAST, Field, INDEXED, IndexRecordOption, Schema, SchemaBuilder, TextFieldIndexing, TextOptions,
};
use tantivy::{Index, IndexReader, IndexWriter, ReloadPolicy, TantivyDocument, Term};

use super::query::{BestLines, Query, TermRuns};
use super::words::{Split, needs_split_around_digits};
use crate::base::keywords;
use crate::call::Call;

/// How many documents past the limit are read, to put first those that spell the query as typed.
const SPARE_CANDIDATES: usize = 40;
const NAME_BOOST: f32 = 2.0;
const PHRASE_BOOST: f32 = 3.0;
const DOCUMENTS_PER_PROGRESS: usize = 500;

/// It is built at the first `sync`, so it costs nothing until it is searched.
#[derive(Default)]
pub struct TextIndex(Option<BuiltIndex>);

pub struct Document {
    name: String,
    text: String,
}

pub struct Matches {
    /// Document ids, best first.
    pub hits: Vec<(u64, BestLines)>,
    /// How many documents matched, shown or not.
    pub total: usize,
    /// No document held every word, so these hold some.
    pub partial: bool,
}

struct BuiltIndex {
    index: Index,
    reader: IndexReader,
    id: Field,
    name: TextFields,
    body: TextFields,
    indexed_ids: HashSet<u64>,
}

/// The fields that hold one text, one for each way of splitting it.
struct TextFields {
    whole: Field,
    words: Field,
    around_digits: Field,
}

/// Gives the document with an id, or `None` if it has gone.
type Load<'a> = &'a dyn Fn(u64) -> Option<Document>;
type Clause = Box<dyn tantivy::query::Query>;

impl Document {
    /// `name` is a path or a title.
    pub fn new(name: &str, text: &str) -> Self {
        Self { name: keywords::composed(name).into(), text: keywords::composed(text).into() }
    }
}

impl TextIndex {
    /// Makes the index hold just `ids`. A document that changes must take a new id.
    pub fn sync(&mut self, ids: &HashSet<u64>, load: Load, call: &Call) -> Result<()> {
        // It is taken out meanwhile, so that an index whose update failed half-way is built anew.
        let mut built = match self.0.take() {
            Some(built) => built,
            None => BuiltIndex::new()?,
        };
        if built.indexed_ids != *ids {
            built.update(ids, load, call).context("cannot update the search index")?;
        }
        self.0 = Some(built);
        Ok(call.cancel.check()?)
    }

    pub fn search(&self, query: &Query, scope: &HashSet<u64>, limit: usize, load: Load) -> Result<Matches> {
        let spells_query = |id: &u64| match load(*id) {
            Some(document) => query.is_spelled_in(&document.name) || query.is_spelled_in(&document.text),
            None => false,
        };
        let mut ids = Vec::new();
        let mut partial = false;
        if query.words.is_empty() {
            // Punctuation is not indexed, so only the texts can tell.
            ids.extend(scope.iter().copied().filter(spells_query));
            ids.sort_unstable();
        } else if let Some(built) = &self.0 {
            ids = built.ranked(query, Occur::Must, scope)?;
            if ids.is_empty() && query.words.len() > 1 {
                ids = built.ranked(query, Occur::Should, scope)?;
                partial = !ids.is_empty();
            }
        }
        let total = ids.len();
        ids.truncate(limit + SPARE_CANDIDATES);
        // The sort is stable, so the ranking holds within each of the two groups.
        ids.sort_by_cached_key(|id| !spells_query(id));
        let hits = ids.into_iter().filter_map(|id| Some((id, query.best_lines(&load(id)?.text))));
        Ok(Matches { hits: hits.take(limit).collect(), total, partial })
    }
}

impl BuiltIndex {
    fn new() -> Result<Self> {
        let mut schema = Schema::builder();
        let id = schema.add_u64_field("id", INDEXED | FAST);
        let name = TextFields::declare(&mut schema, "name");
        let body = TextFields::declare(&mut schema, "body");
        let index = Index::builder().schema(schema.build()).create_in_ram()?;
        for split in Split::ALL {
            index.tokenizers().register(split.name(), split);
        }
        let reader = index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?;
        Ok(Self { index, reader, id, name, body, indexed_ids: HashSet::new() })
    }

    /// An update that is cancelled keeps what it has done. The writer is not kept between updates,
    /// because it holds threads and large buffers.
    fn update(&mut self, ids: &HashSet<u64>, load: Load, call: &Call) -> Result<()> {
        let options = IndexWriterOptions::builder().num_merge_threads(1).build();
        let mut writer: IndexWriter = self.index.writer_with_options(options)?;
        for gone in self.indexed_ids.extract_if(|id| !ids.contains(id)) {
            writer.delete_term(Term::from_field_u64(self.id, gone));
        }
        let new_ids: Vec<u64> = ids.difference(&self.indexed_ids).copied().collect();
        for (done, &id) in new_ids.iter().enumerate() {
            if call.cancel.is_cancelled() {
                break;
            }
            if done > 0 && done.is_multiple_of(DOCUMENTS_PER_PROGRESS) {
                (call.progress)(&format!("indexing: {done} of {}", new_ids.len()));
            }
            let Some(Document { name, text }) = load(id) else { continue };
            let mut document = TantivyDocument::new();
            document.add_u64(self.id, id);
            self.name.fill(&mut document, &name);
            self.body.fill(&mut document, &text);
            writer.add_document(document)?;
            self.indexed_ids.insert(id);
        }
        writer.commit()?;
        writer.wait_merging_threads()?;
        Ok(self.reader.reload()?)
    }

    /// Every document in `scope` that matches, best first.
    fn ranked(&self, query: &Query, each_word: Occur, scope: &HashSet<u64>) -> Result<Vec<u64>> {
        let mut clauses: Vec<_> = query.words.iter().map(|word| (each_word, self.clause(word))).collect();
        if query.words.len() > 1 {
            let phrase = BoostQuery::new(self.clause(&query.phrase), PHRASE_BOOST);
            clauses.push((Occur::Should, Box::new(phrase)));
        }
        let searcher = self.reader.searcher();
        let weight = BooleanQuery::new(clauses).weight(EnableScoring::enabled_from_searcher(&searcher))?;
        let mut scored = Vec::new();
        for segment in searcher.segment_readers() {
            let ids = segment.fast_fields().u64("id")?;
            // Deleted documents come up too, but no scope holds their ids.
            weight.for_each(segment, &mut |document, score| {
                if let Some(id) = ids.first(document)
                    && scope.contains(&id)
                {
                    scored.push((score, id));
                }
            })?;
        }
        scored.sort_unstable_by(|(score, id), (other_score, other_id)| {
            other_score.total_cmp(score).then(id.cmp(other_id))
        });
        Ok(scored.into_iter().map(|(_, id)| id).collect())
    }

    fn clause(&self, word: &TermRuns) -> Clause {
        let in_name = Box::new(BoostQuery::new(self.name.clause(word), NAME_BOOST));
        Box::new(BooleanQuery::union(vec![in_name, self.body.clause(word)]))
    }
}

impl TextFields {
    fn declare(schema: &mut SchemaBuilder, prefix: &str) -> Self {
        let mut add_field = |split: Split| {
            let indexing = TextFieldIndexing::default()
                .set_tokenizer(split.name())
                .set_index_option(IndexRecordOption::WithFreqsAndPositions);
            let options = TextOptions::default().set_indexing_options(indexing);
            schema.add_text_field(&format!("{prefix}_{}", split.name()), options)
        };
        Self {
            whole: add_field(Split::Whole),
            words: add_field(Split::Words),
            around_digits: add_field(Split::AroundDigits),
        }
    }

    fn fill(&self, document: &mut TantivyDocument, text: &str) {
        document.add_text(self.whole, text);
        document.add_text(self.words, text);
        for line in text.lines().filter(|line| needs_split_around_digits(line)) {
            document.add_text(self.around_digits, line);
        }
    }

    /// Matches a text that holds `word` in any of its spellings.
    fn clause(&self, word: &TermRuns) -> Clause {
        let mut alternatives: Vec<Clause> = Vec::new();
        for (split, run) in word.spellings() {
            let field = match split {
                Split::Whole => self.whole,
                Split::Words => self.words,
                Split::AroundDigits => self.around_digits,
            };
            let term = |text: &String| Term::from_field_text(field, text);
            match run {
                [only] => {
                    alternatives.push(Box::new(TermQuery::new(term(only), IndexRecordOption::WithFreqs)))
                }
                _ => alternatives.push(Box::new(PhraseQuery::new(run.iter().map(term).collect()))),
            }
        }
        if let Some(hash) = word.short_hash() {
            let start = Term::from_field_text(self.words, hash);
            alternatives.push(Box::new(PhrasePrefixQuery::new(vec![start])));
        }
        Box::new(BooleanQuery::union(alternatives))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each hit as its document's index and its lines.
    fn search(texts: &[&str], query: &str) -> Vec<(u64, Vec<usize>)> {
        let load = |id: u64| Some(Document::new("", texts[id as usize]));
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
        let load = |id: u64| Some(Document::new("", &format!("x {} y", pieces[id as usize])));
        let mut index = TextIndex::default();
        index.sync(&(0..400).collect(), &load, &Call::for_test()).unwrap();
        for (piece, id) in pieces.iter().zip(0..) {
            let matches = index.search(&Query::new(piece).unwrap(), &[id].into(), 1, &load).unwrap();
            assert_eq!(matches.total, 1, "{piece:?}");
        }
    }
}
