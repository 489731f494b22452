//! One session's background tasks: their caps, their states, and telling the main agent of them.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::base::{Cancel, Cancelled, lock, short_id, text};
use crate::config::Background;
use crate::event::{Event, Events};
use crate::session::{Entry, Session, Spend, TaskRecord, TaskStatus};
use crate::tool::MAX_RESULT_BYTES;

/// How long an ending session waits for its tasks to write down what they had.
const GRACE: Duration = Duration::from_secs(2);

pub struct Tasks {
    limits: Background,
    session: Arc<Session>,
    events: Events,
    /// The session's own, so that tasks outlive an interrupted turn.
    cancel: Cancel,
    all: Mutex<Vec<Task>>,
}

struct Task {
    record: TaskRecord,
    started: Instant,
    cancel: Cancel,
    /// Fires when the task has ended.
    ended: Cancel,
    /// Whether the main agent knows how it ended.
    told: bool,
    /// Kept where the session is not saved, since nothing else then holds a worker's files.
    unsaved: Option<Arc<Session>>,
}

impl Tasks {
    pub(super) fn new(limits: Background, session: Arc<Session>, events: Events) -> Self {
        Self { limits, session, events, cancel: Cancel::new(), all: Mutex::default() }
    }

    pub fn running(&self) -> usize {
        lock(&self.all).iter().filter(|task| task.is_running()).count()
    }

    /// Waits until no task runs.
    pub fn wait_for_all(&self, cancel: &Cancel) -> Result<(), Cancelled> {
        let ends: Vec<_> = lock(&self.all).iter().map(|task| task.ended.clone()).collect();
        ends.iter().try_for_each(|ended| cancel.recv(ended.signal()).map(drop))
    }

    /// Aborts every task, and refuses new ones.
    pub fn close(&self) {
        self.cancel.cancel();
        let deadline = Instant::now() + GRACE;
        let ends: Vec<_> = lock(&self.all).iter().map(|task| task.ended.clone()).collect();
        for ended in ends {
            ended.signal().recv_deadline(deadline).ok();
        }
    }

    /// A line for each task.
    pub fn list(&self) -> String {
        let lines: Vec<_> = lock(&self.all).iter().map(Task::line).collect();
        if lines.is_empty() { "No background tasks in this session.".into() } else { lines.join("\n") }
    }

    /// Stops the task `id`, or with none all that run, without waking the agent. Returns their ids.
    pub fn stop(&self, id: Option<&str>) -> Result<String> {
        id.map(|id| self.with(id, |_| ())).transpose()?;
        let mut all = lock(&self.all);
        let chosen =
            all.iter_mut().filter(|task| task.is_running() && id.is_none_or(|id| id == task.record.id));
        let stopped: Vec<_> = chosen
            .map(|task| {
                task.told = true;
                (task.record.id.clone(), task.cancel.clone())
            })
            .collect();
        drop(all);
        ensure!(!stopped.is_empty(), "no such task is running; /tasks lists them");
        stopped.iter().for_each(|(_, token)| token.cancel());
        Ok(stopped.into_iter().map(|(id, _)| id).collect::<Vec<_>>().join(", "))
    }

    /// Enters a task that is about to run, if the caps allow. Returns its id and its cancel token.
    pub(super) fn admit(
        &self,
        role: &str,
        description: &str,
        session: &Arc<Session>,
    ) -> Result<(String, Cancel)> {
        self.cancel.check()?;
        let Background { max_concurrent, max_per_session, .. } = self.limits;
        let mut all = lock(&self.all);
        ensure!(
            all.len() < max_per_session,
            "this session has launched its {max_per_session} background tasks (background.max_per_session). \
             Do the rest yourself"
        );
        ensure!(
            all.iter().filter(|task| task.is_running()).count() < max_concurrent,
            "{max_concurrent} background tasks are running, the most at once (background.max_concurrent). \
             Wait for one or cancel one"
        );
        let record = TaskRecord {
            id: format!("bg_{}", short_id()),
            role: role.into(),
            description: text::one_line(&text::plain(description), 80),
            session: session.id().into(),
            status: TaskStatus::Running,
            output: String::new(),
            spend: Spend::default(),
            seconds: 0.0,
        };
        let (cancel, unsaved) = (self.cancel.child(), session.store().is_none().then(|| session.clone()));
        let (started, ended) = (Instant::now(), Cancel::new());
        all.push(Task {
            record: record.clone(),
            started,
            cancel: cancel.clone(),
            ended,
            told: false,
            unsaved,
        });
        drop(all);
        self.events.info(format!("{} started: {}", title(&record), record.description));
        let id = record.id.clone();
        self.session.append(&Entry::Task(record));
        Ok((id, cancel))
    }

    pub(super) fn time_limit(&self) -> Duration {
        Duration::try_from_secs_f64(self.limits.timeout_minutes * 60.0).unwrap_or(Duration::MAX)
    }

