//! Verification that rests on commands which myco saw succeed, on files that have not changed since.

use anyhow::Result;

use super::evidence::{CommandRun, Evidence};
use super::subagent::Assignment;
use super::{Crew, verdict};
use crate::base::text;
use crate::call::{Call, Origin};
use crate::host::repository::{ChangedSince, ReadState, TrackedState};
use crate::session::{TaskRecord, TaskStatus};
use crate::tool::{ToolOutput, Verdict};

const MAX_FAILURE_BYTES: usize = 16_000;
/// How much of a failed check the user is shown.
const SHOWN_LINES: usize = 5;
const SHOWN_BYTES: usize = 1000;
const MAX_LISTED_COMMANDS: usize = 30;

/// How things stood when a verifier began.
pub struct Verification {
    /// The tracked files as they were. It is `None` outside any repository.
    files: Result<Option<TrackedState>>,
    task: String,
}

/// A verdict, and what myco has to say about it ahead of the verifier's own words.
struct Finding {
    verdict: Verdict,
    remarks: Vec<String>,
    /// What the failed commands printed.
    failure: String,
}

impl Crew {
    /// Runs the user's `--done-when` command. Returns what to tell the model, unless it passed.
    pub fn check_done(&self, command: &str, may_consult: bool, call: &Call) -> Result<Option<String>> {
        let output =
            self.commons.switchboard.run_command(&self.default_host(), command, Origin::Check, call)?;
        if output.exit_code == Some(0) {
            self.commons.events.info("The check passed.");
            return Ok(None);
        }
        let ending = text::last_lines(text::tail(&output.text, SHOWN_BYTES), SHOWN_LINES);
        self.commons.events.info(format!("The check failed.\n{ending}"));
        let failure =
            format!("The work is not done: the user's check `{command}` failed.\n{}", quoted(&output.text));
        let mut feedback = format!("{failure}\nFix the cause, not the check.");
        if may_consult && let Some(advice) = self.advice_if_repeated(&output.text, &failure, call) {
            feedback += &format!("\n\n{advice}");
        }
        Ok(Some(feedback))
    }

    pub(super) fn begin_verification(&self, assignment: &mut Assignment, call: &Call) -> Verification {
        let terms = &assignment.record.terms;
        if !terms.checks.is_empty() {
            let checks = text::fenced("sh", &terms.checks.join("\n"));
            let note = format!(
                "If you say PASS, myco runs these checks itself, and each must exit with 0:\n{checks}"
            );
            assignment.brief.notes.push(note.into());
        }
        let files = self.commons.switchboard.request(&self.host_of(terms), &ReadState {}, Origin::Myco, call);
        Verification { files, task: assignment.brief.text.clone() }
    }

    /// Gives a finished verifier's record the verdict that the facts support, and leads its output with that.
    pub(super) fn judge(
        &self,
        record: &mut TaskRecord,
        began: Verification,
        evidence: &Evidence,
        call: &Call,
    ) {
        let (claimed, words) = verdict::split(&record.output);
        let mut finding = match claimed {
            Some(Verdict::Pass) if record.terms.checks.is_empty() => {
                weigh_own_commands(evidence, &began.task)
            }
            Some(Verdict::Pass) => self.run_checks(record, call),
            Some(Verdict::Blocked) => Finding::new(Verdict::Blocked, None),
            Some(Verdict::Fail) => {
                Finding { failure: failed_output(evidence), ..Finding::new(Verdict::Fail, None) }
            }
            None => Finding::new(Verdict::Blocked, Some("The verifier gave no verdict.".into())),
        };
        match began.files {
            Ok(None) => {}
            Ok(Some(state)) => match self.why_stale(record, &state, call) {
                Some(why) => {
                    finding.verdict = finding.verdict.max(Verdict::Blocked);
                    finding.remarks.insert(0, why);
                }
                None if finding.verdict == Verdict::Pass => record.verified_files = Some(state),
                None => {}
            },
            Err(error) => finding
                .remarks
                .push(format!("myco could not tell whether files changed meanwhile: {error:#}")),
        }

        let mut parts = finding.remarks;
        parts.push(words.clone());
        match finding.verdict {
            Verdict::Pass => {
                self.forget_failures();
                if let Some(list) = command_list(evidence.failures()) {
                    parts.push(format!("myco saw these fail, and not pass since:\n{list}"));
                }
            }
            Verdict::Fail => {
                // A repeat is told by the commands' output, since a model words it differently each time.
                let telltale = if finding.failure.is_empty() { &words } else { &finding.failure };
                let account = format!("{words}\n\n{}", text::clip(&finding.failure, MAX_FAILURE_BYTES));
                parts.extend(self.advice_if_repeated(telltale, &account, call));
            }
            Verdict::Blocked => {}
        }
        parts.retain(|part| !part.is_empty());
        record.verdict = Some(finding.verdict);
        record.output = verdict::lead(finding.verdict, &parts.join("\n\n"));
        if call.cancel.is_cancelled() && finding.verdict != Verdict::Pass {
            record.status = TaskStatus::Cancelled;
        }
    }

