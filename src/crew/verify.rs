//! Verification that rests on commands that ran, and escalation when a failure will not change.

use anyhow::Result;

use super::Crew;
use super::evidence::Evidence;
use crate::base::{files, lock, text};
use crate::call::{Call, LOCAL, Origin};
use crate::tool::Verdict;

const MAX_FAILURE_BYTES: usize = 16_000;
/// Of a failed check, to the user.
const SHOWN_LINES: usize = 5;
const SHOWN_BYTES: usize = 1000;
const TEMPORARY: [&str; 4] = ["/tmp/", "/var/folders/", "/temp/", "/.tmp"];
/// How the label before a bare number of seconds begins.
const TIMINGS: [&str; 3] = ["duration", "elapsed", "time"];
const TIME_UNITS: [&str; 13] =
    ["ns", "us", "µs", "ms", "s", "sec", "secs", "second", "seconds", "m", "min", "minutes", "h"];

/// The newest failure, and how many times running it has come.
#[derive(Default)]
pub struct Failures {
    signature: String,
    times: u32,
}

impl Crew {
    /// Runs the user's `--done-when` command. Returns what to tell the model, unless it passed.
    pub fn check_done(&self, command: &str, may_consult: bool, call: &Call) -> Result<Option<String>> {
        let output = self.commons.harness.run_command(LOCAL, command, Origin::Check, call)?;
        if output.exit_code == Some(0) {
            self.commons.events.info("The check passed.");
            return Ok(None);
        }
        let ending = text::last_lines(text::tail(&output.text, SHOWN_BYTES), SHOWN_LINES);
        self.commons.events.info(format!("The check failed.\n{ending}"));
        let shown = text::fenced("", &text::clip(&output.text, MAX_FAILURE_BYTES));
        let failure = format!("The work is not done: the user's check `{command}` failed.\n{shown}");
        let advice = may_consult.then(|| self.escalate(&output.text, &failure, call)).flatten();
        Ok(Some(format!("{failure}\nFix the cause, not the check.{}", advice.unwrap_or_default())))
    }

    /// After a success, the next failure is no repeat of an earlier one.
    pub fn forget_failures(&self) {
        *lock(&self.failures) = Failures::default();
    }

    /// The verdict that the verifier's commands support, and its answer led by that verdict.
    pub(super) fn judge(&self, answer: &str, evidence: &Evidence, call: &Call) -> (Verdict, String) {
        let (verdict, rest) = split_verdict(answer);
        match verdict {
            Some(Verdict::Pass) if evidence.has_success => {
                self.forget_failures();
                let doubt = |input: &String| {
                    format!("\nmyco saw this fail, and not pass since: {}", text::one_line(input, 200))
                };
                (
                    Verdict::Pass,
                    format!(
                        "VERDICT: PASS\n{rest}{}",
                        evidence.failures.keys().map(doubt).collect::<String>()
                    ),
                )
            }
            Some(Verdict::Pass) => (
                Verdict::Blocked,
                format!(
                    "VERDICT: BLOCKED\nThe verifier approved, but ran no command that succeeded.\n{rest}"
                ),
            ),
            Some(Verdict::Blocked) => (Verdict::Blocked, format!("VERDICT: BLOCKED\n{rest}")),
            None => (Verdict::Blocked, format!("VERDICT: BLOCKED\nThe verifier gave no verdict.\n{rest}")),
            Some(Verdict::Fail) => {
                // The commands' own output, since a model words the same failure differently each time.
                // One that failed in silence, as a grep with no match does, was most likely no check.
                let outputs = evidence.failures.values().filter(|output| !output.starts_with("[exit code"));
                let outputs: String = outputs.map(String::as_str).collect();
                let failure = format!("{rest}\n\n{}", text::clip(&outputs, MAX_FAILURE_BYTES));
                let advice = self.escalate(if outputs.is_empty() { &rest } else { &outputs }, &failure, call);
                (Verdict::Fail, format!("VERDICT: FAIL\n{rest}{}", advice.unwrap_or_default()))
            }
        }
    }

    /// sage's advice, if this is the second time running that `output` has come.
    fn escalate(&self, output: &str, failure: &str, call: &Call) -> Option<String> {
        let signature = signature(output);
        let mut failures = lock(&self.failures);
        let times = if failures.signature == signature { failures.times + 1 } else { 1 };
        *failures = Failures { signature, times };
        drop(failures);
        if times != 2 || !self.commons.config.settings.enable_subagent {
            return None;
        }
        let question = format!(
            "An agent working on \"{}\" tried to fix this failure, and it came back unchanged. Find the cause \
             and say what to do next.\n\n{failure}",
            self.session.meta().title
        );
        let advice = self.consult_sage(question, call)?;
        Some(format!("\n\nThis is the same failure as last time, so myco consulted sage:\n\n{advice}"))
    }
}

/// The worst verdict stated, however it is dressed in Markdown, and the answer without the statements.
fn split_verdict(answer: &str) -> (Option<Verdict>, String) {
    let is_dress = |mark: char| mark.is_whitespace() || "*#_`>:".contains(mark);
    let statement = |text| -> Option<(Verdict, &str)> {
        let (label, rest) =
            first_word(str::trim_start_matches(text, |mark: char| !mark.is_alphabetic() && mark != '\n'));
        let (word, rest) = first_word(rest.trim_start_matches(is_dress));
        let verdict = match (label.as_str(), word.as_str()) {
            ("verdict", "pass" | "passed") => Verdict::Pass,
            ("verdict", "fail" | "failed" | "fails" | "failing" | "failure") => Verdict::Fail,
            ("verdict", "blocked") => Verdict::Blocked,
            _ => return None,
        };
        Some((verdict, rest.trim_start_matches(|mark| mark != '\n' && is_dress(mark))))
    };
    let (mut worst, mut kept, mut rest) = (None, String::new(), answer);
    while !rest.is_empty() {
        if let Some((verdict, after)) = statement(rest) {
            (worst, rest) = (worst.max(Some(verdict)), after);
        }
        let (line, after) = rest.split_at(rest.find('\n').map_or(rest.len(), |end| end + 1));
        kept += line;
        rest = after;
    }
    (worst, kept.trim().into())
}

