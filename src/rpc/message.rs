//! The three kinds of JSON-RPC message, and their JSON.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::bounded::Bounded;
use crate::base::text;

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
        Self::from_fields(parse_bounded_object(json)?)
    }

    pub fn to_json(&self) -> Vec<u8> {
        self.to_json_announcing(0)
    }

    /// Whether the other side would read a message around `body`, or skip it as too long.
    pub fn can_hold(body: &Value) -> bool {
        const ENVELOPE_BYTES: usize = 1024;
        body.to_string().len() + ENVELOPE_BYTES <= super::MAX_MESSAGE_BYTES
    }

    pub(super) fn from_fields(mut fields: Map<String, Value>) -> Option<Self> {
        let mut take = |name| fields.get_mut(name).map(Value::take);
        let id = take("id");
        let params = take("params").unwrap_or_default();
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

    /// The JSON, with a `payload` member if raw bytes are to follow it.
    pub(super) fn to_json_announcing(&self, payload_length: usize) -> Vec<u8> {
        let payload = (payload_length > 0).then_some(payload_length);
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
    text::from_json(&String::from_utf8_lossy(json)).ok()
}

/// For a message from another's program whose result is only ever shown in part.
pub(super) fn parse_bounded_object(json: &[u8]) -> Option<Map<String, Value>> {
    match text::from_json(&String::from_utf8_lossy(json)) {
        Ok(Bounded(Value::Object(fields))) => Some(fields),
        _ => None,
    }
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
