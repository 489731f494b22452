//! The `job` tool: long work that outlives the link and myco. All that is known of a job is on disk.

mod any;
mod log;
mod sbatch;
mod scripted;
mod store;
mod supervisor;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use supervisor::supervise;

use super::capture::Ticker;
use super::shell;
use crate::base::{Site, lock, short_id, text};
use crate::call::{AgentRef, Call, Effect, JobUse, Plan, Shows, Subject, Title};
use crate::host::sandbox;
use crate::tool::{self, Field, Operation, Services, Tool, ToolOutput, ToolSpec};
use any::AnyJob;

const WAIT_MS: u64 = 3_600_000;
const MAX_WAIT_MS: u64 = 24 * WAIT_MS;
/// How long `start` watches a new job, which is long enough for a mistyped command to fail.
const FIRST_LOOK: Duration = Duration::from_millis(300);
const KILL_WAIT: Duration = Duration::from_secs(15);
const NEWS_PERIOD: Duration = Duration::from_millis(500);

const DESCRIPTION: &str = "Long work (a training run, a big build) that goes on after a dropped link or \
myco's exit. `start` runs `command`, with no `&` or nohup. `wait` blocks until it ends or `timeout_ms` \
(default 1 h): use it, do not poll. `status` gives the state and the log's tail. `sbatch` (options) submits it to Slurm.";

/// Every job of this host, newest first.
#[derive(Serialize, Deserialize)]
pub struct List {}

#[derive(Clone, Serialize, Deserialize)]
pub struct Summary {
    pub id: String,
    /// `running`, `exit code 0`, `killed`…
    pub state: String,
    pub running: bool,
    pub command: String,
    pub elapsed: String,
    /// The session that started it. An older host does not say.
    #[serde(default)]
    pub session: Option<Arc<str>>,
}

/// Blocks until a job of the calling session has ended without anybody being told, and reports each
/// such job. The reply is empty when the session has no job left to hear of.
#[derive(Serialize, Deserialize)]
pub struct AwaitNews {
    /// The jobs of the last reply. Only this settles them, since a reply can be lost with its link.
    #[serde(default)]
    pub heard: Vec<String>,
    /// Jobs to report even if a `job` call has told of their end: its reply never arrived.
    #[serde(default)]
    pub unheard: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct News {
    pub id: String,
    /// Who started the job.
    pub agent: AgentRef,
    pub text: String,
}

struct Jobs {
    site: Arc<Site>,
    /// How many calls are looking at each job. They will tell of its end, so the news must not.
    watched: Mutex<HashMap<String, usize>>,
}

/// Counts a call among those that are looking at a job, for as long as it lives.
struct Watch<'a> {
    jobs: &'a Jobs,
    id: &'a str,
}

struct JobTool(Arc<Jobs>);

#[derive(Deserialize)]
struct Input {
    action: Action,
    job_id: Option<String>,
    command: Option<String>,
    cwd: Option<String>,
    timeout_ms: Option<u64>,
    sbatch: Option<Vec<String>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Start,
    Status,
    Wait,
    Kill,
    List,
}

impl Operation for List {
    const METHOD: &str = "job/list";
    const EFFECT: Effect = Effect::Read;
    type Reply = Vec<Summary>;
}

impl Operation for AwaitNews {
    const METHOD: &str = "job/await_news";
    const EFFECT: Effect = Effect::Read;
    type Reply = Vec<News>;
}

pub(super) fn install(services: &mut Services, site: &Arc<Site>) {
    let jobs = Arc::new(Jobs { site: site.clone(), watched: Mutex::default() });
    services.add_tool(JobTool(jobs.clone()));
    services.add_operation(move |request: AwaitNews, call| jobs.await_news(&request, call));
    let site = site.clone();
    services.add_operation(move |List {}, _| Ok(AnyJob::all(&site)?.iter().map(AnyJob::summary).collect()));
}

