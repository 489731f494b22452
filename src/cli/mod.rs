//! The entry point: arguments, subcommands and exit statuses.

#[cfg(feature = "agent")]
mod args;
#[cfg(feature = "agent")]
mod flag_values;
#[cfg(feature = "agent")]
mod foreign_flags;
#[cfg(feature = "agent")]
mod hidden_input;
#[cfg(feature = "agent")]
mod hosts;
#[cfg(feature = "agent")]
mod jobs;
#[cfg(feature = "agent")]
mod login;
#[cfg(feature = "agent")]
mod permissions;
#[cfg(feature = "agent")]
mod run;
#[cfg(feature = "agent")]
mod sessions;
#[cfg(feature = "agent")]
mod setup;
#[cfg(feature = "agent")]
mod usage;

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use crate::base::{Environment, Usage, VERSION, limits, text};
use crate::host;

/// Runs myco, and returns its exit status.
pub fn main() -> u8 {
    // SAFETY: this is the first thing that the program does, so there is no other thread.
    unsafe { Environment::take_from_process() };
    limits::adapt();
    if Environment::at_start().get("MYCO_LOG").is_some() {
        env_logger::init_from_env("MYCO_LOG");
    }
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let words: Vec<_> = arguments.iter().map(|word| word.to_str().unwrap_or_default()).collect();
    // What a host can do needs neither config nor `.env`, so it comes first.
    let outcome = match words.as_slice() {
        ["--mode", "host"] | ["--mode=host"] => host::serve().map(|()| 0),
        ["--mode", "job", _] => host::tools::job::supervise(Path::new(&arguments[2])).map(|()| 0),
        ["--version" | "-V"] => Ok(print_version()),
        #[cfg(feature = "agent")]
        _ => Ok(run::run(arguments)),
        #[cfg(not(feature = "agent"))]
        words => explain_small_host(words),
    };
    outcome.unwrap_or_else(|error| {
        complain(&format!("{error:#}"));
        exit_status(&error)
    })
}

fn exit_status(error: &anyhow::Error) -> u8 {
    if error.is::<Usage>() { 2 } else { 1 }
}

fn complain(problem: &str) {
    writeln!(std::io::stderr(), "myco: {}", text::plain(problem)).ok();
}

fn print_version() -> u8 {
    print(&format!("myco {VERSION}\n"))
}

/// Returns the exit status. A reader that has gone away, as `head` does, is no failure.
fn print(text: &str) -> u8 {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => 1,
        _ => 0,
    }
}

#[cfg(not(feature = "agent"))]
fn explain_small_host(words: &[&str]) -> anyhow::Result<u8> {
    let about =
        "this is the small host, which only serves `myco --mode host` to a full myco on another machine";
    match words {
        ["--help" | "-h"] => Ok(print(&format!("myco {VERSION}: {about}.\n"))),
        _ => Err(Usage(about.into()).into()),
    }
}
