//! One ssh connection to a remote's `myco --mode host`: handshake, tasks and heartbeat.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use crossbeam_channel::{Receiver, Sender, at, never, select_biased};

use super::ssh::{self, Failure, Kind};
use crate::base::{Cancel, Cancelled, lock, text};
use crate::call::Call;
use crate::host::protocol::*;
use crate::rpc::{self, Framing, Incoming, MAX_MESSAGE_BYTES, Message, Peer, Pending, Reply};

/// How long a cancelled task gets to hand in what it has.
pub const CANCEL_GRACE: Duration = Duration::from_secs(1);
const MISSED_BEATS: u32 = 3;
const MAX_GREETING_LINES: usize = 1000;

/// How to reach one remote.
#[derive(Clone)]
pub struct Route {
    pub alias: String,
    pub myco_path: Option<String>,
    pub timeout: Option<Duration>,
    pub settings: Configure,
}

/// Dropping it kills ssh, upon which the host kills its children.
pub struct Connection {
    pub alias: String,
    pub hello: Hello,
    pub site: Configured,
    peer: Peer,
    beat: Duration,
    watchers: Watchers,
}

/// A task that has been sent.
pub struct Sent {
    connection: Arc<Connection>,
    pending: Pending,
}

/// Who is shown the progress of each task.
type Watchers = Arc<Mutex<HashMap<u64, Arc<dyn Fn(&str) + Send + Sync>>>>;

/// What login files printed before the hello: the last of it, and how many lines.
#[derive(Default)]
struct Greeting {
    text: String,
    lines: usize,
}

impl Connection {
    /// An error is a [`Failure`] or [`Cancelled`].
    pub fn open(route: &Route, cancel: &Cancel) -> Result<Arc<Self>> {
        let fail = |kind, words: &str| Failure::new(&route.alias, kind, words);
        let deadline = route.timeout.and_then(|limit| Instant::now().checked_add(limit));
        let script = ssh::host_script(route.myco_path.as_deref());
        let script = script.map_err(|error| fail(Kind::BadSetting, &error.to_string()))?;
        let (greeting, watchers) = (Arc::<Mutex<Greeting>>::default(), Watchers::default());
        let (greet, greeted) = crossbeam_channel::bounded(1);
        let listener = listen(greet, greeting.clone(), watchers.clone());
        let peer =
            Peer::spawn(&mut ssh::command(&route.alias, &script), Framing::LinesWithPayloads, listener)
                .map_err(|error| fail(Kind::NoSsh, &error.to_string()))?;

        let explain = |error| -> anyhow::Error {
            let (last, printed) = (peer.last_words(), lock(&greeting).text.clone());
            match error {
                rpc::Error::Cancelled => return Cancelled.into(),
                rpc::Error::Closed(_) => {
                    Failure::of_exit(&route.alias, &last, &printed).looked_for_at(route.myco_path.as_deref())
                }
                rpc::Error::TimedOut(_) => {
                    fail(Kind::TimedOut(route.timeout.unwrap_or_default()), &(printed + &last.stderr))
                }
                rpc::Error::Fault(fault) if fault.code == FAILED => fail(Kind::BadSetting, &fault.message),
                other => fail(Kind::CannotRun, &format!("{printed}{other}")),
            }
            .into()
        };
        let hello = await_hello(&peer, &greeted, deadline, cancel).map_err(explain)?;
        if hello.protocol != PROTOCOL {
            return Err(fail(Kind::WrongVersion(hello.into()), "").into());
        }
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let site = peer.request(CONFIGURE, &route.settings, cancel, left).map_err(explain)?;

        let beat = Duration::from_millis(route.settings.heartbeat_ms);
        let connection = Arc::new(Self { alias: route.alias.clone(), hello, site, peer, beat, watchers });
        if !beat.is_zero() {
            let (weak, closed) = (Arc::downgrade(&connection), connection.peer.closed().clone());
            std::thread::Builder::new()
                .name("heartbeat".into())
                .spawn(move || keep_watch(&weak, &closed, beat))?;
        }
        Ok(connection)
    }

    pub fn start(self: &Arc<Self>, task: Task, call: &Call) -> Result<Sent> {
        let Task { action, name, input, payload } = task;
        let mut caller = Caller::from(call);
        // Hosts that share a home directory must not share a journal, or each other's news of jobs.
        caller.turn.session = format!("{}.{}", caller.turn.session, self.alias).into();
        let params = serde_json::to_value(TaskParams { caller, name, input })?;
        let limit = text::size(MAX_MESSAGE_BYTES as u64);
        ensure!(Message::can_hold(&params), "{}: the call is over {limit}; send it in parts", self.alias);
        // Held while sending, which never blocks, so that the first progress finds its watcher.
        let mut watchers = lock(&self.watchers);
        let pending = self.peer.start_with_payload(action.method(), params, payload).map_err(|error| {
            anyhow!(
                "{}: the link is down ({error}), so this was not sent. The next call reconnects",
                self.alias
            )
        })?;
        watchers.insert(pending.id(), call.progress.clone());
        Ok(Sent { connection: self.clone(), pending })
    }

