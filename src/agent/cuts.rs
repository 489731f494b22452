//! Making room without a model, by cutting things out of the history.
//!
//! A cut is on trial until a request with it has been answered: the history has it, and the log has not. If the
//! turn ends first, the history is read back from the log, so an outage never costs any of the conversation.

use super::context::{ModelContext, guess_tokens};
use super::{Agent, End, Turn};
use crate::model::message::Message;
use crate::session::Entry;

/// What is left of an old result.
const BLANKED_BYTES: usize = 160;
/// What is left of the newest results, first after a mild cut and then after a hard one.
const CLIPPED_BYTES: [usize; 2] = [8000, 1000];
/// A smaller request fits any window in use, so an unknown refusal of it has another cause.
const LARGE_REQUEST_TOKENS: u64 = 8192;

impl Agent {
    /// Cuts something after the provider has refused a request as too long, or says what is too big.
    pub(super) fn survive_overflow(&mut self, why: &str, turn: &Turn) -> Result<(), End> {
        // The refusal may have shown the window to be a small one.
        if self.fit_tools_to_window() {
            return Ok(());
        }
        if self.shrink(turn) {
            self.warn("The request was too long for the model, so old output was cut.");
            return Ok(());
        }
        let largest = self.context.shares().into_iter().max_by_key(|share| share.tokens);
        let largest =
            largest.map(|share| format!("{}, about {} tokens", share.name.to_lowercase(), share.tokens));
        Err(End::Failed(format!(
            "the request is too long even with all old output cut ({why}). Its largest part: {}. Send less at \
             once (/rewind takes a message back), offer fewer tools with --tools, or choose a model with a \
             larger window",
            largest.unwrap_or_default()
        )))
    }

    /// Cuts a large request's messages to half, as far as they can be cut. False if nothing was cut.
    pub(super) fn halve_large_request(&mut self, turn: &Turn) -> bool {
        if self.context.gauge.tokens() < LARGE_REQUEST_TOKENS {
            return false;
        }
        let size = |agent: &Self| agent.messages().iter().map(guess_tokens).sum::<u64>();
        let half = size(self) / 2;
        let mut has_cut = false;
        while size(self) > half && self.shrink(turn) {
            has_cut = true;
        }
        has_cut
    }

    /// Takes the mildest step that makes the history smaller. False once there is none.
    pub(super) fn shrink(&mut self, turn: &Turn) -> bool {
        if self.cut_some_results() {
            return true;
        }
        if self.context.messages.has_images() {
            self.cut(Entry::DropImages);
            return true;
        }
        self.cut_old_messages(turn)
    }

    /// Blanks the results before the newest reply or, if that gains nothing, clips the newest ones too.
    pub(super) fn cut_some_results(&mut self) -> bool {
        if self.cut_results(self.messages_since_last_reply(), BLANKED_BYTES) {
            return true;
        }
        for bytes in CLIPPED_BYTES {
            if self.cut_results(0, bytes) {
                return true;
            }
        }
        false
    }

    /// Applies `cut` to the history, on trial.
    pub(super) fn cut(&mut self, cut: Entry) {
        self.cuts_on_trial.push(cut.clone());
        self.context.apply(cut);
    }

    /// Makes the cuts final, by writing them to the log.
    pub(super) fn keep_cuts(&mut self) {
        for cut in self.cuts_on_trial.drain(..) {
            self.session.append(&cut);
        }
    }

    pub(super) fn take_back_cuts(&mut self) {
        if self.cuts_on_trial.is_empty() {
            return;
        }
        let mut whole = ModelContext::with_gauge(self.gauge());
        if self.session.replay(|entry| whole.apply(entry)).is_err() {
            // With no log to go back to, the history as it stands is all that there is.
            self.keep_cuts();
            return;
        }
        self.context = whole;
        self.cuts_on_trial.clear();
        self.next_compaction_tokens = 0;
        self.inform("What was cut is back in the conversation.");
    }

    /// How many messages there are from the newest reply on, that reply included.
    pub(super) fn messages_since_last_reply(&self) -> usize {
        let after_it =
            self.messages().iter().rev().position(|message| matches!(message, Message::Assistant(_)));
        after_it.map_or(0, |count| count + 1)
    }

    /// Cuts each result before the last `spared` messages to `bytes`, if any is longer.
    fn cut_results(&mut self, spared: usize, bytes: usize) -> bool {
        let old = &self.messages()[..self.messages().len() - spared];
        let is_longer =
            |message: &Message| matches!(message, Message::Tool(result) if result.output.text.len() > bytes);
        if !old.iter().any(is_longer) {
            return false;
        }
        self.cut(Entry::Shrink { spared, bytes });
        true
    }

    /// Drops all that the model has already answered, if what must be carried over is shorter than that.
    fn cut_old_messages(&mut self, turn: &Turn) -> bool {
        let carried_over = self.carried_over(None, turn);
        let kept = self.messages_to_keep(0);
        let dropped_tokens: u64 =
            self.messages()[..self.messages().len() - kept].iter().map(guess_tokens).sum();
        if guess_tokens(&Message::User(carried_over.clone())) >= dropped_tokens {
            return false;
        }
        self.cut(Entry::Compaction { summary: carried_over, kept });
        self.renew_prefix();
        true
    }
}
