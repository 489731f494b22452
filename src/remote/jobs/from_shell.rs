//! `myco jobs`: listing, reading and killing jobs with no session and no model.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::control::{listings_of, table, unreached};
use crate::base::{Cancel, short_id, text};
use crate::call::{AgentRef, Call, LOCAL, TurnRef};
use crate::remote::Switchboard;
use crate::remote::controller::Host;
use crate::remote::fan_out::{at_once, short_names};
use crate::remote::visit_log::VisitLog;

#[derive(Clone, Copy)]
pub enum JobAction {
    Log,
    Kill,
}

impl Switchboard {
    /// A Markdown table of the jobs on the hosts of `selection`, and whether every host answered.
    pub fn list_jobs_for_shell(&self, selection: Option<&str>) -> Result<(String, bool)> {
        let listings = listings_of(&self.hosts_for_shell(selection)?, &call_outside_session());
        Ok((table(String::new(), &listings), listings.iter().all(|listing| listing.jobs.is_ok())))
    }

    /// Acts on the job `id` on each host of `selection` that has one, and gives each report to `show`.
    /// Without a selection, only one host may have it.
    pub fn act_on_job_for_shell(
        &self,
        action: JobAction,
        id: &str,
        selection: Option<&str>,
        show: impl Fn(&str),
    ) -> Result<()> {
        let call = call_outside_session();
        let listings = listings_of(&self.hosts_for_shell(selection)?, &call);
        let having = listings.iter().filter(|listing| listing.jobs.iter().flatten().any(|job| job.id == id));
        let hosts: Vec<&str> = having.map(|listing| listing.host.name.as_str()).collect();
        let shown_id = text::one_line(id, 80);
        let mut problems = unreached(&listings);
        if hosts.is_empty() {
            problems
                .insert(0, format!("no job `{shown_id}` was found; `myco jobs --host NAMES` lists a host's"));
        } else if selection.is_none() && hosts.len() > 1 {
            bail!("{} each have a job `{shown_id}`. Choose with --host", short_names(&hosts));
        } else if selection.is_none() {
            // The job was found, so hosts that the user did not ask about are of no interest.
            problems.clear();
        }
        let action = match action {
            JobAction::Log => "status",
            JobAction::Kill => "kill",
        };
        for (host, report) in
            hosts.iter().zip(at_once(&hosts, |host| self.act_on_job(host, id, action, &call)))
        {
            match report {
                Ok(report) => show(&format!("On {host}: {report}")),
                Err(error) => problems.push(format!("On {host}: {error:#}")),
            }
        }
        ensure!(problems.is_empty(), problems.join("\n"));
        Ok(())
    }

    /// By default this machine, and every host where some session has yet to hear of a job's end.
    fn hosts_for_shell(&self, selection: Option<&str>) -> Result<Vec<Arc<Host>>> {
        if let Some(selection) = selection {
            let hosts = self.hosts.select(selection)?;
            if let Some(off) = hosts.iter().find(|host| host.policy.permit.off) {
                bail!("{}: access is off in config.toml", off.name);
            }
            return Ok(hosts);
        }
        let awaited = VisitLog::awaited_by_any_session(&self.config.site);
        let mut hosts = self.hosts_including(&awaited);
        hosts.retain(|host| host.name == LOCAL || awaited.contains(&host.name));
        Ok(hosts)
    }
}

fn call_outside_session() -> Call {
    let id: Arc<str> = short_id().into();
    Call::new(AgentRef { id: id.clone(), role: None }, TurnRef { session: id, number: 0 }, Cancel::new())
}
