//! What the model is told about confinement: its level beforehand, and a likely cause after a failure.

use crate::access::policy::describe;
use crate::call::{Call, Confinement, Permit, Writes};
use crate::remote::Switchboard;

/// How programs report a call that the kernel refused, in lower case.
const REFUSED: [&str; 6] = [
    "permission denied",
    "operation not permitted",
    "read-only file system",
    "eacces",
    "eperm",
    "no new privileges",
];
/// How they report that they could not reach a server, or even look up its name.
const UNREACHABLE: [&str; 9] = [
    "could not resolve",
    "couldn't resolve",
    "name resolution",
    "failed to connect",
    "couldn't connect",
    "cannot connect",
    "getaddrinfo",
    "eai_again",
    "network is unreachable",
];

impl Switchboard {
    /// The part of the system prompt that says what binds this machine, if anything does. Remotes have
    /// their levels in the list of hosts.
    pub(in crate::remote) fn level_guidance(&self) -> Option<String> {
        let level = self.gate.level_of(&self.hosts.local.policy);
        if level == Permit::default() || level.off {
            return None;
        }
        let mut text = format!("# Access\nYour access on `local` is {}.", describe(level));
        if level.asks {
            text += " The user approves commands and writes.";
        }
        if level.confinement != Confinement::NONE {
            text += &format!(" Commands {}.", limits(level.confinement));
        }
        let added = &self.config.site.writable;
        if level.confinement.writes == Writes::Workspace && !added.is_empty() {
            let added: Vec<String> = added.iter().map(|dir| dir.display().to_string()).collect();
            text += &format!(" The user has added {}.", added.join(", "));
        }
        Some(text)
    }
}

/// A note for the output of a command that seems to have run into its confinement.
pub fn likely_cause(output: &str, confinement: Confinement, call: &Call) -> Option<String> {
    if confinement == Confinement::NONE {
        return None;
    }
    let output = output.to_ascii_lowercase();
    let says_any = |signs: &[&str]| signs.iter().any(|sign| output.contains(sign));
    let was_cut_off = !confinement.network && says_any(&UNREACHABLE);
    if !was_cut_off && !says_any(&REFUSED) {
        return None;
    }
    let level = describe(Permit { confinement, ..Permit::default() });
    let next_step = if call.attended {
        "If the task needs it, call bash again with `unconfined` and the reason, and the user is asked"
    } else {
        "Nobody is here to allow more: stay within that, or say in your answer what is needed"
    };
    Some(format!(
        "[The likely cause is your access here, {level}: commands {}. {next_step}.]",
        limits(confinement)
    ))
}

/// The end of a sentence that begins with "Commands".
fn limits(confinement: Confinement) -> String {
    let mut limits = Vec::new();
    match confinement.writes {
        Writes::Anywhere => {}
        Writes::Workspace | Writes::WorkingDir => limits.push("write only in the workspace and $TMPDIR"),
        Writes::Nowhere => limits.push("write only in $TMPDIR"),
    }
    if !confinement.network {
        limits.push("reach no server or socket, not even on localhost");
    }
    limits.push("cannot use sudo");
    limits.join(", and ")
}
