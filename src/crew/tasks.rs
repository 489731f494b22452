//! The runs of one session's subagents: their caps, their states, and which of them the main agent has
//! still to hear of. Every run is a task with an id, whether it is waited for or in the background.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use crate::base::{Cancel, Cancelled, lock, text};
use crate::call::Call;
use crate::config::Background;
use crate::event::{Event, Events};
use crate::session::{Entry, Session, TaskRecord, TaskStatus};
use crate::tool::Verdict;

/// How long an ending session waits for its tasks to write down what they had.
const GRACE: Duration = Duration::from_secs(2);
const MAX_WAITED_FOR_IN_A_TURN: usize = 50;

pub struct Tasks {
    limits: Background,
    session: Arc<Session>,
    events: Events,
    /// The session's own token, so that background tasks outlive an interrupted turn.
    cancel: Cancel,
    state: Mutex<State>,
}

/// A task that failed, as a script's result names it.
#[derive(Debug, Clone, Serialize)]
pub struct FailedTask {
    id: String,
    agent: String,
    description: String,
}

#[derive(Default)]
struct State {
    tasks: Vec<Task>,
    /// How many runs the session has started in the background, follow-ups included.
    background_runs: usize,
    /// The newest turn that waited for a subagent, and for how many it has waited.
    waiting_turn: u32,
    waited_for: usize,
    /// The tasks that have ended since the session was opened, in the order in which they did.
    ended_ids: Vec<String>,
}

struct Task {
    record: TaskRecord,
    started: Instant,
    cancel: Cancel,
    /// Fires when the task has ended.
    ended: Cancel,
    /// Whether the main agent knows how it ended.
    is_told: bool,
    /// The subagent's session, if sessions are not saved. Nothing else then holds what it read and wrote.
    unsaved_session: Option<Arc<Session>>,
}

impl Tasks {
    pub(super) fn new(limits: Background, session: Arc<Session>, events: Events) -> Self {
        Self { limits, session, events, cancel: Cancel::new(), state: Mutex::default() }
    }

    /// How many run in the background.
    pub fn running(&self) -> usize {
        lock(&self.state).running()
    }

    /// Waits until no task runs.
    pub fn wait_for_all(&self, cancel: &Cancel) -> Result<(), Cancelled> {
        for ended in self.end_signals() {
            cancel.recv(ended.signal())?;
        }
        Ok(())
    }

    /// Aborts every task, and refuses new ones.
    pub fn close(&self) {
        self.cancel.cancel();
        let deadline = Instant::now() + GRACE;
        for ended in self.end_signals() {
            let _ = ended.signal().recv_deadline(deadline);
        }
    }

    /// A line for each background task.
    pub fn list(&self) -> String {
        let lines = self.lines();
        if lines.is_empty() { "No background tasks in this session.".into() } else { lines.join("\n") }
    }

    /// Stops the task `id`, or with none all that run, without waking the agent. Returns their ids.
    pub fn stop(&self, id: Option<&str>) -> Result<String> {
        let mut state = lock(&self.state);
        if let Some(id) = id {
            state.find(id)?;
        }
        let mut ids = Vec::new();
        let mut tokens = Vec::new();
        for task in &mut state.tasks {
            if task.runs_in_background() && id.is_none_or(|id| id == task.record.id) {
                task.is_told = true;
                ids.push(task.record.id.clone());
                tokens.push(task.cancel.clone());
            }
        }
        drop(state);
        ensure!(!ids.is_empty(), "no such task is running; /tasks lists them");
        for token in tokens {
            token.cancel();
        }
        Ok(ids.join(", "))
    }

    /// The verifier that ended last since the session was opened.
    pub fn last_judged(&self) -> Option<TaskRecord> {
        lock(&self.state).ended().filter(|record| record.verdict.is_some()).last().cloned()
    }

    /// The tasks that have failed since the session was opened, and that no follow-up has finished.
    pub fn failed(&self) -> Vec<FailedTask> {
        let mut failed = Vec::new();
        for record in lock(&self.state).ended().filter(|record| record.status == TaskStatus::Failed) {
            let TaskRecord { id, role, description, .. } = record.clone();
            failed.push(FailedTask { id, agent: role, description });
        }
        failed
    }

