//! Hearing that a job has ended, on whichever host and across lost links.

mod control;
mod detached;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

pub(super) use self::detached::RunningCommand;
use super::Harness;
use super::controller::Host;
use super::session::Session;
use crate::base::lock;
use crate::call::{AgentRef, Call, LOCAL};
use crate::event::{Event, Events};
use crate::host::tools::job::{AwaitNews, List, News};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

/// Waits on one host for the ends of a session's jobs.
struct JobWatcher {
    host: Arc<Host>,
    session: Arc<Session>,
    events: Events,
    call: Call,
}

impl Harness {
    /// Takes up the watch that an earlier run of the session kept.
    pub fn resume_job_watch(&self, call: &Call) {
        let awaited = self.session(call).ledger.read().unwrap_or_default().awaited;
        // Most sessions await nothing, and need not have the ssh config read for it.
        if awaited.is_empty() {
            return;
        }
        for host in self.hosts_including(&awaited) {
            if awaited.contains(&host.name) {
                self.watch_jobs(&host, call);
            }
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
        let session = self.session(call);
        note_running_jobs(host, &session, call);
        let is_watched = lock(&session.watched).insert(host.name.clone(), true).is_some();
        if is_watched {
            return;
        }
        self.record(call, |visits| {
            visits.awaited.insert(host.name.clone());
        });
        let call = Call { cancel: session.over.clone(), ..call.quiet() };
        let watcher = JobWatcher { host: host.clone(), session, events: self.events.clone(), call };
        if let Err(error) =
            std::thread::Builder::new().name("job watcher".into()).spawn(move || watcher.run())
        {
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
        current.as_ref().map(|session| std::mem::take(&mut *lock(&session.news))).unwrap_or_default()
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

/// Brings the footer's count up to date, if there is a user to see it and the host is attached.
fn note_running_jobs(host: &Host, session: &Session, call: &Call) {
    let Some(link) = host.attached().filter(|_| call.attended) else { return };
    let Ok(mut jobs) = link.perform(&List {}, call) else { return };
    jobs.retain(|job| job.running && job.session.as_ref().is_none_or(|owner| *owner == session.id));
    lock(&session.running_jobs).insert(host.name.clone(), jobs);
}

impl JobWatcher {
    fn run(&self) {
        let name = &self.host.name;
        let mut retry = FIRST_RETRY;
        let mut heard = Vec::new();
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

    fn unanswered_jobs(&self) -> Vec<String> {
        let unanswered = self.session.ledger.read().unwrap_or_default().unanswered;
        unanswered.into_iter().filter(|(host, _)| *host == self.host.name).map(|(_, id)| id).collect()
    }

    /// `unheard` are the jobs that were asked about because a call about them had got no reply.
    fn announce(&self, mut reports: Vec<News>, unheard: &[String]) {
        let name = &self.host.name;
        let _ = self.session.ledger.update(|visits| {
            reports.retain(|report| {
                // If a later call about such a job was answered, that has told the agent already.
                let is_still_unanswered = visits.unanswered.remove(&(name.clone(), report.id.clone()));
                is_still_unanswered || !unheard.contains(&report.id)
            });
        });
        note_running_jobs(&self.host, &self.session, &self.call);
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
        let _ = self.session.ledger.update(|visits| {
            visits.awaited.remove(name);
        });
        true
    }
}
