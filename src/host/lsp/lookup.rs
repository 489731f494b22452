//! Asking one server for definitions, again and again until its answer can be believed.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::client::Client;
use super::protocol;
use super::sources::Source;
use super::symbol::{Hit, Likeness, Query, Symbol};
use crate::base::lock;
use crate::call::Call;
use crate::rpc;

/// How long a search waits for indexing to end.
pub const PATIENCE: Duration = Duration::from_secs(20);
/// The same, once a definition of the exact name has been found.
const PATIENCE_WITH_HIT: Duration = Duration::from_secs(3);
/// A server is believed to have nothing more only after it has been idle this long.
const SETTLING: Duration = Duration::from_secs(1);
pub const POLL: Duration = Duration::from_millis(200);

/// One search, as one server sees it.
pub struct Lookup<'a> {
    pub client: &'a Client,
    pub query: &'a Query<'a>,
    /// Only definitions below this count.
    pub scope: &'a Path,
    /// All of the server's files below `scope`.
    pub sources: &'a [Source],
    pub call: &'a Call,
}

#[derive(Default)]
pub struct Answer {
    pub hits: Vec<Hit>,
    /// What the server was still doing when the wait ended.
    pub busy_with: Option<String>,
}

impl Lookup<'_> {
    /// Opens the `likely` files, and asks.
    pub fn run(&self, likely: &[&Source]) -> Result<Answer> {
        let start = Instant::now();
        let mut answer = Answer::default();
        let outcome = self.prepare(likely, start).and_then(|()| self.poll(&mut answer, start));
        match outcome {
            Ok(()) => {}
            Err(rpc::Error::TimedOut(_)) => {
                answer.busy_with = Some(self.client.task().unwrap_or_else(|| "reading files".into()));
            }
            Err(error) => return Err(self.client.explain(error)),
        }
        Ok(answer)
    }

    /// Waits for the handshake, brings the server up to date, and waits until it has read the files.
    fn prepare(&self, likely: &[&Source], start: Instant) -> Result<(), rpc::Error> {
        let client = self.client;
        client.wait_for_handshake(PATIENCE, &self.call.cancel)?;
        let synced = lock(&client.documents).sync(&client.peer, self.scope, self.sources, likely)?;
        if synced.had_news {
            lock(&client.activity).expect_work();
        }
        // A server does not say when it has read an opened file, but it must have to give its outline.
        for path in &synced.opened {
            match self.ask::<IgnoredAny>("textDocument/documentSymbol", protocol::about_file(path), start) {
                Ok(_) | Err(rpc::Error::Fault(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Keeps the newest answer in `answer`, so that it is there even if a later request times out.
    fn poll(&self, answer: &mut Answer, start: Instant) -> Result<(), rpc::Error> {
        let client = self.client;
        loop {
            // Taken before asking, since work that ends meanwhile may be missing from the answer.
            let task_before = client.task();
            let is_settled = lock(&client.activity).quiet_for() >= SETTLING;
            let params = json!({"query": self.query.name});
            answer.busy_with = match self.ask::<Option<Vec<Symbol>>>("workspace/symbol", params, start) {
                Ok(symbols) => {
                    answer.hits = self.hits(symbols.unwrap_or_default());
                    client.task().or(task_before)
                }
                Err(rpc::Error::Fault(fault)) if protocol::means_ask_again(&fault) => {
                    client.task().or(Some(fault.message))
                }
                // The TypeScript server fails with "No Project" until it has loaded one.
                Err(rpc::Error::Fault(_)) if !is_settled || task_before.is_some() => {
                    client.task().or(Some("loading the project".into()))
                }
                Err(error) => return Err(error),
            };

            // One definition is enough to go on with, but references are only right from a whole index.
            let has_exact_name = answer.hits.iter().any(|hit| hit.likeness == Likeness::Same);
            let is_good_enough = has_exact_name && !self.query.wants_references;
            let is_final = answer.busy_with.is_none() && (is_settled || is_good_enough);
            let patience = if is_good_enough { PATIENCE_WITH_HIT } else { PATIENCE };
            if is_final || start.elapsed() >= patience {
                return Ok(());
            }
            if let Some(task) = &answer.busy_with {
                (self.call.progress)(&format!("{}: {task}", client.name));
            }
            self.call.cancel.sleep(POLL).map_err(|_| rpc::Error::Cancelled)?;
        }
    }

    fn hits(&self, symbols: Vec<Symbol>) -> Vec<Hit> {
        let hits = symbols.into_iter().filter_map(|symbol| self.query.judge(symbol));
        // An index may still remember a deleted file.
        hits.filter(|hit| hit.path.starts_with(self.scope) && hit.path.exists()).collect()
    }

    /// A request near the end of the wait still gets a moment to be answered.
    fn ask<R: DeserializeOwned>(&self, method: &str, params: Value, start: Instant) -> Result<R, rpc::Error> {
        let deadline = (start + PATIENCE).max(Instant::now() + SETTLING);
        self.client.ask(method, params, deadline, &self.call.cancel)
    }
}
