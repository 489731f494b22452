//! `apply_patch`, as a tool and as a here-document in `bash`.

use std::os::unix::fs::PermissionsExt;

use super::host::{Answer, Host};
use super::{fuzz_cases, snapshot};
use crate::support::*;

fn patch(body: &str) -> String {
    format!("*** Begin Patch\n{body}\n*** End Patch\n")
}

fn apply(host: &mut Host, body: &str) -> Answer {
    host.call("apply_patch", json!({"input": patch(body)}))
}

#[test]
fn chunks_are_placed_by_their_text_and_the_rest_keeps_its_bytes() {
    let cases: [(&[u8], &str, &[u8]); 12] = [
        (b"a\nb\n", "-b\n+c", b"a\nc\n"),
        (b"f:\nx\ng:\nx\n", "@@ g:\n-x\n+y", b"f:\nx\ng:\ny\n"),
        (b"x\ndef g(n):\nx\n", "@@ def g\n-x\n+y", b"x\ndef g(n):\ny\n"),
        (b"x\nx\nx\n", "@@\n-x\n+1\n@@\n-x\n+2", b"1\n2\nx\n"),
        (b"x\nm\nx\n", "@@\n-x\n+y\n*** End of File", b"x\nm\ny\n"),
        (b"x \nx\n", "@@\n-x\n+y", b"x \ny\n"),
        (
            "\tkept \u{2014} so  \nold\n".as_bytes(),
            "@@\n kept - so\n-old\n+new",
            "\tkept \u{2014} so  \nnew\n".as_bytes(),
        ),
        (b"a\n\nb\n", "@@\n a\n\n-b\n+c\n", b"a\n\nc\n"),
        (b"a\nb", "@@\n+z\n@@\n-a\n+A", b"A\nb\nz\n"),
        (b"\xef\xbb\xbfa\r\nb\nc\r\n", "@@\n-a\n+A\n b\n+n", b"\xef\xbb\xbfA\r\nb\nn\r\nc\r\n"),
        (b"caf\xe9\nold\n", "@@\n-old\n+new", b"caf\xe9\nnew\n"),
        (b"\xff\xfea\0\n\0", "@@\n-a\n+b", b"\xff\xfeb\0\n\0"),
    ];
    let world = World::new();
    let mut host = Host::start(&world);
    for (before, chunks, after) in cases {
        let path = world.write("f", before);
        apply(&mut host, &format!("*** Update File: f\n{chunks}")).says("M f");
        let now = std::fs::read(path).unwrap();
        assert_eq!(now.escape_ascii().to_string(), after.escape_ascii().to_string(), "{chunks}");
    }
}

#[test]
fn a_refused_patch_changes_no_file_and_says_why() {
    let world = World::new();
    world.sh("printf 'one\\ntwo\\n' > f; echo theirs > unseen; mkdir dir; ln -s f link");
    let before = snapshot(&world.project);
    let mut host = Host::start(&world);
    for (body, reason) in [
        ("*** Update File: f\n@@\n-twoo\n+2", "2\ttwo"),
        ("*** Update File: f\n@@\n-two\n+2\n@@\n-one\n+1", "file's order"),
        ("*** Update File: f\n@@ -1,2 +1,2 @@\n-two\n+2", "no line numbers"),
        ("*** Update File: f\n@@ one\n@@ two\n+2", "follows another `@@`"),
        ("*** Update File: f\n*** Move to: g", "has no changes"),
        ("*** Update File: f\n@@\ntwo", "line 6 of the patch, \"two\""),
        ("*** Update File: f\n-one\n+1\n*** Update File: link\n-two\n+2", "names it twice"),
        ("*** Update File: f\n*** Move to: unseen\n-one\n+1", "have not viewed it"),
        ("*** Add File: unseen\n+mine", "have not viewed it"),
        ("*** Update File: missing\n-a\n+b", "no such file"),
        ("*** Delete File: missing", "no such file"),
        ("*** Delete File: dir", "folder"),
        ("*** Delete File: link", "symbolic link"),
        ("*** Rename File: f", "should begin with"),
    ] {
        apply(&mut host, &format!("*** Add File: new/made\n+text\n{body}")).fails(reason);
        assert_eq!(snapshot(&world.project), before, "{body}");
    }
    host.call("apply_patch", json!({"input": "*** Begin Patch\n*** Delete File: f\n"}))
        .fails("*** End Patch");
    host.confinement = "read-only";
    apply(&mut host, "*** Delete File: f").fails("read-only");
    assert_eq!(snapshot(&world.project), before);
}

