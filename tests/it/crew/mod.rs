//! Subagents, background tasks, todos, keywords, verification and waves.

mod follow_ups;
mod keywords;
mod reviews;
mod subagents;
mod tasks;
mod todos;
mod verification;
mod waves;
mod worktrees;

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

/// The id that ends the result of a subagent that was waited for.
fn id_in(result: &ToolResult) -> String {
    result.text[result.text.rfind("[bg_").expect(&result.text) + 1..][..11].to_owned()
}

/// Gives a follow-up to the subagent of the first result.
fn follow_up(prompt: &'static str) -> Reply {
    step(move |request| call("subagent", json!({"resume": id_in(&request.results[0]), "prompt": prompt})))
}

/// A subagent's answer, without the line on its id and cost.
fn answer_in(result: &ToolResult) -> &str {
    result.text.rsplit_once("\n\n[bg_").expect(&result.text).0
}
