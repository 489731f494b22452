//! The editor's side of the Agent Client Protocol.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};

use crate::support::*;

pub struct Editor {
    agent: Child,
    messages: Receiver<Value>,
    /// Answers and requests that came while something else was awaited.
    unread: VecDeque<Value>,
    updates: Vec<Value>,
    last_id: u64,
}

impl Editor {
    /// myco starts outside the project, as it does under a real editor.
    pub fn start(launch: Launch, capabilities: Value) -> Self {
        let mut command = launch.args(["--mode", "acp"]).dir("~").open_stdin().command();
        let mut agent = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(agent.stdout.take().unwrap()).lines();
        let (sender, messages) = channel();
        std::thread::spawn(move || {
            for line in lines.map_while(Result::ok) {
                let _ = sender.send(serde_json::from_str(&line).expect(&line));
            }
        });
        let mut editor = Self { agent, messages, unread: VecDeque::new(), updates: Vec::new(), last_id: 0 };
        let hello =
            editor.request("initialize", json!({"protocolVersion": 1, "clientCapabilities": capabilities}));
        assert_eq!(hello["protocolVersion"], 1);
        editor
    }

    /// Returns the new session's id.
    pub fn open(&mut self, cwd: &Path) -> String {
        let opened = self.request("session/new", json!({"cwd": cwd, "mcpServers": []}));
        opened["sessionId"].as_str().unwrap().into()
    }

    /// Sends a prompt, and returns the id of that request.
    pub fn begin(&mut self, session: &str, text: &str) -> u64 {
        self.send("session/prompt", json!({"sessionId": session, "prompt": [{"type": "text", "text": text}]}))
    }

    #[track_caller]
    pub fn prompt(&mut self, session: &str, text: &str) {
        let turn = self.begin(session, text);
        self.ends(turn, "end_turn");
    }

    #[track_caller]
    pub fn ends(&mut self, turn: u64, reason: &str) {
        let response = self.response(turn);
        assert_eq!(response["result"]["stopReason"], reason, "{response}");
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        let response = self.response(id);
        response.get("result").unwrap_or_else(|| panic!("{method}: {response}")).clone()
    }

    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.write(json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    pub fn cancel(&mut self, session: &str) {
        self.write(json!({"method": "session/cancel", "params": {"sessionId": session}}));
    }

    #[track_caller]
    pub fn response(&mut self, id: u64) -> Value {
        self.next(|message| message["id"] == id && message["method"].is_null())
    }

    /// Answers myco's next request, which must be of `method`. Returns its parameters.
    #[track_caller]
    pub fn serve(&mut self, method: &str, answer: impl FnOnce(&Value) -> Value) -> Value {
        let request = self.next(|message| message["method"].is_string());
        assert_eq!(request["method"], method, "{request}");
        self.write(json!({"id": request["id"], "result": answer(&request["params"])}));
        request["params"].clone()
    }

    /// Presses the first button of this kind at the next question.
    #[track_caller]
    pub fn press(&mut self, kind: &str) -> Value {
        self.serve("session/request_permission", |params| {
            let options = params["options"].as_array().unwrap();
            let option = options.iter().find(|option| option["kind"] == kind).unwrap();
            json!({"outcome": {"outcome": "selected", "optionId": option["optionId"]}})
        })
    }

    pub fn updates(&self, session: &str, kind: &str) -> Vec<&Value> {
        let own = self.updates.iter().filter(|params| params["sessionId"] == session);
        own.map(|params| &params["update"]).filter(|update| update["sessionUpdate"] == kind).collect()
    }

    /// All that the agent has said in the session.
    pub fn text(&self, session: &str) -> String {
        let chunks = self.updates(session, "agent_message_chunk");
        chunks.iter().map(|chunk| chunk["content"]["text"].as_str().unwrap()).collect()
    }

    /// Each call as it now stands.
    pub fn calls(&self, session: &str) -> Vec<Value> {
        let mut calls: Vec<Value> = self.updates(session, "tool_call").into_iter().cloned().collect();
        for change in self.updates(session, "tool_call_update") {
            let call = calls.iter_mut().find(|call| call["toolCallId"] == change["toolCallId"]).unwrap();
            call.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        }
        calls
    }

    /// Closes myco's stdin, after which it must end well.
    pub fn leave(mut self) {
        self.agent.stdin = None;
        let status = poll(PATIENCE, || self.agent.try_wait().unwrap()).expect("myco is still running");
        assert!(status.success());
    }

    fn write(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.agent.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    #[track_caller]
    fn next(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(index) = self.unread.iter().position(&is_wanted) {
                return self.unread.remove(index).unwrap();
            }
            let Ok(message) = self.messages.recv_timeout(PATIENCE) else {
                panic!("myco says no more\nunread: {:?}\nupdates: {:?}", self.unread, self.updates);
            };
            if message["method"] == "session/update" {
                self.updates.push(message["params"].clone());
            } else {
                self.unread.push_back(message);
            }
        }
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        let _ = self.agent.kill();
        let _ = self.agent.wait();
    }
}
