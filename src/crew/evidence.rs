//! What a subagent really did, read from its session and not from its own account.

use crate::agent::Toolbox;
use crate::base::text;
use crate::call::Subject;
use crate::model::message::{Message, ToolCall};
use crate::session::{CallPairs, Entry, Session};
use crate::tool::ToolOutput;

const RECENT_CALLS: usize = 20;

/// The evidence of a subagent's latest run. What it did before a follow-up may no longer hold.
#[derive(Default)]
pub struct Evidence {
    /// Each call on one line.
    calls: Vec<String>,
    /// The last run of each command, oldest first.
    commands: Vec<CommandRun>,
}

pub struct CommandRun {
    pub line: String,
    pub output: ToolOutput,
}

impl Evidence {
    /// `tools` are the subagent's, which alone can say what its calls meant.
    pub fn of(session: &Session, tools: &Toolbox) -> Self {
        let mut evidence = Self::default();
        let mut pairs = CallPairs::default();
        // A log that cannot be read is no evidence, and so backs nothing.
        let _ = session.replay(|entry| {
            if let Some((call, output)) = pairs.follow(&entry) {
                evidence.add(&call, output, tools);
            } else if matches!(&entry, Entry::Message { message: Message::User(user) } if !user.text.is_empty()) {
                evidence = Self::default();
            }
        });
        evidence
    }

    pub fn recent_calls(&self) -> &[String] {
        &self.calls[self.calls.len().saturating_sub(RECENT_CALLS)..]
    }

    /// The commands that were seen to exit with 0. A job or a shell that was merely started is none.
    pub fn successes(&self) -> impl Iterator<Item = &CommandRun> {
        self.commands.iter().filter(|run| run.output.exit_code == Some(0) && !run.output.has_failed())
    }

    pub fn failures(&self) -> impl Iterator<Item = &CommandRun> {
        self.commands.iter().filter(|run| run.output.has_failed())
    }

    fn add(&mut self, call: &ToolCall, output: &ToolOutput, tools: &Toolbox) {
        self.calls.push(format!("{} {}", call.name, text::one_line(&call.input.to_string(), 160)));
        let Ok(plan) = tools.plan(call) else { return };
        for target in plan.targets {
            if let Subject::Command { line, .. } = target.subject
                && !line.trim().is_empty()
            {
                self.commands.retain(|earlier| earlier.line != line);
                self.commands.push(CommandRun { line, output: output.clone() });
            }
        }
    }
}
