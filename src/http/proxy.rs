//! Going through a proxy: by a tunnel for `https://`, and by handing it the request for `http://`.
//!
//! ureq would tunnel both, but proxies commonly allow tunnels only to port 443.

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ureq::ProxyProtocol;
use ureq::http::header::{HOST, PROXY_AUTHORIZATION};
use ureq::http::{HeaderValue, Request};
use ureq::unversioned::transport::{Buffers, ConnectionDetails, Connector, NextTimeout, Transport};

use super::Url;
use super::proxy_choice::{self, Destination};
use crate::config::Environment;

#[derive(Debug, Clone)]
pub struct Proxy {
    /// The variable that names it, for error messages.
    pub variable: &'static str,
    pub address: ureq::Proxy,
}

/// Makes connections on which each request line holds a whole URL, as a proxy expects.
#[derive(Debug)]
pub struct WholeUrls {
    origin: String,
}

#[derive(Debug)]
pub struct WholeUrlTransport<T> {
    inner: T,
    origin: String,
    /// Whether the next bytes to go out are the start of a request.
    is_between_requests: bool,
}

impl Proxy {
    pub fn for_url(url: &Url, env: &Environment) -> Result<Option<Self>> {
        let host = url.host();
        let destination = Destination { is_https: url.is_https(), host: &host, port: url.port() };
        let Some((variable, value)) =
            proxy_choice::choose(&destination, |name| env.get(name).map(String::from))
        else {
            return Ok(None);
        };
        let is_http =
            |proxy: &ureq::Proxy| matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https);
        let address = ureq::Proxy::new(value.trim()).ok().filter(is_http).with_context(|| {
            format!("{variable} is not an http:// or https:// proxy; correct it, or list {host} in NO_PROXY")
        })?;
        Ok(Some(Self { variable, address }))
    }

    pub fn uses_tls(&self) -> bool {
        self.address.protocol() == ProxyProtocol::Https
    }

    /// Addresses `request`, which is for `url`, to the proxy. [`WholeUrls`] then puts the server's name back.
    pub fn readdress<B>(&self, request: &mut Request<B>, url: &Url) -> Result<()> {
        let scheme = if self.uses_tls() { "https" } else { "http" };
        // ureq turns a user and password in the URL into a header for the server, so they stay.
        let authority = url.0.authority().map_or("", |authority| authority.as_str());
        let user = authority.rfind('@').map_or("", |at| &authority[..=at]);
        let path = url.0.path_and_query().map_or("/", |path| path.as_str());
        *request.uri_mut() =
            format!("{scheme}://{user}{}:{}{path}", self.address.host(), self.address.port()).parse()?;
        request.headers_mut().insert(HOST, url.to_string().parse()?);

        if let Some(user) = self.address.username() {
            let pair = format!("{user}:{}", self.address.password().unwrap_or_default());
            let mut value: HeaderValue = format!("Basic {}", BASE64_STANDARD.encode(pair)).parse()?;
            value.set_sensitive(true);
            request.headers_mut().insert(PROXY_AUTHORIZATION, value);
        }
        Ok(())
    }
}

impl WholeUrls {
    pub fn of(url: &Url) -> Self {
        Self { origin: format!("http://{url}") }
    }
}

impl<T: Transport> Connector<T> for WholeUrls {
    type Out = WholeUrlTransport<T>;

    fn connect(&self, _: &ConnectionDetails, inner: Option<T>) -> Result<Option<Self::Out>, ureq::Error> {
        Ok(inner.map(|inner| WholeUrlTransport {
            inner,
            origin: self.origin.clone(),
            is_between_requests: true,
        }))
    }
}

impl<T: Transport> WholeUrlTransport<T> {
    fn send(&mut self, bytes: &[u8], timeout: NextTimeout) -> Result<(), ureq::Error> {
        let room = self.inner.buffers().output().len();
        for piece in bytes.chunks(room) {
            self.inner.buffers().output()[..piece.len()].copy_from_slice(piece);
            self.inner.transmit_output(piece.len(), timeout)?;
        }
        Ok(())
    }
}

impl<T: Transport> Transport for WholeUrlTransport<T> {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.inner.buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        if !self.is_between_requests {
            return self.inner.transmit_output(amount, timeout);
        }
        self.is_between_requests = false;
        // `POST /v1 HTTP/1.1` becomes `POST http://server/v1 HTTP/1.1`.
        let head = &self.inner.buffers().output()[..amount];
        let (method, rest) = head.split_at(memchr::memchr(b'/', head).unwrap_or(0));
        let head = [method, self.origin.as_bytes(), rest].concat();
        self.send(&head, timeout)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        // ureq sends all of a request before it reads any of the response.
        self.is_between_requests = true;
        self.inner.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.inner.is_open()
    }

    fn is_tls(&self) -> bool {
        self.inner.is_tls()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy_of(url: &str, env: &[(&str, &str)]) -> Result<Option<String>> {
        let proxy = Proxy::for_url(&Url::parse(url)?, &env.iter().copied().collect())?;
        Ok(proxy.map(|proxy| proxy.address.host().to_owned()))
    }

    #[test]
    fn the_scheme_picks_the_proxy() {
        let env = [("https_proxy", "secure.test:3128"), ("ALL_PROXY", "http://any.test")];
        assert_eq!(proxy_of("https://a.test", &env).unwrap().as_deref(), Some("secure.test"));
        assert_eq!(proxy_of("http://a.test", &env).unwrap().as_deref(), Some("any.test"));
    }

    #[test]
    fn loopback_and_exempt_hosts_go_direct() {
        let env =
            [("ALL_PROXY", "proxy.test"), ("NO_PROXY", "Corp.test, .lab.test,10.0.0.0/8,gpu.test:8000,")];
        let direct = |host| proxy_of(&format!("http://{host}/v1"), &env).unwrap().is_none();
        for host in
            ["localhost:1", "127.0.0.2", "[::1]:9", "a.corp.test", "lab.test", "10.9.8.7", "gpu.test:8000"]
        {
            assert!(direct(host), "{host}");
        }
        for host in ["notcorp.test", "11.0.0.1", "gpu.test:9000", "localhost.test"] {
            assert!(!direct(host), "{host}");
        }
    }

    #[test]
    fn a_socks_proxy_is_an_error_not_a_direct_connection() {
        let error =
            proxy_of("https://a.test", &[("ALL_PROXY", "socks5://me:secret@proxy.test")]).unwrap_err();
        assert!(error.to_string().contains("ALL_PROXY") && !error.to_string().contains("secret"));
    }
}
