//! One server's life: started on first use, shared while it runs, and started again once it has died.

use std::sync::{Arc, Mutex, OnceLock};
use std::thread;

use anyhow::{Context, Result, anyhow};

use super::client::Client;
use super::transport::Failure;
use super::{Entry, stdio};
use crate::base::{Cancel, Cancelled, files, lock};
use crate::config::Config;

pub struct Server {
    pub entry: Entry,
    config: Arc<Config>,
    latest: Mutex<Option<Arc<Start>>>,
    retired: Cancel,
}

/// It runs on a thread of its own, so an interrupted call does not waste a slow start.
#[derive(Default)]
struct Start {
    outcome: OnceLock<Result<Arc<Client>, String>>,
    ended: Cancel,
}

impl Server {
    pub fn new(entry: Entry, config: Arc<Config>) -> Arc<Self> {
        Arc::new(Self { entry, config, latest: Mutex::default(), retired: Cancel::new() })
    }

    /// `work` is repeated only where the server is known to have done none of it.
    pub fn with_client<T>(
        self: &Arc<Self>,
        cancel: &Cancel,
        work: impl Fn(&Client) -> Result<T, Failure>,
    ) -> Result<T> {
        let outcome = match work(&*self.client(cancel)?) {
            Err(Failure::Expired) => work(&*self.client(cancel)?),
            outcome => outcome,
        };
        outcome.map_err(|failure| {
            let advice = match failure {
                Failure::Cancelled => return Cancelled.into(),
                Failure::TimedOut(..) => {
                    "\nIt was told to stop, but may have done the work. Its `timeout_secs` sets the limit."
                }
                Failure::Lost(_) => {
                    "\nIt may have done the work: check before repeating it. The next call connects again."
                }
                _ => "",
            };
            anyhow!("the MCP server `{}` failed: {failure}{advice}", self.entry.name)
        })
    }

    pub fn status(&self) -> String {
        let Some(start) = lock(&self.latest).clone() else {
            return self.obstacle().unwrap_or_else(|| "starts on first use".into());
        };
        match start.outcome.get() {
            None => "starting".into(),
            Some(Ok(client)) if client.is_usable() => client.status(),
            Some(Ok(_)) => "stopped, and starts again on its next use".into(),
            Some(Err(cause)) => format!("did not start: {cause}"),
        }
    }

    /// Forbids new starts, and hands over the connection that is left to close.
    pub fn retire(&self) -> Option<Arc<Client>> {
        self.retired.cancel();
        lock(&self.latest).take()?.outcome.get()?.clone().ok()
    }

    fn client(self: &Arc<Self>, cancel: &Cancel) -> Result<Arc<Client>> {
        self.retired.check()?;
        let start = self.current_start()?;
        cancel.recv(start.ended.signal())?;
        let outcome = start.outcome.get().context("the start of the MCP server was cut short")?.clone();
        outcome.map_err(|cause| anyhow!("the MCP server `{}` did not start: {cause}", self.entry.name))
    }

    fn current_start(self: &Arc<Self>) -> Result<Arc<Start>> {
        let mut latest = lock(&self.latest);
        if let Some(start) = latest.as_ref().filter(|start| start.is_promising()) {
            return Ok(start.clone());
        }
        let start = Arc::<Start>::default();
        let (server, started, previous) = (self.clone(), start.clone(), latest.take());
        thread::Builder::new().name("mcp start".into()).spawn(move || {
            // A hung server goes first, since it may hold a port or a lock that its successor needs.
            drop(previous);
            started.outcome.get_or_init(|| server.connect());
            started.ended.cancel();
        })?;
        Ok(latest.insert(start).clone())
    }

    fn connect(&self) -> Result<Arc<Client>, String> {
        if let Some(cause) = self.entry.settings.unfilled.first() {
            return Err(cause.clone());
        }
        Client::connect(&self.entry, &self.config, &self.retired).map(Arc::new).map_err(|failure| {
            match failure {
                Failure::TimedOut(..) => {
                    format!("{failure}\nIf it is only slow, raise its `startup_timeout_secs`.")
                }
                _ => failure.to_string(),
            }
        })
    }

    /// Why a start would fail, as far as that is known beforehand.
    fn obstacle(&self) -> Option<String> {
        let (settings, site) = (&self.entry.settings, &self.config.site);
        if let Some(cause) = settings.unfilled.first() {
            return Some(format!("cannot start: {cause}"));
        }
        let program = settings.command.as_ref()?;
        let is_there = if program.contains('/') {
            files::is_program(&self.entry.site(site).resolve(program))
        } else {
            settings.env.contains_key("PATH") || files::find_on_path(program).is_some()
        };
        (!is_there).then(|| stdio::not_found(program))
    }
}

impl Start {
    fn is_promising(&self) -> bool {
        self.outcome.get().is_none_or(|outcome| outcome.as_ref().is_ok_and(|client| client.is_usable()))
    }
}
