//! Whatever stands at a path: a file, a link or nothing.

use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::Result;

use super::Existing;
use crate::base::disk::{Kind, Links};
use crate::base::{Site, files};

/// What is at a path, for undo, which must cope with whatever a command has left there.
pub enum Occupant {
    /// Also where a folder is: the files in it have paths of their own.
    Nothing,
    File(Existing),
    /// With the path that it leads to.
    Link(Vec<u8>),
}

impl Occupant {
    pub fn at(site: &Site, path: &Path) -> Result<Self> {
        let kind = match site.inspect(path, Links::Keep) {
            Ok(facts) => facts.kind,
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(Self::Nothing);
            }
            Err(error) => return Err(error.into()),
        };
        Ok(match (kind, site.plain_sh()) {
            (Kind::Folder, _) => Self::Nothing,
            (Kind::Link, Some(sh)) => Self::Link(sh.read_link(path)?),
            (Kind::Link, None) => Self::Link(path.read_link()?.into_os_string().into_encoded_bytes()),
            (Kind::File | Kind::Other, _) => Existing::on(site, path)?.map_or(Self::Nothing, Self::File),
        })
    }

    pub fn file(&self) -> Option<&Existing> {
        match self {
            Self::File(file) => Some(file),
            Self::Nothing | Self::Link(_) => None,
        }
    }

    pub fn hash(&self) -> io::Result<Option<String>> {
        match self {
            Self::Nothing => Ok(None),
            Self::File(file) => file.hash().map(Some),
            Self::Link(target) => Ok(Some(content_hash(target, true))),
        }
    }
}

/// A link must not be taken for a file whose text is the link's target.
pub fn content_hash(bytes: &[u8], is_link: bool) -> String {
    let digest = files::digest(bytes);
    if is_link { format!("link:{digest}") } else { digest }
}
