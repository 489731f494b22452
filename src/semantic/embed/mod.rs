//! Text as vectors that lie close when the meanings do: MiniLM behind a cache on disk.

mod cache;
mod minilm;
#[cfg(test)]
mod stock;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fmt;
use std::sync::OnceLock;

use anyhow::{Context, Result};

pub use minilm::Vector;

use crate::base::{Cancel, Site};
use cache::Cache;
use minilm::{Arithmetic, MiniLm};

pub struct Embedder {
    cache: Cache,
}

/// The hash of a text. It displays as hex.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key(blake3::Hash);

impl Embedder {
    pub fn new(site: &Site) -> Self {
        Self { cache: Cache::new(site) }
    }

    /// One vector for each text. The model is loaded only if some text has never been seen;
    /// `progress` hears how many of those are done, out of how many. What was done before a
    /// cancellation stays cached.
    pub fn embed(
        &self,
        texts: &[&str],
        cancel: &Cancel,
        progress: &dyn Fn(usize, usize),
    ) -> Result<Vec<Vector>> {
        let mut vectors = vec![[0.0; _]; texts.len()];
        let mut unseen: HashMap<Key, Vec<usize>> = HashMap::new();
        for (position, text) in texts.iter().enumerate() {
            cancel.check()?;
            let key = Key::of(text);
            match self.cache.get(key) {
                Some(vector) => vectors[position] = vector,
                None => unseen.entry(key).or_default().push(position),
            }
        }
        if unseen.is_empty() {
            return Ok(vectors);
        }

        let unseen: Vec<_> = unseen.into_iter().collect();
        let unseen_texts: Vec<_> = unseen.iter().map(|(_, positions)| texts[positions[0]]).collect();
        let mut done = 0;
        model()?.embed_each(&unseen_texts, &|| cancel.is_cancelled(), |index, vector| {
            let (key, positions) = &unseen[index];
            self.cache.put(*key, &vector);
            for &position in positions {
                vectors[position] = vector;
            }
            done += 1;
            progress(done, unseen.len());
        })?;
        cancel.check()?;
        Ok(vectors)
    }

    /// The vectors of texts that were embedded before, by any process.
    pub fn cached(&self, keys: &[Key]) -> Vec<Option<Vector>> {
        keys.iter().map(|&key| self.cache.get(key)).collect()
    }
}

impl Key {
    pub fn of(text: &str) -> Self {
        Self(blake3::hash(text.as_bytes()))
    }

    pub fn from_hex(hex: &str) -> Option<Self> {
        blake3::Hash::from_hex(hex).ok().map(Self)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One copy serves the whole process.
fn model() -> Result<&'static MiniLm> {
    static MODEL: OnceLock<Result<MiniLm, String>> = OnceLock::new();
    let model =
        MODEL.get_or_init(|| MiniLm::load(Arithmetic::available()[0]).map_err(|error| format!("{error:#}")));
    model.as_ref().map_err(anyhow::Error::msg).context("cannot load the built-in MiniLM; reinstall myco")
}
