//! One run of a subagent, from the call that launches it to its record.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::evidence::Evidence;
use super::roles::{Duty, GENERAL, SAGE};
use super::transcript::Transcript;
use super::wave::WorkerRun;
use super::{Crew, Role, RoleModel};
use crate::agent::prompt;
use crate::agent::{Agent, End, Profile, Turn};
use crate::base::{short_id, text, threads};
use crate::call::Call;
use crate::event::Events;
use crate::model::Model;
use crate::model::message::{Note, UserMessage};
use crate::session::{Meta, Session, SessionMetaTool, Store, TaskRecord, TaskStatus, TaskTerms};
use crate::tool::{MAX_RESULT_BYTES, Tool, Verdict};

const MAX_REQUESTS: u32 = 200;
const MAX_CHECKS: usize = 20;
/// This leaves room in a result for the line on the task's id and cost.
const MAX_OUTPUT_BYTES: usize = MAX_RESULT_BYTES - 500;

/// The input of `subagent` and `background_task`.
#[derive(Default, Deserialize)]
pub struct Launch {
    pub prompt: String,
    pub agent: Option<String>,
    /// The id of a finished task, whose agent is to go on.
    pub resume: Option<String>,
    description: Option<String>,
    model: Option<String>,
    host: Option<String>,
    #[serde(default)]
    checks: Vec<String>,
    #[serde(default)]
    worktree: bool,
}

/// A subagent that is ready to run.
pub struct Assignment {
    pub role: Role,
    /// The task as it stands. The run fills in its output and how it ended.
    pub record: TaskRecord,
    pub session: Arc<Session>,
    pub model: Arc<dyn Model>,
    pub brief: UserMessage,
    /// For a follow-up, how the run before it ended.
    pub earlier: Option<TaskRecord>,
}

impl Launch {
    pub fn description(&self) -> String {
        text::one_line(&text::plain(self.description.as_ref().unwrap_or(&self.prompt)), 80)
    }
}

impl Crew {
    pub(super) fn run_and_wait(&self, launch: Launch, call: &Call) -> Result<TaskRecord> {
        let mut assignment = self.assign(launch)?;
        assignment.record.is_waited_for = true;
        let id = assignment.record.id.clone();
        let cancel = self.tasks.begin(&assignment.record, &assignment.session, call)?;
        self.run_task(assignment, &Call { cancel, ..call.clone() });
        self.tasks.get(&id)
    }

    /// Returns the task's id.
    pub(super) fn run_in_background(self: &Arc<Self>, launch: Launch, call: &Call) -> Result<String> {
        let assignment = self.assign(launch)?;
        let record = assignment.record.clone();
        let cancel = self.tasks.begin(&record, &assignment.session, call)?;
        let call = Call { cancel, attended: false, ..call.quiet() };
        let crew = self.clone();
        if let Err(error) = threads::start("task", move || crew.run_task(assignment, &call)) {
            self.tasks.finish(failed(record.clone(), format!("It could not be started: {error}.")));
        }
        Ok(record.id)
    }

    /// sage's answer to a question of myco's own. It is no task of the main agent's, and counts towards no cap.
    pub(super) fn consult_sage(&self, question: String, call: &Call) -> Option<String> {
        self.commons.roles.find(SAGE)?;
        let events = &self.commons.events;
        let launch = Launch {
            prompt: "Advise on this failure.".into(),
            agent: Some(SAGE.into()),
            ..Launch::default()
        };
        let mut assignment = match self.assign(launch) {
            Ok(assignment) => assignment,
            Err(error) => {
                events.warn(format!("sage could not advise: {error:#}"));
                return None;
            }
        };
        events.info("The same failure came twice running, so sage is being consulted.");
        assignment.brief.notes.push(question.into());
        self.attach_request_and_change(&mut assignment, call);
        let record =
            self.run_within_time_limit(assignment, &Call { cancel: call.cancel.child(), ..call.clone() });
        if record.status == TaskStatus::Failed {
            events.warn(format!("sage could not advise: {}", text::one_line(&record.output, 160)));
        }
        (record.status == TaskStatus::Completed).then_some(record.output)
    }

    /// The host that a task concerns.
    pub(super) fn host_of(&self, terms: &TaskTerms) -> String {
        terms.host.clone().unwrap_or_else(|| self.default_host())
    }

