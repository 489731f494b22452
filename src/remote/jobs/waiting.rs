//! A `wait` that outlasts its link. It changes nothing, so unlike a command it may be sent again.

use std::time::Instant;

use anyhow::{Context, Result};
use serde_json::Value;

use super::{FIRST_RETRY, LONGEST_RETRY};
use crate::base::text;
use crate::call::{Call, JobUse};
use crate::host::protocol::{Action, Task};
use crate::host::tools::job::{self, Retell};
use crate::remote::controller::Host;
use crate::remote::link::Link;
use crate::tool::ToolOutput;

/// Runs a call of `tool` on `link`. If it is a wait for `job` and the link is lost, it goes on over a new one,
/// which then takes the place of `link`.
pub fn run_across_links(
    tool: &str,
    input: &Value,
    job: Option<&JobUse>,
    host: &Host,
    link: &mut Link,
    call: &Call,
) -> Result<ToolOutput> {
    let began = Instant::now();
    let mut output = link.run(Task::new(Action::Run, tool, input.clone()), call);
    let Some(JobUse { id: Some(id), waits: Some(limit) }) = job else { return output };
    let deadline = began + *limit;
    while output.is_err() && link.is_lost() && !call.cancel.is_cancelled() && Instant::now() < deadline {
        *link = reconnect(host, deadline, call).with_context(|| {
            format!("the link stayed down for the rest of the wait. Job {id} does not need it")
        })?;
        // An older host knows of no lines, and so has none to tell again.
        let _ = link.perform(&Retell { id: id.clone(), within_ms: began.elapsed().as_millis() as u64 }, call);
        let rest = job::rest_of_wait(input, deadline.saturating_duration_since(Instant::now()));
        output = link.run(Task::new(Action::Run, tool, rest), call);
    }
    output
}

fn reconnect(host: &Host, deadline: Instant, call: &Call) -> Result<Link> {
    let mut retry = FIRST_RETRY;
    loop {
        let pause = retry.min(deadline.saturating_duration_since(Instant::now()));
        (call.progress)(&format!(
            "The link is lost, and the job goes on. Trying again in {}",
            text::duration(pause)
        ));
        call.cancel.sleep(pause)?;
        match host.attach(&call.cancel) {
            Err(_) if Instant::now() < deadline => retry = (retry * 2).min(LONGEST_RETRY),
            outcome => return outcome,
        }
    }
}
