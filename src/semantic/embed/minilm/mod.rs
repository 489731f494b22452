//! all-MiniLM-L6-v2 on candle. It uses nothing else of myco, so that the benchmark can include it.

mod encoder;
mod products;
mod rows;
mod weights;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::{Context, Result};
use tokenizers::Tokenizer;

pub use products::Arithmetic;

use encoder::Encoder;

/// Of length one, so that a dot product is a cosine.
pub type Vector = [f32; WIDTH];

const WIDTH: usize = 384;
const HEAD_WIDTH: usize = 32;

/// The longest input that the model was trained for, its two markers included.
const WINDOW_TOKENS: usize = 256;
const START_MARKER: u32 = 101;
const END_MARKER: u32 = 102;

/// The tokenizer needs many times its input in memory, so long text reaches it in pieces.
const PIECE_BYTES: usize = 16 << 10;

const NO_THREAD: &str = "cannot start a thread to embed text; raise the limit on processes (ulimit -u)";

pub struct MiniLm {
    tokenizer: Tokenizer,
    encoder: Encoder,
}

impl MiniLm {
    pub fn load(arithmetic: Arithmetic) -> Result<Self> {
        thread::scope(|scope| {
            let tokenizer =
                thread::Builder::new().spawn_scoped(scope, weights::tokenizer).context(NO_THREAD)?;
            let encoder = Encoder::load(arithmetic)?;
            let tokenizer = tokenizer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            Ok(Self { tokenizer, encoder })
        })
    }

    /// Gives `deliver` the index and vector of each text, in no fixed order, until `stopped`.
    /// Each core takes whole texts, which needs no padding and no meeting between layers.
    pub fn embed_each(
        &self,
        texts: &[&str],
        stopped: &(dyn Fn() -> bool + Sync),
        mut deliver: impl FnMut(usize, Vector),
    ) -> Result<()> {
        let workers = thread::available_parallelism().map_or(1, NonZero::get).min(texts.len());
        let next = &AtomicUsize::new(0);
        thread::scope(|scope| {
            let (sender, finished) = crossbeam_channel::bounded(workers);
            for (number, sender) in std::iter::repeat_n(sender, workers).enumerate() {
                let work = move || {
                    loop {
                        let index = next.fetch_add(1, Ordering::Relaxed);
                        let Some(text) = texts.get(index) else { break };
                        let Some(vector) = self.embed(text, stopped).transpose() else { break };
                        if sender.send((index, vector)).is_err() {
                            break;
                        }
                    }
                };
                let started = thread::Builder::new().spawn_scoped(scope, work);
                // One is enough to get through them all.
                if number == 0 {
                    started.context(NO_THREAD)?;
                }
            }
            for (index, vector) in finished {
                deliver(index, vector?);
            }
            Ok(())
        })
    }

    /// The mean over all tokens, however many windows they take. `None` once `stopped`.
    fn embed(&self, text: &str, stopped: &dyn Fn() -> bool) -> Result<Option<Vector>> {
        let mut sum = [0.0; WIDTH];
        for piece in pieces(text) {
            let encoding = self.tokenizer.encode_fast(piece, false).map_err(anyhow::Error::msg)?;
            for window in windows(encoding.get_ids()) {
                if stopped() {
                    return Ok(None);
                }
                let states = self.encoder.encode(&[&[START_MARKER], window, &[END_MARKER]].concat())?;
                for token in states.to_vec2()? {
                    rows::add(&mut sum, &token);
                }
            }
        }
        let length = rows::length(&sum);
        Ok(Some(sum.map(|value| value / length)))
    }
}

/// At least one piece, cut between words where there are any.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        if text.len() <= PIECE_BYTES {
            return Some(text);
        }
        let limit = text.floor_char_boundary(PIECE_BYTES);
        let cut = text[..limit].rfind(char::is_whitespace).filter(|&cut| cut > 0).unwrap_or(limit);
        rest = Some(&text[cut..]);
        Some(&text[..cut])
    })
}

/// At least one window. They are of even size, so that the last is no scrap without context.
fn windows(tokens: &[u32]) -> impl Iterator<Item = &[u32]> {
    let count = tokens.len().div_ceil(WINDOW_TOKENS - 2).max(1);
    let boundary = move |number: usize| tokens.len() * number / count;
    (0..count).map(move |number| &tokens[boundary(number)..boundary(number + 1)])
}

#[cfg(test)]
mod tests {
    #[test]
    fn cutting_loses_nothing_and_keeps_to_the_limits() {
        use super::{PIECE_BYTES, WINDOW_TOKENS, pieces, windows};
        for text in [String::new(), "two words ".repeat(9000), format!(" {}", "語".repeat(20_000))] {
            assert_eq!(pieces(&text).collect::<String>(), text);
            assert!(pieces(&text).all(|piece| piece.len() <= PIECE_BYTES));
        }
        for length in 0..800 {
            let tokens: Vec<u32> = (0..length).collect();
            assert_eq!(windows(&tokens).collect::<Vec<_>>().concat(), tokens);
            assert!(windows(&tokens).all(|window| window.len() + 2 <= WINDOW_TOKENS));
        }
    }
}
