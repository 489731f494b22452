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

/// The few files likeliest to define a name.
pub struct Mentions<'a> {
    pub likely: Vec<&'a Source>,
    /// Whether other files mention it too.
    pub has_more: bool,
}

pub fn mentioning<'a>(sources: &'a [Source], name: &str, cancel: &Cancel) -> Result<Mentions<'a>, Cancelled> {
    let name = name.to_ascii_lowercase();
    let finder = Finder::new(&name);
    let (mut mentions, mut surest) = (Vec::new(), 0);
    for source in sources {
        cancel.check()?;
        let Ok(mut bytes) = files::read_bytes(&source.path, MAX_FILE_BYTES) else { continue };
        bytes.make_ascii_lowercase();
        let lead =
            |end: usize| &bytes[memchr::memrchr(b'\n', &bytes[..end]).map_or(0, |newline| newline + 1)..end];
        // A minified file may mention it a great many times on one line.
        let Some(least) = finder.find_iter(&bytes).take(100).map(lead).map(doubt).min() else { continue };
        mentions.push((least, source));
        surest += usize::from(least == 0);
        if surest > MAX_MENTIONS {
            break;
        }
    }
    mentions.sort_by_key(|(doubt, _)| *doubt);
    let has_more = mentions.len() > MAX_MENTIONS;
    Ok(Mentions {
        likely: mentions.into_iter().take(MAX_MENTIONS).map(|(_, source)| source).collect(),
        has_more,
    })
}

/// How unlike a definition a name is that has `lead` before it on its line. Uses are indented more.
fn doubt(lead: &[u8]) -> usize {
    let code = lead.trim_ascii_start();
    if ["use ", "import ", "from ", "//", "/*", "* ", "# "]
        .iter()
        .any(|word| code.starts_with(word.as_bytes()))
    {
        return usize::MAX;
    }
    lead.len() - code.len() + usize::from(code.iter().any(|mark| b"{(=".contains(mark)))
}
