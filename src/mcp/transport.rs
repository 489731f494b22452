//! What stdio and Streamable HTTP have in common.

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::base::{Cancel, Cancelled, lock, text};
use crate::rpc::Fault;

pub const MODERN_VERSION: &str = "2026-07-28";
/// Newest first.
pub const LEGACY_VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

pub trait Transport: Send + Sync {
    /// A request that is given up is cancelled on the server too.
    fn request(&self, request: &Request) -> Result<Value, Failure>;

    fn notify(&self, notification: &Request) -> Result<(), Failure>;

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
    /// The server no longer knows the session, so it did nothing.
    Expired,
    /// The server is at this address instead.
    Moved(String),
    /// Nothing was sent.
    Unreachable(String),
    /// The server or the connection died, perhaps after the work was done.
    Lost(String),
}

/// Hears what a server sends unasked.
#[derive(Default)]
pub struct Listener {
    watchers: Mutex<HashMap<u64, Arc<Progress>>>,
    next_token: AtomicU64,
}

pub type Progress = dyn Fn(&str) + Send + Sync;

impl<'a> Request<'a> {
    /// `params` is an object.
    pub fn new(method: &'a str, mut params: Value, era: Era, limit: Duration, cancel: &'a Cancel) -> Self {
        if era == Era::Modern {
            let meta = &mut params["_meta"];
            meta["io.modelcontextprotocol/protocolVersion"] = MODERN_VERSION.into();
            meta["io.modelcontextprotocol/clientCapabilities"] = json!({});
            meta["io.modelcontextprotocol/clientInfo"] = client_info();
        }
        Self { method, params, era, mirrored: Vec::new(), limit, cancel }
    }

    /// The parameters of `notifications/cancelled`, if `failure` leaves the server working for nobody.
    pub fn cancellation(&self, id: u64, failure: &Failure) -> Option<Value> {
        let reason = match failure {
            Failure::Cancelled => "interrupted",
            Failure::TimedOut(..) => "timed out",
            _ => return None,
        };
        // A handshake may not be cancelled.
        self.method.starts_with("tools/").then(|| json!({"requestId": id, "reason": reason}))
    }
}

pub fn client_info() -> Value {
    json!({"name": "myco", "version": crate::base::VERSION})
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

impl Listener {
    /// Gives `work` a token; progress that the server reports under it goes to `show`.
    pub fn watching<T>(&self, show: Arc<Progress>, work: impl FnOnce(u64) -> T) -> T {
        let token = self.next_token.fetch_add(1, Ordering::Relaxed) + 1;
        lock(&self.watchers).insert(token, show);
        let outcome = work(token);
        lock(&self.watchers).remove(&token);
        outcome
    }

    pub fn hear(&self, method: &str, params: &Value) {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Report {
            progress_token: u64,
            progress: f64,
            total: Option<f64>,
            message: Option<String>,
        }
        if method == "notifications/progress"
            && let Ok(report) = Report::deserialize(params)
        {
            let watcher = lock(&self.watchers).get(&report.progress_token).cloned();
            let total = report.total.map(|total| format!(" of {total}")).unwrap_or_default();
            let line = format!("{}{total} {}", report.progress, report.message.unwrap_or_default());
            watcher.inspect(|show| show(&text::one_line(&line, 200)));
        }
    }

    /// myco declares no capabilities, so a ping is all that it may be asked.
    pub fn answer(method: &str) -> Result<Value, Fault> {
        match method {
            "ping" => Ok(json!({})),
            _ => Err(Fault::new(Fault::METHOD_NOT_FOUND, format!("myco does not offer {method}"))),
        }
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
                let place = location.split('?').next().unwrap_or_default();
                write!(f, "it redirects to {place}; if that is right, make it the `url`")
            }
            Self::Refused(cause) | Self::Unreachable(cause) | Self::Lost(cause) => f.write_str(cause),
        }
    }
}

impl std::error::Error for Failure {}
