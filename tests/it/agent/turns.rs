use crate::support::*;

#[test]
fn a_failing_program_is_read_edited_and_tested() {
    let world = World::new();
    world.write("sum.sh", "echo $((2 - 3))\n");
    let run =
        world.run([view("sum.sh"), replace("sum.sh", "2 - 3", "2 + 3"), bash("sh sum.sh"), say("Mended.")]);
    assert_has(&run.results[2].text, "5");
    assert_eq!(run.stdout, "Mended.\n");
}

#[test]
fn reads_overlap_and_results_keep_the_order_of_the_calls() {
    let (world, second_started) = (World::new(), Gate::default());
    let gate = second_started.clone();
    world.model.route("FIRST", [say("one").held(&second_started)]);
    world.model.route(
        "SECOND",
        [step(move |_| {
            gate.open();
            say("two")
        })],
    );
    let run =
        world.run([together(["FIRST", "SECOND"].map(|prompt| call("subagent", json!({"prompt": prompt}))))]);
    let answers: Vec<_> = run.results.iter().filter_map(|result| result.text.lines().next()).collect();
    assert_eq!(answers, ["one", "two"]);
}

#[test]
fn commands_writes_and_reads_of_one_reply_keep_their_order() {
    let world = World::new();
    let run = world.run([together([
        bash("sleep 0.2; echo a > f"),
        view("f"),
        replace("f", "a", "b"),
        bash("cat f"),
    ])]);
    assert!(run.results.iter().all(|result| !result.is_error), "{:?}", run.results);
    assert_has(&run.results[3].text, "b");
}

#[test]
fn a_bad_call_is_a_result_that_says_what_to_do() {
    let run = World::new().run([together([call("browse", json!({})), call("bash", json!({"command": 7}))])]);
    assert_has(&run.results[0].text, "no tool `browse`. Yours are: bash");
    assert_has(&run.results[1].text, "command");
    assert!(run.results.iter().all(|result| result.is_error));
}

#[test]
fn calls_past_the_limit_of_a_reply_are_answered_unrun() {
    let run = World::new().run([together((0..130).map(|_| call("background_list", json!({}))))]);
    assert_eq!(run.results.iter().position(|result| result.is_error), Some(128));
    assert_has(&run.results[129].text, "Not started");
}

#[test]
fn a_reply_that_the_token_limit_cut_is_continued_a_few_times() {
    let world = World::new();
    let run = world.run([say("The ans").out_of_tokens(), say("wer.")]);
    assert_eq!(run.stdout, "The answer.\n");
    assert_has(&run.requests[1].latest, "cut off");

    world.model.fallback(say("more").out_of_tokens());
    let run = world.prompt("go").exits(1);
    assert_eq!(run.requests.len(), 4);
    assert_has(&run.stderr, "max_output_tokens");
}

#[test]
fn the_same_failing_call_is_pointed_out_and_in_the_end_stopped() {
    let world = World::new();
    world.model.fallback(view("missing"));
    let run = world.prompt("go").exits(1);
    assert_lacks(&run.requests[2].latest, "times running");
    assert_has(&run.requests[3].latest, "3 times running");
    assert_eq!(run.requests.len(), 10);
}

#[test]
fn a_failure_between_other_calls_is_no_repetition() {
    let run = World::new().run((0..12).flat_map(|step| [bash("false"), bash(&format!("echo {step}"))]));
    assert_lacks(&run.last_request().user_text(), "times running");
}

#[test]
fn an_interrupt_answers_every_call_and_tells_the_model() {
    let world = World::new();
    let myco = world
        .prompt("go")
        .script([together([bash("echo $$ > pid; sleep 600"), bash("touch later")])])
        .spawn();
    wait_for_pid(world.path("pid"));
    myco.interrupt();
    myco.exits(130);
    let run = world.prompt("again").args(["-c"]).run();
    assert_has(&run.requests[0].results[1].text, "Not started");
    assert_has(&run.requests[0].latest, "interrupted");
    assert!(!world.exists("later"));
}

#[test]
fn a_write_that_holds_the_mask_of_a_key_is_refused() {
    let world = World::new();
    world.write("keys", format!("KEY={ANTHROPIC_KEY}\n"));
    let write_back = |by_shell: bool| {
        step(move |request| {
            let shown = request.results[0].text.lines().next().unwrap();
            if by_shell { bash(&format!("echo '{shown}' > keys")) } else { create("copy", shown) }
        })
    };
    let run = world.run([bash("cat keys"), write_back(true), write_back(false)]);
    assert_lacks(&run.last_request().raw, ANTHROPIC_KEY);
    assert!(run.results[1].is_error && run.results[2].is_error);
    assert_has(&world.read("keys"), ANTHROPIC_KEY);
}
