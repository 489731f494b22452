//! What stays on the screen.

use super::*;

#[test]
fn a_turn_leaves_its_calls_its_answer_and_its_bill_and_nothing_else() {
    let world = World::new();
    world.write("sum.sh", "echo 38\n");
    let answer = say("It is **42**:\n\n- one\n- two\n\n|a|b|\n|-|-|\n|1|2|").in_pieces(7);
    let answer = answer.tokens(Tokens { input: 100, cached: 1_000_000, output: 5 });
    let mut terminal =
        repl(&world, [view("sum.sh"), replace("sum.sh", "38", "42"), bash("sh sum.sh"), answer]);
    terminal.enter("fix it").answers("It is");
    let screen = terminal.screen();
    assert!(screen.starts_with(&format!("myco {}", env!("CARGO_PKG_VERSION"))), "{screen}");
    assert_has(&screen, "\n\n› fix it\n\n✓ local view sum.sh");
    assert_has(&screen, "✓ local edit sum.sh +1 -1");
    assert_has(&screen, "\n     1 - echo 38\n     1 + echo 42\n✓ local $ sh sum.sh");
    assert_has(&screen, "\n\n● It is 42:\n\n  • one\n  • two\n\n  a  b\n  ─  ─\n  1  2\n\n");
    assert_has(&screen, "% cached) · 35 out · $");
    assert_lacks(&screen, "Ctrl-C stops");
    assert_eq!(screen.matches("fix it").count(), 1);
    assert_has(&terminal.raw(), "\x1b[32mecho 42");
}

#[test]
fn a_running_command_shows_its_host_and_its_tail() {
    let world = World::new();
    world.remote("web1");
    world.config("[hosts.web1]\naccess = \"full\"\n");
    let mut terminal = repl(&world, [bash("seq 100 199; sleep 600").on("web1")]);
    terminal.enter("go").shows("▸ web1 $ seq 100 199; sleep 600 · ").shows("│ 198\n  │ 199\n");
    assert_lacks(&terminal.screen(), "│ 150");
}

#[test]
fn failed_commands_and_turns_are_marked() {
    let world = World::new();
    let mut terminal = repl(&world, [bash("exit 3"), http_error(401, "authentication_error", "no such key")]);
    terminal.enter("go").shows("✗ local $ exit 3").shows("no such key");
    terminal.leave();
}

#[test]
fn todos_show_as_a_checklist() {
    let world = World::new();
    let todos = [("Read", "completed"), ("Mend", "in_progress"), ("Test", "pending")];
    let todos = todos.map(|(content, status)| json!({"content": content, "status": status}));
    let mut terminal = repl(&world, [call("todo_write", json!({"todos": todos})), held_command()]);
    terminal.enter("go").shows("  [x] Read\n  [>] Mend\n  [ ] Test\n").shows(" Mend · ");
}

#[test]
fn foreign_text_cannot_drive_the_terminal() {
    let (world, evil) = (World::new(), "\x1b]0;TITLE\x07\x1b[?1049h\u{9b}5n");
    world.write("evil.txt", evil);
    world.write(format!("name{evil}"), "");
    let script = [
        bash(&format!("cat evil.txt # {evil}")).thinking(evil),
        create("made.txt", evil),
        view(&format!("missing{evil}")),
        say(&format!("a{evil}b &#27;[?1049h the end")).in_pieces(3),
    ];
    let mut terminal = repl(&world, script);
    terminal.enter("go").answers("the end");
    terminal.press("@na\t.").shows("› @na.");
    for sequence in ["\x1b]", "\x1b[?1049h", "\u{9b}"] {
        assert_lacks(&terminal.raw(), sequence);
    }
}

#[test]
fn without_colour_nothing_is_styled() {
    let world = World::new();
    let mut terminal =
        ready(world.repl().env("NO_COLOR", "1").script([create("f", "x\n"), say("**Done**")]).terminal());
    terminal.enter("go").answers("Done");
    let is_style = |sequence: &str| {
        sequence.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').starts_with('m')
    };
    assert!(!terminal.raw().split("\x1b[").skip(1).any(is_style));
}

#[test]
fn a_resumed_session_shows_its_last_messages() {
    let world = World::new();
    for number in 1..=4 {
        let launch = world.prompt(&format!("question {number}")).args((number > 1).then_some("-c"));
        launch.script([bash("echo looked"), say(&format!("answer {number}"))]).run();
    }
    let terminal = ready(world.repl().args(["-c"]).terminal());
    terminal
        .shows("earlier messages")
        .shows("› question 4\n\n✓ local $ echo looked\n  │ looked")
        .shows("● answer 4");
    assert_lacks(&terminal.screen(), "answer 1");
}

#[test]
fn the_banner_can_be_turned_off() {
    let world = World::new();
    world.config("[auto_update]\nshow_startup_toast = false\n");
    assert_lacks(&repl(&world, []).screen(), env!("CARGO_PKG_VERSION"));
}

#[test]
fn a_fan_out_keeps_the_name_of_each_host() {
    let world = World::new();
    let _remotes = [world.remote("web1"), world.remote("web2"), world.remote("web3")];
    world.config("[hosts.\"web*\"]\naccess = \"full\"\n");
    let mut terminal =
        repl(&world, [bash("seq 30; echo on $MACHINE; [ $MACHINE != web3 ]").on("web*"), say("Both ran")]);
    terminal.enter("go").answers("Both ran");
    assert_has(&terminal.screen(), "✗ web* $ seq 30");
    for host in ["web1", "web2"] {
        assert_has(&terminal.screen(), &format!("│ {host}\n  │ … 29 lines before\n  │ 30\n  │ on {host}\n"));
    }
}

#[test]
fn the_users_own_command_shows_its_tail_while_it_runs() {
    let world = World::new();
    let mut terminal = repl(&world, []);
    terminal.enter("!echo so$((1+1))far; sleep 600").shows("│ so2far");
}

#[test]
fn a_new_session_is_set_apart() {
    let world = World::new();
    let mut terminal = repl(&world, []);
    terminal.enter("hi").answers("DONE");
    terminal.enter("/new").shows("── New session ─");
}

#[test]
fn a_command_cannot_disguise_itself_in_its_own_line() {
    let run = World::new().run([bash(": data\r\x1b[2Kls \u{202e}txt")]);
    assert_has(&run.stderr, r": data\r\u{1b}[2Kls \u{202e}txt");
}
