//! AGENTS.md and CLAUDE.md: the user's own, then the project's from its root down.

use std::path::{Path, PathBuf};

use crate::base::{Site, files, text};

const NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_SECTION_BYTES: usize = 32_000;

/// A prompt section for each file. One that cannot be used, or not whole, is told to `warn`.
pub fn project_guidance(site: &Site, mut warn: impl FnMut(String)) -> Vec<String> {
    let own = find(&site.state_dir()).map(|path| (path, Path::new("/")));
    let root = site.project_root();
    let project = site.project_dirs().into_iter().filter_map(find).map(|path| (path, root));
    let mut sections = Vec::new();
    for (path, root) in own.into_iter().chain(project) {
        let name = site.show(&path);
        match files::read_text_within(root, &path, MAX_FILE_BYTES).map(Option::unwrap_or_default) {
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
