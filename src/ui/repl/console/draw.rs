//! The live rows: the answer's open end, what is running, the todos, the prompt and the footer.

use std::time::Duration;

use super::Console;
use crate::app::Status;
use crate::base::text;
use crate::event::TodoStatus;
use crate::ui::render::style::{ACCENT, DIM};
use crate::ui::render::{Line, Page};
use crate::ui::repl::activity::TurnState;
use crate::ui::repl::footer::{self, AtWork};
use crate::ui::terminal::Stream;

/// Work that ends sooner, as most slash commands do, shows no status line.
const INSTANT: Duration = Duration::from_millis(80);

impl Console {
    pub(super) fn draw(&mut self) {
        let page = self.page();
        let status = self.app.as_ref().map(|app| app.status());
        let mut frame = self.shared.view().transcript.frame();
        let live = if let Some(dialog) = &self.dialog {
            dialog.show(page)
        } else {
            frame.open.extend(self.above_prompt(page));
            let footer = self.below_prompt(status.as_ref(), page);
            // A long message scrolls within half of the screen, so that the rest stays in view.
            self.prompt.show(footer, page, (Stream::Out.size().rows / 2).max(1))
        };
        self.exit.on_write_error(self.screen.draw(&frame.finished, live.below(frame.open)));
        if let Some(status) = &status {
            let title = footer::window_title(self.state(), status);
            self.exit.on_write_error(self.screen.set_title(&title));
        }
    }

    /// Leaves only what is finished on the screen, for another program to write below it.
    pub(super) fn release_screen(&mut self) {
        let frame = self.shared.view().transcript.frame();
        self.exit.on_write_error(self.screen.release(&frame.finished));
    }

    fn state(&self) -> &'static str {
        if self.dialog.is_some() {
            "Needs you"
        } else if self.time_at_work().is_some() {
            "Working"
        } else {
            "Ready"
        }
    }

    fn time_at_work(&self) -> Option<Duration> {
        self.busy_since.map(|began| began.elapsed()).filter(|elapsed| *elapsed >= INSTANT)
    }

    fn above_prompt(&self, page: Page) -> Vec<Line> {
        let mut rows = Vec::new();
        if let Some(elapsed) = self.time_at_work() {
            rows.extend(self.turn_rows(elapsed, page));
        }
        rows.extend(footer::open_todos(&self.shared.view().todos, page));
        if self.time_at_work().is_some() {
            rows.extend(self.waiting_rows(page));
        }
        for text in &self.returned {
            rows.push(Line::new(DIM, "  Not sent: ").with(DIM, &text::one_line(text, page.width)));
        }
        if !rows.is_empty() {
            rows.insert(0, Line::default());
        }
        rows.push(Line::default());
        rows
    }

    fn turn_rows(&self, elapsed: Duration, page: Page) -> Vec<Line> {
        let keys = if self.can_stop_waiting() { "Ctrl-C stops · Ctrl-B moves on" } else { "Ctrl-C stops" };
        let view = self.shared.view();
        let current_todo = view.todos.iter().find(|todo| todo.status == TodoStatus::InProgress);
        let label = if view.is_stopping() {
            Some("Stopping")
        } else {
            current_todo.map(|todo| todo.content.as_str())
        };
        view.activity.show_turn(&TurnState { elapsed, label, keys }, page)
    }

    fn waiting_rows(&self, page: Page) -> Vec<Line> {
        let row = |text: &str| Line::new(ACCENT, "  ↳ ").with(DIM, &text::one_line(text, page.width));
        let mut rows: Vec<Line> = self.waiting().iter().map(|text| row(text)).collect();
        if !rows.is_empty() && self.prompt.is_idle() {
            rows.push(Line::new(DIM, "    Up takes the last one back"));
        }
        if self.is_leaving {
            rows.push(row("/exit"));
        }
        rows
    }

    fn below_prompt(&self, status: Option<&Status>, page: Page) -> Vec<Line> {
        if let Some(tip) = self.tip {
            return vec![Line::spaces(2).with(DIM, tip)];
        }
        let (Some(app), Some(status)) = (&self.app, status) else { return Vec::new() };
        let host = self.shared.view().activity.host_at_work(app.default_host());
        let at_work = AtWork {
            access: app.access_on(&host),
            host,
            workplace: app.workplace(),
            running_jobs: app.running_job_count(),
        };
        let view = self.shared.view();
        let mut rows = footer::footer(status, &at_work, view.folded.has_recent(), page);
        rows.extend(view.activity.show_subagents(page));
        rows
    }
}
