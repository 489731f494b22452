//! Finds the skills and guidance files that are searchable unasked. The walk is breadth-first and
//! bounded, since the working directory may be a home directory or `/`.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::base::Site;
use crate::host::guidance;

const MAX_DEPTH: usize = 6;
const MAX_ENTRIES: usize = 20_000;
const MAX_TIME: Duration = Duration::from_millis(500);
const MAX_FOUND: usize = 500;
const AGENT_FOLDERS: [&str; 4] = [".myco", ".claude", ".agents", ".opencode"];
/// Other people's code, and build output.
const SKIPPED_FOLDERS: [&str; 6] = ["node_modules", "target", "vendor", "venv", "__pycache__", "Library"];

pub struct Discovery {
    /// Real paths, each folder before what it holds.
    pub paths: BTreeSet<PathBuf>,
    /// A limit ended the walk.
    pub stopped: bool,
    project: PathBuf,
}

pub fn discover(site: &Site) -> Discovery {
    let project = site.project_root().canonicalize().unwrap_or_else(|_| site.cwd.clone());
    let mut found = Discovery { paths: BTreeSet::new(), stopped: false, project };
    for dir in site.project_dirs() {
        for file in guidance::files_named_in(dir) {
            found.add(&file);
        }
        for folder in AGENT_FOLDERS {
            found.add(&dir.join(folder).join("skills"));
        }
    }
    found.walk(&site.cwd);
    found
}

impl Discovery {
    fn walk(&mut self, start: &Path) {
        let deadline = Instant::now() + MAX_TIME;
        let mut queue = VecDeque::from([(start.to_owned(), 0)]);
        let mut entries = 0;
        while let Some((dir, depth)) = queue.pop_front() {
            let in_agent_folder = AGENT_FOLDERS.iter().any(|folder| dir.ends_with(folder));
            for entry in fs::read_dir(&dir).into_iter().flatten().flatten() {
                entries += 1;
                if entries > MAX_ENTRIES || self.paths.len() >= MAX_FOUND || Instant::now() > deadline {
                    self.stopped = true;
                    return;
                }
                let name = entry.file_name();
                let name = name.to_string_lossy();
                let is_skill = name.eq_ignore_ascii_case("SKILL.md");
                let is_skills_folder = in_agent_folder && matches!(&*name, "skills" | "skill");
                let is_guidance = guidance::FILE_NAMES.iter().any(|known| name.eq_ignore_ascii_case(known));
                if is_skill || is_skills_folder || is_guidance {
                    self.add(&entry.path());
                }
                // A skill's other files lie beside it. It is also a root itself, in case they are too many.
                if is_skill {
                    self.add(&dir);
                }
                // The rest of an agent's folder is its logs, caches and worktrees.
                let enters = if in_agent_folder { is_skills_folder } else { is_worth_entering(&name) };
                if enters && depth < MAX_DEPTH && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    queue.push_back((entry.path(), depth + 1));
                }
            }
        }
    }

    /// A cloned project's links must not bring outside files into the index.
    fn add(&mut self, path: &Path) {
        if let Ok(real) = path.canonicalize()
            && real.starts_with(&self.project)
        {
            self.paths.insert(real);
        }
    }
}

fn is_worth_entering(name: &str) -> bool {
    if name.starts_with('.') { AGENT_FOLDERS.contains(&name) } else { !SKIPPED_FOLDERS.contains(&name) }
}
