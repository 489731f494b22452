//! Where a session works on one machine: the directories that give paths their meaning, the environment
//! that its children get, and the secrets to keep out of their output.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::plain_sh::PlainSh;
use super::{Environment, OpenFiles, Secrets};

#[derive(Debug, Clone)]
pub struct Site {
    pub cwd: PathBuf,
    pub home: PathBuf,
    /// The variables that children get.
    pub env: Environment,
    pub secrets: Secrets,
    /// The real folders that `workspace` access may write below, besides its own.
    pub writable: Vec<PathBuf>,
    /// The files outside `~/.myco` that the user's own settings are read from, whether they exist or not.
    /// No confined command may write them.
    pub settings_files: Vec<PathBuf>,
    /// Stands in for `~/.myco`.
    pub other_state_dir: Option<PathBuf>,
    /// Set where the files are on a machine that cannot run myco. See [`Site::plain_sh`].
    pub far: Option<Arc<PlainSh>>,
    /// Set where the session runs inside an editor that offers its unsaved text.
    pub open_files: Option<Arc<OpenFiles>>,
}

impl Site {
    /// The process's own working directory.
    pub fn current() -> Result<Self> {
        let cwd = std::env::current_dir()
            .context("cannot read the working directory; change to one that exists and try again")?;
        let home = std::env::home_dir().context("cannot find the home directory; set HOME")?;
        Ok(Self::new(cwd, home))
    }

    /// With the environment that myco was started with, and the secrets of that and of the project's `.env`.
    pub fn new(cwd: impl Into<PathBuf>, home: impl Into<PathBuf>) -> Self {
        let env = Environment::at_start();
        let mut site = Self {
            cwd: cwd.into(),
            home: home.into(),
            env,
            secrets: Secrets::default(),
            other_state_dir: None,
            far: None,
            open_files: None,
            writable: Vec::new(),
            settings_files: Vec::new(),
        };
        let dirs = site.project_dirs().into_iter();
        let dotenv_files = dirs.flat_map(|dir| [".env", ".env.local"].map(|name| dir.join(name))).collect();
        site.secrets = Secrets::new(site.env.clone(), dotenv_files);
        site.env.remove(Secrets::HANDOVER);
        site
    }

    /// The same session in another working directory.
    pub fn at(&self, cwd: impl Into<PathBuf>) -> Self {
        Self { cwd: cwd.into(), ..self.clone() }
    }

    /// Links are resolved now, before any command can have changed them. A folder that does not exist
    /// yet is taken as it is written.
    pub fn add_writable(&mut self, dirs: &[String]) {
        for dir in dirs {
            let dir = self.resolve(dir);
            self.writable.push(dir.canonicalize().unwrap_or(dir));
        }
    }

    /// `program`, with this site's environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        self.env.give_to(&mut command);
        command
    }

    /// The way to the site's files and processes, where they are on a machine that cannot run myco.
    pub fn plain_sh(&self) -> Option<&Arc<PlainSh>> {
        // Only an agent reaches other machines. Saying so keeps all that code out of the small host.
        if cfg!(feature = "agent") { self.far.as_ref() } else { None }
    }

    /// `~/.myco`, or what stands in for it. It is always on the machine that this process runs on.
    pub fn state_dir(&self) -> PathBuf {
        self.other_state_dir.clone().unwrap_or_else(|| self.home.join(".myco"))
    }

    /// Makes `path` absolute, expanding a leading `~`. Links are not followed.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        let absolute = match path.strip_prefix("~") {
            Ok(rest) => self.home.join(rest),
            Err(_) => self.cwd.join(path),
        };
        absolute.components().collect()
    }

    /// The short way to write `path`, which [`Site::resolve`] turns back.
    pub fn show(&self, path: &Path) -> String {
        match (path.strip_prefix(&self.cwd), path.strip_prefix(&self.home)) {
            (Ok(rest), _) if rest.as_os_str().is_empty() => ".".into(),
            (Ok(rest), _) => rest.display().to_string(),
            (_, Ok(rest)) => format!("~/{}", rest.display()),
            _ => path.display().to_string(),
        }
    }

    /// The enclosing repository's root, or the working directory outside any. A repository at home holds
    /// dotfiles, and does not make one project of every folder below it.
    pub fn project_root(&self) -> &Path {
        let Some(root) = self.cwd.ancestors().find(|dir| dir.join(".git").exists()) else { return &self.cwd };
        let is_home = root == self.home || self.home.canonicalize().is_ok_and(|home| home == root);
        if is_home { &self.cwd } else { root }
    }

    /// The directories from the project's root down to the working directory.
    pub fn project_dirs(&self) -> Vec<&Path> {
        let root = self.project_root();
        let mut dirs: Vec<_> = self.cwd.ancestors().take_while(|dir| dir.starts_with(root)).collect();
        dirs.reverse();
        dirs
    }
}
