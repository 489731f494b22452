//! What the three ways of reaching a server have in common.

use std::fmt;
use std::time::Duration;

use serde_json::{Value, json};

use crate::base::{Cancel, Cancelled, VERSION, text};
use crate::rpc::Fault;

pub const MODERN_VERSION: &str = "2026-07-28";
/// Newest first.
pub const LEGACY_VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

pub trait Transport: Send + Sync {
    /// A request that is given up is cancelled on the server too.
    fn request(&self, request: &Request) -> Result<Value, Failure>;

    fn notify(&self, notification: &Request) -> Result<(), Failure>;

    /// Makes sure that a legacy server can reach myco outside any request.
    fn listen(&self) {}

    /// False once only a new connection can help.
    fn is_open(&self) -> bool;

    fn close(&self);
}

pub struct Request<'a> {
    pub method: &'a str,
    pub params: Value,
    pub era: Era,
    /// Arguments that a modern server also wants as HTTP headers.
    pub mirrored: Vec<(String, String)>,
    pub limit: Duration,
    pub cancel: &'a Cancel,
}

/// The protocol changed so much in 2026 that it has two eras.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Era {
    /// Every request stands alone.
    Modern,
    /// A session, with the version that `initialize` agreed on.
    Legacy(&'static str),
    /// `initialize` itself.
    Undecided,
}

/// Why a request got no result.
#[derive(Debug)]
pub enum Failure {
    Cancelled,
    /// With whatever the server said meanwhile.
    TimedOut(Duration, String),
    /// The server answered with a JSON-RPC error.
    Fault(Fault),
    /// The server answered, but not as MCP asks.
    Refused(String),
    /// The address takes no such POST, so it may be that of a server with the old SSE transport.
    WrongTransport(String),
    /// The server wants a key or a sign-in, or another one.
    Unauthorized(String),
    /// The server no longer knows the session, so it did nothing.
    Expired,
    /// The server is at this address instead.
    Moved(String),
    /// Nothing was sent.
    Unreachable(String),
    /// The server or the connection died, perhaps after the work was done.
    Lost(String),
}

impl<'a> Request<'a> {
    /// `params` is an object, or null for a notification that has none.
    pub fn new(method: &'a str, params: Value, era: Era, limit: Duration, cancel: &'a Cancel) -> Self {
        Self { method, params, era, mirrored: Vec::new(), limit, cancel }
    }

    /// Adds what a modern server needs with every request, since it has no session to remember it by.
    #[must_use]
    pub fn introducing(mut self, capabilities: Value) -> Self {
        if self.era == Era::Modern {
            let meta = &mut self.params["_meta"];
            meta["io.modelcontextprotocol/protocolVersion"] = MODERN_VERSION.into();
            meta["io.modelcontextprotocol/clientCapabilities"] = capabilities;
            meta["io.modelcontextprotocol/clientInfo"] = client_info();
        }
        self
    }

    /// The parameters of `notifications/cancelled`, if `failure` leaves the server working for nobody.
    pub fn cancellation(&self, id: u64, failure: &Failure) -> Option<Value> {
        let reason = match failure {
            Failure::Cancelled => "interrupted",
            Failure::TimedOut(..) => "timed out",
            _ => return None,
        };
        let is_handshake = matches!(self.method, "initialize" | "server/discover");
        (!is_handshake).then(|| json!({"requestId": id, "reason": reason}))
    }
}

pub fn client_info() -> Value {
    json!({"name": "myco", "version": VERSION})
}

impl Era {
    pub fn version(self) -> Option<&'static str> {
        match self {
            Self::Modern => Some(MODERN_VERSION),
            Self::Legacy(version) => Some(version),
            Self::Undecided => None,
        }
    }
}

impl Failure {
    /// The server's answer to `method` does not have the shape that the protocol gives it.
    pub fn malformed(method: &str, error: serde_json::Error) -> Self {
        Self::Refused(format!(
            "its answer to {method} is not MCP: {}",
            text::one_line(&error.to_string(), 300)
        ))
    }
}

impl From<Cancelled> for Failure {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cancelled => Cancelled.fmt(f),
            Self::TimedOut(limit, said) => write!(f, "no answer in {}{said}", text::duration(*limit)),
            Self::Fault(fault) => fault.fmt(f),
            Self::Expired => f.write_str("it forgets each session as soon as it is opened"),
            Self::Moved(location) => {
                // The query may hold a key.
                let place = location.split('?').next().unwrap_or_default();
                write!(f, "it redirects to {place}; if that is right, make it the `url`")
            }
            Self::Refused(cause)
            | Self::WrongTransport(cause)
            | Self::Unauthorized(cause)
            | Self::Unreachable(cause)
            | Self::Lost(cause) => f.write_str(cause),
        }
    }
}

impl std::error::Error for Failure {}
