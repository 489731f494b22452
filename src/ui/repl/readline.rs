//! Lends the terminal to rustyline for the editing of a line, and gets it back.
//!
//! rustyline cannot be stopped from outside, and keeps to itself whatever it read past an Enter.
//! Both are met by giving the terminal's reads a time limit: rustyline then uses up its buffer,
//! meets what it takes for the end of input, and returns. The line is followed as it changes.

use std::io::ErrorKind;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::{Hint, Hinter};
use rustyline::history::FileHistory;
use rustyline::validate::Validator;
use rustyline::{
    Cmd, ColorMode, ConditionalEventHandler, Context, Editor, Event, EventContext, EventHandler, KeyCode,
    KeyEvent, Modifiers, RepeatCount, config::BellStyle,
};

use super::complete::Completer;
use super::draft::Draft;
use super::history;
use crate::base::lock;
use crate::ui::render::style::ACCENT;
use crate::ui::render::{Line, message};
use crate::ui::terminal::{self, PASTE_END, PASTE_START, Stream};

/// In tenths of a second: the pause in typing at which news is shown, and the gap that ends a paste.
const PAUSE: u8 = 3;
const GAP: u8 = 1;

pub struct LineEditor {
    editor: Editor<Helper, FileHistory>,
    handover: Arc<Handover>,
    color: bool,
}

/// The state of a loan, shared with rustyline's callbacks and with whoever wants it ended.
#[derive(Default)]
pub struct Handover(Mutex<Loan>);

#[derive(Default)]
struct Loan {
    /// The thread that is inside rustyline.
    reader: Option<usize>,
    is_requested: bool,
    ends_when_empty: bool,
    /// The input from the first key on that is the owner's to handle.
    handed_back: Option<String>,
    line: String,
    cursor: usize,
}

/// Gives the rows below the line, from the text before the cursor.
pub type Below = Box<dyn Fn(&str) -> Vec<Line>>;

struct Helper {
    handover: Arc<Handover>,
    completer: Completer,
    below: Below,
    color: bool,
}

struct Keys {
    handover: Arc<Handover>,
    completer: Completer,
}

struct Rows(String);

impl LineEditor {
    pub fn new(handover: Arc<Handover>, completer: Completer, below: Below, color: bool) -> Result<Self> {
        let config = rustyline::Config::builder()
            .max_history_size(history::MAX_ENTRIES)?
            .bell_style(BellStyle::None)
            .keyseq_timeout(Some(50))
            .bracketed_paste(false)
            // Otherwise the highlighter, which follows the line, is not called.
            .color_mode(ColorMode::Forced);
        let mut editor = Editor::with_config(config.build())?;
        let keys = Keys { handover: handover.clone(), completer: completer.clone() };
        editor.bind_sequence(Event::Any, EventHandler::Conditional(Box::new(keys)));
        editor.set_helper(Some(Helper { handover: handover.clone(), completer, below, color }));
        Ok(Self { editor, handover, color })
    }

    pub fn history(&mut self) -> &mut FileHistory {
        self.editor.history_mut()
    }

    /// Edits `draft` from the start of the cursor's row, and leaves the cursor one row below the
    /// draft's. Returns the input that was handed back, or `None` if the terminal is gone.
    pub fn edit(&mut self, draft: &mut Draft, ends_when_empty: bool) -> Option<String> {
        {
            let mut loan = lock(&self.handover.0);
            (loan.line, loan.cursor, loan.ends_when_empty) =
                (draft.text.clone(), draft.cursor, ends_when_empty);
        }
        let prompt = (message::PROMPT, Line::new(ACCENT, message::PROMPT).paint(self.color));
        let ended = self.editor.readline_with_initial(&prompt, draft.text.split_at(draft.cursor));
        let loan = std::mem::take(&mut *lock(&self.handover.0));
        terminal::limit_reads(None);
        (draft.text, draft.cursor) = (loan.line, loan.cursor);
        loan.handed_back.or(match ended {
            Ok(_) => Some("\r".into()),
            Err(ReadlineError::Interrupted) => Some("\x03".into()),
            Err(ReadlineError::Eof) if loan.is_requested => Some(String::new()),
            Err(ReadlineError::Io(error)) if error.kind() == ErrorKind::InvalidData => Some(String::new()),
            Err(_) => None,
        })
    }
}

