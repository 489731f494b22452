//! Looking at and changing the far machine's files, each step by one short script. Every path is
//! absolute, so none can be taken for an option.

use std::ffi::OsStr;
use std::io::{self, Cursor, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::PlainSh;
use crate::base::disk::{Facts, Kind, Links};
use crate::base::posix::quote;

/// A larger file is read in blocks of this size, each only when it is wanted.
const BLOCK_BYTES: u64 = 1 << 20;
const APPEND_BYTES: usize = 256 << 10;

/// Resolves the links in `$path`, dangling ones too, as far as it exists.
const REAL_PATH: &str = r#"
rest= links=0
until [ -d "$path" ]; do
    case $path in */) path=${path%/}; continue ;; esac
    if [ -h "$path" ]; then
        links=$((links + 1))
        [ $links -le 40 ] || { echo "Too many levels of symbolic links"; exit 1; }
        target=$(readlink "$path" && echo .) || exit
        target=${target%?.}
        case $target in /*) path=$target ;; *) path=${path%/*}/$target ;; esac
    else
        rest=/${path##*/}$rest
        path=${path%/*}
        path=${path:-/}
    fi
done
cd -P "$path" 2>/dev/null || { echo "Permission denied"; exit 1; }
printf %s "$PWD$rest"
"#;

/// What `ls` says of a file. It is the one way to ask that is the same everywhere.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FarFile {
    pub facts: Facts,
    pub hard_links: u64,
    /// As `chown` takes it.
    pub owner: String,
    /// It has an ACL or other attributes that a new file would lack.
    pub has_attributes: bool,
    pub is_writable: bool,
}

pub struct FarReader {
    sh: Arc<PlainSh>,
    path: PathBuf,
    block: Cursor<Vec<u8>>,
    /// `None` once the last block has been fetched.
    next_block: Option<u64>,
}

impl PlainSh {
    pub fn inspect(&self, path: &Path, links: Links) -> io::Result<FarFile> {
        let path = quote(path);
        // Some `ls` describe a dangling link even when told to follow it.
        let (option, check) = match links {
            Links::Follow => {
                ("L", format!("[ -h {path} ] && [ ! -e {path} ] && echo No such file or directory && exit 1"))
            }
            Links::Keep => ("", String::new()),
        };
        let output = self.output_of(&format!(
            "unset BLOCK_SIZE LS_BLOCK_SIZE\n{check}\nif [ -w {path} ]; then echo w; else echo r; fi\nexec ls -ldn{option} {path}"
        ))?;
        let output = String::from_utf8_lossy(&output);
        parse_listing(&output).ok_or_else(|| io::Error::other(format!("`ls` there printed {output:?}")))
    }

    /// `path` with every link resolved. Its end need not exist.
    pub fn real_path(&self, path: &Path) -> io::Result<PathBuf> {
        let real = path_of(&self.output_of(&format!("path={}{REAL_PATH}", quote(path)))?);
        // Only a folder that does not exist leaves a `..` unresolved.
        if real.components().any(|part| part == Component::ParentDir) {
            return Err(io::Error::new(ErrorKind::NotFound, "No such file or directory"));
        }
        Ok(real.components().collect())
    }

    pub fn read_link(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut target = self.output_of(&format!("exec readlink {}", quote(path)))?;
        target.pop();
        Ok(target)
    }

    /// `size` is what the file claims to have.
    pub fn open(self: &Arc<Self>, path: &Path, size: u64) -> io::Result<FarReader> {
        let mut reader =
            FarReader { sh: self.clone(), path: path.into(), block: Cursor::default(), next_block: Some(0) };
        // Files in /proc and /sys claim to be small, and give less than a block at each read.
        if size <= BLOCK_BYTES {
            reader.block = Cursor::new(self.output_of(&format!("exec cat {}", quote(path)))?);
            reader.next_block = None;
        }
        Ok(reader)
    }

    /// Makes an empty file, and missing folders. Unless it is private, it gets the usual mode.
    pub fn create(&self, path: &Path, is_private: bool) -> io::Result<()> {
        let folder = quote(path.parent().unwrap_or(path));
        let umask = if is_private { "umask 077" } else { "true" };
        self.change(&format!("mkdir -p {folder} && {umask} && set -C && true >{}", quote(path)))
    }

    pub fn append(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        for chunk in bytes.chunks(APPEND_BYTES) {
            self.change(&format!("{} >>{}", self.print_command(chunk), quote(path)))?;
        }
        Ok(())
    }

    /// Writes into the file itself. Nothing is touched until all of `bytes` has arrived there.
    pub fn overwrite(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        self.change(&format!("{} >{}", self.print_command(bytes), quote(path)))?;
        self.check_size(path, bytes.len() as u64)
    }

    /// Some shells' `printf` reports no error on a full disk.
    pub fn check_size(&self, path: &Path, expected: u64) -> io::Result<()> {
        let size = self.inspect(path, Links::Keep)?.facts.size;
        if size != expected {
            return Err(io::Error::other(format!(
                "only {size} of {expected} bytes arrived; the disk may be full"
            )));
        }
        Ok(())
    }

    /// Gives `path` the owner and mode of `model`.
    pub fn copy_attributes(&self, model: &FarFile, path: &Path) -> io::Result<()> {
        if model.has_attributes {
            return Err(io::Error::other("its ACL or attributes cannot be copied"));
        }
        let (owner, mode, path) = (&model.owner, model.facts.mode, quote(path));
        self.change(&format!("chown {owner} {path} && exec chmod {mode:o} {path}"))
    }

    pub fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        self.change(&format!("exec chmod {mode:o} {}", quote(path)))
    }

    pub fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.change(&format!("exec mv -f {} {}", quote(from), quote(to)))
    }

    /// Puts a symbolic link in the place of whatever file or link is at `path`.
    pub fn link(&self, path: &Path, target: &[u8]) -> io::Result<()> {
        let (folder, path) = (quote(path.parent().unwrap_or(path)), quote(path));
        let target = quote(OsStr::from_bytes(target));
        self.change(&format!("mkdir -p {folder} && rm -f {path} && exec ln -s -- {target} {path}"))
    }

    pub fn remove_file(&self, path: &Path) -> io::Result<()> {
        self.change(&format!("exec rm -f {}", quote(path)))
    }

    /// Fails unless it is empty.
    pub fn remove_dir(&self, path: &Path) -> io::Result<()> {
        self.change(&format!("exec rmdir {}", quote(path)))
    }

    fn change(&self, script: &str) -> io::Result<()> {
        self.output_of(script).map(drop)
    }
}

impl Read for FarReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let is_used_up = self.block.position() == self.block.get_ref().len() as u64;
        if is_used_up && let Some(number) = self.next_block {
            // dd reports on every run, so `cat` is asked for the words of an error.
            let path = quote(&self.path);
            let block = self.sh.output_of(&format!(
                "dd if={path} bs={BLOCK_BYTES} skip={number} count=1 2>/dev/null || {{ cat {path} >/dev/null; exit 1; }}"
            ))?;
            self.next_block = (block.len() as u64 == BLOCK_BYTES).then_some(number + 1);
            self.block = Cursor::new(block);
        }
        self.block.read(buffer)
    }
}

pub(super) fn path_of(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// Reads `w` or `r`, and then a line such as `-rw-r--r--+ 1 0 0 42 Jan 1 00:00 /name`.
fn parse_listing(output: &str) -> Option<FarFile> {
    let mut words = output.split_ascii_whitespace();
    let is_writable = words.next()? == "w";
    let letters = words.next()?.as_bytes();
    let kind = match letters.first()? {
        b'-' => Kind::File,
        b'd' => Kind::Folder,
        b'l' => Kind::Link,
        _ => Kind::Other,
    };
    let hard_links = words.next()?.parse().ok()?;
    let (user, group): (u32, u32) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
    // A device has its numbers where a file has its size.
    let size = if kind == Kind::Other { 0 } else { words.next()?.parse().ok()? };
    Some(FarFile {
        facts: Facts { kind, size, mode: parse_mode(letters.get(1..10)?), modified: None },
        hard_links,
        owner: format!("{user}:{group}"),
        has_attributes: matches!(letters.get(10), Some(b'+' | b'@')),
        is_writable,
    })
}

/// From nine letters such as `rwsr-x--T`.
fn parse_mode(letters: &[u8]) -> u32 {
    let mut mode = 0;
    for (index, letter) in letters.iter().enumerate() {
        let permission = 0o400 >> index;
        // Set-user-id, set-group-id and the sticky bit share a place with the three `x`.
        let special = 0o4000 >> (index / 3);
        mode |= match letter {
            b'-' => 0,
            b's' | b't' => permission | special,
            b'S' | b'T' => special,
            _ => permission,
        };
    }
    mode
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fuzz;

    #[test]
    fn any_listing_gives_a_mode_that_a_file_can_have_or_nothing() {
        fuzz::check(
            &["w -rw-r--r--", "r drwsr-S--T+", "w crw", " 1 0 0 ", " 42", "99999999999", "-"],
            |text| {
                assert!(parse_listing(text).is_none_or(|listed| listed.facts.mode <= 0o7777));
            },
        );
    }
}
