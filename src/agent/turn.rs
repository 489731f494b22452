//! The turn loop: ask the model, run its calls, and go on until it stops or must be stopped.

use super::non_answer::NonAnswer;
use super::prompt::Situation;
use super::request::Answered;
use super::streaks::Streaks;
use super::{Agent, media};
use crate::access;
use crate::base::{Cancel, Cancelled};
use crate::call::{AgentRef, Call, Permit, TurnRef};
use crate::model::Stop;
use crate::model::message::{AssistantMessage, Block, Message, Note, NoteKind, UserMessage};
use crate::session::Entry;

const INTERRUPTED: &str = "This turn was interrupted before it was finished.";

/// The terms of one user turn, which may take the agent through several runs.
pub struct Turn<'a> {
    pub id: TurnRef,
    pub cancel: Cancel,
    pub permit: Permit,
    pub attended: bool,
    pub max_requests: Option<u32>,
    pub requests: u32,
    /// Takes what the user has typed meanwhile.
    pub steering: &'a dyn Fn() -> Vec<UserMessage>,
}

/// Why an agent stopped before it was finished.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum End {
    Cancelled,
    MaxTurns,
    MaxBudget,
    Failed(String),
}

/// What follows a reply.
enum Next {
    /// The model has answered.
    Stop,
    /// It is asked again, and told these things first.
    GoOn(Vec<String>),
}

impl Agent {
    /// Converses from `message` until the model stops. The history stays fit to go on from, however it ends.
    pub fn run(&mut self, mut message: UserMessage, turn: &mut Turn) -> Result<(), End> {
        self.session.begin_turn(&self.profile.model.info().id, message.as_typed());
        // Each new request of the user's gives their own model another chance.
        if !message.text.is_empty() {
            self.fallback = None;
        }
        message.notes.extend(self.update_prefix().into_iter().map(Note::from));
        message.notes.extend(self.hooks_at_start(turn)?.into_iter().map(Note::from));
        self.answer.clear();
        let end = self.converse(message, turn);
        self.take_back_cuts();
        if end == Err(End::Cancelled) {
            self.tell(Note::new(NoteKind::Interrupted, INTERRUPTED));
        }
        end
    }

    fn converse(&mut self, message: UserMessage, turn: &mut Turn) -> Result<(), End> {
        let mut streaks = Streaks::default();
        let mut send_backs = 0;
        let mut queued = vec![message];
        queued.extend((turn.steering)());
        loop {
            self.record_queued(queued, turn);
            self.check_limits(turn)?;
            self.make_room(turn)?;
            let answered = self.ask(turn)?;
            let next = self.act_on(answered, &mut streaks, turn)?;
            self.check_hooks_let_it_go_on()?;
            queued = (turn.steering)();
            match next {
                Next::Stop if queued.is_empty() => match self.hooks_at_stop(&mut send_backs, turn)? {
                    Some(objection) => queued.push(UserMessage::from_myco(vec![objection])),
                    None => return Ok(()),
                },
                Next::Stop => {}
                Next::GoOn(notes) => queued.push(UserMessage::from_myco(notes)),
            }
        }
    }

    /// Records the reply and runs its calls.
    fn act_on(&mut self, answered: Answered, streaks: &mut Streaks, turn: &Turn) -> Result<Next, End> {
        let Answered { reply, early } = answered;
        let message = AssistantMessage { model: self.model().info().id.clone(), blocks: reply.blocks };
        let text = message.text();
        let calls: Vec<_> = message.calls().cloned().collect();
        let has_reasoning = message.blocks.iter().any(|block| matches!(block, Block::Reasoning { .. }));
        self.record(Message::Assistant(message));

        let is_last = calls.is_empty() && reply.stop == Stop::Finished;
        let earlier_text = if streaks.is_continuing() { self.answer.as_str() } else { "" };
        if is_last
            && let Some(non_answer) =
                NonAnswer::find(earlier_text, &text, has_reasoning, &self.context.prefix.tools)
        {
            let note = streaks.after_non_answer(non_answer)?;
            self.warn(&format!("The model's reply {}. Asking again.", non_answer.description()));
            return Ok(Next::GoOn(vec![note]));
        }
        self.update_answer(text, streaks.is_continuing(), &reply.stop);

        let round = self.dispatch(&calls, early, turn);
        turn.cancel.check()?;
        let mut notes = Vec::new();
        notes.extend(streaks.after_stop(reply.stop)?);
        notes.extend(streaks.after_calls(round)?);
        Ok(if is_last { Next::Stop } else { Next::GoOn(notes) })
    }

