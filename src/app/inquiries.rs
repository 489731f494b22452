//! The slash commands that do without the agent, and so can be answered while a turn holds it.

mod jobs;
mod status;

use anyhow::{Result, bail};

use super::command_table::Typed;
use super::{App, reports};
use crate::base::{Cancel, lock, text};
use crate::call::{AgentRef, Call, TurnRef};
use crate::event::Event;
use crate::memory;
use crate::session::Store;

const LISTED_SESSIONS: usize = 20;

impl App {
    /// Whether `text` is a command that [`App::answer_at_once`] takes.
    pub fn answers_at_once(&self, text: &str) -> bool {
        self.parse_command(text).is_some_and(|command| command.is_inquiry())
    }

    /// Answers a command beside the running turn.
    pub fn answer_at_once(&self, text: &str, cancel: &Cancel) {
        let Some(command) = self.parse_command(text) else { return };
        match self.inquire(&command, &self.call_outside_turn(cancel)) {
            Ok(report) => self.report(report),
            Err(error) => self.commons.events.warn(format!("{error:#}")),
        }
    }

    /// Returns Markdown.
    pub(super) fn inquire(&self, command: &Typed, call: &Call) -> Result<String> {
        command.check_arguments()?;
        let commons = &self.commons;
        let site = &commons.config.site;
        let conversation = self.current();
        let model = conversation.crew.main_model();
        Ok(match command.name.as_str() {
            "help" => self.help(),
            "status" => self.status_report() + "\n\nBetween turns, /status also lists the instruction files.",
            "access" => self.access_command(command.arguments)?,
            "hosts" => commons.switchboard.hosts_report(),
            "host" => self.describe_workplace(),
            "forward" if self.options.one_shot && !command.arguments.is_empty() => {
                bail!("a forward ends with the session, so use /forward in the REPL")
            }
            "forward" => commons.switchboard.forward_command(command.arguments, call)?,
            "session" => reports::session(&conversation.session),
            "sessions" => Store::new(site).list().table(site, false, LISTED_SESSIONS),
            "title" => self.title(command.arguments),
            "effort" => reports::effort(*lock(&conversation.effort)),
            "cost" => reports::cost(&conversation.ledger, model.info()),
            "context" => reports::context_in_turn(conversation.gauge.tokens(), model.info().context_window),
            "diff" => commons.switchboard.diff(call)?,
            "copy" => self.copy(),
            "tasks" => conversation.crew.tasks.list(),
            "jobs" => self.jobs_command(command.arguments, call)?,
            "todos" => conversation.todos.describe().unwrap_or_else(|| "There are no todos.".into()),
            "memory" => memory::memory_report(&commons.config),
            "mcp" => self.servers.report(),
            "skills" => self.library.skills_report(),
            name => {
                bail!("/{name} is listed as a command that answers at once, but has no answer. This is a bug")
            }
        })
    }

    /// Shows what a command answers.
    pub(super) fn report(&self, mut markdown: String) {
        self.commons.config.secrets.mask(&mut markdown);
        self.commons.events.emit(Event::Report(markdown));
    }

    /// For the user's own questions to hosts. They write nothing, so they belong to no turn.
    pub(super) fn call_outside_turn(&self, cancel: &Cancel) -> Call {
        let agent = AgentRef { id: self.current().session.id().into(), role: None };
        let turn = TurnRef { session: agent.id.clone(), number: 0 };
        Call { attended: self.options.attended, ..Call::new(agent, turn, cancel.clone()) }
    }

    fn title(&self, title: &str) -> String {
        let session = &self.current().session;
        if !title.is_empty() {
            session.set_title(title);
        }
        format!("Title: {}", text::literal(&session.meta().title))
    }

    /// Without a terminal the answer is printed instead, for a pipe to take.
    fn copy(&self) -> String {
        let answer = lock(&self.current().last_answer).clone();
        if answer.is_empty() {
            return "There is no answer to copy yet.".into();
        }
        if !self.options.attended {
            return answer;
        }
        let lines = text::count(answer.lines().count(), "line");
        self.commons.events.emit(Event::Copy(answer));
        format!("Sent the last answer to the clipboard: {lines}.")
    }
}
