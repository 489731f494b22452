//! A file that arrives in pieces, as a copy does, and takes its place only once it is whole.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::change::{Content, MAX_KEPT_BYTES, NewChange};
use super::disk::{self, Draft, DraftFile, Existing};
use super::pending::PendingDrafts;
use super::store::Cause;
use super::writer::Writer;
use crate::base::{Site, files, short_id, text};
use crate::call::Call;
use crate::host::sandbox;

/// Dropping it uncommitted leaves no trace. What a kill leaves goes with the next write on this host.
pub struct Incoming {
    site: Site,
    call: Call,
    path: PathBuf,
    file: DraftFile,
    hasher: blake3::Hasher,
    bytes: u64,
    draft: Draft,
    /// After `draft`, which must be dropped first.
    made_dirs: MadeDirs,
    _pending: PendingDrafts,
}

/// What became of a file that arrived.
pub struct Placed {
    pub mode: u32,
    /// What was lost, or cannot be undone.
    pub note: Option<String>,
}

struct MadeDirs {
    site: Site,
    dirs: Vec<PathBuf>,
}

impl Incoming {
    pub fn open(site: &Site, path: &str, call: &Call) -> Result<Self> {
        let real = sandbox::check_write(Path::new(path), call.permit.confinement, site)?;
        let tag = short_id();
        let pending = PendingDrafts::note(site, &tag, [real.as_path()]);
        let made_dirs = MadeDirs { site: site.clone(), dirs: disk::missing_dirs(site, &real) };
        let create = || -> Result<_> {
            replaceable(site, &real)?;
            Ok(Draft::create(site, &real, &tag, files::PRIVATE)?)
        };
        let (draft, file) = create().with_context(|| format!("cannot write {path}"))?;
        Ok(Self {
            site: site.clone(),
            call: call.clone(),
            path: real,
            file,
            hasher: blake3::Hasher::new(),
            bytes: 0,
            draft,
            made_dirs,
            _pending: pending,
        })
    }

    /// Of what was written so far.
    pub fn hash(&self) -> String {
        self.hasher.finalize().to_string()
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The mode of a copy, given that of its source and of the file it replaces, if any. It is never
    /// wider than the old file's, and it keeps out the group and others if the source does.
    pub fn mode_for(source: u32, replaced: Option<u32>) -> u32 {
        let Some(replaced) = replaced else { return source & 0o777 };
        let mut mode = replaced & 0o777;
        for class in [0o070, 0o007] {
            if source & class == 0 {
                mode &= !class;
            }
        }
        mode
    }

    /// `mode_of` is given the mode of the file that is replaced, if there is one.
    pub fn commit(self, mode_of: impl FnOnce(Option<u32>) -> u32) -> Result<Placed> {
        let failure = format!("cannot write {}", self.site.show(&self.path));
        self.put_in_place(mode_of).context(failure)
    }

    fn put_in_place(self, mode_of: impl FnOnce(Option<u32>) -> u32) -> Result<Placed> {
        self.file.sync()?;
        let writer = Writer::new(&self.site, &self.call);
        let old = replaceable(&self.site, &self.path)?;
        let mut notes = Vec::new();
        if let Some(old) = &old
            && (old.copy_attributes_to(&self.file).is_err() || old.has_other_names())
        {
            let loss = "The file it replaced had an owner, attributes or hard links that could not be kept.";
            notes.push(loss.to_owned());
        }
        let mode = mode_of(old.as_ref().map(Existing::mode));
        self.file.set_mode(mode)?;

        let change = NewChange {
            path: self.path.clone(),
            old: old.as_ref().map(Content::of_file).transpose()?,
            after_hash: Some(self.hash()),
            after_mode: Some(mode),
            made_dirs: self.made_dirs.dirs.clone(),
        };
        match writer.record(Cause::Write, None, [Ok(change)]) {
            Ok(entry) => self.draft.commit(old.as_ref()).inspect_err(|_| entry.discard())?,
            // Nobody has seen the old file, so it must not be lost.
            Err(error) if old.is_some() => {
                return Err(error.context("the file that is there could not be kept for undo, so it stays"));
            }
            Err(error) => {
                self.draft.commit(None)?;
                notes.push(writer.note_gap(&error));
            }
        }
        let note = if notes.is_empty() { None } else { Some(notes.join(" ")) };
        Ok(Placed { mode, note })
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
        disk::remove_dirs(&self.site, &self.dirs);
    }
}

/// The file at `path`, if there is one and a copy may replace it.
fn replaceable(site: &Site, path: &Path) -> Result<Option<Existing>> {
    let Some(old) = Existing::on(site, path)? else { return Ok(None) };
    old.check_writable(path)?;
    ensure!(
        old.size() <= MAX_KEPT_BYTES,
        "the file that is there has {}, and undo keeps none over {}. Copy to another name, or, if the old \
         file is meant to go, move or delete it first",
        text::size(old.size()),
        text::size(MAX_KEPT_BYTES)
    );
    Ok(Some(old))
}
