//! One connection and the thread that runs its requests.

use std::io::Read;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use crossbeam_channel::{Receiver, Sender};
use ureq::http::{HeaderMap, Request, Uri};
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{Connector, DefaultConnector, NextTimeout};

use super::proxy::{Proxy, WholeUrls};
use super::{Body, Client, Error, failure};
use crate::base::{VERSION, lock, threads};

const CONNECT_TIME: Duration = Duration::from_secs(15);
/// Load balancers commonly drop a connection after a minute of silence.
const IDLE_TIME: Duration = Duration::from_secs(55);
const BUFFER_BYTES: usize = 64 * 1024;
const PIECE_BYTES: usize = 16 * 1024;
const QUEUED_PIECES: usize = 16;

/// An agent that holds one connection, because shutting an agent down is the only way to close a
/// socket in use, and must not touch other requests.
pub struct Connection {
    agent: ureq::Agent,
    /// The thread ends when this is dropped.
    requests: Sender<(Request<Body>, Sender<Piece>)>,
    /// By the wall clock, which runs on while a laptop sleeps.
    last_used: SystemTime,
}

pub enum Piece {
    Head { status: u16, headers: HeaderMap },
    Bytes(Vec<u8>),
    End,
    Failed(Error),
}

impl Connection {
    pub fn new(client: &Client) -> Result<Self, Error> {
        let agent = agent_for(client)?;
        let (requests, queued) = crossbeam_channel::unbounded::<(Request<Body>, Sender<Piece>)>();
        let thread_agent = agent.clone();
        let route = client.route.clone();
        let serve = move || {
            for (request, pieces) in queued {
                let last = match exchange(&thread_agent, request, &pieces) {
                    Ok(()) => Piece::End,
                    Err(error) => Piece::Failed(failure::explain(error, &route)),
                };
                pieces.send(last).ok();
            }
        };
        let thread = threads::start("http", serve);
        thread.map_err(|error| Error::Unreachable(error.to_string()))?;
        Ok(Self { agent, requests, last_used: SystemTime::now() })
    }

    pub fn is_fresh(&self) -> bool {
        self.last_used.elapsed().is_ok_and(|age| age < IDLE_TIME)
    }

    /// Sends `request`. The pieces are the head, the body's bytes, and the end or a failure.
    pub fn run(&self, request: Request<Body>) -> Receiver<Piece> {
        let (sender, pieces) = crossbeam_channel::bounded(QUEUED_PIECES);
        // Were the thread gone, the pieces would end without an answer, which their reader reports.
        self.requests.send((request, sender)).ok();
        pieces
    }

    /// Hands the connection back to `client`, for its next request.
    pub fn keep(self, client: &Client) {
        lock(&client.idle).push(Self { last_used: SystemTime::now(), ..self });
    }

    /// Closes the socket, which tells the server to stop and ends the thread.
    pub fn close(self) {
        self.agent.shutdown();
    }
}

fn agent_for(client: &Client) -> Result<ureq::Agent, Error> {
    let route = &client.route;
    let tunnel = route.proxy.as_ref().filter(|_| route.url.is_https());
    let mut config = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(tunnel.map(|proxy| proxy.address.clone()))
        .user_agent(format!("myco/{VERSION}"))
        .timeout_connect(Some(CONNECT_TIME))
        .max_idle_age(IDLE_TIME)
        .input_buffer_size(BUFFER_BYTES)
        .output_buffer_size(BUFFER_BYTES);
    if route.url.is_https() || route.proxy.as_ref().is_some_and(Proxy::uses_tls) {
        config = config.tls_config(client.authorities.tls_config()?);
    }
    let config = config.build();
    if route.forwarding_proxy().is_some() {
        let connector = DefaultConnector::new().chain(WholeUrls::of(&route.url));
        return Ok(ureq::Agent::with_parts(config, connector, ResolveOnce::default()));
    }
    Ok(ureq::Agent::with_parts(config, DefaultConnector::new(), ResolveOnce::default()))
}

/// Runs one request, and passes its response on for as long as somebody reads it.
fn exchange(agent: &ureq::Agent, request: Request<Body>, pieces: &Sender<Piece>) -> Result<(), ureq::Error> {
    let response = match request.into_parts() {
        (head, Some(body)) => agent.run(Request::from_parts(head, body.as_slice()))?,
        (head, None) => agent.run(Request::from_parts(head, ()))?,
    };
    let (head, body) = response.into_parts();
    if pieces.send(Piece::Head { status: head.status.as_u16(), headers: head.headers }).is_err() {
        return Ok(());
    }
    let mut body = body.into_reader();
    let mut buffer = [0; PIECE_BYTES];
    loop {
        let length = body.read(&mut buffer)?;
        if length == 0 || pieces.send(Piece::Bytes(buffer[..length].to_vec())).is_err() {
            return Ok(());
        }
    }
}

/// ureq looks the name up before every request, even one that goes over an open connection. A
/// connection that fails is dropped together with this memory.
#[derive(Debug, Default)]
struct ResolveOnce(Mutex<Option<ResolvedSocketAddrs>>);

impl Resolver for ResolveOnce {
    fn resolve(
        &self,
        uri: &Uri,
        config: &ureq::config::Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        if let Some(known) = lock(&self.0).clone() {
            return Ok(known);
        }
        let found = DefaultResolver::default().resolve(uri, config, timeout);
        let found = found.map_err(|_| ureq::Error::HostNotFound)?;
        *lock(&self.0) = Some(found.clone());
        Ok(found)
    }
}
