//! `~/.myco/auth/mcp/{hash of the server's URL}.json`, which only the user can read.
//!
//! A sign-in belongs to a URL and not to a server's name, so a project that gives a known name to another
//! URL gets no token.

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Challenge;
use crate::base::{Cancel, Site, files};

const VERSION: u32 = 1;
const MAX_FILE_BYTES: u64 = 1 << 20;
/// Longer than the one request that the holder of the lock may be making.
const LOCK_TIME: Duration = Duration::from_secs(60);
const POLL_TIME: Duration = Duration::from_millis(20);

pub struct Store {
    path: PathBuf,
}

/// The store while no other process or thread may change it.
pub struct LockedStore<'a> {
    pub record: Record,
    store: &'a Store,
    _lock: File,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    version: u32,
    /// What the server has asked for since the last sign-in.
    pub challenge: Option<Challenge>,
    pub grant: Option<Grant>,
}

/// The result of a sign-in, with all that is needed to renew it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Grant {
    pub access_token: String,
    pub refresh_token: Option<String>,
    /// Shortly before the access token expires.
    pub renew_at: Option<Timestamp>,
    pub scopes: Vec<String>,
    pub client: OAuthClient,
}

/// myco as one authorization server knows it. It is never presented to another.
#[derive(Clone, Serialize, Deserialize)]
pub struct OAuthClient {
    pub issuer: String,
    pub token_endpoint: String,
    pub revocation_endpoint: Option<String>,
    /// The server that tokens are asked for.
    pub resource: String,
    pub id: String,
    pub secret: Option<String>,
    pub authentication: Authentication,
}

/// How the client's secret goes to the token endpoint.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Authentication {
    None,
    ClientSecretBasic,
    ClientSecretPost,
}

impl Store {
    pub fn new(site: &Site, server_url: &str) -> Self {
        let hash = files::digest(server_url.trim().trim_end_matches('/').as_bytes());
        Self { path: site.state_dir().join(format!("auth/mcp/{hash}.json")) }
    }

    /// The file is always replaced whole, so reading needs no lock.
    pub fn read(&self) -> Result<Record> {
        let bytes = match files::read_bytes(&self.path, MAX_FILE_BYTES) {
            Err(error) if files::is_missing(&error) => return Ok(Record::default()),
            other => other?,
        };
        let path = self.path.display();
        let record: Record = serde_json::from_slice(&bytes)
            .ok()
            .with_context(|| format!("{path} is damaged; delete it and sign in again"))?;
        ensure!(record.version <= VERSION, "{path} was written by a newer myco; update this one");
        Ok(record)
    }

    pub fn lock(&self, cancel: &Cancel) -> Result<LockedStore<'_>> {
        let path = self.path.with_extension("lock");
        let lock = files::append_private(&path).with_context(|| format!("cannot open {}", path.display()))?;
        let began = Instant::now();
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(LockedStore { record: self.read()?, store: self, _lock: lock }),
                Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(error)) => {
                    return Err(error).with_context(|| format!("cannot lock {}", path.display()));
                }
            }
            ensure!(began.elapsed() < LOCK_TIME, "another myco is stuck renewing this sign-in; end it");
            cancel.sleep(POLL_TIME)?;
        }
    }
}

impl LockedStore<'_> {
    pub fn save(&mut self) -> Result<()> {
        self.record.version = VERSION;
        files::write_private(&self.store.path, &serde_json::to_vec_pretty(&self.record)?)
    }
}

impl Grant {
    pub fn expires_soon(&self) -> bool {
        self.renew_at.is_some_and(|time| time <= Timestamp::now())
    }

    pub fn mask_in(&self, site: &Site) {
        let secrets = [Some(&self.access_token), self.refresh_token.as_ref(), self.client.secret.as_ref()];
        for secret in secrets.into_iter().flatten() {
            site.secrets.add_key(secret);
        }
    }
}
