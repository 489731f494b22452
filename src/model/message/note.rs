//! What myco adds to a user's message, and what kind of thing each addition is.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored")]
pub struct Note {
    pub kind: NoteKind,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoteKind {
    /// myco's own words: advice, a summary.
    Myco,
    /// The date, the git branch and the agent's access. A newer one replaces it.
    Situation,
    /// What a task or a job has come to. It quotes their output.
    News,
    /// What the user piped in.
    Piped,
    /// A file that the user attached, or the output of a command that they ran.
    Attachment,
    /// The instructions of the mode of this name, which a keyword switched on.
    Mode(String),
    /// The guidance file of this name, which work has reached.
    Guidance(String),
    /// The user stopped the turn.
    Interrupted,
}

/// The first format of the log stored a note as its text alone.
#[derive(Deserialize)]
#[serde(untagged)]
enum Stored {
    Typed { kind: NoteKind, text: String },
    Text(String),
}

impl Note {
    pub fn new(kind: NoteKind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into() }
    }

    /// Whether it holds text that anybody may have written, which must not pass for myco's or the user's.
    pub fn is_data(&self) -> bool {
        matches!(self.kind, NoteKind::Piped | NoteKind::Attachment | NoteKind::News)
    }

    /// Whether it says what the user wants, unlike an attachment, which can be read again.
    pub fn is_part_of_the_request(&self) -> bool {
        matches!(self.kind, NoteKind::Piped | NoteKind::Mode(_))
    }
}

impl From<String> for Note {
    fn from(text: String) -> Self {
        Self::new(NoteKind::Myco, text)
    }
}

impl From<&str> for Note {
    fn from(text: &str) -> Self {
        Self::new(NoteKind::Myco, text)
    }
}

impl From<Stored> for Note {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::Typed { kind, text } => Self { kind, text },
            Stored::Text(text) => Self { kind: kind_in_first_format(&text), text },
        }
    }
}

/// Only its wording tells the kind of such a note. These words are those in users' saved sessions, so
/// they must not follow later changes to the prompts.
fn kind_in_first_format(text: &str) -> NoteKind {
    if let Some((name, _)) = text.strip_prefix("Mode: ").and_then(|rest| rest.split_once('.')) {
        NoteKind::Mode(name.into())
    } else if text.starts_with("Piped to myco by the user:") {
        NoteKind::Piped
    } else if text.starts_with("The user attached ") || text.starts_with("The user ran this themselves:") {
        NoteKind::Attachment
    } else if text == "This turn was interrupted before it was finished." {
        NoteKind::Interrupted
    } else {
        NoteKind::Myco
    }
}
