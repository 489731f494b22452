//! What black-box tests stand on: a throw-away [`World`] around the real binary, with a scripted
//! [`ModelServer`], real ssh remotes and a pseudo-terminal.
//!
//! ```text
//! let world = World::new();
//! world.write("notes.txt", "hello\n");
//! let run = world.run([bash("cat notes.txt"), say("It says hello.")]);
//! assert_has(&run.results[0].text, "hello");
//!
//! world.prompt("go").args(["--max-turns", "1"]).script([bash("true")]).exits(3);
//! world.myco(["hosts", "list"]).run();
//!
//! let mut terminal = world.repl().script([say("Hi there")]).terminal();
//! terminal.enter("hello").expect("Hi there");
//! ```

mod bare;
mod launch;
mod model;
mod programs;
mod ssh;
mod talk;
mod terminal;
mod wait;
mod world;

pub use launch::*;
pub use model::*;
pub use programs::*;
pub use rustix::process::Signal;
pub use serde_json::{Value, json};
pub use ssh::*;
pub use talk::*;
pub use terminal::*;
pub use wait::*;
pub use world::*;

#[track_caller]
pub fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "no {wanted:?} in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, unwanted: &str) {
    assert!(!text.contains(unwanted), "{unwanted:?} is in:\n{text}");
}

/// A failed test poisons locks, and its cleanup must still run.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
