//! Hearing that a job has ended, on whichever host and across lost links, and listing jobs.

use std::sync::Arc;
use std::time::Duration;

use super::controller::Host;
use super::fan_out::at_once;
use super::ledger::Visits;
use super::session::Session;
use super::{Harness, LOCAL};
use crate::base::{lock, text};
use crate::call::{AgentRef, Call};
use crate::event::{Event, Events};
use crate::host::tools::job::{AwaitNews, List};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

impl Harness {
    /// The jobs of this machine, of attached remotes, and of those where the session has used jobs.
    pub fn jobs_report(&self, call: &Call) -> String {
        let used = self.session(call).ledger.read().unwrap_or_default().jobs;
        let mut hosts = self.hosts.offered();
        hosts.retain(|host| host.attached().is_some() || used.contains(&host.name));
        let lists = at_once(&hosts, |host| host.attach(&call.cancel)?.perform(&List {}, call));
        let (mut rows, mut problems) = (String::new(), String::new());
        for (host, list) in hosts.iter().zip(lists) {
            let jobs = list.unwrap_or_else(|error| {
                problems += &format!("\n{}\n", text::fenced("", &format!("{error:#}")));
                Vec::new()
            });
            if jobs.iter().any(|job| job.running) {
                self.watch_jobs(host, call);
            }
            for job in jobs {
                let cells = [&host.name, &job.id, &job.state, &job.elapsed, &job.command];
                rows += &format!("| {} |\n", cells.map(|cell| text::literal_cell(cell, 70)).join(" | "));
            }
        }
        let head = if rows.is_empty() {
            "No jobs.\n"
        } else {
            "| Host | Job | State | Time | Command |\n|---|---|---|---|---|\n"
        };
        format!("{head}{rows}{problems}")
    }

    /// Takes up the watch that an earlier run of the session kept.
    pub fn resume_job_watch(&self, call: &Call) {
        let awaited = self.session(call).ledger.read().unwrap_or_default().awaited;
        if !awaited.is_empty() {
            let hosts = self.hosts.offered().into_iter().filter(|host| awaited.contains(&host.name));
            hosts.for_each(|host| self.watch_jobs(&host, call));
        }
    }

    pub(super) fn note_job_call(&self, host: &Host, id: &str, is_unanswered: bool, call: &Call) {
        let job = (host.name.clone(), id.to_owned());
        self.record(call, |Visits { unanswered, .. }| {
            _ = if is_unanswered { unanswered.insert(job) } else { unanswered.remove(&job) };
        });
    }

    /// Keeps one thread waiting on `host` for as long as the session has a job running there.
    pub(super) fn watch_jobs(&self, host: &Arc<Host>, call: &Call) {
        if host.name != LOCAL {
            self.record(call, |visits| _ = visits.jobs.insert(host.name.clone()));
        }
        let session = self.session(call);
        if lock(&session.watched).insert(host.name.clone(), true).is_some() {
            return;
        }
        self.record(call, |visits| _ = visits.awaited.insert(host.name.clone()));
        let call = Call { cancel: session.over.clone(), ..call.quiet() };
        let (host, events) = (host.clone(), self.events.clone());
        let watcher = std::thread::Builder::new().name("job watcher".into());
        if let Err(error) = watcher.spawn(move || watch(&host, &session, &events, &call)) {
            self.warn_once(format!("The end of a job may go unnoticed: {error}"));
        }
    }

    pub(super) fn take_job_news(&self, agent: &AgentRef) -> Vec<String> {
        let mut current = lock(&self.session);
        match current.as_ref().filter(|_| agent.is_main()) {
            Some(session) if session.id == agent.id => return std::mem::take(&mut lock(&session.news)),
            // The next session has begun, and has made no call yet.
            Some(_) => current.take().into_iter().for_each(|old| old.over.cancel()),
            None => {}
        }
        Vec::new()
    }
}

fn watch(host: &Host, session: &Session, events: &Events, call: &Call) {
    let (mut retry, mut last) = (FIRST_RETRY, AwaitNews { heard: Vec::new(), unheard: Vec::new() });
    let job = |id: &String| (host.name.clone(), id.clone());
    loop {
        lock(&session.watched).insert(host.name.clone(), false);
        let unanswered = session.ledger.read().unwrap_or_default().unanswered.into_iter();
        last.unheard = unanswered.filter(|(name, _)| *name == host.name).map(|(_, id)| id).collect();
        match host.attach(&call.cancel).and_then(|link| link.perform(&last, call)) {
            Ok(reports) if reports.is_empty() => {
                last.heard.clear();
                let mut watched = lock(&session.watched);
                if watched.get(&host.name) == Some(&false) {
                    watched.remove(&host.name);
                    // If this is not saved, a resumed session asks once more.
                    let _ = session.ledger.update(|visits| _ = visits.awaited.remove(&host.name));
                    return;
                }
            }
            Ok(mut reports) => {
                retry = FIRST_RETRY;
                last.heard = reports.iter().map(|report| report.id.clone()).collect();
                // A later call about an unanswered job has told the agent itself.
                let _ = session.ledger.update(|Visits { unanswered, .. }| {
                    reports.retain(|report| {
                        unanswered.remove(&job(&report.id)) || !last.unheard.contains(&report.id)
                    });
                });
                lock(&session.news)
                    .extend(reports.iter().map(|report| format!("On {}: {}", host.name, report.text)));
                events.emit(Event::Wake);
            }
            // Asking again is safe, and a job may well outlast a night without network.
            Err(_) if call.cancel.sleep(retry).is_ok() => retry = (retry * 2).min(LONGEST_RETRY),
            Err(_) => return,
        }
    }
}
