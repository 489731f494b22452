//! Server-sent events out of bytes that arrive in pieces of any size.

use std::collections::VecDeque;
use std::mem;
use std::time::Duration;

use super::Error;
use crate::base::text;

const MAX_EVENT_BYTES: usize = 32 << 20;
const MAX_STRAY_BYTES: usize = 16 << 10;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Event {
    /// The `event` field, or empty.
    pub name: String,
    pub data: String,
}

#[derive(Default)]
pub struct Reader {
    /// The line so far, still as bytes, since a piece can end inside a character.
    line: Vec<u8>,
    /// The last piece ended in CR, so an LF that opens the next one ends no line.
    after_cr: bool,
    name: String,
    data: Option<String>,
    /// The `id` of the event that is being read. It counts once that event is whole.
    id: Option<String>,
    last_id: Option<String>,
    retry_after: Option<Duration>,
    ready: VecDeque<Event>,
    /// The start of the lines that belong to no event.
    stray: String,
}

impl Reader {
    pub fn feed(&mut self, mut bytes: &[u8]) -> Result<(), Error> {
        while let Some(&first) = bytes.first() {
            let completes_crlf = self.after_cr && first == b'\n';
            self.after_cr = false;
            if completes_crlf {
                bytes = &bytes[1..];
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', bytes);
            self.line.extend_from_slice(&bytes[..end.unwrap_or(bytes.len())]);
            if self.line.len() + self.data.as_ref().map_or(0, String::len) > MAX_EVENT_BYTES {
                let limit = text::size(MAX_EVENT_BYTES as u64);
                return Err(Error::Fatal(format!("the server sent an event of over {limit}")));
            }
            let Some(end) = end else { break };
            self.end_line();
            self.after_cr = bytes[end] == b'\r';
            bytes = &bytes[end + 1..];
        }
        Ok(())
    }

    pub fn pop(&mut self) -> Option<Event> {
        self.ready.pop_front()
    }

    /// [`Reader::pop`] at the end of the stream, where some servers leave out the last blank line.
    pub fn finish(&mut self) -> Option<Event> {
        self.end_line();
        self.end_event();
        self.pop()
    }

    pub fn stray_text(&self) -> &str {
        &self.stray
    }

    pub fn last_id(&self) -> Option<&str> {
        self.last_id.as_deref().filter(|id| !id.is_empty())
    }

    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    fn end_line(&mut self) {
        if self.line.is_empty() {
            return self.end_event();
        }
        let line = String::from_utf8_lossy(&self.line);
        let line = text::without_bom(&line);
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match (field, &mut self.data) {
            ("data", Some(data)) => data.extend(["\n", value]),
            ("data", None) => self.data = Some(value.into()),
            ("event", _) => value.clone_into(&mut self.name),
            ("id", _) => self.id = Some(value.into()),
            ("retry", _) => {
                if let Ok(milliseconds) = value.parse() {
                    self.retry_after = Some(Duration::from_millis(milliseconds));
                }
            }
            // A line that begins with a colon is a comment.
            ("", _) => {}
            _ => self.stray += text::head(line, MAX_STRAY_BYTES - self.stray.len()),
        }
        self.line.clear();
    }

    fn end_event(&mut self) {
        let name = mem::take(&mut self.name);
        if let Some(id) = self.id.take() {
            self.last_id = Some(id);
        }
        if let Some(data) = self.data.take() {
            self.ready.push_back(Event { name, data });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::seeds;

    fn read(mut stream: &[u8], mut piece_size: impl FnMut() -> usize) -> Vec<Event> {
        let (mut reader, mut events) = (Reader::default(), Vec::new());
        while !stream.is_empty() {
            let (piece, rest) = stream.split_at(piece_size().min(stream.len()));
            stream = rest;
            reader.feed(piece).unwrap();
            events.extend(std::iter::from_fn(|| reader.pop()));
        }
        events.extend(reader.finish());
        events
    }

    fn random_event(rng: &mut fastrand::Rng) -> Event {
        let parts = ["{\"a\":1}", " ", ":", "data:", "é", "日本", "🦀", "\n", "\u{2028}", "\0"];
        let data = (0..rng.usize(..8)).map(|_| parts[rng.usize(..parts.len())]).collect();
        Event { name: ["", "ping", "message_stop"][rng.usize(..3)].into(), data }
    }

    /// One of the many legal ways to send `events`.
    fn write(events: &[Event], rng: &mut fastrand::Rng) -> String {
        let mut lines = Vec::new();
        for event in events {
            lines.extend(
                ["", ": keep-alive", "id: 7", "retry: 10"].map(String::from).into_iter().take(rng.usize(..5)),
            );
            lines.extend((!event.name.is_empty()).then(|| format!("event: {}", event.name)));
            for line in event.data.split('\n') {
                lines.push(format!(
                    "data:{}{line}",
                    if line.starts_with(' ') || rng.bool() { " " } else { "" }
                ));
            }
            lines.push(String::new());
        }
        let newline = ["\n", "\r\n", "\r"][rng.usize(..3)];
        [["", "\u{feff}"][rng.usize(..2)], &lines.join(newline), ["", newline][rng.usize(..2)]].concat()
    }

    #[test]
    fn events_survive_any_line_ending_and_any_split() {
        for seed in seeds(2000) {
            let mut rng = fastrand::Rng::with_seed(seed);
            let events: Vec<_> = (0..rng.usize(..6)).map(|_| random_event(&mut rng)).collect();
            let stream = write(&events, &mut rng);
            assert_eq!(read(stream.as_bytes(), || rng.usize(..9)), events, "seed {seed}: {stream:?}");
        }
    }

    #[test]
    fn garbage_reads_the_same_however_it_is_split() {
        let parts: [&[u8]; 8] =
            [b"data:", b"event", b"\n", b"\r", b" ", b"\xf0\x9f", b"\xa6\x80", b"\xef\xbb\xbf"];
        for seed in seeds(2000) {
            let mut rng = fastrand::Rng::with_seed(seed);
            let stream: Vec<u8> = (0..40).flat_map(|_| parts[rng.usize(..parts.len())]).copied().collect();
            assert_eq!(read(&stream, || rng.usize(..4)), read(&stream, || usize::MAX), "seed {seed}");
        }
    }

    #[test]
    fn an_endless_event_is_refused() {
        for ending in ["", "\n"] {
            let (mut reader, piece) = (Reader::default(), format!("data: {}{ending}", "x".repeat(1 << 20)));
            assert!((0..40).any(|_| reader.feed(piece.as_bytes()).is_err()));
        }
    }
}
