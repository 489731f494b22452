//! Child processes that cannot touch the terminal and that die with myco, even after `kill -9`.
//!
//! Each child leads a session of its own. Whatever stays in that session is ended with the child or
//! with myco. A process that leaves the session, as daemons do, lives on, as it would after `ssh`.

mod reaper;
mod start;
mod strays;
#[cfg(target_os = "linux")]
mod vfork;

use std::io;
use std::ops::{Deref, DerefMut};
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};

use reaper::Ticket;
pub use reaper::private_temp_dir;
pub use start::{Step, Streams};

/// The variable by which the reaper knows a command's descendants, long after the command has ended.
const MARK: &str = "MYCO_COMMAND";

/// A [`Group`] with our ends of its leader's pipes.
pub struct Child {
    pub process: Pipes,
    group: Group,
}

/// Each is `None` if that stream is no pipe, or has been taken.
pub struct Pipes {
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<ChildStdout>,
    pub stderr: Option<ChildStderr>,
}

/// A process group whose leader has a session of its own. Dropping it kills all of it.
pub struct Group {
    leader: Pid,
    reaped: Option<ExitStatus>,
    /// Set once the group was seen empty, after which its id means nothing.
    gone: bool,
    ticket: Ticket,
}

impl Child {
    /// For myco's own helpers, such as ssh. What runs for the model goes through [`Group::launch`].
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let ticket = Ticket::new()?;
        command.env(MARK, ticket.mark());
        Step::new_session().add_to(command);
        ticket.enrolment().add_to(command);
        let leader = command.spawn()?;
        let group = Group::new(Pid::from_child(&leader), ticket);
        Ok(Self {
            group,
            process: Pipes { stdin: leader.stdin, stdout: leader.stdout, stderr: leader.stderr },
        })
    }

    /// The same with a pipe for each stream, for a helper of which there may be a thousand. The other way
    /// forks, which takes the longer the more threads myco has. Of `command`, only the program, arguments,
    /// directory and added or removed variables count.
    #[cfg(feature = "agent")]
    pub fn spawn_piped(command: &Command) -> io::Result<Self> {
        use std::os::fd::AsFd;

        let (their_stdin, stdin) = io::pipe()?;
        let (stdout, their_stdout) = io::pipe()?;
        let (stderr, their_stderr) = io::pipe()?;
        let streams = Streams::Separate([their_stdin.as_fd(), their_stdout.as_fd(), their_stderr.as_fd()]);
        let group = Group::launch(start::with_program_found(command)?, streams, None)?;
        let process = Pipes {
            stdin: Some(OwnedFd::from(stdin).into()),
            stdout: Some(OwnedFd::from(stdout).into()),
            stderr: Some(OwnedFd::from(stderr).into()),
        };
        Ok(Self { process, group })
    }

    pub fn into_group(self) -> Group {
        self.group
    }
}

impl Deref for Child {
    type Target = Group;

    fn deref(&self) -> &Group {
        &self.group
    }
}

impl DerefMut for Child {
    fn deref_mut(&mut self) -> &mut Group {
        &mut self.group
    }
}

impl Group {
    /// Starts a program that is given by its absolute path. `last` is the child's last act before it execs.
    pub fn launch(mut command: Command, streams: Streams, last: Option<Step>) -> io::Result<Self> {
        let ticket = Ticket::new()?;
        command.env(MARK, ticket.mark());
        let mut steps = vec![Step::new_session(), ticket.enrolment()];
        let descriptors = match streams {
            Streams::Separate(descriptors) => descriptors,
            Streams::Terminal(terminal) => {
                steps.push(Step::take_terminal());
                [terminal; 3]
            }
        };
        steps.extend(last);
        let leader = start::launch(command, descriptors, steps)?;
        Ok(Self::new(leader, ticket))
    }

    pub fn leader(&self) -> Pid {
        self.leader
    }

    /// Lets whatever this process's children have left running outlive it after all.
    pub fn set_free(mut self) {
        self.gone = true;
        reaper::spare_strays();
    }

