//! Starting the MCP servers that the tests talk to, and reading what they were sent.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use crate::support::*;

/// fixtures/mcp/server.mjs, configured under the name `demo`.
pub struct Demo {
    log: PathBuf,
    /// Where it listens, without a path.
    pub address: String,
    _process: Option<Background>,
}

/// Killed when dropped.
pub struct Background(Child);

pub fn list(server: &str) -> Reply {
    call("mcp", json!({"server": server}))
}

pub fn invoke(server: &str, tool: &str, arguments: Value) -> Reply {
    list(server).with("tool", tool).with("arguments", arguments)
}

/// A call of one of [`Demo`]'s tools that take no arguments.
pub fn demo(tool: &str) -> Reply {
    list("demo").with("tool", tool)
}

pub fn echo(server: &str, message: &str) -> Reply {
    invoke(server, "echo", json!({"message": message}))
}

impl Demo {
    /// `settings` are further lines of its table.
    pub fn on_stdio(world: &World, habits: &[&str], settings: &str) -> Self {
        let (log, node) = (world.root.join("mcp.log"), program("node"));
        let mut args = vec![json!(fixture("mcp/server.mjs")), json!(log)];
        args.extend(habits.iter().map(|habit| json!(habit)));
        world.config(&format!("[mcp.demo]\ncommand = {node:?}\nargs = {}\n{settings}", json!(args)));
        Self { log, address: String::new(), _process: None }
    }

    pub fn on_http(world: &World, habits: &[&str], settings: &str) -> Self {
        let (log, mut node) = (world.root.join("mcp.log"), world.command(program("node")));
        node.arg(fixture("mcp/server.mjs")).arg(&log).arg("http").args(habits);
        let mut demo = Self { log, address: String::new(), _process: Some(Background::spawn(&mut node)) };
        demo.address = format!("http://127.0.0.1:{}", demo.wait_for("start")["port"]);
        world.config(&format!("[mcp.demo]\nurl = \"{}/mcp\"\n{settings}", demo.address));
        demo
    }

    /// The messages with that method so far; `start` stands for a start of the server.
    pub fn received(&self, method: &str) -> Vec<Value> {
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        let messages = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        messages.filter(|message| message["method"] == method).collect()
    }

    /// Changes how its sign-in behaves; see fixtures/mcp/oauth.mjs.
    pub fn set_mood(&self, words: &str) {
        fs::write(self.log.with_extension("log.mood"), words).unwrap();
    }

    #[track_caller]
    pub fn wait_for(&self, method: &str) -> Value {
        wait_for(&format!("the server to get {method}"), || self.received(method).pop())
    }
}

impl Background {
    pub fn spawn(command: &mut Command) -> Self {
        Self(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
