//! What a server says in `WWW-Authenticate` when it refuses a request.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Challenge {
    /// The address of the document that names the server's authorization servers.
    pub resource_metadata: Option<String>,
    pub scopes: Vec<String>,
    /// The token was good, but does not cover the request.
    #[serde(skip)]
    pub lacks_scope: bool,
}

impl Challenge {
    pub fn parse(header: &str) -> Self {
        let mut challenge = Self::default();
        for (name, value) in parameters(header) {
            match name.to_lowercase().as_str() {
                "resource_metadata" => challenge.resource_metadata = Some(value),
                "scope" => challenge.scopes = value.split_whitespace().map(String::from).collect(),
                "error" => challenge.lacks_scope = value == "insufficient_scope",
                _ => {}
            }
        }
        challenge
    }

    /// Keeps the scopes that earlier requests lacked, so that one sign-in serves them all.
    pub(super) fn joined_with(mut self, earlier: Option<Self>) -> Self {
        add_scopes(&mut self.scopes, &earlier.unwrap_or_default().scopes);
        self
    }
}

pub(super) fn add_scopes(scopes: &mut Vec<String>, more: &[String]) {
    for scope in more {
        if !scopes.contains(scope) {
            scopes.push(scope.clone());
        }
    }
}

/// Each `name=value` or `name="value"` in the header.
fn parameters(mut header: &str) -> Vec<(&str, String)> {
    let mut found = Vec::new();
    while let Some((before, after)) = header.split_once('=') {
        let name = before.trim_end().rsplit([' ', ',']).next().unwrap_or_default();
        let (value, rest) = read_value(after.trim_start());
        found.push((name, value));
        header = rest;
    }
    found
}

/// The value at the start of `text`, and what follows it.
fn read_value(text: &str) -> (String, &str) {
    let Some(quoted) = text.strip_prefix('"') else {
        let (value, rest) = text.split_once([',', ' ']).unwrap_or((text, ""));
        return (value.into(), rest);
    };
    let mut value = String::new();
    let mut characters = quoted.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => break,
            '\\' => value.extend(characters.next()),
            other => value.push(other),
        }
    }
    (value, characters.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fuzz;

    #[test]
    fn no_parameters_undo_a_quoted_one_before_them() {
        fuzz::check(&["=", "\"", "\\", ",", "scope", "error=", "Bearer "], |rest| {
            let challenge = Challenge::parse(&format!("Bearer resource_metadata=\"a, b=c\" {rest}"));
            assert_eq!(challenge.resource_metadata.as_deref(), Some("a, b=c"));
        });
    }
}
