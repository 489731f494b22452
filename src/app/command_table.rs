//! Which slash commands there are, and how a typed line is recognised as one.

use std::path::Path;

use anyhow::{Result, ensure};

use super::App;
use crate::base::text;

struct BuiltIn {
    name: &'static str,
    /// As `/help` shows them. A command that shows none refuses any.
    arguments: &'static str,
    about: &'static str,
    during_turn: DuringTurn,
}

/// What becomes of a command that is sent while a turn runs.
#[derive(Clone, Copy)]
enum DuringTurn {
    /// It needs the agent, so it waits for the turn to end.
    Waits,
    /// It is answered in `inquiries.rs`, without the agent.
    Answers,
    /// It answers if it has no arguments, and waits otherwise.
    AnswersIfBare,
}

use DuringTurn::{Answers, AnswersIfBare, Waits};

const BUILT_IN: &[BuiltIn] = &[
    command("help", "", "List the commands and keys", Answers),
    command("status", "", "Show the model, keys, hosts, rules and loaded files", Answers),
    command("access", "[LEVEL]", "Show or change what the agent may do", Answers),
    command("plan", "[REQUEST]", "Enter or leave read-only plan mode", Waits),
    command("hosts", "", "Show each host and its state", Answers),
    command("host", "[NAME[:DIR]]", "Show or change the place of work", AnswersIfBare),
    command("forward", "[HOST:PORT | stop]", "Bring a remote's port to this machine", Answers),
    command("session", "[delete]", "Show this session, or delete it", AnswersIfBare),
    command("sessions", "", "List saved sessions", Answers),
    command("resume", "[ID]", "Go on with a saved session", Waits),
    command("new", "", "Start a new session", Waits),
    command("title", "[TEXT]", "Show or set the session's title", Answers),
    command("model", "[ID]", "Show or switch the model", Waits),
    command("effort", "[LEVEL]", "Show or set how hard the model thinks", AnswersIfBare),
    command("compact", "[FOCUS]", "Summarise the conversation to make room", Waits),
    command("cost", "", "Show tokens and dollars", Answers),
    command("context", "", "Show what fills the window", Answers),
    command("undo", "", "Take back the last turn's changes to files", Waits),
    command("redo", "", "Bring back what the last /undo took", Waits),
    command("rewind", "[pick | N [files|both]]", "Take back your last message, or an earlier one", Waits),
    command("diff", "", "Show this session's file edits", Answers),
    command("review", "[REVISION [FOCUS]]", "Review what is uncommitted, a branch or a commit", Waits),
    command("copy", "", "Copy the last answer", Answers),
    command("tasks", "[cancel [ID]]", "List background tasks, or stop them", AnswersIfBare),
    command("jobs", "[log ID | kill ID]", "List jobs on every host, show a log, or kill one", Answers),
    command("todos", "", "Show the todo list", Answers),
    command("memory", "", "Show what myco remembers", Answers),
    command("mcp", "[SERVER]", "List MCP servers, or what one offers", AnswersIfBare),
    command("skills", "", "List skills", Answers),
    command("export", "[PATH]", "Save the conversation as Markdown", Waits),
    command("init", "[ADVICE]", "Draft an AGENTS.md for this project", Waits),
    command("exit", "", "Leave", Waits),
];

/// Many projects have a command of this name, tuned to their ways. Theirs is the one that is meant.
const GIVES_WAY: &str = "review";

/// Other agents' names for built-in commands.
const ALIASES: [(&str, &str); 2] = [("quit", "exit"), ("clear", "new")];

const fn command(
    name: &'static str,
    arguments: &'static str,
    about: &'static str,
    during_turn: DuringTurn,
) -> BuiltIn {
    BuiltIn { name, arguments, about, during_turn }
}

/// A slash command as it was typed.
pub struct Typed<'a> {
    /// In lower case, and the command's own if an alias was typed.
    pub name: String,
    pub arguments: &'a str,
}

