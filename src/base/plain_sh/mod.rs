//! A machine on which myco cannot run, reached through nothing but its `sh`.
//!
//! The host's tools then run in the agent's own process, on a [`Site`](super::Site) that has one of
//! these, and touch the machine only through it. Any number of scripts run at once over one pair of
//! pipes. `runtime.sh` is the far end.

mod files;
mod link;

use std::fmt;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

pub use self::files::FarFile;
use self::link::Link;
pub use self::link::{Event, FarProcess};
use super::child::Child;
use super::{Cancel, posix, short_id, text};

/// How long one of myco's own scripts may be silent.
const PATIENCE: Duration = Duration::from_secs(120);
/// The most that one of myco's own scripts may print.
const MAX_OUTPUT_BYTES: usize = 64 << 20;

/// Prints, each followed by a NUL: the working directory, the home, where bash is, and a folder for
/// myco's own files. The last may have to be outside a home that is read-only.
const SURVEY: &str = r#"
printf '%s\0' "$(pwd -P)" "${HOME:-/}" "$(command -v bash)"
state=$HOME/.myco
if ! { [ -n "$HOME" ] && (umask 077; mkdir -p "$state" && true >"$state/.trial-$$" && rm "$state/.trial-$$"); } 2>/dev/null; then
    for folder in /var/tmp "${TMPDIR:-/tmp}" /tmp /dev/shm; do
        folder=$folder/myco-$(id -u)
        (umask 077; mkdir -p "$folder/state") 2>/dev/null && [ -O "$folder" ] && [ ! -h "$folder" ] &&
            state=$folder/state && break
    done
fi
printf '%s\0' "$state"
"#;

pub struct PlainSh {
    link: Arc<Link>,
    pub cwd: PathBuf,
    pub home: PathBuf,
    pub bash: Option<PathBuf>,
    /// Stands in for `~/.myco` there. It holds jobs, and the FIFOs that feed shell sessions.
    pub state: PathBuf,
    /// Held by whoever is changing files there.
    pub writing: Mutex<()>,
    /// Begins the names of this link's FIFOs, which the far end removes when the link ends.
    inputs: PathBuf,
}

/// A script that has run to its end.
pub struct Finished {
    pub code: i32,
    /// With its errors.
    pub output: Vec<u8>,
}

impl PlainSh {
    /// Takes over a child at whose far end a `sh` waits for its script. `cwd` may begin with `~`.
    pub fn start(
        child: Child,
        cwd: Option<&str>,
        limit: Option<Duration>,
        cancel: &Cancel,
    ) -> io::Result<Self> {
        let link = Link::open(child, limit, cancel)?;
        let enter = cwd.map(|cwd| format!("CDPATH= cd -- {} || exit\n", posix::quote_path(cwd)));
        let survey = link.start(&(enter.unwrap_or_default() + SURVEY))?.finish()?;
        let facts: Vec<PathBuf> = survey.output.split(|byte| *byte == 0).map(files::path_of).collect();
        let [cwd, home, bash, state, _] = &facts[..] else {
            let said = text::one_line(&String::from_utf8_lossy(&survey.output), 300);
            return Err(io::Error::new(
                ErrorKind::InvalidInput,
                format!("cannot enter the directory: {said}"),
            ));
        };
        let inputs = state.join(format!("input-{}-", short_id()));
        link.send(&format!("myco_inputs={}", posix::quote(&inputs)))?;
        Ok(Self {
            link,
            cwd: cwd.clone(),
            home: home.clone(),
            bash: bash.is_absolute().then(|| bash.clone()),
            state: state.clone(),
            writing: Mutex::default(),
            inputs,
        })
    }

    /// Starts `script` in a process group of its own, with no input.
    pub fn spawn(&self, script: &str) -> io::Result<FarProcess> {
        self.link.start(script)
    }

    /// Runs one of myco's own scripts to its end.
    pub fn run(&self, script: &str) -> io::Result<Finished> {
        // Errors are told apart by their words, so those must be English.
        self.spawn(&format!("LC_ALL=C; export LC_ALL\n{script}"))?.finish()
    }

    /// The output of a script that must succeed.
    pub fn output_of(&self, script: &str) -> io::Result<Vec<u8>> {
        let finished = self.run(script)?;
        if finished.code == 0 { Ok(finished.output) } else { Err(finished.error()) }
    }

