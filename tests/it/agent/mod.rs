//! The main agent: its loop, its prompt, its sessions, and the commands around it.

mod arguments;
mod calls;
mod ceiling;
mod commands;
mod compaction;
#[cfg(target_os = "linux")]
mod early_reads;
mod flags;
mod loops;
mod media;
mod prompt;
mod sessions;
mod situation;
mod turns;

use std::path::PathBuf;

use crate::support::*;

/// Runs one turn, and gives the id of its session.
fn saved_session(world: &World, prompt: &str, script: impl IntoIterator<Item = Reply>) -> String {
    let run = world.prompt(prompt).args(["--output-format", "json"]).script(script).run();
    run.json()["session_id"].as_str().unwrap().into()
}

fn session_file(world: &World, id: &str, extension: &str) -> PathBuf {
    world.path(format!("~/.myco/session/{}/{id}.{extension}", &id[..2]))
}
