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
    let keys = [("a\x1b\rb\nc\\", "c\\"), ("\r", "b\n  c\n\n"), ("d", "› a\n  b\n  c\n  d\n")];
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
    let keys = [
        ("on webs\t", "on webserver"),
        ("@sou", "@source/"),
        ("\t", "webserver @source/\n"),
        ("\x1b[B\t", "webserver @source/parser.rs"),
    ];
    assert_has(&sent(&world, &keys), "the parser's text");
}

#[test]
fn a_slash_lists_the_commands_that_fit() {
    let world = World::new();
    let mut terminal = repl(&world, []);
    terminal.press("/co").shows("› /co\n▸ /");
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
    terminal.press("\x1b[A!").shows("› first\n  message!");
    terminal.press("\r").answers("Again");
    assert_has(&world.model.main_requests()[1].latest, "first\nmessage!");
}

#[test]
fn a_line_that_wraps_leaves_what_is_above_it_alone() {
    let world = World::new();
    let mut terminal = repl(&world, []);
    terminal.press(&"x".repeat(118)).press("end").shows("x\n  xend\n  claude");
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
    let keys = [("@my", "› @my"), ("\t", "› @my\\ docs/"), ("a\t", "› @my\\ docs/a\\ file.txt")];
    assert_has(&sent(&world, &keys), "CONTENTS");
}

#[test]
fn shift_enter_adds_a_line_in_every_encoding_and_unknown_keys_leave_no_litter() {
    let newlines = "a\x1b[13;2ub\x1b[27;2;13~c\x1bOMd\x1b[13;130ue\x1b[13;2~f";
    let unknown = "\x1b[15~\x1bOP\x1b[[A\x1b[2$\x1b[I\x1b[<0;3;4M\x1b]11;rgb:00/00/00\x07\x1b[57399;9u\x1bx!";
    let message = sent(&World::new(), &[(newlines, "  e\n  f\n"), (unknown, "  f!\n")]);
    assert_has(&message, "a\nb\nc\nd\ne\nf!");
}

#[test]
fn the_editor_wraps_at_words_and_has_word_keys_also_during_a_turn() {
    at_both_widths(|world, columns| {
        let mut terminal = opened(world.repl().script([held_command()]), columns);
        for is_in_turn in [false, true] {
            terminal.press(&"lengthy ".repeat(20)).press("one two three").shows("three\n");
            let screen = terminal.screen();
            let written = screen.rsplit_once("› ").unwrap().1.split_once("three").unwrap().0;
            assert!(written.lines().count() > 1, "{screen}");
            assert_eq!(written.split_whitespace().filter(|word| *word == "lengthy").count(), 20, "{screen}");

            // Ctrl-Left, Alt-Backspace, Alt-F, Ctrl-Y.
            terminal.press("\x1b[1;5D\x1b\x7f\x1bf \x19!").shows("two !\n");
            assert!(terminal.before_cursor().ends_with("two !"));
            terminal.press("\x15").drops("lengthy");
            if !is_in_turn {
                terminal.enter("go");
                wait_for_pid(world.path("pid"));
            }
        }
    });
}

#[test]
fn up_and_down_move_within_a_message_before_they_recall_another() {
    let keys = [("one\x1b\rtwo", "two"), ("\x1b[A!", "› one!\n"), ("\x1b[B?", "  two?\n")];
    assert_has(&sent(&World::new(), &keys), "one!\ntwo?");
}

#[test]
fn a_placeholder_is_one_unit_for_every_key() {
    let world = World::new();
    let paste = format!("\x1b[200~{}\x1b[201~", "row\r".repeat(200));
    let message = sent(&world, &[(&paste, "200 lines]"), ("\x7fexplain", "› explain\n")]);
    assert_lacks(&message, "row");
    let message = sent(&world, &[(&paste, "200 lines]"), ("\x1b[Dsee ", "› see [paste 1: 200 lines]\n")]);
    assert_has(&message, &format!("see {}", "row\n".repeat(200).trim_end()));
}

#[test]
fn a_paste_of_a_megabyte_is_one_placeholder_whether_or_not_it_is_marked() {
    let text = "some pasted words ".repeat(60_000);
    for paste in [format!("\x1b[200~{text}\x1b[201~"), text.clone()] {
        let world = World::new();
        let mut terminal = repl(&world, []);
        terminal.press(&paste).shows("› [paste 1: 1 line]");
        assert!(terminal.raw().len() < text.len() / 10);
    }
}

#[test]
fn a_paste_over_the_limit_is_refused_whole() {
    let world = World::new();
    let mut terminal = repl(&world, []);
    terminal.paste(&format!("{}\r", "x".repeat(1023)).repeat(17 << 10)).shows("over 16 MiB");
    terminal.press("next").shows("› next\n");
    assert!(world.model.requests().is_empty());
}

#[test]
fn history_and_its_search_span_the_sessions_of_this_project_alone() {
    let world = World::new();
    sent(&world, &[("mend the parser", "parser")]);
    sent(&world, &[("write the docs", "docs")]);
    world.write("~/other/file", "");
    let mut elsewhere = ready(world.repl().dir("~/other").terminal());
    elsewhere.enter("another project").answers("DONE");
    elsewhere.leave();

    let mut terminal = repl(&world, []);
    terminal.press("unsent").press(UP).shows("› write the docs\n");
    terminal.press(UP).shows("› mend the parser\n");
    terminal.press(DOWN).press(DOWN).shows("› unsent\n");
    terminal.press("\x12").shows("1 of 2");
    terminal.press("PARS").shows("1 of 1");
    terminal.press("\r").shows("› mend the parser\n  claude");
}

#[test]
fn an_image_is_pasted_from_the_clipboard_or_dropped_as_a_file() {
    let world = World::new();
    let png = [&b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x02\0\0\0"[..], &[0; 20]].concat();
    let file = world.write("~/my shot.png", png);
    world.executable("xclip", "exit 1");
    world.executable("wl-paste", "exit 1");
    let mut terminal = repl(&world, [say("Seen")]);
    terminal.press("\x16").shows("no image");
    world.executable("wl-paste", &format!("cat '{}'", file.display()));
    terminal.press("see\x16").shows("› see [image 1]");
    terminal.paste(&format!("'{}' ", file.display())).shows("› see [image 1] [image 2]");
    terminal.press("\r").answers("Seen");
    assert_eq!(world.model.main_requests()[0].images(), 2);
}
