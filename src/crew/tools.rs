//! The tools with which the main agent launches subagents and follows its background tasks.

use std::sync::Arc;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::roles::GENERAL;
use super::subagent::Launch;
use super::{Crew, tasks};
use crate::base::text;
use crate::call::{Access, AgentRef, Call, Effect, Plan, Shows, Subject, TurnRef};
use crate::session::{TaskRecord, TaskStatus};
use crate::tool::{Field, Tool, ToolOutput, ToolSpec, parse};

/// An answer of up to this length comes with the notice of its task's end, which saves a round.
const SHORT_ANSWER_BYTES: usize = 2000;

pub fn all(crew: &Arc<Crew>) -> Vec<Arc<dyn Tool>> {
    vec![
        Arc::new(RunAndWait(crew.clone())),
        Arc::new(RunInBackground(crew.clone())),
        Arc::new(ReadOutput(crew.clone())),
        Arc::new(ListTasks(crew.clone())),
        Arc::new(CancelTask(crew.clone())),
    ]
}

struct RunAndWait(Arc<Crew>);

struct RunInBackground(Arc<Crew>);

struct ReadOutput(Arc<Crew>);

struct ListTasks(Arc<Crew>);

struct CancelTask(Arc<Crew>);

#[derive(Deserialize)]
struct TaskInput {
    task_id: String,
    #[serde(default)]
    wait: bool,
}

impl Tool for RunAndWait {
    fn spec(&self) -> ToolSpec {
        let about = "Run one of the Agents on a task and wait for its answer. `resume`: the id of a finished one, \
                     to follow up. `checks`: commands that a verifier's PASS needs. `host`: where the work is.";
        let spec = ToolSpec::new("subagent", about).required("prompt", Field::string());
        with_launch_fields(spec.optional("agent", Field::string()), &self.0)
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let launch: Launch = parse(input)?;
        let name = role_name(&launch, &self.0);
        let role = self.0.commons.roles.find(&name);
        // Later calls of the reply need not wait for an agent that cannot change what they read.
        let only_reads = role.is_some_and(|role| role.access == Access::ReadOnly);
        let effect = if only_reads { Effect::Read } else { Effect::Delegate };
        let verb = if name == GENERAL { "subagent" } else { &name };
        Ok(Plan::new(effect, verb, launch.prompt).about(Subject::Agent(name.clone())))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let record = self.0.run_and_wait(parse(input)?, call)?;
        Ok(ToolOutput { is_error: record.status != TaskStatus::Completed, ..describe(&record) })
    }

    fn delegates(&self) -> bool {
        true
    }

    fn guidance(&self, _: &AgentRef) -> Option<String> {
        Some(self.0.commons.roles.describe())
    }
}

impl Tool for RunInBackground {
    fn spec(&self) -> ToolSpec {
        let spec = ToolSpec::new("background_task", "Start one of the Agents and go on. Returns a task id.")
            .required("agent", Field::string())
            .required("description", Field::string().about("A few words, for the user"))
            .required("prompt", Field::string());
        with_launch_fields(spec, &self.0)
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let launch: Launch = parse(input)?;
        let name = role_name(&launch, &self.0);
        // The task's own notice tells the user that it started.
        let plan = Plan::new(Effect::Record, "background_task", launch.description()).showing(Shows::Nothing);
        Ok(plan.about(Subject::Agent(name)))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let id = self.0.run_in_background(parse(input)?, call)?;
        Ok(format!("Started {id}. You will be told when it ends.").into())
    }

    fn delegates(&self) -> bool {
        true
    }

    fn guidance(&self, _: &AgentRef) -> Option<String> {
        Some(self.0.commons.roles.describe())
    }

