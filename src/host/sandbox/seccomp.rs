//! The seccomp filter that refuses changes of a file's metadata, which Landlock lets through.

use std::io;

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W, sock_filter};

/// This processor as the kernel's audit names it, if the tables below are known to be whole for it.
pub const ARCHITECTURE: Option<u32> = match std::env::consts::ARCH.as_bytes() {
    _ if cfg!(target_endian = "big") => None,
    b"x86_64" => Some(0xc000_003e),
    b"aarch64" => Some(0xc000_00b7),
    b"riscv64" => Some(0xc000_00f3),
    _ => None,
};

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
const METADATA_IOCTLS: [u32; 4] = [0x4008_6602, 0x401c_5820, 0x4008_7602, 0x4080_6685];

/// x32 programs make the same calls under numbers with this bit set.
const X32_BIT: u32 = 0x4000_0000;

/// Offsets in the kernel's `seccomp_data`.
const NUMBER_FIELD: u32 = 0;
const ARCHITECTURE_FIELD: u32 = 4;
const SECOND_ARGUMENT_FIELD: u32 = 24;

const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
const REFUSE: u32 = libc::SECCOMP_RET_ERRNO | libc::EPERM as u32;
const UNKNOWN: u32 = libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32;

pub fn metadata_filter() -> Vec<sock_filter> {
    let load = |field| instruction(BPF_LD | BPF_W | BPF_ABS, field, 0);
    let calls = METADATA_CALLS.iter().chain(OLD_METADATA_CALLS).map(|call| *call as u32).collect::<Vec<_>>();
    let ioctl = [vec![load(SECOND_ARGUMENT_FIELD)], refuse_any(&METADATA_IOCTLS)].concat();
    let native = branch(BPF_JEQ, libc::SYS_ioctl as u32, ioctl, refuse_any(&calls));
    let by_number = [vec![load(NUMBER_FIELD)], branch(BPF_JGE, X32_BIT, answer(UNKNOWN), native)].concat();
    let whole = branch(BPF_JEQ, ARCHITECTURE.unwrap_or(0), by_number, answer(UNKNOWN));
    [vec![load(ARCHITECTURE_FIELD)], whole].concat()
}

/// Binds the calling thread and its descendants. It is one system call.
pub fn apply(filter: &[sock_filter]) -> io::Result<()> {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
    // SAFETY: the kernel only reads the program.
    match unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, &raw const program) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// A binary search, because the kernel runs a new filter on every call number, for each command.
fn refuse_any(values: &[u32]) -> Vec<sock_filter> {
    let mut values = values.to_vec();
    values.sort_unstable();
    match values.split_at(values.len() / 2) {
        (_, []) => answer(ALLOW),
        ([], [only]) => branch(BPF_JEQ, *only, answer(REFUSE), answer(ALLOW)),
        (lower, upper @ [middle, ..]) => branch(BPF_JGE, *middle, refuse_any(upper), refuse_any(lower)),
    }
}

/// Both arms must end in an answer.
fn branch(test: u32, value: u32, then: Vec<sock_filter>, otherwise: Vec<sock_filter>) -> Vec<sock_filter> {
    let skip = u8::try_from(otherwise.len()).expect("the tables are short");
    [vec![instruction(BPF_JMP | test, value, skip)], otherwise, then].concat()
}

fn answer(action: u32) -> Vec<sock_filter> {
    vec![instruction(BPF_RET, action, 0)]
}

fn instruction(code: u32, value: u32, skip_if_true: u8) -> sock_filter {
    sock_filter { code: code as u16, jt: skip_if_true, jf: 0, k: value }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernel_refuses_every_listed_call_and_lets_their_neighbours_pass() {
        let confined = || {
            rustix::thread::set_no_new_privs(true).unwrap();
            apply(&metadata_filter()).unwrap();
            let is_refused = |call: libc::c_long, second: libc::c_long| {
                let bad: libc::c_long = -1;
                // SAFETY: with no valid descriptor or pointer, a call that gets through does nothing.
                let result = unsafe { libc::syscall(call, bad, second, bad, bad, bad, bad) };
                result == -1 && io::Error::last_os_error().raw_os_error() == Some(libc::EPERM)
            };
            for call in METADATA_CALLS.iter().chain(OLD_METADATA_CALLS) {
                assert!(is_refused(*call, -1), "{call}");
            }
            for request in METADATA_IOCTLS.map(|request| request as libc::c_long) {
                assert!(is_refused(libc::SYS_ioctl, request) && !is_refused(libc::SYS_ioctl, request + 1));
            }
            for call in [
                libc::SYS_read,
                libc::SYS_fgetxattr,
                libc::SYS_flistxattr,
                libc::SYS_faccessat,
                libc::SYS_readlinkat,
            ] {
                assert!(!is_refused(call, -1), "{call}");
            }
        };
        std::thread::spawn(confined).join().unwrap();
    }
}
