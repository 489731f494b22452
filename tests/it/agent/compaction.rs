use super::{saved_session, session_file};
use crate::support::*;

const SMALL_WINDOW: &str = "[models.\"claude-sonnet-5\"]\ncontext_window = 30000\n";

fn is_summary_request(request: &Request) -> bool {
    request.latest.contains("Call no tools")
}

/// Some 12 kB of output that begins with `ROUND-{number}`.
fn long_output(number: usize) -> Reply {
    bash(&format!("echo ROUND-$(({number})); seq 100000 101700"))
}

/// Answers summary requests with `summary`, and all others with `script` in order.
fn summarising(world: &World, summary: Reply, script: impl IntoIterator<Item = Reply>) {
    let script = std::sync::Mutex::new(script.into_iter().collect::<Vec<_>>().into_iter());
    world.model.fallback(step(move |request| match is_summary_request(request) {
        true => summary.clone(),
        false => script.lock().unwrap().next().unwrap_or_else(|| say("Finished")),
    }));
}

fn too_long() -> Reply {
    http_error(400, "invalid_request_error", "prompt is too long: 999999 tokens > 200000 maximum")
}

#[test]
fn code_carries_over_what_a_summary_might_forget() {
    let world = World::new();
    world.config(&format!("{SMALL_WINDOW}[todo_enforcer]\nenabled = false\n"));
    world.write(".myco/skills/ship/SKILL.md", "---\ndescription: Ships\n---\nSKILL-BODY\n");
    let state = together([
        say("Done when: the ZEBRA test passes"),
        call("todo_write", json!({"todos": [{"content": "OPEN-TODO", "status": "pending"}]})),
        call("skill", json!({"name": "ship"})),
        call("bash", json!({"action": "start", "session_id": "LIVE-SHELL", "idle_ms": 10})),
        call("job", json!({"action": "start", "job_id": "live-job", "command": "sleep 600"})),
    ]);
    summarising(
        &world,
        say("THE-SUMMARY"),
        [state, say("Ready.")].into_iter().chain((1..12).map(long_output)),
    );
    let run = world.repl().stdin("FIRST-REQUEST\nLATEST-REQUEST\n").run();

    let at = run.requests.iter().position(is_summary_request).expect("a summary request");
    let (before, asking, after) = (&run.requests[at - 1], &run.requests[at], &run.requests[at + 1]);
    assert_eq!((&asking.system, &asking.tools), (&before.system, &before.tools));
    assert_eq!(asking.body["tool_choice"], before.body["tool_choice"]);
    assert!(asking.parts.starts_with(&before.parts));
    for kept in [
        "THE-SUMMARY",
        "FIRST-REQUEST",
        "LATEST-REQUEST",
        "ZEBRA",
        "OPEN-TODO",
        "ship",
        "LIVE-SHELL",
        "live-job",
    ] {
        assert_has(&after.opening, kept);
    }
    assert_eq!(after.results.last(), asking.results.last());
    assert_lacks(&after.raw, "ROUND-1\\n");
    assert_lacks(&run.stdout, "THE-SUMMARY");
}

#[test]
fn a_compaction_outlasts_a_resume_and_the_log_keeps_everything() {
    let world = World::new();
    let id = saved_session(&world, "go", (1..4).map(long_output));
    let run = world.prompt("/compact the TESTS").args(["-c"]).script([say("THE-SUMMARY")]).run();
    assert_has(&run.requests[0].latest, "the TESTS");
    let run = world.prompt("more").args(["-c"]).run();
    assert_has(&run.requests[0].opening, "THE-SUMMARY");
    assert_lacks(&run.requests[0].raw, "ROUND-1\\n");
    assert_has(&world.read(session_file(&world, &id, "jsonl")), "ROUND-1\\n");
}

#[test]
fn a_subagent_compacts_too() {
    let world = World::new();
    world.config(SMALL_WINDOW);
    let launch = call("subagent", json!({"prompt": "ITS-TASK"}));
    summarising(&world, say("THE-SUMMARY"), [launch].into_iter().chain((1..12).map(long_output)));
    let run = world.prompt("go").run();
    assert!(
        run.requests.iter().any(|it| it.opening.contains("THE-SUMMARY") && it.opening.contains("ITS-TASK"))
    );
    assert!(run.last_request().results[0].text.starts_with("Finished\n\n[bg_"));
}

#[test]
fn without_a_summary_old_results_are_cut() {
    let world = World::new();
    world.config(SMALL_WINDOW);
    summarising(&world, http_error(400, "invalid_request_error", "no summaries"), (1..12).map(long_output));
    let run = world.prompt("go").run();
    assert_has(&run.stderr, "no summaries");
    assert!(run.results[0].text.len() < 200 && run.results[10].text.len() > 10_000);
    assert!(run.requests.iter().all(|request| request.raw.len() < 4 * 30_000));
}

