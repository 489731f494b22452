//! The `grep` tool: lines by regular expression.

use std::fs::OpenOptions;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, anyhow};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{
    BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkContextKind, SinkMatch,
};
use serde::Deserialize;
use serde_json::Value;

use super::plain_sh::Sieve;
use super::walk::{Found, walk};
use super::{Filter, Findings, check_length, search_root, split_off_folders};
use crate::base::{Cancel, Site, text};
use crate::call::{Call, Effect, Plan};
use crate::tool::{self, Field, Tool, ToolOutput, ToolSpec};

const USUAL_MAX_RESULTS: usize = 250;
const MAX_CONTEXT_LINES: usize = 1000;
const MAX_SHOWN_BYTES: usize = 300;
/// A file with a longer line counts as unreadable. So does a larger file in a multiline search.
const MAX_HELD_BYTES: usize = 8 << 20;
const MAX_REGEX_BYTES: usize = 10 << 20;

const DESCRIPTION: &str = "Search file contents by regex (ripgrep syntax). Gives path:line:text. `glob` \
filters files, as in `*.py`. Honours .gitignore.";

pub struct Grep(pub Arc<Site>);

#[derive(Deserialize)]
struct Input {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
    #[serde(default)]
    ignore_case: bool,
    context: Option<usize>,
    before: Option<usize>,
    after: Option<usize>,
    #[serde(default)]
    files_only: bool,
    #[serde(default)]
    multiline: bool,
    max_results: Option<usize>,
}

/// Where a search starts, and which of the files there it reads.
struct Scope {
    root: PathBuf,
    filter: Option<Filter>,
    /// Whether the filter is also tried from the working directory. People write a glob from where they
    /// stand as often as from the folder that they search.
    tries_cwd: bool,
}

/// Adds what the searcher finds in one file to the findings.
struct FileSink<'a, 'b> {
    findings: &'a mut Findings<'b>,
    path: &'a Path,
    site: &'a Site,
    files_only: bool,
}

/// A file that ends early when the search must, however large it is.
struct Bounded<'a, R> {
    file: R,
    deadline: Instant,
    cancel: &'a Cancel,
}

impl Tool for Grep {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("grep", DESCRIPTION)
            .required("pattern", Field::string())
            .optional("path", Field::string())
            .optional("glob", Field::string())
            .optional("ignore_case", Field::boolean())
            .optional("context", Field::integer())
            .optional("before", Field::integer())
            .optional("after", Field::integer())
            .optional("files_only", Field::boolean())
            .optional("multiline", Field::boolean())
            .optional("max_results", Field::integer())
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let input: Input = tool::parse(input)?;
        Ok(Plan::search(Effect::Read, "grep", &input.pattern, input.path.as_deref()).fanning_out())
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let Self(site) = self;
        let input: Input = tool::parse(input)?;
        let matcher = input.matcher()?;
        let mut searcher = input.searcher();
        let scope = Scope::new(&input, site)?;
        let max_results = input.max_results.filter(|count| *count > 0).unwrap_or(USUAL_MAX_RESULTS);

        let mut findings = Findings::new(max_results, &call.cancel);
        let denied = call.denied_at(site).walking(&scope.root);
        let mut searched = 0;
        let mut walk = walk(site, &scope.root, &call.cancel)?;
        let mut sieve = None;
        if let Some(sh) = site.plain_sh() {
            // Far files are sifted many at a time, so all of them must be known first.
            let found: Vec<Found> = walk.collect();
            let files = found.iter().filter_map(|found| match found {
                Found::File(path) if scope.includes(path, site) && !denied.hides(path) => Some(path.clone()),
                _ => None,
            });
            let context =
                (!input.spans_lines()).then(|| searcher.before_context().max(searcher.after_context()));
            sieve = Some((sh, Sieve::new(site, files.collect(), &input.pattern, input.ignore_case, context)));
            walk = Box::new(found.into_iter());
        }
        for found in walk {
            if findings.is_over() {
                break;
            }
            match found {
                Found::File(path) if scope.includes(&path, site) && denied.hides(&path) => {
                    findings.denied += 1
                }
                Found::File(path) if scope.includes(&path, site) => {
                    searched += 1;
                    let deadline = findings.deadline;
                    let sink =
                        FileSink { findings: &mut findings, path: &path, site, files_only: input.files_only };
                    let file = match &mut sieve {
                        Some((sh, sieve)) => sieve.open(sh, &path),
                        None => open(&path),
                    };
                    let outcome = file.and_then(|file| {
                        searcher.search_reader(
                            &matcher,
                            Bounded { file, deadline, cancel: &call.cancel },
                            sink,
                        )
                    });
                    if outcome.is_err() {
                        findings.unreadable += 1;
                    }
                }
                Found::Link(path) if site.is_dir(&path) || scope.includes(&path, site) => {
                    findings.links.add(&path)
                }
                Found::Unreadable => findings.unreadable += 1,
                Found::File(_) | Found::Link(_) | Found::Special(_) => {}
            }
        }
        let nothing_found = if searched == 0 && input.glob.is_some() {
            "no matches, since no file fits `glob`".to_owned()
        } else {
            format!("no matches in {}", text::count(searched, "file"))
        };
        Ok(findings.finish(&nothing_found, &scope.root, site)?.into())
    }
}

