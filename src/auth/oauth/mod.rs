//! Signing in to an MCP server with OAuth, and keeping the token fresh.
//!
//! A conversation never opens a browser. When a server refuses it, it notes what the server asked for,
//! and `myco mcp login`, which is another process, takes it from there.

mod challenge;
mod discovery;
mod login;
mod store;
mod token;

use std::sync::Mutex;

use anyhow::{Context, Result};

pub use self::challenge::Challenge;
pub use self::login::{SignIn, sign_out};
use self::store::{Grant, Store};
use self::token::Refusal;
use crate::base::{Cancel, Site, lock};

/// The sign-in to one server, as a conversation uses it. It reads nothing until it is first asked.
pub struct Credentials {
    site: Site,
    store: Store,
    /// `None` until the store has been read and found to hold a grant.
    grant: Mutex<Option<Grant>>,
    is_withheld: bool,
}

impl Credentials {
    pub fn new(site: &Site, server_url: &str) -> Self {
        Self {
            site: site.clone(),
            store: Store::new(site, server_url),
            grant: Mutex::default(),
            is_withheld: false,
        }
    }

    /// Credentials that give no token, but note what the server then asks for.
    pub fn withheld(site: &Site, server_url: &str) -> Self {
        Self { is_withheld: true, ..Self::new(site, server_url) }
    }

    pub fn is_signed_in(&self) -> bool {
        self.store.read().is_ok_and(|record| record.grant.is_some())
    }

    /// The token to send, if the user has signed in. One that is about to expire is renewed first.
    pub fn token(&self, cancel: &Cancel) -> Result<Option<String>> {
        if self.is_withheld {
            return Ok(None);
        }
        let known = lock(&self.grant).clone();
        let grant = match known {
            Some(grant) => Some(grant),
            None => self.keep(self.store.read()?.grant),
        };
        let Some(grant) = grant else { return Ok(None) };
        if !grant.expires_soon() {
            return Ok(Some(grant.access_token));
        }
        // The old token may still be accepted. If not, the renewal is tried again and its failure shown.
        Ok(self.renew(&grant.access_token, cancel).ok().flatten().or(Some(grant.access_token)))
    }

    /// A token other than `stale`, or `None` if only a new sign-in can give one.
    pub fn renew(&self, stale: &str, cancel: &Cancel) -> Result<Option<String>> {
        // A refresh token may work only once, and a server that sees it again signs the user out. So one
        // process at a time refreshes, and each first looks whether another has done so meanwhile.
        let mut locked = self.store.lock(cancel)?;
        let grant = match locked.record.grant.clone() {
            Some(grant) if grant.access_token != stale && !grant.expires_soon() => Some(grant),
            Some(grant) if grant.refresh_token.is_some() => {
                locked.record.grant = match token::refresh(&self.site, &grant) {
                    Ok(renewed) => Some(renewed),
                    Err(error) if error.downcast_ref::<Refusal>().is_some_and(Refusal::is_final) => None,
                    Err(error) => return Err(error).context("cannot renew the sign-in, which is kept"),
                };
                locked.save()?;
                locked.record.grant.clone()
            }
            Some(grant) if grant.access_token != stale => Some(grant),
            _ => None,
        };
        Ok(self.keep(grant).map(|grant| grant.access_token))
    }

    /// Notes what the server asked for, for the next sign-in.
    pub fn note_refusal(&self, challenge: Challenge, cancel: &Cancel) -> Result<()> {
        // The next request reads the store again, and so finds a sign-in that another process has made.
        self.keep(None);
        let mut locked = self.store.lock(cancel)?;
        locked.record.challenge = Some(challenge.joined_with(locked.record.challenge.take()));
        locked.save()
    }

    fn keep(&self, grant: Option<Grant>) -> Option<Grant> {
        if let Some(grant) = &grant {
            grant.mask_in(&self.site);
        }
        lock(&self.grant).clone_from(&grant);
        grant
    }
}
