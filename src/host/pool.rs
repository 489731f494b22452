//! A thread pool that starts empty and grows with the work in flight.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use crossbeam_channel::{Receiver, Sender};

use crate::base::{lock, threads};

const MAX_THREADS: usize = 64;
const MAX_UNFINISHED: usize = 512;

type Work = Box<dyn FnOnce() + Send>;

/// Work starts in the order given. Once the pool is dropped, its threads end as they run out of it.
pub struct Pool {
    queue: Sender<Work>,
    queued: Receiver<Work>,
    shared: Arc<Shared>,
}

/// What the pool's threads need too.
#[derive(Default)]
struct Shared {
    load: Mutex<Load>,
    /// Rung whenever a piece of work has ended.
    work_ended: Condvar,
}

#[derive(Default)]
struct Load {
    threads: usize,
    /// The work that is queued or running.
    unfinished: usize,
}

impl Pool {
    pub fn new() -> Self {
        let (queue, queued) = crossbeam_channel::unbounded();
        Self { queue, queued, shared: Arc::default() }
    }

    /// `work` must not panic.
    pub fn submit(&self, work: impl FnOnce() + Send + 'static) -> Result<()> {
        let mut load = lock(&self.shared.load);
        ensure!(
            load.unfinished < MAX_UNFINISHED,
            "this host already has {MAX_UNFINISHED} calls in flight; try again when some have ended"
        );
        if load.unfinished >= load.threads && load.threads < MAX_THREADS {
            let queued = self.queued.clone();
            let shared = self.shared.clone();
            threads::start("host worker", move || {
                for work in queued {
                    work();
                    lock(&shared.load).unfinished -= 1;
                    shared.work_ended.notify_all();
                }
            })?;
            load.threads += 1;
        }
        load.unfinished += 1;
        // It cannot fail: the pool holds a receiver.
        let _ = self.queue.send(Box::new(work));
        Ok(())
    }

    /// Waits at most `limit` for all work to end.
    pub fn drain(&self, limit: Duration) {
        let load = lock(&self.shared.load);
        drop(self.shared.work_ended.wait_timeout_while(load, limit, |load| load.unfinished > 0));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Cancel;

    #[test]
    fn work_past_the_limit_is_refused_and_the_rest_is_done() {
        let pool = Pool::new();
        let release = Cancel::new();
        let (done, finished) = crossbeam_channel::unbounded();
        for _ in 0..MAX_UNFINISHED {
            let (release, done) = (release.clone(), done.clone());
            pool.submit(move || done.send(release.sleep(Duration::MAX)).unwrap()).unwrap();
        }
        assert!(pool.submit(|| ()).is_err());
        assert_eq!(lock(&pool.shared.load).threads, MAX_THREADS);
        release.cancel();
        pool.drain(Duration::from_secs(60));
        assert_eq!(finished.len(), MAX_UNFINISHED);
    }
}
