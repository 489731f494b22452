//! One connection to a remote's `myco --mode host`: its settings, its tasks and its heartbeat.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};

use super::bootstrap::{self, Runtime};
use super::failure::Problem;
use super::route::Route;
use crate::base::{Cancel, Cancelled, lock, text};
use crate::call::Call;
use crate::host::protocol::*;
use crate::rpc::{self, Framing, Incoming, MAX_MESSAGE_BYTES, Message, Peer, Pending, Reply};

/// How long a cancelled task gets to hand in what it has.
pub const CANCEL_GRACE: Duration = Duration::from_secs(1);
const MISSED_BEATS: u32 = 3;

/// Dropping it kills the transport's program, upon which the host kills its children.
pub struct Connection {
    /// The host's.
    pub name: String,
    pub hello: Hello,
    pub site: Configured,
    /// What was found installed there and passed over, and why.
    passed_over: Vec<String>,
    peer: Peer,
    beat: Duration,
    watchers: Watchers,
}

/// A task that has been sent.
pub struct Sent {
    connection: Arc<Connection>,
    pending: Pending,
}

/// Who is shown the progress of each task, by the task's id.
type Watchers = Arc<Mutex<HashMap<u64, Arc<dyn Fn(&str) + Send + Sync>>>>;

impl Connection {
    /// `progress` is shown how far an upload has come.
    pub fn open(route: &Route, cancel: &Cancel, progress: &dyn Fn(&str)) -> Result<Arc<Self>> {
        let arrival = bootstrap::arrive(route, cancel, progress)?;
        let hello = match arrival.runtime {
            Runtime::Myco(hello) => *hello,
            Runtime::PlainSh { reason, .. } => {
                let problem = Problem::new("myco is not installed there", reason);
                return Err(problem.of_host(&route.name, &arrival.passed_over.join("\n")).into());
            }
        };
        let watchers = Watchers::default();
        let peer = Peer::new(arrival.child, Framing::LinesWithPayloads, pass_on_progress(watchers.clone()))?;
        let site = peer
            .request(CONFIGURE, &route.settings, cancel, arrival.time_left)
            .map_err(|error| explain_configure(error, &peer, route))?;

        let connection = Arc::new(Self {
            name: route.name.clone(),
            hello,
            site,
            passed_over: arrival.passed_over,
            peer,
            beat: Duration::from_millis(route.settings.heartbeat_ms),
            watchers,
        });
        if !connection.beat.is_zero() {
            let weak = Arc::downgrade(&connection);
            let closed = connection.peer.closed().clone();
            let beat = connection.beat;
            let heartbeat = std::thread::Builder::new().name("heartbeat".into());
            heartbeat.spawn(move || keep_watch(&weak, &closed, beat))?;
        }
        Ok(connection)
    }

    pub fn start(self: &Arc<Self>, task: Task, call: &Call) -> Result<Sent> {
        let Task { action, name, input, payload } = task;
        let mut caller = Caller::from(call);
        // Hosts that share a home directory must not share a journal, or each other's news of jobs.
        caller.turn.session = format!("{}.{}", caller.turn.session, self.name).into();
        let params = serde_json::to_value(TaskParams { caller, name, input })?;
        let limit = text::size(MAX_MESSAGE_BYTES as u64);
        ensure!(Message::can_hold(&params), "{}: the call is over {limit}; send it in parts", self.name);
        // Held while sending, which never blocks, so that the first progress finds its watcher.
        let mut watchers = lock(&self.watchers);
        let pending = self.peer.start_with_payload(action.method(), params, payload).map_err(|error| {
            anyhow!(
                "{}: the link is down ({error}), so this was not sent. The next call reconnects",
                self.name
            )
        })?;
        watchers.insert(pending.id(), call.progress.clone());
        Ok(Sent { connection: self.clone(), pending })
    }

    /// What runs there, and where.
    pub fn describe(&self) -> String {
        let Hello { version, os, arch, .. } = &self.hello;
        let shell = if self.site.lacks_bash { "; no bash" } else { "" };
        format!("myco {version} on {os} {arch}, in {}{shell}", self.site.cwd.display())
    }

    /// What the user may want to mend, a line each.
    pub fn remarks(&self) -> Vec<String> {
        self.passed_over.iter().map(|why| format!("{}: passed over: {why}", self.name)).collect()
    }

    pub fn is_closed(&self) -> bool {
        self.peer.closed().is_cancelled()
    }

    /// Why the link ended, with the last line that the transport's program printed.
    pub fn loss(&self) -> String {
        // A closed peer refuses a message with the reason for which it was closed.
        let reason = self.peer.notify(PING, ()).err().map(|error| error.to_string()).unwrap_or_default();
        match self.peer.last_words().stderr.lines().last() {
            Some(line) => format!("{reason}: {}", text::one_line(line, 200)),
            None => reason,
        }
    }

    /// After a laptop's sleep a link looks open but may be dead. Finding that out first lets a
    /// command go out on a new link, rather than end as "outcome unknown" on the old one.
    pub fn is_usable(&self, cancel: &Cancel) -> Result<bool, Cancelled> {
        let silence = self.peer.last_heard().elapsed().unwrap_or_default();
        if !self.beat.is_zero() && silence > self.beat * 3 / 2 {
            // The heartbeat ends this wait, if no answer does.
            let _ = self.peer.request::<()>(PING, (), cancel, None);
            cancel.check()?;
        }
        Ok(!self.is_closed())
    }

    /// Lets the host end its children before the transport's program is killed.
    pub fn close(&self) {
        self.peer.shutdown(Duration::from_millis(500));
    }
}

impl Sent {
    /// Never sends the task again, whatever becomes of the link.
    pub fn wait(self, cancel: &Cancel) -> Result<Reply> {
        let Connection { name, peer, .. } = &*self.connection;
        let mut outcome = self.pending.wait_for_reply(cancel, None);
        if matches!(outcome, Err(rpc::Error::Cancelled)) {
            let _ = peer.notify(CANCEL, CancelParams { id: self.pending.id().into() });
            outcome = self.pending.wait_for_reply(&Cancel::new(), Some(CANCEL_GRACE));
        }
        outcome.map_err(|error| match error {
            rpc::Error::Fault(fault) if fault.code != CANCELLED => anyhow!(fault.message),
            rpc::Error::Closed(_) if !cancel.is_cancelled() => anyhow!(
                "outcome unknown. The link to {name} was lost during this call ({}), which may have run in \
                 part or in full and was not sent again. Check before you repeat it; the next call reconnects",
                self.connection.loss()
            ),
            _ => Cancelled.into(),
        })
    }
}

impl Drop for Sent {
    fn drop(&mut self) {
        lock(&self.connection.watchers).remove(&self.pending.id());
    }
}

fn explain_configure(error: rpc::Error, peer: &Peer, route: &Route) -> anyhow::Error {
    let name = &route.name;
    let (problem, words) = match error {
        rpc::Error::Cancelled => return Cancelled.into(),
        rpc::Error::Fault(fault) if fault.code == FAILED => {
            let remedy = format!("Correct the [hosts] entry for {name} in config.toml");
            (Problem::new("its settings cannot be used", remedy), fault.message)
        }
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
        let latest = Some(connection.peer.last_heard());
        missed = if latest == heard { missed + 1 } else { 0 };
        heard = latest;
        if missed >= MISSED_BEATS {
            connection.peer.abort(&format!("silent for {}", text::duration(beat * MISSED_BEATS)));
            return;
        }
        let _ = connection.peer.notify(HEARTBEAT, ());
    }
}
