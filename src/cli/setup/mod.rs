//! The subcommands that set myco up and look it over: install, mcp, skills, update and doctor.

mod config_file;
mod doctor;
mod mcp;
mod mcp_add;
mod mcp_login;
mod other_agents;
mod skills;

use std::io::{self, IsTerminal};
use std::sync::Arc;

use anyhow::{Result, bail};

use super::{Usage, usage};
use crate::config::Config;
use crate::event::{Event, Events, Level};
use crate::model::Models;
use crate::{ui, update};

pub fn run(command: &str, args: &[String], config: Arc<Config>) -> Result<()> {
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    let is_attended = io::stdin().is_terminal();
    let report = match (command, args.as_slice()) {
        ("install", ["--yes" | "-y"]) => install(&config)?,
        ("install", []) if is_attended => mcp::pick(&config)? + "\n" + &install(&config)?,
        ("install", []) => bail!(Usage("there is no terminal to ask in. Run: myco install --yes".into())),
        ("mcp", []) if is_attended => mcp::pick(&config)?,
        ("mcp", [] | ["list"]) => mcp::list(&config),
        ("mcp", ["enable", name]) => mcp::turn(&config, name, true)?,
        ("mcp", ["disable", name]) => mcp::turn(&config, name, false)?,
        ("mcp", ["check", name]) => mcp::check(&config, name)?,
        ("mcp", ["add", arguments @ ..]) => mcp_add::add(&config, arguments)?,
        ("mcp", ["remove", name]) => mcp_add::remove(&config, name)?,
        ("mcp", ["login", name]) => mcp_login::login(&config, name)?,
        ("mcp", ["logout", name]) => mcp_login::logout(&config, name)?,
        ("skills", []) => skills::install(&config)?,
        ("skills", ["list"]) => skills::list(&config),
        ("update", []) => return update::run(&config, None, &Events::new(print_notice)),
        ("update", [archives]) if !archives.starts_with('-') => {
            return update::run(&config, Some(archives), &Events::new(print_notice));
        }
        ("doctor", []) => doctor::report(&config),
        _ => bail!(usage::misuse_of(command)),
    };
    ui::print_markdown(&report, config.color);
    Ok(())
}

fn install(config: &Arc<Config>) -> Result<String> {
    let skills = skills::install(config)?;
    let keys = Models::new(config.clone()).credentials_report();
    let next = "Start with `myco`. `myco doctor` looks over the whole set-up.";
    Ok(format!("## Skills\n\n{skills}\n## Keys\n\n{}\n\n{next}\n", keys.trim_end()))
}

fn print_notice(event: Event) {
    match event {
        Event::Notice { level: Level::Info, text } => println!("{text}"),
        Event::Notice { text, .. } => eprintln!("warning: {text}"),
        _ => {}
    }
}
