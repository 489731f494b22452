//! A child process to talk to: a reader thread, a writer thread and a table of pending ids.

use std::collections::HashMap;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, SystemTime};

use crossbeam_channel::{Receiver, Sender, after, never, select_biased};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::process::{Piped, Process};
use super::{Error, Fault, Frame, Framing, LastWords, MAX_MESSAGE_BYTES, Message, Reader, piped};
use crate::base::child::Child;
use crate::base::{Cancel, lock, text, threads};

/// Sending never blocks: a child that leaves this many messages unread is given up.
const MAX_QUEUED: usize = 1024;

/// Many threads may use one peer at once. Dropping it kills the child's process group.
pub struct Peer {
    shared: Arc<Shared>,
    process: Process,
}

/// What the child sends unasked. It is handled on the reader thread, which must not be blocked.
pub enum Incoming {
    Request {
        method: String,
        params: Value,
        responder: Responder,
    },
    Notification {
        method: String,
        params: Value,
    },
    /// The start of a line that is not JSON-RPC.
    Noise(String),
}

/// Answers one request. If dropped unused, it answers "method not found".
pub struct Responder {
    shared: Arc<Shared>,
    id: Value,
    outcome: Option<Result<Value, Fault>>,
}

/// A request that has been sent. Once it is dropped, a late reply is discarded.
pub struct Pending {
    shared: Arc<Shared>,
    id: u64,
    reply: Receiver<Result<Reply, Fault>>,
}

#[derive(Debug, Default)]
pub struct Reply {
    pub result: Value,
    pub payload: Vec<u8>,
}

/// Work for the writer thread.
enum Outgoing {
    /// With its payload.
    Message(Message, Vec<u8>),
    CloseInput,
}

/// What the peer shares with its two threads, and with the requests in flight.
struct Shared {
    queue: Sender<Outgoing>,
    pending: Mutex<HashMap<u64, Sender<Result<Reply, Fault>>>>,
    next_id: AtomicU64,
    last_heard: Mutex<SystemTime>,
    closed: Cancel,
    close_reason: OnceLock<String>,
}

impl Peer {
    pub fn spawn(
        command: &mut Command,
        framing: Framing,
        handle: impl FnMut(Incoming) + Send + 'static,
    ) -> io::Result<Self> {
        Self::new(Child::spawn(piped(command))?, framing, handle)
    }

    /// Takes over a child that was started from a [`piped`] command.
    pub fn new(
        child: Child,
        framing: Framing,
        handle: impl FnMut(Incoming) + Send + 'static,
    ) -> io::Result<Self> {
        Self::over(Piped::of(child)?, framing, handle)
    }

    pub fn over(
        child: Piped,
        framing: Framing,
        handle: impl FnMut(Incoming) + Send + 'static,
    ) -> io::Result<Self> {
        let Piped { group, stdin, stdout, stderr } = child;
        // A bounded channel would take all its memory now, and a thousand hosts have one each.
        let (queue, queued) = crossbeam_channel::unbounded();
        let shared = Arc::new(Shared {
            queue,
            pending: Mutex::default(),
            next_id: AtomicU64::new(1),
            last_heard: Mutex::new(SystemTime::now()),
            closed: Cancel::new(),
            close_reason: OnceLock::new(),
        });
        let peer = Self { shared: shared.clone(), process: Process::new(group, stderr)? };
        let closed = shared.closed.clone();
        threads::start("rpc writer", move || write_all(stdin, framing, &queued, &closed))?;
        threads::start("rpc reader", move || read_all(stdout, framing, &shared, handle))?;
        Ok(peer)
    }

    /// Sends a request and waits for its result.
    pub fn request<R: DeserializeOwned>(
        &self,
        method: &str,
        params: impl Serialize,
        cancel: &Cancel,
        limit: Option<Duration>,
    ) -> Result<R, Error> {
        self.start(method, params)?.wait(cancel, limit)
    }

