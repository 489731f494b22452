//! What people and the model are told about the hosts.

use std::sync::LazyLock;
use std::sync::atomic::Ordering;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::controller::{Host, Status};
use super::directory::short_list;
use super::fan_out::at_once;
use super::link::Link;
use super::transport::Engine;
use super::{LOCAL, Switchboard};
use crate::access::policy::{Pattern, describe};
use crate::base::{Cancel, files, lock, text};
use crate::call::{Permit, Writes};

/// Whether the client of any engine is installed. Each host tool asks for the prompt's section, so PATH is
/// searched only once.
static HAS_ENGINE: LazyLock<bool> =
    LazyLock::new(|| Engine::ALL.iter().any(|engine| files::find_on_path(engine.client()).is_some()));

impl Switchboard {
    /// Every host's state as last seen; it connects to none.
    pub fn hosts_report(&self) -> String {
        let mut notes = self.hosts.refresh();
        let hosts = self.hosts.all();
        let mut report = String::from("| Host | State | Access | Details |\n|---|---|---|---|\n");
        for host in &hosts {
            let (state, details) = match host.status() {
                _ if host.policy.permit.off => ("off", String::new()),
                Status::Idle => ("idle", host.policy.cwd.clone().unwrap_or_default()),
                Status::Ok(link) => {
                    notes.extend(remarks_on(&link));
                    ("ok", self.describe_link(&link))
                }
                Status::Down(reason) => {
                    let first_line = reason.lines().next().unwrap_or_default();
                    let cause =
                        first_line.strip_prefix(&format!("{}: ", host.name)).unwrap_or(first_line).into();
                    // The rest of it does not fit into the table.
                    if reason.contains('\n') {
                        notes.push(reason);
                    }
                    ("DOWN", cause)
                }
            };
            let name = text::cell(&host.name, 255);
            let access = describe(self.level_of(host));
            report += &format!("| {name} | {state} | {access} | {} |\n", text::cell(&details, 160));
        }
        notes.extend(self.idle_entries());
        notes.extend(self.hosts.describe_groups());
        if hosts.len() == 1 {
            report += "\nEach `Host` alias in ~/.ssh/config is a remote. There are none yet.\n";
        }
        for note in notes {
            report += &format!("\n{}\n", text::fenced("", &note));
        }
        report
    }

    /// Attaches the remotes of `selection`, or all, and tells `show` of each as it answers or fails.
    /// Returns how many failed.
    pub fn check(&self, selection: Option<&str>, show: impl Fn(&str) + Sync) -> Result<usize> {
        let hosts = match selection {
            Some(selection) => self.hosts.select(selection)?,
            None => self.hosts.offered().into_iter().filter(|host| host.name != LOCAL).collect(),
        };
        if hosts.is_empty() {
            show("There are no remotes to check. Each `Host` alias in ~/.ssh/config is one.");
        }
        let outcomes = at_once(&hosts, |host| {
            let outcome = self.check_one(host);
            match &outcome {
                Ok(report) => show(report),
                Err(error) => show(&format!("{error:#}")),
            }
            outcome
        });
        Ok(outcomes.iter().filter(|outcome| outcome.is_err()).count())
    }

    pub(super) fn check_one(&self, host: &Host) -> Result<String> {
        ensure!(!host.policy.permit.off, "{}: access is off in config.toml", host.name);
        let start = Instant::now();
        let link = host.attach(&Cancel::new())?;
        let time = start.elapsed().as_millis();
        let mut lines = vec![format!("{}: ok in {time} ms, {}", host.name, self.describe_link(&link))];
        lines.extend(remarks_on(&link));
        self.warn_of_surprises(host);
        if let Link::Remote(connection) = link {
            connection.close();
        }
        Ok(lines.join("\n"))
    }

    /// What the system prompt says of the hosts. Every tool that reaches them gives the same, so it is there once.
    pub(super) fn guidance(&self) -> Option<String> {
        let sections = [self.where_to_go(), self.describe_workplace(), self.level_guidance()];
        let sections: Vec<String> = sections.into_iter().flatten().collect();
        (!sections.is_empty()).then(|| sections.join("\n\n"))
    }

