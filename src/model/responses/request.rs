//! The body of a Responses request. The server stores nothing, so each holds the whole conversation.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::config::{Effort, Thinking};
use crate::model::dialect::{Dialect, Quirk};
use crate::model::message::{Part, Said, Step};
use crate::model::wire::{self, Ask, DataUrl};

pub fn head(ask: &Ask) -> Vec<u8> {
    let Ask { request, traits, dialect, .. } = *ask;
    let effort = traits.effort(request.effort);
    // xAI streams summaries unasked, and some of its models refuse any reasoning settings.
    let summarises =
        traits.thinking == Some(Thinking::Effort) && !dialect.has(Quirk::RefusesReasoningSummary);
    let encrypts = traits.thinking != Some(Thinking::None) && !dialect.has(Quirk::RefusesEncryptedReasoning);
    let tools = request.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        parameters: &tool.schema,
        // Left out it means true, and the model would fill in every optional field.
        strict: false,
    });
    let head = Head {
        model: ask.name,
        stream: true,
        store: false,
        include: encrypts.then_some(["reasoning.encrypted_content"]),
        reasoning: (summarises || effort.is_some())
            .then_some(Reasoning { effort, summary: summarises.then_some("auto") }),
        max_output_tokens: traits.max_output_tokens,
        prompt_cache_key: ask.cache_key(),
        tools: tools.collect(),
        instructions: request.system,
        tool_choice: ask.forbids_calls().then_some("none"),
    };
    wire::open_object(&head, "input")
}

pub fn step(bytes: &mut Vec<u8>, step: &Step, _: Dialect, _ends_in_marker: bool) {
    for said in &step.said {
        let item = match said {
            Said::Text { text, phase } => Item::Assistant { role: "assistant", content: text, phase: *phase },
            Said::Call(call) => Item::FunctionCall {
                call_id: &call.id,
                name: &call.name,
                arguments: call.input.to_string(),
                opaque: call.opaque,
            },
            Said::Reasoning(wire) if wire["type"] == "reasoning" => Item::Verbatim(wire),
            Said::Reasoning(_) => continue,
        };
        wire::push(bytes, &item);
    }
    for answer in &step.answers {
        wire::push(
            bytes,
            &Item::FunctionCallOutput { call_id: &answer.call_id, output: wire::flagged_text(answer) },
        );
    }
    let content = wire::user_parts(step).into_iter().map(|part| match part {
        Part::Text(text) => Content::InputText { text },
        Part::Image(pdf) if pdf.is_pdf() => {
            Content::InputFile { filename: wire::PDF_NAME, file_data: DataUrl(pdf) }
        }
        Part::Image(image) => Content::InputImage { image_url: DataUrl(image), detail: "auto" },
    });
    if content.len() > 0 {
        wire::push(bytes, &Item::User { role: "user", content: content.collect() });
    }
}

#[derive(Serialize)]
struct Head<'a> {
    model: &'a str,
    stream: bool,
    store: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    include: Option<[&'static str; 1]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Reasoning>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_output_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_key: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    instructions: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<&'static str>,
}

#[derive(Serialize)]
struct Reasoning {
    #[serde(skip_serializing_if = "Option::is_none")]
    effort: Option<Effort>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<&'static str>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    #[serde(rename = "message")]
    User {
        role: &'static str,
        content: Vec<Content<'a>>,
    },
    /// A plain string, since with parts some servers also want the id that it was stored under.
    #[serde(rename = "message")]
    Assistant {
        role: &'static str,
        content: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'a str>,
    },
    FunctionCall {
        call_id: &'a str,
        name: &'a str,
        arguments: String,
        #[serde(flatten)]
        opaque: Option<&'a Map<String, Value>>,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: Cow<'a, str>,
    },
    #[serde(untagged)]
    Verbatim(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[expect(clippy::enum_variant_names, reason = "they are the protocol's names")]
enum Content<'a> {
    InputText { text: &'a str },
    InputImage { image_url: DataUrl<'a>, detail: &'static str },
    InputFile { filename: &'static str, file_data: DataUrl<'a> },
}
