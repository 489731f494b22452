//! The ssh command line, and what its failures mean.
//!
//! myco first asks `ssh -G` what a plain `ssh ALIAS` would do. A config that ssh refuses is thereby
//! refused here too, and `Match` is left to ssh.

use std::path::PathBuf;
use std::time::Duration;

use super::remote_command::stays_on_the_machine;
use crate::base::text;
use crate::remote::failure::Problem;
use crate::rpc::LastWords;

/// Each undoes a setting of the user's that would break a protocol on stdio, or that would lend
/// the far side more than myco needs. Every OpenSSH knows them.
const OVERRIDES: [&str; 5] = [
    "BatchMode=yes",
    "PermitLocalCommand=no",
    "ClearAllForwardings=yes",
    "ForwardX11=no",
    // A master that the user opened is still used.
    "ControlMaster=no",
];

/// An older ssh would refuse these, so each is passed only if `ssh -G` names it.
const NEWER_OVERRIDES: [(&str, &str); 4] = [
    ("RemoteCommand", "none"),
    ("SessionType", "default"),
    ("StdinNull", "no"),
    ("ForkAfterAuthentication", "no"),
];

/// The exit status by which ssh tells its own failure from the remote command's.
const SSH_FAILED: i32 = 255;
/// How ssh quotes a UTF-8 byte order mark in its complaint.
const QUOTED_BYTE_ORDER_MARK: &str = r"\357\273\277";

#[derive(Debug, Clone)]
pub struct Ssh {
    pub alias: String,
    /// The file in which myco found the alias, where ssh would not read it by itself.
    pub config_file: Option<PathBuf>,
    /// The user has named this alias under `[hosts]`, which says that myco may work where ssh logs
    /// in, wherever its `RemoteCommand` would have led from there.
    pub may_skip_any_command: bool,
    /// Whether the config's `ForwardAgent` applies.
    pub may_forward_agent: bool,
    /// Filled in by [`Ssh::adapt_to`].
    pub newer_overrides: Vec<String>,
}

impl Ssh {
    /// The command that prints the settings of a plain `ssh ALIAS` without connecting.
    pub fn query(&self) -> Vec<String> {
        let mut arguments = self.program();
        arguments.extend(["-G".into(), "--".into(), self.alias.clone()]);
        arguments
    }

    /// Takes in what [`Ssh::query`] printed. Returns the `RemoteCommand` that will be skipped.
    pub fn adapt_to(&mut self, settings: &str) -> Result<Option<String>, Problem> {
        let value_of = |option: &str| {
            let mut pairs = settings.lines().filter_map(|line| line.split_once(' '));
            pairs.find(|(key, _)| key.eq_ignore_ascii_case(option)).map(|(_, value)| value)
        };
        for (option, value) in NEWER_OVERRIDES {
            if value_of(option).is_some() {
                self.newer_overrides.push(format!("{option}={value}"));
            }
        }
        let Some(command) = value_of("RemoteCommand").filter(|command| *command != "none") else {
            return Ok(None);
        };
        let shown = text::one_line(&text::plain(command), 80);
        if self.may_skip_any_command || stays_on_the_machine(command) {
            return Ok(Some(shown));
        }
        let alias = &self.alias;
        Err(Problem::new(
            format!("nothing was run, as its RemoteCommand ({shown}) may lead somewhere else"),
            format!(
                "myco cannot follow that command. To let it work where ssh logs in, the user can add \
                 [hosts.\"{alias}\"] to config.toml; a container there is then {alias}/docker/NAME"
            ),
        ))
    }

    /// [`Ssh::query`] failed.
    pub fn refused_config(&self, last: &LastWords) -> Problem {
        let remedy = if last.stderr.contains(QUOTED_BYTE_ORDER_MARK) {
            "That file starts with a byte order mark, which ssh cannot read. Save it without one".into()
        } else {
            format!("Mend what ssh names, until `ssh -G {}` succeeds", self.alias)
        };
        Problem::new("cannot connect: ssh refuses its config", remedy)
    }

    /// The login shell reads `command`, and may be fish or csh. For those, single quotes are safe
    /// only around one line with no backslash or `!`.
    pub(super) fn arguments(&self, command: &[&str]) -> Vec<String> {
        let mut arguments = self.with_overrides();
        let quote = |word: &&str| {
            debug_assert!(!word.contains(['\'', '\\', '!', '\n']));
            let is_bare = word.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-');
            if is_bare { word.to_string() } else { format!("'{word}'") }
        };
        let words: Vec<_> = command.iter().map(quote).collect();
        arguments.extend(["--".into(), self.alias.clone(), words.join(" ")]);
        arguments
    }

    /// The command whose input and output are a connection from the far end to `address`.
    pub fn forwarding_arguments(&self, address: &str, timeout: Duration) -> Vec<String> {
        let mut arguments = self.with_overrides();
        // Only at this level does ssh say why a connection was not opened.
        for option in ["LogLevel=INFO".into(), format!("ConnectTimeout={}", timeout.as_secs().max(1))] {
            arguments.extend(["-o".into(), option]);
        }
        arguments.extend(["-W".into(), address.into(), "--".into(), self.alias.clone()]);
        arguments
    }

    pub(super) fn explain(&self, last: &LastWords) -> Problem {
        let alias = &self.alias;
        match last.status.and_then(|status| status.code()) {
            Some(SSH_FAILED) | None => Problem::new(
                "cannot connect",
                format!(
                    "`ssh {alias} true` must work without a prompt. Connect once by hand to accept the host \
                     key, add your key to ssh-agent, or open a ControlMaster"
                ),
            ),
            Some(_) => Problem::new(
                "the login ended before myco could start",
                format!("Mend the login, until `ssh {alias} true` works"),
            ),
        }
    }

    pub(super) fn remedy_for_silence(&self) -> String {
        let alias = &self.alias;
        format!(
            "Try `ssh {alias} true`. If it works but slowly, raise attach_timeout_secs; if an old \
             ControlMaster hangs, run: ssh -O exit {alias}"
        )
    }

    fn with_overrides(&self) -> Vec<String> {
        let mut arguments = self.program();
        arguments.push("-T".into());
        let mut options: Vec<String> = OVERRIDES.map(String::from).into();
        options.extend(self.newer_overrides.iter().cloned());
        if !self.may_forward_agent {
            options.push("ForwardAgent=no".into());
        }
        for option in options {
            arguments.extend(["-o".into(), option]);
        }
        arguments
    }

    fn program(&self) -> Vec<String> {
        let mut arguments = vec!["ssh".to_owned()];
        if let Some(file) = &self.config_file {
            arguments.extend(["-F".into(), file.to_string_lossy().into()]);
        }
        arguments
    }
}
