//! Every host there is, and the way to each.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::controller::Host;
use super::nesting::{self, Step};
use super::route::{Hop, Origin, Route};
use super::small_hosts::SmallHosts;
use super::ssh_config::SshConfig;
use super::transport::{Ssh, Sudo, Transport};
use crate::access::policy::{Parent, Pattern, Policies, Policy};
use crate::base::{lock, text};
use crate::call::{LOCAL, Permit, SUDO};
use crate::config::Config;
use crate::event::Events;
use crate::host::HostWorker;
use crate::host::protocol::Configure;
use crate::host::tools::INIT_VARIABLE;

/// The most of a list of hosts that goes into a prompt or an error.
const MAX_LIST_BYTES: usize = 1000;
/// How many transports a route may have.
const MAX_DEPTH: usize = 8;

pub struct Directory {
    pub local: Arc<Host>,
    /// The local host's.
    pub worker: Arc<HostWorker>,
    pub policies: Policies,
    config: Arc<Config>,
    origin: Arc<Origin>,
    /// The ssh config is read when a remote is first needed.
    first_read: Once,
    remotes: Mutex<Remotes>,
}

/// The hosts that the configs declare, in their order, and those that calls have named since.
#[derive(Default)]
struct Remotes {
    in_order: Vec<Arc<Host>>,
    by_name: HashMap<String, Arc<Host>>,
}

impl Directory {
    pub fn new(config: Arc<Config>, events: Events, mut ceiling: Permit) -> Self {
        ceiling.confinement.network &= config.settings.network;
        let policies =
            Policies::new(&config.settings.hosts, ceiling).with_project_levels(&config.guards.project_levels);
        // Whoever wrote this believes that the group's hosts are bound.
        for name in config.settings.groups.keys().filter(|name| config.settings.hosts.contains_key(*name)) {
            events.warn(format!(
                "[hosts.\"{name}\"] applies to no member of the group `{name}`. Write it under their names, or a glob."
            ));
        }
        let site = config.site.clone();
        let mut workers_site = site.clone();
        if let Some(init) = init_of(&policies, LOCAL, &[]) {
            workers_site.env.set(INIT_VARIABLE, init);
        }
        let worker = Arc::new(HostWorker::new(&workers_site, config.settings.lsp.clone()));
        Self {
            local: Arc::new(Host::local(policies.of(LOCAL, &[]), worker.clone())),
            worker,
            policies,
            origin: Arc::new(Origin { small_hosts: SmallHosts::new(&site), site, events }),
            config,
            first_read: Once::new(),
            remotes: Mutex::default(),
        }
    }

    /// The local host and then every known remote, those that are off too.
    pub fn all(&self) -> Vec<Arc<Host>> {
        self.first_read.call_once(|| drop(self.read_configs()));
        let mut hosts = vec![self.local.clone()];
        hosts.extend(lock(&self.remotes).in_order.iter().cloned());
        hosts
    }

    /// The hosts that are not off.
    pub fn offered(&self) -> Vec<Arc<Host>> {
        self.all().into_iter().filter(|host| !host.policy.permit.off).collect()
    }

    /// Takes in aliases that are new in the ssh config, and says what in it could not be read.
    pub fn refresh(&self) -> Vec<String> {
        let problems = self.read_configs();
        self.first_read.call_once(|| ());
        problems
    }

    /// `None` is the local host.
    pub fn find(&self, name: Option<&str>) -> Result<Arc<Host>> {
        let name = name.unwrap_or(LOCAL);
        if let Some(host) = self.known(name) {
            return Ok(host);
        }
        if self.is_selection(name) {
            bail!("this call can go to only one host. Make it once for each");
        }
        self.refresh();
        match self.reach(name) {
            Ok(Some(host)) => Ok(host),
            Ok(None) => bail!("there is no host `{}`. {}", text::one_line(name, 80), self.choices()),
            Err(error) => Err(error.context(format!("there is no host `{}`", text::one_line(name, 80)))),
        }
    }

