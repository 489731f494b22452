//! Which reads may start before their reply is whole, and taking one back when the reply breaks off.

use serde_json::Value;

use super::Switchboard;
use super::hooked::with_known_as;
use super::link::Link;
use crate::call::{Call, Place, Plan};
use crate::hooks::HookEvent;
use crate::host::protocol::{Action, DISREGARD, Task};

const TOOL_EVENTS: [HookEvent; 3] =
    [HookEvent::PreToolUse, HookEvent::PostToolUse, HookEvent::PostToolUseFailure];

impl Switchboard {
    /// Whether the call would pass the gate without a question, a hook or a new connection, and its result
    /// would carry nothing that the agent is told only once.
    pub fn admits_quietly(&self, plan: &Plan, input: &Value, call: &Call) -> bool {
        let is_ready = match plan.place().and_then(|place| self.open_link(place)) {
            Some(Link::Local(_)) => true,
            Some(Link::Remote(connection)) => {
                connection.hello.can(DISREGARD) && self.session(call).has_briefed(&call.agent, &connection)
            }
            None => false,
        };
        if !is_ready || TOOL_EVENTS.into_iter().any(|event| self.hooks.has(event)) {
            return false;
        }
        let plan = with_known_as(plan.clone(), input);
        let admitted = self.admit(&plan, call);
        admitted.is_ok_and(|admission| !admission.visits.iter().any(|visit| admission.needs_question(visit)))
    }

    /// Tells the host's `tool` that no model will see the result of its call with `input`.
    pub(super) fn disregard(&self, place: &Place, tool: &str, input: &Value, call: &Call) {
        if let Some(link) = self.open_link(place) {
            // A host whose link is lost has forgotten every view anyway.
            let _ = link.run::<Value>(Task::new(Action::Disregard, tool, input.clone()), call);
        }
    }

    fn open_link(&self, place: &Place) -> Option<Link> {
        let Place::Host(name) = place else { return None };
        self.hosts.find(Some(name)).ok()?.attached()
    }
}
