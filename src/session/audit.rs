//! The record of what a session did: each call of each of its agents, read back from their logs.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::{Entry, Store};
use crate::call::{Fate, LOCAL};
use crate::model::message::{Message, ToolCall};
use crate::tool::ToolOutput;

pub struct Audit {
    /// In the order in which they were made.
    pub calls: Vec<AuditedCall>,
    /// What could not be read, so that calls may be missing.
    pub problems: Vec<String>,
}

/// A line of `myco sessions audit`.
#[derive(Serialize)]
pub struct AuditedCall {
    /// When the model asked for it. Logs of the first format do not say.
    time: Option<Timestamp>,
    /// `main`, or the id of a subagent's session.
    agent: String,
    /// As the model wrote it. Several are joined by commas.
    host: String,
    tool: String,
    input: Value,
    decision: Fate,
    exit_code: Option<i32>,
    is_error: bool,
    ended: Option<Timestamp>,
}

impl Store {
    pub fn audit(&self, id: &str) -> Result<Audit> {
        let listing = self.list();
        let mut audit = Audit { calls: Vec::new(), problems: listing.problems };
        let is_main = self.meta(id)?.parent.is_none();
        self.add_calls(id, if is_main { "main" } else { id }, &mut audit)?;
        for subagent in listing.sessions.iter().filter(|meta| meta.parent.as_deref() == Some(id)) {
            if let Err(error) = self.add_calls(&subagent.id, &subagent.id, &mut audit) {
                audit.problems.push(format!("{error:#}"));
            }
        }
        audit.calls.sort_by_key(|call| call.time);
        Ok(audit)
    }

    fn add_calls(&self, id: &str, agent: &str, audit: &mut Audit) -> Result<()> {
        // Where in `audit.calls` each call of the newest reply is, by its id.
        let mut unanswered = HashMap::new();
        let damaged_lines = self.read_lines(id, |entry, line| match entry {
            Entry::Message { message: Message::Assistant(reply) } => {
                unanswered.clear();
                for call in reply.calls() {
                    unanswered.insert(call.id.clone(), audit.calls.len());
                    audit.calls.push(AuditedCall::new(call, agent, line.time()));
                }
            }
            Entry::Message { message: Message::Tool(result) } => {
                if let Some(index) = unanswered.remove(&result.call_id) {
                    audit.calls[index].end(&result.output, line.time());
                }
            }
            _ => {}
        })?;
        if damaged_lines > 0 {
            audit.problems.push(format!("the log of session {id} has damaged lines: {damaged_lines}"));
        }
        Ok(())
    }
}

impl AuditedCall {
    /// Until its result is found it counts as interrupted: myco ended before it knew what came of it.
    fn new(call: &ToolCall, agent: &str, time: Option<Timestamp>) -> Self {
        Self {
            time,
            agent: agent.into(),
            host: hosts_in(&call.input, LOCAL),
            tool: call.name.clone(),
            input: call.input.clone(),
            decision: Fate::Interrupted,
            exit_code: None,
            is_error: false,
            ended: None,
        }
    }

    fn end(&mut self, output: &ToolOutput, time: Option<Timestamp>) {
        self.host = hosts_in(&self.input, output.default_host.as_deref().unwrap_or(LOCAL));
        self.decision = output.fate;
        self.exit_code = output.exit_code;
        self.is_error = output.is_error;
        self.ended = time;
    }
}

/// A log keeps a call as it was written and not its plan, so this goes by the fields that name hosts.
fn hosts_in(input: &Value, default_host: &str) -> String {
    let is_copy = input.get("from_path").is_some() && input.get("to_path").is_some();
    let fields: &[&str] = if is_copy { &["from_host", "to_host"] } else { &["host"] };
    let mut hosts = Vec::new();
    for field in fields {
        match &input[field] {
            Value::String(name) if !name.trim().is_empty() => hosts.push(name.trim()),
            Value::Array(names) => hosts.extend(names.iter().filter_map(Value::as_str)),
            _ => hosts.push(default_host),
        }
    }
    hosts.dedup();
    hosts.join(",")
}