    fn assign(&self, launch: Launch) -> Result<Assignment> {
        ensure!(!launch.prompt.trim().is_empty(), "the prompt is empty; say what the agent is to do");
        let earlier = launch.resume.as_deref().map(|id| self.tasks.read(id)).transpose()?;
        let name = match &earlier {
            Some(earlier) => {
                let TaskRecord { id, role, status, .. } = earlier;
                ensure!(
                    *status != TaskStatus::Running,
                    "{id} is still running; wait for it with background_output"
                );
                let is_same_role =
                    launch.agent.as_ref().is_none_or(|name| name.trim().eq_ignore_ascii_case(role));
                ensure!(is_same_role, "{id} is a task of {role}; name that agent, or leave `resume` out");
                role
            }
            None => launch.agent.as_deref().unwrap_or(GENERAL),
        };
        let role = self.commons.roles.get(name)?.clone();
        if role.duty == Duty::WaveWork {
            self.check_waves_unlocked()?;
        }
        if let Some(caveat) = &role.caveat {
            self.commons.events.warn(caveat);
        }
        let terms = self.terms_of(&launch, &role, earlier.as_ref())?;
        let session = match &earlier {
            Some(earlier) => self.reopen_session(earlier)?,
            None => {
                let meta = Meta::new(&self.commons.config.site.cwd, Some(self.session.id().into()));
                Arc::new(Session::new(self.session.store().cloned(), meta, self.commons.events.clone()))
            }
        };
        let model = self.choose_model(&role, launch.model.as_deref(), &session)?;
        self.ledger.budget.admit(model.info())?;

        let id = earlier.as_ref().map_or_else(|| format!("bg_{}", short_id()), |earlier| earlier.id.clone());
        let record = TaskRecord {
            id,
            role: role.name.clone(),
            description: launch.description(),
            session: session.id().into(),
            terms,
            ..TaskRecord::default()
        };
        Ok(Assignment { role, record, session, model, brief: UserMessage::typed(launch.prompt), earlier })
    }

    /// A follow-up keeps the terms that it does not give anew.
    fn terms_of(&self, launch: &Launch, role: &Role, earlier: Option<&TaskRecord>) -> Result<TaskTerms> {
        let mut terms = earlier.map(|earlier| earlier.terms.clone()).unwrap_or_default();
        let checks: Vec<String> =
            launch.checks.iter().filter(|check| !check.trim().is_empty()).cloned().collect();
        if !checks.is_empty() {
            ensure!(
                role.duty == Duty::Verify,
                "`checks` are for the verifier; {} would not run them",
                role.name
            );
            ensure!(
                checks.len() <= MAX_CHECKS,
                "a verifier takes at most {MAX_CHECKS} checks; join some with &&"
            );
            terms.checks = checks;
        }
        if let Some(host) = &launch.host {
            let is_one_name = !host.contains([',', '*', '?', '!']);
            ensure!(
                is_one_name,
                "`host` takes one host. Name the others in the prompt, or start an agent for each"
            );
            terms.host = Some(host.trim().into());
        }
        if launch.worktree {
            ensure!(
                role.duty == Duty::WaveWork,
                "`worktree` is for forge; {} works in the project itself",
                role.name
            );
            ensure!(
                earlier.is_none() || terms.worktree,
                "that worker had no worktree; start a new one to have one"
            );
            terms.worktree = true;
        }
        Ok(terms)
    }

    /// The session of a finished subagent, to go on in.
    fn reopen_session(&self, earlier: &TaskRecord) -> Result<Arc<Session>> {
        if let Some(session) = self.tasks.unsaved_session(&earlier.id) {
            return Ok(session);
        }
        let saved = Store::new(&self.commons.config.site);
        let events = self.commons.events.clone();
        let parent = Some(self.session.id().to_owned());
        let reopen = || {
            if saved.meta(&earlier.session)?.parent == parent {
                return Session::open(&saved, &earlier.session, events);
            }
            // This session is a fork, and must leave the original's subagents as they are.
            let copy = Session::fork(&saved, &earlier.session, self.session.store().cloned(), events)?;
            copy.update(|meta| meta.set_parent(parent));
            Ok(copy)
        };
        Ok(Arc::new(reopen().with_context(|| format!("cannot resume {}; start a new agent", earlier.id))?))
    }

