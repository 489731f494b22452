//! `myco hosts build`. Rust's musl targets may not be to be had where the tests run, so rustup and
//! cargo are stand-ins here that note what they were asked.

use super::*;

/// The start of an ELF file for 64-bit ARM.
const ARM_HEADER: &str = r"\177ELF\2\1\1\0\0\0\0\0\0\0\0\0\2\0\267\0";

fn with_stand_ins(setup: &Setup) {
    let real_cargo = env!("CARGO");
    setup.world.executable("rustup", "echo \"rustup $*\" >> ~/asked");
    setup.world.executable(
        "cargo",
        &format!(
            "case $* in *--profile=host*) ;; *) exec {real_cargo} \"$@\" ;; esac
            echo \"cargo $* $CARGO_TARGET_AARCH64_UNKNOWN_LINUX_MUSL_LINKER\" >> ~/asked
            while [ $1 != --root ]; do shift; done
            mkdir -p $2/bin && printf '{ARM_HEADER}' > $2/bin/myco"
        ),
    );
}

fn output(setup: &Setup, arguments: &[&str]) -> (Option<i32>, String) {
    let output = setup.command(arguments).stdin(Stdio::null()).output().unwrap();
    (output.status.code(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
}

#[test]
fn build_uses_the_installed_commit_and_update_builds_again() {
    let setup = Setup::new().installed("--git URL");
    with_stand_ins(&setup);
    let (status, said) = output(&setup, &["hosts", "build", "linux-aarch64"]);
    assert_eq!(status, Some(0), "{said}");
    assert!(setup.world.exists("~/.myco/hosts/linux-aarch64/myco"));
    let asked = setup.world.read("~/asked");
    let commit = setup.world.sh("git -C ~/source rev-parse HEAD");
    for wanted in
        ["rustup target add aarch64-unknown-linux-musl", "rust-lld", &format!("--rev={}", commit.trim())]
    {
        assert_has(&asked, wanted);
    }

    setup.publish("99.0.0", PROGRAM);
    let (status, said) = output(&setup, &["update"]);
    assert_eq!(status, Some(0), "{said}");
    assert_has(&said, "Built ~/.myco/hosts/linux-aarch64/myco");
    assert_lacks(&said, "x86_64");
}

#[test]
fn build_keeps_no_binary_for_another_cpu_and_names_what_it_lacks() {
    let setup = Setup::new().configured();
    with_stand_ins(&setup);
    let (status, said) = output(&setup, &["hosts", "build", "linux-x86_64"]);
    assert_eq!(status, Some(1));
    assert_has(&said, "no binary for linux-x86_64");
    assert!(!setup.world.exists("~/.myco/hosts"));

    setup.world.executable("rustup", "echo 'no network' >&2; exit 1");
    assert_has(&output(&setup, &["hosts", "build"]).1, "no network");
    let (status, said) = output(&setup, &["hosts", "build", "plan9"]);
    assert_eq!(status, Some(2));
    assert_has(&said, "linux-x86_64 or linux-aarch64");
}