    /// Puts `host` in the place of its namesake, whose link ends once no call is using it.
    pub fn replace(&self, host: &Arc<Host>) {
        let mut remotes = lock(&self.remotes);
        if remotes.by_name.insert(host.name.clone(), host.clone()).is_some_and(|old| Arc::ptr_eq(&old, host))
        {
            return;
        }
        // Root works in the same directory, and is made anew when it is next named.
        let as_root = format!("{}{SUDO}", host.name);
        remotes.by_name.remove(&as_root);
        remotes.in_order.retain(|known| known.name != as_root);
        for known in remotes.in_order.iter_mut().filter(|known| known.name == host.name) {
            *known = host.clone();
        }
    }

    pub fn groups(&self) -> &BTreeMap<String, Vec<String>> {
        &self.config.settings.groups
    }

    pub(super) fn choices(&self) -> String {
        let names = self.offered().into_iter().map(|host| host.name.clone()).collect();
        let mut choices = format!("The hosts are: {}. ", short_list(names));
        if !self.groups().is_empty() {
            choices += &format!("The groups are: {}. ", short_list(self.groups().keys().cloned().collect()));
        }
        choices + "Remotes are the aliases in ~/.ssh/config"
    }

    pub(super) fn known(&self, name: &str) -> Option<Arc<Host>> {
        if name == LOCAL {
            return Some(self.local.clone());
        }
        lock(&self.remotes).by_name.get(name).cloned()
    }

    /// Keeps the host that is known by that name already, with its link.
    fn add(&self, host: Host) -> Arc<Host> {
        let mut remotes = lock(&self.remotes);
        if let Some(known) = remotes.by_name.get(&host.name) {
            return known.clone();
        }
        let host = Arc::new(host);
        remotes.by_name.insert(host.name.clone(), host.clone());
        remotes.in_order.push(host.clone());
        host
    }

    fn read_configs(&self) -> Vec<String> {
        let ssh = SshConfig::read(&self.config.site);
        let named: Vec<&String> =
            self.config.settings.hosts.keys().filter(|key| !Pattern::is_glob(key)).collect();
        // ssh knows these by a pattern such as `node*`, which gives myco no names.
        let by_pattern =
            named.iter().copied().filter(|name| !name.contains('/') && ssh.has_pattern_for(name));
        for alias in ssh.aliases.iter().chain(by_pattern) {
            if self.known(alias).is_none() && self.command_of(alias).is_none() {
                self.add(self.ssh_host(alias, &ssh));
            }
        }
        let mut problems = ssh.problems;
        for name in named {
            if let Err(error) = self.reach(name) {
                problems.push(format!("[hosts.\"{name}\"] names no host: {error:#}"));
            }
        }
        problems
    }

    /// The host of a name such as `gpu/docker/web`, made along with each that it is reached through.
    fn reach(&self, name: &str) -> Result<Option<Arc<Host>>> {
        if let Some(host) = self.known(name) {
            return Ok(Some(host));
        }
        let start = name.rmatch_indices('/').find_map(|(slash, _)| {
            let host = self.known(&name[..slash])?;
            // The parts of a longer name may belong together, as in `k8s/NAMESPACE/POD/CONTAINER`.
            host.policy.parent.is_none().then(|| (host, &name[slash + 1..]))
        });
        let (mut host, rest) = start.unwrap_or_else(|| (self.local.clone(), name));
        let parts: Vec<&str> = rest.split('/').collect();
        let mut parts = parts.as_slice();
        while !parts.is_empty() {
            let prefix = prefix_of(&host);
            let command =
                self.command_of(&format!("{prefix}{}", parts[0])).or_else(|| self.command_of(parts[0]));
            let Some((step, used)) = nesting::next_step(parts, command)? else { return Ok(None) };
            host = match step {
                Step::Enter(transport) => {
                    let name = prefix + &parts[..used].join("/");
                    let (policy, route) = self.beyond(&host, name, Some(transport))?;
                    self.add(Host::remote(policy, route))
                }
                Step::BecomeRoot => {
                    ensure!(name.starts_with(&host.name), "say where: `{LOCAL}{SUDO}`, or `HOST{SUDO}`");
                    self.add(self.as_root(&host)?)
                }
                // It never has a link, so there is nothing to keep.
                Step::List(engine) => {
                    let (policy, route) = self.beyond(&host, format!("{prefix}{}/", engine.name()), None)?;
                    Arc::new(Host::remote(policy, Route { lists: Some(engine), ..route }))
                }
            };
            parts = &parts[used..];
        }
        Ok(Some(host))
    }

