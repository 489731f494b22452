//! `--json-schema`: the last answer must be JSON that fits.

use serde_json::Value;

use super::turns::Turns;
use crate::schema::Schema;

/// How often an answer that does not fit goes back to the model.
const MAX_CORRECTIONS: u32 = 5;

/// What is to happen about the form of the agent's answer.
pub enum Fit {
    /// It fits, or no form was asked for.
    Good,
    /// The model is to be told this.
    NeedsCorrection(String),
    /// It has had its tries, and this is still wrong.
    GivenUp(String),
}

impl Turns<'_> {
    /// `corrections` counts those that the model has been asked for.
    pub(super) fn check_form(&mut self, corrections: &mut u32) -> Fit {
        let Some(schema) = &self.app.options.json_schema else { return Fit::Good };
        match read(&self.agent.answer, schema) {
            Ok(value) => {
                self.agent.answer = value.to_string();
                Fit::Good
            }
            Err(problem) if *corrections == MAX_CORRECTIONS => Fit::GivenUp(problem),
            Err(problem) => {
                *corrections += 1;
                Fit::NeedsCorrection(format!(
                    "Your answer does not fit the JSON Schema: {problem}. Reply with the whole corrected JSON."
                ))
            }
        }
    }
}

/// The section of the system prompt that asks for it.
pub fn instructions(schema: &Schema) -> String {
    format!(
        "# The form of your answer\n\nA program reads your last reply. When the work is done, reply with one JSON \
         value and nothing else. It must fit this JSON Schema:\n\n{}",
        schema.as_json()
    )
}

/// The value in `answer`, or what is wrong with it.
fn read(answer: &str, schema: &Schema) -> Result<Value, String> {
    let value = parse(answer).map_err(|error| format!("it is not one JSON value ({error})"))?;
    let misfits = schema.misfits(&value);
    if misfits.is_empty() { Ok(value) } else { Err(misfits.join("; ")) }
}

/// Models like to put JSON in a code block and say a few words around it. If there is just one block, there
/// is no doubt about what they meant.
fn parse(answer: &str) -> serde_json::Result<Value> {
    let whole = serde_json::from_str(answer);
    let lines: Vec<&str> = answer.lines().collect();
    let fences: Vec<usize> =
        (0..lines.len()).filter(|at| lines[*at].trim_start().starts_with("```")).collect();
    match fences[..] {
        [opening, closing] if whole.is_err() => serde_json::from_str(&lines[opening + 1..closing].join("\n")),
        _ => whole,
    }
}
