//! Finding the processes of a child's session that a signal to its group does not reach. Without /proc
//! there are none.

use std::sync::Mutex;
use std::time::Instant;

use rustix::process::Pid;

use crate::base::lock;

/// The newest search. It reads every process of the machine, so a thousand children that are ended
/// together share one.
static LAST_SEARCH: Mutex<Option<Search>> = Mutex::new(None);

struct Search {
    began: Instant,
    /// Each process whose group is not its session's first, with that session.
    strays: Vec<(Pid, i32)>,
}

/// The processes in the session of `leader` that are not in its group.
pub fn of(leader: Pid) -> Vec<Pid> {
    let asked = Instant::now();
    let mut last = lock(&LAST_SEARCH);
    // One that began earlier may have missed a process that was there when we asked.
    last.take_if(|search| search.began <= asked);
    let search = last.get_or_insert_with(|| {
        let began = Instant::now();
        let with_sessions = every_process().map(|pid| (pid, session_of(pid)));
        Search { began, strays: with_sessions.filter(|(pid, session)| group_of(*pid) != *session).collect() }
    });
    search.strays.iter().filter(|(_, session)| *session == leader.as_raw_pid()).map(|(pid, _)| *pid).collect()
}

fn every_process() -> impl Iterator<Item = Pid> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
}

/// rustix's version of this and the next cannot return the zero that kernel threads have.
fn session_of(pid: Pid) -> i32 {
    // SAFETY: it takes a number and reads no memory.
    unsafe { libc::getsid(pid.as_raw_pid()) }
}

fn group_of(pid: Pid) -> i32 {
    // SAFETY: it takes a number and reads no memory.
    unsafe { libc::getpgid(pid.as_raw_pid()) }
}
