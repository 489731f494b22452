//! What the config means for confined commands: the network, more folders, and the files to keep from them.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use globset::Glob;

use super::layer::Layer;
use super::losses::Loss;
use super::plugins::Plugins;
use super::{Flags, Settings, stack};
use crate::base::{Site, Usage};
use crate::call::LOCAL;
use crate::host::guidance::AgentHomes;

/// Every file or folder that the user's own settings are read from, or would be if a command made it.
pub fn settings_files(
    user_file: &Path,
    user_layers: &[Layer],
    plugins: &Plugins,
    flags: &Flags,
    site: &Site,
) -> Vec<PathBuf> {
    let mut files = stack::other_agents_files(site);
    files.push(user_file.into());
    files.extend(user_layers.iter().map(|layer| layer.file.clone()));
    // Plugins, agents and commands bring hooks and allow rules.
    files.extend(plugins.active.iter().map(|plugin| plugin.place.root.clone()));
    let AgentHomes { claude, codex, opencode } = AgentHomes::of(site);
    files.extend([claude.join("plugins/installed_plugins.json"), codex.join("prompts")]);
    let others = [site.home.join(".agents"), site.home.join(".opencode"), site.state_dir()];
    for home in [claude, codex, opencode].into_iter().chain(others) {
        files.extend(["agents", "agent", "commands", "command"].map(|name| home.join(name)));
    }
    // These flags also take JSON in place of a file.
    let named = flags.settings.iter().chain(&flags.mcp_config).map(|value| site.resolve(value));
    files.extend(named.filter(|file| file.is_file()));
    files.sort();
    files.dedup();
    files
}

/// Adds the flags to `settings`, and gives `site` the folders that are writable on this machine.
pub fn apply(settings: &mut Settings, site: &mut Site, layers: &[Layer], flags: &Flags) -> Result<()> {
    let may_have_lost_it = layers.iter().flat_map(|layer| &layer.losses).any(Loss::may_cut_network);
    if flags.no_network || may_have_lost_it {
        settings.network = false;
    }
    for dir in &flags.add_dirs {
        ensure!(site.resolve(dir).is_dir(), Usage(format!("--add-dir takes a folder, and {dir} is none")));
    }
    site.add_writable(&flags.add_dirs);
    site.add_writable(&settings.writable);
    site.add_writable(local_writable(settings).unwrap_or_default());
    Ok(())
}

/// The `writable` of `[hosts.local]`, or else of a glob that covers it.
fn local_writable(settings: &Settings) -> Option<&[String]> {
    let covers_local = |key: &str| Glob::new(key).is_ok_and(|glob| glob.compile_matcher().is_match(LOCAL));
    let by_name = settings.hosts.get(LOCAL).and_then(|entry| entry.writable.as_deref());
    by_name.or_else(|| {
        settings.hosts.iter().find_map(|(key, entry)| entry.writable.as_deref().filter(|_| covers_local(key)))
    })
}
