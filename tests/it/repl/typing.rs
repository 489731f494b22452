//! Writing a message: lines, pastes, history, completion and the editor.

use super::*;

/// What the model gets when `keys` are pressed, each group once the one before shows as its text.
#[track_caller]
fn sent(world: &World, keys: &[(&str, &str)]) -> String {
    let before = world.model.main_requests().len();
    let mut terminal = repl(world, [say("Heard")]);
    for (keys, shown) in keys {
        terminal.press(keys).shows(shown);
    }
    terminal.press("\r").answers("Heard");
    terminal.leave();
    let requests = world.model.main_requests().split_off(before);
    assert_eq!(requests.len(), 1);
    requests[0].latest.clone()
}

#[test]
fn alt_enter_ctrl_j_and_a_backslash_each_add_a_line() {
    let keys = [("a\x1b\rb\nc\\", "c\\"), ("\r", "b\nc\n\n"), ("d", "› a\nb\nc\nd\n")];
    assert_has(&sent(&World::new(), &keys), "a\nb\nc\nd");
}

#[test]
fn a_paste_is_one_message_whether_or_not_the_terminal_marks_it() {
    for paste in ["\x1b[200~one\r\n\r\n\ttwo 日本\x1b[201~", "one\r\n\r\n\ttwo 日本", "one\r\r\ttwo 日本"]
    {
        assert_has(&sent(&World::new(), &[("see ", "› see"), (paste, "two 日本")]), "see one\n\n\ttwo 日本");
    }
}

#[test]
fn a_long_paste_shows_as_a_label_and_is_sent_whole() {
    let text: String = (0..3000).map(|number| format!("línea {number}\n")).collect();
    let paste = format!("\x1b[200~{}\x1b[201~", text.replace('\n', "\r"));
    let message = sent(&World::new(), &[(&paste, "› [paste 1: 3000 lines]"), ("why?", "lines]why?")]);
    assert_has(&message, &format!("{text}why?"));
}

#[test]
fn ctrl_c_clears_the_line() {
    let keys = [("wrong", "› wrong"), (CTRL_C, "›\n"), (CTRL_C, "Ctrl-D"), ("right", "› right\n")];
    assert_lacks(&sent(&World::new(), &keys), "wrong");
}

#[test]
fn tab_completes_paths_and_hosts() {
    let world = World::new();
    world.write("source/parser.rs", "the parser's text");
    world.write("~/.ssh/config", "Host webserver\n");
    let keys = [("on webs\t", "on webserver"), ("@sou", "@source/"), ("\t\t", "webserver @source/parser.rs")];
    assert_has(&sent(&world, &keys), "the parser's text");
}

#[test]
fn a_slash_lists_the_commands_that_fit() {
    let world = World::new();
    let mut terminal = repl(&world, []);
    terminal.press("/co").shows("› /co\n  /");
    assert_has(&terminal.screen(), "/compact");
    assert_lacks(&terminal.screen(), "/hosts");
    terminal.press("\x15/exi\t").shows("› /exit");
    terminal.press("\r").exits(0);
}

#[test]
fn ctrl_g_hands_the_message_to_the_editor() {
    let world = World::new();
    world.executable("append", "printf '%s\\r\\n' \"$1\" >> \"$2\"");
    world.set_env("EDITOR", "append ' and more'");
    assert_has(&sent(&world, &[("some", "› some"), ("\x07", "› some and more")]), "some and more");
    world.set_env("EDITOR", "false");
    assert_has(&sent(&world, &[("kept", "› kept"), ("\x07", "unchanged")]), "kept");
}

#[test]
fn the_up_key_recalls_lines_after_a_resume() {
    let world = World::new();
    sent(&world, &[("first\nmessage", "message")]);
    let mut terminal = ready(world.repl().args(["-c"]).script([say("Again")]).terminal());
    terminal.press("\x1b[A!").shows("› first\nmessage!");
    terminal.press("\r").answers("Again");
    assert_has(&world.model.main_requests()[1].latest, "first\nmessage!");
}

#[test]
fn a_line_that_wraps_leaves_what_is_above_it_alone() {
    let world = World::new();
    let mut terminal = repl(&world, []);
    terminal.press(&"x".repeat(118)).press("end").shows("x\nend\n  claude");
    assert_has(&terminal.screen(), "runs a command\n\n› xxx");
}

#[test]
fn a_paste_that_cannot_be_seen_never_runs_as_a_command() {
    let world = World::new();
    let paste = format!("\x1b[200~![logo](x)\r{}\x1b[201~", "touch made\r".repeat(20));
    assert_has(&sent(&world, &[(&paste, "[paste 1: 21 lines]")]), "![logo](x)\ntouch made");
}

#[test]
fn pasted_output_that_opens_with_a_mark_is_a_message() {
    let world = World::new();
    for (paste, shown) in [
        ("\x1b[200~ ! [rejected] main -> made\x1b[201~", "-> made"),
        ("\x1b[200~!!! ERROR\rtouch made\x1b[201~", "touch made"),
        ("! Undefined -> made\rsecond line", "second line"),
    ] {
        assert_has(&sent(&world, &[(paste, shown)]), "made");
    }
    assert!(!world.exists("made"));
}

#[test]
fn a_completed_path_with_spaces_is_attached() {
    let world = World::new();
    world.write("my docs/a file.txt", "CONTENTS");
    let keys = [("@my", "› @my"), ("\t", "› @my\\ docs/"), ("\t", "› @my\\ docs/a\\ file.txt")];
    assert_has(&sent(&world, &keys), "CONTENTS");
}
