//! Opening a connection, and finding out which transport and which era of the protocol the server speaks.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::endpoint::Endpoint;
use super::http::StreamableHttp;
use super::listener::Listener;
use super::old_sse::OldSse;
use super::questions::Asker;
use super::server::Setup;
use super::stdio::Stdio;
use super::transport::{Era, Failure, LEGACY_VERSIONS, MODERN_VERSION, Request, Transport, client_info};
use crate::base::{Cancel, threads};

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
    pub offers: Offers,
}

/// Which lists the server has.
pub struct Offers {
    pub tools: bool,
    pub resources: bool,
    pub prompts: bool,
}

/// The answer to `initialize` or to `server/discover`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Hello {
    protocol_version: String,
    supported_versions: Vec<String>,
    capabilities: Value,
    instructions: Option<String>,
}

struct Handshake<'a> {
    setup: &'a Setup,
    listener: Arc<Listener>,
    cancel: &'a Cancel,
}

pub fn connect(setup: &Setup, cancel: &Cancel) -> Result<Connection, Failure> {
    let asker = setup.user.clone().map(|user| Asker::new(&setup.entry.name, user, &setup.config.site));
    let handshake = Handshake { setup, listener: Listener::new(asker), cancel };
    let settings = &setup.entry.settings;
    if !settings.unfilled.is_empty() {
        return Err(Failure::Unreachable(settings.unfilled.join("; ")));
    }
    match (&settings.command, &settings.url) {
        (Some(program), _) => handshake.over_stdio(program),
        (None, Some(url)) => handshake.over_http(url.trim()),
        (None, None) => Err(Failure::Unreachable("its settings have neither `command` nor `url`".into())),
    }
}

impl Handshake<'_> {
    fn over_stdio(&self, program: &str) -> Result<Connection, Failure> {
        let spawn =
            || Stdio::spawn(&self.setup.entry, program, &self.setup.config.site, self.listener.clone());
        match self.greet(spawn()?, Self::in_either_era) {
            // Some legacy servers die of any message that comes before `initialize`.
            Err(Failure::Lost(_)) => self.greet(spawn()?, Self::initialize),
            outcome => outcome,
        }
    }

    fn over_http(&self, url: &str) -> Result<Connection, Failure> {
        match self.over_either_http(url) {
            // Headers hold keys, so the only redirect that is followed is a web framework's about a last slash.
            Err(Failure::Moved(location)) => match with_other_slash(url, &location) {
                Some(url) => self.over_either_http(&url),
                None => Err(Failure::Moved(location)),
            },
            outcome => outcome,
        }
    }

    fn over_either_http(&self, url: &str) -> Result<Connection, Failure> {
        let streamable = StreamableHttp::new(Endpoint::new(url, self.setup)?, self.listener.clone());
        match self.greet(streamable, Self::in_either_era) {
            Err(refusal @ Failure::WrongTransport(_)) => {
                let old = OldSse::open(url, self.setup, self.listener.clone(), self.cancel)?;
                self.greet(old.ok_or(refusal)?, Self::initialize)
            }
            outcome => outcome,
        }
    }

    fn greet(
        &self,
        transport: impl Transport + 'static,
        how: impl FnOnce(&Self, &dyn Transport) -> Result<Greeting, Failure>,
    ) -> Result<Connection, Failure> {
        let greeting = how(self, &transport)?;
        Ok(Connection { transport: Box::new(transport), listener: self.listener.clone(), greeting })
    }

    fn in_either_era(&self, transport: &dyn Transport) -> Result<Greeting, Failure> {
        let probing = self.cancel.child();
        let (report, probe) = crossbeam_channel::bounded(1);
        thread::scope(|scope| {
            threads::start_in(scope, "mcp probe", || report.send(self.discover(transport, &probing)).is_ok())
                .map_err(|error| Failure::Unreachable(error.to_string()))?;
            let outcome = match probe.recv_timeout(PROBE_TIME) {
                Ok(Err(refusal @ (Failure::Fault(_) | Failure::Refused(_) | Failure::WrongTransport(_)))) => {
                    self.initialize(transport).map_err(|failure| more_telling(refusal, failure))
                }
                Ok(outcome) => outcome,
                // Silence may mean a legacy server or a slow modern one, so the probe stays open meanwhile.
                Err(_) => {
                    self.initialize(transport).or_else(|failure| match probe.recv_timeout(PROBE_TIME) {
                        Ok(Ok(late_greeting)) => Ok(late_greeting),
                        _ => Err(failure),
                    })
                }
            };
            probing.cancel();
            outcome
        })
    }

    fn discover(&self, transport: &dyn Transport, cancel: &Cancel) -> Result<Greeting, Failure> {
        let limit = self.setup.entry.startup_time();
        let request = Request::new("server/discover", json!({}), Era::Modern, limit, cancel)
            .introducing(self.listener.capabilities());
        let hello = match ask(transport, &request) {
            // Behind one address there may be servers of several versions, as during an upgrade.
            Err(failure) if supported_versions(&failure).contains(&MODERN_VERSION) => {
                ask(transport, &request)?
            }
            outcome => outcome?,
        };
        if !hello.supported_versions.iter().any(|version| version == MODERN_VERSION) {
            return Err(unknown_version(&hello.supported_versions.join(", ")));
        }
        Ok(hello.into_greeting(Era::Modern))
    }

    fn initialize(&self, transport: &dyn Transport) -> Result<Greeting, Failure> {
        let limit = self.setup.entry.startup_time();
        let params = json!({
            "protocolVersion": LEGACY_VERSIONS[0],
            "capabilities": self.listener.capabilities(),
            "clientInfo": client_info(),
        });
        let hello = ask(transport, &Request::new("initialize", params, Era::Undecided, limit, self.cancel))?;
        let Some(version) = LEGACY_VERSIONS.into_iter().find(|known| *known == hello.protocol_version) else {
            return Err(unknown_version(&hello.protocol_version));
        };
        let era = Era::Legacy(version);
        transport.notify(&Request::new("notifications/initialized", Value::Null, era, limit, self.cancel))?;
        if self.listener.can_ask() {
            transport.listen();
        }
        Ok(hello.into_greeting(era))
    }
}

