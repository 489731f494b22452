//! The body of a Messages request.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::config::{Effort, Thinking};
use crate::model::dialect::{Dialect, Quirk};
use crate::model::message::{Answer, Part, Said, Step};
use crate::model::table::ThinkingOff;
use crate::model::wire::{self, Ask, Ephemeral};
use crate::tool::Image;

const DEFAULT_MAX_TOKENS: u64 = 32_000;
const MIN_BUDGET_TOKENS: u64 = 1024;
const VERTEX_VERSION: &str = "vertex-2023-10-16";

/// Unasked, Claude holds a call's input back until it is whole, and a long file then looks like a stall.
/// The header asks this for all tools at once, where `eager_input_streaming` would lengthen each of them.
pub fn betas(ask: &Ask) -> &'static [&'static str] {
    if ask.name.contains("claude") && !ask.dialect.has(Quirk::RefusesInputStreaming) {
        return &["fine-grained-tool-streaming-2025-05-14"];
    }
    &[]
}

pub fn head(ask: &Ask) -> Vec<u8> {
    let request = ask.request;
    let usual_limit = DEFAULT_MAX_TOKENS.min(ask.traits.context_window.div_ceil(3));
    let max_tokens = ask.traits.max_output_tokens.unwrap_or(usual_limit).min(ask.room.unwrap_or(u64::MAX));
    let (thinking, effort) = thinking(ask, max_tokens);
    let system = Marked { block: Block::Text { text: request.system }, cache_control: marker(ask.dialect) };
    let tools = request.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        input_schema: &tool.schema,
    });
    let is_named_in_url = ask.dialect.has(Quirk::NamesModelInUrl);
    let head = Head {
        model: (!is_named_in_url).then_some(ask.name),
        anthropic_version: is_named_in_url.then_some(VERTEX_VERSION),
        stream: true,
        max_tokens,
        thinking,
        output_config: effort.map(|effort| OutputConfig { effort }),
        tools: tools.collect(),
        system: (!request.system.trim().is_empty()).then_some([system]),
        tool_choice: ask.forbids_calls().then_some(NoTool {}),
    };
    wire::open_object(&head, "messages")
}

pub fn step(bytes: &mut Vec<u8>, step: &Step, dialect: Dialect, ends_in_marker: bool) {
    if !step.said.is_empty() {
        let content = step.said.iter().filter_map(|part| said(part, dialect)).collect();
        wire::push(bytes, &Message { role: "assistant", content });
    }
    let blocks = step.answers.iter().map(result).chain(step.told().map(part));
    let mut content: Vec<_> = blocks.map(|block| Marked { block, cache_control: None }).collect();
    if ends_in_marker && let Some(last) = content.last_mut() {
        last.cache_control = marker(dialect);
    }
    wire::push(bytes, &Message { role: "user", content });
}

fn marker(dialect: Dialect) -> Option<Ephemeral> {
    (!dialect.has(Quirk::RefusesCacheControl)).then_some(Ephemeral {})
}

/// The values of `thinking` and of `output_config.effort`.
fn thinking(ask: &Ask, max_tokens: u64) -> (Option<Mode>, Option<Effort>) {
    let wanted = ask.request.effort;
    let wants_thinking = wanted.is_some_and(|effort| effort > Effort::None);
    match ask.traits.thinking {
        Some(Thinking::None) => return (None, None),
        Some(Thinking::Budget) => return (wanted.and_then(|effort| budget(effort, max_tokens)), None),
        None if !wants_thinking => return (None, None),
        _ => {}
    }
    match (wanted, ask.traits.thinking_off) {
        (Some(Effort::None), ThinkingOff::Disabled) => (Some(Mode::Disabled), None),
        (Some(Effort::None), ThinkingOff::BetweenTools) => (Some(Mode::BetweenTools), None),
        _ => {
            // This protocol has no level below `low`.
            let effort = ask.traits.effort(wanted).map(|effort| effort.max(Effort::Low));
            (Some(Mode::Adaptive { display: "summarized" }), effort)
        }
    }
}

/// The least budget at `minimal`, doubling with each level, but leaving half of the output to the answer.
fn budget(effort: Effort, max_tokens: u64) -> Option<Mode> {
    let levels_above_minimal = (effort as u8).checked_sub(Effort::Minimal as u8)?;
    let budget_tokens = (MIN_BUDGET_TOKENS << levels_above_minimal).min(max_tokens / 2);
    (budget_tokens >= MIN_BUDGET_TOKENS).then_some(Mode::Enabled { budget_tokens })
}

fn said<'a>(said: &'a Said, dialect: Dialect) -> Option<Block<'a>> {
    match said {
        Said::Text { text, .. } => Some(Block::Text { text }),
        Said::Call(call) => {
            Some(Block::ToolUse { id: &call.id, name: &call.name, input: call.input, opaque: call.opaque })
        }
        Said::Reasoning(wire) => match wire["type"].as_str() {
            Some("thinking") if wire["signature"] == "" && dialect.has(Quirk::RefusesUnsignedThinking) => {
                None
            }
            Some("thinking" | "redacted_thinking") => Some(Block::Verbatim(wire)),
            // The provider's protocol has been changed in the config since this was stored.
            _ => None,
        },
    }
}

fn result<'a>(answer: &'a Answer) -> Block<'a> {
    let parts = [Part::Text(answer.text)].into_iter().chain(answer.images.iter().map(Part::Image));
    // An error may hold only text.
    let is_error = answer.is_error && answer.images.is_empty();
    let content = match answer.images {
        [] => Content::Text(answer.text),
        _ => Content::Blocks(parts.map(part).collect()),
    };
    Block::ToolResult { tool_use_id: &answer.call_id, content, is_error }
}

fn part(part: Part) -> Block {
    match part {
        Part::Text(text) => Block::Text { text },
        Part::Image(file @ Image { media_type, base64 }) => {
            let source = Source { media_type, data: base64 };
            if file.is_pdf() { Block::Document { source } } else { Block::Image { source } }
        }
    }
}

#[derive(Serialize)]
struct Head<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    anthropic_version: Option<&'static str>,
    stream: bool,
    max_tokens: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<Mode>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_config: Option<OutputConfig>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system: Option<[Marked<'a>; 1]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<NoTool>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Mode {
    Adaptive { display: &'static str },
    Enabled { budget_tokens: u64 },
    Disabled,
    BetweenTools,
}

#[derive(Serialize)]
struct OutputConfig {
    effort: Effort,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "none")]
struct NoTool {}

#[derive(Serialize)]
struct Message<T> {
    role: &'static str,
    content: Vec<T>,
}

#[derive(Serialize)]
struct Marked<'a> {
    #[serde(flatten)]
    block: Block<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Ephemeral>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
    },
    Image {
        source: Source<'a>,
    },
    Document {
        source: Source<'a>,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: &'a Value,
        #[serde(flatten)]
        opaque: Option<&'a Map<String, Value>>,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: Content<'a>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
    },
    #[serde(untagged)]
    Verbatim(&'a Value),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(&'a str),
    Blocks(Vec<Block<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: &'a str,
    data: &'a str,
}
