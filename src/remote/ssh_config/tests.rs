//! Configs as people write them, and random ones checked against ssh itself.

use std::process::Command;

use tempfile::TempDir;

use super::*;
use crate::base::{fuzz, seeds};

/// A home with these files below `.ssh`.
fn home(files: &[(&str, &[u8])]) -> TempDir {
    let home = TempDir::new().unwrap();
    for (name, content) in files {
        let path = home.path().join(".ssh").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    home
}

fn read(home: &TempDir) -> SshConfig {
    SshConfig::read(&Site::new(home.path(), home.path()))
}

#[track_caller]
fn check(files: &[(&str, &[u8])], expected: &str) {
    assert_eq!(read(&home(files)).aliases.join(" "), expected);
}

#[test]
fn lines_are_split_as_ssh_splits_them() {
    let table: [(&[u8], &str); 10] = [
        (b"Host a b\n  HostName c\nhost\tB a", "a b B"),
        (b"HOST=a\nHost = b\nHost c=d", "a b c=d"),
        (b"Host \"a\" 'b' c\"d\"e \"f g\"", "a b cde"),
        (b"Host a # b\nHost h#x\n# Host c", "a h#x"),
        (b"\xef\xbb\xbfHost a\r\n\r\n# caf\xe9\r\nHost b\r\n", "a b"),
        (b"Host * a? !b c local -d e,f g;h u@h [i]", "c [i]"),
        (b"Host a b !a*", "b"),
        (b"Match host a exec \"touch x\"\nMatch all\nHost b", "b"),
        (b"Host \"a\nHost b", "b"),
        (b"Host\nHost \"\"\nInclude\n=\n", ""),
    ];
    table.into_iter().for_each(|(config, expected)| check(&[("config", config)], expected));
    check(&[], "");
}

#[test]
fn includes_are_sorted_globs_relative_to_the_ssh_folder() {
    let files: [(&str, &[u8]); 7] = [
        ("config", b"Include d/*.conf missing d\nInclude ~/.ssh/*/[x-z] \"with space\"\nHost last"),
        ("d/2.conf", b"Host two"),
        ("d/1.conf", b"Include nested\nHost one"),
        ("d/.hidden.conf", b"Host hidden"),
        ("nested", b"Host nested"),
        ("e/y", b"Host why"),
        ("with space", b"Host spaced"),
    ];
    check(&files, "nested one two why spaced last");
}

#[test]
fn an_include_under_a_host_counts_only_for_names_that_match_it() {
    let included = ("more", &b"Host web-1 db\nMatch all\nHost web-2"[..]);
    check(&[("config", b"Host web-*\nInclude more"), included], "web-1 web-2");
    check(&[("config", b"Host other\nInclude more\nHost *\nInclude more"), included], "other web-1 db web-2");
    check(&[("config", b"Host other\nMatch all\nInclude more"), included], "other web-1 db web-2");
}

#[test]
fn cycles_and_explosions_of_includes_end() {
    check(&[("config", b"Include config a\nHost top"), ("a", b"Include * ./a\nHost a")], "a top");
    let names: Vec<_> = (0..14).map(|number| format!("f{number}")).chain(["config".into()]).collect();
    let files: Vec<_> = names.iter().map(|name| (name.as_str(), &b"Host a\nHost *\nInclude *"[..])).collect();
    let config = read(&home(&files));
    assert!(config.aliases == ["a"] && config.problems[0].contains("the rest were skipped"), "{config:?}");
}

#[test]
fn a_file_that_ssh_could_not_read_either_is_named_with_the_cause() {
    for (bytes, cause) in [(&b"\xff\xfeH\0o\0s\0t\0 \0a\0"[..], "UTF-8"), (b"# x\rHost a\r", "CR alone")] {
        let config = read(&home(&[("config", bytes)]));
        assert!(config.aliases.is_empty() && config.problems[0].contains(cause), "{config:?}");
    }
}

#[test]
fn random_text_yields_only_distinct_names_that_are_safe_to_pass_to_ssh() {
    let pieces =
        "Host |Include |Match |RemoteCommand |\n|\n|\r| |=|\"|'|\\|#|*|?|!|[|]|{|,|-|a|é|other|config|$|\x1b";
    let (pieces, home) = (pieces.split('|').collect::<Vec<_>>(), home(&[("config", b"")]));
    for seed in seeds(500) {
        let mut rng = fastrand::Rng::with_seed(seed);
        for name in [".ssh/config", ".ssh/other"] {
            let text: String = (0..rng.u8(..80)).map(|_| *rng.choice(&pieces).unwrap()).collect();
            fs::write(home.path().join(name), text).unwrap();
        }
        let aliases = read(&home).aliases;
        let is_plain = |character: char| character.is_alphanumeric() || "=#[]-".contains(character);
        assert!(
            aliases.iter().all(|name| name.chars().all(is_plain) && !name.starts_with('-')),
            "seed {seed}"
        );
        assert_eq!(aliases.iter().collect::<HashSet<_>>().len(), aliases.len(), "seed {seed}");
    }
}

#[test]
fn ssh_applies_a_random_host_line_to_every_alias_found_in_it() {
    let pieces = ["a", "b", "ab", " ", " ", " ", "\t", "\"", "'", "\\", "#", "=", "!", "*", "?"];
    let (home, mut confirmed) = (home(&[("config", b"")]), 0);
    let path = home.path().join(".ssh/config");
    for seed in seeds(3000).step_by(20) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let line: String = (0..rng.u8(1..10)).map(|_| *rng.choice(&pieces).unwrap()).collect();
        fs::write(&path, format!("Host {line}\nPort 2222\n")).unwrap();
        for alias in read(&home).aliases {
            let ssh = Command::new("ssh").env_clear().arg("-GF").arg(&path).args(["--", &alias]).output();
            let ssh = ssh.expect("this test needs ssh. Run: make test-deps");
            // ssh rejects a whole config for an empty pattern, and then has no opinion.
            if !String::from_utf8_lossy(&ssh.stderr).contains("empty argument") {
                assert!(
                    String::from_utf8_lossy(&ssh.stdout).contains("port 2222"),
                    "{alias:?} of {line:?}: {ssh:?}"
                );
                confirmed += 1;
            }
        }
    }
    assert!(confirmed > 10);
}

