//! What stays on the screen.

use avt::Color;

use super::*;

const GREEN: Color = Color::Indexed(2);
const YELLOW: Color = Color::Indexed(3);
const MAGENTA: Color = Color::Indexed(5);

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
    assert_eq!(terminal.pen_of("echo 42").foreground(), Some(GREEN));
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
    terminal.press("@na\t").press("\x05.").shows("› @na.");
    terminal.press("\x15").press(CTRL_O).shows("In full");
    for sequence in ["\x1b]0", "\x1b[?1049h", "\u{9b}"] {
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

#[test]
fn ctrl_o_shows_the_output_the_thinking_and_the_subagents_steps_that_were_left_out() {
    at_both_widths(|world, columns| {
        world.model.route("LOOK-AROUND", [bash("echo found$((1+1))"), say("All seen")]);
        let launch = call("subagent", json!({"prompt": "LOOK-AROUND"}));
        let script = [
            bash("seq 1001 1200"),
            say("Counted"),
            launch.thinking("First ponder,\nthen ask."),
            say("Asked"),
        ];
        let mut terminal = opened(world.repl().script(script), columns);
        terminal.enter("count").answers("Counted");
        terminal.enter("ask").answers("Asked").shows("Ctrl-O shows more");
        for hidden in ["│ 1001", "First ponder", "found2"] {
            assert_lacks(&terminal.screen(), hidden);
        }
        terminal.press(CTRL_O).shows("  First ponder,\n  then ask.\n").shows("│ found2");
        assert_lacks(&terminal.screen(), "│ 1001");
        terminal.press(CTRL_O).shows("│ 1001\n  │ 1002\n");
        terminal.press(CTRL_O).shows("Nothing more");
    });
}

#[test]
fn a_subagents_edit_prints_its_diff() {
    at_both_widths(|world, columns| {
        world.model.route("WRITE-IT", [create("new.txt", "fresh line\n"), say("Written")]);
        let script = [call("subagent", json!({"prompt": "WRITE-IT"})), say("Delegated")];
        let mut terminal = opened(world.repl().script(script), columns);
        terminal
            .enter("go")
            .answers("Delegated")
            .shows("· local write new.txt +1 -0")
            .shows("1 + fresh line");
    });
}

#[test]
fn open_todos_stay_above_the_prompt() {
    at_both_widths(|world, columns| {
        let todos = |status| call("todo_write", json!({"todos": [{"content": "Mend it", "status": status}]}));
        let script =
            [todos("in_progress"), say(&"A line.\n\n".repeat(40)), todos("completed"), say("Mended")];
        world.config("[todo_enforcer]\nenabled = false\n");
        let mut terminal = opened(world.repl().script(script), columns);
        terminal.enter("go").answers("A line").shows("  [>] Mend it\n\n›\n");
        terminal.enter("finish").answers("Mended").shows("[x] Mend it").drops("[>]");
    });
}

#[test]
fn code_and_diffs_are_highlighted_and_changed_words_marked() {
    at_both_widths(|world, columns| {
        world.write("a.py", "return total - extra\n");
        let script =
            [view("a.py"), replace("a.py", "extra", "bonus"), say("```rust\nlet word = \"text\";\n```")];
        let mut terminal = opened(world.repl().script(script), columns);
        terminal.enter("go").answers("let word");
        assert_eq!(terminal.pen_of("let word").foreground(), Some(MAGENTA));
        assert_eq!(terminal.pen_of("\"text\"").foreground(), Some(YELLOW));
        assert_eq!(terminal.pen_of("return total - bonus").foreground(), Some(MAGENTA));
        assert!(terminal.pen_of("bonus").is_inverse() && terminal.pen_of("extra").is_inverse());
        assert!(!terminal.pen_of("total - bonus").is_inverse());
    });
}

#[test]
fn the_title_shows_the_session_and_its_state() {
    let world = World::new();
    let mut terminal =
        ready(world.repl().args(["--access", "ask"]).script([held_command(), say("Over")]).terminal());
    let is_titled = |terminal: &Terminal, state: &str| {
        let wanted = format!("{state} · mend it · myco\x07");
        terminal.wait_until(&wanted, |terminal| {
            terminal.raw().rsplit("\x1b]2;").next().unwrap().starts_with(&wanted)
        });
    };
    is_titled(terminal.enter("mend it"), "Needs you");
    is_titled(terminal.enter("y"), "Working");
    world.write("go", "");
    is_titled(&terminal, "Ready");
}

#[test]
fn a_resize_leaves_no_ghost_row() {
    let world = World::new();
    let mut terminal = repl(&world, [say(&"Earlier.\n\n".repeat(25)), held_command()]);
    terminal.enter("first").answers("Earlier");
    terminal.press(&format!("START {}END", "word ".repeat(18))).shows("END");
    for (columns, rows) in [(60, 2), (40, 3), (120, 1)] {
        terminal.resize(columns).comes_to("the message in its new rows", |screen| {
            let written = screen.rsplit_once("› START").and_then(|(_, rest)| rest.split_once("END"));
            written.is_some_and(|(words, _)| {
                words.matches("\n  ").count() == rows - 1 && words.lines().count() == rows
            })
        });
        let screen = terminal.screen();
        assert_eq!(screen.matches("START").count(), 1, "{screen}");
        assert_eq!(screen.matches("claude").count(), 1, "{screen}");
        assert_eq!(screen.matches(" out · ").count(), 1, "{screen}");
    }
}

#[test]
fn a_long_table_is_shown_whole_in_sections() {
    let world = World::new();
    let rows: String = (0..600).map(|number| format!("| row{number} | src/some/file.rs |\n")).collect();
    let mut terminal = repl(&world, [say(&format!("| Name | Place |\n|---|---|\n{rows}"))]);
    terminal.enter("go").answers("row599");
    let screen = terminal.screen();
    assert_eq!(screen.matches("  src/some/file.rs\n").count(), 600);
    assert!(screen.matches("Place").count() > 1 && !screen.contains('|'), "{screen}");
}

#[test]
fn a_resume_redraws_diffs_that_the_model_is_never_sent() {
    at_both_widths(|world, columns| {
        world.write("sum.sh", "echo 38\n");
        world.run([view("sum.sh"), replace("sum.sh", "38", "42")]);
        let mut terminal = opened(world.repl().args(["-c"]).script([say("Again")]), columns);
        terminal.shows("✓ local edit sum.sh +1 -1\n     1 - echo 38\n     1 + echo 42\n");
        terminal.enter("more").answers("Again");
        assert_lacks(&world.model.main_requests().last().unwrap().raw, "+echo 42");
    });
}
