//! What the real services answer with a 400.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::http::VERTEX_ENDING;
use super::request::list;
use super::stream::{SEAL, seal};
use super::{Parsed, Part, Protocol};

pub fn check(request: &Parsed) -> Result<()> {
    ensure!(!request.model.is_empty(), "model is required");
    ensure!(request.body["stream"] == true, "this server only streams");
    ensure!(!request.parts.is_empty(), "at least one message is required");
    check_tools(request)?;
    check_pairing(&request.parts)?;
    match request.protocol {
        Protocol::Anthropic => check_anthropic(request),
        Protocol::Responses => check_responses(request),
        Protocol::Chat => check_chat(request),
    }
}

fn check_tools(request: &Parsed) -> Result<()> {
    ensure!(request.tools.len() == list(&request.body["tools"]).len(), "tool names must be unique");
    ensure!(request.body["tool_choice"].is_null() || !request.tools.is_empty(), "tool_choice needs tools");
    for (name, tool) in &request.tools {
        ensure!(is_identifier(name) && name.len() <= 64, "bad tool name {name:?}");
        let schema =
            &tool[if request.protocol == Protocol::Anthropic { "input_schema" } else { "parameters" }];
        let is_union = ["oneOf", "anyOf", "allOf"].iter().any(|key| schema.get(key).is_some());
        ensure!(schema["type"] == "object" && !is_union, "the schema of {name} must be a plain object");
    }
    Ok(())
}

/// Every call has one result, and the results come straight after their reply.
fn check_pairing(parts: &[Part]) -> Result<()> {
    let (mut used, mut open, mut in_reply) = (BTreeSet::new(), BTreeSet::new(), false);
    for part in parts {
        if let Part::Result(result) = part {
            ensure!(open.remove(&result.id), "the result {:?} answers no open call", result.id);
        } else {
            ensure!(open.is_empty() || in_reply && part.is_reply(), "calls without results: {open:?}");
        }
        if let Part::Call { id, .. } = part {
            ensure!(!id.is_empty() && used.insert(id), "the call id {id:?} is empty or used twice");
            open.insert(id);
        }
        in_reply = part.is_reply();
    }
    ensure!(open.is_empty(), "calls without results: {open:?}");
    Ok(())
}

fn check_anthropic(request: &Parsed) -> Result<()> {
    let Parsed { body, headers, parts, .. } = request;
    ensure!(headers.contains_key("anthropic-version"), "anthropic-version is required");
    ensure!(
        headers.contains_key("x-api-key") != headers.contains_key("authorization"),
        "send one credential"
    );
    let is_vertex = request.path.ends_with(VERTEX_ENDING);
    ensure!(body["model"].is_null() == is_vertex, "only Vertex takes the model from the URL");
    ensure!(
        body["anthropic_version"].is_string() == is_vertex,
        "only Vertex takes the version from the body"
    );
    let max_tokens = body["max_tokens"].as_u64().unwrap_or(0);
    ensure!(max_tokens > 0, "max_tokens is required");
    let budget = body["thinking"]["budget_tokens"].as_u64();
    ensure!(
        budget.is_none_or(|budget| (1024..max_tokens).contains(&budget)),
        "budget_tokens is out of range"
    );
    ensure!(cache_markers(body) <= 4, "more than 4 cache_control markers");
    ensure!(!parts.last().is_some_and(Part::is_reply), "the last message must be the user's");
    let is_empty = |message: &Value| message["content"].as_array().is_some_and(Vec::is_empty);
    ensure!(!list(&body["messages"]).iter().any(is_empty), "a message has no content");
    for part in parts {
        match part {
            Part::User(text) | Part::Assistant(text) => {
                ensure!(!text.trim().is_empty(), "a text block is blank")
            }
            Part::Call { id, input, .. } => {
                ensure!(is_identifier(id), "bad call id {id:?}");
                ensure!(input.is_object(), "the input of {id} must be an object");
            }
            Part::Result(result) => ensure!(!result.is_error || !result.text.is_empty(), "an error is empty"),
            Part::Reasoning(block) if block["type"] != "redacted_thinking" => {
                ensure!(block.get("cache_control").is_none(), "thinking takes no cache_control");
                // Only Claude signs its thinking.
                if block["signature"] == "" && !request.model.contains("claude") {
                    continue;
                }
                check_seal(Protocol::Anthropic, &block["signature"], &block["thinking"])?;
            }
            Part::Reasoning(_) | Part::Image => {}
        }
    }
    Ok(())
}

fn check_responses(request: &Parsed) -> Result<()> {
    for (index, part) in request.parts.iter().enumerate() {
        match part {
            Part::Call { id, .. } => ensure!(id.len() <= 64, "the call id {id:?} is too long"),
            Part::Reasoning(item) => {
                ensure!(item["summary"].is_array(), "reasoning needs its summary");
                let followed = request.parts.get(index + 1).is_some_and(Part::is_reply);
                ensure!(followed, "reasoning needs the item that followed it");
                // An open model's reasoning is not encrypted.
                if item["content"].is_array() {
                    continue;
                }
                check_seal(Protocol::Responses, &item["encrypted_content"], &item["summary"][0]["text"])?;
            }
            _ => {}
        }
    }
    Ok(())
}

fn check_chat(request: &Parsed) -> Result<()> {
    let is_empty = |value: &Value| value.as_array().is_some_and(Vec::is_empty);
    ensure!(!is_empty(&request.body["tools"]), "tools must not be empty");
    ensure!(
        !list(&request.body["messages"]).iter().any(|m| is_empty(&m["tool_calls"])),
        "tool_calls is empty"
    );
    ensure!(request.results.iter().all(|result| result.images == 0), "tool messages hold text only");
    // Mistral's thinking, which is a list of parts, is the only kind that this protocol has.
    let is_foreign = |part: &Part| matches!(part, Part::Reasoning(block) if !block["thinking"].is_array());
    ensure!(!request.parts.iter().any(is_foreign), "unknown reasoning block");
    Ok(())
}

/// Reasoning must come back sealed, and unchanged. Seals in a test's own raw streams are taken on trust.
fn check_seal(protocol: Protocol, found: &Value, text: &Value) -> Result<()> {
    let found = found.as_str().unwrap_or_default();
    ensure!(!found.is_empty(), "reasoning came back unsigned");
    let intact = found == seal(protocol, text.as_str().unwrap_or_default());
    ensure!(intact || !found.starts_with(SEAL), "reasoning came back altered, or to another service");
    Ok(())
}

fn cache_markers(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(cache_markers).sum(),
        Value::Object(fields) => {
            usize::from(fields.contains_key("cache_control"))
                + fields.values().map(cache_markers).sum::<usize>()
        }
        _ => 0,
    }
}

fn is_identifier(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}
