//! Replies that end a turn in form, but are no answer: nothing, reasoning alone, or a call written as text.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};
use serde_json::Value;

use crate::tool::{ToolSpec, tool_named};

/// What opens a call in the chat templates of open models, and in Claude's and GPT's own. It reaches the text
/// when a server has no parser for it, or when the model gets it slightly wrong.
const CALL_OPENERS: &[&str] = &[
    "<tool_call>",
    "<tool_calls>",
    "<tool_use>",
    "<tool_code>",
    ":tool_call>",
    "<function=",
    "<function_call>",
    "<function_calls>",
    "<function name=",
    "<invoke name=",
    ":invoke name=",
    "[TOOL_CALLS]",
    "[TOOL_CALL]",
    "[TOOL_REQUEST]",
    "<|tool_call|>",
    "<|tool_call>",
    "<|tool_call_start|>",
    "<|tool_call_begin|>",
    "<|python_tag|>",
    "<|python_start|>",
    "<｜tool▁call▁begin｜>",
    "｜invoke name=",
    "to=functions.",
];
const REASONING_TAGS: [(&str, &str); 3] =
    [("<think>", "</think>"), ("<thinking>", "</thinking>"), ("[THINK]", "[/THINK]")];
/// The last character of a call in any of those forms.
const CALL_ENDS: [char; 4] = ['>', '}', ']', ')'];
/// The end of a reply is searched for calls in JSON from this many lines, which bounds the time that it takes.
const MAX_JSON_STARTS: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NonAnswer {
    Empty,
    OnlyReasoning,
    WrittenCall,
}

impl NonAnswer {
    /// Of a finished reply that made no call. `earlier` is the text that it continues, if it does.
    pub fn find(earlier: &str, text: &str, has_reasoning: bool, tools: &[ToolSpec]) -> Option<Self> {
        if text.trim().is_empty() {
            return Some(if has_reasoning { Self::OnlyReasoning } else { Self::Empty });
        }
        let whole = format!("{earlier}{text}");
        let spoken = after_reasoning(&whole).trim_end();
        if spoken.trim().is_empty() {
            return Some(Self::OnlyReasoning);
        }
        (!tools.is_empty() && has_written_call(spoken, tools)).then_some(Self::WrittenCall)
    }

    /// Completes "The model's reply …".
    pub fn description(self) -> &'static str {
        match self {
            Self::Empty => "was empty",
            Self::OnlyReasoning => "held only reasoning",
            Self::WrittenCall => "had a tool call written as text, which did not run",
        }
    }

    pub fn note_for_model(self) -> &'static str {
        match self {
            Self::Empty => "Your reply was empty. Go on with the work, or give your answer if it is done.",
            Self::OnlyReasoning => {
                "Your reply held only reasoning, which the user does not read. Go on with the work, or give your \
                 answer if it is done."
            }
            Self::WrittenCall => {
                "You wrote a tool call as text, so nothing ran. Make it as a real tool call. If you only meant to \
                 show it, put it in a code block."
            }
        }
    }

    pub fn advice_for_user(self) -> &'static str {
        match self {
            Self::Empty | Self::OnlyReasoning => "Reword the request, or try another model",
            Self::WrittenCall => {
                "The server may lack a parser for this model's calls (see: myco --help models), or try another model"
            }
        }
    }
}

/// A server without a parser for reasoning leaves it at the start of the text.
fn after_reasoning(text: &str) -> &str {
    for (open, close) in REASONING_TAGS {
        if let Some(rest) = text.trim_start().strip_prefix(open) {
            return rest.split_once(close).map_or("", |(_, answer)| answer);
        }
        // The server's template may have supplied the opening tag.
        if text.trim_end().ends_with(close) && !text.contains(open) {
            return "";
        }
    }
    text
}

