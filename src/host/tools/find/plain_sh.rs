//! Walking and searching over plain `sh`.
//!
//! Regular expressions and ignore rules differ from one machine's programs to the next, so both are
//! still applied here. The far `find` only lists, and the far `grep` only passes over lines that
//! cannot match, which spares the link most of the bytes.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::io::{self, Cursor, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::literal::{ExtractKind, Extractor};

use super::walk::Found;
use crate::base::disk::Links;
use crate::base::plain_sh::{Event, PlainSh};
use crate::base::posix::quote;
use crate::base::{Cancel, Site, text};

/// Half of what a search may take.
const MAX_LISTING_TIME: Duration = Duration::from_secs(15);
const MAX_LISTING_BYTES: usize = 16 << 20;
const MAX_IGNORE_FILES: usize = 100;
/// How many files one far `grep` is given.
const BATCH: usize = 200;

/// What is below a folder, less what `.gitignore` files name.
pub struct Listing {
    pub entries: BTreeMap<PathBuf, EntryKind>,
    pub unreadable: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EntryKind {
    File,
    Folder,
    /// A link, a pipe, a socket or a device.
    Other,
}

/// Opens far files for one search.
pub struct Sieve<'a> {
    site: &'a Site,
    /// `-e TEXT` for each text of which every match must hold one. `None` if there is no such set.
    needles: Option<String>,
    /// How many lines around a match are wanted. `None` for all.
    context: Option<usize>,
    /// The files to search, in order.
    files: Vec<PathBuf>,
    /// Those of `files` that the far `grep` has been through.
    sifted: usize,
    hopeless: HashSet<PathBuf>,
}

pub fn list(
    site: &Site,
    sh: &PlainSh,
    root: &Path,
    depth: Option<usize>,
    cancel: &Cancel,
) -> io::Result<Listing> {
    // The rules of the folders from the working directory down to `root` apply below it too.
    let above = root.ancestors().take_while(|dir| *dir == root || dir.starts_with(&site.cwd));
    let mut ignore_files = read_ignore_files(sh, above.map(|dir| dir.join(".gitignore")).collect())?;
    // The caller has asked for `root`, so rules that would hide all of it do not apply.
    let any_file = root.join("a-name-that-no-rule-spells-out");
    ignore_files.retain(|file| !file.rules().matched_path_or_any_parents(&any_file, false).is_ignore());

    let mut listing = run_find(sh, root, depth, &ignore_files, cancel)?;
    let is_inner_rules = |path: &&PathBuf| path.ends_with(".gitignore") && path.parent() != Some(root);
    let inner = listing.entries.keys().filter(is_inner_rules).take(MAX_IGNORE_FILES).cloned().collect();
    ignore_files.extend(read_ignore_files(sh, inner)?);
    // The nearest file that speaks of a path decides.
    ignore_files.sort_by_key(|file| std::cmp::Reverse(file.folder.components().count()));
    let rules: Vec<Gitignore> = ignore_files.iter().map(IgnoreFile::rules).collect();

    let mut ignored_folder: Option<PathBuf> = None;
    listing.entries.retain(|path, kind| {
        // The entries are in order, so those of a folder follow it.
        if ignored_folder.as_ref().is_some_and(|folder| path.starts_with(folder)) {
            return false;
        }
        let is_folder = *kind == EntryKind::Folder;
        let applying = rules.iter().filter(|rules| path.starts_with(rules.path()) && path != rules.path());
        let verdict = applying.map(|rules| rules.matched(path, is_folder)).find(|verdict| !verdict.is_none());
        let is_ignored = path != root && verdict.is_some_and(|verdict| verdict.is_ignore());
        if is_ignored && is_folder {
            ignored_folder = Some(path.clone());
        }
        !is_ignored
    });
    Ok(listing)
}

impl Listing {
    pub fn into_found(self) -> Vec<Found> {
        let mut found: Vec<Found> = (0..self.unreadable).map(|_| Found::Unreadable).collect();
        for (path, kind) in self.entries {
            match kind {
                EntryKind::File => found.push(Found::File(path)),
                EntryKind::Other => found.push(Found::Special(path)),
                EntryKind::Folder => {}
            }
        }
        found
    }
}

struct IgnoreFile {
    folder: PathBuf,
    text: String,
}

impl IgnoreFile {
    fn rules(&self) -> Gitignore {
        let mut builder = GitignoreBuilder::new(&self.folder);
        for line in self.text.lines() {
            // A bad line leaves nothing out.
            let _ = builder.add_line(None, line);
        }
        builder.build().unwrap_or_else(|_| Gitignore::empty())
    }

