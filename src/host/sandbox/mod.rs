//! Confinement: the kernel's for commands, and a check of real paths for myco's own writes.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod seccomp;

use std::fs;
use std::io::{self, ErrorKind};
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::base::Site;
use crate::base::child::{Child, Group, Step};
use crate::call::Confinement;

/// Whether this kernel can confine commands.
pub fn enforced() -> bool {
    #[cfg(target_os = "linux")]
    return linux::is_supported();
    #[cfg(not(target_os = "linux"))]
    false
}

/// Starts `command` so that neither it nor its descendants can write what `confinement` forbids.
pub fn spawn(command: &mut Command, confinement: Confinement, site: &Site) -> Result<Child> {
    site.env.give_to(command);
    if let Some(step) = restriction(command, confinement, site)? {
        step.add_to(command);
    }
    Child::spawn(command).with_context(|| format!("cannot start {}", command.get_program().display()))
}

/// [`spawn`] by way of [`Group::launch`].
pub fn launch(
    mut command: Command,
    streams: [BorrowedFd; 3],
    confinement: Confinement,
    site: &Site,
) -> Result<Group> {
    site.env.give_to(&mut command);
    let step = restriction(&mut command, confinement, site)?;
    let failure = format!("cannot start {}", command.get_program().display());
    Group::launch(command, streams, step).context(failure)
}

/// The step by which `command` confines itself. It fails where commands cannot be confined.
pub fn restriction(command: &mut Command, confinement: Confinement, site: &Site) -> Result<Option<Step>> {
    if confinement == Confinement::None {
        return Ok(None);
    }
    ensure!(
        enforced(),
        "this host cannot confine commands, which takes Linux 6.2 or later with Landlock on, so nothing \
         was run. The user can give it `ask` access instead"
    );
    let workspace = (confinement == Confinement::Workspace).then(|| Workspace::of(site)).transpose()?;
    let writable = match &workspace {
        Some(Workspace { root, temporary }) => vec![temporary.clone(), root.clone()],
        None => vec![crate::base::child::private_temp_dir().context("cannot make a temporary folder")?],
    };
    command.env("TMPDIR", &writable[0]);
    #[cfg(target_os = "linux")]
    return linux::restriction(&writable, workspace.is_none())
        .map(Some)
        .context("cannot confine the command, so it was not run");
    #[cfg(not(target_os = "linux"))]
    bail!("only Linux can confine commands")
}

/// The real path that a write to `path` would change, if `confinement` allows that.
pub fn check_write(path: &Path, confinement: Confinement, site: &Site) -> Result<PathBuf> {
    let path = site.resolve(path);
    let check = || {
        ensure!(confinement != Confinement::ReadOnly, "access is read-only. Describe the change instead");
        let real = real_path(&path)?;
        if confinement == Confinement::Workspace {
            let Workspace { root, temporary } = Workspace::of(site)?;
            ensure!(
                real.starts_with(&root) || real.starts_with(&temporary),
                "workspace access allows writes only below {} and {}, and this is {}",
                root.display(),
                temporary.display(),
                real.display()
            );
        }
        Ok(real)
    };
    check().with_context(|| format!("cannot write {}", site.show(&path)))
}

/// An absolute `path` with every link resolved, dangling ones too. Its end need not exist.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    match (fs::canonicalize(path), path.parent(), path.file_name()) {
        // A cycle of links is a different error, so this ends.
        (Err(error), Some(parent), Some(name)) if error.kind() == ErrorKind::NotFound => {
            match fs::read_link(path) {
                Ok(target) => real_path(&parent.join(target)),
                Err(_) => Ok(real_path(parent)?.join(name)),
            }
        }
        (result, ..) => result,
    }
}

/// The two real directories that `workspace` access may write below.
struct Workspace {
    root: PathBuf,
    temporary: PathBuf,
}

impl Workspace {
    /// Neither may overlap `~/.myco`: whoever can write there can raise their own access, and
    /// Landlock cannot leave a hole in a grant.
    fn of(site: &Site) -> Result<Self> {
        let real = |path: &Path| real_path(path).with_context(|| format!("cannot find {}", path.display()));
        let (root, state) = (real(&site.cwd)?, real(&site.state_dir())?);
        // The config is often a link into a repository of dotfiles.
        let config = real(&state.join("config.toml"))?;
        let overlaps_state =
            |dir: &Path| state.starts_with(dir) || dir.starts_with(&state) || config.starts_with(dir);
        if overlaps_state(&root) {
            bail!(
                "workspace access would confine nothing in {}, as myco's own settings ({}) would be \
                 writable. The user can start myco in a project folder, or set the host's `cwd` to one",
                root.display(),
                state.display()
            );
        }
        let mut temporary = real(&site.resolve(std::env::temp_dir()))?;
        if overlaps_state(&temporary) {
            temporary = own_temporary_dir()?;
        }
        Ok(Self { root, temporary })
    }
}

/// Stands in for a temporary directory that holds the home directory, as in some containers.
fn own_temporary_dir() -> Result<PathBuf> {
    use std::os::unix::fs::MetadataExt;
    let user = rustix::process::geteuid().as_raw();
    let dir = fs::canonicalize("/tmp")?.join(format!("myco-workspace-{user}"));
    crate::base::files::create_private_dir(&dir).with_context(|| format!("cannot make {}", dir.display()))?;
    let metadata = fs::symlink_metadata(&dir)?;
    ensure!(metadata.is_dir() && metadata.uid() == user, "{} is not yours; set TMPDIR", dir.display());
    Ok(dir)
}
