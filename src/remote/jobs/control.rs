//! What the user can see of jobs and do to them: the list, a log, a kill, and the count in the footer.

use std::sync::Arc;

use anyhow::{Result, bail};
use serde_json::json;

use super::detached::RunningCommand;
use crate::base::{lock, text};
use crate::call::{Call, Origin};
use crate::host::tools::job::{List, Summary};
use crate::remote::Switchboard;
use crate::remote::controller::Host;
use crate::remote::fan_out::{at_once, fold_errors, short_names};
use crate::tool::HostGroup;

const JOB_TOOL: &str = "job";

/// The jobs of one host, or why it could not be asked.
pub(super) struct Listing {
    pub host: Arc<Host>,
    pub jobs: Result<Vec<Summary>>,
}

enum Found {
    Job { host: String, job: Summary },
    Command(Arc<RunningCommand>),
}

/// What came of looking at a job or killing it.
pub struct JobAnswer {
    /// Markdown, for the user.
    pub report: String,
    /// What the agent must be told, since the host now counts the job's end as reported.
    pub for_agent: Option<String>,
}

impl Switchboard {
    /// The jobs of this machine, of attached remotes and of those where the session has used jobs, and
    /// the commands that the user stopped waiting for.
    pub fn jobs_report(&self, call: &Call) -> String {
        let mut rows = String::new();
        for command in self.detached_commands() {
            let elapsed = text::duration(command.began.elapsed());
            let hosts = command.hosts.join(", ");
            rows += &row([&hosts, &command.id, "running until myco ends", &elapsed, &command.line]);
        }
        let listings = self.list_jobs(call);
        at_once(&listings, |Listing { host, jobs }| {
            if jobs.iter().flatten().any(|job| job.running) {
                self.watch_jobs(host, call);
            }
        });
        table(rows, &listings)
    }

    /// The end of a job's log. `name` is `ID`, or `HOST:ID`.
    pub fn job_log(&self, name: &str, call: &Call) -> Result<JobAnswer> {
        match self.find_job(name, call)? {
            Found::Command(command) => {
                Ok(JobAnswer { report: text::fenced("", &lock(&command.latest_output)), for_agent: None })
            }
            Found::Job { host, job } => {
                let status = self.act_on_job(&host, &job.id, "status", call)?;
                let ending = format!("Job {} on {host} has ended: {}.", job.id, job.state);
                // The host counts what it has shown as told, which may be a line that the agent waits for.
                let news = if job.running {
                    format!("The user looked at a job on {host}:\n{status}")
                } else {
                    ending
                };
                Ok(JobAnswer { report: text::fenced("", &status), for_agent: Some(news) })
            }
        }
    }

    pub fn kill_job(&self, name: &str, call: &Call) -> Result<JobAnswer> {
        match self.find_job(name, call)? {
            Found::Command(command) => {
                command.cancel.cancel();
                Ok(JobAnswer { report: format!("Stopping {}.", command.id), for_agent: None })
            }
            Found::Job { job, .. } if !job.running => {
                bail!("job {} has already ended: {}", job.id, job.state)
            }
            Found::Job { host, job } => {
                let status = self.act_on_job(&host, &job.id, "kill", call)?;
                let note =
                    format!("The user killed job {} on {host}. Do not start it again unasked.", job.id);
                Ok(JobAnswer { report: text::fenced("", &status), for_agent: Some(note) })
            }
        }
    }

    /// How many jobs and detached commands the session has running, as last seen. It asks no host.
    pub fn running_job_count(&self, session_id: &str) -> usize {
        let Some(session) = lock(&self.session).clone().filter(|session| &*session.id == session_id) else {
            return 0;
        };
        let jobs: usize = lock(&session.running_jobs).values().map(Vec::len).sum();
        jobs + self.detached_commands().len()
    }

