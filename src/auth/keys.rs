//! The keys that `myco login` stores: one private file for each provider, in `~/.myco/auth/keys`.

use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::MAX_FILE_BYTES;
use crate::base::{Site, files};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct StoredKey {
    version: u32,
    key: String,
}

pub fn read(site: &Site, provider: &str) -> Result<Option<String>> {
    let path = path(site, provider);
    let Some(json) = files::read_text(&path, MAX_FILE_BYTES)? else { return Ok(None) };
    let shown = site.show(&path);
    // The parser's own message could quote the key.
    let stored = serde_json::from_str::<StoredKey>(&json).ok();
    let stored = stored.with_context(|| format!("{shown} is damaged; run: myco login {provider}"))?;
    ensure!(stored.version <= VERSION, "{shown} is from a newer myco; update, or run: myco login {provider}");
    Ok(Some(stored.key))
}

/// Gives the file that now holds `key`.
pub fn write(site: &Site, provider: &str, key: &str) -> Result<PathBuf> {
    let path = path(site, provider);
    files::write_private(
        &path,
        &serde_json::to_vec_pretty(&StoredKey { version: VERSION, key: key.into() })?,
    )?;
    Ok(path)
}

pub fn exists(site: &Site, provider: &str) -> bool {
    path(site, provider).exists()
}

/// Whether there was a key to remove.
pub fn remove(site: &Site, provider: &str) -> Result<bool> {
    let path = path(site, provider);
    match std::fs::remove_file(&path) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error).with_context(|| format!("cannot remove {}", site.show(&path))),
    }
}

fn path(site: &Site, provider: &str) -> PathBuf {
    // A provider's name in the config may hold any character, a slash too.
    let name = utf8_percent_encode(provider, NON_ALPHANUMERIC);
    site.state_dir().join(format!("auth/keys/{name}.json"))
}