fn has_written_call(text: &str, tools: &[ToolSpec]) -> bool {
    let quoted = quoted_ranges(text);
    let is_quoted = |offset: usize| {
        let next = quoted.partition_point(|range| range.end <= offset);
        quoted.get(next).is_some_and(|range| range.contains(&offset))
    };
    let ends_like_call = text.ends_with(CALL_ENDS);
    let mut json_starts = Vec::new();
    let mut line_start = 0;
    for line in text.split_inclusive('\n') {
        let start = line_start + line.len() - line.trim_start().len();
        let from_here = &text[start..];
        if !line.trim().is_empty() && !is_quoted(start) {
            let is_patch = from_here.starts_with("*** Begin Patch") && text.ends_with("*** End Patch");
            if is_patch || begins_with_tool(from_here, tools, ends_like_call) {
                return true;
            }
            if line.starts_with(['{', '[']) {
                json_starts.push(from_here);
            }
        }
        // In the middle of a sentence, an opener is a call only if the reply also ends as a call does.
        let may_be_call = ends_like_call || from_here.starts_with(['<', '[']);
        for opener in CALL_OPENERS.iter().filter(|_| may_be_call) {
            let Some(at) = line.find(opener).map(|at| line_start + at) else { continue };
            if !is_quoted(at) && begins_with_payload(&text[at + opener.len()..]) {
                return true;
            }
        }
        line_start += line.len();
    }
    json_starts.iter().rev().take(MAX_JSON_STARTS).any(|rest| begins_with_json_call(rest, tools))
}

/// Code blocks, code spans and block quotes, in order and without those that lie inside another.
fn quoted_ranges(markdown: &str) -> Vec<Range<usize>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    for (event, range) in Parser::new(markdown).into_offset_iter() {
        let quotes = matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_) | Tag::BlockQuote(_)));
        if quotes && ranges.last().is_none_or(|last| last.end <= range.start) {
            ranges.push(range);
        }
    }
    ranges
}

/// Whether what follows an opener is a call's data or a tool's name, rather than the rest of a sentence.
fn begins_with_payload(rest: &str) -> bool {
    let rest = rest.trim_start();
    if rest.starts_with(['{', '[', '<', '"']) {
        return true;
    }
    let is_in_name = |character: char| character.is_ascii_alphanumeric() || "_-.:".contains(character);
    let after_name = rest.trim_start_matches(is_in_name);
    let name = &rest[..rest.len() - after_name.len()];
    let next = after_name.trim_start_matches(' ');
    if name.is_empty() || name.ends_with(['.', ':']) {
        return false;
    }
    next.starts_with(['>', '<', '{', '[', '(', '\n', '\r']) || next.starts_with("json")
}

/// `<bash>…</bash>`, or `[bash(command="ls")]` as the end of the reply.
fn begins_with_tool(rest: &str, tools: &[ToolSpec], ends_like_call: bool) -> bool {
    tools.iter().any(|tool| {
        let name = tool.name.as_str();
        let after_tag = rest.strip_prefix('<').and_then(|rest| rest.strip_prefix(name));
        if after_tag.is_some_and(|after| after.starts_with(['>', ' '])) {
            return ends_like_call || rest.contains(&format!("</{name}>"));
        }
        let after_name = rest.trim_start_matches('[').strip_prefix(name);
        let Some(arguments) = after_name.and_then(|after| after.strip_prefix('(')) else { return false };
        let first_field = arguments.trim_start().split('=').next().unwrap_or_default();
        ends_like_call && (arguments.starts_with('{') || tool.schema["properties"].get(first_field).is_some())
    })
}

fn begins_with_json_call(rest: &str, tools: &[ToolSpec]) -> bool {
    let first = serde_json::Deserializer::from_str(rest).into_iter::<Value>().next();
    matches!(first, Some(Ok(value)) if is_json_call(&value, tools))
}

fn is_json_call(value: &Value, tools: &[ToolSpec]) -> bool {
    if let Some(items) = value.as_array() {
        return items.first().is_some_and(|first| is_json_call(first, tools));
    }
    let wrappers = ["function", "function_call", "tool_call", "tool_calls"];
    if wrappers.iter().filter_map(|field| value.get(field)).any(|inner| is_json_call(inner, tools)) {
        return true;
    }
    let name = ["name", "tool", "tool_name", "function"].iter().find_map(|field| value.get(field)?.as_str());
    let has_input =
        ["arguments", "parameters", "input", "args"].iter().any(|field| value.get(field).is_some());
    has_input && name.is_some_and(|name| tool_named(name, tools).is_some())
}
