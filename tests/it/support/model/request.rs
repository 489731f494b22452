//! A request, read into one form whatever its protocol.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::Protocol;
use super::http::{Message, VERTEX_ENDING};

pub type Request = Arc<Parsed>;

#[derive(Debug)]
pub struct Parsed {
    pub at: Instant,
    pub protocol: Protocol,
    pub path: String,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub raw: String,
    pub body: Value,
    pub model: String,
    pub system: String,
    /// The definition of each tool offered, by name.
    pub tools: BTreeMap<String, Value>,
    /// The conversation.
    pub parts: Vec<Part>,
    pub results: Vec<ToolResult>,
    /// How many replies it holds.
    pub turns: usize,
    /// The user's text before the first reply.
    pub opening: String,
    /// The user's text since the last reply.
    pub latest: String,
    /// myco's notes on the date, the branch and the access. `opening` and `latest` leave them out.
    pub situations: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Part {
    User(String),
    /// An image outside a tool result.
    Image,
    Assistant(String),
    Reasoning(Value),
    Call {
        id: String,
        name: String,
        input: Value,
    },
    Result(ToolResult),
}

#[derive(Debug, Clone, PartialEq)]
pub struct ToolResult {
    pub id: String,
    pub text: String,
    /// Only Anthropic's protocol carries this.
    pub is_error: bool,
    pub images: usize,
}

impl Parsed {
    pub fn offers(&self, tool: &str) -> bool {
        self.tools.contains_key(tool)
    }

    /// The key, from whichever header carried it.
    pub fn key(&self) -> Option<&str> {
        let bearer = || self.headers.get("authorization")?.strip_prefix("Bearer ");
        self.headers.get("x-api-key").map(String::as_str).or_else(bearer)
    }

    /// The user's text in the whole conversation.
    pub fn user_text(&self) -> String {
        user_text(&self.parts)
    }

    /// In messages and in tool results.
    pub fn images(&self) -> usize {
        let attached = self.parts.iter().filter(|part| **part == Part::Image).count();
        attached + self.results.iter().map(|result| result.images).sum::<usize>()
    }

    pub(super) fn read(protocol: Protocol, message: Message) -> Result<Self> {
        let at = Instant::now();
        let raw = String::from_utf8(message.body)?;
        let body: Value = serde_json::from_str(&raw)?;
        let mut system = text(&body["system"]) + &text(&body["instructions"]);
        let mut parts = Vec::new();
        for item in list(&body[if protocol == Protocol::Responses { "input" } else { "messages" }]) {
            match item["role"].as_str() {
                Some("system" | "developer") if protocol != Protocol::Anthropic => {
                    system += &text(&item["content"]);
                }
                _ => read_item(item, &mut parts)?,
            }
        }
        let tools = list(&body["tools"]).iter().map(|tool| tool.get("function").unwrap_or(tool));
        let results = parts.iter().filter_map(|part| match part {
            Part::Result(result) => Some(result.clone()),
            _ => None,
        });
        let model = match message.path.strip_suffix(VERTEX_ENDING) {
            Some(path) => path.rsplit('/').next().unwrap_or_default().into(),
            None => text(&body["model"]),
        };
        Ok(Self {
            at,
            protocol,
            path: message.path,
            headers: message.headers,
            model,
            system,
            tools: tools.map(|tool| (text(&tool["name"]), tool.clone())).collect(),
            results: results.collect(),
            turns: parts.split(|part| !part.is_reply()).filter(|reply| !reply.is_empty()).count(),
            opening: take_situations(&user_text(parts.split(Part::is_reply).next().unwrap())).0,
            latest: take_situations(&user_text(parts.rsplit(Part::is_reply).next().unwrap())).0,
            situations: take_situations(&user_text(&parts)).1,
            parts,
            raw,
            body,
        })
    }
}

impl Part {
    pub fn is_reply(&self) -> bool {
        matches!(self, Self::Assistant(_) | Self::Reasoning(_) | Self::Call { .. })
    }
}

/// A message of any protocol, or an item of Responses.
fn read_item(item: &Value, parts: &mut Vec<Part>) -> Result<()> {
    match (item["role"].as_str(), item["type"].as_str()) {
        (_, Some("reasoning")) => parts.push(Part::Reasoning(item.clone())),
        (_, Some("function_call")) => parts.push(function_call(&item["call_id"], item)?),
        (_, Some("function_call_output")) => parts.push(result(&item["call_id"], &item["output"], false)),
        (Some("tool"), _) => parts.push(result(&item["tool_call_id"], &item["content"], false)),
        (Some(role @ ("user" | "assistant")), _) => {
            let said = if role == "user" { Part::User } else { Part::Assistant };
            parts.extend(item["content"].as_str().map(|text| said(text.into())));
            for block in list(&item["content"]) {
                let part = read_block(block, said)?;
                if part.is_reply() != (role == "assistant") {
                    bail!("a {} block in a message of the {role}", block["type"]);
                }
                parts.push(part);
            }
            for call in list(&item["tool_calls"]) {
                parts.push(function_call(&call["id"], &call["function"])?);
            }
        }
        _ => bail!("neither a message nor a known item: {item}"),
    }
    Ok(())
}

fn read_block(block: &Value, said: fn(String) -> Part) -> Result<Part> {
    Ok(match block["type"].as_str().unwrap_or_default() {
        "text" => said(text(&block["text"])),
        "input_text" => Part::User(text(&block["text"])),
        "output_text" => Part::Assistant(text(&block["text"])),
        "thinking" | "redacted_thinking" => Part::Reasoning(block.clone()),
        "tool_use" => {
            Part::Call { id: text(&block["id"]), name: text(&block["name"]), input: block["input"].clone() }
        }
        "tool_result" => result(&block["tool_use_id"], &block["content"], block["is_error"] == true),
        "document" | "input_file" | "file" => Part::Image,
        _ if is_image(block) => Part::Image,
        _ => bail!("unknown block {block}"),
    })
}

fn function_call(id: &Value, function: &Value) -> Result<Part> {
    let arguments = function["arguments"].as_str().context("a call's arguments must be a string")?;
    let input = serde_json::from_str(arguments).context("a call's arguments must be JSON")?;
    Ok(Part::Call { id: text(id), name: text(&function["name"]), input })
}

fn result(id: &Value, content: &Value, is_error: bool) -> Part {
    let images = list(content).iter().filter(|block| is_image(block)).count();
    Part::Result(ToolResult { id: text(id), text: text(content), is_error, images })
}

fn is_image(block: &Value) -> bool {
    matches!(block["type"].as_str(), Some("image" | "input_image" | "image_url"))
}

/// The text without its notes on the situation, and those notes.
fn take_situations(text: &str) -> (String, Vec<String>) {
    let mut pieces = text.split("<myco>\nToday is ");
    let mut rest = pieces.next().unwrap_or_default().to_owned();
    let mut situations = Vec::new();
    for piece in pieces {
        let (situation, after) = piece.split_once("\n</myco>").unwrap_or((piece, ""));
        situations.push(situation.to_owned());
        rest.truncate(rest.trim_end_matches('\n').len());
        rest += after;
    }
    (rest, situations)
}

fn user_text(parts: &[Part]) -> String {
    let texts = parts.iter().filter_map(|part| match part {
        Part::User(text) => Some(text.as_str()),
        _ => None,
    });
    texts.collect::<Vec<_>>().join("\n")
}

/// A string, or the text of a list of blocks.
fn text(value: &Value) -> String {
    let blocks = list(value).iter().filter_map(|block| block["text"].as_str());
    value.as_str().into_iter().chain(blocks).collect::<Vec<_>>().join("\n")
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
