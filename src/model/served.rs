//! A model behind a server: one attempt at a reply, and what follows when it fails.

use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;

use super::complaint::{Complaint, Kind};
use super::endpoint::{Credential, Endpoint};
use super::table::Traits;
use super::wire::{Ask, Extra, Fault, Progress, Wire};
use super::{Delta, Model, ModelError, ModelInfo, Reply, Request, anthropic, chat, responses};
use crate::base::{Cancel, lock, text};
use crate::config::{Config, Protocol, Secrets};
use crate::http::{self, Client, Response};
use crate::model::message::Block;

const RETRIES: u32 = 5;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const MAX_WAIT: Duration = Duration::from_secs(300);
/// A stream that only pings is given this many times as long as a silent one.
const PING_PATIENCE: u32 = 3;
/// Just under Anthropic's limit. A server may hang up on more without saying why.
const MAX_REQUEST_BYTES: usize = 30 << 20;
const MAX_STREAM_BYTES: usize = 128 << 20;
/// With less room than this for the reply, the conversation counts as too long.
const MIN_ROOM_TOKENS: u64 = 4096;
const MAX_MESSAGE_CHARS: usize = 600;

pub struct Served {
    info: ModelInfo,
    name: String,
    traits: Traits,
    endpoint: Endpoint,
    wire: &'static Wire,
    client: Client,
    patience: Duration,
    secrets: Secrets,
    refused: Mutex<Vec<Extra>>,
}

/// What follows a failed attempt.
enum Next {
    /// The request has been changed as the provider asked.
    AskAgain,
    Retry {
        reason: String,
        after: Option<Duration>,
    },
    GiveUp(ModelError),
}

impl Served {
    pub fn new(
        id: String,
        name: String,
        traits: Traits,
        endpoint: Endpoint,
        config: &Config,
    ) -> Result<Self> {
        let wire = match endpoint.protocol {
            Protocol::Anthropic => &anthropic::WIRE,
            Protocol::Responses => &responses::WIRE,
            Protocol::Chat => &chat::WIRE,
        };
        if let Credential::Key { variable, value } = &endpoint.credential {
            let is_legal = value.bytes().all(|byte| matches!(byte, b' '..=b'~'));
            anyhow::ensure!(
                is_legal,
                "{variable} holds a line break or another character that no key has; set it again"
            );
        }
        let Traits { context_window, estimated, price, .. } = traits;
        Ok(Self {
            info: ModelInfo { id, context_window, estimated, price },
            client: Client::new(&endpoint.url_of(wire.path), &config.env)?,
            patience: Duration::from_secs_f64(config.settings.limits.stream_idle_secs),
            secrets: config.secrets.clone(),
            refused: Mutex::default(),
            name,
            traits,
            endpoint,
            wire,
        })
    }

    fn attempt(&self, ask: &Ask, cancel: &Cancel, watch: &mut dyn FnMut(Delta)) -> Result<Reply, Fault> {
        let body = ask.request.history.encode(&self.info.id, &(self.wire.head)(ask), self.wire.step);
        if body.len() > MAX_REQUEST_BYTES {
            return Err(Fault::Oversized);
        }
        let headers = self.endpoint.headers();
        let headers: Vec<_> = headers.iter().map(|(name, value)| (*name, value.as_str())).collect();
        let mut response = self.client.post(&headers, body, self.patience, cancel)?;
        if !response.is_success() {
            return Err(Fault::Complaint(Complaint::read(&mut response)?));
        }
        let mut has_spoken = false;
        let reply = self.read_stream(&mut response, &mut |delta| match delta {
            Delta::Text("") | Delta::Thinking("") => {}
            _ => {
                has_spoken |= matches!(delta, Delta::Text(_));
                watch(delta);
            }
        })?;
        response.finish();
        for block in reply.blocks.iter().filter(|_| !has_spoken) {
            if let Block::Text { text, .. } = block {
                watch(Delta::Text(text));
            }
        }
        Ok(reply)
    }

    fn read_stream(&self, response: &mut Response, watch: &mut dyn FnMut(Delta)) -> Result<Reply, Fault> {
        let (mut decoder, mut bytes) = ((self.wire.decoder)(), 0);
        let event_patience = self.patience.saturating_mul(PING_PATIENCE);
        response.give_up_after(event_patience);
        while let Some(event) = response.next_event()? {
            bytes += event.data.len();
            if bytes > MAX_STREAM_BYTES {
                let limit = text::size(MAX_STREAM_BYTES as u64);
                return Err(http::Error::Fatal(format!("the reply's stream is over {limit}")).into());
            }
            if event.name == "error" {
                return Err(Fault::in_stream(&event.data));
            }
            match decoder.event(&event.data, watch)? {
                Progress::Idle => {}
                Progress::Advanced => response.give_up_after(event_patience),
                Progress::Ended => break,
            }
        }
        decoder.finish().ok_or_else(|| match response.stray_text() {
            stray if stray.contains("\"error\":") && !stray.contains("\"error\":null") => {
                Fault::in_stream(stray)
            }
            stray if bytes == 0 && !stray.is_empty() && !response.has_type("text/event-stream") => {
                let setting = &self.endpoint.url_setting;
                http::Error::Fatal(format!("the answer is not a stream of events; check {setting}")).into()
            }
            _ => Fault::Garbled("the stream ended before the reply did".into()),
        })
    }

