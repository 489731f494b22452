//! Which key goes to a provider. A vendor never gets another vendor's.

use super::endpoint::Sources;
use crate::config::providers::{BUILT_IN, BuiltIn};
use crate::http::Url;

/// The one variable whose key Anthropic's protocol sends as a bearer token.
pub const BEARER_VARIABLE: &str = "ANTHROPIC_AUTH_TOKEN";

pub enum Credential {
    NotNeeded,
    Key {
        value: String,
        source: KeySource,
    },
    /// A shell command that prints the key.
    Command(String),
    Missing {
        /// The variable to set.
        variable: String,
        /// Where there is a key that is not one for this server.
        withheld: Option<KeySource>,
    },
}

#[derive(Clone, PartialEq, Eq)]
pub enum KeySource {
    Variable(String),
    /// A variable of another provider.
    Borrowed(String),
    /// The file that `myco login` wrote.
    Stored,
}

impl Credential {
    /// The first of these: the config's command, the provider's own variables, its stored key, the variables that it
    /// borrows, and its own command.
    pub fn find(row: Option<&BuiltIn>, destination: &Url, sources: &Sources) -> Self {
        let is_given = |text: &&str| !text.trim().is_empty();
        if let Some(command) = sources.settings.and_then(|it| it.api_key_command.as_deref()).filter(is_given)
        {
            return Self::Command(command.into());
        }
        let configured = sources.settings.and_then(|it| it.api_key_env.as_deref()).filter(is_given);
        let (own, borrowed) = match (configured, row) {
            (Some(variable), _) => (vec![variable], &[][..]),
            (None, Some(row)) => (row.keys.to_vec(), row.borrowed_keys),
            (None, None) => (Vec::new(), &[][..]),
        };
        let mut candidates = Vec::new();
        for variable in &own {
            candidates.push((KeySource::Variable(variable.to_string()), sources.env.get(variable)));
        }
        candidates.push((KeySource::Stored, sources.stored_key));
        for variable in borrowed {
            candidates.push((KeySource::Borrowed(variable.to_string()), sources.env.get(variable)));
        }

        let mut withheld = None;
        for (source, key) in candidates {
            let Some(key) = key.filter(is_given).map(str::trim) else { continue };
            if may_see(destination, &source, key) {
                return Self::Key { value: key.into(), source };
            }
            withheld = withheld.or(Some(source));
        }
        if let Some(command) = row.and_then(|row| row.key_command) {
            return Self::Command(command.into());
        }
        // The last of a provider's own variables is the usual one.
        match own.last() {
            Some(variable) => Self::Missing { variable: variable.to_string(), withheld },
            None => Self::NotNeeded,
        }
    }

    pub fn is_borrowed(&self) -> bool {
        matches!(self, Self::Key { source: KeySource::Borrowed(_), .. })
    }

    /// Where the key comes from, never the key itself.
    pub fn describe(&self) -> String {
        match self {
            Self::NotNeeded => "none needed".into(),
            Self::Key { source, .. } => source.describe().into(),
            Self::Command(_) => "from a command".into(),
            Self::Missing { variable, .. } => format!("none; set {variable}"),
        }
    }
}

impl KeySource {
    pub fn variable(&self) -> Option<&str> {
        match self {
            Self::Variable(variable) | Self::Borrowed(variable) => Some(variable),
            Self::Stored => None,
        }
    }

    pub fn describe(&self) -> &str {
        self.variable().unwrap_or("the store of myco login")
    }
}

/// The vendor whose own server `url` is.
pub fn vendor_at(url: &Url) -> Option<&'static BuiltIn> {
    let host = url.host();
    let is_within = |domain: &str| host == domain || host.ends_with(&format!(".{domain}"));
    BUILT_IN.iter().find(|row| row.domain.is_some_and(is_within))
}

/// A gateway may see any key, since the user put it between themselves and the vendors.
pub fn may_see(destination: &Url, source: &KeySource, key: &str) -> bool {
    let Some(vendor) = vendor_at(destination) else { return true };
    if let Some(issuer) = BuiltIn::issuer_of(key) {
        return issuer.name == vendor.name;
    }
    if vendor.variable_prefix.is_none() {
        return true;
    }
    // A bare `sk-` is OpenAI's old form, which gateways and other services copy.
    if key.starts_with("sk-") && vendor.name != "openai" {
        return false;
    }
    let Some(variable) = source.variable() else { return true };
    let owns_variable = |row: &&BuiltIn| {
        row.keys.contains(&variable) || row.variable_prefix.is_some_and(|prefix| variable.starts_with(prefix))
    };
    BUILT_IN.iter().find(owns_variable).is_none_or(|owner| owner.name == vendor.name)
}
