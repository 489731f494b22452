//! What an agent should know of its circumstances: the date, the git branch, its access, and whether anybody
//! can answer it. These change from run to run, so they go in a message, and not in the cached prefix.

use std::path::Path;

use crate::base::{Site, files, text};
use crate::call::{Permit, Writes};

const MAX_GIT_FILE_BYTES: u64 = 4096;
const MAX_BRANCH_CHARACTERS: usize = 100;

pub struct Situation<'a> {
    pub site: &'a Site,
    /// What the agent may do on the local host.
    pub permit: Permit,
    /// False where a remote is the place of work, whose branch this machine does not know.
    pub is_project_here: bool,
    /// Whether a person is there to answer questions and approve calls.
    pub attended: bool,
}

impl Situation<'_> {
    pub fn describe(&self) -> String {
        let mut text = format!("Today is {}.", today());
        if !self.permit.off
            && self.is_project_here
            && let Some(head) = git_head(self.site.project_root())
        {
            text += &format!(" Git: {head}.");
        }
        text += &format!(" Local access: {}.", self.access());
        if !self.attended {
            text += " Nobody can answer questions: decide, and say what you assumed.";
        }
        text
    }

    fn access(&self) -> String {
        let Permit { confinement, asks, off, .. } = self.permit;
        if off {
            return "off; work only on other hosts".into();
        }
        let mut limits = Vec::new();
        match confinement.writes {
            Writes::Anywhere => {}
            Writes::Workspace | Writes::WorkingDir => {
                limits.push("workspace (writes only there and in $TMPDIR)")
            }
            Writes::Nowhere => limits.push("read-only (commands run, but no file can change)"),
        }
        if asks && self.attended {
            limits.push("the user approves commands and edits");
        } else if asks {
            limits.push("commands and edits are refused unless the user's rules allow them");
        }
        if !confinement.network {
            limits.push("no network");
        }
        if limits.is_empty() { "full".into() } else { limits.join("; ") }
    }
}

/// `branch main`, or where a detached head is. It is read from the file, since starting git would take
/// longer than all of myco's own start.
fn git_head(root: &Path) -> Option<String> {
    let read = |path: &Path| files::read_text(path, MAX_GIT_FILE_BYTES).ok().flatten();
    let mut git_dir = root.join(".git");
    // In a worktree or a submodule, `.git` is a file that names the real folder.
    if git_dir.is_file() {
        git_dir = root.join(read(&git_dir)?.strip_prefix("gitdir:")?.trim());
    }
    let head = read(&git_dir.join("HEAD"))?;
    let head = head.trim();
    match head.strip_prefix("ref: refs/heads/") {
        // A repository with a reftable keeps its real head elsewhere.
        Some(".invalid") => None,
        Some(branch) if !branch.contains(char::is_whitespace) => {
            Some(format!("branch `{}`", text::one_line(&text::plain(branch), MAX_BRANCH_CHARACTERS)))
        }
        None if head.len() >= 40 && head.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            Some(format!("detached at {}", &head[..10]))
        }
        _ => None,
    }
}

/// The local date. jiff would first list every time zone, which takes a tenth of myco's start.
fn today() -> String {
    // SAFETY: both calls write only to the values that they are given, and any bytes are a valid `tm`.
    let now = unsafe {
        let mut now: libc::tm = std::mem::zeroed();
        libc::localtime_r(&libc::time(std::ptr::null_mut()), &mut now);
        now
    };
    format!("{}-{:02}-{:02}", now.tm_year + 1900, now.tm_mon + 1, now.tm_mday)
}
