//! A user's turn from end to end: the message, the agent's runs, and what sends it back to work.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::conversation::Conversation;
use super::structured::{self, Fit};
use super::{App, End, Input, Outcome};
use crate::agent::prompt;
use crate::agent::{self, Agent, Turn};
use crate::base::{Cancel, lock, text};
use crate::call::{Access, Call, Fate, Origin, Permit, TurnRef};
use crate::crew::WorkState;
use crate::event::Event;
use crate::model::message::{Message, Note, NoteKind, UserMessage};

const MAX_FEEDBACKS: u32 = 5;
const STEERING_POLL: Duration = Duration::from_millis(50);

/// The open conversation, held for one input.
pub struct Turns<'a> {
    pub app: &'a App,
    pub conversation: &'a Arc<Conversation>,
    pub agent: &'a mut Agent,
    pub turn: Turn<'a>,
    /// The notes and images that an editor gave with the input, until a message takes them along.
    pub attached: UserMessage,
}

impl App {
    /// How the turns so far have left the work.
    pub fn work_state(&self, cancel: &Cancel) -> WorkState {
        let current = self.current();
        let who = lock(&current.agent).who.clone();
        let outside_any_turn = TurnRef { session: who.id.clone(), number: 0 };
        current.crew.work_state(&current.todos, &Call::new(who, outside_any_turn, cancel.clone()))
    }

    pub(super) fn take_turn(
        &self,
        cancel: &Cancel,
        act: impl FnOnce(&mut Turns) -> Result<End, agent::End>,
    ) -> Outcome {
        let conversation = self.current();
        let mut agent = lock(&conversation.agent);
        agent.answer.clear();
        let mut turn = Turn {
            id: TurnRef { session: agent.who.id.clone(), number: agent.next_turn_number() },
            cancel: cancel.clone(),
            permit: self.permit(),
            attended: self.options.attended,
            max_requests: self.options.max_turns,
            requests: 0,
            steering: &Vec::new,
        };
        let call = turn.call(&agent.who);
        let may_delegate = agent.profile.tools.delegates();
        let steering = || self.steered(&conversation, may_delegate, &call);
        turn.steering = &steering;
        let mut turns = Turns {
            app: self,
            conversation: &conversation,
            agent: &mut agent,
            turn,
            attached: UserMessage::default(),
        };
        turns.set_modes();
        self.commons.switchboard.begin_turn(&call);
        let end = turns.begin_for_hooks().and_then(|()| act(&mut turns)).unwrap_or_else(End::from);
        self.commons.switchboard.end_turn(&call);
        turns.finish_for_hooks(&end);
        let requests = turns.turn.requests;
        // An interrupt must feel instant, and the next turn or the exit syncs anyway.
        match end {
            _ if requests == 0 => {}
            End::Cancelled => conversation.todos.halt(),
            _ => conversation.session.sync(),
        }
        if !agent.answer.is_empty() {
            lock(&conversation.last_answer).clone_from(&agent.answer);
        }
        Outcome { end, answer: agent.answer.clone(), requests, spend: conversation.ledger.take_recent() }
    }

    /// The level of `/access` is not part of it: the gate applies that anew to each call.
    pub(super) fn permit(&self) -> Permit {
        let planning = if self.is_planning() { Access::ReadOnly } else { Access::Full };
        Permit::default().under(self.ceiling()).under(self.primary.access).under(planning)
    }

    fn steered(&self, conversation: &Conversation, may_delegate: bool, call: &Call) -> Vec<UserMessage> {
        let compose = |typed: String| {
            self.commons.events.emit(Event::Steered(typed.clone()));
            conversation.todos.user_spoke();
            let mut message = UserMessage { joined_a_turn: true, ..UserMessage::typed(&typed) };
            if let Err(error) = self.attach_mentions(&mut message, call) {
                self.commons.events.warn(format!("{error:#}"));
            }
            if let Err(end) = self.submit_to_hooks(&mut message, call) {
                if let agent::End::Failed(why) = end {
                    self.commons.events.warn(why);
                }
                return None;
            }
            if may_delegate {
                message.notes.extend(self.modes_in(&typed, conversation));
            }
            Some(message)
        };
        self.steering.take().into_iter().filter_map(compose).collect()
    }

