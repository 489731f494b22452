//! One run of a subagent, from its brief to its report.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Result, ensure};

use super::evidence::Evidence;
use super::roles::{FORGE, SAGE, VERIFIER};
use super::transcript::Transcript;
use super::{Crew, Role, RoleModel, wave};
use crate::agent::prompt;
use crate::agent::{Agent, End, Profile, Turn};
use crate::base::text;
use crate::call::{Call, Confinement, LOCAL, Origin};
use crate::event::Events;
use crate::model::Model;
use crate::model::message::{Note, NoteKind, UserMessage};
use crate::session::{Meta, Session, SessionMetaTool, Spend};
use crate::tool::{Tool, Verdict};

const MAX_REQUESTS: u32 = 200;
const RECENT_CALLS: usize = 20;

/// A subagent that is ready to run. Nothing of it is on disk yet.
pub struct Assignment {
    pub role: Role,
    pub session: Arc<Session>,
    model: Arc<dyn Model>,
    brief: UserMessage,
}

pub struct Report {
    /// Its answer; where it did not finish, why, and what it had.
    pub text: String,
    pub end: Result<(), End>,
    /// Only a verifier that finished has one.
    pub verdict: Option<Verdict>,
    pub spend: Spend,
}

impl Crew {
    /// `model` is one that the main agent picked.
    pub(super) fn assign(&self, role: &str, model: Option<&str>, task: String) -> Result<Assignment> {
        let role = self.commons.roles.get(role)?.clone();
        if role.name == FORGE {
            self.check_waves_unlocked()?;
        }
        ensure!(!task.trim().is_empty(), "the prompt is empty; say what the agent is to do");
        if let Some(caveat) = &role.caveat {
            self.commons.events.warn(caveat);
        }
        let (models, main) = (&self.commons.models, self.main_model());
        let model = match (model, &role.model) {
            (Some(id), _) if id != main.info().id => {
                let allowed = models.may_serve(id, main.info());
                ensure!(allowed, "the user has not chosen the vendor of `{id}`; leave `model` out");
                models.open(id)?
            }
            (Some(_), _) | (None, RoleModel::Main) => main,
            (None, RoleModel::Preferred(id)) => models.for_role(id, &main),
            (None, RoleModel::Chosen(id)) => models.open(id).unwrap_or_else(|error| {
                let (name, why) = (&role.name, text::one_line(&error.to_string(), 100));
                self.commons.events.warn(format!("{name} runs on the main model instead: {why}"));
                main
            }),
        };
        self.ledger.budget.admit(model.info())?;
        let meta = Meta::new(&self.commons.config.site.cwd, Some(self.session.id().into()));
        let session = Session::new(self.session.store().cloned(), meta, self.commons.events.clone());
        Ok(Assignment { role, session: Arc::new(session), model, brief: UserMessage::typed(task) })
    }

    pub(super) fn check_waves_unlocked(&self) -> Result<()> {
        let unlocked = self.waves_unlocked.load(Ordering::Relaxed);
        ensure!(unlocked, "waves stay locked until the user types \"parallel mode\". Do the work yourself");
        Ok(())
    }

    /// Runs the subagent to its end, under the limits of the call that launched it.
    pub(super) fn run(&self, assignment: Assignment, call: &Call) -> Report {
        let Assignment { role, session, model, mut brief } = assignment;
        let is_review =
            self.reviewing.load(Ordering::Relaxed) || brief.text.to_lowercase().contains("review");
        if role.name == SAGE && is_review && brief.notes.is_empty() {
            brief.notes.extend(self.changes(call));
        }
        let (events, transcript) = self.open_transcript(&role, &session, &brief.text, call);
        let mut agent = self.make_agent(&role, &session, model, events);
        let mut turn = Turn {
            id: call.turn.clone(),
            cancel: call.cancel.clone(),
            permit: call.permit.under(role.access),
            attended: call.attended,
            max_requests: Some(MAX_REQUESTS),
            requests: 0,
            steering: &Vec::new,
        };
        let end = agent.run(brief, &mut turn);
        agent.profile.tools.iter().for_each(|tool| tool.release(&agent.who));
        let evidence = || {
            let mut evidence = Evidence::default();
            session.replay(|entry| evidence.note(entry)).ok();
            evidence
        };
        let mut verdict = None;
        let text = match &end {
            Err(end) => unfinished(end, &agent.answer, &evidence(), transcript),
            Ok(()) if role.name == VERIFIER => {
                let (judged, text) = self.judge(&agent.answer, &evidence(), call);
                verdict = Some(judged);
                text
            }
            Ok(()) if agent.answer.is_empty() => "The agent finished without an answer.".into(),
            Ok(()) => agent.answer,
        };
        if end != Err(End::Cancelled) {
            session.sync();
        }
        Report { text, end, verdict, spend: agent.spend }
    }

