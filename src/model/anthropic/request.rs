//! The body of a Messages request.

use serde::Serialize;
use serde_json::Value;

use crate::config::{Effort, Thinking};
use crate::model::message::{Answer, Part, Said, Step};
use crate::model::table::Off;
use crate::model::wire::{self, Ask, Ephemeral};
use crate::tool::Image;

const DEFAULT_MAX_TOKENS: u64 = 32_000;
const MIN_BUDGET_TOKENS: u64 = 1024;

pub fn head(ask: &Ask) -> Vec<u8> {
    let (request, traits) = (ask.request, ask.traits);
    let limit = traits.max_output_tokens.unwrap_or(DEFAULT_MAX_TOKENS.min(traits.context_window.div_ceil(3)));
    let max_tokens = ask.room.map_or(limit, |room| room.min(limit));
    let (thinking, effort) = thinking(ask, max_tokens);
    let system = Marked { block: Block::Text { text: request.system }, cache_control: Some(Ephemeral {}) };
    let tools = request.tools.iter();
    let head = Head {
        model: ask.name,
        stream: true,
        max_tokens,
        thinking,
        output_config: effort.map(|effort| OutputConfig { effort }),
        tools: tools
            .map(|tool| Tool { name: &tool.name, description: &tool.description, input_schema: &tool.schema })
            .collect(),
        system: (!request.system.trim().is_empty()).then_some([system]),
        tool_choice: ask.forbids_calls().then_some(NoTool {}),
    };
    wire::open_object(&head, "messages")
}

pub fn step(bytes: &mut Vec<u8>, step: &Step, mark: bool) {
    if !step.said.is_empty() {
        wire::push(
            bytes,
            &Message { role: "assistant", content: step.said.iter().filter_map(said).collect() },
        );
    }
    let blocks = step.answers.iter().map(result).chain(step.told().map(part));
    let mut content: Vec<_> = blocks.map(|block| Marked { block, cache_control: None }).collect();
    if let Some(last) = content.last_mut() {
        last.cache_control = mark.then_some(Ephemeral {});
    }
    wire::push(bytes, &Message { role: "user", content });
}

fn thinking(ask: &Ask, max_tokens: u64) -> (Option<Mode>, Option<Effort>) {
    let (wanted, traits) = (ask.request.effort, ask.traits);
    let adaptive = Some(Mode::Adaptive { display: "summarized" });
    match (traits.thinking, wanted) {
        (Some(Thinking::None), _) | (Some(Thinking::Budget) | None, None | Some(Effort::None)) => {
            (None, None)
        }
        (Some(Thinking::Budget), Some(effort)) => {
            let budget_tokens =
                (MIN_BUDGET_TOKENS << (effort as u8 - Effort::Minimal as u8)).min(max_tokens / 2);
            ((budget_tokens >= MIN_BUDGET_TOKENS).then_some(Mode::Enabled { budget_tokens }), None)
        }
        (_, Some(Effort::None)) if traits.off == Off::Disabled => (Some(Mode::Disabled), None),
        (_, Some(Effort::None)) if traits.off == Off::BetweenTools => (Some(Mode::BetweenTools), None),
        _ => (adaptive, traits.effort(wanted).map(|effort| effort.max(Effort::Low))),
    }
}

fn said<'a>(said: &'a Said) -> Option<Block<'a>> {
    match said {
        Said::Text { text, .. } => Some(Block::Text { text }),
        Said::Call(call) => Some(Block::ToolUse { id: &call.id, name: &call.name, input: call.input }),
        Said::Reasoning(wire) => matches!(wire["type"].as_str(), Some("thinking" | "redacted_thinking"))
            .then_some(Block::Verbatim(wire)),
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
        Part::Image(Image { media_type, base64 }) => {
            Block::Image { source: Source { media_type, data: base64 } }
        }
    }
}

#[derive(Serialize)]
struct Head<'a> {
    model: &'a str,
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
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: &'a Value,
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
