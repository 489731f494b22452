//! The question of `ask` access and of ask rules, and what each of its answers allows.

use anyhow::Result;

use super::approval::{Preview, on_behalf_of};
use super::rules::{Case, Span};
use super::ruling::Hurdle;
use super::{Gate, Grants, Visit};
use crate::base::text;
use crate::call::{Call, Confinement, LOCAL, Plan, Shows, Subject};
use crate::config::{Verdict, WrittenRule};
use crate::event::{Choice, Consent};
use crate::host::journal::diff;

/// The rule behind "all edits here" and `--permission-mode acceptEdits`.
pub const EDITS_HERE: &str = "Edit(./**)";

#[derive(Clone, Copy)]
enum Leave<'a> {
    Once,
    /// Saves these rules.
    TheLike(&'a [String]),
    EditsHere,
    WholeHost,
}

impl Gate {
    /// Asks once for all of `visits` that need it. A no is an error, since it is meant for every host.
    pub(super) fn get_consent(
        &self,
        plan: &Plan,
        visits: &mut [&mut Visit],
        grants: &Grants,
        call: &Call,
        preview: Preview,
    ) -> Result<()> {
        let mut asking = Vec::new();
        for visit in visits {
            match (self.hurdle(plan, visit, grants, call), &mut visit.permit) {
                (Hurdle::HeldToReading, Ok(permit)) => {
                    permit.confinement = Confinement::READ_ONLY.without_network()
                }
                (Hurdle::Question, _) => asking.push(visit),
                _ => {}
            }
        }
        if asking.is_empty() {
            return Ok(());
        }
        if !call.attended {
            let why = reason(asking.iter().map(|visit| &***visit)).unwrap_or("access is `ask`");
            let why = format!("{why}, and there is nobody to ask about this {} call", plan.name);
            let refusal =
                self.refuse_unasked(&hosts_of(asking.iter().map(|visit| &***visit)).join(", "), &why);
            for visit in asking {
                visit.permit = Err(refusal.clone());
            }
            return Ok(());
        }
        let asking: Vec<&Visit> = asking.into_iter().map(|visit| &**visit).collect();
        self.ask_to_run(plan, &asking, grants, call, preview)
    }

    fn ask_to_run(
        &self,
        plan: &Plan,
        visits: &[&Visit],
        grants: &Grants,
        call: &Call,
        preview: Preview,
    ) -> Result<()> {
        let detail = preview()?;
        let asker = self.questions.wait_for_turn(&call.cancel)?;
        // The question that was open meanwhile may have settled this one.
        if visits.iter().all(|visit| self.hurdle(plan, visit, grants, call) == Hurdle::None) {
            return Ok(());
        }
        let hosts = hosts_of(visits.iter().copied());
        let names = hosts.join(", ");
        let cases: Vec<Case> = visits.iter().map(|visit| Case::new(plan, visit, call)).collect();
        let suggestion = self.suggestion(&cases);

        let mut title = question_about(plan, &names, &detail, call);
        let mut choices = vec![
            (Choice::new('y', "yes", Consent::Once), Some(Leave::Once)),
            (Choice::new('n', "no", Consent::No), None),
        ];
        match reason(visits.iter().copied()) {
            // No lasting answer is offered, since the rule or the hook would ask again all the same.
            Some(why) => title += &format!(" You are asked because {why}."),
            None => choices.extend(self.lasting_choices(&cases, suggestion.as_deref(), hosts.len())),
        }
        match asker.ask(title, detail, plan.title.shows == Shows::Diff, &choices, call)? {
            Ok(Leave::Once) => {}
            Ok(Leave::TheLike(rules)) => self.save(rules, &hosts),
            Ok(Leave::EditsHere) => {
                let rule = WrittenRule::new(Verdict::Allow, EDITS_HERE, "your answer");
                let rules =
                    hosts.iter().map(|host| WrittenRule { hosts: Some(host.to_string()), ..rule.clone() });
                self.rules.add(rules, &Span::Session(call.turn.session.clone()));
            }
            Ok(Leave::WholeHost) => grants.allow_always(&hosts),
            Err(no) => return Err(no.into_refusal(&names).into()),
        }
        Ok(())
    }

