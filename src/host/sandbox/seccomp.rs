//! The seccomp filter, for what Landlock lets through: changes of a file's metadata, and new sockets.

use std::collections::BTreeMap;
use std::io;

use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W, sock_filter};

/// This processor as the kernel's audit names it, if the tables below are known to be whole for it.
const ARCHITECTURE: Option<u32> = match std::env::consts::ARCH.as_bytes() {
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
const FIRST_ARGUMENT_FIELD: u32 = 16;
const SECOND_ARGUMENT_FIELD: u32 = 24;

const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
const REFUSE: u32 = libc::SECCOMP_RET_ERRNO | libc::EPERM as u32;
const UNKNOWN: u32 = libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32;

/// The bits of a socket's type that are not flags.
const SOCKET_KIND_BITS: u32 = 0xf;

/// Which new sockets a command may make.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sockets {
    Any,
    /// Only unix sockets, which Landlock keeps from reaching outside.
    Unix,
    /// Only connected pairs, which are no more than pipes.
    None,
}

/// Instructions for the kernel's filter machine.
type Program = Vec<sock_filter>;

pub fn is_supported() -> bool {
    // SAFETY: the kernel finds no program at this address, and so installs none.
    let result = unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, 0usize) };
    let has_filters = result == -1 && io::Error::last_os_error().raw_os_error() == Some(libc::EFAULT);
    has_filters && ARCHITECTURE.is_some()
}

/// `None` if there is nothing to refuse.
pub fn filter(refuses_metadata: bool, sockets: Sockets) -> Option<Program> {
    let mut calls = BTreeMap::new();
    if refuses_metadata {
        for call in METADATA_CALLS.iter().chain(OLD_METADATA_CALLS) {
            calls.insert(*call as u32, answer(REFUSE));
        }
        let requests = METADATA_IOCTLS.map(|request| (request, answer(REFUSE)));
        calls.insert(libc::SYS_ioctl as u32, switch(SECOND_ARGUMENT_FIELD, requests.into()));
    }
    match sockets {
        Sockets::Any => {}
        Sockets::Unix => {
            let is_unix = branch(BPF_JEQ, libc::AF_UNIX as u32, answer(ALLOW), answer(REFUSE));
            calls.insert(libc::SYS_socket as u32, [load(FIRST_ARGUMENT_FIELD), is_unix].concat());
        }
        Sockets::None => {
            calls.insert(libc::SYS_socket as u32, answer(REFUSE));
            calls.insert(libc::SYS_socketpair as u32, allow_only_connected_pairs());
        }
    }
    if calls.is_empty() {
        return None;
    }
    // A ring can set attributes and open sockets out of the filter's sight.
    calls.insert(libc::SYS_io_uring_setup as u32, answer(REFUSE));

    let native = branch(BPF_JGE, X32_BIT, answer(UNKNOWN), search(&Vec::from_iter(calls)));
    let by_number = [load(NUMBER_FIELD), native].concat();
    let by_architecture = branch(BPF_JEQ, ARCHITECTURE.unwrap_or(0), by_number, answer(UNKNOWN));
    Some([load(ARCHITECTURE_FIELD), by_architecture].concat())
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

/// Either end of a pair for datagrams can still send to any other address.
fn allow_only_connected_pairs() -> Program {
    let keep_kind = vec![instruction(BPF_ALU | BPF_AND, SOCKET_KIND_BITS, 0)];
    let is_packets = branch(BPF_JEQ, libc::SOCK_SEQPACKET as u32, answer(ALLOW), answer(REFUSE));
    let is_stream = branch(BPF_JEQ, libc::SOCK_STREAM as u32, answer(ALLOW), is_packets);
    [load(SECOND_ARGUMENT_FIELD), keep_kind, is_stream].concat()
}

/// Runs the case for the value of `field`. Any other value is allowed.
fn switch(field: u32, cases: BTreeMap<u32, Program>) -> Program {
    [load(field), search(&Vec::from_iter(cases))].concat()
}

/// Finds the loaded value among sorted `cases`. It is a binary search, because the kernel runs a new
/// filter on every call number, for each command.
fn search(cases: &[(u32, Program)]) -> Program {
    match cases {
        [] => answer(ALLOW),
        [(value, program)] => branch(BPF_JEQ, *value, program.clone(), answer(ALLOW)),
        _ => {
            let (lower, upper) = cases.split_at(cases.len() / 2);
            branch(BPF_JGE, upper[0].0, search(upper), search(lower))
        }
    }
}

/// Compares the loaded value with `value`. Both arms must end in an answer.
fn branch(test: u32, value: u32, then: Program, otherwise: Program) -> Program {
    let skip = u8::try_from(otherwise.len()).expect("the tables are short");
    [vec![instruction(BPF_JMP | test, value, skip)], otherwise, then].concat()
}

fn load(field: u32) -> Program {
    vec![instruction(BPF_LD | BPF_W | BPF_ABS, field, 0)]
}

fn answer(action: u32) -> Program {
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
            apply(&filter(true, Sockets::Any).unwrap()).unwrap();
            let is_refused = |call: libc::c_long, second: libc::c_long| {
                let bad: libc::c_long = -1;
                // SAFETY: with no valid descriptor or pointer, a call that gets through does nothing.
                let result = unsafe { libc::syscall(call, bad, second, bad, bad, bad, bad) };
                result == -1 && io::Error::last_os_error().raw_os_error() == Some(libc::EPERM)
            };
            for call in METADATA_CALLS.iter().chain(OLD_METADATA_CALLS).chain(&[libc::SYS_io_uring_setup]) {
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

    #[test]
    fn on_an_older_kernel_only_connected_pairs_of_sockets_are_left() {
        use std::os::unix::net::{UnixDatagram, UnixStream};
        let confined = || {
            rustix::thread::set_no_new_privs(true).unwrap();
            apply(&filter(false, Sockets::None).unwrap()).unwrap();
            assert!(UnixStream::pair().is_ok());
            assert!(UnixDatagram::pair().is_err() && UnixDatagram::unbound().is_err());
            assert!(std::net::UdpSocket::bind("127.0.0.1:0").is_err());
        };
        std::thread::spawn(confined).join().unwrap();
    }
}
