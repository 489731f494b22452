//! A real kill, or a full disk, at each step of a wave. strace delivers them at the Nth system call
//! of a kind, for every N that the work reaches.

use std::collections::BTreeSet;

use super::host::Host;
use super::snapshot;
use super::waves::{rollback, wave};
use crate::support::*;

const FILES: [(&str, &str); 4] =
    [("a", "new\n"), ("made/deep/b", "new\n"), ("sub/c", "new\n"), ("d", "new\n")];
/// One of these comes just before or just after every change on disk.
const CALLS: [&str; 9] =
    ["mkdir", "mkdirat", "fchmod", "fdatasync", "fsync", "rename", "renameat", "renameat2", "unlinkat"];

/// Runs `attempt` on a fresh project for each step, until it says that the fault was not reached.
fn at_each_step(fault: &str, mut attempt: impl FnMut(&World, Host, &str) -> bool) {
    for call in CALLS {
        for count in 1.. {
            let world = World::new();
            world.sh("mkdir sub; printf 'old\\r\\n' > a; echo old > sub/c; chmod 751 sub/c");
            let host = Host::with_fault(&world, call, &format!("{fault}:when={count}"));
            if !attempt(&world, host, &format!("{call} {count}")) {
                break;
            }
        }
    }
}

fn landed(world: &World) -> usize {
    FILES.iter().filter(|(path, _)| world.exists(path) && world.read(path).starts_with("new")).count()
}

#[test]
fn after_a_kill_at_any_step_of_an_apply_rollback_gives_the_original_bytes() {
    let mut reached = BTreeSet::new();
    at_each_step("signal=KILL", |world, mut host, step| {
        let before = snapshot(&world.project);
        host.send("perform", "wave/apply", wave(world, &FILES));
        let was_killed = host.answer().map(|answer| answer.ok()).is_none();
        if was_killed {
            reached.insert(landed(world));
        }
        let answer = rollback(&mut Host::start(world), false);
        assert_eq!(snapshot(&world.project), before, "{step}: {}", answer.text);
        was_killed
    });
    assert_eq!(reached, (0..=FILES.len()).collect(), "kills fell before, between and after the renames");
}

#[test]
fn after_a_kill_at_any_step_of_a_rollback_a_second_one_finishes_it() {
    let mut kills = 0;
    at_each_step("signal=KILL", |world, mut host, step| {
        let before = snapshot(&world.project);
        Host::start(world).perform("wave/apply", wave(world, &FILES)).ok();
        host.send("perform", "wave/rollback", json!({"force": false}));
        let was_killed = host.answer().is_none();
        kills += usize::from(was_killed);
        let answer = rollback(&mut Host::start(world), false);
        assert_eq!(snapshot(&world.project), before, "{step}: {}", answer.text);
        was_killed
    });
    assert!(kills >= FILES.len());
}

#[test]
fn a_full_disk_at_any_step_leaves_all_of_the_wave_or_none() {
    let mut taken_back = 0;
    at_each_step("error=ENOSPC", |world, mut host, step| {
        let before = snapshot(&world.project);
        let answer = host.perform("wave/apply", wave(world, &FILES));
        match answer.is_error {
            true => assert_eq!(snapshot(&world.project), before, "{step}: {}", answer.text),
            false => assert_eq!(landed(world), FILES.len(), "{step}"),
        }
        taken_back += usize::from(answer.text.contains("taken back"));
        answer.is_error
    });
    assert_eq!(taken_back, FILES.len());
}
