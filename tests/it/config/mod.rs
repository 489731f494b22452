//! Config files, `.env`, project trust and secrets.

mod access;
mod demo;
mod dotenv;
mod layers;
mod secrets;
mod servers;
mod trust;

use crate::support::*;

const USER_FILE: &str = "~/.myco/config.toml";

/// A one-shot run that leaves the choice of model to the config.
fn unprompted(world: &World) -> Launch<'_> {
    world.myco(["-p", "go"])
}

fn chosen_model(launch: Launch) -> String {
    launch.run().last_request().model.clone()
}

/// A would-be MCP server that writes its arguments and `$TOKEN` to `started`, and quits.
fn witness(world: &World) {
    world.executable("witness", &format!("echo \"$* token=$TOKEN\" > {}", world.path("started").display()));
}

/// What the [`witness`] saw when the model called `server`, if it was started.
fn witnessed(world: &World, launch: Launch, server: &str) -> (Option<String>, Run) {
    let _ = std::fs::remove_file(world.path("started"));
    let run = launch.script([call("mcp", json!({"server": server}))]).run();
    (world.exists("started").then(|| world.read("started").trim().into()), run)
}
