//! Notices when a fix has changed nothing about a failure, and then asks sage.

use super::Crew;
use crate::agent::signature;
use crate::base::lock;
use crate::call::Call;

/// The newest failure, and how many times running it has come.
#[derive(Default)]
pub struct FailureStreak {
    signature: String,
    times: u32,
}

impl Crew {
    /// After a success, the next failure is no repeat of an earlier one.
    pub fn forget_failures(&self) {
        *lock(&self.repeats) = FailureStreak::default();
    }

    /// sage's advice, if this is the second time running that a check printed `output`. `account` is what
    /// sage is told of the failure.
    pub(super) fn advice_if_repeated(&self, output: &str, account: &str, call: &Call) -> Option<String> {
        let times = lock(&self.repeats).add(output);
        // At the third time, the same question would only get the same advice.
        if times != 2 || !self.commons.config.settings.enable_subagent {
            return None;
        }
        let question = format!(
            "An agent tried to fix this failure, and it came back unchanged. Find the cause and say what to do \
             next.\n\n{account}"
        );
        let advice = self.consult_sage(question, call)?;
        Some(format!("This is the same failure as last time, so myco consulted sage:\n\n{advice}"))
    }
}

impl FailureStreak {
    /// Returns how many times running this failure has now come.
    fn add(&mut self, output: &str) -> u32 {
        let signature = signature(output);
        if signature != self.signature {
            *self = Self { signature, times: 0 };
        }
        self.times += 1;
        self.times
    }
}
