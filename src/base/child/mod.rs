//! Child processes that cannot touch the terminal and that die with myco, even after `kill -9`.

mod reaper;

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};

use reaper::Ticket;

/// The variable by which descendants that left the process group are found.
const MARK: &str = "MYCO_COMMAND";

/// The leader of a session of its own. Dropping it kills its whole process group.
pub struct Child {
    /// Prefer [`Child::status`] and [`Child::wait`] to its own waits: until the leader is reaped,
    /// no other process can take its id.
    pub process: std::process::Child,
    mark: Option<String>,
    reaped: Option<ExitStatus>,
    /// Set once the group was seen empty, after which its id means nothing.
    gone: bool,
    ticket: Ticket,
}

impl Child {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        Self::start(command, Ticket::new()?, None)
    }

    /// For arbitrary commands: on Linux, signals and myco's end also reach descendants that left
    /// the group, as `timeout` and `setsid` do.
    pub fn spawn_marked(command: &mut Command) -> io::Result<Self> {
        let ticket = Ticket::new()?;
        let mark = ticket.mark();
        Self::start(command.env(MARK, &mark), ticket, Some(mark))
    }

    /// How the leader ended, if it has.
    pub fn status(&self) -> Option<ExitStatus> {
        self.reaped.or_else(|| peek(self.pid(), WaitIdOptions::NOHANG).ok().flatten())
    }

    /// Waits at most `limit` for the leader to end.
    pub fn wait(&self, limit: Duration) -> Option<ExitStatus> {
        let deadline = Instant::now() + limit;
        if self.status().is_none()
            && let Ok(exit) = self.exit_signal()
        {
            let _ = poll_until(&mut [PollFd::new(&exit, PollFlags::IN)], deadline);
        }
        self.status()
    }

    /// A descriptor that becomes readable when the leader ends.
    pub fn exit_signal(&self) -> io::Result<OwnedFd> {
        let pid = self.pid();
        #[cfg(target_os = "linux")]
        if let Ok(descriptor) = rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty()) {
            return Ok(descriptor);
        }
        let (reader, writer) = io::pipe()?;
        std::thread::Builder::new().name("exit".into()).spawn(move || {
            let _ = peek(pid, WaitIdOptions::empty());
            drop(writer);
        })?;
        Ok(reader.into())
    }

    /// Whether anything in the group still runs. It reaps a leader that has ended, so that only the
    /// group holds the id from then on: whoever keeps the child must keep asking.
    pub fn is_group_alive(&mut self) -> bool {
        self.reaped = self.reaped.or_else(|| self.process.try_wait().ok().flatten());
        if self.reaped.is_some() && !self.gone {
            let is_empty = rustix::process::test_kill_process_group(self.pid()) == Err(Errno::SRCH);
            self.gone = is_empty || self.is_id_reused();
        }
        if self.gone {
            self.ticket.withdraw();
        }
        !self.gone
    }

    /// Sends TERM to the group, then KILL once the leader is gone or `grace` has passed.
    pub fn terminate(&mut self, grace: Duration) {
        self.signal(Signal::TERM);
        self.wait(grace);
        self.signal(Signal::KILL);
    }

    /// Lets whatever this process's children have left running outlive it after all.
    pub fn set_free(mut self) {
        self.gone = true;
        reaper::spare_daemons();
    }

    pub fn signal(&self, signal: Signal) {
        self.signal_group(signal);
        for pid in self.mark.as_deref().map(marked).unwrap_or_default() {
            if rustix::process::getpgid(Some(pid)) != Ok(self.pid()) {
                let _ = rustix::process::kill_process(pid, signal);
            }
        }
    }

    fn start(command: &mut Command, ticket: Ticket, mark: Option<String>) -> io::Result<Self> {
        ticket.enrol_on_start(in_new_session(command));
        let process = command.spawn()?;
        ticket.confirm(process.id());
        Ok(Self { process, mark, reaped: None, gone: false, ticket })
    }

    fn pid(&self) -> Pid {
        Pid::from_child(&self.process)
    }

    fn signal_group(&self, signal: Signal) {
        if !self.gone && !self.is_id_reused() {
            // It fails only when the group is already empty.
            let _ = rustix::process::kill_process_group(self.pid(), signal);
        }
    }

    /// After the leader is reaped, a process with its id is a stranger.
    fn is_id_reused(&self) -> bool {
        let is_reaped = self.reaped.is_some() || peek(self.pid(), WaitIdOptions::NOHANG).is_err();
        is_reaped && rustix::process::test_kill_process(self.pid()) != Err(Errno::SRCH)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.signal_group(Signal::KILL);
        self.ticket.withdraw();
        if self.process.try_wait().is_ok_and(|status| status.is_none()) {
            // A process stuck in the kernel, or one that became root, must not hold up its owner.
            match self.wait(Duration::from_millis(50)) {
                Some(_) => drop(self.process.wait()),
                None => reap_later(self.pid()),
            }
        }
    }
}

