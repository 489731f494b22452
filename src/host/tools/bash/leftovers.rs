//! Processes that a command left running in the background. They live on until myco ends, and
//! daemons, which left their session, beyond that.

use std::io::PipeReader;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};

use crate::base::child::{Group, poll_until};
use crate::base::threads;
use crate::host::tools::pipe;

const MAX_GROUPS: usize = 64;
const CHECK_EVERY: Duration = Duration::from_millis(500);
/// Between reads, so that one that prints without end costs no core.
const PAUSE: Duration = Duration::from_millis(5);

static GROUPS: AtomicUsize = AtomicUsize::new(0);

/// Takes over what is left of a command, and says what the model should know of it.
pub fn adopt(child: Group, output: Option<PipeReader>) -> &'static str {
    let has_room = GROUPS.fetch_add(1, Ordering::Relaxed) < MAX_GROUPS;
    if has_room && threads::start("leftover", move || keep(child, output)).is_ok() {
        return "a background process lives on until myco ends (a daemon, beyond that); its output is not captured";
    }
    GROUPS.fetch_sub(1, Ordering::Relaxed);
    "its background processes were killed, as too many earlier ones are still running"
}

/// Empties the pipe, since closing it would kill a server at its next line of log.
fn keep(mut child: Group, mut output: Option<PipeReader>) {
    let mut buffer = vec![0; pipe::CHUNK_BYTES];
    while child.is_group_alive() || output.is_some() {
        let mut watched: Vec<_> = output.iter().map(|output| PollFd::new(output, PollFlags::IN)).collect();
        let _ = poll_until(&mut watched, Instant::now() + CHECK_EVERY);
        if let Some(open) = &output
            && pipe::read(open, &mut buffer).is_none()
        {
            output = None;
        }
        thread::sleep(PAUSE);
    }
    GROUPS.fetch_sub(1, Ordering::Relaxed);
}
