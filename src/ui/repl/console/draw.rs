//! The live rows: the answer's open end, what is running, the prompt and the footer.

use std::time::Duration;

use super::Console;
use crate::base::text;
use crate::ui::render::style::{ACCENT, DIM};
use crate::ui::render::{Line, Page};
use crate::ui::repl::activity;
use crate::ui::repl::complete::Completer;
use crate::ui::repl::shared::Shared;
use crate::ui::terminal::Stream;

/// Work that ends sooner, as most slash commands do, shows no status line.
const INSTANT: Duration = Duration::from_millis(80);

impl Console {
    pub(super) fn draw(&mut self) {
        let page = Stream::Out.page(self.config.color);
        let (finished, mut live) = self.shared.view().transcript.frame();
        let (rows, (row, column)) = match &self.dialog {
            Some(dialog) => dialog.rows(page),
            None => {
                live.extend(self.above_prompt(page));
                let (mut rows, cursor) = self.keyboard.draft.rows(page.width);
                let before = &self.keyboard.draft.text[..self.keyboard.draft.cursor];
                match (self.tip, &self.session) {
                    (Some(tip), _) => rows.push(Line::spaces(2).with(DIM, tip)),
                    (_, Some(session)) => rows.extend(below_prompt(&self.shared, &session.completer, before)),
                    _ => {}
                }
                (rows, cursor)
            }
        };
        let cursor = (live.len() + row, column);
        live.extend(rows);
        self.exit.unless_written(self.screen.draw(&finished, live, cursor));
    }

    fn above_prompt(&self, page: Page) -> Vec<Line> {
        let mut rows = vec![Line::default()];
        let Some(elapsed) = self.busy_since.map(|began| began.elapsed()).filter(|time| *time >= INSTANT)
        else {
            return rows;
        };
        let view = self.shared.view();
        rows.extend(view.activity.of_turn(elapsed, view.is_stopping(), page));
        let waiting = view.steering.iter().chain(&self.queued).map(String::as_str);
        let waiting = waiting.chain(self.is_leaving.then_some("/exit"));
        rows.extend(
            waiting.map(|text| Line::new(ACCENT, "  ↳ ").with(DIM, &text::one_line(text, page.width))),
        );
        rows.push(Line::default());
        rows
    }

    /// Leaves only what is finished on the screen.
    pub(super) fn clear(&mut self) {
        let (finished, _) = self.shared.view().transcript.frame();
        self.exit.unless_written(self.screen.clear(&finished));
    }
}

/// The choices for the word before the cursor, or else the subagents at work and the footer.
pub(super) fn below_prompt(shared: &Shared, completer: &Completer, before: &str) -> Vec<Line> {
    let menu = completer.menu(before);
    if !menu.is_empty() {
        return menu;
    }
    let footer = activity::footer(&completer.0.status());
    let view = shared.view();
    std::iter::once(footer).chain(view.activity.of_subagents(view.transcript.page())).collect()
}
