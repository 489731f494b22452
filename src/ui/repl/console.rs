//! The terminal's one owner: it alone reads keys and draws, between turns and during them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{panic, thread};

use anyhow::{Context, Result};

use super::activity::{self, TICK};
use super::complete::Completer;
use super::draft::is_command;
use super::input::{Keyboard, Request};
use super::question::{Dialog, QUIET, Verdict};
use super::readline::LineEditor;
use super::shared::Shared;
use super::{history, ring_if_long};
use crate::app::App;
use crate::base::{Cancel, text};
use crate::config::Config;
use crate::event::Events;
use crate::ui::render::style::{ACCENT, DIM};
use crate::ui::render::{Line, Page, message};
use crate::ui::terminal::{Exit, Key, RawMode, Screen, Stream, read_keys};

/// Work that ends sooner, as most slash commands do, shows no status line.
const INSTANT: Duration = Duration::from_millis(80);
/// A question waits for so long a pause in a message that is being typed.
const PAUSE_IN_TYPING: Duration = Duration::from_secs(1);

pub struct Console {
    config: Arc<Config>,
    shared: Arc<Shared>,
    exit: Exit,
    screen: Screen,
    keyboard: Keyboard,
    /// Missing while the app starts.
    session: Option<Session>,
    dialog: Option<Dialog>,
    /// When the work at hand began.
    busy_since: Option<Instant>,
    /// Messages that wait for the turn to end.
    queued: VecDeque<String>,
    is_leaving: bool,
    /// Stands in for the footer until the next key.
    tip: Option<&'static str>,
    raw: RawMode,
}

struct Session {
    app: Arc<App>,
    completer: Completer,
    editor: LineEditor,
}

pub enum Next {
    Message(String),
    Wake,
    Leave,
}

impl Console {
    pub fn open(config: Arc<Config>) -> Result<Self> {
        let (shared, exit) = (Arc::new(Shared::new(config.color)?), Exit::default());
        let interrupted = shared.clone();
        exit.watch_signals(move || interrupted.interrupt())?;
        Ok(Self {
            screen: Screen::new(config.color),
            config,
            shared,
            exit,
            keyboard: Keyboard::default(),
            session: None,
            dialog: None,
            busy_since: None,
            queued: VecDeque::new(),
            is_leaving: false,
            tip: None,
            raw: RawMode::enter().context("cannot set up the terminal")?,
        })
    }

    pub fn events(&self) -> Events {
        let shared = self.shared.clone();
        Events::new(move |event| shared.take(event))
    }

    pub fn serve(&mut self, app: Arc<App>) -> Result<()> {
        let completer = Completer(app.clone());
        let (shared, menus) = (self.shared.clone(), completer.clone());
        let below = Box::new(move |before: &str| below_prompt(&shared, &menus, before));
        let editor =
            LineEditor::new(self.shared.handover.clone(), completer.clone(), below, self.config.color)?;
        self.session = Some(Session { app, completer, editor });
        Ok(())
    }

    /// Shows the session's recent messages, and takes up its line history.
    pub fn enter_session(&mut self) {
        let Some(Session { app, editor, .. }) = &mut self.session else { return };
        history::load(editor.history(), app.status().history_file.as_deref());
        let messages = app.history();
        self.shared.view().transcript.recall(&messages);
    }

    pub fn save_history(&mut self) {
        let Some(Session { app, editor, .. }) = &mut self.session else { return };
        app.status().history_file.iter().for_each(|file| history::save(editor.history(), file));
    }

    pub fn say(&self, lines: impl FnOnce(Page) -> Vec<Line>) {
        let transcript = &mut self.shared.view().transcript;
        transcript.block(lines(transcript.page()));
    }

    pub fn queue(&mut self, message: String) {
        self.session.iter_mut().for_each(|session| history::add(session.editor.history(), &message));
        self.queued.push_back(message);
    }

    pub fn exit_status(&self) -> u8 {
        self.exit.status().unwrap_or(0)
    }

