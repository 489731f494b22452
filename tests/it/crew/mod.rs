//! Subagents, background tasks, todos, keywords, verification and waves.

mod keywords;
mod subagents;
mod tasks;
mod todos;
mod verification;
mod waves;

use crate::support::*;

fn subagent(role: &str, prompt: &str) -> Reply {
    call("subagent", json!({"agent": role, "prompt": prompt}))
}

fn launch(role: &str, prompt: &str) -> Reply {
    call("background_task", json!({"agent": role, "description": "some work", "prompt": prompt}))
}

/// Of the tasks launched so far, oldest first.
fn task_ids(request: &Request) -> Vec<String> {
    let launches = request.results.iter().filter_map(|result| result.text.strip_prefix("Started "));
    launches.map(|rest| rest[..11].to_owned()).collect()
}

/// Calls `tool` on the first task.
fn on_first_task(tool: &'static str) -> Reply {
    step(move |request| call(tool, json!({"task_id": task_ids(request)[0], "wait": true})))
}

/// Opens `gate`, and gives `reply`.
fn opening(gate: &Gate, reply: Reply) -> Reply {
    let gate = gate.clone();
    step(move |_| {
        gate.open();
        reply.clone()
    })
}
