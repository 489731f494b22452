//! Notices a model that goes round in a loop, making the same calls and getting the same results.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use super::{End, signature};
use crate::call::{Plan, Subject};
use crate::model::message::ToolCall;
use crate::tool::ToolOutput;

const POINT_OUT_AFTER: usize = 3;
const STOP_AFTER: usize = 10;
/// A loop may take several replies to come round, as when an edit is made and taken back.
const MAX_PERIOD: usize = 4;
/// A call that can wait has really waited if it took this long.
const SHORTEST_WAIT: Duration = Duration::from_millis(300);
/// Polling is never stopped, but it is questioned each time it has brought nothing new this often.
const QUESTION_POLLING_AFTER: usize = 30;

/// The calls of one reply and what came of them.
#[derive(Default)]
pub struct Round {
    /// Of each call with its result. They are added up, since results come in any order.
    digest: u64,
    /// The tool of the first call to end. `None` if the reply made no call.
    tool: Option<String>,
    any_succeeded: bool,
    /// Whether it took some time, and had a call that may have spent it waiting.
    pub has_waited: bool,
}

#[derive(Default)]
pub struct Repeats {
    /// The digests of the latest rounds, the newest first.
    recent: VecDeque<u64>,
    /// How many rounds running have waited and then got what they got before.
    idle_polls: usize,
    last_poll: u64,
}

impl Round {
    pub fn add(&mut self, call: &ToolCall, output: &ToolOutput) {
        let mut hasher = DefaultHasher::new();
        (&call.name, &call.input).hash(&mut hasher);
        // A failure's text often holds a time or an address, which makes it no less the same failure.
        if output.has_failed() {
            signature(&output.text).hash(&mut hasher);
        } else {
            output.text.hash(&mut hasher);
            for image in &output.images {
                image.base64.hash(&mut hasher);
            }
            self.any_succeeded = true;
        }
        self.digest = self.digest.wrapping_add(hasher.finish());
        self.tool.get_or_insert_with(|| call.name.clone());
    }
}

/// Whether a round that `took` this long may have spent that waiting for something else. That holds for a command
/// that sleeps, and for a call that names no command or file, such as a wait for a job or a session's output.
/// A test suite that takes a minute to fail in the same way is not waiting for anything.
pub fn may_have_waited(plan: &Plan, took: Duration) -> bool {
    took >= SHORTEST_WAIT
        && plan.targets.iter().any(|target| match &target.subject {
            Subject::Command { line, .. } => {
                line.split(|mark: char| !mark.is_alphanumeric()).any(|word| word == "sleep")
            }
            Subject::None | Subject::Mcp { .. } => true,
            _ => false,
        })
}

impl Repeats {
    /// What to tell the model after `round`. It fails once a loop has gone on in spite of that.
    pub fn after(&mut self, round: Round) -> Result<Option<String>, End> {
        let Some(tool) = &round.tool else {
            *self = Self::default();
            return Ok(None);
        };
        if round.has_waited {
            // Time has passed, so the same calls may now give something else.
            self.recent.clear();
            return Ok(self.after_poll(round.digest));
        }
        self.recent.push_front(round.digest);
        self.recent.truncate(MAX_PERIOD * STOP_AFTER);
        let Some(period) = (1..=MAX_PERIOD).find(|period| self.times_round(*period) >= POINT_OUT_AFTER)
        else {
            return Ok(None);
        };
        let times = self.times_round(period);

        let is_one_failure = period == 1 && !round.any_succeeded;
        if times >= STOP_AFTER {
            let what = match period {
                1 if is_one_failure => format!("the same {tool} call failed"),
                1 => format!("the same {tool} call gave the same result"),
                _ => format!("the same {period} steps gave the same results"),
            };
            return Err(End::Failed(format!("{what} {times} times running. Suggest another way")));
        }
        Ok(Some(if is_one_failure {
            format!(
                "The same call has now failed {times} times running. Read the error, then do something different."
            )
        } else {
            format!(
                "You have made the same calls with the same results {times} times running, and will be stopped at \
                 {STOP_AFTER}. Use what you have, or do something different. If you are waiting, sleep first."
            )
        }))
    }

    fn after_poll(&mut self, digest: u64) -> Option<String> {
        self.idle_polls = if digest == self.last_poll { self.idle_polls + 1 } else { 1 };
        self.last_poll = digest;
        if !self.idle_polls.is_multiple_of(QUESTION_POLLING_AFTER) {
            return None;
        }
        Some(format!(
            "{} polls have brought no change. Check that it can still happen, and wait longer.",
            self.idle_polls
        ))
    }

    /// How many times running the last `period` rounds have occurred.
    fn times_round(&self, period: usize) -> usize {
        let earlier = self.recent.iter().skip(period);
        let same = self.recent.iter().zip(earlier).take_while(|(newer, older)| newer == older).count();
        1 + same / period
    }
}