impl Typed<'_> {
    /// Whether it can be answered without the agent, and so also during a turn.
    pub fn is_inquiry(&self) -> bool {
        match built_in(&self.name).map(|command| command.during_turn) {
            Some(Answers) => true,
            Some(AnswersIfBare) => self.arguments.is_empty(),
            Some(Waits) | None => false,
        }
    }

    /// Refuses arguments that the command would ignore.
    pub fn check_arguments(&self) -> Result<()> {
        let takes_none = built_in(&self.name).is_some_and(|command| command.arguments.is_empty());
        ensure!(
            !takes_none || self.arguments.is_empty(),
            "/{} takes no arguments, so it did nothing. Send it without `{}`",
            self.name,
            text::one_line(self.arguments, 60)
        );
        Ok(())
    }
}

impl App {
    /// The slash command that `text` is. A message that begins with a path is none.
    pub(super) fn parse_command<'a>(&self, text: &'a str) -> Option<Typed<'a>> {
        let rest = text.trim().strip_prefix('/')?;
        let (name, arguments) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        let is_known = self.has_command(name) || self.library.why_skipped(name).is_some();
        let is_word = name.chars().all(|mark| mark.is_alphanumeric() || "-_:".contains(mark));
        if !is_known && (!is_word || Path::new("/").join(name).exists()) {
            return None;
        }
        let name = name.to_lowercase();
        let meant = ALIASES.iter().find(|(alias, _)| *alias == name).map(|(_, meant)| meant.to_string());
        Some(Typed { name: meant.unwrap_or(name), arguments: arguments.trim() })
    }

    /// Whether `text` is for myco rather than for the model.
    pub fn is_command(&self, text: &str) -> bool {
        text.trim_start().starts_with('!')
            || matches!(text.trim(), "exit" | "quit")
            || self.parse_command(text).is_some()
    }

    pub fn has_command(&self, name: &str) -> bool {
        self.commands().iter().any(|(own, _)| own.eq_ignore_ascii_case(name))
    }

    /// Each command's name, without its slash, and what it does.
    pub fn commands(&self) -> Vec<(String, String)> {
        let built_in = self.built_in_commands().map(|command| (command.name, command.about));
        built_in.map(|(name, about)| (name.into(), about.into())).chain(self.own_commands()).collect()
    }

    pub(super) fn help(&self) -> String {
        let row = |usage: &str, about: &str| {
            format!("| `/{}` | {} |\n", text::cell(usage, 70), text::cell(about, 70))
        };
        let mut table = String::from("| Command | What it does |\n|---|---|\n");
        for command in self.built_in_commands() {
            table += &row(&format!("{} {}", command.name, command.arguments), command.about);
        }
        for (name, about) in self.own_commands() {
            table += &row(&name, &about);
        }
        format!("{table}\n{}", include_str!("keys.md"))
    }

    fn built_in_commands(&self) -> impl Iterator<Item = &'static BuiltIn> {
        BUILT_IN
            .iter()
            .filter(|command| command.name != GIVES_WAY || self.library.command(GIVES_WAY).is_none())
    }

    /// The user's Markdown commands, less those that a built-in one hides, and the known prompts of servers.
    fn own_commands(&self) -> impl Iterator<Item = (String, String)> {
        let own = self.library.commands.iter().filter(|command| !is_built_in_command(&command.name));
        let own = own.map(|command| (command.name.clone(), command.description.clone()));
        own.chain(self.servers.prompt_commands())
    }
}

/// Whether a Markdown command of this name is never reached.
pub fn is_built_in_command(name: &str) -> bool {
    built_in(name).is_some_and(|command| command.name != GIVES_WAY)
}

fn built_in(name: &str) -> Option<&'static BuiltIn> {
    BUILT_IN.iter().find(|command| command.name.eq_ignore_ascii_case(name))
}
