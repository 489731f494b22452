//! The turn loop: ask the model, run its calls, and go on until it stops or must be stopped.

use super::Agent;
use crate::base::{Cancel, Cancelled, text};
use crate::call::{AgentRef, Call, Permit, TurnRef};
use crate::event::Event;
use crate::model::message::{AssistantMessage, Block, Message, Note, NoteKind, ToolCall, UserMessage};
use crate::model::{Delta, ModelError, Reply, Request, Stop};
use crate::session::{Entry, Spend};

const MAX_CONTINUATIONS: u32 = 3;
const POINT_OUT_REPEATS: u32 = 3;
const MAX_REPEATS: u32 = 10;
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

/// Things that have happened several times running.
#[derive(Default)]
struct Streaks {
    unfinished: u32,
    failing: Vec<ToolCall>,
    failures: u32,
}

impl Agent {
    /// Converses from `message` until the model stops. The history stays fit to go on from, however it ends.
    pub fn run(&mut self, mut message: UserMessage, turn: &mut Turn) -> Result<(), End> {
        self.session.begin_turn(&self.profile.model.info().id, &message.text);
        message.notes.extend(self.update_prefix().into_iter().map(Note::from));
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
        let mut queued = [vec![message], (turn.steering)()].concat();
        loop {
            self.record_queued(queued);
            self.check_limits(turn)?;
            self.make_room(turn)?;
            let reply = self.ask(turn)?;
            let calls = self.record_reply(reply.blocks, streaks.unfinished > 0);
            let all_failed = self.dispatch(&calls, turn);
            if reply.stop == (Stop::CutOff { in_call: true }) && !self.answer.is_empty() {
                self.answer = format!("{}\n\n", self.answer.trim_end());
            }
            turn.cancel.check()?;
            let finished = calls.is_empty() && reply.stop == Stop::Finished;
            let notes = [streaks.after_stop(reply.stop)?, streaks.after_calls(calls, all_failed)?];
            queued = (turn.steering)();
            if finished && queued.is_empty() {
                return Ok(());
            }
            queued.push(UserMessage::from_myco(notes.into_iter().flatten().collect::<Vec<_>>()));
        }
    }

    fn record_queued(&mut self, queued: Vec<UserMessage>) {
        for message in queued.into_iter().chain([UserMessage::from_myco(self.take_news())]) {
            if message != UserMessage::default() {
                self.record(Message::User(message));
            }
        }
    }

    fn check_limits(&self, turn: &Turn) -> Result<(), End> {
        turn.cancel.check()?;
        if turn.max_requests.is_some_and(|limit| turn.requests >= limit) {
            return Err(End::MaxTurns);
        }
        self.check_budget()
    }

    pub(super) fn check_budget(&self) -> Result<(), End> {
        self.ledger.budget.admit(self.profile.model.info())?;
        if self.ledger.budget.is_spent() { Err(End::MaxBudget) } else { Ok(()) }
    }

    /// One reply, mending the history where the provider refuses it. Each mending removes something, so it ends.
    fn ask(&mut self, turn: &mut Turn) -> Result<Reply, End> {
        turn.requests += 1;
        let mut renewed = false;
        loop {
            self.check_budget()?;
            match self.stream(turn) {
                Ok(reply) => {
                    self.keep_cuts();
                    return Ok(reply);
                }
                Err(ModelError::Cancelled) => return Err(End::Cancelled),
                Err(ModelError::Overflow { message, limit }) => {
                    self.survive_overflow(&message, limit, turn)?
                }
                Err(ModelError::ImageRejected(why)) if self.history.messages.has_images() => {
                    self.events
                        .warn(format!("The provider refused an image, so it goes on without any: {why}"));
                    self.cut(Entry::DropImages);
                }
                Err(ModelError::StaleReasoning(_)) if !renewed => {
                    renewed = true;
                    self.renew_prefix();
                }
                Err(
                    ModelError::ImageRejected(why)
                    | ModelError::StaleReasoning(why)
                    | ModelError::Failed(why),
                ) => {
                    return Err(End::Failed(why));
                }
            }
        }
    }

    /// Asks the model aloud. Text that the user saw before interrupting stays in the history.
    fn stream(&mut self, turn: &Turn) -> Result<Reply, ModelError> {
        let (events, who) = (self.events.clone(), self.who.clone());
        let mut shown = String::new();
        events.emit(Event::Asking { agent: who.clone() });
        let reply = self.request(true, &turn.cancel, &mut |delta| match delta {
            Delta::Text(text) => {
                shown += text;
                events.emit(Event::Text { agent: who.clone(), text: text.into() });
            }
            Delta::Thinking(text) => events.emit(Event::Thinking { agent: who.clone(), text: text.into() }),
            Delta::Retrying { .. } => {
                shown.clear();
                events.emit(Event::ReplyEnded { agent: who.clone(), kept: false });
            }
        });
        let interrupted = matches!(reply, Err(ModelError::Cancelled));
        events.emit(Event::ReplyEnded { agent: who, kept: reply.is_ok() || interrupted });
        if interrupted && !shown.is_empty() {
            self.keep_cuts();
            self.record_reply(vec![Block::Text { text: shown, phase: None }], false);
        }
        reply
    }

