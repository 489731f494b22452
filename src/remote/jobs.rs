//! Hearing that a job has ended or logged its line, on whichever host and across lost links.

mod control;
mod detached;
mod from_shell;
mod waiting;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Sender, after, select};

pub(super) use self::detached::RunningCommand;
pub use self::from_shell::JobAction;
pub(super) use self::waiting::run_across_links;
use super::Switchboard;
use super::connection::session_on;
use super::controller::Host;
use super::session::SessionState;
use crate::base::{lock, text, threads};
use crate::call::{AgentRef, Call, LOCAL};
use crate::event::{Event, Events};
use crate::host::tools::job::{AwaitNews, List, News, NewsSoFar};
use crate::tool::MAX_RESULT_BYTES;

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// How long a resumed session's first message waits for the hosts to say what became of its jobs.
const FIRST_LOOK_PATIENCE: Duration = Duration::from_secs(5);

/// Waits on one host for the ends of a session's jobs.
struct JobWatcher {
    host: Arc<Host>,
    session: Arc<SessionState>,
    events: Events,
    call: Call,
}

impl Switchboard {
    /// Takes up the watch that an earlier run of the session kept, and waits a moment for what has happened
    /// since, so that the agent does not answer from old knowledge.
    pub fn resume_job_watch(&self, call: &Call) {
        let session = self.session(call);
        let mut awaited = session.visit_log.look(|visits| visits.awaited.clone()).unwrap_or_default();
        awaited.retain(|host| !lock(&session.watched).contains_key(host));
        // Most sessions await nothing, and need not have the ssh config read for it.
        if awaited.is_empty() {
            return;
        }
        self.unlock(awaited.iter(), call);
        let (looking, all_have_looked) = crossbeam_channel::bounded(0);
        for host in self.hosts_including(&awaited).iter().filter(|host| awaited.contains(&host.name)) {
            self.start_watcher(host, Some(looking.clone()), call);
        }
        drop(looking);
        select! {
            recv(all_have_looked) -> _ => {}
            recv(call.cancel.signal()) -> _ => {}
            recv(after(FIRST_LOOK_PATIENCE)) -> _ => {}
        }
    }

    pub(super) fn note_job_call(&self, host: &Host, id: &str, is_unanswered: bool, call: &Call) {
        let job = (host.name.clone(), id.to_owned());
        self.record(call, |visits| {
            if is_unanswered {
                visits.unanswered.insert(job);
            } else {
                visits.unanswered.remove(&job);
            }
        });
    }

    /// Keeps one thread waiting on `host` for as long as the session has a job running there.
    pub(super) fn watch_jobs(&self, host: &Arc<Host>, call: &Call) {
        if host.name != LOCAL {
            self.record(call, |visits| {
                visits.jobs.insert(host.name.clone());
            });
        }
        note_running_jobs(host, &self.session(call), call);
        self.start_watcher(host, None, call);
    }

    /// `looking` is dropped once the host has given the news so far, or has failed to.
    fn start_watcher(&self, host: &Arc<Host>, looking: Option<Sender<()>>, call: &Call) {
        let session = self.session(call);
        let is_watched = lock(&session.watched).insert(host.name.clone(), true).is_some();
        if is_watched {
            return;
        }
        self.record(call, |visits| {
            visits.awaited.insert(host.name.clone());
        });
        let call = Call { cancel: session.over.clone(), passes: Vec::new(), ..call.quiet() };
        let watcher = JobWatcher { host: host.clone(), session, events: self.events.clone(), call };
        if let Err(error) = threads::start("job watcher", move || watcher.run(looking)) {
            self.warn_once(format!("The end of a job may go unnoticed: {error}"));
        }
    }

    pub(super) fn take_job_news(&self, agent: &AgentRef) -> Vec<String> {
        if !agent.is_main() {
            return Vec::new();
        }
        let mut current = lock(&self.session);
        // The next session has begun, and has made no call yet.
        if let Some(old) = current.take_if(|session| session.id != agent.id) {
            old.over.cancel();
        }
        let news = current.as_ref().map(|session| std::mem::take(&mut *lock(&session.news)));
        shortened(news.unwrap_or_default())
    }

    /// The hosts that are not off. A container is known only once it has been named, which an
    /// earlier run of the session may have done.
    fn hosts_including(&self, names: &BTreeSet<String>) -> Vec<Arc<Host>> {
        for name in names {
            // A host that has left the config can no longer be asked.
            let _ = self.hosts.find(Some(name));
        }
        self.hosts.offered()
    }
}

