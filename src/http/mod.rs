//! Streaming HTTP that can be cancelled at any moment, on kept-alive connections.
//!
//! ureq cannot be interrupted while it resolves a name or connects. So each connection has a thread
//! of its own, and the caller only ever waits on a channel.

mod authorities;
mod connection;
mod failure;
mod proxy;
mod proxy_choice;
mod response;
mod sse;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use ureq::http::{HeaderName, HeaderValue, Method, Request, Uri};

use self::authorities::Authorities;
use self::connection::Connection;
use self::proxy::Proxy;
pub use self::response::Response;
#[cfg(test)]
pub use self::sse::Reader;
use crate::base::{Cancel, Cancelled, lock};
use crate::config::Environment;

/// Talks to one URL, for any number of threads at once. It follows no redirects, since keys would
/// follow too.
pub struct Client {
    route: Route,
    authorities: Authorities,
    idle: Mutex<Vec<Connection>>,
}

/// A URL, and the proxy through which it is reached.
#[derive(Clone)]
struct Route {
    url: Url,
    proxy: Option<Proxy>,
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
        let proxy = Proxy::for_url(&url, env)?;
        Ok(Self { route: Route { url, proxy }, authorities: Authorities::new(env), idle: Mutex::default() })
    }

    pub fn url(&self) -> &Url {
        &self.route.url
    }

    /// The variable that names a proxy which is handed the requests, and so may answer in the server's place.
    pub fn forwarding_proxy_variable(&self) -> Option<&'static str> {
        self.route.forwarding_proxy().map(|proxy| proxy.variable)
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

    pub fn get(
        &self,
        headers: &[(&str, &str)],
        patience: Duration,
        cancel: &Cancel,
    ) -> Result<Response<'_>, Error> {
        self.send(self.request(Method::GET, headers, None)?, patience, cancel)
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
        *request.uri_mut() = self.url().0.clone();
        for &(name, value) in headers {
            let (Ok(header), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value))
            else {
                let problem = format!("the header {name:?} holds a line break or another illegal character");
                return Err(Error::Fatal(problem));
            };
            value.set_sensitive(true);
            request.headers_mut().insert(header, value);
        }
        if let Some(proxy) = self.route.forwarding_proxy() {
            let readdressed = proxy.readdress(&mut request, self.url());
            readdressed.map_err(|error| Error::Fatal(format!("cannot use {}: {error}", proxy.variable)))?;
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
        Response::start(self, self.connection()?, request, patience, cancel)
    }

    /// One that an earlier request left open, or else a new one.
    fn connection(&self) -> Result<Connection, Error> {
        while let Some(connection) = lock(&self.idle).pop() {
            if connection.is_fresh() {
                return Ok(connection);
            }
        }
        Connection::new(self)
    }
}

impl Route {
    /// The proxy, if it is handed the requests themselves rather than asked for a tunnel.
    fn forwarding_proxy(&self) -> Option<&Proxy> {
        self.proxy.as_ref().filter(|_| !self.url.is_https())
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
        proxy_choice::is_loopback(&self.host())
    }

    pub fn is_same_server(&self, other: &Self) -> bool {
        self.host() == other.host() && self.port() == other.port()
    }

    /// The scheme, host and port, written the same way for every URL of one server.
    pub fn origin(&self) -> String {
        let host = self.0.host().unwrap_or_default().to_ascii_lowercase();
        match (self.is_https(), self.port()) {
            (true, 443) => format!("https://{host}"),
            (true, port) => format!("https://{host}:{port}"),
            (false, 80) => format!("http://{host}"),
            (false, port) => format!("http://{host}:{port}"),
        }
    }

    pub fn path(&self) -> &str {
        self.0.path()
    }

    pub fn is_https(&self) -> bool {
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
        if let Some(port) = self.0.port() {
            write!(f, ":{port}")?;
        }
        Ok(())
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
