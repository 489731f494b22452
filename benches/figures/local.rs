//! Start-up, and what a command on the local host costs.

use crate::report::*;
use crate::support::*;

pub fn start() {
    let world = World::new();
    let [full, least] =
        [vec![], vec!["--tools".into(), format!("bash,{EDITOR}")]].map(|args: Vec<String>| {
            let talk = world.prompt("Say hi.").args(args).talk();
            let bytes = talk.request.len() as f64;
            talk.finish();
            bytes
        });
    time("start to first request", median((0..31).map(|_| time_to_request(world.prompt("Say hi."))))).show();
    figure("first request, every tool", full, "bytes").at_most(16_000.0);
    figure("first request, bash and the editor", least, "bytes").at_most(5_000.0);
}

pub fn rounds() {
    let world = World::new();
    let mut talk = world.prompt("go").talk();
    let times: Vec<_> = (0..500).map(|round| talk.echo(round, None)).collect();
    let peak = talk.status("VmHWM");
    talk.finish();
    let alone = median((0..100).map(|_| time_of(world.command("/bin/bash").args(["-c", "echo hi"]))));
    let [all, first, last] = [&times[..], &times[..25], &times[475..]].map(|part| median(part.to_vec()));
    time("starting bash alone", alone).show();
    time("a bash round", all).show();
    ratio("a bash round over starting bash alone", all, alone).at_most(1.4);
    time("rounds 1-25", first).show();
    time("rounds 476-500", last).show();
    ratio("rounds 476-500 over rounds 1-25", last, first).at_most(1.5);
    memory("peak memory after 500 rounds", peak).at_most(20.0);
}

pub fn flood() {
    const FLOOD: &str = "yes | head -c 1000000000";
    let world = World::new();
    let mut talk = world.prompt("go").talk();
    let [alone, read] = medians(3, |_| {
        let alone = time_of(world.command("/bin/bash").args(["-c", &format!("{FLOOD} | cat >/dev/null")]));
        [alone, talk.round(bash(&format!("{FLOOD}; echo end-$((6*7))")), "end-42")]
    });
    time("1 GB of output into cat", alone).show();
    time("1 GB of output into myco", read).show();
    memory("peak memory", talk.status("VmHWM")).at_most(25.0);
    talk.finish();
}

pub fn confinement() {
    let worlds = ["full", "workspace", "read-only"].map(|level| (World::new(), level));
    let mut talks =
        worlds.each_ref().map(|(world, level)| world.prompt("go").args(["--access", level]).talk());
    let [full, workspace, read_only] =
        medians(300, |round| talks.each_mut().map(|talk| talk.echo(round, None)));
    for talk in talks {
        talk.finish();
    }
    time("a bash round with full access", full).show();
    ratio("workspace over full", workspace, full).at_most(1.2);
    ratio("read-only over full", read_only, full).at_most(1.2);
}
