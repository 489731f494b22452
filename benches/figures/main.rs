//! myco's speed and memory, measured from outside the real binary against an instant model. Linux only.
//!
//! Arguments name the groups to run; `$MYCO` and `$MYCO_HOST` name the binaries.

#[path = "../../tests/it/support/mod.rs"]
#[expect(dead_code, reason = "the tests use more of it")]
mod support;

mod crew;
mod fleet;
mod local;
mod long;
mod remote;
mod report;
mod search;
mod set_ups;
mod undo;

use std::process::ExitCode;

const GROUPS: [(&str, fn()); 16] = [
    ("start", local::start),
    ("set-ups", set_ups::start),
    ("rounds", local::rounds),
    ("flood", local::flood),
    ("confinement", local::confinement),
    ("undo", undo::recording),
    ("remote", remote::calls),
    ("bare-remote", remote::bare),
    ("copy", remote::copy),
    ("fleet", fleet::thousand),
    ("crew", crew::scouts),
    ("cache", long::cache),
    ("resume", long::resume),
    ("unused-search", search::unused),
    ("chunks", search::chunks),
    ("memories", search::memories),
];

fn main() -> ExitCode {
    // cargo adds `--bench`.
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let names = GROUPS.map(|(name, _)| name);
    if let Some(unknown) = wanted.iter().find(|word| !names.contains(&word.as_str())) {
        eprintln!("there is no group {unknown:?}; choose from: {}", names.join(" "));
        return ExitCode::from(2);
    }
    println!("Measuring {}", support::myco_binary().display());
    let mut status = ExitCode::SUCCESS;
    for (name, measure) in GROUPS {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            println!("\n{name}");
            if std::panic::catch_unwind(measure).is_err() {
                status = ExitCode::FAILURE;
            }
        }
    }
    status
}
