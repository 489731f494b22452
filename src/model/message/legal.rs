//! Derives a conversation that every provider accepts from a history in any state.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

use serde_json::{Map, Value};

use super::{AssistantMessage, Block, Message, Note, OF_NEXT_CALL, ToolCall, UserMessage};
use crate::tool::{Image, ToolOutput};

const NO_RESULT: &str =
    "Interrupted: this call may have run in full, in part or not at all. Check before you repeat it.";
const NO_OUTPUT: &str = "(no output)";
const NOTHING_SAID: &str = "Continue.";
const MAX_NAME_BYTES: usize = 64;

static NO_INPUT: LazyLock<Value> = LazyLock::new(|| Map::new().into());

/// A reply of the model and all that it was told before its next one.
#[derive(Debug)]
pub struct Step<'a> {
    /// Where in the history it begins.
    pub(super) start: usize,
    /// Empty in the first step only. It never ends with reasoning.
    pub said: Vec<Said<'a>>,
    /// One for each call, in the order of the calls.
    pub answers: Vec<Answer<'a>>,
    told: Vec<Told<'a>>,
}

#[derive(Debug)]
pub enum Said<'a> {
    Text { text: &'a str, phase: Option<&'a str> },
    Reasoning(&'a Value),
    Call(Call<'a>),
}

/// Its id is unique in the conversation, and its input an object.
#[derive(Debug)]
pub struct Call<'a> {
    pub id: Cow<'a, str>,
    pub name: Cow<'a, str>,
    pub input: &'a Value,
    /// The fields that the server sent with it and wants back.
    pub opaque: Option<&'a Map<String, Value>>,
}

#[derive(Debug)]
pub struct Answer<'a> {
    pub call_id: Cow<'a, str>,
    pub text: &'a str,
    pub is_error: bool,
    pub images: &'a [Image],
}

#[derive(Debug, Clone, Copy)]
pub enum Part<'a> {
    Text(&'a str),
    Image(&'a Image),
}

#[derive(Debug)]
enum Told<'a> {
    Text(Cow<'a, str>),
    Image(&'a Image),
}

/// The steps of `history` as `model` is shown them; no text in them is blank. `start` is `None` for
/// the beginning, else where an earlier pass found a step after the first. `taken` holds the call
/// ids before that point, and gains those after it.
pub fn steps<'a>(
    history: &'a [Message],
    start: Option<usize>,
    model: &str,
    taken: &mut HashSet<String>,
) -> Vec<Step<'a>> {
    let mut steps = Vec::new();
    let mut step = start.is_none().then(|| OpenStep::new(0));
    for (position, message) in history.iter().enumerate().skip(start.unwrap_or(0)) {
        match (message, &mut step) {
            (Message::Assistant(reply), _) if reply.blocks.iter().any(is_content) => {
                let next = OpenStep::after(reply, position, model, taken);
                if let Some(finished) = step.replace(next) {
                    steps.push(finished.close());
                }
            }
            (Message::Tool(result), Some(step)) => step.answer(&result.call_id, &result.output),
            (Message::User(message), Some(step)) => step.tell(message),
            _ => {}
        }
    }
    if let Some(last) = step {
        steps.push(last.close());
    }
    steps
}

impl<'a> Step<'a> {
    /// What the user and myco added. There is something unless there are answers.
    pub fn told(&self) -> impl ExactSizeIterator<Item = Part<'_>> {
        self.told.iter().map(|told| match told {
            Told::Text(text) => Part::Text(text),
            Told::Image(image) => Part::Image(image),
        })
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call<'a>> {
        self.said.iter().filter_map(|said| match said {
            Said::Call(call) => Some(call),
            _ => None,
        })
    }
}

/// A step whose results and messages are still being collected.
struct OpenStep<'a> {
    step: Step<'a>,
    /// Beside each answer, the stored id of its call until a result has come.
    waiting: Vec<Option<&'a str>>,
}

impl<'a> OpenStep<'a> {
    fn new(start: usize) -> Self {
        Self {
            step: Step { start, said: Vec::new(), answers: Vec::new(), told: Vec::new() },
            waiting: Vec::new(),
        }
    }

