//! The change that a reviewer or a verifier is shown. It goes to a model, perhaps of another vendor, so
//! secret files are only named.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::Repository;
use crate::base::{files, text};
use crate::call::Effect;
use crate::host::journal::diff;
use crate::host::secret_files::is_secret;
use crate::tool::Operation;

/// The branch that others are taken to start from: the first of these that exists.
const TRUNKS: [&str; 5] = ["origin/HEAD", "main", "master", "origin/main", "origin/master"];
const LOCKFILE_ENDS: [&str; 5] = [".lock", "-lock.json", "-lock.yaml", "go.sum", "shrinkwrap.json"];
const MAX_FILES: usize = 500;
const MAX_COMMITS: &str = "--max-count=50";
const MAX_LOG_BYTES: usize = 8000;
const MAX_NAMES_BYTES: usize = 4000;

/// Asks for the change. The reply is `None` outside any repository.
#[derive(Serialize, Deserialize)]
pub struct ReadChange {
    pub scope: Scope,
    /// For the diffs. A file whose diff does not fit is left out whole.
    pub max_bytes: usize,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// What is uncommitted and the commits of this branch, or else the last commit.
    #[default]
    Latest,
    Uncommitted,
    /// A commit, a range such as `a..b`, or a branch since it left the trunk. A trunk such as `main`
    /// stands for all that differs from it here, what is uncommitted included.
    Named(String),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Change {
    /// Markdown. It is empty if nothing has changed.
    pub text: String,
    /// The files whose diffs are missing for lack of room.
    pub too_large: Vec<String>,
}

impl Operation for ReadChange {
    const METHOD: &str = "repository/change";
    const EFFECT: Effect = Effect::Read;
    type Reply = Option<Change>;
}

struct Collector<'a> {
    git: &'a Repository<'a>,
    change: Change,
    /// How many more bytes of diff may be added.
    room: usize,
    /// Secret files and lockfiles.
    only_named: Vec<String>,
}

impl ReadChange {
    pub(super) fn perform(&self, git: &Repository) -> Result<Change> {
        let mut collector =
            Collector { git, change: Change::default(), room: self.max_bytes, only_named: Vec::new() };
        match &self.scope {
            Scope::Named(name) => collector.add_named(name)?,
            Scope::Uncommitted => collector.add_uncommitted()?,
            Scope::Latest => {
                collector.add_uncommitted()?;
                if let Some((name, trunk)) = find_trunk(git) {
                    collector.add_branch(name, &trunk, "HEAD")?;
                }
                if collector.is_empty()
                    && let Some(head) = git.commit("HEAD")
                {
                    collector.add_commit(&head)?;
                }
            }
        }
        Ok(collector.finish())
    }
}

/// The trunk's name and its commit.
fn find_trunk(git: &Repository) -> Option<(&'static str, String)> {
    TRUNKS.into_iter().find_map(|name| Some((name, git.commit(name)?)))
}

