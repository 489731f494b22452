//! The body of a Chat Completions request.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::opaque::CONTENT_PARTS;
use crate::config::Effort;
use crate::model::dialect::{Dialect, Quirk};
use crate::model::message::{Part, Said, Step};
use crate::model::wire::{self, Ask, DataUrl, Ephemeral};

/// What Gemini takes in place of a signature, for a call that another model made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";
/// Stands between results and the user's words, for a server that wants a reply there.
const AFTER_RESULTS: &str = "I have the results.";

pub fn head(ask: &Ask) -> Vec<u8> {
    let Ask { request, traits, dialect, .. } = *ask;
    let tools = request.tools.iter().map(|tool| Tool {
        function: Function { name: &tool.name, description: &tool.description, parameters: &tool.schema },
    });
    let has_new_limit_name = dialect.has(Quirk::NeedsNewLimitName);
    // Behind a gateway too, Claude caches only when asked.
    let asks_for_cache = ask.name.contains("claude") && !dialect.has(Quirk::RefusesCacheControl);
    let head = Head {
        model: ask.name,
        stream: true,
        stream_options: (!dialect.has(Quirk::RefusesStreamOptions))
            .then_some(StreamOptions { include_usage: true }),
        reasoning_effort: traits.effort(request.effort),
        max_tokens: traits.max_output_tokens.filter(|_| !has_new_limit_name),
        max_completion_tokens: traits.max_output_tokens.filter(|_| has_new_limit_name),
        prompt_cache_key: ask.cache_key(),
        cache_control: asks_for_cache.then_some(Ephemeral {}),
        tools: tools.collect(),
        tool_choice: ask.forbids_calls().then_some("none"),
    };
    let mut bytes = wire::open_object(&head, "messages");
    wire::push(&mut bytes, &Message::System { content: request.system });
    bytes
}

pub fn step(bytes: &mut Vec<u8>, step: &Step, dialect: Dialect, _ends_in_marker: bool) {
    if !step.said.is_empty() {
        wire::push(bytes, &assistant(&step.said, dialect));
    }
    for answer in &step.answers {
        wire::push(
            bytes,
            &Message::Tool { tool_call_id: &answer.call_id, content: wire::flagged_text(answer) },
        );
    }
    let parts = wire::user_parts(step);
    if parts.is_empty() {
        return;
    }
    if !step.answers.is_empty() && dialect.has(Quirk::RefusesUserAfterResult) {
        wire::push(bytes, &assistant(&[Said::Text { text: AFTER_RESULTS, phase: None }], dialect));
    }
    wire::push(bytes, &Message::User { content: user_content(&parts) });
}

fn assistant<'a>(reply: &'a [Said], dialect: Dialect) -> Message<'a> {
    let mut text = String::new();
    let mut opaque = Map::new();
    let mut tool_calls = Vec::new();
    for said in reply {
        match said {
            Said::Text { text: more, .. } => text += more,
            // What the other protocols store has a type. This one's is a set of fields of the message.
            Said::Reasoning(Value::Object(fields)) if !fields.contains_key("type") => opaque = fields.clone(),
            Said::Reasoning(_) => {}
            Said::Call(call) => {
                let function = Invocation { name: &call.name, arguments: call.input.to_string() };
                tool_calls.push(Call {
                    id: &call.id,
                    function,
                    opaque: call.opaque.cloned().unwrap_or_default(),
                });
            }
        }
    }

    if dialect.has(Quirk::RefusesOwnReasoning) {
        opaque.clear();
    }
    if dialect.has(Quirk::NeedsReasoning) {
        opaque.entry("reasoning_content").or_insert_with(|| "".into());
    }
    // Of calls that were made together, only the first is signed.
    if dialect.has(Quirk::NeedsSignature)
        && let Some(first) = tool_calls.first_mut()
    {
        first
            .opaque
            .entry("extra_content")
            .or_insert_with(|| json!({"google": {"thought_signature": NO_SIGNATURE}}));
    }
    let content = match opaque.shift_remove(CONTENT_PARTS) {
        Some(Value::Array(mut parts)) => {
            if !text.is_empty() {
                parts.push(json!({"type": "text", "text": text}));
            }
            Value::Array(parts)
        }
        _ => Value::String(text),
    };
    Message::Assistant { content, opaque, tool_calls }
}

/// One string unless there are images, since servers for text models may take nothing else.
fn user_content<'a>(parts: &[Part<'a>]) -> Content<'a> {
    let mut texts = Vec::new();
    let mut all = Vec::new();
    for part in parts {
        match *part {
            Part::Text(text) => {
                texts.push(text);
                all.push(ContentPart::Text { text });
            }
            Part::Image(pdf) if pdf.is_pdf() => all
                .push(ContentPart::File { file: File { filename: wire::PDF_NAME, file_data: DataUrl(pdf) } }),
            Part::Image(image) => {
                all.push(ContentPart::ImageUrl { image_url: ImageUrl { url: DataUrl(image) } })
            }
        }
    }
    if texts.len() == all.len() { Content::Text(texts.join("\n\n")) } else { Content::Parts(all) }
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
        content: Value,
        #[serde(flatten)]
        opaque: Map<String, Value>,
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
    #[serde(flatten)]
    opaque: Map<String, Value>,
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
    File { file: File<'a> },
}

#[derive(Serialize)]
struct File<'a> {
    filename: &'static str,
    file_data: DataUrl<'a>,
}

#[derive(Serialize)]
struct ImageUrl<'a> {
    url: DataUrl<'a>,
}
