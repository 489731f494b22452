//! Seeded random edits of awkward files.

use std::fs;

use fastrand::Rng;

use super::fuzz_cases;
use super::host::Host;
use crate::support::*;

const TEXT: [&str; 12] = ["a", "b", " ", "\t", "\n", "\n", "$1", "$$", "\\", "word", ".*", "'"];
const AWKWARD: [&[u8]; 6] = [b"\r\n", b"\r\n", b"\xe9", b"\xf0\x9f", "日🦀".as_bytes(), b"\0"];

fn text(random: &mut Rng) -> String {
    (0..random.usize(..8)).map(|_| random.choice(TEXT).unwrap()).collect()
}

fn bytes(random: &mut Rng) -> Vec<u8> {
    let count = random.usize(..20);
    let piece =
        |_| if random.bool() { random.choice(AWKWARD) } else { random.choice(TEXT).map(str::as_bytes) };
    (0..count).flat_map(piece).flatten().copied().collect()
}

#[test]
fn every_byte_outside_the_match_survives_and_undo_gives_back_the_rest() {
    let world = World::new();
    let mut host = Host::start(&world);
    for seed in 0..fuzz_cases(150) {
        let random = &mut Rng::with_seed(seed);
        let mark = random.choice([&b""[..], b"\xef\xbb\xbf"]).unwrap();
        let (before, after) = ([mark, &bytes(random)].concat(), bytes(random));
        let (old, new) = (format!("<{}\n{}>", text(random), text(random)), text(random));
        let ending = random.choice(["\n", "\r\n"]).unwrap();
        let file = |middle: &str| [&before, middle.replace('\n', ending).as_bytes(), &after].concat();
        let path = world.write("file", file(&old));
        host.turn += 1;
        host.replace("file", &old, &new).ok();
        assert_eq!(fs::read(&path).unwrap(), file(&new), "seed {seed}");
        host.perform("journal/undo", json!({"turn": host.turn})).says("restored");
        assert_eq!(fs::read(&path).unwrap(), file(&old), "seed {seed}");
        fs::remove_dir_all(world.path("~/.myco/journal")).unwrap();
    }
}

#[test]
fn any_edit_is_made_or_is_explained_and_changes_nothing() {
    let world = World::new();
    let mut host = Host::start(&world);
    for seed in 0..fuzz_cases(400) {
        let random = &mut Rng::with_seed(seed);
        let (name, original) = (seed.to_string(), bytes(random));
        let path = world.write(&name, &original);
        let is_insert = random.u8(..4) == 0;
        let answer = match is_insert {
            true => host.insert(&name, random.usize(..6), "new"),
            false => host.replace(&name, &text(random), "new"),
        };
        let now = fs::read(&path).unwrap();
        if answer.is_error {
            answer.fails("was not changed");
            assert_eq!(now, original, "seed {seed}");
            continue;
        }
        let at = now.windows(3).position(|window| window == b"new").expect("the new text is there");
        let (head, tail) = (now[..at].trim_ascii_end(), now[at + 3..].trim_ascii_start());
        assert!(original.starts_with(head) && original.ends_with(tail), "seed {seed}");
        assert!(!is_insert || (4..=5).contains(&(now.len() - original.len())), "seed {seed}");
    }
}
