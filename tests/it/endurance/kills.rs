//! `kill -9` at seeded points of a conversation with edits, shells, subagents and a remote.

use std::time::{Duration, Instant};

use crate::support::*;

const CONVERSATIONS: u64 = 10;
const KILLS_EACH: usize = 20;
/// The replies of one turn.
const STEPS: usize = 6;

#[test]
fn two_hundred_kills_lose_no_message_and_leave_no_process() {
    (0..CONVERSATIONS).for_each(converse);
}

/// The model server fails the test if any resumed history is illegal.
fn converse(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let world = World::new();
    world.remote("far");
    world.config("[hosts.far]\naccess = \"full\"");
    let child = [bash("echo helping").on("far"), create("by-child.txt", "child\n"), say("Helped.")];
    world.model.route("CHILD", child);
    world.model.fallback(step(|request| reply(position(request))));

    let pace = whole_turn(&world, 0);
    for turn in 1..=KILLS_EACH {
        let mut myco = world.repl().args(["--continue"]).open_stdin().spawn();
        myco.send(&format!("turn-{turn}"));
        let stage = random.usize(..=STEPS);
        if stage > 0 {
            wait_for_step(&world, &myco, (turn, stage - 1));
        }
        std::thread::sleep(pace[stage].mul_f64(random.f64()));
        let run = myco.kill();
        let point = format!("seed {seed}, turn {turn}, stage {stage}");
        assert_eq!(run.status, 137, "{point}: it ended by itself\n{}", run.stderr);
        assert_no_strays(&world, &point);
        assert_edits_are_whole(&world, turn);
    }
    whole_turn(&world, KILLS_EACH + 1);

    let requests = world.model.main_requests();
    let last = requests.iter().max_by_key(|request| position(request)).unwrap();
    for request in &requests {
        let changed = request.parts.iter().enumerate().find(|(at, part)| last.parts.get(*at) != Some(part));
        if let Some((at, part)) = changed {
            panic!("seed {seed}: the model was sent {part:?}, but later {:?}", last.parts.get(at));
        }
    }
    assert_has(&last.results.last().unwrap().text, "Helped.");
}

fn reply((turn, step): (usize, usize)) -> Reply {
    let file = format!("turn-{turn}.txt");
    let shell =
        |host| call("bash", json!({"action": "start", "command": "sleep 600", "idle_ms": 5})).on(host);
    match step {
        0 => create(&file, &content("draft")).thinking("A file comes first."),
        1 => together([shell("local").with("session_id", "near"), shell("far").with("session_id", "away")]),
        2 => together([replace(&file, "draft", "final"), create(&file, &content("draft")).on("far")]),
        3 => together([bash("echo here"), bash("echo there").on("far")]),
        4 => call("subagent", json!({"prompt": "CHILD: lend a hand"})),
        _ => say("That is all for this turn."),
    }
}

fn content(word: &str) -> String {
    format!("{word}\n{}", "filler\n".repeat(20))
}

/// The turn that a request belongs to, and how many replies that turn has had.
fn position(request: &Request) -> (usize, usize) {
    let turn_of = |part: &Part| match part {
        Part::User(text) => text.strip_prefix("turn-")?.split_whitespace().next()?.parse().ok(),
        _ => None,
    };
    let mut parts = request.parts.iter().enumerate().rev();
    let (start, turn) = parts.find_map(|(at, part)| Some((at, turn_of(part)?))).expect("a turn");
    let replies = request.parts[start..].split(|part| !part.is_reply()).filter(|reply| !reply.is_empty());
    (turn, replies.count())
}

/// Gives the time before each request and after the last, so that kills can be spread over all of it.
fn whole_turn(world: &World, turn: usize) -> Vec<Duration> {
    let start = Instant::now();
    let run = world.prompt(&format!("turn-{turn}")).args((turn > 0).then_some("--continue")).run();
    let requests = run.requests.iter().filter(|request| position(request).0 == turn);
    let moments: Vec<_> = [start].into_iter().chain(requests.map(|request| request.at)).collect();
    assert_eq!(moments.len(), STEPS + 1);
    assert_eq!(world.read(format!("turn-{turn}.txt")), content("final"));
    let ends = moments[1..].iter().copied().chain([Instant::now()]);
    moments.iter().zip(ends).map(|(start, end)| end - *start).collect()
}

fn wait_for_step(world: &World, myco: &Running, step: (usize, usize)) {
    let arrived =
        || world.model.main_requests().iter().rev().take(STEPS + 1).any(|one| position(one) == step);
    assert!(poll(PATIENCE, || arrived().then_some(())).is_some(), "no step {step:?}\n{}", myco.stderr());
}

fn assert_no_strays(world: &World, point: &str) {
    if poll(PATIENCE, || world.processes().is_empty().then_some(())).is_none() {
        let command = |pid| std::fs::read_to_string(format!("/proc/{pid}/cmdline"));
        panic!("{point}: left running: {:?}", Vec::from_iter(world.processes().into_iter().map(command)));
    }
}

fn assert_edits_are_whole(world: &World, turn: usize) {
    for dir in [world.project.clone(), world.root.join("remotes/far")] {
        if let Ok(text) = std::fs::read_to_string(dir.join(format!("turn-{turn}.txt"))) {
            assert!([content("draft"), content("final")].contains(&text), "half an edit: {text:?}");
        }
    }
}
