//! Seeded random texts for the tests of readers and renderers.
//!
//! With `MYCO_FUZZ_GROWTH=N`, each of those tests also times N long, repetitive texts, and fails if one of
//! ten times the size costs far more than ten times as much. That needs an idle machine, so it is not the default.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use fastrand::Rng;

const USUAL_CASES: u64 = 500;
const MAX_PIECES: usize = 24;
/// These trouble any parser that counts bytes or splits lines.
const AWKWARD: [&str; 8] = ["a", " ", "\n", "\r", "é", "🦀", "\u{a0}", "\0"];

/// Over what a streamed answer holds at once, below which its cost has not levelled off.
const SMALL_BYTES: usize = 10_000;
const MAX_GROWTH: u32 = 30;
/// A shorter time says more about the machine than about the text.
const LEAST_TIME: Duration = Duration::from_millis(20);

/// The seeds of a property test: `usual` of them, unless `MYCO_FUZZ_CASES` gives another count.
pub fn seeds(usual: u64) -> Range<u64> {
    0..count_in("MYCO_FUZZ_CASES").unwrap_or(usual)
}

/// Holds `property`, which fails by a panic, to texts that are made of `pieces`.
pub fn check(pieces: &[&str], property: impl Fn(&str)) {
    let pieces = [pieces, &AWKWARD].concat();
    for seed in seeds(USUAL_CASES) {
        let text = join(&pieces, 0..MAX_PIECES, &mut Rng::with_seed(seed));
        assert!(catch_unwind(AssertUnwindSafe(|| property(&text))).is_ok(), "seed {seed}: {text:?}");
    }
    let shapes = 0..count_in("MYCO_FUZZ_GROWTH").unwrap_or(0);
    let too_costly: Vec<String> = shapes.filter_map(|seed| excess_growth(&pieces, seed, &property)).collect();
    assert!(too_costly.is_empty(), "{}", too_costly.join("\n"));
}

/// Tries a start and then two runs, so that nesting and long lines with many short ones are both covered.
fn excess_growth(pieces: &[&str], seed: u64, property: impl Fn(&str)) -> Option<String> {
    let mut random = Rng::with_seed(seed);
    let [start, first, second] = [0..3, 1..3, 0..3].map(|count| join(pieces, count, &mut random));
    let time_of = |bytes: usize| {
        let times = bytes / (first.len() + second.len());
        let text = format!("{start}{}{}", first.repeat(times), second.repeat(times));
        let before = thread_time();
        property(&text);
        thread_time() - before
    };
    let small = time_of(SMALL_BYTES);
    let large = time_of(10 * SMALL_BYTES);
    let is_excessive = large > LEAST_TIME && large > small * MAX_GROWTH;
    is_excessive.then(|| format!("{small:.1?}, then {large:.1?}: {start:?} {first:?}… {second:?}…"))
}

fn join(pieces: &[&str], count: Range<usize>, random: &mut Rng) -> String {
    (0..random.usize(count)).map(|_| pieces[random.usize(..pieces.len())]).collect()
}

fn thread_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live value of the right type.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn count_in(variable: &str) -> Option<u64> {
    Some(std::env::var(variable).ok()?.parse().expect("a number of cases"))
}
