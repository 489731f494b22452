//! `myco --mode host`: the host protocol on stdin and stdout, in front of a [`HostWorker`].

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use crossbeam_channel::{Receiver, Sender};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::protocol::*;
use super::{HostWorker, guidance, state_dir};
use crate::base::{Cancel, Cancelled, Site, VERSION, lock, text, threads};
use crate::call::{Call, Confinement, Permit};
use crate::host::sandbox;
use crate::rpc::{Fault, Frame, Framing, MAX_MESSAGE_BYTES, Message, Reader, Reply};

const FRAMING: Framing = Framing::LinesWithPayloads;
const MAX_UNSENT: usize = 16;
/// Far longer than the agent's own patience, so that a laptop's short nap keeps its shells.
const BEATS_UNTIL_ABANDONED: u32 = 120;

/// Serves until the input ends, the output breaks or the agent has long been silent.
pub fn serve() -> Result<()> {
    let site = Site::current()?;
    let (input, mut output) = take_stdio().context("cannot take over stdin and stdout")?;
    // The newline ends whatever a login file left unfinished.
    output.write_all(b"\n")?;
    FRAMING.write(&mut output, &notification(HELLO, hello(&site)), &[])?;

    let (outbox, unsent) = crossbeam_channel::bounded(MAX_UNSENT);
    let (set_heartbeat, heartbeat) = crossbeam_channel::bounded(1);
    let server = Arc::new(Server {
        site,
        worker: OnceLock::new(),
        outbox,
        set_heartbeat,
        running: Mutex::default(),
        silent_beats: AtomicU32::new(0),
        stop: Cancel::new(),
    });
    let (reading, stop, flushed) = (server.clone(), server.stop.clone(), Cancel::new());
    let written = flushed.clone();
    threads::start("host reader", move || reading.read_all(input))?;
    threads::start("host writer", move || {
        write_all(output, &unsent);
        stop.cancel();
        written.cancel();
    })?;

    if let Ok(Some(beat)) = server.stop.recv(&heartbeat) {
        server.keep_beating(beat);
    }
    server.stop.cancel();
    server.worker.get().into_iter().for_each(HostWorker::wind_down);
    let patience = Duration::from_secs(1);
    if server.outbox.send_timeout(None, patience).is_ok() {
        let _ = flushed.sleep(patience);
    }
    Ok(())
}

struct Server {
    site: Site,
    /// Made by `configure`, or with default settings by the first task.
    worker: OnceLock<HostWorker>,
    /// `None` ends the writer.
    outbox: Sender<Option<(Message, Vec<u8>)>>,
    set_heartbeat: Sender<Duration>,
    running: Mutex<HashMap<Value, Cancel>>,
    silent_beats: AtomicU32,
    stop: Cancel,
}

impl Server {
    fn read_all(self: Arc<Self>, input: File) {
        let mut reader = Reader::new(input, FRAMING);
        while let Ok(Some(frame)) = reader.read() {
            self.silent_beats.store(0, Ordering::Relaxed);
            match frame {
                Frame::Message(Message::Request { id, method, params }, payload) => {
                    if let Err(fault) = self.accept(&id, &method, params, payload) {
                        self.answer(id, Err(fault));
                    }
                }
                Frame::Message(Message::Notification { method, params }, _) if method == CANCEL => {
                    let id = decode::<CancelParams>(params).ok().map(|params| params.id);
                    let task = id.and_then(|id| lock(&self.running).get(&id).cloned());
                    task.iter().for_each(Cancel::cancel);
                }
                Frame::Message(..) => {}
                Frame::Noise(line) => {
                    let message = format!("not a JSON-RPC message: {}", text::one_line(&line, 80));
                    self.answer(Value::Null, Err(Fault::new(Fault::PARSE_ERROR, message)));
                }
                Frame::TooLong => self.answer(Value::Null, Err(too_long("a message"))),
            }
        }
        self.stop.cancel();
    }

    fn accept(
        self: &Arc<Self>,
        id: &Value,
        method: &str,
        params: Value,
        payload: Vec<u8>,
    ) -> Result<(), Fault> {
        let result = match (method, Action::from_method(method)) {
            (_, Some(action)) => return self.start(id, action, decode(params)?, payload),
            (PING, _) => Value::Null,
            (CONFIGURE, _) => self.configure(decode(params)?).map_err(failure)?,
            _ => {
                let message = format!("myco {VERSION} has no method `{}`", text::one_line(method, 80));
                return Err(Fault::new(Fault::METHOD_NOT_FOUND, message));
            }
        };
        self.answer(id.clone(), Ok(Reply { result, payload: Vec::new() }));
        Ok(())
    }

    fn configure(&self, settings: Configure) -> Result<Value> {
        ensure!(self.worker.get().is_none(), "`configure` comes once, before any task");
        if let Some(dir) = settings.cwd.map(|dir| self.site.resolve(dir)) {
            std::env::set_current_dir(&dir).with_context(|| format!("cannot enter {}", dir.display()))?;
        }
        let mut site = Site::current()?;
        site.other_state_dir = state_dir::stand_in(&site);
        site.add_writable(&settings.writable);
        if settings.unmasked {
            site.secrets.mask_keys_only();
        }
        let lacks_bash = super::tools::lacks_bash();
        let configured = Configured {
            guidance: guidance::of_remote_project(&site),
            cwd: site.cwd.clone(),
            home: site.home.to_str().map(Into::into),
            lacks_bash,
        };
        self.worker.get_or_init(|| HostWorker::of_remote(&site, settings.lsp));
        if settings.heartbeat_ms > 0 {
            self.set_heartbeat.try_send(Duration::from_millis(settings.heartbeat_ms))?;
        }
        Ok(serde_json::to_value(configured)?)
    }