    pub(super) fn finish(&self, id: &str, status: TaskStatus, output: &str, spend: Spend) {
        let mut all = lock(&self.all);
        let Some(task) = all.iter_mut().find(|task| task.record.id == id) else { return };
        let (output, time) =
            (text::clip(output, MAX_RESULT_BYTES - 500).into_owned(), task.started.elapsed());
        task.record =
            TaskRecord { status, output, spend, seconds: time.as_secs_f64(), ..task.record.clone() };
        let (record, ended) = (task.record.clone(), task.ended.clone());
        let was_last = !all.iter().any(Task::is_running);
        // Saved under the lock, so that whoever sees the task ended can rely on its record.
        self.session.append(&Entry::Task(record.clone()));
        drop(all);
        let notice = format!("{} {} after {}", title(&record), status.name(), text::duration(time));
        match status {
            TaskStatus::Failed => {
                self.events.warn(format!("{notice}: {}", text::one_line(&record.output, 160)))
            }
            _ => self.events.info(format!("{notice}: {}", record.description)),
        }
        ended.cancel();
        if was_last && !self.cancel.is_cancelled() {
            self.events.emit(Event::Wake);
        }
    }

    /// The task as it stands, or once it has ended if there is a token to `wait` with.
    pub(super) fn read(&self, id: &str, wait: Option<&Cancel>) -> Result<TaskRecord> {
        if let Some(cancel) = wait {
            cancel.recv(self.with(id, |task| task.ended.clone())?.signal())?;
        }
        self.with(id, |task| {
            task.told |= !task.is_running();
            TaskRecord { seconds: task.seconds(), ..task.record.clone() }
        })
    }

    pub(super) fn cancel(&self, id: &str) -> Result<()> {
        self.with(id, |task| task.cancel.clone()).map(|token| token.cancel())
    }

    /// Visits the entries of the task's own session.
    pub(super) fn replay(&self, id: &str, visit: impl FnMut(Entry)) -> Result<()> {
        let (session, unsaved) = self.with(id, |task| (task.record.session.clone(), task.unsaved.clone()))?;
        match (unsaved, self.session.store()) {
            (Some(session), _) => session.replay(visit)?,
            (None, store) => store.context("its session was not kept")?.read(&session, visit)?,
        };
        Ok(())
    }

    pub(super) fn take_news(&self) -> Option<String> {
        let mut all = lock(&self.all);
        let untold = all.iter_mut().filter(|task| !task.is_running() && !task.told);
        let lines: Vec<_> = untold
            .map(|task| {
                task.told = true;
                task.line()
            })
            .collect();
        let headline = match all.iter().filter(|task| task.is_running()).count() {
            0 => "All background tasks have ended.".into(),
            running => format!("These background tasks have ended; still running: {running}."),
        };
        (!lines.is_empty())
            .then(|| format!("{headline} Read them with background_output.\n{}", lines.join("\n")))
    }

    pub(super) fn carry_over(&self) -> Option<String> {
        let any = !lock(&self.all).is_empty();
        any.then(|| format!("Background tasks:\n{}", self.list()))
    }

    /// A task that was running when its session was last open has ended with it.
    pub(super) fn restore(&self, record: &TaskRecord) {
        let mut record = record.clone();
        if record.status == TaskStatus::Running {
            record.status = TaskStatus::Cancelled;
            record.output = "myco exited before this task finished. Launch it again if it is needed.".into();
        }
        let ended = Cancel::new();
        ended.cancel();
        let mut all = lock(&self.all);
        all.retain(|task| task.record.id != record.id);
        all.push(Task {
            record,
            started: Instant::now(),
            cancel: ended.clone(),
            ended,
            told: true,
            unsaved: None,
        });
    }

    fn with<T>(&self, id: &str, look: impl FnOnce(&mut Task) -> T) -> Result<T> {
        let mut all = lock(&self.all);
        let task = all.iter_mut().find(|task| task.record.id == id.trim());
        task.map(look)
            .with_context(|| format!("this session has no task `{id}`; background_list shows its tasks"))
    }
}

impl Task {
    fn is_running(&self) -> bool {
        self.record.status == TaskStatus::Running
    }

    fn seconds(&self) -> f64 {
        if self.is_running() { self.started.elapsed().as_secs_f64() } else { self.record.seconds }
    }

    fn line(&self) -> String {
        let (record, time) = (&self.record, elapsed(self.seconds()));
        format!(
            "- {} {}, {time}: {}",
            title(record),
            record.status.name(),
            text::literal(&record.description)
        )
    }
}

pub fn elapsed(seconds: f64) -> String {
    text::duration(Duration::try_from_secs_f64(seconds).unwrap_or_default())
}

fn title(record: &TaskRecord) -> String {
    format!("{} ({})", record.id, record.role)
}
