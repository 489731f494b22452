//! Opening a connection, and finding out which of the protocol's two eras the server speaks.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Entry;
use super::http::Http;
use super::stdio::Stdio;
use super::transport::{
    Era, Failure, LEGACY_VERSIONS, Listener, MODERN_VERSION, Request, Transport, client_info,
};
use crate::base::Cancel;
use crate::config::Config;

/// How long `server/discover` goes unanswered before `initialize` is tried as well.
const PROBE_TIME: Duration = Duration::from_secs(2);
const UNSUPPORTED_VERSION: i64 = -32022;

pub struct Connection {
    pub transport: Box<dyn Transport>,
    pub listener: Arc<Listener>,
    pub greeting: Greeting,
}

pub struct Greeting {
    pub era: Era,
    /// The server's advice on using its tools.
    pub instructions: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Hello {
    protocol_version: String,
    supported_versions: Vec<String>,
    instructions: Option<String>,
}

pub fn connect(entry: &Entry, config: &Config, cancel: &Cancel) -> Result<Connection, Failure> {
    let listener = Arc::<Listener>::default();
    let greet = |transport: Box<dyn Transport>, how: fn(&Handshake) -> Result<Greeting, Failure>| {
        let greeting = how(&Handshake { transport: &*transport, limit: entry.startup_time(), cancel })?;
        Ok(Connection { transport, listener: listener.clone(), greeting })
    };
    if let Some(program) = &entry.settings.command {
        let spawn = || Stdio::spawn(entry, program, &config.site, listener.clone()).map(Box::new);
        return match greet(spawn()?, |server| server.either_era()) {
            // Some legacy servers die of any message that comes before `initialize`.
            Err(Failure::Lost(_)) => greet(spawn()?, |server| server.initialize()),
            outcome => outcome,
        };
    }
    let Some(url) = entry.settings.url.as_deref().map(str::trim) else {
        return Err(Failure::Unreachable("its settings have neither `command` nor `url`".into()));
    };
    let reach = |url: &str| {
        let transport = Http::new(url, &entry.settings.headers, &config.env, listener.clone())?;
        greet(Box::new(transport), |server| server.either_era())
    };
    match reach(url) {
        // Headers hold keys, so the only redirect to follow is a web framework's about a last slash.
        Err(Failure::Moved(location)) => {
            reach(&with_other_slash(url, &location).ok_or(Failure::Moved(location))?)
        }
        outcome => outcome,
    }
}

struct Handshake<'a> {
    transport: &'a dyn Transport,
    limit: Duration,
    cancel: &'a Cancel,
}

impl Handshake<'_> {
    /// Silence may mean a legacy server or a slow modern one, so the probe stays open meanwhile.
    fn either_era(&self) -> Result<Greeting, Failure> {
        let (probing, (sender, probe)) = (self.cancel.child(), crossbeam_channel::bounded(1));
        thread::scope(|scope| {
            scope.spawn(|| sender.send(self.discover(&probing)).is_ok());
            let outcome = match probe.recv_timeout(PROBE_TIME) {
                Ok(Err(refusal @ (Failure::Fault(_) | Failure::Refused(_)))) => {
                    self.initialize().map_err(|failure| more_telling(refusal, failure))
                }
                Ok(outcome) => outcome,
                Err(_) => self.initialize().or_else(|failure| {
                    probe.recv_timeout(PROBE_TIME).ok().and_then(Result::ok).ok_or(failure)
                }),
            };
            probing.cancel();
            outcome
        })
    }

    fn discover(&self, cancel: &Cancel) -> Result<Greeting, Failure> {
        let hello = self.ask(&Request::new("server/discover", json!({}), Era::Modern, self.limit, cancel))?;
        if !hello.supported_versions.iter().any(|version| version == MODERN_VERSION) {
            return Err(unknown_version(&hello.supported_versions.join(", ")));
        }
        Ok(Greeting { era: Era::Modern, instructions: hello.instructions })
    }

    fn initialize(&self) -> Result<Greeting, Failure> {
        let params =
            json!({"protocolVersion": LEGACY_VERSIONS[0], "capabilities": {}, "clientInfo": client_info()});
        let hello = self.ask(&Request::new("initialize", params, Era::Undecided, self.limit, self.cancel))?;
        let version = LEGACY_VERSIONS.into_iter().find(|known| *known == hello.protocol_version);
        let era = Era::Legacy(version.ok_or_else(|| unknown_version(&hello.protocol_version))?);
        self.transport.notify(&Request::new(
            "notifications/initialized",
            Value::Null,
            era,
            self.limit,
            self.cancel,
        ))?;
        Ok(Greeting { era, instructions: hello.instructions })
    }

    fn ask(&self, request: &Request) -> Result<Hello, Failure> {
        Hello::deserialize(self.transport.request(request)?).map_err(|error| {
            Failure::Refused(format!("its answer to {} is not MCP: {error}", request.method))
        })
    }
}

/// A server newer than myco says so to the probe, and only refuses `initialize`.
fn more_telling(of_probe: Failure, of_initialize: Failure) -> Failure {
    match (of_probe, &of_initialize) {
        (Failure::Fault(fault), Failure::Fault(_) | Failure::Refused(_))
            if fault.code == UNSUPPORTED_VERSION =>
        {
            unknown_version(&fault.data["supported"].to_string())
        }
        _ => of_initialize,
    }
}

fn unknown_version(theirs: &str) -> Failure {
    let oldest = LEGACY_VERSIONS[LEGACY_VERSIONS.len() - 1];
    Failure::Refused(format!(
        "it speaks MCP `{theirs}`, and myco {oldest} to {MODERN_VERSION}; update the older of the two"
    ))
}

/// `url` with its last slash added or dropped, if `location` ends that way.
fn with_other_slash(url: &str, location: &str) -> Option<String> {
    let (base, query) = url.split_at(url.find('?').unwrap_or(url.len()));
    let other = base.strip_suffix('/').map_or_else(|| format!("{base}/"), String::from);
    let target = location.split('?').next().filter(|target| !target.is_empty())?;
    // Behind a proxy the framework often has the scheme wrong.
    other.ends_with(target.split_once("://").map_or(target, |(_, rest)| rest)).then(|| other + query)
}
