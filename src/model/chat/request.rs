//! The body of a Chat Completions request.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;

use crate::config::Effort;
use crate::model::message::{Part, Said, Step};
use crate::model::wire::{self, Ask, DataUrl, Ephemeral, Extra};

pub fn head(ask: &Ask) -> Vec<u8> {
    let (request, traits) = (ask.request, ask.traits);
    let tools = request.tools.iter().map(|tool| Tool {
        function: Function { name: &tool.name, description: &tool.description, parameters: &tool.schema },
    });
    // OpenAI's reasoning models refuse the old name for the limit, and many servers know no other.
    let is_openai = ask.name.starts_with("gpt-");
    let head = Head {
        model: ask.name,
        stream: true,
        stream_options: ask.allows(Extra::StreamOptions).then_some(StreamOptions { include_usage: true }),
        reasoning_effort: traits.effort(request.effort),
        max_tokens: traits.max_output_tokens.filter(|_| !is_openai),
        max_completion_tokens: traits.max_output_tokens.filter(|_| is_openai),
        prompt_cache_key: ask.cache_key(),
        // Behind a gateway too, Claude caches only when asked.
        cache_control: (ask.name.contains("claude") && ask.allows(Extra::CacheControl))
            .then_some(Ephemeral {}),
        tools: tools.collect(),
        tool_choice: ask.forbids_calls().then_some("none"),
    };
    let mut bytes = wire::open_object(&head, "messages");
    wire::push(&mut bytes, &Message::System { content: request.system });
    bytes
}

pub fn step(bytes: &mut Vec<u8>, step: &Step, _mark: bool) {
    if !step.said.is_empty() {
        wire::push(bytes, &assistant(step));
    }
    for answer in &step.answers {
        wire::push(
            bytes,
            &Message::Tool { tool_call_id: &answer.call_id, content: wire::flagged_text(answer) },
        );
    }
    let parts = wire::user_parts(step);
    if !parts.is_empty() {
        wire::push(bytes, &Message::User { content: user_content(&parts) });
    }
}

fn assistant<'a>(step: &'a Step) -> Message<'a> {
    let (mut content, mut reasoning, mut tool_calls) = (String::new(), None, Vec::new());
    for said in &step.said {
        match said {
            Said::Text { text, .. } => content += text,
            // What the other protocols store has a type; this one's is a set of message fields.
            Said::Reasoning(wire) => {
                reasoning = wire.as_object().filter(|fields| !fields.contains_key("type"))
            }
            Said::Call(call) => {
                let function = Invocation { name: &call.name, arguments: call.input.to_string() };
                tool_calls.push(Call { id: &call.id, function });
            }
        }
    }
    Message::Assistant { content, reasoning, tool_calls }
}

/// One string unless there are images, since servers for text models may take nothing else.
fn user_content<'a>(parts: &[Part<'a>]) -> Content<'a> {
    let texts = parts.iter().map(|part| match part {
        Part::Text(text) => Some(*text),
        Part::Image(_) => None,
    });
    let part = |part: &Part<'a>| match *part {
        Part::Text(text) => ContentPart::Text { text },
        Part::Image(image) => ContentPart::ImageUrl { image_url: ImageUrl { url: DataUrl(image) } },
    };
    match texts.collect::<Option<Vec<_>>>() {
        Some(texts) => Content::Text(texts.join("\n\n")),
        None => Content::Parts(parts.iter().map(part).collect()),
    }
}

#[derive(Serialize)]
struct Head<'a> {
    model: &'a str,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<StreamOptions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<Effort>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_key: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Ephemeral>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<&'static str>,
}

#[derive(Serialize)]
struct StreamOptions {
    include_usage: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System {
        content: &'a str,
    },
    User {
        content: Content<'a>,
    },
    Assistant {
        content: String,
        #[serde(flatten)]
        reasoning: Option<&'a serde_json::Map<String, Value>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call<'a>>,
    },
    Tool {
        tool_call_id: &'a str,
        content: Cow<'a, str>,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: &'a str,
    function: Invocation<'a>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: String,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(String),
    Parts(Vec<ContentPart<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ContentPart<'a> {
    Text { text: &'a str },
    ImageUrl { image_url: ImageUrl<'a> },
}

#[derive(Serialize)]
struct ImageUrl<'a> {
    url: DataUrl<'a>,
}
