//! A definition as a server reports it, the query that it answers, and the URIs that name files.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use serde::Deserialize;

use crate::base::{Site, text};

/// The protocol numbers them from one.
#[rustfmt::skip]
pub const KINDS: [&str; 26] = [
    "file", "module", "namespace", "package", "class", "method", "property", "field", "constructor", "enum",
    "interface", "function", "variable", "constant", "string", "number", "boolean", "array", "object", "key",
    "null", "enum member", "struct", "event", "operator", "type parameter",
];

const MAX_NAME_BYTES: usize = 200;

/// `open`, or with its owner, `File::open` or `File.open`. Servers agree only on the first form.
pub struct Query<'a> {
    pub name: &'a str,
    owner: Option<&'a str>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Symbol {
    name: String,
    kind: usize,
    container_name: Option<String>,
    location: Location,
}

#[derive(Deserialize)]
struct Location {
    uri: String,
    #[serde(default)]
    range: Range,
}

#[derive(Default, Deserialize)]
struct Range {
    start: Position,
}

#[derive(Default, Deserialize)]
struct Position {
    line: u32,
}

/// Sorts best first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Hit {
    pub likeness: Likeness,
    has_other_owner: bool,
    pub path: PathBuf,
    line: u64,
    name: String,
    kind: &'static str,
    owner: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Same,
    SameButForCase,
    Start,
    Part,
    /// Whatever else the server's fuzzy search let through.
    Loose,
}

impl<'a> Query<'a> {
    /// Words before the name are dropped, as in `fn main`, and so is an argument list.
    pub fn parse(text: &'a str) -> Result<Self> {
        ensure!(text.len() <= MAX_NAME_BYTES, "`query` is over {MAX_NAME_BYTES} bytes; give one name");
        let word = text.split('(').next().and_then(|text| text.split_whitespace().next_back());
        let mut parts = word.unwrap_or_default().rsplit([':', '.']).filter(|part| !part.is_empty());
        let (name, owner) = (parts.next().unwrap_or_default(), parts.next());
        ensure!(!name.is_empty(), "`query` holds no name; give a symbol's name or a part of it");
        Ok(Self { name, owner })
    }

    /// `None` for a symbol that is not in a file.
    pub fn judge(&self, symbol: Symbol) -> Option<Hit> {
        let owner = symbol.container_name.unwrap_or_default();
        let own_name = Query::parse(&symbol.name).map_or(symbol.name.as_str(), |parsed| parsed.name);
        let (found, wanted) = (own_name.to_lowercase(), self.name.to_lowercase());
        let likeness = match found.find(&wanted) {
            _ if own_name == self.name => Likeness::Same,
            _ if found == wanted => Likeness::SameButForCase,
            Some(0) => Likeness::Start,
            Some(_) => Likeness::Part,
            None => Likeness::Loose,
        };
        let is_owned_by = |wanted| owner.contains(wanted) || symbol.name.contains(wanted);
        Some(Hit {
            likeness,
            has_other_owner: !self.owner.is_none_or(is_owned_by),
            path: path_of(&symbol.location.uri)?,
            line: u64::from(symbol.location.range.start.line) + 1,
            kind: KINDS.get(symbol.kind.wrapping_sub(1)).unwrap_or(&"symbol"),
            name: symbol.name,
            owner,
        })
    }
}

impl Hit {
    /// `open (method in File) src/file.rs:12`
    pub fn show(&self, site: &Site) -> String {
        let Self { kind, line, .. } = self;
        let [name, owner] = [&self.name, &self.owner].map(|name| text::one_line(name, MAX_NAME_BYTES));
        let within = if owner.is_empty() { "" } else { " in " };
        format!("{name} ({kind}{within}{owner}) {}:{line}", site.show(&self.path))
    }
}

pub fn uri(path: &Path) -> String {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    format!("file://{}", percent_encode(path.as_os_str().as_bytes(), ESCAPED))
}

fn path_of(uri: &str) -> Option<PathBuf> {
    Some(OsString::from_vec(percent_decode_str(uri.strip_prefix("file://")?).collect()).into())
}
