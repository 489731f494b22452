//! Long work as the user meets it: `/jobs`, Ctrl-B, the footer's count, and what is said of it when
//! the user leaves.

use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};

use crate::app::App;
use crate::base::{Cancel, lock, threads};
use crate::call::Call;

/// Leaving does not wait longer for a host to list its jobs.
const PARTING_PATIENCE: Duration = Duration::from_secs(1);

impl App {
    /// With the commands that the user stopped waiting for.
    pub fn running_job_count(&self) -> usize {
        self.commons.switchboard.running_job_count(self.current().session.id())
    }

    pub fn is_waiting_for_command(&self) -> bool {
        self.commons.switchboard.is_waiting_for_command()
    }

    /// Lets the turn go on while its command runs.
    pub fn stop_waiting_for_commands(&self) {
        self.commons.switchboard.stop_waiting_for_commands();
    }

    /// A line for each job that will outlive myco, and for each command that will not.
    pub fn parting_lines(&self) -> Vec<String> {
        let cancel = Cancel::new();
        let timer = cancel.clone();
        let _ = threads::start("parting", move || {
            thread::sleep(PARTING_PATIENCE);
            timer.cancel();
        });
        let mut lines = self.commons.switchboard.parting_lines(&self.call_outside_turn(&cancel));
        for line in &mut lines {
            self.commons.config.secrets.mask(line);
        }
        lines
    }

    /// `/jobs [log ID | kill ID]`.
    pub(super) fn jobs_command(&self, arguments: &str, call: &Call) -> Result<String> {
        let switchboard = &self.commons.switchboard;
        let answer = match arguments.split_whitespace().collect::<Vec<_>>()[..] {
            [] | ["list"] => return Ok(switchboard.jobs_report(call)),
            ["log", name] => switchboard.job_log(name, call)?,
            ["kill", name] => switchboard.kill_job(name, call)?,
            _ => bail!("/jobs takes `log ID`, `kill ID` or nothing"),
        };
        lock(&self.current().notes).extend(answer.for_agent);
        Ok(answer.report)
    }
}
