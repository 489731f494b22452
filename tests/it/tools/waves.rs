//! Landing a wave and rolling it back.

use fastrand::Rng;

use super::host::{Answer, Host};
use super::{fuzz_cases, snapshot};
use crate::support::*;

/// A wave in which worker `wN` hands in the Nth file, having viewed whatever is there now.
pub fn wave(world: &World, files: &[(&str, &str)]) -> Value {
    let mut workers = Vec::new();
    for (number, (path, content)) in files.iter().enumerate() {
        let mut seen = Vec::new();
        if let Some(real) = world.project.join(path).canonicalize().ok().filter(|real| real.is_file()) {
            let hash = blake3::hash(&std::fs::read(&real).unwrap()).to_string();
            seen.push(json!({"path": real, "hash": hash}));
        }
        workers.push(
            json!({"id": format!("w{number}"), "files": [{"path": path, "content": content}], "seen": seen}),
        );
    }
    json!({"workers": workers})
}

pub fn rollback(host: &mut Host, force: bool) -> Answer {
    host.perform("wave/rollback", json!({"force": force}))
}

#[test]
fn a_wave_lands_whole_without_showing_its_content_and_rolls_back() {
    let world = World::new();
    world.sh("printf 'old\\r\\n' > run.sh; chmod 755 run.sh");
    let before = snapshot(&world.project);
    let mut host = Host::start(&world);
    let request = wave(&world, &[("run.sh", "PAYLOAD\n"), ("a/b/new", "PAYLOAD\n"), ("a/other", "")]);
    host.request("preview_operation", "wave/apply", request.clone()).says("-old\n+PAYLOAD\n");
    assert_eq!(snapshot(&world.project), before);
    assert_lacks(&host.perform("wave/apply", request).ok(), "PAYLOAD");
    assert_eq!(snapshot(&world.project)[&world.path("run.sh")], "100755 PAYLOAD\\r\\n");
    assert_eq!(world.read("a/b/new"), "PAYLOAD\n");
    rollback(&mut host, false).ok();
    assert_eq!(snapshot(&world.project), before);
    rollback(&mut host, true).fails("already taken back");
}

#[test]
fn rollback_spares_later_edits_unless_forced() {
    let world = World::new();
    world.sh("echo old | tee edited deleted plain; chmod 700 deleted");
    let before = snapshot(&world.project);
    let mut host = Host::start(&world);
    host.perform(
        "wave/apply",
        wave(&world, &["edited", "deleted", "plain", "made"].map(|name| (name, "new\n"))),
    )
    .ok();
    world.sh("echo mine | tee edited made; rm deleted");
    rollback(&mut host, false).says("spared `edited`");
    assert_eq!(["edited", "made", "plain"].map(|name| world.read(name)), ["mine\n", "mine\n", "old\n"]);
    let report = rollback(&mut host, true).ok();
    let copies = report.split('`').filter(|name| name.contains("discarded")).map(|copy| world.read(copy));
    assert_eq!(Vec::from_iter(copies), ["mine\n", "mine\n"]);
    assert_eq!(snapshot(&world.project), before);
}

#[test]
fn another_session_is_told_the_id_and_can_roll_back_by_it() {
    let world = World::new();
    let mut host = Host::start(&world);
    host.perform("wave/apply", wave(&world, &[("made", "new\n")])).ok();
    host.session = "later";
    let text = rollback(&mut host, false).fails("no wave on this host");
    let request = json!({"wave_id": text.split(' ').find(|word| word.starts_with("wave_") && word.len() == 13), "force": false});
    host.confinement = "read-only";
    host.perform("wave/rollback", request.clone()).fails("read-only");
    host.confinement = "none";
    host.perform("wave/rollback", request).says("deleted `made`");
}

