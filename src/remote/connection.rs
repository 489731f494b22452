//! One connection to a remote, whether a myco or a plain `sh` is at its far end: its settings, its
//! tasks and its heartbeat.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow, ensure};
use crossbeam_channel::Receiver;

use super::bootstrap::{self, Runtime};
use super::failure::Problem;
use super::login::Login;
use super::pacing::Attempt;
use super::plain_sh::ShHost;
use super::route::Route;
use crate::base::{Cancel, Cancelled, lock, text};
use crate::call::Call;
use crate::host::protocol::*;
use crate::rpc::{self, Framing, Incoming, MAX_MESSAGE_BYTES, Message, Peer, Pending, Reply};

/// How long a cancelled task gets to hand in what it has.
const CANCEL_GRACE: Duration = Duration::from_secs(1);
const MISSED_BEATS: u32 = 3;
/// How long the far end gets to kill its children before the transport's program is killed.
const CLOSE_GRACE: Duration = Duration::from_millis(500);

/// Dropping it kills the transport's program, upon which the host kills its children.
pub struct Connection {
    /// The host's.
    pub name: String,
    pub hello: Hello,
    pub site: Configured,
    pub login: Login,
    /// What was found installed there and passed over, and why.
    passed_over: Vec<String>,
    far_end: FarEnd,
    beat: Duration,
}

enum FarEnd {
    Myco { peer: Peer, watchers: Watchers },
    PlainSh(ShHost),
}

/// A task that has been sent.
pub struct Sent {
    connection: Arc<Connection>,
    awaited: Awaited,
}

enum Awaited {
    FromMyco(Pending),
    FromWorker(Receiver<Result<Reply>>),
}

/// Who is shown the progress of each task, by the task's id.
type Watchers = Arc<Mutex<HashMap<u64, Arc<dyn Fn(&str) + Send + Sync>>>>;

impl Connection {
    /// `progress` is shown how far an upload has come.
    pub fn open(route: &Route, cancel: &Cancel, progress: &dyn Fn(&str)) -> Result<Arc<Self>> {
        let attempt = Attempt::begin(route.timeout, cancel)?;
        let progress = &|text: &str| {
            attempt.note_upload();
            progress(text);
        };
        let arrival = bootstrap::arrive(route, cancel, progress)?;
        let (far_end, hello, site) = match arrival.runtime {
            Runtime::Myco(hello) => {
                let watchers = Watchers::default();
                let peer =
                    Peer::new(arrival.child, Framing::LinesWithPayloads, pass_on_progress(watchers.clone()))?;
                let site = peer
                    .request(CONFIGURE, &route.settings, cancel, arrival.time_left)
                    .map_err(|error| explain_configure(error, &peer, route))?;
                (FarEnd::Myco { peer, watchers }, *hello, site)
            }
            Runtime::PlainSh { platform, reason } => {
                let (host, hello, site) =
                    ShHost::open(arrival.child, route, platform, reason, arrival.time_left, cancel)?;
                route
                    .origin
                    .events
                    .info(format!("{}: working through plain sh, as {}", route.name, host.reason));
                (FarEnd::PlainSh(host), hello, site)
            }
        };
        let connection = Arc::new(Self {
            name: route.name.clone(),
            hello,
            site,
            login: arrival.login,
            passed_over: arrival.passed_over,
            far_end,
            beat: Duration::from_millis(route.settings.heartbeat_ms),
        });
        if !connection.beat.is_zero() {
            let weak = Arc::downgrade(&connection);
            let closed = connection.closed().clone();
            let beat = connection.beat;
            let heartbeat = std::thread::Builder::new().name("heartbeat".into());
            heartbeat.spawn(move || keep_watch(&weak, &closed, beat))?;
        }
        Ok(connection)
    }

