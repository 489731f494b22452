//! Confinement on macOS: the command is started through `sandbox-exec`, with a Seatbelt profile.
//!
//! Apple documents none of this and may change it, so myco relies on it only after it has seen a
//! forbidden act fail.
#![cfg_attr(target_os = "linux", expect(dead_code, reason = "on Linux only the tests use this module"))]

use std::ffi::OsString;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use anyhow::Result;

use super::allowance::Allowance;
use crate::base::child::Step;
use crate::call::{Confinement, Writes};

pub const REQUIREMENT: &str = "Linux with Landlock, or macOS with a working sandbox-exec";

/// By its full path, so that no project can supply it.
const LAUNCHER: &str = "/usr/bin/sandbox-exec";

const SINKS: &str = r#"(allow file-write* (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty")
  (literal "/dev/dtracehelper") (subpath "/dev/fd"))"#;
const TERMINALS: &str = r#"(allow file-write* (literal "/dev/ptmx") (regex #"^/dev/ttys[0-9]+$"))"#;
const NO_SIGNALS: &str = "(deny signal)\n(allow signal (target same-sandbox))";

pub fn confines_writes() -> bool {
    static PROVEN: LazyLock<bool> = LazyLock::new(|| stops_a_write(LAUNCHER.as_ref()).unwrap_or(false));
    *PROVEN
}

pub fn cuts_network() -> bool {
    static PROVEN: LazyLock<bool> = LazyLock::new(|| stops_a_connection(LAUNCHER.as_ref()).unwrap_or(false));
    *PROVEN
}

pub fn confine(command: &mut Command, allowance: &Allowance) -> Result<Option<Step>> {
    *command = wrap(LAUNCHER.as_ref(), command, allowance);
    Ok(None)
}

/// Of two rules that match, the later one wins. Folders are parameters, so their names need no quoting.
fn profile(allowance: &Allowance) -> String {
    let confinement = allowance.confinement;
    let mut rules = vec!["(version 1)".to_owned(), "(allow default)".to_owned()];
    if confinement.writes != Writes::Anywhere {
        rules.push("(deny file-write*)".into());
        for index in 0..allowance.writable.len() {
            rules.push(format!("(allow file-write* (subpath (param \"WRITABLE_{index}\")))"));
        }
        rules.push(SINKS.into());
        let by_level = if confinement.is_read_only() { NO_SIGNALS } else { TERMINALS };
        rules.push(by_level.into());
    }
    if !confinement.network {
        rules.push("(deny network*)".into());
    }
    rules.join("\n")
}

fn wrap(launcher: &Path, command: &Command, allowance: &Allowance) -> Command {
    let mut wrapped = Command::new(launcher);
    wrapped.arg("-p").arg(profile(allowance));
    for (index, dir) in allowance.writable.iter().enumerate() {
        let mut parameter = OsString::from(format!("-DWRITABLE_{index}="));
        parameter.push(dir);
        wrapped.arg(parameter);
    }
    wrapped.arg("--").arg(command.get_program()).args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => wrapped.env(name, value),
            None => wrapped.env_remove(name),
        };
    }
    if let Some(dir) = command.get_current_dir() {
        wrapped.current_dir(dir);
    }
    wrapped
}

/// The allowed write must succeed too, or a launcher that runs nothing would pass.
fn stops_a_write(launcher: &Path) -> Result<bool> {
    let scratch = tempfile::tempdir()?;
    let outside = scratch.path().canonicalize()?;
    let inside = outside.join("inside");
    std::fs::create_dir(&inside)?;
    let allowance = Allowance {
        confinement: Confinement::WORKSPACE,
        writable: vec![inside.clone()],
        variables: Vec::new(),
    };
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "echo > inside/written; echo > written"]).current_dir(&outside);
    succeeds(wrap(launcher, &shell, &allowance))?;
    Ok(inside.join("written").exists() && !outside.join("written").exists())
}

/// The same connection must succeed where it is allowed, or any other failure would pass.
fn stops_a_connection(launcher: &Path) -> Result<bool> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let mut shell = Command::new("/bin/bash");
    shell.arg("-c").arg(format!("exec 3<>/dev/tcp/127.0.0.1/{}", listener.local_addr()?.port()));
    let connects = |confinement| {
        succeeds(wrap(
            launcher,
            &shell,
            &Allowance { confinement, writable: Vec::new(), variables: Vec::new() },
        ))
    };
    Ok(connects(Confinement::NONE)? && !connects(Confinement::NONE.without_network())?)
}

fn succeeds(mut command: Command) -> Result<bool> {
    Ok(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status()?.success())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowance(confinement: Confinement, writable: &[&str]) -> Allowance {
        Allowance { confinement, writable: writable.iter().map(Into::into).collect(), variables: Vec::new() }
    }

    #[test]
    fn writes_are_denied_before_the_folders_are_allowed() {
        let text = profile(&allowance(Confinement::WORKSPACE, &["/a", "/b"]));
        let start = "(version 1)\n(allow default)\n(deny file-write*)\n\
                     (allow file-write* (subpath (param \"WRITABLE_0\")))\n\
                     (allow file-write* (subpath (param \"WRITABLE_1\")))\n";
        assert_eq!(text, format!("{start}{SINKS}\n{TERMINALS}"));
    }

    #[test]
    fn each_restriction_appears_only_where_it_was_asked_for() {
        let offline = profile(&allowance(Confinement::NONE.without_network(), &[]));
        assert_eq!(offline, "(version 1)\n(allow default)\n(deny network*)");
        let reading = profile(&allowance(Confinement::READ_ONLY, &["/tmp/own"]));
        assert!(reading.ends_with(NO_SIGNALS) && !reading.contains("ptmx") && !reading.contains("network"));
    }

    #[test]
    fn a_folders_name_stays_out_of_the_profile() {
        let name = "/a\")) (allow default) ;";
        let mut command = Command::new("/bin/echo");
        command.arg("-p").env("KEPT", "1").env_remove("GONE").current_dir("/usr");
        let wrapped = wrap(LAUNCHER.as_ref(), &command, &allowance(Confinement::WORKSPACE, &[name]));
        let args: Vec<_> = wrapped.get_args().map(|arg| arg.to_str().unwrap()).collect();
        assert!(!args[1].contains(name));
        assert_eq!(args[2..], [format!("-DWRITABLE_0={name}").as_str(), "--", "/bin/echo", "-p"]);
        assert!(wrapped.get_envs().eq(command.get_envs()));
        assert_eq!(wrapped.get_current_dir(), command.get_current_dir());
    }

    #[test]
    fn a_launcher_that_runs_nothing_or_confines_nothing_is_not_believed() {
        let dir = tempfile::tempdir().unwrap();
        let script = r#"printf '#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done; shift; exec "$@"\n' > lax
            printf '#!/bin/sh\nexit 1\n' > broken; chmod +x lax broken"#;
        assert!(Command::new("/bin/sh").args(["-c", script]).current_dir(&dir).status().unwrap().success());
        for launcher in ["lax", "broken"].map(|name| dir.path().join(name)) {
            assert!(!stops_a_write(&launcher).unwrap());
            assert!(!stops_a_connection(&launcher).unwrap());
        }
    }
}