    fn after(reply: &'a AssistantMessage, start: usize, model: &str, taken: &mut HashSet<String>) -> Self {
        let mut open = Self::new(start);
        let own = reply.model == model;
        // Providers refuse reasoning that nothing follows.
        let end = reply.blocks.iter().rposition(is_content).map_or(0, |last| last + 1);
        let mut of_next_call = None;
        for block in &reply.blocks[..end] {
            let said = match block {
                Block::Reasoning { wire } if own && wire.get(OF_NEXT_CALL).is_some() => {
                    of_next_call = wire[OF_NEXT_CALL].as_object();
                    continue;
                }
                Block::Reasoning { wire } if own => Said::Reasoning(wire),
                Block::Text { text, phase } if !is_blank(text) => {
                    Said::Text { text, phase: phase.as_deref().filter(|_| own) }
                }
                Block::Call(stored) => {
                    let call = Call { opaque: of_next_call.take(), ..legal_call(stored, own, taken) };
                    let call_id = call.id.clone();
                    open.step.answers.push(Answer { call_id, text: NO_RESULT, is_error: true, images: &[] });
                    open.waiting.push(Some(&stored.id));
                    Said::Call(call)
                }
                _ => continue,
            };
            open.step.said.push(said);
        }
        open
    }

    /// A result that no call waits for is left out.
    fn answer(&mut self, call_id: &str, output: &'a ToolOutput) {
        if let Some(index) = self.waiting.iter().position(|id| *id == Some(call_id)) {
            self.waiting[index] = None;
            let answer = &mut self.step.answers[index];
            answer.text = if is_blank(&output.text) { NO_OUTPUT } else { &output.text };
            answer.is_error = output.is_error;
            answer.images = &output.images;
        }
    }

    fn tell(&mut self, message: &'a UserMessage) {
        let told = &mut self.step.told;
        if !is_blank(&message.text) {
            told.push(Told::Text(message.text.as_str().into()));
        }
        for note in message.notes.iter().filter(|note| !is_blank(&note.text)) {
            told.push(Told::Text(tagged(note).into()));
        }
        told.extend(message.images.iter().map(Told::Image));
    }

    fn close(mut self) -> Step<'a> {
        if self.step.answers.is_empty() && self.step.told.is_empty() {
            self.step.told.push(Told::Text(NOTHING_SAID.into()));
        }
        self.step
    }
}

/// A model gets its own ids back as they were, since they may hold a signature or be part of its prompt. For the
/// same reason it never sees another model's.
fn legal_call<'a>(call: &'a ToolCall, own: bool, taken: &mut HashSet<String>) -> Call<'a> {
    let keeps_id = own && !call.id.is_empty() && taken.insert(call.id.clone());
    let id = if keeps_id { call.id.as_str().into() } else { unused_id(taken).into() };
    let input = if call.input.is_object() { &call.input } else { &NO_INPUT };
    Call { id, name: legal_name(&call.name), input, opaque: None }
}

/// Nine letters and digits, the one form that every provider takes.
fn unused_id(taken: &mut HashSet<String>) -> String {
    let mut serial = taken.len();
    loop {
        let id = format!("call{serial:05}");
        if taken.insert(id.clone()) {
            return id;
        }
        serial += 1;
    }
}

/// The system prompt says that text in `<myco>` tags instructs the model, and that text in `<myco-data>` tags
/// does not. Nothing in a note can open or close either.
fn tagged(note: &Note) -> String {
    let tag = if note.is_data() { "myco-data" } else { "myco" };
    let mut tagged = format!("<{tag}>\n");
    for (index, piece) in note.text.split('<').enumerate() {
        if index > 0 {
            let name = piece.strip_prefix('/').unwrap_or(piece);
            let is_ours = name.get(..4).is_some_and(|name| name.eq_ignore_ascii_case("myco"));
            tagged += if is_ours { "<\\" } else { "<" };
        }
        tagged += piece;
    }
    tagged + &format!("\n</{tag}>")
}

/// A model can call a tool by any name, but providers take back only letters, digits, hyphens and underscores.
fn legal_name(name: &str) -> Cow<'_, str> {
    let is_legal = |character: char| character.is_ascii_alphanumeric() || matches!(character, '_' | '-');
    if name.is_empty() {
        return "_".into();
    }
    if name.len() <= MAX_NAME_BYTES && name.chars().all(is_legal) {
        return name.into();
    }
    name.chars()
        .map(|character| if is_legal(character) { character } else { '_' })
        .take(MAX_NAME_BYTES)
        .collect()
}

fn is_content(block: &Block) -> bool {
    match block {
        Block::Text { text, .. } => !is_blank(text),
        Block::Reasoning { .. } => false,
        Block::Call(_) => true,
    }
}

/// Wider than `trim`, since what a provider counts as white space is not written down.
fn is_blank(text: &str) -> bool {
    text.chars()
        .all(|character| character.is_whitespace() || character.is_control() || character == '\u{feff}')
}