    pub fn start(self: &Arc<Self>, task: Task, call: &Call) -> Result<Sent> {
        let not_sent = |why: String| {
            anyhow!("{}: the link is down ({why}), so this was not sent. The next call reconnects", self.name)
        };
        // Hosts that share a home directory must not share a journal, or each other's news of jobs.
        let mut call = call.clone();
        call.turn.session = session_on(&self.name, &call.turn.session);
        let awaited = match &self.far_end {
            FarEnd::PlainSh(_) if self.is_closed() => return Err(not_sent(self.loss())),
            FarEnd::PlainSh(host) => Awaited::FromWorker(host.start(task, call)?),
            FarEnd::Myco { peer, watchers } => {
                let Task { action, name, input, payload } = task;
                let caller = Caller::from(&call);
                let params = serde_json::to_value(TaskParams { caller, name, input })?;
                let limit = text::size(MAX_MESSAGE_BYTES as u64);
                ensure!(
                    Message::can_hold(&params),
                    "{}: the call is over {limit}; send it in parts",
                    self.name
                );
                // Held while sending, which never blocks, so that the first progress finds its watcher.
                let mut watchers = lock(watchers);
                let pending = peer.start_with_payload(action.method(), params, payload);
                let pending = pending.map_err(|error| not_sent(error.to_string()))?;
                watchers.insert(pending.id(), call.progress.clone());
                Awaited::FromMyco(pending)
            }
        };
        Ok(Sent { connection: self.clone(), awaited })
    }

    /// What runs there, and where.
    pub fn describe(&self) -> String {
        let Hello { version, os, arch, .. } = &self.hello;
        let runtime = match &self.far_end {
            FarEnd::Myco { .. } => format!("myco {version}"),
            FarEnd::PlainSh(_) => "plain sh".into(),
        };
        let shell = if self.site.lacks_bash { "; no bash" } else { "" };
        format!("{runtime} on {os} {arch}, in {}{shell}", self.site.cwd.display())
    }

    /// What the user may want to mend, a line each.
    pub fn remarks(&self) -> Vec<String> {
        let name = &self.name;
        let mut remarks: Vec<_> =
            self.passed_over.iter().map(|why| format!("{name}: passed over: {why}")).collect();
        remarks.extend(self.why_plain_sh().map(|reason| format!("{name}: no myco runs there, as {reason}")));
        remarks
    }

    /// `None` where a myco runs.
    pub fn why_plain_sh(&self) -> Option<&str> {
        match &self.far_end {
            FarEnd::Myco { .. } => None,
            FarEnd::PlainSh(host) => Some(&host.reason),
        }
    }

    pub fn is_closed(&self) -> bool {
        self.closed().is_cancelled()
    }

    /// Why the link ended, with the last line that the transport's program printed.
    pub fn loss(&self) -> String {
        let peer = match &self.far_end {
            FarEnd::Myco { peer, .. } => peer,
            FarEnd::PlainSh(host) => return host.sh.loss(),
        };
        // A closed peer refuses a message with the reason for which it was closed.
        let reason = peer.notify(PING, ()).err().map(|error| error.to_string()).unwrap_or_default();
        match peer.last_words().stderr.lines().last() {
            Some(line) => format!("{reason}: {}", text::one_line(line, 200)),
            None => reason,
        }
    }

    /// After a laptop's sleep a link looks open but may be dead. Finding that out first lets a
    /// command go out on a new link, rather than end as "outcome unknown" on the old one.
    pub fn is_usable(&self, cancel: &Cancel) -> Result<bool, Cancelled> {
        let heard = self.last_heard();
        if !self.beat.is_zero() && heard.elapsed().unwrap_or_default() > self.beat * 3 / 2 {
            // The heartbeat ends either wait, if no answer does.
            match &self.far_end {
                FarEnd::Myco { peer, .. } => {
                    let _ = peer.request::<()>(PING, (), cancel, None);
                }
                FarEnd::PlainSh(host) => {
                    host.sh.ping();
                    while self.last_heard() == heard && !self.is_closed() {
                        cancel.sleep(Duration::from_millis(10))?;
                    }
                }
            }
            cancel.check()?;
        }
        Ok(!self.is_closed())
    }

    pub fn close(&self) {
        match &self.far_end {
            FarEnd::Myco { peer, .. } => peer.shutdown(CLOSE_GRACE),
            FarEnd::PlainSh(host) => host.close(CLOSE_GRACE),
        }
    }

    fn closed(&self) -> &Cancel {
        match &self.far_end {
            FarEnd::Myco { peer, .. } => peer.closed(),
            FarEnd::PlainSh(host) => host.sh.closed(),
        }
    }

    fn last_heard(&self) -> SystemTime {
        match &self.far_end {
            FarEnd::Myco { peer, .. } => peer.last_heard(),
            FarEnd::PlainSh(host) => host.sh.last_heard(),
        }
    }

    fn send_heartbeat(&self) {
        match &self.far_end {
            FarEnd::Myco { peer, .. } => {
                let _ = peer.notify(HEARTBEAT, ());
            }
            FarEnd::PlainSh(host) => host.sh.ping(),
        }
    }

