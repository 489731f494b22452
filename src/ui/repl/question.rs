//! A question on the screen: an approval that takes a key and Enter, or a list to pick from.

use std::time::Duration;

use crossbeam_channel::Sender;

use crate::event::{Answer, Form, Question};
use crate::ui::render::style::{ACCENT, BOLD, DIM, PLAIN, WARNING};
use crate::ui::render::{Line, Page, diff, message, visible};
use crate::ui::terminal::Key;

/// A question opens only after this long without a key.
pub const QUIET: Duration = Duration::from_millis(250);
const LISTED: usize = 10;

/// Dropping it unanswered declines.
pub struct Dialog {
    title: String,
    reply: Sender<Answer>,
    state: State,
}

enum State {
    Approval { choices: Vec<(char, String)>, typed: String },
    Pick { options: Vec<String>, filter: String, selected: usize },
}

/// The index of the choice, or `None` for a refusal.
pub struct Verdict(pub Option<usize>);

impl Dialog {
    /// Also returns the lines for the scrollback, where a detail of any length can be read whole.
    pub fn open(question: Question, page: Page) -> (Self, Vec<Line>) {
        let Question { title, form, reply, .. } = question;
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
                let choices = choices.into_iter().map(|choice| (choice.key, choice.label)).collect();
                State::Approval { choices, typed: String::new() }
            }
        };
        (Self { title, reply, state }, lines)
    }

    pub fn press(&mut self, key: Key) -> Option<Verdict> {
        match (&mut self.state, key) {
            (_, Key::Escape | Key::Ctrl('d')) => return Some(Verdict(None)),
            // Only Enter shows that a letter was the whole answer and not the start of a sentence.
            (State::Approval { choices, typed }, Key::Enter) if !typed.trim().is_empty() => {
                let typed = typed.trim().to_lowercase();
                let is_named =
                    |(letter, label): &(char, String)| typed == letter.to_string() || typed == *label;
                return Some(Verdict(choices.iter().position(is_named)));
            }
            (State::Approval { typed, .. }, key) => match key {
                Key::Char(character) => typed.push(character),
                Key::Backspace => drop(typed.pop()),
                _ => {}
            },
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

    /// Sends the answer, and returns the record of it.
    pub fn close(self, Verdict(choice): Verdict) -> Vec<Line> {
        // The asker may have been cancelled meanwhile.
        let _ = choice.map(|choice| self.reply.send(Answer::Choice(choice)));
        let State::Approval { choices, .. } = &self.state else { return Vec::new() };
        vec![Line::new(DIM, "  → ").with(BOLD, choice.map_or("declined", |choice| &choices[choice].1))]
    }

    /// The live rows, and the cursor's row and column.
    pub fn rows(&self, page: Page) -> (Vec<Line>, (usize, usize)) {
        match &self.state {
            State::Approval { choices, typed } => {
                let mut rows = vec![Line::spaces(2)];
                for (letter, label) in choices {
                    let choice =
                        Line::new(ACCENT, &format!("[{letter}]")).with(PLAIN, &format!(" {label}  "));
                    match rows.pop_if(|row| row.is_blank() || row.width() + choice.width() < page.width) {
                        Some(row) => rows.push(row.then(choice)),
                        None => rows.push(Line::spaces(2).then(choice)),
                    }
                }
                rows.push(Line::new(DIM, "  Type a key, then Enter: ").with(PLAIN, typed));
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