    /// Waits at the prompt. A wake-up is held back while a message is being written.
    pub fn next(&mut self) -> Next {
        let shared = self.shared.clone();
        let _on_exit = self.exit.cancel.on_cancel(move || shared.alert());
        loop {
            self.shared.handover.forget_request();
            self.handle_keys();
            if self.exit.status().is_some() {
                return Next::Leave;
            } else if let Some(message) = self.queued.pop_front() {
                return Next::Message(message);
            } else if self.is_leaving {
                return Next::Leave;
            } else if self.keyboard.draft.text.is_empty()
                && std::mem::take(&mut self.shared.view().wake_up_is_due)
            {
                return Next::Wake;
            }
            let patience = self.shared.view().activity.has_subagents().then_some(TICK);
            self.draw();
            if self.shared.wait(patience) {
                self.edit_line();
            }
        }
    }

    /// Runs `work` on another thread, and meanwhile draws its events and reads keys.
    pub fn attend<T: Send>(&mut self, work: impl FnOnce(&Cancel) -> T + Send) -> T {
        let (cancel, shared, is_done) =
            (self.exit.cancel.child(), self.shared.clone(), AtomicBool::new(false));
        shared.view().turn = Some(cancel.clone());
        self.busy_since = Some(Instant::now());
        let result = thread::scope(|scope| {
            let worker = scope.spawn(|| {
                let result = work(&cancel);
                is_done.store(true, Ordering::Release);
                shared.poke();
                result
            });
            while !is_done.load(Ordering::Acquire) && !worker.is_finished() {
                self.handle_keys();
                self.steer();
                self.tend_questions(&cancel);
                self.draw();
                if self.exit.status().is_some() {
                    thread::sleep(Duration::from_millis(5));
                } else if shared.wait(Some(TICK)) && !is_done.load(Ordering::Acquire) {
                    self.read_keys("");
                }
            }
            worker.join().unwrap_or_else(|panic| panic::resume_unwind(panic))
        });
        self.answer(Verdict(None));
        self.busy_since = None;
        let mut view = shared.view();
        view.turn = None;
        view.questions.clear();
        view.activity.end_turn();
        view.transcript.end_answer();
        result
    }

    /// What was typed too late for the turn is sent next. After a turn that `went_wrong` it
    /// returns to the prompt instead, since it may no longer apply.
    pub fn reclaim_unsent(&mut self, went_wrong: bool) {
        let unsent = self.session.as_ref().map(|session| session.app.steering().take()).unwrap_or_default();
        let mut heard = std::mem::take(&mut self.shared.view().steering);
        heard.truncate(heard.len().saturating_sub(unsent.len()));
        heard.iter().for_each(|text| self.say(|page| message::said(text, page)));
        unsent.into_iter().rev().for_each(|text| self.queued.push_front(text));
        if went_wrong && !self.queued.is_empty() {
            self.queued.push_back(self.keyboard.draft.take());
            let texts: Vec<_> = self.queued.drain(..).collect();
            self.keyboard.draft.paste(texts.join("\n").trim_end());
        }
    }

    fn edit_line(&mut self) {
        let Some(session) = &mut self.session else { return };
        self.tip = None;
        let wake_up_is_due = self.shared.view().wake_up_is_due;
        self.exit.unless_written(self.screen.draw(&[], vec![Line::default(); 2], (1, 0)));
        let Some(input) = session.editor.edit(&mut self.keyboard.draft, wake_up_is_due) else {
            return self.exit.request(Exit::HUNG_UP);
        };
        let (_, (cursor_row, _)) = self.keyboard.draft.rows(Stream::Out.size().0);
        self.exit.unless_written(self.screen.take_back(cursor_row + 1));
        if !input.is_empty() {
            self.read_keys(&input);
        }
    }

    fn read_keys(&mut self, already_read: &str) {
        match read_keys(already_read) {
            Some(keys) => self.keyboard.add(keys),
            None => self.exit.request(Exit::HUNG_UP),
        }
    }

