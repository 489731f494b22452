//! One running language server, and asking it until the answer holds.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::activity::Activity;
use super::documents::{Documents, naming};
use super::protocol;
use super::servers::Server;
use super::sources::Source;
use super::symbol::{Hit, Likeness, Query, Symbol, uri};
use crate::base::{Cancel, Site, lock};
use crate::call::{Call, Confinement};
use crate::host::sandbox;
use crate::rpc::{self, Framing, Incoming, Peer};

/// How long a search waits for indexing to end.
const PATIENCE: Duration = Duration::from_secs(20);
/// The same, once the very name has been found.
const PATIENCE_WITH_HIT: Duration = Duration::from_secs(3);
/// A server is believed to have nothing only after it has been idle this long.
const SETTLING: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(200);

/// Content modified, cancelled, cancelled by the server, and not yet initialised.
const ASK_AGAIN: [i64; 4] = [-32801, -32800, -32802, -32002];

/// Dropping it ends the server.
pub struct Client {
    pub name: String,
    pub language: String,
    pub root: PathBuf,
    pub confinement: Confinement,
    peer: Arc<Peer>,
    /// Cancelled when the handshake is over, however it went.
    greeted: Cancel,
    activity: Arc<Mutex<Activity>>,
    documents: Mutex<Documents>,
}

pub struct Answer {
    pub hits: Vec<Hit>,
    /// What the server was still doing when the wait ended.
    pub busy_with: Option<String>,
}

impl Answer {
    pub fn and(mut self, other: Self) -> Self {
        self.hits.extend(other.hits);
        Self { busy_with: self.busy_with.or(other.busy_with), ..self }
    }
}

impl Client {
    /// The handshake goes on by itself, so that an interrupted search does not waste it.
    pub fn start(
        server: &Server,
        program: &Path,
        root: &Path,
        confinement: Confinement,
        site: &Site,
    ) -> Result<Self> {
        let documents = Mutex::new(Documents::new(server));
        let mut command = Command::new(program);
        let child =
            sandbox::spawn(rpc::piped(command.args(&server.args).current_dir(root)), confinement, site)?;
        let name = root.file_name().unwrap_or_default().to_string_lossy();
        let folders = json!([{"uri": uri(root), "name": name}]);
        let options = server.options.map(serde_json::from_str).transpose()?;
        let greeting = protocol::greeting(&folders, options);

        let activity = Arc::new(Mutex::new(Activity::new()));
        let heard = activity.clone();
        let handle = move |incoming| match incoming {
            Incoming::Notification { method, params } => lock(&heard).hear(&method, &params),
            Incoming::Request { method, params, responder } => {
                if let Some(reply) = protocol::reply_to(&method, &params, &folders) {
                    responder.send(Ok(reply));
                }
            }
            Incoming::Noise(_) => {}
        };
        let client = Self {
            name: server.name().into(),
            language: server.language.clone(),
            root: root.into(),
            confinement,
            peer: Arc::new(Peer::new(child, Framing::ContentLength, handle)?),
            greeted: Cancel::new(),
            activity,
            documents,
        };
        let (peer, greeted) = (client.peer.clone(), client.greeted.clone());
        thread::Builder::new().name("lsp start".into()).spawn(move || {
            if let Err(reason) = protocol::shake_hands(&peer, greeting) {
                peer.abort(&reason);
            }
            greeted.cancel();
        })?;
        Ok(client)
    }

    pub fn has_ended(&self) -> bool {
        self.peer.closed().is_cancelled()
    }

    pub fn is_outdated(&self, scope: &Path, sources: &[Source]) -> bool {
        lock(&self.documents).are_past_mending(scope, sources)
    }

    /// `ready`, or what it is busy with, or how it ended.
    pub fn state(&self) -> String {
        if self.has_ended() {
            return format!("stopped ({}); the next search starts it again", self.peer.last_words());
        }
        let state = self.task().map_or_else(|| "ready".into(), |task| format!("still indexing ({task})"));
        self.complaint().map_or(state.clone(), |complaint| format!("{state}; it says: {complaint}"))
    }

    pub fn complaint(&self) -> Option<String> {
        lock(&self.activity).complaint.clone()
    }

