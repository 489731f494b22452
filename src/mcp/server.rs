//! One server's life: started on first use, shared while it runs, and started again once it has died.

use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result, anyhow};

use super::catalogue::ServerEntry;
use super::client::Client;
use super::stdio;
use super::transport::Failure;
use crate::auth::oauth::Credentials;
use crate::base::{Cancel, Cancelled, lock, threads};
use crate::config::Config;
use crate::event::Events;

pub struct Server {
    setup: Setup,
    latest_start: Mutex<Option<Arc<Start>>>,
    retired: Cancel,
}

/// All that it takes to connect to a server.
#[derive(Clone)]
pub struct Setup {
    pub entry: ServerEntry,
    pub config: Arc<Config>,
    /// Where its questions go, if a person is there.
    pub user: Option<Events>,
    pub credentials: Option<Arc<Credentials>>,
}

/// One attempt to connect. It runs on a thread of its own, so an interrupted call does not waste a slow start.
#[derive(Default)]
struct Start {
    outcome: OnceLock<Result<Arc<Client>, String>>,
    ended: Cancel,
}

/// Asks the server for its tools without a token, so that its refusal says where to sign in.
pub fn provoke_challenge(entry: &ServerEntry, config: &Arc<Config>, cancel: &Cancel) -> Result<()> {
    let credentials = entry.sign_in_url().map(|url| Arc::new(Credentials::withheld(&config.site, url)));
    let setup = Setup { entry: entry.clone(), config: config.clone(), user: None, credentials };
    let outcome = Client::connect(&setup, cancel).and_then(|client| {
        let tools = client.list_tools(cancel);
        client.close();
        tools
    });
    match outcome {
        Ok(_) | Err(Failure::Unauthorized(_)) => Ok(()),
        Err(failure) => Err(failure.into()),
    }
}

impl Server {
    pub fn new(entry: ServerEntry, config: Arc<Config>, user: Option<Events>) -> Arc<Self> {
        let credentials = entry.sign_in_url().map(|url| Arc::new(Credentials::new(&config.site, url)));
        let setup = Setup { entry, config, user, credentials };
        Arc::new(Self { setup, latest_start: Mutex::default(), retired: Cancel::new() })
    }

    pub fn entry(&self) -> &ServerEntry {
        &self.setup.entry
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
        outcome.map_err(|failure| self.explain(failure))
    }

    pub fn running_client(&self) -> Option<Arc<Client>> {
        lock(&self.latest_start).as_ref()?.client()
    }

    pub fn status(&self) -> String {
        let Some(start) = lock(&self.latest_start).clone() else { return self.status_before_start() };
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
        lock(&self.latest_start).take()?.client()
    }

    fn status_before_start(&self) -> String {
        let Setup { entry, config, credentials, .. } = &self.setup;
        if !entry.settings.unfilled.is_empty() {
            return format!("cannot start: {}", entry.settings.unfilled.join("; "));
        }
        if let Some(problem) = stdio::missing_program(entry, &config.site) {
            return problem;
        }
        let is_signed_in = credentials.as_ref().is_some_and(|credentials| credentials.is_signed_in());
        if is_signed_in { "signed in, and starts on first use".into() } else { "starts on first use".into() }
    }

    fn explain(&self, failure: Failure) -> anyhow::Error {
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
        anyhow!("the MCP server `{}` failed: {failure}{advice}", self.entry().name)
    }

    fn client(self: &Arc<Self>, cancel: &Cancel) -> Result<Arc<Client>> {
        self.retired.check()?;
        let start = self.current_start()?;
        cancel.recv(start.ended.signal())?;
        let outcome = start.outcome.get().context("the start of the MCP server was cut short")?.clone();
        outcome.map_err(|cause| anyhow!("the MCP server `{}` did not start: {cause}", self.entry().name))
    }

    /// The start that is under way or has succeeded, or else a new one.
    fn current_start(self: &Arc<Self>) -> Result<Arc<Start>> {
        let mut latest = lock(&self.latest_start);
        if let Some(start) = latest.as_ref().filter(|start| !start.has_failed()) {
            return Ok(start.clone());
        }
        let previous = latest.take();
        let start = latest.insert(Arc::default()).clone();
        let server = self.clone();
        let own_start = start.clone();
        let spawned = threads::start("mcp start", move || {
            // A hung server goes first, since it may hold a port or a lock that its successor needs.
            drop(previous);
            own_start.outcome.get_or_init(|| server.connect());
            own_start.ended.cancel();
        });
        if let Err(error) = spawned {
            *latest = None;
            return Err(error).context("cannot start a thread for the MCP server");
        }
        Ok(start)
    }

    fn connect(&self) -> Result<Arc<Client>, String> {
        match Client::connect(&self.setup, &self.retired) {
            Ok(client) => Ok(Arc::new(client)),
            Err(failure @ Failure::TimedOut(..)) => {
                Err(format!("{failure}\nIf it is only slow, raise its `startup_timeout_secs`."))
            }
            Err(failure) => Err(failure.to_string()),
        }
    }
}

impl Start {
    fn client(&self) -> Option<Arc<Client>> {
        self.outcome.get()?.clone().ok()
    }

    /// Whether it ended without a connection, or with one that has since died.
    fn has_failed(&self) -> bool {
        match self.outcome.get() {
            None => false,
            Some(Ok(client)) => !client.is_usable(),
            Some(Err(_)) => true,
        }
    }
}
