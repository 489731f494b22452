//! A client for the Model Context Protocol. One `mcp` tool reaches every server, and a server costs
//! nothing until that tool first names it.

mod catalogue;
mod client;
mod content;
mod handshake;
mod headers;
mod http;
mod listing;
mod server;
mod stdio;
mod tool;
mod transport;

use std::sync::Arc;
use std::thread;

use anyhow::{Result, bail};

pub use catalogue::{Entry, Off, catalogue};
use server::Server;
use tool::McpTool;

use crate::base::{Cancel, text};
use crate::config::Config;
use crate::tool::Tool;

/// Shared by all agents.
pub struct Servers {
    on: Vec<Arc<Server>>,
    off: Vec<(String, Off)>,
}

impl Servers {
    pub fn new(config: Arc<Config>) -> Arc<Self> {
        let mut servers = Self { on: Vec::new(), off: Vec::new() };
        for entry in catalogue(&config) {
            match entry.off {
                Some(reason) => servers.off.push((entry.name, reason)),
                None => servers.on.push(Server::new(entry, config.clone())),
            }
        }
        Arc::new(servers)
    }

    /// `None` when there is no server to reach.
    pub fn tool(self: &Arc<Self>) -> Option<Arc<dyn Tool>> {
        (!self.on.is_empty()).then(|| Arc::new(McpTool(self.clone())) as _)
    }

    /// Starts nothing.
    pub fn report(&self) -> String {
        let on = self.on.iter().map(|server| {
            let (entry, state) = (&server.entry, text::one_line(&text::plain(&server.status()), 400));
            let about = entry.about().map(|about| format!(" ({about})")).unwrap_or_default();
            format!("- **{}**{about}: {}; {state}\n", entry.name, entry.origin())
        });
        let off = self.off.iter().map(|(name, reason)| format!("- **{name}**: {reason}\n"));
        on.chain(off).collect()
    }

    /// Starts one server and tells what it offers.
    pub fn check(&self, name: &str, cancel: &Cancel) -> Result<String> {
        let server = self.find(name)?;
        let tools = server.with_client(cancel, |client| client.list_tools(cancel))?;
        Ok(format!("**{}**: {}\n\n{}", server.entry.name, server.status(), tools.in_brief()))
    }

    /// Ends every server, all at once, and starts none after.
    pub fn shutdown(&self) {
        thread::scope(|scope| {
            for client in self.on.iter().filter_map(|server| server.retire()) {
                scope.spawn(move || client.close());
            }
        });
    }

    fn find(&self, name: &str) -> Result<&Arc<Server>> {
        let exact = self.on.iter().find(|server| server.entry.name == name);
        if let Some(server) = exact.or_else(|| self.on.iter().find(|server| server.entry.is(name))) {
            return Ok(server);
        }
        if let Some((_, reason)) = self.off.iter().find(|(off, _)| off.eq_ignore_ascii_case(name)) {
            bail!("the MCP server `{name}` is {reason}");
        }
        let names: Vec<_> = self.on.iter().map(|server| server.entry.name.as_str()).collect();
        bail!("there is no MCP server `{name}`; choose from: {}", names.join(", "))
    }
}