    fn abort(&self, reason: &str) {
        match &self.far_end {
            FarEnd::Myco { peer, .. } => peer.abort(reason),
            FarEnd::PlainSh(host) => host.sh.close(reason, Duration::ZERO),
        }
    }

    fn outcome_unknown(&self) -> anyhow::Error {
        anyhow!(
            "outcome unknown. The link to {} was lost during this call ({}), which may have run in part or in \
             full and was not sent again. Check before you repeat it; the next call reconnects",
            self.name,
            self.loss()
        )
    }
}

impl Sent {
    /// Never sends the task again, whatever becomes of the link.
    pub fn wait(self, cancel: &Cancel) -> Result<Reply> {
        let connection = &self.connection;
        let pending = match &self.awaited {
            Awaited::FromMyco(pending) => pending,
            Awaited::FromWorker(outcome) => {
                let outcome = await_worker(outcome, cancel);
                // A tool may have taken the lost link for a missing file, so even a success is in doubt.
                if connection.is_closed() && !cancel.is_cancelled() {
                    return Err(connection.outcome_unknown());
                }
                return outcome;
            }
        };
        let mut outcome = pending.wait_for_reply(cancel, None);
        if let (Err(rpc::Error::Cancelled), FarEnd::Myco { peer, .. }) = (&outcome, &connection.far_end) {
            let _ = peer.notify(CANCEL, CancelParams { id: pending.id().into() });
            outcome = pending.wait_for_reply(&Cancel::new(), Some(CANCEL_GRACE));
        }
        outcome.map_err(|error| match error {
            rpc::Error::Fault(fault) if fault.code != CANCELLED => anyhow!(fault.message),
            rpc::Error::Closed(_) if !cancel.is_cancelled() => connection.outcome_unknown(),
            _ => Cancelled.into(),
        })
    }
}

impl Drop for Sent {
    fn drop(&mut self) {
        if let (Awaited::FromMyco(pending), FarEnd::Myco { watchers, .. }) =
            (&self.awaited, &self.connection.far_end)
        {
            lock(watchers).remove(&pending.id());
        }
    }
}

/// The outcome of a task that a worker of this process has. One that is stuck in the kernel when it
/// is cancelled is left behind on its thread.
pub fn await_worker(outcome: &Receiver<Result<Reply>>, cancel: &Cancel) -> Result<Reply> {
    let outcome = cancel.recv(outcome).unwrap_or_else(|Cancelled| outcome.recv_timeout(CANCEL_GRACE).ok());
    outcome.ok_or(Cancelled)?
}

/// The name by which a session goes on one remote.
pub fn session_on(host: &str, session: &str) -> Arc<str> {
    format!("{session}.{host}").into()
}

fn explain_configure(error: rpc::Error, peer: &Peer, route: &Route) -> anyhow::Error {
    let name = &route.name;
    let (problem, words) = match error {
        rpc::Error::Cancelled => return Cancelled.into(),
        rpc::Error::Fault(fault) if fault.code == FAILED => (Problem::bad_settings(name), fault.message),
        other => {
            let remedy = format!("If this happens again, run: myco hosts install {name}");
            let words = format!("{other}\n{}", peer.last_words().stderr);
            (Problem::new("myco started there, but did not answer", remedy), words)
        }
    };
    problem.of_host(name, &words).into()
}

fn pass_on_progress(watchers: Watchers) -> impl FnMut(Incoming) {
    move |incoming| {
        if let Incoming::Notification { method, params } = incoming
            && method == PROGRESS
            && let Ok(Progress { id, text }) = serde_json::from_value(params)
        {
            // Taken out first, so that the table is not locked while the watcher draws.
            let watcher = id.as_u64().and_then(|id| lock(&watchers).get(&id).cloned());
            if let Some(show) = watcher {
                show(&text);
            }
        }
    }
}

/// Counts beats rather than time, so that a link is not blamed for this process's own sleep.
fn keep_watch(connection: &Weak<Connection>, closed: &Cancel, beat: Duration) {
    let mut heard = None;
    let mut missed = 0;
    while closed.sleep(beat).is_ok()
        && let Some(connection) = connection.upgrade()
    {
        let latest = Some(connection.last_heard());
        missed = if latest == heard { missed + 1 } else { 0 };
        heard = latest;
        if missed >= MISSED_BEATS {
            connection.abort(&format!("silent for {}", text::duration(beat * MISSED_BEATS)));
            return;
        }
        connection.send_heartbeat();
    }
}
