//! `myco doctor`: what myco finds on this machine. It starts no server and contacts nothing.

use std::sync::Arc;

use crate::base::{VERSION, text};
use crate::config::Config;
use crate::event::Events;
use crate::extension::Library;
use crate::host::lsp;
use crate::model::Models;
use crate::remote::Harness;

pub fn report(config: &Arc<Config>) -> String {
    let library = Library::load(config);
    let hosts = Harness::new(config.clone(), Events::new(drop), None, false).hosts_report();
    let models = Models::new(config.clone());
    let sections = [
        ("Config", settings(config, &models)),
        ("Credentials", models.credentials_report()),
        ("Hosts", format!("{}\n\n`myco hosts check` connects to each.", hosts.trim_end())),
        ("Language servers", lsp::report(&config.site, &config.settings.lsp)),
        ("MCP servers", super::mcp::list(config) + "\n`myco mcp check NAME` starts one."),
        ("Skills, commands and agents", extensions(&library)),
    ];
    let sections = sections.map(|(title, body)| format!("\n## {title}\n\n{}\n", body.trim_end()));
    format!("# myco {VERSION}\n{}", sections.concat())
}

fn settings(config: &Config, models: &Models) -> String {
    let state = if config.user_file.exists() { "" } else { " (not there; every key is optional)" };
    let others = config.files.iter().filter(|file| **file != config.user_file);
    let others: String = others.map(|file| format!(" `{}` was read too.", config.site.show(file))).collect();
    let yours = config.site.show(&config.user_file);
    let unusable = config.settings.agents.iter().filter_map(|(name, own)| {
        let error = models.open(own.model.as_ref()?).err()?;
        Some(format!("agents.{name}.model: {}", error.to_string().lines().next()?))
    });
    let warnings: Vec<_> = config.warnings.iter().cloned().chain(unusable).collect();
    format!("Yours is `{yours}`{state}.{others}\n\n{}", problems(&warnings))
}

fn extensions(library: &Library) -> String {
    let counts = [
        (library.skill_count(), "skill"),
        (library.commands.len(), "slash command"),
        (library.agents.len(), "agent"),
    ];
    let counts = counts.map(|(number, noun)| text::count(number, noun));
    format!("{}.\n\n{}", counts.join(", "), problems(&library.warnings))
}

fn problems(warnings: &[String]) -> String {
    let lines: String =
        warnings.iter().map(|warning| format!("- **Problem:** {}\n", text::one_line(warning, 600))).collect();
    if lines.is_empty() { "No problems.".into() } else { lines }
}