#[test]
fn names_of_one_host_name_are_synonyms_also_through_an_include() {
    let config = b"Host a b*  c\nHostName x\nHostName x\nHost d e\nInclude more\nHost f g\nHostName %h.x";
    let config = read(&home(&[("config", config), ("more", b"HostName y")]));
    assert_eq!(["a", "e", "f"].map(|alias| config.synonyms(alias).join(" ")), ["c", "d", ""]);
}

#[test]
fn a_line_of_many_names_is_read_and_one_past_a_limit_is_named() {
    let names = |form: &str, count| -> String { (0..count).map(|n: u32| format!(" {form}{n}")).collect() };
    let text = format!(
        "Host{}{}\nHostName x\nHost lost{}\nHost last",
        names("h", 9000),
        names("!h", 1000),
        names("!*x", 1000)
    );
    let config = read(&home(&[("config", text.as_bytes())]));
    assert_eq!((config.aliases.len(), config.aliases[8000].as_str()), (8001, "last"));
    assert!(config.problems[0].contains("config:2: over 64 names"), "{:?}", config.problems);
    assert!(config.problems[1].contains("config:3: its patterns are over"), "{:?}", config.problems);
}

#[test]
fn any_lines_leave_the_alias_after_them() {
    let home = home(&[("config", b"")]);
    fuzz::check(
        &["\nHost ", "\nHostName x", "\nMatch all", "b ", "!c ", "!*d ", "* ", "?", "\"", "\\"],
        |text| {
            fs::write(home.path().join(".ssh/config"), text.replace('\0', "") + "\nHost last\n").unwrap();
            assert!(read(&home).aliases.contains(&"last".into()));
        },
    );
}
