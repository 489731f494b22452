//! The steps of a script: what the model says, and how the answer travels.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use serde_json::{Value, json};

use super::{Gate, Request};

pub const EDITOR: &str = "str_replace_based_edit_tool";

#[derive(Clone, Default)]
#[must_use]
pub struct Reply {
    pub(super) reasoning: Option<String>,
    pub(super) text: String,
    pub(super) calls: Vec<(String, Value)>,
    pub(super) out_of_tokens: bool,
    pub(super) tokens: Option<Tokens>,
    /// A status and a body, in place of all the above.
    pub(super) raw: Option<(u16, Vec<u8>)>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) gate: Option<Gate>,
    pub(super) piece: Option<usize>,
    pub(super) ending: Ending,
    compute: Option<Compute>,
}

/// The usage to report. `input` leaves out `cached`.
#[derive(Clone, Copy, Default)]
pub struct Tokens {
    pub input: usize,
    pub cached: usize,
    pub output: usize,
}

/// What happens between the content and the events that end a stream.
#[derive(Clone, Default)]
pub(super) enum Ending {
    #[default]
    Whole,
    Paused(Gate),
    Stalled,
    Cut,
}

type Compute = Arc<dyn Fn(&Request) -> Reply + Send + Sync>;

pub fn say(text: &str) -> Reply {
    Reply { text: text.into(), ..Reply::default() }
}

/// A string as `input` is sent as the arguments' text, valid JSON or not.
pub fn call(tool: &str, input: Value) -> Reply {
    Reply { calls: vec![(tool.into(), input)], ..Reply::default() }
}

pub fn bash(command: &str) -> Reply {
    call("bash", json!({"command": command}))
}

pub fn view(path: &str) -> Reply {
    call(EDITOR, json!({"command": "view", "path": path}))
}

pub fn create(path: &str, text: &str) -> Reply {
    call(EDITOR, json!({"command": "create", "path": path, "file_text": text}))
}

pub fn replace(path: &str, old: &str, new: &str) -> Reply {
    call(EDITOR, json!({"command": "str_replace", "path": path, "old_str": old, "new_str": new}))
}

/// One reply with the text and calls of them all.
pub fn together(replies: impl IntoIterator<Item = Reply>) -> Reply {
    replies.into_iter().fold(Reply::default(), |mut all, reply| {
        all.text += &reply.text;
        all.calls.extend(reply.calls);
        all
    })
}

/// A reply worked out when its request arrives. It may wait, and a panic in it fails the test.
pub fn step(compute: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Reply {
    Reply { compute: Some(Arc::new(compute)), ..Reply::default() }
}

/// A whole response body.
pub fn raw(status: u16, body: impl Into<Vec<u8>>) -> Reply {
    Reply { raw: Some((status, body.into())), ..Reply::default() }
}

/// An error in a shape that fits all three protocols.
pub fn http_error(status: u16, kind: &str, message: &str) -> Reply {
    raw(
        status,
        json!({"type": "error", "error": {"type": kind, "code": kind, "message": message}}).to_string(),
    )
}

impl Reply {
    /// Adds a field to the input of its calls.
    pub fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        let value = value.into();
        self.calls.iter_mut().for_each(|(_, input)| input[field] = value.clone());
        self
    }

    pub fn on(self, host: &str) -> Self {
        self.with("host", host)
    }

    /// Opens with reasoning, signed or encrypted as the protocol has it.
    pub fn thinking(self, reasoning: &str) -> Self {
        Self { reasoning: Some(reasoning.into()), ..self }
    }

    /// Ends at the output limit.
    pub fn out_of_tokens(self) -> Self {
        Self { out_of_tokens: true, ..self }
    }

    /// In place of a quarter of the request's bytes in, none cached, and ten out.
    pub fn tokens(self, tokens: Tokens) -> Self {
        Self { tokens: Some(tokens), ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sends nothing until `gate` opens.
    pub fn held(self, gate: &Gate) -> Self {
        Self { gate: Some(gate.clone()), ..self }
    }

    /// Sends the content, and the ending once `gate` opens.
    pub fn paused(self, gate: &Gate) -> Self {
        Self { ending: Ending::Paused(gate.clone()), ..self }
    }

    /// Sends the content, then nothing.
    pub fn stalled(self) -> Self {
        Self { ending: Ending::Stalled, ..self }
    }

    /// Sends the content, then hangs up.
    pub fn cut(self) -> Self {
        Self { ending: Ending::Cut, ..self }
    }

    /// Writes this many bytes at a time.
    pub fn in_pieces(self, bytes: usize) -> Self {
        Self { piece: Some(bytes), ..self }
    }

    pub(super) fn resolve(self, request: &Request) -> Result<Self> {
        let Some(compute) = &self.compute else { return Ok(self) };
        let reply = catch_unwind(AssertUnwindSafe(|| compute(request)));
        let reply = reply.map_err(|_| anyhow!("a step of the script panicked"))?.resolve(request)?;
        Ok(Self { gate: self.gate.or(reply.gate.clone()), ..reply })
    }
}