    fn modes_in(&self, typed: &str, conversation: &Conversation) -> Vec<Note> {
        let mut notes = Vec::new();
        for mode in conversation.crew.switch_on(typed) {
            self.commons.events.info(format!("Mode: {}", mode.name));
            notes.push(mode.note());
        }
        notes
    }
}

impl Turns<'_> {
    pub fn handle(&mut self, input: Input) -> Result<End, agent::End> {
        let Input { text, piped } = input;
        let typed = text.trim();
        if let Some(command) = typed.strip_prefix('!').filter(|_| !self.app.options.one_shot) {
            return self.share_command(command.trim());
        }
        match self.app.parse_command(typed) {
            None if self.turn.attended && matches!(typed, "exit" | "quit") => Ok(End::Exit),
            Some(command) => {
                self.attached.command = Some(typed.into());
                let end = self.run_command(&command, piped)?;
                // A script's checks hold even where its one input was a command that needed no model.
                if end == End::Handled && self.app.options.one_shot && self.check_done(false)?.is_some() {
                    return Ok(End::NeverPassed);
                }
                Ok(end)
            }
            None => self.send(typed.into(), typed, piped),
        }
    }

    /// Sends `request`, of which the user typed only `typed`.
    pub fn send(&mut self, request: String, typed: &str, piped: Option<String>) -> Result<End, agent::End> {
        let mut message = UserMessage { text: request, ..std::mem::take(&mut self.attached) };
        self.app.attach_mentions(&mut message, &self.call())?;
        self.send_as_it_is(message, typed, piped)
    }

    /// The same for a message in which mentions do not count.
    pub fn send_as_it_is(
        &mut self,
        mut message: UserMessage,
        typed: &str,
        piped: Option<String>,
    ) -> Result<End, agent::End> {
        if message.text.is_empty() && piped.as_ref().is_none_or(|piped| piped.trim().is_empty()) {
            return Ok(End::Handled);
        }
        self.take_in(&mut message, typed, piped)?;
        self.converse(message)
    }

    /// Completes a message of the user's, and does all that comes before sending it.
    pub(super) fn take_in(
        &mut self,
        message: &mut UserMessage,
        typed: &str,
        piped: Option<String>,
    ) -> Result<(), agent::End> {
        if let Some(mut piped) = piped.filter(|piped| !piped.trim().is_empty()) {
            self.app.commons.config.secrets.mask(&mut piped);
            if message.text.is_empty() {
                message.text = piped;
            } else {
                let note = format!("{}\n{}", prompt::PIPED, text::fenced("", &piped));
                message.notes.push(Note::new(NoteKind::Piped, note));
            }
        }
        self.app.submit_to_hooks(message, &self.call())?;
        if self.agent.profile.tools.delegates() {
            message.notes.extend(self.app.modes_in(typed, self.conversation));
        }
        self.conversation.todos.user_spoke();
        // Not on opening the session: looking at an old one must neither connect nor wake the agent.
        self.app.commons.switchboard.resume_job_watch(&self.call());
        Ok(())
    }

    pub fn hear(&mut self, news: Vec<String>) -> Result<End, agent::End> {
        self.converse(UserMessage::of_news(news))
    }

    /// For work of the user's or myco's own in this turn.
    pub fn call(&self) -> Call {
        self.agent.call_with_progress("", &self.turn)
    }

    /// Brings the agent's prompt and permit into line with plan mode and the command line.
    pub fn set_modes(&mut self) {
        let app = self.app;
        let leaders = &app.commons.config.settings.orchestration.agents;
        let name = if app.is_planning() && app.primary.name == "build" { "plan" } else { &app.primary.name };
        let leads = self.agent.profile.tools.delegates()
            && leaders.iter().any(|leader| leader.eq_ignore_ascii_case(name));
        let tools = &self.agent.profile.tools;
        let has = |name: &str| app.commons.roles.find(name).is_some() || tools.get(name).is_some();
        self.agent.delegation_advice = leads.then(|| prompt::delegation(has));
        let mut modes = Vec::new();
        if app.is_planning() {
            modes.push(prompt::PLAN.into());
        }
        if !app.options.done_when.is_empty() {
            let checks = text::fenced("sh", &app.options.done_when.join("\n"));
            modes.push(format!(
                "# Done when\n\nWhen you stop, myco runs the user's checks. Each must exit with 0:\n{checks}"
            ));
        }
        modes.extend(app.options.system_additions.iter().cloned());
        modes.extend(app.options.json_schema.as_deref().map(structured::instructions));
        self.agent.profile.modes = modes;
        if let Some(base) = &app.options.system_prompt {
            self.agent.profile.instructions =
                prompt::instructions(base, &app.config().site, &app.primary.prompt);
        }
        self.turn.permit = app.permit();
    }

    pub(super) fn converse(&mut self, mut message: UserMessage) -> Result<End, agent::End> {
        self.app.commons.switchboard.enter_workplace(&self.call())?;
        message.notes.extend(lock(&self.conversation.notes).drain(..).map(Note::from));
        let mut feedbacks = 0;
        let mut corrections = 0;
        loop {
            self.agent.run(message, &mut self.turn)?;
            let tasks = &self.conversation.crew.tasks;
            if tasks.running() > 0 {
                // At a prompt the user goes on, and the agent is woken; a script has no later.
                if self.turn.attended {
                    return Ok(End::Done);
                }
                tasks.wait_for_all(&self.turn.cancel)?;
            }
            let mut notes = UserMessage::of_news(self.agent.take_news()).notes;
            if notes.is_empty() && !self.app.is_planning() {
                notes.extend(self.nudge()?.map(Note::from));
            }
            if notes.is_empty() {
                match self.check_form(&mut corrections) {
                    Fit::Good => {}
                    Fit::NeedsCorrection(note) => notes.push(note.into()),
                    Fit::GivenUp(problem) => return Ok(End::NeverFit(problem)),
                }
            }
            if notes.is_empty() && self.app.steering.is_empty() {
                let Some(failure) = self.check_done(feedbacks < MAX_FEEDBACKS)? else {
                    return self.offer_plan();
                };
                if feedbacks == MAX_FEEDBACKS {
                    self.agent.tell(failure);
                    return Ok(End::NeverPassed);
                }
                feedbacks += 1;
                notes.push(failure.into());
            }
            if self.app.options.one_shot && !self.agent.answer.is_empty() {
                notes.push("Only your last reply reaches the user, so end with your whole answer.".into());
            }
            message = UserMessage::from_myco(notes);
        }
    }

    /// The todo enforcer's words, after its cooldown. A line that the user types meanwhile goes first.
    fn nudge(&self) -> Result<Option<String>, agent::End> {
        let todos = &self.conversation.todos;
        // A no at a question is the user's word too, although it is no message.
        for message in self.agent.messages().iter().rev() {
            match message {
                Message::Tool(result) if result.output.fate == Fate::Declined => todos.halt(),
                Message::User(user) if !user.text.is_empty() => break,
                _ => {}
            }
        }
        let Some(wait) = todos.nudge_due(&self.agent.answer) else { return Ok(None) };
        let started = Instant::now();
        while self.app.steering.is_empty() {
            match wait.saturating_sub(started.elapsed()) {
                Duration::ZERO => return Ok(Some(todos.nudge())),
                left => self.turn.cancel.sleep(left.min(STEERING_POLL))?,
            }
        }
        Ok(None)
    }

    /// Runs the `--done-when` commands in order. Returns what to tell the model of the first that fails.
    pub(super) fn check_done(&self, may_consult: bool) -> Result<Option<String>, agent::End> {
        let crew = &self.conversation.crew;
        for command in &self.app.options.done_when {
            self.app.commons.events.info(format!("Checking: {command}"));
            if let Some(failure) = crew.check_done(command, may_consult, &self.call())? {
                return Ok(Some(failure));
            }
        }
        if !self.app.options.done_when.is_empty() {
            crew.forget_failures();
        }
        Ok(None)
    }

    /// `!command`: the user's own, so no access level applies to it.
    fn share_command(&mut self, command: &str) -> Result<End, agent::End> {
        if command.is_empty() {
            return Ok(End::Failed("give a command after the !, as in: !git status".into()));
        }
        let commons = &self.app.commons;
        let output =
            commons.switchboard.run_command(&self.app.default_host(), command, Origin::User, &self.call())?;
        let output = text::fenced("", &output.text);
        let note = format!("The user ran this themselves:\n{}\n{output}", text::fenced("sh", command));
        self.agent.tell(Note::new(NoteKind::Attachment, note));
        commons.events.emit(Event::Report(output));
        Ok(End::Handled)
    }
}