/// A new process group alone would let a child stop itself by reading the terminal.
pub fn in_new_session(command: &mut Command) -> &mut Command {
    let detach = || match rustix::process::setsid() {
        // It leads a session already, as one that took a terminal of its own does.
        Err(Errno::PERM) => Ok(()),
        result => Ok(result.map(drop)?),
    };
    // SAFETY: setsid is async-signal-safe and touches no memory.
    unsafe { command.pre_exec(detach) }
}

/// Starts a process that outlives myco.
pub fn spawn_detached(command: &mut Command) -> io::Result<()> {
    let process = in_new_session(command.env_remove(MARK)).spawn()?;
    reap_later(Pid::from_child(&process));
    Ok(())
}

/// Waits until one of `descriptors` is ready or `deadline` has come.
pub fn poll_until(descriptors: &mut [PollFd], deadline: Instant) -> io::Result<()> {
    let poll = || {
        let left = Timespec::try_from(deadline.saturating_duration_since(Instant::now())).ok();
        rustix::event::poll(descriptors, left.as_ref())
    };
    Ok(rustix::io::retry_on_intr(poll).map(drop)?)
}

fn reap_later(pid: Pid) {
    let reap = move || {
        rustix::io::retry_on_intr(|| {
            rustix::process::waitid(WaitId::Pid(pid), WaitIdOptions::EXITED).map(drop)
        })
    };
    let _ = std::thread::Builder::new().name("reap".into()).spawn(reap);
}

/// Reads a child's status and leaves it unreaped.
fn peek(pid: Pid, options: WaitIdOptions) -> rustix::io::Result<Option<ExitStatus>> {
    let options = options | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    let status = rustix::io::retry_on_intr(|| rustix::process::waitid(WaitId::Pid(pid), options))?;
    let raw =
        status.and_then(|status| status.exit_status().map(|code| code << 8).or(status.terminating_signal()));
    Ok(raw.map(ExitStatus::from_raw))
}

/// The processes that inherited `mark`. Without /proc there are none.
fn marked(mark: &str) -> Vec<Pid> {
    let entry = format!("{MARK}={mark}\0");
    let processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let matching = processes.filter_map(|process| {
        let pid = Pid::from_raw(process.file_name().to_str()?.parse().ok()?)?;
        let environment = std::fs::read(process.path().join("environ")).ok()?;
        memchr::memmem::find(&environment, entry.as_bytes()).map(|_| pid)
    });
    matching.collect()
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::process::Stdio;

    use super::*;

    const LONG: Duration = Duration::from_secs(60);

    fn shell(script: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script]).stdout(Stdio::piped());
        command
    }

    #[test]
    fn a_status_can_be_read_twice_and_dropping_leaves_no_zombie() {
        let child = Child::spawn(&mut shell("exit 7")).unwrap();
        assert_eq!(child.wait(LONG).and_then(|status| status.code()), Some(7));
        assert_eq!(child.status().and_then(|status| status.code()), Some(7));
        let pid = child.pid();
        drop(child);
        assert_eq!(peek(pid, WaitIdOptions::NOHANG), Err(Errno::CHILD));
    }

    #[test]
    fn dropping_kills_what_the_leader_left_behind() {
        let mut child = Child::spawn(&mut shell("sleep 600 &")).unwrap();
        let mut output = child.process.stdout.take().unwrap();
        child.wait(LONG).unwrap();
        assert!(child.is_group_alive());
        drop(child);
        assert_eq!(output.read(&mut [0]).unwrap(), 0);
    }
}
