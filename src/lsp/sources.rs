//! The source files below a path, and which of them mention a name.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use ignore::WalkBuilder;
use memchr::memmem::Finder;

use super::servers::extension;
use crate::base::{Cancel, Cancelled, files};

pub const MAX_FILE_BYTES: u64 = 2 << 20;
const MAX_ENTRIES: usize = 200_000;
const MAX_MENTIONS: usize = 12;

/// Packages of others, which a project without a `.gitignore` does not hide.
const SKIPPED_FOLDERS: [&str; 2] = ["node_modules", "site-packages"];

pub struct Source {
    pub path: PathBuf,
    /// The inode's, which unlike the time of modification also tells of a move.
    pub changed: SystemTime,
}

/// The files that git would not ignore, by their extension.
pub fn survey(
    scope: &Path,
    is_wanted: impl Fn(&str) -> bool,
    cancel: &Cancel,
) -> Result<BTreeMap<String, Vec<Source>>> {
    let mut walk = WalkBuilder::new(scope);
    walk.require_git(false).sort_by_file_name(Ord::cmp);
    walk.filter_entry(|entry| !SKIPPED_FOLDERS.iter().any(|folder| entry.file_name() == *folder));
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for (number, entry) in walk.build().flatten().enumerate() {
        cancel.check()?;
        ensure!(
            number < MAX_ENTRIES,
            "{} holds over {MAX_ENTRIES} files; give one project as `path`, or use grep",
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

/// The few files likeliest to define `name`. Definitions are indented less than uses.
pub fn mentioning<'a>(
    sources: &'a [Source],
    name: &str,
    cancel: &Cancel,
) -> Result<Vec<&'a Source>, Cancelled> {
    let name = name.to_ascii_lowercase();
    let finder = Finder::new(&name);
    let (mut mentions, mut unindented) = (Vec::new(), 0);
    for source in sources {
        cancel.check()?;
        let Ok(mut bytes) = files::read_bytes(&source.path, MAX_FILE_BYTES) else { continue };
        bytes.make_ascii_lowercase();
        let indent = |position: usize| {
            let line = &bytes[memchr::memrchr(b'\n', &bytes[..position]).map_or(0, |end| end + 1)..];
            let is_import = ["use ", "import ", "from "].iter().any(|word| line.starts_with(word.as_bytes()));
            if is_import { usize::MAX } else { line.len() - line.trim_ascii_start().len() }
        };
        // A minified file may mention it a great many times on one line.
        let Some(least) = finder.find_iter(&bytes).take(100).map(indent).min() else { continue };
        mentions.push((least, source));
        unindented += usize::from(least == 0);
        if unindented == MAX_MENTIONS {
            break;
        }
    }
    mentions.sort_by_key(|(indent, _)| *indent);
    Ok(mentions.into_iter().take(MAX_MENTIONS).map(|(_, source)| source).collect())
}
