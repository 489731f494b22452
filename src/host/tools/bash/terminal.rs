//! A pseudo-terminal for a session, so that programs prompt, flush each line and heed Ctrl-C.

use std::fs::File;
use std::io;

use rustix::fs::{Mode, OFlags};
use rustix::path::Arg;
use rustix::termios::{self, LocalModes, OptionalActions, OutputModes, SpecialCodeIndex, Winsize};

/// A new terminal: our end of it, which never blocks, and the program's.
pub fn open_pair() -> io::Result<(File, File)> {
    let ours = open("/dev/ptmx")?;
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
    Ok((ours, theirs))
}

/// Both ends are opened here and not by `openpty`, whose descriptors another thread's child could inherit.
fn open(device: impl Arg) -> io::Result<File> {
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    Ok(rustix::fs::open(device, flags, Mode::empty())?.into())
}

fn open_other_end(ours: &File) -> io::Result<File> {
    rustix::pty::grantpt(ours)?;
    rustix::pty::unlockpt(ours)?;
    open(rustix::pty::ptsname(ours, Vec::new())?)
}
