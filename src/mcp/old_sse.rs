//! The HTTP transport of 2024: one stream of events carries all that the server says, and its first event
//! names the address to which myco posts.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossbeam_channel::{Sender, select_biased};
use serde_json::Value;

use super::catalogue::LONGEST_TIME;
use super::endpoint::{Endpoint, Method, Rejection, SHORT_TIME};
use super::listener::Listener;
use super::server::Setup;
use super::transport::{Failure, Request, Transport};
use crate::base::{Cancel, lock, threads};
use crate::http::{Response, Url};
use crate::rpc::{Fault, Message};

pub struct OldSse(Arc<Shared>);

struct Shared {
    /// Where messages are posted.
    endpoint: Endpoint,
    listener: Arc<Listener>,
    pending: Mutex<HashMap<u64, Sender<Result<Value, Fault>>>>,
    next_id: AtomicU64,
    /// Cancelled when either side ends the stream.
    closed: Cancel,
}

impl OldSse {
    /// `None` if `url` is not such a server.
    pub fn open(
        url: &str,
        setup: &Setup,
        listener: Arc<Listener>,
        cancel: &Cancel,
    ) -> Result<Option<Self>, Failure> {
        let stream_endpoint = Endpoint::new(url, setup)?;
        let limit = setup.entry.startup_time();
        let (report, reports) = crossbeam_channel::bounded(1);
        let closed = Cancel::new();
        let (setup, closed_for_reader) = (setup.clone(), closed.clone());
        let read = move || match connect(&stream_endpoint, &setup, listener, closed_for_reader) {
            Ok(Some((shared, stream))) => {
                // If nobody waits any longer, dropping the report closes the stream.
                let _ = report.send(Ok(Some(Self(shared.clone()))));
                shared.read(stream);
            }
            Ok(None) => _ = report.send(Ok(None)),
            Err(failure) => _ = report.send(Err(failure)),
        };
        let reader = threads::start("mcp stream", read);
        reader.map_err(|error| Failure::Unreachable(error.to_string()))?;
        let outcome = select_biased! {
            recv(cancel.signal()) -> _ => Err(Failure::Cancelled),
            recv(reports) -> report => report.unwrap_or(Ok(None)),
            default(limit) => Err(Failure::TimedOut(limit, String::new())),
        };
        if outcome.is_err() {
            closed.cancel();
        }
        outcome
    }
}

/// Opens the stream and reads its first event.
fn connect<'a>(
    stream_endpoint: &'a Endpoint,
    setup: &Setup,
    listener: Arc<Listener>,
    closed: Cancel,
) -> Result<Option<(Arc<Shared>, Response<'a>)>, Failure> {
    let mut stream = stream_endpoint.send(Method::Get, &[], LONGEST_TIME, &closed)?;
    if !stream.is_success() || !stream.has_type("text/event-stream") {
        return Ok(None);
    }
    let first = stream.next_event().map_err(|error| stream_endpoint.explain_error(error, LONGEST_TIME))?;
    let Some(first) = first.filter(|event| event.name == "endpoint") else { return Ok(None) };
    let endpoint = Endpoint::new(&address_for_posts(stream_endpoint.url(), first.data.trim())?, setup)?;
    let shared = Shared { endpoint, listener, pending: Mutex::default(), next_id: AtomicU64::new(1), closed };
    Ok(Some((Arc::new(shared), stream)))
}

/// Headers and tokens go with every message, so the server may not send them to another origin.
fn address_for_posts(stream: &Url, named: &str) -> Result<String, Failure> {
    let origin = stream.origin();
    if let Ok(absolute) = Url::parse(named) {
        if absolute.origin() != origin {
            return Err(Failure::Refused(format!(
                "it wants its messages sent to another server, {absolute}"
            )));
        }
        return Ok(named.into());
    }
    let path = stream.path();
    let base = match named.chars().next() {
        Some('/') => "",
        Some('?') => path,
        _ => &path[..path.rfind('/').map_or(0, |slash| slash + 1)],
    };
    Ok(format!("{origin}/{}", format!("{base}{named}").trim_start_matches('/')))
}

impl Transport for OldSse {
    fn request(&self, request: &Request) -> Result<Value, Failure> {
        let id = self.0.next_id.fetch_add(1, Ordering::Relaxed);
        let outcome = self.0.exchange(id, request);
        lock(&self.0.pending).remove(&id);
        if let Some(params) = outcome.as_ref().err().and_then(|failure| request.cancellation(id, failure)) {
            let shared = self.0.clone();
            let notice = Message::Notification { method: "notifications/cancelled".into(), params };
            // On a thread, since whoever interrupted the call is not to wait for the server.
            let _ = threads::start("mcp notice", move || shared.post(&notice, SHORT_TIME, &shared.closed));
        }
        outcome
    }

    fn notify(&self, notification: &Request) -> Result<(), Failure> {
        let message =
            Message::Notification { method: notification.method.into(), params: notification.params.clone() };
        self.0.post(&message, notification.limit, notification.cancel)
    }

    fn is_open(&self) -> bool {
        !self.0.closed.is_cancelled()
    }

    fn close(&self) {
        self.0.closed.cancel();
    }
}

impl Drop for OldSse {
    fn drop(&mut self) {
        self.close();
    }
}

impl Shared {
    fn exchange(&self, id: u64, request: &Request) -> Result<Value, Failure> {
        let began = Instant::now();
        let (answer, answers) = crossbeam_channel::bounded(1);
        lock(&self.pending).insert(id, answer);
        let message =
            Message::Request { id: id.into(), method: request.method.into(), params: request.params.clone() };
        self.post(&message, request.limit, request.cancel)?;
        let lost = || Failure::Lost("its stream ended before the answer".into());
        loop {
            let time_left = self.listener.time_left(began, request.limit);
            if time_left.is_zero() {
                return Err(Failure::TimedOut(request.limit, String::new()));
            }
            select_biased! {
                recv(answers) -> answer => return answer.map_err(|_| lost())?.map_err(Failure::Fault),
                recv(request.cancel.signal()) -> _ => return Err(Failure::Cancelled),
                recv(self.closed.signal()) -> _ => return Err(lost()),
                default(time_left) => {}
            }
        }
    }

    fn post(&self, message: &Message, limit: Duration, cancel: &Cancel) -> Result<(), Failure> {
        let response = self.endpoint.send(Method::Post(message), &[], limit, cancel)?;
        if response.is_success() {
            response.finish();
            return Ok(());
        }
        if response.status == 404 {
            self.closed.cancel();
            return Err(Failure::Expired);
        }
        Err(self.endpoint.explain_rejection(Rejection::read(response)))
    }

    fn read(self: &Arc<Self>, mut stream: Response) {
        while let Ok(Some(event)) = stream.next_event() {
            match Message::parse(event.data.as_bytes()) {
                Some(Message::Response { id, outcome }) => {
                    if let Some(waiting) = id.as_u64().and_then(|id| lock(&self.pending).remove(&id)) {
                        // It fails only if the request has just been given up.
                        let _ = waiting.send(outcome);
                    }
                }
                Some(Message::Request { id, method, params }) => {
                    let shared = self.clone();
                    self.listener.answer_without_waiting(method, params, move |outcome| {
                        // A server that misses the answer fails the call that it belongs to.
                        let _ = shared.post(&Message::Response { id, outcome }, SHORT_TIME, &shared.closed);
                    });
                }
                Some(Message::Notification { method, params }) => self.listener.hear(&method, &params),
                None => {}
            }
        }
        self.closed.cancel();
    }
}
