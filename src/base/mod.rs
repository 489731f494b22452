//! Small pieces that every other module builds on.

mod cancel;
pub mod child;
pub mod files;
mod site;
pub mod text;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use cancel::{Cancel, Cancelled, Hook};
pub use site::Site;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Locks `mutex`, poisoned or not: one panicking tool must not take the conversation with it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Eight random hex digits, for ids that people type.
pub fn short_id() -> String {
    format!("{:08x}", uuid::Uuid::new_v4().as_fields().0)
}