    /// How the leader ended, if it has.
    pub fn status(&self) -> Option<ExitStatus> {
        self.reaped.or_else(|| peek(self.leader, WaitIdOptions::NOHANG).ok().flatten())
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
        let pid = self.leader;
        #[cfg(target_os = "linux")]
        if let Ok(descriptor) = rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty()) {
            return Ok(descriptor);
        }
        let (reader, writer) = io::pipe()?;
        std::thread::Builder::new().name("exit".into()).spawn(move || {
            // macOS also returns for a child that was only stopped.
            while peek(pid, WaitIdOptions::empty()) == Ok(None) {
                std::thread::sleep(Duration::from_millis(20));
            }
            drop(writer);
        })?;
        Ok(reader.into())
    }

    /// Whether anything in the group still runs. It reaps a leader that has ended. From then on the
    /// system may reuse the id as soon as the group is empty, so whoever keeps the group must keep asking.
    pub fn is_group_alive(&mut self) -> bool {
        if self.reap() && !self.gone {
            let is_empty = rustix::process::test_kill_process_group(self.leader) == Err(Errno::SRCH);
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

    /// Signals the group, and on Linux also those that left it but not the session, as `timeout` does.
    pub fn signal(&self, signal: Signal) {
        if !self.owns_id() {
            return;
        }
        self.signal_group(signal);
        for stray in strays::of(self.leader) {
            let _ = rustix::process::kill_process(stray, signal);
        }
    }

    fn new(leader: Pid, ticket: Ticket) -> Self {
        ticket.confirm(leader.as_raw_pid());
        Self { leader, reaped: None, gone: false, ticket }
    }

    /// Returns false while the leader is still running.
    fn reap(&mut self) -> bool {
        if self.reaped.is_some() {
            return true;
        }
        match wait_for(self.leader, WaitIdOptions::NOHANG) {
            Ok(status) => {
                self.reaped = status;
                status.is_some()
            }
            // There is no such child any more.
            Err(_) => true,
        }
    }

    /// Whether the leader's id still names our group, so that it is safe to signal.
    fn owns_id(&self) -> bool {
        !self.gone && !self.is_id_reused()
    }

    fn signal_group(&self, signal: Signal) {
        if self.owns_id() {
            // It fails only when the group is already empty.
            let _ = rustix::process::kill_process_group(self.leader, signal);
        }
    }

    /// After the leader is reaped, a process with its id is a stranger.
    fn is_id_reused(&self) -> bool {
        let is_reaped = self.reaped.is_some() || peek(self.leader, WaitIdOptions::NOHANG).is_err();
        is_reaped && rustix::process::test_kill_process(self.leader) != Err(Errno::SRCH)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal_group(Signal::KILL);
        self.ticket.withdraw();
        if self.reap() {
            return;
        }
        // A process stuck in the kernel, or one that became root, must not hold up its owner.
        self.wait(Duration::from_millis(50));
        if !self.reap() {
            reap_later(self.leader);
        }
    }
}

/// Starts a process that outlives myco.
pub fn spawn_detached(command: &mut Command) -> io::Result<()> {
    let process = Step::new_session().add_to(command.env_remove(MARK)).spawn()?;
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
    let reap = move || wait_for(pid, WaitIdOptions::empty());
    let _ = std::thread::Builder::new().name("reap".into()).spawn(reap);
}

/// Reads a child's status and leaves it unreaped.
fn peek(pid: Pid, options: WaitIdOptions) -> rustix::io::Result<Option<ExitStatus>> {
    wait_for(pid, options | WaitIdOptions::NOWAIT)
}

fn wait_for(pid: Pid, options: WaitIdOptions) -> rustix::io::Result<Option<ExitStatus>> {
    let options = options | WaitIdOptions::EXITED;
    let status = rustix::io::retry_on_intr(|| rustix::process::waitid(WaitId::Pid(pid), options))?;
    let Some(status) = status else { return Ok(None) };
    // This is how wait(2) packs a status.
    let raw = match status.exit_status() {
        Some(code) => Some(code << 8),
        None => status.terminating_signal(),
    };
    Ok(raw.map(ExitStatus::from_raw))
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
        let pid = child.leader;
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
