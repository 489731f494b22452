//! A worker's private copy of the project, in which it may edit, build and test.
//!
//! The copy is a repository of its own that borrows the user's objects. Unlike one made by `git worktree
//! add`, it leaves no trace in the user's repository, and the worker can use git in it without being
//! able to write there.

mod files;
mod scratch;
mod tool;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use self::files::{FileState, copy_project, list_files};
use self::scratch::ScratchDir;
use self::tool::InWorktree;
use crate::base::Site;
use crate::call::{Call, Permit};
use crate::config::Config;
use crate::host::repository::Repository;
use crate::host::wave::SubmittedFile;
use crate::host::{HostWorker, journal};
use crate::session::Submission;
use crate::tool::{FileStamp, Tool};

/// These are set where myco runs in a git hook, and would send the worker's git to the user's repository.
const GIT_LOCATIONS: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

pub struct Worktree {
    /// The worker's id, under which its edits are journalled, apart from the user's session.
    id: Arc<str>,
    /// Its working directory is the root, since builds write there whichever folder they start in.
    site: Site,
    host: HostWorker,
    root: PathBuf,
    project_root: PathBuf,
    /// The user's working directory, relative to either root.
    subfolder: PathBuf,
    /// Each file as it was copied, by its path from the root.
    originals: BTreeMap<PathBuf, FileState>,
    /// It comes last, so that it is removed after the tools have closed what they had open.
    _scratch: ScratchDir,
}

/// How a worktree differs from the files that it began with.
#[derive(Default)]
pub struct Changes {
    pub files: Vec<SubmittedFile>,
    /// The project's versions of those files, which the worker had whole.
    pub originals: Vec<FileStamp>,
    /// The paths whose change a wave cannot carry, each with the reason.
    pub unfit: Vec<(String, String)>,
}

impl Worktree {
    pub fn create(config: &Config, id: &str, call: &Call) -> Result<Self> {
        let project = Repository::open(&config.site, call)
            .context("a worktree needs a git repository; leave `worktree` out")?;
        let project_root = project.root.canonicalize()?;
        let subfolder = config.site.cwd.strip_prefix(project.root)?.to_owned();
        let scratch =
            ScratchDir::create(&config.site, id, project_root.file_name().unwrap_or("project".as_ref()))?;
        let root = scratch.root().to_owned();
        fs::create_dir_all(root.join(&subfolder))?;
        let originals = copy_project(&project, &root, &call.cancel)?;

        let mut site = config.site.at(&root);
        for name in GIT_LOCATIONS {
            site.env.remove(name);
        }
        link_repository(&project, &site, &root, call)?;
        let host = HostWorker::new(&site, config.settings.lsp.clone());
        Ok(Self { id: id.into(), site, host, root, project_root, subfolder, originals, _scratch: scratch })
    }

    pub fn site(&self) -> &Site {
        &self.site
    }

    pub fn introduction(&self) -> String {
        let mut text = format!(
            "You have a worktree of your own, {}: a copy of the project as it is now, without the files that git \
             ignores. Unlike other workers you edit there with the editor, and build and test with bash. You can \
             write nowhere else. When the tests pass, remove any stray files and call wave_submit without \
             `files`. The worktree is deleted when you end, with all that you did not hand in.",
            self.root.display()
        );
        if !self.subfolder.as_os_str().is_empty() {
            let subfolder = self.subfolder.display();
            text += &format!(
                " Your task's paths start from {subfolder}, and only changes below that can be handed in."
            );
        }
        text
    }

    /// `tools`, with each of the project's host tools replaced by one that works in this worktree.
    pub fn tools_in_place_of(self: &Arc<Self>, tools: &[Arc<dyn Tool>]) -> Vec<Arc<dyn Tool>> {
        let mut replaced: Vec<Arc<dyn Tool>> = Vec::new();
        for tool in tools {
            let name = tool.spec().name;
            match self.host.tools().find(|(own, _)| *own == name) {
                Some((_, own)) => {
                    replaced.push(Arc::new(InWorktree { tool: own.clone(), worktree: self.clone() }))
                }
                None => replaced.push(tool.clone()),
            }
        }
        replaced
    }