    /// The rules that would allow the like of this call on each of its hosts.
    fn suggestion(&self, cases: &[Case]) -> Option<Vec<String>> {
        let rules = self.rules.suggestion(cases.first()?)?;
        cases.iter().all(|case| self.rules.would_allow(case, &rules)).then_some(rules)
    }

    fn lasting_choices<'a>(
        &self,
        cases: &[Case],
        suggestion: Option<&'a [String]>,
        hosts: usize,
    ) -> Vec<(Choice, Option<Leave<'a>>)> {
        let lasting = |key, label: String, leave| (Choice::new(key, label, Consent::Lasting), Some(leave));
        let mut choices = Vec::new();
        if let Some(rules) = suggestion {
            let kind =
                if cases.iter().all(|case| case.subject().is_command()) { "commands" } else { "calls" };
            choices.push(lasting(
                'c',
                format!("always for {kind} like this: {}", rules.join(", ")),
                Leave::TheLike(rules),
            ));
        }
        let is_edit_here = |case: &Case| {
            matches!(case.subject(), Subject::Paths(_)) && self.rules.would_allow(case, &[EDITS_HERE.into()])
        };
        if cases.iter().all(is_edit_here) {
            choices.push(lasting('e', "all edits here".into(), Leave::EditsHere));
        }
        let always = if hosts == 1 { "always for this host" } else { "always for these hosts" };
        choices.push(lasting('a', always.into(), Leave::WholeHost));
        choices
    }

    fn save(&self, rules: &[String], hosts: &[&str]) {
        let what = format!("{} on {}", rules.join(", "), hosts.join(", "));
        match self.rules.save(rules, hosts) {
            Ok(file) => {
                self.events.info(format!("Allowed {what} in this project. To take it back, edit {file}."))
            }
            Err(error) => self.events.warn(format!("Allowed {what} for this run only: {error:#}")),
        }
    }
}

/// Why a rule or a hook wants the user asked, if one does.
fn reason<'a>(mut visits: impl Iterator<Item = &'a Visit<'a>>) -> Option<&'a str> {
    visits.find_map(|visit| visit.doubt.as_deref())
}

fn hosts_of<'a>(visits: impl Iterator<Item = &'a Visit<'a>>) -> Vec<&'a str> {
    let mut hosts: Vec<&str> = visits.map(|visit| visit.host.as_str()).collect();
    hosts.dedup();
    hosts
}

/// The call in the user's words, such as `Edit src/types.py, +22?` or `Run this on web1?`.
fn question_about(plan: &Plan, hosts: &str, preview: &str, call: &Call) -> String {
    let who = on_behalf_of(call);
    if plan.targets.iter().any(|target| matches!(target.subject, Subject::Command { .. })) {
        let action = if plan.job.is_some() { "Start this job" } else { "Run this" };
        return format!("{action} on {hosts}{who}?");
    }
    let verb = plan.title.verb.replace('_', " ");
    let mut question = text::one_line(&format!("{verb} {}", plan.title.detail), 100);
    if let Some(initial) = question.get_mut(..1) {
        initial.make_ascii_uppercase();
    }
    // A call with several targets, such as a copy, names its hosts in its own title.
    if hosts != LOCAL && plan.place().is_some() {
        question += &format!(" on {hosts}");
    }
    if plan.title.shows == Shows::Diff {
        question += &match diff::count(preview) {
            diff::Counts { added: 0, removed: 0 } => String::new(),
            diff::Counts { added, removed: 0 } => format!(", +{added}"),
            diff::Counts { added, removed } => format!(", +{added} -{removed}"),
        };
    }
    format!("{question}{who}?")
}
