//! A key that a command prints, such as `pass show claude` or `gcloud auth print-access-token`.

use std::io::Read;
use std::process::Stdio;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use crossbeam_channel::{Receiver, select_biased};

use crate::base::child::Child;
use crate::base::{Cancel, Cancelled, Site, lock, text, threads};

/// Long enough for somebody to unlock a password manager.
const TIME_LIMIT: Duration = Duration::from_secs(120);
const MAX_OUTPUT_BYTES: u64 = 64 << 10;
/// How long a command that has closed its output, or failed, is given to finish.
const FINISH_TIME: Duration = Duration::from_secs(5);

/// Runs when the key is first needed, and again only after the server has refused that key.
pub struct KeyCommand {
    command: String,
    site: Site,
    /// Locked while the command runs, so that agents which start together run it once.
    key: Mutex<Option<String>>,
}

impl KeyCommand {
    pub fn new(command: &str, site: &Site) -> Self {
        Self { command: command.into(), site: site.clone(), key: Mutex::default() }
    }

    pub fn key(&self, cancel: &Cancel) -> Result<String> {
        let mut known = lock(&self.key);
        if let Some(key) = &*known {
            return Ok(key.clone());
        }
        let key = self.run(cancel).with_context(|| format!("no key came from `{}`", self.command))?;
        self.site.secrets.add_key(&key);
        *known = Some(key.clone());
        Ok(key)
    }

    /// Has the command run again, unless another agent has already replaced `refused`.
    pub fn forget(&self, refused: &str) {
        lock(&self.key).take_if(|key| key == refused);
    }

    fn run(&self, cancel: &Cancel) -> Result<String> {
        let mut command = self.site.command("/bin/sh");
        // In the project's folder, a command such as `./mint` or `make token` would run the project's code.
        command.args(["-c", &self.command]).current_dir(&self.site.home);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = Child::spawn(&mut command)?;
        let output = read_in_background(child.process.stdout.take().context("it has no output")?)?;
        let errors = read_in_background(child.process.stderr.take().context("it has no output")?)?;

        let deadline = Instant::now() + TIME_LIMIT;
        let output = select_biased! {
            recv(cancel.signal()) -> _ => return Err(Cancelled.into()),
            recv(output) -> output => output?,
            recv(crossbeam_channel::at(deadline)) -> _ => bail!("it took over {}", text::duration(TIME_LIMIT)),
        };
        let status = child.wait(FINISH_TIME).context("it closed its output but did not end")?;
        if !status.success() {
            let errors = errors.recv_timeout(FINISH_TIME).unwrap_or_default();
            bail!("it failed ({status}): {}", text::one_line(&text::plain(&errors), 400));
        }
        // A password manager may print notes below the secret.
        let key =
            output.lines().map(str::trim).find(|line| !line.is_empty()).context("it printed nothing")?;
        ensure!(super::is_fit_for_header(key), "its first line holds a character that no key has");
        Ok(key.into())
    }
}

fn read_in_background(pipe: impl Read + Send + 'static) -> Result<Receiver<String>> {
    let (sender, receiver) = crossbeam_channel::bounded(1);
    threads::start("key command", move || {
        let mut bytes = Vec::new();
        pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes).ok();
        sender.send(String::from_utf8_lossy(&bytes).into_owned()).ok();
    })?;
    Ok(receiver)
}
