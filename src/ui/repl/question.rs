//! A question on the screen. Nothing answers it but Enter, since only Enter shows that a letter was
//! the whole answer and not the start of a sentence.

use std::collections::BTreeSet;

use crossbeam_channel::Sender;

use super::editor::Editor;
use super::hidden_line::HiddenLine;
use super::list::Selection;
use super::picker::Picker;
use crate::base::text;
use crate::event::{Answer, Form, Question};
use crate::ui::render::style::{ACCENT, BOLD, DIM, PLAIN, WARNING};
use crate::ui::render::{Line, Page, diff, markdown, visible};
use crate::ui::terminal::{Key, Live};

/// Below a longer detail, the question is repeated beside its choices.
const SHORT_DETAIL_ROWS: usize = 5;

/// Dropping it unanswered declines.
pub struct Dialog {
    reply: Sender<Answer>,
    state: State,
}

enum State {
    Choosing(Choosing),
    Picking(Picker),
    Hidden(HiddenLine),
}

/// A few choices above a line for the user's own words.
#[derive(Default)]
struct Choosing {
    repeated_title: Option<String>,
    choices: Vec<Choice>,
    /// What a bare Enter takes. An approval starts with nothing selected, so a stray Enter grants nothing.
    selection: Option<Selection>,
    /// The choices that are ticked, where several may be.
    ticked: Option<BTreeSet<usize>>,
    /// The words that a bare Enter gives where nothing is selected.
    offered_text: Option<String>,
    is_approval: bool,
    editor: Editor,
}

struct Choice {
    key: Option<char>,
    label: String,
}

/// What is left of a question once it is closed.
#[derive(Default)]
pub struct Closed {
    /// For the scrollback.
    pub record: Vec<Line>,
    /// What was typed and did not become the answer.
    pub unsent: String,
}

impl Dialog {
    /// Also returns the lines for the scrollback, where a detail of any length can be read whole.
    /// `interrupts_typing` says that the next Enter may be meant for a message that is half written.
    pub fn open(question: Question, interrupts_typing: bool, page: Page) -> (Self, Vec<Line>) {
        let Question { title, form, reply, .. } = question;
        let (mut choosing, detail) = match form {
            Form::Pick(options) => {
                return (Self { reply, state: State::Picking(Picker::new(title, options)) }, Vec::new());
            }
            Form::Secret => {
                return (
                    Self { reply, state: State::Hidden(HiddenLine::default()) },
                    title_rows(&title, page),
                );
            }
            Form::Approval { detail, is_diff, choices } => {
                let choices = choices
                    .into_iter()
                    .map(|choice| Choice { key: Some(choice.key), label: choice.label })
                    .collect();
                let choosing = Choosing { choices, is_approval: true, ..Choosing::default() };
                (choosing, exact_detail(&detail, is_diff, page))
            }
            Form::Ask { detail, choices, multiple, offered } => {
                let rows = Line::spaces(2).hang(markdown::render(&detail, page.inset(2)).lines);
                (Choosing::open_question(choices, multiple, offered), rows)
            }
        };
        if interrupts_typing {
            choosing.selection = None;
            choosing.offered_text = None;
        }
        let mut lines = title_rows(&title, page);
        if detail.len() > SHORT_DETAIL_ROWS {
            choosing.repeated_title = Some(title);
        }
        lines.extend(detail);
        (Self { reply, state: State::Choosing(choosing) }, lines)
    }

    /// Returns the answer that `key` gives, if it gives one.
    pub fn press(&mut self, key: Key) -> Option<Answer> {
        match &mut self.state {
            State::Choosing(choosing) => choosing.press(key),
            State::Picking(picker) => picker.press(key).map(Answer::Choice),
            State::Hidden(line) => line.press(key).map(Answer::Text),
        }
    }

    /// Sends `answer`, or declines.
    pub fn close(self, answer: Option<Answer>, page: Page) -> Closed {
        let mut closed = Closed::default();
        if let State::Hidden(_) = self.state {
            closed.record =
                vec![Line::new(DIM, "  → ").with(BOLD, if answer.is_some() { "given" } else { "declined" })];
        }
        if let State::Choosing(mut choosing) = self.state {
            closed.record =
                Line::new(DIM, "  → ").paragraph(BOLD, &choosing.describe(answer.as_ref()), page.width);
            closed.unsent = choosing.editor.take();
        }
        if let Some(answer) = answer {
            // The asker may have been cancelled meanwhile.
            let _ = self.reply.send(answer);
        }
        closed
    }

    pub fn show(&self, page: Page) -> Live {
        match &self.state {
            State::Choosing(choosing) => choosing.show(page),
            State::Picking(picker) => picker.show(page).below(vec![Line::default()]),
            State::Hidden(_) => HiddenLine::show(page),
        }
    }
}

impl Choosing {
    fn open_question(labels: Vec<String>, multiple: bool, offered: Option<Answer>) -> Self {
        let mut choosing = Self {
            selection: (!labels.is_empty()).then(Selection::default),
            ticked: multiple.then(BTreeSet::new),
            choices: labels.into_iter().map(|label| Choice { key: None, label }).collect(),
            ..Self::default()
        };
        match offered {
            Some(Answer::Choice(index)) if index < choosing.choices.len() => {
                choosing.selection = Some(Selection { index })
            }
            Some(Answer::Choices(indices)) if multiple => {
                choosing.ticked = Some(indices.into_iter().collect())
            }
            Some(Answer::Text(text)) => {
                choosing.selection = None;
                choosing.offered_text = Some(text);
            }
            _ => {}
        }
        choosing
    }

