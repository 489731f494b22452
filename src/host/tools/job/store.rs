//! A job on disk, in a folder of `~/.myco/jobs/`. It is running while its supervisor holds the lock there,
//! so no process id is ever trusted. A network home may have no locks, or only such as one machine sees.
//! There it is running for as long as its supervisor keeps giving signs of life.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Summary;
use super::owner::{self, Owner};
use crate::base::{Site, files, short_id, text, this_machine};
use crate::call::{AgentRef, Confinement};
use crate::host::retention::{self, Limits};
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
/// The first line that matched the job's `until`.
const LINE: &str = "line";
/// Its presence says that an agent has been told of that line.
const LINE_TOLD: &str = "line-told";
/// Says which processes a kill could not end.
const SURVIVORS: &str = "survivors";
/// Its time is that of the supervisor's last sign of life.
const ALIVE: &str = "alive";
/// A machine may see another's change to a network file a minute late.
const MAX_SILENCE: Duration = Duration::from_secs(120);
const MAX_NOTE_BYTES: u64 = 64 << 10;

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
    /// The pattern of the line that its session is to hear of.
    #[serde(default)]
    pub until: Option<String>,
    /// Where it runs. The first release does not say.
    #[serde(default)]
    pub machine: Option<String>,
    /// The file system gave its supervisor no lock.
    #[serde(default)]
    pub lacks_lock: bool,
}

#[derive(Serialize, Deserialize)]
struct End {
    version: u32,
    exit_code: i32,
    killed: bool,
    ended: Timestamp,
}

#[derive(PartialEq)]
enum Lock {
    Held,
    Free,
    Unknown,
}

impl Job {
    /// Makes the job's folder, and returns its lock for the supervisor to hold. The owner's ended job with
    /// the same id is renamed, so that its log is not lost.
    pub fn create(site: &Site, id: &str, mut record: Record) -> Result<(Self, File)> {
        check_id(id)?;
        let root = root(site);
        let session = record.session.clone();
        let owner = Owner::of_session(&session);
        let taken = || format!("job {id} is still running; wait for it, kill it, or choose another job_id");
        make_room(site, owner)?;
        for name in [id.to_owned(), owner.tagged(id)] {
            let dir = root.join(name);
            let is_replaced = match Self::load(dir.clone()) {
                Ok(Some(job)) if job.owner() == owner => !job.is_running(),
                Ok(_) => false,
                Err(_) => lock_state(&dir) == Lock::Free,
            };
            if is_replaced {
                // The id is cut so that it stays within 64 bytes with its suffix.
                fs::rename(&dir, root.join(format!("{}.{}", text::head(id, 55), short_id())))?;
            }
        }

        let cannot_write = || format!("cannot write to {}", root.display());
        files::create_private_dir(&root).with_context(cannot_write)?;
        // Making a folder succeeds for only one of the hosts that try at the same moment.
        let mut dir = root.join(id);
        if fs::DirBuilder::new().mode(0o700).create(&dir).is_err() {
            dir = root.join(owner.tagged(id));
            ensure!(!dir.join(RECORD).exists(), taken());
        }
        let lock = files::append_private(&dir.join(LOCK)).with_context(cannot_write)?;
        record.lacks_lock = lock.try_lock().is_err();
        files::write_private(&dir.join(RECORD), &serde_json::to_vec_pretty(&record)?)?;
        Ok((Self { id: id.into(), dir, record }, lock))
    }

    /// Whoever they belong to.
    pub fn with_id(site: &Site, id: &str) -> Result<Vec<Self>> {
        let mut jobs = Vec::new();
        for dir in retention::list(&root(site)).into_iter().filter(|dir| id_of(dir) == id) {
            jobs.extend(Self::load(dir)?);
        }
        Ok(jobs)
    }

    pub fn load(dir: PathBuf) -> Result<Option<Self>> {
        let record = retention::read_record(&dir.join(RECORD), VERSION)?;
        Ok(record.map(|record| Self { id: id_of(&dir), dir, record }))
    }

    /// The jobs in the wanted folders, as far as their records can be read.
    pub fn all(site: &Site, is_wanted: impl Fn(&Path) -> bool) -> Vec<Self> {
        let dirs = retention::list(&root(site)).into_iter().filter(|dir| is_wanted(dir));
        dirs.filter_map(|dir| Self::load(dir).ok()?).collect()
    }

    pub fn is_on_this_machine(&self) -> bool {
        self.record.machine.as_ref().is_none_or(|machine| *machine == this_machine())
    }

    pub fn is_running(&self) -> bool {
        match lock_state(&self.dir) {
            Lock::Held => true,
            Lock::Free if !self.record.lacks_lock && self.is_on_this_machine() => false,
            Lock::Free | Lock::Unknown => {
                let silence = age_of(&self.dir.join(ALIVE)).or_else(|| age_of(&self.dir.join(RECORD)));
                !self.dir.join(END).exists() && silence.is_some_and(|silence| silence < MAX_SILENCE)
            }
        }
    }

