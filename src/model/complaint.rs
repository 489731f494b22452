//! What a provider said went wrong, and what can be done about it.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use crate::http::{self, Response};

const MAX_BODY_BYTES: usize = 1 << 20;

const OVERFLOW: &[&str] = &[
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "context_length_exceeded",
    "exceed_context_size",
    "exceeds the context window",
    "exceed context limit",
    "exceeds the available context size",
    "maximum context length",
    "maximum prompt length",
    "greater than the context length",
    "reduce the length of the messages",
];
/// The window's size follows one of these.
const BEFORE_LIMIT: &[&str] =
    &[" > ", "maximum context length is ", "maximum prompt length is ", "available context size ("];
const STALE_REASONING: &[&str] = &[
    "`thinking` block",
    "thinking block",
    "`redacted_thinking`",
    "bound to a different conversation",
    "invalid_encrypted_content",
    "encrypted content",
    "encrypted_content",
    "required following item",
    "items are not persisted",
    "reasoning_content",
    "reasoning_details",
    "'reasoning' is unsupported",
];
const IMAGE: &[&str] = &["image", "multimodal", " vision", "content must be a string"];
const QUOTA: &[&str] = &[
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit",
    "spending limit",
    "usage_limit_exceeded",
    "billing_error",
    "credit balance is too low",
];
const BAD_KEY: &[&str] = &["authentication_error", "invalid_api_key", "incorrect api key"];
const NO_MODEL: &[&str] = &["model_not_found", "model not found", "not_found_error"];
/// Said under a status that would be retried, or under none.
const PERMANENT: &[&str] = &["--jinja", "invalid_request", "invalid_prompt", "permission_error"];

#[derive(Debug, Default)]
pub struct Complaint {
    /// Missing for most errors that come inside a stream.
    pub status: Option<u16>,
    pub message: String,
    pub retry_after: Option<Duration>,
    /// The error's type, code and message in lower case.
    pub words: String,
    window: Option<u64>,
    should_retry: Option<bool>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Kind {
    Transient,
    /// With the window in tokens, where it is stated.
    Overflow(Option<u64>),
    /// The prompt fits, but leaves only this many tokens for the reply.
    LittleRoom(u64),
    /// Too many bytes, whatever their tokens.
    TooLarge,
    Image,
    StaleReasoning,
    BadKey,
    Quota,
    NotFound,
    Other,
}

impl Complaint {
    /// Of a response whose status is not a success.
    pub fn read(response: &mut Response) -> Result<Self, http::Error> {
        let body = match response.text(MAX_BODY_BYTES) {
            Err(http::Error::Cancelled) => return Err(http::Error::Cancelled),
            body => body.unwrap_or_default(),
        };
        let milliseconds = response.header("retry-after-ms").and_then(|value| seconds(value, 1e-3));
        Ok(Self {
            retry_after: milliseconds.or_else(|| response.header("retry-after").and_then(retry_after)),
            should_retry: response.header("x-should-retry").and_then(|value| value.parse().ok()),
            ..Self::parse(Some(response.status), &body)
        })
    }

    /// `body` is JSON in any provider's shape, or a proxy's page.
    pub fn parse(status: Option<u16>, body: &str) -> Self {
        let json: Value = http::from_json(body).unwrap_or_default();
        let places = ["/error", "/response/error", "/choices/0/error", "/0/error"];
        let error = places.iter().find_map(|place| json.pointer(place).filter(|error| error.is_object()));
        let error = error.unwrap_or(&json);
        let stated = ["message", "error", "detail"].iter().find_map(|field| error[field].as_str());
        let title = || Some(body.split_once("<title>")?.1.split_once("</title>")?.0);
        let mut message = stated.or_else(title).unwrap_or(body).trim().to_owned();
        // OpenRouter keeps the words of the provider behind it apart.
        if let Some(upstream) = error["metadata"]["raw"].as_str() {
            message = format!("{message}: {upstream}");
        }
        let labels = [&error["type"], &error["code"], &error["param"], &error["details"]["error_code"]];
        let words: Vec<_> =
            labels.iter().filter_map(|label| label.as_str()).chain([message.as_str()]).collect();
        let code = error["code"].as_u64().filter(|code| (400..600).contains(code));
        Self {
            status: status.or(code.map(|code| code as u16)),
            words: words.join(" ").to_lowercase(),
            window: error["n_ctx"].as_u64(),
            message,
            ..Self::default()
        }
    }

    /// Images and reasoning are blamed only where the request has any.
    pub fn kind(&self, has_images: bool, has_reasoning: bool) -> Kind {
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| self.words.contains(phrase));
        let limited = self.status == Some(429) || says(&["rate_limit", "overloaded"]);
        match self.status {
            _ if says(QUOTA) => Kind::Quota,
            Some(402) => Kind::Quota,
            Some(401) => Kind::BadKey,
            _ if says(BAD_KEY) => Kind::BadKey,
            _ if !limited && says(OVERFLOW) => {
                self.room().map_or(Kind::Overflow(self.limit()), Kind::LittleRoom)
            }
            _ if !limited && has_reasoning && says(STALE_REASONING) => Kind::StaleReasoning,
            // A proxy's page may mention anything.
            Some(502..=504) if says(IMAGE) => Kind::Transient,
            _ if !limited && has_images && says(IMAGE) => Kind::Image,
            Some(413) => Kind::TooLarge,
            _ if says(&["request_too_large"]) => Kind::TooLarge,
            _ if self.should_retry == Some(true) => Kind::Transient,
            Some(404) => Kind::NotFound,
            _ if says(NO_MODEL) => Kind::NotFound,
            _ if self.should_retry == Some(false) || !limited && says(PERMANENT) => Kind::Other,
            None | Some(408 | 409 | 429 | 500..) => Kind::Transient,
            Some(_) => Kind::Other,
        }
    }

    fn limit(&self) -> Option<u64> {
        self.window.or_else(|| BEFORE_LIMIT.iter().find_map(|phrase| self.number_after(phrase)))
    }

    fn room(&self) -> Option<u64> {
        self.limit()?.checked_sub(self.number_after("exceed context limit: ")?)
    }

    fn number_after(&self, phrase: &str) -> Option<u64> {
        let rest = self.words.split_once(phrase)?.1.chars().filter(|character| *character != ',');
        rest.take_while(char::is_ascii_digit).collect::<String>().parse().ok().filter(|number| *number > 0)
    }
}

/// Seconds, or an HTTP date.
fn retry_after(value: &str) -> Option<Duration> {
    seconds(value, 1.0).or_else(|| {
        let time = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
        Some(time.duration_since(Timestamp::now()).try_into().unwrap_or_default())
    })
}

fn seconds(value: &str, unit: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(value.trim().parse::<f64>().ok()? * unit).ok()
}
