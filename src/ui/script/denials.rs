//! Collects the calls that were refused, for the result. A refusal does not fail the run, so a script has no
//! other way to learn that the model was kept from something.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::Value;

use crate::call::{AgentRef, Fate};
use crate::event::Event;

/// With the names that Claude Code gives these fields.
#[derive(Serialize)]
pub struct Denial {
    tool_name: String,
    tool_use_id: String,
    tool_input: Value,
}

#[derive(Default)]
pub struct Denials {
    pub refused: Vec<Denial>,
    /// The calls that have no result yet, by agent and id.
    running: HashMap<(AgentRef, String), Denial>,
}

impl Denials {
    pub fn follow(&mut self, event: &Event) {
        match event {
            Event::ToolCall { agent, id, input, plan } => {
                let call = Denial {
                    tool_name: plan.name.clone(),
                    tool_use_id: id.clone(),
                    tool_input: input.clone(),
                };
                self.running.insert((agent.clone(), id.clone()), call);
            }
            Event::ToolResult { agent, id, output } => {
                let call = self.running.remove(&(agent.clone(), id.clone()));
                if matches!(output.fate, Fate::Refused | Fate::Declined) {
                    self.refused.extend(call);
                }
            }
            _ => {}
        }
    }
}
