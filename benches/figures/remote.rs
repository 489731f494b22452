//! Remotes, each figure beside plain ssh to the same sshd.

use std::fs;

use crate::report::*;
use crate::support::*;

const COPY_BYTES: usize = 200_000_000;

pub fn calls() {
    let world = World::new();
    world.remote("far");
    let [fresh, attach] = medians(11, |_| {
        let mut talk = world.prompt("go").talk();
        let attach = talk.echo(0, Some("far"));
        talk.finish();
        [time_of(world.command(world.bin.join("ssh")).args(["far", "true"])), attach]
    });
    let mut talk = world.prompt("go").talk();
    let call = median((0..200).map(|round| talk.echo(round, Some("far"))));
    let resident = process_status(host_process(&world), "VmHWM");
    talk.finish();

    time("a fresh `ssh ALIAS true`", fresh).show();
    time("attaching, with the first command", attach).show();
    time("a bash round on the attached remote", call).show();
    ratio("attaching over a fresh ssh", attach, fresh).at_most(1.3);
    ratio("a round over a fresh ssh", call, fresh).at_most(0.05);
    println!("  The remote ran {}", host_binary().display());
    memory("its size on disk", fs::metadata(host_binary()).unwrap().len() / 1024).at_most(8.0);
    memory("its peak memory after 200 commands", resident).at_most(8.0);
}

/// Remotes that have nothing installed.
pub fn bare() {
    let world = World::new();
    let remote = world.bare_remote("far");
    let small_host = world.keep_small_host();
    let attach = || {
        let mut talk = world.prompt("go").talk();
        let time = talk.echo(0, Some("far"));
        talk.finish();
        time
    };
    let [cat, first, fresh, cached] = medians(11, |_| {
        world.sh(&format!("rm -rf {} {}", remote.path(".cache").display(), remote.path("plain").display()));
        let send = format!("ssh far 'cat > plain' < {}", small_host.display());
        let cat = time_of(world.command("/bin/sh").args(["-c", &send]));
        let first = attach();
        [cat, first, time_of(world.command(world.bin.join("ssh")).args(["far", "true"])), attach()]
    });
    world.config("[hosts.far]\nupload = false\n");
    let mut talk = world.prompt("go").talk();
    let over_sh = median((0..100).map(|round| talk.echo(round, Some("far"))));
    talk.finish();

    time("the small host through `ssh ALIAS cat`", cat).show();
    time("the very first attach, with the first command", first).show();
    time("a fresh `ssh ALIAS true`", fresh).show();
    time("attaching with the small host cached", cached).show();
    time("a bash round over plain sh", over_sh).show();
    ratio("the first attach over `ssh ALIAS cat`", first, cat).at_most(1.5);
    ratio("attaching over a fresh ssh", cached, fresh).at_most(1.3);
    ratio("a round over plain sh over a fresh ssh", over_sh, fresh).at_most(0.25);
}

pub fn copy() {
    let world = World::new();
    let remote = world.remote("far");
    let mut bytes = vec![0; COPY_BYTES];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    world.write("big", &bytes);
    let far = remote.path("big");
    let mut talk = world.prompt("go").talk();
    talk.echo(0, Some("far"));
    let [cat_up, up, cat_down, down] = medians(3, |_| {
        let cat = |script: &str| {
            let time = time_of(world.command("/bin/sh").args(["-c", script]));
            world.sh(&format!("rm -f plain {}", remote.path("plain").display()));
            time
        };
        let upload = json!({"from_path": "big", "to_host": "far", "to_path": far});
        let download = json!({"from_host": "far", "from_path": far, "to_path": "back"});
        let times = [
            cat("ssh far 'cat > plain' < big"),
            talk.round(call("copy_file", upload), ""),
            cat("ssh far cat big > plain"),
            talk.round(call("copy_file", download), ""),
        ];
        assert!(fs::read(world.path("back")).is_ok_and(|back| back == bytes), "{}", talk.result());
        world.sh(&format!("rm back {}", far.display()));
        times
    });
    for (way, cat, copy) in [("to", cat_up, up), ("from", cat_down, down)] {
        time(&format!("200 MB {way} a remote by `ssh ALIAS cat`"), cat).show();
        time(&format!("200 MB {way} a remote by copy_file"), copy).show();
        ratio("copy_file's speed over ssh's", cat, copy).at_least(0.5);
    }
    memory("peak memory", talk.status("VmHWM")).show();
    talk.finish();
}

/// The newest `myco --mode host`.
fn host_process(world: &World) -> u32 {
    let is_host = |pid: &u32| {
        fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|program| program == host_binary())
            && fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| line.ends_with(b"--mode\0host\0"))
    };
    world.processes().into_iter().rfind(is_host).expect("a host process")
}
