//! Why a host cannot be attached, in three parts: the cause, what was said there, and the remedy.

use std::fmt;

use crate::base::text;

const MAX_WORDS_BYTES: usize = 1500;

#[derive(Debug, Clone)]
pub struct Failure {
    host: String,
    problem: Problem,
    /// What the transport's program and the far shell printed.
    words: String,
}

/// A kind of failure and the next step, apart from the host that it happened to.
#[derive(Debug, Clone)]
pub struct Problem {
    pub cause: String,
    pub remedy: String,
    /// It may be gone in a moment, with nothing done about it.
    may_pass: bool,
}

impl Problem {
    pub fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { cause: cause.into(), remedy: remedy.into(), may_pass: false }
    }

    pub fn that_may_pass(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { may_pass: true, ..Self::new(cause, remedy) }
    }

    pub fn bad_settings(host: &str) -> Self {
        Self::new(
            "its settings cannot be used",
            format!("Correct the [hosts] entry for {host} in config.toml"),
        )
    }

    pub fn of_host(self, host: &str, words: &str) -> Failure {
        let words = text::tail(text::plain(words).trim(), MAX_WORDS_BYTES).into();
        Failure { host: host.into(), problem: self, words }
    }
}

impl Failure {
    pub fn may_pass(&self) -> bool {
        self.problem.may_pass
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}: {}", self.host, self.problem.cause)?;
        for line in self.words.lines().map(str::trim).filter(|line| !line.is_empty()) {
            writeln!(f, "  {line}")?;
        }
        f.write_str(&self.problem.remedy)
    }
}

impl std::error::Error for Failure {}