    /// Tests for `find` that fit the folders which it ignores by a plain name, such as `node_modules/`.
    fn folder_tests(&self) -> Vec<String> {
        let names = self.text.lines().map(|line| line.trim_end().trim_end_matches('/'));
        let plain = names.filter(|name| !name.is_empty() && !name.contains(['*', '?', '[', '\\', '!', '#']));
        let mut tests = Vec::new();
        for name in plain.take(200) {
            let last_part = name.rsplit('/').next().unwrap_or(name);
            if self.text.lines().any(|line| line.starts_with('!') && line.contains(last_part)) {
                continue;
            }
            tests.push(if name.contains('/') {
                format!("-path {}", quote(self.folder.join(name.trim_start_matches('/'))))
            } else {
                format!("-name {}", quote(name))
            });
        }
        tests
    }
}

fn read_ignore_files(sh: &PlainSh, paths: Vec<PathBuf>) -> io::Result<Vec<IgnoreFile>> {
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let words: Vec<String> = paths.iter().map(quote).collect();
    let script = format!(
        r#"for file in {}; do [ -f "$file" ] && tr -d '\0' <"$file"; printf '\0'; done 2>/dev/null"#,
        words.join(" ")
    );
    let output = sh.output_of(&script)?;
    let files = paths.iter().zip(output.split(|byte| *byte == 0));
    let file = |(path, bytes): (&PathBuf, &[u8])| IgnoreFile {
        folder: path.parent().unwrap_or(path).into(),
        text: text::decode(bytes).into(),
    };
    Ok(files.map(file).collect())
}

