//! The REPL without a screen: a message a line in, answers on stdout, progress on stderr.

use std::io::{self, IsTerminal};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use crossbeam_channel::{Receiver, Sender, select_biased};

use super::log::Log;
use super::{complain, stdin};
use crate::app::{App, End, Input, Options};
use crate::base::lock;
use crate::config::Config;
use crate::event::{Event, Events};
use crate::ui::ending::Ending;
use crate::ui::print::for_stdout;
use crate::ui::render::{Answer, message, paint};
use crate::ui::terminal::{Exit, Stream};

/// Returns the exit status of the last turn that failed, else 0.
pub fn converse(config: Arc<Config>, options: Options, first: Option<String>) -> Result<u8> {
    let exit = Exit::default();
    exit.on_any_signal()?;
    let (wake, woken) = crossbeam_channel::bounded(1);
    let events = watch(config.color, options.verbose, exit.clone(), wake);
    let app = App::start(config, options, events)?;
    let status = take_turns(&app, first, &woken, &exit);
    app.close();
    // A signal decides the status, whatever it made of the turn that it stopped.
    exit.status().map_or(status, Ok)
}

fn take_turns(app: &App, mut first: Option<String>, woken: &Receiver<()>, exit: &Exit) -> Result<u8> {
    let submit = |text| Some(app.submit(Input { text, piped: None }, &exit.cancel));
    let lines = stdin::lines()?;
    let mut status = 0;
    loop {
        if first.is_none() && io::stdin().is_terminal() {
            let _ = Stream::Err.write(message::PROMPT);
        }
        let outcome = match first.take() {
            Some(text) => submit(text),
            None => select_biased! {
                recv(exit.cancel.signal()) -> _ => return Ok(status),
                recv(lines) -> line => match line {
                    Ok(line) => submit(line?),
                    Err(_) => return Ok(status),
                },
                recv(woken) -> _ => app.wake(&exit.cancel),
            },
        };
        let Some(outcome) = outcome else { continue };
        if matches!(outcome.end, End::Exit) || exit.status().is_some() {
            return Ok(status);
        }
        let ending = Ending::of(&outcome.end);
        if let Some(complaint) = ending.complaint {
            complain(&complaint);
            status = ending.status;
        }
    }
}

fn watch(color: bool, verbose: bool, exit: Exit, wake: Sender<()>) -> Events {
    let log = Mutex::new(Log::new(color, verbose));
    Events::new(move |event| {
        let output = match event {
            Event::ReplyEnded { agent, kept: true } if agent.is_main() => {
                let words = lock(&log).take_words();
                if color {
                    paint(&Answer::whole(&words, Stream::Out.page(color)), color)
                } else {
                    for_stdout(&words, color)
                }
            }
            Event::Report(report) => for_stdout(&report, color),
            Event::Wake => {
                // A full channel already holds a wake-up.
                let _ = wake.try_send(());
                return;
            }
            progress => {
                lock(&log).show(progress);
                return;
            }
        };
        exit.on_write_error(Stream::Out.write(&output));
    })
}
