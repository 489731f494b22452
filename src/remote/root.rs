//! What hosts such as `web/sudo` need beyond any other: a password, and the rules of the user's own home.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::Switchboard;
use super::controller::Host;
use super::directory::short_list;
use super::fan_out::at_once;
use super::link::Link;
use super::transport::{Password, wants_password};
use crate::access::Visit;
use crate::call::{Call, DeniedPath, Fate, PathPattern, Plan, Refusal, SUDO};

/// As many as sudo gives.
const MAX_TRIES: usize = 3;

impl Switchboard {
    /// Attaches `hosts` all at once. Those whose sudo wants a password share one question.
    pub(super) fn attach_all(&self, hosts: &[Arc<Host>], call: &Call) -> Vec<Result<Link>> {
        let attach = |host: &Arc<Host>| host.attach_showing(&call.cancel, &*call.progress);
        let mut links = at_once(hosts, attach);
        for _ in 0..MAX_TRIES {
            let is_locked =
                |index: &usize| links[*index].is_err() && lacking_password(&hosts[*index]).is_some();
            let locked: Vec<usize> = (0..hosts.len()).filter(is_locked).collect();
            if locked.is_empty() || !call.attended {
                break;
            }
            let locked_hosts: Vec<_> = locked.iter().map(|index| hosts[*index].clone()).collect();
            if !self.get_password(&locked_hosts, call) {
                for index in locked {
                    links[index] = Err(no_password_given(&hosts[index]).into());
                }
                break;
            }
            for (index, link) in locked.into_iter().zip(at_once(&locked_hosts, attach)) {
                links[index] = link;
            }
        }
        links
    }

    /// Gets the passwords for work that will attach the hosts of these names by itself.
    pub(super) fn unlock<'a>(&self, names: impl Iterator<Item = &'a String>, call: &Call) {
        let mut hosts: Vec<_> = names.filter_map(|name| self.hosts.find(Some(name)).ok()).collect();
        hosts.retain(|host| call.attended && runs_sudo(host) && !self.gate.level_of(&host.policy).off);
        // That work meets any failure again, and reports it.
        self.attach_all(&hosts, call);
    }

    /// As root, `~` is root's home. A rule about `~/.ssh` must go on guarding the user's own too.
    pub(super) fn apply_rules_to_users_home(&self, plan: &Plan, visit: &mut Visit, link: &Link, call: &Call) {
        let Link::Remote(connection) = link else { return };
        let Some(home) = &connection.login.users_home else { return };
        let roots_home = std::mem::replace(&mut visit.site.home, home.clone());
        self.gate.apply_rules(plan, visit, call);
        visit.site.home = roots_home;
        let mut denied = visit.denied.to_vec();
        denied.extend(visit.denied.iter().filter_map(|path| moved_to_home(path, home)));
        visit.denied = denied.into();
    }

    /// Returns false if the user gave none.
    fn get_password(&self, hosts: &[Arc<Host>], call: &Call) -> bool {
        let Ok(asker) = self.gate.questions.wait_for_turn(&call.cancel) else { return false };
        // The question that was open meanwhile may have been for the same hosts.
        let (names, passwords): (Vec<String>, Vec<Password>) =
            hosts.iter().filter_map(|host| Some((host.name.clone(), lacking_password(host)?))).unzip();
        if passwords.is_empty() {
            return true;
        }
        let opening = if passwords.iter().any(Password::was_wrong) { "That was not accepted. " } else { "" };
        let title = format!("{opening}Your sudo password, for {}:", short_list(names));
        let Some(typed) = asker.ask_for_secret(title, call) else { return false };
        for password in passwords {
            password.set(&typed);
        }
        true
    }
}

/// A note for the output of a command whose own `sudo` could not ask for a password.
pub fn advice_after(output: &str, host: &str) -> Option<String> {
    let is_complaint = |line: &str| line.starts_with("sudo") && wants_password(line);
    output.lines().any(is_complaint).then(|| {
        format!(
            "[A command cannot prompt. If the task needs root, leave `sudo` out and set `host` to {host}{SUDO}, where \
             the user is asked.]"
        )
    })
}

/// Whether the way to `host` leads through sudo.
pub fn runs_sudo(host: &Host) -> bool {
    host.route().is_some_and(|route| route.sudo_steps().next().is_some())
}

fn lacking_password(host: &Host) -> Option<Password> {
    host.route()?.sudo_steps().map(|sudo| &sudo.password).find(|password| password.is_lacking()).cloned()
}

fn no_password_given(host: &Host) -> Refusal {
    let message = format!(
        "{}: sudo needs a password, and the user gave none, so nothing was done. Never ask for it yourself",
        host.name
    );
    Refusal { fate: Fate::Declined, message }
}

/// `denied` with `home` for its `~`, if it has one.
fn moved_to_home(denied: &DeniedPath, home: &Path) -> Option<DeniedPath> {
    let moved = |pattern: &PathPattern| {
        let rest = Path::new(&pattern.base).strip_prefix("~").ok()?;
        Some(PathPattern { base: home.join(rest).to_string_lossy().into(), glob: pattern.glob.clone() })
    };
    let except = denied.except.iter().map(|pattern| moved(pattern).unwrap_or_else(|| pattern.clone()));
    Some(DeniedPath { pattern: moved(&denied.pattern)?, except: except.collect(), ..denied.clone() })
}