    fn update_answer(&mut self, text: String, continues_answer: bool, stop: &Stop) {
        if continues_answer {
            self.answer += &text;
        } else if !text.trim().is_empty() {
            self.answer = text;
        }
        // The text was whole before the call was cut, so what follows it is a new paragraph.
        if *stop == (Stop::CutOff { in_call: true }) && !self.answer.is_empty() {
            self.answer = format!("{}\n\n", self.answer.trim_end());
        }
    }

    fn record_queued(&mut self, mut queued: Vec<UserMessage>, turn: &Turn) {
        queued.push(UserMessage::of_news(self.take_news()));
        queued.push(UserMessage::from_myco(self.missing_guidance()));
        if let Some(situation) = self.new_situation(turn) {
            // It joins the user's message, so that a rewind takes both back.
            queued[0].notes.push(situation);
        }
        for mut message in queued {
            for change in media::fit(&mut message.images, &self.model().info().id) {
                if change.is_left_out {
                    self.warn(&change.text);
                }
                message.notes.push(change.text.into());
            }
            if message != UserMessage::default() {
                self.record(Message::User(message));
            }
        }
    }

    /// A note on the situation, unless the newest one that the model can see says the same.
    fn new_situation(&self, turn: &Turn) -> Option<Note> {
        let permit = access::policy::combine(turn.permit, self.profile.tools.local_level());
        let is_project_here = self.profile.tools.switchboard().workplace().is_none();
        let text = Situation { site: &self.config.site, permit, is_project_here, attended: turn.attended }
            .describe();
        let note = Note::new(NoteKind::Situation, text);
        for message in self.messages().iter().rev() {
            if let Message::User(user) = message
                && let Some(told) = user.notes.iter().rfind(|told| told.kind == NoteKind::Situation)
            {
                return if *told == note { None } else { Some(note) };
            }
        }
        Some(note)
    }

    fn check_limits(&self, turn: &Turn) -> Result<(), End> {
        turn.cancel.check()?;
        if turn.max_requests.is_some_and(|limit| turn.requests >= limit) {
            return Err(End::MaxTurns);
        }
        self.check_budget()
    }

    pub(super) fn check_budget(&self) -> Result<(), End> {
        self.ledger.budget.admit(self.model().info())?;
        if self.ledger.budget.is_spent() { Err(End::MaxBudget) } else { Ok(()) }
    }
}

/// Whether, with `entry`, the user stopped the work or withdrew their request.
pub fn is_taken_back(entry: &Entry) -> bool {
    match entry {
        Entry::Message { message: Message::User(user) } => {
            user.notes.iter().any(|note| note.kind == NoteKind::Interrupted)
        }
        other => matches!(other, Entry::Rewind),
    }
}

impl Turn<'_> {
    /// A call that myco makes for `agent`, with no progress shown.
    pub fn call(&self, agent: &AgentRef) -> Call {
        let call = Call::new(agent.clone(), self.id.clone(), self.cancel.clone());
        Call { permit: self.permit, attended: self.attended, ..call }
    }
}

impl From<Cancelled> for End {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}

impl From<anyhow::Error> for End {
    fn from(error: anyhow::Error) -> Self {
        if error.is::<Cancelled>() { Self::Cancelled } else { Self::Failed(format!("{error:#}")) }
    }
}
