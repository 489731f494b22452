//! One HTTP address of a server, with the user's headers and sign-in on every request.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::server::Setup;
use super::transport::Failure;
use crate::auth::oauth::{Challenge, Credentials};
use crate::base::{Cancel, Cancelled, text};
use crate::http::{self, Response, Url};
use crate::rpc::Message;

/// For messages that the server only has to take, and for the bodies of errors.
pub const SHORT_TIME: Duration = Duration::from_secs(10);
const MAX_ERROR_BYTES: usize = 1 << 20;

pub struct Endpoint {
    client: http::Client,
    server_name: String,
    own_headers: BTreeMap<String, String>,
    credentials: Option<Arc<Credentials>>,
}

#[derive(Clone, Copy)]
pub enum Method<'a> {
    Get,
    Post(&'a Message),
    Delete,
}

/// The status and body of a response that is no success.
pub struct Rejection {
    pub status: u16,
    pub body: String,
    location: Option<String>,
}

impl Endpoint {
    pub fn new(url: &str, setup: &Setup) -> Result<Self, Failure> {
        let client = http::Client::new(url, &setup.config.env)
            .map_err(|error| Failure::Unreachable(format!("cannot use its `url`: {error:#}")))?;
        Ok(Self {
            client,
            server_name: setup.entry.name.clone(),
            own_headers: setup.entry.settings.headers.clone(),
            credentials: setup.credentials.clone(),
        })
    }

    pub fn url(&self) -> &Url {
        self.client.url()
    }

    /// Returns the response whatever its status, unless that asks for a key or a sign-in.
    pub fn send(
        &self,
        method: Method,
        headers: &[(&str, &str)],
        limit: Duration,
        cancel: &Cancel,
    ) -> Result<Response<'_>, Failure> {
        let Some(credentials) = &self.credentials else {
            let response = self.send_with(None, method, headers, limit, cancel)?;
            if matches!(response.status, 401 | 403) {
                return Err(self.unauthorized(response, "Check the `Authorization` in its `headers`."));
            }
            return Ok(response);
        };
        let token = credentials.token(cancel).map_err(sign_in_failure)?;
        let mut response = self.send_with(token.as_deref(), method, headers, limit, cancel)?;
        // A request that was refused has done nothing, so it is safe to send again.
        if response.status == 401
            && let Some(stale) = &token
            && let Some(renewed) = credentials.renew(stale, cancel).map_err(sign_in_failure)?
        {
            response = self.send_with(Some(&renewed), method, headers, limit, cancel)?;
        }
        if !matches!(response.status, 401 | 403) {
            return Ok(response);
        }
        let challenge = Challenge::parse(response.header("www-authenticate").unwrap_or_default());
        let login = format!("myco mcp login {}", self.server_name);
        let advice = if challenge.lacks_scope {
            format!("The sign-in does not cover this. The user can widen it by running: {login}")
        } else if token.is_none() {
            format!("Give it a key in `headers`, or have the user sign in by running: {login}")
        } else if response.status == 401 {
            format!("The sign-in has ended. The user can sign in again by running: {login}")
        } else {
            return Ok(response);
        };
        credentials.note_refusal(challenge, cancel).map_err(sign_in_failure)?;
        Err(self.unauthorized(response, &advice))
    }

    pub fn explain_rejection(&self, rejection: Rejection) -> Failure {
        let Rejection { status, body, location } = rejection;
        if let (300..=399, Some(location)) = (status, location) {
            return Failure::Moved(location);
        }
        if let Some(Message::Response { outcome: Err(fault), .. }) = Message::parse(body.as_bytes()) {
            return Failure::Fault(fault);
        }
        let what = self.describe(status, &body);
        match status {
            400 => Failure::WrongTransport(what),
            404 | 405 => {
                Failure::WrongTransport(what + "\nCheck its `url`, which often ends in /mcp or /sse.")
            }
            _ => Failure::Refused(what),
        }
    }

    pub fn explain_error(&self, error: http::Error, limit: Duration) -> Failure {
        let cause = format!("{}: {error}", self.url());
        match error {
            http::Error::Cancelled => Failure::Cancelled,
            http::Error::TimedOut => Failure::TimedOut(limit, String::new()),
            http::Error::Unreachable(_) => Failure::Unreachable(cause),
            http::Error::Broken(_) => Failure::Lost(cause),
            http::Error::Fatal(_) => Failure::Refused(cause),
        }
    }

    fn send_with(
        &self,
        token: Option<&str>,
        method: Method,
        headers: &[(&str, &str)],
        limit: Duration,
        cancel: &Cancel,
    ) -> Result<Response<'_>, Failure> {
        let bearer = token.map(|token| format!("Bearer {token}"));
        let mut all: Vec<_> =
            self.own_headers.iter().map(|(name, value)| (name.as_str(), value.trim())).collect();
        if let Some(bearer) = &bearer {
            all.push(("Authorization", bearer));
        }
        all.extend(headers);
        let response = match method {
            Method::Get => {
                all.push(("Accept", "text/event-stream"));
                self.client.get(&all, limit, cancel)
            }
            Method::Post(message) => {
                all.push(("Content-Type", "application/json"));
                all.push(("Accept", "application/json, text/event-stream"));
                self.client.post(&all, message.to_json(), limit, cancel)
            }
            Method::Delete => self.client.delete(&all, limit, cancel),
        };
        response.map_err(|error| self.explain_error(error, limit))
    }

    fn unauthorized(&self, response: Response, advice: &str) -> Failure {
        let Rejection { status, body, .. } = Rejection::read(response);
        Failure::Unauthorized(format!("{}\n{advice}", self.describe(status, &body)))
    }

    fn describe(&self, status: u16, body: &str) -> String {
        format!("{} answered HTTP {status}{}", self.url(), excerpt(body))
    }
}

impl Rejection {
    pub fn read(mut response: Response) -> Self {
        response.give_up_after(SHORT_TIME);
        Self {
            status: response.status,
            body: response.text(MAX_ERROR_BYTES).unwrap_or_default(),
            location: response.header("location").map(String::from),
        }
    }
}

/// The start of `body` after a colon, or nothing if it is blank.
pub fn excerpt(body: &str) -> String {
    let line = text::one_line(body, 300);
    if line.is_empty() { line } else { format!(": {line}") }
}

fn sign_in_failure(error: anyhow::Error) -> Failure {
    if error.is::<Cancelled>() { Failure::Cancelled } else { Failure::Unauthorized(format!("{error:#}")) }
}
