//! The `ask_user` tool: a question from the model, put to the user in the middle of a turn.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::call::{Call, Effect, Plan, Shows};
use crate::event::{Answer, Events, Form};
use crate::tool::{self, Field, Tool, ToolOutput, ToolSpec};

const MAX_QUESTION_BYTES: usize = 4000;
const MAX_CHOICES: usize = 20;
const MAX_CHOICE_BYTES: usize = 500;

const DESCRIPTION: &str =
    "Ask what only the user can decide. They may pick from `choices` or write their own answer.";

/// Offer it only to the main agent, and only where a person can answer.
pub struct AskUser(pub Events);

#[derive(Deserialize)]
struct Input {
    question: String,
    #[serde(default)]
    choices: Vec<String>,
    #[serde(default)]
    multiple: bool,
}

impl Tool for AskUser {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("ask_user", DESCRIPTION)
            .required("question", Field::string())
            .optional("choices", Field::list(Field::string()))
            .optional("multiple", Field::boolean())
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let Input { question, choices, .. } = tool::parse(input)?;
        ensure!(
            question.len() <= MAX_QUESTION_BYTES,
            "the question is over {MAX_QUESTION_BYTES} bytes; shorten it"
        );
        ensure!(choices.len() <= MAX_CHOICES, "a question takes {MAX_CHOICES} choices; offer fewer");
        ensure!(
            choices.iter().all(|choice| !choice.trim().is_empty() && choice.len() <= MAX_CHOICE_BYTES),
            "each choice needs some text, of {MAX_CHOICE_BYTES} bytes at most"
        );
        // It keeps its place in the order, so that questions come one at a time.
        Ok(Plan::new(Effect::Record, "ask", question).showing(Shows::FirstLine))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let Self(events) = self;
        let Input { question, choices, multiple } = tool::parse(input)?;
        ensure!(call.attended, "nobody is there to answer. Decide for yourself, and say what you assumed");
        let question = question.trim();
        let (title, detail) = question.split_once('\n').unwrap_or((question, ""));
        let form =
            Form::Ask { detail: detail.trim().into(), choices: choices.clone(), multiple, offered: None };
        let text = match events.ask_about(call, title.into(), form)? {
            Some(Answer::Choice(index)) => chosen(&choices, &[index]),
            Some(Answer::Choices(indices)) => chosen(&choices, &indices),
            Some(Answer::Text(words)) => format!("The user answered: {words}"),
            None => "The user dismissed the question. That agrees to nothing.".into(),
        };
        Ok(text.into())
    }
}

fn chosen(choices: &[String], indices: &[usize]) -> String {
    let picked: Vec<&str> =
        indices.iter().filter_map(|index| choices.get(*index)).map(String::as_str).collect();
    if picked.is_empty() {
        return "The user chose none of them.".into();
    }
    format!("The user chose: {}", picked.join("; "))
}
