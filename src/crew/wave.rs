//! Parallel waves: workers hand in whole files, and the main agent lands them without reading them.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::Crew;
use super::evidence::Evidence;
use super::roles::FORGE;
use crate::base::text;
use crate::call::{Call, Effect, Plan, Shows, Subject};
use crate::config::Secrets;
use crate::host::wave::{Apply, File, Rollback, Worker};
use crate::remote::{place_of, with_host_field};
use crate::session::TaskStatus;
use crate::tool::{Field, Tool, ToolOutput, ToolSpec, parse};

pub fn tools(crew: &Arc<Crew>) -> Vec<Arc<dyn Tool>> {
    vec![Arc::new(ApplyTool(crew.clone())), Arc::new(RollbackTool(crew.clone()))]
}

/// `wave_submit`. The call itself, in the worker's session, is the payload.
pub struct Submit;

struct ApplyTool(Arc<Crew>);

struct RollbackTool(Arc<Crew>);

#[derive(Deserialize)]
struct Submission {
    status: Status,
    #[serde(default)]
    files: Vec<File>,
    reason: Option<String>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Status {
    Done,
    Blocked,
}

#[derive(Deserialize)]
struct ApplyInput {
    task_ids: Vec<String>,
    root: Option<String>,
}

#[derive(Deserialize)]
struct RollbackInput {
    wave_id: Option<String>,
    #[serde(default)]
    force: bool,
}

impl Tool for Submit {
    fn spec(&self) -> ToolSpec {
        let file = Field::record([("path", Field::string()), ("content", Field::string())]);
        ToolSpec::new("wave_submit", "Hand in all your files, whole. A later call replaces an earlier one.")
            .required("status", Field::one_of(&["done", "blocked"]))
            .optional("files", Field::list(file))
            .optional("reason", Field::string().about("Why you are blocked"))
    }

    fn plan(&self, _: &Value) -> Result<Plan> {
        Ok(Plan::new(Effect::Record, "wave_submit", ""))
    }

    fn run(&self, input: &Value, _: &Call) -> Result<ToolOutput> {
        let Submission { files, .. } = parse(input)?;
        Ok(format!("Recorded, with {}. Now give your short answer.", text::count(files.len(), "file")).into())
    }
}

impl Tool for ApplyTool {
    fn spec(&self) -> ToolSpec {
        with_host_field(
            ToolSpec::new("wave_apply", "Write the files of finished forge tasks, all or none.")
                .required("task_ids", Field::list(Field::string()))
                .optional("root", Field::string()),
        )
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let ApplyInput { task_ids, root } = parse(input)?;
        let plan = Plan::new(Effect::Write, "wave_apply", task_ids.join(" ")).showing(Shows::Diff);
        Ok(plan.about(Subject::path(root.as_deref().unwrap_or("."))).at(place_of(input)))
    }

    fn preview(&self, input: &Value, call: &Call) -> Result<String> {
        self.0.commons.harness.preview(&self.wave(input)?, call)
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        self.0.commons.harness.perform(&self.wave(input)?, call)
    }
}

impl ApplyTool {
    fn wave(&self, input: &Value) -> Result<Apply> {
        self.0.check_waves_unlocked()?;
        let ApplyInput { task_ids, root } = parse(input)?;
        ensure!(!task_ids.is_empty(), "task_ids is empty; name the forge tasks of the wave");
        let (mut workers, mut refusals) = (Vec::new(), Vec::new());
        for (at, id) in task_ids.iter().enumerate() {
            match self.worker(id) {
                _ if task_ids[..at].contains(id) => {}
                Ok(worker) => workers.push(worker),
                Err(error) => refusals.push(format!("- {id}: {error:#}")),
            }
        }
        ensure!(
            refusals.is_empty(),
            "the wave was refused, and nothing was written:\n{}",
            refusals.join("\n")
        );
        Ok(Apply { root, workers })
    }

    fn worker(&self, id: &str) -> Result<Worker> {
        let task = self.0.tasks.read(id, None)?;
        ensure!(task.role == FORGE, "it is a {} task, and only forge hands in files", task.role);
        ensure!(
            task.status == TaskStatus::Completed,
            "it never finished (its state: {})",
            task.status.name()
        );
        let mut evidence = Evidence::default();
        self.0.tasks.replay(id, |entry| evidence.note(entry))?;
        let submission = evidence.submission.context("it never finished: it did not call wave_submit")?;
        let Submission { status, files, reason } = parse(&submission)?;
        if status == Status::Blocked {
            bail!("it is blocked: {}", text::one_line(reason.as_deref().unwrap_or("it gave no reason"), 300));
        }
        if let Some(file) = files.iter().find(|file| file.content.contains(Secrets::MASK)) {
            bail!("{} holds the mask of a hidden key, which would replace the real one", file.path);
        }
        Ok(Worker { id: task.id, files, seen: evidence.seen.into_values().collect() })
    }
}

impl Tool for RollbackTool {
    fn spec(&self) -> ToolSpec {
        with_host_field(
            ToolSpec::new(
                "wave_rollback",
                "Take back a wave (default: the last). Skips files edited since, unless forced.",
            )
            .optional("wave_id", Field::string())
            .optional("force", Field::boolean()),
        )
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let RollbackInput { wave_id, .. } = parse(input)?;
        let plan = Plan::new(Effect::Write, "wave_rollback", wave_id.unwrap_or_default());
        Ok(plan.showing(Shows::Diff).at(place_of(input)))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let RollbackInput { wave_id, force } = parse(input)?;
        self.0.commons.harness.perform(&Rollback { wave_id, force }, call)
    }

    fn preview(&self, input: &Value, call: &Call) -> Result<String> {
        let RollbackInput { wave_id, force } = parse(input)?;
        self.0.commons.harness.preview(&Rollback { wave_id, force }, call)
    }
}
