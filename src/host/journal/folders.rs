//! Journalled making of folders and links, which a folder's copy needs besides its files.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::change::{Content, NewChange};
use super::disk::{self, Draft, Occupant};
use super::pending::PendingDrafts;
use super::store::Cause;
use super::writer::Writer;
use crate::base::files;

impl Writer<'_> {
    /// Makes each folder with its mode. They have passed `sandbox::check_write`, and the outer come first.
    /// Undo removes those that are empty by then.
    pub fn make_folders(&self, folders: &[(PathBuf, u32)]) -> Result<()> {
        let Some((first, _)) = folders.first() else { return Ok(()) };
        let mut made_dirs = disk::missing_dirs(self.site, first);
        made_dirs.extend(folders.iter().map(|(path, _)| path.clone()));
        let change =
            NewChange { path: first.clone(), old: None, after_hash: None, after_mode: None, made_dirs };
        let entry = self.record(Cause::Write, None, [Ok(change)]).context("the journal cannot be written")?;
        let drafts: Vec<PathBuf> = folders.iter().map(|(path, _)| path.join("draft")).collect();
        let _pending = PendingDrafts::note(self.site, entry.tag(), drafts.iter().map(PathBuf::as_path));
        for ((path, mode), draft) in folders.iter().zip(&drafts) {
            self.call.cancel.check()?;
            let make = || {
                // A draft makes the folders on its way without following a link, and is gone at once.
                Draft::create(self.site, draft, entry.tag(), files::PRIVATE)?;
                disk::set_mode(self.site, path, *mode)
            };
            make().with_context(|| format!("cannot make {}", self.site.show(path)))?;
        }
        Ok(())
    }

    /// Makes each path a link to its target. Nothing but another link is there now.
    pub fn write_links(&self, links: &[(PathBuf, &str)]) -> Result<()> {
        if links.is_empty() {
            return Ok(());
        }
        let changes = links.iter().map(|(path, target)| {
            Ok(NewChange {
                path: path.clone(),
                old: Content::of(&Occupant::at(self.site, path)?)?,
                after_hash: Some(disk::content_hash(target.as_bytes(), true)),
                after_mode: None,
                made_dirs: Vec::new(),
            })
        });
        let entry = self.record(Cause::Write, None, changes).context("the journal cannot be written")?;
        let _pending =
            PendingDrafts::note(self.site, entry.tag(), links.iter().map(|(path, _)| path.as_path()));
        for (path, target) in links {
            disk::replace_with_link(self.site, path, entry.tag(), target.as_bytes())
                .with_context(|| format!("cannot make the link {}", self.site.show(path)))?;
        }
        Ok(())
    }
}