impl Collector<'_> {
    fn add_named(&mut self, name: &str) -> Result<()> {
        let git = self.git;
        let commit_of =
            |name: &str| git.commit(name).with_context(|| format!("git knows no branch or commit `{name}`"));
        if let Some((base, tip)) = name.split_once("...").or(name.split_once("..")) {
            let tip = if tip.is_empty() { "HEAD" } else { tip };
            return self.add_branch(base, &commit_of(base)?, &commit_of(tip)?);
        }
        let commit = commit_of(name)?;
        let is_branch = ["heads", "remotes"]
            .iter()
            .any(|kind| git.line(&["show-ref", "--verify", &format!("refs/{kind}/{name}")]).is_ok());
        if TRUNKS.contains(&name) {
            self.add_uncommitted()?;
            self.add_branch(name, &commit, "HEAD")
        } else if is_branch {
            let (trunk_name, trunk) = find_trunk(git).with_context(|| {
                format!("there is no main branch here, so say where `{name}` begins, as in BASE..{name}")
            })?;
            self.add_branch(trunk_name, &trunk, &commit)
        } else {
            self.add_commit(&commit)
        }
    }

    fn add_uncommitted(&mut self) -> Result<()> {
        self.add_diff("Uncommitted changes", &[&self.git.head_or_empty_tree()?])?;

        let mut diffs = String::new();
        let untracked = self.git.paths(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        for path in self.showable(untracked) {
            let name = path.to_string_lossy();
            let file = self.git.root.join(&path);
            // A link could lead to any file of the user's, and a folder here is another repository.
            if file.is_symlink() || !file.is_file() {
                self.only_named.push(name.into());
                continue;
            }
            match files::read_bytes(&file, self.room as u64) {
                Ok(bytes) => diffs += self.if_it_fits(&name, &diff::between(&name, None, Some(&bytes))),
                Err(_) => self.change.too_large.push(name.into()),
            }
        }
        self.add_section("New files, which git does not track yet", "diff", &diffs);
        Ok(())
    }

    fn add_branch(&mut self, trunk_name: &str, trunk: &str, tip: &str) -> Result<()> {
        // Branches with no history in common have no such commit.
        let Ok(fork_point) = self.git.line(&["merge-base", trunk, tip]) else { return Ok(()) };
        self.add_log(
            &format!("The commits since {trunk_name}"),
            &[MAX_COMMITS, &format!("{fork_point}..{tip}")],
        )?;
        self.add_diff("What those commits changed", &[&fork_point, tip])
    }

    fn add_commit(&mut self, commit: &str) -> Result<()> {
        let parent = match self.git.commit(&format!("{commit}~")) {
            Some(parent) => parent,
            None => self.git.empty_tree()?,
        };
        self.add_log("The commit", &["--max-count=1", commit])?;
        self.add_diff("What it changed", &[&parent, commit])
    }

    fn add_log(&mut self, title: &str, selection: &[&str]) -> Result<()> {
        let options = ["log", "--no-color", "--no-show-signature", "--format=%h %B"];
        let log = self.git.line(&[&options[..], selection, &["--"]].concat())?;
        self.add_section(title, "", &text::clip(&log, MAX_LOG_BYTES));
        Ok(())
    }

    /// `sides` is two commits, or one to compare the working files with.
    fn add_diff(&mut self, title: &str, sides: &[&str]) -> Result<()> {
        let changed =
            self.git.paths(&[&["diff", "--name-only", "-z", "--no-renames"], sides, &["--"]].concat())?;
        let paths = self.showable(changed);
        if paths.is_empty() {
            return Ok(());
        }
        let options =
            ["diff", "--no-color", "--no-ext-diff", "--no-textconv", "--submodule=short", "--dst-prefix=b/"];
        let args = options.iter().chain(sides).chain(&["--"]).map(OsStr::new);
        let printed = self.git.run(args.chain(paths.iter().map(|path| path.as_os_str())))?;

        let mut diffs = String::new();
        for file_diff in split_by_file(&String::from_utf8_lossy(&printed)) {
            let header = file_diff.lines().next().unwrap_or_default();
            let name = header.rsplit_once(" b/").map_or(header, |(_, name)| name);
            diffs += self.if_it_fits(name, &file_diff);
        }
        self.add_section(title, "diff", &diffs);
        Ok(())
    }

    /// Those of `paths` whose content may be shown. The others are noted, to be named.
    fn showable(&mut self, paths: Vec<PathBuf>) -> Vec<PathBuf> {
        let mut showable = Vec::new();
        for path in paths {
            if is_secret(&path) || is_lockfile(&path) || self.git.is_denied(&path) {
                self.only_named.push(path.display().to_string());
            } else if showable.len() == MAX_FILES {
                self.change.too_large.push(path.display().to_string());
            } else {
                showable.push(path);
            }
        }
        showable
    }

    /// `diff`, or nothing if there is no room left for it.
    fn if_it_fits<'d>(&mut self, name: &str, diff: &'d str) -> &'d str {
        if diff.len() > self.room {
            self.change.too_large.push(name.into());
            return "";
        }
        self.room -= diff.len();
        diff
    }

    fn add_section(&mut self, title: &str, language: &str, body: &str) {
        if !body.trim().is_empty() {
            self.change.text += &format!("{title}:\n{}\n\n", text::fenced(language, body));
        }
    }

    fn is_empty(&self) -> bool {
        self.change.text.is_empty() && self.change.too_large.is_empty() && self.only_named.is_empty()
    }

    fn finish(mut self) -> Change {
        let names = |paths: &[String]| text::clip(&paths.join("\n"), MAX_NAMES_BYTES).into_owned();
        let only_named = names(&self.only_named);
        let too_large = names(&self.change.too_large);
        self.add_section(
            "Changed but not shown, being secret or denied files, lockfiles or links",
            "",
            &only_named,
        );
        self.add_section("Changed but not shown, for lack of room. View these yourself", "", &too_large);
        self.change.too_large.truncate(MAX_FILES);
        self.change
    }
}

fn is_lockfile(path: &Path) -> bool {
    LOCKFILE_ENDS.iter().any(|end| path.as_os_str().as_encoded_bytes().ends_with(end.as_bytes()))
}

/// A line of a file cannot be taken for a header, since git puts a sign or a space before each.
fn split_by_file(diff: &str) -> Vec<String> {
    let mut files: Vec<String> = Vec::new();
    for line in diff.split_inclusive('\n') {
        match files.last_mut() {
            Some(file) if !line.starts_with("diff --git ") => file.push_str(line),
            _ => files.push(line.into()),
        }
    }
    files
}
