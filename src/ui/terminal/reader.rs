//! Reads the terminal a burst at a time, so that a paste or a sequence is never taken in halves.

use std::time::Duration;

use memchr::memmem;
use rustix::io::Errno;
use rustix::stdio;

use super::keys::{self, Key, PASTE_END, PASTE_START};
use super::readable;

pub const MAX_PASTE_BYTES: usize = 16 << 20;
/// Nobody types this much between two reads.
const MORE_THAN_TYPED: usize = 64;
/// No key's sequence is longer.
const LONGEST_SEQUENCE: usize = 64;

#[derive(Default)]
struct Burst {
    bytes: Vec<u8>,
    is_in_paste: bool,
    is_oversized: bool,
}

/// The keys that have arrived, or `None` if the terminal is gone.
pub fn read_keys() -> Option<Vec<Key>> {
    let mut burst = Burst::default();
    let mut chunk = [0; 16 << 10];
    while readable([stdio::stdin()], Some(burst.patience())) == [true] {
        match rustix::io::read(stdio::stdin(), &mut chunk) {
            Ok(count @ 1..) => burst.add(&chunk[..count]),
            Err(Errno::INTR) => {}
            _ => return None,
        }
    }
    if burst.is_oversized {
        return Some(vec![Key::OversizedPaste]);
    }
    Some(keys::decode(&String::from_utf8_lossy(&burst.bytes)))
}

impl Burst {
    fn add(&mut self, chunk: &[u8]) {
        // A marker may have begun in the chunk before.
        let search_from = self.bytes.len().saturating_sub(PASTE_START.len() - 1);
        self.bytes.extend_from_slice(chunk);
        let last = |marker: &str| memmem::rfind(&self.bytes[search_from..], marker.as_bytes());
        let (start, end) = (last(PASTE_START), last(PASTE_END));
        if start.is_some() || end.is_some() {
            self.is_in_paste = start > end;
        }
        // The rest is still read, since its lines would otherwise arrive as messages.
        if self.bytes.len() > MAX_PASTE_BYTES {
            self.bytes.drain(..self.bytes.len() - MORE_THAN_TYPED);
            self.is_oversized = true;
        }
    }

    /// How long to wait for the rest of a paste, a sequence or a character that has begun.
    fn patience(&self) -> Duration {
        if self.is_in_paste {
            Duration::from_secs(2)
        } else if self.ends_in_sequence() || self.ends_in_character() {
            Duration::from_millis(50)
        } else if self.bytes.len() >= MORE_THAN_TYPED {
            Duration::from_millis(20)
        } else if self.bytes.ends_with(b"\r") {
            // Where pastes are not marked, only what follows at once tells their lines from an Enter.
            Duration::from_millis(5)
        } else {
            Duration::ZERO
        }
    }

    fn ends_in_sequence(&self) -> bool {
        let ending = self.ending(LONGEST_SEQUENCE);
        match memchr::memrchr(0x1b, ending).map(|escape| &ending[escape + 1..]) {
            Some([] | [b'O'] | [b'[', b'[']) => true,
            Some([b'[', parameters @ ..]) => !parameters.iter().copied().any(keys::ends_sequence),
            Some([b']' | b'P' | b'_' | b'^', string @ ..]) => !string.contains(&0x07),
            _ => false,
        }
    }

    fn ends_in_character(&self) -> bool {
        self.ending(4).utf8_chunks().last().is_some_and(|chunk| !chunk.invalid().is_empty())
    }

    fn ending(&self, length: usize) -> &[u8] {
        &self.bytes[self.bytes.len().saturating_sub(length)..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patience(bytes: &[u8]) -> Duration {
        let mut burst = Burst::default();
        bytes.chunks(3).for_each(|chunk| burst.add(chunk));
        burst.patience()
    }

    #[test]
    fn only_unfinished_input_is_waited_for() {
        for unfinished in [&b"\x1b[200~a\r"[..], b"a\x1b", b"\x1b[20", b"\xe6\x97"] {
            assert!(patience(unfinished) > Duration::ZERO);
        }
        assert_eq!(patience(b"\x1b[200~a\x1b[201~\x1b[A"), Duration::ZERO);
    }
}