    pub fn is_closed(&self) -> bool {
        self.peer.closed().is_cancelled()
    }

    /// Why the link ended, with ssh's last line.
    pub fn loss(&self) -> String {
        let reason = self.peer.notify(PING, ()).err().map(|error| error.to_string()).unwrap_or_default();
        let stderr = self.peer.last_words().stderr;
        stderr
            .lines()
            .last()
            .map_or(reason.clone(), |line| format!("{reason}: {}", text::one_line(line, 200)))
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

    /// Lets the host end its children before ssh is killed.
    pub fn close(&self) {
        self.peer.shutdown(Duration::from_millis(500));
    }
}

impl Sent {
    /// Never sends the task again, whatever becomes of the link.
    pub fn wait(self, cancel: &Cancel) -> Result<Reply> {
        let Connection { alias, peer, .. } = &*self.connection;
        let mut outcome = self.pending.wait_for_reply(cancel, None);
        if matches!(outcome, Err(rpc::Error::Cancelled)) {
            let _ = peer.notify(CANCEL, CancelParams { id: self.pending.id().into() });
            outcome = self.pending.wait_for_reply(&Cancel::new(), Some(CANCEL_GRACE));
        }
        outcome.map_err(|error| match error {
            rpc::Error::Fault(fault) if fault.code != CANCELLED => anyhow!(fault.message),
            rpc::Error::Closed(_) if !cancel.is_cancelled() => anyhow!(
                "outcome unknown. The link to {alias} was lost during this call ({}), which may have run in \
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

/// `greet` is dropped unused if the greeting has no end.
fn listen(greet: Sender<Hello>, greeting: Arc<Mutex<Greeting>>, watchers: Watchers) -> impl FnMut(Incoming) {
    let mut greet = Some(greet);
    move |incoming| match incoming {
        Incoming::Notification { method, params } if method == HELLO => {
            if let Some(greet) = greet.take() {
                let _ = greet.send(serde_json::from_value(params).unwrap_or_default());
            }
        }
        Incoming::Notification { method, params } if method == PROGRESS => {
            let Ok(Progress { id, text }) = serde_json::from_value(params) else { return };
            let watcher = id.as_u64().and_then(|id| lock(&watchers).get(&id).cloned());
            watcher.into_iter().for_each(|show| show(&text));
        }
        Incoming::Noise(line) if greet.is_some() => {
            let mut greeting = lock(&greeting);
            greeting.text = format!("{}{line}\n", text::tail(&greeting.text, 500));
            greeting.lines += 1;
            if greeting.lines > MAX_GREETING_LINES {
                greet = None;
            }
        }
        _ => {}
    }
}

fn await_hello(
    peer: &Peer,
    greeted: &Receiver<Hello>,
    deadline: Option<Instant>,
    cancel: &Cancel,
) -> Result<Hello, rpc::Error> {
    let closed = || rpc::Error::Closed(String::new());
    let endless = format!("the login printed over {MAX_GREETING_LINES} lines and no hello");
    select_biased! {
        recv(greeted) -> hello => hello.map_err(|_| {
            if peer.closed().is_cancelled() { closed() } else { rpc::Error::Fault(rpc::Fault::new(0, endless)) }
        }),
        recv(cancel.signal()) -> _ => Err(rpc::Error::Cancelled),
        recv(peer.closed().signal()) -> _ => Err(closed()),
        recv(deadline.map_or_else(never, at)) -> _ => Err(rpc::Error::TimedOut(Duration::ZERO)),
    }
}

/// Counts beats rather than time, so that a link is not blamed for this process's own sleep.
fn keep_watch(connection: &Weak<Connection>, closed: &Cancel, beat: Duration) {
    let (mut heard, mut missed) = (None, 0);
    while closed.sleep(beat).is_ok()
        && let Some(connection) = connection.upgrade()
    {
        let latest = Some(connection.peer.last_heard());
        missed = if latest == heard { missed + 1 } else { 0 };
        heard = latest;
        if missed >= MISSED_BEATS {
            return connection.peer.abort(&format!("silent for {}", text::duration(beat * MISSED_BEATS)));
        }
        let _ = connection.peer.notify(HEARTBEAT, ());
    }
}
