//! The gate's first half: what the levels make of a call, before any host is contacted.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::approval::Questions;
use super::grants::{FirstUse, Grants};
use super::policy::{Policy, combine};
use super::rules::Rules;
use crate::base::{Site, lock};
use crate::call::{
    Access, Call, Confinement, DeniedPath, Effect, Fate, LOCAL, Origin, Permit, Place, Plan, Refusal,
    Subject, Target, Writes,
};
use crate::config::Config;
use crate::event::{Choice, Consent, Events};

/// Every call passes here, whoever makes it: first [`Gate::check`], then [`Gate::approve`].
pub struct Gate {
    pub rules: Rules,
    pub(super) events: Events,
    pub questions: Questions,
    /// Whether a person sits at a terminal, though perhaps not for every call.
    attended: bool,
    /// The session's own ceiling. It is read at each call, so it binds tasks that already run.
    ceiling: Mutex<Access>,
    /// Plan mode, which is read at each call for the same reason.
    is_planning: AtomicBool,
}

/// One target of a plan on one host, and what has been decided about it so far.
pub struct Visit<'a> {
    pub target: &'a Target,
    pub host: String,
    pub policy: Arc<Policy>,
    /// Whether the host's kernel can hold a command to the permit. Whoever attaches the host fills it in.
    pub confines: bool,
    /// Whether it can keep a command from both writing and the network. It is filled in likewise.
    pub can_hold_to_reading: bool,
    /// The host's directories. Those of a remote are stand-ins until it is attached.
    pub site: Site,
    pub permit: Result<Permit, Refusal>,
    /// Why a rule or a hook wants the user asked, whatever the level.
    pub doubt: Option<String>,
    pub is_allowed_by_hook: bool,
    pub denied: Arc<[DeniedPath]>,
}

impl Gate {
    pub fn new(config: Arc<Config>, events: Events, attended: bool) -> Self {
        Self {
            rules: Rules::new(config.clone(), events.clone()),
            questions: Questions::new(config, events.clone()),
            events,
            attended,
            ceiling: Mutex::default(),
            is_planning: AtomicBool::new(false),
        }
    }

    pub fn ceiling(&self) -> Access {
        *lock(&self.ceiling)
    }

    pub fn set_ceiling(&self, ceiling: Access) {
        *lock(&self.ceiling) = ceiling;
    }

    pub fn is_planning(&self) -> bool {
        self.is_planning.load(Ordering::Relaxed)
    }

    pub fn set_planning(&self, is_planning: bool) {
        self.is_planning.store(is_planning, Ordering::Relaxed);
    }

    /// Whether a person is there to answer questions.
    pub fn is_attended(&self) -> bool {
        self.attended
    }

    /// A host's setting under the session's ceiling.
    pub fn level_of(&self, policy: &Policy) -> Permit {
        policy.permit.under(self.ceiling())
    }

    /// Gives each visit the permit that applies to it, or its refusal. The only questions put here are
    /// those before a remote's first use and before root, which must come before that host is contacted.
    pub fn check(&self, plan: &Plan, visits: &mut [Visit], grants: &Grants, call: &Call) -> Result<()> {
        if plan.origin == Origin::Model {
            self.ask_about_first_use(visits, grants, call)?;
        }
        for visit in visits.iter_mut() {
            visit.permit = self.permit_for(plan.origin, visit, grants, call);
            self.apply_rules(plan, visit, call);
        }
        // The model also chooses where a review or a check takes place.
        if plan.origin != Origin::User {
            self.guard_root(visits, grants, call)?;
        }
        Ok(())
    }

    fn permit_for(
        &self,
        origin: Origin,
        visit: &Visit,
        grants: &Grants,
        call: &Call,
    ) -> Result<Permit, Refusal> {
        // No level has a say in what only concerns myco itself, such as its todo list. Rules still do.
        if visit.target.place == Place::Myco && !visit.target.effect.needs_access() {
            return Ok(call.permit);
        }
        let host = &visit.host;
        let level = self.level_of(&visit.policy);
        let mut permit = match origin {
            // The user could run the same line in another terminal, so no level applies to it.
            Origin::User if matches!(visit.target.subject, Subject::Command { .. }) => Permit::default(),
            // Plan mode and roles bind the model, not the user.
            Origin::User => level,
            // A host is turned off to keep the model away from it, not the user's own check.
            Origin::Check => Permit { off: false, ..combine(call.permit, level) },
            Origin::Model | Origin::Myco => combine(call.permit, level),
        };
        if permit.off {
            return Err(Refusal::new(format!(
                "{host}: access is off, so nothing can be done there. Only the user can change that"
            )));
        }
        if origin == Origin::Model {
            if self.is_planning() {
                permit = permit.under(Access::ReadOnly);
            }
            for remote in self.unconfigured(visit) {
                permit = permit.under(self.first_use_level(remote, grants, call)?);
            }
        }
        let effect = visit.target.effect;
        let lacks_workspace = host != LOCAL && visit.policy.cwd.is_none();
        // Only commands are kept off the network. Other calls must still work on a host that cannot do that.
        if effect != Effect::Run {
            permit.confinement.network = true;
        }
        match permit.confinement.writes {
            Writes::Nowhere if effect == Effect::Write => Err(Refusal::new(format!(
                "{host}: access is read-only, so nothing was changed. Describe the change instead"
            ))),
            Writes::Workspace if effect.needs_access() && lacks_workspace => Err(Refusal::new(format!(
                "{host}: workspace access needs a working directory there, since a home directory confines \
                 nothing. The user can set `cwd` under [hosts.\"{host}\"] in config.toml"
            ))),
            _ => Ok(permit),
        }
    }

