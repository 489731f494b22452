//! A response as it arrives. Every wait ends on cancellation, on silence or at a deadline.

use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, select_biased};
use ureq::http::{HeaderMap, Request};

use super::connection::{Connection, Piece};
use super::sse::{Event, Reader};
use super::{Body, Client, Error, failure};
use crate::base::{Cancel, text};

/// How long [`Response::finish`] waits for a server to end a body whose content is all in.
const FINISH_TIME: Duration = Duration::from_millis(100);

/// Dropping it before the body's end closes the connection.
pub struct Response<'a> {
    pub status: u16,
    headers: HeaderMap,
    client: &'a Client,
    /// Gone once the body has ended.
    connection: Option<Connection>,
    pieces: Receiver<Piece>,
    events: Reader,
    patience: Duration,
    deadline: Option<Instant>,
    cancel: Cancel,
}

impl<'a> Response<'a> {
    /// `name` in any letter case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Whether the `Content-Type` is `media_type`, such as `text/event-stream`.
    pub fn has_type(&self, media_type: &str) -> bool {
        let stated = self.header("content-type").and_then(|value| value.split(';').next());
        stated.is_some_and(|stated| stated.trim().eq_ignore_ascii_case(media_type))
    }

    /// From now on reading fails once `time` has passed, even if bytes keep coming. It can be renewed.
    pub fn give_up_after(&mut self, time: Duration) {
        self.deadline = Instant::now().checked_add(time);
    }

    /// The next server-sent event, or `None` at the end of the body.
    pub fn next_event(&mut self) -> Result<Option<Event>, Error> {
        self.cancel.check()?;
        loop {
            if let Some(event) = self.events.pop() {
                return Ok(Some(event));
            }
            match self.next_bytes()? {
                Some(bytes) => self.events.feed(&bytes)?,
                None => return Ok(self.events.finish()),
            }
        }
    }

    /// The newest `id` that the stream gave, with which it can be taken up again.
    pub fn last_event_id(&self) -> Option<&str> {
        self.events.last_id()
    }

    /// The wait that the stream asked for, in a `retry` field, before it is taken up again.
    pub fn retry_after(&self) -> Option<Duration> {
        self.events.retry_after()
    }

    /// The start of whatever the stream held besides events: an error that was sent as plain JSON, say.
    pub fn stray_text(&self) -> &str {
        self.events.stray_text()
    }

    /// The whole body, which may hold `limit` bytes at most.
    pub fn text(&mut self, limit: usize) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(&self.bytes(limit)?).into_owned())
    }

    /// The same, undecoded.
    pub fn bytes(&mut self, limit: usize) -> Result<Vec<u8>, Error> {
        let mut body = Vec::new();
        while let Some(bytes) = self.next_bytes()? {
            body.extend(bytes);
            if body.len() > limit {
                return Err(Error::Fatal(format!("the answer is over {}", text::size(limit as u64))));
            }
        }
        Ok(body)
    }

    /// Skips the little that is left of the body, so that the connection can serve again.
    pub fn finish(mut self) {
        self.give_up_after(FINISH_TIME);
        while let Ok(Some(_)) = self.next_bytes() {}
    }

    pub(super) fn start(
        client: &'a Client,
        connection: Connection,
        request: Request<Body>,
        patience: Duration,
        cancel: &Cancel,
    ) -> Result<Self, Error> {
        let mut response = Self {
            status: 0,
            headers: HeaderMap::new(),
            client,
            pieces: connection.run(request),
            connection: Some(connection),
            events: Reader::default(),
            patience,
            deadline: None,
            cancel: cancel.clone(),
        };
        if let Piece::Head { status, headers } = response.next_piece()? {
            response.status = status;
            response.headers = headers;
        }
        if response.status == failure::PROXY_WANTS_LOGIN
            && let Some(proxy) = client.route.forwarding_proxy()
        {
            return Err(failure::proxy_wants_login(proxy));
        }
        Ok(response)
    }

    fn next_bytes(&mut self) -> Result<Option<Vec<u8>>, Error> {
        if self.connection.is_some()
            && let Piece::Bytes(bytes) = self.next_piece()?
        {
            return Ok(Some(bytes));
        }
        if let Some(connection) = self.connection.take() {
            connection.keep(self.client);
        }
        Ok(None)
    }

    fn next_piece(&self) -> Result<Piece, Error> {
        let left = match self.deadline {
            Some(deadline) => deadline.checked_duration_since(Instant::now()).ok_or(Error::TimedOut)?,
            None => self.patience,
        };
        select_biased! {
            recv(self.cancel.signal()) -> _ => Err(Error::Cancelled),
            recv(self.pieces) -> piece => match piece {
                Ok(Piece::Failed(error)) => Err(error),
                Ok(piece) => Ok(piece),
                Err(_) => Err(Error::Broken("the request ended without an answer".into())),
            },
            default(left.min(self.patience)) => Err(Error::TimedOut),
        }
    }
}

impl Drop for Response<'_> {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take() {
            connection.close();
        }
    }
}