#[test]
fn a_patch_as_it_is_really_sent_gives_the_same_result() {
    let clean = patch("*** Add File: f\n+a\n+\n+b");
    for sent in [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}\n\n  {clean}\n\n"),
        format!("<<'EOF'\n{clean}EOF\n"),
        clean.replace("+\n", "\n").replace("*** End", "\n *** End"),
    ] {
        let world = World::new();
        Host::start(&world).call("apply_patch", json!({"input": sent})).says("A f");
        assert_eq!(world.read("f"), "a\n\nb\n");
    }
}

#[test]
fn a_patch_made_from_any_two_texts_turns_one_into_the_other() {
    let world = World::new();
    let mut host = Host::start(&world);
    for seed in 0..fuzz_cases(30) {
        let mut random = fastrand::Rng::with_seed(seed);
        let ending = if random.bool() { "\r\n" } else { "\n" };
        let mut old = String::new();
        let mut new = String::new();
        let mut chunks = String::from("@@\n first");
        for text in [&mut old, &mut new] {
            *text += &format!("first{ending}");
        }
        for number in 0..random.usize(1..30) {
            let line = format!("{}é{number}", " ".repeat(random.usize(..3)));
            let mark = random.choice([' ', '-', '+']).unwrap();
            if mark == ' ' && random.bool() {
                chunks += "\n@@";
            }
            chunks += &format!("\n{mark}{line}");
            if mark != '+' {
                old += &format!("{line}{ending}");
            }
            if mark != '-' {
                new += &format!("{line}{ending}");
            }
        }
        world.write("f", old);
        apply(&mut host, &format!("*** Update File: f\n{chunks}")).ok();
        assert_eq!(world.read("f"), new, "seed {seed}");
    }
}

#[test]
fn a_patch_on_a_remote_adds_moves_and_deletes_and_is_undone_whole() {
    let world = World::new();
    let remote = world.remote("box");
    let script = world.write(remote.path("app/run"), "one\r\ntwo\r\n");
    std::fs::set_permissions(script, std::fs::Permissions::from_mode(0o750)).unwrap();
    world.write(remote.path("app/old"), "gone\n");
    let before = snapshot(&remote.path("app"));
    let body = "*** Add File: a/new\n+made\n*** Delete File: old\n\
                *** Update File: run\n*** Move to: bin/run\n one\n-two\n+2";
    let run = world.run([call("apply_patch", json!({"input": patch(body), "cwd": "~/app"})).on("box")]);
    assert!(!run.results[0].is_error, "{}", run.results[0].text);
    assert_eq!(world.files(remote.path("app")), ["app/a/new", "app/bin/run"].map(|file| remote.path(file)));
    assert_eq!(world.read(remote.path("app/bin/run")), "one\r\n2\r\n");
    assert_eq!(remote.path("app/bin/run").metadata().unwrap().permissions().mode() & 0o777, 0o750);
    world.prompt("/undo").args(["-c"]).run();
    assert_eq!(snapshot(&remote.path("app")), before);
}

#[test]
fn a_here_document_in_bash_is_a_patch_to_the_gate_and_the_journal() {
    let world = World::new();
    world.write("my app/f", "old $HOME\n");
    let document = format!("apply_patch <<'EOF'\n{}EOF", patch("*** Update File: f\n-old $HOME\n+new $HOME"));
    let script = format!("cd 'my app' && {document}\n");

    let run = world.prompt("go").args(["--access", "read-only"]).script([bash(&script)]).run();
    assert_has(&run.results[0].text, "read-only");
    let run = world.run([bash(&format!("{script}touch more")), bash(&script)]);
    assert_has(&run.results[0].text, "must be the whole command");
    assert_has(&run.results[1].text, "M my app/f");
    assert_eq!(world.read("my app/f"), "new $HOME\n");
    world.prompt("/undo").args(["-c"]).run();
    assert_eq!(world.read("my app/f"), "old $HOME\n");
}

#[test]
fn only_gpt_models_are_told_of_it_and_only_agents_that_edit_may_call_it() {
    let world = World::new();
    let is_offered = |model: &str| {
        world.prompt("go").model(model).script([say("Hi")]).run().requests[0]
            .tools
            .contains_key("apply_patch")
    };
    assert!(is_offered("test/gpt-oss-20b") && !is_offered("test/qwen3"));
    let adding = call("apply_patch", json!({"input": patch("*** Add File: f\n+x")}));
    let run = world.prompt("go").args(["--tools", "grep"]).script([adding]).run();
    assert_has(&run.results[0].text, "you have no tool `apply_patch`");
    assert!(!world.exists("f"));
}