    /// Without it the job merely looks lost to those who cannot see its lock.
    pub fn give_sign_of_life(&self) {
        let _ =
            files::append_private(&self.dir.join(ALIVE)).and_then(|it| it.set_modified(SystemTime::now()));
    }

    pub fn note_matched_line(&self, line: &str) -> Result<()> {
        files::write_private(&self.dir.join(LINE), line.as_bytes())
    }

    pub fn matched_line(&self) -> Option<String> {
        files::read_text(&self.dir.join(LINE), MAX_NOTE_BYTES).ok()?
    }

    pub fn line_told_since(&self) -> Option<Duration> {
        age_of(&self.dir.join(LINE_TOLD))
    }

    pub fn set_line_told(&self, is_told: bool) -> std::io::Result<()> {
        let mark = self.dir.join(LINE_TOLD);
        if is_told { File::create(mark).map(drop) } else { fs::remove_file(mark) }
    }

    pub fn note_survivors(&self, words: &str) -> Result<()> {
        files::write_private(&self.dir.join(SURVIVORS), words.as_bytes())
    }

    pub fn survivors(&self) -> Option<String> {
        files::read_text(&self.dir.join(SURVIVORS), MAX_NOTE_BYTES).ok()?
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
        let end = retention::read_record::<End>(&self.dir.join(END), VERSION).ok().flatten();
        let (state, elapsed) = match &end {
            _ if running => {
                let survivors = |words| format!("still running ({words})");
                (self.survivors().map_or("running".into(), survivors), self.time_until(Timestamp::now()))
            }
            Some(end) if end.killed => ("killed".into(), self.time_until(end.ended)),
            Some(end) => (shell::ending(end.exit_code), self.time_until(end.ended)),
            None => ("lost (a restart, a full disk, or its supervisor was killed)".into(), "unknown".into()),
        };
        Summary {
            id: self.id.clone(),
            state,
            running,
            command: self.record.command.clone(),
            elapsed,
            session: Some(self.record.session.clone()),
            exit_code: (!running).then(|| end.map_or(1, |end| end.exit_code)),
        }
    }

    fn owner(&self) -> Owner<'_> {
        Owner::of_session(&self.record.session)
    }

    /// How long the job had run at `moment`.
    fn time_until(&self, moment: Timestamp) -> String {
        text::duration(moment.duration_since(self.record.started).unsigned_abs())
    }
}

fn root(site: &Site) -> PathBuf {
    site.state_dir().join("jobs")
}

fn id_of(dir: &Path) -> String {
    owner::id_in(&dir.file_name().unwrap_or_default().to_string_lossy()).into()
}

/// Fails if `owner` may start no more jobs, and clears away old ones. The limits are each host's own, so
/// another's job goes only by its age.
fn make_room(site: &Site, owner: Owner) -> Result<()> {
    let mut running = 0;
    let mut own_ended = Vec::new();
    let mut others_ended = Vec::new();
    for dir in retention::list(&root(site)) {
        let (is_own, is_running) = match Job::load(dir.clone()) {
            Ok(Some(job)) => (job.owner() == owner, job.is_running()),
            _ => (false, lock_state(&dir) != Lock::Free),
        };
        match (is_own, is_running) {
            (true, true) => running += 1,
            (true, false) => own_ended.push(dir),
            (false, false) => others_ended.push(dir),
            (false, true) => {}
        }
    }
    ensure!(running < MAX_RUNNING, "{MAX_RUNNING} jobs are running on this host; wait for one or kill one");
    retention::prune(own_ended, &ENDED);
    retention::prune(others_ended, &Limits { items: usize::MAX, bytes: u64::MAX, ..ENDED });
    Ok(())
}

/// `None` if there is no such file. One from the future, by another machine's clock, is new.
fn age_of(file: &Path) -> Option<Duration> {
    // Opening it, unlike only asking for its time, makes a network file system look again.
    let modified = File::open(file).ok()?.metadata().ok()?.modified().ok()?;
    Some(modified.elapsed().unwrap_or_default())
}

pub fn check_id(id: &str) -> Result<()> {
    ensure!(
        retention::is_plain_name(id),
        "a job_id is up to 64 letters, digits, dashes, underscores and inner dots"
    );
    Ok(())
}

fn lock_state(dir: &Path) -> Lock {
    match File::open(dir.join(LOCK)).map(|lock| lock.try_lock_shared()) {
        Ok(Ok(())) => Lock::Free,
        Ok(Err(TryLockError::WouldBlock)) => Lock::Held,
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Lock::Free,
        Ok(Err(TryLockError::Error(_))) | Err(_) => Lock::Unknown,
    }
}
