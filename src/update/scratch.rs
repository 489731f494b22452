//! A folder that one process at a time works in, and running git, cargo and install.sh there. It is away from
//! the project, whose toolchain file and git settings must not steer an update.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use crossbeam_channel::{Receiver, RecvTimeoutError};

use crate::base::child::Child;
use crate::base::{Environment, Site, files, text, threads};

const MAX_OUTPUT_BYTES: u64 = 1 << 20;
const ERROR_TAIL_BYTES: usize = 3000;

/// Emptied when claimed, which clears up after an interrupted update, and removed when dropped.
pub struct Scratch {
    pub dir: PathBuf,
    env: Environment,
    _lock: File,
}

impl Scratch {
    pub fn claim(site: &Site, name: &str) -> Result<Self> {
        let dir = folder(site).join(name);
        let cannot_write = || format!("cannot write in {}", folder(site).display());
        let lock = files::append_private(&dir.with_extension("lock")).with_context(cannot_write)?;
        lock.try_lock().context("another myco is updating; wait for it to finish")?;
        let _ = fs::remove_dir_all(&dir);
        files::create_private_dir(&dir).with_context(cannot_write)?;
        Ok(Self { dir, env: site.env.clone(), _lock: lock })
    }

    /// Gives the output of a program that succeeds within `limit`. `hear` gets each line of its stderr.
    pub fn run(&self, command: &mut Command, limit: Duration, hear: impl Fn(&str)) -> Result<String> {
        let name = command.get_program().display().to_string();
        let output = self.dir.join("output");
        self.env.give_to(command);
        command.current_dir(&self.dir).env("GIT_TERMINAL_PROMPT", "0");
        command.stdin(Stdio::null()).stdout(File::create(&output)?).stderr(Stdio::piped());
        let mut child =
            Child::spawn(command).with_context(|| format!("cannot run {name}; is it on PATH?"))?;
        let lines = lines_of(child.process.stderr.take().context("no pipe for stderr")?)?;

        let (start, mut tail) = (Instant::now(), String::new());
        // A helper such as ssh may keep the pipe open after the program has gone.
        let status = loop {
            ensure!(start.elapsed() < limit, "{name} did not finish in {}", text::duration(limit));
            let status = child.status();
            match (lines.recv_timeout(Duration::from_millis(100)), status) {
                (Ok(line), _) => {
                    hear(&line);
                    tail = text::tail(&format!("{tail}\n{line}"), ERROR_TAIL_BYTES).into();
                }
                (Err(_), Some(status)) => break status,
                (Err(RecvTimeoutError::Disconnected), None) => thread::sleep(Duration::from_millis(5)),
                (Err(RecvTimeoutError::Timeout), None) => {}
            }
        };
        ensure!(status.success(), "{name} failed ({status}):{tail}");
        Ok(files::read_text(&output, MAX_OUTPUT_BYTES)?.unwrap_or_default().trim().into())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.dir);
    }
}

pub fn folder(site: &Site) -> PathBuf {
    site.state_dir().join("update")
}

/// `text` with the `user:password@` of each URL dropped.
pub fn without_credentials(text: &str) -> String {
    let parts = text.split("://").enumerate().map(|(number, part)| {
        let authority = part.split(['/', ' ']).next().filter(|_| number > 0).unwrap_or_default();
        authority.rfind('@').map_or(part, |at| &part[at + 1..])
    });
    parts.collect::<Vec<_>>().join("://")
}

fn lines_of(pipe: impl Read + Send + 'static) -> Result<Receiver<String>> {
    let (sender, lines) = crossbeam_channel::bounded(64);
    threads::start("stderr", move || {
        let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
        while let Ok(1..) = (&mut pipe).take(ERROR_TAIL_BYTES as u64).read_until(b'\n', &mut line) {
            let text = text::plain(String::from_utf8_lossy(&line).trim_end());
            if sender.send(without_credentials(&text)).is_err() {
                return;
            }
            line.clear();
        }
    })?;
    Ok(lines)
}
