//! Finds the authorization server of an MCP server, and checks that each document is about whom it should be.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Challenge;
use crate::base::{Cancel, Site, text};
use crate::http::{self, Url};

pub const REQUEST_TIME: Duration = Duration::from_secs(30);
pub const MAX_ANSWER_BYTES: usize = 1 << 20;

/// Where and for what to sign in.
pub struct Discovered {
    /// The MCP server, as tokens must name it.
    pub resource: String,
    /// The scopes that the MCP server says it has.
    pub resource_scopes: Vec<String>,
    pub authority: Authority,
}

#[derive(Deserialize)]
struct ResourceMetadata {
    resource: String,
    #[serde(default)]
    authorization_servers: Vec<String>,
    scopes_supported: Option<Vec<String>>,
}

/// An authorization server's metadata.
#[derive(Default, Deserialize)]
pub struct Authority {
    pub issuer: String,
    pub authorization_endpoint: String,
    pub token_endpoint: String,
    pub registration_endpoint: Option<String>,
    pub revocation_endpoint: Option<String>,
    pub scopes_supported: Option<Vec<String>>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
    code_challenge_methods_supported: Option<Vec<String>>,
}

pub struct Discovery<'a> {
    pub server: &'a Url,
    pub site: &'a Site,
    pub cancel: &'a Cancel,
}

