//! AGENTS.md and CLAUDE.md: the user's own, then the project's from its root down.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::prose;
use crate::base::{Site, files, text};

const NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
/// Other agents' folders below the home directory. The first that has a file stands in for myco's own.
const OTHER_FOLDERS: [&str; 2] = [".config/opencode", ".claude"];
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_SECTION_BYTES: usize = 32_000;
const MAX_FILES: usize = 20;

/// A prompt section for each file. One that cannot be used, or not whole, is told to `warn`.
pub fn project_guidance(site: &Site, mut warn: impl FnMut(String)) -> Vec<String> {
    let folders = [site.state_dir()].into_iter().chain(OTHER_FOLDERS.map(|folder| site.home.join(folder)));
    let own = folders.filter(|dir| dir.is_dir()).find_map(|dir| find(&dir));
    let root = site.project_root();
    let project = site.project_dirs().into_iter().filter_map(find).map(|path| (path, root));
    let mut pending: Vec<_> =
        own.map(|path| (path, Path::new("/"))).into_iter().chain(project).rev().collect();
    let (mut sections, mut seen) = (Vec::new(), HashSet::new());
    seen.extend(pending.iter().filter_map(|(path, _)| path.canonicalize().ok()));
    while let Some((path, root)) = pending.pop() {
        let name = site.show(&path);
        match files::read_text_within(root, &path, MAX_FILE_BYTES).map(Option::unwrap_or_default) {
            Ok(body) if body.trim().is_empty() => {}
            Ok(body) => {
                if body.len() > MAX_SECTION_BYTES {
                    warn(format!("{name} is over {MAX_SECTION_BYTES} bytes, so its middle is left out"));
                }
                let body = text::clip(body.trim(), MAX_SECTION_BYTES);
                let mut imported = imports(&body, &path, site);
                let room = MAX_FILES.saturating_sub(seen.len());
                imported.retain(|path| seen.insert(path.clone()));
                if imported.len() > room {
                    warn(format!("some files that {name} names are left out: the prompt holds {MAX_FILES}"));
                    imported.truncate(room);
                }
                pending.extend(imported.into_iter().rev().map(|path| (path, root)));
                sections.push(format!("# The user's instructions in {name}\n\n{body}"));
            }
            Err(error) => warn(format!("{name} is left out of the prompt: {error:#}")),
        }
    }
    sections
}

/// The files that `body` names as `@path`. Only Markdown, so that a cloned repository cannot fetch `.env`.
fn imports(body: &str, file: &Path, site: &Site) -> Vec<PathBuf> {
    let beside = Site { cwd: file.parent().unwrap_or(file).into(), ..site.clone() };
    let words = prose(body).into_iter().flat_map(str::split_whitespace);
    let paths = words.filter_map(|word| word.trim_matches(|mark| "()*,.:;".contains(mark)).strip_prefix('@'));
    let real = paths.filter_map(|path| beside.resolve(path).canonicalize().ok());
    real.filter(|path| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md"))).collect()
}

/// The first that has any text, else a blank one.
fn find(dir: &Path) -> Option<PathBuf> {
    let spellings = NAMES.into_iter().flat_map(|name| {
        let lower = name.to_lowercase();
        [name.to_owned(), format!("{}{}", &name[..1], &lower[1..]), name.to_uppercase(), lower]
    });
    let found: Vec<_> = spellings.map(|name| dir.join(name)).filter(|path| path.exists()).collect();
    found.iter().find(|path| !files::is_blank(path)).or(found.first()).cloned()
}
