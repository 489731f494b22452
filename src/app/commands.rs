//! Slash commands.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, bail, ensure};

use super::conversation::{self, Conversation, Setup};
use super::turns::Turns;
use super::{App, End, reports};
use crate::agent::prompt;
use crate::agent::{self, Rewound};
use crate::base::{lock, text};
use crate::config::Effort;
use crate::event::{Choice, Consent, Event, Form};
use crate::extension::{Invocation, Library};
use crate::memory;
use crate::remote;
use crate::session::Store;

/// Name, arguments and purpose.
const BUILT_IN: [(&str, &str, &str); 25] = [
    ("help", "", "List the commands and keys"),
    ("hosts", "", "Show each host and its state"),
    ("session", "[delete]", "Show this session, or delete it"),
    ("sessions", "", "List saved sessions"),
    ("resume", "[ID]", "Go on with a saved session"),
    ("new", "", "Start a new session"),
    ("title", "[TEXT]", "Show or set the session's title"),
    ("model", "[ID]", "Show or switch the model"),
    ("effort", "[LEVEL]", "Show or set how hard the model thinks"),
    ("compact", "[FOCUS]", "Summarise the conversation to make room"),
    ("cost", "", "Show tokens and dollars"),
    ("context", "", "Show what fills the window"),
    ("plan", "[REQUEST]", "Enter or leave read-only plan mode"),
    ("undo", "", "Take back the last turn's file edits"),
    ("rewind", "", "Take your last message out of the conversation"),
    ("diff", "", "Show this session's file edits"),
    ("tasks", "[cancel [ID]]", "List background tasks, or stop them"),
    ("jobs", "", "List jobs on every host"),
    ("todos", "", "Show the todo list"),
    ("memory", "", "Show what myco remembers"),
    ("mcp", "", "List MCP servers"),
    ("skills", "", "List skills"),
    ("export", "[PATH]", "Save the conversation as Markdown"),
    ("init", "", "Draft an AGENTS.md for this project"),
    ("exit", "", "Leave"),
];

impl App {
    /// The name and arguments of a slash command. A message that begins with a path is none.
    pub(super) fn split_command<'a>(&self, typed: &'a str) -> Option<(&'a str, &'a str)> {
        let rest = typed.strip_prefix('/')?;
        let (name, arguments) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        let is_word = name.chars().all(|mark| mark.is_alphanumeric() || "-_:".contains(mark));
        let is_known = self.has_command(name) || self.library.why_skipped(name).is_some();
        let is_name = is_known || is_word && !Path::new("/").join(name).exists();
        is_name.then_some((name, arguments.trim()))
    }

    pub fn has_command(&self, name: &str) -> bool {
        self.commands().iter().any(|(own, _)| own.eq_ignore_ascii_case(name))
    }

    /// Each command's name, without its slash, and what it does.
    pub fn commands(&self) -> Vec<(String, String)> {
        let built_in = BUILT_IN.iter().map(|(name, _, about)| ((*name).to_owned(), (*about).to_owned()));
        built_in.chain(self.own_commands().map(|(name, about)| (name.into(), about.into()))).collect()
    }

    fn own_commands(&self) -> impl Iterator<Item = (&str, &str)> {
        let own =
            self.library.commands.iter().map(|command| (command.name.as_str(), command.description.as_str()));
        own.filter(|(own, _)| BUILT_IN.iter().all(|(name, ..)| !name.eq_ignore_ascii_case(own)))
    }

    fn help(&self) -> String {
        let built_in =
            BUILT_IN.iter().map(|(name, arguments, about)| (format!("{name} {arguments}"), *about));
        let own = self.own_commands().map(|(name, about)| (name.to_owned(), about));
        let rows = built_in
            .chain(own)
            .map(|(usage, about)| format!("| `/{}` | {} |\n", usage.trim(), text::cell(about, 70)));
        format!(
            "| Command | What it does |\n|---|---|\n{}\n{}",
            rows.collect::<String>(),
            include_str!("keys.md")
        )
    }
}

