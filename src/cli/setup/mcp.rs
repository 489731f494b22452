//! `myco mcp`: listing servers, trying one, and turning them on and off.

use std::io::{self, BufRead, Read, Write};
use std::sync::Arc;

use anyhow::{Result, bail};

use super::switches::Switches;
use crate::base::Cancel;
use crate::config::Config;
use crate::mcp::{self, Entry, Off, Servers};
use crate::ui;

const MAX_ANSWER_BYTES: u64 = 4096;

pub fn list(config: &Arc<Config>) -> String {
    Servers::new(config.clone()).report()
}

pub fn check(config: &Arc<Config>, name: &str) -> Result<String> {
    let servers = Servers::new(config.clone());
    let report = servers.check(name, &Cancel::new());
    servers.shutdown();
    report
}

pub fn switch(config: &Config, name: &str, on: bool) -> Result<String> {
    let entries = mcp::catalogue(config);
    let Some(entry) = entries.iter().find(|entry| entry.is(name)) else {
        let names: Vec<_> = entries.iter().map(|entry| entry.name.as_str()).collect();
        bail!("there is no MCP server `{name}`; choose from: {}", names.join(", "));
    };
    save(config, &[(entry, on)])
}

/// Shows the servers until the user is content with which are on.
pub fn pick(config: &Config) -> Result<String> {
    let entries = mcp::catalogue(config);
    let mut choices: Vec<_> = entries.iter().map(|entry| (entry, is_enabled(entry))).collect();
    loop {
        let line = |(index, (entry, on)): (usize, &(&Entry, bool))| {
            let about = entry.about().map(|about| format!(": {about}")).unwrap_or_default();
            let state = if *on { "**on**" } else { "off" };
            format!("{}. {state} `{}`{about} ({})\n", index + 1, entry.name, entry.origin())
        };
        let lines: String = choices.iter().enumerate().map(line).collect();
        ui::print_markdown(&format!("## MCP servers\n\n{lines}"), config.color);
        let answer = ask("\nNumbers to turn on or off, or Enter to finish: ")?;
        if answer.trim().is_empty() {
            choices.retain(|(entry, on)| *on != is_enabled(entry));
            return if choices.is_empty() { Ok("Nothing changed.\n".into()) } else { save(config, &choices) };
        }
        for word in answer.split([' ', ',']).map(str::trim).filter(|word| !word.is_empty()) {
            let by_number = word.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
            let index = by_number.or_else(|| entries.iter().position(|entry| entry.is(word)));
            match index.and_then(|index| choices.get_mut(index)) {
                Some((_, on)) => *on = !*on,
                None => println!("{word:?} is not in the list."),
            }
        }
    }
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

fn is_enabled(entry: &Entry) -> bool {
    entry.off != Some(Off::Disabled)
}

fn save(config: &Config, choices: &[(&Entry, bool)]) -> Result<String> {
    let (mut switches, file) = (Switches::read(&config.user_file)?, config.site.show(&config.user_file));
    let mut report = String::new();
    for &(entry, on) in choices {
        let name = &entry.name;
        if !on {
            switches.disable(name)?;
        } else if !switches.enable(name)? && !is_enabled(entry) {
            bail!(
                "`{name}` is turned off not in {file} but in the project's config, myrios.json, \
                 .mcp.json or opencode.json; turn it on there"
            );
        }
        report += &format!("- **{name}** is {}\n", if on { "on" } else { "off" });
    }
    let saved = if switches.save()? { format!("\nSaved in `{file}`.\n") } else { String::new() };
    Ok(report + &saved)
}