    /// `requested` is a model that the main agent picked. Otherwise a follow-up keeps the one that it had.
    fn choose_model(
        &self,
        role: &Role,
        requested: Option<&str>,
        session: &Session,
    ) -> Result<Arc<dyn Model>> {
        let models = &self.commons.models;
        let main = self.main_model();
        let earlier = session.meta().model;
        let earlier = Some(earlier.as_str()).filter(|id| !id.is_empty() && models.may_serve(id, main.info()));
        if let Some(id) = requested.or(earlier) {
            if id == main.info().id {
                return Ok(main);
            }
            ensure!(
                models.may_serve(id, main.info()),
                "the user has not chosen the vendor of `{id}`; leave `model` out"
            );
            return models.open(id);
        }
        Ok(match &role.model {
            RoleModel::Main => main,
            RoleModel::Preferred(id) => models.for_role(id, &main),
            RoleModel::Chosen(id) => models.open(id).unwrap_or_else(|error| {
                let why = text::one_line(&error.to_string(), 100);
                self.commons.events.warn(format!("{} runs on the main model instead: {why}", role.name));
                main
            }),
        })
    }

    /// Runs a task that has been entered, and records its end whatever happens.
    fn run_task(&self, assignment: Assignment, call: &Call) {
        let started = assignment.record.clone();
        let is_verifier = assignment.role.duty == Duty::Verify;
        let run = catch_unwind(AssertUnwindSafe(|| self.run_within_time_limit(assignment, call)));
        let mut record = run.unwrap_or_else(|_| failed(started, "It crashed: a bug in myco.".into()));
        // Otherwise an older PASS would count as the last word.
        if is_verifier && record.status == TaskStatus::Failed {
            record.verdict = Some(Verdict::Blocked);
        }
        record.output = text::clip(&record.output, MAX_OUTPUT_BYTES).into_owned();
        self.tasks.finish(record);
    }

    /// At the limit this cancels `call`, whose token must therefore be the run's own.
    fn run_within_time_limit(&self, assignment: Assignment, call: &Call) -> TaskRecord {
        let limit = self.tasks.time_limit();
        let started = assignment.record.clone();
        let run_is_over = call.cancel.child();
        let watchdog = threads::start("time limit", {
            let run_is_over = run_is_over.clone();
            let run = call.cancel.clone();
            move || {
                let timed_out = run_is_over.sleep(limit).is_ok();
                if timed_out {
                    run.cancel();
                }
                timed_out
            }
        });
        let watchdog = match watchdog {
            Ok(watchdog) => watchdog,
            Err(error) => return failed(started, format!("It could not be started: {error}.")),
        };

        let mut record = self.run(assignment, call).unwrap_or_else(|error| {
            let status = if call.cancel.is_cancelled() { TaskStatus::Cancelled } else { TaskStatus::Failed };
            TaskRecord { status, output: format!("The agent could not start: {error:#}."), ..started }
        });
        run_is_over.cancel();
        if watchdog.join().unwrap_or(false) && record.status == TaskStatus::Cancelled {
            let why = format!(
                "Aborted at its time limit of {} (background.timeout_minutes).",
                text::duration(limit)
            );
            record.output = format!("{why} {}", record.output);
            record.status = TaskStatus::Failed;
        }
        record
    }

