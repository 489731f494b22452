//! What a setting that could not be read may have been about.
//!
//! Most losses cost only a warning. But myco must not fall back on a default that gives more access than
//! the user meant, or that sends their code to a vendor that they did not choose.

use super::recovery;

/// Any of these in a key makes it a restriction.
const RESTRICTING_WORDS: [&str; 6] = ["access", "hosts", "permissions", "deny", "ask", "network"];

#[derive(Debug, Clone)]
pub struct Loss {
    pub line: usize,
    /// The names of the key and its tables, in lower case, as far as they can be made out.
    names: Vec<String>,
}

impl Loss {
    pub fn of_key(line: usize, path: &[String]) -> Self {
        Self { line, names: path.iter().map(|name| name.to_lowercase()).collect() }
    }

    /// The loss of `source`, a line of TOML below the header `table`. A comment is no loss.
    pub fn of_line(line: usize, table: &str, source: &str) -> Option<Self> {
        let source = source.trim();
        if source.is_empty() || source.starts_with('#') || recovery::is_foreign_comment(source) {
            return None;
        }
        let table = table.split('#').next().unwrap_or_default();
        let names = if source.starts_with('[') || source.ends_with(']') && !source.contains('=') {
            words(source).collect()
        } else {
            let key = source.split(['=', ':']).next().unwrap_or_default();
            words(table).chain(words(key)).collect()
        };
        Some(Self { line, names })
    }

    /// The loss of a whole JSON file, any word of which may be a key.
    pub fn of_words(line: usize, source: &str) -> Vec<Self> {
        let lines = source.lines().filter(|line| !recovery::is_foreign_comment(line));
        let distinct: std::collections::BTreeSet<String> = lines.flat_map(words).collect();
        distinct.into_iter().map(|word| Self { line, names: vec![word] }).collect()
    }

    /// The loss of a file that could not be read at all.
    pub fn of_everything() -> Vec<Self> {
        Self::of_words(1, "access model")
    }

    pub fn may_restrict(&self) -> bool {
        self.names.iter().any(|name| RESTRICTING_WORDS.contains(&name.as_str()))
    }

    pub fn may_cut_network(&self) -> bool {
        self.names.iter().any(|name| name == "network")
    }

    /// Whether this is the key `model` itself.
    pub fn is_model(&self) -> bool {
        self.names == ["model"]
    }

    /// Whether this may be `model` misspelt, or put below a table's header.
    pub fn resembles_model(&self) -> bool {
        match self.names.as_slice() {
            [] => false,
            [only] => only.ends_with("model") || super::closest(only, ["model"]).is_some(),
            [first, .., last] => first == "model" || last == "model" && !first.starts_with("agent"),
        }
    }

    /// Whether this may have told myco where to find `provider`.
    pub fn may_configure(&self, provider: &str) -> bool {
        match self.names.as_slice() {
            [] => false,
            [only] => only == "providers",
            [table, name, ..] => table.starts_with("provider") && name.eq_ignore_ascii_case(provider),
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = String> {
    let parts = text.split(|mark: char| !mark.is_alphanumeric() && !matches!(mark, '_' | '-'));
    parts.filter(|part| !part.is_empty()).map(str::to_lowercase)
}
