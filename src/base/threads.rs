//! Starting threads where the system may have none to give. The standard library's `spawn` panics then.

use std::io;
use std::sync::Mutex;
use std::thread::{self, Builder, JoinHandle, Scope, ScopedJoinHandle};

use super::lock;

/// For [`at_once`]: a thread for every item.
pub const ONE_EACH: usize = usize::MAX;

pub fn start<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    Builder::new().name(name.into()).spawn(work).map_err(explain)
}

pub fn start_in<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    name: &str,
    work: impl FnOnce() -> T + Send + 'scope,
) -> io::Result<ScopedJoinHandle<'scope, T>> {
    Builder::new().name(name.into()).spawn_scoped(scope, work).map_err(explain)
}

/// `work` for every item, on at most `most` threads, and on fewer if no more can be started. The calling
/// thread is one of them. The results keep the items' order.
pub fn at_once<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    most: usize,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let items: Vec<T> = items.into_iter().collect();
    let count = items.len().min(most);
    let waiting = Mutex::new(items.into_iter().enumerate());
    let take_next = || lock(&waiting).next();
    let results = Mutex::new(Vec::new());
    let work_through = || {
        while let Some((index, item)) = take_next() {
            let result = work(item);
            lock(&results).push((index, result));
        }
    };
    thread::scope(|scope| {
        for _ in 1..count {
            if start_in(scope, "helper", work_through).is_err() {
                break;
            }
        }
        work_through();
    });
    let mut results = std::mem::take(&mut *lock(&results));
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// The system's own words, "Resource temporarily unavailable", name no cause.
fn explain(error: io::Error) -> io::Error {
    io::Error::other(format!(
        "cannot start a thread: {error}. End some processes, or raise the limit on them (ulimit -u)"
    ))
}
