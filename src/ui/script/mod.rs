//! Runs with nobody at the keys: one turn with `-p`, or a conversation of piped lines.

mod denials;
mod json;
mod lines;
mod log;
mod pipeline;
mod stdin;

use std::sync::{Arc, Mutex};
use std::time::Instant;

pub use lines::converse;

use self::denials::Denials;
use self::log::Log;
use self::stdin::{Need, Piped};
use super::ending::Ending;
use super::print::for_stdout;
use super::terminal::{Exit, Stream};
use crate::app::{App, End, Input, Options, Outcome};
use crate::base::{Usage, lock, text};
use crate::config::Config;
use crate::crew::WorkState;
use crate::event::{Event, Events};

const LATE_INPUT: &str = "input came on stdin after myco had gone on without it, so the model never saw it. \
                          Run again with --stdin to wait for it";

pub struct OneShot {
    pub prompt: Option<String>,
    pub format: Format,
    pub wait_for_stdin: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Text,
    Json,
    StreamJson,
}

struct FinishedTurn {
    outcome: Outcome,
    /// Set if the session was saved, and so can be resumed.
    session_id: Option<String>,
    work: WorkState,
    /// The answer as a value, if it was held to a schema and fits.
    structured: Option<serde_json::Value>,
}

/// Returns the exit status.
pub fn one_shot(config: Arc<Config>, options: Options, shot: OneShot) -> u8 {
    let began = Instant::now();
    let exit = Exit::default();
    let format = shot.format;
    let reports = Arc::new(Mutex::new(Vec::new()));
    let denials = Arc::new(Mutex::new(Denials::default()));
    let events = watch(&config, format, options.verbose, exit.clone(), reports.clone(), denials.clone());
    let (mut ending, turn) = match run(config.clone(), options, shot, events, &exit) {
        Ok(turn) => (Ending::of(&turn.outcome.end), Some(turn)),
        Err(ending) => (ending, None),
    };
    if let Some(status) = exit.status() {
        ending = Ending::failure(status, "Interrupted.");
    }

    let mut parts = std::mem::take(&mut *lock(&reports));
    if let Some(turn) = turn.as_ref().filter(|turn| !turn.outcome.answer.is_empty()) {
        parts.push(turn.outcome.answer.clone());
    }
    let answer = parts.join("\n\n");
    let output = match format {
        // JSON is not Markdown, and is printed as it is even on a terminal.
        Format::Text if turn.as_ref().is_some_and(|turn| turn.structured.is_some()) => {
            for_stdout(&answer, false)
        }
        Format::Text => for_stdout(&answer, config.color),
        _ => json::result(&ending, &answer, turn.as_ref(), &lock(&denials).refused, began.elapsed()),
    };
    exit.on_write_error(Stream::Out.write(&output));
    if let Some(status) = exit.status() {
        return status;
    }
    if let Some(complaint) = &ending.complaint {
        complain(complaint);
    }
    ending.status
}

/// Tells of a failure outside any turn, in a form that the reader of `format` can parse.
pub fn report_failure(error: &anyhow::Error, format: Format) {
    let reason = format!("{error:#}");
    complain(&reason);
    if format != Format::Text {
        let _ =
            Stream::Out.write(&json::result(&Ending::failure(1, &reason), "", None, &[], Default::default()));
    }
}

/// The error is how the run ended before it began its turn.
fn run(
    config: Arc<Config>,
    options: Options,
    shot: OneShot,
    events: Events,
    exit: &Exit,
) -> Result<FinishedTurn, Ending> {
    let failed = |error: anyhow::Error| {
        Ending::failure(if error.is::<Usage>() { 2 } else { 1 }, &format!("{error:#}"))
    };
    exit.on_any_signal().map_err(failed)?;
    let text = shot.prompt.filter(|prompt| !prompt.trim().is_empty()).unwrap_or_default();
    let need = if shot.wait_for_stdin {
        Need::Demanded
    } else if text.is_empty() {
        Need::Request
    } else {
        Need::Context
    };
    let piped = stdin::read_all(need, &events, &exit.cancel).map_err(failed)?;
    let was_left_open = matches!(piped, Piped::LeftOpen);
    let piped = match piped {
        Piped::Text(text) => Some(text),
        Piped::Nothing | Piped::LeftOpen => None,
    };
    if text.is_empty() && piped.is_none() {
        return Err(Ending::failure(
            2,
            "there is no prompt. Give one, as in: myco -p \"explain this project\"",
        ));
    }
    let has_schema = options.json_schema.is_some();
    let app =
        App::start(config, Options { attended: false, one_shot: true, ..options }, events).map_err(failed)?;
    let mut outcome = app.submit(Input { text, piped }, &exit.cancel);
    let status = app.status();
    let session_id = status.history_file.map(|_| status.session_id);
    let work = app.work_state(&exit.cancel);
    app.close();
    if was_left_open && Ending::of(&outcome.end).complaint.is_none() && stdin::has_late_input() {
        outcome.end = End::Failed(LATE_INPUT.into());
    }
    let has_fit = has_schema && outcome.end == End::Done;
    let structured = serde_json::from_str(&outcome.answer).ok().filter(|_| has_fit);
    Ok(FinishedTurn { outcome, session_id, work, structured })
}

/// What a slash command answers goes to `reports`, since it is the run's answer.
fn watch(
    config: &Config,
    format: Format,
    verbose: bool,
    exit: Exit,
    reports: Arc<Mutex<Vec<String>>>,
    denials: Arc<Mutex<Denials>>,
) -> Events {
    let log = Mutex::new(Log::new(config.color, verbose));
    let show = move |event| match (event, format) {
        (Event::Report(report), _) => lock(&reports).push(report),
        (event, Format::StreamJson) => {
            if let Some(line) = json::event(&event) {
                exit.on_write_error(Stream::Out.write(&line));
            }
        }
        (event @ Event::Notice { .. }, Format::Json) | (event, Format::Text) => lock(&log).show(event),
        (event, Format::Json) if verbose => lock(&log).show(event),
        (_, Format::Json) => {}
    };
    Events::new(move |event| {
        if format != Format::Text {
            lock(&denials).follow(&event);
        }
        show(event);
    })
}

fn complain(reason: &str) {
    let _ = Stream::Err.write(&format!("myco: {}\n", text::plain(reason).trim_end()));
}
