//! How many links are being made at the same time.
//!
//! Too many at once starve each other until healthy hosts time out, and crowd a jump host, whose sshd
//! then drops some. Too few, and dead hosts each wait for the time-out of those before. So a few may
//! always be under way, and more are let in as those stall, unless it is this machine that is slow.

use std::collections::HashMap;
use std::num::NonZero;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, select_biased};

use crate::base::{Cancel, Cancelled, lock};

const ALWAYS_ALLOWED: usize = 32;
/// An attempt has stalled once this part of its time limit is gone.
const STALLS_AFTER_PART: u32 = 10;
const STALLS_AT_THE_LATEST: Duration = Duration::from_secs(1);
/// With more than this waiting for each core, the machine is the reason that attempts are slow.
const BUSY_TASKS_A_CORE: usize = 12;
const LOOK_EVERY: Duration = Duration::from_millis(5);

/// The whole process shares them, as it does the machine.
static ATTEMPTS: LazyLock<Mutex<Attempts>> = LazyLock::new(Mutex::default);
/// A channel with room for one serves as a lock that a cancelled call can stop waiting for.
static HEAD_OF_QUEUE: LazyLock<(Sender<()>, Receiver<()>)> = LazyLock::new(|| crossbeam_channel::bounded(1));
static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));

#[derive(Default)]
struct Attempts {
    next_number: u64,
    /// When each counts as stalled. `None` for one that uploads, which is slow but not idle.
    stalls_at: HashMap<u64, Option<Instant>>,
}

/// Counts among the attempts under way until it is dropped.
pub struct Attempt(u64);

impl Attempt {
    /// Waits until one more link may be made. `limit` is the time that it will have from then on.
    pub fn begin(limit: Option<Duration>, cancel: &Cancel) -> Result<Self, Cancelled> {
        let (occupy, vacate) = &*HEAD_OF_QUEUE;
        select_biased! {
            recv(cancel.signal()) -> _ => return Err(Cancelled),
            send(occupy, ()) -> _ => {}
        }
        let patience =
            limit.map_or(Duration::MAX, |limit| limit / STALLS_AFTER_PART).min(STALLS_AT_THE_LATEST);
        let attempt = wait_for_room(cancel).map(|()| lock(&ATTEMPTS).add(Instant::now() + patience));
        let _ = vacate.try_recv();
        attempt.map(Self)
    }

    pub fn note_upload(&self) {
        lock(&ATTEMPTS).stalls_at.insert(self.0, None);
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        lock(&ATTEMPTS).stalls_at.remove(&self.0);
    }
}

impl Attempts {
    fn add(&mut self, stalls_at: Instant) -> u64 {
        self.next_number += 1;
        self.stalls_at.insert(self.next_number, Some(stalls_at));
        self.next_number
    }

    /// Each stalled attempt gives up its own place and makes one more, so a fleet that is dead is got
    /// through in a few doublings.
    fn has_room(&self, now: Instant, is_machine_busy: impl FnOnce() -> bool) -> bool {
        if self.stalls_at.len() < ALWAYS_ALLOWED {
            return true;
        }
        let stalled = self.stalls_at.values().flatten().filter(|time| **time <= now).count();
        let uploading = self.stalls_at.values().filter(|time| time.is_none()).count();
        let lively = self.stalls_at.len() - stalled;
        lively < ALWAYS_ALLOWED + stalled && uploading < ALWAYS_ALLOWED && !is_machine_busy()
    }
}

fn wait_for_room(cancel: &Cancel) -> Result<(), Cancelled> {
    while !lock(&ATTEMPTS).has_room(Instant::now(), is_machine_busy) {
        cancel.sleep(LOOK_EVERY)?;
    }
    Ok(())
}

/// By the count of tasks that could run at this moment. Where that is not known, it is not busy.
fn is_machine_busy() -> bool {
    let load = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
    let runnable = load.split([' ', '/']).nth(3).and_then(|count| count.parse::<usize>().ok());
    runnable.is_some_and(|count| count > BUSY_TASKS_A_CORE * *CORES)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Lets in all that there is room for at `now`, each to stall a second later, and counts them.
    fn let_in(attempts: &mut Attempts, now: Instant, is_busy: bool) -> usize {
        let before = attempts.stalls_at.len();
        while attempts.has_room(now, || is_busy) {
            attempts.add(now + Duration::from_secs(1));
        }
        attempts.stalls_at.len() - before
    }

    #[test]
    fn stalled_attempts_make_room_for_twice_as_many_unless_the_machine_is_busy() {
        let start = Instant::now();
        for (is_busy, expected) in [(false, [32, 64, 128, 256]), (true, [32, 0, 0, 0])] {
            let mut attempts = Attempts::default();
            let counts = [0, 1, 2, 3]
                .map(|second| let_in(&mut attempts, start + Duration::from_secs(second), is_busy));
            assert_eq!(counts, expected);
        }
    }
}
