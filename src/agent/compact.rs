//! Making room in the window by a summary, which takes the place of all but the newest messages.

use super::context::guess_tokens;
use super::request::Refusal;
use super::{Agent, End, Turn, prompt};
use crate::base::text;
use crate::model::message::{AssistantMessage, Block, Message, UserMessage};
use crate::model::{Purpose, Reply, Stop};
use crate::session::Entry;

const FULL_PERCENT: u64 = 80;
/// The share of the window that the newest messages keep beside a summary, and the most that this may be.
const KEPT_PERCENT: u64 = 15;
const MAX_KEPT_TOKENS: u64 = 20_000;

impl Agent {
    /// Compacts between turns, when the model may have changed since the last request.
    pub fn compact_now(&mut self, focus: &str, turn: &Turn) -> Result<(), End> {
        self.fallback = None;
        for note in self.update_prefix() {
            self.tell(note);
        }
        if let Some(why) = self.hooks_before_compaction("manual", focus, turn)? {
            return Err(End::Failed(why));
        }
        let before = self.context.gauge.tokens();
        if let Err(end) = self.compact(focus, turn) {
            self.take_back_cuts();
            return Err(end);
        }
        self.note_compacted(before);
        Ok(())
    }

    /// Compacts if the window is nearly full.
    pub(super) fn make_room(&mut self, turn: &Turn) -> Result<(), End> {
        self.fit_tools_to_window();
        let before = self.context.gauge.tokens();
        let has_replied = self.messages_since_last_reply() > 0;
        if !self.is_full() || before < self.next_compaction_tokens || !has_replied {
            return Ok(());
        }
        if let Some(why) = self.hooks_before_compaction("auto", "", turn)? {
            self.warn(&format!("The window is nearly full, but {why}"));
            self.next_compaction_tokens = before + self.window() / 20;
            return Ok(());
        }
        match self.compact("", turn) {
            Ok(()) => {}
            Err(End::Failed(why)) => {
                self.warn(&format!("No summary, so old output is cut instead: {why}"));
                while self.is_full() && self.cut_some_results() {}
                while self.is_over_limit() && self.shrink(turn) {}
            }
            Err(end) => return Err(end),
        }
        self.note_compacted(before);
        self.check_budget()
    }

    /// How many of the newest messages to keep: those within `budget` tokens, never a result without its call,
    /// and at least what the model has yet to answer.
    pub(super) fn messages_to_keep(&self, budget: u64) -> usize {
        let unanswered = self.unanswered_messages();
        let mut kept = 0;
        let mut tokens = 0;
        for (index, message) in self.messages().iter().rev().enumerate() {
            tokens += guess_tokens(message);
            if tokens > budget && kept >= unanswered {
                break;
            }
            if !matches!(message, Message::Tool(_)) {
                kept = index + 1;
            }
        }
        kept
    }

    /// What stands for the dropped messages. Whatever must not be lost is put there by code, not by the model.
    pub(super) fn carried_over(&self, summary: Option<&str>, turn: &Turn) -> UserMessage {
        let goals = &self.context.goals;
        let request_bytes = (self.window() as usize / 5).max(200);
        let mut parts = vec![match summary {
            Some(summary) => {
                format!("The conversation so far was compacted. Your summary of it:\n\n{summary}")
            }
            None => "Earlier messages were dropped to fit the window. Check the state of things anew.".into(),
        }];
        let first = goals.first_request.as_deref().unwrap_or_default();
        parts.push(format!("The user's original request:\n{}", text::clip(first, request_bytes)));
        for request in &goals.later_requests {
            parts.push(format!("Later the user said:\n{}", text::clip(request, request_bytes)));
        }
        parts.extend(goals.users_done_when.clone());
        parts.extend(goals.own_done_when.clone());
        let call = turn.call(&self.who);
        parts.extend(self.profile.tools.iter().filter_map(|tool| tool.carry_over(&call)));
        parts.dedup();
        let mut note = parts.join("\n\n");
        self.config.secrets.mask(&mut note);
        UserMessage::from_myco(vec![note])
    }

