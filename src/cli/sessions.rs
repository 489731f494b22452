//! `myco sessions`

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::usage;
use crate::config::Config;
use crate::session::{self, Store};
use crate::{remote, ui};

const SEARCH_RESULTS: usize = 20;

pub fn run(config: &Config, args: &[String]) -> Result<()> {
    let (site, store) = (&config.site, Store::new(&config.site));
    let report = match args.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        [] | ["list"] => store.list().table(site, false, usize::MAX),
        ["--all"] | ["list", "--all"] => store.list().table(site, true, usize::MAX),
        ["search", arguments @ ..] if arguments.iter().any(|word| *word != "--project") => {
            let (flags, words): (Vec<&str>, Vec<&str>) =
                arguments.iter().partition(|word| **word == "--project");
            session::search_sessions(site, &words.join(" "), !flags.is_empty(), SEARCH_RESULTS)?
        }
        ["export", prefix] => {
            let markdown = store.export(&store.find(prefix)?)?;
            ensure!(super::print(&markdown) == 0, "cannot write the export to stdout");
            return Ok(());
        }
        ["audit", prefix] => return audit(config, &store, &store.find(prefix)?),
        ["delete", prefix] => {
            let id = store.find(prefix)?;
            store.delete(&id)?;
            remote::forget_session(site, &id);
            format!("Deleted session {id}.")
        }
        _ => bail!(usage::misuse_of("sessions")),
    };
    ui::print_markdown(&report, config.color);
    Ok(())
}

/// Prints a JSON object for each call. A record that may have gaps is no success.
fn audit(config: &Config, store: &Store, id: &str) -> Result<()> {
    let audit = store.audit(id)?;
    let mut lines = String::new();
    for call in &audit.calls {
        let mut row = serde_json::to_value(call)?;
        mask_strings(&mut row["input"], config);
        lines += &format!("{row}\n");
    }
    ensure!(super::print(&lines) == 0, "cannot write the audit to stdout");
    ensure!(audit.problems.is_empty(), "calls may be missing: {}", audit.problems.join("; "));
    Ok(())
}

/// Each string by itself, since a secret may look different once it is escaped for JSON.
fn mask_strings(value: &mut Value, config: &Config) {
    let parts: Vec<&mut Value> = match value {
        Value::String(text) => return config.secrets.mask(text),
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => return,
    };
    for part in parts {
        mask_strings(part, config);
    }
}