impl Discovery<'_> {
    /// `challenge` is what the server refused a request with. `configured` is the address of the
    /// authorization server's metadata, if the user's settings give one.
    pub fn run(&self, challenge: Option<&Challenge>, configured: Option<&str>) -> Result<Discovered> {
        let named = challenge.and_then(|challenge| challenge.resource_metadata.as_deref());
        self.check_address(&self.server.origin())?;
        let own_address = format!("{}{}", self.server.origin(), self.server.path().trim_end_matches('/'));
        let metadata = self.resource_metadata(named)?;
        let authority = match (configured, &metadata) {
            (Some(address), _) => {
                self.fetch(address)?.context("there is no metadata at its `oauth.metadata_url`")?
            }
            (None, Some(metadata)) => {
                let issuer = metadata.authorization_servers.first();
                let issuer = issuer.context("its metadata names no authorization server")?;
                let found = self.authority(issuer)?;
                found.with_context(|| {
                    format!("its authorization server, {}, has no metadata", quoted(issuer))
                })?
            }
            // A server of the 2025-03-26 revision is its own authorization server.
            (None, None) => {
                let origin = self.server.origin();
                let found = self.authority(&origin)?;
                ensure!(found.is_some() || challenge.is_some(), "it asks for no sign-in");
                found.unwrap_or_else(|| Authority::at_usual_paths(origin))
            }
        };
        self.check_authority(&authority)?;
        Ok(match metadata {
            Some(ResourceMetadata { resource, scopes_supported, .. }) => {
                Discovered { resource, resource_scopes: scopes_supported.unwrap_or_default(), authority }
            }
            None => Discovered { resource: own_address, resource_scopes: Vec::new(), authority },
        })
    }

    fn resource_metadata(&self, named: Option<&str>) -> Result<Option<ResourceMetadata>> {
        let at_root = format!("{}/.well-known/oauth-protected-resource", self.server.origin());
        let at_path = format!("{at_root}{}", self.server.path().trim_end_matches('/'));
        let mut addresses: Vec<String> =
            named.map(String::from).into_iter().chain([at_path, at_root]).collect();
        addresses.dedup();
        let Some(metadata) = self.fetch_first::<ResourceMetadata>(&addresses)? else { return Ok(None) };
        // Otherwise a server could get a token that is good for another one.
        ensure!(
            Url::parse(&metadata.resource).is_ok_and(|resource| covers(&resource, self.server)),
            "its metadata is that of another server, {}",
            quoted(&metadata.resource)
        );
        Ok(Some(metadata))
    }

    fn authority(&self, issuer: &str) -> Result<Option<Authority>> {
        let url = self.check_address(issuer)?;
        let origin = url.origin();
        let path = url.path().trim_end_matches('/');
        let mut addresses = vec![
            format!("{origin}/.well-known/oauth-authorization-server{path}"),
            format!("{origin}/.well-known/openid-configuration{path}"),
            format!("{origin}{path}/.well-known/openid-configuration"),
        ];
        addresses.dedup();
        let Some(authority) = self.fetch_first::<Authority>(&addresses)? else { return Ok(None) };
        // An origin with and without its slash is one address, and servers write it either way.
        let is_same_origin =
            path.is_empty() && authority.issuer.trim_end_matches('/') == issuer.trim_end_matches('/');
        ensure!(
            authority.issuer == issuer || is_same_origin,
            "the metadata of {} names another issuer, {}",
            quoted(issuer),
            quoted(&authority.issuer)
        );
        Ok(Some(authority))
    }

    fn check_authority(&self, authority: &Authority) -> Result<()> {
        let mut methods = authority.code_challenge_methods_supported.iter().flatten();
        ensure!(
            methods.any(|method| method == "S256"),
            "its authorization server does not offer PKCE with S256, without which a sign-in can be stolen"
        );
        let required = [&authority.authorization_endpoint, &authority.token_endpoint];
        let optional = authority.registration_endpoint.iter().chain(&authority.revocation_endpoint);
        for endpoint in required.into_iter().chain(optional) {
            self.check_address(endpoint)?;
        }
        Ok(())
    }

    /// Only a server on this machine may send myco to plain HTTP, or to other addresses on this machine.
    fn check_address(&self, address: &str) -> Result<Url> {
        let url = Url::parse(address).with_context(|| format!("cannot use {}", quoted(address)))?;
        if url.is_loopback() {
            ensure!(self.server.is_loopback(), "it points to {url}, which is on your own machine");
        } else {
            ensure!(url.is_https(), "a sign-in needs HTTPS, which {url} does not use");
        }
        Ok(url)
    }

    fn fetch_first<T: DeserializeOwned>(&self, addresses: &[String]) -> Result<Option<T>> {
        for address in addresses {
            if let Some(document) = self.fetch(address)? {
                return Ok(Some(document));
            }
        }
        Ok(None)
    }

    /// `None` if there is no such document. Many sites answer any path with their home page.
    fn fetch<T: DeserializeOwned>(&self, address: &str) -> Result<Option<T>> {
        let url = self.check_address(address)?;
        let client = http::Client::new(address, &self.site.env)?;
        let failed = || format!("cannot get the sign-in's metadata from {url}");
        let mut response =
            client.get(&[("Accept", "application/json")], REQUEST_TIME, self.cancel).with_context(failed)?;
        response.give_up_after(REQUEST_TIME);
        if response.status >= 500 {
            bail!("{}: HTTP {}; try again later", failed(), response.status);
        }
        if !response.is_success() {
            return Ok(None);
        }
        Ok(serde_json::from_str(&response.text(MAX_ANSWER_BYTES).with_context(failed)?).ok())
    }
}

impl Authority {
    fn at_usual_paths(origin: String) -> Self {
        Self {
            authorization_endpoint: format!("{origin}/authorize"),
            token_endpoint: format!("{origin}/token"),
            registration_endpoint: Some(format!("{origin}/register")),
            code_challenge_methods_supported: Some(vec!["S256".into()]),
            issuer: origin,
            ..Self::default()
        }
    }
}

/// Whether `resource` is `server`, or a parent of it on the same origin.
fn covers(resource: &Url, server: &Url) -> bool {
    let as_folder = |url: &Url| format!("{}/", url.path().trim_end_matches('/'));
    resource.origin() == server.origin() && as_folder(server).starts_with(&as_folder(resource))
}

/// A server's own words, made safe to print.
pub fn quoted(words: &str) -> String {
    format!("`{}`", text::one_line(&text::plain(words), 300))
}