    /// The matches below `scope`. `sources` are the server's files there, and `likely` the ones to open.
    pub fn search(
        &self,
        query: &Query,
        scope: &Path,
        sources: &[Source],
        likely: &[&Source],
        call: &Call,
    ) -> Result<Answer> {
        let start = Instant::now();
        let mut hits = Vec::new();
        let outcome = self
            .prepare(scope, sources, likely, start, call)
            .and_then(|()| self.poll(query, scope, &mut hits, start, call));
        match outcome {
            Ok(busy_with) => Ok(Answer { hits, busy_with }),
            Err(rpc::Error::TimedOut(_)) => {
                Ok(Answer { hits, busy_with: self.task().or_else(|| Some("reading files".into())) })
            }
            Err(rpc::Error::Closed(reason)) => {
                bail!("{} stopped: {reason} ({})", self.name, self.peer.last_words())
            }
            Err(error) => bail!("{} failed: {error}", self.name),
        }
    }

    fn task(&self) -> Option<String> {
        if self.greeted.is_cancelled() { lock(&self.activity).task() } else { Some("starting".into()) }
    }

    /// Waits for the handshake, brings the server up to date, and waits until it has read the files.
    fn prepare(
        &self,
        scope: &Path,
        sources: &[Source],
        likely: &[&Source],
        start: Instant,
        call: &Call,
    ) -> Result<(), rpc::Error> {
        crossbeam_channel::select_biased! {
            recv(self.greeted.signal()) -> _ => {}
            recv(call.cancel.signal()) -> _ => return Err(rpc::Error::Cancelled),
            default(PATIENCE) => return Err(rpc::Error::TimedOut(PATIENCE)),
        }
        let synced = lock(&self.documents).sync(&self.peer, scope, sources, likely)?;
        if synced.had_news {
            lock(&self.activity).stir();
        }
        // The protocol has no receipt for an opened file, but an outline takes a reading of it.
        for path in &synced.awaited {
            match self.ask::<IgnoredAny>("textDocument/documentSymbol", naming(path), start, call) {
                Ok(_) | Err(rpc::Error::Fault(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Leaves the newest answer in `hits`, and gives the task that it did not wait out.
    fn poll(
        &self,
        query: &Query,
        scope: &Path,
        hits: &mut Vec<Hit>,
        start: Instant,
        call: &Call,
    ) -> Result<Option<String>, rpc::Error> {
        loop {
            let (task_before, settled) = (self.task(), lock(&self.activity).quiet_for() >= SETTLING);
            let task = match self.ask::<Option<Vec<Symbol>>>(
                "workspace/symbol",
                json!({"query": query.name}),
                start,
                call,
            ) {
                Ok(symbols) => {
                    let judged = symbols.into_iter().flatten().filter_map(|symbol| query.judge(symbol));
                    // An index may remember a deleted file.
                    *hits = judged.filter(|hit| hit.path.starts_with(scope) && hit.path.exists()).collect();
                    self.task().or(task_before)
                }
                Err(rpc::Error::Fault(fault)) if ASK_AGAIN.contains(&fault.code) => {
                    self.task().or(Some(fault.message))
                }
                Err(rpc::Error::Fault(_)) if !settled || task_before.is_some() => {
                    self.task().or_else(|| Some("loading the project".into()))
                }
                Err(error) => return Err(error),
            };
            let has_the_name = hits.iter().any(|hit| hit.likeness == Likeness::Same);
            let is_final = task.is_none() && (settled || has_the_name);
            if is_final || start.elapsed() >= if has_the_name { PATIENCE_WITH_HIT } else { PATIENCE } {
                return Ok(task);
            }
            if let Some(task) = task {
                (call.progress)(&format!("{}: {task}", self.name));
            }
            call.cancel.sleep(POLL).map_err(|_| rpc::Error::Cancelled)?;
        }
    }

    fn ask<R: DeserializeOwned>(
        &self,
        method: &str,
        params: Value,
        start: Instant,
        call: &Call,
    ) -> Result<R, rpc::Error> {
        let request = self.peer.start(method, params)?;
        let outcome =
            request.wait(&call.cancel, Some(PATIENCE.saturating_sub(start.elapsed()).max(SETTLING)));
        if matches!(outcome, Err(rpc::Error::Cancelled | rpc::Error::TimedOut(_))) {
            self.peer.notify("$/cancelRequest", json!({"id": request.id()}))?;
        }
        outcome
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.peer.abort("it was shut down");
    }
}
