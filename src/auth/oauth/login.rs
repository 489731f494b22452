//! One sign-in, from finding the authorization server to storing the token; and signing out.

use anyhow::{Context, Result, bail, ensure};
use crossbeam_channel::Receiver;

use super::challenge::{Challenge, add_scopes};
use super::discovery::{Authority, Discovered, Discovery, quoted};
use super::store::{Authentication, Grant, OAuthClient, Store};
use super::token;
use crate::auth::browser::{self, ProofKey, Query, Redirect};
use crate::base::{Cancel, Site};
use crate::config::OAuthSettings;
use crate::http::Url;

/// Asks for a refresh token.
const OFFLINE_SCOPE: &str = "offline_access";

/// A sign-in that waits for the user.
pub struct SignIn {
    /// What the user is to open in a browser.
    pub address: String,
    site: Site,
    store: Store,
    redirect: Redirect,
    proof: ProofKey,
    state: String,
    scopes: Vec<String>,
    client: OAuthClient,
    /// Whether the authorization server promises to name itself when it sends the browser back.
    names_issuer: bool,
}

impl SignIn {
    /// `provoke` has the server refuse a request, if none has been refused since the last sign-in.
    pub fn begin(
        site: &Site,
        server_url: &str,
        settings: &OAuthSettings,
        provoke: impl FnOnce() -> Result<()>,
        cancel: &Cancel,
    ) -> Result<Self> {
        let server = Url::parse(server_url).context("cannot use its `url`")?;
        let store = Store::new(site, server_url);
        if store.read()?.challenge.is_none() {
            provoke()?;
        }
        let record = store.read()?;
        let discovery = Discovery { server: &server, site, cancel };
        let found = discovery.run(record.challenge.as_ref(), settings.metadata_url.as_deref())?;
        let challenge = record.challenge.unwrap_or_default();

        let redirect = Redirect::listen(settings.callback_port)?;
        let client = identify(site, &found, settings, redirect.address(), cancel)?;
        let scopes = choose_scopes(&found, settings, &challenge, record.grant.as_ref());
        let proof = ProofKey::new();
        let state = browser::random_text();

        let scope = scopes.join(" ");
        let mut fields = vec![
            ("response_type", "code"),
            ("client_id", client.id.as_str()),
            ("redirect_uri", redirect.address()),
            ("state", &state),
            ("code_challenge", &proof.challenge),
            ("code_challenge_method", "S256"),
            ("resource", &client.resource),
        ];
        if !scope.is_empty() {
            fields.push(("scope", &scope));
        }
        let endpoint = found.authority.authorization_endpoint.trim();
        let joint = if endpoint.contains('?') { '&' } else { '?' };
        let address = format!("{endpoint}{joint}{}", browser::encode_query(&fields));
        let names_issuer = found.authority.authorization_response_iss_parameter_supported == Some(true);
        Ok(Self { address, site: site.clone(), store, redirect, proof, state, scopes, client, names_issuer })
    }

    /// Waits for the browser's return, or for its last address among the `pasted` lines.
    pub fn finish(self, pasted: &Receiver<String>, cancel: &Cancel) -> Result<()> {
        let query = self.redirect.wait(Some(&self.state), pasted, cancel)?;
        let code = self.code_in(&query)?;
        let fields = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", &self.proof.verifier),
            ("redirect_uri", self.redirect.address()),
        ];
        let grant = token::redeem(&self.site, self.client, &fields, self.scopes)?;
        let mut locked = self.store.lock(cancel)?;
        locked.record.challenge = None;
        locked.record.grant = Some(grant);
        locked.save()
    }

    fn code_in<'a>(&self, query: &'a Query) -> Result<&'a str> {
        // This comes first: nothing that a false issuer says, its error included, is to be shown.
        match query.get("iss") {
            Some(issuer) => ensure!(*issuer == self.client.issuer, "the answer came from another issuer"),
            None => ensure!(!self.names_issuer, "the answer does not name its issuer, as was promised"),
        }
        if let Some(error) = query.get("error") {
            bail!("the sign-in was refused: {}", quoted(query.get("error_description").unwrap_or(error)));
        }
        query.get("code").map(String::as_str).context("the answer holds no code")
    }
}

