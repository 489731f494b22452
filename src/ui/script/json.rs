//! The objects of `--output-format json` and `stream-json`, one a line.

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use super::FinishedTurn;
use super::denials::Denial;
use crate::call::AgentRef;
use crate::crew::WorkState;
use crate::event::Event;
use crate::model::message::Usage;
use crate::session::Spend;
use crate::ui::ending::Ending;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Object<'a> {
    Text {
        #[serde(flatten)]
        agent: Speaker<'a>,
        text: &'a str,
    },
    Thinking {
        #[serde(flatten)]
        agent: Speaker<'a>,
        text: &'a str,
    },
    /// The deltas since that agent's last reply are void.
    Discard {
        #[serde(flatten)]
        agent: Speaker<'a>,
    },
    ToolCall {
        #[serde(flatten)]
        agent: Speaker<'a>,
        id: &'a str,
        name: &'a str,
        input: &'a Value,
    },
    ToolResult {
        #[serde(flatten)]
        agent: Speaker<'a>,
        id: &'a str,
        output: &'a str,
        is_error: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        exit_code: Option<i32>,
    },
    Notice {
        text: &'a str,
    },
    Result(Summary<'a>),
}

/// The agent that a line is about.
#[derive(Serialize)]
struct Speaker<'a> {
    agent: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    role: Option<&'a str>,
}

#[derive(Serialize)]
struct Summary<'a> {
    subtype: &'a str,
    is_error: bool,
    result: &'a str,
    session_id: Option<&'a str>,
    num_turns: u32,
    duration_ms: u128,
    total_cost_usd: Option<f64>,
    usage: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    structured_output: Option<&'a Value>,
    permission_denials: &'a [Denial],
    #[serde(flatten)]
    work: &'a WorkState,
}

/// The line for `event`, if it is one that scripts are told of.
pub fn event(event: &Event) -> Option<String> {
    let object = match event {
        Event::Text { agent, text } => Object::Text { agent: agent.into(), text },
        Event::Thinking { agent, text } => Object::Thinking { agent: agent.into(), text },
        Event::ReplyEnded { agent, kept: false } => Object::Discard { agent: agent.into() },
        Event::ToolCall { agent, id, input, plan } => {
            Object::ToolCall { agent: agent.into(), id, name: &plan.name, input }
        }
        Event::ToolResult { agent, id, output } => Object::ToolResult {
            agent: agent.into(),
            id,
            output: &output.text,
            is_error: output.is_error,
            exit_code: output.exit_code,
        },
        Event::Notice { text, .. } => Object::Notice { text },
        _ => return None,
    };
    Some(line(&object))
}

/// `turn` is missing if the run failed before it began one.
pub fn result(
    ending: &Ending,
    answer: &str,
    turn: Option<&FinishedTurn>,
    denials: &[Denial],
    took: Duration,
) -> String {
    let spend = turn.map_or(Spend::default(), |turn| turn.outcome.spend);
    let nothing_done = WorkState::default();
    line(&Object::Result(Summary {
        subtype: ending.subtype,
        is_error: ending.complaint.is_some(),
        result: ending.complaint.as_deref().unwrap_or(answer),
        session_id: turn.and_then(|turn| turn.session_id.as_deref()),
        num_turns: turn.map_or(0, |turn| turn.outcome.requests),
        duration_ms: took.as_millis(),
        total_cost_usd: spend.dollars,
        usage: spend.usage,
        structured_output: turn.and_then(|turn| turn.structured.as_ref()),
        permission_denials: denials,
        work: turn.map_or(&nothing_done, |turn| &turn.work),
    }))
}

impl<'a> From<&'a AgentRef> for Speaker<'a> {
    fn from(agent: &'a AgentRef) -> Self {
        Self { agent: agent.label(), role: agent.role.as_deref() }
    }
}

fn line(object: &Object) -> String {
    let json = serde_json::to_string(object).expect("every key is a string");
    // JSON allows the second range of control characters unescaped, and some terminals obey them.
    let mut line = String::with_capacity(json.len() + 1);
    for character in json.chars() {
        if character.is_control() {
            line += &format!("\\u{:04x}", u32::from(character));
        } else {
            line.push(character);
        }
    }
    line + "\n"
}
