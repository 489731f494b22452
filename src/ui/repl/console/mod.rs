//! The terminal's one owner: it alone reads keys and draws, between turns and during them.

mod draw;
mod keys;
mod questions;
mod waiting;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{io, panic, thread};

use anyhow::{Context, Result};

use super::activity::TICK;
use super::images::Images;
use super::keyboard::Keyboard;
use super::prompt::Prompt;
use super::question::Dialog;
use super::shared::Shared;
use crate::app::App;
use crate::base::{Cancel, threads};
use crate::config::Config;
use crate::event::Events;
use crate::ui::render::{Line, Page, message};
use crate::ui::terminal::{Exit, RawMode, Screen, Stream, clipboard};

/// After this long the user may be looking elsewhere, and the bell rings when they are needed.
const LONG_TURN: Duration = Duration::from_secs(30);

pub struct Console {
    config: Arc<Config>,
    shared: Arc<Shared>,
    exit: Exit,
    screen: Screen,
    keyboard: Keyboard,
    prompt: Prompt,
    images: Images,
    /// Missing while it starts.
    app: Option<Arc<App>>,
    dialog: Option<Dialog>,
    /// When the work at hand began.
    busy_since: Option<Instant>,
    /// Messages and commands that are sent once the work at hand has ended.
    queued: VecDeque<String>,
    /// Those that a stopped or failed turn gave back. They return to the prompt one at a time.
    returned: VecDeque<String>,
    is_leaving: bool,
    /// Whether the last key was Esc at an idle prompt.
    follows_escape: bool,
    /// Stands in for the footer until the next key.
    tip: Option<&'static str>,
    /// It is the last field, so that the terminal is restored after all else is dropped.
    raw: RawMode,
}

pub enum Next {
    Message(String),
    /// The agent has news to act on.
    Wake,
    Leave,
}

impl Console {
    pub fn open(config: Arc<Config>, verbose: bool) -> Result<Self> {
        let shared = Arc::new(Shared::new(config.color, verbose)?);
        let exit = Exit::default();
        let interrupted = shared.clone();
        exit.watch_signals(move || interrupted.interrupt())?;
        Ok(Self {
            screen: Screen::new(config.color),
            config,
            shared,
            exit,
            keyboard: Keyboard::default(),
            prompt: Prompt::default(),
            images: Images::default(),
            app: None,
            dialog: None,
            busy_since: None,
            queued: VecDeque::new(),
            returned: VecDeque::new(),
            is_leaving: false,
            follows_escape: false,
            tip: None,
            raw: RawMode::enter().context("cannot set up the terminal")?,
        })
    }

    pub fn events(&self) -> Events {
        let shared = self.shared.clone();
        Events::new(move |event| shared.receive(event))
    }

    pub fn serve(&mut self, app: Arc<App>) {
        self.prompt.serve(app.clone());
        self.app = Some(app);
    }

    /// Shows the recent messages of the session that the app now has open.
    pub fn enter_session(&mut self) {
        let Some(app) = &self.app else { return };
        let messages = app.history();
        self.shared.view().enter_session(&messages, |call| app.plan_of(call));
    }

    pub fn save_history(&mut self) {
        if let Some(file) = self.app.as_ref().and_then(|app| app.status().history_file) {
            self.prompt.history.save(&file, |line| self.config.secrets.mask(line));
        }
    }

    /// Adds a block to the transcript.
    pub fn say(&self, lines: impl FnOnce(Page) -> Vec<Line>) {
        let lines = lines(self.page());
        self.shared.view().transcript.block(lines);
    }

    /// Shows `text` as the message that opens a turn.
    pub fn echo(&self, text: &str) {
        self.shared.view().folded.begin_turn();
        self.say(|page| message::said(text, page));
    }

    pub fn ring_if_long(&self, began: Instant) {
        if began.elapsed() >= LONG_TURN {
            self.exit.on_write_error(Stream::Out.write("\x07"));
        }
    }

    pub fn exit_status(&self) -> u8 {
        self.exit.status().unwrap_or(0)
    }

    /// Waits at the prompt. A wake-up is held back while a message is being written.
    pub fn next(&mut self) -> Next {
        let shared = self.shared.clone();
        let _wake_on_exit = self.exit.cancel.on_cancel(move || shared.wake());
        loop {
            self.deliver_texts();
            self.handle_keys();
            if self.exit.status().is_some() {
                return Next::Leave;
            }
            if let Some(message) = self.queued.pop_front() {
                return Next::Message(message);
            }
            if self.is_leaving {
                return Next::Leave;
            }
            if self.prompt.is_idle() && std::mem::take(&mut self.shared.view().wake_up_is_due) {
                return Next::Wake;
            }
            self.draw();
            let is_moving = self.prompt.is_listing_files() || self.shared.view().activity.has_subagents();
            if self.shared.wait(is_moving.then_some(TICK)) {
                self.read_keys();
            }
        }
    }

    /// Runs `work` on another thread, and meanwhile draws its events and reads keys.
    pub fn attend<T: Send>(&mut self, work: impl FnOnce(&Cancel) -> T + Send) -> io::Result<T> {
        let cancel = self.exit.cancel.child();
        let shared = self.shared.clone();
        // The worker sets this before it wakes the console, when its thread does not count as finished yet.
        let is_done = AtomicBool::new(false);
        shared.view().turn = Some(cancel.clone());
        self.busy_since = Some(Instant::now());
        let result = thread::scope(|scope| {
            let worker = threads::start_in(scope, "turn", || {
                let result = work(&cancel);
                is_done.store(true, Ordering::Release);
                shared.wake();
                result
            })?;
            while !is_done.load(Ordering::Acquire) && !worker.is_finished() {
                self.deliver_texts();
                self.handle_keys();
                self.steer();
                self.tend_questions(&cancel);
                self.draw();
                if self.exit.status().is_some() {
                    // A terminal that is gone is always readable, so waiting on it would spin.
                    thread::sleep(Duration::from_millis(5));
                } else if shared.wait(Some(TICK)) && !is_done.load(Ordering::Acquire) {
                    self.read_keys();
                }
            }
            Ok(worker.join().unwrap_or_else(|panic| panic::resume_unwind(panic)))
        });
        self.close_question(None);
        self.busy_since = None;
        let mut view = shared.view();
        view.turn = None;
        view.questions.clear();
        view.activity.end_turn();
        view.transcript.end_answer();
        result
    }

    fn page(&self) -> Page {
        Stream::Out.page(self.config.color)
    }

    /// Passes on what commands have left for the prompt and for the clipboard.
    fn deliver_texts(&mut self) {
        let for_prompt = self.shared.view().for_prompt.take();
        if let Some(text) = for_prompt {
            self.prompt.restore(&text);
        }
        let for_clipboard = self.shared.view().for_clipboard.take();
        if let Some(text) = for_clipboard {
            self.exit.on_write_error(clipboard::copy(&text, &self.config.site));
        }
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.release_screen();
    }
}
