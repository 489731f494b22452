//! What the crew asks of the project's git repository: the change to review, and whether tracked files
//! have changed since a verifier checked them.

mod change;
pub(super) mod git;
mod state;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

pub use self::change::{Change, ReadChange, Scope};
use self::git::Git;
pub use self::state::{ChangedSince, ReadState, TrackedState};
use super::sandbox;
use crate::base::Site;
use crate::call::{Call, Confinement};
use crate::tool::Services;

/// The repository that holds the working directory, as one call may see it.
pub struct Repository<'a> {
    pub root: &'a Path,
    site: &'a Site,
    call: &'a Call,
}

pub fn install(services: &mut Services, site: &Arc<Site>) {
    let here = site.clone();
    services.add_operation(move |request: ReadChange, call| match Repository::open(&here, call) {
        Some(git) => request.perform(&git).map(Some),
        None => Ok(None),
    });
    let here = site.clone();
    services.add_operation(move |ReadState {}, call| match Repository::open(&here, call) {
        Some(git) => TrackedState::read(&git).map(Some),
        None => Ok(None),
    });
    let here = site.clone();
    services.add_operation(move |ChangedSince { state }, call| {
        state.changed_files(&Repository::open(&here, call).context("the repository is gone")?)
    });
}

impl<'a> Repository<'a> {
    /// `None` outside any repository.
    pub fn open(site: &'a Site, call: &'a Call) -> Option<Self> {
        let root = site.project_root();
        root.join(".git").exists().then_some(Self { root, site, call })
    }

    /// Whether a rule keeps the call from reading the file at `path`, which is relative to the root.
    pub fn is_denied(&self, path: &Path) -> bool {
        self.call.denied_at(self.site).hides(&self.root.join(path))
    }

    /// What git prints. It is an error if git fails.
    pub fn run(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Vec<u8>> {
        // Where the kernel confines nothing, no confined command can have edited git's config either.
        let wanted = self.call.permit.confinement;
        let confinement = if sandbox::check(wanted, self.site).is_ok() { wanted } else { Confinement::NONE };
        let git =
            Git::new(self.root, self.site, confinement, &self.call.cancel).context("git is not installed")?;
        let mut all_args =
            Vec::from(["--literal-pathspecs", "-c", "core.quotePath=false"].map(OsString::from));
        all_args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        git.start(&all_args)?.finish()
    }

    /// The one line that git prints, such as a commit's id.
    pub fn line(&self, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run(args)?).trim_end().into())
    }

    /// The paths that git prints when it is given `-z`.
    pub fn paths(&self, args: &[&str]) -> Result<Vec<PathBuf>> {
        let output = self.run(args)?;
        let names = output.split(|byte| *byte == 0).filter(|name| !name.is_empty());
        Ok(names.map(|name| OsStr::from_bytes(name).into()).collect())
    }

    /// The id of the commit that `name` stands for, if there is one.
    pub fn commit(&self, name: &str) -> Option<String> {
        self.line(&["rev-parse", "--quiet", "--verify", "--end-of-options", &format!("{name}^{{commit}}")])
            .ok()
    }

    /// What to compare with in place of a commit that does not exist, as before the first.
    fn empty_tree(&self) -> Result<String> {
        self.line(&["hash-object", "-t", "tree", "/dev/null"])
    }

    fn head_or_empty_tree(&self) -> Result<String> {
        match self.commit("HEAD") {
            Some(head) => Ok(head),
            None => self.empty_tree(),
        }
    }
}
