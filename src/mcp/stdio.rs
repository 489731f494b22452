//! A server that is a child process, and takes one message on each line of its input.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::catalogue::ServerEntry;
use super::listener::Listener;
use super::transport::{Failure, Request, Transport};
use crate::base::{Site, files, lock, text};
use crate::rpc::{self, Framing, Incoming, Peer};

/// How long a server gets to exit once its input closes, and again after TERM.
const GRACE: Duration = Duration::from_millis(300);
const STDERR_BYTES: usize = 2000;

pub struct Stdio {
    peer: Peer,
    listener: Arc<Listener>,
    /// The last line on stdout that was not a message.
    noise: Arc<Mutex<String>>,
}

impl Stdio {
    pub fn spawn(
        entry: &ServerEntry,
        program: &str,
        site: &Site,
        listener: Arc<Listener>,
    ) -> Result<Self, Failure> {
        let project_root = site.project_root();
        let site = entry.site(site);
        if !site.cwd.is_dir() {
            return Err(Failure::Unreachable(format!("its cwd, {}, is no folder", site.cwd.display())));
        }
        let path = if program.contains('/') { site.resolve(program) } else { PathBuf::from(program) };
        let mut command = site.command(path);
        command.current_dir(&site.cwd).env("CLAUDE_PROJECT_DIR", project_root);
        command.args(entry.settings.args.iter().map(|argument| with_home(argument, &site)));
        command.envs(entry.settings.env.iter().map(|(name, value)| (name, with_home(value, &site))));

        let noise = Arc::<Mutex<String>>::default();
        let last_noise = noise.clone();
        let own_listener = listener.clone();
        let handle = move |incoming| match incoming {
            Incoming::Request { method, params, responder } => {
                own_listener.answer_without_waiting(method, params, move |outcome| responder.send(outcome));
            }
            Incoming::Notification { method, params } => own_listener.hear(&method, &params),
            Incoming::Noise(line) => *lock(&last_noise) = line,
        };
        match Peer::spawn(&mut command, Framing::Lines, handle) {
            Ok(peer) => Ok(Self { peer, listener, noise }),
            Err(error) => Err(Failure::Unreachable(cannot_run(program, &error))),
        }
    }

    fn explain(&self, error: rpc::Error) -> Failure {
        match error {
            rpc::Error::Cancelled => Failure::Cancelled,
            rpc::Error::TimedOut(limit) => Failure::TimedOut(limit, self.last_words()),
            rpc::Error::Closed(reason) => Failure::Lost(reason + &self.last_words()),
            rpc::Error::Fault(fault) => Failure::Fault(fault),
            rpc::Error::Malformed(_) => Failure::Refused(error.to_string()),
        }
    }

    fn last_words(&self) -> String {
        let words = self.peer.last_words();
        let mut said = words.status.map(|status| format!(" ({status})")).unwrap_or_default();
        let noise = lock(&self.noise);
        if !words.stderr.is_empty() {
            said += &format!("\nIts stderr ends:\n{}", text::tail(&words.stderr, STDERR_BYTES));
        } else if !noise.is_empty() {
            said += &format!("\nIt last printed:\n{noise}");
        }
        said
    }
}

impl Transport for Stdio {
    fn request(&self, request: &Request) -> Result<Value, Failure> {
        request.cancel.check()?;
        let pending =
            self.peer.start(request.method, &request.params).map_err(|error| self.explain(error))?;
        let began = Instant::now();
        let time_left = || self.listener.time_left(began, request.limit);
        let failure = loop {
            match pending.wait_for_reply(request.cancel, Some(time_left())) {
                Ok(reply) => return Ok(reply.result),
                Err(rpc::Error::TimedOut(_)) if !time_left().is_zero() => {}
                Err(rpc::Error::TimedOut(_)) => break self.explain(rpc::Error::TimedOut(request.limit)),
                Err(error) => break self.explain(error),
            }
        };
        if let Some(params) = request.cancellation(pending.id(), &failure) {
            // It fails only if the server is gone, and its work with it.
            let _ = self.peer.notify("notifications/cancelled", params);
        }
        Err(failure)
    }

    fn notify(&self, notification: &Request) -> Result<(), Failure> {
        self.peer.notify(notification.method, &notification.params).map_err(|error| self.explain(error))
    }

    fn is_open(&self) -> bool {
        !self.peer.closed().is_cancelled()
    }

    fn close(&self) {
        self.peer.shutdown(GRACE);
    }
}

/// What to do about it, if the server's program is not there.
pub fn missing_program(entry: &ServerEntry, site: &Site) -> Option<String> {
    let program = entry.settings.command.as_ref()?;
    let is_there = if program.contains('/') {
        files::is_program(&entry.site(site).resolve(program))
    } else {
        entry.settings.env.contains_key("PATH") || files::find_on_path(program).is_some()
    };
    (!is_there).then(|| not_found(program))
}

/// No shell stands between myco and the server, so `~/data` and `--dir=~/data` are expanded here.
fn with_home(word: &str, site: &Site) -> String {
    let option_end = word.find('=').filter(|_| word.starts_with('-')).map_or(0, |equals| equals + 1);
    let (option, value) = word.split_at(option_end);
    match value.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => {
            format!("{option}{}{rest}", site.home.display())
        }
        _ => word.into(),
    }
}

fn not_found(program: &str) -> String {
    let remedy = match Path::new(program).file_name().and_then(|name| name.to_str()) {
        Some("npx" | "node" | "npm") => "install Node.js 18 or later (https://nodejs.org)",
        Some("uvx" | "uv") => "install uv (https://docs.astral.sh/uv)",
        _ if program.contains(' ') => "`command` is the program alone, and its arguments go in `args`",
        _ => "install it, or give its whole path as `command`",
    };
    format!("`{program}` was not found: {remedy}")
}

fn cannot_run(program: &str, error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::NotFound => not_found(program),
        _ => format!("cannot run `{program}`: {error}"),
    }
}
