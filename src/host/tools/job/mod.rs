//! The `job` tool: long work that outlives the link and myco. All that is known of a job is on disk.

mod any;
mod log;
mod news;
mod owner;
mod sbatch;
mod scripted;
mod store;
mod supervisor;
mod until;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[cfg(feature = "agent")]
pub use news::{AwaitNews, News, NewsSoFar, Retell};
pub use supervisor::supervise;

use super::capture::Ticker;
use super::shell;
use crate::base::{Site, lock, short_id, text};
use crate::call::{Call, Effect, JobUse, Plan, Shows, Subject, Title};
use crate::host::sandbox;
use crate::tool::{self, Field, Operation, Services, Tool, ToolOutput, ToolSpec};
use any::AnyJob;
use owner::Owner;
use until::{LineFinder, Lookout};

const WAIT_MS: u64 = 3_600_000;
const MAX_WAIT_MS: u64 = 24 * WAIT_MS;
/// How long `start` watches a new job, which is long enough for a mistyped command to fail.
const FIRST_LOOK: Duration = Duration::from_millis(300);
const KILL_WAIT: Duration = Duration::from_secs(15);

const DESCRIPTION: &str = "Long work (a training run, a big build) that goes on after a dropped link or \
myco's exit. `start` runs `command`, with no `&` or nohup. `wait` blocks until it ends or `timeout_ms` \
(default 1 h): use it, do not poll. With `until` (a regex), `wait` returns, or a started job wakes you, at the first log line that matches. \
`status` gives the state and the log's tail. `sbatch` (options) submits it to Slurm.";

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
    /// `None` while it runs. A job that was lost, or cut short with no code of its own, counts as 1.
    #[serde(default)]
    pub exit_code: Option<i32>,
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

/// A job that is to be started.
struct Order<'a> {
    id: &'a str,
    command: &'a str,
    cwd: &'a Path,
    until: Option<&'a str>,
}

#[derive(Deserialize)]
struct Input {
    action: Action,
    job_id: Option<String>,
    command: Option<String>,
    cwd: Option<String>,
    timeout_ms: Option<u64>,
    sbatch: Option<Vec<String>>,
    until: Option<String>,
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

pub(super) fn install(services: &mut Services, site: &Arc<Site>) {
    let jobs = Arc::new(Jobs { site: site.clone(), watched: Mutex::default() });
    services.add_tool(JobTool(jobs.clone()));
    news::install(services, &jobs);
    services.add_operation(move |List {}, call| Ok(jobs.all(call)?.iter().map(AnyJob::summary).collect()));
}

/// The input of a `wait`, with the time that is `left` of it.
#[cfg(feature = "agent")]
pub fn rest_of_wait(input: &Value, left: Duration) -> Value {
    let mut input = input.clone();
    // Zero would mean "not given".
    input["timeout_ms"] = (left.as_millis() as u64).max(1).into();
    input
}

impl Tool for JobTool {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("job", DESCRIPTION)
            .required("action", Field::one_of(&["start", "status", "wait", "kill", "list"]))
            .optional("job_id", Field::string())
            .optional("command", Field::string())
            .optional("cwd", Field::string())
            .optional("timeout_ms", Field::integer())
            .optional("until", Field::string())
            .optional("sbatch", Field::list(Field::string()))
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let input: Input = tool::parse(input)?;
        ensure!(
            !matches!(input.action, Action::Start) || input.timeout_ms().is_none(),
            "nothing was done: `timeout_ms` is how long `wait` blocks. To limit a job, put `timeout` in its command"
        );
        let waits = matches!(input.action, Action::Wait).then(|| input.wait_limit());
        if let Some(pattern) = &input.until {
            ensure!(
                matches!(input.action, Action::Start | Action::Wait),
                "nothing was done: only `start` and `wait` take `until`. To search a log, use grep"
            );
            LineFinder::new(pattern)?;
        }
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
        Ok(Plan { job: Some(JobUse { id: job_id, waits }), ..plan.fanning_out() })
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let Self(jobs) = self;
        let input: Input = tool::parse(input)?;
        let id = || input.job_id.as_deref().context("this action needs a `job_id`; `list` shows them");
        match input.action {
            Action::Start => jobs.start(&input, call),
            Action::Status => jobs.follow(id()?, Duration::ZERO, None, call),
            Action::Wait => jobs.follow(id()?, input.wait_limit(), input.until.as_deref(), call),
            Action::Kill => jobs.kill(id()?, call),
            Action::List => Ok(listing(&jobs.all(call)?).unwrap_or("This host has no jobs.".into()).into()),
        }
    }