    /// Sends the history as it stands, and pays for the reply.
    pub(super) fn request(
        &mut self,
        may_call_tools: bool,
        cancel: &Cancel,
        watch: &mut dyn FnMut(Delta),
    ) -> Result<Reply, ModelError> {
        let request = Request {
            system: &self.history.system,
            tools: &self.history.prefix.tools,
            history: &self.history.messages,
            effort: self.profile.effort,
            cache_key: &self.who.id,
            may_call_tools,
        };
        let reply = self.profile.model.reply(&request, cancel, &mut |delta| {
            let retry = match &delta {
                Delta::Retrying { attempt, of, wait, reason } => {
                    Some(format!("{reason}. Trying again in {} ({attempt} of {of}).", text::duration(*wait)))
                }
                _ => None,
            };
            watch(delta);
            retry.into_iter().for_each(|notice| self.events.warn(self.attributed(&notice)));
        })?;
        let info = self.profile.model.info();
        let spend = Spend { usage: reply.usage, dollars: info.cost(&reply.usage) };
        self.spend += spend;
        self.ledger.charge(&info.id, spend);
        if reply.usage.prompt_tokens() > 0 {
            self.history.gauge.set(reply.usage.prompt_tokens());
        }
        Ok(reply)
    }

    fn record_reply(&mut self, blocks: Vec<Block>, continues_answer: bool) -> Vec<ToolCall> {
        let reply = AssistantMessage { model: self.profile.model.info().id.clone(), blocks };
        let (text, calls) = (reply.text(), Vec::from_iter(reply.calls().cloned()));
        if text.trim().is_empty() && calls.is_empty() {
            self.events.warn(self.attributed("The model's reply was empty."));
        }
        if continues_answer {
            self.answer += &text;
        } else if !text.trim().is_empty() {
            self.answer = text;
        }
        self.record(Message::Assistant(reply));
        calls
    }

    /// A notice that says which subagent it concerns.
    pub(super) fn attributed(&self, notice: &str) -> String {
        self.who.role.as_ref().map_or(notice.into(), |role| format!("{role}: {notice}"))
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

impl Streaks {
    /// What to tell the model about how its reply ended.
    fn after_stop(&mut self, stop: Stop) -> Result<Option<String>, End> {
        self.unfinished = if stop == Stop::Finished { 0 } else { self.unfinished + 1 };
        let note = match stop {
            Stop::Finished => return Ok(None),
            Stop::Refused(why) => {
                let advice = "Reword the request, or try another model.";
                return Err(End::Failed(
                    format!("the model refused to answer. {why} {advice}").replace("  ", " "),
                ));
            }
            _ if self.unfinished > MAX_CONTINUATIONS => {
                return Err(End::Failed(format!(
                    "the reply was cut off {} times running. Ask for less at once, or raise the model's \
                     max_output_tokens in the config",
                    self.unfinished
                )));
            }
            Stop::Paused => "Go on.",
            Stop::CutOff { in_call: false } => {
                "Your reply was cut off by the output limit. Go on from exactly where it ended, repeating nothing."
            }
            Stop::CutOff { in_call: true } => {
                "Your last call was cut off by the output limit and did not run. Do that work in smaller parts."
            }
        };
        Ok(Some(note.into()))
    }

    fn after_calls(&mut self, calls: Vec<ToolCall>, all_failed: bool) -> Result<Option<String>, End> {
        let same = calls.len() == self.failing.len()
            && calls
                .iter()
                .zip(&self.failing)
                .all(|(new, old)| (&new.name, &new.input) == (&old.name, &old.input));
        self.failures = if same { self.failures + 1 } else { 1 };
        self.failing = if all_failed { calls } else { Vec::new() };
        let (Some(call), times) = (self.failing.first(), self.failures) else { return Ok(None) };
        if times >= MAX_REPEATS {
            let name = &call.name;
            return Err(End::Failed(format!(
                "the same {name} call failed {times} times running. Suggest another way"
            )));
        }
        Ok((times >= POINT_OUT_REPEATS).then(|| {
            format!("The same call has now failed {times} times running. Read the error, then do something different.")
        }))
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
