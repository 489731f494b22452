//! Keeps provider keys out of children, and of everything that a model, a log or the screen is shown.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ffi::CString;

/// The shortest piece of a key that is masked. It is longer than the mask, so masking ends.
const PIECE_BYTES: usize = 21;

#[derive(Clone, Default)]
pub struct Secrets {
    values: Vec<String>,
    /// Those that are masked in part too.
    recognisable: Vec<String>,
}

impl Secrets {
    /// Stands where a key was. A write that holds it is refused, or it would destroy the real key.
    pub const MASK: &str = concat!("[key hidden", " by myco]");

    pub fn mask(&self, text: &mut String) {
        for value in &self.values {
            if text.contains(value) {
                *text = text.replace(value, Self::MASK);
            }
        }
        self.recognisable.iter().for_each(|key| mask_pieces(key, text));
    }

    pub(super) fn new<'a>(keys: impl Iterator<Item = &'a str>) -> Self {
        let mut values: Vec<String> =
            keys.map(str::trim).filter(|key| !is_filler(key)).map(Into::into).collect();
        // One key may be the start of another.
        values.sort_by_key(|value| Reverse(value.len()));
        let recognisable =
            values.iter().filter(|key| key.len() > PIECE_BYTES && key.is_ascii() && looks_random(key));
        Self { recognisable: recognisable.cloned().collect(), values }
    }
}

/// Masks what is left of `key` where a long line or output was cut.
fn mask_pieces(key: &str, text: &mut String) {
    // Less than a third gives nothing away, and may be a prefix that many keys share.
    let piece = (key.len() / 3).max(PIECE_BYTES);
    let mut from = 0;
    while let Some(start) = text[from..].find(&key[..piece]).map(|at| from + at) {
        let length = text[start..].bytes().zip(key.bytes()).take_while(|(found, own)| found == own).count();
        text.replace_range(start..start + length, Secrets::MASK);
        from = start;
    }
    from = 0;
    while let Some(end) = text[from..].find(&key[key.len() - piece..]).map(|at| from + at + piece) {
        from = end
            - text[..end]
                .bytes()
                .rev()
                .zip(key.bytes().rev())
                .take_while(|(found, own)| found == own)
                .count();
        text.replace_range(from..end, Secrets::MASK);
    }
}

/// Unlike `sk-000…`, pieces of which are ordinary text.
fn looks_random(key: &str) -> bool {
    BTreeSet::from_iter(key.bytes()).len() >= 10
}

/// Takes a variable out of the process's environment, and out of the copy that the kernel shows to
/// other processes (`/proc/PID/environ`, `ps e`). No other thread may be using the environment.
pub(super) fn withdraw(name: &str) {
    let Ok(c_name) = CString::new(name) else { return };
    // SAFETY: getenv gives null or a writable C string, which is overwritten within its length. The
    // caller vouches that nothing else reads or changes the environment meanwhile.
    unsafe {
        let value = libc::getenv(c_name.as_ptr());
        if !value.is_null() {
            value.write_bytes(b'x', libc::strlen(value));
            std::env::remove_var(name);
        }
    }
}

/// Local servers take any word as a key, and masking such a word would garble ordinary text.
fn is_filler(key: &str) -> bool {
    let is_words = |word: &str| word.len() < 16 && word.bytes().all(|byte| byte.is_ascii_alphabetic());
    key.len() < 8 || key.len() < 20 && key.split(['-', '_']).all(is_words)
}
