//! The REPL. One thread, the console, owns the terminal; turns run beside it and tell it what happens.

mod activity;
mod console;
mod editor;
mod external_editor;
mod folded;
mod footer;
mod hidden_line;
mod history;
mod images;
mod keyboard;
mod list;
mod listing;
mod menu;
mod picker;
mod prompt;
mod question;
mod shared;
mod transcript;
mod view;

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;

use self::console::{Console, Next};
use super::ending::Ending;
use super::render::style::{ACCENT, DIM, PLAIN};
use super::render::{Line, Page, message};
use crate::app::{App, End, Input, Options, Outcome};
use crate::base::{Cancel, Site, VERSION, text};
use crate::config::Config;
use crate::event::Level;
use crate::update;

const TIPS: &str = "/help lists commands · @ attaches files · ! runs a command";

pub fn run(config: Arc<Config>, options: Options, first: Option<String>) -> Result<u8> {
    let mut console = Console::open(config.clone(), options.verbose)?;
    if config.settings.auto_update.show_startup_toast {
        console.say(|page| banner(&config.site, page));
    }
    let events = console.events();
    // Starting may put a question, such as which session to resume.
    let app = Arc::new(console.attend(|_| App::start(config.clone(), options, events.clone()))??);
    console.serve(app.clone());
    console.enter_session();
    update::check_in_background(config, events);
    if let Some(message) = first {
        console.send(message);
    }
    converse(&app, &mut console);

    let status = app.status();
    let parting = app.parting_lines();
    console.say(|page| parting.iter().flat_map(|line| message::notice(Level::Warning, line, page)).collect());
    app.close();
    if status.history_file.is_some() {
        let hint = format!("To go on: myco --resume {}", text::head(&status.session_id, 8));
        console.say(|_| vec![Line::new(DIM, &hint)]);
    }
    Ok(console.exit_status())
}

fn banner(site: &Site, page: Page) -> Vec<Line> {
    let place = match site.cwd.strip_prefix(&site.home) {
        Ok(below_home) => format!("~/{}", below_home.display()),
        Err(_) => site.cwd.display().to_string(),
    };
    let mut lines = vec![Line::new(ACCENT, "myco").with(PLAIN, &format!(" {VERSION} ")).with(DIM, &place)];
    lines.extend(Line::new(DIM, TIPS).wrap(page.width));
    lines
}

fn converse(app: &App, console: &mut Console) {
    loop {
        let end = match console.next() {
            Next::Message(text) => {
                console.echo(&text);
                take_turn(console, |cancel| Some(app.submit(Input { text, piped: None }, cancel)))
            }
            Next::Wake => take_turn(console, |cancel| app.wake(cancel)),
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

/// Attends `work` and shows how it ended. `None` if it found nothing to do.
fn take_turn(console: &mut Console, work: impl FnOnce(&Cancel) -> Option<Outcome> + Send) -> Option<End> {
    let began = Instant::now();
    let Outcome { end, spend, .. } = match console.attend(work) {
        Ok(outcome) => outcome?,
        Err(error) => {
            console.say(|page| message::failure(&format!("Nothing was sent: {error}"), page));
            return None;
        }
    };
    let complaint = Ending::of(&end).complaint;
    console.reclaim_unsent(complaint.is_some());
    console.say(|page| {
        let mut lines = match &complaint {
            Some(complaint) if end == End::Cancelled => message::notice(Level::Warning, complaint, page),
            Some(complaint) => message::failure(complaint, page),
            None => Vec::new(),
        };
        if spend.usage != Default::default() {
            lines.extend(message::bill(began.elapsed(), &spend, page));
        }
        lines
    });
    if !matches!(end, End::Cancelled | End::Switched) {
        console.ring_if_long(began);
    }
    Some(end)
}
