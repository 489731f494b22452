//! A project's settings apply only with the user's consent, unless they are known to be harmless.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::document::{Setting, dotted};
use super::dotenv::{self, DotEnv, Doubtful};
use super::harmless::{can_only_tighten, is_harmless};
use super::layer::{Layer, MAX_FILE_BYTES};
use super::stack::LOCAL_SETTINGS;
use crate::base::{Site, files, text};

const VERSION: u32 = 1;
/// Enough that switching between branches does not ask again.
const MAX_REMEMBERED: usize = 32;

/// Puts a question to the user. It gives `None` where there is nobody to ask.
pub type Ask<'a> = &'a mut dyn FnMut(&str) -> Option<bool>;

/// All the settings that a project brings.
pub struct Project<'a> {
    pub site: &'a Site,
    pub layers: &'a mut [Layer],
    pub dotenv: &'a mut DotEnv,
    /// The variables that hold providers' keys.
    pub key_names: &'a [String],
    /// Whether the user's own model is a choice of where code goes, which a project must not undo.
    pub has_private_model: bool,
}

/// The user's answers for one project, in `~/.myco/trust/{hash of the project's path}.json`.
#[derive(Default, Serialize, Deserialize)]
struct Answers {
    version: u32,
    project: String,
    /// Hashes of the settings that were accepted, newest first.
    trusted: Vec<String>,
    /// Hashes of those that were not.
    #[serde(default)]
    refused: Vec<String>,
}

/// One setting that needs trust.
struct Claim {
    file: String,
    key: String,
    value: String,
    /// The value is a provider's key, which is not shown.
    is_secret: bool,
    /// Without trust it still applies, as far as it tightens.
    only_tightens: bool,
}

enum Verdict {
    Trusted,
    Refused,
    Unasked,
}

impl Project<'_> {
    /// Takes out whatever needs trust and does not get it.
    pub fn settle(self, ask: Ask, warnings: &mut Vec<String>) {
        let variables = self.dotenv.doubtful(self.key_names, self.site);
        let claims = self.claims(&variables);
        if claims.is_empty() {
            return;
        }
        let advice = match decide(self.site, &claims, ask, warnings) {
            Verdict::Trusted => return,
            Verdict::Refused => {
                format!("You said no; delete {} to be asked again", self.site.show(&answers_file(self.site)))
            }
            Verdict::Unasked => "Start myco in a terminal to review that".to_owned(),
        };
        let skipped: Vec<Claim> = claims.into_iter().filter(|claim| !claim.only_tightens).collect();
        if !skipped.is_empty() {
            warnings.push(format!(
                "this project is not trusted, so myco skipped {}. {advice}, or pass --trust-project",
                summary(&skipped)
            ));
        }
        for variable in &variables {
            self.dotenv.withhold(&variable.name);
        }
        for layer in self.layers {
            let is_personal = is_personal(layer, self.site);
            // A host with a bad key is read-only only where its table has no good level.
            let settings = &layer.settings;
            layer.fallbacks.retain(|fallback| settings.iter().all(|setting| setting.path != fallback.path));
            layer.host_limits.append(&mut layer.fallbacks);
            layer.host_limits.extend(layer.settings.extract_if(.., |setting| can_only_tighten(setting)));
            layer.settings.retain(|setting| !needs_trust(setting, is_personal, self.has_private_model));
        }
    }

    fn claims(&self, variables: &[Doubtful]) -> Vec<Claim> {
        let root = self.site.project_root();
        let shown = |file: &Path| file.strip_prefix(root).unwrap_or(file).display().to_string();
        let mut claims = Vec::new();
        for layer in &*self.layers {
            let is_personal = is_personal(layer, self.site);
            let needs_trust = |setting: &&Setting| needs_trust(setting, is_personal, self.has_private_model);
            for setting in layer.fallbacks.iter().chain(&layer.settings).filter(needs_trust) {
                claims.push(Claim {
                    file: shown(&layer.file),
                    key: dotted(&setting.path),
                    value: setting.value.to_string(),
                    is_secret: false,
                    only_tightens: can_only_tighten(setting),
                });
            }
        }
        for variable in variables {
            claims.push(Claim {
                file: shown(&self.site.cwd.join(dotenv::FILE)),
                key: variable.name.clone(),
                value: Value::from(variable.value.as_str()).to_string(),
                is_secret: variable.is_key,
                only_tightens: false,
            });
        }
        claims
    }
}

