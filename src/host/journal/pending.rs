//! The drafts that are being written among the user's files, so that those which a kill leaves are found again.
//!
//! Each write lists its drafts in a file under `~/.myco/drafts`, and holds that file's lock until they are
//! renamed or removed. A list whose lock is free belongs to a process that has died.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::disk;
use crate::base::{Site, files, short_id, this_machine};
use crate::host::retention::{self, Limits};

const VERSION: u32 = 1;
/// For the lists that no later write takes up, such as those of a container that is gone.
const KEPT: Limits = Limits { items: 1000, bytes: u64::MAX, age: Duration::from_secs(30 * 24 * 3600) };

/// Keep it for as long as the drafts exist. It holds nothing if the list could not be written, which is no
/// reason to refuse the write itself.
pub(super) struct PendingDrafts(Option<(PathBuf, File)>);

#[derive(Serialize, Deserialize)]
struct List {
    version: u32,
    /// Machines that share a home may share neither their locks nor their files.
    machine: String,
    drafts: Vec<PathBuf>,
}

impl PendingDrafts {
    /// Notes the drafts that `targets` are about to get, having first removed those of dead processes.
    pub fn note<'a>(site: &Site, tag: &str, targets: impl IntoIterator<Item = &'a Path>) -> Self {
        clear_abandoned(site);
        let drafts = targets.into_iter().map(|target| disk::draft_path(target, tag)).collect();
        let path = lists_dir(site).join(format!("{}.json", short_id()));
        match write_locked(&path, &List { version: VERSION, machine: this_machine(), drafts }) {
            Ok(file) => Self(Some((path, file))),
            Err(_) => {
                let _ = fs::remove_file(&path);
                Self(None)
            }
        }
    }
}

impl Drop for PendingDrafts {
    fn drop(&mut self) {
        if let Some((path, _locked)) = &self.0 {
            let _ = fs::remove_file(path);
        }
    }
}

/// Removes the drafts of processes that have died.
pub(super) fn clear_abandoned(site: &Site) {
    let lists = retention::list(&lists_dir(site));
    for path in &lists {
        clear_if_abandoned(site, path);
    }
    retention::prune(lists, &KEPT);
}

fn lists_dir(site: &Site) -> PathBuf {
    site.state_dir().join("drafts")
}

fn write_locked(path: &Path, list: &List) -> Result<File> {
    let mut file = files::append_private(path)?;
    file.try_lock()?;
    file.write_all(&serde_json::to_vec(list)?)?;
    Ok(file)
}

fn clear_if_abandoned(site: &Site, path: &Path) {
    // NFS grants the lock only on a file that is open for writing.
    let Ok(file) = File::options().append(true).open(path) else { return };
    if file.try_lock().is_err() {
        return;
    }
    // A list that cannot be read is still being begun, or is a newer myco's. Its age will see to it.
    let Ok(Some(list)) = retention::read_record::<List>(path, VERSION) else { return };
    if list.machine != this_machine() {
        return;
    }
    let mut are_all_gone = true;
    for draft in list.drafts.iter().filter(|draft| files::is_temporary(draft)) {
        if let Err(error) = disk::remove_file(site, draft) {
            are_all_gone &= matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
        }
    }
    if are_all_gone {
        let _ = fs::remove_file(path);
    }
}