    /// A command that prints `bytes`.
    pub fn print_command(&self, bytes: &[u8]) -> String {
        if self.link.decodes_base64 && bytes.len() > 1000 {
            return format!("echo {} | base64 -d", BASE64_STANDARD.encode(bytes));
        }
        posix::print_command(bytes)
    }

    /// Makes a FIFO that lasts no longer than the link.
    pub fn make_fifo(&self) -> io::Result<PathBuf> {
        let mut path = self.inputs.clone().into_os_string();
        path.push(short_id());
        self.output_of(&format!("mkfifo -m 600 {}", posix::quote(&path)))?;
        Ok(path.into())
    }

    /// Whether a signal reaches what a script has started, rather than its shell alone.
    pub fn has_process_groups(&self) -> bool {
        self.link.has_process_groups
    }

    /// Cancelled once the link has ended.
    pub fn closed(&self) -> &Cancel {
        self.link.closed()
    }

    /// When the far end last wrote a line, by the wall clock.
    pub fn last_heard(&self) -> std::time::SystemTime {
        self.link.last_heard()
    }

    /// Asks for a sign of life, which [`PlainSh::last_heard`] will show.
    pub fn ping(&self) {
        let _ = self.link.send("myco_ping");
    }

    /// Why the link ended.
    pub fn loss(&self) -> String {
        self.link.loss()
    }

    /// Ends the link, after `grace` for the far end to kill what it has started.
    pub fn close(&self, reason: &str, grace: Duration) {
        self.link.close(reason, grace);
    }
}

impl Drop for PlainSh {
    fn drop(&mut self) {
        self.close("it was shut down", Duration::ZERO);
    }
}

impl fmt::Debug for PlainSh {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("PlainSh").field("cwd", &self.cwd).finish_non_exhaustive()
    }
}

impl Finished {
    /// The error that a system call would have given, as far as the script's last line shows it.
    pub fn error(&self) -> io::Error {
        const KINDS: [(&str, ErrorKind); 9] = [
            ("no such file or directory", ErrorKind::NotFound),
            ("not a directory", ErrorKind::NotADirectory),
            ("is a directory", ErrorKind::IsADirectory),
            ("permission denied", ErrorKind::PermissionDenied),
            ("operation not permitted", ErrorKind::PermissionDenied),
            ("read-only file system", ErrorKind::ReadOnlyFilesystem),
            ("resource busy", ErrorKind::ResourceBusy),
            ("no space left on device", ErrorKind::StorageFull),
            ("file exists", ErrorKind::AlreadyExists),
        ];
        let end = &self.output[self.output.len().saturating_sub(1000)..];
        let end = text::plain(&String::from_utf8_lossy(end));
        let Some(line) = end.lines().rfind(|line| !line.trim().is_empty()) else {
            return io::Error::other(format!("a script there failed with exit code {}", self.code));
        };
        let lowercase = line.to_lowercase();
        match KINDS.iter().find(|(words, _)| lowercase.ends_with(words)) {
            // The caller names the file, so the rest of the line would only repeat it.
            Some((_, kind)) => io::Error::new(*kind, line.rsplit(": ").next().unwrap_or(line)),
            None => io::Error::other(line),
        }
    }
}

impl FarProcess {
    /// Waits for the end of one of myco's own scripts.
    pub fn finish(self) -> io::Result<Finished> {
        let mut output = Vec::new();
        let mut code = None;
        loop {
            match self.next(PATIENCE)? {
                Some(Event::Output(bytes)) if output.len() < MAX_OUTPUT_BYTES => output.extend(bytes),
                Some(Event::Output(_)) => {
                    return Err(io::Error::other(format!(
                        "it is over {}",
                        text::size(MAX_OUTPUT_BYTES as u64)
                    )));
                }
                Some(Event::Exited(exited)) => code = Some(exited),
                Some(Event::Ended) => {
                    self.release();
                    let code = code.ok_or_else(|| io::Error::other("a script there was killed"))?;
                    return Ok(Finished { code, output });
                }
                None => {
                    let message = format!("the host gave no answer in {}", text::duration(PATIENCE));
                    return Err(io::Error::new(ErrorKind::TimedOut, message));
                }
            }
        }
    }
}
