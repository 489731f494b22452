//! What the user lets the agent do right now: the level of `/access`, plan mode, and the way from a
//! finished plan to the work.

use std::sync::TryLockError;

use anyhow::{Result, bail, ensure};

use super::turns::Turns;
use super::{App, End, NO_CHECKS_IN_PLAN_MODE};
use crate::access::policy::describe;
use crate::agent;
use crate::call::{Access, LOCAL};
use crate::event::{Answer, Form};

/// The answers to a finished plan.
const GO_AHEAD: &str = "Go ahead";
const GO_AHEAD_ASKING: &str = "Go ahead, and ask me before each change";
const KEEP_PLANNING: &str = "Keep planning";

/// The ways of working that Shift-Tab steps through, in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// The agent does what its access level allows.
    Work,
    /// Each command and change is asked about.
    Ask,
    Plan,
}

impl App {
    /// What the agent may do on `host`, in a word or two, plan mode aside.
    pub fn access_on(&self, host: &str) -> String {
        let Some(permit) = self.commons.switchboard.level_on(host) else { return self.level().to_string() };
        describe(permit.under(self.ceiling()).under(self.primary.access))
    }

    /// The modes that this session's ceiling and flags allow.
    pub fn modes(&self) -> Vec<Mode> {
        let mut modes = vec![Mode::Work];
        if is_wider(self.ceiling(), Access::Ask) {
            modes.push(Mode::Ask);
        }
        if self.options.done_when.is_empty() {
            modes.push(Mode::Plan);
        }
        modes
    }

    pub fn mode(&self) -> Mode {
        if self.is_planning() {
            Mode::Plan
        } else if self.level() == Access::Ask && self.ceiling() != Access::Ask {
            Mode::Ask
        } else {
            Mode::Work
        }
    }

    /// A change of level binds a running turn at its next call. Plan mode changes the prompt, which
    /// holds still during a turn, so it can be entered and left only between turns.
    pub fn set_mode(&self, mode: Mode) -> Result<()> {
        ensure!(self.modes().contains(&mode), "that mode is outside this session's limits");
        let is_planning = mode == Mode::Plan;
        ensure!(
            is_planning == self.is_planning() || !self.is_in_turn(),
            "Plan mode can be entered or left once this turn has ended."
        );
        self.commons.switchboard.gate().set_planning(is_planning);
        if mode == Mode::Ask {
            self.set_level(Access::Ask);
        } else if self.level() == Access::Ask {
            self.set_level(self.ceiling());
        }
        Ok(())
    }

    /// Shift-Tab. It passes over a mode that cannot be entered now, or that would widen what `/access` chose.
    pub fn step_mode(&self) -> Result<()> {
        let current = self.mode();
        let is_open = |mode: &Mode| match mode {
            Mode::Work => true,
            Mode::Ask => is_wider(self.level(), Access::Ask),
            Mode::Plan => !self.is_in_turn(),
        };
        let later = self.modes().into_iter().skip_while(|mode| *mode != current).skip(1).find(is_open);
        self.set_mode(later.unwrap_or(Mode::Work))
    }

    /// `/access [LEVEL]`.
    pub(super) fn access_command(&self, name: &str) -> Result<String> {
        let ceiling = self.ceiling();
        let allowed = Access::ALL.into_iter().filter(|level| !is_wider(*level, ceiling));
        let allowed = allowed.map(Access::name).collect::<Vec<_>>().join(", ");
        if name.is_empty() {
            return Ok(format!("{} `/access LEVEL` takes: {allowed}.", self.describe_access()));
        }
        let Some(level) = Access::ALL.into_iter().find(|level| level.name().eq_ignore_ascii_case(name))
        else {
            bail!("there is no access level `{name}`. Choose from: {allowed}");
        };
        ensure!(
            !is_wider(level, ceiling),
            "{level} is wider than this session's ceiling, {ceiling}, which only --access or the config can \
             change. Choose from: {allowed}"
        );
        self.set_level(level);
        Ok(self.describe_access())
    }

