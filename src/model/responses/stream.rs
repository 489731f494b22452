//! The events of a Responses stream. Deltas are only shown; the reply is made of finished items.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::model::draft::{self, Piece, RawCall};
use crate::model::message::Usage;
use crate::model::wire::{self, Decoder, Fault, Progress};
use crate::model::{Delta, Reply, Stop};

const PARAGRAPH: &str = "\n\n";

#[derive(Default)]
pub struct Stream {
    /// With their `output_index`, which some servers leave out.
    items: Vec<(Option<u64>, Item)>,
    /// The text shown since the last finished message.
    loose_text: String,
    has_spoken: bool,
    calls_begun: usize,
    output_bytes: u64,
    counts: Counts,
    ending: Option<Response>,
}

impl Decoder for Stream {
    fn event(&mut self, data: &str, watch: &mut dyn FnMut(Delta)) -> Result<Progress, Fault> {
        match wire::parse_event(data)?.unwrap_or(Event::Other) {
            Event::Text { delta: Some(delta) } if !delta.is_empty() => {
                if self.has_spoken && self.loose_text.is_empty() {
                    watch(Delta::Text(PARAGRAPH));
                }
                watch(Delta::Text(&delta));
                self.loose_text += &delta;
                self.output_bytes += delta.len() as u64;
                self.has_spoken = true;
            }
            Event::Thinking { delta: Some(delta) } => {
                watch(Delta::Thinking(&delta));
                self.output_bytes += delta.len() as u64;
            }
            Event::ThoughtDone => watch(Delta::Thinking(PARAGRAPH)),
            Event::ItemAdded { item } => self.calls_begun += usize::from(item.is_call()),
            Event::ItemDone { output_index, item } => {
                draft::check_room(self.items.len())?;
                if let Item::Message { .. } = item {
                    self.loose_text.clear();
                }
                let is_repeat =
                    output_index.is_some() && self.items.iter().any(|(index, _)| *index == output_index);
                if !is_repeat {
                    if let Item::FunctionCall { call_id: Some(id), name: Some(name), arguments, .. } = &item {
                        draft::announce_call(id, name, arguments.as_str().unwrap_or_default(), watch);
                    }
                    self.items.push((output_index, item));
                }
            }
            Event::Completed { response } => return self.end(response),
            Event::Incomplete { response } => {
                return self.end(Response { status: Some("incomplete".into()), ..response });
            }
            Event::Error => return Err(Fault::in_stream(data)),
            Event::Failed { response } => {
                self.counts = response.and_then(|response| response.usage).unwrap_or_default();
                return Err(Fault::in_stream(data));
            }
            Event::Arguments { delta } => self.output_bytes += delta.map_or(0, |delta| delta.len() as u64),
            _ => return Ok(Progress::Idle),
        }
        Ok(Progress::Advanced)
    }

    fn usage(&self) -> Usage {
        let counts = &self.counts;
        let input = counts.input_tokens.unwrap_or(0);
        draft::inclusive_usage(input, counts.input_tokens_details, counts.output_tokens.unwrap_or(0))
    }

    fn output_bytes(&self) -> u64 {
        self.output_bytes
    }

    fn finish(mut self: Box<Self>) -> Result<Option<Reply>, Fault> {
        let usage = self.usage();
        let Some(response) = self.ending else { return Ok(None) };
        let mut stop = response.stop()?;
        self.items.sort_by_key(|(index, _)| *index);
        let mut items: Vec<_> = self.items.into_iter().map(|(_, item)| item).collect();
        // Some gateways list items only in the last event.
        if let Some(listed) = response.output.filter(|listed| listed.len() > items.len()) {
            items = listed;
            self.loose_text.clear();
        }
        let has_lost_call = items.iter().filter(|item| item.is_call()).count() < self.calls_begun;
        let mut pieces: Vec<_> = items.into_iter().map(|item| item.into_piece(&mut stop)).collect();
        if !self.loose_text.is_empty() {
            pieces.push(Piece::Text { text: self.loose_text, phase: None });
        }
        if has_lost_call {
            pieces.push(Piece::Call(RawCall { unfinished: true, ..RawCall::default() }));
        }
        separate_messages(&mut pieces);
        let stated_dollars = self.counts.cost_in_usd_ticks.map(draft::dollars_of_ticks);
        Ok(Some(draft::assemble(pieces, stop, usage, stated_dollars)))
    }
}

/// Starts a paragraph for each message after the first, as was shown while they streamed.
fn separate_messages(pieces: &mut [Piece]) {
    let texts = pieces.iter_mut().filter_map(|piece| match piece {
        Piece::Text { text, .. } if !text.is_empty() => Some(text),
        _ => None,
    });
    for text in texts.skip(1) {
        text.insert_str(0, PARAGRAPH);
    }
}