    pub fn changes(&self) -> Result<Changes> {
        let mut paths = list_files(&self.root)?;
        // A file that git tracks may match an ignore rule, and one that was deleted is not listed at all.
        paths.extend(self.originals.keys().cloned());
        let mut changes = Changes::default();
        for path in paths {
            let before = self.originals.get(&path);
            let now = FileState::of(&self.root.join(&path))?;
            if now.as_ref() == before {
                continue;
            }
            let Ok(from_cwd) = path.strip_prefix(&self.subfolder) else {
                let reason = "it lies outside the folder that your task's paths start from";
                changes.unfit.push((self.root.join(&path).display().to_string(), reason.into()));
                continue;
            };
            let name = from_cwd.display().to_string();
            match files::as_submitted(&name, &self.root.join(&path), before, now.as_ref()) {
                Ok(file) => changes.files.push(file),
                Err(error) => changes.unfit.push((name, format!("{error:#}"))),
            }
            if let Some(FileState::File { hash, .. }) = before {
                changes.originals.push(FileStamp {
                    path: self.project_root.join(&path),
                    hash: hash.clone(),
                    unseen: Vec::new(),
                });
            }
        }
        Ok(changes)
    }

    /// Those of the worker's views that showed a file as the project has it, under the project's paths.
    pub fn as_views_of_the_project(&self, views: Vec<FileStamp>) -> Vec<FileStamp> {
        let mut of_project = Vec::new();
        for view in views {
            if let Ok(path) = view.path.strip_prefix(&self.root)
                && matches!(self.originals.get(path), Some(FileState::File { hash, .. }) if *hash == view.hash)
            {
                of_project.push(FileStamp { path: self.project_root.join(path), ..view.clone() });
            }
        }
        of_project
    }

    /// For a follow-up, makes again the changes that the worker had handed in. Returns what to tell it.
    pub fn restore(&self, submission: &Submission) -> Result<Option<String>> {
        if submission.files().next().is_none() {
            return Ok(None);
        }
        let mut lost = Vec::new();
        for part in &submission.parts {
            for file in &part.files {
                let path = self.subfolder.join(&file.path);
                let based_on = part.seen.iter().rfind(|stamp| stamp.path == self.project_root.join(&path));
                let is_unchanged = match (self.originals.get(&path), based_on) {
                    (Some(FileState::File { hash, .. }), Some(stamp)) => *hash == stamp.hash,
                    (Some(_), None) => file.content.is_none() && !file.delete,
                    (original, stamp) => original.is_none() && stamp.is_none(),
                };
                if !is_unchanged || files::redo(file, &self.root.join(&self.subfolder), &self.root).is_err() {
                    lost.push(file.path.as_str());
                }
            }
        }
        let mut note = String::from("This worktree is new, and has the changes that you had handed in.");
        if !lost.is_empty() {
            note += &format!(
                " But these have since changed in the project, so do them again: {}.",
                lost.join(", ")
            );
        }
        Ok(Some(note + " Call wave_submit again when you are done."))
    }
}

impl Drop for Worktree {
    fn drop(&mut self) {
        journal::forget(&self.site, &self.id);
    }
}

/// Makes `root` a repository at the project's commit, so that `git diff` and `git log` work in it.
fn link_repository(project: &Repository, site: &Site, root: &Path, call: &Call) -> Result<()> {
    let in_project =
        |name: &str| project.line(&["rev-parse", "--git-path", name]).map(|path| project.root.join(path));
    let git_dir = root.join(".git");
    fs::create_dir_all(git_dir.join("info"))?;
    // This is myco's own work, in a folder of its own.
    let call = Call { permit: Permit::default(), ..call.clone() };
    let copy = Repository::open(site, &call).context("the copy is no repository")?;

    let format = project.line(&["rev-parse", "--show-object-format"])?;
    copy.run(["init", "--quiet", "--template=", &format!("--object-format={format}")])?;
    fs::write(
        git_dir.join("objects/info/alternates"),
        in_project("objects")?.as_os_str().as_encoded_bytes(),
    )?;
    for name in ["info/exclude", "shallow"] {
        let source = in_project(name)?;
        if source.is_file() {
            fs::copy(source, git_dir.join(name))?;
        }
    }
    if let Some(head) = project.commit("HEAD") {
        copy.run(["update-ref", "--no-deref", "HEAD", &head])?;
        copy.run(["read-tree", "HEAD"])?;
    }
    Ok(())
}
