//! What hooks have to say, by their exit status and their JSON.

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::Value;

use super::definition::HookEvent;
use super::process::Finished;
use crate::base::text;

/// The exit status by which a hook objects.
const BLOCKING: i32 = 2;
const NO_REASON: &str = "it gave no reason";

/// What all the hooks of one occasion have said.
#[derive(Default)]
pub struct Answers {
    /// The reasons of those that object. What an objection does depends on the event.
    pub objections: Vec<String>,
    /// The reasons of those that want the user asked.
    pub doubts: Vec<String>,
    /// Whether one has allowed the call.
    pub allows: bool,
    /// For the model.
    pub context: Vec<String>,
    /// For the user.
    pub messages: Vec<String>,
    pub updated_input: Option<Value>,
    pub updated_output: Option<Value>,
    /// Why the whole turn is to end.
    pub stop_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Output {
    #[serde(rename = "continue")]
    goes_on: Option<bool>,
    stop_reason: Option<String>,
    system_message: Option<String>,
    decision: Option<String>,
    reason: Option<String>,
    hook_specific_output: Option<SpecificOutput>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SpecificOutput {
    additional_context: Option<String>,
    permission_decision: Option<String>,
    permission_decision_reason: Option<String>,
    updated_input: Option<Value>,
    #[serde(alias = "updatedMCPToolOutput")]
    updated_tool_output: Option<Value>,
    decision: Option<PermissionAnswer>,
}

/// The answer of a `PermissionRequest` hook.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PermissionAnswer {
    behavior: String,
    message: Option<String>,
    updated_input: Option<Value>,
}

impl Answers {
    /// All the objections as one text, if there are any.
    pub fn objection(&self) -> Option<String> {
        (!self.objections.is_empty()).then(|| self.objections.join("\n"))
    }

    /// Adds what one hook said. An error means that it failed, though a part may have been added.
    pub(super) fn add(&mut self, event: HookEvent, finished: Finished) -> Result<()> {
        let Finished { exit_code, stdout, stderr } = finished;
        let objections_before = self.objections.len();
        let is_json = stdout.starts_with('{');
        let reading = if is_json { self.add_json(event, &stdout) } else { Ok(()) };
        match exit_code {
            BLOCKING if event == HookEvent::PermissionRequest => Ok(()),
            BLOCKING if stderr.is_empty() && self.objections.len() > objections_before => Ok(()),
            BLOCKING => {
                self.objections.push(reason(Some(stderr)));
                Ok(())
            }
            0 => {
                let speaks_to_model = matches!(event, HookEvent::SessionStart | HookEvent::UserPromptSubmit);
                if speaks_to_model && !is_json && !stdout.is_empty() {
                    self.context.push(stdout);
                }
                reading
            }
            _ => bail!("exit code {exit_code}. {}", text::one_line(&stderr, 300)),
        }
    }

    fn add_json(&mut self, event: HookEvent, json: &str) -> Result<()> {
        let output: Output = serde_json::from_str(json).context("its JSON cannot be read")?;
        if output.goes_on == Some(false) {
            self.stop_reason = Some(reason(output.stop_reason));
        }
        self.messages.extend(output.system_message);
        match output.decision.as_deref() {
            Some("block") => self.objections.push(reason(output.reason)),
            Some("approve") => self.allows |= event == HookEvent::PreToolUse,
            Some(other) => bail!("its decision `{other}` is neither `block` nor `approve`"),
            None => {}
        }
        let Some(specific) = output.hook_specific_output else { return Ok(()) };
        self.context.extend(specific.additional_context.filter(|context| !context.trim().is_empty()));
        self.updated_input = self.updated_input.take().or(specific.updated_input);
        self.updated_output = self.updated_output.take().or(specific.updated_tool_output);
        if let Some(answer) = specific.decision {
            self.updated_input = self.updated_input.take().or(answer.updated_input);
            self.add_decision(&answer.behavior, answer.message)?;
        }
        match specific.permission_decision {
            Some(decision) => self.add_decision(&decision, specific.permission_decision_reason),
            None => Ok(()),
        }
    }

    fn add_decision(&mut self, decision: &str, why: Option<String>) -> Result<()> {
        match decision {
            "deny" => self.objections.push(reason(why)),
            // To defer is to leave the call to somebody else, who here can only be the user.
            "ask" | "defer" => self.doubts.push(reason(why)),
            "allow" => self.allows = true,
            other => bail!("its decision `{other}` is none of allow, ask and deny"),
        }
        Ok(())
    }
}

fn reason(given: Option<String>) -> String {
    given.filter(|reason| !reason.trim().is_empty()).unwrap_or_else(|| NO_REASON.into())
}
