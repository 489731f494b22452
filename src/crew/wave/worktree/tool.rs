//! A host tool as a worker in a worktree has it: with no `host` field, and confined to the worktree.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::Worktree;
use crate::call::{AgentRef, Call, Confinement, LOCAL, Place, Plan, TurnRef, Writes};
use crate::tool::{Tool, ToolOutput, ToolSpec};

pub struct InWorktree {
    pub tool: Arc<dyn Tool>,
    pub worktree: Arc<Worktree>,
}

impl InWorktree {
    /// The call as the gate let it pass, but never unconfined, and outside the user's turns so that `/undo`
    /// and `/diff` do not meet files that are long gone.
    fn confined(&self, call: &Call) -> Result<Call> {
        let [pass] = &call.passes[..] else { bail!("the call was not admitted to this machine") };
        let mut permit = pass.permit.clone()?;
        permit.confinement =
            permit.confinement.and(Confinement { writes: Writes::WorkingDir, network: true });
        let turn = TurnRef { session: self.worktree.id.clone(), number: call.turn.number };
        Ok(Call { permit, turn, denied: pass.denied.clone(), ..call.clone() })
    }
}

impl Tool for InWorktree {
    fn spec(&self) -> ToolSpec {
        self.tool.spec()
    }

    /// The gate judges it as a call on the local host, so the user's level and rules bind it.
    fn plan(&self, input: &Value) -> Result<Plan> {
        let plan = self.tool.plan(input)?;
        ensure!(
            plan.asks_to_leave_confinement.is_none(),
            "a worker cannot leave its worktree; say that you are blocked"
        );
        Ok(plan.at(Place::Host(LOCAL.into())))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        self.tool.run(input, &self.confined(call)?)
    }

    fn preview(&self, input: &Value, call: &Call) -> Result<String> {
        self.tool.preview(input, &self.confined(call)?)
    }

    fn take_news(&self, agent: &AgentRef) -> Vec<String> {
        self.tool.take_news(agent)
    }

    fn carry_over(&self, call: &Call) -> Option<String> {
        self.tool.carry_over(call)
    }

    fn disregard(&self, input: &Value, call: &Call) {
        self.tool.disregard(input, call);
    }

    fn release(&self, agent: &AgentRef) {
        self.tool.release(agent);
    }
}
