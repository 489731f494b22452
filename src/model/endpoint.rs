//! Where a provider's requests go, and with which key. A vendor never gets another vendor's.

use anyhow::{Context, Result};

use crate::config::{ANTHROPIC_KEYS, Environment, OPENAI_KEYS, Protocol, ProviderSettings, XAI_KEYS};
use crate::http::Url;

const AUTH_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";

/// A provider that needs no config.
pub struct Builtin {
    pub name: &'static str,
    /// The model to use when the user has this provider's key and chose none.
    pub default_model: Option<&'static str>,
    protocol: Protocol,
    base_url: &'static str,
    /// The variables that may hold a base URL or a key, in order. The first is the provider's own.
    url_variables: &'static [&'static str],
    key_variables: &'static [&'static str],
}

/// In the order in which they are tried when no model is chosen.
pub const BUILTIN: [Builtin; 5] = [
    Builtin {
        name: "xai",
        default_model: Some("grok-4.5-build"),
        protocol: Protocol::Responses,
        base_url: "https://api.x.ai/v1",
        url_variables: &["XAI_API_BASE_URL", "OPENAI_BASE_URL"],
        key_variables: XAI_KEYS,
    },
    Builtin {
        name: "anthropic",
        default_model: Some("claude-sonnet-5"),
        protocol: Protocol::Anthropic,
        base_url: "https://api.anthropic.com",
        url_variables: &["ANTHROPIC_BASE_URL"],
        key_variables: ANTHROPIC_KEYS,
    },
    Builtin {
        name: "openai",
        default_model: Some("gpt-5.5"),
        protocol: Protocol::Responses,
        base_url: "https://api.openai.com/v1",
        url_variables: &["OPENAI_BASE_URL", "XAI_API_BASE_URL"],
        key_variables: OPENAI_KEYS,
    },
    Builtin {
        name: "openrouter",
        default_model: Some("openrouter/anthropic/claude-sonnet-5"),
        protocol: Protocol::Chat,
        base_url: "https://openrouter.ai/api/v1",
        url_variables: &[],
        key_variables: &["OPENROUTER_API_KEY"],
    },
    Builtin {
        name: "ollama",
        default_model: None,
        protocol: Protocol::Chat,
        base_url: "http://localhost:11434/v1",
        url_variables: &[],
        key_variables: &[],
    },
];

/// How a vendor's hosts, variables and keys are recognised.
#[derive(PartialEq)]
struct Vendor {
    name: &'static str,
    domain: &'static str,
    variable_prefix: &'static str,
    key_prefixes: &'static [&'static str],
}

static VENDORS: [Vendor; 4] = [
    Vendor {
        name: "anthropic",
        domain: "anthropic.com",
        variable_prefix: "ANTHROPIC_",
        key_prefixes: &["sk-ant-"],
    },
    Vendor { name: "xai", domain: "x.ai", variable_prefix: "XAI_", key_prefixes: &["xai-"] },
    Vendor {
        name: "openrouter",
        domain: "openrouter.ai",
        variable_prefix: "OPENROUTER_",
        key_prefixes: &["sk-or-"],
    },
    Vendor {
        name: "openai",
        domain: "openai.com",
        variable_prefix: "OPENAI_",
        key_prefixes: &["sk-proj-", "sk-svcacct-", "sk-admin-"],
    },
];

pub struct Endpoint {
    pub protocol: Protocol,
    pub base_url: String,
    pub url: Url,
    /// The variable or config key that sets the base URL.
    pub url_setting: String,
    pub credential: Credential,
}

pub enum Credential {
    NotNeeded,
    Key {
        variable: String,
        value: String,
    },
    /// `variable` is the one to set. `withheld` has a key, but not one for this host.
    Missing {
        variable: String,
        withheld: Option<String>,
    },
}

impl Builtin {
    pub fn named(name: &str) -> Option<&'static Self> {
        BUILTIN.iter().find(|builtin| builtin.name == name)
    }

    fn url_from<'a>(&self, env: &'a Environment) -> Option<(&'static str, &'a str)> {
        // A variable borrowed from another provider counts only where it names a gateway or this vendor.
        let leads_elsewhere = |url: &str| {
            Url::parse(url).is_ok_and(|url| Vendor::at(&url).is_some_and(|vendor| vendor.name != self.name))
        };
        let mut set = self.url_variables.iter().filter_map(|variable| Some((*variable, env.get(variable)?)));
        set.find(|(variable, url)| *variable == self.url_variables[0] || !leads_elsewhere(url))
    }
}

