//! The slash commands that need the agent, and so run as a turn does.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::command_table::Typed;
use super::conversation::{self, Conversation, Setup};
use super::turns::Turns;
use super::{App, End, reports};
use crate::agent::{self, prompt};
use crate::base::lock;
use crate::call::LOCAL;
use crate::config::Effort;
use crate::event::{Choice, Consent, Form};
use crate::remote;
use crate::session::Store;

impl Turns<'_> {
    pub(super) fn run_command(&mut self, command: &Typed, piped: Option<String>) -> Result<End, agent::End> {
        command.check_arguments()?;
        let app = self.app;
        let arguments = command.arguments;
        let report = match command.name.as_str() {
            // With the agent at hand, its instruction files and the window's parts can be listed too.
            "status" => app.status_report() + &reports::guidance(self.agent),
            "context" => {
                reports::context(&self.agent.shares(), self.agent.window()) + &reports::guidance(self.agent)
            }
            _ if command.is_inquiry() => app.inquire(command, &self.call())?,
            "exit" => return Ok(End::Exit),
            "new" => return Ok(self.switch_to(None)?),
            "resume" => return Ok(self.resume(arguments)?),
            "session" if arguments == "delete" => return Ok(self.delete_session()?),
            "session" => {
                return Ok(End::Failed(format!("/session takes `delete` or nothing, not `{arguments}`")));
            }
            "init" => return self.send(format!("{}\n{arguments}", prompt::INIT).trim().into(), "", piped),
            "compact" => return self.compact(arguments),
            "plan" if arguments.is_empty() => self.set_plan(!app.is_planning())?.into(),
            "plan" => {
                app.commons.events.info(self.set_plan(true)?);
                return self.send(arguments.into(), arguments, piped);
            }
            "host" => self.move_to(arguments)?,
            "model" => self.choose_model(arguments)?,
            "effort" => self.set_effort(arguments)?,
            "undo" => self.undo()?,
            "redo" => self.redo()?,
            "rewind" => self.rewind(arguments)?,
            "review" if app.library.command("review").is_none() => return self.review(arguments, piped),
            "tasks" => self.stop_tasks(arguments)?,
            "mcp" => self.check_server(arguments)?,
            "export" => self.export(arguments)?,
            name => return self.run_own_command(name, arguments, piped),
        };
        app.report(report);
        Ok(End::Handled)
    }

    fn compact(&mut self, focus: &str) -> Result<End, agent::End> {
        if self.agent.messages().is_empty() {
            return Ok(End::Failed("there is nothing to compact yet".into()));
        }
        self.agent.compact_now(focus, &self.turn)?;
        self.conversation.session.sync();
        Ok(End::Handled)
    }

    /// `wanted` is an id, a word to look for in the ids, or empty.
    fn choose_model(&mut self, wanted: &str) -> Result<String> {
        let models = &self.app.commons.models;
        if models.is_id(wanted) {
            return self.switch_model(wanted);
        }
        let current = self.agent.profile.model.info().id.clone();
        let events = &self.app.commons.events;
        let mut offers = models.offers(&current, &self.turn.cancel);
        self.turn.cancel.check()?;
        let word = wanted.to_lowercase();
        for offer in &mut offers {
            if let Some(problem) = &offer.problem {
                events.warn(format!("{} gave no list of its models: {problem}", offer.provider));
            }
            offer.ids.retain(|id| id.to_lowercase().contains(&word));
        }
        offers.retain(|offer| !offer.ids.is_empty());
        if offers.is_empty() && !wanted.is_empty() {
            // This fails, with the forms that an id can have.
            return self.switch_model(wanted);
        }
        if !self.turn.attended || offers.is_empty() {
            return Ok(reports::models(&current, &offers));
        }

        let ids: Vec<_> = offers.into_iter().flat_map(|offer| offer.ids).collect();
        let title = format!("Choose a model (now {current})");
        match events
            .choose(title, Form::Pick(ids.clone()), &self.turn.cancel)?
            .and_then(|index| ids.get(index))
        {
            Some(id) => self.switch_model(id),
            None => Ok(format!("Model: `{current}`")),
        }
    }

    fn switch_model(&mut self, id: &str) -> Result<String> {
        let model = self.app.commons.models.open(id)?;
        self.app.budget.admit(model.info())?;
        self.conversation.crew.set_main_model(model.clone());
        self.conversation.session.update(|meta| meta.model = model.info().id.clone());
        self.agent.profile.model = model;
        Ok(format!("Model: `{}`", self.agent.profile.model.info().id))
    }

    fn set_effort(&mut self, level: &str) -> Result<String> {
        let level = level.to_lowercase();
        let effort = Effort::ALL.into_iter().find(|known| known.name() == level);
        ensure!(
            effort.is_some() || level == "default",
            "there is no effort `{level}`. Choose from: {}",
            reports::effort_levels()
        );
        self.agent.profile.effort = effort;
        *lock(&self.conversation.effort) = effort;
        self.conversation.session.update(|meta| meta.effort = effort);
        Ok(format!("Effort: {}", effort.map_or("default", Effort::name)))
    }

    fn redo(&mut self) -> Result<String> {
        let redone = self.app.commons.switchboard.redo(&self.call())?;
        if redone.found_turn {
            self.agent.tell(format!("The user brought back undone changes with /redo:\n{}", redone.report));
        }
        Ok(redone.report)
    }

    fn undo(&mut self) -> Result<String> {
        let undone = self.app.commons.switchboard.undo(&self.call())?;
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

    fn export(&self, path: &str) -> Result<String> {
        let (site, session) = (&self.app.commons.config.site, &self.conversation.session);
        let default = format!("myco-{}.md", session.meta().short_id());
        let path = site.resolve(if path.is_empty() { &default } else { path });
        session.export_to(&path).with_context(|| {
            format!("cannot create {}; name a new file with /export PATH", site.show(&path))
        })?;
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
        let present = self.conversation.session.meta();
        let its_own =
            if options.model.is_none() { conversation::earlier_model(commons, &meta)? } else { None };
        let (model, effort) = (its_own.unwrap_or_else(|| now.model.clone()), meta.effort.or(now.effort));
        // A new session goes on under the present access, as it does with the present model.
        if id.is_none() {
            session.update(|meta| {
                meta.access = present.access;
                meta.chosen_access = present.chosen_access;
            });
        }
        let access = if id.is_none() { present.access } else { options.access };
        let host = if id.is_none() { present.host.clone() } else { None };
        let setup = Setup { commons, primary, budget, model, effort, access, host };
        let next = Conversation::open(session, setup).inspect_err(|_| {
            // The present session goes on, and so must its place of work. That was valid a moment ago.
            let _ = commons.switchboard.set_workplace(present.host.as_deref().unwrap_or(LOCAL));
        })?;
        *lock(&self.app.current) = Arc::new(next);
        self.conversation.leave();
        commons.switchboard.end_session(self.conversation.session.id());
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
