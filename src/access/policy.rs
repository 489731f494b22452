//! What the `[hosts]` entries, by name or glob, come to for one host.

use std::collections::BTreeMap;
use std::sync::Arc;

use globset::{Glob, GlobSet};

use crate::call::{Access, Permit, Writes};
use crate::config::HostSettings;

/// A host's name, or a glob of names.
pub struct Pattern {
    pub text: String,
    glob: Option<GlobSet>,
}

pub struct Policies {
    entries: Vec<(Pattern, HostSettings)>,
    ceiling: Permit,
    /// An untrusted project's levels, which override nothing and only tighten.
    project_levels: Vec<(Pattern, Permit)>,
}

#[derive(Clone)]
pub struct Policy {
    /// With the ceiling of `--access` applied.
    pub permit: Permit,
    /// Whether any entry covers the host.
    pub is_configured: bool,
    /// Whether it is another host as root, and no setting allows that unasked.
    pub asks_before_root: bool,
    pub cwd: Option<String>,
    pub myco_path: Option<String>,
    /// The folders that its entry adds to a workspace.
    pub writable: Vec<String>,
    /// The host that this one is reached from, as `gpu` is for `gpu/docker/web`.
    pub parent: Option<Parent>,
    /// The other aliases of the same machine.
    pub other_names: Vec<String>,
}

#[derive(Clone)]
pub struct Parent {
    pub name: String,
    pub policy: Arc<Policy>,
}

impl Policy {
    /// Whoever controls a host controls those that are reached from it, so its level binds them too.
    pub fn reached_from(self, parent: Parent) -> Self {
        Self { permit: combine(self.permit, parent.policy.permit), parent: Some(parent), ..self }
    }

    /// Every name of the hosts in its [`Policy::lineage`].
    pub fn all_names<'a>(&'a self, name: &'a str) -> Vec<&'a str> {
        let mut names = Vec::new();
        for (name, policy) in self.lineage(name) {
            names.push(name);
            names.extend(policy.other_names.iter().map(String::as_str));
        }
        names
    }

    /// The host called `name`, whose policy this is, and then each host that it is reached through.
    pub fn lineage<'a>(&'a self, name: &'a str) -> impl Iterator<Item = (&'a str, &'a Policy)> {
        std::iter::successors(Some((name, self)), |(_, policy)| {
            policy.parent.as_ref().map(|parent| (parent.name.as_str(), &*parent.policy))
        })
    }
}

impl Pattern {
    /// Text that is no valid glob matches only itself.
    pub fn new(text: &str) -> Self {
        let glob = Self::is_glob(text).then(|| GlobSet::new([Glob::new(text).ok()?]).ok());
        Self { text: text.into(), glob: glob.flatten() }
    }

    pub fn is_glob(text: &str) -> bool {
        text.contains(['*', '?', '[', '{'])
    }

    pub fn matches(&self, name: &str) -> bool {
        self.text == name || self.glob.as_ref().is_some_and(|glob| glob.is_match(name))
    }

    /// As `web-1` is than `web-*`, and that than `*`.
    fn is_narrower_than(&self, other: &Self) -> bool {
        // A `?` that stands for the other's `*` covers less than it, not more.
        let widened = |pattern: &Self| pattern.text.replace('*', "**");
        other.matches(&widened(self)) && !self.matches(&widened(other))
    }
}

impl Policies {
    pub fn new(entries: &BTreeMap<String, HostSettings>, ceiling: Permit) -> Self {
        Self {
            entries: entries.iter().map(|(key, entry)| (Pattern::new(key), entry.clone())).collect(),
            ceiling,
            project_levels: Vec::new(),
        }
    }

    pub fn with_project_levels(self, levels: &[(String, Permit)]) -> Self {
        Self {
            project_levels: levels.iter().map(|(key, level)| (Pattern::new(key), *level)).collect(),
            ..self
        }
    }

    /// A second name for a machine is no way round the level of its first, unless an entry names it.
    pub fn of(&self, name: &str, synonyms: &[&str]) -> Policy {
        fn access(entry: &HostSettings) -> Option<&Access> {
            entry.access.as_ref()
        }
        let mut levels = self.narrowest(name, access);
        if levels.iter().all(|(pattern, _)| pattern.text != name) {
            let theirs = synonyms.iter().flat_map(|synonym| self.narrowest(synonym, access));
            levels.extend(theirs.filter(|(pattern, _)| !pattern.matches(name)));
        }
        let covers = |pattern: &Pattern| [name].iter().chain(synonyms).any(|name| pattern.matches(name));
        let of_project = self.project_levels.iter().filter(|(pattern, _)| covers(pattern));
        let mut ceiling = of_project.map(|(_, level)| *level).fold(self.ceiling, combine);
        ceiling.confinement.network &= self.allows_network(name, synonyms);
        Policy {
            permit: levels.into_iter().map(|(_, level)| *level).fold(ceiling, Permit::under),
            is_configured: self.patterns().any(|pattern| pattern.matches(name)),
            asks_before_root: false,
            cwd: self.setting(name, synonyms, |entry| entry.cwd.as_ref()).cloned(),
            myco_path: self.setting(name, synonyms, |entry| entry.myco_path.as_ref()).cloned(),
            writable: self
                .setting(name, synonyms, |entry| entry.writable.as_ref())
                .cloned()
                .unwrap_or_default(),
            parent: None,
            other_names: synonyms.iter().map(|name| name.to_string()).collect(),
        }
    }

