//! Keeps a host's level from being passed by accident: through a second alias for the same machine, or by a
//! local command that runs `ssh` itself.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::Switchboard;
use super::controller::Host;
use super::fan_out::few_at_once;
use super::transport::{Ssh, Transport};
use crate::access::policy::{Policy, combine};
use crate::access::{Case, Visit};
use crate::base::child::Child;
use crate::base::lock;
use crate::call::{Call, LOCAL, Origin, Permit, Plan, Refusal, Subject, without_sudo};

/// `ssh -G` connects to nothing, but a config may have it look a name up or run a command.
const QUERY_TIME: Duration = Duration::from_secs(5);
/// A line without any of these is not worth parsing.
const LOGIN_PROGRAMS: [&str; 5] = ["ssh", "scp", "rsync", "sftp", "mosh"];

/// Where each alias leads, as far as it has been asked. `None` where ssh would not say.
#[derive(Default)]
pub struct Destinations(Mutex<HashMap<String, Option<Destination>>>);

#[derive(Clone, PartialEq)]
struct Destination {
    hostname: String,
    /// The port, the user and the proxy.
    way_in: Vec<String>,
}

/// The ssh aliases that have the same level and the same rule of their own. A fleet has few such kinds,
/// so comparing a host with them is far cheaper than comparing it with every other.
pub struct AliasKind {
    permit: Permit,
    rule: Option<String>,
    aliases: Vec<Arc<Host>>,
}

impl Switchboard {
    fn alias_kinds(&self) -> Vec<AliasKind> {
        let mut kinds: Vec<AliasKind> = Vec::new();
        for alias in self.ssh_aliases(|_| true) {
            let permit = alias.policy.permit;
            let rule = self.gate.rules.own_restriction(&[&alias.name]);
            match kinds.iter_mut().find(|kind| kind.permit == permit && kind.rule == rule) {
                Some(kind) => kind.aliases.push(alias),
                None => kinds.push(AliasKind { permit, rule, aliases: vec![alias] }),
            }
        }
        kinds
    }

    /// The policy of `host`, bound by the levels and rules of the other aliases that lead to the same place.
    /// `kinds` is filled in if it is needed, and can then serve for further hosts.
    pub(super) fn policy_with_twins(&self, host: &Host, kinds: &OnceCell<Vec<AliasKind>>) -> Arc<Policy> {
        let Some(ssh) = first_ssh(host) else { return host.policy.clone() };
        // A level under the alias's own name is no accident.
        let has_own_level =
            self.config.settings.hosts.get(&ssh.alias).is_some_and(|entry| entry.access.is_some());
        let rules = &self.gate.rules;
        let own_rule = rules.own_restriction(&host.policy.all_names(&host.name));
        let is_tighter = |kind: &&AliasKind| {
            let tightens = !has_own_level && combine(host.policy.permit, kind.permit) != host.policy.permit;
            tightens || kind.rule.is_some() && kind.rule != own_rule
        };
        let tighter = kinds.get_or_init(|| self.alias_kinds()).iter().filter(is_tighter);
        let tighter: Vec<_> =
            tighter.flat_map(|kind| &kind.aliases).filter(|other| other.name != ssh.alias).cloned().collect();
        if tighter.is_empty() {
            return host.policy.clone();
        }
        let Some(own) = self.destination(ssh) else { return host.policy.clone() };
        let mut policy = Policy::clone(&host.policy);
        for twin in self.leading_to(tighter, |destination| *destination == own) {
            self.warn_once(format!(
                "{} leads to the same machine as {1}, so the limits of {1} bind it too.",
                ssh.alias, twin.name
            ));
            policy.other_names.push(twin.name.clone());
            if !has_own_level {
                policy.permit = combine(policy.permit, twin.policy.permit);
            }
        }
        Arc::new(policy)
    }

    /// `hosts` without the second names of a machine, so that a command runs there once. Names count as one if
    /// they share a `Host` line and a `HostName`, and ssh gives them the same port, user and proxy too.
    pub(super) fn once_for_each_machine(&self, hosts: Vec<Arc<Host>>, call: &Call) -> Vec<Arc<Host>> {
        if hosts.iter().all(|host| host.policy.lineage(&host.name).all(|(_, it)| it.other_names.is_empty())) {
            return hosts;
        }
        let selected: HashMap<&str, &Arc<Host>> =
            hosts.iter().map(|host| (host.name.as_str(), host)).collect();
        let twins = few_at_once(&hosts, |host| self.twins_among(host, &selected));
        let mut dropped = HashSet::new();
        for (host, twins) in hosts.iter().zip(twins) {
            if twins.is_empty() || dropped.contains(&host.name) {
                continue;
            }
            let remark = format!("[This is also {}, so the call ran here once.]", twins.join(", "));
            self.session(call).remark_on(&host.name, remark);
            dropped.extend(twins);
        }
        hosts.iter().filter(|host| !dropped.contains(&host.name)).cloned().collect()
    }

