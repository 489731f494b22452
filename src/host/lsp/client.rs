//! One running language server: starting it, talking to it, and shutting it down.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::activity::{Activity, Complaint};
use super::diagnostics::Published;
use super::documents::Documents;
use super::protocol::{self, Abilities};
use super::servers::Server;
use crate::base::{Cancel, Site, child, lock, threads};
use crate::call::{Confinement, Writes};
use crate::host::sandbox;
use crate::rpc::{self, Framing, Incoming, Peer};

/// How long a server gets for each step of shutting down: its reply, its exit, and TERM.
const SHUTDOWN_STEP: Duration = Duration::from_millis(300);

/// Where servers and the build tools that they run keep caches. A confined one cannot write to the
/// usual places, and gopls then either exits or finds nothing.
const CACHE_VARIABLES: [&str; 3] = ["XDG_CACHE_HOME", "GOCACHE", "GOPLSCACHE"];

/// Dropping it shuts the server down.
pub struct Client {
    pub name: String,
    pub language: String,
    pub extensions: Vec<String>,
    pub root: PathBuf,
    pub confinement: Confinement,
    pub peer: Arc<Peer>,
    pub activity: Arc<Mutex<Activity>>,
    pub published: Arc<Mutex<Published>>,
    pub documents: Mutex<Documents>,
    /// Set when the handshake has succeeded.
    abilities: Arc<OnceLock<Abilities>>,
    /// Cancelled when the handshake is over, however it went.
    handshake_over: Cancel,
}

impl Client {
    /// Returns at once. The handshake goes on in a thread, so that an interrupted search does not waste it.
    pub fn start(
        server: &Server,
        program: &Path,
        root: &Path,
        confinement: Confinement,
        site: &Site,
    ) -> Result<Self> {
        // Made first, since it takes the files that are older than itself to be known to the server.
        let documents = Mutex::new(Documents::new(server));
        let mut command = site.command(program);
        command.args(&server.args).current_dir(root);
        // This folder can be written at every access level, and goes when myco ends.
        let temporary = child::private_temp_dir().context("cannot make a temporary folder; check TMPDIR")?;
        command.env("TMPDIR", &temporary);
        if confinement.writes != Writes::Anywhere {
            for variable in CACHE_VARIABLES {
                command.env(variable, temporary.join(variable.to_lowercase()));
            }
        }
        let child = rpc::Piped::start(|streams| sandbox::launch(command, streams, confinement, site))?;

        let folder_name = root.file_name().unwrap_or_default().to_string_lossy();
        let folders = json!([{"uri": protocol::uri(root), "name": folder_name}]);
        let options = server.options.map(serde_json::from_str).transpose()?;
        let greeting = protocol::greeting(&folders, options);

        let activity = Arc::new(Mutex::new(Activity::new()));
        let published = Arc::new(Mutex::new(Published::default()));
        let listener = listener(activity.clone(), published.clone(), folders);
        let client = Self {
            name: server.name().into(),
            language: server.language.clone(),
            extensions: server.extensions.clone(),
            root: root.into(),
            confinement,
            peer: Arc::new(Peer::over(child, Framing::ContentLength, listener)?),
            activity,
            published,
            documents,
            abilities: Arc::default(),
            handshake_over: Cancel::new(),
        };
        client.begin_handshake(greeting)?;
        Ok(client)
    }

    /// `None` until the handshake has succeeded.
    pub fn abilities(&self) -> Option<Abilities> {
        self.abilities.get().copied()
    }

    pub fn has_ended(&self) -> bool {
        self.peer.closed().is_cancelled()
    }

    /// What the server is busy with, if anything.
    pub fn task(&self) -> Option<String> {
        if self.handshake_over.is_cancelled() { lock(&self.activity).task() } else { Some("starting".into()) }
    }

    pub fn complaint(&self) -> Option<Complaint> {
        lock(&self.activity).complaint()
    }

    /// `ready`, or what it is busy with, or how it ended.
    pub fn state(&self) -> String {
        if self.has_ended() {
            return format!("stopped ({}); the next search starts it again", self.peer.last_words());
        }
        let state = match self.task() {
            Some(task) => format!("still indexing ({task})"),
            None => "ready".into(),
        };
        match self.complaint() {
            Some(complaint) => format!("{state}; it says: {}", complaint.text),
            None => state,
        }
    }

    pub fn wait_for_handshake(&self, limit: Duration, cancel: &Cancel) -> Result<(), rpc::Error> {
        crossbeam_channel::select_biased! {
            recv(self.handshake_over.signal()) -> _ => Ok(()),
            recv(cancel.signal()) -> _ => Err(rpc::Error::Cancelled),
            default(limit) => Err(rpc::Error::TimedOut(limit)),
        }
    }

    /// Sends a request and waits for its result. If the wait is given up, the server is told so.
    pub fn ask<R: DeserializeOwned>(
        &self,
        method: &str,
        params: Value,
        deadline: Instant,
        cancel: &Cancel,
    ) -> Result<R, rpc::Error> {
        let request = self.peer.start(method, params)?;
        let outcome = request.wait(cancel, Some(deadline.saturating_duration_since(Instant::now())));
        if matches!(outcome, Err(rpc::Error::Cancelled | rpc::Error::TimedOut(_))) {
            self.peer.notify("$/cancelRequest", json!({"id": request.id()}))?;
        }
        outcome
    }

    /// A failed request, in words for the model.
    pub fn explain(&self, error: rpc::Error) -> anyhow::Error {
        match error {
            rpc::Error::Closed(reason) => {
                anyhow!("{} stopped: {reason} ({})", self.name, self.peer.last_words())
            }
            other => anyhow!("{} failed: {other}", self.name),
        }
    }

    /// Ends the server as the protocol asks, so that it can save its index and release its locks.
    /// One that does not comply is killed.
    pub fn shut_down(&self) {
        if self.abilities().is_some() && !self.has_ended() {
            let deadline = Instant::now() + SHUTDOWN_STEP;
            if self.ask::<IgnoredAny>("shutdown", Value::Null, deadline, &Cancel::new()).is_ok() {
                let _ = self.peer.notify("exit", Value::Null);
                self.peer.shutdown(SHUTDOWN_STEP);
            }
        }
        self.peer.abort("it was shut down");
    }

    fn begin_handshake(&self, greeting: Value) -> std::io::Result<()> {
        let peer = self.peer.clone();
        let abilities = self.abilities.clone();
        let handshake_over = self.handshake_over.clone();
        threads::start("lsp start", move || {
            match protocol::shake_hands(&peer, greeting) {
                Ok(stated) => {
                    abilities.get_or_init(|| stated);
                }
                Err(reason) => peer.abort(&reason),
            }
            handshake_over.cancel();
        })?;
        Ok(())
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.shut_down();
    }
}

/// Handles what the server sends unasked.
fn listener(
    activity: Arc<Mutex<Activity>>,
    published: Arc<Mutex<Published>>,
    folders: Value,
) -> impl FnMut(Incoming) + Send + 'static {
    move |incoming| match incoming {
        Incoming::Notification { method, params } if method == "textDocument/publishDiagnostics" => {
            lock(&published).hear(&params);
        }
        Incoming::Notification { method, params } => lock(&activity).hear(&method, &params),
        Incoming::Request { method, params, responder } => {
            if let Some(reply) = protocol::reply_to(&method, &params, &folders) {
                responder.send(Ok(reply));
            }
        }
        Incoming::Noise(_) => {}
    }
}