#[test]
fn a_compact_command_that_fails_loses_nothing() {
    let world = World::new();
    world.run((1..3).map(long_output));
    world
        .prompt("/compact")
        .args(["-c"])
        .script([http_error(401, "authentication_error", "expired")])
        .exits(1);
    world.prompt("/compact").args(["-c"]).script([too_long(), say("")]).exits(1);
    assert!(world.prompt("more").args(["-c"]).run().requests[0].results[0].text.len() > 10_000);
}

#[test]
fn a_refusal_is_no_summary_and_a_cut_off_one_is_marked() {
    let world = World::new();
    world.run((1..3).map(long_output));
    let refusal = [
        json!({"type": "message_start", "message": {"usage": {"input_tokens": 1}}}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "I cannot"}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "refusal"}}),
        json!({"type": "message_stop"}),
    ];
    let refusal = raw(200, refusal.map(|event| format!("data: {event}\n\n")).concat());
    assert_has(
        &world.prompt("/compact").args(["-c"]).script([refusal]).exits(1).stderr,
        "refused to summarise",
    );

    let cut = world.prompt("/compact").args(["-c"]).script([say("We began").out_of_tokens()]).run();
    assert_has(&cut.stderr, "summary was cut off");
    assert_has(&cut.requests[0].raw, "ROUND-1");
    assert_has(&world.prompt("more").args(["-c"]).run().requests[0].user_text(), "We began\n\n[Cut off here");
}

#[test]
fn cuts_that_no_request_is_answered_with_are_taken_back() {
    for refusal in [http_error(401, "authentication_error", "expired"), too_long()] {
        let world = World::new();
        let answer = format!("LONG-ANSWER {}", "word ".repeat(20_000));
        world.run((1..3).map(long_output).chain([say(&answer)]));
        world.config(SMALL_WINDOW);
        world.model.fallback(step(move |request| {
            match request.latest.contains("THIRD") && request.raw.len() > 100_000 {
                true => say("Whole"),
                false => refusal.clone(),
            }
        }));
        let run = world.repl().args(["-c"]).stdin("second\n/rewind\n/model claude-opus-5\nTHIRD\n").exits(1);
        assert_has(&run.stderr, "back in the conversation");
        assert_has(&run.stdout, "Whole");
        world.config("");
        let resumed = world.prompt("THIRD again").args(["-c"]).run();
        assert_has(&resumed.requests[0].raw, "LONG-ANSWER");
        assert!(resumed.requests[0].results.iter().all(|result| result.text.len() > 10_000));
    }
}

#[test]
fn a_piped_request_and_its_mode_outlast_a_compaction() {
    let world = World::new();
    world.config(SMALL_WINDOW);
    summarising(&world, say("A summary"), (1..12).map(long_output));
    let run = world.prompt("ulw do this").stdin("Rename foo.\nDone when: make passes\n").run();
    let (first, last) = (run.requests[0].user_text(), run.last_request().user_text());
    let mode = first.lines().find(|line| line.to_lowercase().contains("ultrawork")).unwrap();
    ["A summary", "Rename foo.", "Done when: make passes", mode]
        .iter()
        .for_each(|kept| assert_has(&last, kept));
}

#[test]
fn an_unforeseen_overflow_cuts_old_results_and_goes_on() {
    let run = World::new().run([long_output(1), long_output(2), too_long(), say("Recovered")]);
    assert!(run.results[0].text.len() < 200 && run.results[1].text.len() > 10_000);
    assert_eq!(run.stdout, "Recovered\n");
}

#[test]
fn an_overflow_that_nothing_mends_ends_and_names_what_is_too_big() {
    let world = World::new();
    world.model.fallback(step(|request| if request.raw.len() > 100_000 { too_long() } else { say("Fits") }));
    let run = world.prompt("read this").stdin("word ".repeat(40_000)).exits(1);
    assert_has(&run.stderr, "your messages and attachments");
    assert_eq!(run.requests.len(), 1);
    assert_eq!(world.prompt("never mind").args(["-c"]).run().stdout, "Fits\n");
}

#[test]
fn a_prefix_that_alone_fills_the_window_does_not_compact_every_round() {
    let world = World::new();
    world.config("[models.\"claude-sonnet-5\"]\ncontext_window = 5000\n");
    summarising(&world, say("THE-SUMMARY"), (0..12).map(|number| bash(&format!("echo {number}"))));
    let run = world.prompt("go").run();
    assert!(run.requests.iter().filter(|request| is_summary_request(request)).count() <= 2);
}

#[test]
fn a_model_that_calls_a_tool_instead_of_summarising_is_forbidden_to() {
    let world = World::new();
    world.run((1..3).map(long_output));
    let script = [together([say("One more look."), bash("touch ran")]), say("THE-SUMMARY")];
    let run = world.prompt("/compact").args(["-c"]).script(script).run();
    assert_eq!(run.requests[1].body["tool_choice"]["type"], "none");
    assert_has(&world.prompt("more").args(["-c"]).run().requests[0].opening, "THE-SUMMARY");
    assert!(!world.exists("ran"));
}
