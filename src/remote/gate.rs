//! The one place where access is decided. Every call passes here, whichever agent makes it.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use crossbeam_channel::{Receiver, Sender, select_biased};

use super::controller::Host;
use super::link::Link;
use super::policy::{combine, describe};
use super::session::{FirstUse, Session};
use super::{Harness, LOCAL};
use crate::base::{Cancel, Cancelled, lock, text};
use crate::call::{Access, Call, Confinement, Effect, Permit};
use crate::event::Form;

/// What the gate needs to know of a call.
pub struct Intent<'a> {
    /// The tool or operation, for questions and refusals.
    pub name: &'a str,
    pub effect: Effect,
    /// It writes through another program, which myco cannot confine.
    pub escapes_confinement: bool,
    /// The user has already seen and approved this very call.
    pub is_approved: bool,
    /// The whole command or diff.
    pub preview: Preview<'a>,
}

type Preview<'a> = &'a dyn Fn(&Link, &Call) -> Result<String>;

/// Leave to make one call.
pub struct Pass {
    pub link: Link,
    /// With the confinement that the host is to apply.
    pub call: Call,
}

/// Lets one question be open at a time, so that an "always" also answers those waiting behind it.
pub struct Floor(Sender<()>, Receiver<()>);

struct Turn<'a>(&'a Floor);

impl Harness {
    pub(super) fn admit(&self, host: &Arc<Host>, intent: &Intent, call: &Call) -> Result<Pass> {
        self.introduce(std::slice::from_ref(host), call)?;
        let permit = self.permit(host, intent.effect, call)?;
        self.warn_of_surprises(host);
        let link = host.attach(&call.cancel)?;
        let mut call = Call { permit, ..call.clone() };

        let is_unenforced = permit.confinement != Confinement::None
            && match intent.effect {
                Effect::Run => !link.confines(),
                Effect::Write => intent.escapes_confinement,
                _ => false,
            };
        let preview = || (intent.preview)(&link, &call);
        if is_unenforced {
            self.approve_unconfined(host, intent, &call, preview)?;
            call.permit.confinement = Confinement::None;
        } else if permit.asks && matches!(intent.effect, Effect::Run | Effect::Write) && !intent.is_approved {
            self.approve(&[&host.name], intent.name, &call, preview)?;
        }
        if intent.effect == Effect::Write && host.name != LOCAL {
            self.record(&call, |visits| _ = visits.writes.insert(host.name.clone(), Some(call.turn.number)));
        }
        Ok(Pass { link, call })
    }

    /// Whether `ask` access applies to `call` on `host`, were nothing else to refuse it.
    pub(super) fn would_ask(&self, host: &Host, call: &Call) -> bool {
        let permit = combine(call.permit, host.policy.permit);
        permit.asks && !permit.off
    }

    /// All that applies to `call` on `host`, or why it is refused without a question.
    fn permit(&self, host: &Host, effect: Effect, call: &Call) -> Result<Permit> {
        let name = &host.name;
        let mut permit = combine(call.permit, host.policy.permit);
        ensure!(
            !permit.off,
            "{name}: access is off, so nothing can be done there. Only the user can change that"
        );
        if self.needs_introduction(host) {
            match lock(&self.session(call).first_uses).get(name) {
                Some(FirstUse::Allowed(level)) => permit = permit.under(*level),
                _ if call.attended => {
                    bail!("{name}: the user did not allow the use of this host. Leave it alone")
                }
                _ => {
                    let why = "the user has not yet allowed this host, and a background agent cannot ask. One \
                               call there by the main agent puts the question";
                    return Err(self.refuse(name, why));
                }
            }
        }
        match (permit.confinement, effect) {
            (Confinement::ReadOnly, Effect::Write) => {
                bail!("{name}: access is read-only, so nothing was changed. Describe the change instead")
            }
            (Confinement::Workspace, Effect::Run | Effect::Write)
                if name != LOCAL && host.policy.cwd.is_none() =>
            {
                bail!(
                    "{name}: workspace access needs a working directory there, since a home directory confines \
                     nothing. The user can set `cwd` under [hosts.\"{name}\"] in config.toml"
                )
            }
            _ => Ok(permit),
        }
    }

    /// Asks, once a session and in one question, before remotes that no `[hosts]` entry covers.
    pub(super) fn introduce(&self, hosts: &[Arc<Host>], call: &Call) -> Result<(), Cancelled> {
        let strangers = |session: &Session| -> Vec<&str> {
            let answers = lock(&session.first_uses);
            let is_open = |name: &&str| match answers.get(*name) {
                Some(FirstUse::Allowed(_)) => false,
                Some(FirstUse::Declined { turn }) => *turn != call.turn.number,
                None => true,
            };
            let unconfigured = hosts.iter().filter(|host| self.needs_introduction(host));
            let mut names: Vec<_> = unconfigured.map(|host| host.name.as_str()).filter(is_open).collect();
            names.dedup();
            names
        };
        let session = self.session(call);
        if !call.attended || call.permit.off || strangers(&session).is_empty() {
            return Ok(());
        }
        let _turn = self.floor.take(&call.cancel)?;
        let names = strangers(&session);
        if names.is_empty() {
            return Ok(());
        }
        let title = format!("Let myco work on {} in this session?", names.join(", "));
        let detail = "To settle this for good, give the host a [hosts] entry in ~/.myco/config.toml.";
        let answer =
            match self.ask(title, detail.into(), &[('y', "yes"), ('n', "no"), ('r', "read-only")], call)? {
                'y' => FirstUse::Allowed(Access::Full),
                'r' => FirstUse::Allowed(Access::ReadOnly),
                _ => FirstUse::Declined { turn: call.turn.number },
            };
        lock(&session.first_uses).extend(names.into_iter().map(|name| (name.to_owned(), answer)));
        Ok(())
    }

