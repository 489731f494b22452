//! Streamable HTTP: a POST a message, answered by one JSON body or by a stream of events.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::headers;
use super::transport::{Era, Failure, Listener, Request, Transport};
use crate::base::{Cancel, text};
use crate::config::Environment;
use crate::http::{self, Response};
use crate::rpc::{MAX_MESSAGE_BYTES, Message};

const NOTICE_TIME: Duration = Duration::from_secs(10);
const GOODBYE_TIME: Duration = Duration::from_secs(1);
const MAX_ERROR_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Http(Arc<Endpoint>);

struct Endpoint {
    client: http::Client,
    /// The user's.
    headers: BTreeMap<String, String>,
    listener: Arc<Listener>,
    session: OnceLock<String>,
    version: OnceLock<&'static str>,
    has_expired: AtomicBool,
    next_id: AtomicU64,
}

impl Http {
    pub fn new(
        url: &str,
        headers: &BTreeMap<String, String>,
        env: &Environment,
        listener: Arc<Listener>,
    ) -> Result<Self, Failure> {
        let client = http::Client::new(url, env);
        Ok(Self(Arc::new(Endpoint {
            client: client
                .map_err(|error| Failure::Unreachable(format!("cannot use its `url`: {error:#}")))?,
            headers: headers.clone(),
            listener,
            session: OnceLock::new(),
            version: OnceLock::new(),
            has_expired: AtomicBool::new(false),
            next_id: AtomicU64::new(1),
        })))
    }
}

impl Transport for Http {
    fn request(&self, request: &Request) -> Result<Value, Failure> {
        let id = self.0.next_id.fetch_add(1, Ordering::Relaxed);
        self.0.exchange(id, request).inspect_err(|failure| {
            // To a modern server the closed stream has said it already.
            if let (Era::Legacy(_), Some(params)) = (request.era, request.cancellation(id, failure)) {
                let (this, era) = (self.clone(), request.era);
                // On a thread, since whoever interrupted is not to wait for the server.
                thread::spawn(move || {
                    this.notify(&Request::new(
                        "notifications/cancelled",
                        params,
                        era,
                        NOTICE_TIME,
                        &Cancel::new(),
                    ))
                });
            }
        })
    }

    fn notify(&self, notification: &Request) -> Result<(), Failure> {
        let (method, params) = (notification.method.into(), notification.params.clone());
        self.0.post(&Message::Notification { method, params }, notification).map(Response::finish)
    }

    fn is_open(&self) -> bool {
        !self.0.has_expired.load(Ordering::Relaxed)
    }

    fn close(&self) {
        if self.0.session.get().is_some() {
            // A server may refuse, and ends idle sessions by itself.
            let _ = self.0.client.delete(&self.0.standing_headers(), GOODBYE_TIME, &Cancel::new());
        }
    }
}

impl Endpoint {
    fn exchange(&self, id: u64, request: &Request) -> Result<Value, Failure> {
        let start = Instant::now();
        let (method, params) = (request.method.into(), request.params.clone());
        let mut response = self.post(&Message::Request { id: id.into(), method, params }, request)?;
        response.give_up_after(request.limit.saturating_sub(start.elapsed()));
        if let (Era::Undecided, Some(session)) = (request.era, response.header("mcp-session-id")) {
            self.session.get_or_init(|| session.into());
        }
        if response.has_type("text/event-stream") {
            return self.follow(response, id, request);
        }
        let body = response.text(MAX_MESSAGE_BYTES).map_err(|error| self.explain(error, request))?;
        match Message::parse(body.as_bytes()) {
            Some(Message::Response { outcome, .. }) => outcome.map_err(Failure::Fault),
            _ => Err(Failure::Refused(format!("its answer is not MCP{}\nCheck its `url`.", excerpt(&body)))),
        }
    }

    /// Reads events up to the response to request `id`.
    fn follow(&self, mut stream: Response, id: u64, request: &Request) -> Result<Value, Failure> {
        while let Some(event) = stream.next_event().map_err(|error| self.explain(error, request))? {
            match Message::parse(event.data.as_bytes()) {
                Some(Message::Response { id: answered, outcome }) if answered == id || answered.is_null() => {
                    stream.finish();
                    return outcome.map_err(Failure::Fault);
                }
                Some(Message::Request { id, method, .. }) => {
                    self.post(&Message::Response { id, outcome: Listener::answer(&method) }, request)?
                        .finish();
                }
                Some(Message::Notification { method, params }) => self.listener.hear(&method, &params),
                _ => {}
            }
        }
        Err(Failure::Lost("its stream ended before the answer".into()))
    }

    /// Sends `message`, which is `request` or a part of serving it. Only a 2xx response is returned.
    fn post(&self, message: &Message, request: &Request) -> Result<Response<'_>, Failure> {
        if let Era::Legacy(version) = request.era {
            self.version.get_or_init(|| version);
        }
        let modern = headers::of_modern(request);
        let mut headers = self.standing_headers();
        headers.extend([
            ("Content-Type", "application/json"),
            ("Accept", "application/json, text/event-stream"),
        ]);
        headers.extend(modern.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        let response = self.client.post(&headers, message.to_json(), request.limit, request.cancel);
        let response = response.map_err(|error| self.explain(error, request))?;
        if response.is_success() { Ok(response) } else { Err(self.refusal(response)) }
    }

    fn standing_headers(&self) -> Vec<(&str, &str)> {
        let users = self.headers.iter().map(|(name, value)| (name.as_str(), value.trim()));
        let session = self.session.get().map(|session| ("Mcp-Session-Id", session.as_str()));
        users
            .chain(session)
            .chain(self.version.get().map(|version| ("MCP-Protocol-Version", *version)))
            .collect()
    }

    fn refusal(&self, mut response: Response) -> Failure {
        response.give_up_after(NOTICE_TIME);
        let (status, body) = (response.status, response.text(MAX_ERROR_BYTES).unwrap_or_default());
        // The protocol asks for a 404, but many servers say it with a 400.
        let is_forgotten = status == 404 || status == 400 && body.to_lowercase().contains("session");
        if is_forgotten && self.session.get().is_some() {
            self.has_expired.store(true, Ordering::Relaxed);
            return Failure::Expired;
        }
        let advice = match (status, Message::parse(body.as_bytes()), response.header("location")) {
            (300..=399, _, Some(location)) => return Failure::Moved(location.into()),
            (401 | 403, ..) => {
                "\nGive it a key in `headers`. For a sign-in through the browser, see `myco --help mcp`."
            }
            (_, Some(Message::Response { outcome: Err(fault), .. }), _) => return Failure::Fault(fault),
            (404 | 405, ..) => {
                "\nCheck its `url`. It must be for Streamable HTTP (often /mcp), not the older SSE (often /sse)."
            }
            _ => "",
        };
        Failure::Refused(format!("{} answered HTTP {status}{}{advice}", self.client.url(), excerpt(&body)))
    }

    fn explain(&self, error: http::Error, request: &Request) -> Failure {
        let cause = format!("{}: {error}", self.client.url());
        match error {
            http::Error::Cancelled => Failure::Cancelled,
            http::Error::TimedOut => Failure::TimedOut(request.limit, String::new()),
            http::Error::Unreachable(_) => Failure::Unreachable(cause),
            http::Error::Broken(_) => Failure::Lost(cause),
            http::Error::Fatal(_) => Failure::Refused(cause),
        }
    }
}

fn excerpt(body: &str) -> String {
    let line = text::one_line(body, 300);
    if line.is_empty() { line } else { format!(": {line}") }
}
