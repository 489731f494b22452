//! `myco --mode acp`: the Agent Client Protocol on stdin and stdout, for editors. It is a third view of
//! the same events, and one process serves many sessions.

mod calls;
mod editor;
mod files;
mod options;
mod prompt;
mod question;
mod session;
mod view;
mod wire;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::editor::Editor;
use self::session::{EditorSession, Launch};
use self::wire::{ListSessions, OpenSession, SessionInfo, SessionList, SessionRef};
use super::terminal::Exit;
use crate::app::Options;
use crate::base::{Site, VERSION, lock, text, threads};
use crate::config::Flags;
use crate::remote;
use crate::rpc::{Fault, Frame, Framing, MAX_MESSAGE_BYTES, Message, Reader};
use crate::session::{Kind, Store};

/// How many sessions one answer to `session/list` holds.
const PAGE_LENGTH: usize = 100;
/// Zed learns of a session a moment after the answer that names it, and drops updates until then.
const REGISTRATION_DELAY: Duration = Duration::from_millis(50);

struct Server {
    launch: Arc<Launch>,
    editor: Arc<Editor>,
    sessions: Mutex<HashMap<String, Arc<EditorSession>>>,
}

/// How the editor wants a session opened.
#[derive(Clone, Copy, PartialEq)]
enum Opening {
    New,
    /// With the conversation so far replayed to the editor.
    Load,
    Resume,
}

/// Serves until stdin ends or a signal comes. Returns the exit status.
pub fn serve(site: Site, flags: Flags, options: Options) -> Result<u8> {
    let exit = Exit::default();
    exit.on_any_signal()?;
    let server = Arc::new(Server {
        launch: Arc::new(Launch { site, flags, options, stop: exit.cancel.clone() }),
        editor: Arc::new(Editor::new(exit.clone())),
        sessions: Mutex::default(),
    });
    let reading = server.clone();
    let at_end = exit.clone();
    threads::start("editor reader", move || {
        reading.read_all();
        at_end.request(0);
    })?;
    // Nothing is ever sent on this channel: it closes when it is time to go.
    let _ = exit.cancel.signal().recv();
    let sessions = std::mem::take(&mut *lock(&server.sessions));
    for session in sessions.values() {
        session.close();
    }
    Ok(exit.status().unwrap_or(0))
}

impl Server {
    fn read_all(self: Arc<Self>) {
        let mut reader = Reader::new(std::io::stdin(), Framing::Lines);
        while let Ok(Some(frame)) = reader.read() {
            match frame {
                Frame::Message(Message::Request { id, method, params }, _) => {
                    if let Err(fault) = self.accept(&id, method, params) {
                        self.editor.respond(id, Err(fault));
                    }
                }
                Frame::Message(Message::Notification { method, params }, _) => {
                    if method == "session/cancel"
                        && let Ok(session) = self.session_of(&params)
                    {
                        session.cancel();
                    }
                }
                Frame::Message(Message::Response { id, outcome }, _) => self.editor.deliver(&id, outcome),
                Frame::Noise(line) => {
                    let message = format!("not a JSON-RPC message: {}", text::one_line(&line, 80));
                    self.editor.respond(Value::Null, Err(Fault::new(Fault::PARSE_ERROR, message)));
                }
                Frame::TooLong => {
                    let message = format!("a message is over {}", text::size(MAX_MESSAGE_BYTES as u64));
                    self.editor.respond(Value::Null, Err(Fault::new(Fault::INVALID_REQUEST, message)));
                }
            }
        }
    }

    /// Each request gets a thread, since this one must go on reading: cancellations and the answers to
    /// myco's own questions come the same way.
    fn accept(self: &Arc<Self>, id: &Value, method: String, params: Value) -> Result<(), Fault> {
        if method == "initialize" {
            self.editor.respond(id.clone(), Ok(self.initialize(decode(&params)?)));
            return Ok(());
        }
        // The turn begins here, so that a cancellation right behind the prompt cannot miss it.
        let turn =
            if method == "session/prompt" { Some(self.session_of(&params)?.begin_turn()?) } else { None };
        let server = self.clone();
        let id = id.clone();
        let spawned = threads::start("editor request", move || {
            let outcome = match turn {
                Some(turn) => decode(&params).and_then(|prompt| turn.run(prompt)),
                None => server.answer(&method, &params),
            };
            let opened = outcome.as_ref().ok().and_then(|result| server.session_of(result).ok());
            server.editor.respond(id, outcome);
            if let Some(session) = opened {
                thread::sleep(REGISTRATION_DELAY);
                session.announce_commands();
            }
        });
        spawned.map(drop).map_err(|error| Fault::new(wire::INTERNAL_ERROR, error))
    }

    fn answer(&self, method: &str, params: &Value) -> Result<Value, Fault> {
        match method {
            // Signing in happens in a terminal, and each new session reads the stored keys afresh.
            "authenticate" => Ok(json!({})),
            "session/new" => self.open(decode(params)?, Opening::New),
            "session/load" => self.open(decode(params)?, Opening::Load),
            "session/resume" => self.open(decode(params)?, Opening::Resume),
            "session/list" if params.is_null() => self.list(ListSessions::default()),
            "session/list" => self.list(decode(params)?),
            "session/close" => {
                self.close(self.session_of(params)?.id());
                Ok(json!({}))
            }
            "session/delete" => self.delete(decode(params)?),
            "session/set_mode" => {
                let wire::SetMode { mode_id } = decode(params)?;
                self.session_of(params)?.set_option(options::MODE, &mode_id)?;
                Ok(json!({}))
            }
            "session/set_config_option" => {
                let wire::SetOption { config_id, value } = decode(params)?;
                let all = self.session_of(params)?.set_option(&config_id, &value)?;
                Ok(json!({"configOptions": all}))
            }
            _ => Err(Fault::new(
                Fault::METHOD_NOT_FOUND,
                format!("myco {VERSION} has no method `{}`", text::one_line(method, 80)),
            )),
        }
    }