/// In lower case, and what follows it.
fn first_word(text: &str) -> (String, &str) {
    let (word, rest) = text.split_at(text.find(|mark: char| !mark.is_alphabetic()).unwrap_or(text.len()));
    (word.to_lowercase(), rest)
}

/// The same for two outputs that differ only in times, addresses, temporary paths and the order of lines.
fn signature(output: &str) -> String {
    let mut lines: Vec<String> = output.lines().map(steady_words).collect();
    lines.sort_unstable();
    files::digest(lines.join("\n").as_bytes())
}

fn steady_words(line: &str) -> String {
    let is_break = |mark: char| mark.is_whitespace() || "()[]<>{},;=\"'`".contains(mark);
    let words: Vec<_> = line.split(is_break).map(|word| word.trim_end_matches(['.', ':'])).collect();
    let words: Vec<_> = words.into_iter().filter(|word| !word.is_empty()).collect();
    let is_steady = |at: usize| {
        let is_number = words[at].parse::<f64>().is_ok();
        let before_unit = words.get(at + 1).is_some_and(|next| TIME_UNITS.contains(next));
        let is_id = line.starts_with("thread ") && at > 0 && words.get(at + 1) == Some(&"panicked")
            || at > 0 && words[at - 1].eq_ignore_ascii_case("pid");
        let is_timing = at > 0 && TIMINGS.iter().any(|word| words[at - 1].to_lowercase().starts_with(word));
        !(varies(words[at]) || is_number && (before_unit || is_id || is_timing))
    };
    (0..words.len()).filter(|at| is_steady(*at)).map(|at| words[at]).collect::<Vec<_>>().join(" ")
}

fn varies(word: &str) -> bool {
    let starts_with_digit = word.starts_with(|mark: char| mark.is_ascii_digit());
    let mut units =
        word.split(|mark: char| mark.is_ascii_digit() || mark == '.').filter(|unit| !unit.is_empty());
    let is_duration = word.ends_with(char::is_alphabetic) && units.all(|unit| TIME_UNITS.contains(&unit));
    let is_moment = word.chars().all(|mark| mark.is_ascii_digit() || "-:.+/TZ".contains(mark))
        && (word.contains(':') || word.matches(['-', '/']).count() == 2);
    let is_epoch =
        word.split('.').next().is_some_and(|whole| whole.len() >= 10 && whole.parse::<u64>().is_ok());
    let is_address = word.split_once("0x").is_some_and(|(_, digits)| digits.len() >= 6);
    let is_temporary = TEMPORARY.iter().any(|folder| word.to_lowercase().contains(folder));
    starts_with_digit && (is_duration || is_moment || is_epoch) || is_address || is_temporary
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_ignores_what_varies_between_runs() {
        for (one, other) in [
            ("failed in 0.31s", "failed in 1m2.5s"),
            ("# duration_ms 87.64", "# duration_ms 91.2"),
            ("took 12 ms.", "took 340 ms."),
            ("2026-01-02T03:04:05Z [10:11:12] boom", "2026-02-03T04:05:06Z [10:11:59] boom"),
            ("<Foo at 0x7f3a9c001230>", "<Foo at 0x55d0aa9912f0>"),
            ("no /tmp/a1/x (pid 12)", "no /tmp/zz/x (pid 977)"),
            ("thread 'a' (41) panicked at a.rs:3:1", "thread 'a' (977) panicked at a.rs:3:1"),
            ("a failed\nb failed", "b failed\na failed"),
        ] {
            assert_eq!(signature(one), signature(other), "{one}");
        }
    }

    #[test]
    fn a_signature_keeps_what_tells_failures_apart() {
        for (one, other) in [
            ("expected 4, got 5", "expected 4, got 6"),
            ("left: 0.5", "left: 0.7"),
            ("src/a.rs:3:1: bad", "src/a.rs:9:1: bad"),
            ("3 failed", "2 failed"),
            ("got 0x1f", "got 0x2f"),
        ] {
            assert_ne!(signature(one), signature(other), "{one}");
        }
    }

    #[test]
    fn a_verdict_is_found_under_its_markdown() {
        assert_eq!(
            split_verdict("Ran it.\n**Verdict:** FAILED\nx"),
            (Some(Verdict::Fail), "Ran it.\n\nx".into())
        );
        assert_eq!(split_verdict("## VERDICT: PASS all 3"), (Some(Verdict::Pass), "all 3".into()));
        assert_eq!(split_verdict("## Verdict\n\n**PASS**").0, Some(Verdict::Pass));
        assert_eq!(split_verdict("VERDICT: PASS for build\nVERDICT: FAIL for tests").0, Some(Verdict::Fail));
        for marker in ["- ", "2. ", "❌ ", "| "] {
            assert_eq!(
                split_verdict(&format!("VERDICT: PASS\n{marker}VERDICT: FAILS")).0,
                Some(Verdict::Fail)
            );
        }
        for answer in ["It should pass", "Verdict: passing is not possible", "Verdict: failures none"] {
            assert_eq!(split_verdict(answer).0, None, "{answer}");
        }
    }
}
