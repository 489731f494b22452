//! Waiting for things to happen, and watching processes.

use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};

use super::lock;

/// Long enough for a loaded machine: only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Holds a scripted reply, or any thread, until the test opens it.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    pub fn open(&self) {
        *lock(&self.0.0) = true;
        self.0.1.notify_all();
    }

    /// Whether it opened in time.
    pub fn wait(&self, limit: Duration) -> bool {
        *self.0.1.wait_timeout_while(lock(&self.0.0), limit, |open| !*open).unwrap().0
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    match poll(PATIENCE, probe) {
        Some(found) => found,
        None => panic!("gave up waiting for {what}"),
    }
}

pub fn poll<T>(limit: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let found = probe();
        if found.is_some() || start.elapsed() > limit {
            return found;
        }
        std::thread::sleep((start.elapsed() / 10).clamp(Duration::from_millis(1), Duration::from_millis(20)));
    }
}

/// The process id that a command writes with `echo $$ > FILE`.
#[track_caller]
pub fn wait_for_pid(file: impl AsRef<Path>) -> u32 {
    let file = file.as_ref();
    wait_for(&format!("a process id in {}", file.display()), || {
        std::fs::read_to_string(file).ok()?.strip_suffix('\n')?.parse().ok()
    })
}

#[track_caller]
pub fn wait_for_death(pid: u32) {
    wait_until(&format!("process {pid} to end"), || !is_alive(pid));
}

/// A zombie counts as dead: in a container nobody may ever reap it.
pub fn is_alive(pid: u32) -> bool {
    let ps = Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().expect("ps runs");
    ps.stdout.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

/// Does nothing if the process has ended.
pub fn send_signal(pid: u32, signal: Signal) {
    let _ = rustix::process::kill_process(Pid::from_raw(pid as i32).unwrap(), signal);
}

/// A number from Linux's `/proc/PID/status`, such as `Threads`, or `VmRSS` and `VmHWM` in KiB.
pub fn process_status(pid: u32, field: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    value.and_then(|value| value.split_whitespace().next()?.parse().ok()).expect(field)
}