    /// Sends a request, for callers that need its id or have more to do before they wait.
    pub fn start(&self, method: &str, params: impl Serialize) -> Result<Pending, Error> {
        self.start_with_payload(method, serde_json::to_value(params).map_err(Error::Malformed)?, Vec::new())
    }

    pub fn start_with_payload(
        &self,
        method: &str,
        params: Value,
        payload: Vec<u8>,
    ) -> Result<Pending, Error> {
        let id = self.shared.next_id.fetch_add(1, Ordering::Relaxed);
        let (sender, reply) = crossbeam_channel::bounded(1);
        lock(&self.shared.pending).insert(id, sender);
        let pending = Pending { shared: self.shared.clone(), id, reply };
        self.shared.send(Message::Request { id: id.into(), method: method.into(), params }, payload)?;
        Ok(pending)
    }

    pub fn notify(&self, method: &str, params: impl Serialize) -> Result<(), Error> {
        let params = serde_json::to_value(params).map_err(Error::Malformed)?;
        self.shared.send(Message::Notification { method: method.into(), params }, Vec::new())
    }

    /// Cancelled once no more replies can come.
    pub fn closed(&self) -> &Cancel {
        &self.shared.closed
    }

    /// When the child last wrote a byte, by the wall clock, which runs on while a laptop sleeps.
    pub fn last_heard(&self) -> SystemTime {
        *lock(&self.shared.last_heard)
    }

    /// The exit status and the end of stderr. After the pipe has closed it waits a moment for them.
    pub fn last_words(&self) -> LastWords {
        let patience = if self.closed().is_cancelled() { Duration::from_secs(1) } else { Duration::ZERO };
        self.process.last_words(patience)
    }

    /// Fails every request with `reason` and kills the child at once.
    pub fn abort(&self, reason: &str) {
        self.shared.close(reason);
        self.process.end(Duration::ZERO);
    }

    /// Sends what is queued and closes the child's input; then TERM and KILL, each after `grace`.
    pub fn shutdown(&self, grace: Duration) {
        let _ = self.shared.queue.try_send(Outgoing::CloseInput);
        self.process.end(grace);
        self.shared.close("it was shut down");
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.shared.close("it was shut down");
    }
}

impl Pending {
    pub fn id(&self) -> u64 {
        self.id
    }

    /// After a time-out it may be called again.
    pub fn wait<R: DeserializeOwned>(&self, cancel: &Cancel, limit: Option<Duration>) -> Result<R, Error> {
        serde_json::from_value(self.wait_for_reply(cancel, limit)?.result).map_err(Error::Malformed)
    }

    pub fn wait_for_reply(&self, cancel: &Cancel, limit: Option<Duration>) -> Result<Reply, Error> {
        select_biased! {
            recv(self.reply) -> reply => match reply {
                Ok(outcome) => outcome.map_err(Error::Fault),
                Err(_) => Err(self.shared.closed_error()),
            },
            recv(cancel.signal()) -> _ => Err(Error::Cancelled),
            recv(self.shared.closed.signal()) -> _ => Err(self.shared.closed_error()),
            recv(limit.map_or_else(never, after)) -> _ => Err(Error::TimedOut(limit.unwrap_or_default())),
        }
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        lock(&self.shared.pending).remove(&self.id);
    }
}

impl Responder {
    pub fn send(mut self, outcome: Result<Value, Fault>) {
        self.outcome = Some(outcome);
    }
}

impl Drop for Responder {
    fn drop(&mut self) {
        let outcome = self.outcome.take();
        let outcome = outcome.unwrap_or_else(|| Err(Fault::new(Fault::METHOD_NOT_FOUND, "method not found")));
        // It fails only when nobody is left to read the answer.
        let _ = self.shared.send(Message::Response { id: self.id.take(), outcome }, Vec::new());
    }
}

impl Shared {
    fn send(&self, message: Message, payload: Vec<u8>) -> Result<(), Error> {
        if self.closed.is_cancelled() {
            return Err(self.closed_error());
        }
        if self.queue.len() >= MAX_QUEUED || self.queue.send(Outgoing::Message(message, payload)).is_err() {
            self.close("it stopped reading its input");
            return Err(self.closed_error());
        }
        Ok(())
    }

