//! Servers that speak Chat Completions in a way of their own: what each adds to a reply, and what it refuses.

use serde_json::{Value, json};

use super::request::list;
use super::stream::seal;
use super::{Parsed, Protocol, Reply, http_error, raw};

const ID_SEPARATOR: &str = "__thought__";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// Wants `reasoning_content` on every reply in the history.
    DeepSeek,
    /// Signs the first call of a reply, and refuses fields that it does not know.
    Gemini,
    /// Numbers its calls in ids of its own form, and wants reasoning back as DeepSeek does.
    Kimi,
    /// Puts a signature into each call's id, and signed thinking into `thinking_blocks`.
    LiteLlm,
    /// Sends content as a list, and is strict about ids and the order of roles.
    Mistral,
    /// Refuses to get back the reasoning that it sent.
    Groq,
}

impl Dialect {
    pub const ALL: [Self; 6] =
        [Self::DeepSeek, Self::Gemini, Self::Kimi, Self::LiteLlm, Self::Mistral, Self::Groq];

    /// The error with which the real service answers `request`, if it would refuse it.
    pub(super) fn refusal(self, request: &Parsed) -> Option<Reply> {
        let messages = list(&request.body["messages"]);
        let replies = || messages.iter().filter(|message| message["role"] == "assistant");
        let calls = || replies().flat_map(|reply| list(&reply["tool_calls"]));
        let id_of = |call: &Value| call["id"].as_str().unwrap().to_owned();
        let has_cache_key = request.body.get("prompt_cache_key").is_some();
        let message = match self {
            Self::DeepSeek | Self::Kimi if replies().any(|reply| !reply["reasoning_content"].is_string()) => {
                "The `reasoning_content` in the thinking mode must be passed back to the API."
            }
            Self::Gemini if has_cache_key => "Unknown name \"prompt_cache_key\": Cannot find field.",
            Self::Gemini if replies().any(lacks_signature) => "Function call is missing a thought_signature.",
            Self::LiteLlm if calls().map(id_of).any(|id| has_broken_signature(&id)) => "Corrupted signature.",
            Self::Mistral
                if messages.windows(2).any(|two| two[0]["role"] == "tool" && two[1]["role"] == "user") =>
            {
                "Unexpected role 'user' after role 'tool'"
            }
            Self::Mistral if calls().map(id_of).any(|id| id.len() != 9 || id.contains(['_', '-'])) => {
                "Tool call id must be a-z, A-Z, 0-9, with a length of 9."
            }
            Self::Groq if has_cache_key => "property 'prompt_cache_key' is unsupported",
            Self::Groq if replies().any(|reply| reply.get("reasoning").is_some()) => {
                "property 'reasoning' is unsupported"
            }
            _ => return None,
        };
        if self == Self::Gemini {
            let error = json!({"code": 400, "status": "INVALID_ARGUMENT", "message": message});
            return Some(raw(400, json!([{"error": error}]).to_string()));
        }
        Some(http_error(400, "invalid_request_error", message))
    }

    /// Turns a delta of the plain protocol into this server's.
    pub(super) fn rewrite(self, delta: &mut Value) {
        if let Some(reasoning) = delta["reasoning_content"].as_str().map(String::from) {
            match self {
                Self::Groq => *delta = json!({"reasoning": reasoning}),
                Self::Mistral => {
                    let thinking =
                        json!({"type": "thinking", "thinking": [{"type": "text", "text": reasoning}]});
                    *delta = json!({"content": [thinking]});
                }
                Self::LiteLlm => {
                    let block = json!({"type": "thinking", "thinking": reasoning, "signature": signature(&reasoning)});
                    delta["thinking_blocks"] = json!([block]);
                }
                _ => {}
            }
        } else if self == Self::Mistral && delta["content"].is_string() {
            delta["content"] = json!([{"type": "text", "text": delta["content"]}]);
        }
        let Some(call) = delta.pointer_mut("/tool_calls/0") else { return };
        let Some(id) = call["id"].as_str().map(String::from) else { return };
        let serial = id.trim_start_matches("call_");
        match self {
            Self::Gemini if call["index"] == 0 => {
                call["extra_content"] = json!({"google": {"thought_signature": signature(&id)}});
            }
            Self::Kimi => {
                call["id"] =
                    json!(format!("functions.{}:{serial}", call["function"]["name"].as_str().unwrap()))
            }
            Self::LiteLlm => call["id"] = json!(format!("{id}{ID_SEPARATOR}{}", signature(&id))),
            Self::Mistral => call["id"] = json!(format!("Abc{serial}")),
            _ => {}
        }
    }
}

/// Long, and with characters that no plain id has.
fn signature(of: &str) -> String {
    format!("{}+/{}==", seal(Protocol::Chat, of), "A".repeat(80))
}

fn lacks_signature(reply: &Value) -> bool {
    let Some(first) = list(&reply["tool_calls"]).first() else { return false };
    let found = &first["extra_content"]["google"]["thought_signature"];
    *found != signature(first["id"].as_str().unwrap()) && found != "skip_thought_signature_validator"
}

fn has_broken_signature(id: &str) -> bool {
    id.split_once(ID_SEPARATOR).is_some_and(|(id, found)| found != signature(id))
}