    fn start(
        self: &Arc<Self>,
        id: &Value,
        action: Action,
        params: TaskParams,
        payload: Vec<u8>,
    ) -> Result<(), Fault> {
        let TaskParams { caller: Caller { agent, turn, confinement, denied }, name, input } = params;
        if lock(&self.running).contains_key(id) {
            return Err(Fault::new(Fault::INVALID_REQUEST, "a task with this id is still running"));
        }
        let cancel = self.stop.child();
        lock(&self.running).insert(id.clone(), cancel.clone());
        let (server, task_id) = (self.clone(), id.clone());
        let progress = Arc::new(move |text: &str| {
            server.mention(notification(PROGRESS, Progress { id: task_id.clone(), text: text.into() }));
        });
        let permit = Permit { confinement, ..Permit::default() };
        let call = Call { permit, progress, denied: denied.into(), ..Call::new(agent, turn, cancel) };
        let (server, task_id) = (self.clone(), id.clone());
        let worker = self.worker.get_or_init(|| HostWorker::new(&self.site, Default::default()));
        let started = worker.start(Task { action, name, input, payload }, call, move |outcome| {
            lock(&server.running).remove(&task_id);
            server.answer(task_id, outcome.map_err(failure));
        });
        started.map_err(failure).inspect_err(|_| drop(lock(&self.running).remove(id)))
    }

    fn keep_beating(&self, beat: Duration) {
        while self.stop.sleep(beat).is_ok()
            && self.silent_beats.fetch_add(1, Ordering::Relaxed) < BEATS_UNTIL_ABANDONED
        {
            self.mention(notification(HEARTBEAT, ()));
        }
    }

    fn answer(&self, id: Value, outcome: Result<Reply, Fault>) {
        let (outcome, payload) = match outcome {
            Ok(Reply { result, .. }) if !Message::can_hold(&result) => {
                (Err(too_long("the result")), Vec::new())
            }
            Ok(Reply { result, payload }) => (Ok(result), payload),
            Err(fault) => (Err(fault), Vec::new()),
        };
        // It fails only when nobody is left to read the answer.
        let _ = self.outbox.send(Some((Message::Response { id, outcome }, payload)));
    }

    /// Sends a message that a busy link can do without.
    fn mention(&self, message: Message) {
        let _ = self.outbox.try_send(Some((message, Vec::new())));
    }
}

/// Moves the protocol to private descriptors, so that no child and no stray print can touch it.
fn take_stdio() -> Result<(File, File)> {
    let input = std::io::stdin().as_fd().try_clone_to_owned()?;
    let output = std::io::stdout().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    rustix::stdio::dup2_stdout(std::io::stderr())?;
    Ok((input.into(), output.into()))
}

fn write_all(mut output: File, unsent: &Receiver<Option<(Message, Vec<u8>)>>) {
    while let Ok(Some((message, payload))) = unsent.recv()
        && FRAMING.write(&mut output, &message, &payload).is_ok()
    {}
}

fn hello(site: &Site) -> Hello {
    let capabilities = [
        (DENIED_PATHS, true),
        (CONFINEMENT, sandbox::enforces(Confinement::READ_ONLY)),
        (NO_NETWORK, sandbox::enforces(Confinement::NONE.without_network())),
        (REDO, true),
        (FOLDERS, true),
        (DISREGARD, true),
        (INIT, true),
        ("index", cfg!(feature = "index")),
    ];
    let worker = HostWorker::new(site, Default::default());
    Hello {
        protocol: PROTOCOL,
        version: VERSION.into(),
        os: std::env::consts::OS.into(),
        arch: std::env::consts::ARCH.into(),
        cwd: site.cwd.to_string_lossy().as_ref().into(),
        capabilities: capabilities.iter().filter(|(_, has)| *has).map(|(name, _)| (*name).into()).collect(),
        ..worker.introduce()
    }
}

fn notification(method: &str, params: impl Serialize) -> Message {
    Message::Notification { method: method.into(), params: serde_json::to_value(params).unwrap_or_default() }
}

fn decode<T: DeserializeOwned>(params: Value) -> Result<T, Fault> {
    serde_path_to_error::deserialize(params).map_err(|error| {
        Fault::new(Fault::INVALID_PARAMS, format!("bad params: {}", text::one_line(&error.to_string(), 300)))
    })
}

fn failure(error: anyhow::Error) -> Fault {
    let code = if error.is::<Cancelled>() { CANCELLED } else { FAILED };
    Fault::new(code, text::clip(&format!("{error:#}"), crate::tool::MAX_RESULT_BYTES))
}

fn too_long(what: &str) -> Fault {
    Fault::new(Fault::INVALID_REQUEST, format!("{what} is over {}", text::size(MAX_MESSAGE_BYTES as u64)))
}
