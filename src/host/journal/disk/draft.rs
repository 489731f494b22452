//! New content, which is written beside its target and then renamed over it.

use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{Mode, OFlags};

use super::{Existing, Missing, check_unchanged, open, open_parent, remove_file};
use crate::base::files::{TEMPORARY_PREFIX, TEMPORARY_SUFFIX};
use crate::base::plain_sh::PlainSh;
use crate::base::{Site, files};

/// New content under a temporary name beside its target. Dropping it removes it.
pub struct Draft {
    site: Site,
    target: PathBuf,
    temporary: PathBuf,
    is_renamed: bool,
}

/// A draft that is being filled.
pub enum DraftFile {
    Open(File),
    Far { sh: Arc<PlainSh>, path: PathBuf, bytes: u64 },
}

impl Draft {
    /// Makes missing folders too. `tag` tells this draft from another process's.
    pub fn create(site: &Site, target: &Path, tag: &str, mode: u32) -> io::Result<(Self, DraftFile)> {
        let temporary = draft_path(target, tag);
        let file = match site.plain_sh() {
            Some(sh) => {
                sh.create(&temporary, mode == files::PRIVATE)?;
                DraftFile::Far { sh: sh.clone(), path: temporary.clone(), bytes: 0 }
            }
            None => {
                open_parent(target, Missing::Make)?;
                DraftFile::Open(open(&temporary, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL, mode)?)
            }
        };
        Ok((Self { site: site.clone(), target: target.into(), temporary, is_renamed: false }, file))
    }

    /// A synced draft that a rename turns into `old` with new content, and with `mode` if one is given.
    /// `None` where a rename would lose a hard link, the owner or an attribute, or the folder takes no
    /// new file.
    pub fn prepare(
        site: &Site,
        target: &Path,
        tag: &str,
        old: Option<&Existing>,
        bytes: &[u8],
        mode: Option<u32>,
    ) -> io::Result<Option<Self>> {
        if old.is_some_and(Existing::has_other_names) {
            return Ok(None);
        }
        // The draft of a private file must not be readable while it is being filled.
        let first_mode = if old.is_some() || mode.is_some() { files::PRIVATE } else { 0o666 };
        let (draft, mut file) = match Self::create(site, target, tag, first_mode) {
            Err(error) if old.is_some() && is_forbidden(&error) => return Ok(None),
            created => created?,
        };
        file.write_all(bytes)?;
        if let Some(old) = old
            && old.copy_attributes_to(&file).is_err()
        {
            return Ok(None);
        }
        if let Some(mode) = mode {
            file.set_mode(mode)?;
        }
        file.sync()?;
        Ok(Some(draft))
    }

    /// Takes the place of `old`, unless something else has changed the target since that was opened.
    pub fn commit(self, old: Option<&Existing>) -> io::Result<()> {
        check_unchanged(&self.site, &self.target, old)?;
        self.rename()
    }

    fn rename(mut self) -> io::Result<()> {
        if let Some(sh) = self.site.plain_sh() {
            sh.rename(&self.temporary, &self.target)?;
        } else {
            let (dir, name) = open_parent(&self.target, Missing::Fail)?;
            rustix::fs::renameat(&dir, self.temporary.file_name().unwrap_or_default(), &dir, name)?;
            // A power cut could still lose the rename. Not every folder can be opened to prevent that.
            if let Ok(folder) = rustix::fs::openat(&dir, ".", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())
            {
                let _ = rustix::fs::fsync(folder);
            }
        }
        self.is_renamed = true;
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if !self.is_renamed {
            let _ = remove_file(&self.site, &self.temporary);
        }
    }
}

impl DraftFile {
    pub fn set_mode(&self, mode: u32) -> io::Result<()> {
        match self {
            Self::Open(file) => file.set_permissions(Permissions::from_mode(mode)),
            Self::Far { sh, path, .. } => sh.set_mode(path, mode),
        }
    }

    /// Makes sure, as far as that can be done, that all which was written is there to stay.
    pub fn sync(&self) -> io::Result<()> {
        match self {
            Self::Open(file) => file.sync_data(),
            Self::Far { sh, path, bytes } => sh.check_size(path, *bytes),
        }
    }
}

impl Write for DraftFile {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        match self {
            Self::Open(file) => file.write(more),
            Self::Far { sh, path, bytes } => {
                sh.append(path, more)?;
                *bytes += more.len() as u64;
                Ok(more.len())
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Replaces `path` by a rename, and says whether that could be done without losing anything.
pub fn replace(
    site: &Site,
    path: &Path,
    tag: &str,
    old: Option<&Existing>,
    bytes: &[u8],
    mode: Option<u32>,
) -> io::Result<bool> {
    let Some(draft) = Draft::prepare(site, path, tag, old, bytes, mode)? else { return Ok(false) };
    match draft.commit(old) {
        Ok(()) => Ok(true),
        // The file is a mount point, as single files given to a container are.
        Err(error) if error.kind() == ErrorKind::ResourceBusy => Ok(false),
        Err(error) => Err(error),
    }
}

/// Puts a symbolic link in the place of whatever file or link is at `path`.
pub fn replace_with_link(site: &Site, path: &Path, tag: &str, link_target: &[u8]) -> io::Result<()> {
    if let Some(sh) = site.plain_sh() {
        return sh.link(path, link_target);
    }
    let draft = Draft {
        site: site.clone(),
        target: path.into(),
        temporary: draft_path(path, tag),
        is_renamed: false,
    };
    let (dir, name) = open_parent(&draft.temporary, Missing::Make)?;
    rustix::fs::symlinkat(link_target, dir, name)?;
    draft.rename()
}

pub fn draft_path(target: &Path, tag: &str) -> PathBuf {
    let name = files::digest(target.as_os_str().as_encoded_bytes());
    target.with_file_name(format!("{TEMPORARY_PREFIX}{tag}-{}{TEMPORARY_SUFFIX}", &name[..12]))
}

fn is_forbidden(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)
}
