//! The three kinds of JSON-RPC message, and their JSON.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Null `params` are left out. Ids are numbers or strings.
#[derive(Debug, Clone, PartialEq)]
pub enum Message {
    Request { id: Value, method: String, params: Value },
    Notification { method: String, params: Value },
    Response { id: Value, outcome: Result<Value, Fault> },
}

/// A JSON-RPC error object.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fault {
    pub code: i64,
    pub message: String,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub data: Value,
}

#[derive(Default, Serialize)]
struct Wire<'a> {
    jsonrpc: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    method: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    params: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a Fault>,
    #[serde(skip_serializing_if = "Option::is_none")]
    payload: Option<usize>,
}

impl Message {
    /// `None` for anything but a JSON-RPC message.
    pub fn parse(json: &[u8]) -> Option<Self> {
        Self::from_fields(parse_object(json)?)
    }

    pub fn to_json(&self) -> Vec<u8> {
        self.to_json_announcing(None)
    }

    /// Whether the other side would read a message around `body`, or skip it as too long.
    pub fn can_hold(body: &Value) -> bool {
        const ENVELOPE_BYTES: usize = 1024;
        body.to_string().len() + ENVELOPE_BYTES <= super::MAX_MESSAGE_BYTES
    }

    pub(super) fn from_fields(mut fields: Map<String, Value>) -> Option<Self> {
        let mut take = |name| fields.get_mut(name).map(Value::take);
        let (id, params) = (take("id"), take("params").unwrap_or_default());
        if let Some(Value::String(method)) = take("method") {
            return Some(match id {
                None | Some(Value::Null) => Self::Notification { method, params },
                Some(id) => Self::Request { id, method, params },
            });
        }
        let outcome = match take("error") {
            None | Some(Value::Null) => Ok(take("result")?),
            Some(error) => Err(Fault::deserialize(&error).unwrap_or_else(|_| Fault::new(0, &error))),
        };
        Some(Self::Response { id: id?, outcome })
    }

    pub(super) fn to_json_announcing(&self, payload: Option<usize>) -> Vec<u8> {
        let mut wire = Wire { jsonrpc: "2.0", payload, ..Wire::default() };
        if let Self::Request { id, .. } | Self::Response { id, .. } = self {
            wire.id = Some(id);
        }
        match self {
            Self::Request { method, params, .. } | Self::Notification { method, params } => {
                wire.method = Some(method);
                wire.params = Some(params).filter(|params| !params.is_null());
            }
            Self::Response { outcome: Ok(result), .. } => wire.result = Some(result),
            Self::Response { outcome: Err(fault), .. } => wire.error = Some(fault),
        }
        serde_json::to_vec(&wire).expect("JSON values always serialise")
    }
}

impl Fault {
    pub const PARSE_ERROR: i64 = -32700;
    pub const INVALID_REQUEST: i64 = -32600;
    pub const METHOD_NOT_FOUND: i64 = -32601;
    pub const INVALID_PARAMS: i64 = -32602;

    pub fn new(code: i64, message: impl ToString) -> Self {
        Self { code, message: message.to_string(), data: Value::Null }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} (error {})", self.message, self.code)
    }
}

/// A message with bytes that are not Unicode is still worth having, so those are replaced.
pub(super) fn parse_object(json: &[u8]) -> Option<Map<String, Value>> {
    let repaired = || serde_json::from_str(&without_lone_surrogates(&String::from_utf8_lossy(json))).ok();
    serde_json::from_slice(json).ok().or_else(repaired)
}

/// JavaScript servers write half a pair when they cut a string inside an emoji.
fn without_lone_surrogates(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut repaired, mut rest) = (String::with_capacity(json.len()), json);
    while let Some(start) = rest.find('\\') {
        repaired.push_str(&rest[..start]);
        rest = &rest[start..];
        let (length, lone) = match unit(rest) {
            Some(0xD800..0xDC00) if matches!(unit(&rest[6..]), Some(0xDC00..0xE000)) => (12, false),
            Some(0xD800..0xE000) => (6, true),
            _ => (if rest.starts_with("\\\\") { 2 } else { 1 }, false),
        };
        repaired.push_str(if lone { "\u{fffd}" } else { &rest[..length] });
        rest = &rest[length..];
    }
    repaired + rest
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_null_result_is_written_and_read() {
        let message = Message::Response { id: json!("a"), outcome: Ok(Value::Null) };
        assert_eq!(message.to_json(), br#"{"jsonrpc":"2.0","id":"a","result":null}"#);
        assert_eq!(Message::parse(&message.to_json()), Some(message));
    }

    #[test]
    fn json_that_is_no_message_is_not_taken_for_one() {
        for json in ["{}", "[1]", r#"{"id":1}"#, r#"{"level":"info","error":"disk"}"#] {
            assert_eq!(Message::parse(json.as_bytes()), None, "{json}");
        }
    }

    #[test]
    fn half_a_surrogate_pair_does_not_lose_the_message() {
        let parsed = Message::parse(br#"{"id":1,"result":"\ud83e\udd80 \ud83e \\ud83e"}"#);
        let outcome = Ok(json!("🦀 \u{fffd} \\ud83e"));
        assert_eq!(parsed, Some(Message::Response { id: json!(1), outcome }));
    }
}
