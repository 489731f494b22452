//! The ssh command line, and what its failures mean.

use std::fmt;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::base::{VERSION, text};
use crate::host::protocol::{Hello, PROTOCOL};
use crate::rpc::LastWords;

/// Each undoes a setting of the user's that would break a protocol on stdio.
const OPTIONS: [&str; 9] = [
    "BatchMode=yes",
    // Old clients lack some of these. It must be `*`, since it replaces the user's own list.
    "IgnoreUnknown=*",
    "RemoteCommand=none",
    "PermitLocalCommand=no",
    "SessionType=default",
    "StdinNull=no",
    "ForkAfterAuthentication=no",
    "ClearAllForwardings=yes",
    // A master that the user opened is still used.
    "ControlMaster=no",
];

const MORE_PATH: &str = "$HOME/.local/bin:$HOME/.cargo/bin:/usr/local/bin:/opt/homebrew/bin";
const NOT_FOUND: &str = "myco: command not found";
const SSH_FAILED: i32 = 255;

/// Why a remote cannot be attached.
#[derive(Debug, Clone)]
pub struct Failure {
    alias: String,
    kind: Kind,
    /// What ssh and the remote's shell said.
    words: String,
}

#[derive(Debug, Clone)]
pub enum Kind {
    NoSsh,
    CannotConnect,
    TimedOut(Duration),
    NotInstalled,
    CannotRun,
    WrongVersion(Box<Hello>),
    BadSetting,
}

/// Runs `script` under `sh`. The login shell may be fish or csh, for which single quotes are safe
/// only around one line with no backslash or `!`.
pub fn command(alias: &str, script: &str) -> Command {
    debug_assert!(!script.contains(['\'', '\\', '!', '\n']));
    let mut command = Command::new("ssh");
    command.arg("-T").args(OPTIONS.iter().flat_map(|option| ["-o", option]));
    command.args(["--", alias, &format!("sh -c '{script}'")]);
    command
}

/// Starts the host runtime: the one at `myco_path`, else the one that `hosts install` put there,
/// else one on a PATH widened by what a non-interactive login tends to lack.
pub fn host_script(myco_path: Option<&str>) -> Result<String> {
    let start = |program: &str| format!("command -v {program} >/dev/null && exec {program} --mode host");
    let starts = match myco_path {
        Some(path) => start(&quoted(path)?),
        None => {
            format!("{}; {}", start("$HOME/.local/bin/myco").replace("$HOME", "\"$HOME\""), start("myco"))
        }
    };
    Ok(format!("PATH=\"$PATH:{MORE_PATH}\"; export PATH; {starts}; echo \"{NOT_FOUND}\" >&2; exit 127"))
}

fn quoted(path: &str) -> Result<String> {
    let is_unsafe = |character: char| character.is_control() || "'\"\\!$`".contains(character);
    ensure!(
        !path.is_empty() && !path.starts_with('-') && !path.contains(is_unsafe),
        "myco_path must be a plain path, with no quote, backslash, `!` or `$`"
    );
    Ok(path.strip_prefix("~/").map_or_else(|| format!("\"{path}\""), |rest| format!("\"$HOME/{rest}\"")))
}

impl Failure {
    pub fn new(alias: &str, kind: Kind, words: &str) -> Self {
        Self { alias: alias.into(), kind, words: text::tail(text::plain(words).trim(), 1500).into() }
    }

    /// ssh ended before the hello, having printed `stdout`.
    pub fn of_exit(alias: &str, last: &LastWords, stdout: &str) -> Self {
        let kind = match last.status.and_then(|status| status.code()) {
            Some(SSH_FAILED) | None => Kind::CannotConnect,
            Some(127) if last.stderr.contains(NOT_FOUND) => Kind::NotInstalled,
            Some(_) => Kind::CannotRun,
        };
        let status = last.status.map(|status| format!("({status})")).unwrap_or_default();
        Self::new(alias, kind, &format!("{}\n{} {status}", stdout.trim_end(), last.stderr))
    }

    /// Installing does not help where a setting says where myco is.
    pub fn looked_for_at(self, myco_path: Option<&str>) -> Self {
        match (myco_path, &self.kind) {
            (Some(path), Kind::NotInstalled) => {
                Self::new(&self.alias, Kind::BadSetting, &format!("myco_path: {path} is not installed there"))
            }
            _ => self,
        }
    }

    /// The failure without its remedy.
    pub fn cause(&self) -> String {
        let cause = match &self.kind {
            Kind::NoSsh => "cannot connect: ssh cannot be started".into(),
            Kind::CannotConnect => "cannot connect".into(),
            Kind::TimedOut(limit) => format!("cannot connect: timed out after {}", text::duration(*limit)),
            Kind::NotInstalled => "myco is not installed there".into(),
            Kind::CannotRun => "myco cannot run here".into(),
            Kind::WrongVersion(hello) => format!(
                "wrong version: it has myco {} (protocol {}), and this is myco {VERSION} (protocol {PROTOCOL})",
                text::one_line(&text::plain(&hello.version), 40),
                hello.protocol
            ),
            Kind::BadSetting => "its settings cannot be used".into(),
        };
        let words = self.words.lines().filter(|line| !line.trim().is_empty());
        words.fold(cause, |all, line| format!("{all}\n  {}", line.trim()))
    }

    fn remedy(&self) -> String {
        let alias = &self.alias;
        match self.kind {
            Kind::NoSsh => "Install the OpenSSH client, so that `ssh` is on PATH".into(),
            Kind::CannotConnect => format!(
                "`ssh {alias} true` must work without a prompt. Connect once by hand to accept the host key, \
                 add your key to ssh-agent, or open a ControlMaster"
            ),
            Kind::TimedOut(_) => format!(
                "Try `ssh {alias} true`. If it works but slowly, raise attach_timeout_secs; if an old \
                 ControlMaster hangs, run: ssh -O exit {alias}"
            ),
            Kind::NotInstalled | Kind::WrongVersion(_) => format!("Run: myco hosts install {alias}"),
            Kind::CannotRun => {
                format!(
                    "If `ssh {alias} true` fails too, mend the login. Else, for a build that fits, run: myco hosts install {alias}"
                )
            }
            Kind::BadSetting => format!("Correct the [hosts] entry for {alias} in config.toml"),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}\n{}", self.alias, self.cause(), self.remedy())
    }
}

impl std::error::Error for Failure {}
