//! `myco jobs`: list, log and kill.

use std::ffi::OsString;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::{Usage, print};
use crate::base::text;
use crate::config::Config;
use crate::event::{Event, Events};
use crate::remote::{JobAction, Switchboard};
use crate::ui;

const USAGE: &str = "usage: myco jobs [list | log ID | kill ID] [--host NAMES]";

/// Whether the arguments after `jobs` are meant for this subcommand, and are not a prompt such as "jobs are
/// slow".
pub fn fits(arguments: &[OsString]) -> bool {
    let words = arguments.iter().map(|word| word.to_str().unwrap_or_default());
    let before_options: Vec<&str> = words.take_while(|word| !word.starts_with('-')).collect();
    matches!(before_options[..], [] | ["list" | "log" | "kill"] | ["log" | "kill", _])
}

pub fn run(config: Arc<Config>, arguments: &[String]) -> Result<()> {
    let mut words: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let mut hosts = None;
    if let Some(option) = words.windows(2).position(|pair| pair[0] == "--host") {
        hosts = words.drain(option..option + 2).next_back();
    }
    let events = Events::new(|event| {
        if let Event::Notice { text, .. } = event {
            eprintln!("{}", text::plain(&text));
        }
    });
    let switchboard = Switchboard::new(config.clone(), events, None, false);
    let show = |report: &str| {
        print(&format!("{}\n", text::plain(report).trim_end()));
    };
    match words[..] {
        [] | ["list"] => {
            let (mut table, have_all_answered) = switchboard.list_jobs_for_shell(hosts)?;
            config.secrets.mask(&mut table);
            ui::print_markdown(&table, config.color);
            ensure!(have_all_answered, "not every host could be asked");
            Ok(())
        }
        ["log", id] => switchboard.act_on_job_for_shell(JobAction::Log, id, hosts, show),
        ["kill", id] => switchboard.act_on_job_for_shell(JobAction::Kill, id, hosts, show),
        _ => bail!(Usage(USAGE.into())),
    }
}
