//! What the crew asks of the project's git repository: the change to review, and whether tracked files
//! have changed since a verifier checked them.

mod change;
mod state;

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

pub use self::change::{Change, ReadChange, Scope};
pub use self::state::{ChangedSince, ReadState, TrackedState};
use super::sandbox;
use crate::base::child::Streams;
use crate::base::{Site, files, text};
use crate::call::{Call, Confinement};
use crate::tool::Services;

const MAX_OUTPUT_BYTES: u64 = 64 << 20;
const MAX_TIME: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(50);

/// Runs git in the repository that holds the working directory.
pub struct Git<'a> {
    pub root: &'a Path,
    site: &'a Site,
    call: &'a Call,
}

pub fn install(services: &mut Services, site: &Arc<Site>) {
    let here = site.clone();
    services.add_operation(move |request: ReadChange, call| match Git::open(&here, call) {
        Some(git) => request.perform(&git).map(Some),
        None => Ok(None),
    });
    let here = site.clone();
    services.add_operation(move |ReadState {}, call| match Git::open(&here, call) {
        Some(git) => TrackedState::read(&git).map(Some),
        None => Ok(None),
    });
    let here = site.clone();
    services.add_operation(move |ChangedSince { state }, call| {
        state.changed_files(&Git::open(&here, call).context("the repository is gone")?)
    });
}

impl<'a> Git<'a> {
    /// `None` outside any repository.
    pub fn open(site: &'a Site, call: &'a Call) -> Option<Self> {
        let root = site.project_root();
        root.join(".git").exists().then_some(Self { root, site, call })
    }

    /// What git prints. It is an error if git fails.
    pub fn run(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Vec<u8>> {
        let mut command = Command::new(files::find_on_path("git").context("git is not installed")?);
        command.current_dir(self.root).args(["--no-optional-locks", "--literal-pathspecs"]);
        command.args(["-c", "core.fsmonitor=false", "-c", "core.quotePath=false"]).args(args);
        // Files, unlike pipes, need no thread to drain them.
        let nothing = File::open("/dev/null")?;
        let output = tempfile::tempfile().context("cannot make a temporary file")?;
        let errors = tempfile::tempfile().context("cannot make a temporary file")?;
        let streams = Streams::Separate([nothing.as_fd(), output.as_fd(), errors.as_fd()]);
        // The repository's config can name programs for git to run, and a confined command may have
        // edited it. Where the kernel confines nothing, no such command has run unasked.
        let wanted = self.call.permit.confinement;
        let confinement = if sandbox::check(wanted, self.site).is_ok() { wanted } else { Confinement::NONE };
        let git = sandbox::launch(command, streams, confinement, self.site)?;

        // An early return drops `git`, which kills it.
        let deadline = Instant::now() + MAX_TIME;
        let status = loop {
            let status = git.wait(POLL);
            self.call.cancel.check()?;
            ensure!(
                output.metadata()?.len() <= MAX_OUTPUT_BYTES,
                "git printed over {}",
                text::size(MAX_OUTPUT_BYTES)
            );
            if let Some(status) = status {
                break status;
            }
            ensure!(Instant::now() < deadline, "git took over {}", text::duration(MAX_TIME));
        };
        if !status.success() {
            bail!("git failed: {}", text::one_line(&String::from_utf8_lossy(&contents(errors)?), 300));
        }
        Ok(contents(output)?)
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

fn contents(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}