    fn after_fault(&self, fault: Fault, request: &Request, room: &mut Option<u64>) -> Next {
        let cause = match fault {
            Fault::Complaint(complaint) => return self.after_complaint(&complaint, request, room),
            Fault::Oversized => {
                let message = format!("the request is over {}", text::size(MAX_REQUEST_BYTES as u64));
                return Next::GiveUp(too_large(message, request));
            }
            Fault::Http(http::Error::Cancelled) => return Next::GiveUp(ModelError::Cancelled),
            Fault::Http(http::Error::Fatal(cause)) => {
                return Next::GiveUp(ModelError::Failed(self.say(&cause)));
            }
            Fault::Http(http::Error::TimedOut) => "the reply stalled".into(),
            Fault::Http(error @ http::Error::Unreachable(_)) if self.endpoint.url.is_loopback() => {
                format!("{error} (is the server running?)")
            }
            Fault::Http(error) => error.to_string(),
            Fault::Garbled(cause) => cause,
        };
        Next::Retry { reason: self.say(&cause), after: None }
    }

    fn after_complaint(&self, complaint: &Complaint, request: &Request, room: &mut Option<u64>) -> Next {
        let status = complaint.status.map_or("error".into(), |status| format!("HTTP {status}"));
        let message = self.say(format!("{status}: {}", complaint.message).trim_end_matches(['.', ':', ' ']));
        let advice = match complaint.kind(request.history.has_images(), request.history.has_reasoning()) {
            Kind::Transient => return Next::Retry { reason: message, after: complaint.retry_after },
            Kind::LittleRoom(tokens) if tokens >= MIN_ROOM_TOKENS && room.replace(tokens).is_none() => {
                return Next::AskAgain;
            }
            Kind::Other if self.stop_sending(complaint) => return Next::AskAgain,
            Kind::Image => return Next::GiveUp(ModelError::ImageRejected(message)),
            Kind::TooLarge => return Next::GiveUp(too_large(message, request)),
            Kind::Overflow(limit) => return Next::GiveUp(ModelError::Overflow { message, limit }),
            Kind::LittleRoom(_) => {
                return Next::GiveUp(ModelError::Overflow { message, limit: None });
            }
            Kind::StaleReasoning => return Next::GiveUp(ModelError::StaleReasoning(message)),
            kind => self.advice(&kind, complaint.status),
        };
        Next::GiveUp(ModelError::Failed(format!("{message}.{advice}")))
    }

    /// Whether `complaint` names a field that can be left out from now on.
    fn stop_sending(&self, complaint: &Complaint) -> bool {
        let mut refused = lock(&self.refused);
        let new: Vec<_> =
            Extra::named_in(&complaint.words).filter(|extra| !refused.contains(extra)).collect();
        refused.extend(&new);
        !new.is_empty()
    }

    fn advice(&self, kind: &Kind, status: Option<u16>) -> String {
        let setting = &self.endpoint.url_setting;
        match (kind, &self.endpoint.credential) {
            (Kind::BadKey, Credential::Key { variable, .. }) => format!(" Check the key in {variable}."),
            (Kind::BadKey, _) => " No key was sent: set the variable that its api_key_env names.".into(),
            (Kind::Quota, _) => " Add credit or raise the limit there, or choose another model.".into(),
            (Kind::NotFound, _) if self.name == "grok-4.5-build" => " Try: myco --model grok-4.5".into(),
            (Kind::NotFound, _) => format!(" Check the model's name ({}) and {setting}.", self.name),
            _ if status.is_some_and(|status| status < 400) => {
                format!(" Keys do not follow redirects; put the final address in {setting}.")
            }
            _ => String::new(),
        }
    }

    /// A server's words, fit to be shown and logged.
    fn say(&self, words: &str) -> String {
        let mut words = text::plain(words);
        self.secrets.mask(&mut words);
        format!("{}: {}", self.endpoint.url, text::one_line(&words, MAX_MESSAGE_CHARS))
    }
}

impl Model for Served {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    fn reply(
        &self,
        request: &Request,
        cancel: &Cancel,
        watch: &mut dyn FnMut(Delta),
    ) -> Result<Reply, ModelError> {
        let (mut retries, mut room) = (0, None);
        loop {
            let refused = lock(&self.refused).clone();
            let ask = Ask { request, name: &self.name, traits: &self.traits, room, refused: &refused };
            let fault = match self.attempt(&ask, cancel, watch) {
                Ok(reply) => return Ok(reply),
                Err(fault) => fault,
            };
            let (reason, after) = match self.after_fault(fault, request, &mut room) {
                Next::AskAgain => continue,
                Next::Retry { reason, after } => (reason, after),
                Next::GiveUp(error) => return Err(error),
            };
            let wait = after.unwrap_or_else(|| backoff(retries));
            if wait > MAX_WAIT {
                let wait = text::duration(wait);
                return Err(ModelError::Failed(format!(
                    "{reason}. It asks for a wait of {wait}; try again then."
                )));
            }
            if retries == RETRIES {
                return Err(ModelError::Failed(format!("{reason}. Gave up after {RETRIES} retries.")));
            }
            retries += 1;
            watch(Delta::Retrying { attempt: retries, of: RETRIES, wait, reason: &reason });
            cancel.sleep(wait).or(Err(ModelError::Cancelled))?;
        }
    }
}

/// Images take far more bytes than tokens, so they are the first suspects.
fn too_large(message: String, request: &Request) -> ModelError {
    if request.history.has_images() {
        return ModelError::ImageRejected(message);
    }
    ModelError::Overflow { message, limit: None }
}

/// Doubles each time, less up to a quarter, so that agents that failed together do not retry together.
fn backoff(retries: u32) -> Duration {
    let chance = f64::from(uuid::Uuid::new_v4().as_bytes()[0]) / 255.0;
    (FIRST_BACKOFF * (1 << retries)).mul_f64(1.0 - chance / 4.0)
}