    fn compact(&mut self, focus: &str, turn: &Turn) -> Result<(), End> {
        self.check_budget()?;
        self.inform("Compacting the conversation…");
        let summary = self.summarise(focus, turn)?;
        self.keep_cuts();
        let kept = self.messages_to_keep(self.tokens_to_keep());
        self.record(Entry::Compaction { summary: self.carried_over(Some(&summary), turn), kept });
        self.renew_prefix();
        self.hooks_after_compaction(turn)
    }

    fn tokens_to_keep(&self) -> u64 {
        // At most a quarter of the conversation, so that even `/compact` on a short one gains something.
        let usual =
            (self.window() * KEPT_PERCENT / 100).min(MAX_KEPT_TOKENS).min(self.context.gauge.tokens() / 4);
        // The user's newest messages stay word for word, unless they would fill half of the window.
        let newest = self.messages().iter().rev().take_while(|message| matches!(message, Message::User(_)));
        usual.max(newest.map(guess_tokens).sum::<u64>().min(self.window() / 2))
    }

    /// The user's newest request and all after it, or else all after the newest reply, whichever is the shorter.
    fn unanswered_messages(&self) -> usize {
        for (later, message) in self.messages().iter().rev().enumerate() {
            match message {
                Message::User(user) if !user.text.is_empty() => return later + 1,
                Message::Assistant(_) => return later,
                _ => {}
            }
        }
        0
    }

    fn note_compacted(&mut self, before: u64) {
        let after = self.context.gauge.tokens();
        self.next_compaction_tokens = after + self.window() / 10;
        self.inform(&format!("Compacted from about {before} to {after} tokens."));
    }

    fn is_full(&self) -> bool {
        self.context.gauge.tokens() >= self.window() * FULL_PERCENT / 100
    }

    fn is_over_limit(&self) -> bool {
        self.context.gauge.tokens() >= self.model().info().window.limit()
    }

    fn summarise(&mut self, focus: &str, turn: &Turn) -> Result<String, End> {
        let mut notes = vec![prompt::COMPACT.to_owned()];
        if !focus.is_empty() {
            notes.push(format!("The user wants the summary to attend to: {focus}"));
        }
        // Results that came in one piece may have gone past the window before it could be foreseen.
        while self.is_over_limit() && self.cut_some_results() {}
        let mut purpose = Purpose::Summary;
        loop {
            // The request for a summary is no part of the conversation, so it is never recorded.
            self.context.messages.push(Message::User(UserMessage::from_myco(notes.clone())));
            let result = self.request(purpose, turn).map(|answered| answered.reply);
            self.context.messages.pop();
            match result {
                Ok(reply) if purpose == Purpose::Summary && has_call(&reply) => {
                    purpose = Purpose::SummaryWithoutCalls
                }
                Ok(reply) => return self.summary_in(reply),
                Err(Refusal::Overflow(_)) if self.cut_some_results() => {}
                Err(Refusal::Reasoning(_)) if self.context.messages.has_reasoning() => {
                    self.cut(Entry::DropReasoning)
                }
                Err(Refusal::Final(end)) => return Err(end),
                Err(
                    Refusal::Overflow(why)
                    | Refusal::Image(why)
                    | Refusal::Reasoning(why)
                    | Refusal::Unexplained(why),
                ) => return Err(End::Failed(why)),
            }
        }
    }

    fn summary_in(&self, reply: Reply) -> Result<String, End> {
        if has_call(&reply) {
            return Err(End::Failed("the model called a tool instead of writing a summary".into()));
        }
        let summary = AssistantMessage { model: String::new(), blocks: reply.blocks }.text();
        match reply.stop {
            Stop::Refused(why) => {
                Err(End::Failed(format!("the model refused to summarise. {why}").trim().into()))
            }
            _ if summary.trim().is_empty() => Err(End::Failed("the model wrote no summary".into())),
            Stop::Finished => Ok(summary),
            Stop::Paused | Stop::CutOff { .. } => {
                self.warn("The summary was cut off, so some of the work may be missing from it.");
                Ok(format!("{summary}\n\n[Cut off here. Check the state of things before you go on.]"))
            }
        }
    }
}

fn has_call(reply: &Reply) -> bool {
    reply.blocks.iter().any(|block| matches!(block, Block::Call(_)))
}
