//! The chunks of a Chat Completions stream, which no two servers send alike.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::model::draft::{self, CacheCounts, Piece, RawCall};
use crate::model::message::Usage;
use crate::model::wire::{self, Decoder, Fault, Progress};
use crate::model::{Delta, Reply, Stop};

type Detail = Map<String, Value>;

#[derive(Default)]
pub struct Stream {
    text: String,
    refusal: String,
    reasoning: String,
    /// The field in which the server sent its reasoning, and in which it gets it back.
    reasoning_field: &'static str,
    /// OpenRouter's signed form of the reasoning.
    details: Vec<Detail>,
    /// With the index that the server gave each.
    calls: Vec<(Option<i64>, RawCall)>,
    finish_reason: Option<String>,
    usage: Usage,
    done: bool,
}

impl Decoder for Stream {
    fn event(&mut self, data: &str, watch: &mut dyn FnMut(Delta)) -> Result<Progress, Fault> {
        if data.trim() == "[DONE]" {
            self.done = true;
            return Ok(Progress::Ended);
        }
        let chunk: Chunk = wire::parse_event(data)?.unwrap_or_default();
        let choice = chunk.choices.into_iter().flatten().next().unwrap_or_default();
        let finish_reason = present(choice.finish_reason);
        let failed = [chunk.object.as_deref(), finish_reason.as_deref()].contains(&Some("error"));
        if failed || chunk.error.is_some() {
            return Err(Fault::in_stream(data));
        }
        self.finish_reason = finish_reason.or(self.finish_reason.take());
        self.usage = chunk.usage.map_or(self.usage, Counts::into_usage);
        self.extend(choice.delta.unwrap_or_default(), watch)
    }

    fn finish(self: Box<Self>) -> Option<Reply> {
        let stop = match self.finish_reason.as_deref() {
            None if !self.done => return None,
            _ if !self.refusal.is_empty() => Stop::Refused(self.refusal),
            Some("content_filter") => Stop::Refused("the provider's content filter stopped the reply".into()),
            Some("length" | "model_length") => Stop::CutOff { in_call: false },
            _ => Stop::Finished,
        };
        // Servers want reasoning back only within a loop of calls.
        let reasoning = match (self.calls.is_empty(), self.details.is_empty(), self.reasoning.is_empty()) {
            (false, false, _) => Piece::Reasoning(json!({"reasoning_details": self.details})),
            (false, true, false) => Piece::Reasoning(json!({self.reasoning_field: self.reasoning})),
            _ => Piece::Other,
        };
        let calls = self.calls.into_iter().map(|(_, call)| Piece::Call(call));
        let pieces = [reasoning, Piece::Text { text: self.text, phase: None }].into_iter().chain(calls);
        Some(draft::assemble(pieces.collect(), stop, self.usage))
    }
}

impl Stream {
    fn extend(&mut self, more: More, watch: &mut dyn FnMut(Delta)) -> Result<Progress, Fault> {
        let mut progress = Progress::Idle;
        let thoughts = [("reasoning_content", more.reasoning_content), ("reasoning", more.reasoning)];
        if let Some((field, thought)) =
            thoughts.into_iter().find_map(|(field, text)| Some((field, present(text)?)))
        {
            watch(Delta::Thinking(&thought));
            self.reasoning += &thought;
            (self.reasoning_field, progress) = (field, Progress::Advanced);
        }
        for (whole, text) in [(&mut self.text, more.content), (&mut self.refusal, more.refusal)] {
            if let Some(text) = present(text) {
                watch(Delta::Text(&text));
                *whole += &text;
                progress = Progress::Advanced;
            }
        }
        for detail in more.reasoning_details.into_iter().flatten() {
            self.add_detail(detail)?;
            progress = Progress::Advanced;
        }
        for fragment in more.tool_calls.into_iter().flatten() {
            self.add_fragment(fragment)?;
            progress = Progress::Advanced;
        }
        Ok(progress)
    }

    fn add_fragment(&mut self, fragment: Fragment) -> Result<(), Fault> {
        let function = fragment.function.unwrap_or_default();
        let (id, name) = (present(fragment.id), present(function.name));
        let arguments = draft::argument_text(function.arguments);
        let is_continued = |(index, call): &(Option<i64>, RawCall)| {
            let same_index = fragment.index.is_none() || fragment.index == *index;
            same_index && id.as_ref().is_none_or(|id| call.id.is_empty() || call.id == *id)
        };
        // Whole calls can come with one index and no ids, so a name with fresh JSON begins one too.
        let begins_anew = |call: &RawCall| {
            name.is_some()
                && arguments.starts_with('{')
                && serde_json::from_str::<Detail>(&call.arguments).is_ok()
        };
        let known =
            self.calls.iter().rposition(is_continued).filter(|&known| !begins_anew(&self.calls[known].1));
        if known.is_none() {
            draft::check_room(self.calls.len())?;
            self.calls.push((fragment.index, RawCall::default()));
        }
        let position = known.unwrap_or(self.calls.len() - 1);
        let call = &mut self.calls[position].1;
        for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
            if let Some(value) = value {
                *field = value;
            }
        }
        call.arguments += &arguments;
        Ok(())
    }

    /// Joins the fragments of one detail, whose signature comes in the last of them.
    fn add_detail(&mut self, detail: Detail) -> Result<(), Fault> {
        let is_continued = |last: &&mut Detail| {
            !detail.contains_key("data")
                && ["type", "index"].iter().all(|key| last.get(*key) == detail.get(*key))
        };
        let Some(last) = self.details.last_mut().filter(is_continued) else {
            draft::check_room(self.details.len())?;
            self.details.push(detail);
            return Ok(());
        };
        for (key, value) in detail {
            match (matches!(key.as_str(), "text" | "summary"), last.get_mut(&key), value) {
                (true, Some(Value::String(text)), Value::String(more)) => *text += &more,
                (_, Some(_), value) if value.is_null() || value == "" => {}
                (_, _, value) => drop(last.insert(key, value)),
            }
        }
        Ok(())
    }
}

fn present(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

impl Counts {
    fn into_usage(self) -> Usage {
        let prompt = self.prompt_tokens.unwrap_or(0);
        // xAI leaves reasoning out of `completion_tokens`, but not out of the total.
        let output = self.completion_tokens.max(self.total_tokens.map(|total| total.saturating_sub(prompt)));
        draft::inclusive_usage(prompt, self.prompt_tokens_details, output.unwrap_or(0))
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
}

#[derive(Default, Deserialize)]
struct More {
    content: Option<String>,
    refusal: Option<String>,
    reasoning: Option<String>,
    reasoning_content: Option<String>,
    reasoning_details: Option<Vec<Detail>>,
    tool_calls: Option<Vec<Fragment>>,
}

#[derive(Deserialize)]
struct Fragment {
    index: Option<i64>,
    id: Option<String>,
    function: Option<Function>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Function {
    name: Option<String>,
    arguments: Value,
}

#[derive(Deserialize)]
struct Counts {
    prompt_tokens: Option<u32>,
    completion_tokens: Option<u32>,
    total_tokens: Option<u32>,
    prompt_tokens_details: Option<CacheCounts>,
}