    fn command_of(&self, key: &str) -> Option<&[String]> {
        self.config.settings.hosts.get(key)?.command.as_deref()
    }

    fn ssh_host(&self, alias: &str, config: &SshConfig) -> Host {
        let synonyms = config.synonyms(alias);
        let forward_agent = self.policies.setting(alias, &synonyms, |entry| entry.forward_agent.as_ref());
        let ssh = Ssh {
            alias: alias.into(),
            config_file: config.file_to_name.clone(),
            may_skip_any_command: self.config.settings.hosts.contains_key(alias),
            may_forward_agent: forward_agent == Some(&true),
            newer_overrides: Vec::new(),
        };
        let policy = self.policies.of(alias, &synonyms);
        let mut route = self.route(alias.into(), &policy);
        let has_login_env = self.login_env_setting(alias, &synonyms).unwrap_or(true);
        route.hops.push(Hop { transport: Transport::Ssh(ssh), parent: String::new(), has_login_env });
        route.may_upload = self.upload_setting(alias, &synonyms).unwrap_or(true);
        Host::remote(policy, route)
    }

    /// The policy and route of the host that `transport` leads to from `parent`.
    fn beyond(&self, parent: &Host, name: String, transport: Option<Transport>) -> Result<(Policy, Route)> {
        let policy = self.policies.of(&name, &[]);
        let policy = policy.reached_from(Parent { name: parent.name.clone(), policy: parent.policy.clone() });
        let mut route = self.route(name, &policy);
        let parent_may_upload = match parent.route() {
            Some(way_there) => {
                route.hops = way_there.hops.clone();
                way_there.may_upload
            }
            None => self.upload_setting(LOCAL, &[]).unwrap_or(true),
        };
        route.may_upload = self.upload_setting(&route.name, &[]).unwrap_or(parent_may_upload);
        // A step in an allocation has the user's home and modules, as the machine that it starts from has.
        if route.init.is_none() && matches!(transport, Some(Transport::Allocation { .. })) {
            route.init = init_of(&self.policies, &parent.name, &synonyms_of(&parent.policy));
        }
        if let Some(transport) = transport {
            // A login would replace the PATH that a container's image has set.
            let is_usual = matches!(transport, Transport::Sudo(_))
                && self.login_env_setting(&parent.name, &synonyms_of(&parent.policy)) != Some(false);
            let has_login_env = self.login_env_setting(&route.name, &[]).unwrap_or(is_usual);
            route.hops.push(Hop { transport, parent: prefix_of(parent), has_login_env });
        }
        ensure!(route.hops.len() <= MAX_DEPTH, "hosts nest at most {MAX_DEPTH} deep");
        Ok((policy, route))
    }

