//! The tools that one agent may call, and the one path that each of its calls takes.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use crate::base::Cancel;
use crate::call::{Call, Effect, LOCAL, Permit, Plan, Refusal, Subject};
use crate::config::Secrets;
use crate::hooks::{Hooks, known_as};
use crate::model::message::ToolCall;
use crate::remote::{Steps, Switchboard};
use crate::tool::{self, Tool, ToolOutput, ToolSpec, Understood};

/// An agent's allow-list: a call of any other tool is refused.
pub struct Toolbox {
    tools: Vec<Arc<dyn Tool>>,
    /// The whole spec of each tool, in the same order. A model may be told less.
    specs: Vec<ToolSpec>,
    limits: RoleLimits,
    switchboard: Arc<Switchboard>,
}

/// Which parts of its tools an agent may use.
pub struct RoleLimits {
    pub may_edit: bool,
    pub may_use_server: Box<dyn Fn(&str) -> bool + Send + Sync>,
}

impl Toolbox {
    /// Those of `offered` whose names `allows` accepts.
    pub fn new(
        offered: impl IntoIterator<Item = Arc<dyn Tool>>,
        allows: impl Fn(&str) -> bool,
        limits: RoleLimits,
        switchboard: Arc<Switchboard>,
    ) -> Self {
        let mut tools = Vec::new();
        let mut specs = Vec::new();
        for tool in offered {
            let spec = tool.spec();
            let is_allowed = match tool.variant() {
                Some(variant) => limits.may_edit && (allows(&spec.name) || allows(variant.of)),
                None => allows(&spec.name),
            };
            if is_allowed {
                tools.push(tool);
                specs.push(spec);
            }
        }
        Self { tools, specs, limits, switchboard }
    }

    pub fn get(&self, name: &str) -> Option<&Arc<dyn Tool>> {
        self.find(name).ok().map(|(tool, _)| tool)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<dyn Tool>> {
        self.tools.iter()
    }

    /// What the model with this id is told of its tools.
    pub fn specs_for(&self, model: &str) -> Vec<ToolSpec> {
        let mut specs = Vec::new();
        for (tool, spec) in self.tools.iter().zip(&self.specs) {
            if self.is_withdrawn(&spec.name) {
                continue;
            }
            if let Some(variant) = tool.variant()
                && !model.to_lowercase().contains(variant.family)
                && self.get(variant.of).is_some()
            {
                continue;
            }
            let narrowed = if self.limits.may_edit { None } else { tool.reading_spec() };
            specs.push(narrowed.unwrap_or_else(|| spec.clone()));
        }
        specs
    }

    /// What the user's settings allow on the local host.
    pub fn local_level(&self) -> Permit {
        self.switchboard.level_on(LOCAL).unwrap_or_default()
    }

    /// Whether the agent can launch others.
    pub fn delegates(&self) -> bool {
        self.tools.iter().any(|tool| tool.delegates())
    }

    /// `request` with myco's names for its tool and fields, or why it cannot be understood.
    pub fn understand(&self, request: &ToolCall) -> Result<ToolCall> {
        // These are the whole specs, so a call that the role forbids is refused as such, and not for the
        // fields that its role was not shown.
        let Understood { tool, input } = tool::understand(&request.name, &request.input, &self.specs)?;
        Ok(ToolCall { name: tool, input, ..request.clone() })
    }

    /// What `request` would do, or why it cannot be understood.
    pub fn plan(&self, request: &ToolCall) -> Result<Plan> {
        let ToolCall { name, input, .. } = self.understand(request)?;
        let (tool, _) = self.find(&name)?;
        Ok(Plan { name, ..tool.plan(&input)? })
    }

    /// The plan by which a view shows `request`. One that cannot be understood is shown by its text fields.
    pub fn plan_to_show(&self, request: &ToolCall) -> Plan {
        self.plan(request).unwrap_or_else(|_| {
            let fields = request.input.as_object().into_iter().flatten();
            let texts: Vec<&str> = fields.filter_map(|(_, value)| value.as_str()).collect();
            Plan { name: request.name.clone(), ..Plan::new(Effect::Read, &request.name, texts.join(" ")) }
        })
    }

    /// Takes a planned call past its role's limits and through the gate, and runs it.
    pub(super) fn run(&self, plan: &Plan, input: &Value, call: &Call) -> Result<ToolOutput> {
        let (tool, _) = self.find(&plan.name)?;
        self.check_limits(tool.as_ref(), plan)?;
        ensure!(
            !plan.needs_access() || !input.to_string().contains(Secrets::MASK),
            "this would write {} over a real key. Change only the text around it",
            Secrets::MASK
        );
        let steps = Steps {
            plan: &|changed| {
                let request = ToolCall { id: String::new(), name: plan.name.clone(), input: changed.clone() };
                let plan = self.plan(&request)?;
                self.check_limits(tool.as_ref(), &plan)?;
                Ok((plan, self.understand(&request)?.input))
            },
            preview: &|input, call| tool.preview(input, call),
            run: &|input, call| tool.run(input, call),
        };
        self.switchboard.carry_out(plan, input, call, &steps)
    }

    /// Whether the call is a view or a search that the gate lets pass with no question and no hook.
    pub(super) fn may_start_early(&self, plan: &Plan, input: &Value, call: &Call) -> bool {
        let names_files = plan.targets.iter().all(|target| !target.subject.paths().is_empty());
        plan.only(Effect::Read) && names_files && self.switchboard.admits_quietly(plan, input, call)
    }

    /// Tells the tool that the model will never see the result of `request`.
    pub(super) fn disregard(&self, request: &ToolCall, call: &Call) {
        if let Ok(request) = self.understand(request)
            && let Some(tool) = self.get(&request.name)
        {
            tool.disregard(&request.input, &Call { cancel: Cancel::new(), ..call.clone() });
        }
    }

    pub(super) fn switchboard(&self) -> &Switchboard {
        &self.switchboard
    }

    pub(super) fn hooks(&self) -> &Hooks {
        self.switchboard.hooks()
    }

    /// Whether a rule denies every call of the tool, so that the model need not hear of it.
    fn is_withdrawn(&self, name: &str) -> bool {
        let names: Vec<&str> = [name].into_iter().chain(known_as::tool_name(name)).collect();
        self.switchboard.gate().rules.withdraws(&names)
    }

    fn check_limits(&self, tool: &dyn Tool, plan: &Plan) -> Result<(), Refusal> {
        if self.is_narrowed(tool) && !plan.only(Effect::Read) {
            return Err(Refusal::new(
                "your role may only `view`. Describe the change in your answer instead",
            ));
        }
        for target in &plan.targets {
            if let Subject::Mcp { server, .. } = &target.subject
                && !(self.limits.may_use_server)(server)
            {
                return Err(Refusal::new(format!("your role may not use the MCP server `{server}`")));
            }
        }
        Ok(())
    }

    /// Whether the agent is offered only the reading part of `tool`.
    fn is_narrowed(&self, tool: &dyn Tool) -> bool {
        !self.limits.may_edit && tool.reading_spec().is_some()
    }

    fn find(&self, name: &str) -> Result<(&Arc<dyn Tool>, &ToolSpec)> {
        let Some(index) = self.specs.iter().position(|spec| spec.name == name) else {
            let names: Vec<_> = self.specs.iter().map(|spec| spec.name.as_str()).collect();
            bail!("you have no tool `{name}`. Yours are: {}", names.join(", "));
        };
        Ok((&self.tools[index], &self.specs[index]))
    }
}
