//! An open connection to one server: fetching its lists, and making the requests that do its work.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::catalogue::ServerEntry;
use super::content;
use super::handshake::{self, Connection, Greeting};
use super::listing::{RemoteTool, ToolList};
use super::prompts::Prompt;
use super::server::Setup;
use super::transport::{Era, Failure, Request};
use crate::base::{Cancel, lock, text};
use crate::call::Call;
use crate::tool::ToolOutput;

const MAX_ITEMS: usize = 1000;
const MAX_PAGES: usize = 100;
/// After this many time-outs in a row a server counts as hung, and is started afresh.
const MAX_TIMEOUTS: u32 = 2;
/// How often a modern server may send one request back for more input.
const MAX_ROUNDS: usize = 10;

pub struct Client {
    connection: Connection,
    entry: ServerEntry,
    /// The last list. It is fetched again whenever it might mislead, so no notice of change is needed.
    tools: Mutex<Option<Arc<ToolList>>>,
    /// The last list, for completing slash commands.
    prompts: Mutex<Vec<Prompt>>,
    timeouts_in_a_row: AtomicU32,
}

/// All pages of one of the server's lists.
#[derive(Default)]
pub struct Items {
    pub items: Vec<Value>,
    pub is_cut_short: bool,
}

/// The result of a request that does work.
pub struct Completed {
    pub result: Result<Value, Failure>,
    /// What the server asked meanwhile, while nobody was there to answer.
    pub unanswered: Vec<String>,
}

/// How a modern server sends a request back.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct InputRequired {
    input_requests: Option<Map<String, Value>>,
    request_state: Option<Value>,
}

impl Client {
    pub fn connect(setup: &Setup, cancel: &Cancel) -> Result<Self, Failure> {
        Ok(Self {
            connection: handshake::connect(setup, cancel)?,
            entry: setup.entry.clone(),
            tools: Mutex::default(),
            prompts: Mutex::default(),
            timeouts_in_a_row: AtomicU32::new(0),
        })
    }

    pub fn greeting(&self) -> &Greeting {
        &self.connection.greeting
    }

    pub fn is_usable(&self) -> bool {
        self.connection.transport.is_open() && self.timeouts_in_a_row.load(Ordering::Relaxed) < MAX_TIMEOUTS
    }

    pub fn status(&self) -> String {
        let mut status = format!("connected with MCP {}", self.greeting().era.version().unwrap_or_default());
        if let Some(tools) = &*lock(&self.tools) {
            status += &format!(", {}", text::count(tools.count(), "tool"));
        }
        status
    }

    pub fn close(&self) {
        self.connection.transport.close();
    }

    /// The tools as the server has them now.
    pub fn list_tools(&self, cancel: &Cancel) -> Result<Arc<ToolList>, Failure> {
        let mut listed = Items::default();
        if self.greeting().offers.tools {
            listed = self.list("tools/list", "tools", cancel)?;
        }
        listed.items.retain(|tool| self.entry.offers_tool(tool["name"].as_str().unwrap_or_default()));
        let mirrors_arguments = self.greeting().era == Era::Modern && self.entry.settings.command.is_none();
        let tools = Arc::new(ToolList::new(listed, mirrors_arguments));
        *lock(&self.tools) = Some(tools.clone());
        Ok(tools)
    }

    /// A list that has `name` if the server does.
    pub fn tools_with(&self, name: &str, cancel: &Cancel) -> Result<Arc<ToolList>, Failure> {
        let known = lock(&self.tools).clone();
        match known {
            Some(tools) if tools.get(name).is_some() => Ok(tools),
            _ => self.list_tools(cancel),
        }
    }

    pub fn list_prompts(&self, cancel: &Cancel) -> Result<Vec<Prompt>, Failure> {
        if !self.greeting().offers.prompts {
            return Ok(Vec::new());
        }
        let listed = self.list("prompts/list", "prompts", cancel)?;
        let prompts: Vec<_> = listed.items.iter().filter_map(|item| Prompt::deserialize(item).ok()).collect();
        lock(&self.prompts).clone_from(&prompts);
        Ok(prompts)
    }

    pub fn known_prompts(&self) -> Vec<Prompt> {
        lock(&self.prompts).clone()
    }

