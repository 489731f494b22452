//! The tools with which the main agent launches subagents and follows its background tasks.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::Crew;
use super::roles::{FORGE, GENERAL};
use super::subagent::Assignment;
use super::tasks::elapsed;
use crate::agent::End;
use crate::base::{lock, text};
use crate::call::{Access, AgentRef, Call, Effect, Plan, Shows, Subject};
use crate::session::{Spend, TaskRecord, TaskStatus};
use crate::tool::{Field, Tool, ToolOutput, ToolSpec, parse};

const MAX_PER_TURN: usize = 50;

pub fn all(crew: &Arc<Crew>) -> Vec<Arc<dyn Tool>> {
    let kinds = [Kind::Subagent, Kind::Launch, Kind::Output, Kind::List, Kind::Cancel];
    kinds.map(|kind| Arc::new(CrewTool { kind, crew: crew.clone() }) as _).into()
}

struct CrewTool {
    kind: Kind,
    crew: Arc<Crew>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Subagent,
    Launch,
    Output,
    List,
    Cancel,
}

#[derive(Deserialize)]
struct Launch {
    prompt: String,
    agent: Option<String>,
    model: Option<String>,
    description: Option<String>,
}

#[derive(Deserialize)]
struct Follow {
    task_id: String,
    #[serde(default)]
    wait: bool,
}

impl Tool for CrewTool {
    fn spec(&self) -> ToolSpec {
        let by_id = |name, about| ToolSpec::new(name, about).required("task_id", Field::string());
        match self.kind {
            Kind::Subagent => {
                ToolSpec::new("subagent", "Run one of the Agents on a task and wait for its answer.")
                    .required("prompt", Field::string())
                    .optional("agent", Field::string())
                    .optional("model", Field::string())
            }
            Kind::Launch => {
                ToolSpec::new("background_task", "Start one of the Agents and go on. Returns a task id.")
                    .required("agent", Field::string())
                    .required("description", Field::string().about("A few words, for the user"))
                    .required("prompt", Field::string())
                    .optional("model", Field::string())
            }
            Kind::Output => by_id("background_output", "A task's answer. With wait, blocks until it ends.")
                .optional("wait", Field::boolean()),
            Kind::List => ToolSpec::new("background_list", "This session's tasks and their states."),
            Kind::Cancel => by_id("background_cancel", "Stop a task and get what it had."),
        }
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let (effect, verb) = match self.kind {
            Kind::Subagent | Kind::Launch => return Ok(self.plan_launch(parse(input)?)),
            Kind::List => return Ok(Plan::new(Effect::Read, "background_list", "")),
            Kind::Output => (Effect::Read, "background_output"),
            Kind::Cancel => (Effect::Record, "background_cancel"),
        };
        let Follow { task_id, .. } = parse(input)?;
        Ok(Plan::new(effect, verb, task_id))
    }

    fn delegates(&self) -> bool {
        matches!(self.kind, Kind::Subagent | Kind::Launch)
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let (crew, tasks) = (&self.crew, &self.crew.tasks);
        match self.kind {
            Kind::Subagent | Kind::Launch => {
                let Launch { prompt, agent, model, description } = parse(input)?;
                let description = description.unwrap_or_else(|| text::one_line(&prompt, 60));
                let assignment =
                    crew.assign(agent.as_deref().unwrap_or(GENERAL), model.as_deref(), prompt)?;
                if self.kind == Kind::Launch {
                    let id = crew.launch(assignment, &description, call)?;
                    return Ok(format!("Started {id}. You will be told when it ends.").into());
                }
                crew.run_and_wait(assignment, &description, call)
            }
            Kind::Output => {
                let Follow { task_id, wait } = parse(input)?;
                Ok(describe(&tasks.read(&task_id, wait.then_some(&call.cancel))?).into())
            }
            Kind::List => Ok(tasks.list().into()),
            Kind::Cancel => {
                let Follow { task_id, .. } = parse(input)?;
                tasks.cancel(&task_id)?;
                Ok(describe(&tasks.read(&task_id, Some(&call.cancel))?).into())
            }
        }
    }

    fn guidance(&self, _: &AgentRef) -> Option<String> {
        matches!(self.kind, Kind::Subagent | Kind::Launch).then(|| self.crew.commons.roles.describe())
    }

    fn take_news(&self, _: &AgentRef) -> Vec<String> {
        (self.kind == Kind::Launch).then(|| self.crew.tasks.take_news()).flatten().into_iter().collect()
    }

