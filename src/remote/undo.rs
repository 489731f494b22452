//! `/undo`, `/redo` and `/diff` across every host on which a session changed files. Each host keeps its
//! own journal.

mod recording;

use std::collections::HashMap;

use anyhow::{Result, anyhow, ensure};

pub(super) use self::recording::Recording;
use super::fan_out::{at_once, fold, fold_errors, short_names};
use super::link::Link;
use super::{LOCAL, Switchboard};
use crate::base::text;
use crate::call::{Call, Origin};
use crate::host::journal::{Diff, Redo, Standing, Status, Turns, Undo};
use crate::host::protocol::REDO;
use crate::tool::ToolOutput;

const LAST_TURN: &str = "last turn that changed files";
const TRY_AGAIN: &str = "The files there stay as they are. Mend that before you run /undo again: while a host \
                         cannot be reached, the next /undo goes on to the turn before.";

/// What came of `/undo` or `/redo`.
pub struct Undone {
    /// Markdown, for the user.
    pub report: String,
    /// False if no file was touched, so that the model has nothing to be told.
    pub found_turn: bool,
}

/// A host that may hold changes of the session.
struct HostJournal {
    name: String,
    /// The last turn that changed files there. While the host cannot be reached, it is the visit log's guess.
    last_turn: Option<u32>,
    reached: Result<(Link, Standing)>,
}

impl Switchboard {
    /// Takes back the last turn that changed anything. The user asked, so nobody is asked again.
    pub fn undo(&self, call: &Call) -> Result<Undone> {
        let hosts = self.journals(call)?;
        let Some(turn) = last_turn(&hosts) else {
            return Ok(nothing_to("undo", &hosts));
        };
        let mut undone = self.undo_turn(turn, LAST_TURN, &hosts, call)?;
        if undone.found_turn {
            undone.report = join(vec![undone.report, what_is_not_covered(&hosts)]);
        }
        Ok(undone)
    }

    /// Takes back every turn from the one numbered `first`. It stops at one that was not recorded.
    pub fn undo_since(&self, first: u32, call: &Call) -> Result<Undone> {
        let mut hosts = self.journals(call)?;
        let mut sections = Vec::new();
        let mut found_turn = false;
        let mut newest_left = u32::MAX;
        // A turn that is still there after its undo was refused, and would be again.
        while let Some(turn) = last_turn(&hosts).filter(|turn| (first..newest_left).contains(turn)) {
            newest_left = turn;
            let name = if found_turn { "turn before that" } else { LAST_TURN };
            let undone = self.undo_turn(turn, name, &hosts, call)?;
            sections.push(undone.report);
            if !undone.found_turn {
                break;
            }
            found_turn = true;
            hosts = self.journals_after(&hosts, call)?;
        }
        if sections.is_empty() {
            return Ok(nothing_to("undo", &hosts));
        }
        if last_turn(&hosts).is_some_and(|turn| turn >= first) {
            sections.push("The files are not all as they were before that message; `/undo` goes on.".into());
        }
        sections.push(what_is_not_covered(&hosts));
        Ok(Undone { report: join(sections), found_turn })
    }

    /// Takes back the newest undo.
    pub fn redo(&self, call: &Call) -> Result<Undone> {
        let hosts = self.journals(call)?;
        let Some(newest) = hosts.iter().filter_map(HostJournal::last_undo_ms).max() else {
            return Ok(nothing_to("redo", &hosts));
        };
        let undid: Vec<_> = hosts.iter().filter(|host| host.last_undo_ms() == Some(newest)).collect();
        let outcomes = at_once(&undid, |host| self.request(&host.name, &Redo {}, Origin::User, call));

        let is_whole = are_whole(&outcomes) && hosts.iter().all(|host| host.reached.is_ok());
        let mut sections = vec![if is_whole {
            "Brought back what the last /undo took.".to_owned()
        } else {
            "What the last /undo took may not all be back.".to_owned()
        }];
        sections.extend(sections_of(&undid, &outcomes));
        sections.extend(unreached(&hosts));
        // The visit log must again know the last turn of each remote, in case it cannot be reached later.
        let hosts = self.journals_after(&hosts, call)?;
        let reached = hosts.iter().filter(|host| host.reached.is_ok());
        self.note_last_turns(reached.map(|host| (&host.name, host.last_turn)), call);
        Ok(Undone { report: join(sections), found_turn: true })
    }

    pub fn diff(&self, call: &Call) -> Result<String> {
        let hosts = self.journals(call)?;
        let mut summary = String::new();
        let mut sections = Vec::new();
        let diffs = diffs_of(&hosts, call)?;
        let changed =
            diffs.iter().filter_map(|(host, diff)| Some((host.as_str(), diff.as_ref().ok()?.clone())));
        for group in fold(changed.filter(|(_, diff)| !diff.is_empty())) {
            let names = group.hosts.join(", ");
            summary += &summarise(&short_names(&group.hosts), &group.text);
            sections.push(format!("**{names}**\n\n{}", text::fenced("diff", &group.text)));
        }
        sections.extend(problems(diffs.iter().filter_map(|(host, diff)| Some((host, diff.as_ref().err()?)))));
        if sections.is_empty() {
            sections.push("No file changes in this session.".into());
        } else if !summary.is_empty() {
            sections.insert(0, summary);
        }
        sections.push(what_is_not_covered(&hosts));
        Ok(join(sections))
    }

