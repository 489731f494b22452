//! What the way a turn ended means to a person and to a script.

use super::terminal::Exit;
use crate::app::End;

pub struct Ending {
    pub status: u8,
    /// As in the JSON result.
    pub subtype: &'static str,
    /// Why the turn did not finish.
    pub complaint: Option<String>,
}

impl Ending {
    pub fn of(end: &End) -> Self {
        match end {
            End::Done | End::Handled | End::Switched | End::Exit => {
                Self { status: 0, subtype: "success", complaint: None }
            }
            End::Cancelled => Self::failure(Exit::INTERRUPTED, "Interrupted."),
            End::Failed(reason) => Self::failure(1, reason),
            End::MaxTurns => Self {
                subtype: "error_max_turns",
                ..Self::failure(3, "Stopped at the limit of --max-turns, with the work unfinished.")
            },
            End::MaxBudget => Self {
                subtype: "error_max_budget_usd",
                ..Self::failure(3, "Stopped at the limit of --max-budget-usd, with the work unfinished.")
            },
            End::NeverFit(problem) => Self {
                subtype: "error_max_structured_output_retries",
                ..Self::failure(1, &format!("The answer never fit --json-schema: {problem}."))
            },
            End::NeverPassed => Self {
                subtype: "error_done_when",
                ..Self::failure(4, "The command of --done-when never passed.")
            },
        }
    }

    pub fn failure(status: u8, reason: &str) -> Self {
        Self { status, subtype: "error_during_execution", complaint: Some(reason.into()) }
    }
}