/// Whether `layer` holds the allow rules that the user gave Claude Code here, and not those of a clone.
fn is_personal(layer: &Layer, site: &Site) -> bool {
    layer.file.ends_with(LOCAL_SETTINGS)
        && layer.sets(&["permissions", "allow"])
        && !dotenv::may_be_tracked(&layer.file, site)
}

/// A confined command can write a personal file too, so of that only the allow rules, which never lift
/// confinement, are taken on trust.
fn needs_trust(setting: &Setting, is_personal: bool, has_private_model: bool) -> bool {
    !(is_harmless(setting, has_private_model) || is_personal && setting.path == ["permissions", "allow"])
}

/// The answer that was given before to just these claims, or else a new one, which is then kept.
fn decide(site: &Site, claims: &[Claim], ask: Ask, warnings: &mut Vec<String>) -> Verdict {
    let mut answers = Answers::load(site);
    let hash = hash_of(claims);
    if answers.trusted.contains(&hash) {
        return Verdict::Trusted;
    }
    if answers.refused.contains(&hash) {
        return Verdict::Refused;
    }
    let (verdict, list) = match ask(&question(site.project_root(), claims, !answers.trusted.is_empty())) {
        Some(true) => (Verdict::Trusted, &mut answers.trusted),
        Some(false) => (Verdict::Refused, &mut answers.refused),
        None => return Verdict::Unasked,
    };
    list.insert(0, hash);
    list.truncate(MAX_REMEMBERED);
    if let Err(error) = answers.save(site) {
        warnings.push(format!("{error:#}; your answer holds for this run only"));
    }
    verdict
}

impl Answers {
    /// A record that cannot be read is as good as none: the user is asked again.
    fn load(site: &Site) -> Self {
        let bytes = files::read_bytes(&answers_file(site), MAX_FILE_BYTES).unwrap_or_default();
        match serde_json::from_slice::<Self>(&bytes) {
            Ok(answers) if answers.version == VERSION => answers,
            _ => Self {
                version: VERSION,
                project: site.project_root().display().to_string(),
                ..Self::default()
            },
        }
    }

    fn save(&self, site: &Site) -> Result<()> {
        files::write_private(&answers_file(site), &serde_json::to_vec_pretty(self)?)
    }
}

fn answers_file(site: &Site) -> PathBuf {
    let name = files::digest(site.project_root().as_os_str().as_bytes());
    site.state_dir().join(format!("trust/{name}.json"))
}

/// It is stored, so a change to how it is made would take back every user's trust.
fn hash_of(claims: &[Claim]) -> String {
    let sorted: BTreeSet<_> = claims.iter().map(|claim| [&claim.file, &claim.key, &claim.value]).collect();
    files::digest(serde_json::json!(sorted).to_string().as_bytes())
}

fn question(root: &Path, claims: &[Claim], has_changed: bool) -> String {
    let changed = if has_changed { "changed " } else { "" };
    let mut lines = vec![format!(
        "{} has {changed}settings that can start programs, send your code or keys elsewhere, or widen access:",
        root.display()
    )];
    for group in by_file(claims) {
        lines.push(String::new());
        lines.push(format!("  {}", group[0].file));
        for claim in group {
            let value =
                if claim.is_secret { "(a key, whose owner would get your code)" } else { &claim.value };
            lines.push(format!("    {} = {value}", claim.key));
        }
    }
    lines.push(String::new());
    lines.push("Trust them?".into());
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

/// `mcp in .mcp.json; hosts, lsp in .myco/config.toml`
fn summary(claims: &[Claim]) -> String {
    let mut parts = Vec::new();
    for group in by_file(claims) {
        let tables: BTreeSet<_> = group.iter().filter_map(|claim| claim.key.split('.').next()).collect();
        parts.push(format!(
            "{} in {}",
            Vec::from_iter(tables).join(", "),
            text::one_line(&group[0].file, 100)
        ));
    }
    parts.join("; ")
}

fn by_file(claims: &[Claim]) -> impl Iterator<Item = &[Claim]> {
    claims.chunk_by(|one, next| one.file == next.file)
}