    /// Enters a run that is about to start, if the caps allow, and returns its cancel token. A follow-up
    /// takes the place of the earlier run with its id.
    pub(super) fn begin(&self, record: &TaskRecord, session: &Arc<Session>, call: &Call) -> Result<Cancel> {
        self.cancel.check()?;
        let mut state = lock(&self.state);
        let is_running = state.find(&record.id).is_ok_and(|task| task.is_running());
        ensure!(!is_running, "{} is still running; wait for it with background_output", record.id);
        let cancel = if record.is_waited_for {
            state.count_waited_for(call.turn.number)?;
            call.cancel.child()
        } else {
            state.count_background_run(&self.limits)?;
            self.cancel.child()
        };
        state.replace(Task {
            record: record.clone(),
            started: Instant::now(),
            cancel: cancel.clone(),
            ended: Cancel::new(),
            is_told: record.is_waited_for,
            unsaved_session: session.store().is_none().then(|| session.clone()),
        });
        drop(state);
        if !record.is_waited_for {
            self.events.info(format!("{} started: {}", title(record), record.description));
            self.session.append(&Entry::Task(record.clone().into()));
        }
        Ok(cancel)
    }

    /// `record` is the run's last state, but for its time.
    pub(super) fn finish(&self, mut record: TaskRecord) {
        let mut state = lock(&self.state);
        let Ok(task) = state.find(&record.id) else { return };
        record.seconds = task.started.elapsed().as_secs_f64();
        task.record = record.clone();
        let ended = task.ended.clone();
        state.ended_ids.retain(|id| *id != record.id);
        state.ended_ids.push(record.id.clone());
        let was_last = state.running() == 0;
        // It is saved under the lock, so that whoever sees the task ended can rely on its record.
        self.session.append(&Entry::Task(record.clone().into()));
        drop(state);

        if !record.is_waited_for {
            self.announce_end(&record);
        }
        ended.cancel();
        if was_last && !record.is_waited_for && !self.cancel.is_cancelled() {
            self.events.emit(Event::Wake);
        }
    }

    pub(super) fn time_limit(&self) -> Duration {
        Duration::try_from_secs_f64(self.limits.timeout_minutes * 60.0).unwrap_or(Duration::MAX)
    }

    /// A token that ends with the session.
    pub(super) fn session_token(&self) -> Cancel {
        self.cancel.child()
    }

    pub(super) fn wait_for(&self, id: &str, cancel: &Cancel) -> Result<()> {
        let ended = lock(&self.state).find(id)?.ended.clone();
        cancel.recv(ended.signal())?;
        Ok(())
    }

    /// The task as it stands.
    pub(super) fn get(&self, id: &str) -> Result<TaskRecord> {
        Ok(lock(&self.state).find(id)?.current_record())
    }

    /// The same, for the main agent, which then needs no notice of its end.
    pub(super) fn read(&self, id: &str) -> Result<TaskRecord> {
        let mut state = lock(&self.state);
        let task = state.find(id)?;
        if !task.is_running() {
            task.is_told = true;
        }
        Ok(task.current_record())
    }

    /// Changes and saves the record of a task that has ended.
    pub(super) fn amend(&self, id: &str, change: impl FnOnce(&mut TaskRecord)) {
        if let Ok(task) = lock(&self.state).find(id)
            && !task.is_running()
        {
            change(&mut task.record);
            self.session.append(&Entry::Task(task.record.clone().into()));
        }
    }

    pub(super) fn cancel(&self, id: &str) -> Result<()> {
        let token = lock(&self.state).find(id)?.cancel.clone();
        token.cancel();
        Ok(())
    }

    pub(super) fn unsaved_session(&self, id: &str) -> Option<Arc<Session>> {
        lock(&self.state).find(id).ok()?.unsaved_session.clone()
    }

    /// The tasks that have ended and that the main agent has not heard of. It is about to.
    pub(super) fn take_untold(&self) -> Vec<TaskRecord> {
        let mut untold = Vec::new();
        for task in &mut lock(&self.state).tasks {
            if !task.is_running() && !task.is_told {
                task.is_told = true;
                untold.push(task.record.clone());
            }
        }
        untold
    }

    pub(super) fn lines(&self) -> Vec<String> {
        let state = lock(&self.state);
        let in_background = state.tasks.iter().filter(|task| !task.record.is_waited_for);
        in_background.map(|task| line(&task.current_record())).collect()
    }

