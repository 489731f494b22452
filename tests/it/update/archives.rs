//! `packaging/pack`, `install.sh` and `myco update`. The packed myco is a small script that says its version and
//! leaves all else to the real one, since packing the real one would take many seconds.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use super::*;

const INSTALLED: &str = "~/.local/bin/myco";

/// Packs a myco that runs `on_version` for `--version` into `~/dist`. Returns what was printed.
fn pack(world: &World, on_version: &str) -> String {
    let body = format!("[ \"$1\" = --version ] || exec {:?} \"$@\"\n{on_version}", myco_binary());
    let stand_in = world.executable(world.path("~/built/myco"), &body);
    world.write("~/built/hosts/linux-x86_64/myco", on_version);
    world.sh(&format!("{:?} {stand_in:?} ~/built/hosts ~/dist", repository().join("packaging/pack")))
}

fn publish(world: &World, version: &str) -> PathBuf {
    pack(world, &format!("echo myco {version}"));
    let platform = world.sh("sh ~/dist/install.sh --platform");
    world.path(format!("~/dist/myco-{version}-{}.tar.gz", platform.trim()))
}

/// All that `command` printed.
#[track_caller]
fn printed(mut command: Command, status: i32) -> String {
    let output = command.stdin(Stdio::null()).output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert_eq!(output.status.code(), Some(status), "{text}");
    text
}

#[track_caller]
fn install(world: &World, arguments: &[&str], status: i32) -> String {
    let mut command = world.command("/bin/sh");
    command.arg(world.path("~/dist/install.sh")).args(arguments);
    printed(command, status)
}

#[track_caller]
fn update(world: &World, arguments: &[&str], status: i32) -> String {
    printed(in_own_session(world, &world.path(INSTALLED), &[&["update"], arguments].concat()), status)
}

fn version(world: &World) -> String {
    world.sh(&format!("{INSTALLED} --version")).trim().into()
}

/// This version as the script installs it from `source`, with the real binary in the place of the stand-in.
fn install_real(world: &World, source: &str) {
    install(world, &[source], 0);
    put_real_binary(world, &world.path("~/.local/lib/myco/myco"));
}

/// Serves `~/dist` on loopback, behind a redirect as forges have one. Returns the base URL.
fn serve(world: &World) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/latest", listener.local_addr().unwrap());
    let folder = world.path("~/dist");
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let lines = BufReader::new(&socket).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or("/");
            let (status, body) = match (path.strip_prefix("/latest"), fs::read(folder.join(&path[1..]))) {
                (Some(file), _) => (format!("302 Found\r\nlocation: {file}"), Vec::new()),
                (None, Ok(body)) => ("200 OK".into(), body),
                (None, Err(_)) => ("404 Not Found".into(), Vec::new()),
            };
            let head =
                format!("HTTP/1.1 {status}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n", body.len());
            let _ = socket.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    url
}

#[test]
fn an_archive_installs_the_binary_its_hosts_the_completions_and_the_manual_page() {
    let world = World::new();
    assert_has(&pack(&world, "echo myco 1.0.0"), "no small host for: linux-aarch64.");
    let archive = publish(&world, "1.0.0");
    let said = install(&world, &["--prefix", "a prefix", archive.to_str().unwrap()], 0);
    assert_has(&said, "a prefix/bin to PATH");
    assert_eq!(world.sh("'a prefix/bin/myco' --version"), "myco 1.0.0\n");
    for (path, wanted) in [
        ("lib/myco/hosts/linux-x86_64/myco", "1.0.0"),
        ("share/man/man1/myco.1", ".TH MYCO 1"),
        ("share/bash-completion/completions/myco", "complete -F"),
        ("share/zsh/site-functions/_myco", "#compdef myco"),
        ("share/fish/vendor_completions.d/myco.fish", "complete -c myco"),
    ] {
        assert_has(&world.read(format!("a prefix/{path}")), wanted);
    }
    assert_eq!(world.sh("ls -A 'a prefix/lib/myco' $TMPDIR | grep -v :").split_whitespace().count(), 3);
}

#[test]
fn a_base_url_gives_its_newest_archive_for_this_machine() {
    let world = World::new();
    for version in ["0.9.0", "0.10.0", "0.10.0-rc.1"] {
        publish(&world, version);
    }
    // As Windows tools write it, and with a newer archive for another machine.
    let sums =
        world.read("~/dist/SHA256SUMS") + &format!("\n{}  myco-7.0.0-plan9-mips.tar.gz\n", "0".repeat(64));
    let lines = sums.lines().filter_map(|line| line.split_once("  "));
    let sums: String = lines.map(|(sum, name)| format!("{} *{name}\r\n\r\n", sum.to_uppercase())).collect();
    world.write("~/dist/SHA256SUMS", format!("\u{feff}{sums}"));
    install(&world, &[&format!("{}/", serve(&world))], 0);
    assert_eq!(version(&world), "myco 0.10.0");
}

