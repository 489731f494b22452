//! Indexed search and memory: what they cost unused, and how they grow.

use std::ops::Range;
use std::time::Duration;

use crate::report::*;
use crate::support::*;

/// Each is one token of MiniLM's.
const WORDS: &str = "account address backup balance branch bridge budget cable camera channel client cloud \
    column contract country customer data deadline delivery design device disk document driver engine error \
    event factory field file filter flight forest garden guard harbor history image index island journal key \
    kitchen language ledger letter library limit machine market meeting memory message mirror model network \
    number office order package payment picture planet price printer process profile queue radio record \
    region report request river route salary schedule screen search season server service signal station \
    storage system table ticket timer traffic train update value village warning weather window worker";
const ENTRY_WORDS: usize = 40;
/// Linear growth, with a fifth more for noise.
const ABOUT_TEN: f64 = 12.0;
const EMBEDDING_PATIENCE: Duration = Duration::from_secs(3600);

/// Entries that a search can be asked about: files of one chunk each, or memories.
trait Corpus {
    fn add(world: &World, talk: &mut Talk, entries: Range<usize>);
    /// Either kind of query for `entry` must find it.
    fn query(entry: usize, semantic: bool) -> Reply;
}

struct Chunks;
struct Memories;

pub fn unused() {
    let [bare, stocked] = [World::new(), World::new()];
    write_memories(&stocked, 0..entries());
    for number in 0..entries() / 10 {
        stocked.write(format!("src/part{}/{number}/AGENTS.md", number % 30), passage(number, ENTRY_WORDS));
    }
    let [(bare_time, bare_peak), (time_taken, peak)] = medians(31, |_| {
        [&bare, &stocked].map(|world| {
            let (mut talk, startup) = world.prompt("go").timed_talk();
            let measured = (startup + talk.echo(0, None), talk.status("VmHWM"));
            talk.finish();
            measured
        })
    });
    time("start and one command, with nothing to search", bare_time).show();
    time(&format!("the same beside {} memories and {} AGENTS.md", entries(), entries() / 10), time_taken)
        .show();
    memory("peak memory with nothing to search", bare_peak).show();
    memory("peak memory beside them", peak).show();
}

pub fn chunks() {
    grow::<Chunks>("chunks");
}

pub fn memories() {
    grow::<Memories>("memories");
}

fn grow<C: Corpus>(noun: &str) {
    let hundred = embed_100_passages();
    time("embedding 100 passages of 100 words", hundred).show();
    let sizes = [entries() / 10, entries()];
    let [small, large] = sizes.map(|size| {
        let world = World::new();
        let mut talk = world.prompt("go").patience(EMBEDDING_PATIENCE).talk();
        C::add(&world, &mut talk, 0..size);
        let mut ask = |entry: usize| {
            [false, true].map(|semantic| talk.round(C::query(entry, semantic), &format!("entry{entry}x")))
        };
        let cold = ask(0);
        let warm = medians(21, |round| ask(round * 7919 % size));
        let peak = talk.status("VmHWM");
        talk.finish();
        (cold, warm, peak)
    });
    for (index, kind) in ["exact", "semantic"].into_iter().enumerate() {
        for (size, (cold, warm, _)) in sizes.into_iter().zip([small, large]) {
            time(&format!("{kind}, {size} {noun}: first query"), cold[index]).show();
            time(&format!("{kind}, {size} {noun}: warm query"), warm[index]).show();
        }
        ratio("that over embedding 100 passages", large.1[index], hundred).at_most(0.1);
        ratio("first query, ten times the entries", large.0[index], small.0[index]).at_most(ABOUT_TEN);
        ratio("warm query, ten times the entries", large.1[index], small.1[index]).at_most(ABOUT_TEN);
    }
    memory(&format!("peak memory with {} {noun}", entries()), large.2).at_most(300.0);
}

/// With the model already loaded, and nothing in the cache.
fn embed_100_passages() -> Duration {
    let world = World::new();
    let mut talk = world.prompt("go").patience(EMBEDDING_PATIENCE).talk();
    let mut search = |dir: &str, passages: Range<usize>| {
        for number in passages {
            world.write(format!("{dir}/{number}.txt"), passage(number, 100));
        }
        talk.round(call("index_directory", json!({"path": dir})), dir);
        talk.round(
            call("indexed_semantic_text_search", json!({"query": "a slow server", "path": dir})),
            ".txt",
        )
    };
    search("warming", 0..4);
    let time = median((1..4).map(|run| search(&format!("run{run}"), run * 100..run * 100 + 100)));
    talk.finish();
    time
}

impl Corpus for Chunks {
    fn add(world: &World, talk: &mut Talk, entries: Range<usize>) {
        for entry in entries {
            world.write(format!("notes/{}/entry{entry}x.txt", entry % 100), passage(entry, ENTRY_WORDS));
        }
        talk.round(call("index_directory", json!({"path": "notes"})), "notes");
    }

    fn query(entry: usize, semantic: bool) -> Reply {
        let tool = if semantic { "indexed_semantic_text_search" } else { "indexed_exact_text_search" };
        call(tool, json!({"query": words_for(entry, semantic)}))
    }
}

impl Corpus for Memories {
    fn add(world: &World, _: &mut Talk, entries: Range<usize>) {
        write_memories(world, entries);
    }

    fn query(entry: usize, semantic: bool) -> Reply {
        let mode = if semantic { "semantic" } else { "exact" };
        call("memory", json!({"action": "search", "mode": mode, "query": words_for(entry, semantic)}))
    }
}

fn write_memories(world: &World, entries: Range<usize>) {
    for entry in entries {
        let id = uuid::Uuid::new_v4().to_string();
        let headers = format!(
            "Id: {id}\nDate: 2026-01-01T00:00:00.{entry:09}Z\nDate-Local: 2026-01-01 00:00:00 +00:00\n\
             Agent: main\nTitle: entry{entry}x"
        );
        let text = format!("{headers}\n\n{}", passage(entry, ENTRY_WORDS));
        world.write(format!("~/.myco/memory/{}/{id}.md", &id[..2]), text);
    }
}

fn words_for(entry: usize, semantic: bool) -> String {
    if semantic { passage(entry, ENTRY_WORDS) } else { format!("entry{entry}x") }
}

fn passage(seed: usize, length: usize) -> String {
    let words: Vec<_> = WORDS.split_whitespace().collect();
    let mut random = fastrand::Rng::with_seed(seed as u64);
    Vec::from_iter((0..length).map(|_| words[random.usize(..words.len())])).join(" ")
}

/// `$MYCO_BENCH_ENTRIES` shortens a trial run.
fn entries() -> usize {
    std::env::var("MYCO_BENCH_ENTRIES").map_or(10_000, |count| count.parse().expect("MYCO_BENCH_ENTRIES"))
}