    /// The unified diff of the session's changes on each host, by the host's name.
    pub fn diffs(&self, call: &Call) -> Result<Vec<(String, Result<String>)>> {
        diffs_of(&self.journals(call)?, call)
    }

    /// `name` is what the report calls the turn.
    fn undo_turn(&self, turn: u32, name: &str, hosts: &[HostJournal], call: &Call) -> Result<Undone> {
        let undo = Undo { turn, at_ms: jiff::Timestamp::now().as_millisecond() };
        let undo_on = |host: &&HostJournal| {
            host.link()?;
            self.request(&host.name, &undo, Origin::User, call)
        };

        // Such a host answers the first request only with its reason. The others are not asked at all.
        let unrecorded: Vec<_> = hosts.iter().filter(|host| host.lacks_record_of(turn)).collect();
        if !unrecorded.is_empty() {
            let head = format!("The {name} could not be recorded in full, so nothing was taken back of it.");
            let mut sections = vec![head];
            sections.extend(sections_of(&unrecorded, &at_once(&unrecorded, undo_on)));
            sections
                .push("Another /undo takes back what was recorded of it, or else the turn before.".into());
            return Ok(Undone { report: join(sections), found_turn: false });
        }

        let changed: Vec<_> = hosts.iter().filter(|host| host.last_turn == Some(turn)).collect();
        let outcomes = at_once(&changed, undo_on);
        let mut sections = vec![if are_whole(&outcomes) {
            format!("Undid the {name}.")
        } else {
            format!("The {name} was not all undone.")
        }];
        sections.extend(sections_of(&changed, &outcomes));
        let each = || changed.iter().zip(&outcomes);
        if each().any(|(host, outcome)| outcome.is_err() && host.name != LOCAL) {
            sections.push(TRY_AGAIN.into());
        }
        // A host that is gone for good is reported once, and then does not hold up earlier turns.
        let earlier = |outcome: &Result<_>| if outcome.is_ok() { turn.checked_sub(1) } else { None };
        self.note_last_turns(each().map(|(host, outcome)| (&host.name, earlier(outcome))), call);
        Ok(Undone { report: join(sections), found_turn: true })
    }

    /// This machine and each remote in the session's visit log, all asked at once.
    fn journals(&self, call: &Call) -> Result<Vec<HostJournal>> {
        self.journals_after(&[], call)
    }

    /// The same again. A host that could not be reached `before` would only cost another time-out.
    fn journals_after(&self, before: &[HostJournal], call: &Call) -> Result<Vec<HostJournal>> {
        let failures: HashMap<&String, &anyhow::Error> =
            before.iter().filter_map(|host| Some((&host.name, host.reached.as_ref().err()?))).collect();
        let mut guesses = Vec::new();
        if !self.gate.level_of(&self.hosts.local.policy).off {
            guesses.push((LOCAL.to_owned(), None));
        }
        guesses.extend(self.session(call).visit_log.read()?.writes);
        self.unlock(guesses.iter().map(|(name, _)| name), call);
        let hosts = at_once(&guesses, |(name, guess)| {
            let reached = match failures.get(name) {
                Some(error) => Err(anyhow!("{error:#}")),
                None => self.standing_on(name, call),
            };
            let last_turn = match &reached {
                Ok((_, standing)) => standing.turns.last().copied(),
                Err(_) => *guess,
            };
            HostJournal { name: name.clone(), last_turn, reached }
        });
        call.cancel.check()?;
        // The visit log has no guess for this machine, so which turn is the last would be unknown.
        if let Some(local) = hosts.iter().find(|host| host.name == LOCAL) {
            local.link()?;
        }
        Ok(hosts)
    }

    fn standing_on(&self, name: &str, call: &Call) -> Result<(Link, Standing)> {
        let host = self.hosts.find(Some(name))?;
        ensure!(!self.gate.level_of(&host.policy).off, "access is off");
        let link = host.attach(&call.cancel)?;
        let standing = if has_recorder(&link) {
            link.perform(&Status {}, call)?
        } else {
            Standing { turns: link.perform(&Turns {}, call)?, ..Standing::default() }
        };
        Ok((link, standing))
    }

    fn note_last_turns<'a>(&self, turns: impl Iterator<Item = (&'a String, Option<u32>)>, call: &Call) {
        let of_remotes = turns.filter(|(host, _)| *host != LOCAL).map(|(host, turn)| (host.clone(), turn));
        self.record(call, |visits| visits.writes.extend(of_remotes));
    }
}

