//! A project's memory in `.myrios/memory`: conventions, mistakes, and the state of each workstream.
//! Each memory is a file. INDEX.md is written from them for people and other programs, and never read.

mod entry;
mod recall;

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

pub use self::entry::{MemoryKind, NewMemory, ProjectMemory};
pub use self::recall::recall;
use super::Contents;
use super::folder::{self, Links};
use super::project_files::{lock_project, main_worktree, real_path_within};
use crate::base::{Site, files, text};
use crate::call::Call;
use crate::config::{self, Config};
use crate::host::journal::{Existing, FileChange, Replacement, Writer};
use crate::host::sandbox;

const FOLDER: &str = ".myrios/memory";
const INDEX_FILE: &str = "INDEX.md";
const MAX_MEMORIES: usize = 2000;

pub struct ProjectStore<'a> {
    site: &'a Site,
    settings: &'a config::Memory,
    /// The project's root. In a linked worktree, the repository's main checkout comes before it.
    roots: Vec<PathBuf>,
}

impl<'a> ProjectStore<'a> {
    pub fn new(config: &'a Config) -> Self {
        let own_root = config.site.project_root();
        let mut roots = Vec::from_iter(main_worktree(own_root));
        roots.push(own_root.to_owned());
        Self { site: &config.site, settings: &config.settings.memory, roots }
    }

    /// The folder that all worktrees of the repository read.
    pub fn main_dir(&self) -> Result<PathBuf> {
        store_dir(&self.roots[0])
    }

    /// States first, then the rest, each newest first.
    pub fn contents(&self) -> Result<Contents<ProjectMemory>> {
        let mut files = Vec::new();
        for root in &self.roots {
            for entry in folder::list(&store_dir(root)?)? {
                if !entry.file_name().eq_ignore_ascii_case(INDEX_FILE) {
                    files.extend(folder::files_at(&entry, Links::Refuse));
                }
            }
        }
        let excess = files.len().saturating_sub(MAX_MEMORIES);
        files.truncate(MAX_MEMORIES);
        let mut contents: Contents<_> = files.into_iter().map(|file| ProjectMemory::read(&file?)).collect();
        if excess > 0 {
            contents.problems.insert(0, format!("{excess} past the limit of {MAX_MEMORIES}; forget some"));
        }
        sort(&mut contents.memories);
        // A memory that git tracks is in each checkout, but is still one memory.
        contents.memories.dedup_by(|copy, first| first.absorb_if_copy(copy));
        Ok(contents)
    }

    /// Says what it did.
    pub fn save(&self, input: &NewMemory, call: &Call) -> Result<String> {
        let dir = self.dir_to_save_in(call)?;
        let new = ProjectMemory::new(input, &dir)?;
        let _lock = lock_project(&self.roots[0], &call.cancel)?;
        let mut kept = self.contents()?.memories;
        let mut replaced = Vec::new();
        if let Some(name) = &input.replaces {
            replaced.push(kept.remove(position_of(&kept, name)?));
        }
        replaced.extend(kept.extract_if(.., |old| new.supersedes(old)));
        ensure!(kept.len() < MAX_MEMORIES, "project memory holds {MAX_MEMORIES} entries; forget some first");

        let mut lines = vec![format!("Saved {}", new.heading())];
        lines.extend(replaced.iter().map(|old| format!("It replaces {}", old.heading())));
        if let Some(similar) = new.most_similar(&kept).filter(|_| !input.distinct) {
            if input.replaces.is_none() {
                bail!(
                    "Not saved: this is close to {}\n{}\n\nIf yours corrects, extends or reverses it, save again \
                     with replaces: \"{}\". If both hold, save again with distinct: true.",
                    similar.heading(),
                    similar.body,
                    similar.id
                );
            }
            lines.push(format!("Forget this one if the two disagree: {}", similar.heading()));
        }
        let words = new.body.split_whitespace().count();
        if words > self.settings.body_max_words {
            let limit = self.settings.body_max_words;
            lines.push(format!("Warning: the body has {words} words; keep entries within {limit}."));
        }

        self.create_dir(&dir).with_context(|| format!("cannot make {}", dir.display()))?;
        let new_file = (new.paths[0].clone(), new.render());
        kept.push(new);
        sort(&mut kept);
        self.commit(&dir, Some(new_file), &replaced, &kept, call)?;
        Ok(lines.join("\n"))
    }

    pub fn get(&self, name: &str) -> Result<ProjectMemory> {
        let mut memories = self.contents()?.memories;
        Ok(memories.remove(position_of(&memories, name)?))
    }

