//! A question on the screen: an approval that takes one deliberate key, or a list to pick from.

use std::time::{Duration, Instant};

use crossbeam_channel::Sender;

use crate::event::{Form, Question};
use crate::ui::render::style::{ACCENT, BOLD, DIM, PLAIN, WARNING};
use crate::ui::render::{Line, Page, diff, message, visible};
use crate::ui::terminal::Key;

/// A key answers only with this much quiet on both sides of it. One amid others is part of a word.
pub const QUIET: Duration = Duration::from_millis(250);
const LISTED: usize = 10;

/// Dropping it unanswered declines.
pub struct Dialog {
    title: String,
    reply: Sender<usize>,
    state: State,
}

enum State {
    Approval { choices: Vec<(char, String)>, pressed: Option<(usize, Instant)> },
    Pick { options: Vec<String>, filter: String, selected: usize },
}

/// The index of the choice, or `None` for a refusal.
pub struct Verdict(pub Option<usize>);

impl Dialog {
    /// Also returns the lines for the scrollback, where a detail of any length can be read whole.
    pub fn open(question: Question, page: Page) -> (Self, Vec<Line>) {
        let Question { title, form, reply } = question;
        let mut lines = Vec::new();
        let state = match form {
            Form::Pick(options) => State::Pick { options, filter: String::new(), selected: 0 },
            Form::Approval { detail, is_diff, choices } => {
                lines = Line::new(WARNING, "? ").paragraph(BOLD, &visible(&title), page.width);
                for line in visible(&detail).lines() {
                    let rows = Line::new(if is_diff { diff::style(line) } else { PLAIN }, line)
                        .fold(page.inset(4).width);
                    // A row without the bar continues the one above, so a newline cannot be faked or hidden.
                    lines.extend(Line::new(WARNING, "  │ ").hang(rows));
                }
                State::Approval { choices, pressed: None }
            }
        };
        (Self { title, reply, state }, lines)
    }

    /// `quiet` is the time since the key before.
    pub fn press(&mut self, key: Key, quiet: Duration) -> Option<Verdict> {
        match (&mut self.state, key) {
            (_, Key::Escape | Key::Ctrl('d')) => return Some(Verdict(None)),
            (State::Approval { pressed: Some((choice, _)), .. }, Key::Enter) => {
                return Some(Verdict(Some(*choice)));
            }
            (State::Approval { choices, pressed }, key) => {
                let choice = choices.iter().position(
                    |(letter, _)| matches!(key, Key::Char(typed) if typed.eq_ignore_ascii_case(letter)),
                );
                *pressed = choice.filter(|_| quiet >= QUIET).map(|choice| (choice, Instant::now()));
            }
            (State::Pick { options, filter, selected }, key) => {
                let found = matching(options, filter);
                match key {
                    Key::Enter => return found.get(*selected).map(|&choice| Verdict(Some(choice))),
                    Key::Up | Key::Ctrl('p') => *selected = selected.saturating_sub(1),
                    Key::Down | Key::Ctrl('n') => {
                        *selected = (*selected + 1).min(found.len().saturating_sub(1))
                    }
                    Key::Char(character) => (*filter, *selected) = (format!("{filter}{character}"), 0),
                    Key::Paste(text) => (*filter, *selected) = (format!("{filter}{}", text.trim()), 0),
                    Key::Backspace => drop(filter.pop()),
                    _ => {}
                }
            }
        }
        None
    }

    /// The choice whose key no other has followed.
    pub fn settled(&self) -> Option<Verdict> {
        match self.state {
            State::Approval { pressed: Some((choice, at)), .. } if at.elapsed() >= QUIET => {
                Some(Verdict(Some(choice)))
            }
            _ => None,
        }
    }

    /// Sends the answer, and returns the record of it.
    pub fn close(self, Verdict(choice): Verdict) -> Vec<Line> {
        // The asker may have been cancelled meanwhile.
        let _ = choice.map(|choice| self.reply.send(choice));
        let State::Approval { choices, .. } = &self.state else { return Vec::new() };
        vec![Line::new(DIM, "  → ").with(BOLD, choice.map_or("declined", |choice| &choices[choice].1))]
    }

    /// The live rows, and the cursor's row and column.
    pub fn rows(&self, page: Page) -> (Vec<Line>, (usize, usize)) {
        match &self.state {
            State::Approval { choices, .. } => {
                let mut rows = vec![Line::spaces(2)];
                for (letter, label) in choices {
                    let choice =
                        Line::new(ACCENT, &format!("[{letter}]")).with(PLAIN, &format!(" {label}  "));
                    match rows.pop_if(|row| row.is_blank() || row.width() + choice.width() < page.width) {
                        Some(row) => rows.push(row.then(choice)),
                        None => rows.push(Line::spaces(2).then(choice)),
                    }
                }
                let cursor = (rows.len() - 1, rows.last().map_or(0, Line::width));
                (rows, cursor)
            }
            State::Pick { options, filter, selected } => {
                let search =
                    Line::new(ACCENT, "? ").with(BOLD, &self.title).with(PLAIN, &format!(" {filter}"));
                let (cursor, found) = ((1, search.width()), matching(options, filter));
                let mut rows = vec![Line::default(), search];
                let listed =
                    found.iter().enumerate().skip((selected + 1).saturating_sub(LISTED)).take(LISTED);
                rows.extend(listed.map(|(place, &option)| match place == *selected {
                    true => Line::new(ACCENT, message::PROMPT).with(BOLD, &options[option]),
                    false => Line::spaces(2).with(PLAIN, &options[option]),
                }));
                let place = format!("{} of {}", (selected + 1).min(found.len()), found.len());
                rows.push(Line::new(DIM, &format!("  {place} · type to filter · ↑↓ · Enter · Esc")));
                (rows, cursor)
            }
        }
    }
}

/// The indices of the options that hold every word of `filter`, in any case.
fn matching(options: &[String], filter: &str) -> Vec<usize> {
    let filter = filter.to_lowercase();
    let fits = |option: &str| filter.split_whitespace().all(|word| option.to_lowercase().contains(word));
    (0..options.len()).filter(|&index| fits(&options[index])).collect()
}
