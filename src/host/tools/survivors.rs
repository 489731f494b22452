//! The processes of a command that myco cannot kill, because they have become another user, as under sudo.

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use crate::base::child::Group;

/// Those in the session of `command`. Without /proc, only its first process can be looked at.
pub fn of(command: &Group) -> Vec<i32> {
    let leader = command.leader();
    let is_out_of_reach = |pid: Pid| test_kill_process(pid) == Err(Errno::PERM);
    let mut survivors = Vec::new();
    if command.status().is_none() && is_out_of_reach(leader) {
        survivors.push(leader.as_raw_pid());
    }
    for process in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Ok(number) = process.file_name().to_string_lossy().parse() else { continue };
        // SAFETY: the call takes a number and reads no memory.
        let is_in_session = unsafe { libc::getsid(number) } == leader.as_raw_pid();
        if is_in_session
            && number != leader.as_raw_pid()
            && Pid::from_raw(number).is_some_and(is_out_of_reach)
            && !has_ended(number)
        {
            survivors.push(number);
        }
    }
    survivors
}

/// The words for `survivors`, if there are any.
pub fn describe(survivors: &[i32]) -> Option<String> {
    let numbers: Vec<String> = survivors.iter().take(20).map(i32::to_string).collect();
    let subject = match survivors {
        [] => return None,
        [_] => "process",
        _ => "processes",
    };
    Some(format!(
        "myco could not kill {subject} {}, running as another user. That takes root: `kill` on HOST/sudo",
        numbers.join(", ")
    ))
}

/// Whether it only waits for its parent to take note of its end.
fn has_ended(pid: i32) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    stat.rsplit_once(") ").is_some_and(|(_, fields)| fields.starts_with('Z'))
}