    /// For a user who leaves: a line for each job that runs on, and for each command that does not.
    /// Only attached hosts are asked; for any other, what was last seen must do.
    pub fn parting_lines(&self, call: &Call) -> Vec<String> {
        let mut running = lock(&self.session(call).running_jobs).clone();
        let hosts = self.hosts.offered();
        let lists = at_once(&hosts, |host| host.attached()?.perform(&List {}, call).ok());
        for (host, jobs) in hosts.iter().zip(lists) {
            if let Some(jobs) = jobs {
                running.insert(host.name.clone(), jobs.into_iter().filter(|job| job.running).collect());
            }
        }
        let mut lines = Vec::new();
        for (host, jobs) in running {
            for job in jobs {
                lines.push(format!(
                    "Job {} runs on, on {host}: {}",
                    job.id,
                    text::one_line(&job.command, 60)
                ));
            }
        }
        for command in self.detached_commands() {
            lines.push(format!("Stopped, since it is no job: {}", text::one_line(&command.line, 60)));
        }
        lines
    }

    fn list_jobs(&self, call: &Call) -> Vec<Listing> {
        let used = self.session(call).visit_log.read().unwrap_or_default().jobs;
        let mut hosts = self.hosts_including(&used);
        hosts.retain(|host| host.attached().is_some() || used.contains(&host.name));
        listings_of(&hosts, call)
    }

    fn find_job(&self, name: &str, call: &Call) -> Result<Found> {
        let (wanted_host, id) = name.rsplit_once(':').map_or((None, name), |(host, id)| (Some(host), id));
        if let Some(command) = self.detached_commands().into_iter().find(|command| command.id == id) {
            return Ok(Found::Command(command));
        }
        let mut found = Vec::new();
        let mut unreached = String::new();
        for Listing { host, jobs } in self.list_jobs(call) {
            match jobs {
                _ if wanted_host.is_some_and(|wanted| wanted != host.name) => {}
                Ok(jobs) => found
                    .extend(jobs.into_iter().find(|job| job.id == id).map(|job| (host.name.clone(), job))),
                Err(error) => unreached += &format!("\n{error:#}"),
            }
        }
        if found.len() > 1 {
            let names: Vec<String> = found.iter().map(|(host, _)| format!("{host}:{id}")).collect();
            bail!("several hosts have a job `{id}`. Name one of: {}", names.join(", "));
        }
        match found.pop() {
            Some((host, job)) => Ok(Found::Job { host, job }),
            None => bail!("there is no job `{name}`; /jobs lists them{unreached}"),
        }
    }

    pub(super) fn act_on_job(&self, host: &str, id: &str, action: &str, call: &Call) -> Result<String> {
        let input = json!({"action": action, "job_id": id});
        let output = self.run_tool(host, JOB_TOOL, input, Origin::User, &call.quiet())?;
        if output.is_error {
            bail!(output.text);
        }
        let host = self.hosts.find(Some(host))?;
        super::note_running_jobs(&host, &self.session(call), call);
        Ok(output.text)
    }
}

pub(super) fn listings_of(hosts: &[Arc<Host>], call: &Call) -> Vec<Listing> {
    at_once(hosts, |host| {
        let jobs = host.attach(&call.cancel).and_then(|link| link.perform(&List {}, call));
        Listing { host: host.clone(), jobs }
    })
}

/// A Markdown table of `rows` and the jobs of `listings`, and below it why some hosts gave none.
pub(super) fn table(mut rows: String, listings: &[Listing]) -> String {
    for Listing { host, jobs } in listings {
        for job in jobs.iter().flatten() {
            rows += &row([&host.name, &job.id, &job.state, &job.elapsed, &job.command]);
        }
    }
    let mut problems = String::new();
    for problem in unreached(listings) {
        problems += &format!("\n{}\n", text::fenced("", &problem));
    }
    if rows.is_empty() {
        return format!("No jobs.\n{problems}");
    }
    format!("| Host | Job | State | Time | Command |\n|---|---|---|---|---|\n{rows}{problems}")
}

/// Why hosts could not be asked, once for each reason.
pub(super) fn unreached(listings: &[Listing]) -> Vec<String> {
    let errors = listings.iter().filter_map(|it| Some((it.host.name.as_str(), it.jobs.as_ref().err()?)));
    let describe = |group: HostGroup| match &group.hosts[..] {
        [_] => group.text,
        several => format!("{}:\n{}", short_names(several), group.text),
    };
    fold_errors(errors).into_iter().map(describe).collect()
}

fn row(cells: [&str; 5]) -> String {
    format!("| {} |\n", cells.map(|cell| text::literal_cell(cell, 70)).join(" | "))
}