    fn where_to_go(&self) -> Option<String> {
        // Containers that calls have named are left out, so that the prompt holds still.
        let is_declared =
            |host: &Host| host.policy.parent.is_none() || self.config.settings.hosts.contains_key(&host.name);
        let mut remotes = Vec::new();
        for host in self.hosts.offered().iter().filter(|host| host.name != LOCAL && is_declared(host)) {
            remotes.push(self.label(host));
        }
        let engines = include_str!("engines.md").trim_end();
        if remotes.is_empty() {
            return HAS_ENGINE.then(|| engines.into());
        }
        let section = include_str!("hosts.md").trim_end().replace("{default}", &self.default_host());
        let mut lines = vec![section.replace("{hosts}", &short_list(remotes))];
        lines.extend(self.hosts.describe_groups());
        lines.push(engines.into());
        Some(lines.join("\n"))
    }

    /// `prod-1 (read-only, ~/app)`
    fn label(&self, host: &Host) -> String {
        let mut facts = Vec::new();
        let level = self.gate.level_of(&host.policy);
        if level != Permit::default() {
            facts.push(describe(level));
        }
        facts.extend(host.policy.cwd.clone());
        if facts.is_empty() { host.name.clone() } else { format!("{} ({})", host.name, facts.join(", ")) }
    }

    /// Tells the user, once, of settings that do not do for `host` what they may expect.
    pub(super) fn warn_of_surprises(&self, host: &Host) {
        let name = &host.name;
        if name == LOCAL {
            if self.config.settings.hosts.get(LOCAL).is_some_and(|entry| entry.cwd.is_some()) {
                self.warn_once("[hosts.local] cwd has no effect; start myco there, or use -C DIR.".into());
            }
        } else if host.policy.permit.confinement.writes == Writes::Workspace && host.policy.cwd.is_none() {
            self.warn_once(format!(
                "{name}: workspace access runs no command until its [hosts] entry has a cwd."
            ));
        } else if !host.policy.is_configured && !self.has_checked_entries.swap(true, Ordering::Relaxed) {
            // One of them may have been meant for this host.
            for note in self.idle_entries() {
                self.warn_once(note);
            }
        }
    }

    /// Its setting, under the session's ceiling and the user's answer at its first use.
    /// The access that applies on a known host, for the footer. Asking about `local` reads no ssh config.
    pub fn level_on(&self, name: &str) -> Option<Permit> {
        if name == LOCAL {
            return Some(self.level_of(&self.hosts.local));
        }
        self.hosts.all().iter().find(|host| host.name == name).map(|host| self.level_of(host))
    }

    fn level_of(&self, host: &Host) -> Permit {
        let session = lock(&self.session).clone();
        let answer = session.and_then(|session| session.grants.first_use_level(&host.name));
        self.gate.level_of(&host.policy).under(answer.unwrap_or_default())
    }

    /// A note for each `[hosts]` key that covers no host.
    fn idle_entries(&self) -> Vec<String> {
        let hosts = self.hosts.all();
        let mut notes = Vec::new();
        for key in self.hosts.policies.patterns() {
            // A glob such as `docker/*` covers hosts that are not known until a call names them.
            let covers_nested = key.text.contains('/') && Pattern::is_glob(&key.text);
            if !covers_nested && !hosts.iter().any(|host| key.matches(&host.name)) {
                let key = &key.text;
                notes.push(format!(
                    "[hosts.\"{key}\"] matches no alias in ~/.ssh/config, so it has no effect."
                ));
            }
        }
        notes
    }

    fn describe_link(&self, link: &Link) -> String {
        let place = match link {
            Link::Local(_) => format!("this machine, in {}", self.config.site.cwd.display()),
            Link::Remote(connection) => connection.describe(),
        };
        let mut description = text::one_line(&text::plain(&place), 300);
        if !link.confines() {
            description += "; cannot confine commands";
        }
        description
    }
}

/// What the user may want to mend about a link that works.
fn remarks_on(link: &Link) -> Vec<String> {
    match link {
        Link::Local(_) => Vec::new(),
        Link::Remote(connection) => connection.remarks(),
    }
}
