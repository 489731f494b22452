//! `myco hosts`: list, check, install and build.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::usage;
use crate::base::text;
use crate::config::Config;
use crate::event::{Event, Events};
use crate::remote::Switchboard;
use crate::{ui, update};

pub fn run(config: Arc<Config>, args: &[String]) -> Result<()> {
    let events = Events::new(|event| {
        if let Event::Notice { text, .. } = event {
            eprintln!("{}", text::plain(&text));
        }
    });
    let switchboard = Switchboard::new(config.clone(), events.clone(), None, false);
    let words = args
        .iter()
        .flat_map(|word| word.strip_prefix("--binary=").map_or(vec![&**word], |path| vec!["--binary", path]));
    let is_alias = |word: &str| !word.starts_with('-');
    match words.collect::<Vec<_>>()[..] {
        [] | ["list"] => ui::print_markdown(&switchboard.hosts_report(), config.color),
        ["check"] => check(&switchboard, None)?,
        ["check", alias] if is_alias(alias) => check(&switchboard, Some(alias))?,
        ["install", alias] if is_alias(alias) => install(&switchboard, alias, None)?,
        ["install", alias, "--binary", path] | ["install", "--binary", path, alias] if is_alias(alias) => {
            install(&switchboard, alias, Some(Path::new(path)))?;
        }
        ["build"] => update::build_small_host(&config, None, &events)?,
        ["build", platform] => update::build_small_host(&config, Some(platform), &events)?,
        _ => bail!(usage::misuse_of("hosts")),
    }
    Ok(())
}

fn check(switchboard: &Switchboard, selection: Option<&str>) -> Result<()> {
    let failed = switchboard.check(selection, show)?;
    ensure!(failed == 0, "{} cannot be used", text::count(failed, "host"));
    Ok(())
}

fn install(switchboard: &Switchboard, selection: &str, binary: Option<&Path>) -> Result<()> {
    let failures = switchboard.install(selection, binary, show)?;
    let messages: Vec<_> = failures.iter().map(|failure| format!("{failure:#}")).collect();
    ensure!(messages.is_empty(), messages.join("\n"));
    Ok(())
}

fn show(line: &str) {
    // A reader that has gone must not stop an installation halfway.
    let _ = writeln!(std::io::stdout(), "{}", text::plain(line));
}
