//! The chunks of a Chat Completions stream, which no two servers send alike.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::opaque::{CONTENT_PARTS, Opaque};
use crate::model::draft::{self, CacheCounts, Piece, RawCall};
use crate::model::message::Usage;
use crate::model::wire::{self, Decoder, Fault, Progress};
use crate::model::{Delta, Reply, Stop};

/// The fields whose text is shown as thinking. A server that sends both sends the same in each.
const THOUGHT_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];

#[derive(Default)]
pub struct Stream {
    text: String,
    refusal: String,
    opaque: Opaque,
    /// With the index that the server gave each.
    calls: Vec<(Option<i64>, RawCall)>,
    thought_bytes: usize,
    finish_reason: Option<String>,
    counts: Counts,
    done: bool,
}

impl Decoder for Stream {
    fn event(&mut self, data: &str, watch: &mut dyn FnMut(Delta)) -> Result<Progress, Fault> {
        if data.trim() == "[DONE]" {
            self.done = true;
            return Ok(Progress::Ended);
        }
        let chunk: Chunk = wire::parse_event(data)?.unwrap_or_default();
        let choice = chunk.choices.unwrap_or_default().into_iter().next().unwrap_or_default();
        // Kimi puts the usage inside the choice.
        if let Some(counts) = chunk.usage.or(choice.usage) {
            self.counts = counts;
        }
        if let Some(reason) = non_empty(choice.finish_reason) {
            self.finish_reason = Some(reason);
        }
        let says_error =
            [&chunk.object, &self.finish_reason].iter().any(|word| word.as_deref() == Some("error"));
        if says_error || chunk.error.is_some() {
            return Err(Fault::in_stream(data));
        }
        self.add(choice.delta.unwrap_or_default(), watch)
    }

    fn usage(&self) -> Usage {
        self.counts.usage()
    }

    fn output_bytes(&self) -> u64 {
        let arguments: usize = self.calls.iter().map(|(_, call)| call.arguments.len()).sum();
        (self.text.len() + self.thought_bytes + arguments) as u64
    }

    fn finish(self: Box<Self>) -> Result<Option<Reply>, Fault> {
        let stop = match self.finish_reason.as_deref() {
            None if !self.done => return Ok(None),
            _ if !self.refusal.is_empty() => Stop::Refused(self.refusal),
            Some(reason) => draft::stop_for(reason)?,
            // Some servers give no reason at all.
            None => Stop::Finished,
        };
        let mut pieces = vec![
            self.opaque.finish().map_or(Piece::Other, Piece::Reasoning),
            Piece::Text { text: self.text, phase: None },
        ];
        pieces.extend(self.calls.into_iter().map(|(_, call)| Piece::Call(call)));
        Ok(Some(draft::assemble(pieces, stop, self.counts.usage(), self.counts.dollars())))
    }
}

impl Stream {
    fn add(&mut self, more: More, watch: &mut dyn FnMut(Delta)) -> Result<Progress, Fault> {
        let mut progress = Progress::Idle;
        let mut thoughts = THOUGHT_FIELDS.iter().filter_map(|field| more.others.get(*field)?.as_str());
        if let Some(thought) = thoughts.find(|thought| !thought.is_empty()) {
            self.show_thought(thought, watch);
        }
        for (name, value) in more.others {
            if draft::is_opaque(&name, &value) {
                self.opaque.add(&name, value)?;
                progress = Progress::Advanced;
            }
        }
        let parts = match more.content {
            Some(Content::Parts(parts)) => parts,
            Some(Content::Text(text)) if !text.is_empty() => vec![Value::String(text)],
            _ => Vec::new(),
        };
        for part in parts {
            self.add_part(part, watch)?;
            progress = Progress::Advanced;
        }
        if let Some(refusal) = non_empty(more.refusal) {
            watch(Delta::Text(&refusal));
            self.refusal += &refusal;
            progress = Progress::Advanced;
        }
        for fragment in more.tool_calls.unwrap_or_default() {
            self.add_fragment(fragment, watch)?;
            progress = Progress::Advanced;
        }
        Ok(progress)
    }

    /// `part` is plain text, a text part, or Mistral's thinking, which holds text parts of its own.
    fn add_part(&mut self, part: Value, watch: &mut dyn FnMut(Delta)) -> Result<(), Fault> {
        if part["type"] == "thinking" {
            let inner = part["thinking"].as_array().map_or(&[][..], Vec::as_slice);
            for thought in inner.iter().filter_map(|inner| inner["text"].as_str()) {
                self.show_thought(thought, watch);
            }
            return self.opaque.add(CONTENT_PARTS, Value::Array(vec![part]));
        }
        if let Some(text) = part.as_str().or(part["text"].as_str()) {
            watch(Delta::Text(text));
            self.text += text;
        }
        Ok(())
    }