impl Endpoint {
    /// Of the provider `name`, which is built in, has `settings`, or both.
    pub fn resolve(name: &str, settings: Option<&ProviderSettings>, env: &Environment) -> Result<Self> {
        let builtin = Builtin::named(name);
        let config_key = format!("base_url under [providers.{name}]");
        let (url_setting, base_url) =
            match (settings.and_then(|settings| settings.base_url.as_deref()), builtin) {
                (Some(url), _) => (config_key.as_str(), url),
                (None, Some(builtin)) => builtin.url_from(env).unwrap_or((
                    builtin.url_variables.first().copied().unwrap_or(&config_key),
                    builtin.base_url,
                )),
                (None, None) => anyhow::bail!("the provider {name} has no address; set {config_key}"),
            };
        let url = Url::parse(base_url).with_context(|| format!("cannot use {url_setting}"))?;
        let key_variables = match settings.and_then(|settings| settings.api_key_env.as_deref()) {
            Some(variable) if !variable.is_empty() => vec![variable],
            _ => builtin.map_or(Vec::new(), |builtin| builtin.key_variables.to_vec()),
        };
        let protocol =
            settings.and_then(|settings| settings.protocol).or(builtin.map(|builtin| builtin.protocol));
        let mut credential = Credential::find(&key_variables, &url, env);
        // A server on this machine may well take requests without the key that its config names.
        if matches!(credential, Credential::Missing { .. }) && settings.is_some() && url.is_loopback() {
            credential = Credential::NotNeeded;
        }
        Ok(Self {
            protocol: protocol.unwrap_or_default(),
            base_url: base_url.trim().into(),
            url,
            url_setting: url_setting.into(),
            credential,
        })
    }

    /// The base URL with `path` added, unless people wrote all or part of that themselves.
    pub fn url_of(&self, path: &str) -> String {
        let (base, query) = self.base_url.split_at(self.base_url.find('?').unwrap_or(self.base_url.len()));
        let base = base.trim_end_matches('/');
        let repeated = if path.starts_with("/v1/") { base.strip_suffix("/v1") } else { None };
        format!("{}{path}{query}", base.strip_suffix(path).or(repeated).unwrap_or(base))
    }

    pub fn headers(&self) -> Vec<(&'static str, String)> {
        let mut headers =
            vec![("content-type", "application/json".into()), ("accept", "text/event-stream".into())];
        let is_anthropic = self.protocol == Protocol::Anthropic;
        if is_anthropic {
            headers.push(("anthropic-version", "2023-06-01".into()));
        }
        if let Credential::Key { variable, value } = &self.credential {
            let is_oauth = is_anthropic && value.starts_with("sk-ant-oat");
            if is_oauth {
                headers.push(("anthropic-beta", "oauth-2025-04-20".into()));
            }
            headers.push(if is_anthropic && !is_oauth && variable != AUTH_TOKEN {
                ("x-api-key", value.clone())
            } else {
                ("authorization", format!("Bearer {value}"))
            });
        }
        headers
    }
}

impl Credential {
    /// Never with the key itself.
    pub fn describe(&self) -> String {
        match self {
            Self::NotNeeded => "none needed".into(),
            Self::Key { variable, .. } => variable.clone(),
            Self::Missing { variable, .. } => format!("none; set {variable}"),
        }
    }

    fn find(variables: &[&str], destination: &Url, env: &Environment) -> Self {
        let Some(own) = variables.iter().find(|variable| variables.len() == 1 || **variable != AUTH_TOKEN)
        else {
            return Self::NotNeeded;
        };
        let vendor = Vendor::at(destination);
        let set = variables.iter().filter_map(|variable| Some((*variable, env.get(variable)?.trim())));
        let (allowed, withheld): (Vec<_>, Vec<_>) = set
            .filter(|(_, key)| !key.is_empty())
            .partition(|(variable, key)| vendor.is_none_or(|vendor| vendor.may_see(variable, key)));
        match allowed.first() {
            Some(&(variable, key)) => Self::Key { variable: variable.into(), value: key.into() },
            None => {
                let withheld = withheld.first().map(|(variable, _)| variable.to_string());
                Self::Missing { variable: own.to_string(), withheld }
            }
        }
    }
}

impl Vendor {
    fn at(url: &Url) -> Option<&'static Self> {
        let host = format!(".{}", url.host());
        VENDORS.iter().find(|vendor| host.strip_suffix(vendor.domain).is_some_and(|rest| rest.ends_with('.')))
    }

    fn may_see(&self, variable: &str, key: &str) -> bool {
        let issuer =
            VENDORS.iter().find(|vendor| vendor.key_prefixes.iter().any(|prefix| key.starts_with(prefix)));
        let owner = VENDORS.iter().find(|vendor| variable.starts_with(vendor.variable_prefix));
        match issuer {
            Some(issuer) => issuer == self,
            // A bare `sk-` is OpenAI's old form, which gateways and other services copy.
            None if key.starts_with("sk-") && self.name != "openai" => false,
            None => owner.is_none_or(|owner| owner == self),
        }
    }
}
