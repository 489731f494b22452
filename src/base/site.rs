//! Where a process works: the two directories that give paths their meaning.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

#[derive(Debug, Clone)]
pub struct Site {
    pub cwd: PathBuf,
    pub home: PathBuf,
}

impl Site {
    pub fn current() -> Result<Self> {
        let cwd = std::env::current_dir()
            .context("cannot read the working directory; change to one that exists and try again")?;
        let home = std::env::home_dir().context("cannot find the home directory; set HOME")?;
        Ok(Self { cwd, home })
    }

    /// `~/.myco`
    pub fn state_dir(&self) -> PathBuf {
        self.home.join(".myco")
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

    /// The enclosing repository's root, or the working directory outside any.
    pub fn project_root(&self) -> &Path {
        self.cwd.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(&self.cwd)
    }

    /// The directories from the project's root down to the working directory.
    pub fn project_dirs(&self) -> Vec<&Path> {
        let root = self.project_root();
        let mut dirs: Vec<_> = self.cwd.ancestors().take_while(|dir| dir.starts_with(root)).collect();
        dirs.reverse();
        dirs
    }
}