/// Forgets the sign-in, and has its tokens revoked. `None` if there was none, else how the revoking went.
pub fn sign_out(site: &Site, server_url: &str, cancel: &Cancel) -> Result<Option<Result<()>>> {
    let store = Store::new(site, server_url);
    let mut locked = store.lock(cancel)?;
    let Some(grant) = locked.record.grant.take() else { return Ok(None) };
    locked.record.challenge = None;
    locked.save()?;
    grant.mask_in(site);
    Ok(Some(token::revoke(site, &grant)))
}

/// The configured client, or else a new registration. Each sign-in registers anew, since the port of its
/// redirect is new, and so that no authorization server ever sees what another one issued.
fn identify(
    site: &Site,
    found: &Discovered,
    settings: &OAuthSettings,
    redirect_uri: &str,
    cancel: &Cancel,
) -> Result<OAuthClient> {
    let authority = &found.authority;
    let registration = match (&settings.client_id, &authority.registration_endpoint) {
        (Some(id), _) => token::Registration {
            client_id: id.clone(),
            client_secret: settings.client_secret.clone(),
            token_endpoint_auth_method: None,
        },
        (None, Some(endpoint)) => {
            let wanted =
                if offers(authority, "none") { Authentication::None } else { with_secret(authority) };
            token::register(site, endpoint, redirect_uri, wanted, cancel).context(
                "cannot register myco there; if you have a client of your own, set `oauth.client_id`",
            )?
        }
        (None, None) => bail!(
            "its authorization server takes only clients that were registered by hand. Register one with the \
             redirect http://localhost:PORT/callback, and set `oauth.client_id` and `oauth.callback_port`"
        ),
    };
    let authentication = match (&registration.client_secret, registration.token_endpoint_auth_method) {
        (None, _) => Authentication::None,
        (Some(_), Some(registered)) => registered,
        (Some(_), None) => with_secret(authority),
    };
    Ok(OAuthClient {
        issuer: authority.issuer.clone(),
        token_endpoint: authority.token_endpoint.clone(),
        revocation_endpoint: authority.revocation_endpoint.clone(),
        resource: found.resource.clone(),
        id: registration.client_id,
        secret: registration.client_secret,
        authentication,
    })
}

/// An authorization server that lists no ways to authenticate is taken to offer any.
fn offers(authority: &Authority, method: &str) -> bool {
    let offered = authority.token_endpoint_auth_methods_supported.as_ref();
    offered.is_none_or(|offered| offered.iter().any(|name| name == method))
}

fn with_secret(authority: &Authority) -> Authentication {
    if offers(authority, "client_secret_basic") {
        Authentication::ClientSecretBasic
    } else {
        Authentication::ClientSecretPost
    }
}

fn choose_scopes(
    found: &Discovered,
    settings: &OAuthSettings,
    challenge: &Challenge,
    earlier: Option<&Grant>,
) -> Vec<String> {
    // Configured scopes are the most that the user wants to grant, whatever the server asks for.
    let mut scopes = settings.scopes.clone();
    if scopes.is_empty() {
        // A server names only the scope that it lacks, and the new token replaces the old one.
        if let Some(earlier) = earlier.filter(|grant| grant.client.issuer == found.authority.issuer) {
            scopes.clone_from(&earlier.scopes);
        }
        add_scopes(&mut scopes, &challenge.scopes);
    }
    if scopes.is_empty() {
        scopes.clone_from(&found.resource_scopes);
    }
    scopes.retain(|scope| scope != OFFLINE_SCOPE);
    let mut supported = found.authority.scopes_supported.iter().flatten();
    // Alone it would replace the default scopes that an absent parameter stands for.
    if !scopes.is_empty() && supported.any(|scope| scope == OFFLINE_SCOPE) {
        scopes.push(OFFLINE_SCOPE.into());
    }
    scopes
}
