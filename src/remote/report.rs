//! What people and the model are told about the hosts.

use std::time::Instant;

use anyhow::{Result, ensure};

use super::controller::{Host, Status};
use super::directory::short_list;
use super::fan_out::at_once;
use super::link::Link;
use super::{Harness, LOCAL};
use crate::access::policy::describe;
use crate::base::{Cancel, lock, text};
use crate::call::{Confinement, Permit};

impl Harness {
    /// Every host's state as last seen; it connects to none.
    pub fn hosts_report(&self) -> String {
        let mut notes = self.hosts.refresh();
        let hosts = self.hosts.all();
        let mut report = String::from("| Host | State | Access | Details |\n|---|---|---|---|\n");
        for host in &hosts {
            let (state, details) = match host.status() {
                _ if host.policy.permit.off => ("off", String::new()),
                Status::Idle => ("idle", host.policy.cwd.clone().unwrap_or_default()),
                Status::Ok(link) => ("ok", self.describe_link(&link)),
                Status::Down(reason) => {
                    let cause =
                        reason.lines().next().and_then(|line| line.strip_prefix(&format!("{}: ", host.name)));
                    let cause = cause.unwrap_or_default().to_owned();
                    notes.extend(reason.contains('\n').then_some(reason));
                    ("DOWN", cause)
                }
            };
            let (name, access) = (text::cell(&host.name, 255), describe(self.level_of(host)));
            report += &format!("| {name} | {state} | {access} | {} |\n", text::cell(&details, 160));
        }
        notes.extend(self.idle_entries());
        if hosts.len() == 1 {
            report += "\nEach `Host` alias in ~/.ssh/config is a remote. There are none yet.\n";
        }
        notes.iter().fold(report, |report, note| format!("{report}\n{}\n", text::fenced("", note)))
    }

    /// Attaches the remotes of `selection`, or all, and tells `show` of each as it answers or fails.
    /// Returns how many failed.
    pub fn check(&self, selection: Option<&str>, show: impl Fn(&str) + Sync) -> Result<usize> {
        let remotes = || self.hosts.offered().into_iter().filter(|host| host.name != LOCAL).collect();
        let hosts: Vec<_> =
            selection.map_or_else(|| Ok(remotes()), |selection| self.hosts.select(selection))?;
        if hosts.is_empty() {
            show("There are no remotes to check. Each `Host` alias in ~/.ssh/config is one.");
        }
        let outcomes = at_once(&hosts, |host| {
            let outcome = self.check_one(host);
            show(&outcome.as_ref().map_or_else(|error| format!("{error:#}"), Clone::clone));
            outcome
        });
        Ok(outcomes.iter().filter(|outcome| outcome.is_err()).count())
    }

    pub(super) fn check_one(&self, host: &Host) -> Result<String> {
        ensure!(!host.policy.permit.off, "{}: access is off in config.toml", host.name);
        let start = Instant::now();
        let link = host.attach(&Cancel::new())?;
        let (details, time) = (self.describe_link(&link), start.elapsed().as_millis());
        self.warn_of_surprises(host);
        if let Link::Remote(connection) = link {
            connection.close();
        }
        Ok(format!("{}: ok in {time} ms, {details}", host.name))
    }

    /// The section of the system prompt, where there are remotes.
    pub(super) fn guidance(&self) -> Option<String> {
        let hosts = self.hosts.offered();
        let label = |host: &Host| {
            let level = self.gate.level_of(&host.policy);
            let limit = (level != Permit::default()).then(|| describe(level));
            let facts = limit.into_iter().chain(host.policy.cwd.clone()).collect::<Vec<_>>().join(", ");
            if facts.is_empty() { host.name.clone() } else { format!("{} ({facts})", host.name) }
        };
        let remotes: Vec<_> =
            hosts.iter().filter(|host| host.name != LOCAL).map(|host| label(host)).collect();
        (!remotes.is_empty())
            .then(|| include_str!("hosts.md").trim_end().replace("{hosts}", &short_list(remotes)))
    }

    /// Tells the user, once, of settings that do not do for `host` what they may expect.
    pub(super) fn warn_of_surprises(&self, host: &Host) {
        let name = &host.name;
        // It may have led into a container or on to another machine, where the user thinks myco now is.
        if let Some(command) = host.remote_command.as_ref().map(|command| text::one_line(command, 80)) {
            self.warn_once(format!(
                "{name}: its RemoteCommand ({command}) is skipped; myco runs where ssh logs in."
            ));
        }
        if name == LOCAL {
            if self.config.settings.hosts.get(LOCAL).is_some_and(|entry| entry.cwd.is_some()) {
                self.warn_once("[hosts.local] cwd has no effect; start myco there, or use -C DIR.".into());
            }
        } else if host.policy.permit.confinement == Confinement::Workspace && host.policy.cwd.is_none() {
            self.warn_once(format!(
                "{name}: workspace access runs no command until its [hosts] entry has a cwd."
            ));
        } else if !host.policy.is_configured {
            // One of them may have been meant for this host.
            self.idle_entries().into_iter().for_each(|note| self.warn_once(note));
        }
    }

    /// Its setting, under the session's ceiling and the user's answer at its first use.
    fn level_of(&self, host: &Host) -> Permit {
        let session = lock(&self.session).clone();
        let answer = session.and_then(|session| session.grants.first_use_level(&host.name));
        self.gate.level_of(&host.policy).under(answer.unwrap_or_default())
    }

    fn idle_entries(&self) -> Vec<String> {
        let hosts = self.hosts.all();
        let idle =
            self.hosts.policies.patterns().filter(|key| !hosts.iter().any(|host| key.matches(&host.name)));
        idle.map(|key| {
            format!("[hosts.\"{}\"] matches no alias in ~/.ssh/config, so it has no effect.", key.text)
        })
        .collect()
    }

    fn describe_link(&self, link: &Link) -> String {
        let place = match link {
            Link::Local(_) => format!("this machine, in {}", self.config.site.cwd.display()),
            Link::Remote(connection) => {
                let (hello, cwd) = (&connection.hello, connection.site.cwd.display());
                let shell = if connection.site.lacks_bash { "; no bash" } else { "" };
                format!("myco {} on {} {}, in {cwd}{shell}", hello.version, hello.os, hello.arch)
            }
        };
        text::one_line(&text::plain(&place), 300)
            + if link.confines() { "" } else { "; cannot confine commands" }
    }
}
