//! What has changed in a working tree since its snapshot.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::snapshot::{FILES_FOR_A_THREAD, KnownFile, Snapshot, Source, Stamp};
use crate::base::{Site, spread, text};
use crate::host::journal::change::{Content, MAX_KEPT_BYTES, NewChange, UNKNOWN_HASH};
use crate::host::journal::disk::Occupant;
use crate::host::repository::git::{self, Git};

/// What one turn's commands may touch in one tree and still be recorded.
const MAX_FILES: usize = 5000;
const MAX_BYTES: u64 = 128 << 20;

/// A file whose stamp differs, though its content may not.
struct Touched<'a> {
    name: &'a [u8],
    then: Option<&'a KnownFile>,
    now: Option<Stamp>,
}

pub fn changes_since(snapshot: &Snapshot, git: &Git) -> Result<Vec<NewChange>> {
    // git looks for new files while the known ones are being stamped.
    let listing = git.start(&["ls-files", "-z", "--cached", "--others", "--exclude-standard"])?;
    let mut touched = touched_known_files(snapshot);
    let listing = listing.finish()?;
    let is_new = |name: &&[u8]| !snapshot.files.contains_key(*name) && !snapshot.leaves_out(name);
    for name in git::items(&listing).filter(is_new).collect::<BTreeSet<_>>() {
        if let Some(now) = Stamp::of(&snapshot.path_of(name)) {
            touched.push(Touched { name, then: None, now: Some(now) });
        }
    }
    check_limits(&touched)?;

    let ids: Vec<&str> = touched.iter().filter_map(Touched::blob_to_fetch).collect();
    let mut blobs = git.blobs(&ids)?.into_iter();
    let mut changes = Vec::new();
    for file in &touched {
        let blob = if file.blob_to_fetch().is_some() { blobs.next().flatten() } else { None };
        changes.extend(file.change(blob, snapshot, git));
    }
    Ok(changes)
}

fn touched_known_files(snapshot: &Snapshot) -> Vec<Touched<'_>> {
    let known: Vec<_> = snapshot.files.iter().collect();
    let stamps = spread(&known, FILES_FOR_A_THREAD, |(name, _)| Stamp::of(&snapshot.path_of(name)));
    let mut touched = Vec::new();
    for ((name, file), now) in known.into_iter().zip(stamps) {
        let can_compare = !matches!(file.source, Source::Lost) && file.stamp.size <= MAX_KEPT_BYTES;
        if now != Some(file.stamp) || (can_compare && file.stamp.is_too_close_to(snapshot.taken)) {
            touched.push(Touched { name, then: Some(file), now });
        }
    }
    touched
}

fn check_limits(touched: &[Touched]) -> Result<()> {
    ensure!(touched.len() <= MAX_FILES, "its commands changed over {MAX_FILES} files");
    let kept_size =
        |stamp: Option<Stamp>| stamp.map(|stamp| stamp.size).filter(|size| *size <= MAX_KEPT_BYTES);
    let old_bytes: u64 = touched.iter().filter_map(|file| kept_size(file.then.map(|then| then.stamp))).sum();
    let new_bytes: u64 = touched.iter().filter_map(|file| kept_size(file.now)).sum();
    ensure!(
        old_bytes.max(new_bytes) <= MAX_BYTES,
        "its commands changed over {} of files",
        text::size(MAX_BYTES)
    );
    Ok(())
}

impl Touched<'_> {
    fn blob_to_fetch(&self) -> Option<&str> {
        match self.then? {
            KnownFile { source: Source::Blob(id), stamp } if stamp.size <= MAX_KEPT_BYTES => Some(id),
            _ => None,
        }
    }

    /// `None` if the file turns out to be as it was.
    fn change(&self, blob: Option<Vec<u8>>, snapshot: &Snapshot, git: &Git) -> Option<NewChange> {
        let path = snapshot.path_of(self.name);
        let old = self.then.map(|then| Content {
            bytes: self.old_bytes(then, blob, snapshot, git),
            mode: then.stamp.mode,
            is_link: then.stamp.is_link,
        });
        let mut after_hash = self.now.map(|now| hash_of(git.site, &path, now));
        if let (Some(old), Some(now)) = (&old, self.now)
            && old.hash() == after_hash
            && old.mode == now.mode
        {
            return None;
        }
        // A record holds paths as text. Undo can at least say that it left such a file alone.
        if path.to_str().is_none() {
            after_hash = Some(UNKNOWN_HASH.into());
        }
        Some(NewChange {
            made_dirs: if old.is_none() { dirs_made_for(&path, snapshot) } else { Vec::new() },
            path: path.to_string_lossy().into_owned().into(),
            old,
            after_hash,
            after_mode: self.now.map(|now| now.mode),
        })
    }

    fn old_bytes(
        &self,
        then: &KnownFile,
        blob: Option<Vec<u8>>,
        snapshot: &Snapshot,
        git: &Git,
    ) -> Option<Vec<u8>> {
        let has_its_size = |bytes: &Vec<u8>| bytes.len() as u64 == then.stamp.size;
        match &then.source {
            Source::Copy { offset, length } => snapshot.read_copy(*offset, *length),
            // git stores some files in another form than the tree has: without their CRs, or as pointers.
            Source::Blob(id) => match blob? {
                stored if has_its_size(&stored) => Some(stored),
                _ => git.checked_out(id, self.name).ok().filter(has_its_size),
            },
            Source::Lost => None,
        }
    }
}

fn hash_of(site: &Site, path: &Path, stamp: Stamp) -> String {
    if stamp.size > MAX_KEPT_BYTES {
        return UNKNOWN_HASH.into();
    }
    let hash = Occupant::at(site, path).ok().and_then(|occupant| occupant.hash().ok()?);
    hash.unwrap_or_else(|| UNKNOWN_HASH.into())
}

/// git knows nothing of empty folders, so these go by their age. Where the file system does not keep
/// that, undo leaves them.
fn dirs_made_for(path: &Path, snapshot: &Snapshot) -> Vec<PathBuf> {
    let is_new = |dir: &&Path| {
        let born = dir.symlink_metadata().and_then(|metadata| metadata.created());
        *dir != snapshot.root && dir.to_str().is_some() && born.is_ok_and(|born| born >= snapshot.taken)
    };
    path.ancestors().skip(1).take_while(is_new).map(PathBuf::from).collect()
}
