//! The editor.

use std::fs;
use std::os::unix::fs::MetadataExt;

use super::host::{Answer, EDITOR, Host};
use crate::support::*;

fn view_range(host: &mut Host, path: &str, range: [i64; 2]) -> Answer {
    host.call(EDITOR, json!({"command": "view", "path": path, "view_range": range}))
}

#[test]
fn a_replacement_keeps_the_files_endings_mark_and_foreign_bytes() {
    let cases: [(&[u8], &str, &str, &[u8]); 8] = [
        (b"one\ncaf\xe9\n", "one", "$1 $$ \\n", b"$1 $$ \\n\ncaf\xe9\n"),
        (b"\xef\xbb\xbfa\r\nb\r\nend", "a\nb", "x\ny\nz", b"\xef\xbb\xbfx\r\ny\r\nz\r\nend"),
        (b"a\r\nb\nc\r\n", "a\nb\nc", "a\nB\nc", b"a\r\nB\nc\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"a\nb\n", "a\r\nb", "x\r\ny", b"x\ny\n"),
        (b"a\r\nb\r\n", "a\r\n", "a\n", b"a\nb\r\n"),
        (b"\xff\xfea\0\r\0\n\0b\0", "a\nb", "é\nb", b"\xff\xfe\xe9\0\r\0\n\0b\0"),
    ];
    let world = World::new();
    let mut host = Host::start(&world);
    for (before, old, new, after) in cases {
        let path = world.write("file", before);
        host.replace("file", old, new).ok();
        assert_eq!(fs::read(path).unwrap().escape_ascii().to_string(), after.escape_ascii().to_string());
    }
    world.write("latin", b"caf\xe9 one");
    host.replace("latin", "one", "é").fails("not UTF-8");
}

#[test]
fn insert_adds_whole_lines_in_the_files_style() {
    let cases = [
        ("a\r\nb\r\n", 1, "a\r\nx\r\nb\r\n"),
        ("\u{feff}a\n", 0, "\u{feff}x\na\n"),
        ("a", 1, "a\nx"),
        ("", 0, "x\n"),
    ];
    let world = World::new();
    let mut host = Host::start(&world);
    for (number, (before, line, after)) in cases.into_iter().enumerate() {
        let name = number.to_string();
        world.write(&name, before);
        host.insert(&name, line, "x").ok();
        assert_eq!(world.read(&name), after);
    }
    host.insert("0", 9, "x").fails("0 to 3");
}

#[test]
fn a_miss_shows_the_nearest_lines_and_names_the_difference() {
    let world = World::new();
    let source = "fn main() {\n\tlet total = 1; \n\tprintln!(\"{total}\");\n}\n}\n";
    world.write("f", source);
    let mut host = Host::start(&world);
    let text = host
        .replace("f", "fn main() {\n    let total = 1;", "")
        .fails("Line 2 is indented with 1 tab, and yours with 4 spaces");
    assert_has(&text, "1\tfn main() {\n2\t\tlet total");
    host.replace("f", "\tlet total = 1;\n\tprintln", "")
        .fails("Line 2 differs from yours in trailing whitespace");
    host.replace("f", "println!(\"{totals}\")", "").fails("Line 3 is the first to differ");
    host.replace("f", "let total = 0;", "let total = 1;").fails("made already");
    host.replace("f", "4\t}\n5\t}", "").fails("line number");
    host.replace("f", "zzzz", "").fails("Nothing comes close");
    host.replace("f", "}\n", "").fails("at lines 4, 5");
    host.replace("f", "", "x").fails("is empty");
    host.replace("g", "a", "b").fails("no such file");
    world.write("g", "first line\rsecond line\r");
    host.replace("g", "first line\nsecond", "").fails("carriage returns");
    assert_eq!(world.read("f"), source);
}

#[test]
fn links_modes_and_attributes_survive_an_edit() {
    let world = World::new();
    world.sh("echo a > real; chmod 2751 real; ln -s real soft; echo a > one; ln one two; echo a > locked; chmod 444 locked");
    #[cfg(target_os = "linux")]
    let has_attribute =
        rustix::fs::setxattr(world.path("real"), "user.note", b"kept", rustix::fs::XattrFlags::empty())
            .is_ok();
    let mut host = Host::start(&world);
    let identity =
        || world.path("real").metadata().map(|file| (file.mode(), file.uid(), file.gid())).unwrap();
    if rustix::process::geteuid().is_root() {
        world.sh("chown 1234:4321 real; chmod 2751 real");
    }
    let before = identity();
    host.replace("soft", "a", "b").ok();
    host.replace("one", "a\n", "b").ok();
    host.replace("locked", "a", "b").fails("read-only");
    assert_eq!(["real", "two", "locked"].map(|name| world.read(name)), ["b\n", "b", "a\n"]);
    assert!(world.path("soft").is_symlink());
    assert_eq!(identity(), before);
    #[cfg(target_os = "linux")]
    assert_eq!(rustix::fs::getxattr_query(world.path("real"), "user.note").is_ok(), has_attribute);
    assert_eq!(world.files(".").len(), 5, "no temporary file is left");
}

#[test]
fn edits_of_one_file_at_the_same_time_all_land() {
    let world = World::new();
    let lines = |word: &str| (0..20).map(|number| format!("<{word} {number}>\n")).collect::<String>();
    world.write("f", lines("old"));
    let mut host = Host::start(&world);
    for (old, new) in lines("old").lines().zip(lines("new").lines()) {
        host.send(
            "run",
            EDITOR,
            json!({"command": "str_replace", "path": "f", "old_str": old, "new_str": new}),
        );
    }
    for _ in 0..20 {
        host.answer().unwrap().ok();
    }
    assert_eq!(world.read("f"), lines("new"));
}

#[test]
fn an_overwrite_needs_this_agents_sight_of_the_file_as_it_is_now() {
    let world = World::new();
    world.write("f", "old\n");
    let mut host = Host::start(&world);
    host.create("f", "new\n").fails("have not viewed it");
    host.view("f").ok();
    host.agent = "other";
    host.create("f", "new\n").fails("have not viewed it");
    host.agent = "main";
    world.write("f", "\u{feff}old\r\nthe user's work\r\n");
    host.insert("f", 1, "x").fails("changed since");
    host.replace("f", "old", "older").says("changed elsewhere");
    host.create("f", "new\n").fails("changed since");
    assert_has(&world.read("f"), "the user's work");
    host.view("f").ok();
    host.create("f", "new\n").ok();
    host.create("f", "newer\n").ok();
    assert_eq!(world.read("f"), "\u{feff}newer\r\n");
}

#[test]
fn an_abbreviated_overwrite_is_refused() {
    let world = World::new();
    world.write("f", "let line = 1;\n".repeat(100));
    let mut host = Host::start(&world);
    host.view("f").ok();
    host.create("f", "let line = 2;\n// ... existing code ...\n").fails("line 2");
    host.create("f", "let line = 2;\n").ok();
}

#[test]
fn a_preview_is_the_diff_and_writes_nothing() {
    let world = World::new();
    world.write("f", "a\nb\n");
    let mut host = Host::start(&world);
    let input = json!({"command": "str_replace", "path": "f", "old_str": "b", "new_str": "c"});
    let preview = host.request("preview", EDITOR, input.clone()).ok();
    assert_eq!(
        (preview.as_str(), world.read("f").as_str()),
        ("--- f\n+++ f\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n", "a\nb\n")
    );
    assert_eq!(host.call(EDITOR, input).value["diff"], preview);
}

#[test]
fn a_view_is_bounded_and_says_how_to_read_on() {
    let world = World::new();
    world.sh("seq 5000 > lines; seq 2500000 > huge; mkfifo pipe; : > empty; printf 'a\\0b' > binary");
    world.write("one-line", "🦀".repeat(150_000));
    world.write("wide", format!("{}\n", "x".repeat(1500)).repeat(400));
    let mut host = Host::start(&world);
    host.view("lines").says("2000\t2000\n[lines 1-2000 of 5000; read on with view_range [2001, -1]]");
    assert_eq!(view_range(&mut host, "lines", [4999, -1]).ok(), "4999\t4999\n5000\t5000");
    assert_eq!(view_range(&mut host, "huge", [2_499_999, 2_499_999]).ok(), "2499999\t2499999");
    view_range(&mut host, "lines", [5001, 5002]).fails("only 5000 lines");
    view_range(&mut host, "lines", [9, 3]).fails("[first, last]");
    host.view("one-line").says("🦀[… cut from 600000 bytes");
    assert!(host.view("wide").ok().len() < 50_000);
    host.view("empty").says("empty");
    host.view("binary").fails("binary file");
    host.view("line").fails("Its folder has lines");
    host.replace("huge", "1", "2").fails("over 16 MiB");
    for special in ["pipe", "/dev/zero"] {
        host.view(special).fails("not a regular file");
        host.create(special, "x").fails("not a regular file");
    }
}

#[test]
fn a_folder_is_listed_two_levels_deep() {
    let world = World::new();
    world.sh("mkdir -p .git src/deep built; touch src/a src/deep/b built/c; echo built > .gitignore");
    assert_eq!(Host::start(&world).view(".").ok(), ".gitignore\nsrc/\nsrc/a\nsrc/deep/");
}

#[test]
fn an_image_is_attached_unless_it_is_too_large_to_read() {
    let gif = |side: u16| [&b"GIF89a"[..], &side.to_le_bytes(), &side.to_le_bytes(), &[0; 20]].concat();
    let world = World::new();
    world.write("plot.txt", gif(1));
    world.write("wide.gif", gif(9000));
    world.write("heavy.gif", [gif(1), vec![0; 20 << 20]].concat());
    let mut host = Host::start(&world);
    assert_eq!(host.view("plot.txt").value["images"][0]["media_type"], "image/gif");
    assert_eq!(
        host.perform("read_file", json!({"path": "plot.txt"})).value["image"]["media_type"],
        "image/gif"
    );
    // Scaling it down is left to the agent process.
    assert_eq!(host.view("wide.gif").value["images"][0]["media_type"], "image/gif");
    host.view("heavy.gif").fails("smaller copy");
}

#[test]
fn a_misnamed_replacement_deletes_nothing() {
    let world = World::new();
    world.write("f", "a=1\nb=2\n");
    let mut host = Host::start(&world);
    for field in ["insert_text", "file_text", "new_string"] {
        let input = json!({"command": "str_replace", "path": "f", "old_str": "b=2", field: "b=3"});
        host.call(EDITOR, input).fails("`new_str`");
    }
    host.call(EDITOR, json!({"command": "str_replace", "path": "f", "old_str": "a=1\n"})).ok();
    assert_eq!(world.read("f"), "b=2\n");
}

#[test]
fn an_overwrite_needs_every_line_seen_in_however_many_views() {
    let world = World::new();
    world.sh("seq 30 > f");
    let mut host = Host::start(&world);
    view_range(&mut host, "f", [1, 1]).ok();
    host.create("f", "1\n").fails("not seen lines 2-30");
    view_range(&mut host, "f", [21, 30]).ok();
    // The agent's own edit moves the unseen lines, and does not count as seeing them.
    host.insert("f", 0, "a\nb").ok();
    host.create("f", "1\n").fails("not seen lines 4-22");
    assert_eq!(world.read("f").lines().count(), 32);
    view_range(&mut host, "f", [4, 22]).ok();
    host.create("f", "1\n").ok();

    world.write("wide", format!("short\n{}\n", "x".repeat(5000)));
    host.view("wide").ok();
    host.create("wide", "short\n").fails("not seen lines 2-2");
}

#[test]
fn replace_all_changes_every_match_whatever_its_line_ending() {
    let world = World::new();
    world.write("f", "old(\n1)\r\nold(\r\n2)\naaa\n");
    let mut host = Host::start(&world);
    let all = |old: &str, new: &str| json!({"command": "str_replace", "path": "f", "old_str": old, "new_str": new, "replace_all": true});
    host.replace("f", "old", "new").fails("`replace_all`");
    host.call(EDITOR, all("old(\n", "new(\n\n")).says("in 2 places, at lines 1, 4");
    host.call(EDITOR, all("aa", "b")).says("at line 7");
    host.call(EDITOR, all("absent", "b")).fails("is not in it");
    assert_eq!(world.read("f"), "new(\n\n1)\r\nnew(\r\n\r\n2)\nba\n");
}

#[test]
fn several_edits_land_in_order_and_whole_or_not_at_all() {
    let world = World::new();
    world.write("f", "a1\r\nb1 b1\r\n");
    let mut host = Host::start(&world);
    let edits = |last: Value| {
        let edits = json!([{"old_str": "a1", "new_str": "a2"}, {"old_str": "a2", "new_str": "a3"}, last]);
        json!({"command": "str_replace", "path": "f", "edits": edits})
    };
    host.call(EDITOR, edits(json!({"old_str": "b1", "new_str": "b2"}))).fails("edit 3 of 3 failed");
    host.call(EDITOR, edits(json!({"old_str": "b1 b1"}))).fails("new_str");
    assert_eq!(world.read("f"), "a1\r\nb1 b1\r\n");
    host.call(EDITOR, edits(json!({"old_str": "b1", "new_str": "b2", "replace_all": true}))).ok();
    assert_eq!(world.read("f"), "a3\r\nb2 b2\r\n");
}

#[test]
fn a_look_alike_character_is_kept_where_the_edit_leaves_it_and_named_where_not() {
    let world = World::new();
    world.write(
        "f",
        "It costs 10\u{a0}euros \u{2014} today.\r\nzero\u{200b}width here\nlet \u{441}ount = 1;\n",
    );
    let mut host = Host::start(&world);
    host.replace("f", "costs 10 euros - today.\n", "costs 12 euros - today.\n").says("U+00A0");
    assert!(world.read("f").starts_with("It costs 12\u{a0}euros \u{2014} today.\r\n"));
    host.replace("f", "costs 12 euros", "is 12 pounds")
        .fails("U+00A0 (a no-break space) where yours has ' '");
    host.replace("f", "zerowidth here", "x").fails("U+200B (invisible) where yours has nothing");
    host.replace("f", "let count = 1;", "x").fails("U+0441");
}

#[test]
fn a_path_that_differs_only_by_a_look_alike_is_viewed_and_otherwise_named() {
    let world = World::new();
    world.write("Jo\u{2019}s/at 9.41\u{202f}AM.txt", "found\n");
    world.write("cafe\u{301}.txt", "found\n");
    let mut host = Host::start(&world);
    host.view("Jo's/at 9.41 AM.txt").says("1\tfound\n[its real path has U+2019");
    host.replace("Jo\u{2019}s/at 9.41 AM.txt", "found", "x").fails("U+202F");
    host.view("caf\u{e9}.txt").fails("U+0301 (a combining accent)");
    host.call("grep", json!({"pattern": "found", "path": "Jo's"})).fails("U+2019");
}

#[test]
fn text_in_a_field_that_the_command_does_not_use_is_refused() {
    let world = World::new();
    world.write("f", "a\n");
    let mut host = Host::start(&world);
    host.call(EDITOR, json!({"command": "view", "path": "f", "old_str": "a", "new_str": "b"}))
        .fails("`old_str`");
    host.call(EDITOR, json!({"command": "create", "path": "g", "file_text": "", "new_str": "b"}))
        .fails("`new_str`");
    assert!(!world.exists("g"));
    let every_field = json!({
        "command": "str_replace", "path": "f", "old_str": "a", "new_str": "b", "view_range": [0, 0],
        "file_text": "", "insert_line": 0, "insert_text": "", "edits": [], "replace_all": false,
    });
    host.call(EDITOR, every_field).ok();
    assert_eq!(world.read("f"), "b\n");
}