impl HostJournal {
    fn link(&self) -> Result<&Link> {
        match &self.reached {
            Ok((link, _)) => Ok(link),
            Err(error) => Err(anyhow!("{error:#}")),
        }
    }

    fn standing(&self) -> Option<&Standing> {
        self.reached.as_ref().ok().map(|(_, standing)| standing)
    }

    fn last_undo_ms(&self) -> Option<i64> {
        self.standing()?.last_undo_ms
    }

    fn lacks_record_of(&self, turn: u32) -> bool {
        self.standing().is_some_and(|standing| standing.unrecorded.contains(&turn))
    }
}

/// Whether the host can record commands and redo, as those of the first release cannot.
fn has_recorder(link: &Link) -> bool {
    match link {
        Link::Local(_) => true,
        Link::Remote(connection) => connection.hello.can(REDO),
    }
}

fn diffs_of(hosts: &[HostJournal], call: &Call) -> Result<Vec<(String, Result<String>)>> {
    let diffs =
        at_once(hosts, |host| (host.name.clone(), host.link().and_then(|link| link.perform(&Diff {}, call))));
    call.cancel.check()?;
    Ok(diffs)
}

fn last_turn(hosts: &[HostJournal]) -> Option<u32> {
    hosts.iter().filter_map(|host| host.last_turn).max()
}

fn are_whole(outcomes: &[Result<ToolOutput>]) -> bool {
    outcomes.iter().all(|outcome| outcome.as_ref().is_ok_and(|list| !list.is_error))
}

fn nothing_to(verb: &str, hosts: &[HostJournal]) -> Undone {
    let mut sections = vec![format!("Nothing to {verb}.")];
    sections.extend(unreached(hosts));
    sections.push(what_is_not_covered(hosts));
    Undone { report: join(sections), found_turn: false }
}

fn what_is_not_covered(hosts: &[HostJournal]) -> String {
    let is_outside = |host: &&HostJournal| host.standing().is_some_and(|standing| !standing.is_in_repository);
    let outside: Vec<&str> = hosts.iter().filter(is_outside).map(|host| host.name.as_str()).collect();
    let rule = "What shell commands changed outside a git working tree, or in files that git ignores, is not covered.";
    if outside.is_empty() {
        return rule.into();
    }
    format!("{rule} The working directory is in none that myco can watch on: {}.", short_names(&outside))
}

/// A list with a line for each file of a unified diff: its name, and the lines added and removed.
fn summarise(host: &str, diff: &str) -> String {
    let mut files: Vec<(&str, usize, usize)> = Vec::new();
    let mut lines = diff.lines().peekable();
    while let Some(line) = lines.next() {
        if let Some(old_name) = line.strip_prefix("--- ")
            && let Some(new_name) = lines.peek().and_then(|next| next.strip_prefix("+++ "))
            && (old_name == new_name || [old_name, new_name].contains(&"/dev/null"))
        {
            files.push((if new_name == "/dev/null" { old_name } else { new_name }, 0, 0));
            lines.next();
        } else if let Some((_, added, removed)) = files.last_mut() {
            *added += usize::from(line.starts_with('+'));
            *removed += usize::from(line.starts_with('-'));
        }
    }
    let line = |(name, added, removed)| format!("- {host}: {} +{added} -{removed}\n", text::literal(name));
    files.into_iter().map(line).collect()
}

/// A section for each different outcome, under the names of the hosts that had it. Failures come last,
/// where the user's eye is.
fn sections_of(hosts: &[&HostJournal], outcomes: &[Result<ToolOutput>]) -> Vec<String> {
    let each = || hosts.iter().map(|host| &host.name).zip(outcomes);
    let lists = each().filter_map(|(host, list)| Some((host.as_str(), list.as_ref().ok()?.text.clone())));
    let mut sections = Vec::new();
    for group in fold(lists) {
        sections.push(format!("**{}**\n\n{}", group.hosts.join(", "), group.text));
    }
    sections.extend(problems(each().filter_map(|(host, list)| Some((host, list.as_ref().err()?)))));
    sections
}

fn unreached(hosts: &[HostJournal]) -> Vec<String> {
    problems(hosts.iter().filter_map(|host| Some((&host.name, host.reached.as_ref().err()?))))
}

fn problems<'a>(errors: impl Iterator<Item = (&'a String, &'a anyhow::Error)>) -> Vec<String> {
    let groups = fold_errors(errors.map(|(host, error)| (host.as_str(), error))).into_iter();
    groups
        .map(|it| format!("**{}** failed:\n\n{}", it.hosts.join(", "), text::fenced("", &it.text)))
        .collect()
}

fn join(sections: Vec<String>) -> String {
    let trimmed: Vec<&str> = sections.iter().map(|section| section.trim_end()).collect();
    trimmed.join("\n\n") + "\n"
}
