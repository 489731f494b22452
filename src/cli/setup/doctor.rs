//! `myco doctor`: what myco finds on this machine. It starts no server and contacts nothing.

use std::sync::Arc;

use super::other_agents;
use crate::app;
use crate::base::{VERSION, text};
use crate::config::Config;
use crate::event::{Event, Events, Level};
use crate::extension::Library;
use crate::host::guidance::Finder;
use crate::host::lsp;
use crate::model::Models;
use crate::remote::Switchboard;

pub fn report(config: &Arc<Config>) -> String {
    let library = Library::load(config);
    // The rules and hooks that will not apply are named as they are taken up.
    let (notice, notices) = crossbeam_channel::unbounded();
    let events = Events::new(move |event| {
        if let Event::Notice { level: Level::Warning, text } = event {
            let _ = notice.send(text);
        }
    });
    let hosts = Switchboard::new(config.clone(), events, None, false).hosts_report();
    let models = Models::new(config.clone());
    let sections = [
        ("Config", settings(config, &models, &library, notices.try_iter().collect())),
        ("Credentials", models.credentials_report()),
        ("Hosts", format!("{}\n\n`myco hosts check` connects to each.", hosts.trim_end())),
        ("Language servers", lsp::report(&config.site, &config.settings.lsp)),
        ("MCP servers", super::mcp::list(config) + "\n`myco mcp check NAME` starts one."),
        ("Instruction files", guidance(config)),
        ("Skills, commands and agents", extensions(&library)),
        ("Other agents' set-ups", other_agents::report(config)),
    ];
    let mut report = format!("# myco {VERSION}\n");
    for (title, body) in sections {
        report += &format!("\n## {title}\n\n{}\n", body.trim_end());
    }
    config.secrets.mask(&mut report);
    report
}

fn settings(config: &Config, models: &Models, library: &Library, noticed: Vec<String>) -> String {
    let state = if config.user_file.exists() { "" } else { " (not there; every key is optional)" };
    let mut report = format!("Yours is `{}`{state}.", config.site.show(&config.user_file));
    for file in config.files.iter().filter(|file| **file != config.user_file) {
        report += &format!(" `{}` was read too.", config.site.show(file));
    }
    let mut warnings = config.warnings.clone();
    warnings.extend(noticed);
    warnings.extend(app::misspelt_names(config, library));
    for (name, agent) in &config.settings.agents {
        if let Some(Err(error)) = agent.model.as_ref().map(|model| models.open(model)) {
            warnings.push(format!(
                "agents.{name}.model: {}",
                error.to_string().lines().next().unwrap_or_default()
            ));
        }
    }
    format!("{report}\n\n{}", problems(&warnings))
}

fn guidance(config: &Config) -> String {
    let found = Finder::new(&config.site).at_start();
    let mut report = String::new();
    for file in &found.files {
        report += &format!("- `{}` applies\n", file.name);
    }
    for (name, reason) in &found.set_aside {
        report += &format!("- `{name}` does not apply, since {reason}\n");
    }
    if report.is_empty() {
        report += "There are none. `/init` drafts an AGENTS.md.\n";
    }
    format!("{report}\n{}", problems(&found.warnings))
}

fn extensions(library: &Library) -> String {
    let counts = [
        text::count(library.skill_count(), "skill"),
        text::count(library.commands.len(), "slash command"),
        text::count(library.agents.len(), "agent"),
    ];
    let mut warnings = library.warnings.clone();
    warnings.extend(library.agents.iter().filter_map(|agent| agent.caveat()));
    for command in library.commands.iter().filter(|command| app::is_built_in_command(&command.name)) {
        warnings.push(format!(
            "/{} is one of myco's own commands, so yours is never reached; rename it",
            command.name
        ));
    }
    format!("{}.\n\n{}", counts.join(", "), problems(&warnings))
}

fn problems(warnings: &[String]) -> String {
    if warnings.is_empty() {
        return "No problems.".into();
    }
    warnings.iter().map(|warning| format!("- **Problem:** {}\n", text::one_line(warning, 600))).collect()
}
