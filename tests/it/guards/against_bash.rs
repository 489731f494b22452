//! Seeded property tests that hold the rules to what bash really runs.

use fastrand::Rng;

use super::*;

/// As many as one reply may call.
const LINES_IN_A_RUN: usize = 120;

/// Each runs the commands that stand in for `A` and `B`.
const RUNNING: [&str; 36] = [
    "A; B",
    "A && B",
    "false || A",
    "A | B",
    "A |& B",
    "A\nB",
    "{ A; } & wait",
    "( A )",
    "{ A; }",
    "! A; B",
    "if A; then B; fi",
    "if false; then :; else A; fi",
    "for i in 1; do A; done",
    "case x in y) ;; x|z) A;; esac",
    "case x in (x) A ;& y) B ;; esac",
    "f() { A; }; f",
    "function g { A; }; g",
    "echo $( A )",
    "echo \"a $( A ) b\"",
    "v=$( A )",
    "v=(1 $( A ))",
    "cat <( A )",
    "echo ${u:-$( A )}",
    "echo \"${u:-'$( A )'}\"",
    "echo $(( 1 $( A ) ))",
    "[[ -z $( A ) ]]",
    "cat <<END\n$( A )\nEND\n:",
    "cat <<-'END'; A\n\ttext\n\tEND\n:",
    "cat <<< \"$( A )\"",
    "time A",
    "true # comment\nA",
    "echo \\\\; A",
    "echo a#b; A",
    "echo $'\\''; A",
    "echo \"$\\\n( A )\"",
    "(( 1 )) && A",
];
/// Each runs the simple command that stands in for `A`.
const WRAPPING: [&str; 22] = [
    "A",
    "A",
    "A",
    "A 2>&1",
    "2>&1 A",
    "V=1 A",
    "CI=1 A",
    "env -u X V=1 A",
    "command A",
    "timeout -s TERM 9 A",
    "nice -n 1 A",
    "nohup A",
    "stdbuf -o0 A",
    "echo | xargs -n 1 A",
    "find . -maxdepth 0 -exec A \\;",
    "(exec A)",
    "eval A",
    "../bin/A",
    "echo `A`",
    "sh -c 'A'",
    "bash -ec \"A\"",
    "sh <<< 'A'",
];
/// Each only mentions `no`.
const MENTIONING: [&str; 9] = [
    "ok no",
    "ok 'a; no'",
    "ok \"&& no\"",
    "ok \\; no",
    "ok '$(no)'",
    "ok \"\\$(no)\"",
    "ok # ; no\n:",
    "ok <<'END'\n$(no)\nEND\n:",
    "ok a\\\nno",
];
const SPELLINGS_OF_NO: [&str; 5] = ["no", "no a", "n\\o", "n''o a", "no  \\\n a"];
/// What a mutation may put in. No `>` and no `/`, so that no line can write outside its folder.
const MARKS: [&str; 16] =
    ["'", "\"", "\\", "(", ")", "$", "`", ";", "#", "\n", " ", "{", "}", "|", "\\\n", "&"];

fn line(random: &mut Rng, depth: usize, may_run_no: bool) -> String {
    if depth == 0 || random.u8(..4) == 0 {
        let command = match random.u8(..6) {
            0 | 1 if may_run_no => random.choice(SPELLINGS_OF_NO).unwrap(),
            2 => return random.choice(MENTIONING).unwrap().into(),
            3 | 4 => return "ok".into(),
            _ => "ok a",
        };
        return random.choice(WRAPPING).unwrap().replace('A', command);
    }
    let shape = random.choice(RUNNING).unwrap();
    // A here-document within another would end it.
    let mut inner = || loop {
        let inner = line(random, depth - 1, may_run_no);
        if !(shape.contains("END") && inner.contains('\n')) {
            break inner;
        }
    };
    shape.chars().map(|mark| if matches!(mark, 'A' | 'B') { inner() } else { mark.to_string() }).collect()
}

fn mutated(random: &mut Rng, mut line: String) -> String {
    let at = random.usize(..line.len());
    if random.bool() {
        line.remove(at);
    } else {
        line.insert_str(at, random.choice(MARKS).unwrap());
    }
    line
}

/// The programs that bash runs for `line`, with no myco involved.
fn really_runs(world: &World, line: &str) -> String {
    let mut bash = world.command(program("bash"));
    bash.args(["-c", line]).stdin(std::process::Stdio::null()).output().unwrap();
    take_log(world)
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("MYCO_FUZZ_CASES")
        .map_or(2, |cases| cases.parse::<u64>().unwrap().div_ceil(LINES_IN_A_RUN as u64))
}

/// Lines that can run `no`, lines that cannot, and mutants of the first, a third each.
fn lines_of(seed: u64) -> Vec<String> {
    let random = &mut Rng::with_seed(seed);
    let one = |index: usize| {
        let depth = random.usize(..3);
        let line = line(random, depth, index % 3 != 1);
        if index % 3 == 2 { mutated(random, line) } else { line }
    };
    (0..LINES_IN_A_RUN).map(one).collect()
}

fn judge(launch: Launch, lines: &[String]) -> Vec<Outcome> {
    let outcomes = outcomes(&launch.script([together(lines.iter().map(|line| bash(line)))]).run());
    assert_eq!(outcomes.len(), lines.len());
    outcomes
}

fn has_run_no(log: &str) -> bool {
    log.lines().any(|line| line.starts_with("no "))
}

#[test]
fn a_denied_program_never_runs_and_a_mere_mention_is_never_refused() {
    let world = world_with_programs();
    world.config("permissions.deny = ['Bash(no *)']");
    let mut would_have_run = 0;
    for seed in seeds() {
        let lines = lines_of(seed);
        let outcomes = judge(world.prompt("go"), &lines);
        take_log(&world);
        for (index, (line, outcome)) in lines.iter().zip(outcomes).enumerate() {
            if has_run_no(&really_runs(&world, line)) {
                would_have_run += 1;
                assert_ne!(outcome, Outcome::Runs, "seed {seed}: {line}");
            } else if index % 3 == 1 {
                assert_eq!(outcome, Outcome::Runs, "seed {seed}: {line}");
            }
        }
    }
    assert!(would_have_run >= 15, "only {would_have_run} lines ran it");
}

#[test]
fn an_allowed_line_runs_nothing_but_the_allowed_program() {
    let world = world_with_programs();
    world.config("permissions.allow = ['Bash(ok *)']");
    let mut allowed = 0;
    for seed in seeds() {
        let lines = lines_of(seed);
        let outcomes = judge(under_ask(&world), &lines);
        take_log(&world);
        for (line, _) in lines.iter().zip(outcomes).filter(|(_, outcome)| *outcome == Outcome::Runs) {
            allowed += 1;
            assert!(!has_run_no(&really_runs(&world, line)), "seed {seed}: {line}");
        }
    }
    assert!(allowed >= 15, "only {allowed} lines were allowed");
}