    fn initialize(&self, hello: wire::Initialize) -> Value {
        self.editor.set_capabilities(hello.client_capabilities);
        let mut sign_ins = Vec::new();
        if self.editor.capabilities().auth.terminal {
            sign_ins.push(json!({"type": "terminal", "id": "login", "name": "Sign in to a provider", "args": ["login"]}));
        }
        json!({
            "protocolVersion": wire::PROTOCOL_VERSION,
            "agentInfo": {"name": "myco", "version": VERSION},
            "authMethods": sign_ins,
            "agentCapabilities": {
                "loadSession": true,
                "promptCapabilities": {"image": true, "embeddedContext": true},
                "mcpCapabilities": {"http": true, "sse": true},
                "sessionCapabilities": {"list": {}, "resume": {}, "close": {}, "delete": {}},
            },
        })
    }

    fn open(&self, mut request: OpenSession, opening: Opening) -> Result<Value, Fault> {
        if !request.cwd.is_absolute() || !request.cwd.is_dir() {
            let problem =
                format!("`cwd` must be the absolute path of a folder, and {} is not", request.cwd.display());
            return Err(Fault::new(Fault::INVALID_PARAMS, problem));
        }
        match (opening, &request.session_id) {
            (Opening::New, _) => request.session_id = None,
            // Only one holder may have a session's log open, so an earlier opening gives way.
            (_, Some(id)) => self.close(id),
            (_, None) => return Err(Fault::new(Fault::INVALID_PARAMS, "`sessionId` is missing")),
        }
        let session = Arc::new(EditorSession::open(self.launch.clone(), self.editor.clone(), request)?);
        lock(&self.sessions).insert(session.id().into(), session.clone());
        if opening == Opening::Load {
            session.replay();
        }
        let mut opened = session.describe()?;
        if opening == Opening::New {
            opened.session_id = Some(session.id().into());
        } else {
            session.announce_commands();
        }
        encode(opened)
    }

    fn close(&self, id: &str) {
        let session = lock(&self.sessions).remove(id);
        if let Some(session) = session {
            session.close();
        }
    }

    fn delete(&self, SessionRef { session_id }: SessionRef) -> Result<Value, Fault> {
        self.close(&session_id);
        let store = Store::new(&self.launch.site);
        // A session that was never saved is as deleted as it can be.
        if store.find(&session_id).is_ok_and(|found| found == session_id) {
            store.delete(&session_id).map_err(failure)?;
            remote::forget_session(&self.launch.site, &session_id);
        }
        Ok(json!({}))
    }

    /// The cursor is the number of sessions on the pages before.
    fn list(&self, request: ListSessions) -> Result<Value, Fault> {
        let skipped: usize = match &request.cursor {
            Some(cursor) => {
                cursor.parse().map_err(|_| Fault::new(Fault::INVALID_PARAMS, "myco gave no such cursor"))?
            }
            None => 0,
        };
        let listing = Store::new(&self.launch.site).list();
        for problem in &listing.problems {
            // Editors keep an agent's stderr as its log.
            eprintln!("myco: left out of the list of sessions: {}", text::plain(problem));
        }
        let mut saved = listing.sessions;
        saved
            .retain(|meta| meta.kind == Kind::Main && request.cwd.as_ref().is_none_or(|cwd| meta.is_in(cwd)));
        let end = skipped.saturating_add(PAGE_LENGTH);
        let next_cursor = if saved.len() > end { Some(end.to_string()) } else { None };
        let mut sessions = Vec::new();
        for meta in saved.into_iter().skip(skipped).take(PAGE_LENGTH) {
            sessions.push(SessionInfo {
                session_id: meta.id,
                cwd: meta.cwd,
                title: meta.title,
                updated_at: meta.updated,
            });
        }
        encode(SessionList { sessions, next_cursor })
    }

    /// The open session that `params` name.
    fn session_of(&self, params: &Value) -> Result<Arc<EditorSession>, Fault> {
        let SessionRef { session_id } = decode(params)?;
        let session = lock(&self.sessions).get(&session_id).cloned();
        session.ok_or_else(|| {
            Fault::new(
                wire::NOT_FOUND,
                format!("no session `{}` is open; load it first", text::one_line(&session_id, 80)),
            )
        })
    }
}

fn decode<T: DeserializeOwned>(params: &Value) -> Result<T, Fault> {
    serde_path_to_error::deserialize(params).map_err(|error| {
        Fault::new(Fault::INVALID_PARAMS, format!("bad params: {}", text::one_line(&error.to_string(), 300)))
    })
}

fn encode(result: impl Serialize) -> Result<Value, Fault> {
    serde_json::to_value(result).map_err(|error| failure(error.into()))
}

fn failure(error: anyhow::Error) -> Fault {
    Fault::new(wire::INTERNAL_ERROR, format!("{error:#}"))
}
