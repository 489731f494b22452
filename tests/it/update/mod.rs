//! Installing and updating. Here, `myco update` and the daily check run with real git and cargo and a tiny crate
//! that is called myco.

mod archives;
mod shells;
mod small_host;

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::support::*;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Says its version, and whether the feature is on; asked for `skills`, leaves a mark.
const PROGRAM: &str = r#"fn main() {
    if std::env::args().any(|word| word == "skills") {
        std::fs::write(std::env::home_dir().unwrap().join("synced"), env!("CARGO_PKG_VERSION")).unwrap();
    }
    println!("myco {}{}", env!("CARGO_PKG_VERSION"), if cfg!(feature = "extra") { "+extra" } else { "" });
}"#;

fn put_real_binary(world: &World, copy: &Path) {
    let (real, folder) = (myco_binary(), copy.parent().unwrap());
    world.sh(&format!("mkdir -p {folder:?}; rm -f {copy:?}; ln {real:?} {copy:?} || cp {real:?} {copy:?}"));
}

/// Away from the tester's terminal.
fn in_own_session(world: &World, program: &Path, arguments: &[&str]) -> Command {
    let mut command = world.command(program);
    command.args(arguments);
    // SAFETY: setsid is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    command
}

struct Setup {
    world: World,
    url: String,
    /// Where the real myco is installed.
    binary: PathBuf,
}

impl Setup {
    /// A source with this version of myco, and a copy that cargo knows nothing of.
    fn new() -> Self {
        let world = World::new();
        // The toolchain itself, since rustup's stand-ins look for it under HOME.
        let toolchain = Path::new(env!("CARGO")).parent().unwrap();
        world.set_env("PATH", format!("{}:{}:{SYSTEM_PATH}", world.bin.display(), toolchain.display()));
        let url = format!("file://{}", world.path("~/source").display());
        let setup = Self { binary: world.path("~/.cargo/bin/myco"), url, world };
        setup.publish(VERSION, PROGRAM);
        put_real_binary(&setup.world, &setup.binary);
        setup
    }

    /// As after `cargo install ARGUMENTS`.
    fn installed(self, arguments: &str) -> Self {
        self.world.sh(&format!("cargo install --quiet --force {}", arguments.replace("URL", &self.url)));
        put_real_binary(&self.world, &self.binary);
        self
    }

    fn configured(self) -> Self {
        self.world.config(&format!("[auto_update]\nsource = {:?}", self.url));
        self
    }

