//! Where the requests for a model go, and with which headers.

use anyhow::{Context, Result, bail, ensure};

use super::credential::{self, BEARER_VARIABLE, Credential};
use crate::config::providers::{BuiltIn, HeaderVariable, IRREGULAR_ADDRESSES};
use crate::config::{Environment, Protocol, ProviderSettings};
use crate::http::Url;

const BETA_HEADER: &str = "anthropic-beta";
const KEY_HEADERS: [&str; 3] = ["authorization", "x-api-key", "api-key"];

/// All that bears on one provider.
pub struct Sources<'a> {
    pub settings: Option<&'a ProviderSettings>,
    pub env: &'a Environment,
    /// The same without what `.env` added.
    pub shell_env: &'a Environment,
    pub stored_key: Option<&'a str>,
}

pub struct Endpoint {
    pub provider: String,
    pub row: Option<&'static BuiltIn>,
    pub protocol: Protocol,
    pub url: Url,
    pub address: Address,
    pub credential: Credential,
    /// In place of the protocol's usual path.
    pub path: Option<String>,
    /// The user's own, with names in lower case.
    pub custom_headers: Vec<(String, String)>,
}

pub struct Address {
    base_url: String,
    pub origin: Origin,
    /// The variable or config key that set it, or that would.
    pub setting: String,
}

/// Who chose a base URL.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    BuiltIn,
    Config,
    Variable,
    /// Another provider's variable.
    Borrowed,
}

impl Endpoint {
    /// For the model that `provider` calls `model`. The provider is built in, has settings, or both.
    pub fn resolve(provider: &str, model: &str, sources: &Sources) -> Result<Self> {
        let row = BuiltIn::serving(provider, model);
        let address = Address::find(provider, row, sources)?;
        let url = Url::parse(&address.base_url).with_context(|| format!("cannot use {}", address.setting))?;
        let custom_headers = custom_headers(row, sources)?;

        let mut credential = Credential::find(row, &url, sources);
        // An address in `.env` applies without trust if that file has a key for it, so it must get that key
        // and not one of the user's own.
        let is_variable = matches!(address.origin, Origin::Variable | Origin::Borrowed);
        if is_variable && sources.shell_env.get(&address.setting).is_none() {
            let of_variables =
                Credential::find(row, &url, &Sources { settings: None, stored_key: None, ..*sources });
            if let Credential::Key { .. } = of_variables {
                credential = of_variables;
            }
        }
        // A server on this machine may well take requests without the key that its config names.
        let is_own_machine = sources.settings.is_some() && url.is_loopback();
        let has_key_header = custom_headers.iter().any(|(name, _)| KEY_HEADERS.contains(&name.as_str()));
        if matches!(credential, Credential::Missing { .. }) && (is_own_machine || has_key_header) {
            credential = Credential::NotNeeded;
        }
        let configured_protocol = sources.settings.and_then(|settings| settings.protocol);
        Ok(Self {
            provider: provider.into(),
            row,
            protocol: configured_protocol.or(row.map(|row| row.protocol)).unwrap_or_default(),
            path: special_path(row, model, sources.env)?,
            url,
            address,
            credential,
            custom_headers,
        })
    }

    /// The provider whose own server this is, or `None` for a gateway or a server of the user's.
    pub fn vendor(&self) -> Option<&'static str> {
        credential::vendor_at(&self.url).map(|row| row.name)
    }

    /// The base URL with `path` added. People often paste a base URL with the path, or its `/v1`, already on it.
    pub fn url_of(&self, path: &str) -> String {
        let base_url = &self.address.base_url;
        let (base, query) = base_url.split_at(base_url.find('?').unwrap_or(base_url.len()));
        let mut base = base.trim_end_matches('/');
        if let Some(shorter) = base.strip_suffix(path) {
            base = shorter;
        } else if path.starts_with("/v1/") {
            base = base.strip_suffix("/v1").unwrap_or(base);
        }
        format!("{base}{path}{query}")
    }

    /// `path` on the same server, whatever path the base URL has.
    pub fn url_from_root(&self, path: &str) -> String {
        let scheme = self.address.base_url.split(':').next().unwrap_or_default();
        format!("{scheme}://{}{path}", self.url)
    }

    /// The headers of a request that carries `key` and asks for the beta features `betas`.
    pub fn headers(&self, key: Option<&str>, betas: &[&str]) -> Vec<(String, String)> {
        let mut headers = Vec::new();
        let mut betas = betas.to_vec();
        if self.protocol == Protocol::Anthropic {
            headers.push(("anthropic-version".into(), "2023-06-01".into()));
            if key.is_some_and(is_oauth_token) {
                betas.push("oauth-2025-04-20");
            }
        }
        if let Some(key) = key {
            for name in self.key_headers(key) {
                let value = if *name == "authorization" { format!("Bearer {key}") } else { key.into() };
                headers.push((name.to_string(), value));
            }
        }
        // Of two headers with one name the later is sent, so the user's replace myco's. Betas add up instead.
        for (name, value) in &self.custom_headers {
            if name == BETA_HEADER {
                betas.push(value);
            } else {
                headers.push((name.clone(), value.clone()));
            }
        }
        if !betas.is_empty() {
            headers.push((BETA_HEADER.into(), betas.join(",")));
        }
        headers
    }

    fn key_headers(&self, key: &str) -> &'static [&'static str] {
        if let Some(row) = self.row.filter(|row| !row.key_headers.is_empty()) {
            return row.key_headers;
        }
        let is_bearer_variable = matches!(
            &self.credential,
            Credential::Key { source, .. } if source.variable() == Some(BEARER_VARIABLE)
        );
        if self.protocol != Protocol::Anthropic || is_bearer_variable || is_oauth_token(key) {
            return &["authorization"];
        }
        &["x-api-key"]
    }
}

