//! Streamable HTTP: each message is a POST, answered by one JSON body or by a stream of events.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use serde_json::Value;

use super::catalogue::LONGEST_TIME;
use super::endpoint::{Endpoint, Method, Rejection, SHORT_TIME, excerpt};
use super::headers;
use super::listener::Listener;
use super::transport::{Era, Failure, Request, Transport};
use crate::base::{Cancel, threads};
use crate::http::{self, Response};
use crate::rpc::{MAX_MESSAGE_BYTES, Message};

const GOODBYE_TIME: Duration = Duration::from_secs(1);
/// Some servers send the headers of a stream only with its first event.
const LISTEN_TIME: Duration = Duration::from_millis(500);
/// The pause before a stream is opened again, unless the server names another.
const RETRY_TIME: Duration = Duration::from_secs(1);
/// How often in a row a stream is opened again without bringing a new event.
const MAX_IDLE_RETRIES: u32 = 5;

pub struct StreamableHttp(Arc<Shared>);

struct Shared {
    endpoint: Endpoint,
    listener: Arc<Listener>,
    session_id: OnceLock<String>,
    legacy_version: OnceLock<&'static str>,
    has_expired: AtomicBool,
    next_id: AtomicU64,
    closed: Cancel,
}

/// How far a stream has got, so that it can go on from there after a break.
struct Bookmark {
    last_event_id: Option<String>,
    pause: Duration,
    idle_retries: u32,
}

impl StreamableHttp {
    pub fn new(endpoint: Endpoint, listener: Arc<Listener>) -> Self {
        Self(Arc::new(Shared {
            endpoint,
            listener,
            session_id: OnceLock::new(),
            legacy_version: OnceLock::new(),
            has_expired: AtomicBool::new(false),
            next_id: AtomicU64::new(1),
            closed: Cancel::new(),
        }))
    }
}

impl Transport for StreamableHttp {
    fn request(&self, request: &Request) -> Result<Value, Failure> {
        let id = self.0.next_id.fetch_add(1, Ordering::Relaxed);
        let outcome = self.0.exchange(id, request);
        // A modern server takes the closed stream as the cancellation.
        if let (Era::Legacy(_), Err(failure)) = (request.era, &outcome)
            && let Some(params) = request.cancellation(id, failure)
        {
            self.0.post_in_background(Message::Notification {
                method: "notifications/cancelled".into(),
                params,
            });
        }
        outcome
    }

    fn notify(&self, notification: &Request) -> Result<(), Failure> {
        let message =
            Message::Notification { method: notification.method.into(), params: notification.params.clone() };
        self.0.post(&message, notification).map(Response::finish)
    }

    fn listen(&self) {
        let (opening, opened) = crossbeam_channel::bounded::<()>(0);
        let shared = self.0.clone();
        if threads::start("mcp stream", move || shared.listen(opening)).is_ok() {
            // A question that the server sends before the stream is open would be lost.
            let _ = opened.recv_timeout(LISTEN_TIME);
        }
    }

    fn is_open(&self) -> bool {
        !self.0.has_expired.load(Ordering::Relaxed)
    }

    fn close(&self) {
        self.0.closed.cancel();
        if self.0.session_id.get().is_some() {
            // A server may refuse, and ends idle sessions by itself.
            let _ = self.0.send(Method::Delete, &[], GOODBYE_TIME, &Cancel::new());
        }
    }
}

impl Drop for StreamableHttp {
    fn drop(&mut self) {
        self.0.closed.cancel();
    }
}

impl Shared {
    fn exchange(&self, id: u64, request: &Request) -> Result<Value, Failure> {
        let began = Instant::now();
        let message =
            Message::Request { id: id.into(), method: request.method.into(), params: request.params.clone() };
        let mut response = self.post(&message, request)?;
        if let (Era::Undecided, Some(session_id)) = (request.era, response.header("mcp-session-id")) {
            self.session_id.get_or_init(|| session_id.into());
        }
        if response.has_type("text/event-stream") {
            return self.follow(response, id, request, began);
        }
        response.give_up_after(self.listener.time_left(began, request.limit));
        let body = response.text(MAX_MESSAGE_BYTES);
        let body = body.map_err(|error| self.endpoint.explain_error(error, request.limit))?;
        match Message::parse(body.as_bytes()) {
            Some(Message::Response { outcome, .. }) => outcome.map_err(Failure::Fault),
            _ => Err(Failure::Refused(format!("its answer is not MCP{}\nCheck its `url`.", excerpt(&body)))),
        }
    }

