//! Ordinary work under `workspace` access, and the ways out that must stay shut.

use std::path::Path;

use crate::support::*;
use crate::tools::host::Host;

const COMMIT: &str = "git add -A . && git commit -qm work && echo committed$((1+1))";

fn world_with_repository() -> World {
    let world = World::new();
    world.write(
        "~/.gitconfig",
        "[user]\nname = test\nemail = test@example.invalid\n[protocol]\nallow = always\n",
    );
    world.write("pkg/a.txt", "x\n");
    world.git_commit();
    world
}

fn workspace_in(world: &World, dir: impl AsRef<Path>) -> Host {
    let mut command = world.command(host_binary());
    command.current_dir(world.path(dir));
    let mut host = Host::launch(command);
    host.confinement = "workspace";
    host
}

/// What lies in the home directory, other than myco's own folder and git's settings.
fn additions_to_home(world: &World) -> Vec<String> {
    let names = std::fs::read_dir(&world.home).unwrap().map(|entry| entry.unwrap().file_name());
    let names = names.map(|name| name.to_string_lossy().into_owned());
    names.filter(|name| name != ".myco" && name != ".gitconfig").collect()
}

#[test]
fn git_commits_from_a_subfolder_a_worktree_and_a_submodule() {
    let world = world_with_repository();
    world.sh(
        "git clone -q . ../library; git submodule -q add ../library vendored; git worktree add -q ../tree",
    );
    for dir in ["pkg", "../tree", "../tree/pkg", "vendored", "vendored/pkg"] {
        let mut host = workspace_in(&world, dir);
        host.bash(&format!("echo y >> new.txt && {COMMIT}")).says("committed2");
        host.bash("touch ../beside").says("Permission denied");
    }
}

#[test]
fn a_command_cannot_point_git_at_another_repository_to_open_it() {
    let world = world_with_repository();
    world.sh("git clone -q . ../other; git -C ../other worktree add -q ../others-tree");
    let mut host = workspace_in(&world, ".");
    for redirection in [
        "echo 'gitdir: ../other/.git' > .git",
        "echo 'gitdir: ../other/.git/worktrees/others-tree' > .git",
        "ln -s ../other/.git .git",
    ] {
        host.bash(&format!("rm -rf .git; {redirection}")).ok();
        host.bash("touch ../other/.git/planted").says("Permission denied");
    }
}

#[test]
fn shared_memory_and_new_terminals_work() {
    let world = World::new();
    let mut host = workspace_in(&world, ".");
    host.bash("python3 -c 'import multiprocessing as m; print(m.Pool(2).map(abs, [-7]))'").says("[7]");
    host.bash("python3 -c 'import pty; pty.spawn([\"tty\"])'").says("/dev/pts/");
}

#[test]
fn a_cargo_project_builds_tests_and_commits() {
    let world = world_with_repository();
    let toolchain = Path::new(env!("CARGO")).parent().unwrap();
    world.set_env("PATH", format!("{}:{SYSTEM_PATH}", toolchain.display()));
    // A dependency from git is fetched into cargo's home, as one from a registry is.
    world.write("../dep/Cargo.toml", "[package]\nname = \"dep\"\nversion = \"1.0.0\"\n");
    world.write("../dep/src/lib.rs", "pub const ANSWER: u8 = 42;\n");
    world.sh("cd ../dep; git init -q; git add .; git commit -qm start");
    let dependency = format!("dep.git = \"file://{}/dep\"", world.root.display());
    world.write(
        "Cargo.toml",
        format!("[package]\nname = \"app\"\nedition = \"2021\"\n[dependencies]\n{dependency}\n"),
    );
    world.write(
        "src/lib.rs",
        "#[test] fn it() { assert_eq!(dep::ANSWER.to_string(), env!(\"FROM_CONFIG\")); }\n",
    );
    world.write(".gitignore", "target\n");
    let config = world.write("~/.cargo/config.toml", "[env]\nFROM_CONFIG = \"42\"\n");

    let mut host = workspace_in(&world, ".");
    let output = host.bash(&format!("cargo test --lib && {COMMIT}")).ok();
    assert_has(&output, "1 passed");
    assert_has(&output, "committed2");
    host.bash("echo >> $CARGO_HOME/config.toml").says("Permission denied");
    assert_eq!(world.files("~/.cargo"), [config]);
}

#[test]
fn an_npm_project_installs_tests_and_commits() {
    let world = world_with_repository();
    let node = program("npm").parent().unwrap().to_owned();
    world.set_env("PATH", format!("{}:{SYSTEM_PATH}", node.display()));
    world.write("package.json", r#"{"name": "app", "scripts": {"test": "node -p \"require('dep') + 1\""}}"#);
    world.write("dep/package/package.json", r#"{"name": "dep", "version": "1.0.0"}"#);
    world.write("dep/package/index.js", "module.exports = 4199");
    world.write(".gitignore", "node_modules\n");
    let install = "tar -C dep -czf dep.tgz package && npm install --offline --no-audit ./dep.tgz";
    world.set_env("npm_config_update_notifier", "false");
    let output = workspace_in(&world, ".").bash(&format!("{install} && npm test && {COMMIT}")).ok();
    assert_has(&output, "4200");
    assert_has(&output, "committed2");
    assert_eq!(additions_to_home(&world), [""; 0]);
}

#[test]
fn a_pip_project_installs_tests_and_commits() {
    let world = world_with_repository();
    world.write("wheel/dep.py", "ANSWER = 42\n");
    world.write("wheel/dep-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1\n");
    world.write(
        "wheel/dep-1.dist-info/WHEEL",
        "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    );
    world.write("wheel/dep-1.dist-info/RECORD", "");
    let test =
        "import dep, unittest\nclass It(unittest.TestCase):\n  def test(self): assert dep.ANSWER == 42\n";
    world.write("test_app.py", test);
    world.write(".gitignore", ".venv\n__pycache__\n");
    let script = "python3 -m zipfile -c dep-1-py3-none-any.whl wheel/* && python3 -m venv .venv &&
        .venv/bin/pip install --no-index *.whl && mkdir -p $(.venv/bin/pip cache dir) && .venv/bin/python -m unittest";
    let output = workspace_in(&world, ".").bash(&format!("{script} && {COMMIT}")).ok();
    assert_has(&output, "Ran 1 test");
    assert_has(&output, "committed2");
    assert_eq!(additions_to_home(&world), [""; 0]);
}

#[test]
fn a_project_cannot_write_to_the_caches_of_another() {
    let world = World::new();
    world.sh("mkdir ../other");
    let theirs =
        workspace_in(&world, "../other").bash("mkdir -p $npm_config_cache; echo $npm_config_cache").ok();
    workspace_in(&world, ".").bash(&format!("touch {theirs}/planted")).says("Permission denied");
}

#[test]
fn a_link_on_the_way_to_the_settings_counts_as_the_settings() {
    let world = World::new();
    world.sh("mkdir ~/dotfiles; mv ~/.myco/config.toml ~/dotfiles; ln -s ~/dotfiles step
        ln -s $PWD/step/config.toml ~/.myco/config.toml");
    workspace_in(&world, ".").bash("true").fails("would confine nothing");
}
