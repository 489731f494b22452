//! A command's output in fixed memory: its head and tail, with a capped copy on disk once it outgrows them.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::base::{Site, files, short_id, text};
use crate::call::Call;
use crate::host::shelf::{self, Limits};

const HEAD_BYTES: usize = 12_000;
const TAIL_BYTES: usize = 24_000;
pub const MAX_COPY_BYTES: u64 = 64 << 20;
const COPIES: Limits = Limits { items: 100, bytes: 192 << 20, age: Duration::from_secs(7 * 24 * 3600) };

const GLIMPSE_BYTES: usize = 2000;
const GLIMPSE_LINES: usize = 10;

pub struct Capture {
    site: Arc<Site>,
    head: Vec<u8>,
    tail: Vec<u8>,
    total: u64,
    copy: Copy,
}

/// Shows the user a running command's last lines, ten times a second at most.
pub struct Ticker<'a> {
    call: &'a Call,
    due: Instant,
    shown: String,
}

enum Copy {
    NotNeeded,
    Saved {
        path: PathBuf,
        file: File,
        bytes: u64,
    },
    /// A full disk must not stop the commands that would find out why it is full.
    Failed(std::io::Error),
}

impl Capture {
    pub fn new(site: Arc<Site>) -> Self {
        Self { site, head: Vec::new(), tail: Vec::new(), total: 0, copy: Copy::NotNeeded }
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        if self.is_cut() && matches!(self.copy, Copy::NotNeeded) {
            self.copy = Copy::begin(&self.site);
            self.copy.append(&self.head);
            self.copy.append(&self.tail);
        }
        self.copy.append(bytes);
        let (for_head, rest) = bytes.split_at(bytes.len().min(HEAD_BYTES - self.head.len()));
        self.head.extend_from_slice(for_head);
        let rest = last(rest, TAIL_BYTES);
        self.tail.drain(..(self.tail.len() + rest.len()).saturating_sub(TAIL_BYTES));
        self.tail.extend_from_slice(rest);
    }

    /// The newest bytes.
    pub fn recent(&self) -> Vec<u8> {
        let from_tail = last(&self.tail, GLIMPSE_BYTES);
        [last(&self.head, GLIMPSE_BYTES - from_tail.len()), from_tail].concat()
    }

    /// Takes what has come so far, but for the start of a character whose end is still to come.
    pub fn take(&mut self) -> String {
        let mut taken = std::mem::replace(self, Self::new(self.site.clone()));
        let end = if taken.tail.is_empty() { &mut taken.head } else { &mut taken.tail };
        self.push(&end.split_off(end.len() - unfinished_character(end)));
        taken.finish()
    }

    pub fn finish(self) -> String {
        if !self.is_cut() {
            return text::clip(&readable(&[self.head, self.tail].concat()), HEAD_BYTES + TAIL_BYTES).into();
        }
        let head = memchr::memrchr(b'\n', &self.head).filter(|end| *end > HEAD_BYTES / 2);
        let head = &self.head[..head.unwrap_or_else(|| self.head.len() - unfinished_character(&self.head))];
        let tail = from_line_start(&self.tail);
        let left_out = self.total - (head.len() + tail.len()) as u64;
        let copy = match &self.copy {
            Copy::Saved { path, bytes, .. } if *bytes < self.total => {
                format!("the first {} are in {}", text::size(*bytes), path.display())
            }
            Copy::Saved { path, .. } => format!("the whole output is in {}", path.display()),
            Copy::Failed(error) => format!("no copy could be saved: {error}"),
            Copy::NotNeeded => String::new(),
        };
        // Bad bytes grow threefold when they are replaced.
        let (head, tail) = (readable(head), readable(tail));
        format!(
            "{}\n[… {left_out} bytes left out; {copy} …]\n{}",
            text::head(&head, HEAD_BYTES),
            text::tail(&tail, TAIL_BYTES)
        )
    }

    fn is_cut(&self) -> bool {
        self.total > (HEAD_BYTES + TAIL_BYTES) as u64
    }
}

