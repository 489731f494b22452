//! The rules and hooks of agent files, and the hooks around a session and its messages.

use std::sync::Mutex;

use serde_json::{Value, json};

use super::turns::Turns;
use super::{App, End};
use crate::access::Span;
use crate::agent;
use crate::base::{Cancel, lock};
use crate::call::{Call, LOCAL};
use crate::config::{Verdict, WrittenHooks, WrittenRule, opencode_rules};
use crate::extension::{Availability, MarkdownAgent, MarkdownCommand, Origin};
use crate::hooks::HookEvent;
use crate::model::message::{Note, UserMessage};

/// What the hooks have been told of this run so far.
#[derive(Default)]
pub struct HookState {
    /// A call of the session whose start they have heard of, and not yet its end.
    session: Mutex<Option<Call>>,
    /// Stops the wait after which they hear that myco is idle.
    idle: Mutex<Cancel>,
    has_switched: Mutex<bool>,
}

impl App {
    /// The main agent's guards bind its subagents too, or it could hand them what it may not do.
    pub(super) fn add_agents_guards(&self) {
        for agent in self.library.agents.iter().filter(|agent| agent.rule_fields.is_object()) {
            if agent.name.eq_ignore_ascii_case(&self.primary.name) {
                self.add_guards_of(agent, None);
            } else if agent.availability == Availability::Anywhere {
                self.add_guards_of(agent, Some(&agent.name));
            }
        }
    }

    fn add_guards_of(&self, agent: &MarkdownAgent, subagent: Option<&str>) {
        let commons = &self.commons;
        let source = commons.config.site.show(&agent.file);
        let mut problems = Vec::new();
        let mut rules = rules_in(&agent.rule_fields, &source, &mut problems);
        let mut hooks = hooks_in(agent, subagent, &source);

        // The question about trust is put before any agent file is read, so only the flag covers these.
        if matches!(agent.origin, Origin::Project) && !commons.config.is_trusted_by_flag {
            let advice = "pass --trust-project, or move the file to ~/.myco/agents";
            if !std::mem::take(&mut hooks).is_empty() {
                problems.push(format!("its hooks will not run, since they need trust; {advice}"));
            }
            let allows = rules.extract_if(.., |rule| rule.verdict == Verdict::Allow).count();
            if allows > 0 && self.asks_locally() {
                problems.push(format!("its allow rules are not applied, since they need trust; {advice}"));
            }
        }
        for problem in problems {
            commons.events.warn(format!("{source}: {problem}"));
        }
        for rule in &mut rules {
            rule.agent = subagent.map(String::from);
            rule.hosts = (rule.verdict == Verdict::Allow).then(|| LOCAL.into());
        }
        commons.switchboard.gate().rules.add(rules, &Span::Always);
        commons.switchboard.hooks().add(&hooks);
    }

    /// Whether there are questions for an allow rule to waive.
    fn asks_locally(&self) -> bool {
        self.commons.switchboard.level_on(LOCAL).is_some_and(|level| level.under(self.ceiling()).asks)
    }

    /// Tells the hooks that the session is over, if they know of it.
    pub(super) fn end_session_for_hooks(&self, reason: &str) {
        lock(&self.hook_state.idle).cancel();
        let Some(call) = lock(&self.hook_state.session).take() else { return };
        let hooks = self.commons.switchboard.hooks();
        if let Ok(answers) = hooks.tell(HookEvent::SessionEnd, Some(reason), json!({"reason": reason}), &call)
        {
            hooks.show_objections(&answers, HookEvent::SessionEnd);
        }
    }

    /// Lets the hooks add to `message`. The error is their reason why it must not be sent.
    pub(super) fn submit_to_hooks(&self, message: &mut UserMessage, call: &Call) -> Result<(), agent::End> {
        let hooks = self.commons.switchboard.hooks();
        if !hooks.has(HookEvent::UserPromptSubmit) {
            return Ok(());
        }
        let answers = hooks.tell(HookEvent::UserPromptSubmit, None, json!({"prompt": message.text}), call)?;
        let objection =
            answers.objection().map(|why| format!("a hook kept this message from being sent: {why}"));
        if let Some(why) = hooks.take_stop(&call.agent).or(objection) {
            return Err(agent::End::Failed(why));
        }
        message.notes.extend(answers.context.into_iter().map(Note::from));
        Ok(())
    }
}