    /// Waits for the answer on `stream`, and on the streams that continue it if it breaks off.
    fn follow<'a>(
        &'a self,
        mut stream: Response<'a>,
        id: u64,
        request: &Request,
        began: Instant,
    ) -> Result<Value, Failure> {
        let mut bookmark = Bookmark::new();
        let mut outcome = self.read_to_answer(&mut stream, id, request, began);
        while let Err(Failure::Lost(cause)) = &outcome {
            bookmark.note(&stream);
            let can_resume = request.era != Era::Modern && bookmark.last_event_id.is_some();
            if !can_resume || bookmark.idle_retries > MAX_IDLE_RETRIES {
                break;
            }
            let time_left = self.listener.time_left(began, request.limit);
            request.cancel.sleep(bookmark.pause.min(time_left))?;
            if bookmark.pause >= time_left {
                return Err(Failure::TimedOut(request.limit, String::new()));
            }
            match self.open_stream(&bookmark, request.limit, request.cancel) {
                Ok(resumed) => stream = resumed,
                Err(Failure::Unreachable(_) | Failure::Lost(_)) => continue,
                Err(Failure::Cancelled) => return Err(Failure::Cancelled),
                // Whatever the reason is now, the server did get the request, which must not be sent again.
                Err(failure) => {
                    return Err(Failure::Lost(format!("{cause}, and cannot be resumed: {failure}")));
                }
            }
            outcome = self.read_to_answer(&mut stream, id, request, began);
        }
        if matches!(outcome, Ok(_) | Err(Failure::Fault(_))) {
            stream.finish();
        }
        outcome
    }

    /// Reads events up to the response to request `id`.
    fn read_to_answer(
        &self,
        stream: &mut Response,
        id: u64,
        request: &Request,
        began: Instant,
    ) -> Result<Value, Failure> {
        let time_left = || self.listener.time_left(began, request.limit);
        loop {
            stream.give_up_after(time_left());
            let event = match stream.next_event() {
                Ok(Some(event)) => event,
                Ok(None) => return Err(Failure::Lost("its stream ended before the answer".into())),
                Err(http::Error::TimedOut) if !time_left().is_zero() => continue,
                Err(error) => return Err(self.endpoint.explain_error(error, request.limit)),
            };
            match Message::parse(event.data.as_bytes()) {
                Some(Message::Response { id: answered, outcome }) if answered == id || answered.is_null() => {
                    return outcome.map_err(Failure::Fault);
                }
                Some(Message::Request { id, method, params }) => {
                    let token = request.params["_meta"]["progressToken"].as_u64();
                    let outcome = self.listener.answer(&method, &params, token);
                    match self.post(&Message::Response { id, outcome }, request) {
                        Ok(response) => response.finish(),
                        Err(Failure::Cancelled) => return Err(Failure::Cancelled),
                        Err(failure) => {
                            return Err(Failure::Refused(format!("it took no answer: {failure}")));
                        }
                    }
                }
                Some(Message::Notification { method, params }) => self.listener.hear(&method, &params),
                _ => {}
            }
        }
    }

    /// Keeps open the stream on which a legacy server sends what belongs to no request. Dropping `opening`
    /// says that the first attempt is over.
    fn listen(self: &Arc<Self>, opening: Sender<()>) {
        let mut opening = Some(opening);
        let mut bookmark = Bookmark::new();
        let mut failures = 0;
        while failures <= MAX_IDLE_RETRIES {
            let opened = self.open_stream(&bookmark, LONGEST_TIME, &self.closed);
            drop(opening.take());
            match opened {
                Ok(mut stream) => {
                    failures = 0;
                    self.pass_on_events(&mut stream);
                    bookmark.note(&stream);
                }
                Err(Failure::Unreachable(_) | Failure::Lost(_)) => failures += 1,
                // A server need not offer this stream.
                Err(_) => return,
            }
            if self.closed.sleep(bookmark.pause.max(RETRY_TIME)).is_err() {
                return;
            }
        }
    }

    fn pass_on_events(self: &Arc<Self>, stream: &mut Response) {
        while let Ok(Some(event)) = stream.next_event() {
            match Message::parse(event.data.as_bytes()) {
                Some(Message::Request { id, method, params }) => {
                    let shared = self.clone();
                    let respond = move |outcome| shared.post_briefly(&Message::Response { id, outcome });
                    self.listener.answer_without_waiting(method, params, respond);
                }
                Some(Message::Notification { method, params }) => self.listener.hear(&method, &params),
                _ => {}
            }
        }
    }

    fn open_stream(
        &self,
        bookmark: &Bookmark,
        limit: Duration,
        cancel: &Cancel,
    ) -> Result<Response<'_>, Failure> {
        let headers = Vec::from_iter(bookmark.last_event_id.as_deref().map(|id| ("Last-Event-ID", id)));
        let stream = self.send(Method::Get, &headers, limit, cancel)?;
        if !stream.has_type("text/event-stream") {
            return Err(Failure::Refused("it offers no stream of events".into()));
        }
        Ok(stream)
    }

    /// Sends `message`, which is `request` or a part of serving it.
    fn post(&self, message: &Message, request: &Request) -> Result<Response<'_>, Failure> {
        if let Era::Legacy(version) = request.era {
            self.legacy_version.get_or_init(|| version);
        }
        let modern = headers::of_modern(request);
        let headers: Vec<_> = modern.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        self.send(Method::Post(message), &headers, request.limit, request.cancel)
    }

    /// Whoever interrupted a call is not to wait for the server.
    fn post_in_background(self: &Arc<Self>, message: Message) {
        let shared = self.clone();
        if let Err(error) = threads::start("mcp notice", move || shared.post_briefly(&message)) {
            log::warn!("cannot tell an MCP server to stop: {error}");
        }
    }

    /// For a message that nobody waits for, so that its loss can only be logged.
    fn post_briefly(&self, message: &Message) {
        match self.send(Method::Post(message), &[], SHORT_TIME, &Cancel::new()) {
            Ok(response) => response.finish(),
            Err(failure) => log::warn!("an MCP server did not take a message: {failure}"),
        }
    }

    /// Adds the session's headers. Only a 2xx response is returned.
    fn send(
        &self,
        method: Method,
        headers: &[(&str, &str)],
        limit: Duration,
        cancel: &Cancel,
    ) -> Result<Response<'_>, Failure> {
        let mut headers = headers.to_vec();
        if let Some(session_id) = self.session_id.get() {
            headers.push(("Mcp-Session-Id", session_id));
        }
        if let Some(version) = self.legacy_version.get() {
            headers.push(("MCP-Protocol-Version", version));
        }
        let response = self.endpoint.send(method, &headers, limit, cancel)?;
        if response.is_success() {
            return Ok(response);
        }
        let rejection = Rejection::read(response);
        // The protocol asks for a 404, but many servers say it with a 400. To a GET, either may only mean
        // that the server has no such stream.
        let is_forgotten = rejection.status == 404
            || rejection.status == 400 && rejection.body.to_lowercase().contains("session");
        if is_forgotten && self.session_id.get().is_some() && matches!(method, Method::Post(_)) {
            self.has_expired.store(true, Ordering::Relaxed);
            return Err(Failure::Expired);
        }
        Err(self.endpoint.explain_rejection(rejection))
    }
}

impl Bookmark {
    fn new() -> Self {
        Self { last_event_id: None, pause: RETRY_TIME, idle_retries: 0 }
    }

    /// Takes what a stream that has ended said about going on.
    fn note(&mut self, stream: &Response) {
        self.pause = stream.retry_after().unwrap_or(self.pause);
        match stream.last_event_id() {
            Some(id) if self.last_event_id.as_deref() != Some(id) => {
                self.last_event_id = Some(id.into());
                self.idle_retries = 0;
            }
            _ => self.idle_retries += 1,
        }
    }
}
