//! A pseudo-terminal for a session, so that programs prompt, flush each line and heed Ctrl-C.

use std::ffi::{CStr, OsStr};
use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Mutex;

use rustix::termios::{self, LocalModes, OptionalActions, OutputModes, SpecialCodeIndex, Winsize};

use crate::base::lock;

/// Gives `command` a terminal of its own, and returns our end of it, which never blocks.
pub fn attach(command: &mut Command) -> io::Result<File> {
    let ours = open(OsStr::new("/dev/ptmx"))?;
    let theirs = open_other_end(&ours)?;
    let mut modes = termios::tcgetattr(&theirs)?;
    // No echo of what the model wrote, and no line editing, which would cut lines at 4096 bytes.
    modes.local_modes -= LocalModes::ECHO | LocalModes::ICANON;
    modes.output_modes -= OutputModes::OPOST;
    modes.special_codes[SpecialCodeIndex::VMIN] = 1;
    modes.special_codes[SpecialCodeIndex::VTIME] = 0;
    termios::tcsetattr(&theirs, OptionalActions::Now, &modes)?;
    termios::tcsetwinsize(&theirs, Winsize { ws_row: 50, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 })?;
    rustix::io::ioctl_fionbio(&ours, true)?;
    command.stdin(theirs.try_clone()?).stdout(theirs.try_clone()?).stderr(theirs);
    let take_control = || {
        rustix::process::setsid()?;
        Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
    };
    // SAFETY: both are plain system calls.
    unsafe { command.pre_exec(take_control) };
    Ok(ours)
}

fn open(device: &OsStr) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).custom_flags(libc::O_NOCTTY).open(device)
}

/// `openpty` would hand out descriptors that another thread's child could inherit.
fn open_other_end(ours: &File) -> io::Result<File> {
    static NAME_BUFFER: Mutex<()> = Mutex::new(());
    let (_alone, descriptor) = (lock(&NAME_BUFFER), ours.as_raw_fd());
    // SAFETY: the descriptor is open, and the lock guards the static buffer that ptsname returns.
    unsafe {
        let is_ready = libc::grantpt(descriptor) == 0 && libc::unlockpt(descriptor) == 0;
        let name = if is_ready { libc::ptsname(descriptor) } else { std::ptr::null_mut() };
        if name.is_null() {
            return Err(io::Error::last_os_error());
        }
        open(OsStr::from_bytes(CStr::from_ptr(name).to_bytes()))
    }
}
