//! What a provider said went wrong, and what kind of failure that is.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::base::text;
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
    "exceeds the maximum number of tokens allowed",
    "exceeded model token limit",
    "context window exceeds limit",
    "context window exceeded",
    "range of input length should be",
    "longer than the model's context length",
    "longer than the context length",
    "prompt exceeds max length",
    "maximum allowed input length",
];
/// The window's size follows one of these.
const BEFORE_WINDOW: &[&str] = &[
    " > ",
    "maximum context length is ",
    "maximum prompt length is ",
    "available context size (",
    "number of tokens allowed (",
    "model token limit: ",
    "input length should be [1, ",
    "model's context length (",
    "maximum allowed input length of ",
];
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
    "thinking_blocks",
    "thought signature",
    "'reasoning' is unsupported",
];
const IMAGE: &[&str] = &[
    "image",
    "multimodal",
    " vision",
    "content must be a string",
    "pdf",
    ".document.",
    "input_file",
    "file_data",
];
const QUOTA: &[&str] = &[
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit",
    "spending limit",
    "usage_limit_exceeded",
    "billing_error",
    "credit balance is too low",
    "insufficient balance",
];
const BAD_KEY: &[&str] = &[
    "authentication_error",
    "invalid_api_key",
    "incorrect api key",
    "api key not valid",
    "pass a valid api key",
];
const NO_MODEL: &[&str] = &[
    "model_not_found",
    "model not found",
    "not_found_error",
    "model not exist",
    "invalid_model",
    "not a valid model",
    "model identifier is invalid",
];
/// These mean that a retry cannot help, even under a status that is usually retried, or under none.
const PERMANENT: &[&str] = &["--jinja", "invalid_request", "invalid_prompt", "permission_error"];
/// The server could not read what the model wrote. The request is not at fault, whatever the status says.
const BAD_OUTPUT: &[&str] = &["tool_use_failed", "output_parse_failed"];
/// A wait follows one of these, as in `try again in 2m59.5s` or `retry after 20 seconds`.
const BEFORE_WAIT: &[&str] = &["try again in ", "try again after ", "retry in ", "retry after "];