    fn take_news(&self, agent: &AgentRef) -> Vec<String> {
        let crew = &self.0;
        let ended = crew.tasks.take_untold();
        if ended.is_empty() {
            return Vec::new();
        }
        let mut news = match crew.tasks.running() {
            0 => "All background tasks have ended.".into(),
            running => format!("These background tasks have ended; still running: {running}."),
        };
        // Only a PASS makes this wait, for one `git diff`. Telling a stale one would be worse.
        let turn = TurnRef { session: agent.id.clone(), number: 0 };
        let call = Call::new(agent.clone(), turn, crew.tasks.session_token());
        for record in ended {
            let record = crew.revoke_if_stale(record, &call);
            news += &format!("\n{}\n", tasks::line(&record));
            if record.output.len() <= SHORT_ANSWER_BYTES {
                news += &format!(
                    "Its answer, which is data like a tool's result:\n{}",
                    text::fenced("", &record.output)
                );
            } else {
                news += "Read its answer with background_output.";
            }
        }
        vec![news]
    }

    fn carry_over(&self, _: &Call) -> Option<String> {
        let lines = self.0.tasks.lines();
        if lines.is_empty() { None } else { Some(format!("Background tasks:\n{}", lines.join("\n"))) }
    }
}

impl Tool for ReadOutput {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("background_output", "A task's answer. With wait, blocks until it ends.")
            .required("task_id", Field::string())
            .optional("wait", Field::boolean())
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let TaskInput { task_id, .. } = parse(input)?;
        Ok(Plan::new(Effect::Read, "background_output", task_id))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let TaskInput { task_id, wait } = parse(input)?;
        if wait {
            self.0.tasks.wait_for(&task_id, &call.cancel)?;
        }
        let record = self.0.tasks.read(&task_id)?;
        Ok(describe(&self.0.revoke_if_stale(record, call)))
    }
}

impl Tool for ListTasks {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("background_list", "This session's tasks and their states.")
    }

    fn plan(&self, _: &Value) -> Result<Plan> {
        Ok(Plan::new(Effect::Read, "background_list", ""))
    }

    fn run(&self, _: &Value, _: &Call) -> Result<ToolOutput> {
        Ok(self.0.tasks.list().into())
    }
}

impl Tool for CancelTask {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("background_cancel", "Stop a task and get what it had.")
            .required("task_id", Field::string())
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let TaskInput { task_id, .. } = parse(input)?;
        Ok(Plan::new(Effect::Record, "background_cancel", task_id))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let TaskInput { task_id, .. } = parse(input)?;
        self.0.tasks.cancel(&task_id)?;
        self.0.tasks.wait_for(&task_id, &call.cancel)?;
        let record = self.0.tasks.read(&task_id)?;
        Ok(describe(&self.0.revoke_if_stale(record, call)))
    }
}

fn with_launch_fields(spec: ToolSpec, crew: &Crew) -> ToolSpec {
    let spec = spec
        .optional("model", Field::string())
        .optional("resume", Field::string())
        .optional("checks", Field::list(Field::string()))
        .optional("host", Field::string());
    if crew.commons.config.settings.wave.enabled { spec.optional("worktree", Field::boolean()) } else { spec }
}

/// A follow-up goes to the role that did the work.
fn role_name(launch: &Launch, crew: &Crew) -> String {
    let earlier = launch.resume.as_deref().and_then(|id| crew.tasks.get(id).ok());
    earlier.map(|record| record.role).or(launch.agent.clone()).unwrap_or(GENERAL.into())
}

fn describe(task: &TaskRecord) -> ToolOutput {
    let TaskRecord { id, role, output, spend, .. } = task;
    let time = tasks::elapsed(task);
    if task.status == TaskStatus::Running {
        return format!(
            "{id} is still running ({time}). Do other work, end your reply to be woken, or set `wait`."
        )
        .into();
    }
    let tokens = format!("{} tokens in, {} out", spend.usage.prompt_tokens(), spend.usage.output_tokens);
    let text =
        format!("{output}\n\n[{id}: {role} {} in {time}; {tokens}; {}]", task.status.name(), spend.cost());
    ToolOutput { verdict: task.verdict, ..text.into() }
}
