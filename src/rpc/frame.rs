//! Where one message ends and the next begins.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};

use super::message::{Message, parse_bounded_object, parse_object};
use crate::base::text;

pub const MAX_MESSAGE_BYTES: usize = 32 * 1024 * 1024;
const MAX_NOISE_BYTES: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    /// A message a line, of which only a limited number of values is kept.
    Lines,
    /// Like `Lines`, but a message with a `payload` member is followed by that many raw bytes.
    LinesWithPayloads,
    /// A `Content-Length` header before each message.
    ContentLength,
}

#[derive(Debug, PartialEq)]
pub enum Frame {
    /// With its payload, which is mostly empty.
    Message(Message, Vec<u8>),
    /// The start of something that is not a message.
    Noise(String),
    /// Something over [`MAX_MESSAGE_BYTES`]. The next read skips what is left of it.
    TooLong,
}

pub struct Reader<R> {
    input: BufReader<R>,
    framing: Framing,
    leftover: Option<Leftover>,
}

/// The unread rest of something that was too long.
enum Leftover {
    Line,
    Bytes(u64),
}

impl Framing {
    pub fn write(self, output: &mut impl Write, message: &Message, payload: &[u8]) -> io::Result<()> {
        let mut json = message.to_json_announcing(payload.len());
        match self {
            Self::ContentLength => {
                json = [format!("Content-Length: {}\r\n\r\n", json.len()).into_bytes(), json].concat();
            }
            Self::Lines | Self::LinesWithPayloads => json.push(b'\n'),
        }
        output.write_all(&json)?;
        output.write_all(payload)
    }
}

impl<R: Read> Reader<R> {
    pub fn new(input: R, framing: Framing) -> Self {
        Self { input: BufReader::new(input), framing, leftover: None }
    }

    /// `None` at the end of input.
    pub fn read(&mut self) -> io::Result<Option<Frame>> {
        self.skip_leftover()?;
        let mut body_length = None;
        loop {
            let mut line = Vec::new();
            if (&mut self.input).take(MAX_MESSAGE_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
                return Ok(None);
            }
            if line.len() > MAX_MESSAGE_BYTES && !line.ends_with(b"\n") {
                self.leftover = Some(Leftover::Line);
                return Ok(Some(Frame::TooLong));
            }
            let line = line.trim_ascii();
            if !line.is_empty() {
                if self.framing != Framing::ContentLength {
                    return self.decode(line).map(Some);
                }
                body_length = content_length(line).or(body_length);
            } else if let Some(length) = body_length {
                // A blank line ends the headers.
                return match self.read_bytes(length)? {
                    Some(body) => self.decode(&body).map(Some),
                    None => Ok(Some(Frame::TooLong)),
                };
            }
        }
    }

    fn skip_leftover(&mut self) -> io::Result<()> {
        match self.leftover.take() {
            Some(Leftover::Line) => self.input.skip_until(b'\n').map(drop),
            Some(Leftover::Bytes(count)) => {
                io::copy(&mut (&mut self.input).take(count), &mut io::sink()).map(drop)
            }
            None => Ok(()),
        }
    }

    fn decode(&mut self, json: &[u8]) -> io::Result<Frame> {
        let has_payloads = self.framing == Framing::LinesWithPayloads;
        let mut fields =
            if self.framing == Framing::Lines { parse_bounded_object(json) } else { parse_object(json) };
        // What a remote's login left running may print part of a line in front of a message.
        if fields.is_none()
            && has_payloads
            && let Some(start) = memchr::memmem::find(json, br#"{"jsonrpc""#)
        {
            fields = parse_object(&json[start..]);
        }
        let Some(fields) = fields else { return Ok(noise(json)) };
        let payload_length = match fields.get("payload") {
            Some(length) if has_payloads => length.as_u64().unwrap_or(0),
            _ => 0,
        };
        let Some(message) = Message::from_fields(fields) else { return Ok(noise(json)) };
        match self.read_bytes(payload_length)? {
            Some(payload) => Ok(Frame::Message(message, payload)),
            None => Ok(Frame::TooLong),
        }
    }

    /// `None` if `length` is over the limit.
    fn read_bytes(&mut self, length: u64) -> io::Result<Option<Vec<u8>>> {
        if length > MAX_MESSAGE_BYTES as u64 {
            self.leftover = Some(Leftover::Bytes(length));
            return Ok(None);
        }
        let mut bytes = Vec::with_capacity(length as usize);
        if (&mut self.input).take(length).read_to_end(&mut bytes)? < length as usize {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        Ok(Some(bytes))
    }
}

fn noise(line: &[u8]) -> Frame {
    let start = &line[..line.len().min(MAX_NOISE_BYTES)];
    Frame::Noise(text::plain(&String::from_utf8_lossy(start)))
}

fn content_length(header: &[u8]) -> Option<u64> {
    let (name, value) = str::from_utf8(header).ok()?.rsplit_once(':')?;
    // A server's stray print may run into the header.
    if !name.to_ascii_lowercase().ends_with("content-length") {
        return None;
    }
    value.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::base::fuzz;

    fn note() -> Message {
        Message::Notification { method: "é".into(), params: json!({"text": "a\nb"}) }
    }

    fn frames(bytes: &[u8], framing: Framing) -> Vec<Frame> {
        let mut reader = Reader::new(bytes, framing);
        std::iter::from_fn(|| reader.read().unwrap()).collect()
    }

    #[test]
    fn what_is_written_is_read_in_every_framing() {
        let cases: [(_, &[u8]); 3] =
            [(Framing::Lines, b""), (Framing::ContentLength, b""), (Framing::LinesWithPayloads, b"\n\xff{")];
        for (framing, payload) in cases {
            let mut bytes = Vec::new();
            framing.write(&mut bytes, &note(), payload).unwrap();
            let expected = || Frame::Message(note(), payload.to_vec());
            assert_eq!(frames(&bytes.repeat(2), framing), [expected(), expected()]);
        }
    }

    #[test]
    fn reading_goes_on_after_noise_and_an_oversized_line() {
        let bytes = [b"hi\r\n\n", &vec![b'x'; MAX_MESSAGE_BYTES + 9][..], b"\n", &note().to_json()].concat();
        let expected = [Frame::Noise("hi".into()), Frame::TooLong, Frame::Message(note(), Vec::new())];
        assert_eq!(frames(&bytes, Framing::Lines), expected);
    }

    #[test]
    fn no_noise_costs_the_message_after_it() {
        fuzz::check(
            &["{", "}", "[", "\"id\":1", "\"result\":", "\"error\":", ",", "\"", "\\ud83e"],
            |noise| {
                for framing in [Framing::Lines, Framing::LinesWithPayloads, Framing::ContentLength] {
                    let mut bytes = format!("{noise}\n").into_bytes();
                    framing.write(&mut bytes, &note(), &[]).unwrap();
                    assert_eq!(frames(&bytes, framing).pop(), Some(Frame::Message(note(), Vec::new())));
                }
            },
        );
    }
}