    pub(super) fn describe_access(&self) -> String {
        let mut text = format!("Access: {}.", self.level());
        let on_this_machine = self.access_on(LOCAL);
        if on_this_machine != self.level().name() {
            text += &format!(" Under its other limits, {LOCAL} is {on_this_machine}.");
        }
        if self.is_planning() {
            text += " Plan mode keeps the agent read-only until you leave it.";
        }
        text
    }

    /// The widest level that the user can choose without starting myco again.
    pub(super) fn ceiling(&self) -> Access {
        let of_session = self.current().session.meta().access.unwrap_or_default();
        self.commons.config.ceiling.filter(|of_config| is_wider(of_session, *of_config)).unwrap_or(of_session)
    }

    fn is_in_turn(&self) -> bool {
        matches!(self.current().agent.try_lock(), Err(TryLockError::WouldBlock))
    }

    fn level(&self) -> Access {
        let chosen = self.commons.switchboard.gate().ceiling();
        if is_wider(chosen, self.ceiling()) { self.ceiling() } else { chosen }
    }

    /// The gate reads the level at each call, so this binds a running turn and its tasks too.
    fn set_level(&self, level: Access) {
        self.commons.switchboard.gate().set_ceiling(level);
        let chosen = Some(level).filter(|level| *level != self.ceiling());
        self.current().session.update(|meta| meta.chosen_access = chosen);
    }
}

impl Turns<'_> {
    /// Returns what to tell the user.
    pub(super) fn set_plan(&mut self, on: bool) -> Result<&'static str> {
        ensure!(!on || self.app.options.done_when.is_empty(), NO_CHECKS_IN_PLAN_MODE);
        self.app.commons.switchboard.gate().set_planning(on);
        self.set_modes();
        Ok(match (on, self.conversation.crew.tasks.running()) {
            (false, _) => "Plan mode is off.",
            (true, 0) => "Plan mode is on: nothing can be changed. /plan leaves it.",
            (true, _) => "Plan mode is on, for running tasks too from their next call. /plan leaves it.",
        })
    }

    /// If the agent's answer is a finished plan, asks the user what to do with it, and does that.
    pub(super) fn offer_plan(&mut self) -> Result<End, agent::End> {
        // A plan ends with its "Done when:" line. Without one the agent is still asking or explaining.
        let is_finished = self.agent.answer.to_lowercase().contains("done when");
        if !self.turn.attended || !self.app.is_planning() || !is_finished {
            return Ok(End::Done);
        }
        let choices = [GO_AHEAD, GO_AHEAD_ASKING, KEEP_PLANNING];
        let form = Form::Ask {
            detail: String::new(),
            choices: choices.map(String::from).into(),
            multiple: false,
            offered: None,
        };
        let events = &self.app.commons.events;
        match events.ask("Carry out this plan?".into(), form, &self.turn.cancel)? {
            Some(Answer::Choice(index)) if choices[index] != KEEP_PLANNING => {
                if choices[index] == GO_AHEAD_ASKING && is_wider(self.app.level(), Access::Ask) {
                    self.app.set_level(Access::Ask);
                }
                let notice = self.set_plan(false)?;
                events.info(format!("{notice} {}", self.app.describe_access()));
                // The approvals are myco's to put, so the model is not asked to ask.
                self.send(format!("{GO_AHEAD} with the plan."), "", None)
            }
            Some(Answer::Text(feedback)) => self.send(feedback.clone(), &feedback, None),
            _ => Ok(End::Done),
        }
    }
}

/// The levels stand in [`Access::ALL`] from the widest to the narrowest.
fn is_wider(one: Access, other: Access) -> bool {
    let place = |level| Access::ALL.iter().position(|listed| *listed == level);
    place(one) < place(other)
}
