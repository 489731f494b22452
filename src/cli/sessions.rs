//! `myco sessions`

use anyhow::{Result, bail, ensure};

use crate::base::Usage;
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
        ["delete", prefix] => {
            let id = store.find(prefix)?;
            store.delete(&id)?;
            remote::forget_session(site, &id);
            format!("Deleted session {id}.")
        }
        _ => bail!(Usage(
            "usage: myco sessions [list [--all] | search [--project] TEXT | export ID | delete ID]".into()
        )),
    };
    ui::print_markdown(&report, config.color);
    Ok(())
}
