//! What a server says of its own state. While indexing it answers short and without an error, so
//! this is all that tells "not yet" from "not there".

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::base::text;

const MAX_TASKS: usize = 64;
const MAX_TEXT_CHARACTERS: usize = 200;

pub struct Activity {
    /// By progress token: the title and the newest detail.
    tasks: BTreeMap<String, (String, String)>,
    /// rust-analyzer pauses between tasks, and has its own way to say that more are coming.
    more_to_come: bool,
    last_stir: Instant,
    /// The newest warning or error that the server wanted its user to see.
    pub complaint: Option<String>,
}

impl Activity {
    pub fn new() -> Self {
        Self { tasks: BTreeMap::new(), more_to_come: false, last_stir: Instant::now(), complaint: None }
    }

    /// What the server is busy with, if anything.
    pub fn task(&self) -> Option<String> {
        let task =
            self.tasks.values().next().map(|(title, detail)| format!("{title} {detail}").trim().into());
        task.or_else(|| self.more_to_come.then(|| "loading the project".into()))
    }

    /// How long since work last began or ended.
    pub fn quiet_for(&self) -> Duration {
        self.last_stir.elapsed()
    }

    /// Notes that the server has been given work, which it may be slow to announce.
    pub fn stir(&mut self) {
        self.last_stir = Instant::now();
    }

    pub fn hear(&mut self, method: &str, params: &Value) {
        match method {
            "$/progress" => self.hear_progress(params["token"].to_string(), &params["value"]),
            "experimental/serverStatus" => {
                self.more_to_come = params["quiescent"] == false;
                self.complaint = line(&params["message"]).filter(|_| params["health"] != "ok");
                self.stir();
            }
            "window/showMessage" if matches!(params["type"].as_u64(), Some(1 | 2)) => {
                self.complaint = line(&params["message"]);
            }
            _ => {}
        }
    }

    fn hear_progress(&mut self, token: String, value: &Value) {
        match value["kind"].as_str() {
            Some("begin") if self.tasks.len() < MAX_TASKS => {
                let title = line(&value["title"]).unwrap_or_else(|| "working".into());
                self.tasks.insert(token.clone(), (title, String::new()));
            }
            Some("end") => drop(self.tasks.remove(&token)),
            _ => {}
        }
        if let (Some((_, detail)), Some(message)) = (self.tasks.get_mut(&token), line(&value["message"])) {
            *detail = message;
        }
        self.stir();
    }
}

fn line(value: &Value) -> Option<String> {
    let line = text::one_line(&text::plain(value.as_str()?), MAX_TEXT_CHARACTERS);
    Some(line).filter(|line| !line.is_empty())
}