    fn publish(&self, version: &str, program: &str) {
        let manifest = format!(
            "[package]\nname = 'myco'\nversion = '{version}'\nedition = '2024'\n[features]\nextra = []"
        );
        self.world.write("~/source/Cargo.toml", manifest);
        self.world.write("~/source/src/main.rs", program);
        self.world.sh("cd ~/source; cargo generate-lockfile --quiet; git init -q; git add Cargo.* src
            git -c user.name=test -c user.email=test@example.invalid commit -q --allow-empty -m release");
    }

    fn command(&self, arguments: &[&str]) -> Command {
        in_own_session(&self.world, &self.binary, arguments)
    }

    /// All that it printed.
    #[track_caller]
    fn update(&self, status: i32) -> String {
        let output = self.command(&["update"]).output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert_eq!(output.status.code(), Some(status), "{text}");
        text
    }

    fn version(&self) -> String {
        self.world.sh("~/.cargo/bin/myco --version").trim().into()
    }

    fn repl(&self, arguments: &[&str]) -> Terminal {
        let mut terminal =
            Terminal::open(self.command(&[&["-m", "claude-sonnet-5"], arguments].concat()), 120);
        terminal.expect(VERSION);
        terminal
    }

    /// Makes git leave a mark whenever it is run.
    fn watch_git(&self) {
        self.world
            .executable("git", &format!("echo \"$@\" >> ~/git-calls; exec {:?} \"$@\"", program("git")));
    }

    fn fetches(&self) -> usize {
        fs::read_to_string(self.world.path("~/git-calls")).unwrap_or_default().matches(" fetch ").count()
    }
}

#[test]
fn cargos_record_gives_the_source_the_branch_and_the_features() {
    let setup = Setup::new();
    setup.world.sh("cd ~/source; git branch release/stable");
    let setup = setup.installed("--git URL --branch release/stable --features extra");
    assert_has(&setup.update(0), "is up to date");

    setup.publish("900.0.0", PROGRAM);
    setup.world.sh("cd ~/source; git branch -f release/stable");
    setup.publish("901.0.0", PROGRAM);
    assert_has(&setup.update(0), &format!("Updated myco {VERSION} to 900.0.0"));
    assert_eq!(setup.version(), "myco 900.0.0+extra");
    assert_eq!(setup.world.read("~/synced"), "900.0.0");
    assert_has(&setup.world.sh("cargo install --list"), "myco v900.0.0 (file://");
    assert!(!setup.world.exists("~/.myco/update/install"));
}

#[test]
fn a_copy_installed_from_a_folder_is_built_from_it_again() {
    let setup = Setup::new().installed("--path ~/source");
    setup.publish("900.0.0", PROGRAM);
    setup.update(0);
    assert_eq!(setup.version(), "myco 900.0.0");
}

#[test]
fn a_copy_that_cargo_did_not_install_is_replaced_from_the_configured_source() {
    let setup = Setup::new().configured();
    setup.publish("900.0.0", PROGRAM);
    setup.update(0);
    assert_eq!(setup.version(), "myco 900.0.0");
    assert!(!setup.world.exists("~/.cargo/.crates2.json"));
}

#[test]
fn a_source_that_is_broken_older_or_gone_leaves_the_old_binary_working() {
    let setup = Setup::new().installed("--git URL");
    let crash = r#"fn main() { eprintln!("no such symbol"); std::process::exit(1) }"#;
    for (version, program, status, message) in [
        ("900.0.0", "fn main() { oops }", 1, "cannot find value `oops`"),
        ("900.0.1", crash, 1, "no such symbol"),
        ("0.0.1", PROGRAM, 0, "older than this"),
    ] {
        setup.publish(version, program);
        assert_has(&setup.update(status), message);
        assert_eq!(setup.version(), format!("myco {VERSION}"));
    }
    setup.world.sh("rm -rf ~/source");
    assert_has(&setup.update(1), "was left as it is");
    assert_has(&setup.world.sh("cargo install --list"), &format!("myco v{VERSION} "));
}

#[test]
fn a_second_update_is_refused_and_an_interrupted_one_changes_nothing() {
    let setup = Setup::new().configured();
    setup.publish("900.0.0", PROGRAM);
    let stalled_cargo = setup.world.executable("cargo", "echo $$ > ~/pid; exec sleep 600");
    let mut first = setup.command(&["update"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let cargo = wait_for_pid(setup.world.path("~/pid"));
    assert_has(&setup.update(1), "another myco is updating");

    send_signal(first.id(), Signal::INT);
    assert!(!first.wait().unwrap().success());
    wait_for_death(cargo);
    assert_eq!(setup.version(), format!("myco {VERSION}"));

    fs::remove_file(stalled_cargo).unwrap();
    setup.update(0);
    assert_eq!(setup.version(), "myco 900.0.0");
}

#[test]
fn a_source_is_never_taken_for_an_option_nor_its_password_shown() {
    let setup = Setup::new();
    setup.world.config("[auto_update]\nsource = '--upload-pack=touch ~/ran'");
    setup.update(1);
    assert!(!setup.world.exists("~/ran"));

    setup.world.config(&format!(
        "[auto_update]\nsource = '{}'",
        setup.world.model.url.replace("://", "://me:hunter2@")
    ));
    let message = setup.update(1);
    assert_has(&message, "cannot update from http://127.0.0.1");
    assert_lacks(&message, "hunter2");
}

#[test]
fn with_no_known_source_nothing_is_contacted() {
    let setup = Setup::new();
    // The crate of that name in the registry is another program.
    let record = json!({"installs": {"myco 0.1.0 (registry+https://registry.invalid/index)": {}}});
    setup.world.write("~/.cargo/.crates2.json", record.to_string());
    setup.watch_git();
    assert_has(&setup.update(1), "[auto_update]");
    setup.repl(&[]).leave();
    assert_eq!((setup.fetches(), setup.world.model.connections()), (0, 0));
    assert!(!setup.world.exists("~/.myco/update"));
}

#[test]
fn the_repl_tells_of_a_newer_version_but_asks_only_once_a_day() {
    let setup = Setup::new().configured();
    setup.watch_git();
    setup.publish("900.0.0", PROGRAM);
    let hears_of = |version: &str| {
        let mut terminal = setup.repl(&[]);
        terminal
            .wait_until("the notice", |terminal| terminal.text().contains(&format!("myco {version} is out")));
        terminal.leave();
    };
    hears_of("900.0.0");
    setup.publish("901.0.0", PROGRAM);
    hears_of("900.0.0");
    assert_eq!(setup.fetches(), 1);

    // The sample is what the first version wrote, with the source and the time left to fill in.
    let sample = fs::read_to_string(fixture("v1/update-check.json")).unwrap().replace("SOURCE", &setup.url);
    let checked = |hours: i64| {
        let time = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(hours);
        setup.world.write("~/.myco/update/check.json", sample.replace("TIME", &time.to_string()));
    };
    checked(23);
    hears_of("899.0.0");
    checked(25);
    hears_of("901.0.0");
    assert_eq!(setup.fetches(), 2);
}

#[test]
fn offline_or_the_setting_turns_the_check_off() {
    let setup = Setup::new().configured();
    setup.repl(&["--offline"]).leave();
    setup.world.config(&format!("[auto_update]\nsource = {:?}\nshow_startup_toast = false", setup.url));
    let mut terminal = Terminal::open(setup.command(&["-m", "claude-sonnet-5"]), 120);
    setup.world.model.script([say("Hello there")]);
    terminal.enter("hi").expect("Hello there").leave();
    assert!(!setup.world.exists("~/.myco/update"));
}
