//! What a session has yet to hear of its jobs: that one has ended, or has logged the line it was to be
//! watched for.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::any::AnyJob;
use super::owner::Owner;
use super::until::Lookout;
use super::{Jobs, scripted};
use crate::base::lock;
use crate::call::{AgentRef, Call, Effect};
use crate::tool::{Operation, Services};

const NEWS_PERIOD: Duration = Duration::from_millis(500);
/// Ends the id of news that is about a line. No job's id holds a colon.
const OF_A_LINE: &str = ":line";

/// Blocks until there is news for the calling session. The reply is empty when the session has no job left
/// to hear of.
#[derive(Serialize, Deserialize)]
pub struct AwaitNews {
    /// The news of the last reply. Only this settles it, since a reply can be lost with its link.
    #[serde(default)]
    pub heard: Vec<String>,
    /// Jobs to report even if a `job` call has told of their end: its reply never arrived.
    #[serde(default)]
    pub unheard: Vec<String>,
}

/// The same, but it does not wait. The reply is empty if there is no news now.
#[derive(Serialize, Deserialize)]
pub struct NewsSoFar(pub AwaitNews);

/// Says that a `wait` lost its link. If it told of the job's line, nobody heard that.
#[derive(Serialize, Deserialize)]
pub struct Retell {
    pub id: String,
    /// How long ago the wait began.
    pub within_ms: u64,
}

#[derive(Serialize, Deserialize)]
pub struct News {
    /// What `heard` takes. For a job's end it is the job's id.
    pub id: String,
    /// Who started the job.
    pub agent: AgentRef,
    pub text: String,
    /// One line for the user. An older host has none.
    #[serde(default)]
    pub headline: Option<String>,
}

impl Operation for AwaitNews {
    const METHOD: &str = "job/await_news";
    const EFFECT: Effect = Effect::Read;
    type Reply = Vec<News>;
}

impl Operation for NewsSoFar {
    const METHOD: &str = "job/news_so_far";
    const EFFECT: Effect = Effect::Read;
    type Reply = Vec<News>;
}

impl Operation for Retell {
    const METHOD: &str = "job/retell";
    const EFFECT: Effect = Effect::Record;
    type Reply = ();
}

/// By a job's id and start, since the id may be used again.
type Lookouts = HashMap<(String, Timestamp), Lookout>;

pub(super) fn install(services: &mut Services, jobs: &Arc<Jobs>) {
    let this = jobs.clone();
    services.add_operation(move |request: AwaitNews, call| this.await_news(&request, call));
    let this = jobs.clone();
    services.add_operation(move |NewsSoFar(request), call| {
        this.settle(&request.heard, call)?;
        this.news_of(&this.untold(&request.unheard, call)?, &mut Lookouts::new(), call)
    });
    let site = jobs.site.clone();
    services.add_operation(move |Retell { id, within_ms }, call| {
        let job = AnyJob::open(&site, &id, Owner::of_session(&call.turn.session))?;
        if job.line_told_since().is_some_and(|age| age <= Duration::from_millis(within_ms)) {
            job.set_line_told(false)?;
        }
        Ok(())
    });
}

impl Jobs {
    pub(super) fn untold(&self, unheard: &[String], call: &Call) -> Result<Vec<AnyJob>> {
        AnyJob::untold(&self.site, &call.turn.session, unheard)
    }

    fn await_news(&self, request: &AwaitNews, call: &Call) -> Result<Vec<News>> {
        self.settle(&request.heard, call)?;
        let mut lookouts = Lookouts::new();
        let mut pause = NEWS_PERIOD;
        loop {
            let untold = self.untold(&request.unheard, call)?;
            let news = self.news_of(&untold, &mut lookouts, call)?;
            if untold.is_empty() || !news.is_empty() {
                return Ok(news);
            }
            call.cancel.sleep(pause)?;
            if untold.iter().any(|job| matches!(job, AnyJob::Scripted(_))) {
                pause = (pause * 3 / 2).min(scripted::LONGEST_PAUSE);
            }
        }
    }

    fn settle(&self, heard: &[String], call: &Call) -> Result<()> {
        if heard.is_empty() {
            return Ok(());
        }
        for job in self.untold(&[], call)? {
            if heard.iter().any(|id| id == job.id()) && !job.is_running() {
                job.mark_told()?;
            }
            if heard.iter().any(|id| id.strip_suffix(OF_A_LINE) == Some(job.id())) {
                job.set_line_told(true)?;
            }
        }
        Ok(())
    }

    fn news_of(&self, untold: &[AnyJob], lookouts: &mut Lookouts, call: &Call) -> Result<Vec<News>> {
        let mut news = Vec::new();
        for job in untold {
            let id = job.id();
            let has_ended = !job.is_running();
            let mut matched = None;
            if let Some(pattern) = job.until().filter(|_| has_ended || job.line_told_since().is_none()) {
                let lookout = match lookouts.entry((id.into(), job.started())) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(Lookout::new(pattern)?),
                };
                if lookout.look(job, &call.cancel)? {
                    matched = Some(&*lookout);
                }
            }
            if lock(&self.watched).contains_key(id) {
                continue;
            }
            let (id, mut headline) = match matched.and_then(|lookout| lookout.found.as_ref()) {
                _ if has_ended => (id.to_owned(), format!("Job {id} has ended: {}", job.summary().state)),
                Some(line) => (format!("{id}{OF_A_LINE}"), format!("Job {id} logged: {line}")),
                None => continue,
            };
            let mut text = job.report(matched).text;
            self.site.secrets.mask(&mut text);
            self.site.secrets.mask(&mut headline);
            news.push(News { id, agent: job.agent().clone(), text, headline: Some(headline) });
        }
        Ok(news)
    }
}
