//! `/undo` and `/diff` across every host that a session wrote to. Each host keeps its own journal.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};

use super::controller::Host;
use super::fan_out::at_once;
use super::link::Link;
use super::{Harness, LOCAL};
use crate::base::text;
use crate::call::{Call, Origin};
use crate::host::journal::{Diff, Turns, Undo};

const TRY_AGAIN: &str = "\n\nIts files stay as they are. Mend that before you run /undo again: while a host \
                         cannot be reached, the next /undo goes on to the turn before.";
const NOT_COVERED: &str = "What shell commands changed is not covered.";

/// A host that may hold writes of the session.
struct Written {
    name: String,
    /// By the ledger: it stands in for the host's own word while the host cannot be reached.
    last_turn: Option<u32>,
    reached: Result<(Arc<Host>, Link)>,
}

/// What came of `/undo`.
pub struct Undone {
    /// Markdown, for the user.
    pub report: String,
    /// False if no turn had written anything, so that the model has nothing to be told.
    pub found_turn: bool,
}

impl Harness {
    /// Takes back the last turn that wrote anything. The user asked, so nobody is asked again.
    pub fn undo(&self, call: &Call) -> Result<Undone> {
        let mut hosts = self.written_hosts(call)?;
        for host in &mut hosts {
            if let Ok((_, link)) = &host.reached {
                match link.perform(&Turns {}, call) {
                    Ok(turns) => host.last_turn = turns.into_iter().max(),
                    Err(error) if host.name == LOCAL => return Err(error),
                    Err(error) => host.reached = Err(error),
                }
            }
        }
        call.cancel.check()?;
        let Some(turn) = hosts.iter().filter_map(|host| host.last_turn).max() else {
            let unreached =
                hosts.iter().filter_map(|host| Some(problem(&host.name, host.reached.as_ref().err()?)));
            let report = format!("Nothing to undo.{}", unreached.collect::<String>());
            return Ok(Undone { report, found_turn: false });
        };
        hosts.retain(|host| host.last_turn == Some(turn));
        let outcomes = at_once(&hosts, |host| {
            host.visit(|host, _| {
                self.request(
                    &host.name,
                    &Undo { turn, at_ms: jiff::Timestamp::now().as_millisecond() },
                    Origin::User,
                    call,
                )
            })
        });

        let mut report = String::new();
        for (host, outcome) in hosts.iter().zip(&outcomes) {
            report += &match outcome {
                Ok(list) => format!("\n\n**{}**\n\n{}", host.name, list.text.trim_end()),
                Err(error) if host.name == LOCAL => problem(&host.name, error),
                Err(error) => problem(&host.name, error) + TRY_AGAIN,
            };
            if host.name != LOCAL {
                // A host that is gone for good is reported once, and then does not hold up earlier turns.
                let earlier = turn.checked_sub(1).filter(|_| outcome.is_ok());
                self.record(call, |visits| _ = visits.writes.insert(host.name.clone(), earlier));
            }
        }
        let is_whole = outcomes.iter().all(|outcome| outcome.as_ref().is_ok_and(|list| !list.is_error));
        let head = if is_whole {
            "Undid the last turn that changed files."
        } else {
            "The last turn that changed files was not all undone."
        };
        Ok(Undone { report: format!("{head} {NOT_COVERED}{report}\n"), found_turn: true })
    }

    pub fn diff(&self, call: &Call) -> Result<String> {
        let mut report = String::new();
        for (host, diff) in &self.diffs(call)? {
            match diff {
                Ok(diff) if diff.is_empty() => {}
                Ok(diff) => report += &format!("\n\n**{host}**\n\n{}", text::fenced("diff", diff)),
                Err(error) => report += &problem(host, error),
            }
        }
        let report = if report.is_empty() { "No file changes in this session." } else { report.trim_start() };
        Ok(format!("{report}\n\n{NOT_COVERED}\n"))
    }

    /// The unified diff of the session's writes on each host, by the host's name.
    pub fn diffs(&self, call: &Call) -> Result<Vec<(String, Result<String>)>> {
        let hosts = self.written_hosts(call)?;
        let diffs = at_once(&hosts, |host| host.visit(|_, link| link.perform(&Diff {}, call)));
        call.cancel.check()?;
        Ok(hosts.into_iter().map(|host| host.name).zip(diffs).collect())
    }

    fn written_hosts(&self, call: &Call) -> Result<Vec<Written>> {
        let remotes = self.session(call).ledger.read()?.writes;
        let local = (!self.gate.level_of(&self.hosts.local.policy).off).then(|| (LOCAL.to_owned(), None));
        let reach = |name: &str| {
            let host = self.hosts.find(Some(name))?;
            ensure!(!self.gate.level_of(&host.policy).off, "access is off");
            host.attach(&call.cancel).map(|link| (host, link))
        };
        Ok(at_once(&local.into_iter().chain(remotes).collect::<Vec<_>>(), |(name, last_turn)| Written {
            name: name.clone(),
            last_turn: *last_turn,
            reached: reach(name),
        }))
    }
}

impl Written {
    fn visit<T>(&self, work: impl FnOnce(&Host, &Link) -> Result<T>) -> Result<T> {
        let (host, link) = self.reached.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        work(host, link)
    }
}

fn problem(name: &str, error: &anyhow::Error) -> String {
    format!("\n\n**{name}** failed:\n\n{}", text::fenced("", &format!("{error:#}")))
}