impl<'a> Ticker<'a> {
    pub const PERIOD: Duration = Duration::from_millis(100);

    pub fn new(call: &'a Call) -> Self {
        Self { call, due: Instant::now() + Self::PERIOD, shown: String::new() }
    }

    /// `recent` gives the newest output, and is called only when that is due.
    pub fn tick(&mut self, recent: impl FnOnce() -> Vec<u8>) {
        if Instant::now() >= self.due {
            self.due = Instant::now() + Self::PERIOD;
            let glimpse = text::last_lines(&readable(last(&recent(), GLIMPSE_BYTES)), GLIMPSE_LINES);
            if glimpse != self.shown {
                (self.call.progress)(&glimpse);
                self.shown = glimpse;
            }
        }
    }
}

impl Copy {
    fn begin(site: &Site) -> Self {
        let dir = site.state_dir().join("output");
        shelf::prune(shelf::list(&dir), &COPIES);
        let path = dir.join(format!("{}.log", short_id()));
        files::append_private(&path).map_or_else(Self::Failed, |file| Self::Saved { path, file, bytes: 0 })
    }

    fn append(&mut self, more: &[u8]) {
        let Self::Saved { path, file, bytes } = self else { return };
        let more = &more[..more.len().min((MAX_COPY_BYTES - *bytes) as usize)];
        *bytes += more.len() as u64;
        if let Err(error) = file.write_all(more) {
            let _ = std::fs::remove_file(path);
            *self = Self::Failed(error);
        }
    }
}

/// Output as a terminal would leave it: no escapes, and of a redrawn line only its last state.
pub fn readable(bytes: &[u8]) -> String {
    let decoded = String::from_utf8_lossy(bytes);
    let is_noise = |c: &char| *c == '\u{fffd}' || (c.is_control() && !"\n\t\r\x07\x08\x1b".contains(*c));
    if decoded.chars().filter(is_noise).count() > 8 + bytes.len() / 4 {
        return "[binary output; look at it with xxd or file]".into();
    }
    let last_state = |line: &str| {
        let mut states = line.rsplit('\r').map(|state| text::plain(&state.replace('\0', "␀")));
        states.find(|state| !state.is_empty()).unwrap_or_default()
    };
    decoded.split('\n').map(last_state).collect::<Vec<_>>().join("\n").trim_end_matches('\n').into()
}

/// `output`, then `note` in brackets on a line of its own.
pub fn with_note(output: &str, note: &str) -> String {
    if output.is_empty() { format!("[{note}]") } else { format!("{output}\n[{note}]") }
}

/// The end of some output without its broken first line, or at least without a broken character.
pub fn from_line_start(tail: &[u8]) -> &[u8] {
    let line = memchr::memchr(b'\n', &tail[..tail.len() / 2]).map(|end| end + 1);
    &tail[line.unwrap_or_else(|| tail.iter().take(3).take_while(|byte| **byte & 0xc0 == 0x80).count())..]
}

fn last(bytes: &[u8], count: usize) -> &[u8] {
    &bytes[bytes.len().saturating_sub(count)..]
}

/// How many bytes at the end begin a character without completing it.
fn unfinished_character(bytes: &[u8]) -> usize {
    let is_unfinished = |count: &usize| {
        str::from_utf8(last(bytes, *count))
            .is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    (1..=bytes.len().min(3)).find(is_unfinished).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_character_is_broken_however_output_arrives_and_is_taken() {
        let home = tempfile::tempdir().unwrap();
        let site = Arc::new(Site { cwd: home.path().into(), home: home.path().into() });
        let mut random = fastrand::Rng::with_seed(18);
        for _ in 0..20 {
            let output = "é日🦀".repeat(random.usize(1..9000));
            let (mut taken, mut whole) = (Capture::new(site.clone()), Capture::new(site.clone()));
            let mut pieces = String::new();
            for piece in output.as_bytes().chunks(random.usize(50..5000)) {
                whole.push(piece);
                taken.push(piece);
                pieces += &taken.take();
            }
            assert_eq!(pieces, output);
            assert!(!whole.finish().contains('\u{fffd}'));
        }
    }
}
