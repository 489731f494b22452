//! Credentials that myco gets for itself: stored keys, keys that a command prints, and sign-ins.
//!
//! Each stored one is a private JSON file in a folder of `~/.myco/auth`.

pub mod browser;
mod key_command;
pub mod keys;
pub mod oauth;
pub mod openrouter;

use std::fs;

use serde_json::Value;

pub use self::key_command::KeyCommand;
use crate::base::{Secrets, Site, files};

const MAX_FILE_BYTES: u64 = 1 << 20;
/// A stored field whose name ends in one of these holds a secret.
const SECRET_FIELDS: [&str; 3] = ["key", "token", "secret"];

/// Has every stored secret masked, used in this run or not, since a command can read any of the files.
pub fn mask_stored(site: &Site) {
    let Ok(folders) = fs::read_dir(site.state_dir().join("auth")) else { return };
    for folder in folders.flatten() {
        let Ok(stored) = fs::read_dir(folder.path()) else { continue };
        for file in stored.flatten() {
            // A file that cannot be read is reported when its credential is wanted.
            let Ok(Some(json)) = files::read_text(&file.path(), MAX_FILE_BYTES) else { continue };
            mask_fields(&serde_json::from_str(&json).unwrap_or_default(), &site.secrets);
        }
    }
}

/// Whether `key` is printable ASCII, as every key is and a header must be.
pub fn is_fit_for_header(key: &str) -> bool {
    key.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

fn mask_fields(value: &Value, secrets: &Secrets) {
    let Some(fields) = value.as_object() else { return };
    for (name, value) in fields {
        match value.as_str() {
            Some(text) if SECRET_FIELDS.iter().any(|ending| name.ends_with(ending)) => secrets.add_key(text),
            _ => mask_fields(value, secrets),
        }
    }
}
