//! The rules' part in the gate: what they refuse, which questions they add, and which they waive.

use super::policy::{Policy, combine, describe};
use super::rules::{Case, Objection, Waiver};
use super::{Gate, Grants, Visit};
use crate::call::{Call, Confinement, Effect, LOCAL, Origin, Permit, Plan, Refusal, Subject};

/// What stands between a visit that is not refused and its running.
#[derive(Clone, Copy, PartialEq)]
pub enum Hurdle {
    None,
    /// None, as long as the kernel holds the command to reading.
    HeldToReading,
    Question,
}

impl Gate {
    /// Applies the deny and ask rules. It is done again once a remote's directories are known.
    pub fn apply_rules(&self, plan: &Plan, visit: &mut Visit, call: &Call) {
        if visit.permit.is_err() || !is_bound_by_rules(plan, visit) || self.rules.is_empty() {
            return;
        }
        let case = Case::new(plan, visit, call);
        let objection = self.rules.objection(&case);
        let denied = if case.subject().is_command() { Vec::new() } else { self.rules.denied_paths(&case) };
        visit.denied = denied.into();
        match objection {
            Some(Objection::Denied(rule)) => visit.permit = Err(Refusal::by_rule(&visit.host, &rule)),
            Some(Objection::Ask(why)) => visit.doubt = Some(why),
            None => {}
        }
    }

    /// Whether the rules can judge `visit` only once its host is attached.
    pub fn needs_facts(&self, plan: &Plan, visit: &Visit, call: &Call) -> bool {
        let case = Case::new(plan, visit, call);
        let may_name_files = case.subject().is_command() || !case.subject().paths().is_empty();
        let has_path_rules = may_name_files && visit.host != LOCAL && self.rules.names_paths(&case);
        let may_be_held = || {
            plan.origin == Origin::Model
                && is_under_ask(visit)
                && self.rules.waiver(&case) == Waiver::IfHeldToReading
        };
        is_bound_by_rules(plan, visit) && (has_path_rules || may_be_held())
    }

    pub fn hurdle(&self, plan: &Plan, visit: &Visit, grants: &Grants, call: &Call) -> Hurdle {
        if visit.permit.is_ok() && visit.doubt.is_some() {
            return Hurdle::Question;
        }
        if !is_under_ask(visit) || visit.is_allowed_by_hook || grants.are_always_allowed(&[&visit.host]) {
            return Hurdle::None;
        }
        // What goes to an open shell, or opens one, is no process that could be confined for itself. Such
        // calls cannot go to several hosts either.
        let is_single_command = plan.fans_out && plan.job.is_none();
        let can_be_held =
            visit.can_hold_to_reading && is_single_command && plan.asks_to_leave_confinement.is_none();
        match self.rules.waiver(&Case::new(plan, visit, call)) {
            Waiver::Allowed => Hurdle::None,
            Waiver::IfHeldToReading if can_be_held => Hurdle::HeldToReading,
            _ => Hurdle::Question,
        }
    }

    /// What a command under `local` would pass by if it logged in to `host` by itself.
    pub fn passed_by(
        &self,
        local: Permit,
        host: &str,
        policy: &Policy,
        grants: &Grants,
        call: &Call,
    ) -> Option<String> {
        let mut level = combine(call.permit, self.level_of(policy));
        if let Some(granted) = grants.first_use_level(host) {
            level = level.under(granted);
        }
        if level.off || level.confinement != Confinement::NONE || level.asks && !local.asks {
            return Some(format!("its access level ({})", describe(level)));
        }
        self.rules.own_restriction(&policy.all_names(host))
    }
}

/// The user's own commands and myco's are not bound. A file that the user attaches is, since it would
/// reach the model all the same.
fn is_bound_by_rules(plan: &Plan, visit: &Visit) -> bool {
    let reads_files =
        visit.target.effect == Effect::Read && matches!(visit.target.subject, Subject::Paths(_));
    plan.origin == Origin::Model || reads_files
}

fn is_under_ask(visit: &Visit) -> bool {
    visit.target.effect.needs_access() && visit.permit.as_ref().is_ok_and(|permit| permit.asks)
}
