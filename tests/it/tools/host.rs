//! A real `myco --mode host`, called one request at a time.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};

use crate::support::*;

pub const EDITOR: &str = "str_replace_based_edit_tool";

/// Dropping it is `kill -9`.
pub struct Host {
    pub child: Child,
    /// Who the next calls come from.
    pub agent: &'static str,
    pub session: &'static str,
    pub turn: u32,
    pub confinement: &'static str,
    /// Every progress report so far.
    pub progress: Vec<String>,
    messages: Receiver<Value>,
    last_id: u64,
}

/// A reply, or the message of an error.
#[must_use]
#[derive(Debug)]
pub struct Answer {
    pub value: Value,
    pub text: String,
    pub is_error: bool,
}

impl Host {
    pub fn start(world: &World) -> Self {
        Self::launch(world.command(host_binary()))
    }

    /// Has the kernel tamper with a system call, in the words of strace's `inject`.
    #[cfg(target_os = "linux")]
    pub fn with_fault(world: &World, call: &str, fault: &str) -> Self {
        let mut strace = world.command(program("strace"));
        strace.args(["-Dfqq", "-o", "/dev/null", "-e", &format!("trace=?{call}"), "-e"]);
        strace.arg(format!("inject=?{call}:{fault}")).arg(host_binary());
        Self::launch(strace)
    }

    /// `command` ends with the binary.
    pub fn launch(mut command: Command) -> Self {
        let mut child =
            command.args(["--mode", "host"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        let (sender, messages) = mpsc::channel();
        std::thread::spawn(move || {
            lines.flat_map(|line| serde_json::from_str(&line)).try_for_each(|message| sender.send(message))
        });
        Self {
            child,
            agent: "main",
            session: "session",
            turn: 1,
            confinement: "none",
            progress: Vec::new(),
            messages,
            last_id: 0,
        }
    }

    pub fn call(&mut self, tool: &str, input: Value) -> Answer {
        self.request("run", tool, input)
    }

    pub fn perform(&mut self, operation: &str, input: Value) -> Answer {
        self.request("perform", operation, input)
    }

    pub fn request(&mut self, method: &str, name: &str, input: Value) -> Answer {
        self.send(method, name, input);
        self.answer().expect("the host is alive")
    }

    pub fn bash(&mut self, command: &str) -> Answer {
        self.call("bash", json!({"command": command}))
    }

    pub fn view(&mut self, path: &str) -> Answer {
        self.call(EDITOR, json!({"command": "view", "path": path}))
    }

    pub fn create(&mut self, path: &str, text: &str) -> Answer {
        self.call(EDITOR, json!({"command": "create", "path": path, "file_text": text}))
    }

    pub fn replace(&mut self, path: &str, old: &str, new: &str) -> Answer {
        self.call(EDITOR, json!({"command": "str_replace", "path": path, "old_str": old, "new_str": new}))
    }

    pub fn insert(&mut self, path: &str, line: usize, text: &str) -> Answer {
        self.call(
            EDITOR,
            json!({"command": "insert", "path": path, "insert_line": line, "insert_text": text}),
        )
    }

    /// Types into a session, then reads on until `wanted` has come.
    pub fn converse(&mut self, session: &str, typed: &str, wanted: &str) -> String {
        let mut input = json!({"action": "write", "session_id": session, "stdin": typed, "idle_ms": 30});
        let mut output = String::new();
        wait_until(wanted, || {
            output += &self.call("bash", input.clone()).ok();
            input = json!({"action": "read", "session_id": session, "idle_ms": 30});
            output.contains(wanted)
        });
        output
    }

    /// Does not wait for the answer.
    pub fn send(&mut self, method: &str, name: &str, input: Value) {
        self.last_id += 1;
        let turn = json!({"session": self.session, "number": self.turn});
        let caller = json!({"agent": {"id": self.agent}, "turn": turn, "confinement": self.confinement});
        self.write(json!({"id": self.last_id, "method": method, "params": {"caller": caller, "name": name, "input": input}}));
    }

    pub fn cancel_last(&mut self) {
        self.write(json!({"method": "cancel", "params": {"id": self.last_id}}));
    }

    /// The next answer to come, or `None` if the host dies first.
    pub fn answer(&mut self) -> Option<Answer> {
        let message = std::iter::from_fn(|| self.receive()).find(|message| message.get("id").is_some())?;
        let (value, error) = (message["result"].clone(), message["error"]["message"].as_str());
        let text = error.or(value.as_str()).or(value["text"].as_str()).unwrap_or_default().into();
        Some(Answer { is_error: error.is_some() || value["is_error"] == true, text, value })
    }

    pub fn wait_for_progress(&mut self, wanted: &str) {
        while !self.progress.iter().any(|text| text.contains(wanted)) {
            let message = self.receive().expect("the host is alive");
            assert!(message.get("id").is_none(), "the call ended without showing {wanted:?}: {message}");
        }
    }

    fn receive(&mut self) -> Option<Value> {
        let received = self.messages.recv_timeout(PATIENCE);
        assert_ne!(received, Err(RecvTimeoutError::Timeout), "the host is silent");
        let message = received.ok()?;
        self.progress.extend(message["params"]["text"].as_str().map(String::from));
        Some(message)
    }

    fn write(&mut self, message: Value) {
        // A host that has died is noticed when its answer is awaited.
        let _ = self.child.stdin.as_ref().unwrap().write_all(format!("{message}\n").as_bytes());
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Answer {
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(!self.is_error, "it failed: {}", self.text);
        self.text
    }

    #[track_caller]
    pub fn says(self, wanted: &str) {
        assert_has(&self.ok(), wanted);
    }

    #[track_caller]
    pub fn fails(self, wanted: &str) -> String {
        assert!(self.is_error, "it succeeded: {}", self.text);
        assert_has(&self.text, wanted);
        self.text
    }
}
