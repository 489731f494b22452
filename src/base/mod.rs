//! Small pieces that every other module builds on.

mod cancel;
pub mod child;
pub mod compare;
pub mod disk;
mod environment;
pub mod files;
pub mod front_matter;
#[cfg(test)]
pub mod fuzz;
pub mod keywords;
pub mod limits;
mod open_files;
pub mod plain_sh;
pub mod posix;
mod prose;
mod secrets;
mod site;
mod spread;
pub mod text;
pub mod threads;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use cancel::{Cancel, Cancelled, Hook};
pub use environment::Environment;
#[cfg(test)]
pub use fuzz::seeds;
pub use open_files::OpenFiles;
pub use prose::prose;
pub use secrets::{MaskedStream, Secrets, is_secret_name};
pub use site::Site;
pub use spread::spread;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The command line is wrong: exit status 2.
#[derive(Debug)]
pub struct Usage(pub String);

impl std::fmt::Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

/// Locks `mutex`, poisoned or not: one panicking tool must not take the conversation with it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Eight random hex digits, for ids that people type.
pub fn short_id() -> String {
    format!("{:08x}", uuid::Uuid::new_v4().as_fields().0)
}

/// What this machine calls itself.
pub fn this_machine() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}
