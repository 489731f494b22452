//! One connection and the thread that runs its requests.

use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use crossbeam_channel::{Receiver, Sender};
use ureq::http::{HeaderMap, Request, Uri};
use ureq::tls::{PemItem, RootCerts, TlsConfig};
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};

use super::{Body, Client, Error};
use crate::base::{VERSION, files, lock};

const CONNECT_TIME: Duration = Duration::from_secs(15);
/// Load balancers commonly drop a connection after a minute of silence.
const IDLE_TIME: Duration = Duration::from_secs(55);
const BUFFER_BYTES: usize = 64 * 1024;
const PIECE_BYTES: usize = 16 * 1024;
const QUEUED_PIECES: usize = 16;
const MAX_CA_FILE_BYTES: u64 = 16 << 20;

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
        let mut config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(client.proxy.clone())
            .user_agent(format!("myco/{VERSION}"))
            .timeout_connect(Some(CONNECT_TIME))
            .max_idle_age(IDLE_TIME)
            .input_buffer_size(BUFFER_BYTES)
            .output_buffer_size(BUFFER_BYTES);
        let tls_to_proxy =
            client.proxy.as_ref().is_some_and(|proxy| proxy.uri().scheme_str() == Some("https"));
        if client.url.is_https() || tls_to_proxy {
            config = config.tls_config(tls(client.ca_file.as_deref())?);
        }
        let agent = ureq::Agent::with_parts(config.build(), DefaultConnector::new(), ResolveOnce::default());
        let (requests, queued) = crossbeam_channel::unbounded();
        let own_agent = agent.clone();
        let serve = move || {
            for (request, pieces) in queued {
                let last = exchange(&own_agent, request, &pieces)
                    .map_or_else(|error| Piece::Failed(error.into()), |()| Piece::End);
                pieces.send(last).ok();
            }
        };
        let thread = std::thread::Builder::new().name("http".into()).spawn(serve);
        thread.map_err(|error| Error::Unreachable(format!("cannot start a thread: {error}")))?;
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

    pub fn keep(self, client: &Client) {
        lock(&client.idle).push(Self { last_used: SystemTime::now(), ..self });
    }

    /// Closes the socket, which tells the server to stop and ends the thread.
    pub fn close(self) {
        self.agent.shutdown();
    }
}

fn exchange(agent: &ureq::Agent, request: Request<Body>, pieces: &Sender<Piece>) -> Result<(), ureq::Error> {
    let response = match request.into_parts() {
        (head, Some(body)) => agent.run(Request::from_parts(head, body.as_slice())),
        (head, None) => agent.run(Request::from_parts(head, ())),
    };
    let (head, body) = response?.into_parts();
    let mut piece = Piece::Head { status: head.status.as_u16(), headers: head.headers };
    let (mut body, mut buffer) = (body.into_reader(), [0; PIECE_BYTES]);
    while pieces.send(piece).is_ok() {
        match body.read(&mut buffer)? {
            0 => break,
            length => piece = Piece::Bytes(buffer[..length].to_vec()),
        }
    }
    Ok(())
}

fn tls(ca_file: Option<&Path>) -> Result<TlsConfig, Error> {
    let roots = ca_file.map_or(Ok(RootCerts::PlatformVerifier), authorities);
    let roots = roots.map_err(|error| Error::Fatal(format!("SSL_CERT_FILE: {error:#}")))?;
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is far lighter to build")]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    Ok(TlsConfig::builder().root_certs(roots).unversioned_rustls_crypto_provider(crypto).build())
}

fn authorities(file: &Path) -> anyhow::Result<RootCerts> {
    let pem = files::read_text(file, MAX_CA_FILE_BYTES)?;
    let pem = pem.ok_or_else(|| anyhow::anyhow!("{} does not exist", file.display()))?;
    let certificate = |item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    };
    let certificates: Vec<_> = ureq::tls::parse_pem(pem.as_bytes()).filter_map(certificate).collect();
    anyhow::ensure!(!certificates.is_empty(), "{} holds no certificate in PEM format", file.display());
    Ok(certificates.into())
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
        let found =
            DefaultResolver::default().resolve(uri, config, timeout).or(Err(ureq::Error::HostNotFound))?;
        Ok(lock(&self.0).insert(found).clone())
    }
}

impl From<ureq::Error> for Error {
    fn from(error: ureq::Error) -> Self {
        use ureq::Error as Cause;
        match error {
            Cause::Io(error) => error.into(),
            Cause::Rustls(error) => (&error).into(),
            Cause::HostNotFound => Self::Unreachable("the name does not resolve".into()),
            Cause::Timeout(_) => Self::Unreachable("timed out".into()),
            Cause::ConnectProxyFailed(answer) => Self::Unreachable(format!("the proxy refused ({answer})")),
            Cause::ConnectionFailed => Self::Unreachable(error.to_string()),
            Cause::Protocol(_) | Cause::BodyStalled => Self::Broken(error.to_string()),
            _ => Self::Fatal(error.to_string()),
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        if let Some(tls) = error.get_ref().and_then(|inner| inner.downcast_ref::<rustls::Error>()) {
            return tls.into();
        }
        match error.kind() {
            ErrorKind::ConnectionRefused
            | ErrorKind::HostUnreachable
            | ErrorKind::NetworkUnreachable
            | ErrorKind::NetworkDown
            | ErrorKind::AddrNotAvailable => Self::Unreachable(error.kind().to_string()),
            ErrorKind::UnexpectedEof => Self::Broken("the server closed it".into()),
            _ => Self::Broken(error.to_string()),
        }
    }
}

impl From<&rustls::Error> for Error {
    fn from(error: &rustls::Error) -> Self {
        use rustls::{Error as Cause, InvalidMessage};
        match error {
            Cause::InvalidCertificate(_) | Cause::General(_) => Self::Fatal(format!(
                "the server's certificate is not trusted ({error}). If a private authority signed it, add that \
                 to the system's trust store, or set SSL_CERT_FILE to a PEM file that holds it"
            )),
            Cause::InvalidMessage(InvalidMessage::InvalidContentType) => Self::Fatal(
                "the server does not speak TLS; its URL may need http:// instead of https://".into(),
            ),
            _ => Self::Broken(format!("TLS: {error}")),
        }
    }
}
