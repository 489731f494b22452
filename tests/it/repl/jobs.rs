//! Long work beside the conversation: Ctrl-B, `/jobs`, and the footer's count.

use super::*;

const CTRL_B: &str = "\x02";

fn start_job(id: &str, command: &str) -> Reply {
    call("job", json!({"action": "start", "job_id": id, "command": command}))
}

#[test]
fn ctrl_b_lets_a_command_run_on_past_its_time_limit_and_the_agent_hears_of_its_end() {
    for host in ["local", "web1"] {
        let world = World::new();
        world.remote("web1");
        world.config("[hosts.web1]\naccess = \"full\"\n");
        // The command outlasts its limit by itself, so that the test need not watch a clock.
        let go = world.path("go");
        let line = format!(
            "echo be$((1+1))gun; sleep 5; until [ -e {} ]; do sleep 0.05; done; echo fin$((1+1))",
            go.display()
        );
        let long = bash(&line).with("timeout_ms", 4000);
        let script =
            [together([long, bash("touch too-early")]).on(host), say("Moved on"), say("Heard of it")];
        let mut terminal = repl(&world, script);
        terminal.enter("go").shows("│ be2gun").shows("Ctrl-B moves on");
        terminal
            .press(CTRL_B)
            .answers("Moved on")
            .shows("· runs on")
            .shows("touch too-early · not run")
            .shows("1 job");
        assert_lacks(&terminal.screen(), "you will be told");
        world.write("go", "");
        terminal.answers("Heard of it").shows("exit code 0").drops("1 job");
        assert_has(&world.model.main_requests()[2].latest, "fin2");
    }
}

#[test]
fn a_detached_command_outlives_a_stopped_turn_and_can_be_killed() {
    let world = World::new();
    let script = [held_command(), say("Never").held(&Gate::default()), say("Heard of it")];
    let mut terminal = repl(&world, script);
    terminal.enter("go").shows("Ctrl-B moves on");
    let command = wait_for_pid(world.path("pid"));
    terminal.press(CTRL_B);
    world.model.wait_for_request(1);
    terminal.press(CTRL_C).shows("Interrupted");
    terminal.enter("/jobs").shows("running until myco ends");
    assert!(is_alive(command));
    let screen = terminal.screen();
    let id = screen.split_whitespace().find(|word| word.starts_with("cmd-")).unwrap();
    terminal.enter(&format!("/jobs kill {id}")).answers("Heard of it");
    wait_for_death(command);
    assert_has(&world.model.main_requests()[2].latest, "killed by the user");
}

#[test]
fn leaving_stops_a_detached_command_and_says_so() {
    at_both_widths(|world, columns| {
        let mut terminal = opened(world.repl().script([held_command(), say("Moved on")]), columns);
        terminal.enter("go").shows("Ctrl-B moves on");
        let command = wait_for_pid(world.path("pid"));
        terminal.press(CTRL_B).answers("Moved on");
        terminal.leave();
        assert_has(&terminal.screen(), "Stopped, since it is no job: echo $$");
        wait_for_death(command);
    });
}

#[test]
fn jobs_are_counted_shown_and_killed_and_leaving_names_those_that_run_on() {
    at_both_widths(|world, columns| {
        let train = start_job("train", "echo $$ > pid; echo ep$((1+1))och; sleep 600");
        let script = [train, start_job("serve", "sleep 601"), say("Started"), say("Noted")];
        let mut terminal = opened(world.repl().script(script), columns);
        terminal.enter("go").answers("Started").shows("2 jobs");
        let job = wait_for_pid(world.path("pid"));
        terminal.enter("/jobs log train").shows("\n  ep2och\n");
        terminal.enter("/jobs kill nothing").shows("there is no job `nothing`");
        terminal.enter("/jobs kill train").shows("Job train: killed").shows("1 job");
        wait_for_death(job);
        terminal.enter("and now?").answers("Noted");
        assert_has(&world.model.main_requests().last().unwrap().latest, "The user killed job train");
        terminal.leave();
        assert_has(&terminal.screen(), "Job serve runs on, on local: sleep 601");
        assert_lacks(&terminal.screen(), "Job train runs on");
    });
}