    /// At the prompt it stops after a message: the keys behind that belong to its turn.
    fn handle_keys(&mut self) {
        while (self.busy_since.is_some() || self.queued.is_empty())
            && let Some((key, quiet)) = self.keyboard.next_key()
        {
            let completer = self.session.as_ref().map(|session| &session.completer);
            match &mut self.dialog {
                Some(dialog) if key != Key::Ctrl('c') => {
                    dialog.press(key, quiet).into_iter().for_each(|verdict| self.answer(verdict))
                }
                _ => self.keyboard.press(key, completer).into_iter().for_each(|request| self.grant(request)),
            }
        }
    }

    fn grant(&mut self, request: Request) {
        match request {
            Request::Send(message) => self.queue(message),
            Request::Interrupt | Request::Escape if self.busy_since.is_some() => {
                self.is_leaving = false;
                self.shared.interrupt();
            }
            Request::Interrupt if self.keyboard.draft.take().is_empty() => {
                self.tip = Some("Ctrl-D or /exit leaves")
            }
            Request::Interrupt | Request::Escape => {}
            Request::Leave => self.is_leaving = true,
            Request::Suspend => {
                self.clear();
                self.raw.suspend();
            }
            Request::OpenEditor => {
                self.clear();
                if let Err(error) = self.raw.lend(|| self.keyboard.open_editor(&self.config.env)) {
                    self.events().warn(format!("{error:#}"));
                }
            }
        }
    }

    /// Gives queued messages to a turn that is under way. Commands, and what follows them, wait.
    fn steer(&mut self) {
        let (Some(session), mut view) = (&self.session, self.shared.view()) else { return };
        while let Some(text) = self.queued.pop_front_if(|text| view.activity.has_asked && !is_command(text)) {
            view.steering.push(text.clone());
            session.app.steering().push(text);
        }
    }

    fn tend_questions(&mut self, cancel: &Cancel) {
        if cancel.is_cancelled() {
            self.shared.view().questions.clear();
            self.answer(Verdict(None));
        } else if let Some(dialog) = &self.dialog {
            dialog.settled().into_iter().for_each(|verdict| self.answer(verdict));
        } else if !self.shared.view().questions.is_empty() {
            // Whatever was typed before the question shows is not an answer to it.
            self.read_keys("");
            let pause = if self.keyboard.draft.text.is_empty() { QUIET } else { PAUSE_IN_TYPING };
            if self.keyboard.has_keys() || self.keyboard.quiet() < pause {
                return;
            }
            let mut view = self.shared.view();
            let Some(question) = view.questions.pop_front() else { return };
            let (dialog, lines) = Dialog::open(question, view.transcript.page());
            view.transcript.question(lines);
            self.dialog = Some(dialog);
            drop(view);
            self.busy_since.into_iter().for_each(ring_if_long);
        }
    }

    fn answer(&mut self, verdict: Verdict) {
        let Some(dialog) = self.dialog.take() else { return };
        let mut view = self.shared.view();
        view.activity.restart_clocks();
        view.transcript.answer_question(dialog.close(verdict));
    }

    fn draw(&mut self) {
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
        rows.extend(view.activity.of_turn(
            elapsed,
            view.turn.as_ref().is_some_and(Cancel::is_cancelled),
            page,
        ));
        let waiting = view.steering.iter().chain(&self.queued).map(String::as_str);
        let waiting = waiting.chain(self.is_leaving.then_some("/exit"));
        rows.extend(
            waiting.map(|text| Line::new(ACCENT, "  ↳ ").with(DIM, &text::one_line(text, page.width))),
        );
        rows.push(Line::default());
        rows
    }

    /// Leaves only what is finished on the screen.
    fn clear(&mut self) {
        let (finished, _) = self.shared.view().transcript.frame();
        self.exit.unless_written(self.screen.clear(&finished));
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.clear();
    }
}

/// The choices for the word before the cursor, or else the subagents at work and the footer.
fn below_prompt(shared: &Shared, completer: &Completer, before: &str) -> Vec<Line> {
    let menu = completer.menu(before);
    if !menu.is_empty() {
        return menu;
    }
    let footer = activity::footer(&completer.0.status());
    let view = shared.view();
    std::iter::once(footer).chain(view.activity.of_subagents(view.transcript.page())).collect()
}
