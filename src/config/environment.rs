//! The environment as it was at start-up, with the provider variables of `.env` below it.

use std::collections::HashMap;

use super::Settings;

const XAI: &str = "XAI_API_KEY";
const OPENAI: &str = "OPENAI_API_KEY";
const TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";
const ANTHROPIC: &str = "ANTHROPIC_API_KEY";
/// The orders in which each vendor's models look for a key.
pub const ANTHROPIC_KEYS: &[&str] = &[TOKEN, ANTHROPIC];
pub const XAI_KEYS: &[&str] = &[XAI, OPENAI, TOKEN, ANTHROPIC];
pub const OPENAI_KEYS: &[&str] = &[OPENAI, XAI, TOKEN, ANTHROPIC];
const RESPONSES_ORDERS: &[&[&str]] = &[XAI_KEYS, OPENAI_KEYS];

pub(super) static ENDPOINTS: [Endpoint; 3] = [
    Endpoint { url: "ANTHROPIC_BASE_URL", own_keys: ANTHROPIC_KEYS, key_orders: &[ANTHROPIC_KEYS] },
    Endpoint { url: "XAI_API_BASE_URL", own_keys: &[XAI], key_orders: RESPONSES_ORDERS },
    Endpoint { url: "OPENAI_BASE_URL", own_keys: &[OPENAI], key_orders: RESPONSES_ORDERS },
];

#[derive(Default)]
pub struct Environment(HashMap<String, String>);

/// A variable that names a base URL.
pub(super) struct Endpoint {
    pub url: &'static str,
    pub own_keys: &'static [&'static str],
    /// Each order in which a model that goes there looks for its key.
    pub key_orders: &'static [&'static [&'static str]],
}

impl Environment {
    /// An empty value counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Leaves out what is not UTF-8.
    pub(super) fn current() -> Self {
        let pairs = std::env::vars_os().map(|(name, value)| (name.into_string(), value.into_string()));
        pairs.filter_map(|(name, value)| name.ok().zip(value.ok())).collect()
    }

    pub(super) fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.into(), value.into());
    }
}

impl<S: Into<String>> FromIterator<(S, S)> for Environment {
    fn from_iter<I: IntoIterator<Item = (S, S)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

/// Every variable that holds a provider's key.
pub(super) fn key_names(settings: &Settings) -> Vec<String> {
    let configured = settings.providers.values().filter_map(|provider| provider.api_key_env.clone());
    let built_in = [XAI, OPENAI, TOKEN, ANTHROPIC, "OPENROUTER_API_KEY"].map(String::from);
    let mut names: Vec<_> = configured.chain(built_in).collect();
    names.sort();
    names.dedup();
    names
}

pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
