//! An endpoint that is ready for use: its key can be had, and its words can be shown.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde::de::DeserializeOwned;

use super::complaint::Complaint;
use super::credential::Credential;
use super::endpoint::Endpoint;
use crate::auth::{self, KeyCommand};
use crate::base::{Cancel, text};
use crate::config::Config;
use crate::http::Client;

const MAX_MESSAGE_CHARS: usize = 600;
/// A lookup only informs, so it must not hold up the work for long.
const LOOKUP_TIME: Duration = Duration::from_secs(10);
const MAX_LOOKUP_BYTES: usize = 16 << 20;

pub struct Link {
    pub endpoint: Endpoint,
    pub config: Arc<Config>,
    key_command: Option<Arc<KeyCommand>>,
}

impl Link {
    pub fn new(
        endpoint: Endpoint,
        key_command: Option<Arc<KeyCommand>>,
        config: Arc<Config>,
    ) -> Result<Self> {
        if let Credential::Key { value, source } = &endpoint.credential {
            ensure!(
                auth::is_fit_for_header(value),
                "{} holds a line break or another character that no key has; set it again",
                source.describe()
            );
        }
        for (name, value) in &endpoint.custom_headers {
            if ["auth", "key", "token", "secret"].iter().any(|word| name.contains(word)) {
                // The last word leaves out a scheme such as `Bearer`.
                config.secrets.add_key(value.rsplit(' ').next().unwrap_or(value));
            }
        }
        Ok(Self { endpoint, config, key_command })
    }

    /// The key for the next request. This may run the key command.
    pub fn key(&self, cancel: &Cancel) -> Result<Option<String>> {
        if let Some(command) = &self.key_command {
            return command.key(cancel).map(Some);
        }
        match &self.endpoint.credential {
            Credential::Key { value, .. } => Ok(Some(value.clone())),
            _ => Ok(None),
        }
    }

    /// Arranges for a new key in place of `refused`, and says whether one can be had.
    pub fn renew_key(&self, refused: Option<&str>) -> bool {
        let (Some(command), Some(refused)) = (&self.key_command, refused) else { return false };
        command.forget(refused);
        true
    }

    /// The JSON at `url`, which is on this endpoint's server.
    pub fn look_up<T: DeserializeOwned>(&self, url: &str, cancel: &Cancel) -> Result<T> {
        let headers = self.endpoint.headers(self.key(cancel)?.as_deref(), &[]);
        let headers: Vec<_> = headers.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        let client = Client::new(url, &self.config.env)?;
        let mut response = client.get(&headers, LOOKUP_TIME, cancel)?;
        response.give_up_after(LOOKUP_TIME);
        if !response.is_success() {
            bail!(self.quote_complaint(&Complaint::read(&mut response)?));
        }
        Ok(text::from_json(&response.text(MAX_LOOKUP_BYTES)?)?)
    }

    /// A server's words after its name, fit to be shown and logged.
    pub fn quote(&self, words: &str) -> String {
        let mut words = text::plain(words);
        self.config.secrets.mask(&mut words);
        format!("{}: {}", self.endpoint.url, text::one_line(&words, MAX_MESSAGE_CHARS))
    }

    /// Without a final stop, so that more can follow.
    pub fn quote_complaint(&self, complaint: &Complaint) -> String {
        let status = complaint.status.map_or("error".into(), |status| format!("HTTP {status}"));
        self.quote(format!("{status}: {}", complaint.message).trim_end_matches(['.', ':', ' ']))
    }
}