    /// As with levels, the machine's other names bind it too, unless an entry names it exactly.
    fn allows_network(&self, name: &str, synonyms: &[&str]) -> bool {
        fn network(entry: &HostSettings) -> Option<&bool> {
            entry.network.as_ref()
        }
        let mut values = self.narrowest(name, network);
        if values.iter().all(|(pattern, _)| pattern.text != name) {
            let theirs = synonyms.iter().flat_map(|synonym| self.narrowest(synonym, network));
            values.extend(theirs.filter(|(pattern, _)| !pattern.matches(name)));
        }
        values.into_iter().all(|(_, is_allowed)| *is_allowed)
    }

    /// A setting that describes the machine, from the narrowest entry for its name or else for one of
    /// its other names. A key counts only for names with as many slashes, since the `cwd` of `web-*`
    /// says nothing about a container on `web-1`.
    pub fn setting<T>(
        &self,
        name: &str,
        synonyms: &[&str],
        setting: impl Fn(&HostSettings) -> Option<&T>,
    ) -> Option<&T> {
        let slashes = |text: &str| text.matches('/').count();
        [name].iter().chain(synonyms).find_map(|name| {
            let mut values = self.narrowest(name, &setting).into_iter();
            values.find(|(pattern, _)| slashes(&pattern.text) == slashes(name)).map(|(_, value)| value)
        })
    }

    pub fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        self.entries.iter().map(|(pattern, _)| pattern)
    }

    /// The values of one setting in the entries that cover `name`, less those that a narrower one overrides.
    fn narrowest<T>(&self, name: &str, setting: impl Fn(&HostSettings) -> Option<&T>) -> Vec<(&Pattern, &T)> {
        let covering = self.entries.iter().filter(|(pattern, _)| pattern.matches(name));
        let set: Vec<_> = covering.filter_map(|(pattern, entry)| Some((pattern, setting(entry)?))).collect();
        let is_overridden = |own: &Pattern| set.iter().any(|(other, _)| other.is_narrower_than(own));
        let kept: Vec<_> = set.iter().copied().filter(|(pattern, _)| !is_overridden(pattern)).collect();
        // Should odd globs override each other in a ring, all of them apply.
        if kept.is_empty() { set } else { kept }
    }
}

/// `full`, `read-only`, `workspace, ask`, `full, no network`.
pub fn describe(permit: Permit) -> String {
    if permit.off {
        return Access::Off.to_string();
    }
    let level = match permit.confinement.writes {
        Writes::Anywhere if permit.asks => Access::Ask,
        Writes::Anywhere => Access::Full,
        Writes::Workspace | Writes::WorkingDir => Access::Workspace,
        Writes::Nowhere => Access::ReadOnly,
    };
    let mut description = level.to_string();
    if permit.asks && level != Access::Ask {
        description += ", ask";
    }
    if !permit.confinement.network {
        description += ", no network";
    }
    description
}

/// Both at once: the tighter confinement, and asking if either asks.
pub fn combine(one: Permit, other: Permit) -> Permit {
    Permit {
        confinement: one.confinement.and(other.confinement),
        asks: one.asks || other.asks,
        off: one.off || other.off,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrower_entry_overrides_and_unrelated_ones_combine() {
        let entries = [
            ("*", Access::Ask),
            ("dev-*", Access::Full),
            ("prod-*", Access::ReadOnly),
            ("prod-canary", Access::Workspace),
            ("*-db", Access::Full),
            ("gpu-*", Access::Full),
            ("gpu-?", Access::Off),
            ("web[12]", Access::Workspace),
        ];
        let entry = |access| HostSettings { access: Some(access), ..HostSettings::default() };
        let entries = entries.map(|(key, access)| (key.to_owned(), entry(access))).into();
        let policies = Policies::new(&entries, Permit::default());
        let expected = [
            ("local", "ask"),
            ("dev-1", "full"),
            ("prod-1", "read-only"),
            ("prod-canary", "workspace"),
            ("prod-db", "read-only"),
            ("gpu-1", "off"),
            ("gpu-10", "full"),
            ("web2", "workspace"),
        ];
        assert_eq!(describe(policies.of("db", &["prod-canary", "prod-1"]).permit), "read-only, ask");
        assert_eq!(describe(policies.of("dev-1", &["short"]).permit), "full");
        for (name, level) in expected {
            assert_eq!(describe(policies.of(name, &[]).permit), level, "{name}");
        }
    }
}
