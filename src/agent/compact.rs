//! Making room in the window: by a summary where the model can give one, else by cutting.

use super::history::{History, guess_tokens};
use super::{Agent, End, Turn};
use crate::agent::prompt;
use crate::base::text;
use crate::model::message::{AssistantMessage, Message, UserMessage};
use crate::model::{ModelError, Reply, Stop};
use crate::session::Entry;

const FULL_PERCENT: u64 = 80;
const TAIL_PERCENT: u64 = 15;
const MAX_TAIL_TOKENS: u64 = 20_000;
/// What is left of an old result, then of the newest ones.
const BLANKED_BYTES: usize = 160;
const CLIPPED_BYTES: [usize; 2] = [8000, 1000];

impl Agent {
    /// Compacts between turns, when the model may have changed since the last request.
    pub fn compact_now(&mut self, focus: &str, turn: &Turn) -> Result<(), End> {
        self.update_prefix().into_iter().for_each(|note| self.tell(note));
        let before = self.history.gauge.tokens();
        self.compact(focus, turn).inspect_err(|_| self.take_back_cuts())?;
        self.note_compacted(before);
        Ok(())
    }

    pub(super) fn make_room(&mut self, turn: &Turn) -> Result<(), End> {
        let before = self.history.gauge.tokens();
        if !self.is_full() || before < self.compaction_floor || self.last_exchange() == 0 {
            return Ok(());
        }
        match self.compact("", turn) {
            Err(End::Failed(why)) => {
                self.events
                    .warn(self.attributed(&format!("No summary, so old output is cut instead: {why}")));
                while self.is_full() && self.cut_some_results() {}
                while self.is_overfull() && self.shrink(turn) {}
            }
            compacted => compacted?,
        }
        self.note_compacted(before);
        self.check_budget()
    }

    /// Cuts something after the provider has refused a request as too long, or says what is too big.
    pub(super) fn survive_overflow(&mut self, why: &str, limit: Option<u64>, turn: &Turn) -> Result<(), End> {
        if let Some(limit) = limit {
            self.learned_window = Some((self.profile.model.info().id.clone(), limit));
        }
        if self.shrink(turn) {
            self.events
                .warn(self.attributed("The request was too long for the model, so old output was cut."));
            return Ok(());
        }
        let largest = self.history.shares().into_iter().max_by_key(|share| share.tokens);
        let largest =
            largest.map(|share| format!("{}, about {} tokens", share.name.to_lowercase(), share.tokens));
        Err(End::Failed(format!(
            "the request is too long even with all old output cut ({why}). Its largest part: {}. Send less at \
             once (/rewind takes a message back), offer fewer tools with --tools, or choose a model with a \
             larger window",
            largest.unwrap_or_default()
        )))
    }

    /// Takes something out of the history, on trial.
    pub(super) fn cut(&mut self, cut: Entry) {
        self.on_trial.push(cut.clone());
        self.history.apply(cut);
    }

    /// For when a request has been answered.
    pub(super) fn keep_cuts(&mut self) {
        self.on_trial.drain(..).for_each(|cut| self.session.append(&cut));
    }

    /// For when a turn ends without that: a server that is down must not cost the conversation.
    pub(super) fn take_back_cuts(&mut self) {
        if self.on_trial.is_empty() {
            return;
        }
        let mut whole = History::on(self.gauge());
        if self.session.replay(|entry| whole.apply(entry)).is_err() {
            return self.keep_cuts();
        }
        (self.history, self.on_trial, self.compaction_floor) = (whole, Vec::new(), 0);
        self.events.info(self.attributed("What was cut is back in the conversation."));
    }

    /// Replaces all but the newest messages with a summary.
    fn compact(&mut self, focus: &str, turn: &Turn) -> Result<(), End> {
        self.check_budget()?;
        self.events.info(self.attributed("Compacting the conversation…"));
        let summary = self.summarise(focus, turn)?;
        self.keep_cuts();
        let budget =
            (self.window() * TAIL_PERCENT / 100).min(MAX_TAIL_TOKENS).min(self.history.gauge.tokens() / 4);
        let unanswered =
            self.messages().iter().rev().take_while(|message| matches!(message, Message::User(_)));
        let budget = budget.max(unanswered.map(guess_tokens).sum::<u64>().min(self.window() / 2));
        self.record(Entry::Compaction {
            summary: self.carried_over(Some(&summary), turn),
            kept: self.tail(budget),
        });
        self.renew_prefix();
        Ok(())
    }

    fn note_compacted(&mut self, before: u64) {
        let after = self.history.gauge.tokens();
        self.compaction_floor = after + self.window() / 10;
        self.events.info(self.attributed(&format!("Compacted from about {before} to {after} tokens.")));
    }

    fn is_full(&self) -> bool {
        self.history.gauge.tokens() >= self.window() * FULL_PERCENT / 100
    }

    fn is_overfull(&self) -> bool {
        self.history.gauge.tokens() >= self.window()
    }

