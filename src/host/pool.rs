//! A thread pool that starts empty and grows with the work in flight.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use crossbeam_channel::{Receiver, Sender};

use crate::base::lock;

const MAX_THREADS: usize = 64;
const MAX_UNFINISHED: usize = 512;

type Work = Box<dyn FnOnce() + Send>;

/// Work starts in the order given. Once the pool is dropped, its threads end as they run out of it.
pub struct Pool {
    queue: Sender<Work>,
    queued: Receiver<Work>,
    load: Arc<(Mutex<Load>, Condvar)>,
}

#[derive(Default)]
struct Load {
    threads: usize,
    unfinished: usize,
}

impl Pool {
    pub fn new() -> Self {
        let (queue, queued) = crossbeam_channel::unbounded();
        Self { queue, queued, load: Arc::default() }
    }

    /// `work` must not panic.
    pub fn submit(&self, work: impl FnOnce() + Send + 'static) -> Result<()> {
        let mut load = lock(&self.load.0);
        ensure!(
            load.unfinished < MAX_UNFINISHED,
            "this host already has {MAX_UNFINISHED} calls in flight; try again when some have ended"
        );
        if load.unfinished >= load.threads && load.threads < MAX_THREADS {
            let (queued, shared) = (self.queued.clone(), self.load.clone());
            std::thread::Builder::new().name("host worker".into()).spawn(move || {
                for work in queued {
                    work();
                    lock(&shared.0).unfinished -= 1;
                    shared.1.notify_all();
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
        drop(self.load.1.wait_timeout_while(lock(&self.load.0), limit, |load| load.unfinished > 0));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Cancel;

    #[test]
    fn work_past_the_limit_is_refused_and_the_rest_is_done() {
        let (pool, release) = (Pool::new(), Cancel::new());
        let (done, finished) = crossbeam_channel::unbounded();
        for _ in 0..MAX_UNFINISHED {
            let (release, done) = (release.clone(), done.clone());
            pool.submit(move || done.send(release.sleep(Duration::MAX)).unwrap()).unwrap();
        }
        assert!(pool.submit(|| ()).is_err());
        assert_eq!(lock(&pool.load.0).threads, MAX_THREADS);
        release.cancel();
        pool.drain(Duration::from_secs(60));
        assert_eq!(finished.len(), MAX_UNFINISHED);
    }
}