    fn show_thought(&mut self, thought: &str, watch: &mut dyn FnMut(Delta)) {
        watch(Delta::Thinking(thought));
        self.thought_bytes += thought.len();
    }

    fn add_fragment(&mut self, fragment: Fragment, watch: &mut dyn FnMut(Delta)) -> Result<(), Fault> {
        let function = fragment.function.unwrap_or_default();
        let id = non_empty(fragment.id);
        let name = non_empty(function.name);
        let arguments = draft::argument_text(function.arguments);

        let begins_a_call = name.is_some() && arguments.starts_with('{');
        let position = match self.continued_call(fragment.index, id.as_deref(), begins_a_call) {
            Some(position) => position,
            None => {
                draft::check_room(self.calls.len())?;
                self.calls.push((fragment.index, RawCall::default()));
                self.calls.len() - 1
            }
        };
        let (_, call) = &mut self.calls[position];
        if let Some(id) = id {
            call.id = id;
        }
        if let Some(name) = name {
            call.name = name;
        }
        call.arguments += &arguments;
        if arguments.contains('}') {
            draft::announce_call(&call.id, &call.name, &call.arguments, watch);
        }
        // A call has few fields of the protocol's own, so here every other one is the server's to have back.
        let others = fragment.others.into_iter();
        call.opaque.extend(others.filter(|(field, value)| field != "type" && !draft::is_void(value)));
        Ok(())
    }

    /// The position of the call that a fragment belongs to, or `None` if it is the first of a new one.
    fn continued_call(&self, index: Option<i64>, id: Option<&str>, begins_a_call: bool) -> Option<usize> {
        let position = self.calls.iter().rposition(|(known_index, call)| {
            let fits_index = index.is_none() || index == *known_index;
            let fits_id = id.is_none_or(|id| call.id.is_empty() || call.id == id);
            fits_index && fits_id
        })?;
        // Whole calls can come with one index and no ids, so a name with fresh JSON after whole JSON is new too.
        let (_, call) = &self.calls[position];
        if begins_a_call && serde_json::from_str::<Map<String, Value>>(&call.arguments).is_ok() {
            return None;
        }
        Some(position)
    }
}

fn non_empty(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

impl Counts {
    fn usage(&self) -> Usage {
        let prompt = self.prompt_tokens.unwrap_or(0);
        // xAI and Gemini leave reasoning out of `completion_tokens`, but not out of the total.
        let output = self.completion_tokens.max(self.total_tokens.map(|total| total.saturating_sub(prompt)));
        let mut cache = self.prompt_tokens_details.unwrap_or_default();
        cache.cached_tokens = cache.cached_tokens.or(self.cached_tokens).or(self.prompt_cache_hit_tokens);
        draft::inclusive_usage(prompt, Some(cache), output.unwrap_or(0))
    }

    fn dollars(&self) -> Option<f64> {
        if let Some(ticks) = self.cost_in_usd_ticks {
            return Some(draft::dollars_of_ticks(ticks));
        }
        let mut dollars = self.cost.as_f64()?;
        // With the user's own key behind OpenRouter, `cost` is only OpenRouter's fee.
        if self.is_byok == Some(true) {
            dollars += self.cost_details["upstream_inference_cost"].as_f64().unwrap_or(0.0);
        }
        (dollars >= 0.0).then_some(dollars)
    }
}

#[derive(Default, Deserialize)]
struct Chunk {
    object: Option<String>,
    choices: Option<Vec<Choice>>,
    usage: Option<Counts>,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Choice {
    delta: Option<More>,
    finish_reason: Option<String>,
    usage: Option<Counts>,
}

#[derive(Default, Deserialize)]
struct More {
    content: Option<Content>,
    refusal: Option<String>,
    tool_calls: Option<Vec<Fragment>>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Content {
    Text(String),
    Parts(Vec<Value>),
}

#[derive(Deserialize)]
struct Fragment {
    index: Option<i64>,
    id: Option<String>,
    function: Option<Function>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Function {
    name: Option<String>,
    arguments: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Counts {
    prompt_tokens: Option<u32>,
    completion_tokens: Option<u32>,
    total_tokens: Option<u32>,
    prompt_tokens_details: Option<CacheCounts>,
    /// Kimi's name for the tokens that were read from the cache.
    cached_tokens: Option<u32>,
    /// DeepSeek's name for them.
    prompt_cache_hit_tokens: Option<u32>,
    cost_in_usd_ticks: Option<u64>,
    /// OpenRouter's, in dollars. Other servers have an object of this name.
    cost: Value,
    is_byok: Option<bool>,
    cost_details: Value,
}
