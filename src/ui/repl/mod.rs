//! The REPL. One thread owns the terminal; turns run beside it and tell it what happens.

mod activity;
mod complete;
mod console;
mod draft;
mod history;
mod input;
mod question;
mod readline;
mod shared;
mod transcript;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use self::console::{Console, Next};
use super::ending::Ending;
use super::render::style::{ACCENT, DIM, PLAIN};
use super::render::{Line, message};
use super::terminal::Stream;
use crate::app::{App, End, Input, Options, Outcome};
use crate::base::{Cancel, VERSION, text};
use crate::config::Config;
use crate::event::Level;
use crate::update;

/// After this long the user may be looking elsewhere, and the bell rings when they are needed.
const LONG_TURN: Duration = Duration::from_secs(30);
const TIPS: &str = "/help lists commands · @ attaches files · ! runs a command";

pub fn run(config: Arc<Config>, options: Options, first: Option<String>) -> Result<u8> {
    let mut console = Console::open(config.clone())?;
    if config.settings.auto_update.show_startup_toast {
        let name = Line::new(ACCENT, "myco").with(PLAIN, &format!(" {VERSION} "));
        let place = match config.site.cwd.strip_prefix(&config.site.home) {
            Ok(rest) => format!("~/{}", rest.display()),
            Err(_) => config.site.cwd.display().to_string(),
        };
        console.say(|page| [vec![name.with(DIM, &place)], Line::new(DIM, TIPS).wrap(page.width)].concat());
    }
    let events = console.events();
    let app = Arc::new(console.attend(|_| App::start(config.clone(), options, events.clone()))?);
    console.serve(app.clone())?;
    console.enter_session();
    update::check_in_background(config, events);
    first.into_iter().for_each(|message| console.queue(message));
    converse(&app, &mut console);

    let status = app.status();
    app.close();
    if status.history_file.is_some() {
        let hint = format!("To go on: myco --resume {}", text::head(&status.session_id, 8));
        console.say(|_| vec![Line::new(DIM, &hint)]);
    }
    Ok(console.exit_status())
}

fn converse(app: &App, console: &mut Console) {
    loop {
        let end = match console.next() {
            Next::Message(text) => {
                console.say(|page| message::said(&text, page));
                turn(console, |cancel| Some(app.submit(Input { text, piped: None }, cancel)))
            }
            Next::Wake => turn(console, |cancel| app.wake(cancel)),
            Next::Leave => return,
        };
        match end {
            Some(End::Exit) => return,
            Some(End::Switched) => {
                let title = app.status().title;
                console
                    .say(|page| message::rule(if title.is_empty() { "New session" } else { &title }, page));
                console.enter_session();
            }
            _ => console.save_history(),
        }
    }
}

fn turn(console: &mut Console, work: impl FnOnce(&Cancel) -> Option<Outcome> + Send) -> Option<End> {
    let began = Instant::now();
    let Outcome { end, spend, .. } = console.attend(work)?;
    let complaint = Ending::of(&end).complaint;
    console.reclaim_unsent(complaint.is_some());
    console.say(|page| {
        let mut lines = match (&end, &complaint) {
            (End::Cancelled, Some(complaint)) => message::notice(Level::Warning, complaint, page),
            (_, Some(complaint)) => message::failure(complaint, page),
            (_, None) => Vec::new(),
        };
        if spend.usage != Default::default() {
            lines.extend(message::bill(began.elapsed(), &spend, page));
        }
        lines
    });
    if !matches!(end, End::Cancelled | End::Switched) {
        ring_if_long(began);
    }
    Some(end)
}

fn ring_if_long(began: Instant) {
    if began.elapsed() >= LONG_TURN {
        let _ = Stream::Out.write("\x07");
    }
}
