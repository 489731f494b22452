//! Asking git about a working tree, without letting it change anything there.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, Read, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::event::{PollFd, PollFlags};

use crate::base::child::{Group, Streams, poll_until};
use crate::base::{Cancel, Site, files, text};
use crate::call::Confinement;
use crate::host::sandbox;

/// For all of one look at a tree.
pub const TIME_LIMIT: Duration = Duration::from_secs(20);
const CHECK_CANCEL_EVERY: Duration = Duration::from_millis(20);
const MAX_OUTPUT_BYTES: usize = 256 << 20;

/// Set where myco itself runs in a git hook. They would send git to another repository.
const REDIRECTIONS: [&str; 4] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"];

/// git, for one look at one tree.
pub struct Git<'a> {
    program: PathBuf,
    pub root: &'a Path,
    pub site: &'a Site,
    /// The repository's config can name programs for git to run, and a confined command can write that
    /// config. So git is confined as the commands are.
    confinement: Confinement,
    cancel: &'a Cancel,
    deadline: Instant,
}

/// A git command that has been started.
pub struct Running<'a> {
    git: &'a Git<'a>,
    child: Group,
    output: PipeReader,
    errors: File,
}

/// The error of a git that ran and refused, as it does outside a repository or in another user's.
#[derive(Debug)]
pub struct Refused(String);

/// The error of a look that ran out of time.
#[derive(Debug)]
pub struct TooSlow;

impl<'a> Git<'a> {
    /// `None` if git is not installed.
    pub fn new(root: &'a Path, site: &'a Site, confinement: Confinement, cancel: &'a Cancel) -> Option<Self> {
        let program = files::find_on_path("git")?;
        Some(Self { program, root, site, confinement, cancel, deadline: Instant::now() + TIME_LIMIT })
    }

    pub fn start(&self, args: &[impl AsRef<OsStr>]) -> Result<Running<'_>> {
        self.start_reading(args, &File::open("/dev/null")?)
    }

    /// The content of each of the objects `ids`, or `None` for one that git no longer has.
    pub fn blobs(&self, ids: &[&str]) -> Result<Vec<Option<Vec<u8>>>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let mut input = tempfile::tempfile()?;
        input.write_all((ids.join("\n") + "\n").as_bytes())?;
        input.rewind()?;
        let output = self.start_reading(&["cat-file", "--batch"], &input)?.finish()?;

        // Each answer is `ID blob SIZE`, the content and a newline, or else `ID missing`.
        let mut rest = output.as_slice();
        let mut blobs = Vec::new();
        while let Some(header_end) = memchr::memchr(b'\n', rest) {
            let header = String::from_utf8_lossy(&rest[..header_end]);
            rest = &rest[header_end + 1..];
            let Some(size) = header.split(' ').nth(2).and_then(|size| size.parse::<usize>().ok()) else {
                blobs.push(None);
                continue;
            };
            ensure!(size < rest.len(), "git's answer broke off");
            blobs.push(Some(rest[..size].to_vec()));
            rest = &rest[size + 1..];
        }
        ensure!(blobs.len() == ids.len(), "git's answer broke off");
        Ok(blobs)
    }

    /// The object `id` as git would check it out at `name`, with its line ends and filters applied.
    pub fn checked_out(&self, id: &str, name: &[u8]) -> Result<Vec<u8>> {
        let path = [b"--path=", name].concat();
        let args =
            [OsStr::new("cat-file"), OsStr::new("--filters"), OsStr::from_bytes(&path), OsStr::new(id)];
        self.start(&args)?.finish()
    }

    fn start_reading(&self, args: &[impl AsRef<OsStr>], input: &File) -> Result<Running<'_>> {
        let mut command = self.site.command(&self.program);
        command.args(["-c", "core.fsmonitor=false"]).args(args).current_dir(self.root);
        // Without the first, `git status` rewrites the user's index.
        command.env("GIT_OPTIONAL_LOCKS", "0").env("GIT_NO_LAZY_FETCH", "1").env("GIT_TERMINAL_PROMPT", "0");
        for name in REDIRECTIONS {
            command.env_remove(name);
        }
        let (output, their_output) = io::pipe()?;
        rustix::io::ioctl_fionbio(&output, true)?;
        let errors = tempfile::tempfile()?;
        let streams = Streams::Separate([input.as_fd(), their_output.as_fd(), errors.as_fd()]);
        let child = sandbox::launch(command, streams, self.confinement, self.site)?;
        Ok(Running { git: self, child, output, errors })
    }
}

impl Running<'_> {
    /// All that git printed, if it succeeded.
    pub fn finish(mut self) -> Result<Vec<u8>> {
        let mut output = Vec::new();
        loop {
            self.git.cancel.check()?;
            ensure!(Instant::now() < self.git.deadline, TooSlow);
            ensure!(
                output.len() <= MAX_OUTPUT_BYTES,
                "git printed over {}",
                text::size(MAX_OUTPUT_BYTES as u64)
            );
            match self.output.read_to_end(&mut output) {
                Ok(_) => break,
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    let watched = &mut [PollFd::new(&self.output, PollFlags::IN)];
                    poll_until(watched, Instant::now() + CHECK_CANCEL_EVERY)?;
                }
                Err(error) => return Err(error.into()),
            }
        }
        let time_left = self.git.deadline.saturating_duration_since(Instant::now());
        if self.child.wait(time_left).context(TooSlow)?.success() {
            return Ok(output);
        }
        let mut complaint = Vec::new();
        self.errors.rewind()?;
        self.errors.take(4096).read_to_end(&mut complaint)?;
        bail!(Refused(text::one_line(&text::plain(&String::from_utf8_lossy(&complaint)), 200)))
    }
}

/// The items of a list that git printed with `-z`.
pub fn items(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|item| !item.is_empty())
}

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "git failed: {}", self.0)
    }
}

impl std::fmt::Display for TooSlow {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "git took over {} to look through the working tree", text::duration(TIME_LIMIT))
    }
}
