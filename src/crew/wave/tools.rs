//! `wave_apply` and `wave_rollback`, with which the main agent lands a wave and takes it back.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::submission::{WorkerLog, is_same_path};
use crate::call::{Call, Effect, Place, Plan, Shows, Subject};
use crate::crew::Crew;
use crate::crew::roles::Duty;
use crate::host::wave::{self, Apply, Check, Rollback, Worker};
use crate::remote::with_host_field;
use crate::session::{Store, Submission, TaskRecord, TaskStatus};
use crate::tool::{Field, Tool, ToolOutput, ToolSpec, parse};

pub fn tools(crew: &Arc<Crew>) -> Vec<Arc<dyn Tool>> {
    vec![Arc::new(ApplyTool(crew.clone())), Arc::new(RollbackTool(crew.clone()))]
}

struct ApplyTool(Arc<Crew>);

struct RollbackTool(Arc<Crew>);

#[derive(Deserialize)]
struct ApplyInput {
    task_ids: Vec<String>,
    root: Option<String>,
    host: Option<String>,
}

#[derive(Deserialize)]
struct RollbackInput {
    wave_id: Option<String>,
    #[serde(default)]
    force: bool,
    host: Option<String>,
}

/// A wave that is ready to be sent to its host.
struct Gathered {
    apply: Apply,
    /// What the main agent should know about workers that handed in less than it may expect.
    remarks: Vec<String>,
}

impl Tool for ApplyTool {
    fn spec(&self) -> ToolSpec {
        with_host_field(
            ToolSpec::new("wave_apply", "Write the changes of finished forge tasks, all or none.")
                .required("task_ids", Field::list(Field::string()))
                .optional("root", Field::string()),
        )
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let input: ApplyInput = parse(input)?;
        let plan = Plan::new(Effect::Write, "wave_apply", input.task_ids.join(" ")).showing(Shows::Diff);
        // The files themselves are named, so that a rule about one of them binds a wave too.
        let root = input.root.as_deref().map_or(String::new(), |root| format!("{root}/"));
        let mut paths = Vec::new();
        for log in input.task_ids.iter().filter_map(|id| self.log_of(&self.0.tasks.get(id).ok()?).ok()) {
            for file in log.submission.files() {
                paths.extend(
                    [&file.path].into_iter().chain(&file.move_to).map(|path| format!("{root}{path}")),
                );
            }
        }
        Ok(plan.about(Subject::Paths(paths)).at(Place::Host(self.host(&input))))
    }

    fn preview(&self, input: &Value, call: &Call) -> Result<String> {
        self.0.commons.switchboard.preview(&self.gather(&parse(input)?)?.apply, call)
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let switchboard = &self.0.commons.switchboard;
        let Gathered { apply, remarks } = self.gather(&parse(input)?)?;
        // A host that is too old to know this request would also land the wave by its older, looser rules.
        switchboard.perform(&Check { root: apply.root.clone(), workers: Vec::new() }, call)?;
        let mut output = switchboard.perform(&apply, call)?;
        for worker in &apply.workers {
            self.0.tasks.amend(&worker.id, |record| record.landed_in.clone_from(&apply.id));
        }
        if !remarks.is_empty() {
            output.text += &remarks.join("\n");
            output.warning = Some(remarks.join("\n"));
        }
        Ok(output)
    }
}

impl ApplyTool {
    fn host(&self, input: &ApplyInput) -> String {
        input.host.clone().unwrap_or_else(|| self.0.default_host())
    }

    fn gather(&self, input: &ApplyInput) -> Result<Gathered> {
        self.0.check_waves_unlocked()?;
        ensure!(!input.task_ids.is_empty(), "task_ids is empty; name the forge tasks of the wave");
        let apply = Apply { id: Some(wave::new_id()), root: input.root.clone(), workers: Vec::new() };
        let mut wave = Gathered { apply, remarks: Vec::new() };
        let mut refusals = String::new();
        for (position, id) in input.task_ids.iter().enumerate() {
            let is_repeated = input.task_ids[..position].contains(id);
            if !is_repeated && let Err(error) = self.add_worker(id, input, &mut wave) {
                refusals += &format!("\n- {id}: {error:#}");
            }
        }
        ensure!(refusals.is_empty(), "the wave was refused, and nothing was written:{refusals}");
        ensure!(!wave.apply.workers.is_empty(), "there is nothing to apply.\n{}", wave.remarks.join("\n"));
        Ok(wave)
    }

    fn add_worker(&self, id: &str, input: &ApplyInput, wave: &mut Gathered) -> Result<()> {
        let task = self.0.tasks.read(id)?;
        let is_worker = self.0.commons.roles.find(&task.role).is_some_and(|role| role.duty == Duty::WaveWork);
        ensure!(is_worker, "it is a {} task, and only forge hands in files", task.role);
        ensure!(task.status != TaskStatus::Running, "it is still running");
        let log = self.log_of(&task)?;
        let submission = log.ready()?;
        ensure!(
            task.status == TaskStatus::Completed,
            "it never finished (its state: {})",
            task.status.name()
        );
        self.check_place(submission, input)?;

        if submission.files().next().is_none() || !submission.refused_paths.is_empty() {
            wave.remarks.push(format!("{}: {}", task.id, log.summary()));
        }
        for part in submission.parts.iter().filter(|part| !part.files.is_empty()) {
            wave.apply.workers.push(Worker {
                id: task.id.clone(),
                landed_in: task.landed_in.clone(),
                ..part.clone()
            });
        }
        Ok(())
    }

    /// Files that were written for one place must not land in another.
    fn check_place(&self, submission: &Submission, input: &ApplyInput) -> Result<()> {
        if let Some(host) = submission.host.as_ref().filter(|host| **host != self.host(input)) {
            bail!("its files are for the host `{host}`; give that as `host`");
        }
        if let Some(root) = &submission.root
            && !is_same_path(root, input.root.as_deref().unwrap_or("."))
        {
            bail!("its paths start from `{root}`; give that as `root`");
        }
        Ok(())
    }

    fn log_of(&self, task: &TaskRecord) -> Result<WorkerLog> {
        if let Some(session) = self.0.tasks.unsaved_session(&task.id) {
            return WorkerLog::of(&session);
        }
        let mut log = WorkerLog::default();
        Store::new(&self.0.commons.config.site).read(&task.session, |entry| log.add(entry))?;
        Ok(log)
    }
}

impl Tool for RollbackTool {
    fn spec(&self) -> ToolSpec {
        let about = "Take back a wave (default: the last). Skips files edited since, unless forced.";
        with_host_field(
            ToolSpec::new("wave_rollback", about)
                .optional("wave_id", Field::string())
                .optional("force", Field::boolean()),
        )
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let RollbackInput { wave_id, host, .. } = parse(input)?;
        let plan = Plan::new(Effect::Write, "wave_rollback", wave_id.unwrap_or_default());
        Ok(plan.showing(Shows::Diff).at(Place::Host(host.unwrap_or_else(|| self.0.default_host()))))
    }

    fn preview(&self, input: &Value, call: &Call) -> Result<String> {
        let RollbackInput { wave_id, force, .. } = parse(input)?;
        self.0.commons.switchboard.preview(&Rollback { wave_id, force }, call)
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let RollbackInput { wave_id, force, .. } = parse(input)?;
        self.0.commons.switchboard.perform(&Rollback { wave_id, force }, call)
    }
}
