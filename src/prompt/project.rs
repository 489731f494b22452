//! AGENTS.md and CLAUDE.md: the user's own, then the project's from its root down.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::base::{Site, files, text};

const NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_SECTION_BYTES: usize = 32_000;

/// A prompt section for each file. One that cannot be used, or not whole, is told to `warn`.
pub fn project_guidance(site: &Site, mut warn: impl FnMut(String)) -> Vec<String> {
    let own = find(&site.state_dir()).map(|path| (path, None));
    let root = site.project_root();
    let project = site.project_dirs().into_iter().filter_map(find).map(|path| (path, Some(root)));
    let mut sections = Vec::new();
    for (path, root) in own.into_iter().chain(project) {
        let name = site.show(&path);
        match read(&path, root) {
            Ok(body) if body.trim().is_empty() => {}
            Ok(body) => {
                if body.len() > MAX_SECTION_BYTES {
                    warn(format!("{name} is over {MAX_SECTION_BYTES} bytes, so its middle is left out"));
                }
                let body = text::clip(body.trim(), MAX_SECTION_BYTES);
                sections.push(format!("# The user's instructions in {name}\n\n{body}"));
            }
            Err(error) => warn(format!("{name} is left out of the prompt: {error:#}")),
        }
    }
    sections
}

fn find(dir: &Path) -> Option<PathBuf> {
    let spellings = NAMES.into_iter().flat_map(|name| {
        let lower = name.to_lowercase();
        [name.to_owned(), format!("{}{}", &name[..1], &lower[1..]), name.to_uppercase(), lower]
    });
    spellings.map(|name| dir.join(name)).find(|path| path.exists())
}

fn read(path: &Path, root: Option<&Path>) -> Result<String> {
    // A cloned repository could otherwise send any of the user's files to the provider.
    if let Some(root) = root {
        let inside = fs::canonicalize(path)?.starts_with(fs::canonicalize(root)?);
        ensure!(inside, "it links to a file outside the project; copy that file in instead");
    }
    Ok(files::read_text(path, MAX_FILE_BYTES)?.unwrap_or_default())
}
