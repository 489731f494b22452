//! The user's hooks at the turning points of an agent's work: its start, its stop, and a compaction.

use serde_json::json;

use super::{Agent, End, Turn};
use crate::hooks::HookEvent;

/// A hook that is never content must not keep the agent going for ever.
const MAX_SEND_BACKS: u32 = 8;

impl Agent {
    /// What the hooks have to tell a subagent as it begins.
    pub(super) fn hooks_at_start(&self, turn: &Turn) -> Result<Vec<String>, End> {
        let Some(role) = &self.who.role else { return Ok(Vec::new()) };
        if !self.messages().is_empty() {
            return Ok(Vec::new());
        }
        let hooks = self.profile.tools.hooks();
        let answers = hooks.tell(HookEvent::SubagentStart, Some(role), json!({}), &turn.call(&self.who))?;
        hooks.show_objections(&answers, HookEvent::SubagentStart);
        Ok(answers.context)
    }

    /// Why the agent is to go on although it has answered, if a hook says so. `send_backs` counts how often
    /// that has happened in this run.
    pub(super) fn hooks_at_stop(&self, send_backs: &mut u32, turn: &Turn) -> Result<Option<String>, End> {
        let hooks = self.profile.tools.hooks();
        let event = if self.who.is_main() { HookEvent::Stop } else { HookEvent::SubagentStop };
        if !hooks.has(event) {
            return Ok(None);
        }
        let fields = json!({"stop_hook_active": *send_backs > 0, "last_assistant_message": self.answer});
        let answers = hooks.tell(event, self.who.role.as_deref(), fields, &turn.call(&self.who))?;
        self.check_hooks_let_it_go_on()?;
        let Some(why) = answers.objection() else { return Ok(None) };
        if *send_backs == MAX_SEND_BACKS {
            let name = event.name();
            self.events.warn(format!(
                "A {name} hook objected {} times running, and is overruled: {why}",
                MAX_SEND_BACKS + 1
            ));
            return Ok(None);
        }
        *send_backs += 1;
        self.events.info(format!("A {} hook sends the agent back to work.", event.name()));
        Ok(Some(format!(
            "A hook of the user's says that you are not finished: {why}\nEnd with your whole answer."
        )))
    }

    pub(super) fn check_hooks_let_it_go_on(&self) -> Result<(), End> {
        match self.profile.tools.hooks().take_stop(&self.who) {
            Some(why) => Err(End::Failed(why)),
            None => Ok(()),
        }
    }

    /// Why the history is not to be compacted, if a hook objects. `trigger` is `manual` or `auto`.
    pub(super) fn hooks_before_compaction(
        &self,
        trigger: &str,
        focus: &str,
        turn: &Turn,
    ) -> Result<Option<String>, End> {
        let fields = json!({"trigger": trigger, "custom_instructions": focus});
        let answers = self.profile.tools.hooks().tell(
            HookEvent::PreCompact,
            Some(trigger),
            fields,
            &turn.call(&self.who),
        )?;
        self.check_hooks_let_it_go_on()?;
        Ok(answers.objection().map(|why| format!("a hook forbids compacting the conversation: {why}")))
    }

    /// A `SessionStart` hook may put back what the summary has lost.
    pub(super) fn hooks_after_compaction(&mut self, turn: &Turn) -> Result<(), End> {
        if self.who.is_main() {
            for context in self.profile.tools.hooks().start_session("compact", &turn.call(&self.who))? {
                self.tell(context);
            }
        }
        Ok(())
    }
}
