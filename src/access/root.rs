//! The question before myco acts as root.

use std::collections::HashSet;

use anyhow::Result;

use super::grants::FirstUse;
use super::{Gate, Grants, Visit};
use crate::call::{Access, Call, Fate, Refusal, without_sudo};
use crate::event::{Choice, Consent};

const DETAIL: &str = "The host's access level and rules still apply. To settle this for good, set `sudo = true` in \
                      its [hosts] entry in ~/.myco/config.toml.";

impl Gate {
    /// Asks once a session, and refuses the visits that get no yes. Unlike a remote's first use, this
    /// binds scripts too.
    pub(super) fn guard_root(&self, visits: &mut [Visit], grants: &Grants, call: &Call) -> Result<()> {
        if call.attended {
            self.ask_about_root(visits, grants, call)?;
        }
        for visit in visits {
            let Some(host) = unallowed_roots(visit, grants).next() else { continue };
            let machine = without_sudo(host);
            let refusal = if call.attended {
                let message = format!(
                    "{host}: the user did not allow myco to act as root there. Do not try another way; ask what \
                     they want"
                );
                Refusal { fate: Fate::Declined, message }
            } else {
                let why = format!(
                    "root needs the user's yes, and there is nobody to ask. They can set `sudo = true` under \
                     [hosts.\"{machine}\"] in config.toml"
                );
                self.refuse_unasked(host, &why)
            };
            visit.permit = Err(refusal);
        }
        Ok(())
    }

    fn ask_about_root(&self, visits: &[Visit], grants: &Grants, call: &Call) -> Result<()> {
        let turn = call.turn.number;
        let unanswered = || {
            let mut hosts: Vec<&str> =
                visits.iter().flat_map(|visit| unallowed_roots(visit, grants)).collect();
            let mut named = HashSet::new();
            hosts.retain(|host| named.insert(*host) && !grants.is_first_use_answered(host, turn));
            hosts
        };
        if unanswered().is_empty() {
            return Ok(());
        }
        let asker = self.questions.wait_for_turn(&call.cancel)?;
        // The question that was open meanwhile may have settled some of these hosts.
        let hosts = unanswered();
        if hosts.is_empty() {
            return Ok(());
        }
        let machines: Vec<&str> = hosts.iter().map(|host| without_sudo(host)).collect();
        let title = format!("Let myco act as root on {} in this session?", machines.join(", "));
        let choices = [
            (Choice::new('y', "yes", Consent::Lasting), Some(())),
            (Choice::new('n', "no", Consent::No), None),
        ];
        match asker.ask(title, DETAIL.into(), false, &choices, call)? {
            Ok(()) => grants.answer_first_use(&hosts, FirstUse::Allowed(Access::Full)),
            Err(no) => {
                grants.answer_first_use(&hosts, FirstUse::Declined { turn });
                if no.has_reason() {
                    return Err(no.into_refusal(&hosts.join(", ")).into());
                }
            }
        }
        Ok(())
    }
}

/// The hosts such as `web/sudo` that a visit goes to or through, and that nothing has allowed yet.
fn unallowed_roots<'a>(visit: &'a Visit, grants: &'a Grants) -> impl Iterator<Item = &'a str> {
    let lineage = visit.policy.lineage(&visit.host).filter(|_| visit.permit.is_ok());
    lineage
        .filter(|(name, policy)| policy.asks_before_root && grants.first_use_level(name).is_none())
        .map(|(name, _)| name)
}
