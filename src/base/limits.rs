//! The limits that the system sets on this process, which myco meets differently from its commands.

use std::sync::OnceLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Each host takes a few descriptors, and the usual 256 or 1,024 would cap a fan-out. macOS allows no more
/// than this, whatever it gives as its hard limit.
const WANTED_DESCRIPTORS: u64 = 10_240;

/// The limit on descriptors that myco was started with, if it has raised that.
static GIVEN_DESCRIPTORS: OnceLock<Rlimit> = OnceLock::new();

/// Call it once, at the start.
pub fn adapt() {
    raise_descriptors();
    survive_file_size_limit();
}

/// Puts back the limit that myco was started with, since programs that use `select` break on high
/// descriptors. It makes one system call and no more, so a child may call it before its exec.
pub fn restore_for_child() {
    if let Some(given) = GIVEN_DESCRIPTORS.get() {
        // Lowering a soft limit is always allowed.
        let _ = setrlimit(Resource::Nofile, *given);
    }
}

fn raise_descriptors() {
    let given = getrlimit(Resource::Nofile);
    let wanted = given.maximum.map_or(WANTED_DESCRIPTORS, |hard| hard.min(WANTED_DESCRIPTORS));
    if given.current.is_some_and(|soft| soft < wanted)
        && setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..given }).is_ok()
    {
        GIVEN_DESCRIPTORS.get_or_init(|| given);
    }
}

/// A write past `ulimit -f` would end myco without a word. With the signal caught, the write fails as on a
/// full disk. It is caught and not ignored, because only an ignored signal is handed down to commands.
fn survive_file_size_limit() {
    // SAFETY: the handler does nothing.
    let _ = unsafe { signal_hook::low_level::register(libc::SIGXFSZ, || ()) };
}