impl Turns<'_> {
    pub(super) fn run_command(
        &mut self,
        name: &str,
        arguments: &str,
        piped: Option<String>,
    ) -> Result<End, agent::End> {
        let (app, conversation) = (self.app, self.conversation);
        let (commons, session) = (&app.commons, &conversation.session);
        let report = match (name.to_lowercase().as_str(), arguments) {
            ("exit" | "quit", _) => return Ok(End::Exit),
            ("new" | "clear", _) => return Ok(self.switch_to(None)?),
            ("resume", _) => return Ok(self.resume(arguments)?),
            ("session", "delete") => return Ok(self.delete_session()?),
            ("init", _) => {
                return self.send(format!("{}\n{arguments}", prompt::INIT).trim().into(), "", piped);
            }
            ("compact", _) => return self.compact(arguments),
            ("plan", _) if !app.options.done_when.is_empty() => {
                return Ok(End::Failed(super::NO_CHECKS_IN_PLAN_MODE.into()));
            }
            ("plan", "") => self.set_plan(!app.is_planning()),
            ("plan", request) => {
                commons.events.info(self.set_plan(true));
                return self.send(request.into(), request, piped);
            }
            ("todos", _) if self.turn.attended && !conversation.todos.list().is_empty() => {
                commons.events.emit(Event::Todos(conversation.todos.list()));
                return Ok(End::Handled);
            }
            ("todos", _) => conversation.todos.describe().unwrap_or_else(|| "There are no todos.".into()),
            ("help", _) => app.help(),
            ("hosts", _) => commons.harness.hosts_report(),
            ("session", "") => reports::session(session),
            ("session", other) => {
                return Ok(End::Failed(format!("/session takes `delete` or nothing, not `{other}`")));
            }
            ("sessions", _) => Store::new(&commons.config.site).list().table(&commons.config.site, false, 20),
            ("title", title) => {
                if !title.is_empty() {
                    session.set_title(title);
                }
                format!("Title: {}", text::literal(&session.meta().title))
            }
            ("model", _) => self.switch_model(arguments)?,
            ("effort", _) => self.set_effort(arguments)?,
            ("cost", _) => reports::cost(&conversation.ledger, self.agent.profile.model.info()),
            ("context", _) => reports::context(&self.agent.shares(), self.agent.window()),
            ("undo", _) => self.undo()?,
            ("rewind", _) => self.rewind(),
            ("diff", _) => commons.harness.diff(&self.call())?,
            ("tasks", "") => conversation.crew.tasks.list(),
            ("tasks", _) => self.stop_tasks(arguments)?,
            ("jobs", _) => commons.harness.jobs_report(&self.call()),
            ("memory", _) => memory::memory_report(&commons.config),
            ("mcp", _) => app.servers.report(),
            ("skills", _) => app.library.skills_report(),
            ("export", _) => self.export(arguments)?,
            (name, _) => return self.run_own_command(name, arguments, piped),
        };
        let mut report = report;
        commons.config.secrets.mask(&mut report);
        commons.events.emit(Event::Report(report));
        Ok(End::Handled)
    }

    fn run_own_command(
        &mut self,
        name: &str,
        arguments: &str,
        piped: Option<String>,
    ) -> Result<End, agent::End> {
        let app = self.app;
        // The file may have been written since the start.
        let reloaded = app.library.command(name).is_none().then(|| Library::load(app.config()));
        let library = reloaded.as_ref().unwrap_or(&app.library);
        let Some(command) = library.command(name) else {
            return Ok(End::Failed(match library.why_skipped(name) {
                Some(reason) => format!("/{name} cannot be used: {reason}"),
                None => format!("there is no command /{name}; /help lists them"),
            }));
        };
        let Invocation { prompt, model } = command.invoke(arguments)?;
        let Some(wanted) = model else { return self.send(prompt, arguments, piped) };

        // As with an agent's file, the code does not go to a vendor that the user has not chosen.
        let model = app.commons.models.for_role(&wanted, &self.agent.profile.model);
        if model.info().id != wanted {
            app.commons.events.info(format!("/{name} asks for {wanted}, and runs on {}.", model.info().id));
        }
        let usual = std::mem::replace(&mut self.agent.profile.model, model);
        let end = self.send(prompt, arguments, piped);
        self.agent.profile.model = usual;
        end
    }

    fn compact(&mut self, focus: &str) -> Result<End, agent::End> {
        if self.agent.messages().is_empty() {
            return Ok(End::Failed("there is nothing to compact yet".into()));
        }
        self.agent.compact_now(focus, &self.turn)?;
        self.conversation.session.sync();
        Ok(End::Handled)
    }

    fn set_plan(&mut self, on: bool) -> String {
        self.app.plan.store(on, Ordering::Relaxed);
        self.set_modes();
        match (on, self.conversation.crew.tasks.running()) {
            (false, _) => "Plan mode is off.".into(),
            (true, 0) => "Plan mode is on: nothing can be changed. /plan leaves it.".into(),
            (true, _) => {
                "Plan mode is on, but tasks that already run keep their access. /plan leaves it.".into()
            }
        }
    }

    fn switch_model(&mut self, id: &str) -> Result<String> {
        let (models, current) = (&self.app.commons.models, self.agent.profile.model.clone());
        if id.is_empty() {
            let known = models.known_ids().join("`, `");
            return Ok(format!(
                "Model: `{}`\n\nSwitch with `/model ID`. Known ids: `{known}`.",
                current.info().id
            ));
        }
        let model = models.open(id)?;
        self.app.budget.admit(model.info())?;
        self.conversation.crew.set_main_model(model.clone());
        self.conversation.session.update(|meta| meta.model = model.info().id.clone());
        self.agent.profile.model = model;
        Ok(format!("Model: `{}`", self.agent.profile.model.info().id))
    }

    fn set_effort(&mut self, level: &str) -> Result<String> {
        let effort = &mut self.agent.profile.effort;
        let levels = format!("{}, or default", Effort::ALL.map(Effort::name).join(", "));
        match level.to_lowercase().as_str() {
            "" => {
                return Ok(format!(
                    "Effort: {}. The levels: {levels}.",
                    effort.map_or("default", Effort::name)
                ));
            }
            "default" => *effort = None,
            level => match Effort::ALL.into_iter().find(|known| known.name() == level) {
                None => bail!("there is no effort `{level}`. Choose from: {levels}"),
                chosen => *effort = chosen,
            },
        }
        self.conversation.session.update(|meta| meta.effort = *effort);
        Ok(format!("Effort: {}", effort.map_or("default", Effort::name)))
    }

    fn undo(&mut self) -> Result<String> {
        let undone = self.app.commons.harness.undo(&self.call())?;
        if undone.found_turn {
            self.agent.tell(format!("The user undid file edits of yours with /undo:\n{}", undone.report));
        }
        Ok(undone.report)
    }

    fn stop_tasks(&mut self, arguments: &str) -> Result<String> {
        let id = match arguments.split_whitespace().collect::<Vec<_>>()[..] {
            ["cancel"] => None,
            ["cancel", id] => Some(id),
            _ => bail!("/tasks takes `cancel`, `cancel ID` or nothing"),
        };
        let ids = self.conversation.crew.tasks.stop(id)?;
        self.agent.tell(format!("The user cancelled {ids}. Do not launch that work again unasked."));
        Ok(format!("Stopping {ids}."))
    }

    fn rewind(&mut self) -> String {
        let Some(Rewound { request, is_summarised }) = self.agent.rewind() else {
            return "There is no message to take back.".into();
        };
        let caveat = if is_summarised { " The last summary still mentions it." } else { "" };
        self.conversation.todos.halt();
        let tasks = match self.conversation.crew.tasks.running() {
            0 => "",
            _ => " Background tasks go on; `/tasks cancel` stops them.",
        };
        format!(
            "Took back \"{}\" and all after it. Files stay as they are.{caveat}{tasks}",
            text::literal(&text::one_line(&request, 60))
        )
    }

    fn export(&self, path: &str) -> Result<String> {
        let (site, session) = (&self.app.commons.config.site, &self.conversation.session);
        let default = format!("myco-{}.md", session.meta().short_id());
        let path = site.resolve(if path.is_empty() { &default } else { path });
        let markdown = session.export()?;
        File::create_new(&path).and_then(|mut file| file.write_all(markdown.as_bytes())).with_context(
            || format!("cannot create {}; name a new file with /export PATH", site.show(&path)),
        )?;
        Ok(format!("Saved to `{}`.", site.show(&path)))
    }

    fn resume(&mut self, prefix: &str) -> Result<End> {
        let commons = &self.app.commons;
        let id = match prefix {
            "" => conversation::pick(commons, &self.turn.cancel)?,
            prefix => Some(Store::new(&commons.config.site).find(prefix)?),
        };
        let Some(id) = id else { return Ok(End::Handled) };
        ensure!(id != self.conversation.session.id(), "that is the session you are in");
        self.switch_to(Some(&id))
    }

    fn switch_to(&mut self, id: Option<&str>) -> Result<End> {
        let App { commons, primary, budget, options, .. } = self.app;
        let session = conversation::open_session(commons, id, false, options.no_session)?;
        let (meta, now) = (session.meta(), &self.agent.profile);
        let its_own =
            if options.model.is_none() { conversation::earlier_model(commons, &meta)? } else { None };
        let (model, effort) = (its_own.unwrap_or_else(|| now.model.clone()), meta.effort.or(now.effort));
        // A new session goes on under the present ceiling, as it does with the present model.
        let access = if id.is_none() { self.conversation.session.meta().access } else { options.access };
        let next = Conversation::open(session, Setup { commons, primary, budget, model, effort, access })?;
        *lock(&self.app.current) = Arc::new(next);
        self.conversation.leave();
        Ok(End::Switched)
    }

    fn delete_session(&mut self) -> Result<End> {
        let (commons, session) = (&self.app.commons, &self.conversation.session);
        if self.turn.attended && session.is_saved() {
            let choices =
                vec![Choice::new('y', "delete", Consent::Once), Choice::new('n', "keep", Consent::No)];
            let form = Form::Approval { detail: session.meta().title, is_diff: false, choices };
            if commons.events.choose("Delete this session for good?".into(), form, &self.turn.cancel)?
                != Some(0)
            {
                return Ok(End::Handled);
            }
        }
        self.switch_to(None)?;
        session.delete()?;
        remote::forget_session(&commons.config.site, session.id());
        commons.events.info("The session was deleted.");
        Ok(End::Switched)
    }
}