    fn first_use_level(&self, host: &str, grants: &Grants, call: &Call) -> Result<Access, Refusal> {
        if let Some(level) = grants.first_use_level(host) {
            return Ok(level);
        }
        if call.attended {
            let message = format!("{host}: the user did not allow the use of this host. Leave it alone");
            return Err(Refusal { fate: Fate::Declined, message });
        }
        let why = "the user has not yet allowed this host, and a background agent cannot ask. One call there by \
                   the main agent puts the question";
        Err(self.refuse_unasked(host, why))
    }

    /// Asks, once a session and in one question, before remotes that no `[hosts]` entry covers.
    fn ask_about_first_use(&self, visits: &[Visit], grants: &Grants, call: &Call) -> Result<()> {
        let unanswered = || {
            let mut hosts: Vec<&str> = visits.iter().flat_map(|visit| self.unconfigured(visit)).collect();
            let mut named = std::collections::HashSet::new();
            hosts.retain(|host| named.insert(*host) && !grants.is_first_use_answered(host, call.turn.number));
            hosts
        };
        if !call.attended || call.permit.off || unanswered().is_empty() {
            return Ok(());
        }
        let asker = self.questions.wait_for_turn(&call.cancel)?;
        // The question that was open meanwhile may have settled some of these hosts.
        let hosts = unanswered();
        if hosts.is_empty() {
            return Ok(());
        }
        let title = format!("Let myco work on {} in this session?", hosts.join(", "));
        let detail = "To settle this for good, give the host a [hosts] entry in ~/.myco/config.toml.";
        let choices = [
            (Choice::new('y', "yes", Consent::Lasting), Some(Access::Full)),
            (Choice::new('n', "no", Consent::No), None),
            (Choice::new('r', "read-only", Consent::Lasting), Some(Access::ReadOnly)),
        ];
        match asker.ask(title, detail.into(), false, &choices, call)? {
            Ok(level) => grants.answer_first_use(&hosts, FirstUse::Allowed(level)),
            Err(no) => {
                grants.answer_first_use(&hosts, FirstUse::Declined { turn: call.turn.number });
                // The user's own words are about the whole call, and the model must hear them.
                if no.has_reason() {
                    return Err(no.into_refusal(&hosts.join(", ")).into());
                }
            }
        }
        Ok(())
    }

    /// The remotes that the visit goes to or through, and that must be asked about before their first
    /// use. Scripts are never asked.
    fn unconfigured<'v>(&self, visit: &'v Visit) -> Vec<&'v str> {
        if !self.attended || self.level_of(&visit.policy).off {
            return Vec::new();
        }
        let lineage = visit.policy.lineage(&visit.host);
        lineage
            .filter(|(name, policy)| *name != LOCAL && !policy.is_configured)
            .map(|(name, _)| name)
            .collect()
    }

    /// A refusal that the user had no say in, so they are told too.
    pub(super) fn refuse_unasked(&self, hosts: &str, why: &str) -> Refusal {
        self.events.warn(format!("Refused on {hosts}: {why}."));
        Refusal::new(format!("{hosts}: refused, because {why}. Nothing was done; say so in your answer"))
    }
}

impl<'a> Visit<'a> {
    /// It stands refused until the gate has checked it.
    pub fn new(target: &'a Target, host: &str, policy: Arc<Policy>, local: &Site) -> Self {
        let mut site = local.clone();
        if host != LOCAL {
            site.home = "/~".into();
            site.cwd = site.home.clone();
            site.cwd = site.resolve(policy.cwd.as_deref().unwrap_or("."));
        }
        let permit = Err(Refusal::new(format!("{host}: the call has not passed the gate")));
        Self {
            target,
            host: host.into(),
            policy,
            confines: false,
            can_hold_to_reading: false,
            site,
            permit,
            doubt: None,
            is_allowed_by_hook: false,
            denied: Arc::default(),
        }
    }

    /// Whether it runs a command under a level that the host's kernel has to enforce.
    pub fn needs_kernel(&self) -> bool {
        self.target.effect == Effect::Run && self.is_confined()
    }

    pub(super) fn is_confined(&self) -> bool {
        self.permit.as_ref().is_ok_and(|permit| permit.confinement != Confinement::NONE)
    }
}
