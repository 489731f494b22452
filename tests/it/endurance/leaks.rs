//! What a very long conversation leaves behind in the process.

use crate::support::*;

const ROUNDS: usize = 5_000;
/// Pools have filled and the conversation has been compacted by then.
const WARM: usize = 1_000;

#[derive(Debug, Clone, Copy)]
struct Footprint {
    threads: u64,
    descriptors: u64,
    children: u64,
    heap_kib: u64,
}

#[test]
fn five_thousand_rounds_leak_no_threads_descriptors_or_memory() {
    let world = World::new();
    world.remote("far");
    world.config("[models.claude-sonnet-5]\ncontext_window = 32_000\nmax_output_tokens = 4_000");
    world.write("counter.txt", "count 0;\n");
    let mut talk = world.prompt("go").talk();
    let mut samples = Vec::new();
    for round in 0..ROUNDS {
        play(&mut talk, round);
        if round % 50 == 49 {
            samples.push((round, footprint(&talk, &world)));
        }
    }
    assert!(talk.compactions > 5, "only {} compactions", talk.compactions);
    talk.finish();

    // The least of many samples leaves out what was only passing through.
    let least = |from: usize, of: fn(&Footprint) -> u64| {
        let window = samples.iter().filter(|(round, _)| (from..from + WARM).contains(round));
        window.map(|(_, footprint)| of(footprint)).min().unwrap()
    };
    let growth = |of| least(ROUNDS - WARM, of).saturating_sub(least(WARM, of));
    // A pool may still gain a member; a leak in any kind of round would add hundreds.
    assert!(growth(|sample| sample.threads) <= 2, "{samples:?}");
    assert!(growth(|sample| sample.descriptors) <= 2, "{samples:?}");
    assert!(growth(|sample| sample.children) == 0, "{samples:?}");
    assert!(growth(|sample| sample.heap_kib) <= 1024, "{samples:?}");
}

fn play(talk: &mut Talk, round: usize) {
    let count = round / 10;
    let shell = |action: &str| call("bash", json!({"action": action, "session_id": "shell", "idle_ms": 1}));
    match round % 10 {
        0 => talk.round(view("counter.txt"), &format!("count {count};")),
        1 => {
            talk.round(replace("counter.txt", &format!(" {count};"), &format!(" {};", count + 1)), "counter")
        }
        2 => talk.round(call("grep", json!({"pattern": "count"})), &format!("count {};", count + 1)),
        3 => talk.round(shell("start"), ""),
        4 => talk.round(shell("close"), ""),
        5 => talk.round(view(&format!("missing-{round}")), FAILED),
        6 | 7 => talk.echo(round, Some("far")),
        _ => talk.echo(round, None),
    };
}

fn footprint(talk: &Talk, world: &World) -> Footprint {
    Footprint {
        threads: talk.status("Threads"),
        descriptors: std::fs::read_dir(format!("/proc/{}/fd", talk.myco.pid())).unwrap().count() as u64,
        children: children(talk.myco.pid(), world),
        heap_kib: talk.status("RssAnon"),
    }
}

/// Zombies included.
fn children(pid: u32, world: &World) -> u64 {
    world.sh(&format!("ps -o pid= --ppid {pid}")).lines().count() as u64
}
