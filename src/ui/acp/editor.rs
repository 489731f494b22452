//! The editor at the other end of stdout: what is sent to it, and the requests that await its answer.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};

use anyhow::{Context, Result, anyhow};
use crossbeam_channel::Sender;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::wire::{Capabilities, Update};
use crate::base::{Cancel, lock};
use crate::rpc::{Fault, Framing, Message};
use crate::ui::terminal::Exit;

pub struct Editor {
    capabilities: OnceLock<Capabilities>,
    awaited: Mutex<HashMap<u64, Sender<Result<Value, Fault>>>>,
    next_id: AtomicU64,
    exit: Exit,
}

impl Editor {
    pub fn new(exit: Exit) -> Self {
        Self { capabilities: OnceLock::new(), awaited: Mutex::default(), next_id: AtomicU64::new(1), exit }
    }

    /// Only the first word on them counts.
    pub fn set_capabilities(&self, capabilities: Capabilities) {
        self.capabilities.get_or_init(|| capabilities);
    }

    pub fn capabilities(&self) -> &Capabilities {
        self.capabilities.get_or_init(Capabilities::default)
    }

    pub fn respond(&self, id: Value, outcome: Result<Value, Fault>) {
        self.send(&Message::Response { id, outcome });
    }

    pub fn update(&self, session_id: &str, update: Update) {
        let params = json!({"sessionId": session_id, "update": update});
        self.send(&Message::Notification { method: "session/update".into(), params });
    }

    /// Asks the editor, and waits for as long as it takes: a person may have to answer.
    pub fn request<R: DeserializeOwned>(
        &self,
        method: &str,
        params: impl Serialize,
        cancel: &Cancel,
    ) -> Result<R> {
        let params = serde_json::to_value(params)?;
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let (sender, answer) = crossbeam_channel::bounded(1);
        lock(&self.awaited).insert(id, sender);
        self.send(&Message::Request { id: id.into(), method: method.into(), params });
        let outcome = cancel.recv(&answer);
        lock(&self.awaited).remove(&id);
        let result =
            outcome?.context("the editor has gone")?.map_err(|fault| anyhow!("the editor says: {fault}"))?;
        serde_json::from_value(result)
            .with_context(|| format!("the editor's answer to {method} makes no sense"))
    }

    /// Takes the editor's answer to a request. One that comes after a cancellation is dropped.
    pub fn deliver(&self, id: &Value, outcome: Result<Value, Fault>) {
        if let Some(waiter) = id.as_u64().and_then(|id| lock(&self.awaited).remove(&id)) {
            let _ = waiter.send(outcome);
        }
    }

    fn send(&self, message: &Message) {
        let written = Framing::Lines.write(&mut std::io::stdout().lock(), message, &[]);
        self.exit.on_write_error(written);
    }
}