    /// Runs the subagent to its end, under the limits of the call that launched it.
    fn run(&self, mut assignment: Assignment, call: &Call) -> Result<TaskRecord> {
        let duty = assignment.role.duty;
        let worker = if duty == Duty::WaveWork {
            Some(WorkerRun::prepare(self, &mut assignment, call)?)
        } else {
            None
        };
        let verification = (duty == Duty::Verify).then(|| self.begin_verification(&mut assignment, call));
        let mut caveat = None;
        if duty == Duty::Verify || self.is_review(&assignment) {
            caveat = self.attach_request_and_change(&mut assignment, call);
        }
        if let Some(host) = assignment.record.terms.host.as_ref().filter(|_| worker.is_none()) {
            let note = format!("The work is on the host `{host}`. Give that as `host` in your calls.");
            assignment.brief.notes.push(Note::from(note));
        }

        let (events, transcript) = self.open_transcript(&assignment, call);
        let call = &Call { permit: call.permit.under(assignment.role.access), ..call.clone() };
        let mut agent = self.make_agent(&assignment, worker.as_ref(), events);
        if assignment.earlier.is_some() {
            agent.restore(|_| ())?;
        }
        let Assignment { mut record, session, brief, .. } = assignment;
        let mut turn = Turn {
            id: call.turn.clone(),
            cancel: call.cancel.clone(),
            permit: call.permit,
            attended: call.attended,
            max_requests: Some(MAX_REQUESTS),
            requests: 0,
            steering: &Vec::new,
        };
        let end = agent.run(brief, &mut turn);
        for tool in agent.profile.tools.iter() {
            tool.release(&agent.who);
        }

        record.spend = agent.spend;
        if let Err(end) = &end {
            record.status = if *end == End::Cancelled { TaskStatus::Cancelled } else { TaskStatus::Failed };
            record.output =
                unfinished(end, &agent.answer, &Evidence::of(&session, &agent.profile.tools), transcript);
        } else {
            record.status = TaskStatus::Completed;
            record.output = agent.answer.clone();
            if let Some(verification) = verification {
                self.judge(&mut record, verification, &Evidence::of(&session, &agent.profile.tools), call);
            } else if let Some(worker) = &worker {
                worker.conclude(&mut record);
            } else if record.output.is_empty() {
                record.output = "The agent finished without an answer.".into();
            }
        }
        if let Some(caveat) = caveat {
            record.output += &format!("\n\n{caveat}");
        }
        // An interrupt must feel instant, so it does not wait for the disk.
        if record.status != TaskStatus::Cancelled {
            session.sync();
        }
        Ok(record)
    }

    fn make_agent(&self, assignment: &Assignment, worker: Option<&WorkerRun>, events: Events) -> Agent {
        let Assignment { role, session, model, .. } = assignment;
        let commons = &self.commons;
        let mut site = &commons.config.site;
        let mut tools = commons.tools.clone();
        let mut own_tools: Vec<Arc<dyn Tool>> = Vec::new();
        match worker {
            Some(worker) => {
                own_tools.push(worker.submit_tool());
                if let Some(worktree) = worker.worktree() {
                    site = worktree.site();
                    tools = worktree.tools_in_place_of(&tools);
                }
            }
            None => tools.push(Arc::new(SessionMetaTool(session.clone()))),
        }
        let profile = Profile {
            model: model.clone(),
            effort: role.effort,
            instructions: prompt::subagent(site, &role.prompt),
            modes: Vec::new(),
            tools: role.toolbox_with(tools, own_tools, commons),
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

    /// The subagent's events, and the file in which they are written down if the project may be written to.
    fn open_transcript(&self, assignment: &Assignment, call: &Call) -> (Events, Option<String>) {
        let Assignment { role, session, brief, .. } = assignment;
        let events = self.commons.events.clone();
        if session.store().is_none() || call.permit.confinement.is_read_only() {
            return (events, None);
        }
        match Transcript::open(&self.commons.config.site.cwd, session.id(), events.clone()) {
            Ok(transcript) => {
                transcript.write(&format!("--- task for {}\n{}\n\n", role.name, brief.text));
                let path = transcript.path.display().to_string();
                (transcript.tap(), Some(path))
            }
            Err(error) => {
                events.warn(format!("{} has no transcript here, only its session: {error:#}", role.name));
                (events, None)
            }
        }
    }
}

fn failed(record: TaskRecord, output: String) -> TaskRecord {
    TaskRecord { status: TaskStatus::Failed, output, ..record }
}

/// Why a subagent did not finish, and what it had by then.
fn unfinished(end: &End, answer: &str, evidence: &Evidence, transcript: Option<String>) -> String {
    let why = match end {
        End::Cancelled => "it was stopped".into(),
        End::MaxTurns => format!("it reached its limit of {MAX_REQUESTS} requests"),
        End::MaxBudget => "the budget is spent".into(),
        End::Failed(why) => why.clone(),
    };
    let mut text = format!("The agent did not finish: {why}.");
    if !answer.is_empty() {
        text += &format!("\n\nIts last words:\n{answer}");
    }
    if !evidence.recent_calls().is_empty() {
        text += &format!("\n\nIts last calls:\n{}", evidence.recent_calls().join("\n"));
    }
    if let Some(path) = transcript {
        text += &format!("\n\nTranscript: {path}");
    }
    text
}
