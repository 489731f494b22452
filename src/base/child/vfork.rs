//! Starts a program as `posix_spawn` does, but with steps of our own. For those the standard library
//! forks, which costs over half as much again as starting bash, and more as myco's memory grows.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ffi::{CString, OsStr, c_char, c_int, c_void};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;
use std::sync::atomic::{AtomicI32, Ordering};
use std::{io, mem, ptr};

use rustix::process::Pid;

use super::Step;

const STACK_BYTES: usize = 64 << 10;

/// All that the child needs, made beforehand: it borrows our memory, and so cannot allocate.
struct Launch<'a> {
    /// The first is the program's path. Both lists end with a null pointer.
    arguments: Vec<*const c_char>,
    environment: Vec<*const c_char>,
    dir: Option<CString>,
    streams: [BorrowedFd<'a>; 3],
    steps: &'a [Step],
    /// The error number that kept the child from its exec.
    failure: AtomicI32,
}

/// Of `command`, only the program (an absolute path), arguments, directory and added or removed
/// variables count.
pub fn launch(command: &Command, streams: [BorrowedFd; 3], steps: &[Step]) -> io::Result<Pid> {
    let c_string = |text: &OsStr| CString::new(text.as_bytes());
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let arguments: Vec<_> = words.map(c_string).collect::<Result<_, _>>()?;
    let environment = environment(command)?;
    let pointers = |list: &[CString]| list.iter().map(|item| item.as_ptr()).chain([ptr::null()]).collect();
    let launch = Launch {
        arguments: pointers(&arguments),
        environment: pointers(&environment),
        dir: command.get_current_dir().map(|dir| c_string(dir.as_os_str())).transpose()?,
        streams,
        steps,
        failure: AtomicI32::new(0),
    };
    let pid = start(&launch)?;
    match launch.failure.into_inner() {
        0 => Ok(pid),
        number => {
            super::reap_later(pid);
            Err(io::Error::from_raw_os_error(number))
        }
    }
}

fn environment(command: &Command) -> io::Result<Vec<CString>> {
    let mut variables: BTreeMap<_, _> = std::env::vars_os().collect();
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => variables.insert(name.into(), value.into()),
            None => variables.remove(name),
        };
    }
    let mut assignments = Vec::new();
    for (name, value) in variables {
        assignments.push(CString::new([name.as_bytes(), b"=", value.as_bytes()].concat())?);
    }
    Ok(assignments)
}

fn start(launch: &Launch) -> io::Result<Pid> {
    let mut stack = Vec::<u128>::with_capacity(STACK_BYTES / size_of::<u128>());
    let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: this thread sleeps until the child has exec'd or ended, so the launch and the stack outlive
    // its use of them. Signals are blocked meanwhile, so none of our handlers runs in the child.
    unsafe {
        let mut all = mem::zeroed();
        let mut usual = mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut usual);
        let pid = libc::clone(run_child, top.cast(), flags, ptr::from_ref(launch).cast_mut().cast());
        let started = Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error);
        libc::pthread_sigmask(libc::SIG_SETMASK, &usual, ptr::null_mut());
        started
    }
}

extern "C" fn run_child(launch: *mut c_void) -> c_int {
    // SAFETY: `start` passed a launch that stays alive.
    let launch = unsafe { &*launch.cast::<Launch>() };
    let Err(error) = launch.exec();
    launch.failure.store(error.raw_os_error().unwrap_or(libc::EIO), Ordering::SeqCst);
    libc::EXIT_FAILURE
}

impl Launch<'_> {
    fn exec(&self) -> io::Result<Infallible> {
        rustix::stdio::dup2_stdin(self.streams[0])?;
        rustix::stdio::dup2_stdout(self.streams[1])?;
        rustix::stdio::dup2_stderr(self.streams[2])?;
        if let Some(dir) = &self.dir {
            rustix::process::chdir(dir.as_c_str())?;
        }
        for step in self.steps {
            (step.0)()?;
        }
        // SAFETY: these change the child's own signal state alone, and both lists are well formed.
        unsafe {
            // Also those that we ignore, such as SIGPIPE, without which `yes | head` would complain.
            for signal in 1..32 {
                libc::signal(signal, libc::SIG_DFL);
            }
            libc::pthread_sigmask(libc::SIG_SETMASK, &mem::zeroed(), ptr::null_mut());
            libc::execve(self.arguments[0], self.arguments.as_ptr(), self.environment.as_ptr());
        }
        Err(io::Error::last_os_error())
    }
}
