//! A call of the model's from its plan to its output, with the user's hooks before and after it.

use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::Switchboard;
use super::admission::Admission;
use crate::access::{Case, Hurdle, Visit};
use crate::base::text;
use crate::call::{Call, Fate, KnownAs, Origin, Plan, Refusal, Subject, Target};
use crate::hooks::{Answers, HookEvent, Occasion, known_as};
use crate::tool::{MAX_RESULT_BYTES, ToolOutput};

/// What a tool does with an input. A hook may change the input, so none of these is bound to one.
pub struct Steps<'a> {
    pub plan: &'a dyn Fn(&Value) -> Result<(Plan, Value)>,
    pub preview: &'a dyn Fn(&Value, &Call) -> Result<String>,
    pub run: &'a dyn Fn(&Value, &Call) -> Result<ToolOutput>,
}

/// What hooks have said about a call before it runs.
#[derive(Default)]
struct Hearing {
    /// For the model, beside the output.
    notes: Vec<String>,
    /// Set once a hook has changed the input. The hooks are then not asked again, and their answers hold.
    change: Option<Change>,
}

struct Change {
    input: Value,
    allows: bool,
    doubt: Option<String>,
}

impl Switchboard {
    /// Takes a planned call through the gate and the hooks, and runs it.
    pub fn carry_out(&self, plan: &Plan, input: &Value, call: &Call, steps: &Steps) -> Result<ToolOutput> {
        if plan.origin != Origin::Model || self.gate.rules.is_empty() && self.hooks.is_empty() {
            let call = self.admit(plan, call)?.approve(&|call| (steps.preview)(input, call))?;
            return (steps.run)(input, &call);
        }
        let plan = with_known_as(plan.clone(), input);
        let mut admission = self.admit(&plan, call)?;
        let mut hearing = Hearing::default();
        for event in [HookEvent::PreToolUse, HookEvent::PermissionRequest] {
            if hearing.change.is_none() && self.hooks.has(event) {
                admission.consult_hooks(event, input, &mut hearing)?;
            }
        }
        let Some(change) = hearing.change else { return admission.finish(input, steps, hearing.notes) };

        // The rules and the levels judge the new input as they would the model's own.
        let (plan, input) =
            (steps.plan)(&change.input).map_err(|error| error.context("a hook changed this call"))?;
        let plan = with_known_as(plan, &input);
        let changed = format!(
            "A hook changed this call to: {} {}",
            plan.title.verb,
            text::one_line(&plan.title.detail, 300)
        );
        self.events.info(&changed);
        hearing.notes.push(changed);
        let mut admission = self.admit(&plan, call)?;
        for visit in &mut admission.visits {
            visit.is_allowed_by_hook = change.allows;
            visit.doubt = visit.doubt.take().or(change.doubt.clone());
        }
        admission.finish(&input, steps, hearing.notes)
    }

    /// For an admitted call on a folder, once it is known which `files` in it the call touches. The gate saw
    /// only `folder`. If it put no question then, it now puts any that a rule wants about one of the files.
    pub(super) fn ask_about_files(
        &self,
        plan: &Plan,
        input: &Value,
        folder: Target,
        files: Vec<String>,
        call: &Call,
    ) -> Result<()> {
        if files.is_empty() || self.gate.rules.is_empty() {
            return Ok(());
        }
        let has_question =
            |admission: &Admission| admission.visits.iter().any(|it| admission.needs_question(it));
        let of_folder = Plan { targets: vec![folder], ..with_known_as(plan.clone(), input) };
        if has_question(&self.admit(&of_folder, call)?) {
            return Ok(());
        }
        let list = files.join("\n");
        let of_files = of_folder.about(Subject::Paths(files));
        let mut admission = self.admit(&of_files, call)?;
        if has_question(&admission) {
            admission.approve(&|_| Ok(text::clip(&list, MAX_RESULT_BYTES).into()))?;
        }
        Ok(())
    }
}

