//! Landlock: where a command may write.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;

use anyhow::{Context, Result};
use landlock::{ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules};

use super::seccomp;
use crate::base::child::Step;

/// Devices that programs write to as a matter of course, and that keep nothing. /dev/pts is not
/// among them: through the user's own terminal, a command could paint over an approval.
const SINKS: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty"];

/// Before its third version Landlock let any file be truncated.
pub fn is_supported() -> bool {
    const ASK_VERSION: usize = 1;
    // SAFETY: with this flag the call reads no memory.
    let version = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_VERSION) };
    version >= 3 && seccomp::ARCHITECTURE.is_some()
}

/// The command may write only below `writable`.
pub fn restriction(writable: &[PathBuf], is_read_only: bool) -> Result<Step> {
    let ruleset = ruleset(writable, is_read_only)?;
    let filter = is_read_only.then(seccomp::metadata_filter);
    let restrict = move || {
        allow_own_terminal(&ruleset);
        rustix::thread::set_no_new_privs(true)?;
        // SAFETY: the call takes a descriptor and flags.
        if unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) } != 0 {
            return Err(io::Error::last_os_error());
        }
        filter.as_deref().map_or(Ok(()), seccomp::apply)
    };
    // SAFETY: everything is built beforehand; the closure only makes system calls.
    Ok(unsafe { Step::new(restrict) })
}

fn ruleset(writable: &[PathBuf], is_read_only: bool) -> Result<OwnedFd> {
    let writes = AccessFs::from_write(ABI::V5);
    let device = AccessFs::WriteFile | AccessFs::Truncate | AccessFs::IoctlDev;
    let mut ruleset = Ruleset::default().handle_access(writes)?;
    if is_read_only {
        ruleset = ruleset.scope(Scope::Signal)?;
    }
    // A device node made in a writable folder would be a way to the whole disk.
    let files = writes & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    let ruleset = ruleset.create()?.add_rules(path_beneath_rules(writable, files))?;
    Option::from(ruleset.add_rules(path_beneath_rules(SINKS, device))?).context("Landlock is off")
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
