//! Streaming HTTP that can be cancelled at any moment, on kept-alive connections.
//!
//! ureq cannot be interrupted while it resolves a name or connects. So each connection has a thread
//! of its own, and the caller only ever waits on a channel.

mod connection;
mod json;
mod proxy;
mod response;
mod sse;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use ureq::http::{HeaderName, HeaderValue, Method, Request, Uri};

use self::connection::Connection;
pub use self::json::from_json;
pub use self::response::Response;
#[cfg(test)]
pub use self::sse::Reader;
use crate::base::{Cancel, Cancelled, lock};
use crate::config::Environment;

/// Talks to one URL, for any number of threads at once. It follows no redirects, since keys would
/// follow too.
pub struct Client {
    url: Url,
    proxy: Option<ureq::Proxy>,
    ca_file: Option<PathBuf>,
    idle: Mutex<Vec<Connection>>,
}

/// An absolute `http` or `https` URL.
#[derive(Debug, Clone)]
pub struct Url(Uri);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Error {
    Cancelled,
    /// The server was silent for too long, or the response's deadline passed.
    TimedOut,
    /// No connection could be made, so nothing was sent.
    Unreachable(String),
    /// The connection failed, perhaps after the server got the request.
    Broken(String),
    /// Trying again cannot help: an untrusted certificate, an illegal header, an oversized answer.
    Fatal(String),
}

impl Client {
    /// Opens nothing yet. `env` names the proxy and the certificate authorities.
    pub fn new(url: &str, env: &Environment) -> Result<Self> {
        let url = Url::parse(url)?;
        let proxy = proxy::for_url(&url, env)?;
        Ok(Self { url, proxy, ca_file: env.get("SSL_CERT_FILE").map(PathBuf::from), idle: Mutex::default() })
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Returns once the headers are in, whatever the status. `patience` bounds each silence of the
    /// server, now and while the body is read.
    pub fn post(
        &self,
        headers: &[(&str, &str)],
        body: impl Into<Arc<Vec<u8>>>,
        patience: Duration,
        cancel: &Cancel,
    ) -> Result<Response<'_>, Error> {
        self.send(self.request(Method::POST, headers, Some(body.into()))?, patience, cancel)
    }

    pub fn delete(
        &self,
        headers: &[(&str, &str)],
        patience: Duration,
        cancel: &Cancel,
    ) -> Result<Response<'_>, Error> {
        self.send(self.request(Method::DELETE, headers, None)?, patience, cancel)
    }

    fn request(&self, method: Method, headers: &[(&str, &str)], body: Body) -> Result<Request<Body>, Error> {
        let mut request = Request::new(body);
        *request.method_mut() = method;
        *request.uri_mut() = self.url.0.clone();
        for &(name, value) in headers {
            let (Ok(header), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value))
            else {
                let problem = format!("the header {name:?} holds a line break or another illegal character");
                return Err(Error::Fatal(problem));
            };
            value.set_sensitive(true);
            request.headers_mut().insert(header, value);
        }
        Ok(request)
    }

    fn send(
        &self,
        request: Request<Body>,
        patience: Duration,
        cancel: &Cancel,
    ) -> Result<Response<'_>, Error> {
        cancel.check()?;
        let kept = std::iter::from_fn(|| lock(&self.idle).pop()).find(Connection::is_fresh);
        let connection = kept.map_or_else(|| Connection::new(self), Ok)?;
        Response::start(self, connection, request, patience, cancel)
    }
}

type Body = Option<Arc<Vec<u8>>>;

impl Url {
    pub fn parse(text: &str) -> Result<Self> {
        let is_web = |uri: &Uri| {
            matches!(uri.scheme_str(), Some("http" | "https"))
                && uri.host().is_some_and(|host| !host.is_empty())
        };
        let uri = text.trim().parse().ok().filter(is_web);
        uri.map(Self).context("it is not a URL that begins with http:// or https://")
    }

    /// In lower case, with no final dot and no brackets.
    pub fn host(&self) -> String {
        self.0.host().unwrap_or_default().trim_matches(['[', ']', '.']).to_ascii_lowercase()
    }

    pub fn is_loopback(&self) -> bool {
        let host = self.host();
        match host.parse::<std::net::IpAddr>() {
            Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
            Err(_) => host == "localhost" || host.ends_with(".localhost"),
        }
    }

    fn is_https(&self) -> bool {
        self.0.scheme_str() == Some("https")
    }

    fn port(&self) -> u16 {
        self.0.port_u16().unwrap_or(if self.is_https() { 443 } else { 80 })
    }
}

/// Host and port alone, since the rest of a URL may hold a secret.
impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0.host().unwrap_or_default())?;
        self.0.port().map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl From<Cancelled> for Error {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cancelled => Cancelled.fmt(f),
            Self::TimedOut => f.write_str("the server did not answer in time"),
            Self::Unreachable(cause) => write!(f, "cannot connect: {cause}"),
            Self::Broken(cause) => write!(f, "the connection broke: {cause}"),
            Self::Fatal(cause) => f.write_str(cause),
        }
    }
}

impl std::error::Error for Error {}