    pub(super) fn restore(&self, record: &TaskRecord) {
        let mut state = lock(&self.state);
        let mut record = record.clone();
        // If no later entry says otherwise, it ended when its session was last closed.
        if record.status == TaskStatus::Running {
            state.background_runs += 1;
            record.status = TaskStatus::Cancelled;
            record.output = "myco exited before this task finished. If it is needed, `resume` it.".into();
        }
        let ended = Cancel::new();
        ended.cancel();
        let started = Instant::now();
        state.replace(Task {
            record,
            started,
            cancel: ended.clone(),
            ended,
            is_told: true,
            unsaved_session: None,
        });
    }

    fn end_signals(&self) -> Vec<Cancel> {
        lock(&self.state).tasks.iter().map(|task| task.ended.clone()).collect()
    }

    fn announce_end(&self, record: &TaskRecord) {
        let notice = format!("{} {} after {}", title(record), outcome(record), elapsed(record));
        if record.status == TaskStatus::Failed {
            self.events.warn(format!("{notice}: {}", text::one_line(&record.output, 160)));
        } else if record.status == TaskStatus::Completed
            && record.verdict.is_some_and(|it| it != Verdict::Pass)
        {
            self.events.warn(format!("{notice}: {}", record.description));
        } else {
            self.events.info(format!("{notice}: {}", record.description));
        }
    }
}

impl State {
    fn find(&mut self, id: &str) -> Result<&mut Task> {
        let task = self.tasks.iter_mut().find(|task| task.record.id == id.trim());
        task.with_context(|| format!("this session has no task `{id}`; background_list shows its tasks"))
    }

    fn replace(&mut self, task: Task) {
        match self.find(&task.record.id) {
            Ok(earlier) => *earlier = task,
            Err(_) => self.tasks.push(task),
        }
    }

    fn running(&self) -> usize {
        self.tasks.iter().filter(|task| task.runs_in_background()).count()
    }

    fn ended(&self) -> impl Iterator<Item = &TaskRecord> {
        let record_of =
            |id: &String| self.tasks.iter().map(|task| &task.record).find(|record| record.id == *id);
        self.ended_ids.iter().filter_map(record_of)
    }

    fn count_background_run(&mut self, limits: &Background) -> Result<()> {
        let Background { max_concurrent, max_per_session, .. } = *limits;
        ensure!(
            self.background_runs < max_per_session,
            "this session has launched its {max_per_session} background tasks (background.max_per_session). \
             Do the rest yourself"
        );
        ensure!(
            self.running() < max_concurrent,
            "{max_concurrent} background tasks are running, the most at once (background.max_concurrent). \
             Wait for one or cancel one"
        );
        self.background_runs += 1;
        Ok(())
    }

    fn count_waited_for(&mut self, turn: u32) -> Result<()> {
        if self.waiting_turn != turn {
            self.waiting_turn = turn;
            self.waited_for = 0;
        }
        ensure!(
            self.waited_for < MAX_WAITED_FOR_IN_A_TURN,
            "a turn may run {MAX_WAITED_FOR_IN_A_TURN} subagents. Do the rest yourself"
        );
        self.waited_for += 1;
        Ok(())
    }
}

impl Task {
    fn is_running(&self) -> bool {
        self.record.status == TaskStatus::Running
    }

    fn runs_in_background(&self) -> bool {
        self.is_running() && !self.record.is_waited_for
    }

    fn current_record(&self) -> TaskRecord {
        let mut record = self.record.clone();
        if self.is_running() {
            record.seconds = self.started.elapsed().as_secs_f64();
        }
        record
    }
}

/// A task as an item of a Markdown list.
pub fn line(record: &TaskRecord) -> String {
    format!(
        "- {} {}, {}: {}",
        title(record),
        outcome(record),
        elapsed(record),
        text::literal(&record.description)
    )
}

/// How a task stands. "completed" would pass a verifier's FAIL off as good news, so its verdict is given.
pub fn outcome(record: &TaskRecord) -> String {
    match (record.status, record.verdict) {
        (TaskStatus::Completed, Some(verdict)) => format!("says {}", super::verdict::name(verdict)),
        (status, _) => status.name().into(),
    }
}

pub fn elapsed(record: &TaskRecord) -> String {
    text::duration(Duration::try_from_secs_f64(record.seconds).unwrap_or_default())
}

fn title(record: &TaskRecord) -> String {
    format!("{} ({})", record.id, record.role)
}
