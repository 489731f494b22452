//! Which variables hold secrets, judged by their names and values.

use std::path::PathBuf;

use super::shapes;
use crate::base::{Environment, files, text};

const MAX_DOTENV_BYTES: u64 = 1 << 20;

/// A word of a name may have more in front of these, as `PGPASSWORD` has.
const SECRET_ENDINGS: [&str; 9] =
    ["PASSWORD", "PASSWD", "PASSPHRASE", "SECRET", "SECRETS", "TOKEN", "APIKEY", "CREDENTIAL", "CREDENTIALS"];
/// These count only as whole words, or `BYPASS` and `MONKEY` would too.
const SECRET_WORDS: [&str; 4] = ["KEY", "PASS", "PWD", "PAT"];
/// A name that ends in one of these says something about a secret, and does not hold it.
const DESCRIBING_WORDS: [&str; 20] = [
    "ALGORITHM",
    "ARN",
    "BACKEND",
    "CMD",
    "COMMAND",
    "DIR",
    "ENDPOINT",
    "ENV",
    "FILE",
    "HEADER",
    "HOST",
    "ID",
    "LENGTH",
    "NAME",
    "PATH",
    "PREFIX",
    "TYPE",
    "URI",
    "URL",
    "USER",
];
/// Anybody may know a value whose name has one of these.
const PUBLIC_WORDS: [&str; 2] = ["PUBLIC", "PUBLISHABLE"];
/// Just before a last word `KEY`, these make it an identifier. `CACHE_PASSWORD` is still a secret.
const KINDS_OF_IDENTIFIER: [&str; 4] = ["CACHE", "GPG", "PARTITION", "SORT"];

/// A secret that a variable holds.
pub enum Secret {
    /// It is masked wherever it stands.
    Distinctive(String),
    /// A password such as `postgres` is also an ordinary word, so it is masked only after `before`.
    InContext { before: String, value: String },
}

pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words: Vec<&str> = name.split('_').collect();
    let is_secret = |word: &&str| {
        let word = word.trim_end_matches(|last: char| last.is_ascii_digit());
        SECRET_WORDS.contains(&word) || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
    };
    match words[..] {
        ["PWD"] | ["PRIMARY", "KEY"] => false,
        [.., kind, "KEY"] if KINDS_OF_IDENTIFIER.contains(&kind) => false,
        // Vault's name for the password of a role, and HTTP's for a name with its password.
        [.., "SECRET", "ID"] | [.., "BASIC", "AUTH"] => true,
        [.., last] if DESCRIBING_WORDS.contains(&last) => false,
        _ => words.iter().any(is_secret) && !words.iter().any(|word| PUBLIC_WORDS.contains(word)),
    }
}

/// Whether masking `value` everywhere would garble ordinary text. Local servers take any word as a key.
pub fn is_ordinary_text(value: &str) -> bool {
    let is_word = |word: &str| word.len() < 16 && word.bytes().all(|byte| byte.is_ascii_alphabetic());
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    value.len() < 8 || value.len() < 20 && (is_number || value.split(['-', '_', ' ']).all(is_word))
}

pub fn secrets_of(env: &Environment, dotenv_files: &[PathBuf], dotenv_text: &str) -> Vec<Secret> {
    let mut secrets = Vec::new();
    for (name, value) in env.iter() {
        secrets.extend(secret_in(name, &format!("{name}="), value));
    }
    secrets.extend(dotenv_text.split(['\n', '\r']).filter_map(secret_in_dotenv_line));
    for file in dotenv_files {
        // Whoever reads the provider's variables reports a file that cannot be read.
        let Ok(bytes) = files::read_bytes(file, MAX_DOTENV_BYTES) else { continue };
        for line in text::decode(&bytes).split(['\n', '\r']) {
            secrets.extend(secret_in_dotenv_line(line));
        }
    }
    secrets
}

fn secret_in_dotenv_line(line: &str) -> Option<Secret> {
    let (left, right) = line.split_once('=')?;
    // This passes over `export`, and the `#` before an old secret.
    let name = left.trim_end().rsplit(|mark: char| !mark.is_ascii_alphanumeric() && mark != '_').next()?;
    let written = right.trim_start();
    let (quote, value) = match written.chars().next()? {
        quote @ ('"' | '\'') => (&written[..1], written[1..].split(quote).next()?),
        _ => ("", written.split(" #").next()?.trim_end()),
    };
    let before = [name, &left[left.trim_end().len()..], "=", &right[..right.len() - written.len()], quote];
    secret_in(name, &before.concat(), value)
}

/// `before` is the text that leads up to the value where the variable is set or listed.
fn secret_in(name: &str, before: &str, value: &str) -> Option<Secret> {
    let value = value.trim();
    if let Some(password) = shapes::password_in_url(value) {
        return (!is_ordinary_text(password)).then(|| Secret::Distinctive(password.into()));
    }
    if !is_secret_name(name) || value.is_empty() || is_path(value) || value.starts_with("${") {
        return None;
    }
    if !is_ordinary_text(value) {
        return Some(Secret::Distinctive(value.into()));
    }
    let name = name.to_ascii_uppercase();
    let is_password =
        ["PASSWORD", "PASSWD", "PASSPHRASE", "PASS", "PWD"].iter().any(|end| name.ends_with(end));
    let is_switch = ["true", "false", "yes", "no", "on", "off", "0", "1"].contains(&&*value.to_lowercase());
    let is_mixed = value.len() >= 6 && shapes::has_letters_and_digits(value.as_bytes());
    if is_switch || !(is_password || is_mixed) {
        return None;
    }
    Some(Secret::InContext { before: before.into(), value: value.into() })
}

/// Base64 may begin with a slash too, so an absolute path counts only if its first folder exists.
fn is_path(value: &str) -> bool {
    if value.starts_with("~/") || value.starts_with("./") || value.starts_with("../") {
        return true;
    }
    let first_folder = value.strip_prefix('/').and_then(|rest| rest.split('/').next());
    first_folder.is_some_and(|folder| PathBuf::from("/").join(folder).is_dir())
}