#[derive(Debug, Default)]
pub struct Complaint {
    /// Missing for most errors that come inside a stream.
    pub status: Option<u16>,
    pub message: String,
    pub retry_after: Option<Duration>,
    /// The error's type, code and message in lower case.
    pub words: String,
    /// The window, where the error has a field for it.
    window: Option<u64>,
    /// The `x-should-retry` header.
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
            Ok(body) => body,
            Err(http::Error::Cancelled) => return Err(http::Error::Cancelled),
            // The status says enough.
            Err(_) => String::new(),
        };
        let mut complaint = Self::parse(Some(response.status), &body);
        complaint.retry_after = wait_in_headers(response).or(complaint.retry_after);
        complaint.should_retry = response.header("x-should-retry").and_then(|value| value.parse().ok());
        Ok(complaint)
    }

    /// `body` is JSON in any provider's shape, or a proxy's page.
    pub fn parse(status: Option<u16>, body: &str) -> Self {
        let json: Value = text::from_json(body).unwrap_or_default();
        let places = ["/error", "/response/error", "/choices/0/error", "/0/error"];
        let error = places.iter().find_map(|place| json.pointer(place).filter(|error| error.is_object()));
        let error = error.unwrap_or(&json);

        let stated = ["message", "error", "detail"].iter().find_map(|field| error[field].as_str());
        let mut message = stated.or_else(|| title_of_page(body)).unwrap_or(body).trim().to_owned();
        // OpenRouter keeps the words of the provider behind it apart.
        if let Some(upstream) = error["metadata"]["raw"].as_str() {
            message = format!("{message}: {upstream}");
        }
        let labels = [&error["type"], &error["code"], &error["param"], &error["details"]["error_code"]];
        let mut words: Vec<_> = labels.iter().filter_map(|label| label.as_str()).collect();
        words.push(&message);
        let words = words.join(" ").to_lowercase();

        // Inside a stream, some servers give the status that the error would have had as its code.
        let code = error["code"].as_u64().filter(|code| (400..600).contains(code));
        Self {
            status: status.or(code.map(|code| code as u16)),
            retry_after: wait_in_words(&words),
            window: error["n_ctx"].as_u64(),
            should_retry: None,
            message,
            words,
        }
    }

    /// Images and reasoning are blamed only where the request has any.
    pub fn kind(&self, has_images: bool, has_reasoning: bool) -> Kind {
        if self.status == Some(402) || self.says(QUOTA) {
            return Kind::Quota;
        }
        if self.status == Some(401) || self.says(BAD_KEY) {
            return Kind::BadKey;
        }
        if let Some(rate) = self.exceeded_token_rate() {
            return Kind::Overflow(Some(rate));
        }
        // A rate limit may speak of tokens or images too, but it passes.
        let is_rate_limit = self.status == Some(429) || self.says(&["rate_limit", "overloaded"]);
        if !is_rate_limit && let Some(kind) = self.fault_of_content(has_images, has_reasoning) {
            return kind;
        }
        if self.status == Some(413) || self.says(&["request_too_large"]) {
            return Kind::TooLarge;
        }
        if self.should_retry == Some(true) || self.says(BAD_OUTPUT) {
            return Kind::Transient;
        }
        if self.status == Some(404) || self.says(NO_MODEL) {
            return Kind::NotFound;
        }
        if self.should_retry == Some(false) || (!is_rate_limit && self.says(PERMANENT)) {
            return Kind::Other;
        }
        match self.status {
            None | Some(408 | 409 | 429 | 500..) => Kind::Transient,
            Some(_) => Kind::Other,
        }
    }

    /// What in the conversation the server objects to, if it names anything.
    fn fault_of_content(&self, has_images: bool, has_reasoning: bool) -> Option<Kind> {
        if self.says(OVERFLOW) {
            return Some(match self.room_for_reply() {
                Some(tokens) => Kind::LittleRoom(tokens),
                None => Kind::Overflow(self.stated_window()),
            });
        }
        if has_reasoning && self.says(STALE_REASONING) {
            return Some(Kind::StaleReasoning);
        }
        // A gateway's error page may mention an image of its own.
        let is_from_gateway = matches!(self.status, Some(502..=504));
        if has_images && !is_from_gateway && self.says(IMAGE) {
            return Some(Kind::Image);
        }
        None
    }

    /// The tokens allowed in a minute, if this one request has more. No wait lets such a request through.
    fn exceeded_token_rate(&self) -> Option<u64> {
        let limit = self.number_after("limit ")?;
        let requested = self.number_after("requested ")?;
        (self.says(&["request too large"]) && requested > limit).then_some(limit)
    }

    fn stated_window(&self) -> Option<u64> {
        self.window.or_else(|| BEFORE_WINDOW.iter().find_map(|phrase| self.number_after(phrase)))
    }

    /// From Anthropic's `exceed context limit: PROMPT + MAX_TOKENS > WINDOW`.
    fn room_for_reply(&self) -> Option<u64> {
        let prompt = self.number_after("exceed context limit: ")?;
        self.stated_window()?.checked_sub(prompt)
    }

    fn says(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.words.contains(phrase))
    }

    /// The first number above zero that follows `phrase`. It may have commas between its thousands.
    fn number_after(&self, phrase: &str) -> Option<u64> {
        self.words.split(phrase).skip(1).find_map(|rest| {
            let digits: String =
                rest.chars().filter(|character| *character != ',').take_while(char::is_ascii_digit).collect();
            digits.parse().ok().filter(|number| *number > 0)
        })
    }
}

fn title_of_page(html: &str) -> Option<&str> {
    let (_, rest) = html.split_once("<title>")?;
    let (title, _) = rest.split_once("</title>")?;
    Some(title)
}

fn wait_in_headers(response: &Response) -> Option<Duration> {
    let number = |value: &str| value.trim().parse::<f64>().ok();
    if let Some(milliseconds) = response.header("retry-after-ms").and_then(number) {
        return Duration::try_from_secs_f64(milliseconds / 1000.0).ok();
    }
    let value = response.header("retry-after")?;
    if let Some(seconds) = number(value) {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
    // A date in the past asks for no wait.
    Some(date.duration_since(Timestamp::now()).try_into().unwrap_or_default())
}

fn wait_in_words(words: &str) -> Option<Duration> {
    let (_, rest) = BEFORE_WAIT.iter().find_map(|phrase| words.split_once(phrase))?;
    let mut rest = rest.split_whitespace();
    let one_word = rest.next()?;
    let two_words = format!("{one_word} {}", rest.next().unwrap_or_default());
    let parse =
        |text: &str| text.trim_end_matches(|last: char| !last.is_alphabetic()).parse::<SignedDuration>();
    parse(one_word).or_else(|_| parse(&two_words)).ok()?.try_into().ok()
}
