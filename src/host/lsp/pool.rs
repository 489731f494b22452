//! The servers that are running on this host, one for each language and project.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::client::Client;
use super::servers::{self, Server, ServerSettings};
use crate::base::{Site, lock, text};
use crate::call::Confinement;

const MAX_RUNNING: usize = 6;

pub struct Pool {
    pub site: Site,
    settings: BTreeMap<String, ServerSettings>,
    /// The most recently used last.
    running: Mutex<Vec<Arc<Client>>>,
}

impl Pool {
    pub fn new(site: &Site, settings: BTreeMap<String, ServerSettings>) -> Self {
        Self { site: site.clone(), settings, running: Mutex::default() }
    }

    pub fn servers(&self) -> Vec<Server> {
        servers::table(&self.settings)
    }

    /// A query changes nothing, so a confined caller may ask a server that a freer one started. One
    /// that is more confined than its caller is replaced, as it may have failed to write its index.
    pub fn client(
        &self,
        server: &Server,
        program: &Path,
        root: &Path,
        confinement: Confinement,
        is_outdated: impl Fn(&Client) -> bool,
    ) -> Result<Arc<Client>> {
        let mut running = lock(&self.running);
        let position =
            running.iter().position(|client| client.language == server.language && client.root == root);
        let earlier = position.map(|position| running.remove(position));
        let client = match &earlier {
            Some(client)
                if !client.has_ended() && client.confinement <= confinement && !is_outdated(client) =>
            {
                client.clone()
            }
            _ => Arc::new(Client::start(server, program, root, confinement, &self.site)?),
        };
        running.push(client.clone());
        let evicted = (running.len() > MAX_RUNNING).then(|| running.remove(0));
        // Ending a server waits for its process, so the lock goes first.
        drop(running);
        drop((earlier, evicted));
        Ok(client)
    }

    /// A Markdown table with a row for each running server, and for each language that has none.
    pub fn report(&self) -> String {
        let running = lock(&self.running).clone();
        let mut table = String::from("| Language | Server | State |\n|---|---|---|\n");
        for server in self.servers() {
            let clients = running.iter().filter(|client| client.language == server.language);
            let mut states: Vec<_> = clients
                .map(|client| format!("in {}: {}", self.site.show(&client.root), client.state()))
                .collect();
            if states.is_empty() {
                let found = |program: PathBuf| format!("found at {}; starts on first use", program.display());
                states.push(server.locate(&self.site).map_or_else(|reason| reason, found));
            }
            for state in states {
                let cells = [&server.language, server.name(), &state].map(|cell| text::cell(cell, 600));
                table += &format!("| {} |\n", cells.join(" | "));
            }
        }
        table
    }
}