    /// The question of `ask` access, once for all of `hosts`.
    pub(super) fn approve(
        &self,
        hosts: &[&str],
        action: &str,
        call: &Call,
        preview: impl FnOnce() -> Result<String>,
    ) -> Result<()> {
        let (session, names) = (self.session(call), hosts.join(", "));
        let is_settled = || hosts.iter().all(|name| lock(&session.always_allowed).contains(*name));
        if is_settled() {
            return Ok(());
        }
        if !call.attended {
            let why = format!("access is `ask`, and there is nobody to ask about this {action} call");
            return Err(self.refuse(&names, &why));
        }
        let detail = preview()?;
        let _turn = self.floor.take(&call.cancel)?;
        if is_settled() {
            return Ok(());
        }
        let always = if hosts.len() == 1 { "always for this host" } else { "always for these hosts" };
        let title = format!("Allow {action} on {names}{}?", asker(call));
        match self.ask(title, detail, &[('y', "yes"), ('n', "no"), ('a', always)], call)? {
            'y' => {}
            'a' => lock(&session.always_allowed).extend(hosts.iter().map(|name| (*name).to_owned())),
            _ => return Err(declined(&names)),
        }
        Ok(())
    }

    /// There is no "always" here: it would turn a promised confinement into none.
    fn approve_unconfined(
        &self,
        host: &Host,
        intent: &Intent,
        call: &Call,
        preview: impl FnOnce() -> Result<String>,
    ) -> Result<()> {
        let (name, level) = (&host.name, describe(Permit { asks: false, ..call.permit }));
        let cannot = match intent.effect {
            Effect::Run => format!("its kernel cannot enforce {level} access"),
            _ => format!("{level} access cannot be enforced on {}", intent.name),
        };
        if !call.attended {
            return Err(self.refuse(name, &format!("{cannot}, and there is nobody to ask")));
        }
        let detail = preview()?;
        let _turn = self.floor.take(&call.cancel)?;
        let title = format!("{name}: {cannot}. Allow this {} call unconfined{}?", intent.name, asker(call));
        let answer = self.ask(title, detail, &[('y', "yes"), ('n', "no")], call)?;
        if answer == 'y' { Ok(()) } else { Err(declined(name)) }
    }

    fn needs_introduction(&self, host: &Host) -> bool {
        self.attended && host.name != LOCAL && !host.policy.is_configured && !host.policy.permit.off
    }

    /// The key of the answer; no answer is `n`.
    fn ask(
        &self,
        title: String,
        mut detail: String,
        choices: &[(char, &str)],
        call: &Call,
    ) -> Result<char, Cancelled> {
        self.config.secrets.mask(&mut detail);
        let is_diff = detail.starts_with("--- ") && detail.contains("\n@@ ");
        let labelled = choices.iter().map(|(key, label)| (*key, (*label).to_owned())).collect();
        let index =
            self.events.ask(title, Form::Approval { detail, is_diff, choices: labelled }, &call.cancel)?;
        Ok(index.and_then(|index| choices.get(index)).map_or('n', |(key, _)| *key))
    }

    /// A refusal that the user had no say in, so they are told too.
    fn refuse(&self, hosts: &str, why: &str) -> anyhow::Error {
        self.events.warn(format!("Refused on {hosts}: {why}."));
        anyhow!("{hosts}: refused, because {why}. Nothing was done; say so in your answer")
    }
}

impl<'a> Intent<'a> {
    pub fn plain(name: &'a str, effect: Effect, preview: Preview<'a>) -> Self {
        Self { name, effect, escapes_confinement: false, is_approved: false, preview }
    }
}

impl Floor {
    pub fn new() -> Self {
        let (take, leave) = crossbeam_channel::bounded(1);
        Self(take, leave)
    }

    fn take(&self, cancel: &Cancel) -> Result<Turn<'_>, Cancelled> {
        select_biased! {
            recv(cancel.signal()) -> _ => Err(Cancelled),
            send(self.0, ()) -> _ => Ok(Turn(self)),
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let _ = self.0.1.try_recv();
    }
}

fn asker(call: &Call) -> String {
    call.agent.role.as_ref().map(|role| format!(" (for {})", text::one_line(role, 40))).unwrap_or_default()
}

fn declined(hosts: &str) -> anyhow::Error {
    anyhow!(
        "{hosts}: the user declined this call, so nothing was done. Do not try another way; ask what they want"
    )
}
