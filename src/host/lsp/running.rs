//! The servers that are running on this host, one for each language and project.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::client::Client;
use super::servers::{self, Server, ServerSettings};
use crate::base::{Site, lock, text, threads};
use crate::call::Confinement;

const MAX_RUNNING: usize = 6;

pub struct LanguageServers {
    pub(super) site: Site,
    settings: BTreeMap<String, ServerSettings>,
    /// The most recently used last.
    clients: Mutex<Vec<Arc<Client>>>,
}

impl LanguageServers {
    pub fn new(site: &Site, settings: BTreeMap<String, ServerSettings>) -> Self {
        Self { site: site.clone(), settings, clients: Mutex::default() }
    }

    /// Shuts down every server, all at the same time.
    pub fn shut_down(&self) {
        let clients = std::mem::take(&mut *lock(&self.clients));
        threads::at_once(clients, threads::ONE_EACH, |client| client.shut_down());
    }

    /// Every server that is built in or configured, whether or not this host has it.
    pub(super) fn known(&self) -> Vec<Server> {
        servers::table(&self.settings)
    }

    pub(super) fn running(&self) -> Vec<Arc<Client>> {
        lock(&self.clients).iter().filter(|client| !client.has_ended()).cloned().collect()
    }

    /// The client of `server` for the project at `root`, which is started if none is fit to use.
    ///
    /// A query changes nothing, so a confined caller may ask a server that a freer one started. A server
    /// that is more confined than its caller is replaced, as it may have been unable to save its index.
    pub(super) fn client(
        &self,
        server: &Server,
        program: &Path,
        root: &Path,
        confinement: Confinement,
        is_outdated: impl Fn(&Client) -> bool,
    ) -> Result<Arc<Client>> {
        // Declared before the lock is taken, and so dropped after it is released: ending a server waits
        // for its process.
        let mut to_end = Vec::new();
        let mut clients = lock(&self.clients);

        let is_same = |client: &Arc<Client>| client.language == server.language && client.root == root;
        if let Some(position) = clients.iter().position(is_same) {
            let client = clients.remove(position);
            if !client.has_ended() && client.confinement.covers(confinement) && !is_outdated(&client) {
                clients.push(client.clone());
                return Ok(client);
            }
            to_end.push(client);
        }

        let client = Arc::new(Client::start(server, program, root, confinement, &self.site)?);
        clients.push(client.clone());
        if clients.len() > MAX_RUNNING {
            to_end.push(clients.remove(0));
        }
        Ok(client)
    }

    /// A Markdown table with a row for each running server, and for each language that has none.
    pub(super) fn report(&self) -> String {
        let clients = lock(&self.clients).clone();
        let mut table = String::from("| Language | Server | State |\n|---|---|---|\n");
        for server in self.known() {
            let mut states = Vec::new();
            for client in clients.iter().filter(|client| client.language == server.language) {
                states.push(format!("in {}: {}", self.site.show(&client.root), client.state()));
            }
            if states.is_empty() {
                states.push(match server.locate(&self.site) {
                    Ok(program) => format!("found at {}; starts on first use", program.display()),
                    Err(reason) => reason,
                });
            }
            for state in states {
                let cells = [&server.language, server.name(), &state].map(|cell| text::cell(cell, 600));
                table += &format!("| {} |\n", cells.join(" | "));
            }
        }
        table
    }
}
