//! An open connection to one server: listing its tools and calling them.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::handshake::{self, Connection};
use super::listing::{Listing, MAX_TOOLS, RemoteTool};
use super::transport::{Era, Failure, Request};
use super::{Entry, content};
use crate::base::{Cancel, lock, text};
use crate::call::Call;
use crate::config::Config;
use crate::tool::ToolOutput;

const MAX_PAGES: usize = 100;
/// After this many time-outs in a row a server counts as hung, and is started afresh.
const MAX_SILENCES: u32 = 2;

pub struct Client {
    connection: Connection,
    mirrors_arguments: bool,
    call_time: Duration,
    /// The last list. It is fetched again whenever it might mislead, so no notice of change is needed.
    tools: Mutex<Option<Arc<Listing>>>,
    silences: AtomicU32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    tools: Vec<Value>,
    next_cursor: Option<String>,
}

impl Client {
    pub fn connect(entry: &Entry, config: &Config, cancel: &Cancel) -> Result<Self, Failure> {
        let connection = handshake::connect(entry, config, cancel)?;
        Ok(Self {
            mirrors_arguments: connection.greeting.era == Era::Modern && entry.settings.command.is_none(),
            connection,
            call_time: entry.call_time(),
            tools: Mutex::default(),
            silences: AtomicU32::new(0),
        })
    }

    pub fn is_usable(&self) -> bool {
        self.connection.transport.is_open() && self.silences.load(Ordering::Relaxed) < MAX_SILENCES
    }

    pub fn status(&self) -> String {
        let count =
            lock(&self.tools).as_ref().map(|tools| format!(", {}", text::count(tools.count(), "tool")));
        let version = self.connection.greeting.era.version().unwrap_or_default();
        format!("connected with MCP {version}{}", count.unwrap_or_default())
    }

    pub fn instructions(&self) -> Option<&str> {
        self.connection.greeting.instructions.as_deref()
    }

    pub fn close(&self) {
        self.connection.transport.close();
    }

    /// As the server has them now.
    pub fn list_tools(&self, cancel: &Cancel) -> Result<Arc<Listing>, Failure> {
        let (mut listing, mut cursors, mut params) = (Listing::default(), HashSet::new(), json!({}));
        loop {
            let page = Page::deserialize(self.send(&self.request("tools/list", params, cancel))?)
                .map_err(|error| Failure::Refused(format!("its list of tools is not MCP: {error}")))?;
            page.tools.into_iter().for_each(|tool| listing.add(tool, self.mirrors_arguments));
            let Some(cursor) = page.next_cursor else { break };
            params = json!({"cursor": cursor});
            if !cursors.insert(cursor) || cursors.len() == MAX_PAGES || listing.count() == MAX_TOOLS {
                listing.is_cut_short = true;
                break;
            }
        }
        Ok(lock(&self.tools).insert(Arc::new(listing)).clone())
    }

    /// A list that has `name` if the server does.
    pub fn tools_with(&self, name: &str, cancel: &Cancel) -> Result<Arc<Listing>, Failure> {
        let known = lock(&self.tools).clone().filter(|tools| tools.get(name).is_some());
        known.map_or_else(|| self.list_tools(cancel), Ok)
    }

    /// Whatever the server objects to comes back with the tool's schema.
    pub fn call(
        &self,
        tool: &RemoteTool,
        arguments: &Map<String, Value>,
        call: &Call,
    ) -> Result<ToolOutput, Failure> {
        let mut output = match tool.missing_from(arguments).as_slice() {
            [] => self.send_call(tool, arguments, call)?,
            missing => ToolOutput::error(format!("Not called: `arguments` lacks {}.", missing.join(", "))),
        };
        if output.is_error {
            lock(&self.tools).take();
            output.text += &format!("\n\nThe arguments of {}: {}", tool.name, tool.schema_text());
        }
        Ok(output)
    }

    fn send_call(
        &self,
        tool: &RemoteTool,
        arguments: &Map<String, Value>,
        call: &Call,
    ) -> Result<ToolOutput, Failure> {
        let outcome = self.connection.listener.watching(call.progress.clone(), |token| {
            let params =
                json!({"name": tool.name, "arguments": arguments, "_meta": {"progressToken": token}});
            let mut request = self.request("tools/call", params, &call.cancel);
            request.mirrored = tool.headers_for(&request.params["arguments"]);
            self.send(&request)
        });
        match outcome {
            Err(Failure::Fault(fault)) => Ok(ToolOutput::error(fault.to_string())),
            outcome => content::output_of(outcome?),
        }
    }

    fn request<'a>(&self, method: &'a str, params: Value, cancel: &'a Cancel) -> Request<'a> {
        Request::new(method, params, self.connection.greeting.era, self.call_time, cancel)
    }

    fn send(&self, request: &Request) -> Result<Value, Failure> {
        let outcome = self.connection.transport.request(request);
        match outcome {
            Err(Failure::TimedOut(..)) => _ = self.silences.fetch_add(1, Ordering::Relaxed),
            Err(Failure::Cancelled) => {}
            _ => self.silences.store(0, Ordering::Relaxed),
        }
        outcome
    }
}
