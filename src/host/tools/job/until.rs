//! Finding the first line of a job's log that matches a pattern.

use anyhow::{Result, anyhow, ensure};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::Searcher;
use grep_searcher::sinks::Lossy;

use super::any::AnyJob;
use super::log::Follower;
use crate::base::{Cancel, text};

const MAX_PATTERN_BYTES: usize = 4096;
const MAX_REGEX_BYTES: usize = 10 << 20;
/// A longer line is matched in pieces.
const MAX_LINE_BYTES: usize = 64 << 10;
const MAX_SHOWN_CHARACTERS: usize = 500;

/// Matches output that arrives in pieces. Each state of a progress bar counts as a line.
pub struct LineFinder {
    matcher: RegexMatcher,
    /// A line whose end is still to come.
    unfinished: Vec<u8>,
}

/// Reads on in one job's log from where it last stopped.
pub struct Lookout {
    pub pattern: String,
    pub found: Option<String>,
    finder: LineFinder,
    /// The place in a supervised job's log.
    follower: Follower,
    /// The place in a scripted job's log.
    offset: u64,
}

impl LineFinder {
    pub fn new(pattern: &str) -> Result<Self> {
        ensure!(pattern.len() <= MAX_PATTERN_BYTES, "`until` is over {MAX_PATTERN_BYTES} bytes; shorten it");
        let mut builder = RegexMatcherBuilder::new();
        builder.multi_line(true).line_terminator(Some(b'\n')).size_limit(MAX_REGEX_BYTES);
        let matcher = builder.build(pattern).map_err(|error| {
            anyhow!("nothing was done: `until` must be a regex for one line, in ripgrep's syntax: {error}")
        })?;
        Ok(Self { matcher, unfinished: Vec::new() })
    }

    /// The first match among the lines that `more` completes.
    pub fn feed(&mut self, more: &[u8]) -> Option<String> {
        let Some(last_end) = memchr::memrchr2(b'\n', b'\r', more) else {
            self.unfinished.extend_from_slice(more);
            return if self.unfinished.len() > MAX_LINE_BYTES { self.finish() } else { None };
        };
        self.unfinished.extend_from_slice(&more[..=last_end]);
        let found = self.finish();
        self.unfinished.extend_from_slice(&more[last_end + 1..]);
        found
    }

    /// Takes what is left as whole lines.
    pub fn finish(&mut self) -> Option<String> {
        let bytes = std::mem::take(&mut self.unfinished);
        let lines = text::plain(&String::from_utf8_lossy(&bytes).replace("\r\n", "\n").replace('\r', "\n"));
        let mut found = None;
        let keep_first = Lossy(|_, line| {
            found = Some(text::one_line(line, MAX_SHOWN_CHARACTERS));
            Ok(false)
        });
        // Neither a slice nor this sink can fail.
        let _ = Searcher::new().search_slice(&self.matcher, lines.as_bytes(), keep_first);
        found
    }
}

impl Lookout {
    pub fn new(pattern: &str) -> Result<Self> {
        let finder = LineFinder::new(pattern)?;
        Ok(Self { pattern: pattern.into(), found: None, finder, follower: Follower::default(), offset: 0 })
    }

    /// Says whether a line has matched by now.
    pub fn look(&mut self, job: &AnyJob, cancel: &Cancel) -> Result<bool> {
        // Asked first, so that nothing is written between the last read and the end.
        let has_ended = !job.is_running();
        // The supervisor sees every line, also those that a long log has dropped since.
        if let AnyJob::Supervised(supervised) = job
            && job.until() == Some(&self.pattern)
        {
            self.found = supervised.matched_line();
            return Ok(self.found.is_some());
        }
        while self.found.is_none() && !cancel.is_cancelled() {
            let more = match job {
                AnyJob::Supervised(job) => self.follower.read(&job.dir)?,
                AnyJob::Scripted(job) => job.log_from(self.offset)?,
            };
            if more.is_empty() {
                self.found = if has_ended { self.finder.finish() } else { None };
                break;
            }
            self.offset += more.len() as u64;
            self.found = self.finder.feed(&more);
        }
        Ok(self.found.is_some())
    }

    /// A line for the job's report.
    pub fn describe(&self) -> String {
        let pattern = text::one_line(&self.pattern, 100);
        match &self.found {
            Some(line) => format!("[The first line that matches `{pattern}`: {line}]\n"),
            None => format!("[No line matches `{pattern}`.]\n"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_lines_match_however_they_arrive() {
        let log = b"loss=12\r\n 50%\r\x1b[31mloss=1\x1b[0m\rloss=1 \n";
        for size in 1..log.len() {
            let mut finder = LineFinder::new("^loss=1$").unwrap();
            let found: Vec<_> = log.chunks(size).filter_map(|piece| finder.feed(piece)).collect();
            assert_eq!(found, ["loss=1"], "in pieces of {size}");
        }
    }
}
