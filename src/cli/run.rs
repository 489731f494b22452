//! Acts on the arguments: resolves the config, then hands over to a front end or a subcommand.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::args::{Action, Args};
use super::{complain, exit_status, hosts, jobs, login, print, print_version, sessions, setup, usage};
use crate::base::{Environment, Site, Usage};
use crate::config::Config;
use crate::host::{self, tools::manual};
use crate::ui::{self, Format, OneShot};

/// Returns the exit status. A failure is reported in the output format that was asked for.
pub fn run(arguments: Vec<OsString>) -> u8 {
    let mut args = Args::default();
    let reading = args.read(arguments);
    let format = args.format.unwrap_or(Format::Text);
    let outcome = match reading {
        Ok(()) => act(args, format),
        Err(error) => Err(Usage(format!("{error:#}\nSee: myco --help")).into()),
    };
    outcome.unwrap_or_else(|error| {
        ui::report_failure(&error, format);
        exit_status(&error)
    })
}

fn act(args: Args, format: Format) -> Result<u8> {
    if let Some(directory) = &args.directory {
        std::env::set_current_dir(directory)
            .with_context(|| format!("cannot change to {}", directory.display()))?;
    }
    match &args.action {
        Action::Version => Ok(print_version()),
        Action::Help(article) => help(article.as_deref()),
        Action::ManPage => Ok(print(&usage::man_page())),
        Action::Editor => ui::serve_editor(Site::current()?, args.flags, args.options),
        Action::Host => host::serve().map(|()| 0),
        // Shells run this as they start, so it reads no config and asks nothing.
        Action::Subcommand(name, words) if name == "completions" => {
            Ok(print(&usage::completions(&words.concat())?))
        }
        Action::Subcommand(name, words) => subcommand(name, words, resolve_config(&args)?).map(|()| 0),
        Action::Converse => converse(args, format),
    }
}

fn resolve_config(args: &Args) -> Result<Arc<Config>> {
    let can_ask = !args.options.one_shot && std::io::stdin().is_terminal() && std::io::stderr().is_terminal();
    let mut ask_trust = |question: &str| can_ask.then(|| ui::confirm(question));
    Config::resolve(Site::current()?, &args.flags, &mut ask_trust).map(Arc::new)
}

fn converse(args: Args, format: Format) -> Result<u8> {
    let config = resolve_config(&args)?;
    if let Some(doubt) = &config.model_doubt {
        show_warnings(&config);
        bail!("{doubt}");
    }
    if args.options.one_shot {
        let shot = OneShot { prompt: args.prompt, format, wait_for_stdin: args.wait_for_stdin };
        return Ok(ui::one_shot(config, args.options, shot));
    }
    if args.options.model.is_none() && args.options.resume.is_none() {
        login::offer(&config)?;
    }
    ui::repl(config, args.options, args.prompt)
}

fn show_warnings(config: &Config) {
    for warning in &config.warnings {
        complain(warning);
    }
}

fn subcommand(name: &str, words: &[String], config: Arc<Config>) -> Result<()> {
    // The doctor lists them itself.
    if name != "doctor" {
        show_warnings(&config);
    }
    match name {
        "login" => login::login(&config, words.first().map(String::as_str)),
        "logout" => login::logout(&config, words.first().map(String::as_str)),
        "hosts" => hosts::run(config, words),
        "jobs" => jobs::run(config, words),
        "sessions" => sessions::run(&config, words),
        _ => setup::run(name, words, config),
    }
}

fn help(article: Option<&str>) -> Result<u8> {
    let Some(name) = article else { return Ok(print(&usage::help())) };
    let Some(page) = manual::article(name) else {
        bail!(Usage(format!("the manual has no article `{name}`.\n{}", manual::index().trim_end())));
    };
    if !std::io::stdout().is_terminal() {
        return Ok(print(page));
    }
    ui::print_markdown(page, Environment::at_start().get("NO_COLOR").is_none());
    Ok(0)
}
