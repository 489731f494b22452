//! Reading people's text files, and writing myco's own so that a crash leaves the old or the new.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::text;

/// The mode of a file that only its owner can read.
pub const PRIVATE: u32 = 0o600;

/// The system's own limit. Other programs could not open a file by a longer path.
pub const MAX_PATH_BYTES: usize = libc::PATH_MAX as usize - 1;

/// Around the name of every file that is yet to be renamed into its place.
pub const TEMPORARY_PREFIX: &str = ".myco-";
pub const TEMPORARY_SUFFIX: &str = ".tmp";
/// A temporary file that has not been written to for this long was left by a kill.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

/// Whether [`replace`] waits for the disk.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flush {
    /// The new content survives a power cut.
    Now,
    /// Much quicker. The file survives a kill, but a power cut may leave it empty.
    Later,
}

/// The bytes of a regular file of at most `limit` bytes. Pipes and devices are refused unopened.
pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let read = || {
        let metadata = fs::metadata(path)?;
        ensure!(metadata.is_file(), "it is not a regular file");
        ensure!(metadata.len() <= limit, "it is over {}", text::size(limit));
        // The size is checked twice, because the file may grow, and those in /proc claim to be empty.
        let mut bytes = Vec::new();
        File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= limit, "it is over {}", text::size(limit));
        Ok(bytes)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// A text file, decoded and with every line end turned into LF, or `None` if there is no such file.
pub fn read_text(path: &Path, limit: u64) -> Result<Option<String>> {
    let bytes = match read_bytes(path, limit) {
        Err(error) if is_missing(&error) => return Ok(None),
        other => other?,
    };
    let Some(text) = text::decode_strictly(&bytes) else {
        bail!("cannot read {}: it is not UTF-8; save it again in that encoding", path.display());
    };
    Ok(Some(text.replace("\r\n", "\n").replace('\r', "\n")))
}

/// [`read_text`], unless links lead out of `root`: a cloned repository could otherwise send any of the
/// user's files to the provider.
pub fn read_text_within(root: &Path, path: &Path, limit: u64) -> Result<Option<String>> {
    if let (Ok(real), Ok(root)) = (path.canonicalize(), root.canonicalize()) {
        let advice = "links to a file outside the project; copy that file in instead";
        ensure!(real.starts_with(root), "{} {advice}", path.display());
    }
    read_text(path, limit)
}

/// Whether `path` is a short file of nothing but white space.
pub fn is_blank(path: &Path) -> bool {
    read_text(path, 1024).is_ok_and(|text| text.is_some_and(|text| text.trim().is_empty()))
}

pub fn is_missing(error: &anyhow::Error) -> bool {
    let kind = error.downcast_ref::<io::Error>().map(io::Error::kind);
    matches!(kind, Some(ErrorKind::NotFound | ErrorKind::NotADirectory))
}

/// Replaces `path` whole with a synced file that only its owner can read, making missing folders.
pub fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        create_private_dir(parent_of(path))?;
        // Beside the wait for the disk, a look through the folder costs nothing.
        remove_abandoned(parent_of(path), is_temporary);
        replace(path, PRIVATE, Flush::Now, |file| file.write_all(bytes))
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Has `fill` write a temporary file, and renames that to `path`, so that nobody ever sees a part of
/// it. The umask applies to `mode`. A link at `path` is replaced, not followed.
pub fn replace(
    path: &Path,
    mode: u32,
    flush: Flush,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let permissions = Permissions::from_mode(mode);
    let mut temporary = tempfile::Builder::new()
        .prefix(TEMPORARY_PREFIX)
        .suffix(TEMPORARY_SUFFIX)
        .permissions(permissions)
        .tempfile_in(parent_of(path))?;
    fill(temporary.as_file_mut())?;
    if flush == Flush::Now {
        temporary.as_file().sync_data()?;
    }
    temporary.persist(path)?;
    Ok(())
}

pub fn is_temporary(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(TEMPORARY_PREFIX) && name.ends_with(TEMPORARY_SUFFIX)
}

/// Removes those files in `dir` that are `half_made`, and that nobody has written to for a day.
pub fn remove_abandoned(dir: &Path, half_made: impl Fn(&Path) -> bool) {
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        let path = entry.path();
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if half_made(&path) && age().is_some_and(|age| age > ABANDONED_AFTER) {
            let _ = fs::remove_file(path);
        }
    }
}

/// Fails for a path that the system would not take. myco itself, which opens one part at a time, could
/// otherwise make files that little else can read or remove.
pub fn check_length(path: &Path) -> io::Result<()> {
    if path.as_os_str().len() <= MAX_PATH_BYTES {
        return Ok(());
    }
    let problem = format!("the path is over {MAX_PATH_BYTES} bytes long; choose a shorter one");
    Err(io::Error::new(ErrorKind::InvalidFilename, problem))
}

fn parent_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new("."))
}

/// Opens a file that only its owner can read for appending, making it and missing folders.
pub fn append_private(path: &Path) -> io::Result<File> {
    create_private_dir(parent_of(path))?;
    OpenOptions::new().create(true).append(true).mode(PRIVATE).custom_flags(libc::O_NOFOLLOW).open(path)
}

pub fn create_private_dir(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)
}

/// Makes a folder inside a project that git does not list.
pub fn create_ignored_dir(dir: &Path) -> io::Result<()> {
    fs::create_dir_all(dir)?;
    let ignore_file = dir.join(".gitignore");
    // An empty one is what a full disk leaves, and would let git list the folder for ever.
    if ignore_file.symlink_metadata().is_ok_and(|metadata| metadata.len() > 0) {
        return Ok(());
    }
    replace(&ignore_file, 0o666, Flush::Later, |file| file.write_all(b"*\n"))
}

pub fn is_program(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}

/// Relative entries of PATH are passed over, since they would let a project supply the program.
pub fn find_on_path(program: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let dirs = std::env::split_paths(&path).filter(|dir| dir.is_absolute());
    dirs.map(|dir| dir.join(program)).find(|file| is_program(file))
}

/// BLAKE3 in hex.
pub fn digest(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_string()
}