#[test]
fn an_archive_that_is_damaged_unlisted_or_unfit_leaves_the_installed_myco_alone() {
    let world = World::new();
    let folder = world.path("~/dist").display().to_string();
    publish(&world, "1.0.0");
    install(&world, &[&folder], 0);

    let archive = publish(&world, "2.0.0");
    world.sh(&format!("echo more >> {archive:?}"));
    assert_has(&install(&world, &[&folder], 1), "does not have the checksum");

    pack(&world, "case $0 in */built/*) echo myco 3.0.0 ;; *) exit 1 ;; esac");
    assert_has(&install(&world, &[&folder], 1), "does not run on this machine");

    assert_has(
        &install(&world, &[&format!("{folder}/myco-1.0.0-plan9-mips.tar.gz")], 1),
        "not for this machine",
    );
    world.write("~/dist/SHA256SUMS", "<html>Sign in</html>");
    assert_has(&install(&world, &[archive.to_str().unwrap()], 1), "does not list myco-2.0.0");
    fs::remove_file(world.path("~/dist/SHA256SUMS")).unwrap();
    assert_has(&install(&world, &[archive.to_str().unwrap()], 1), "cannot get SHA256SUMS");
    assert_has(&install(&world, &[], 2), "usage:");

    assert_eq!(version(&world), "myco 1.0.0");
    assert_eq!(world.sh("ls -A ~/.local/lib/myco"), "hosts\ninstalled\nmyco\n");
}

#[test]
fn update_goes_back_to_the_url_that_this_copy_came_from_and_the_repl_tells_of_a_newer_one() {
    let world = World::new();
    publish(&world, VERSION);
    install_real(&world, &serve(&world).replace("://", "://me:hunter2@"));
    let said = update(&world, &[], 0);
    assert_has(&said, "is up to date with http://127.0.0.1");
    assert_lacks(&said, "hunter2");

    publish(&world, "900.0.0");
    let mut terminal =
        Terminal::open(in_own_session(&world, &world.path(INSTALLED), &["-m", "claude-sonnet-5"]), 120);
    terminal.expect("myco 900.0.0 is out").leave();

    world.write("~/.myco/hosts/linux-aarch64/myco", "built earlier");
    let said = update(&world, &[], 0);
    assert_has(&said, &format!("Updated myco {VERSION} to 900.0.0"));
    assert_has(&said, "older small host ~/.myco/hosts/linux-aarch64/myco");
    assert_eq!(version(&world), "myco 900.0.0");
    assert_has(&world.read("~/.local/lib/myco/hosts/linux-x86_64/myco"), "900.0.0");
}

#[test]
fn a_copy_from_a_single_archive_is_updated_from_what_is_named_and_never_to_an_older_or_damaged_one() {
    let world = World::new();
    install_real(&world, publish(&world, VERSION).to_str().unwrap());
    assert_has(&update(&world, &[], 1), "myco update URL");
    assert_has(&update(&world, &[publish(&world, "0.0.1").to_str().unwrap()], 0), "older than this");

    world.sh(&format!("echo more >> {:?}", publish(&world, "900.0.0")));
    let said = update(&world, &["../home/dist"], 1);
    assert_has(&said, "was left as it is");
    assert_has(&said, "checksum");
    assert_eq!(version(&world), format!("myco {VERSION}"));

    publish(&world, "900.0.0");
    update(&world, &["../home/dist"], 0);
    assert_eq!(version(&world), "myco 900.0.0");
    assert_has(
        &world.read("~/.local/lib/myco/installed"),
        &format!("source {}\n", world.path("~/dist").display()),
    );
}

#[test]
fn the_first_form_of_the_installers_record_is_read() {
    let world = World::new();
    install_real(&world, publish(&world, VERSION).to_str().unwrap());
    publish(&world, "900.0.0");
    let sample = fs::read_to_string(fixture("v1/installed")).unwrap();
    world.write("~/.local/lib/myco/installed", sample.replace("format 1", "format 99"));
    assert_has(&update(&world, &[], 1), "install again");
    world.write(
        "~/.local/lib/myco/installed",
        sample.replace("SOURCE", world.path("~/dist").to_str().unwrap()),
    );
    update(&world, &[], 0);
    assert_eq!(version(&world), "myco 900.0.0");
}

#[test]
fn an_archive_does_not_replace_a_copy_that_the_script_did_not_install() {
    let world = World::new();
    put_real_binary(&world, &world.path(INSTALLED));
    assert_has(&update(&world, &[publish(&world, "900.0.0").to_str().unwrap()], 1), "run the install.sh");
    assert_eq!(version(&world), format!("myco {VERSION}"));
}

/// make and rustc are stand-ins here, since the builds take minutes.
#[test]
fn each_small_host_that_the_toolchain_can_build_is_built_and_the_others_are_named() {
    let world = World::new();
    std::os::unix::fs::symlink(repository().join("packaging"), world.path("packaging")).unwrap();
    world.executable("rustc", "echo ~/toolchain");
    world.executable("uname", "case $1 in -s) echo Linux ;; *) echo x86_64 ;; esac");
    world.executable(
        "make",
        "folder=target/${2#TARGET=}/host; mkdir -p $folder
        echo \"$* $CARGO_TARGET_AARCH64_UNKNOWN_LINUX_MUSL_LINKER\" > $folder/myco",
    );
    assert_has(&world.sh("packaging/build-hosts out"), "rustup target add aarch64-unknown-linux-musl");
    assert_eq!(world.files("out"), [world.path("out/linux-x86_64/myco")]);

    world.write("~/toolchain/lib/rustlib/aarch64-unknown-linux-musl/lib", "");
    assert_eq!(world.sh("packaging/build-hosts out"), "");
    assert_eq!(world.read("out/linux-aarch64/myco"), "host TARGET=aarch64-unknown-linux-musl rust-lld\n");
}
