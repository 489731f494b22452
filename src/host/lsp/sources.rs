//! The source files below a path, and which of them mention a name.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use memchr::memmem::Finder;

use super::servers::extension;
use crate::base::{Cancel, Cancelled, files, text};
use crate::host::tools::find;

pub const MAX_FILE_BYTES: u64 = 2 << 20;
const MAX_MENTIONS: usize = 12;
/// A minified file may mention a name a great many times on one line.
const MAX_MENTIONS_IN_A_FILE: usize = 100;

/// Other people's packages, which a project without a `.gitignore` does not hide.
const SKIPPED_FOLDERS: [&str; 2] = ["node_modules", "site-packages"];

pub struct Source {
    pub path: PathBuf,
    /// When the inode last changed. Unlike the time of modification, this also tells of a move.
    pub changed: SystemTime,
}

/// The few files likeliest to define a name.
pub struct Mentions<'a> {
    pub likely: Vec<&'a Source>,
    /// Whether other files mention it too.
    pub has_more: bool,
}

/// A file's text as a server is to see it.
pub fn read(path: &Path) -> Result<String> {
    Ok(text::decode(&files::read_bytes(path, MAX_FILE_BYTES)?).into())
}

/// The files that are neither hidden nor ignored, by their extension. It fails after `max_entries`.
pub fn survey(
    scope: &Path,
    is_wanted: impl Fn(&str) -> bool,
    max_entries: usize,
    cancel: &Cancel,
) -> Result<BTreeMap<String, Vec<Source>>> {
    let mut walk = find::walker(scope);
    walk.hidden(true)
        .filter_entry(|entry| !SKIPPED_FOLDERS.iter().any(|folder| entry.file_name() == *folder));
    let mut found: BTreeMap<String, Vec<Source>> = BTreeMap::new();
    for (number, entry) in walk.build().flatten().enumerate() {
        cancel.check()?;
        ensure!(
            number < max_entries,
            "{} holds over {max_entries} files; give one project as `path`, or use grep",
            scope.display()
        );
        let extension = extension(entry.path());
        if is_wanted(&extension)
            && let Ok(metadata) = entry.metadata()
            && metadata.is_file()
        {
            let since_epoch = Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
            let source = Source { path: entry.into_path(), changed: SystemTime::UNIX_EPOCH + since_epoch };
            found.entry(extension).or_default().push(source);
        }
    }
    Ok(found)
}

pub fn mentioning<'a>(sources: &'a [Source], name: &str, cancel: &Cancel) -> Result<Mentions<'a>, Cancelled> {
    let name = name.to_ascii_lowercase();
    let finder = Finder::new(&name);
    let mut scored = Vec::new();
    let mut without_doubt = 0;
    for source in sources {
        cancel.check()?;
        let Ok(mut bytes) = files::read_bytes(&source.path, MAX_FILE_BYTES) else { continue };
        bytes.make_ascii_lowercase();
        let offsets = finder.find_iter(&bytes).take(MAX_MENTIONS_IN_A_FILE);
        let Some(least_doubt) = offsets.map(|offset| doubt(line_before(&bytes, offset))).min() else {
            continue;
        };
        scored.push((least_doubt, source));
        if least_doubt == 0 {
            without_doubt += 1;
        }
        // No later file could take the place of these.
        if without_doubt > MAX_MENTIONS {
            break;
        }
    }
    scored.sort_by_key(|(doubt, _)| *doubt);
    let has_more = scored.len() > MAX_MENTIONS;
    let likely = scored.into_iter().take(MAX_MENTIONS).map(|(_, source)| source).collect();
    Ok(Mentions { likely, has_more })
}

/// The part of its line that comes before `offset`.
fn line_before(bytes: &[u8], offset: usize) -> &[u8] {
    let line_start = memchr::memrchr(b'\n', &bytes[..offset]).map_or(0, |newline| newline + 1);
    &bytes[line_start..offset]
}

/// How unlike a definition a mention is, going by what stands `before` it on its line. Imports and
/// comments define nothing, and uses tend to be indented more, or to follow a bracket or an `=`.
fn doubt(before: &[u8]) -> usize {
    const NO_DEFINITION: [&str; 7] = ["use ", "import ", "from ", "//", "/*", "* ", "# "];
    let code = before.trim_ascii_start();
    if NO_DEFINITION.iter().any(|start| code.starts_with(start.as_bytes())) {
        return usize::MAX;
    }
    let indent = before.len() - code.len();
    let is_in_expression = code.iter().any(|mark| b"{(=".contains(mark));
    indent + usize::from(is_in_expression)
}