impl Tool for JobTool {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("job", DESCRIPTION)
            .required("action", Field::one_of(&["start", "status", "wait", "kill", "list"]))
            .optional("job_id", Field::string())
            .optional("command", Field::string())
            .optional("cwd", Field::string())
            .optional("timeout_ms", Field::integer())
            .optional("sbatch", Field::list(Field::string()))
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let input: Input = tool::parse(input)?;
        ensure!(
            !matches!(input.action, Action::Start) || input.timeout_ms().is_none(),
            "nothing was done: `timeout_ms` is how long `wait` blocks. To limit a job, put `timeout` in its command"
        );
        let submission = input.sbatch().map(sbatch::words_of).transpose()?;
        let Input { action, job_id, command, cwd, .. } = input;
        ensure!(
            matches!(action, Action::Start) || (command.is_none() && submission.is_none()),
            "nothing was done: only `start` takes a `command` or `sbatch`. Start the job first, then wait for it"
        );
        let (effect, verb) = match action {
            Action::Start => (Effect::Run, "job start"),
            Action::Kill => (Effect::Run, "job kill"),
            Action::Status => (Effect::Read, "job status"),
            Action::Wait => (Effect::Read, "job wait"),
            Action::List => (Effect::Read, "job list"),
        };
        let mut plan = Plan::new(effect, verb, Title::join(&[&job_id, &command], ": ")).showing(Shows::Tail);
        if let (Action::Start, Some(line)) = (action, command) {
            plan = plan.about(Subject::Command { line, cwd, stdin: None });
        }
        if let Some(options) = submission {
            plan.title.verb = format!("job sbatch {}", text::one_line(&text::plain(&options.join(" ")), 100));
            plan.asks_to_leave_confinement =
                Some("Slurm runs the command on a node, out of myco's reach".into());
        }
        Ok(Plan { job: Some(JobUse { id: job_id }), ..plan.fanning_out() })
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let Self(jobs) = self;
        let input: Input = tool::parse(input)?;
        let id = || input.job_id.as_deref().context("this action needs a `job_id`; `list` shows them");
        match input.action {
            Action::Start => jobs.start(&input, call),
            Action::Status => jobs.follow(id()?, Duration::ZERO, call),
            Action::Wait => {
                let limit = input.timeout_ms().unwrap_or(WAIT_MS).min(MAX_WAIT_MS);
                jobs.follow(id()?, Duration::from_millis(limit), call)
            }
            Action::Kill => jobs.kill(id()?, call),
            Action::List => {
                Ok(listing(&AnyJob::all(&jobs.site)?).unwrap_or("This host has no jobs.".into()).into())
            }
        }
    }

    fn preview(&self, input: &Value, _call: &Call) -> Result<String> {
        let input: Input = tool::parse(input)?;
        if let (Action::Kill, Some(id)) = (input.action, &input.job_id) {
            return Ok(format!(
                "# kill job {id}, which runs:\n{}",
                AnyJob::open(&self.0.site, id)?.summary().command
            ));
        }
        let command = shell::preview(input.command.as_deref().unwrap_or_default(), input.cwd.as_deref());
        if let Some(options) = input.sbatch() {
            return Ok(format!(
                "# as a job in Slurm's queue, with the options {:?}\n{command}",
                sbatch::words_of(options)?
            ));
        }
        Ok(format!("# as a job, which outlives myco\n{command}"))
    }

    fn carry_over(&self, call: &Call) -> Option<String> {
        let list = listing(&self.0.untold(&[], call).ok()?)?;
        Some(format!("Jobs whose end you have not seen:\n{list}"))
    }
}

impl Input {
    /// Models send an empty list for "not given".
    fn sbatch(&self) -> Option<&[String]> {
        self.sbatch.as_deref().filter(|options| !options.is_empty())
    }

    /// Models send 0 for "not given".
    fn timeout_ms(&self) -> Option<u64> {
        self.timeout_ms.filter(|ms| *ms > 0)
    }
}

