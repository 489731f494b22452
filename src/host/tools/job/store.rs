//! A job on disk, in `~/.myco/jobs/ID/`. It is running while its supervisor holds the lock there, so
//! no process id is ever trusted, and machines that share a home directory see the same thing.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Summary;
use crate::base::{Site, files, short_id, text};
use crate::call::{AgentRef, Confinement};
use crate::host::shelf::{self, Limits};
use crate::host::tools::shell;

pub const VERSION: u32 = 1;
const MAX_RUNNING: usize = 64;
const ENDED: Limits = Limits { items: 100, bytes: 256 << 20, age: Duration::from_secs(30 * 24 * 3600) };

const RECORD: &str = "job.json";
const END: &str = "end.json";
const LOCK: &str = "lock";
/// Its presence asks the supervisor to stop the job.
const STOP: &str = "stop";
/// Its presence says that an agent has been told how the job ended.
const TOLD: &str = "told";

pub struct Job {
    pub id: String,
    pub dir: PathBuf,
    pub record: Record,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub command: String,
    pub cwd: PathBuf,
    pub confinement: Confinement,
    /// What `workspace` confinement may write below.
    pub workspace: PathBuf,
    /// The folders that the user has added to it.
    #[serde(default)]
    pub writable: Vec<PathBuf>,
    /// What it must keep from being rewritten.
    #[serde(default)]
    pub settings_files: Vec<PathBuf>,
    pub session: Arc<str>,
    pub agent: AgentRef,
    pub started: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct End {
    version: u32,
    exit_code: i32,
    killed: bool,
    ended: Timestamp,
}

impl Job {
    /// Makes the job's folder, and returns its lock for the supervisor to hold. An ended job with the
    /// same id is renamed, so that its log is not lost.
    pub fn create(site: &Site, id: &str, record: Record) -> Result<(Self, File)> {
        let dir = dir_of(site, id)?;
        let (running, ended): (Vec<_>, Vec<_>) =
            shelf::list(&root(site)).into_iter().partition(|dir| is_locked(dir));
        let taken = || format!("job {id} is still running; wait for it, kill it, or choose another job_id");
        ensure!(!running.contains(&dir), taken());
        ensure!(
            running.len() < MAX_RUNNING,
            "{MAX_RUNNING} jobs are running on this host; wait for one or kill one"
        );
        shelf::prune(ended, &ENDED);
        if dir.exists() {
            // The id is cut so that it stays within 64 bytes with its suffix.
            let new_id = format!("{}.{}", text::head(id, 55), short_id());
            fs::rename(&dir, dir_of(site, &new_id)?)?;
        }
        let lock = files::append_private(&dir.join(LOCK))
            .with_context(|| format!("cannot write to {}", dir.display()))?;
        lock.try_lock().with_context(taken)?;
        files::write_private(&dir.join(RECORD), &serde_json::to_vec_pretty(&record)?)?;
        Ok((Self { id: id.into(), dir, record }, lock))
    }

    pub fn find(site: &Site, id: &str) -> Result<Option<Self>> {
        Self::load(dir_of(site, id)?)
    }

    pub fn load(dir: PathBuf) -> Result<Option<Self>> {
        let id = dir.file_name().unwrap_or_default().to_string_lossy().into();
        let record = shelf::read_record(&dir.join(RECORD), VERSION)?;
        Ok(record.map(|record| Self { id, dir, record }))
    }

    /// Every job whose record can be read, newest first.
    pub fn all(site: &Site) -> Vec<Self> {
        let mut jobs = Vec::new();
        for dir in shelf::list(&root(site)) {
            if let Ok(Some(job)) = Self::load(dir) {
                jobs.push(job);
            }
        }
        jobs.sort_by_key(|job| std::cmp::Reverse(job.record.started));
        jobs
    }

    pub fn is_running(&self) -> bool {
        is_locked(&self.dir)
    }

    pub fn ask_to_stop(&self) -> Result<()> {
        files::append_private(&self.dir.join(STOP)).context("cannot ask the job to stop")?;
        Ok(())
    }

    pub fn is_asked_to_stop(&self) -> bool {
        self.dir.join(STOP).exists()
    }

    pub fn mark_told(&self) -> std::io::Result<()> {
        File::create(self.dir.join(TOLD))?;
        Ok(())
    }

    pub fn was_told(&self) -> bool {
        self.dir.join(TOLD).exists()
    }

    pub fn record_end(&self, exit_code: i32, killed: bool) -> Result<()> {
        let end = End { version: VERSION, exit_code, killed, ended: Timestamp::now() };
        files::write_private(&self.dir.join(END), &serde_json::to_vec(&end)?)
    }

    pub fn summary(&self) -> Summary {
        let running = self.is_running();
        let (state, elapsed) = if running {
            ("running".into(), self.time_until(Timestamp::now()))
        } else {
            match shelf::read_record::<End>(&self.dir.join(END), VERSION) {
                Ok(Some(end)) if end.killed => ("killed".into(), self.time_until(end.ended)),
                Ok(Some(end)) => (shell::ending(end.exit_code), self.time_until(end.ended)),
                _ => ("lost (a restart, a full disk, or its supervisor was killed)".into(), "unknown".into()),
            }
        };
        Summary {
            id: self.id.clone(),
            state,
            running,
            command: self.record.command.clone(),
            elapsed,
            session: Some(self.record.session.clone()),
        }
    }

    /// How long the job had run at `moment`.
    fn time_until(&self, moment: Timestamp) -> String {
        text::duration(moment.duration_since(self.record.started).unsigned_abs())
    }
}

fn root(site: &Site) -> PathBuf {
    site.state_dir().join("jobs")
}

fn dir_of(site: &Site, id: &str) -> Result<PathBuf> {
    check_id(id)?;
    Ok(root(site).join(id))
}

pub fn check_id(id: &str) -> Result<()> {
    ensure!(
        shelf::is_plain_name(id),
        "a job_id is up to 64 letters, digits, dashes, underscores and inner dots"
    );
    Ok(())
}

/// Whether a supervisor holds the job's lock. If that cannot be found out the job counts as running,
/// so that it is not cleared away.
fn is_locked(dir: &Path) -> bool {
    match File::open(dir.join(LOCK)) {
        Ok(lock) => matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)),
        Err(error) => !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory),
    }
}
