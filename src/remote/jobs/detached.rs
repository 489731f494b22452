//! Commands that the user can stop waiting for. Such a command runs on beside the conversation, and the
//! agent hears of its end as it does of a job's. Unlike a job, it ends with its session.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result};
use crossbeam_channel::{SendError, select_biased};

use crate::base::{Cancel, lock, short_id, text};
use crate::call::Call;
use crate::event::Event;
use crate::host::tools::LiftTimeLimits;
use crate::remote::Switchboard;
use crate::remote::fan_out::at_once;
use crate::remote::session::SessionState;
use crate::tool::{MAX_RESULT_BYTES, ToolOutput};

const RUNS_ON: &str = "The user stopped waiting for this command. It runs on, and you will be told when it \
                       ends, so do not run it again or wait for it.";

/// A command of the main agent's or the user's, for as long as it runs.
pub struct RunningCommand {
    pub id: String,
    pub hosts: Vec<String>,
    pub line: String,
    pub began: Instant,
    pub latest_output: Mutex<String>,
    /// Stops the command.
    pub cancel: Cancel,
    /// Ends the wait for it, and nothing else.
    stop_waiting: Cancel,
    /// Set once its turn has gone on without it.
    is_detached: AtomicBool,
}

impl RunningCommand {
    pub fn is_detached(&self) -> bool {
        self.is_detached.load(Ordering::Relaxed)
    }

    fn describe(&self) -> String {
        format!("`{}` on {}", text::one_line(&self.line, 100), self.hosts.join(", "))
    }
}

impl Switchboard {
    /// Runs `work`, which is the command `line` on `hosts`, and waits until it ends or the user stops waiting.
    pub fn run_detachably(
        self: &Arc<Self>,
        line: &str,
        hosts: Vec<String>,
        call: &Call,
        work: impl FnOnce(&Call) -> Result<ToolOutput> + Send + 'static,
    ) -> Result<ToolOutput> {
        if !call.attended || !call.agent.is_main() {
            return work(call);
        }
        let session = self.session(call);
        let command = Arc::new(RunningCommand {
            id: format!("cmd-{}", text::head(&short_id(), 4)),
            hosts,
            line: line.into(),
            began: Instant::now(),
            latest_output: Mutex::default(),
            cancel: session.over.child(),
            stop_waiting: Cancel::new(),
            is_detached: AtomicBool::new(false),
        });
        let cancel = command.cancel.clone();
        let ends_with_turn = call.cancel.on_cancel(move || cancel.cancel());
        let own_call = Call {
            cancel: command.cancel.clone(),
            progress: follow_progress(&command, call),
            ..call.clone()
        };

        // The channel has no room, so a result is either taken by the waiting turn or comes back as unsent.
        let (sender, result) = crossbeam_channel::bounded(0);
        let listed = Listed::new(&session, &command);
        let switchboard = self.clone();
        let own_command = command.clone();
        let run = move || {
            let output = work(&own_call);
            drop(listed);
            if let Err(SendError(output)) = sender.send(output) {
                switchboard.announce_end(&session, &own_command, output);
            }
        };
        thread::Builder::new()
            .name("command".into())
            .spawn(run)
            .context("cannot start a thread for the command")?;
        select_biased! {
            recv(result) -> output => return output.context("the command's thread crashed, so its outcome is unknown")?,
            recv(command.stop_waiting.signal()) -> _ => {}
        }

        drop(ends_with_turn);
        command.is_detached.store(true, Ordering::Relaxed);
        self.lift_time_limits(&command, call);
        let text = format!("{RUNS_ON} Its latest output:\n{}", lock(&command.latest_output));
        Ok(ToolOutput { runs_on: true, ..text.into() })
    }

    /// Whether a turn is waiting for a command that could run on without it.
    pub fn is_waiting_for_command(&self) -> bool {
        self.running_commands().iter().any(|command| !command.is_detached())
    }

    /// Ctrl-B.
    pub fn stop_waiting_for_commands(&self) {
        for command in self.running_commands() {
            command.stop_waiting.cancel();
        }
    }

    pub(super) fn detached_commands(&self) -> Vec<Arc<RunningCommand>> {
        self.running_commands().into_iter().filter(|command| command.is_detached()).collect()
    }

    fn running_commands(&self) -> Vec<Arc<RunningCommand>> {
        let session = lock(&self.session).clone();
        session.map(|session| lock(&session.commands).clone()).unwrap_or_default()
    }

    fn lift_time_limits(&self, command: &RunningCommand, call: &Call) {
        let lift = |name: &String| {
            let link = self.hosts.find(Some(name)).ok()?.attached()?;
            link.perform(&LiftTimeLimits {}, &call.quiet()).ok()
        };
        let outcomes = at_once(&command.hosts, lift);
        let limited = command.hosts.iter().zip(outcomes).filter(|(_, lifted)| lifted.is_none());
        let limited: Vec<&str> = limited.map(|(name, _)| name.as_str()).collect();
        if !limited.is_empty() {
            self.events.warn(format!("On {}, the command still has its time limit.", limited.join(", ")));
        }
    }

    fn announce_end(&self, session: &SessionState, command: &RunningCommand, output: Result<ToolOutput>) {
        let what = command.describe();
        if session.over.is_cancelled() {
            return;
        }
        let output = output.unwrap_or_else(|error| ToolOutput::from_error(&error));
        let took = text::duration(command.began.elapsed());
        let how = match output.exit_code {
            Some(code) => format!("ended with exit code {code}"),
            None if command.cancel.is_cancelled() => "was killed by the user".into(),
            None => "ended".into(),
        };
        let ending = format!("{what} {how} after {took}.");
        let shown = text::clip(&output.text, MAX_RESULT_BYTES);
        lock(&session.news).push(format!("The command {ending} Its output:\n{shown}"));
        if output.has_failed() {
            self.events.warn(ending);
        } else {
            self.events.info(ending);
        }
        self.events.emit(Event::Wake);
    }
}

/// Keeps a command in its session's list for as long as it lives.
struct Listed {
    session: Arc<SessionState>,
    command: Arc<RunningCommand>,
}

impl Listed {
    fn new(session: &Arc<SessionState>, command: &Arc<RunningCommand>) -> Self {
        lock(&session.commands).push(command.clone());
        Self { session: session.clone(), command: command.clone() }
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        lock(&self.session.commands).retain(|listed| !Arc::ptr_eq(listed, &self.command));
    }
}

/// Remembers the command's output, and shows it only while its turn waits.
fn follow_progress(command: &Arc<RunningCommand>, call: &Call) -> Arc<dyn Fn(&str) + Send + Sync> {
    let command = command.clone();
    let show = call.progress.clone();
    Arc::new(move |text: &str| {
        *lock(&command.latest_output) = text.into();
        if !command.is_detached() {
            show(text);
        }
    })
}
