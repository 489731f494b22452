//! What happens between the birth of a child and its exec.

use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::Pid;

use crate::base::limits;

/// What a child reads and writes.
#[derive(Clone, Copy)]
pub enum Streams<'a> {
    /// Its input, its output and its errors.
    Separate([BorrowedFd<'a>; 3]),
    /// One terminal for all three, which becomes its controlling terminal.
    Terminal(BorrowedFd<'a>),
}

/// Something that a child does to itself before it execs.
pub struct Step(pub(super) Box<dyn Fn() -> io::Result<()> + Send + Sync>);

impl Step {
    /// # Safety
    ///
    /// `step` may only make system calls: it must not allocate, lock, panic or change shared memory.
    pub unsafe fn new(step: impl Fn() -> io::Result<()> + Send + Sync + 'static) -> Self {
        Self(Box::new(step))
    }

    /// A new process group alone would let a child stop itself by reading the terminal.
    pub fn new_session() -> Self {
        let detach = || {
            // A myco started with `&` or nohup ignores these, and its children would be deaf to Ctrl-C.
            for signal in [libc::SIGINT, libc::SIGQUIT, libc::SIGHUP] {
                // SAFETY: it changes this process's own signal state alone.
                unsafe { libc::signal(signal, libc::SIG_DFL) };
            }
            limits::restore_for_child();
            rustix::process::setsid()?;
            Ok(())
        };
        // SAFETY: it makes only system calls.
        unsafe { Self::new(detach) }
    }

    /// Makes the terminal on its input the one whose Ctrl-C it hears. It comes after the new session.
    pub(super) fn take_terminal() -> Self {
        let take = || Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?);
        // SAFETY: it is one system call.
        unsafe { Self::new(take) }
    }

    pub fn add_to(self, command: &mut Command) -> &mut Command {
        // SAFETY: whoever made the step has vouched for it.
        unsafe { command.pre_exec(self.0) }
    }
}

/// Starts `command` on `streams` as its input, output and errors.
pub fn launch(command: Command, streams: [BorrowedFd; 3], steps: Vec<Step>) -> io::Result<Pid> {
    #[cfg(target_os = "linux")]
    return super::vfork::launch(&command, streams, &steps);
    #[cfg(not(target_os = "linux"))]
    {
        let mut command = command;
        let [input, output, errors] = streams.map(|stream| stream.try_clone_to_owned());
        command.stdin(input?).stdout(output?).stderr(errors?);
        for step in steps {
            step.add_to(&mut command);
        }
        Ok(Pid::from_child(&command.spawn()?))
    }
}

/// `command` with the absolute path of its program, which is looked for on the command's own PATH.
#[cfg(feature = "agent")]
pub fn with_program_found(command: &Command) -> io::Result<Command> {
    let program = std::path::Path::new(command.get_program());
    let found = if program.as_os_str().as_encoded_bytes().contains(&b'/') {
        program.to_owned()
    } else {
        let own_path = command.get_envs().find_map(|(name, value)| value.filter(|_| name == "PATH"));
        let path = own_path.map(Into::into).or_else(|| std::env::var_os("PATH"));
        let path = path.unwrap_or_else(|| "/usr/bin:/bin".into());
        let mut candidates = std::env::split_paths(&path).map(|dir| dir.join(program));
        candidates.find(|file| crate::base::files::is_program(file)).ok_or(rustix::io::Errno::NOENT)?
    };
    let mut same = Command::new(std::path::absolute(found)?);
    same.args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => same.env(name, value),
            None => same.env_remove(name),
        };
    }
    if let Some(dir) = command.get_current_dir() {
        same.current_dir(dir);
    }
    Ok(same)
}
