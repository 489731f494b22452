//! Reading and writing a child's descriptors without ever blocking on them.

use std::io::{self, PipeReader};
use std::os::fd::AsFd;

use rustix::io::Errno;

use crate::base::{Cancel, Hook};

pub const CHUNK_BYTES: usize = 64 << 10;

/// What is there to read: nothing for now, or `None` once the other end is closed.
pub fn read(source: impl AsFd, buffer: &mut [u8]) -> Option<&[u8]> {
    match rustix::io::read(source, &mut *buffer) {
        Err(Errno::AGAIN | Errno::INTR) => Some(&[]),
        Ok(0) | Err(_) => None,
        Ok(count) => Some(&buffer[..count]),
    }
}

/// Writes what fits and leaves the rest in `pending`, which is dropped if nobody can read it any more.
pub fn write(sink: impl AsFd, pending: &mut &[u8]) {
    match rustix::io::write(sink, pending) {
        Ok(count) => *pending = &pending[count..],
        Err(Errno::AGAIN | Errno::INTR) => {}
        Err(_) => *pending = &[],
    }
}

/// A descriptor that becomes readable when `cancel` is cancelled, for as long as the hook is kept.
pub fn cancel_signal(cancel: &Cancel) -> io::Result<(PipeReader, Hook)> {
    let (reader, writer) = io::pipe()?;
    Ok((reader, cancel.on_cancel(move || drop(writer))))
}
