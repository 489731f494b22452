//! Confinement on Linux. Landlock says where a command may write, and seccomp refuses the calls that
//! Landlock lets through.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use landlock::{ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules};

use super::allowance::Allowance;
use super::seccomp::{self, Sockets};
use crate::base::child::Step;
use crate::call::Writes;
use crate::host::retention;

pub const REQUIREMENT: &str = "Linux 6.2 or later with Landlock on";

/// Before this version Landlock let any file be truncated.
const VERSION_FOR_WRITES: libc::c_long = 3;
/// From this version on, Landlock can tell a command's own unix sockets from those outside.
const VERSION_FOR_UNIX_SOCKETS: libc::c_long = 9;

/// Devices that programs write to as a matter of course, and that keep nothing.
const SINKS: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty"];
/// What a program needs to open a terminal of its own. Landlock cannot tell that from the user's other
/// terminals, so read-only commands get neither.
const TERMINALS: [&str; 2] = ["/dev/ptmx", "/dev/pts"];
/// How the names of GPUs and other accelerators in /dev begin. Even a query opens them for writing.
const ACCELERATORS: [&str; 5] = ["nvidia", "dri", "kfd", "dxg", "accel"];

pub fn confines_writes() -> bool {
    landlock_version() >= VERSION_FOR_WRITES && seccomp::is_supported()
}

pub fn cuts_network() -> bool {
    seccomp::is_supported()
}

/// The step by which the command confines itself, just before it execs.
pub fn confine(_command: &mut Command, allowance: &Allowance) -> Result<Option<Step>> {
    let confinement = allowance.confinement;
    let sockets = if confinement.network {
        Sockets::Any
    } else if landlock_version() >= VERSION_FOR_UNIX_SOCKETS {
        Sockets::Unix
    } else {
        Sockets::None
    };
    let needs_landlock = confinement.writes != Writes::Anywhere || sockets == Sockets::Unix;
    let ruleset = if needs_landlock { Some(ruleset(allowance, sockets)?) } else { None };
    let filter = seccomp::filter(confinement.is_read_only(), sockets);

    let restrict = move || {
        rustix::thread::set_no_new_privs(true)?;
        if let Some(ruleset) = &ruleset {
            allow_own_terminal(ruleset);
            // SAFETY: the call takes a descriptor and flags.
            if unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) } != 0 {
                return Err(io::Error::last_os_error());
            }
        }
        if let Some(filter) = &filter {
            seccomp::apply(filter)?;
        }
        Ok(())
    };
    // SAFETY: everything is built beforehand; the closure only makes system calls.
    Ok(Some(unsafe { Step::new(restrict) }))
}

/// Negative where Landlock is missing or off.
fn landlock_version() -> libc::c_long {
    const ASK_VERSION: usize = 1;
    // SAFETY: with this flag the call reads no memory.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_VERSION) }
}

/// Landlock forbids whatever a ruleset handles, except where one of its rules allows it.
fn ruleset(allowance: &Allowance, sockets: Sockets) -> Result<OwnedFd> {
    let confinement = allowance.confinement;
    let mut ruleset = Ruleset::default();
    if sockets == Sockets::Unix {
        ruleset = ruleset.handle_access(AccessFs::ResolveUnix)?.scope(Scope::AbstractUnixSocket)?;
    }
    if confinement.is_read_only() {
        // A command that may only look should not kill either. Older kernels ignore this.
        ruleset = ruleset.scope(Scope::Signal)?;
    }

    let ruleset = if confinement.writes == Writes::Anywhere {
        // Any ruleset forbids moving a file to another folder, unless a rule allows it.
        let ruleset = ruleset.handle_access(AccessFs::Refer)?.create()?;
        ruleset.add_rules(path_beneath_rules(["/"], AccessFs::Refer))?
    } else {
        let all_writes = AccessFs::from_write(ABI::V5);
        // A device node made in a writable folder would be a way to the whole disk.
        let file_writes = all_writes & !(AccessFs::MakeBlock | AccessFs::MakeChar);
        let device_writes = AccessFs::WriteFile | AccessFs::Truncate | AccessFs::IoctlDev;
        ruleset
            .handle_access(all_writes)?
            .create()?
            .add_rules(path_beneath_rules(&allowance.writable, file_writes))?
            .add_rules(path_beneath_rules(devices(confinement.is_read_only()), device_writes))?
    };
    Option::from(ruleset).context("Landlock is off")
}

/// The devices that a command may write to. Those that do not exist are passed over later.
fn devices(is_read_only: bool) -> Vec<PathBuf> {
    let is_accelerator = |device: &PathBuf| {
        let name = device.file_name().unwrap_or_default().to_string_lossy();
        ACCELERATORS.iter().any(|prefix| name.starts_with(prefix))
    };
    let mut devices = retention::list("/dev".as_ref());
    devices.retain(is_accelerator);
    // CUDA names its threads through /proc, and gives up if it cannot. Root does not get this, since
    // root could change the kernel's settings there.
    if !devices.is_empty() && !is_read_only && !rustix::process::geteuid().is_root() {
        devices.push("/proc".into());
    }
    devices.extend(SINKS.map(PathBuf::from));
    if !is_read_only {
        devices.extend(TERMINALS.map(PathBuf::from));
    }
    devices
}

/// Lets a session's `/dev/stderr` lead to the terminal that it was given. It runs between fork and
/// exec, where the landlock crate, which allocates, cannot be used.
fn allow_own_terminal(ruleset: &OwnedFd) {
    const PATH_BENEATH: usize = 1;
    #[repr(C, packed)]
    struct Rule {
        access: u64,
        descriptor: i32,
    }
    if rustix::termios::isatty(rustix::stdio::stdout()) {
        let rule = Rule { access: AccessFs::WriteFile as u64, descriptor: libc::STDOUT_FILENO };
        // SAFETY: the kernel only reads `rule`. A failure leaves the command more confined, not less.
        unsafe {
            libc::syscall(libc::SYS_landlock_add_rule, ruleset.as_raw_fd(), PATH_BENEATH, &raw const rule, 0)
        };
    }
}
