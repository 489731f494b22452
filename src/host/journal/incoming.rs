//! A file that arrives in pieces, as a copy does, and takes its place only once it is whole.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::disk::{self, Draft, Existing, MAX_FILE_BYTES};
use super::store::{Entry, Intent};
use super::writer::{Writer, not_undoable};
use crate::base::{Site, short_id, text};
use crate::call::Call;
use crate::host::sandbox;

/// Dropping it uncommitted leaves no trace.
pub struct Incoming {
    site: Site,
    call: Call,
    path: PathBuf,
    file: File,
    hasher: blake3::Hasher,
    bytes: u64,
    draft: Draft,
    /// After `draft`, which must be dropped first.
    made_dirs: MadeDirs,
}

struct MadeDirs(Vec<PathBuf>);

impl Incoming {
    pub fn open(site: &Site, path: &str, call: &Call) -> Result<Self> {
        let real = sandbox::check_write(Path::new(path), call.permit.confinement, site)?;
        let made_dirs = MadeDirs(disk::missing_dirs(&real));
        let create = || -> Result<_> {
            replaceable(&real)?;
            Ok(Draft::create(&real, &short_id(), 0o600)?)
        };
        let (draft, file) = create().with_context(|| format!("cannot write {path}"))?;
        let (site, call, hasher) = (site.clone(), call.clone(), blake3::Hasher::new());
        Ok(Self { site, call, path: real, file, hasher, bytes: 0, draft, made_dirs })
    }

    /// Of what was written so far.
    pub fn hash(&self) -> String {
        self.hasher.finalize().to_string()
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Puts the file in place. The note, if any, says what of that cannot be undone.
    pub fn commit(self, mode: u32) -> Result<Option<String>> {
        let failure = format!("cannot write {}", self.site.show(&self.path));
        self.put_in_place(mode).context(failure)
    }

    fn put_in_place(self, mode: u32) -> Result<Option<String>> {
        self.file.sync_data()?;
        let writer = Writer::new(&self.site, &self.call);
        let old = replaceable(&self.path)?;
        let is_lossy =
            old.as_ref().is_some_and(|old| old.bequeath(&self.file).is_err() || old.has_other_names());
        self.file.set_permissions(Permissions::from_mode(mode & 0o777))?;
        let (after_hash, made_dirs) = (self.hash(), self.made_dirs.0.clone());
        let intent = Intent { path: &self.path, old: old.as_ref(), after_hash, sets_mode: true, made_dirs };
        let entry = writer.record(None, [intent]);
        self.draft.commit().inspect_err(|_| entry.iter().for_each(Entry::discard))?;
        let too_large = || anyhow::anyhow!("the file it replaced was over {}", text::size(MAX_FILE_BYTES));
        let is_too_large = old.is_some_and(|old| old.size() > MAX_FILE_BYTES);
        let loss = "The file it replaced had an owner, attributes or hard links that could not be kept.";
        let notes = entry.err().or_else(|| is_too_large.then(too_large)).map(not_undoable);
        Ok(notes.into_iter().chain(is_lossy.then(|| loss.into())).reduce(|one, other| one + " " + &other))
    }
}

impl Write for Incoming {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes)?;
        self.hasher.update(&bytes[..count]);
        self.bytes += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Folders that hold the committed file are not empty, and so stay.
impl Drop for MadeDirs {
    fn drop(&mut self) {
        disk::remove_dirs(&self.0);
    }
}

fn replaceable(path: &Path) -> Result<Option<Existing>> {
    let old = Existing::at(path)?;
    old.iter().try_for_each(|old| old.check_writable(path))?;
    Ok(old)
}