fn open(path: &Path) -> io::Result<Box<dyn Read + Send>> {
    // Without O_NONBLOCK, some files under /proc would block for ever.
    Ok(Box::new(OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)?))
}

impl Input {
    fn matcher(&self) -> Result<RegexMatcher> {
        check_length(&self.pattern)?;
        let mut builder = RegexMatcherBuilder::new();
        // Here `multi_line` only makes ^ and $ match at each line.
        builder.multi_line(true).crlf(true).case_insensitive(self.ignore_case).size_limit(MAX_REGEX_BYTES);
        if self.spans_lines() {
            builder.line_terminator(None).dot_matches_new_line(self.multiline);
        } else {
            builder.line_terminator(Some(b'\n'));
        }
        let advice = "To match ( [ { . * + ? themselves, put a backslash before them";
        builder.build(&self.pattern).map_err(|error| anyhow!("bad pattern: {error}\n{advice}"))
    }

    fn searcher(&self) -> Searcher {
        // Models that fill in every field send 0 for "not given".
        let lines = |one_side: Option<usize>| {
            let count = one_side.filter(|count| *count > 0).or(self.context).unwrap_or(0);
            if self.files_only { 0 } else { count.min(MAX_CONTEXT_LINES) }
        };
        SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(MAX_HELD_BYTES))
            .multi_line(self.spans_lines())
            .before_context(lines(self.before))
            .after_context(lines(self.after))
            .build()
    }

    /// A pattern that spells out a newline can only be meant to span lines.
    fn spans_lines(&self) -> bool {
        self.multiline || self.pattern.contains('\n') || self.pattern.replace(r"\\", "").contains(r"\n")
    }
}

impl Scope {
    fn new(input: &Input, site: &Site) -> Result<Self> {
        let root = search_root(site, input.path.as_deref())?;
        let Some(glob) = &input.glob else { return Ok(Self { root, filter: None, tries_cwd: false }) };
        // A folder that the glob names is searched even if it is ignored, as one in `path` is.
        let (folders, rest) = split_off_folders(glob);
        let stays_below = !folders.starts_with('/') && !folders.split('/').any(|part| part == "..");
        let named: PathBuf = root.join(folders).components().collect();
        if !folders.is_empty() && stays_below && site.is_dir(&named) {
            return Ok(Self { root: named, filter: Some(Filter::after_folders(rest)?), tries_cwd: false });
        }
        let filter = Filter::new(glob)?;
        Ok(Self { root, tries_cwd: !filter.is_negated, filter: Some(filter) })
    }

    fn includes(&self, path: &Path, site: &Site) -> bool {
        let Some(filter) = &self.filter else { return true };
        filter.accepts(&self.root, path) || (self.tries_cwd && filter.accepts(&site.cwd, path))
    }
}

impl FileSink<'_, '_> {
    /// `src/a.rs:12:text` for a match, and with `-` as the `mark` for context, as grep prints them.
    fn line(&self, number: u64, mark: char, bytes: &[u8]) -> String {
        let decoded = String::from_utf8_lossy(bytes);
        let whole = decoded.trim_end_matches(['\r', '\n']);
        let shown = text::head(whole, MAX_SHOWN_BYTES);
        let ellipsis = if shown.len() < whole.len() { "…" } else { "" };
        format!("{}{mark}{number}{mark}{shown}{ellipsis}", self.site.show(self.path))
    }
}

/// Each method returns whether the search of this file is to go on.
impl Sink for FileSink<'_, '_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        if self.files_only {
            self.findings.add_result(self.site.show(self.path));
            return Ok(false);
        }
        let first = found.line_number().unwrap_or(1);
        for (number, bytes) in (first..).zip(found.lines()) {
            let line = self.line(number, ':', bytes);
            if number == first {
                self.findings.add_result(line);
            } else {
                self.findings.add_line(line);
            }
        }
        Ok(!self.findings.is_cut)
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext) -> io::Result<bool> {
        let is_before = *context.kind() == SinkContextKind::Before;
        // The match that such a line leads up to will not be shown.
        if !(is_before && self.findings.is_full()) {
            let line = self.line(context.line_number().unwrap_or(1), '-', context.bytes());
            self.findings.add_line(line);
        }
        Ok(!self.findings.is_cut)
    }

    fn binary_data(&mut self, _: &Searcher, _offset: u64) -> io::Result<bool> {
        self.findings.binary_files.add(self.path);
        Ok(false)
    }
}

impl<R: Read> Read for Bounded<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.cancel.is_cancelled() || Instant::now() > self.deadline {
            return Ok(0);
        }
        self.file.read(buffer)
    }
}
