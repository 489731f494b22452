//! Tells `slow-command | myco` from a stdin that the calling program merely left open.
//!
//! Both are a silent pipe. The difference is who holds its writing end. A shell that builds a
//! pipeline gives both ends away and keeps neither, while a program that starts myco with a pipe
//! for stdin keeps the writing end for itself.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::FileType;
use rustix::process::{getpgid, getpgrp, getpid, getppid};
use rustix::stdio;

/// The most that a process holds of a pipe.
#[derive(Clone, Copy, PartialEq)]
enum Holding {
    Nothing,
    ReadingEnd,
    WritingEnd,
}

/// Whether another command writes to stdin, so that its input is sure to come or to end.
pub fn feeds_stdin() -> bool {
    let is_pipe =
        rustix::fs::fstat(stdio::stdin()).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_fifo());
    is_pipe && writing_end_was_given_away().unwrap_or_else(is_later_command_of_a_job)
}

/// Looks for the ancestor that made the pipe. `None` where `/proc` is missing or will not tell.
fn writing_end_was_given_away() -> Option<bool> {
    let pipe = fs::read_link("/proc/self/fd/0").ok()?;
    let mut ancestor = getppid()?.as_raw_nonzero().get();
    loop {
        match holding_of(ancestor, &pipe)? {
            Holding::Nothing => return Some(true),
            Holding::WritingEnd => return Some(false),
            // A wrapper such as `timeout` or a script only passed its own stdin on.
            Holding::ReadingEnd => ancestor = parent_of(ancestor)?,
        }
    }
}

fn holding_of(process: i32, pipe: &Path) -> Option<Holding> {
    let mut holding = Holding::Nothing;
    for descriptor in fs::read_dir(format!("/proc/{process}/fd")).ok()?.flatten() {
        match fs::read_link(descriptor.path()) {
            Ok(target) if target == pipe => {}
            Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => return None,
            _ => continue,
        }
        // The mode of the link itself says how the descriptor was opened.
        if descriptor.metadata().is_ok_and(|link| link.permissions().mode() & 0o200 != 0) {
            return Some(Holding::WritingEnd);
        }
        holding = Holding::ReadingEnd;
    }
    Some(holding)
}

fn parent_of(process: i32) -> Option<i32> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
}

/// An interactive shell puts each pipeline into a process group that its first command leads.
fn is_later_command_of_a_job() -> bool {
    let group = getpgrp();
    group != getpid() && getpgid(getppid()).is_ok_and(|parents_group| parents_group != group)
}