    fn preview(&self, input: &Value, call: &Call) -> Result<String> {
        let input: Input = tool::parse(input)?;
        if let (Action::Kill, Some(id)) = (input.action, &input.job_id) {
            return Ok(format!("# kill job {id}, which runs:\n{}", self.0.open(id, call)?.summary().command));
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

    fn wait_limit(&self) -> Duration {
        Duration::from_millis(self.timeout_ms().unwrap_or(WAIT_MS).min(MAX_WAIT_MS))
    }
}

impl Jobs {
    fn start(&self, input: &Input, call: &Call) -> Result<ToolOutput> {
        let id = input.job_id.clone().unwrap_or_else(|| format!("job-{}", short_id()));
        let script = input.command.as_deref().context("`start` needs a `command`")?;
        let dir = shell::directory(&self.site, input.cwd.as_deref())?;
        let _watch = Watch::new(self, &id);
        let owner = Owner::of_session(&call.turn.session);
        let earlier = AnyJob::find(&self.site, &id, owner).ok().flatten();
        ensure!(
            !earlier.is_some_and(|job| job.owner() == owner && job.is_running()),
            "job {id} is still running; wait for it, kill it, or choose another job_id"
        );
        let order = Order { id: &id, command: script, cwd: &dir, until: input.until.as_deref() };
        if input.sbatch().is_some() || self.site.plain_sh().is_some() {
            sandbox::require_unconfined(call.permit.confinement)?;
            scripted::launch(&self.site, &order, input.sbatch(), call)?;
        } else {
            supervisor::launch(&self.site, &order, call)?;
        }
        self.follow(&id, FIRST_LOOK, None, call)
    }

    fn kill(&self, id: &str, call: &Call) -> Result<ToolOutput> {
        let _watch = Watch::new(self, id);
        let mut job = self.open(id, call)?;
        ensure!(
            call.permit.confinement.covers(job.confinement()),
            "this job was started under wider access than applies now, so it was left alone"
        );
        job.ask_to_stop()?;
        wait_for_end(&mut job, KILL_WAIT, call, |job| Ok(job.has_survivors()))?;
        let report = self.tell_of(&job, None, call);
        // The kill has succeeded whatever code the job ended with.
        Ok(ToolOutput { exit_code: None, is_error: job.has_survivors(), ..report })
    }

    /// Waits at most `limit` for the job to end or to log a line that matches, and reports on it. Without
    /// `until`, the job's own pattern counts for as long as nobody has been told of its line.
    fn follow(&self, id: &str, limit: Duration, until: Option<&str>, call: &Call) -> Result<ToolOutput> {
        let _watch = Watch::new(self, id);
        let mut job = self.open(id, call)?;
        let pattern = until.or(job.until().filter(|_| job.line_told_since().is_none()));
        let mut lookout = pattern.map(Lookout::new).transpose()?;
        let mut has_line = |job: &AnyJob| lookout.as_mut().map_or(Ok(false), |it| it.look(job, &call.cancel));
        wait_for_end(&mut job, limit, call, &mut has_line)?;
        if call.cancel.is_cancelled() {
            return Ok(ToolOutput::error(format!("Interrupted by the user. Job {id} goes on.")));
        }
        has_line(&job)?;
        Ok(self.tell_of(&job, lookout.filter(|it| until.is_some() || it.found.is_some()).as_ref(), call))
    }

    /// The job's report. What it says is then no news to the caller's session, but still to any other.
    fn tell_of(&self, job: &AnyJob, lookout: Option<&Lookout>, call: &Call) -> ToolOutput {
        // Asked first, so that an end which the report lacks is not taken as told.
        let has_ended = !job.is_running();
        let report = job.report(lookout);
        // If either fails, as on a full disk, the news is merely told once more.
        if job.session() == &*call.turn.session {
            if has_ended {
                let _ = job.mark_told();
            }
            if lookout.is_some_and(|it| it.found.is_some() && job.until() == Some(&it.pattern)) {
                let _ = job.set_line_told(true);
            }
        }
        report
    }

    fn open(&self, id: &str, call: &Call) -> Result<AnyJob> {
        AnyJob::open(&self.site, id, Owner::of_session(&call.turn.session))
    }

    fn all(&self, call: &Call) -> Result<Vec<AnyJob>> {
        AnyJob::all(&self.site, Owner::of_session(&call.turn.session))
    }
}

/// Shows the user the job's log until the job ends, `is_enough` says so, the call is cancelled, or `limit`
/// has passed.
fn wait_for_end(
    job: &mut AnyJob,
    limit: Duration,
    call: &Call,
    mut is_enough: impl FnMut(&AnyJob) -> Result<bool>,
) -> Result<()> {
    let deadline = Instant::now() + limit;
    let mut ticker = Ticker::new(call);
    let mut is_fresh = true;
    while job.is_running() && Instant::now() < deadline {
        if is_fresh && is_enough(job)? || call.cancel.sleep(Ticker::PERIOD).is_err() {
            break;
        }
        is_fresh = job.refresh()?;
        ticker.tick(|| job.tail().0);
    }
    Ok(())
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
