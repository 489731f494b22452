//! Landlock, and the seccomp filter that closes what Landlock leaves open.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use landlock::{ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    sock_filter,
};

use super::Workspace;

/// Devices that programs write to as a matter of course, and that keep nothing. /dev/pts is not
/// among them: through the user's own terminal, a command could paint over an approval.
const SINKS: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty"];

/// The calls that change a file's mode, owner, times or attributes.
const METADATA_CALLS: &[libc::c_long] = &[
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    // A ring can set attributes out of the filter's sight.
    libc::SYS_io_uring_setup,
    // fchmodat2, setxattrat, removexattrat and file_setattr have these numbers on every architecture.
    452,
    463,
    466,
    469,
];
#[cfg(target_arch = "x86_64")]
const OLD_METADATA_CALLS: &[libc::c_long] = &[
    libc::SYS_chmod,
    libc::SYS_chown,
    libc::SYS_lchown,
    libc::SYS_utime,
    libc::SYS_utimes,
    libc::SYS_futimesat,
];
#[cfg(not(target_arch = "x86_64"))]
const OLD_METADATA_CALLS: &[libc::c_long] = &[];

/// FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR, FS_IOC_SETVERSION and FS_IOC_ENABLE_VERITY.
const METADATA_IOCTLS: [u64; 4] = [0x4008_6602, 0x401c_5820, 0x4008_7602, 0x4080_6685];

/// `None` on an architecture that the compiler does not know.
static METADATA_FILTER: LazyLock<Option<BpfProgram>> = LazyLock::new(|| metadata_filter().ok());

/// Before its third version Landlock let any file be truncated.
pub fn is_supported() -> bool {
    const ASK_VERSION: usize = 1;
    // SAFETY: with this flag the call reads no memory.
    let version = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_VERSION) };
    version >= 3 && seccompiler::TargetArch::try_from(std::env::consts::ARCH).is_ok()
}

/// Without a workspace, the command may change no file at all.
pub fn confine(command: &mut Command, workspace: Option<&Workspace>) -> Result<()> {
    let ruleset = ruleset(workspace)?;
    let filter = match workspace {
        Some(_) => None,
        None => Some(METADATA_FILTER.as_ref().context("there is no seccomp filter for this processor")?),
    };
    let restrict = move || {
        allow_own_terminal(&ruleset);
        rustix::thread::set_no_new_privs(true)?;
        // SAFETY: the call takes a descriptor and flags.
        let failed = unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) } != 0;
        if failed || filter.is_some_and(|filter| seccompiler::apply_filter(filter).is_err()) {
            return Err(io::Error::last_os_error());
        }
        Ok(())
    };
    // SAFETY: everything is built beforehand; the closure only makes system calls.
    unsafe { command.pre_exec(restrict) };
    Ok(())
}

fn ruleset(workspace: Option<&Workspace>) -> Result<OwnedFd> {
    let writes = AccessFs::from_write(ABI::V5);
    let device = AccessFs::WriteFile | AccessFs::Truncate | AccessFs::IoctlDev;
    let ruleset = Ruleset::default().handle_access(writes)?;
    let ruleset = match workspace {
        // Where the kernel can, looking also means not killing.
        None => ruleset.scope(Scope::Signal)?.create()?,
        Some(Workspace { root, temporary }) => {
            // A device node made in the workspace would be a way to the whole disk.
            let files = writes & !(AccessFs::MakeBlock | AccessFs::MakeChar);
            ruleset.create()?.add_rules(path_beneath_rules([root, temporary], files))?
        }
    };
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

fn metadata_filter() -> Result<BpfProgram> {
    let request = |code| {
        SeccompRule::new(vec![SeccompCondition::new(1, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, code)?])
    };
    let ioctls = METADATA_IOCTLS.into_iter().map(request).collect::<Result<_, _>>()?;
    let calls = METADATA_CALLS.iter().chain(OLD_METADATA_CALLS).map(|call| (*call, Vec::new()));
    let rules = calls.chain([(libc::SYS_ioctl, ioctls)]).map(|(call, rules)| (call as _, rules)).collect();
    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refuse, std::env::consts::ARCH.try_into()?)?;

    // x32 programs make the same calls under numbers with this bit set.
    const X32_BIT: u32 = 0x4000_0000;
    let step = |code: u32, k, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut program = vec![
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, X32_BIT, 1),
        step(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0),
    ];
    program.extend(BpfProgram::try_from(filter)?);
    Ok(program)
}
