//! Acts on the arguments: resolves the config, then hands over to a front end or a subcommand.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::args::{Action, Args};
use super::{complain, exit_status, hosts, print, print_version, sessions, setup};
use crate::base::Usage;
use crate::config::Config;
use crate::host::{self, tools::manual};
use crate::ui::{self, Format, OneShot};

pub fn run(arguments: Vec<OsString>) -> Result<u8> {
    let mut args = Args::default();
    let read = args.read(arguments).map_err(|error| Usage(format!("{error}\nSee: myco --help")).into());
    let format = args.format.unwrap_or(Format::Text);
    Ok(read.and_then(|()| act(args, format)).unwrap_or_else(|error| {
        ui::report_failure(&error, format);
        exit_status(&error)
    }))
}

fn act(args: Args, format: Format) -> Result<u8> {
    if let Some(directory) = &args.directory {
        std::env::set_current_dir(directory)
            .with_context(|| format!("cannot change to {}", directory.display()))?;
    }
    let is_script = args.options.one_shot;
    let resolve =
        || Config::resolve(&args.flags, &mut |question| !is_script && ui::confirm(question)).map(Arc::new);
    match args.action {
        Action::Version => Ok(print_version()),
        Action::Help(article) => help(article.as_deref()),
        Action::Host => host::serve().map(|()| 0),
        Action::Subcommand(name, words) => subcommand(&name, &words, resolve()?).map(|()| 0),
        Action::Converse if is_script => {
            let shot = OneShot { prompt: args.prompt, format, wait_for_stdin: args.wait_for_stdin };
            Ok(ui::one_shot(resolve()?, args.options, shot))
        }
        Action::Converse => ui::repl(resolve()?, args.options, args.prompt),
    }
}

fn subcommand(name: &str, words: &[String], config: Arc<Config>) -> Result<()> {
    // The doctor lists them itself.
    if name != "doctor" {
        config.warnings.iter().for_each(|warning| complain(warning));
    }
    match name {
        "hosts" => hosts::run(config, words),
        "sessions" => sessions::run(&config, words),
        _ => setup::run(name, words, config),
    }
}

fn help(article: Option<&str>) -> Result<u8> {
    let Some(name) = article else {
        let rows =
            manual::names().collect::<Vec<_>>().chunks(7).map(|row| row.join(", ")).collect::<Vec<_>>();
        return Ok(print(&format!("{}\nArticles:\n  {}\n", include_str!("usage.txt"), rows.join(",\n  "))));
    };
    let Some(page) = manual::article(name) else {
        bail!(Usage(format!("the manual has no article `{name}`.\n{}", manual::index().trim_end())));
    };
    if !std::io::stdout().is_terminal() {
        return Ok(print(page));
    }
    ui::print_markdown(page, std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()));
    Ok(0)
}