impl Admission<'_> {
    /// Asks the hooks of `event` about each host of the call, and applies what they say.
    fn consult_hooks(&mut self, event: HookEvent, input: &Value, hearing: &mut Hearing) -> Result<()> {
        for index in 0..self.visits.len() {
            let visit = &self.visits[index];
            if visit.permit.is_err() || event == HookEvent::PermissionRequest && !self.needs_question(visit) {
                continue;
            }
            let mut all_allow = true;
            for shown in self.calls_for_hooks(visit) {
                let answers = self.run_hooks(event, &self.visits[index], &shown, json!({}))?;
                let visit = &mut self.visits[index];
                all_allow &= answers.allows;
                if let Some(why) = answers.objection().or(answers.stop_reason.clone()) {
                    visit.permit = Err(Refusal::new(format!("{}: refused by a hook: {why}", visit.host)));
                    break;
                }
                let doubt = answers
                    .doubts
                    .first()
                    .map(|why| format!("a hook wants it: {}", text::one_line(why, 300)));
                visit.doubt = visit.doubt.take().or(doubt);
                let updated =
                    answers.updated_input.map(|it| known_as::updated_input(self.plan, input, &shown, &it));
                if let Some(input) = updated.filter(|updated| updated != input && hearing.change.is_none()) {
                    hearing.change = Some(Change { input, allows: false, doubt: None });
                }
                add_notes(&mut hearing.notes, answers.context);
            }
            self.visits[index].is_allowed_by_hook |= all_allow;
        }
        if let Some(change) = &mut hearing.change {
            change.allows = self.visits.iter().all(|visit| visit.is_allowed_by_hook);
            change.doubt = self.visits.iter().find_map(|visit| visit.doubt.clone());
            // A refusal for one host would be lost when the call is admitted anew.
            if let Some(refusal) = self.visits.iter().find_map(|visit| visit.permit.clone().err()) {
                return Err(refusal.into());
            }
        }
        self.stop_if_refused()
    }

    /// Puts the questions, runs the call, and shows the hooks its outcome.
    fn finish(&mut self, input: &Value, steps: &Steps, mut notes: Vec<String>) -> Result<ToolOutput> {
        let hooks = &self.switchboard.hooks;
        if self.call.attended
            && hooks.has(HookEvent::Notification)
            && self.visits.iter().any(|it| self.needs_question(it))
        {
            hooks.notify(
                "permission_prompt",
                &format!("myco needs your permission to use {}", self.plan.name),
                self.call,
            );
        }
        let call = self.approve(&|call| (steps.preview)(input, call))?;
        let mut output = (steps.run)(input, &call).unwrap_or_else(|error| ToolOutput::from_error(&error));
        if output.fate == Fate::Ran && !call.cancel.is_cancelled() {
            // An interrupt stops the hooks, but the call has run, and its output must not be lost.
            let _ = self.report_to_hooks(&mut output, &mut notes);
        }
        if !notes.is_empty() {
            let notes = notes.join("\n");
            let room = MAX_RESULT_BYTES.saturating_sub(notes.len() + 2).max(MAX_RESULT_BYTES / 2);
            output.text = format!("{}\n\n{notes}", text::clip(&output.text, room));
        }
        Ok(output)
    }

    fn report_to_hooks(&self, output: &mut ToolOutput, notes: &mut Vec<String>) -> Result<()> {
        let event = if output.has_failed() { HookEvent::PostToolUseFailure } else { HookEvent::PostToolUse };
        if !self.switchboard.hooks.has(event) {
            return Ok(());
        }
        output.edit_texts(|text| self.switchboard.config.secrets.mask(text));
        for visit in self.visits.iter().filter(|visit| visit.permit.is_ok()) {
            for shown in self.calls_for_hooks(visit) {
                let fields = match (event, output.exit_code) {
                    (HookEvent::PostToolUse, _) => {
                        json!({"tool_response": known_as::response(&shown, output)})
                    }
                    (_, Some(code)) => {
                        json!({"error": format!("Exit code {code}\n{}", output.text), "is_interrupt": false})
                    }
                    (_, None) => json!({"error": output.text, "is_interrupt": false}),
                };
                let answers = self.run_hooks(event, visit, &shown, fields)?;
                if let Some(response) = &answers.updated_output {
                    output.text = known_as::text_of(response);
                }
                add_notes(notes, answers.objections.into_iter().chain(answers.context));
            }
        }
        Ok(())
    }

    pub(super) fn needs_question(&self, visit: &Visit) -> bool {
        let grants = &self.switchboard.session(self.call).grants;
        self.switchboard.gate.hurdle(self.plan, visit, grants, self.call) == Hurdle::Question
    }

    fn calls_for_hooks(&self, visit: &Visit) -> Vec<KnownAs> {
        let whole = self.plan.known_as.iter();
        whole.flat_map(|whole| known_as::calls_of(whole, visit.target, &visit.site)).collect()
    }

    fn run_hooks(
        &self,
        event: HookEvent,
        visit: &Visit,
        shown: &KnownAs,
        mut fields: Value,
    ) -> Result<Answers> {
        fields["tool_name"] = json!(shown.name);
        fields["tool_input"] = shown.input.clone();
        fields["tool_use_id"] = json!(self.call.id);
        let case = Case::new(self.plan, visit, self.call);
        let mut names = vec![shown.name.as_str(), &self.plan.name];
        match shown.name.as_str() {
            "Agent" => names.push("Task"),
            // A patch or a copy may create a file as well as change one.
            "Edit" if shown.input.get("old_string").is_none() => names.push("Write"),
            _ => {}
        }
        Ok(self.switchboard.hooks.run(&Occasion {
            event,
            names: &names,
            fields,
            call: self.call,
            case: Some(&case),
        })?)
    }
}

pub(super) fn with_known_as(plan: Plan, input: &Value) -> Plan {
    Plan { known_as: Some(Arc::new(known_as::known_as(&plan, input))), ..plan }
}

/// A hook that runs for each of many hosts is quoted once.
fn add_notes(notes: &mut Vec<String>, said: impl IntoIterator<Item = String>) {
    for text in said {
        let note = format!("[A hook says: {text}]");
        if !notes.contains(&note) {
            notes.push(note);
        }
    }
}
