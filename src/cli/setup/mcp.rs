//! `myco mcp`: listing servers, trying one, and turning them on and off.

use std::io::{self, BufRead, Read, Write};
use std::sync::Arc;

use anyhow::{Result, bail};

use super::config_file::ConfigFile;
use crate::base::Cancel;
use crate::config::Config;
use crate::mcp::{self, ServerEntry, Servers, WhyOff};
use crate::ui;

const MAX_ANSWER_BYTES: u64 = 4096;

/// A server, and whether the user wants it on.
struct Switch {
    entry: ServerEntry,
    is_on: bool,
}

pub fn list(config: &Arc<Config>) -> String {
    Servers::new(config.clone(), None).report()
}

pub fn check(config: &Arc<Config>, name: &str) -> Result<String> {
    let servers = Servers::new(config.clone(), None);
    let report = servers.check(name, &Cancel::new());
    servers.shutdown();
    let mut report = report?;
    config.secrets.mask(&mut report);
    Ok(report)
}

pub fn turn(config: &Config, name: &str, is_on: bool) -> Result<String> {
    save(config, &[Switch { entry: find(config, name)?, is_on }])
}

/// The server of that name, whether it is on or off.
pub fn find(config: &Config, name: &str) -> Result<ServerEntry> {
    let entries = mcp::catalogue(config);
    let exact = entries.iter().find(|entry| entry.name == name);
    if let Some(entry) = exact.or_else(|| entries.iter().find(|entry| entry.is_named(name))) {
        return Ok(entry.clone());
    }
    let names: Vec<_> = entries.iter().map(|entry| entry.name.as_str()).collect();
    bail!("there is no MCP server `{name}`; choose from: {}", names.join(", "))
}

/// Shows the servers until the user is content with which are on.
pub fn pick(config: &Config) -> Result<String> {
    let entries = mcp::catalogue(config).into_iter();
    let mut switches: Vec<_> = entries.map(|entry| Switch { is_on: is_enabled(&entry), entry }).collect();
    loop {
        ui::print_markdown(&menu(&switches), config.color);
        let answer = ask("\nNumbers to turn on or off, or Enter to finish: ")?;
        if answer.trim().is_empty() {
            break;
        }
        for word in answer.split([' ', ',']).map(str::trim).filter(|word| !word.is_empty()) {
            let by_number = word.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
            let index = by_number.or_else(|| switches.iter().position(|switch| switch.entry.is_named(word)));
            match index.and_then(|index| switches.get_mut(index)) {
                Some(switch) => switch.is_on = !switch.is_on,
                None => println!("{word:?} is not in the list."),
            }
        }
    }
    switches.retain(|switch| switch.is_on != is_enabled(&switch.entry));
    if switches.is_empty() { Ok("Nothing changed.\n".into()) } else { save(config, &switches) }
}

fn menu(switches: &[Switch]) -> String {
    let mut menu = "## MCP servers\n\n".to_owned();
    for (index, Switch { entry, is_on }) in switches.iter().enumerate() {
        let about = entry.about().map(|about| format!(": {about}")).unwrap_or_default();
        let state = if *is_on { "**on**" } else { "off" };
        menu += &format!("{}. {state} `{}`{about} ({})\n", index + 1, entry.name, entry.location());
    }
    menu
}

fn ask(question: &str) -> Result<String> {
    print!("{question}");
    io::stdout().flush()?;
    let mut answer = String::new();
    if io::stdin().lock().take(MAX_ANSWER_BYTES).read_line(&mut answer)? == 0 {
        bail!("left without an answer; nothing was changed");
    }
    Ok(answer)
}

fn is_enabled(entry: &ServerEntry) -> bool {
    entry.why_off != Some(WhyOff::Disabled)
}

fn save(config: &Config, switches: &[Switch]) -> Result<String> {
    let shown = config.site.show(&config.user_file);
    let mut file = ConfigFile::read(&config.user_file)?;
    let mut report = String::new();
    for Switch { entry, is_on } in switches {
        let name = &entry.name;
        if !is_on {
            file.disable(name)?;
        } else if !file.enable(name)? && !is_enabled(entry) {
            bail!(
                "`{name}` is turned off not in {shown} but in the project's config or another agent's; turn it on there"
            );
        }
        report += &format!("- **{name}** is {}\n", if *is_on { "on" } else { "off" });
    }
    if file.save()? {
        report += &format!("\nSaved in `{shown}`.\n");
    }
    Ok(report)
}
