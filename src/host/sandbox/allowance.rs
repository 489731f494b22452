//! What a confinement comes to on this host: the real folders that may be written, and the variables
//! that send programs there.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::caches::Caches;
use super::settings::Settings;
use super::{git_dirs, real_path};
use crate::base::{Site, child};
use crate::call::{Confinement, Writes};

/// Semaphores live here too, so Python's multiprocessing cannot start without it.
const SHARED_MEMORY: &str = "/dev/shm";

/// All that a confined command may do, in the same terms for every platform.
pub struct Allowance {
    pub confinement: Confinement,
    /// Real paths. It is empty where writes may go anywhere.
    pub writable: Vec<PathBuf>,
    pub variables: Vec<(&'static str, OsString)>,
}

/// The folders in which the model may work, by command or with the editor.
pub struct Folders {
    /// The working directory and those that the user added.
    work: Vec<PathBuf>,
    temporary: PathBuf,
    /// What none of them holds. It is not looked up where only a private folder is writable.
    settings: Option<Settings>,
}

impl Allowance {
    pub fn of(confinement: Confinement, site: &Site) -> Result<Self> {
        let mut allowance = Self { confinement, writable: Vec::new(), variables: Vec::new() };
        let Some(Folders { work, temporary, settings }) = Folders::of(confinement.writes, site)? else {
            return Ok(allowance);
        };
        allowance.variables.push(("TMPDIR", temporary.clone().into()));
        allowance.writable = work;
        allowance.writable.push(temporary);
        if let Some(settings) = &settings {
            allowance.add_what_tools_need(site, settings);
        }
        Ok(allowance)
    }

    /// The user did not ask for any of these, so one that cannot be had is simply left out.
    fn add_what_tools_need(&mut self, site: &Site, settings: &Settings) {
        let git_dirs = git_dirs::of(site.project_root());
        // All worktrees of a repository share one set of caches.
        let project = git_dirs.last().map_or(site.project_root(), PathBuf::as_path);
        if let Ok(caches) = Caches::open(site, project) {
            let variables = caches.variables(site, self.confinement.network, &self.writable);
            self.variables.extend(variables);
            self.writable.push(caches.dir);
        }

        let mut extras = Vec::from_iter(Path::new(SHARED_MEMORY).canonicalize().ok());
        if self.confinement.writes == Writes::Workspace {
            extras.extend(git_dirs);
        }
        self.writable.extend(extras.into_iter().filter(|dir| settings.exposed_by(dir).is_none()));
    }
}

impl Folders {
    /// `None` where writes may go anywhere.
    pub fn of(writes: Writes, site: &Site) -> Result<Option<Self>> {
        let added: &[PathBuf] = match writes {
            Writes::Anywhere => return Ok(None),
            Writes::Nowhere => {
                return Ok(Some(Self { work: Vec::new(), temporary: private_temp_dir()?, settings: None }));
            }
            Writes::WorkingDir => &[],
            Writes::Workspace => &site.writable,
        };
        // Whoever can rewrite the settings can raise their own access, and Landlock cannot leave a hole
        // in a folder that it opens.
        let settings = Settings::of(site);
        let root = real(&site.cwd)?;
        if let Some(file) = settings.exposed_by(&root) {
            bail!(
                "workspace access would confine nothing in {}, as myco's own settings ({}) would be \
                 writable. The user can keep those elsewhere, start myco in a project folder, or set the \
                 host's `cwd` to one",
                root.display(),
                file.display()
            );
        }

        let mut work = vec![root];
        for dir in added {
            if let Some(file) = settings.exposed_by(dir) {
                bail!(
                    "{} cannot be made writable, as myco's own settings ({}) are in it. The user can name a \
                     narrower folder in `writable` or --add-dir",
                    dir.display(),
                    file.display()
                );
            }
            // It was a real path at the start. A command may have put a link in its place since.
            if real(dir)? == *dir {
                work.push(dir.clone());
            }
        }

        let shared = real(&site.resolve(site.env.get("TMPDIR").unwrap_or("/tmp")))?;
        // In some containers the home directory lies below /tmp.
        let may_share = writes == Writes::Workspace && settings.exposed_by(&shared).is_none();
        let temporary = if may_share { shared } else { private_temp_dir()? };
        Ok(Some(Self { work, temporary, settings: Some(settings) }))
    }

    pub fn hold(&self, real: &Path) -> bool {
        real.starts_with(&self.temporary) || self.work.iter().any(|dir| real.starts_with(dir))
    }
}

/// `/project, /data and /tmp`
impl fmt::Display for Folders {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let work: Vec<String> = self.work.iter().map(|dir| dir.display().to_string()).collect();
        write!(f, "{} and {}", work.join(", "), self.temporary.display())
    }
}

fn real(path: &Path) -> Result<PathBuf> {
    real_path(path).with_context(|| format!("cannot find {}", path.display()))
}

fn private_temp_dir() -> Result<PathBuf> {
    child::private_temp_dir().context("cannot make a temporary folder; set TMPDIR to one that is writable")
}