impl Stream {
    fn end(&mut self, mut response: Response) -> Result<Progress, Fault> {
        self.counts = response.usage.take().unwrap_or_default();
        if !response.error.is_null() {
            return Err(Fault::in_stream(&response.error.to_string()));
        }
        draft::check_room(response.output.as_ref().map_or(0, Vec::len))?;
        self.ending = Some(response);
        Ok(Progress::Ended)
    }
}

impl Item {
    fn is_call(&self) -> bool {
        matches!(self, Self::FunctionCall { .. })
    }

    /// A refusal in it is put in `stop`.
    fn into_piece(self, stop: &mut Stop) -> Piece {
        match self {
            Self::Message { content, phase } => {
                let mut text = String::new();
                for part in content.unwrap_or_default() {
                    text.extend(part.text);
                    if let Some(refusal) = part.refusal.filter(|refusal| !refusal.is_empty()) {
                        *stop = Stop::Refused(refusal);
                    }
                }
                Piece::Text { text, phase }
            }
            Self::FunctionCall { call_id, name, arguments, status, others } => Piece::Call(RawCall {
                id: call_id.unwrap_or_default(),
                name: name.unwrap_or_default(),
                arguments: draft::argument_text(arguments),
                unfinished: status.as_deref() == Some("incomplete"),
                opaque: draft::opaque_fields(others),
            }),
            Self::Reasoning(item) => reasoning_piece(item),
            Self::Other => Piece::Other,
        }
    }
}

/// OpenAI encrypts its reasoning, and open models send theirs as `content`. With neither, an item only names
/// something that the server has not stored, and would be refused.
fn reasoning_piece(fields: Map<String, Value>) -> Piece {
    let mut item = Map::from_iter([("type".into(), json!("reasoning")), ("summary".into(), json!([]))]);
    // `status` belongs to the output alone, and is refused in a request.
    item.extend(fields.into_iter().filter(|(name, value)| name != "status" && !draft::is_void(value)));
    if item.iter().any(|(name, value)| name == "content" || draft::is_opaque(name, value)) {
        return Piece::Reasoning(item.into());
    }
    Piece::Other
}

impl Response {
    fn stop(&self) -> Result<Stop, Fault> {
        let status = self.status.as_deref().unwrap_or_default();
        let reason = self.incomplete_details["reason"].as_str().unwrap_or(status);
        match draft::stop_for(reason)? {
            // Whatever the reason is called, such a reply is not whole.
            Stop::Finished if status == "incomplete" => Ok(Stop::CutOff { in_call: false }),
            stop => Ok(stop),
        }
    }
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Event {
    #[serde(rename = "response.output_text.delta", alias = "response.refusal.delta")]
    Text { delta: Option<String> },
    #[serde(rename = "response.reasoning_summary_text.delta", alias = "response.reasoning_text.delta")]
    Thinking { delta: Option<String> },
    #[serde(rename = "response.reasoning_summary_part.done")]
    ThoughtDone,
    #[serde(rename = "response.function_call_arguments.delta")]
    Arguments { delta: Option<String> },
    #[serde(rename = "response.output_item.added")]
    ItemAdded { item: Item },
    #[serde(rename = "response.output_item.done")]
    ItemDone { output_index: Option<u64>, item: Item },
    #[serde(rename = "response.completed")]
    Completed { response: Response },
    #[serde(rename = "response.incomplete")]
    Incomplete { response: Response },
    #[serde(rename = "response.failed")]
    Failed { response: Option<Response> },
    #[serde(rename = "error")]
    Error,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item {
    Message {
        content: Option<Vec<Content>>,
        phase: Option<String>,
    },
    FunctionCall {
        call_id: Option<String>,
        name: Option<String>,
        #[serde(default)]
        arguments: Value,
        status: Option<String>,
        #[serde(flatten)]
        others: Map<String, Value>,
    },
    Reasoning(Map<String, Value>),
    /// The calls of tools that the server runs are among these.
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Content {
    text: Option<String>,
    refusal: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Response {
    status: Option<String>,
    incomplete_details: Value,
    error: Value,
    output: Option<Vec<Item>>,
    usage: Option<Counts>,
}

#[derive(Default, Deserialize)]
struct Counts {
    input_tokens: Option<u32>,
    output_tokens: Option<u32>,
    input_tokens_details: Option<draft::CacheCounts>,
    cost_in_usd_ticks: Option<u64>,
}