impl Address {
    fn find(provider: &str, row: Option<&BuiltIn>, sources: &Sources) -> Result<Self> {
        let config_key = format!("base_url under [providers.{provider}]");
        if let Some(url) = sources.settings.and_then(|settings| settings.base_url.as_deref()) {
            return Ok(Self { base_url: url.trim().into(), origin: Origin::Config, setting: config_key });
        }
        let Some(row) = row else { bail!("the provider {provider} has no address; set {config_key}") };

        let variables: Vec<_> =
            row.addresses.iter().filter_map(|template| variables_in(template).next()).collect();
        for template in row.addresses {
            let Some(url) = fill(template, "", sources.env)? else { continue };
            let irregular = IRREGULAR_ADDRESSES.iter().find(|(regular, _)| *regular == url);
            let base_url = irregular.map_or(url, |(_, right)| right.to_string());
            if let Some(variable) = variables_in(template).next() {
                return Ok(Self { base_url, origin: Origin::Variable, setting: variable.into() });
            }
            if let Some(borrowed) = Self::borrowed(row, sources.env) {
                return Ok(borrowed);
            }
            let setting = variables.first().map_or(config_key, |variable| variable.to_string());
            return Ok(Self { base_url, origin: Origin::BuiltIn, setting });
        }
        bail!("{provider} needs an address; set {} in your shell, or {config_key}", variables.join(" or "))
    }

    /// Another provider's variable counts only where it names a gateway, or this row's own vendor.
    fn borrowed(row: &BuiltIn, env: &Environment) -> Option<Self> {
        let variable = row.borrowed_address?;
        let url = env.get(variable)?.trim();
        let vendor = Url::parse(url).ok().and_then(|url| credential::vendor_at(&url));
        if vendor.is_some_and(|vendor| vendor.name != row.name) {
            return None;
        }
        Some(Self { base_url: url.into(), origin: Origin::Borrowed, setting: variable.into() })
    }
}

fn special_path(row: Option<&BuiltIn>, model: &str, env: &Environment) -> Result<Option<String>> {
    let Some(row) = row else { return Ok(None) };
    // The last template is the one that needs least.
    let Some(last) = row.paths.last() else { return Ok(None) };
    for template in row.paths {
        if let Some(path) = fill(template, model, env)? {
            return Ok(Some(path));
        }
    }
    let needed: Vec<_> = variables_in(last).collect();
    bail!("{} needs {} to be set in your shell", row.name, needed.join(" and "))
}

/// The names in braces, but for `{model}`.
fn variables_in(template: &str) -> impl Iterator<Item = &str> {
    let names = template.split('{').skip(1).filter_map(|rest| rest.split('}').next());
    names.filter(|name| *name != "model")
}

/// `template` with its names replaced, or `None` if one of its variables is not set.
fn fill(template: &str, model: &str, env: &Environment) -> Result<Option<String>> {
    let mut filled = template.to_owned();
    for variable in variables_in(template) {
        let Some(value) = env.get(variable).map(str::trim) else { return Ok(None) };
        let placeholder = format!("{{{variable}}}");
        let is_whole_url = template.starts_with(&placeholder);
        // Any other character in a region or a resource could make the URL name another server.
        let is_name = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        ensure!(is_whole_url || is_name, "{variable} must be a plain name, of letters, digits and hyphens");
        filled = filled.replace(&placeholder, value.trim_end_matches('/'));
    }
    Ok(Some(filled.replace("{model}", model)))
}

/// Those of the vendor's variables, then those of the config.
fn custom_headers(row: Option<&BuiltIn>, sources: &Sources) -> Result<Vec<(String, String)>> {
    let mut headers = Vec::new();
    let mut add =
        |name: &str, value: &str| headers.push((name.trim().to_lowercase(), value.trim().to_owned()));
    for source in row.map_or(&[][..], |row| row.header_variables) {
        match source {
            HeaderVariable::One { variable, header } => {
                if let Some(value) = sources.env.get(variable) {
                    add(header, value);
                }
            }
            HeaderVariable::Lines(variable) => {
                let lines = sources.env.get(variable).unwrap_or_default().lines();
                for line in lines.filter(|line| !line.trim().is_empty()) {
                    let (name, value) = line
                        .split_once(':')
                        .with_context(|| format!("{variable} must hold one `Name: value` on each line"))?;
                    add(name, value);
                }
            }
        }
    }
    for (name, value) in sources.settings.iter().flat_map(|settings| &settings.headers) {
        add(name, value);
    }
    Ok(headers)
}

fn is_oauth_token(key: &str) -> bool {
    key.starts_with("sk-ant-oat")
}