    fn press(&mut self, key: Key) -> Option<Answer> {
        if key == Key::Enter {
            return self.enter();
        }
        // Once there are words, every key edits them.
        let has_chosen = self.editor.is_empty() && self.press_in_list(&key);
        if !has_chosen {
            self.editor.press(key);
        }
        None
    }

    /// Returns false if `key` is no key for the list.
    fn press_in_list(&mut self, key: &Key) -> bool {
        let Some(selection) = &mut self.selection else {
            let enters_list = matches!(key, Key::Up | Key::Down) && !self.choices.is_empty();
            self.selection = enters_list.then(Selection::default);
            return enters_list;
        };
        if let (Key::Char(' '), Some(ticked)) = (key, &mut self.ticked) {
            if !ticked.remove(&selection.index) {
                ticked.insert(selection.index);
            }
            return true;
        }
        selection.press(key, self.choices.len())
    }

    fn enter(&mut self) -> Option<Answer> {
        let message = self.editor.take();
        let typed = message.trim();
        if !typed.is_empty() {
            let named = self.choices.iter().position(|choice| choice.is_named(typed));
            return Some(named.map_or_else(|| Answer::Text(typed.into()), |index| self.answer_with(index)));
        }
        match (self.selection, &self.ticked) {
            (Some(_), Some(ticked)) if !ticked.is_empty() => {
                Some(Answer::Choices(ticked.iter().copied().collect()))
            }
            (Some(selection), _) => Some(self.answer_with(selection.index)),
            (None, _) => self.offered_text.clone().map(Answer::Text),
        }
    }

    fn answer_with(&self, index: usize) -> Answer {
        if self.ticked.is_some() { Answer::Choices(vec![index]) } else { Answer::Choice(index) }
    }

    fn describe(&self, answer: Option<&Answer>) -> String {
        let label = |index: &usize| self.choices.get(*index).map_or("", |choice| choice.label.as_str());
        match answer {
            None => "declined".into(),
            Some(Answer::Choice(index)) => label(index).into(),
            Some(Answer::Choices(indices)) => indices.iter().map(label).collect::<Vec<_>>().join(", "),
            Some(Answer::Text(text)) => {
                let opening = if self.is_approval { "no: " } else { "" };
                format!("{opening}{}", text::one_line(text, 1000))
            }
        }
    }

    fn show(&self, page: Page) -> Live {
        let mut rows = self.repeated_title.as_ref().map(|title| title_rows(title, page)).unwrap_or_default();
        // The mark always shows what Enter would take, so it follows what is typed.
        let marked = match self.editor.text().trim() {
            "" => self.selection,
            typed => {
                self.choices.iter().position(|choice| choice.is_named(typed)).map(|index| Selection { index })
            }
        };
        let window = marked.unwrap_or_default().window(self.choices.len());
        for index in window.clone() {
            let is_marked = marked.is_some_and(|marked| marked.index == index);
            let mut margin = marked.map_or(Line::spaces(2), |marked| marked.marker(index));
            if let Some(key) = self.choices[index].key {
                margin.push(ACCENT, &format!("[{key}] "));
            }
            if let Some(ticked) = &self.ticked {
                margin.push(ACCENT, if ticked.contains(&index) { "[x] " } else { "[ ] " });
            }
            let style = if is_marked { BOLD } else { PLAIN };
            rows.extend(margin.paragraph(style, &visible(&self.choices[index].label), page.width));
        }
        if window.len() < self.choices.len() {
            rows.push(Line::new(DIM, &format!("  {}", marked.unwrap_or_default().place(self.choices.len()))));
        }
        let mut live = self.editor.show(page.width).below(rows);
        live.rows.extend(Line::spaces(2).paragraph(DIM, &self.hint(marked.is_some()), page.width));
        live
    }

    fn hint(&self, is_choice_marked: bool) -> String {
        let has_words = !self.editor.is_empty() && !is_choice_marked;
        let advice = match &self.offered_text {
            _ if has_words && self.is_approval => "Enter says no, with this as the reason".into(),
            _ if has_words => "Enter sends this as your answer".into(),
            _ if self.is_approval => "A key and Enter, or say what to do instead".into(),
            Some(offered) if !is_choice_marked => format!("Type an answer; Enter alone gives: {offered}"),
            _ if self.choices.is_empty() => "Type an answer, then Enter".into(),
            _ if self.ticked.is_some() => "↑↓ · Space ticks · Enter, or type an answer".into(),
            _ => "↑↓ and Enter, or type an answer".to_owned(),
        };
        format!("{advice} · Esc declines")
    }
}

impl Choice {
    fn is_named(&self, typed: &str) -> bool {
        let typed = typed.to_lowercase();
        typed == self.label.to_lowercase() || self.key.is_some_and(|key| typed == key.to_string())
    }
}

fn title_rows(title: &str, page: Page) -> Vec<Line> {
    Line::new(WARNING, "? ").paragraph(BOLD, &visible(title), page.width)
}

/// A command or a diff with every character in sight.
fn exact_detail(detail: &str, is_diff: bool, page: Page) -> Vec<Line> {
    let detail = visible(detail);
    // A command is not highlighted: a part that was wrongly dimmed as a comment could be overlooked.
    let lines = if is_diff {
        diff::verbatim(&detail)
    } else {
        detail.lines().map(|line| Line::new(PLAIN, line)).collect()
    };
    // A row without the bar continues the one above, so a newline cannot be faked or hidden.
    lines.iter().flat_map(|line| Line::new(WARNING, "  │ ").hang(line.fold(page.inset(4).width))).collect()
}