impl Jobs {
    fn start(&self, input: &Input, call: &Call) -> Result<ToolOutput> {
        let id = input.job_id.clone().unwrap_or_else(|| format!("job-{}", short_id()));
        let script = input.command.as_deref().context("`start` needs a `command`")?;
        let dir = shell::directory(&self.site, input.cwd.as_deref())?;
        let _watch = Watch::new(self, &id);
        ensure!(
            !AnyJob::find(&self.site, &id).is_ok_and(|job| job.is_some_and(|job| job.is_running())),
            "job {id} is still running; wait for it, kill it, or choose another job_id"
        );
        if input.sbatch().is_some() || self.site.plain_sh().is_some() {
            sandbox::require_unconfined(call.permit.confinement)?;
            scripted::launch(&self.site, &id, script, &dir, input.sbatch(), call)?;
        } else {
            supervisor::launch(&self.site, &id, script, &dir, call)?;
        }
        self.follow(&id, FIRST_LOOK, call)
    }

    fn kill(&self, id: &str, call: &Call) -> Result<ToolOutput> {
        let _watch = Watch::new(self, id);
        let job = AnyJob::open(&self.site, id)?;
        ensure!(
            call.permit.confinement.covers(job.confinement()),
            "this job was started under wider access than applies now, so it was left alone"
        );
        job.ask_to_stop()?;
        self.follow(id, KILL_WAIT, call)
    }

    /// Waits at most `limit` for the job to end, and reports on it.
    fn follow(&self, id: &str, limit: Duration, call: &Call) -> Result<ToolOutput> {
        let _watch = Watch::new(self, id);
        let mut job = AnyJob::open(&self.site, id)?;
        let deadline = Instant::now() + limit;
        let mut ticker = Ticker::new(call);
        while job.is_running() && Instant::now() < deadline {
            if call.cancel.sleep(Ticker::PERIOD).is_err() {
                return Ok(ToolOutput::error(format!("Interrupted by the user. Job {id} goes on.")));
            }
            job.refresh()?;
            ticker.tick(|| job.tail().0);
        }
        if !job.is_running() {
            // If this fails, as on a full disk, the job's end is merely told once more.
            let _ = job.mark_told();
        }
        Ok(job.report().into())
    }

    fn await_news(&self, request: &AwaitNews, call: &Call) -> Result<Vec<News>> {
        for job in self.untold(&[], call)? {
            if request.heard.iter().any(|id| id == job.id()) && !job.is_running() {
                job.mark_told()?;
            }
        }
        let mut pause = NEWS_PERIOD;
        loop {
            let untold = self.untold(&request.unheard, call)?;
            if untold.is_empty() {
                return Ok(Vec::new());
            }
            let mut news = Vec::new();
            for job in &untold {
                if !job.is_running() && !lock(&self.watched).contains_key(job.id()) {
                    news.push(News { text: job.report(), id: job.id().into(), agent: job.agent().clone() });
                }
            }
            if !news.is_empty() {
                return Ok(news);
            }
            call.cancel.sleep(pause)?;
            if untold.iter().any(|job| matches!(job, AnyJob::Scripted(_))) {
                pause = (pause * 3 / 2).min(scripted::LONGEST_PAUSE);
            }
        }
    }

    fn untold(&self, unheard: &[String], call: &Call) -> Result<Vec<AnyJob>> {
        AnyJob::untold(&self.site, &call.turn.session, unheard)
    }
}

impl<'a> Watch<'a> {
    fn new(jobs: &'a Jobs, id: &'a str) -> Self {
        *lock(&jobs.watched).entry(id.into()).or_default() += 1;
        Self { jobs, id }
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        let mut watched = lock(&self.jobs.watched);
        match watched.get_mut(self.id) {
            Some(calls) if *calls > 1 => *calls -= 1,
            _ => {
                watched.remove(self.id);
            }
        }
    }
}

/// A line for each job, or `None` if there are none.
fn listing(jobs: &[AnyJob]) -> Option<String> {
    let mut lines = Vec::new();
    for job in jobs {
        let Summary { id, state, elapsed, command, .. } = job.summary();
        lines.push(format!("- {id}: {state}, {elapsed}: {}", text::one_line(&command, 100)));
    }
    if lines.is_empty() { None } else { Some(lines.join("\n")) }
}