/// Names end with a NUL, since they may hold any other byte. A name that is no path begins the next
/// kind of entry.
fn run_find(
    sh: &PlainSh,
    root: &Path,
    depth: Option<usize>,
    ignore_files: &[IgnoreFile],
    cancel: &Cancel,
) -> io::Result<Listing> {
    let mut skipped = vec!["-name .git".to_owned()];
    skipped.extend(ignore_files.iter().flat_map(IgnoreFile::folder_tests));
    let depth = depth.map(|depth| format!("-maxdepth {depth}")).unwrap_or_default();
    // With the slash, a link is followed if it is the root.
    let find =
        format!(r#"find "$root/" -mindepth 1 {depth} -type d \( {} \) -prune -o"#, skipped.join(" -o "));
    let script = format!(
        r#"LC_ALL=C; export LC_ALL; root={root}
        if [ ! -d "$root" ]; then printf 'files\0%s\0' "$root"; exit; fi
        exec 4>&1
        printf 'files\0'; errors=$({find} -type f -print0 2>&1 >&4)
        printf 'folders\0'; {find} -type d -print0 2>/dev/null
        printf 'others\0'; {find} ! -type f ! -type d -print0 2>/dev/null
        printf 'errors\0%s' "$errors""#,
        root = quote(root)
    );
    let output = gather(sh, &script, cancel)?;

    let mut listing = Listing { entries: BTreeMap::new(), unreadable: 0 };
    let mut kind = EntryKind::File;
    let mut names = output.split(|byte| *byte == 0);
    while let Some(name) = names.next() {
        match name {
            b"files" | b"" => {}
            b"folders" => kind = EntryKind::Folder,
            b"others" => kind = EntryKind::Other,
            b"errors" => {
                let errors = String::from_utf8_lossy(names.next().unwrap_or_default());
                let is_about_a_path =
                    |line: &str| line.contains("Permission denied") || line.contains("No such");
                if let Some(line) =
                    errors.lines().next().filter(|line| listing.entries.is_empty() && !is_about_a_path(line))
                {
                    return Err(io::Error::other(format!(
                        "its `find` failed: {}",
                        text::one_line(line, 200)
                    )));
                }
                listing.unreadable = errors.lines().count();
            }
            path => {
                listing.entries.insert(Path::new(OsStr::from_bytes(path)).components().collect(), kind);
            }
        }
    }
    Ok(listing)
}

/// The output of a script that may run long. A part of it would pass for the whole, so a limit is an error.
fn gather(sh: &PlainSh, script: &str, cancel: &Cancel) -> io::Result<Vec<u8>> {
    let process = sh.spawn(script)?;
    let deadline = Instant::now() + MAX_LISTING_TIME;
    let mut output = Vec::new();
    while output.len() < MAX_LISTING_BYTES && Instant::now() < deadline {
        cancel.check().map_err(io::Error::other)?;
        match process.next(Duration::from_millis(100))? {
            Some(Event::Output(bytes)) => output.extend(bytes),
            Some(Event::Ended) => {
                process.release();
                return Ok(output);
            }
            Some(Event::Exited(_)) | None => {}
        }
    }
    Err(io::Error::other("it holds too much to list over plain sh; narrow the path"))
}

impl<'a> Sieve<'a> {
    pub fn new(
        site: &'a Site,
        files: Vec<PathBuf>,
        pattern: &str,
        ignore_case: bool,
        context: Option<usize>,
    ) -> Self {
        Self {
            site,
            needles: needles_of(pattern, ignore_case),
            context,
            files,
            sifted: 0,
            hopeless: HashSet::new(),
        }
    }

    /// What must be searched of `path`, which is the next of the files. Lines that cannot match are
    /// left empty, so that the others keep their numbers.
    pub fn open(&mut self, sh: &PlainSh, path: &Path) -> io::Result<Box<dyn Read + Send>> {
        let Some(needles) = self.needles.clone() else { return self.open_whole(path) };
        let sifted = &self.files[self.sifted.saturating_sub(BATCH)..self.sifted];
        if !sifted.iter().any(|file| file == path) {
            self.sift(sh, &needles)?;
        }
        if self.hopeless.contains(path) {
            return Ok(Box::new(io::empty()));
        }
        let Some(context) = self.context else { return self.open_whole(path) };
        let around = if context == 0 { String::new() } else { format!("-A {context} -B {context}") };
        // Line 0 is no line of the file. It says that this is a binary file, which ends the search.
        let file = quote(path);
        let script = format!(
            r#"[ -n "$(head -c 8000 {file} | tr -dc '\0' | tr '\0' x)" ] && echo 0: && exit; exec grep -nF {around} {needles} {file}"#
        );
        let finished = sh.run(&script)?;
        match with_gaps(&finished.output).filter(|_| finished.code == 0) {
            Some(content) => Ok(Box::new(Cursor::new(content))),
            // This grep may lack an option, or have taken the file for binary.
            None => self.open_whole(path),
        }
    }

    fn open_whole(&self, path: &Path) -> io::Result<Box<dyn Read + Send>> {
        self.site.open(path, &self.site.inspect(path, Links::Follow)?)
    }

    /// Finds out which of the next files hold none of the needles.
    fn sift(&mut self, sh: &PlainSh, needles: &str) -> io::Result<()> {
        let batch = &self.files[self.sifted..self.files.len().min(self.sifted + BATCH)];
        self.sifted += batch.len();
        let words: Vec<String> = batch.iter().map(quote).collect();
        let finished = sh.run(&format!("exec grep -lF {needles} {}", words.join(" ")))?;
        // A file that is named in an error is opened too, so that it counts as unreadable. So is
        // every file if the error names none, and any whose name would span lines.
        let is_named =
            |path: &Path| memchr::memmem::find(&finished.output, path.as_os_str().as_bytes()).is_some();
        let has_failed = finished.code > 1 && !batch.iter().any(|path| is_named(path));
        self.hopeless = batch.iter().filter(|path| !has_failed && !is_named(path)).cloned().collect();
        Ok(())
    }
}

fn needles_of(pattern: &str, ignore_case: bool) -> Option<String> {
    let mut parser = ParserBuilder::new();
    let expression =
        parser.case_insensitive(ignore_case).multi_line(true).utf8(false).build().parse(pattern).ok()?;
    let mut best: Option<(usize, String)> = None;
    for kind in [ExtractKind::Prefix, ExtractKind::Suffix] {
        let sequence = Extractor::new().kind(kind).limit_total(64).extract(&expression);
        let (Some(literals), Some(shortest @ 1..)) = (sequence.literals(), sequence.min_literal_len()) else {
            continue;
        };
        // grep would take a newline for the end of a needle, and no argument can hold a NUL.
        let is_usable =
            literals.iter().all(|literal| memchr::memchr2(b'\n', 0, literal.as_bytes()).is_none());
        if is_usable && best.as_ref().is_none_or(|(length, _)| shortest > *length) {
            let options =
                literals.iter().map(|literal| format!("-e {}", quote(OsStr::from_bytes(literal.as_bytes()))));
            best = Some((shortest, options.collect::<Vec<_>>().join(" ")));
        }
    }
    best.map(|(_, options)| options)
}

/// A file that has the lines which `grep -n` printed, each at its number.
fn with_gaps(output: &[u8]) -> Option<Vec<u8>> {
    const MAX_LINE_NUMBER: usize = 256 << 20;
    let mut content = Vec::new();
    let mut lines = 0;
    for line in output.split_inclusive(|byte| *byte == b'\n').filter(|line| *line != b"--\n") {
        let digits = line.iter().position(|byte| !byte.is_ascii_digit())?;
        let number: usize = str::from_utf8(&line[..digits]).ok()?.parse().ok()?;
        if number == 0 {
            return Some(vec![0]);
        }
        let gap = number.checked_sub(lines + 1).filter(|_| number < MAX_LINE_NUMBER)?;
        content.resize(content.len() + gap, b'\n');
        content.extend(&line[digits + 1..]);
        lines = number;
    }
    (lines > 0).then_some(content)
}
