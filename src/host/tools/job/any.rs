//! A job of either kind, so that listing, waiting, killing and waking are written once.

use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::scripted::ScriptedJob;
use super::store::{self, Job};
use super::{Summary, log};
use crate::base::{Site, text};
use crate::call::{AgentRef, Confinement};
use crate::host::tools::capture;

const REPORT_LINES: usize = 60;

pub enum AnyJob {
    Supervised(Job),
    Scripted(ScriptedJob),
}

impl AnyJob {
    /// Newest first.
    pub fn all(site: &Arc<Site>) -> Result<Vec<Self>> {
        Self::gather(site, None)
    }

    /// The jobs of `session` whose end has not been told, and those whose telling went `unheard`.
    pub fn untold(site: &Arc<Site>, session: &str, unheard: &[String]) -> Result<Vec<Self>> {
        let mut jobs = Self::gather(site, Some(unheard))?;
        jobs.retain(|job| job.session() == session);
        jobs.retain(|job| !job.was_told() || unheard.iter().any(|id| id == job.id()));
        Ok(jobs)
    }

    pub fn open(site: &Arc<Site>, id: &str) -> Result<Self> {
        Self::find(site, id)?.with_context(|| format!("this host has no job {id}; `list` shows those it has"))
    }

    /// An id may have been used for a job of each kind. It then means the one that runs, or else the
    /// newer.
    pub fn find(site: &Arc<Site>, id: &str) -> Result<Option<Self>> {
        store::check_id(id)?;
        let mut jobs = Vec::new();
        if site.plain_sh().is_none() {
            jobs.extend(Job::find(site, id)?.map(Self::Supervised));
        }
        jobs.extend(ScriptedJob::open(site, id)?.map(Self::Scripted));
        Ok(jobs.into_iter().max_by_key(|job| (job.is_running(), job.started())))
    }

    pub fn id(&self) -> &str {
        match self {
            Self::Supervised(job) => &job.id,
            Self::Scripted(job) => &job.id,
        }
    }

    /// Who started it.
    pub fn agent(&self) -> &AgentRef {
        match self {
            Self::Supervised(job) => &job.record.agent,
            Self::Scripted(job) => &job.record.agent,
        }
    }

    pub fn confinement(&self) -> Confinement {
        match self {
            Self::Supervised(job) => job.record.confinement,
            Self::Scripted(_) => Confinement::NONE,
        }
    }

    /// Brings [`AnyJob::is_running`] and the log's tail up to date.
    pub fn refresh(&mut self) -> Result<()> {
        match self {
            // It is read from the disk at each question.
            Self::Supervised(_) => Ok(()),
            Self::Scripted(job) => job.refresh(),
        }
    }

    pub fn is_running(&self) -> bool {
        match self {
            Self::Supervised(job) => job.is_running(),
            Self::Scripted(job) => job.is_running(),
        }
    }

    pub fn ask_to_stop(&self) -> Result<()> {
        match self {
            Self::Supervised(job) => job.ask_to_stop(),
            Self::Scripted(job) => job.ask_to_stop(),
        }
    }

    pub fn mark_told(&self) -> Result<()> {
        match self {
            Self::Supervised(job) => Ok(job.mark_told()?),
            Self::Scripted(job) => job.mark_told(),
        }
    }

    pub fn summary(&self) -> Summary {
        match self {
            Self::Supervised(job) => job.summary(),
            Self::Scripted(job) => job.summary(),
        }
    }

    /// The newest output, and whether there was more before it.
    pub fn tail(&self) -> (Vec<u8>, bool) {
        match self {
            Self::Supervised(job) => log::tail(&job.dir),
            Self::Scripted(job) => job.tail(),
        }
    }

    /// The job's state, where its log is, and the log's last lines.
    pub fn report(&self) -> String {
        let Summary { id, state, elapsed, .. } = self.summary();
        let (tail, is_cut) = self.tail();
        let whole_lines = if is_cut { capture::from_line_start(&tail) } else { &tail };
        let output = capture::readable(whole_lines);
        let shown = text::last_lines(&output, REPORT_LINES);
        let gap = if is_cut || shown.len() < output.len() { "[…]\n" } else { "" };
        let location = match self {
            Self::Supervised(job) => log::location(&job.dir),
            Self::Scripted(job) => job.log_path().display().to_string(),
        };
        format!("Job {id}: {state}, {elapsed}. Log: {location}\n{gap}{shown}")
    }

    fn gather(site: &Arc<Site>, only_untold: Option<&[String]>) -> Result<Vec<Self>> {
        let mut jobs: Vec<_> = ScriptedJob::all(site, only_untold)?.into_iter().map(Self::Scripted).collect();
        if site.plain_sh().is_none() {
            jobs.extend(Job::all(site).into_iter().map(Self::Supervised));
        }
        jobs.sort_by_key(|job| std::cmp::Reverse(job.started()));
        Ok(jobs)
    }

    fn session(&self) -> &str {
        match self {
            Self::Supervised(job) => &job.record.session,
            Self::Scripted(job) => &job.record.session,
        }
    }

    fn started(&self) -> Timestamp {
        match self {
            Self::Supervised(job) => job.record.started,
            Self::Scripted(job) => job.started,
        }
    }

    fn was_told(&self) -> bool {
        match self {
            Self::Supervised(job) => job.was_told(),
            Self::Scripted(job) => job.was_told,
        }
    }
}
