//! `grep` and `glob`, and the walk they share, which honours ignore files and ends in bounded time.

mod glob;
mod grep;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use globset::{GlobBuilder, GlobMatcher};
use ignore::WalkBuilder;

pub use glob::Glob;
pub use grep::Grep;

use crate::base::{Cancel, Site, text};

const MAX_TIME: Duration = Duration::from_secs(30);
const MAX_BYTES: usize = 40_000;
const MAX_PATTERN_BYTES: usize = 4096;

/// The lines of a result, and the limits on gathering them.
struct Findings<'a> {
    lines: Vec<String>,
    max_lines: usize,
    bytes: usize,
    is_cut: bool,
    unreadable: usize,
    deadline: Instant,
    cancel: &'a Cancel,
}

/// A glob as ripgrep reads one: without a slash it matches names at any depth, and `!` negates it.
struct Filter {
    matcher: GlobMatcher,
    is_by_name: bool,
    is_negated: bool,
}

/// Walks in name order, hidden files included, but not `.git` or what ignore files name.
pub fn walker(root: &Path) -> WalkBuilder {
    let mut walker = WalkBuilder::new(root);
    walker.hidden(false).require_git(root.ancestors().any(|dir| dir.join(".git").exists()));
    walker.filter_entry(|entry| entry.file_name() != ".git").sort_by_file_name(Ord::cmp);
    walker
}

fn search_root(site: &Site, path: Option<&str>) -> Result<PathBuf> {
    let root = site.resolve(path.unwrap_or("."));
    let metadata = root.metadata().with_context(|| format!("cannot search {}", site.show(&root)))?;
    ensure!(metadata.is_dir() || metadata.is_file(), "{} is neither a file nor a folder", site.show(&root));
    Ok(root)
}

fn check_length(pattern: &str) -> Result<()> {
    ensure!(pattern.len() <= MAX_PATTERN_BYTES, "the pattern is over {MAX_PATTERN_BYTES} bytes; shorten it");
    Ok(())
}

impl<'a> Findings<'a> {
    fn new(max_lines: usize, cancel: &'a Cancel) -> Self {
        let deadline = Instant::now() + MAX_TIME;
        Self { lines: Vec::new(), max_lines, bytes: 0, is_cut: false, unreadable: 0, deadline, cancel }
    }

    /// Calls `visit` for each entry below `root` that is not a folder, until a limit is reached.
    fn walk(&mut self, root: &Path, mut visit: impl FnMut(&mut Self, &ignore::DirEntry)) {
        for entry in walker(root).build() {
            match entry {
                _ if self.is_cut || self.cancel.is_cancelled() || Instant::now() > self.deadline => break,
                Ok(entry) if !entry.file_type().is_some_and(|kind| kind.is_dir()) => visit(self, &entry),
                Ok(_) => {}
                Err(error) => self.unreadable += usize::from(error.is_io()),
            }
        }
    }

    /// Returns whether there is room for more.
    fn add(&mut self, line: String) -> bool {
        self.bytes += line.len();
        self.is_cut = self.lines.len() == self.max_lines || self.bytes > MAX_BYTES;
        if !self.is_cut {
            self.lines.push(line);
        }
        !self.is_cut
    }

    fn finish(mut self) -> Result<String> {
        self.cancel.check()?;
        if self.is_cut {
            self.lines.push(format!(
                "[there are more than these {}; narrow the pattern or the path]",
                self.lines.len()
            ));
        } else if Instant::now() > self.deadline {
            self.lines.push(format!("[stopped after {}; narrow the path]", text::duration(MAX_TIME)));
        } else if self.lines.is_empty() {
            self.lines.push("[no matches; ignored files are searched only when `path` names them]".into());
        }
        if self.unreadable > 0 {
            self.lines.push(format!("[{} could not be read]", text::count(self.unreadable, "path")));
        }
        Ok(self.lines.join("\n"))
    }
}

impl Filter {
    fn new(pattern: &str) -> Result<Self> {
        check_length(pattern)?;
        let positive = pattern.strip_prefix('!').unwrap_or(pattern);
        let glob = GlobBuilder::new(positive.trim_start_matches("./"))
            .literal_separator(true)
            .empty_alternates(true)
            .build()?;
        Ok(Self {
            matcher: glob.compile_matcher(),
            is_by_name: !positive.contains('/'),
            is_negated: positive != pattern,
        })
    }

    fn accepts(&self, root: &Path, path: &Path) -> bool {
        let name = Path::new(path.file_name().unwrap_or_default());
        let subject = if self.is_by_name { name } else { path.strip_prefix(root).unwrap_or(path) };
        self.matcher.is_match(subject) != self.is_negated
    }
}
