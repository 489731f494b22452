//! The `grep` tool: lines by regular expression.

use std::fs::{File, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, anyhow};
use grep_regex::RegexMatcherBuilder;
use grep_searcher::{BinaryDetection, SearcherBuilder, sinks};
use serde::Deserialize;
use serde_json::Value;

use super::{Filter, Findings, check_length, search_root};
use crate::base::{Cancel, Site, text};
use crate::call::{Call, Effect, Plan};
use crate::tool::{self, Field, Tool, ToolOutput, ToolSpec};

const MAX_MATCHES: usize = 250;
const MAX_SHOWN_BYTES: usize = 300;
/// A file with a longer line counts as unreadable.
const MAX_LINE_BYTES: usize = 8 << 20;
const MAX_REGEX_BYTES: usize = 10 << 20;

const DESCRIPTION: &str = "Search file contents by regex (ripgrep syntax; `(?i)` ignores case). Gives \
path:line:text. `glob` filters files, as in `*.py`. Honours .gitignore.";

pub struct Grep(pub Arc<Site>);

#[derive(Deserialize)]
struct Input {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
}

/// A file that ends early when the search must, however large it is.
struct Bounded<'a> {
    file: File,
    deadline: Instant,
    cancel: &'a Cancel,
}

impl Tool for Grep {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("grep", DESCRIPTION)
            .required("pattern", Field::string())
            .optional("path", Field::string())
            .optional("glob", Field::string())
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let input: Input = tool::parse(input)?;
        Ok(Plan::search(Effect::Read, "grep", &input.pattern, input.path.as_deref()))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let (Self(site), Input { pattern, path, glob }) = (self, tool::parse(input)?);
        check_length(&pattern)?;
        let mut matcher = RegexMatcherBuilder::new();
        matcher.multi_line(true).crlf(true).line_terminator(Some(b'\n')).size_limit(MAX_REGEX_BYTES);
        let matcher = matcher.build(&pattern).map_err(|error| {
            anyhow!("bad pattern: {error}\nA pattern matches within one line. Escape ( [ {{ . * + ? with a backslash")
        })?;
        let (root, filter) =
            (search_root(site, path.as_deref())?, glob.as_deref().map(Filter::new).transpose()?);
        let mut searcher = SearcherBuilder::new();
        let mut searcher =
            searcher.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(MAX_LINE_BYTES)).build();
        let mut findings = Findings::new(MAX_MATCHES, &call.cancel);
        findings.walk(&root, |findings, entry| {
            let is_file = entry.file_type().is_some_and(|kind| kind.is_file());
            // People write a glob from where they stand as often as from the folder they search.
            let is_chosen = |filter: &Filter| {
                filter.accepts(&root, entry.path())
                    || (!filter.is_negated && filter.accepts(&site.cwd, entry.path()))
            };
            if !is_file || !filter.as_ref().is_none_or(is_chosen) {
                return;
            }
            let deadline = findings.deadline;
            let sink =
                sinks::Lossy(|number, line| Ok(findings.add(hit(&site.show(entry.path()), number, line))));
            let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(entry.path());
            let source = file.map(|file| Bounded { file, deadline, cancel: &call.cancel });
            let searched = source.and_then(|source| searcher.search_reader(&matcher, source, sink));
            findings.unreadable += usize::from(searched.is_err());
        });
        Ok(findings.finish()?.into())
    }
}

impl Read for Bounded<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.cancel.is_cancelled() || Instant::now() > self.deadline {
            Ok(0)
        } else {
            self.file.read(buffer)
        }
    }
}

fn hit(name: &str, number: u64, line: &str) -> String {
    let line = line.trim_end_matches(['\r', '\n']);
    let shown = text::head(line, MAX_SHOWN_BYTES);
    format!("{name}:{number}:{shown}{}", if shown.len() < line.len() { "…" } else { "" })
}
