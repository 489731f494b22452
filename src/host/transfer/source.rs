//! The end of a folder's copy that is read: what is in it, its files' hashes, and its small files.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use super::{below, hash_of};
use crate::base::disk::{Kind, Links};
use crate::base::{Site, files, posix};
use crate::call::Call;

/// A file of up to this size travels with others in one message.
pub const SMALL_FILE_BYTES: u64 = 256 << 10;
const MAX_ENTRIES: usize = 50_000;

/// The reply is `None` if `path` is no folder.
#[derive(Serialize, Deserialize)]
pub struct ListFolder {
    pub path: String,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Listing {
    /// The folder itself is the first, and each folder comes before what is in it.
    pub entries: Vec<Entry>,
    /// What cannot be copied, each with the reason.
    pub left_out: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    /// Below the folder. It is empty for the folder itself.
    pub path: String,
    pub shape: Shape,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    Folder { mode: u32 },
    File { mode: u32, size: u64 },
    Link { target: String },
}

/// The reply has a hash for each path, or `None` where the file cannot be read.
#[derive(Serialize, Deserialize)]
pub struct HashFiles {
    pub root: String,
    pub paths: Vec<String>,
}

/// The reply has each file, or why it cannot be read.
#[derive(Serialize, Deserialize)]
pub struct ReadFiles {
    pub root: String,
    pub paths: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct SmallFile {
    pub base64: String,
    pub hash: String,
}

pub fn list(site: &Site, ListFolder { path }: ListFolder, call: &Call) -> Result<Option<Listing>> {
    let root = site.resolve(path);
    let Some(facts) = site.inspect(&root, Links::Follow).ok().filter(|facts| facts.kind == Kind::Folder)
    else {
        return Ok(None);
    };
    let denied = call.denied_at(site).walking(&root);
    denied.check(&root, false)?;
    let mut listing = Listing::default();
    listing.entries.push(Entry { path: String::new(), shape: Shape::Folder { mode: facts.mode & 0o777 } });
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        let names = match names_in(site, &root.join(&folder)) {
            Ok(names) => names,
            Err(error) if folder.as_os_str().is_empty() => bail!("cannot read {}: {error}", site.show(&root)),
            Err(error) => {
                listing.left_out.push(format!("what is in {}: {error}", folder.display()));
                continue;
            }
        };
        for path in names.into_iter().map(|name| folder.join(name)) {
            call.cancel.check()?;
            ensure!(
                listing.entries.len() + listing.left_out.len() < MAX_ENTRIES,
                "nothing was copied: it holds over {MAX_ENTRIES} files. Copy it in parts, or pack it with tar"
            );
            let entry = if denied.hides(&root.join(&path)) {
                Err(anyhow::anyhow!("a rule denies reading it"))
            } else {
                entry_at(site, &root, &path)
            };
            match entry {
                Ok(entry) => {
                    if matches!(entry.shape, Shape::Folder { .. }) {
                        folders.push(path);
                    }
                    listing.entries.push(entry);
                }
                Err(error) => listing.left_out.push(format!("{}: {error:#}", path.display())),
            }
        }
    }
    Ok(Some(listing))
}

pub fn hash(site: &Site, HashFiles { root, paths }: HashFiles, call: &Call) -> Result<Vec<Option<String>>> {
    let root = site.resolve(root);
    let denied = call.denied_at(site);
    let hash_one = |path: &String| {
        let path = below(&root, path).ok().filter(|path| !denied.hides(path))?;
        hash_of(site, &path, &call.cancel).ok()
    };
    let hashes = paths.iter().map(hash_one).collect();
    call.cancel.check()?;
    Ok(hashes)
}

pub fn read(
    site: &Site,
    ReadFiles { root, paths }: ReadFiles,
    call: &Call,
) -> Vec<Result<SmallFile, String>> {
    let root = site.resolve(root);
    let denied = call.denied_at(site);
    let read_one = |path: &String| -> Result<SmallFile> {
        call.cancel.check()?;
        let path = below(&root, path)?;
        denied.check(&path, false)?;
        let facts = site.inspect(&path, Links::Keep)?;
        ensure!(facts.kind == Kind::File, "it is no longer a file");
        let mut bytes = Vec::new();
        site.open(&path, &facts)?.take(SMALL_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= SMALL_FILE_BYTES, "it is growing; copy it again");
        Ok(SmallFile { hash: files::digest(&bytes), base64: BASE64_STANDARD.encode(bytes) })
    };
    paths.iter().map(|path| read_one(path).map_err(|error| format!("cannot read it: {error:#}"))).collect()
}

/// Where the link at `path` leads, as it is written.
pub fn link_target(site: &Site, path: &Path) -> Result<String> {
    let bytes = match site.plain_sh() {
        Some(sh) => sh.read_link(path)?,
        None => path.read_link()?.into_os_string().into_encoded_bytes(),
    };
    String::from_utf8(bytes).ok().context("it links to a name that is not UTF-8")
}

fn entry_at(site: &Site, root: &Path, path: &Path) -> Result<Entry> {
    let name = path.to_str().context("its name is not UTF-8")?;
    let facts = site.inspect(&root.join(path), Links::Keep)?;
    let mode = facts.mode & 0o777;
    let shape = match facts.kind {
        Kind::Folder => Shape::Folder { mode },
        Kind::File => Shape::File { mode, size: facts.size },
        Kind::Link => Shape::Link { target: link_target(site, &root.join(path))? },
        Kind::Other => bail!("it is a pipe, a socket or a device"),
    };
    Ok(Entry { path: name.into(), shape })
}

/// Sorted.
fn names_in(site: &Site, folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut names: Vec<PathBuf> = Vec::new();
    if let Some(sh) = site.plain_sh() {
        let output = sh.output_of(&format!(
            r#"cd {} && ls >/dev/null || exit
            for name in * .[!.]* ..?*; do if [ -e "$name" ] || [ -h "$name" ]; then printf '%s\0' "$name"; fi; done"#,
            posix::quote(folder)
        ))?;
        let listed = output.split(|byte| *byte == 0).filter(|name| !name.is_empty());
        names.extend(listed.map(|name| OsStr::from_bytes(name).into()));
    } else {
        // One past the limit is enough to refuse the copy.
        for entry in folder.read_dir()?.take(MAX_ENTRIES + 1) {
            names.push(entry?.file_name().into());
        }
    }
    names.sort();
    names.dedup();
    Ok(names)
}
