//! What the user has allowed by answering questions. It lasts as long as the session.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use super::policy::Policy;
use crate::base::lock;
use crate::call::Access;

#[derive(Default)]
pub struct Grants {
    first_uses: Mutex<HashMap<String, FirstUse>>,
    /// The hosts for which the user answered "always".
    always_allowed: Mutex<HashSet<String>>,
}

/// The answer to the question before a remote that no `[hosts]` entry covers.
#[derive(Clone, Copy)]
pub(super) enum FirstUse {
    Allowed(Access),
    /// A no holds only for its turn, since the user may change their mind.
    Declined {
        turn: u32,
    },
}

impl Grants {
    /// The level that the user gave `host` at its first use, if they allowed it.
    pub fn first_use_level(&self, host: &str) -> Option<Access> {
        match lock(&self.first_uses).get(host) {
            Some(FirstUse::Allowed(level)) => Some(*level),
            _ => None,
        }
    }

    /// The user has named `host` themselves, so its first use needs no question. Root still does.
    pub fn allow_named(&self, host: &str, policy: &Policy) {
        let mut first_uses = lock(&self.first_uses);
        for (name, _) in policy.lineage(host).filter(|(_, policy)| !policy.is_configured) {
            if !matches!(first_uses.get(name), Some(FirstUse::Allowed(_))) {
                first_uses.insert(name.into(), FirstUse::Allowed(Access::Full));
            }
        }
    }

    pub(super) fn is_first_use_answered(&self, host: &str, turn: u32) -> bool {
        match lock(&self.first_uses).get(host) {
            Some(FirstUse::Allowed(_)) => true,
            Some(FirstUse::Declined { turn: declined }) => *declined == turn,
            None => false,
        }
    }

    pub(super) fn answer_first_use(&self, hosts: &[&str], answer: FirstUse) {
        lock(&self.first_uses).extend(hosts.iter().map(|host| (host.to_string(), answer)));
    }

    pub(super) fn are_always_allowed(&self, hosts: &[&str]) -> bool {
        let allowed = lock(&self.always_allowed);
        hosts.iter().all(|host| allowed.contains(*host))
    }

    pub(super) fn allow_always(&self, hosts: &[&str]) {
        lock(&self.always_allowed).extend(hosts.iter().map(|host| host.to_string()));
    }
}