    fn summarise(&mut self, focus: &str, turn: &Turn) -> Result<String, End> {
        let focus = (!focus.is_empty()).then(|| format!("The user wants the summary to attend to: {focus}"));
        let notes: Vec<_> = [prompt::COMPACT.to_owned()].into_iter().chain(focus).collect();
        // Results that came in one piece may have gone past the window before it could be foreseen.
        while self.is_overfull() && self.cut_some_results() {}
        loop {
            self.history.messages.push(Message::User(UserMessage::from_myco(notes.clone())));
            let reply = self.request(false, &turn.cancel, &mut |_| ());
            self.history.messages.pop();
            let why = match reply {
                Ok(reply) => return self.summary_in(reply),
                Err(ModelError::Cancelled) => return Err(End::Cancelled),
                Err(ModelError::Overflow { .. }) if self.cut_some_results() => continue,
                Err(ModelError::Overflow { message, .. }) => message,
                Err(
                    ModelError::ImageRejected(why)
                    | ModelError::StaleReasoning(why)
                    | ModelError::Failed(why),
                ) => why,
            };
            return Err(End::Failed(why));
        }
    }

    fn summary_in(&self, reply: Reply) -> Result<String, End> {
        let summary = AssistantMessage { model: String::new(), blocks: reply.blocks }.text();
        match reply.stop {
            Stop::Refused(why) => {
                Err(End::Failed(format!("the model refused to summarise. {why}").trim().into()))
            }
            _ if summary.trim().is_empty() => Err(End::Failed("the model wrote no summary".into())),
            Stop::Finished => Ok(summary),
            Stop::Paused | Stop::CutOff { .. } => {
                self.events.warn(
                    self.attributed("The summary was cut off, so some of the work may be missing from it."),
                );
                Ok(format!("{summary}\n\n[Cut off here. Check the state of things before you go on.]"))
            }
        }
    }

    /// Takes the mildest step that makes the history smaller; false once there is none.
    fn shrink(&mut self, turn: &Turn) -> bool {
        if self.cut_some_results() {
            return true;
        }
        if self.history.messages.has_images() {
            self.cut(Entry::DropImages);
            return true;
        }
        let (stand_in, kept) = (self.carried_over(None, turn), self.tail(0));
        let dropped: u64 = self.messages()[..self.messages().len() - kept].iter().map(guess_tokens).sum();
        let gains = guess_tokens(&Message::User(stand_in.clone())) < dropped;
        if gains {
            self.cut(Entry::Compaction { summary: stand_in, kept });
            self.renew_prefix();
        }
        gains
    }

    fn cut_some_results(&mut self) -> bool {
        self.cut_results(self.last_exchange(), BLANKED_BYTES)
            || CLIPPED_BYTES.into_iter().any(|bytes| self.cut_results(0, bytes))
    }

    fn cut_results(&mut self, spared: usize, bytes: usize) -> bool {
        let old = &self.messages()[..self.messages().len() - spared];
        let gains =
            old.iter().any(|old| matches!(old, Message::Tool(result) if result.output.text.len() > bytes));
        if gains {
            self.cut(Entry::Shrink { spared, bytes });
        }
        gains
    }

    /// How many messages there are from the newest reply on.
    fn last_exchange(&self) -> usize {
        let from_end =
            self.messages().iter().rev().position(|message| matches!(message, Message::Assistant(_)));
        from_end.map_or(0, |count| count + 1)
    }

    /// How many of the newest messages to keep: those within `budget` tokens, never a result without
    /// its call, and at least what the model has yet to answer.
    fn tail(&self, budget: u64) -> usize {
        let is_start = |message: &Message| match message {
            Message::User(user) => !user.text.is_empty(),
            other => matches!(other, Message::Assistant(_)),
        };
        let newest = self.messages().iter().rev();
        let unanswered = match newest.clone().position(is_start) {
            Some(after)
                if newest.clone().nth(after).is_some_and(|start| matches!(start, Message::User(_))) =>
            {
                after + 1
            }
            after => after.unwrap_or(0),
        };
        let (mut kept, mut tokens) = (0, 0);
        for (count, message) in (1..).zip(newest) {
            tokens += guess_tokens(message);
            if tokens > budget && kept >= unanswered {
                break;
            }
            if !matches!(message, Message::Tool(_)) {
                kept = count;
            }
        }
        kept
    }

    /// What stands for the dropped messages. Whatever must not be lost is put there by code, not by the model.
    fn carried_over(&self, summary: Option<&str>, turn: &Turn) -> UserMessage {
        let (asks, limit) = (&self.history.asks, (self.window() as usize / 5).max(200));
        let mut parts = vec![match summary {
            Some(summary) => {
                format!("The conversation so far was compacted. Your summary of it:\n\n{summary}")
            }
            None => "Earlier messages were dropped to fit the window. Check the state of things anew.".into(),
        }];
        let first = asks.first.as_deref().unwrap_or_default();
        parts.push(format!("The user's original request:\n{}", text::clip(first, limit)));
        for request in &asks.later {
            parts.push(format!("Later the user said:\n{}", text::clip(request, limit)));
        }
        parts.extend([&asks.users_done_when, &asks.own_done_when].into_iter().flatten().cloned());
        let call = turn.call(&self.who);
        parts.extend(self.profile.tools.iter().filter_map(|tool| tool.carry_over(&call)));
        parts.dedup();
        let mut note = parts.join("\n\n");
        self.config.secrets.mask(&mut note);
        UserMessage::from_myco(vec![note])
    }
}
