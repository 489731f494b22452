//! The variables that hold the providers' keys and base URLs.

use super::Settings;
use super::providers::BUILT_IN;

const XAI: &str = "XAI_API_KEY";
const OPENAI: &str = "OPENAI_API_KEY";
const TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";
const ANTHROPIC: &str = "ANTHROPIC_API_KEY";
/// The orders in which each vendor's models look for a key.
pub(super) const ANTHROPIC_KEYS: &[&str] = &[TOKEN, ANTHROPIC];
const XAI_KEYS: &[&str] = &[XAI, OPENAI, TOKEN, ANTHROPIC];
const OPENAI_KEYS: &[&str] = &[OPENAI, XAI, TOKEN, ANTHROPIC];
const RESPONSES_ORDERS: &[&[&str]] = &[XAI_KEYS, OPENAI_KEYS];

pub(super) static ENDPOINTS: [Endpoint; 3] = [
    Endpoint { url: "ANTHROPIC_BASE_URL", own_keys: ANTHROPIC_KEYS, key_orders: &[ANTHROPIC_KEYS] },
    Endpoint { url: "XAI_API_BASE_URL", own_keys: &[XAI], key_orders: RESPONSES_ORDERS },
    Endpoint { url: "OPENAI_BASE_URL", own_keys: &[OPENAI], key_orders: RESPONSES_ORDERS },
];

/// A variable that names a base URL.
pub(super) struct Endpoint {
    pub url: &'static str,
    /// The variables of the keys that are meant for that URL.
    pub own_keys: &'static [&'static str],
    /// Each order in which a model that goes there looks for its key.
    pub key_orders: &'static [&'static [&'static str]],
}

/// Every variable that holds a provider's key.
pub(super) fn key_names(settings: &Settings) -> Vec<String> {
    let configured = settings.providers.values().filter_map(|provider| provider.api_key_env.clone());
    let built_in = BUILT_IN.iter().flat_map(|row| row.keys).map(|name| name.to_string());
    let mut names: Vec<_> = configured.chain(built_in).collect();
    names.sort();
    names.dedup();
    names
}

/// Whether `text` can be the name of a variable.
pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
