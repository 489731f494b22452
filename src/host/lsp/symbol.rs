//! A definition as a server reports it, and how well it answers a query.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::protocol::{self, Location, Position};
use crate::base::{Site, text};

/// The protocol numbers them from one.
#[rustfmt::skip]
pub const KINDS: [&str; 26] = [
    "file", "module", "namespace", "package", "class", "method", "property", "field", "constructor", "enum",
    "interface", "function", "variable", "constant", "string", "number", "boolean", "array", "object", "key",
    "null", "enum member", "struct", "event", "operator", "type parameter",
];

const MAX_NAME_BYTES: usize = 200;

/// `open`, or with its owner, `File::open` or `File.open`. Servers agree only on the first form, so they
/// are sent the name, and the owner only orders their answers.
pub struct Query<'a> {
    pub name: &'a str,
    owner: Option<&'a str>,
    pub wants_references: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Symbol {
    name: String,
    kind: usize,
    container_name: Option<String>,
    location: Location,
}

/// The fields are in the order that sorts the best hit first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Hit {
    pub likeness: Likeness,
    has_other_owner: bool,
    pub path: PathBuf,
    pub start: Position,
    name: String,
    kind: &'static str,
    owner: String,
    /// Lines to show below it, such as its references.
    pub details: Vec<String>,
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
    pub fn parse(text: &'a str, wants_references: bool) -> Result<Self> {
        ensure!(text.len() <= MAX_NAME_BYTES, "`query` is over {MAX_NAME_BYTES} bytes; give one name");
        let mut parts = parts_from_the_end(text);
        let name = parts.next().unwrap_or_default();
        ensure!(!name.is_empty(), "`query` holds no name; give a symbol's name or a part of it");
        Ok(Self { name, owner: parts.next(), wants_references })
    }

    /// `None` for a symbol that is not in a file.
    pub fn judge(&self, symbol: Symbol) -> Option<Hit> {
        let owner = symbol.container_name.unwrap_or_default();
        // gopls names a method with its owner, as in `File.open`.
        let own_name = parts_from_the_end(&symbol.name).next().unwrap_or(&symbol.name);
        let has_other_owner =
            self.owner.is_some_and(|wanted| !owner.contains(wanted) && !symbol.name.contains(wanted));
        Some(Hit {
            likeness: self.likeness(own_name),
            has_other_owner,
            path: protocol::path_of(&symbol.location.uri)?,
            start: symbol.location.range.start,
            kind: KINDS.get(symbol.kind.wrapping_sub(1)).unwrap_or(&"symbol"),
            name: symbol.name,
            owner,
            details: Vec::new(),
        })
    }

    fn likeness(&self, found: &str) -> Likeness {
        if found == self.name {
            return Likeness::Same;
        }
        let found = found.to_lowercase();
        let wanted = self.name.to_lowercase();
        if found == wanted {
            Likeness::SameButForCase
        } else if found.starts_with(&wanted) {
            Likeness::Start
        } else if found.contains(&wanted) {
            Likeness::Part
        } else {
            Likeness::Loose
        }
    }
}

impl Hit {
    /// Hits of equal rank answer the query equally well.
    pub fn rank(&self) -> (Likeness, bool) {
        (self.likeness, self.has_other_owner)
    }

    /// `open (method in File) src/file.rs:12`
    pub fn show(&self, site: &Site) -> String {
        let name = text::one_line(&self.name, MAX_NAME_BYTES);
        let mut kind = self.kind.to_owned();
        if !self.owner.trim().is_empty() {
            kind += &format!(" in {}", text::one_line(&self.owner, MAX_NAME_BYTES));
        }
        format!("{name} ({kind}) {}:{}", site.show(&self.path), self.start.line.saturating_add(1))
    }
}

/// `open` and then `File`, for `fn File::open(path)`: leading words and an argument list are dropped.
fn parts_from_the_end(text: &str) -> impl Iterator<Item = &str> {
    let before_arguments = text.split('(').next().unwrap_or_default();
    let last_word = before_arguments.split_whitespace().next_back().unwrap_or_default();
    last_word.rsplit([':', '.']).filter(|part| !part.is_empty())
}
