//! `grep` and `glob`, and what they share: limits, globs, and saying what a search left out.

mod glob;
mod grep;
mod plain_sh;
mod walk;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use globset::{GlobBuilder, GlobMatcher};

pub use self::glob::Glob;
pub use self::grep::Grep;
pub use self::walk::{list, walker};
use super::look_alike;
use crate::base::disk::{Kind, Links};
use crate::base::{Cancel, Site, text};

const MAX_TIME: Duration = Duration::from_secs(30);
const MAX_BYTES: usize = 40_000;
const MAX_PATTERN_BYTES: usize = 4096;
/// How many of each kind of thing that was left out are named.
const MAX_EXAMPLES: usize = 5;

/// The lines of a result, the limits on gathering them, and what was passed over.
struct Findings<'a> {
    lines: Vec<String>,
    bytes: usize,
    /// Matches or files. Lines of context do not count.
    results: usize,
    max_results: usize,
    is_cut: bool,
    unreadable: usize,
    /// The files that a deny rule keeps from the search.
    denied: usize,
    links: LeftOut,
    binary_files: LeftOut,
    deadline: Instant,
    cancel: &'a Cancel,
}

/// Paths of one kind that were not searched.
#[derive(Default)]
struct LeftOut {
    count: usize,
    examples: Vec<PathBuf>,
}

/// A glob as ripgrep reads one: without a slash it matches names at any depth, and `!` negates it.
struct Filter {
    matcher: GlobMatcher,
    is_by_name: bool,
    is_negated: bool,
}

fn search_root(site: &Site, path: Option<&str>) -> Result<PathBuf> {
    let root = site.resolve(path.unwrap_or("."));
    let name = site.show(&root);
    let facts = match site.inspect(&root, Links::Follow) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!(
                "cannot search {name}: there is no such file or folder{}",
                look_alike::suggestion(site, &root)
            )
        }
        facts => facts.with_context(|| format!("cannot search {name}"))?,
    };
    ensure!(facts.kind != Kind::Other, "{name} is neither a file nor a folder");
    Ok(root)
}

fn check_length(pattern: &str) -> Result<()> {
    ensure!(pattern.len() <= MAX_PATTERN_BYTES, "the pattern is over {MAX_PATTERN_BYTES} bytes; shorten it");
    Ok(())
}

/// Splits a glob after the folders that it spells out: `src/ui/` and `**/*.rs`.
fn split_off_folders(pattern: &str) -> (&str, &str) {
    let first_wildcard = pattern.find(['*', '?', '[', '{', '!', '\\']).unwrap_or(pattern.len());
    let end_of_folders = pattern[..first_wildcard].rfind('/').map_or(0, |slash| slash + 1);
    pattern.split_at(end_of_folders)
}

impl<'a> Findings<'a> {
    fn new(max_results: usize, cancel: &'a Cancel) -> Self {
        Self {
            lines: Vec::new(),
            bytes: 0,
            results: 0,
            max_results,
            is_cut: false,
            unreadable: 0,
            denied: 0,
            links: LeftOut::default(),
            binary_files: LeftOut::default(),
            deadline: Instant::now() + MAX_TIME,
            cancel,
        }
    }

    /// Whether the search must stop.
    fn is_over(&self) -> bool {
        self.is_cut || self.cancel.is_cancelled() || Instant::now() > self.deadline
    }

    fn is_full(&self) -> bool {
        self.results == self.max_results
    }

    fn add_result(&mut self, line: String) {
        self.is_cut |= self.is_full();
        self.add_line(line);
        if !self.is_cut {
            self.results += 1;
        }
    }

    fn add_line(&mut self, line: String) {
        self.bytes += line.len() + 1;
        self.is_cut |= self.bytes > MAX_BYTES;
        if !self.is_cut {
            self.lines.push(line);
        }
    }

    /// The result's text. `nothing_found` opens the note that stands in for an empty one.
    fn finish(mut self, nothing_found: &str, root: &Path, site: &Site) -> Result<String> {
        self.cancel.check()?;
        if self.is_cut {
            let count = self.results;
            self.lines.push(format!("[there are more than these {count}; narrow the pattern or the path]"));
        } else if Instant::now() > self.deadline {
            self.lines.push(format!("[stopped after {}; narrow the path]", text::duration(MAX_TIME)));
        } else if self.lines.is_empty() {
            let note = format!("[{nothing_found}{}]", self.what_was_left_out(root, site));
            self.lines.push(note);
        }
        if self.denied > 0 {
            self.lines
                .push(format!("[a deny rule of the user's left out {}]", text::count(self.denied, "file")));
        }
        if self.unreadable > 0 {
            self.lines.push(format!("[{} could not be read]", text::count(self.unreadable, "path")));
        }
        Ok(self.lines.join("\n"))
    }

    fn what_was_left_out(&self, root: &Path, site: &Site) -> String {
        let mut kinds = Vec::new();
        if site.is_dir(root) {
            let examples = match site.plain_sh() {
                Some(_) => Vec::new(),
                None => walk::ignored_examples(root, MAX_EXAMPLES),
            };
            if examples.is_empty() {
                kinds.push("any ignored files".to_owned());
            } else {
                kinds.push(format!("ignored files, such as {}", names(&examples, site)));
            }
        }
        kinds.extend(self.links.describe("link", site));
        let mut sentences = String::new();
        if !kinds.is_empty() {
            sentences += &format!(". Left out: {}. To search one, give it as `path`", kinds.join("; "));
        }
        if let Some(binary) = self.binary_files.describe("binary file", site) {
            sentences += &format!(". Not searched: {binary}");
        }
        sentences
    }
}

impl LeftOut {
    fn add(&mut self, path: &Path) {
        self.count += 1;
        if self.examples.len() < MAX_EXAMPLES {
            self.examples.push(path.into());
        }
    }

    /// As in `2 links (docs, vendor)`.
    fn describe(&self, noun: &str, site: &Site) -> Option<String> {
        if self.count == 0 {
            return None;
        }
        let more = if self.count > self.examples.len() { ", …" } else { "" };
        Some(format!("{} ({}{more})", text::count(self.count, noun), names(&self.examples, site)))
    }
}

fn names(paths: &[PathBuf], site: &Site) -> String {
    paths.iter().map(|path| site.show(path)).collect::<Vec<_>>().join(", ")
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

    /// The filter for the `rest` of a glob whose leading folders have been split off.
    fn after_folders(rest: &str) -> Result<Self> {
        // The `./` keeps `src/*.rs` from matching at any depth below `src`.
        if rest.is_empty() { Self::new("*") } else { Self::new(&format!("./{rest}")) }
    }

    fn accepts(&self, root: &Path, path: &Path) -> bool {
        let name = Path::new(path.file_name().unwrap_or_default());
        let subject = if self.is_by_name { name } else { path.strip_prefix(root).unwrap_or(path) };
        self.matcher.is_match(subject) != self.is_negated
    }
}