impl Hello {
    fn into_greeting(self, era: Era) -> Greeting {
        let declares = |list: &str| !self.capabilities[list].is_null();
        let resources = declares("resources");
        let prompts = declares("prompts");
        // A server that declares nothing has most likely forgotten to declare its tools.
        let tools = declares("tools") || !(resources || prompts);
        Greeting { era, instructions: self.instructions, offers: Offers { tools, resources, prompts } }
    }
}

fn ask(transport: &dyn Transport, request: &Request) -> Result<Hello, Failure> {
    Hello::deserialize(transport.request(request)?).map_err(|error| Failure::malformed(request.method, error))
}

/// The versions that a server named when it refused ours.
fn supported_versions(failure: &Failure) -> Vec<&str> {
    match failure {
        Failure::Fault(fault) if fault.code == UNSUPPORTED_VERSION => {
            fault.data["supported"].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
        }
        _ => Vec::new(),
    }
}

/// A server that is newer than myco says so to the probe, while it only refuses `initialize`.
fn more_telling(of_probe: Failure, of_initialize: Failure) -> Failure {
    let versions = supported_versions(&of_probe);
    match of_initialize {
        Failure::Fault(_) | Failure::Refused(_) | Failure::WrongTransport(_) if !versions.is_empty() => {
            unknown_version(&versions.join(", "))
        }
        other => other,
    }
}

fn unknown_version(theirs: &str) -> Failure {
    let oldest = LEGACY_VERSIONS[LEGACY_VERSIONS.len() - 1];
    Failure::Refused(format!(
        "it speaks MCP `{theirs}`, and myco {oldest} to {MODERN_VERSION}; update the older of the two"
    ))
}

/// `url` with its last slash added or dropped, if that is all that `location` changes.
fn with_other_slash(url: &str, location: &str) -> Option<String> {
    let (base, query) = url.split_at(url.find('?').unwrap_or(url.len()));
    let other = match base.strip_suffix('/') {
        Some(without_slash) => without_slash.to_owned(),
        None => format!("{base}/"),
    };
    let target = location.split('?').next().filter(|target| !target.is_empty())?;
    // Behind a proxy the framework often has the scheme wrong.
    let target = target.split_once("://").map_or(target, |(_scheme, rest)| rest);
    other.ends_with(target).then(|| other + query)
}