    /// `record` as it stands now: a PASS becomes BLOCKED once a file that it checked has changed.
    pub(super) fn revoke_if_stale(&self, mut record: TaskRecord, call: &Call) -> TaskRecord {
        let Some(state) = record.verified_files.take() else { return record };
        let Some(why) = self.why_stale(&record, &state, call) else { return record };
        let (_, words) = verdict::split(&record.output);
        record.verdict = Some(Verdict::Blocked);
        record.output =
            verdict::lead(Verdict::Blocked, &format!("{why}\n\nOf the files as they were:\n{words}"));
        // An interrupted look says nothing about the files, so the PASS may still be read later.
        if !call.cancel.is_cancelled() {
            self.commons.events.warn(format!("The PASS of {} no longer holds. {why}", record.id));
            self.tasks.amend(&record.id, |saved| *saved = record.clone());
        }
        record
    }

    fn why_stale(&self, record: &TaskRecord, state: &TrackedState, call: &Call) -> Option<String> {
        let request = ChangedSince { state: state.clone() };
        match self.commons.switchboard.request(&self.host_of(&record.terms), &request, Origin::Myco, call) {
            Ok(changed) if changed.is_empty() => None,
            Ok(changed) => Some(format!(
                "These files changed after the verifier began: {}. Look at why, then verify again.",
                text::one_line(&changed.join(", "), 2000)
            )),
            Err(error) => {
                Some(format!("myco could not tell whether the files are still those it checked: {error:#}"))
            }
        }
    }

    /// Runs the task's checks in order, up to the first that does not pass.
    fn run_checks(&self, record: &TaskRecord, call: &Call) -> Finding {
        let host = self.host_of(&record.terms);
        for check in &record.terms.checks {
            (call.progress)(&format!("checking: {check}"));
            // A model chose the command, so it is asked about and confined as the verifier's own were.
            let ran = self.commons.switchboard.run_command(&host, check, Origin::Model, call);
            let output = ran.unwrap_or_else(|error| ToolOutput::from_error(&error));
            let (verdict, problem) = match output.exit_code {
                Some(0) => continue,
                Some(_) => (Verdict::Fail, "failed when myco ran it"),
                None => (Verdict::Blocked, "could not be run to its end"),
            };
            let remark = format!(
                "The verifier approved, but the check `{check}` {problem}:\n{}",
                quoted(&output.text)
            );
            return Finding { failure: output.text, ..Finding::new(verdict, Some(remark)) };
        }
        let list: Vec<_> = record.terms.checks.iter().map(|check| command_item(check)).collect();
        let remark = format!("myco ran these checks on {host}, and each exited with 0:\n{}", list.join("\n"));
        Finding::new(Verdict::Pass, Some(remark))
    }
}

impl Finding {
    fn new(verdict: Verdict, remark: Option<String>) -> Self {
        Self { verdict, remarks: Vec::from_iter(remark), failure: String::new() }
    }
}

/// Without checks, myco cannot know which commands matter. It lists them, so that the reader can.
fn weigh_own_commands(evidence: &Evidence, task: &str) -> Finding {
    if let Some(run) = evidence.failures().find(|run| task.contains(&format!("`{}`", run.line))) {
        let remark = format!("The task names `{}`, which failed. Give it as `checks`.", run.line);
        return Finding::new(Verdict::Blocked, Some(remark));
    }
    match command_list(evidence.successes()) {
        Some(list) => {
            let remark =
                format!("No `checks` were given. All that backs this is that these exited with 0:\n{list}");
            Finding::new(Verdict::Pass, Some(remark))
        }
        None => {
            let remark = "The verifier approved, but ran no command that succeeded. Give it `checks`.";
            Finding::new(Verdict::Blocked, Some(remark.into()))
        }
    }
}

fn failed_output(evidence: &Evidence) -> String {
    // A command that printed nothing beside its exit code, like a grep with no match, was most likely no check.
    let printed = evidence.failures().filter(|run| run.output.text.lines().count() > 1);
    printed.map(|run| format!("{}\n", run.output.text)).collect()
}

/// The newest of `runs` as a Markdown list, if there are any.
fn command_list<'a>(runs: impl Iterator<Item = &'a CommandRun>) -> Option<String> {
    let items: Vec<_> = runs.map(|run| command_item(&run.line)).collect();
    match items.len() {
        0 => None,
        1..=MAX_LISTED_COMMANDS => Some(items.join("\n")),
        count => {
            let earlier = count - MAX_LISTED_COMMANDS;
            Some(format!("- {earlier} earlier ones, and\n{}", items[earlier..].join("\n")))
        }
    }
}

fn command_item(line: &str) -> String {
    format!("- {}", text::one_line(line, 200))
}

fn quoted(output: &str) -> String {
    text::fenced("", &text::clip(output, MAX_FAILURE_BYTES))
}
