//! A job of either kind, so that listing, waiting, killing and waking are written once.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::owner::Owner;
use super::scripted::ScriptedJob;
use super::store::{self, Job};
use super::until::Lookout;
use super::{Summary, log};
use crate::base::{Site, text};
use crate::call::{AgentRef, Confinement};
use crate::host::tools::capture;
use crate::tool::ToolOutput;

const REPORT_LINES: usize = 60;

pub enum AnyJob {
    Supervised(Job),
    Scripted(ScriptedJob),
}

impl AnyJob {
    /// The jobs of `owner`, and those that were started on the same machine by another name. Newest first.
    pub fn all(site: &Arc<Site>, owner: Owner) -> Result<Vec<Self>> {
        let mut jobs = Self::gather(site, owner, None)?;
        jobs.retain(|job| job.is_seen_by(owner));
        Ok(jobs)
    }

    /// The jobs of `session` whose end has not been told, and those whose telling went `unheard`.
    pub fn untold(site: &Arc<Site>, session: &str, unheard: &[String]) -> Result<Vec<Self>> {
        let mut jobs = Self::gather(site, Owner::of_session(session), Some(unheard))?;
        jobs.retain(|job| job.session() == session);
        jobs.retain(|job| !job.was_told() || unheard.iter().any(|id| id == job.id()));
        Ok(jobs)
    }

    pub fn open(site: &Arc<Site>, id: &str, owner: Owner) -> Result<Self> {
        let found = Self::find(site, id, owner)?;
        found.with_context(|| format!("this host has no job {id}; `list` shows those it has"))
    }

    /// An id may have been used for several jobs. It then means the owner's, and of those the one that
    /// runs, or else the newer.
    pub fn find(site: &Arc<Site>, id: &str, owner: Owner) -> Result<Option<Self>> {
        store::check_id(id)?;
        let mut jobs = Vec::new();
        if site.plain_sh().is_none() {
            jobs.extend(Job::with_id(site, id)?.into_iter().map(Self::Supervised));
        }
        jobs.extend(ScriptedJob::find(site, id, owner)?.map(Self::Scripted));
        jobs.retain(|job| job.is_seen_by(owner));
        Ok(jobs.into_iter().max_by_key(|job| (job.owner() == owner, job.is_running(), job.started())))
    }

    pub fn owner(&self) -> Owner<'_> {
        Owner::of_session(self.session())
    }

    /// The pattern that it was started with.
    pub fn until(&self) -> Option<&str> {
        match self {
            Self::Supervised(job) => job.record.until.as_deref(),
            Self::Scripted(job) => job.record.until.as_deref(),
        }
    }

    /// How long ago its session was told of the line that matches [`AnyJob::until`], if it was.
    pub fn line_told_since(&self) -> Option<Duration> {
        match self {
            Self::Supervised(job) => job.line_told_since(),
            Self::Scripted(job) => job.line_told_since,
        }
    }

    pub fn set_line_told(&self, is_told: bool) -> Result<()> {
        match self {
            Self::Supervised(job) => Ok(job.set_line_told(is_told)?),
            Self::Scripted(job) => job.set_line_told(is_told),
        }
    }

    /// Whether it runs on after a kill, in processes that this user may not end.
    pub fn has_survivors(&self) -> bool {
        matches!(self, Self::Supervised(job) if job.survivors().is_some() && job.is_running())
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

    /// Brings [`AnyJob::is_running`] and the log's tail up to date, unless that was done too lately.
    /// Says whether it has.
    pub fn refresh(&mut self) -> Result<bool> {
        match self {
            // It is read from the disk at each question.
            Self::Supervised(_) => Ok(true),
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

    /// The job's state, where its log is, what `lookout` found there, and the log's last lines.
    pub fn report(&self, lookout: Option<&Lookout>) -> ToolOutput {
        let Summary { id, state, elapsed, exit_code, .. } = self.summary();
        let (tail, is_cut) = self.tail();
        let whole_lines = if is_cut { capture::from_line_start(&tail) } else { &tail };
        let output = capture::readable(whole_lines);
        let shown = text::last_lines(&output, REPORT_LINES);
        let gap = if is_cut || shown.len() < output.len() { "[…]\n" } else { "" };
        let location = match self {
            Self::Supervised(job) => log::location(&job.dir),
            Self::Scripted(job) => job.log_path().display().to_string(),
        };
        let particulars = format!(", {elapsed}. Log: {location}");
        let line = lookout.map(Lookout::describe).unwrap_or_default();
        let text = format!("Job {id}: {state}{particulars}\n{line}{gap}{shown}");
        ToolOutput { exit_code, particulars: Some(particulars), ..text.into() }
    }

    fn is_seen_by(&self, owner: Owner) -> bool {
        let is_from_here = match self {
            Self::Supervised(job) => job.is_on_this_machine(),
            Self::Scripted(job) => !job.is_on_another_machine,
        };
        is_from_here || self.owner() == owner
    }

    fn gather(site: &Arc<Site>, owner: Owner, only_untold: Option<&[String]>) -> Result<Vec<Self>> {
        let mut jobs: Vec<_> = ScriptedJob::all(site, only_untold)?.into_iter().map(Self::Scripted).collect();
        if site.plain_sh().is_none() {
            // Every node of a cluster asks for its news twice a second, and must not read all the others'.
            let is_wanted = |dir: &Path| only_untold.is_none() || owner.may_have(dir);
            jobs.extend(Job::all(site, is_wanted).into_iter().map(Self::Supervised));
        }
        jobs.sort_by_key(|job| std::cmp::Reverse(job.started()));
        Ok(jobs)
    }

    pub fn session(&self) -> &str {
        match self {
            Self::Supervised(job) => &job.record.session,
            Self::Scripted(job) => &job.record.session,
        }
    }

    pub fn started(&self) -> Timestamp {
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
