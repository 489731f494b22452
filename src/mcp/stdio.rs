//! A server that is a child process, with a message a line.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;

use super::Entry;
use super::transport::{Failure, Listener, Request, Transport};
use crate::base::{Site, lock, text};
use crate::rpc::{self, Framing, Incoming, Peer};

/// Given to exit once its input closes, and again after TERM.
const GRACE: Duration = Duration::from_millis(300);
const STDERR_BYTES: usize = 2000;

pub struct Stdio {
    peer: Peer,
    /// The last line on stdout that was not a message.
    noise: Arc<Mutex<String>>,
}

impl Stdio {
    pub fn spawn(
        entry: &Entry,
        program: &str,
        site: &Site,
        listener: Arc<Listener>,
    ) -> Result<Self, Failure> {
        let site = entry.site(site);
        if !site.cwd.is_dir() {
            return Err(Failure::Unreachable(format!("its cwd, {}, is no folder", site.cwd.display())));
        }
        let mut command =
            site.command(if program.contains('/') { site.resolve(program) } else { PathBuf::from(program) });
        command.current_dir(&site.cwd);
        command.args(&entry.settings.args).envs(&entry.settings.env);

        let noise = Arc::<Mutex<String>>::default();
        let heard = noise.clone();
        let handle = move |incoming| match incoming {
            Incoming::Request { method, responder, .. } => responder.send(Listener::answer(&method)),
            Incoming::Notification { method, params } => listener.hear(&method, &params),
            Incoming::Noise(line) => *lock(&heard) = line,
        };
        match Peer::spawn(&mut command, Framing::Lines, handle) {
            Ok(peer) => Ok(Self { peer, noise }),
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
        let failure = match pending.wait_for_reply(request.cancel, Some(request.limit)) {
            Ok(reply) => return Ok(reply.result),
            Err(error) => self.explain(error),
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

/// What to do about a program that is not there.
pub fn not_found(program: &str) -> String {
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