    /// The first reason given is the one that is kept.
    fn close(&self, reason: &str) {
        self.close_reason.get_or_init(|| reason.into());
        self.closed.cancel();
    }

    fn closed_error(&self) -> Error {
        Error::Closed(self.close_reason.get().cloned().unwrap_or_default())
    }
}

fn write_all(mut stdin: PipeWriter, framing: Framing, queued: &Receiver<Outgoing>, closed: &Cancel) {
    while let Ok(Some(Outgoing::Message(message, payload))) = closed.recv(queued) {
        // The reader reports the end, after the replies that are still in the pipe.
        if framing.write(&mut stdin, &message, &payload).is_err() {
            return;
        }
    }
}

fn read_all(stdout: PipeReader, framing: Framing, shared: &Arc<Shared>, mut handle: impl FnMut(Incoming)) {
    let mut reader = Reader::new(TimedReader { stdout, shared }, framing);
    while let Ok(Some(frame)) = reader.read() {
        match frame {
            Frame::Message(Message::Response { id, outcome }, payload) => {
                // Some servers send our number back as a string.
                let id = id.as_u64().or_else(|| id.as_str()?.parse().ok());
                if let Some(waiter) = id.and_then(|id| lock(&shared.pending).remove(&id)) {
                    let _ = waiter.send(outcome.map(|result| Reply { result, payload }));
                }
            }
            Frame::Message(Message::Request { id, method, params }, _) => {
                let responder = Responder { shared: shared.clone(), id, outcome: None };
                handle(Incoming::Request { method, params, responder });
            }
            Frame::Message(Message::Notification { method, params }, _) => {
                handle(Incoming::Notification { method, params });
            }
            Frame::Noise(line) => handle(Incoming::Noise(line)),
            Frame::TooLong => {
                let limit = text::size(MAX_MESSAGE_BYTES as u64);
                shared.close(&format!("it sent a message of over {limit}"));
                return;
            }
        }
    }
    shared.close("it closed the connection");
}

/// Notes the time of every read, so that a long message on a slow link counts as a sign of life.
struct TimedReader<'a> {
    stdout: PipeReader,
    shared: &'a Shared,
}

impl Read for TimedReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.stdout.read(buffer)?;
        *lock(&self.shared.last_heard) = SystemTime::now();
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn script(text: &str) -> Peer {
        Peer::spawn(Command::new("sh").args(["-c", text]), Framing::Lines, drop).unwrap()
    }

    #[test]
    fn replies_find_their_requests_in_any_order_and_among_noise() {
        let peer =
            script(r#"read a; read b; echo '{"id":2,"result":"b"}'; echo hi; echo '{"id":1,"result":"a"}'"#);
        let requests = [peer.start("a", ()).unwrap(), peer.start("b", ()).unwrap()];
        assert_eq!(requests.map(|request| request.wait::<String>(&Cancel::new(), None).unwrap()), ["a", "b"]);
    }

    #[test]
    fn an_unknown_request_is_answered_and_a_death_is_explained() {
        let peer = script(r#"read a; echo '{"id":1,"method":"x"}'; read b; echo "$b" >&2; exit 3"#);
        assert!(matches!(peer.request::<()>("a", (), &Cancel::new(), None), Err(Error::Closed(_))));
        let words = peer.last_words().to_string();
        assert!(words.starts_with("exit status: 3") && words.contains("-32601"), "{words}");
    }

    #[test]
    fn a_wait_ends_at_its_limit_or_when_cancelled() {
        let (peer, cancel) = (script("exec sleep 600"), Cancel::new());
        let request = peer.start("a", "x".repeat(1 << 20)).unwrap();
        assert!(matches!(
            request.wait::<()>(&cancel, Some(Duration::from_millis(5))),
            Err(Error::TimedOut(_))
        ));
        cancel.cancel();
        assert!(matches!(request.wait::<()>(&cancel, None), Err(Error::Cancelled)));
    }
}