impl Handover {
    /// Makes [`LineEditor::edit`] return at the next pause in the typing.
    pub fn request(&self) {
        let mut loan = lock(&self.0);
        loan.is_requested = true;
        if let Some(reader) = loan.reader.filter(|_| loan.handed_back.is_none()) {
            terminal::limit_reads(Some(PAUSE));
            // A read that is under way keeps its old limit. This signal makes rustyline start anew.
            // SAFETY: the thread lives, as it clears `reader` under this lock before it goes on.
            unsafe { libc::pthread_kill(reader as libc::pthread_t, libc::SIGWINCH) };
        }
    }

    /// The owner is about to see whatever the request was made for.
    pub fn forget_request(&self) {
        lock(&self.0).is_requested = false;
    }
}

impl ConditionalEventHandler for Keys {
    fn handle(&self, event: &Event, _: RepeatCount, _: bool, context: &EventContext) -> Option<Cmd> {
        let key = *event.get(0)?;
        let mut loan = lock(&self.handover.0);
        if let Some(input) = &mut loan.handed_back {
            if input.len() == 1 {
                terminal::limit_reads(Some(GAP));
            }
            input.push_str(&as_input(key));
            return Some(Cmd::Noop);
        }
        let patience = match (key.0, key.1) {
            (KeyCode::Enter, Modifiers::ALT) | (KeyCode::Char('J'), Modifiers::CTRL) => {
                return Some(Cmd::Newline);
            }
            (KeyCode::Tab, Modifiers::NONE) => {
                let choices = self.completer.choices(&context.line()[..context.pos()]);
                let certain = choices.certain();
                return (!certain.is_empty()).then(|| Cmd::Insert(1, certain.into()));
            }
            (KeyCode::BracketedPasteStart, _) => GAP,
            (KeyCode::Enter, _) | (KeyCode::Char('C' | 'G' | 'Z'), Modifiers::CTRL) => 0,
            (KeyCode::Char('D'), Modifiers::CTRL) if context.line().is_empty() => 0,
            _ => return None,
        };
        loan.handed_back = Some(as_input(key));
        terminal::limit_reads(Some(patience));
        Some(Cmd::Noop)
    }
}

/// What the terminal sent for `key`, for the keys that can be part of a text.
fn as_input(key: KeyEvent) -> String {
    match (key.0, key.1) {
        (KeyCode::Char(letter @ 'A'..='Z'), Modifiers::CTRL) => char::from(letter as u8 - b'@').into(),
        (KeyCode::Char(character), Modifiers::NONE) => character.into(),
        (KeyCode::Enter, Modifiers::ALT) => "\n".into(),
        (KeyCode::Enter, _) => "\r".into(),
        (KeyCode::Tab, _) => "\t".into(),
        (KeyCode::Backspace, _) => "\x7f".into(),
        (KeyCode::BracketedPasteStart, _) => PASTE_START.into(),
        (KeyCode::BracketedPasteEnd, _) => PASTE_END.into(),
        _ => String::new(),
    }
}

impl Highlighter for Helper {
    /// Called after every change of the line or of the cursor.
    fn highlight_char(&self, line: &str, cursor: usize, _: CmdKind) -> bool {
        let mut loan = lock(&self.handover.0);
        // SAFETY: it has no preconditions.
        loan.reader = Some(unsafe { libc::pthread_self() } as usize);
        (loan.line, loan.cursor) = (line.into(), cursor);
        loan.is_requested |= loan.ends_when_empty && line.is_empty();
        if loan.is_requested && loan.handed_back.is_none() {
            terminal::limit_reads(Some(PAUSE));
        }
        false
    }
}

impl Hinter for Helper {
    type Hint = Rows;

    fn hint(&self, line: &str, cursor: usize, _: &Context) -> Option<Rows> {
        let width = Stream::Out.page(self.color).inset(1).width;
        let rows = (self.below)(&line[..cursor]).into_iter();
        let rows: String = rows.map(|row| format!("\n{}", row.cut(width).paint(self.color))).collect();
        // After a line that just fills its row, the space takes the cursor to where rustyline thinks it is.
        Some(Rows(format!(" {rows}")))
    }
}

impl Hint for Rows {
    fn display(&self) -> &str {
        &self.0
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl rustyline::completion::Completer for Helper {
    type Candidate = String;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<String>)> {
        let choices = self.completer.choices(&line[..cursor]);
        Ok((cursor - choices.word.len(), choices.all.into_iter().map(|(choice, _)| choice).collect()))
    }
}

impl Validator for Helper {}

impl rustyline::Helper for Helper {}
