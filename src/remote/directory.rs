//! Every host there is, and which of them a name, a list or a glob means.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::LOCAL;
use super::connection::Route;
use super::controller::Host;
use super::ssh_config::SshConfig;
use crate::access::policy::{Pattern, Policies};
use crate::base::{lock, text};
use crate::call::Permit;
use crate::config::Config;
use crate::host::HostWorker;
use crate::host::protocol::Configure;

/// The most of a list of hosts that goes into a prompt or an error.
const MAX_LIST_BYTES: usize = 1000;

pub struct Directory {
    pub local: Arc<Host>,
    pub policies: Policies,
    config: Arc<Config>,
    /// Read on first use.
    remotes: Mutex<Option<Vec<Arc<Host>>>>,
}

impl Directory {
    pub fn new(config: Arc<Config>, ceiling: Permit, worker: Arc<HostWorker>) -> Self {
        let policies = Policies::new(&config.settings.hosts, ceiling);
        let local = Arc::new(Host::local(policies.of(LOCAL, &[]), worker));
        Self { local, policies, config, remotes: Mutex::default() }
    }

    /// The local host, then the remotes in the order of the ssh config, those that are off too.
    pub fn all(&self) -> Vec<Arc<Host>> {
        if lock(&self.remotes).is_none() {
            self.refresh();
        }
        [&self.local].into_iter().chain(lock(&self.remotes).iter().flatten()).cloned().collect()
    }

    /// The hosts that are not off.
    pub fn offered(&self) -> Vec<Arc<Host>> {
        self.all().into_iter().filter(|host| !host.policy.permit.off).collect()
    }

    /// Takes in aliases that are new in the ssh config, and says what in it could not be read.
    pub fn refresh(&self) -> Vec<String> {
        let ssh = SshConfig::read(&self.config.site.home);
        let mut remotes = lock(&self.remotes);
        let remotes = remotes.get_or_insert_default();
        let known: std::collections::HashSet<_> = remotes.iter().map(|host| host.name.clone()).collect();
        let new = ssh.aliases.iter().filter(|alias| !known.contains(*alias));
        remotes.extend(new.map(|alias| Arc::new(self.remote(alias, &ssh))));
        ssh.problems
    }

    /// `None` is the local host.
    pub fn find(&self, name: Option<&str>) -> Result<Arc<Host>> {
        let Some(name) = name.filter(|name| *name != LOCAL) else { return Ok(self.local.clone()) };
        let look = || self.all().into_iter().find(|host| host.name == name);
        let found = look().or_else(|| {
            self.refresh();
            look()
        });
        match found {
            Some(host) => Ok(host),
            None if is_selection(name) => {
                bail!("only a bash `exec` can run on several hosts. Call this once for each host")
            }
            None => bail!("there is no host `{}`. {}", text::one_line(name, 80), self.choices()),
        }
    }

    /// The hosts of `web1,web2` or `web-*`. A glob takes in neither `local` nor hosts that are off.
    pub fn select(&self, selection: &str) -> Result<Vec<Arc<Host>>> {
        // A glob must not miss an alias that was added since the config was last read.
        self.refresh();
        let mut hosts: Vec<Arc<Host>> = Vec::new();
        for part in split_outside_braces(selection).map(str::trim).filter(|part| !part.is_empty()) {
            let matched = if Pattern::is_glob(part) {
                let pattern = Pattern::new(part);
                let remotes = self.offered().into_iter().filter(|host| host.name != LOCAL);
                remotes.filter(|host| pattern.matches(&host.name)).collect()
            } else {
                vec![self.find(Some(part))?]
            };
            ensure!(
                !matched.is_empty(),
                "no host matches `{}`. {}",
                text::one_line(part, 80),
                self.choices()
            );
            for host in matched {
                if !hosts.iter().any(|known| Arc::ptr_eq(known, &host)) {
                    hosts.push(host);
                }
            }
        }
        ensure!(!hosts.is_empty(), "`host` names no host. {}", self.choices());
        Ok(hosts)
    }

    fn choices(&self) -> String {
        let names = self.offered().into_iter().map(|host| host.name.clone()).collect();
        format!("The hosts are: {}. Remotes are the aliases in ~/.ssh/config", short_list(names))
    }

    fn remote(&self, alias: &str, ssh: &SshConfig) -> Host {
        let (policy, settings) = (self.policies.of(alias, &ssh.synonyms(alias)), &self.config.settings);
        let time = |seconds| Duration::try_from_secs_f64(seconds).ok().filter(|time| !time.is_zero());
        let beat = time(settings.limits.heartbeat_secs).map(|beat| beat.as_millis().clamp(10, 3_600_000));
        let route = Route {
            alias: alias.into(),
            myco_path: policy.myco_path.clone(),
            timeout: time(settings.attach_timeout_secs),
            settings: Configure {
                cwd: policy.cwd.clone(),
                heartbeat_ms: beat.unwrap_or(0) as u64,
                lsp: settings.lsp.clone(),
                unmasked: !settings.mask_secrets,
            },
        };
        Host::remote(policy, route, ssh.remote_command(alias).map(Into::into))
    }
}

/// Whether a `host` field may mean several hosts.
pub fn is_selection(host: &str) -> bool {
    host.contains(',') || Pattern::is_glob(host)
}

/// `a, b, c`, or the first of many and how many more.
pub fn short_list(mut items: Vec<String>) -> String {
    let mut bytes = 0;
    let fitting = items.iter().take_while(|item| {
        bytes += item.len() + 2;
        bytes <= MAX_LIST_BYTES
    });
    match items.split_off(fitting.count()).len() {
        0 => items.join(", "),
        more => format!("{} and {more} more (`myco hosts list`)", items.join(", ")),
    }
}

fn split_outside_braces(selection: &str) -> impl Iterator<Item = &str> {
    let mut in_braces = false;
    selection.split(move |character| {
        in_braces = character == '{' || (in_braces && character != '}');
        character == ',' && !in_braces
    })
}
