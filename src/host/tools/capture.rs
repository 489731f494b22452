//! A command's output in fixed memory: its head and tail, with a capped copy on disk once it outgrows them.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::base::{MaskedStream, Site, files, short_id, text};
use crate::call::Call;
use crate::host::retention::{self, Limits};

const HEAD_BYTES: usize = 12_000;
const TAIL_BYTES: usize = 24_000;
pub const MAX_COPY_BYTES: u64 = 64 << 20;
/// Older copies are pruned to this before a new one is begun, which leaves room for it in 256 MiB.
const COPIES: Limits = Limits { items: 100, bytes: 192 << 20, age: Duration::from_secs(7 * 24 * 3600) };

/// How much of a running command's output the user is shown.
const LIVE_BYTES: usize = 2000;
const LIVE_LINES: usize = 10;

pub struct Capture {
    site: Arc<Site>,
    head: Vec<u8>,
    tail: Vec<u8>,
    total: u64,
    copy: SavedCopy,
}

/// Shows the user a running command's last lines, ten times a second at most.
pub struct Ticker<'a> {
    call: &'a Call,
    due: Instant,
    shown: String,
}

enum SavedCopy {
    /// The head and the tail still hold all of the output.
    NotNeeded,
    Open {
        path: PathBuf,
        file: File,
        masking: MaskedStream,
        /// How much of the output it has taken.
        bytes: u64,
    },
    /// The command goes on, since a full disk must not stop the commands that would find out why it is full.
    Failed(std::io::Error),
}

impl Capture {
    pub fn new(site: Arc<Site>) -> Self {
        Self { site, head: Vec::new(), tail: Vec::new(), total: 0, copy: SavedCopy::NotNeeded }
    }

    /// How many bytes have been pushed.
    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        if self.is_cut() && matches!(self.copy, SavedCopy::NotNeeded) {
            self.copy = SavedCopy::begin(&self.site);
            self.copy.append(&self.head);
            self.copy.append(&self.tail);
        }
        self.copy.append(bytes);

        let room_in_head = HEAD_BYTES - self.head.len();
        let (for_head, rest) = bytes.split_at(bytes.len().min(room_in_head));
        self.head.extend_from_slice(for_head);