impl Turns<'_> {
    /// Applies the `allowed-tools` of `command`. Like any allow rule of another agent's, they hold on `local`.
    pub(super) fn allow_for_this_turn(&self, allowed: &[String], command: &MarkdownCommand) {
        let commons = &self.app.commons;
        if allowed.is_empty() || !self.app.asks_locally() {
            return;
        }
        let source = format!("/{}", command.name);
        if matches!(command.origin, Origin::Project) && !commons.config.is_trusted_by_flag {
            commons.events.warn(format!(
                "{source}: its allowed-tools are not applied, since they need trust; pass --trust-project, or move \
                 the file to ~/.myco/commands"
            ));
            return;
        }
        let rules = allowed.iter().flat_map(|list| WrittenRule::split(list)).map(|text| WrittenRule {
            hosts: Some(LOCAL.into()),
            ..WrittenRule::new(Verdict::Allow, text, &source)
        });
        commons.switchboard.gate().rules.add(rules, &Span::Turn(self.turn.id.clone()));
    }

    /// Runs the `SessionStart` hooks before a session's first input, when the user can interrupt them.
    pub(super) fn begin_for_hooks(&self) -> Result<(), agent::End> {
        let state = &self.app.hook_state;
        let hooks = self.app.commons.switchboard.hooks();
        lock(&state.idle).cancel();
        if hooks.is_empty() || lock(&state.session).is_some() {
            return Ok(());
        }
        let source = match (*lock(&state.has_switched), self.agent.messages().is_empty()) {
            (false, _) if self.app.options.fork => "fork",
            (false, true) => "startup",
            (true, true) => "clear",
            (_, false) => "resume",
        };
        let call = self.call();
        let context = hooks.start_session(source, &call)?;
        lock(&self.conversation.notes).extend(context);
        *lock(&state.session) = Some(Call { cancel: Cancel::new(), ..call.clone() });
        hooks.take_stop(&call.agent).map_or(Ok(()), |why| Err(agent::End::Failed(why)))
    }

    /// What the hooks hear when an input has been dealt with.
    pub(super) fn finish_for_hooks(&self, end: &End) {
        let state = &self.app.hook_state;
        if *end == End::Switched {
            let is_new = self.app.current().agent.try_lock().is_ok_and(|agent| agent.messages().is_empty());
            self.app.end_session_for_hooks(if is_new { "clear" } else { "resume" });
            *lock(&state.has_switched) = true;
        } else if self.turn.attended && self.turn.requests > 0 {
            let cancel = Cancel::new();
            *lock(&state.idle) = cancel.clone();
            self.app.commons.switchboard.hooks().notify_when_idle(Call { cancel, ..self.call() });
        }
    }
}

/// The rules in an agent's `tools`, `disallowedTools` and `permission`. Whole tools are its toolset's affair.
fn rules_in(fields: &Value, source: &str, problems: &mut Vec<String>) -> Vec<WrittenRule> {
    let list = |key: &str| -> Vec<&str> {
        fields[key].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
    };
    let mut rules = Vec::new();

    // `tools: Bash(git diff *)` grants that use of the tool, and any other is asked about.
    let granted = list("tools");
    for text in &granted {
        let Some((tool, _)) = text.split_once('(').filter(|(tool, _)| !granted.contains(tool)) else {
            continue;
        };
        match rules.iter_mut().find(|rule: &&mut WrittenRule| rule.text == tool) {
            Some(rule) => rule.unless.push(text.to_string()),
            None => rules.push(WrittenRule {
                unless: vec![text.to_string()],
                ..WrittenRule::new(Verdict::Ask, tool, source)
            }),
        }
    }
    let denied = list("disallowedTools").into_iter().filter(|text| text.contains('('));
    rules.extend(denied.map(|text| WrittenRule::new(Verdict::Deny, text, source)));
    // OpenCode's `tools` is a table, mostly of `true` and `false`, but it may hold what `permission` does.
    if let Some(mut switches) = fields["switches"].as_object().cloned() {
        switches.retain(|_, value| value.is_object() || value == "ask");
        rules.extend(opencode_rules(&switches.into(), source, problems));
    }
    if !fields["permission"].is_null() {
        rules.extend(opencode_rules(&fields["permission"], source, problems));
    }
    rules
}

fn hooks_in(agent: &MarkdownAgent, subagent: Option<&str>, source: &str) -> Vec<WrittenHooks> {
    let mut hooks = match &agent.origin {
        Origin::Plugin(place) => WrittenHooks::all_in(&agent.rule_fields["hooks"], source, Some(place)),
        _ => WrittenHooks::all_in(&agent.rule_fields["hooks"], source, None),
    };
    for written in &mut hooks {
        written.agent = subagent.map(String::from);
        if subagent.is_some() && written.event == "Stop" {
            written.event = HookEvent::SubagentStop.name();
        }
    }
    hooks
}