    /// `parent` as root, in the same working directory.
    fn as_root(&self, parent: &Host) -> Result<Host> {
        let mut sudo = Sudo {
            cwd: parent.policy.cwd.clone(),
            myco_path: parent.policy.myco_path.clone(),
            ..Sudo::default()
        };
        if parent.name == LOCAL {
            sudo.cwd = Some(self.config.site.cwd.to_string_lossy().into());
            sudo.myco_path = std::env::current_exe().ok().map(|path| path.to_string_lossy().into());
        }
        let cwd = sudo.cwd.clone();
        let name = format!("{}{SUDO}", parent.name);
        let (mut policy, mut route) = self.beyond(parent, name, Some(Transport::Sudo(sudo)))?;
        if parent.name == LOCAL {
            // sudo is always started from a shell, so that it is asked in one way on every host.
            route.hops[0].parent = format!("{LOCAL}/");
            let transport = Transport::Command(Vec::new());
            route.hops.insert(0, Hop { transport, parent: String::new(), has_login_env: false });
        }
        // Where the user wrote `~` for their own host, they did not mean root's home.
        let inherited = self.config.settings.writable.iter().chain(&parent.policy.writable);
        route.settings.writable =
            inherited.filter(|dir| !dir.starts_with('~')).chain(&policy.writable).cloned().collect();

        let setting = |name, synonyms| self.policies.setting(name, synonyms, |entry| entry.sudo.as_ref());
        let synonyms = synonyms_of(&parent.policy);
        policy.asks_before_root =
            setting(&route.name, &[]).or(setting(&parent.name, &synonyms)) != Some(&true);
        // The question about root takes the place of the one before a first use.
        policy.is_configured = true;
        policy.cwd = policy.cwd.or(cwd);
        Ok(Host::remote(policy, route))
    }

    fn login_env_setting(&self, name: &str, synonyms: &[&str]) -> Option<bool> {
        self.policies.setting(name, synonyms, |entry| entry.login_env.as_ref()).copied()
    }

    fn upload_setting(&self, name: &str, synonyms: &[&str]) -> Option<bool> {
        self.policies.setting(name, synonyms, |entry| entry.upload.as_ref()).copied()
    }

    /// A route with no transports yet.
    fn route(&self, name: String, policy: &Policy) -> Route {
        let settings = &self.config.settings;
        // Zero turns either off.
        let time = |seconds| Duration::try_from_secs_f64(seconds).ok().filter(|time| !time.is_zero());
        let beat = time(settings.limits.heartbeat_secs).map(|beat| beat.as_millis().clamp(10, 3_600_000));
        Route {
            init: init_of(&self.policies, &name, &synonyms_of(policy)),
            name,
            hops: Vec::new(),
            lists: None,
            myco_path: policy.myco_path.clone(),
            may_upload: true,
            timeout: time(settings.attach_timeout_secs),
            settings: Configure {
                cwd: policy.cwd.clone(),
                heartbeat_ms: beat.unwrap_or(0) as u64,
                lsp: settings.lsp.clone(),
                unmasked: !settings.mask_secrets,
                writable: [settings.writable.as_slice(), &policy.writable].concat(),
            },
            origin: self.origin.clone(),
        }
    }
}

/// What the names of the hosts that are reached from `host` begin with.
fn prefix_of(host: &Host) -> String {
    if host.name == LOCAL { String::new() } else { format!("{}/", host.name) }
}

fn synonyms_of(policy: &Policy) -> Vec<&str> {
    policy.other_names.iter().map(String::as_str).collect()
}

fn init_of(policies: &Policies, name: &str, synonyms: &[&str]) -> Option<String> {
    let lines = policies.setting(name, synonyms, |entry| entry.init.as_ref())?;
    // A shell would take the CR of a Windows line end for a part of the last word.
    Some(lines.replace("\r\n", "\n")).filter(|lines| !lines.trim().is_empty())
}

/// `a, b, c`, or the first of many and how many more.
pub fn short_list(items: Vec<String>) -> String {
    let mut bytes = 0;
    for (count, item) in items.iter().enumerate() {
        bytes += item.len() + ", ".len();
        if bytes > MAX_LIST_BYTES {
            return format!(
                "{} and {} more (`myco hosts list`)",
                items[..count].join(", "),
                items.len() - count
            );
        }
    }
    items.join(", ")
}
