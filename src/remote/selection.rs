//! Which hosts a list means: its names, globs and groups, less those that it leaves out with `!`.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::controller::Host;
use super::directory::{Directory, short_list};
use crate::access::policy::Pattern;
use crate::base::text;
use crate::call::{LOCAL, SUDO};

/// How deep groups may lie within groups.
const MAX_DEPTH: usize = 8;

impl Directory {
    /// Whether a `host` field may mean several hosts.
    pub fn is_selection(&self, host: &str) -> bool {
        host.contains(',') || host.starts_with('!') || Pattern::is_glob(host) || self.group_in(host).is_some()
    }

    /// The hosts of `web1,web2`, `web-*,!web-3` or a group, in order and each once.
    pub fn select(&self, selection: &str) -> Result<Vec<Arc<Host>>> {
        // A glob must not miss an alias that was added since the config was last read.
        self.refresh();
        self.expand(selection, &[])
    }

    /// A line for the prompt and for `/hosts`, where there are groups.
    pub fn describe_groups(&self) -> Option<String> {
        let groups = self.groups().iter().map(|(name, members)| format!("{name} ({})", members.join(",")));
        let groups: Vec<String> = groups.map(|group| text::one_line(&group, 200)).collect();
        (!groups.is_empty())
            .then(|| format!("Groups, usable as `host` and before `/sudo`: {}.", short_list(groups)))
    }

    /// `within` are the groups through which this list was reached.
    fn expand(&self, list: &str, within: &[&str]) -> Result<Vec<Arc<Host>>> {
        let mut hosts = Vec::new();
        let mut left_out = HashSet::new();
        for part in split_outside_braces(list).map(str::trim).filter(|part| !part.is_empty()) {
            match part.strip_prefix('!') {
                None => hosts.extend(self.named_by(part, within, false)?),
                Some(part) => {
                    // A slip of the pen here would run the call on the very host that was to be spared.
                    let spared =
                        self.named_by(part.trim(), within, true).context("cannot leave a host out")?;
                    left_out.extend(spared.iter().map(|host| host.name.clone()));
                }
            }
        }
        let shown = text::one_line(list, 80);
        if hosts.is_empty() && !left_out.is_empty() {
            bail!("`{shown}` only leaves hosts out. Name the others first, as in `*,{shown}`");
        }
        ensure!(!hosts.is_empty(), "`host` names no host. {}", self.choices());
        // A machine is left out under each of its names, along with what is reached through it.
        hosts.retain(|host| !host.policy.all_names(&host.name).iter().any(|name| left_out.contains(*name)));
        ensure!(!hosts.is_empty() || !within.is_empty(), "`{shown}` leaves out every host that it names");
        let mut names = HashSet::new();
        hosts.retain(|host| names.insert(host.name.clone()));
        Ok(hosts)
    }

    /// The hosts of one name, glob or group.
    fn named_by(&self, part: &str, within: &[&str], is_left_out: bool) -> Result<Vec<Arc<Host>>> {
        if let Some((group, members)) = self.group_in(part) {
            ensure!(
                self.known(group).is_none(),
                "`{group}` is both a host and a group. The user must rename the group in config.toml"
            );
            ensure!(!within.contains(&group), "the group `{group}` contains itself");
            ensure!(within.len() < MAX_DEPTH, "groups nest at most {MAX_DEPTH} deep");
            ensure!(!members.is_empty(), "the group `{group}` is empty");
            let hosts = self.expand(&members.join(","), &[within, &[group]].concat());
            let hosts = hosts.with_context(|| format!("in the group `{group}`"))?;
            if part == group {
                return Ok(hosts);
            }
            return hosts.iter().map(|host| self.find(Some(&format!("{}{SUDO}", host.name)))).collect();
        }
        if Pattern::is_glob(part) {
            return self.matching(part, if is_left_out { self.all() } else { self.offered() });
        }
        Ok(vec![self.find(Some(part))?])
    }

    /// The name and the members of the group in `web` or `web/sudo`.
    fn group_in(&self, part: &str) -> Option<(&str, &[String])> {
        let (name, members) = self.groups().get_key_value(part.strip_suffix(SUDO).unwrap_or(part))?;
        Some((name, members))
    }

    /// A glob takes in only ssh's hosts.
    fn matching(&self, glob: &str, mut hosts: Vec<Arc<Host>>) -> Result<Vec<Arc<Host>>> {
        let pattern = Pattern::new(glob);
        hosts
            .retain(|host| host.name != LOCAL && host.policy.parent.is_none() && pattern.matches(&host.name));
        let shown = text::one_line(glob, 80);
        if hosts.is_empty() && glob.contains('/') {
            let advice = match glob.ends_with(SUDO) {
                true => "Name each, as in `a/sudo,b/sudo`, or a group, as in `GROUP/sudo`",
                false => "Name each; `docker/` and the like list them",
            };
            bail!("no host matches `{shown}`: a glob selects only ssh aliases. {advice}");
        }
        ensure!(!hosts.is_empty(), "no host matches `{shown}`. {}", self.choices());
        Ok(hosts)
    }
}

/// A comma in `web-{1,2}` belongs to the glob.
fn split_outside_braces(selection: &str) -> impl Iterator<Item = &str> {
    let mut is_in_braces = false;
    selection.split(move |character| {
        match character {
            '{' => is_in_braces = true,
            '}' => is_in_braces = false,
            _ => {}
        }
        character == ',' && !is_in_braces
    })
}
