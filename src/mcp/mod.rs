//! A client for the Model Context Protocol. One `mcp` tool reaches every server, and a server costs
//! nothing until it is first named.

mod catalogue;
mod client;
mod content;
mod endpoint;
mod handshake;
mod headers;
mod http;
mod listener;
mod listing;
mod old_sse;
mod prompts;
mod questions;
mod resources;
mod server;
mod stdio;
mod tool;
mod transport;

use std::sync::Arc;

use anyhow::{Result, bail};

pub use self::catalogue::{ServerEntry, WhyOff, catalogue};
use self::server::Server;
pub use self::server::provoke_challenge;
use self::tool::McpTool;
use crate::base::{Cancel, text, threads};
use crate::call::{Call, Effect, Plan, Shows, Subject};
use crate::config::Config;
use crate::event::Events;
use crate::tool::{Tool, ToolOutput};

/// Shared by all agents.
pub struct Servers {
    on: Vec<Arc<Server>>,
    off: Vec<(String, WhyOff)>,
}

impl Servers {
    /// `user` is where a server's questions go, if a person is there to answer them.
    pub fn new(config: Arc<Config>, user: Option<Events>) -> Arc<Self> {
        let mut servers = Self { on: Vec::new(), off: Vec::new() };
        for entry in catalogue(&config) {
            match entry.why_off {
                Some(reason) => servers.off.push((entry.name, reason)),
                None => servers.on.push(Server::new(entry, config.clone(), user.clone())),
            }
        }
        Arc::new(servers)
    }

    /// `None` when there is no server to reach.
    pub fn tool(self: &Arc<Self>) -> Option<Arc<dyn Tool>> {
        if self.on.is_empty() {
            return None;
        }
        Some(Arc::new(McpTool::new(self.clone())))
    }

    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_ok()
    }

    /// The plan for any use of a server. `detail` is the tool, resource or prompt.
    pub fn plan(&self, server: &str, tool: Option<String>, detail: &str) -> Plan {
        let entry = self.find(server).ok().map(|found| found.entry());
        // The user's word counts here, and not what a server claims of its own tools.
        let may_write = entry.is_some_and(|entry| !entry.settings.read_only);
        let effect = if may_write { Effect::Write } else { Effect::Read };
        // Rules are matched against the server's real name, however the caller spelt it.
        let server = entry.map_or(server.trim(), |entry| &entry.name).to_owned();
        let plan = Plan::new(effect, "mcp", format!("{server} {detail}")).showing(Shows::Size);
        Plan {
            name: tool::NAME.into(),
            escapes_confinement: true,
            ..plan.about(Subject::Mcp { server, tool })
        }
    }

    pub fn read_resource(&self, server: &str, uri: &str, call: &Call) -> Result<ToolOutput> {
        self.find(server)?.with_client(&call.cancel, |client| resources::read(client, uri, call))
    }

    /// The server and the prompt that a slash command of the form `mcp__SERVER__PROMPT` names.
    pub fn split_prompt_command<'a>(&self, command: &'a str) -> Option<(&str, &'a str)> {
        self.on.iter().find_map(|server| {
            let name = server.entry().name.as_str();
            let prefix = prompts::command_name(name, "");
            let (start, prompt) = command.split_at_checked(prefix.len())?;
            start.eq_ignore_ascii_case(&prefix).then_some((name, prompt))
        })
    }

    /// The text and images of a prompt, with `words` as its arguments.
    pub fn get_prompt(&self, server: &str, prompt: &str, words: &[&str], call: &Call) -> Result<ToolOutput> {
        let server = self.find(server)?;
        let prompts = server.with_client(&call.cancel, |client| client.list_prompts(&call.cancel))?;
        let params = prompts::choose(&prompts, &server.entry().name, prompt, words)?;
        server.with_client(&call.cancel, |client| prompts::get(client, params.clone(), call))
    }

    /// The name and description of a slash command for each prompt that is known without starting a server.
    pub fn prompt_commands(&self) -> Vec<(String, String)> {
        let mut commands = Vec::new();
        for server in &self.on {
            let Some(client) = server.running_client() else { continue };
            for prompt in client.known_prompts() {
                commands.push((prompts::command_name(&server.entry().name, &prompt.name), prompt.summary()));
            }
        }
        commands
    }

    /// Each server and its state, as Markdown. Starts none.
    pub fn report(&self) -> String {
        let mut report = String::new();
        for server in &self.on {
            let entry = server.entry();
            let about = entry.about().map(|about| format!(" ({about})")).unwrap_or_default();
            let state = text::one_line(&text::plain(&server.status()), 400);
            report += &format!("- **{}**{about}: {}; {state}\n", entry.name, entry.location());
        }
        for (name, reason) in &self.off {
            report += &format!("- **{name}**: {reason}\n");
        }
        report
    }

    /// Starts one server and tells what it offers, as Markdown.
    pub fn check(&self, name: &str, cancel: &Cancel) -> Result<String> {
        let server = self.find(name)?;
        let name = &server.entry().name;
        let parts = server.with_client(cancel, |client| {
            let mut parts = vec![client.list_tools(cancel)?.in_brief()];
            parts.extend(resources::describe(client, cancel)?);
            parts.extend(prompts::describe(&client.list_prompts(cancel)?, name));
            Ok(parts)
        })?;
        Ok(format!("**{name}**: {}\n\n{}", server.status(), parts.join("\n\n")))
    }

    /// Ends every server, all at once, and starts none after.
    pub fn shutdown(&self) {
        let clients = self.on.iter().filter_map(|server| server.retire());
        threads::at_once(clients, threads::ONE_EACH, |client| client.close());
    }

    fn find(&self, name: &str) -> Result<&Arc<Server>> {
        let exact = self.on.iter().find(|server| server.entry().name == name);
        if let Some(server) = exact.or_else(|| self.on.iter().find(|server| server.entry().is_named(name))) {
            return Ok(server);
        }
        if let Some((_, reason)) = self.off.iter().find(|(off, _)| off.eq_ignore_ascii_case(name)) {
            bail!("the MCP server `{name}` is {reason}");
        }
        let names: Vec<_> = self.on.iter().map(|server| server.entry().name.as_str()).collect();
        bail!("there is no MCP server `{name}`; choose from: {}", names.join(", "))
    }
}