        let for_tail = last(rest, TAIL_BYTES);
        let excess = (self.tail.len() + for_tail.len()).saturating_sub(TAIL_BYTES);
        self.tail.drain(..excess);
        self.tail.extend_from_slice(for_tail);
    }

    /// The newest bytes, for the user to watch.
    pub fn recent(&self) -> Vec<u8> {
        let from_tail = last(&self.tail, LIVE_BYTES);
        let from_head = last(&self.head, LIVE_BYTES - from_tail.len());
        [from_head, from_tail].concat()
    }

    /// Takes what has come so far. The first bytes of a character whose end is still to come stay behind.
    pub fn take(&mut self) -> String {
        let mut taken = std::mem::replace(self, Self::new(self.site.clone()));
        let newest = if taken.tail.is_empty() { &mut taken.head } else { &mut taken.tail };
        let unfinished = newest.split_off(newest.len() - unfinished_character(newest));
        self.push(&unfinished);
        taken.finish()
    }

    /// The output as the model is to see it.
    pub fn finish(mut self) -> String {
        self.copy.write(MaskedStream::flush);
        if !self.is_cut() {
            let whole = readable(&[self.head, self.tail].concat());
            return text::clip(&whole, HEAD_BYTES + TAIL_BYTES).into();
        }
        let head = to_line_end(&self.head);
        let tail = from_line_start(&self.tail);
        let left_out = self.total - (head.len() + tail.len()) as u64;
        // Each bad byte becomes a character of three bytes, so both ends are cut to size once more.
        format!(
            "{}\n[… {left_out} bytes left out; {} …]\n{}",
            text::head(&readable(head), HEAD_BYTES),
            self.copy.describe(self.total, &self.site),
            text::tail(&readable(tail), TAIL_BYTES)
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

    /// `recent` gives the newest output, and is called only when an update is due.
    pub fn tick(&mut self, recent: impl FnOnce() -> Vec<u8>) {
        if Instant::now() < self.due {
            return;
        }
        self.due = Instant::now() + Self::PERIOD;
        let output = readable(last(&recent(), LIVE_BYTES));
        let lines = text::last_lines(&output, LIVE_LINES);
        if lines != self.shown {
            (self.call.progress)(&lines);
            self.shown = lines;
        }
    }
}

impl SavedCopy {
    fn begin(site: &Site) -> Self {
        let path = new_copy_path(site);
        match files::append_private(&path) {
            Ok(file) => Self::Open { path, file, masking: site.secrets.stream(), bytes: 0 },
            Err(error) => Self::Failed(error),
        }
    }

    fn append(&mut self, more: &[u8]) {
        let Self::Open { bytes, .. } = self else { return };
        let room = (MAX_COPY_BYTES - *bytes) as usize;
        let more = &more[..more.len().min(room)];
        *bytes += more.len() as u64;
        if !more.is_empty() {
            self.write(|masking| masking.feed(more));
        }
    }

    fn write(&mut self, masked: impl FnOnce(&mut MaskedStream) -> Vec<u8>) {
        let Self::Open { path, file, masking, .. } = self else { return };
        if let Err(error) = file.write_all(&masked(masking)) {
            let _ = std::fs::remove_file(path);
            *self = Self::Failed(error);
        }
    }

    /// Tells the model where to find an output of `total` bytes.
    fn describe(&self, total: u64, site: &Site) -> String {
        // The copy is on the machine that this process runs on.
        let host = if site.plain_sh().is_some() { " on `local`" } else { "" };
        match self {
            Self::Open { path, bytes, .. } if *bytes < total => {
                format!("the first {} are in {}{host}", text::size(*bytes), path.display())
            }
            Self::Open { path, .. } => format!("the whole output is in {}{host}", path.display()),
            Self::Failed(error) => format!("no copy could be saved: {error}"),
            Self::NotNeeded => String::new(),
        }
    }
}

/// Keeps a text that is too long for a result beside the copies of commands' output.
#[cfg(feature = "agent")]
pub fn save_output(site: &Site, mut text: String) -> anyhow::Result<PathBuf> {
    site.secrets.mask(&mut text);
    let path = new_copy_path(site);
    files::append_private(&path)?.write_all(text::clip(&text, MAX_COPY_BYTES as usize).as_bytes())?;
    Ok(path)
}

/// Makes room for one more copy, and names it.
fn new_copy_path(site: &Site) -> PathBuf {
    let dir = site.state_dir().join("output");
    retention::prune(retention::list(&dir), &COPIES);
    dir.join(format!("{}.log", short_id()))
}

/// Output as a terminal would leave it: no escapes, and of a redrawn line only its last state.
pub fn readable(bytes: &[u8]) -> String {
    let decoded = String::from_utf8_lossy(bytes);
    if decoded.chars().filter(|character| is_binary_noise(*character)).count() > 8 + bytes.len() / 4 {
        return "[binary output; look at it with xxd or file]".into();
    }
    let lines: Vec<String> = decoded.split('\n').map(last_state).collect();
    lines.join("\n").trim_end_matches('\n').into()
}

/// Whether `character` is a bad byte, or a control character that programs do not print in text.
fn is_binary_noise(character: char) -> bool {
    const USUAL_CONTROLS: &str = "\n\t\r\x07\x08\x1b";
    character == char::REPLACEMENT_CHARACTER
        || (character.is_control() && !USUAL_CONTROLS.contains(character))
}

/// A progress bar redraws its line after each carriage return. This is the last thing that it drew.
fn last_state(line: &str) -> String {
    for state in line.rsplit('\r') {
        let state = text::plain(&state.replace('\0', "␀"));
        if !state.is_empty() {
            return state;
        }
    }
    String::new()
}

/// `output`, then `note` in brackets on a line of its own.
pub fn with_note(output: &str, note: &str) -> String {
    if output.is_empty() { format!("[{note}]") } else { format!("{output}\n[{note}]") }
}

/// The end of some output without its broken first line. If that line is most of it, only a broken
/// character is dropped.
pub fn from_line_start(tail: &[u8]) -> &[u8] {
    if let Some(newline) = memchr::memchr(b'\n', &tail[..tail.len() / 2]) {
        return &tail[newline + 1..];
    }
    let is_inside_character = |byte: &&u8| **byte & 0xc0 == 0x80;
    let broken = tail.iter().take(3).take_while(is_inside_character).count();
    &tail[broken..]
}

/// The start of some output without its broken last line, in the same way.
fn to_line_end(head: &[u8]) -> &[u8] {
    match memchr::memrchr(b'\n', head) {
        Some(newline) if newline > head.len() / 2 => &head[..newline],
        _ => &head[..head.len() - unfinished_character(head)],
    }
}

fn last(bytes: &[u8], count: usize) -> &[u8] {
    &bytes[bytes.len().saturating_sub(count)..]
}

/// How many bytes at the end begin a character without completing it.
fn unfinished_character(bytes: &[u8]) -> usize {
    for count in 1..=bytes.len().min(3) {
        if let Err(error) = str::from_utf8(last(bytes, count))
            && error.valid_up_to() == 0
            && error.error_len().is_none()
        {
            return count;
        }
    }
    0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_character_is_broken_however_output_arrives_and_is_taken() {
        let home = tempfile::tempdir().unwrap();
        let site = Arc::new(Site::new(home.path(), home.path()));
        let mut random = fastrand::Rng::with_seed(18);
        for _ in 0..20 {
            let output = "é日🦀".repeat(random.usize(1..9000));
            let mut taken = Capture::new(site.clone());
            let mut whole = Capture::new(site.clone());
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
