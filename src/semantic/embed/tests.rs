use std::cell::RefCell;
use std::fs;

use tempfile::TempDir;

use super::stock::{Stock, cosine};
use super::*;
use crate::base::{Cancelled, files};

fn embedder() -> (TempDir, Embedder) {
    let home = tempfile::tempdir().unwrap();
    let embedder = Embedder::new(&Site::new(home.path(), home.path()));
    (home, embedder)
}

/// The vectors, and every report of progress.
fn embed(embedder: &Embedder, texts: &[&str]) -> (Vec<Vector>, Vec<(usize, usize)>) {
    let reports = RefCell::new(Vec::new());
    let vectors = embedder.embed(texts, &Cancel::new(), &|done, all| reports.borrow_mut().push((done, all)));
    (vectors.unwrap(), reports.into_inner())
}

#[test]
fn every_kind_of_arithmetic_agrees_with_the_stock_model() {
    let longest = "Rotate the keys, then restart every worker. ".repeat(28) + "All done";
    let texts =
        ["", "x", "Où est passé 東京の鍵? 🦀", "let n = xs.iter().map(|x| x * 2);\r\n\0[SEP]", &longest];
    let stock = Stock::load().unwrap();
    assert_eq!(stock.tokens(&longest).unwrap().len(), 256);
    let expected = texts.map(|text| stock.embed(text).unwrap());
    for arithmetic in Arithmetic::available() {
        let mut cosines = Vec::new();
        let compare = |index: usize, vector: Vector| cosines.push(cosine(&vector, &expected[index]));
        MiniLm::load(arithmetic).unwrap().embed_each(&texts, &|| false, compare).unwrap();
        assert_eq!(cosines.len(), texts.len());
        assert!(cosines.iter().all(|cosine| (cosine - 1.0).abs() < 1e-4), "{arithmetic:?}: {cosines:?}");
    }
}

#[test]
fn the_end_of_a_long_text_counts() {
    let (_home, embedder) = embedder();
    let opening = "The meeting began at nine and the minutes were approved. ".repeat(24);
    let with_ending = opening.clone() + &"Whisk the eggs and sugar, then bake the cake. ".repeat(12);
    let (vectors, _) = embed(&embedder, &["a recipe for dessert", &opening, &with_ending]);
    assert!(cosine(&vectors[0], &vectors[2]) > cosine(&vectors[0], &vectors[1]) + 0.1);
}

#[test]
fn equal_text_is_embedded_once_and_then_found_by_its_key() {
    let (_home, embedder) = embedder();
    let (vectors, reports) = embed(&embedder, &["tea", "coffee", "tea"]);
    assert_eq!(reports, [(1, 2), (2, 2)]);
    assert!(vectors[0] == vectors[2] && vectors[0] != vectors[1]);
    assert_eq!(embed(&embedder, &["coffee"]), (vec![vectors[1]], vec![]));

    let tea = Key::from_hex(&files::digest(b"tea")).unwrap();
    assert_eq!(embedder.cached(&[tea, Key::of("milk")]), [Some(vectors[0]), None]);
}

#[test]
fn only_sixty_four_hex_digits_make_a_key() {
    for hex in ["", "ab", &"a".repeat(65), &"+1".repeat(32), &"é".repeat(32)] {
        assert_eq!(Key::from_hex(hex), None, "{hex}");
    }
}

#[test]
fn a_damaged_or_unwritable_cache_changes_no_result() {
    let (home, embedder) = embedder();
    let first = embed(&embedder, &["tea"]);
    for damage in [&[7; 100][..], &[0; 1536], &[0xff; 1536]] {
        fs::write(embedder.cache.path(Key::of("tea")), damage).unwrap();
        assert_eq!(embed(&embedder, &["tea"]), first);
    }
    fs::remove_dir_all(home.path().join(".myco")).unwrap();
    fs::write(home.path().join(".myco"), "in the way").unwrap();
    assert_eq!(embed(&embedder, &["tea"]), first);
}

#[test]
fn cancelling_stops_the_work_and_keeps_what_was_done() {
    let (_home, embedder) = embedder();
    let texts: Vec<_> = (0..5000).map(|number| format!("note {number}")).collect();
    let texts: Vec<_> = texts.iter().map(String::as_str).collect();
    let cancel = Cancel::new();
    assert!(embedder.embed(&texts, &cancel, &|_, _| cancel.cancel()).unwrap_err().is::<Cancelled>());
    let keys: Vec<_> = texts.iter().map(|text| Key::of(text)).collect();
    assert!((1..texts.len()).contains(&embedder.cached(&keys).iter().flatten().count()));
}

#[test]
fn a_vector_cached_by_the_first_version_still_loads_and_agrees_with_the_model() {
    let (_home, embedder) = embedder();
    let text = "Restart the web server.";
    let (fresh, _) = embed(&embedder, &[text]);
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/v1/vector.bin");
    fs::copy(sample, embedder.cache.path(Key::of(text))).unwrap();
    assert!(cosine(&embedder.cached(&[Key::of(text)])[0].unwrap(), &fresh[0]) > 0.9999);
}