    fn carry_over(&self, _: &Call) -> Option<String> {
        (self.kind == Kind::Launch).then(|| self.crew.tasks.carry_over()).flatten()
    }
}

impl CrewTool {
    fn plan_launch(&self, launch: Launch) -> Plan {
        let name = launch.agent.as_deref().unwrap_or(GENERAL);
        let role = self.crew.commons.roles.find(name);
        let plan = if self.kind == Kind::Launch {
            let detail = format!("{name}: {}", launch.description.unwrap_or_default());
            Plan::new(Effect::Record, "background_task", detail).showing(Shows::Nothing)
        } else {
            // An agent that can only read may run beside other reads.
            let only_reads = role.is_some_and(|role| role.access == Access::ReadOnly);
            let effect = if only_reads { Effect::Read } else { Effect::Delegate };
            Plan::new(effect, launch.agent.as_deref().unwrap_or("subagent"), launch.prompt)
        };
        plan.about(Subject::Agent(role.map_or(name, |role| &role.name).into()))
    }
}

impl Crew {
    fn run_and_wait(
        self: &Arc<Self>,
        assignment: Assignment,
        description: &str,
        call: &Call,
    ) -> Result<ToolOutput> {
        if assignment.role.name != FORGE {
            self.count_waited_for(call.turn.number)?;
            let report = self.run(assignment, call);
            return Ok(ToolOutput {
                is_error: report.end.is_err(),
                verdict: report.verdict,
                ..report.text.into()
            });
        }
        // A wave is applied by task ids, so a worker needs one even when it is waited for.
        let id = self.launch(assignment, description, call)?;
        let record =
            self.tasks.read(&id, Some(&call.cancel)).inspect_err(|_| drop(self.tasks.cancel(&id)))?;
        Ok(ToolOutput { is_error: record.status != TaskStatus::Completed, ..describe(&record).into() })
    }

    fn count_waited_for(&self, turn: u32) -> Result<()> {
        let mut count = lock(&self.waited_for);
        *count = (turn, if count.0 == turn { count.1 + 1 } else { 1 });
        ensure!(count.1 <= MAX_PER_TURN, "a turn may run {MAX_PER_TURN} subagents. Do the rest yourself");
        Ok(())
    }

    fn launch(self: &Arc<Self>, assignment: Assignment, description: &str, call: &Call) -> Result<String> {
        let (id, cancel) = self.tasks.admit(&assignment.role.name, description, &assignment.session)?;
        let call = Call { cancel, attended: false, ..call.quiet() };
        let (crew, task) = (self.clone(), id.clone());
        thread::spawn(move || {
            if catch_unwind(AssertUnwindSafe(|| crew.run_task(&task, assignment, &call))).is_err() {
                crew.tasks.finish(&task, TaskStatus::Failed, "It crashed: a bug in myco.", Spend::default());
            }
        });
        Ok(id)
    }

    fn run_task(&self, id: &str, assignment: Assignment, call: &Call) {
        let (limit, watch) = (self.tasks.time_limit(), call.cancel.child());
        let watchdog = {
            let (watch, task) = (watch.clone(), call.cancel.clone());
            thread::spawn(move || watch.sleep(limit).inspect(|()| task.cancel()).is_ok())
        };
        let report = self.run(assignment, call);
        watch.cancel();
        let timed_out = watchdog.join().unwrap_or(false);
        let (status, text) = match report.end {
            Ok(()) => (TaskStatus::Completed, report.text),
            Err(End::Cancelled) if timed_out => {
                let why = format!("Aborted at its time limit of {}", text::duration(limit));
                (TaskStatus::Failed, format!("{why} (background.timeout_minutes). {}", report.text))
            }
            Err(End::Cancelled) => (TaskStatus::Cancelled, report.text),
            Err(_) => (TaskStatus::Failed, report.text),
        };
        self.tasks.finish(id, status, &text, report.spend);
    }
}

fn describe(task: &TaskRecord) -> String {
    let (id, time) = (&task.id, elapsed(task.seconds));
    if task.status == TaskStatus::Running {
        return format!(
            "{id} is still running ({time}). Do other work, end your reply to be woken, or set `wait`."
        );
    }
    let (usage, cost) = (task.spend.usage, task.spend.cost());
    let tokens = format!("{} tokens in, {} out", usage.prompt_tokens(), usage.output_tokens);
    format!("{}\n\n[{id}: {} {} in {time}; {tokens}; {cost}]", task.output, task.role, task.status.name())
}
