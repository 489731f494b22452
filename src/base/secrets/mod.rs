//! Masks secrets in whatever goes to a model, the screen or a saved file.
//!
//! Hosts write job logs and saved output themselves, so this is part of the small host too.

mod key_blocks;
mod scanner;
mod shapes;
mod variables;

use std::borrow::Cow;
use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use self::key_blocks::KeyBlocks;
use self::scanner::Scanner;
pub use self::variables::is_secret_name;
use super::{Environment, lock};

/// A stream holds back an unfinished line up to this length, since a secret may be split between pieces.
const MAX_HELD_BYTES: usize = 16 << 10;

/// The secrets of one session on one host. Clones share them, so a key that is added is masked everywhere.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    chosen: Chosen,
    env: Environment,
    dotenv_files: Vec<PathBuf>,
    /// The content of such files on another machine.
    dotenv_text: String,
    /// Built at first use, and again after a change.
    scanner: Option<Arc<Scanner>>,
}

/// What a process cannot find out from its own environment and files.
#[derive(Default, Serialize, Deserialize)]
struct Chosen {
    keys: Vec<String>,
    keys_only: bool,
}

/// Masks output that arrives in pieces.
pub struct MaskedStream {
    secrets: Secrets,
    held: Vec<u8>,
    key_blocks: KeyBlocks,
}

impl Secrets {
    /// Stands where a secret was. A write that holds it is refused, or it would destroy the real one.
    pub const MASK: &str = concat!("[key hidden", " by myco]");
    /// The variable by which [`Secrets::hand_to`] reaches another myco. No further child gets it.
    pub(super) const HANDOVER: &str = "MYCO_SECRETS";

    /// The values of the secret-named variables in `env` and in `dotenv_files`, and whatever has the
    /// shape of a secret. The files are read at first use.
    pub fn new(env: Environment, dotenv_files: Vec<PathBuf>) -> Self {
        let handed_over = env.get(Self::HANDOVER).and_then(|json| serde_json::from_str(json).ok());
        let chosen = handed_over.unwrap_or_default();
        Self(Arc::new(Mutex::new(State { chosen, env, dotenv_files, ..State::default() })))
    }

    /// For a machine whose `.env` cannot be read from here.
    pub fn with_dotenv_text(self, text: &str) -> Self {
        lock(&self.0).dotenv_text = text.into();
        self
    }

    /// Adds a key or token that myco itself uses. It is masked even after [`Secrets::mask_keys_only`].
    pub fn add_key(&self, key: &str) {
        let key = key.trim();
        let mut state = lock(&self.0);
        if !variables::is_ordinary_text(key) && !state.chosen.keys.iter().any(|known| known == key) {
            state.chosen.keys.push(key.into());
            state.scanner = None;
        }
    }

    /// What `mask_secrets = false` asks for.
    pub fn mask_keys_only(&self) {
        let mut state = lock(&self.0);
        state.chosen.keys_only = true;
        state.scanner = None;
    }

    /// Has `myco`, a command that starts myco again on this machine, mask the same as this process.
    pub fn hand_to(&self, myco: &mut Command) {
        if let Ok(json) = serde_json::to_string(&lock(&self.0).chosen) {
            myco.env(Self::HANDOVER, json);
        }
    }

    pub fn mask(&self, text: &mut String) {
        let found = self.scanner().find(text.as_bytes(), &mut KeyBlocks::default());
        if let Cow::Owned(masked) = replace(text.as_bytes(), found) {
            *text = String::from_utf8_lossy(&masked).into_owned();
        }
    }

    pub fn stream(&self) -> MaskedStream {
        MaskedStream { secrets: self.clone(), held: Vec::new(), key_blocks: KeyBlocks::default() }
    }

    fn scanner(&self) -> Arc<Scanner> {
        let mut guard = lock(&self.0);
        let State { chosen, env, dotenv_files, dotenv_text, scanner } = &mut *guard;
        let build = || {
            if chosen.keys_only {
                return Arc::new(Scanner::for_keys(&chosen.keys));
            }
            Arc::new(Scanner::for_all(&chosen.keys, &variables::secrets_of(env, dotenv_files, dotenv_text)))
        };
        scanner.get_or_insert_with(build).clone()
    }
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Secrets")
    }
}

impl MaskedStream {
    /// The masked form of the lines that `bytes` completes. The rest comes with a later call.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.held.extend_from_slice(bytes);
        let mut ready = memchr::memrchr2(b'\n', b'\r', &self.held).map_or(0, |end| end + 1);
        if self.held.len() - ready > MAX_HELD_BYTES {
            // Few secrets hold a space, a comma or a quote, so an endless line is cut after one of those.
            let window = self.held.len() - MAX_HELD_BYTES;
            let gap = memchr::memrchr3(b' ', b',', b'"', &self.held[window..]);
            ready = gap.map_or(self.held.len(), |gap| window + gap + 1);
        }
        self.release(ready)
    }

    /// The masked form of what was held back. Call it when the output ends or goes quiet.
    pub fn flush(&mut self) -> Vec<u8> {
        self.release(self.held.len())
    }

    fn release(&mut self, count: usize) -> Vec<u8> {
        if count == 0 {
            return Vec::new();
        }
        let rest = self.held.split_off(count);
        let ready = std::mem::replace(&mut self.held, rest);
        let found = self.secrets.scanner().find(&ready, &mut self.key_blocks);
        if found.is_empty() {
            return ready;
        }
        replace(&ready, found).into_owned()
    }
}

/// `text` with the mask in place of each of `ranges`. Those that overlap share one mask.
fn replace(text: &[u8], mut ranges: Vec<Range<usize>>) -> Cow<'_, [u8]> {
    if ranges.is_empty() {
        return Cow::Borrowed(text);
    }
    ranges.sort_by_key(|range| range.start);
    let mut masked = Vec::with_capacity(text.len());
    let mut done = 0;
    for range in ranges {
        if range.start >= done {
            masked.extend_from_slice(&text[done..range.start]);
            masked.extend_from_slice(Secrets::MASK.as_bytes());
        }
        done = done.max(range.end);
    }
    masked.extend_from_slice(&text[done..]);
    Cow::Owned(masked)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fuzz;

    #[test]
    fn a_known_key_is_masked_among_any_text_however_that_arrives() {
        const KEY: &str = "invented-4f9a27c1-Zq83be50d6xWv7";
        let secrets = Secrets::new(Environment::default(), Vec::new());
        secrets.add_key(KEY);
        let pieces = [
            KEY,
            "-----BEGIN PRIVATE KEY-----",
            "-----END PRIVATE KEY-----",
            "TWFkZSB1cCBmb3IgYSB0ZXN0LCBhbmQgbm8ga2V5IGF0IGFsbA",
            "sk-",
            "eyJ",
            ".",
            "API_KEY=",
            "db://u:",
            "@",
            "\"",
            "\\n",
        ];
        fuzz::check(&pieces, |text| {
            let mut whole = text.to_owned();
            secrets.mask(&mut whole);
            assert!(!whole.contains(KEY));
            // A line that is too long to hold back may be cut within a secret.
            let mut stream = secrets.stream();
            let start = crate::base::text::head(text, MAX_HELD_BYTES);
            let mut streamed: Vec<u8> =
                start.as_bytes().chunks(61).flat_map(|piece| stream.feed(piece)).collect();
            streamed.extend(stream.flush());
            assert!(!String::from_utf8_lossy(&streamed).contains(KEY));
        });
    }
}
