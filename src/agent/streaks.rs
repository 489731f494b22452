//! Things that go wrong several times running: each gets a note for the model, and in the end stops the turn.

use super::End;
use super::non_answer::NonAnswer;
use super::repeats::{Repeats, Round};
use crate::model::Stop;

const MAX_CONTINUATIONS: u32 = 3;
const MAX_NON_ANSWERS: u32 = 3;

#[derive(Default)]
pub struct Streaks {
    unfinished_replies: u32,
    non_answers: u32,
    repeats: Repeats,
}

impl Streaks {
    /// Whether the last reply was cut off, so that the next one goes on with its text.
    pub fn is_continuing(&self) -> bool {
        self.unfinished_replies > 0
    }

    /// What to tell the model about a reply that was no answer.
    pub fn after_non_answer(&mut self, non_answer: NonAnswer) -> Result<String, End> {
        self.non_answers += 1;
        if non_answer != NonAnswer::Empty {
            // What was cut off turned out to be no answer either, so there is nothing to go on with.
            self.unfinished_replies = 0;
        }
        if self.non_answers > MAX_NON_ANSWERS {
            return Err(End::Failed(format!(
                "the model gave no answer in {} tries: its last reply {}. {}",
                self.non_answers,
                non_answer.description(),
                non_answer.advice_for_user()
            )));
        }
        Ok(non_answer.note_for_model().into())
    }

    /// What to tell the model about how its reply ended.
    pub fn after_stop(&mut self, stop: Stop) -> Result<Option<String>, End> {
        let note = match stop {
            Stop::Finished => {
                self.unfinished_replies = 0;
                self.non_answers = 0;
                return Ok(None);
            }
            Stop::Refused(why) => {
                let refusal = format!("the model refused to answer. {why}");
                return Err(End::Failed(format!(
                    "{} Reword the request, or try another model.",
                    refusal.trim_end()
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
        self.unfinished_replies += 1;
        if self.unfinished_replies > MAX_CONTINUATIONS {
            return Err(End::Failed(format!(
                "the reply was cut off {} times running. Ask for less at once, or raise the model's \
                 max_output_tokens in the config",
                self.unfinished_replies
            )));
        }
        Ok(Some(note.into()))
    }

    /// What to tell a model that keeps making the same calls.
    pub fn after_calls(&mut self, round: Round) -> Result<Option<String>, End> {
        self.repeats.after(round)
    }
}
