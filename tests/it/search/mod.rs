//! Indexed search and memory.

#[cfg(feature = "index")]
mod exact;
mod guidelines;
mod project_memory;
#[cfg(feature = "semantic")]
mod semantic;
mod sessions;
mod shared_memory;

use crate::support::*;

/// The results of one run that makes these calls in turn. None may fail.
#[track_caller]
fn answers<const N: usize>(world: &World, calls: [Reply; N]) -> [String; N] {
    outcomes(world, calls, false)
}

/// The same for calls that must all fail.
#[track_caller]
fn refusals<const N: usize>(world: &World, calls: [Reply; N]) -> [String; N] {
    outcomes(world, calls, true)
}

#[track_caller]
fn outcomes<const N: usize>(world: &World, calls: [Reply; N], are_errors: bool) -> [String; N] {
    let results = world.run(calls).results;
    assert!(results.iter().all(|result| result.is_error == are_errors), "{results:#?}");
    results.into_iter().map(|result| result.text).collect::<Vec<_>>().try_into().unwrap()
}

/// Several processes at once, each making the calls that `script` gives for its number.
fn run_at_once(world: &World, processes: usize, script: impl Fn(usize) -> Vec<Reply>) {
    let prompts: Vec<_> = (0..processes).map(|number| format!("writer-{number}-")).collect();
    prompts.iter().enumerate().for_each(|(number, prompt)| world.model.route(prompt, script(number)));
    let running: Vec<_> = prompts.iter().map(|prompt| world.prompt(prompt).spawn()).collect();
    running.into_iter().for_each(|process| drop(process.exits(0)));
}

#[cfg(feature = "index")]
fn index(path: &str) -> Reply {
    call("index_directory", json!({"path": path}))
}

#[track_caller]
fn assert_starts(text: &str, wanted: &str) {
    assert!(text.starts_with(wanted), "{wanted:?} does not start:\n{text}");
}