/// A fleet's jobs may all end together. Past the size of one result only first lines are given, and past
/// twice that only a count.
fn shortened(news: Vec<String>) -> Vec<String> {
    let total = news.len();
    let mut bytes = 0;
    let mut kept = Vec::new();
    for mut item in news {
        if bytes > 2 * MAX_RESULT_BYTES {
            let count = text::count(total - kept.len(), "more job");
            kept.push(format!("There is news of {count}. Ask their hosts with `job`."));
            break;
        }
        if bytes > MAX_RESULT_BYTES {
            item.truncate(item.find('\n').unwrap_or(item.len()));
        }
        bytes += item.len();
        kept.push(item);
    }
    kept
}

/// Brings the footer's count up to date, if there is a user to see it and the host is attached.
fn note_running_jobs(host: &Host, session: &SessionState, call: &Call) {
    let Some(link) = host.attached().filter(|_| call.attended) else { return };
    let Ok(mut jobs) = link.perform(&List {}, call) else { return };
    let own = if host.name == LOCAL { session.id.clone() } else { session_on(&host.name, &session.id) };
    jobs.retain(|job| job.running && job.session.as_ref().is_none_or(|owner| *owner == own));
    lock(&session.running_jobs).insert(host.name.clone(), jobs);
}

impl JobWatcher {
    fn run(&self, looking: Option<Sender<()>>) {
        let name = &self.host.name;
        let mut retry = FIRST_RETRY;
        let mut heard = if looking.is_some() { self.look_once() } else { Vec::new() };
        drop(looking);
        loop {
            lock(&self.session.watched).insert(name.clone(), false);
            let request = AwaitNews { heard: heard.clone(), unheard: self.unanswered_jobs() };
            let link = self.host.attach(&self.call.cancel);
            note_running_jobs(&self.host, &self.session, &self.call);
            let Ok(reports) = link.and_then(|link| link.perform(&request, &self.call)) else {
                // Asking again is safe, and a job may well outlast a night without network.
                if self.call.cancel.sleep(retry).is_err() {
                    return;
                }
                retry = (retry * 2).min(LONGEST_RETRY);
                continue;
            };
            retry = FIRST_RETRY;
            heard = reports.iter().map(|report| report.id.clone()).collect();
            if !reports.is_empty() {
                self.announce(reports, &request.unheard);
            } else if self.retire() {
                return;
            }
        }
    }

    /// Announces the news that there is already, and returns what was heard. After a failure, as with an
    /// older host, the watch brings it a little later.
    fn look_once(&self) -> Vec<String> {
        let request = NewsSoFar(AwaitNews { heard: Vec::new(), unheard: self.unanswered_jobs() });
        let link = self.host.attach(&self.call.cancel);
        let reports = link.and_then(|link| link.perform(&request, &self.call)).unwrap_or_default();
        let heard = reports.iter().map(|report| report.id.clone()).collect();
        if !reports.is_empty() {
            self.announce(reports, &request.0.unheard);
        }
        heard
    }

    fn unanswered_jobs(&self) -> Vec<String> {
        let unanswered = self.session.visit_log.look(|visits| visits.unanswered.clone()).unwrap_or_default();
        unanswered.into_iter().filter(|(host, _)| *host == self.host.name).map(|(_, id)| id).collect()
    }

    /// `unheard` are the jobs that were asked about because a call about them had got no reply.
    fn announce(&self, mut reports: Vec<News>, unheard: &[String]) {
        let name = &self.host.name;
        let _ = self.session.visit_log.update(|visits| {
            reports.retain(|report| {
                // If a later call about such a job was answered, that has told the agent already.
                let is_still_unanswered = visits.unanswered.remove(&(name.clone(), report.id.clone()));
                is_still_unanswered || !unheard.contains(&report.id)
            });
        });
        note_running_jobs(&self.host, &self.session, &self.call);
        for report in &reports {
            let headline = report.headline.clone().unwrap_or_else(|| format!("Job {} has ended", report.id));
            self.events.info(format!("{name}: {}", text::one_line(&text::plain(&headline), 300)));
        }
        lock(&self.session.news).extend(reports.iter().map(|report| format!("On {name}: {}", report.text)));
        self.events.emit(Event::Wake);
    }

    /// Ends the watch, unless a job may have started since the host was last asked.
    fn retire(&self) -> bool {
        let name = &self.host.name;
        let mut watched = lock(&self.session.watched);
        if watched.get(name) != Some(&false) {
            return false;
        }
        watched.remove(name);
        lock(&self.session.running_jobs).remove(name);
        // If this is not saved, a resumed session asks once more.
        let _ = self.session.visit_log.update(|visits| {
            visits.awaited.remove(name);
        });
        true
    }
}
