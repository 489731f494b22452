//! What the user is told about keys: which are in use, which is missing, and whether a new one will serve.

use anyhow::{Result, bail};

use super::Models;
use crate::auth::openrouter;
use crate::base::text;
use crate::config::providers::BuiltIn;
use crate::model::credential::{self, Credential, KeySource};
use crate::model::endpoint::Endpoint;

impl Models {
    /// Whether there is no model to start with until the user signs in.
    pub fn needs_login(&self) -> bool {
        self.configured_id().is_none() && self.default_id().is_none()
    }

    /// The server of the model `id`, and where its key comes from.
    pub fn describe_route(&self, id: &str) -> Option<String> {
        let name = self.parse(id).ok()?;
        let endpoint = self.endpoint(&name.provider, &name.name).ok()?;
        Some(format!("{}, key: {}", endpoint.url, endpoint.credential.describe()))
    }

    /// Where each provider's requests would go and which key with them, as Markdown.
    pub fn credentials_report(&self) -> String {
        let mut report = String::from("| Provider | Server | Key |\n|---|---|---|\n");
        for provider in self.providers() {
            let (server, key) = match self.usable_endpoint(provider).or_else(|_| self.endpoint(provider, ""))
            {
                Ok(endpoint) => (endpoint.url.to_string(), endpoint.credential.describe()),
                Err(error) => (format!("{error:#}"), String::new()),
            };
            let cells = [provider, &server, &key].map(|cell| text::cell(cell, 200));
            report += &format!("| {} |\n", cells.join(" | "));
        }
        match self.main(None) {
            Ok((model, _)) => format!("{report}\nModel: {}\n", model.info().id),
            Err(error) => format!("{report}\n{}\n", text::fenced("", &format!("{error:#}"))),
        }
    }

    /// The page on which to sign in to `provider`, and the URL that then gives out the key.
    pub fn browser_login_urls(&self, provider: &str) -> Result<(String, String)> {
        let endpoint = self.endpoint_with_key(provider, "", None)?;
        Ok((endpoint.url_from_root(openrouter::PAGE), endpoint.url_of(openrouter::KEYS_PATH)))
    }

    /// What a user who stores `key` for `provider` should know. It is an error if the key would never be sent.
    pub fn check_login(&self, provider: &str, key: &str) -> Result<Option<String>> {
        let endpoint = match self.endpoint_with_key(provider, "", Some(key)) {
            Ok(endpoint) => endpoint,
            Err(error) => return Ok(Some(format!("{error:#}."))),
        };
        if !credential::may_see(&endpoint.url, &KeySource::Stored, key) {
            match BuiltIn::issuer_of(key) {
                Some(issuer) => {
                    bail!("that is a key of {0}, not of {provider}. Run: myco login {0}", issuer.name)
                }
                None => bail!("that is not a key of {provider}"),
            }
        }
        Ok(match &endpoint.credential {
            Credential::Key { source: KeySource::Variable(name), .. } => {
                Some(format!("{name} is set, and is used in its place until you unset it."))
            }
            Credential::Command(_) => Some("The api_key_command in your config is used in its place.".into()),
            _ => None,
        })
    }

    pub(super) fn explain_missing_key(
        &self,
        id: &str,
        endpoint: &Endpoint,
        variable: &str,
        withheld: Option<&KeySource>,
    ) -> String {
        let mut message = format!("{id} needs an API key.");
        if let Some(source) = withheld {
            let source = source.describe();
            message +=
                &format!(" The key in {source} is not one for {}, so it is not sent there.", endpoint.url);
        }
        message += &format!(
            "\nStore one, or set one in your shell or in a .env file:\n\n  myco login {}\n  export {variable}=YOUR_KEY",
            endpoint.provider
        );
        if let Some(other) = self.default_id() {
            message += &format!("\n  myco --model {other}    # has a key");
        }
        message + "\n\nTo watch myco work without a key, run `make demo` in its repository."
    }
}
