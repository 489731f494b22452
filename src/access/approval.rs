//! The gate's second half: the questions that a call needs before it may run.

use std::sync::Arc;

use anyhow::Result;
use crossbeam_channel::{Receiver, Sender, select_biased};

use super::policy::describe;
use super::{Gate, Grants, Visit};
use crate::base::{Cancel, Cancelled, text};
use crate::call::{Call, Confinement, Effect, Fate, Origin, Permit, Plan, Refusal, Shows};
use crate::config::Config;
use crate::event::{Answer, Choice, Consent, Events, Form};

/// Gives the whole command or diff of the call. It may have to ask a host.
pub(super) type Preview<'a> = &'a dyn Fn() -> Result<String>;

/// Keeps one question open at a time, so that an "always" also answers those that wait behind it.
pub struct Questions {
    config: Arc<Config>,
    events: Events,
    /// A channel with room for one serves as a lock that a cancelled call can stop waiting for.
    occupy: Sender<()>,
    vacate: Receiver<()>,
}

/// The right to ask the user, until it is dropped.
pub struct Asker<'a>(&'a Questions);

/// The user's no, with their reason if they typed one.
pub struct No(Option<String>);

impl Gate {
    /// Puts the questions that the checked visits need, and refuses those that get no yes. A no to the
    /// call itself is an error, since it is meant for every host.
    pub fn approve(
        &self,
        plan: &Plan,
        visits: &mut [Visit],
        grants: &Grants,
        call: &Call,
        preview: Preview,
    ) -> Result<()> {
        if plan.origin != Origin::Model {
            return Ok(());
        }
        // A question about running unconfined shows the whole call too, so it replaces that of `ask`.
        let (unenforced, mut enforced): (Vec<_>, Vec<_>) =
            visits.iter_mut().partition(|visit| must_leave_confinement(plan, visit));
        self.get_consent(plan, &mut enforced, grants, call, preview)?;
        for visit in unenforced {
            self.ask_to_run_unconfined(plan, visit, call, preview)?;
        }
        Ok(())
    }

    /// There is no "always" here, because it would turn a promised confinement into none.
    fn ask_to_run_unconfined(
        &self,
        plan: &Plan,
        visit: &mut Visit,
        call: &Call,
        preview: Preview,
    ) -> Result<()> {
        let Ok(permit) = visit.permit.clone() else { return Ok(()) };
        let host = &visit.host;
        let level = describe(Permit { asks: false, ..permit });
        // Where the question is only about writes, the network stays as it was set.
        let mut confinement = Confinement { network: permit.confinement.network, ..Confinement::NONE };
        let problem = match (&plan.asks_to_leave_confinement, visit.target.effect) {
            (Some(reason), _) => {
                confinement = Confinement::NONE;
                let reason = text::one_line(&text::plain(reason), 200);
                format!("the model asks to leave its access ({level}), saying {reason:?}")
            }
            (None, Effect::Run) => format!("its kernel cannot enforce {level} access"),
            (None, _) => format!("{level} access cannot be enforced on {}", plan.name),
        };
        if !call.attended {
            visit.permit = Err(self.refuse_unasked(host, &format!("{problem}, and there is nobody to ask")));
            return Ok(());
        }
        let detail = preview()?;
        let asker = self.questions.wait_for_turn(&call.cancel)?;
        let title =
            format!("{host}: {problem}. Allow this {} call unconfined{}?", plan.name, on_behalf_of(call));
        let choices =
            [(Choice::new('y', "yes", Consent::Once), Some(())), (Choice::new('n', "no", Consent::No), None)];
        visit.permit = match asker.ask(title, detail, plan.title.shows == Shows::Diff, &choices, call)? {
            Ok(()) => Ok(Permit { confinement, ..permit }),
            Err(no) => Err(no.into_refusal(host)),
        };
        Ok(())
    }
}

impl Questions {
    pub fn new(config: Arc<Config>, events: Events) -> Self {
        let (occupy, vacate) = crossbeam_channel::bounded(1);
        Self { config, events, occupy, vacate }
    }

    pub fn wait_for_turn(&self, cancel: &Cancel) -> Result<Asker<'_>, Cancelled> {
        select_biased! {
            recv(cancel.signal()) -> _ => Err(Cancelled),
            send(self.occupy, ()) -> _ => Ok(Asker(self)),
        }
    }
}

impl Asker<'_> {
    /// Each choice comes with what it allows. Anything but a choice that allows is a no.
    pub fn ask<T: Copy>(
        &self,
        mut title: String,
        mut detail: String,
        is_diff: bool,
        choices: &[(Choice, Option<T>)],
        call: &Call,
    ) -> Result<Result<T, No>, Cancelled> {
        let Questions { config, events, .. } = self.0;
        config.secrets.mask(&mut title);
        config.secrets.mask(&mut detail);
        let labelled = choices.iter().map(|(choice, _)| choice.clone()).collect();
        let form = Form::Approval { detail, is_diff, choices: labelled };
        Ok(match events.ask_about(call, title, form)? {
            Some(Answer::Choice(index)) => choices.get(index).and_then(|(_, allows)| *allows).ok_or(No(None)),
            Some(Answer::Text(reason)) => Err(No(Some(reason))),
            Some(Answer::Choices(_)) | None => Err(No(None)),
        })
    }

    /// `None` if the user gave none, or the call was cancelled.
    pub fn ask_for_secret(&self, title: String, call: &Call) -> Option<String> {
        match self.0.events.ask_about(call, title, Form::Secret) {
            Ok(Some(Answer::Text(secret))) => Some(secret),
            _ => None,
        }
    }
}

impl Drop for Asker<'_> {
    fn drop(&mut self) {
        let _ = self.0.vacate.try_recv();
    }
}

impl No {
    pub(super) fn has_reason(&self) -> bool {
        self.0.is_some()
    }

    pub(super) fn into_refusal(self, hosts: &str) -> Refusal {
        let next_step = match self.0 {
            Some(reason) => format!("They said: {reason}"),
            None => "Do not try another way; ask what they want".into(),
        };
        let message = format!("{hosts}: the user declined this call, so nothing was done. {next_step}");
        Refusal { fate: Fate::Declined, message }
    }
}

fn must_leave_confinement(plan: &Plan, visit: &Visit) -> bool {
    match visit.target.effect {
        Effect::Run => visit.is_confined() && (!visit.confines || plan.asks_to_leave_confinement.is_some()),
        Effect::Write => visit.is_confined() && plan.escapes_confinement,
        _ => false,
    }
}

/// Names the subagent that makes the call, for the end of a question.
pub(super) fn on_behalf_of(call: &Call) -> String {
    match &call.agent.role {
        Some(role) => format!(" (for {})", text::one_line(role, 40)),
        None => String::new(),
    }
}
