//! What the three protocols have in common: the shape of one, and pieces of their JSON.

use std::borrow::Cow;

use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::complaint::Complaint;
use super::table::Traits;
use super::{Delta, Reply, Request};
use crate::base::text;
use crate::http;
use crate::model::message::{Answer, Part, Step};
use crate::tool::Image;

pub struct Wire {
    /// Below the base URL.
    pub path: &'static str,
    /// A request up to its first message.
    pub head: fn(&Ask) -> Vec<u8>,
    /// Adds a step's messages, perhaps with a cache marker at the end.
    pub step: fn(&mut Vec<u8>, &Step, bool),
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
    pub refused: &'a [Extra],
}

/// A field that is worth sending, but that strict servers refuse.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extra {
    CacheKey,
    CacheControl,
    StreamOptions,
    ReasoningSummary,
}

/// Builds a reply from the events of its stream.
pub trait Decoder {
    fn event(&mut self, data: &str, watch: &mut dyn FnMut(Delta)) -> Result<Progress, Fault>;

    /// `None` if the stream stopped before the reply's end.
    fn finish(self: Box<Self>) -> Option<Reply>;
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
    /// The request was too large to be worth sending.
    Oversized,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
pub struct Ephemeral {}

pub struct DataUrl<'a>(pub &'a Image);

impl Ask<'_> {
    pub fn allows(&self, extra: Extra) -> bool {
        !self.refused.contains(&extra)
    }

    pub fn cache_key(&self) -> Option<&str> {
        Some(text::head(self.request.cache_key, 64)).filter(|_| self.allows(Extra::CacheKey))
    }

    /// Whether `tool_choice` is none. Providers refuse that field where there are no tools.
    pub fn forbids_calls(&self) -> bool {
        !self.request.may_call_tools && !self.request.tools.is_empty()
    }
}

impl Extra {
    /// The one that an error message in lower case speaks of.
    pub fn named_in(message: &str) -> impl Iterator<Item = Self> {
        let names = [
            ("prompt_cache_key", Self::CacheKey),
            ("cache_control", Self::CacheControl),
            ("stream_options", Self::StreamOptions),
            ("reasoning.summary", Self::ReasoningSummary),
            ("reasoning summaries", Self::ReasoningSummary),
        ];
        names.into_iter().filter(move |(name, _)| message.contains(name)).map(|(_, extra)| extra)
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
        parts.insert(0, Part::Text("The images of the tool results above, in order:"));
    }
    parts.extend(step.told());
    parts
}

/// An event of a protocol that tags them with `type`; `None` for one that means nothing.
pub fn parse_event<T: DeserializeOwned>(data: &str) -> Result<Option<T>, Fault> {
    let cause = match http::from_json(data) {
        Ok(event) => return Ok(Some(event)),
        Err(cause) => cause,
    };
    match http::from_json::<Value>(data) {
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