    /// sage's answer to a question of myco's own, with the diff attached.
    pub(super) fn consult_sage(&self, question: String, call: &Call) -> Option<String> {
        self.commons.roles.find(SAGE)?;
        let warn = |why: &dyn Display| self.commons.events.warn(format!("sage could not advise: {why:#}"));
        let assignment = self.assign(SAGE, None, "Advise on this failure.".into());
        let mut assignment = assignment.inspect_err(|error| warn(error)).ok()?;
        self.commons.events.info("The same failure came twice running, so sage is being consulted.");
        assignment.brief.notes = [question.into()].into_iter().chain(self.changes(call)).collect();
        let report = self.run(assignment, call);
        if let Err(End::Failed(why)) = &report.end {
            warn(why);
        }
        report.end.is_ok().then_some(report.text)
    }

    fn make_agent(
        &self,
        role: &Role,
        session: &Arc<Session>,
        model: Arc<dyn Model>,
        events: Events,
    ) -> Agent {
        let commons = &self.commons;
        let own: Arc<dyn Tool> = if role.name == FORGE {
            Arc::new(wave::Submit)
        } else {
            Arc::new(SessionMetaTool(session.clone()))
        };
        let profile = Profile {
            model,
            effort: role.effort,
            instructions: prompt::subagent(&commons.config.site, &role.prompt),
            modes: Vec::new(),
            tools: role.toolbox(commons.tools.iter().cloned().chain([own]), commons),
        };
        Agent::new(
            Some(&role.name),
            profile,
            session.clone(),
            self.ledger.clone(),
            commons.config.clone(),
            events,
        )
    }

    /// The subagent's events, and where they are written down if the project may be written to.
    fn open_transcript(
        &self,
        role: &Role,
        session: &Session,
        task: &str,
        call: &Call,
    ) -> (Events, Option<String>) {
        let events = self.commons.events.clone();
        if session.store().is_none() || call.permit.confinement == Confinement::ReadOnly {
            return (events, None);
        }
        match Transcript::open(&self.commons.config.site.cwd, session.id()) {
            Ok(transcript) => {
                transcript.write(&format!("--- task for {}\n{task}\n\n", role.name));
                let path = transcript.path.display().to_string();
                (transcript.tap(events), Some(path))
            }
            Err(error) => {
                events.warn(format!("{} has no transcript here, only its session: {error:#}", role.name));
                (events, None)
            }
        }
    }

    /// The diffs that sage, who has no shell, needs for a review.
    fn changes(&self, call: &Call) -> Vec<Note> {
        let commons = &self.commons;
        let git = commons.harness.run_command(LOCAL, include_str!("changes.sh"), Origin::Myco, call);
        let git = git.ok().map(|output| output.text);
        let git = git.filter(|diff| diff.contains("diff --git") || diff.contains(" changed"));
        // The journal also knows of edits on other hosts, and outside any repository.
        let wants_journal = git.is_none() || !commons.harness.names().iter().all(|name| name == LOCAL);
        let journal = wants_journal.then(|| commons.harness.diff(call).ok()).flatten();
        let git = git.map(|diff| format!("The change, as git shows it:\n{}", text::fenced("diff", &diff)));
        let journal =
            journal.map(|diff| format!("This session's edits on every host:\n{}", text::clip(&diff, 50_000)));
        let mut notes: Vec<_> = git.into_iter().chain(journal).collect();
        notes.iter_mut().for_each(|note| commons.config.secrets.mask(note));
        notes.into_iter().map(|text| Note::new(NoteKind::Attachment, text)).collect()
    }
}

fn unfinished(end: &End, answer: &str, evidence: &Evidence, transcript: Option<String>) -> String {
    let why = match end {
        End::Cancelled => "it was stopped".into(),
        End::MaxTurns => format!("it reached its limit of {MAX_REQUESTS} requests"),
        End::MaxBudget => "the budget is spent".into(),
        End::Failed(why) => why.clone(),
    };
    let recent = &evidence.calls[evidence.calls.len().saturating_sub(RECENT_CALLS)..];
    let mut parts = vec![format!("The agent did not finish: {why}.")];
    parts.extend((!answer.is_empty()).then(|| format!("Its last words:\n{answer}")));
    parts.extend((!recent.is_empty()).then(|| format!("Its last calls:\n{}", recent.join("\n"))));
    parts.extend(transcript.map(|path| format!("Transcript: {path}")));
    parts.join("\n\n")
}