    pub fn forget(&self, name: &str, call: &Call) -> Result<ProjectMemory> {
        let dir = self.dir_to_save_in(call)?;
        let _lock = lock_project(&self.roots[0], &call.cancel)?;
        let mut kept = self.contents()?.memories;
        let forgotten = kept.remove(position_of(&kept, name)?);
        self.create_dir(&dir).with_context(|| format!("cannot make {}", dir.display()))?;
        self.commit(&dir, None, std::slice::from_ref(&forgotten), &kept, call)?;
        Ok(forgotten)
    }

    /// The text of INDEX.md: a line for each memory, and a last one for those that do not fit.
    pub fn index(&self, memories: &[ProjectMemory]) -> String {
        let limit = self.settings.max_index_lines;
        let mut lines: Vec<_> = memories.iter().take(limit).map(ProjectMemory::heading).collect();
        if memories.len() > limit
            && let Some(last) = lines.last_mut()
        {
            *last = format!("{} more, which memory_recall finds", memories.len() - limit + 1);
        }
        lines.iter().map(|line| format!("- {line}\n")).collect()
    }

    /// The main checkout's folder, so that a memory outlives the worktree that it was saved from. A
    /// worktree's own is used where git tracks the memories, or access does not reach the other.
    fn dir_to_save_in(&self, call: &Call) -> Result<PathBuf> {
        let writable =
            |root: &Path| sandbox::check_write(&store_dir(root)?, call.permit.confinement, self.site);
        if !self.settings.git_track
            && let Ok(dir) = writable(&self.roots[0])
        {
            return Ok(dir);
        }
        writable(self.site.project_root())
    }

    fn create_dir(&self, dir: &Path) -> std::io::Result<()> {
        if !self.settings.git_track {
            return files::create_ignored_dir(dir);
        }
        fs::create_dir_all(dir)?;
        let ignore_file = dir.join(".gitignore");
        let was_written_by_myco =
            files::read_text(&ignore_file, 16).is_ok_and(|text| text.as_deref() == Some("*\n"));
        if was_written_by_myco { fs::remove_file(ignore_file) } else { Ok(()) }
    }

    /// Adds a file, deletes those of `removed`, and writes the index of `remaining`. It is one write of
    /// the journal, so `/undo` brings back what was removed.
    fn commit(
        &self,
        dir: &Path,
        new_file: Option<(PathBuf, String)>,
        removed: &[ProjectMemory],
        remaining: &[ProjectMemory],
        call: &Call,
    ) -> Result<()> {
        let index_path = dir.join(INDEX_FILE);
        if index_path.is_symlink() {
            fs::remove_file(&index_path)
                .with_context(|| format!("cannot replace {}", index_path.display()))?;
        }
        let writer = Writer::new(self.site, call);
        let existing =
            |path: &Path| Existing::at(path).with_context(|| format!("cannot write {}", path.display()));
        let mut changes = Vec::new();
        for (path, text) in new_file.into_iter().chain([(index_path, self.index(remaining))]) {
            let file = Replacement { old: existing(&path)?, path, bytes: text.into_bytes() };
            changes.push(FileChange::Write { file, mode: None });
        }
        // The removals come last, so that a kill leaves both the old memory and the new, never neither.
        for path in removed.iter().flat_map(|memory| &memory.paths) {
            let path = sandbox::check_write(path, call.permit.confinement, self.site)?;
            if let Some(old) = existing(&path)? {
                changes.push(FileChange::Remove { path, old });
            }
        }
        writer.write_all(None, &changes)?;
        Ok(())
    }
}

fn store_dir(root: &Path) -> Result<PathBuf> {
    real_path_within(root, &root.join(FOLDER))
}

fn sort(memories: &mut [ProjectMemory]) {
    memories
        .sort_by_key(|memory| (memory.kind != MemoryKind::State, Reverse(memory.date), memory.id.clone()));
}

/// Where the one memory is that has `name` as its id, or failing that as its title.
fn position_of(memories: &[ProjectMemory], name: &str) -> Result<usize> {
    let name = name.trim();
    let positions_where = |fits: &dyn Fn(&ProjectMemory) -> bool| -> Vec<usize> {
        (0..memories.len()).filter(|&position| fits(&memories[position])).collect()
    };
    let mut found = positions_where(&|memory| memory.paths.iter().any(|path| folder::is_named(path, name)));
    if found.is_empty() {
        found = positions_where(&|memory| memory.title.to_lowercase() == name.to_lowercase());
    }
    match found[..] {
        [] => {
            bail!("no project memory has the id `{}`; memory_recall gives the ids", text::one_line(name, 60))
        }
        [position] => Ok(position),
        _ => {
            Err(folder::ambiguous(name, found.iter().map(|&position| memories[position].paths[0].as_path())))
        }
    }
}