    /// Fetches every page of `method`, whose items stand under `key`.
    pub fn list(&self, method: &str, key: &str, cancel: &Cancel) -> Result<Items, Failure> {
        let mut all = Items::default();
        let mut cursors = HashSet::new();
        let mut params = json!({});
        loop {
            let mut page = self.send(&self.request(method, params, cancel))?;
            let Some(Value::Array(items)) = page.get_mut(key).map(Value::take) else {
                return Err(Failure::Refused(format!(
                    "its answer to {method} is not MCP: it has no `{key}`"
                )));
            };
            all.items.extend(items);
            // Only an absent cursor ends the list: an empty one is a cursor like any other.
            let cursor = page["nextCursor"].as_str();
            let is_endless = cursor.is_some_and(|cursor| !cursors.insert(cursor.to_owned()));
            if is_endless || cursors.len() == MAX_PAGES || all.items.len() > MAX_ITEMS {
                all.items.truncate(MAX_ITEMS);
                all.is_cut_short = true;
                return Ok(all);
            }
            let Some(cursor) = cursor else { return Ok(all) };
            params = json!({"cursor": cursor});
        }
    }

    /// Whatever the server objects to comes back with the tool's schema.
    pub fn call_tool(
        &self,
        tool: &RemoteTool,
        arguments: &Map<String, Value>,
        call: &Call,
    ) -> Result<ToolOutput, Failure> {
        let missing = tool.missing_from(arguments);
        let mut output = if missing.is_empty() {
            self.send_tool_call(tool, arguments, call)?
        } else {
            ToolOutput::error(format!("Not called: `arguments` lacks {}.", missing.join(", ")))
        };
        if output.is_error {
            // The schema may have changed since it was listed.
            lock(&self.tools).take();
            output.text += &format!("\n\nThe arguments of {}: {}", tool.name, tool.schema_text());
        }
        Ok(output)
    }

    /// Makes a request during which the server may report progress and ask the user questions.
    pub fn complete(
        &self,
        method: &str,
        params: Value,
        mirrored: Vec<(String, String)>,
        call: &Call,
    ) -> Completed {
        let (result, unanswered) = self.connection.listener.watch(call, |token| {
            let mut request = Request { mirrored, ..self.request(method, params, &call.cancel) };
            request.params["_meta"]["progressToken"] = token.into();
            self.send_until_complete(request, token)
        });
        Completed { result, unanswered }
    }

    fn send_tool_call(
        &self,
        tool: &RemoteTool,
        arguments: &Map<String, Value>,
        call: &Call,
    ) -> Result<ToolOutput, Failure> {
        let params = json!({"name": tool.name, "arguments": arguments});
        let mirrored = tool.headers_for(&params["arguments"]);
        let Completed { result, unanswered } = self.complete("tools/call", params, mirrored, call);
        let mut output = match result {
            Ok(result) => content::of_tool_result(result)?,
            Err(Failure::Fault(fault)) => ToolOutput::error(fault.to_string()),
            Err(failure) => return Err(failure),
        };
        if !unanswered.is_empty() {
            let warning =
                format!("The server asked, but nobody was there to answer: {}", unanswered.join(" "));
            output.text += &format!("\n\n{warning}");
            output.warning = Some(warning);
        }
        Ok(output)
    }

    /// A modern server asks by sending the request back, and gets it again with the answers.
    fn send_until_complete(&self, mut request: Request, token: u64) -> Result<Value, Failure> {
        let first_params = request.params.clone();
        for _ in 0..MAX_ROUNDS {
            let result = self.send(&request)?;
            if result["resultType"] != "input_required" {
                return Ok(result);
            }
            let wanted = InputRequired::deserialize(result)
                .map_err(|error| Failure::malformed(request.method, error))?;
            request.params = first_params.clone();
            if let Some(state) = wanted.request_state {
                request.params["requestState"] = state;
            }
            for (key, asked) in wanted.input_requests.unwrap_or_default() {
                let method = asked["method"].as_str().unwrap_or_default();
                let answer = self.connection.listener.answer(method, &asked["params"], Some(token));
                request.params["inputResponses"][key] = answer.map_err(Failure::Fault)?;
            }
        }
        Err(Failure::Refused(format!("it still wanted more input after {MAX_ROUNDS} rounds")))
    }

    fn request<'a>(&self, method: &'a str, params: Value, cancel: &'a Cancel) -> Request<'a> {
        Request::new(method, params, self.greeting().era, self.entry.call_time(), cancel)
            .introducing(self.connection.listener.capabilities())
    }

    fn send(&self, request: &Request) -> Result<Value, Failure> {
        let outcome = self.connection.transport.request(request);
        match outcome {
            Err(Failure::TimedOut(..)) => {
                self.timeouts_in_a_row.fetch_add(1, Ordering::Relaxed);
            }
            Err(Failure::Cancelled) => {}
            _ => self.timeouts_in_a_row.store(0, Ordering::Relaxed),
        }
        outcome
    }
}