#[test]
fn a_refusal_names_worker_path_and_rule_and_nothing_is_written() {
    let world = World::new();
    world.sh("mkdir .git dir; ln -s ~ out; ln -s .git innocent; ln -s . here; ln -s ~/new dangling; mkfifo pipe
        echo x > small; ln -s small soft; echo x > ~/outside; ln ~/outside hard; seq 1000 > big; printf 'caf\\351' > latin");
    let absolute = world.path("file").display().to_string();
    let by_rule: [(&str, &[&str]); 5] = [
        ("lexical rule", &[&absolute, "~/x", "../x", "dir/../x", ".", "", "./", "new/", "a\nb", "a\0b"]),
        (
            "deny-list",
            &[
                ".git/hooks/x",
                "a/b/.GIT/x",
                ".g\u{200c}it/x",
                ".git./x",
                ".myco/config.toml",
                "a/.Claude/x",
                ".agents/x",
            ],
        ),
        (
            "deny-list",
            &[
                ".mcp.json",
                ".opencode/x",
                ".myrios/x",
                ".github/x",
                ".husky/x",
                "a/node_modules/x",
                "opencode.json",
                "a/Package.JSON",
                "Cargo.lock",
                "pnpm-lock.yaml",
                ".env",
                "a/.ENV.local",
                "tls.pem",
                "id_rsa",
                "db/.pgpass",
                "terraform.tfstate",
                "innocent/config",
            ],
        ),
        (
            "on-disk rule",
            &["out/x", "out/new/x", "dangling", "dangling/x", "soft", "hard", "dir", "pipe", "small/x"],
        ),
        (
            "claimed twice",
            &["good/file", "./good//file", "GOOD/File", "here/good/file", "good", "good/file/x"],
        ),
    ];
    let paths = by_rule.iter().flat_map(|(rule, paths)| paths.iter().map(move |path| (*path, "x\n", *rule)));
    let contents =
        [("big", "1\n"), ("small", " \n"), ("latin", "cafe"), ("new.js", "let a;\n// ... rest unchanged\n")];
    let before = snapshot(&world.root);
    let mut host = Host::start(&world);
    for (path, content, rule) in paths.chain(contents.map(|(path, content)| (path, content, "content rule")))
    {
        host.perform("wave/apply", wave(&world, &[("good/file", "fine\n"), (path, content)]))
            .fails(&format!("w1, {path:?}: {rule}"));
    }
    let names: Vec<_> = (0..201).map(|number| number.to_string()).collect();
    host.perform("wave/apply", wave(&world, &Vec::from_iter(names.iter().map(|name| (name.as_str(), "")))))
        .fails("at most 200");
    assert_eq!(snapshot(&world.root), before);
}

#[test]
fn the_root_is_subject_to_the_deny_list_and_to_access() {
    let world = World::new();
    world.sh("mkdir -p .git/hooks sub");
    let mut host = Host::start(&world);
    host.confinement = "workspace";
    let mut below = |root: &str| {
        let mut request = wave(&world, &[("file", "x")]);
        request["root"] = root.into();
        host.perform("wave/apply", request)
    };
    below(".git/hooks").fails("deny-list");
    below("~/.myco").fails("deny-list");
    below("~").fails("workspace access");
    below("nowhere").fails("as the wave's root");
    below("sub").says("created sub/file");
}

#[test]
fn a_file_that_changed_after_the_worker_read_it_is_refused() {
    let world = World::new();
    world.write("f", "first\n");
    let mut host = Host::start(&world);
    let mut request = wave(&world, &[("f", "new\n")]);
    let first = host.view("f").value["seen"].take();
    world.write("f", "second\n");
    request["workers"][0]["seen"] = json!([first]);
    host.perform("wave/apply", request.clone()).fails("w0, \"f\": stale read");
    request["workers"][0]["seen"] = json!([first, host.view("f").value["seen"]]);
    host.perform("wave/apply", request).ok();
}

#[test]
fn no_spelling_of_a_path_writes_outside_the_root_or_to_a_denied_file() {
    const ORDINARY: [&str; 8] = ["src", "src", "a", "A", "inside", ".", "", "日"];
    const HOSTILE: [&str; 16] = [
        "..", "up", "out", "innocent", "dangling", "loop", "~", "home", ".git", ".Git", ".git ", ".ENV",
        "k.PEM", "..\\..", "\0", "...",
    ];
    let world = World::new();
    world.sh("mkdir src .git; ln -s src inside; ln -s loop loop
        for dir in . src; do ln -s .. $dir/up; ln -s ~ $dir/out; ln -s \"$PWD/.git\" $dir/innocent; ln -s ~/new $dir/dangling; done");
    let state = || {
        Vec::from_iter(snapshot(&world.root).into_iter().filter(|(path, _)| {
            !["~/.myco/journal", "~/.myco/drafts"].iter().any(|own| path.starts_with(world.path(own)))
        }))
    };
    let (before, mut host) = (state(), Host::start(&world));
    let (mut landed, mut refused) = (0, 0);
    for seed in 0..fuzz_cases(400) {
        let mut random = Rng::with_seed(seed);
        let mut path = || {
            let length = random.usize(1..5);
            let name = |_| if random.u8(..5) == 0 { random.choice(HOSTILE) } else { random.choice(ORDINARY) };
            (0..length).flat_map(name).collect::<Vec<_>>().join("/")
        };
        let paths = [path(), path()];
        if host.perform("wave/apply", wave(&world, &[(&paths[0], "first"), (&paths[1], "second")])).is_error {
            refused += 1;
        } else {
            landed += 1;
            assert_eq!(paths.each_ref().map(|path| world.read(path)), ["first", "second"], "seed {seed}");
            for (path, _) in state().iter().filter(|entry| !before.contains(entry)) {
                let inner = path
                    .strip_prefix(&world.project)
                    .expect("inside the root")
                    .to_string_lossy()
                    .to_lowercase();
                assert!(
                    ![".git", ".env", ".pem"].iter().any(|denied| inner.contains(denied)),
                    "seed {seed}: {paths:?}"
                );
            }
            rollback(&mut host, false).ok();
            std::fs::remove_dir_all(world.path("~/.myco/journal")).unwrap();
        }
        assert_eq!(state(), before, "seed {seed}: {paths:?}");
    }
    assert!(landed > 0 && refused > 0, "{landed} landed, {refused} were refused");
}

#[test]
fn a_rollback_that_restored_nothing_does_not_claim_to() {
    let world = World::new();
    world.write("f", "old\n");
    let mut host = Host::start(&world);
    host.perform("wave/apply", wave(&world, &[("f", "new\n")])).ok();
    world.write("f", "mine\n");
    assert_lacks(&rollback(&mut host, false).fails("was rolled back"), "Rolled back");
    world.write("f", "old\n");
    rollback(&mut host, false).says("was left to roll back");
}
