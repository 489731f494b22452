//! Requests to an authorization server: registering, and getting, renewing and revoking tokens.

use std::fmt;

use anyhow::{Context, Result};
use base64::Engine;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::discovery::{MAX_ANSWER_BYTES, REQUEST_TIME, quoted};
use super::store::{Authentication, Grant, OAuthClient};
use crate::auth::browser::{encode_query, escape};
use crate::base::{Cancel, Site};
use crate::http;

/// A token is renewed this long before it expires, or after half its life if that is later.
const RENEWAL_MARGIN_SECS: i64 = 60;

/// The authorization server answered with an error.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Refusal {
    #[serde(skip)]
    status: u16,
    error: String,
    error_description: Option<String>,
}

#[derive(Deserialize)]
pub struct Registration {
    pub client_id: String,
    pub client_secret: Option<String>,
    pub token_endpoint_auth_method: Option<Authentication>,
}

#[derive(Deserialize)]
struct Tokens {
    access_token: String,
    refresh_token: Option<String>,
    /// Seconds. Some servers write the number as a string.
    #[serde(default)]
    expires_in: Value,
}

pub fn register(
    site: &Site,
    endpoint: &str,
    redirect_uri: &str,
    authentication: Authentication,
    cancel: &Cancel,
) -> Result<Registration> {
    let description = json!({
        "client_name": "myco",
        "application_type": "native",
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": authentication,
    });
    let headers = vec![("Content-Type", "application/json")];
    parse(&post(site, endpoint, headers, description.to_string(), cancel)?)
}

/// Trades the code that the browser brought back, with `fields` that prove the right to it.
pub fn redeem(
    site: &Site,
    client: OAuthClient,
    fields: &[(&str, &str)],
    scopes: Vec<String>,
) -> Result<Grant> {
    let Tokens { access_token, refresh_token, expires_in } = request_tokens(site, &client, fields)?;
    Ok(Grant { access_token, refresh_token, renew_at: renewal_time(&expires_in), scopes, client })
}

pub fn refresh(site: &Site, old: &Grant) -> Result<Grant> {
    let refresh_token = old.refresh_token.as_deref().unwrap_or_default();
    let fields = [("grant_type", "refresh_token"), ("refresh_token", refresh_token)];
    let mut new = redeem(site, old.client.clone(), &fields, old.scopes.clone())?;
    if new.refresh_token.is_none() {
        new.refresh_token.clone_from(&old.refresh_token);
    }
    Ok(new)
}

/// Does nothing where the authorization server has no way to revoke a token.
pub fn revoke(site: &Site, grant: &Grant) -> Result<()> {
    if let Some(endpoint) = &grant.client.revocation_endpoint {
        let token = grant.refresh_token.as_ref().unwrap_or(&grant.access_token);
        post_form(site, endpoint, &grant.client, vec![("token", token)])?;
    }
    Ok(())
}

fn request_tokens(site: &Site, client: &OAuthClient, fields: &[(&str, &str)]) -> Result<Tokens> {
    let mut fields = fields.to_vec();
    fields.push(("resource", &client.resource));
    parse(&post_form(site, &client.token_endpoint, client, fields)?)
}

fn post_form<'a>(
    site: &Site,
    endpoint: &str,
    client: &'a OAuthClient,
    mut fields: Vec<(&'a str, &'a str)>,
) -> Result<String> {
    let secret = client.secret.as_deref().unwrap_or_default();
    let pair = format!("{}:{}", escape(&client.id), escape(secret));
    let basic = format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(pair));
    let mut headers = vec![("Content-Type", "application/x-www-form-urlencoded")];
    match client.authentication {
        Authentication::ClientSecretBasic => headers.push(("Authorization", &basic)),
        Authentication::ClientSecretPost => {
            fields.extend([("client_id", client.id.as_str()), ("client_secret", secret)]);
        }
        Authentication::None => fields.push(("client_id", &client.id)),
    }
    // This is not interrupted: the server may have replaced the refresh token, and the new one would be lost.
    post(site, endpoint, headers, encode_query(&fields), &Cancel::new())
}

fn post(
    site: &Site,
    endpoint: &str,
    mut headers: Vec<(&str, &str)>,
    body: String,
    cancel: &Cancel,
) -> Result<String> {
    headers.push(("Accept", "application/json"));
    let client = http::Client::new(endpoint, &site.env)?;
    let place = || client.url().to_string();
    let mut response = client.post(&headers, body.into_bytes(), REQUEST_TIME, cancel).with_context(place)?;
    response.give_up_after(REQUEST_TIME);
    let answer = response.text(MAX_ANSWER_BYTES).with_context(place)?;
    // GitHub reports its errors with status 200.
    let refusal = Refusal { status: response.status, ..serde_json::from_str(&answer).unwrap_or_default() };
    if !response.is_success() || !refusal.error.is_empty() {
        return Err(refusal.into());
    }
    Ok(answer)
}

/// The parser's own message is left out, since it could quote a token.
fn parse<T: DeserializeOwned>(answer: &str) -> Result<T> {
    serde_json::from_str(answer).ok().context("the authorization server's answer is not OAuth")
}

fn renewal_time(expires_in: &Value) -> Option<Timestamp> {
    let life = expires_in.as_i64().or_else(|| expires_in.as_str()?.parse().ok())?;
    if life <= 0 {
        return None;
    }
    let seconds = (life - RENEWAL_MARGIN_SECS).max(life / 2);
    Timestamp::now().checked_add(SignedDuration::from_secs(seconds)).ok()
}

impl Refusal {
    /// Whether the sign-in is over. After any other failure the tokens are kept, since it may pass.
    pub fn is_final(&self) -> bool {
        let errors = ["invalid_grant", "invalid_client", "unauthorized_client", "bad_refresh_token"];
        self.status < 500 && errors.contains(&self.error.as_str())
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the authorization server answered HTTP {}", self.status)?;
        match self.error_description.as_deref().unwrap_or(&self.error) {
            "" => Ok(()),
            words => write!(f, ": {}", quoted(words)),
        }
    }
}

impl std::error::Error for Refusal {}
