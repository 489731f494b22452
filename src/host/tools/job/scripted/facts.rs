//! What the script `look` prints about a job, and the state that follows from it.

use serde::{Deserialize, Serialize};

use crate::base::text;
use crate::host::tools::shell;

/// The states of Slurm's in which a job will not run again.
const FINAL_STATES: [&str; 10] = [
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "REVOKED",
    "TIMEOUT",
];

pub enum State {
    /// It runs, or may yet.
    Unfinished(String),
    Ended(End),
}

/// Written by the first to see that the job has ended, since Slurm soon forgets how.
#[derive(Serialize, Deserialize)]
pub struct End {
    pub state: String,
    /// In seconds, by the host's clock.
    pub ended: Option<i64>,
    /// As in a `Summary`.
    #[serde(default)]
    pub exit_code: Option<i32>,
}

/// What `look` printed about one job.
#[derive(Default)]
pub struct Facts<'a>(pub Vec<(&'a str, &'a str)>);

impl<'a> Facts<'a> {
    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.each(name).first().copied()
    }

    fn each(&self, name: &str) -> Vec<&'a str> {
        self.0.iter().filter(|(own, _)| *own == name).map(|(_, value)| *value).collect()
    }

    pub fn state(&self) -> State {
        // An array has a line in the queue, and an exit file, for each of its tasks.
        let queue: Vec<(&str, &str)> =
            self.each("queue").into_iter().map(|line| line.split_once(' ').unwrap_or((line, ""))).collect();
        let exits: Vec<(i32, i64)> = self.each("exit").into_iter().filter_map(parse_exit).collect();

        let unfinished: Vec<_> = queue.iter().filter(|(state, _)| !FINAL_STATES.contains(state)).collect();
        if self.get("alive").is_some() || unfinished.iter().any(|(state, _)| *state == "RUNNING") {
            return State::Unfinished("running".into());
        }
        match unfinished.first() {
            Some(("PENDING", reason)) => return State::Unfinished(format!("pending, reason: {reason}")),
            Some((state, _)) => return State::Unfinished(state.to_lowercase()),
            None => {}
        }
        if let Some(complaint) = self.get("silent") {
            return State::Unfinished(format!(
                "unknown, as squeue failed: {}",
                text::one_line(complaint, 120)
            ));
        }
        if let Some(node) = self.get("elsewhere").filter(|_| exits.is_empty()) {
            return State::Unfinished(format!("started on {node}, which alone can tell if it still runs"));
        }

        let code = exits.iter().map(|(code, _)| *code).max_by_key(|code| *code != 0);
        let cut_short =
            queue.iter().map(|(state, _)| *state).find(|state| !["COMPLETED", "FAILED"].contains(state));
        let has_failed = queue.iter().any(|(state, _)| *state == "FAILED");
        let state = match (cut_short, code) {
            _ if self.get("stop").is_some() => "killed".into(),
            (Some(state), _) => format!("ended by Slurm as {state}"),
            (None, None | Some(0)) if has_failed => "ended by Slurm as FAILED".into(),
            (None, Some(code)) => shell::ending(code),
            (None, None) => "lost (it ended without an exit code; its log may say why)".into(),
        };
        let was_cut_short = cut_short.is_some() || has_failed;
        let exit_code = Some(code.filter(|code| *code != 0 || !was_cut_short).unwrap_or(1));
        State::Ended(End { state, exit_code, ended: exits.iter().map(|(_, time)| *time).max() })
    }
}

/// An exit file holds the code and the time.
fn parse_exit(line: &str) -> Option<(i32, i64)> {
    let (code, time) = line.split_once(' ')?;
    Some((code.parse().ok()?, time.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fuzz;

    #[test]
    fn no_other_facts_make_a_success_of_a_job_with_a_failed_task() {
        let pieces =
            ["\nqueue ", "\nexit ", "\nexit 0 9", "\nstop ", "COMPLETED", "FAILED", "PENDING", "0", "-1"];
        fuzz::check(&pieces, |others| {
            let printed = format!("{others}\nexit 3 9\n{others}");
            let facts = Facts(printed.lines().filter_map(|line| line.split_once(' ')).collect());
            assert!(!matches!(facts.state(), State::Ended(End { exit_code: Some(0) | None, .. })));
        });
    }
}
