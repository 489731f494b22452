//! Putting together the hosts that said the same.

use std::collections::HashMap;

use crate::tool::HostGroup;

/// Stands for each host's name in a text that several of them share.
const ANY_HOST: &str = "HOST";
const MAX_NAMES_BYTES: usize = 300;

/// What one host said, and the form of it by which hosts are compared.
pub struct Saying<'a> {
    pub host: &'a str,
    pub text: String,
    /// `None` if that is the text itself.
    pub common_form: Option<String>,
}

/// A group for each different text, in the order in which they first appear.
pub fn fold<'a>(texts: impl IntoIterator<Item = (&'a str, String)>) -> Vec<HostGroup> {
    fold_sayings(texts.into_iter().map(|(host, text)| Saying { host, text, common_form: None }))
}

pub fn fold_errors<'a>(errors: impl IntoIterator<Item = (&'a str, &'a anyhow::Error)>) -> Vec<HostGroup> {
    fold_sayings(errors.into_iter().map(|(host, error)| {
        let text = format!("{error:#}");
        Saying { host, common_form: Some(without_name(&text, host)), text }
    }))
}

/// A group of several hosts gets their common form, and a host that stands alone keeps its own words.
pub fn fold_sayings<'a>(sayings: impl IntoIterator<Item = Saying<'a>>) -> Vec<HostGroup> {
    let mut groups: Vec<HostGroup> = Vec::new();
    let mut index_of: HashMap<blake3::Hash, usize> = HashMap::new();
    for Saying { host, text, common_form } in sayings {
        let key = blake3::hash(common_form.as_ref().unwrap_or(&text).as_bytes());
        match index_of.get(&key) {
            Some(index) => {
                let group = &mut groups[*index];
                group.hosts.push(host.into());
                group.text = common_form.unwrap_or(text);
            }
            None => {
                index_of.insert(key, groups.len());
                groups.push(HostGroup { hosts: vec![host.into()], text });
            }
        }
    }
    groups
}

/// An error names its host, and would for that alone differ from every other host's.
pub fn without_name(text: &str, host: &str) -> String {
    let is_in_word = |character: char| character.is_alphanumeric() || character == '-' || character == '_';
    let mut general = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(host) {
        let end = start + host.len();
        if !text[..start].ends_with(is_in_word) && !text[end..].starts_with(is_in_word) {
            general += &text[copied..start];
            general += ANY_HOST;
            copied = end;
        }
    }
    general + &text[copied..]
}

/// `a, b, c`, or the first of many and how many more.
pub fn short_names(hosts: &[impl AsRef<str>]) -> String {
    let mut names = String::new();
    for (count, host) in hosts.iter().enumerate() {
        if count > 0 {
            if names.len() + host.as_ref().len() > MAX_NAMES_BYTES {
                return format!("{names} and {} more", hosts.len() - count);
            }
            names += ", ";
        }
        names += host.as_ref();
    }
    names
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_is_taken_out_only_where_it_stands_alone() {
        let general = super::without_name("db: see db-2, mongodb and `ssh db true`", "db");
        assert_eq!(general, "HOST: see db-2, mongodb and `ssh HOST true`");
    }
}
