//! The terminal's one owner: it alone reads keys and draws, between turns and during them.

mod draw;
mod keys;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{panic, thread};

use anyhow::{Context, Result};

use self::draw::below_prompt;
use super::activity::TICK;
use super::complete::Completer;
use super::history;
use super::input::Keyboard;
use super::question::{Dialog, Verdict};
use super::readline::LineEditor;
use super::shared::Shared;
use crate::app::App;
use crate::base::Cancel;
use crate::config::Config;
use crate::event::Events;
use crate::ui::render::{Line, Page, message};
use crate::ui::terminal::{Exit, RawMode, Screen};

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
        self.shared.view().transcript.recall(&messages, |call| app.plan_of(call));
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
}

impl Drop for Console {
    fn drop(&mut self) {
        self.clear();
    }
}
