//! What the three protocols have in common: the shape of one, and pieces of their JSON.

use std::borrow::Cow;

use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::complaint::Complaint;
use super::dialect::{Dialect, Quirk};
use super::table::Traits;
use super::{Delta, Purpose, Reply, Request};
use crate::base::text;
use crate::http;
use crate::model::message::{Answer, Part, Step, Usage, WriteStep};
use crate::tool::Image;

const MAX_CACHE_KEY_BYTES: usize = 64;
/// OpenAI's protocols demand a name for an attached file. The text beside it has the real one.
pub const PDF_NAME: &str = "attached.pdf";

/// One protocol.
pub struct Wire {
    /// Below the base URL.
    pub path: &'static str,
    /// The beta features that a request asks for in its headers.
    pub betas: fn(&Ask) -> &'static [&'static str],
    /// A request up to its first message.
    pub head: fn(&Ask) -> Vec<u8>,
    pub step: WriteStep,
    pub decoder: fn() -> Box<dyn Decoder>,
}

/// A request to one model.
pub struct Ask<'a> {
    pub request: &'a Request<'a>,
    /// The provider's name for the model.
    pub name: &'a str,
    pub traits: &'a Traits,
    /// The tokens left for the reply, once the provider has said that there are too few.
    pub room: Option<u64>,
    pub dialect: Dialect,
}

/// Builds a reply from the events of its stream.
pub trait Decoder {
    fn event(&mut self, data: &str, watch: &mut dyn FnMut(Delta)) -> Result<Progress, Fault>;

    /// The tokens that the server has counted so far.
    fn usage(&self) -> Usage;

    /// How much the model has written so far, for a guess at its tokens where the server has counted none.
    fn output_bytes(&self) -> u64;

    /// `None` if the stream stopped before the reply's end.
    fn finish(self: Box<Self>) -> Result<Option<Reply>, Fault>;
}

#[derive(Debug, PartialEq, Eq)]
pub enum Progress {
    /// Only a sign of life.
    Idle,
    Advanced,
    Ended,
}

/// Why an attempt failed.
#[derive(Debug)]
pub enum Fault {
    Http(http::Error),
    Complaint(Complaint),
    /// The stream was cut or made no sense.
    Garbled(String),
    /// The server ended the reply in due form, but for this reason of its own rather than the model's.
    BrokenOff(String),
    /// The request was too large to be worth sending.
    Oversized,
}

/// The marker that asks Claude to cache everything up to it.
#[derive(Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
pub struct Ephemeral {}

pub struct DataUrl<'a>(pub &'a Image);

impl Ask<'_> {
    pub fn cache_key(&self) -> Option<&str> {
        if self.dialect.has(Quirk::RefusesCacheKey) {
            return None;
        }
        Some(text::head(self.request.cache_key, MAX_CACHE_KEY_BYTES))
    }

    /// Whether `tool_choice` is none. Providers refuse that field where there are no tools.
    pub fn forbids_calls(&self) -> bool {
        self.request.purpose == Purpose::SummaryWithoutCalls && !self.request.tools.is_empty()
    }
}

/// `fields` as an object left open inside one more field, the array `list`.
pub fn open_object(fields: &impl Serialize, list: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(32 << 10);
    write(&mut bytes, fields);
    bytes.pop();
    bytes.extend_from_slice(format!(",\"{list}\":[").as_bytes());
    bytes
}

/// Adds `item` to the array in which `bytes` end.
pub fn push(bytes: &mut Vec<u8>, item: &impl Serialize) {
    if bytes.last() != Some(&b'[') {
        bytes.push(b',');
    }
    write(bytes, item);
}

fn write(bytes: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(bytes, value)
        .expect("a request has only strings as keys, and memory takes any write");
}

/// A result's text where the protocol has no error flag.
pub fn flagged_text<'a>(answer: &Answer<'a>) -> Cow<'a, str> {
    if answer.is_error { format!("Error: {}", answer.text).into() } else { answer.text.into() }
}

/// The user's side of `step`, led by the images of its results: few servers take those in a result.
pub fn user_parts<'a>(step: &'a Step) -> Vec<Part<'a>> {
    let mut parts: Vec<_> = step.answers.iter().flat_map(|answer| answer.images).map(Part::Image).collect();
    if !parts.is_empty() {
        parts.insert(0, Part::Text("The files of the tool results above, in order:"));
    }
    parts.extend(step.told());
    parts
}

/// An event of a protocol that tags them with `type`; `None` for one that means nothing.
pub fn parse_event<T: DeserializeOwned>(data: &str) -> Result<Option<T>, Fault> {
    let cause = match text::from_json(data) {
        Ok(event) => return Ok(Some(event)),
        Err(cause) => cause,
    };
    // Not an event of the protocol. It may be an error, or something that a gateway added.
    match text::from_json::<Value>(data) {
        Ok(event) if !event["error"].is_null() => Err(Fault::in_stream(data)),
        Ok(event) if event["type"].is_null() && event["choices"].is_null() => Ok(None),
        // A bare word is a keep-alive. Skipping the remains of an event could change a command.
        Err(_) if !data.contains(['{', '}']) => Ok(None),
        _ => Err(Fault::Garbled(format!("an event could not be read ({cause})"))),
    }
}

impl Fault {
    pub fn in_stream(data: &str) -> Self {
        Self::Complaint(Complaint::parse(None, data))
    }
}

impl From<http::Error> for Fault {
    fn from(error: http::Error) -> Self {
        Self::Http(error)
    }
}

impl Serialize for DataUrl<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("data:{};base64,{}", self.0.media_type, self.0.base64))
    }
}
