//! The model vendors, and whether a model is theirs or the user's own choice of where code goes.

use super::environment::ENDPOINTS;
use super::{Environment, Settings};

/// Each vendor's provider, and how the ids begin that need not name it.
const VENDORS: [(&str, &str); 3] = [("xai", "grok-"), ("anthropic", "claude-"), ("openai", "gpt-")];

pub(super) fn names<'a>() -> impl Iterator<Item = &'a str> {
    VENDORS.into_iter().map(|(vendor, _)| vendor)
}

/// Whether `provider` makes models, unlike a local server or a router.
pub fn is_vendor(provider: &str) -> bool {
    VENDORS.iter().any(|(vendor, _)| vendor.eq_ignore_ascii_case(provider))
}

/// The provider that an id implies when it names none.
pub fn vendor_of(model: &str) -> Option<&'static str> {
    let model = model.to_ascii_lowercase();
    VENDORS.into_iter().find(|(_, family)| model.starts_with(family)).map(|(vendor, _)| vendor)
}

/// Whether `id` borrows a vendor's protocol for a model that is not theirs, as `openai/qwen3` does with
/// `OPENAI_BASE_URL` set.
fn is_on_own_server(id: &str, env: &Environment) -> bool {
    let Some((provider, model)) = id.trim().split_once('/') else { return false };
    let mut urls = ENDPOINTS.iter().map(|endpoint| endpoint.url);
    let has_own_url =
        urls.any(|url| url.starts_with(&provider.to_ascii_uppercase()) && env.get(url).is_some());
    has_own_url && vendor_of(model).is_none()
}

impl Settings {
    /// False for a local model, a router's, and any from `[providers]`, even under a vendor's name.
    pub fn is_from_vendor(&self, id: &str) -> bool {
        let id = id.trim();
        let provider = match id.split_once('/') {
            Some((named, _)) if is_vendor(named) || self.defines(named) => Some(named),
            _ => vendor_of(id),
        };
        provider.is_some_and(|provider| !self.defines(provider))
    }

    /// Whether the main model, `chosen` by a flag or else by these settings, may be other than a vendor's.
    pub(super) fn may_be_private(&self, chosen: Option<&str>, env: &Environment) -> bool {
        match chosen.or(self.model.as_deref()).filter(|id| !id.trim().is_empty()) {
            Some(id) => !self.is_from_vendor(id) || is_on_own_server(id, env),
            // The default depends on the keys, some of which depend on trust.
            None => self.providers.keys().any(|provider| is_vendor(provider)),
        }
    }

    fn defines(&self, provider: &str) -> bool {
        self.providers.keys().any(|defined| defined.eq_ignore_ascii_case(provider))
    }
}
