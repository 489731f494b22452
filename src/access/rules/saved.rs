//! The allow rules that the user saved at a question. They are kept for each project under `~/.myco`,
//! where neither a clone nor a confined command can add to them.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::base::{Site, files, text};
use crate::config::{Verdict, WrittenRule};

const VERSION: u32 = 1;
const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Saved {
    version: u32,
    project: String,
    /// The rules of each host.
    allow: BTreeMap<String, BTreeSet<String>>,
}

/// `~/.myco/rules/{the project's name}-{hash of its path}.json`
pub fn file(site: &Site) -> PathBuf {
    let root = site.project_root();
    let name = root.file_name().unwrap_or_default().to_string_lossy();
    let hash = files::digest(root.as_os_str().as_bytes());
    site.state_dir().join(format!("rules/{}-{}.json", text::head(&name, 60), &hash[..16]))
}

pub fn rule(site: &Site, text: &str, host: &str) -> WrittenRule {
    WrittenRule {
        hosts: Some(host.into()),
        ..WrittenRule::new(Verdict::Allow, text, &site.show(&file(site)))
    }
}

pub fn read(site: &Site) -> Result<Vec<WrittenRule>> {
    let mut rules = Vec::new();
    for (host, texts) in load(site)?.allow {
        rules.extend(texts.iter().map(|text| rule(site, text, &host)));
    }
    Ok(rules)
}

pub fn add(site: &Site, texts: &[String], hosts: &[&str]) -> Result<()> {
    // Another myco in the same project may be saving a rule too.
    let lock =
        files::append_private(&site.state_dir().join("rules/.lock")).context("cannot save the rule")?;
    lock.lock().context("cannot save the rule")?;
    let mut saved = load(site)?;
    for host in hosts {
        saved.allow.entry(host.to_string()).or_default().extend(texts.iter().cloned());
    }
    files::write_private(&file(site), &serde_json::to_vec_pretty(&saved)?)
}

fn load(site: &Site) -> Result<Saved> {
    let file = file(site);
    let Some(text) = files::read_text(&file, MAX_FILE_BYTES)? else {
        let project = site.project_root().display().to_string();
        return Ok(Saved { version: VERSION, project, allow: BTreeMap::new() });
    };
    let saved: Saved =
        serde_json::from_str(&text).with_context(|| format!("cannot read {}", site.show(&file)))?;
    ensure!(saved.version == VERSION, "{} was written by a newer myco", site.show(&file));
    Ok(saved)
}
