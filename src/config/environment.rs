//! The environment as it was at start-up, with the provider variables of `.env` below it.

use std::collections::HashMap;

#[derive(Default)]
pub struct Environment(HashMap<String, String>);

impl Environment {
    /// An empty value counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }
}

impl<S: Into<String>> FromIterator<(S, S)> for Environment {
    fn from_iter<I: IntoIterator<Item = (S, S)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}