    /// The other names of `host` that are in `selected`. For `web/sudo` those may be `w/sudo`.
    fn twins_among(&self, host: &Host, selected: &HashMap<&str, &Arc<Host>>) -> Vec<String> {
        let (Some(ssh), Some((_, machine))) = (first_ssh(host), host.policy.lineage(&host.name).last())
        else {
            return Vec::new();
        };
        // A name that is off would be refused, and must not take the place of one that is not.
        if host.policy.permit.off {
            return Vec::new();
        }
        let rest = host.name.strip_prefix(&ssh.alias).unwrap_or_default();
        let mut names: Vec<String> =
            machine.other_names.iter().map(|alias| format!("{alias}{rest}")).collect();
        names.retain(|name| {
            let theirs = selected.get(name.as_str()).and_then(|twin| self.destination(first_ssh(twin)?));
            theirs.is_some() && theirs == self.destination(ssh)
        });
        names
    }

    /// Refuses a local command of the model's that would log in to a restricted host by itself.
    pub(super) fn refuse_own_logins(&self, plan: &Plan, visit: &mut Visit, call: &Call) {
        let (Subject::Command { line, stdin, .. }, Ok(permit)) = (&visit.target.subject, &visit.permit)
        else {
            return;
        };
        let may_log_in = |text: &String| LOGIN_PROGRAMS.iter().any(|program| text.contains(program));
        if plan.origin != Origin::Model
            || without_sudo(&visit.host) != LOCAL
            || ![line].into_iter().chain(stdin).any(may_log_in)
        {
            return;
        }
        let mut machines = Case::new(plan, visit, call).machines();
        machines.sort();
        machines.dedup();
        let grants = &self.session(call).grants;
        for host in machines.iter().flat_map(|machine| self.aliases_of(machine)) {
            let name = &host.name;
            let policy = self.policy_with_twins(&host, &OnceCell::new());
            let Some(limit) = self.gate.passed_by(*permit, name, &policy, grants, call) else { continue };
            let way = match self.gate.level_of(&policy).off {
                true => "Leave that host alone".to_owned(),
                false => {
                    format!("Call the tool with \"host\": \"{name}\" instead, or `copy_file` to move files")
                }
            };
            visit.permit = Err(Refusal::new(format!(
                "nothing was run: this command logs in to {name} by itself, and would so pass by {limit}. {way}"
            )));
            return;
        }
    }

    /// The alias that `machine` is, or else those whose `HostName` it is.
    fn aliases_of(&self, machine: &str) -> Vec<Arc<Host>> {
        self.hosts.refresh();
        let named = self.ssh_aliases(|host| host.name == machine);
        // A variable or a pattern names no machine that could be looked up.
        let is_plain = machine.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
        if !named.is_empty() || !is_plain {
            return named;
        }
        let is_limited = |host: &Host| {
            host.policy.permit != Default::default()
                || self.gate.rules.own_restriction(&[&host.name]).is_some()
        };
        self.leading_to(self.ssh_aliases(is_limited), |it| it.hostname.eq_ignore_ascii_case(machine))
    }

    fn ssh_aliases(&self, is_wanted: impl Fn(&Host) -> bool) -> Vec<Arc<Host>> {
        let mut hosts = self.hosts.all();
        hosts.retain(|host| host.policy.parent.is_none() && first_ssh(host).is_some() && is_wanted(host));
        hosts
    }

    fn leading_to(&self, hosts: Vec<Arc<Host>>, is_wanted: impl Fn(&Destination) -> bool) -> Vec<Arc<Host>> {
        let is_unknown = |ssh: &&Ssh| !lock(&self.destinations.0).contains_key(&ssh.alias);
        let unknown: Vec<&Ssh> = hosts.iter().filter_map(|host| first_ssh(host)).filter(is_unknown).collect();
        few_at_once(&unknown, |ssh| self.destination(ssh));
        let leads_there = |host: &Arc<Host>| {
            first_ssh(host).and_then(|ssh| self.destination(ssh)).is_some_and(|it| is_wanted(&it))
        };
        hosts.into_iter().filter(leads_there).collect()
    }

    fn destination(&self, ssh: &Ssh) -> Option<Destination> {
        if let Some(known) = lock(&self.destinations.0).get(&ssh.alias) {
            return known.clone();
        }
        let destination = self.ask_ssh(ssh);
        lock(&self.destinations.0).insert(ssh.alias.clone(), destination.clone());
        destination
    }

    fn ask_ssh(&self, ssh: &Ssh) -> Option<Destination> {
        let query = ssh.query();
        let mut command = self.config.site.command(&query[0]);
        command.args(&query[1..]).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = Child::spawn(&mut command).ok()?;
        let mut output = child.process.stdout.take()?;
        // The settings are a few kilobytes, which the pipe holds.
        child.wait(QUERY_TIME).filter(|status| status.success())?;
        drop(child);
        let mut settings = String::new();
        output.read_to_string(&mut settings).ok()?;
        let value_of =
            |option: &str| settings.lines().find_map(|line| line.strip_prefix(option)?.strip_prefix(' '));
        let way_in =
            ["port", "user", "proxycommand", "proxyjump"].map(|option| value_of(option).unwrap_or_default());
        // `%n` stands for the alias, so the same proxy command then leads to different places.
        let way_in = way_in.map(|value| value.replace("%n", &ssh.alias)).into();
        Some(Destination { hostname: value_of("hostname")?.to_lowercase(), way_in })
    }
}

/// The ssh alias that the way to `host` begins with.
fn first_ssh(host: &Host) -> Option<&Ssh> {
    match &host.route()?.hops.first()?.transport {
        Transport::Ssh(ssh) => Some(ssh),
        _ => None,
    }
}
