//! Project settings that start programs, name endpoints or widen access apply only with the user's consent.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::document::{Entry, dotted};
use super::dotenv::{self, DotEnv};
use super::layer::{Layer, MAX_FILE_BYTES};
use super::{Environment, Flags};
use crate::base::{Site, files, text};

const VERSION: u32 = 1;
/// Enough that switching between branches does not ask again.
const MAX_REMEMBERED: usize = 32;

/// What the project asks for.
pub struct Request<'a> {
    pub site: &'a Site,
    pub layers: &'a mut [Layer],
    pub dotenv: &'a mut DotEnv,
    /// Whether the user's own model is a choice of where code goes, which a project must not undo.
    pub has_private_model: bool,
}

/// `~/.myco/trust/{hash of the project's path}.json`
#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    project: String,
    /// Hashes of the settings that were accepted, newest first.
    trusted: Vec<String>,
}

/// One setting, as the user is shown it.
struct Claim {
    file: String,
    key: String,
    value: String,
}

impl Request<'_> {
    /// Takes out whatever needs trust and does not get it. Gives a warning, if there is cause.
    pub fn settle(
        self,
        flags: &Flags,
        env: &Environment,
        ask: &mut dyn FnMut(&str) -> bool,
    ) -> Option<String> {
        if flags.trust_project {
            return None;
        }
        let root = self.site.project_root();
        let endpoints = self.dotenv.doubtful_endpoints(env, self.site);
        let needs_trust = |entry: &Entry| is_potent(entry) || self.has_private_model && names_a_model(entry);
        let mut claims = Vec::new();
        for layer in &*self.layers {
            for entry in layer.fallbacks.iter().chain(&layer.entries).filter(|entry| needs_trust(entry)) {
                claims.push(Claim::new(root, &layer.file, dotted(&entry.path), &entry.value));
            }
        }
        for (endpoint, url) in &endpoints {
            claims.push(Claim::new(
                root,
                &self.site.cwd.join(dotenv::FILE),
                endpoint.url.into(),
                &(*url).into(),
            ));
        }
        if claims.is_empty() {
            return None;
        }
        match consent(self.site, &claims, ask) {
            Ok(true) => return None,
            Ok(false) => {}
            Err(error) => return Some(format!("{error:#}; the project is trusted for this run only")),
        }
        let endpoints: Vec<_> = endpoints.into_iter().map(|(endpoint, _)| endpoint).collect();
        endpoints.into_iter().for_each(|endpoint| self.dotenv.withhold(endpoint));
        for layer in self.layers {
            layer.fallbacks.clear();
            layer.entries.retain(|entry| !needs_trust(entry));
        }
        Some(skipped(&claims))
    }
}

impl Claim {
    fn new(root: &Path, file: &Path, key: String, value: &serde_json::Value) -> Self {
        let file = file.strip_prefix(root).unwrap_or(file).display().to_string();
        Self { file, key, value: value.to_string() }
    }
}

fn names_a_model(entry: &Entry) -> bool {
    matches!(entry.names()[..], ["model"] | ["agents", _, "model"])
}

fn is_potent(entry: &Entry) -> bool {
    let is_void = entry.path.len() == 1 && ["{}", "[]"].contains(&entry.value.to_string().as_str());
    let is_listed = matches!(
        entry.names()[..],
        ["mcp" | "lsp" | "providers" | "models" | "hosts" | "pass_env", ..] | ["auto_update", "source"]
    );
    is_listed && !is_void
}

/// An error means that consent was given but could not be kept.
fn consent(site: &Site, claims: &[Claim], ask: &mut dyn FnMut(&str) -> bool) -> Result<bool> {
    let root = site.project_root();
    let file = site.state_dir().join(format!("trust/{}.json", files::digest(root.as_os_str().as_bytes())));
    let stored = files::read_bytes(&file, MAX_FILE_BYTES).ok();
    let record = stored.and_then(|bytes| serde_json::from_slice::<Record>(&bytes).ok());
    let mut trusted =
        record.filter(|record| record.version == VERSION).map_or(Vec::new(), |record| record.trusted);

    let sorted: BTreeSet<_> = claims.iter().map(|claim| [&claim.file, &claim.key, &claim.value]).collect();
    let hash = files::digest(&serde_json::to_vec(&sorted)?);
    if trusted.contains(&hash) {
        return Ok(true);
    }
    if !ask(&question(root, claims, !trusted.is_empty())) {
        return Ok(false);
    }
    trusted.insert(0, hash);
    trusted.truncate(MAX_REMEMBERED);
    let record = Record { version: VERSION, project: root.display().to_string(), trusted };
    files::write_private(&file, &serde_json::to_vec_pretty(&record)?)?;
    Ok(true)
}

fn question(root: &Path, claims: &[Claim], has_changed: bool) -> String {
    let changed = if has_changed { "changed " } else { "" };
    let mut lines = vec![format!(
        "{} has {changed}settings that can start programs, send your keys elsewhere or widen access:",
        root.display()
    )];
    for group in claims.chunk_by(|one, next| one.file == next.file) {
        lines.extend([String::new(), format!("  {}", group[0].file)]);
        lines.extend(group.iter().map(|claim| format!("    {} = {}", claim.key, claim.value)));
    }
    lines.extend([String::new(), "Trust them?".into()]);
    lines.iter().map(|line| visible(line)).collect::<Vec<_>>().join("\n")
}

/// Spells out whatever could make one command look like another.
fn visible(line: &str) -> String {
    let spell = |character: char| match character {
        ' '..='~' => character.to_string(),
        _ => character.escape_debug().to_string(),
    };
    line.chars().map(spell).collect()
}

fn skipped(claims: &[Claim]) -> String {
    let groups = claims.chunk_by(|one, next| one.file == next.file).map(|group| {
        let tables: BTreeSet<_> = group.iter().filter_map(|claim| claim.key.split('.').next()).collect();
        format!("{} in {}", Vec::from_iter(tables).join(", "), text::one_line(&group[0].file, 100))
    });
    format!(
        "this project is not trusted, so myco skipped {}. Start myco in a terminal to review that, or pass \
         --trust-project",
        groups.collect::<Vec<_>>().join("; ")
    )
}
