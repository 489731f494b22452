//! What a server says of its own state. While it is indexing, or after it has failed to load the
//! project, it gives short answers and no error. Only its state tells those from "no such symbol".

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::base::text;

const MAX_TASKS: usize = 64;
const MAX_TEXT_CHARACTERS: usize = 300;

/// An error in the log says nothing of how long it lasts, so it is heeded only this long.
const LOGGED_ERROR_LASTS: Duration = Duration::from_secs(5);

/// The `type` of a `window/showMessage` or a `window/logMessage`.
const ERROR_MESSAGE: u64 = 1;
const WARNING_MESSAGE: u64 = 2;

pub struct Activity {
    /// By progress token.
    tasks: BTreeMap<String, Task>,
    /// rust-analyzer pauses between tasks, and has its own way to say that more are coming.
    more_to_come: bool,
    last_change: Instant,
    /// The newest warning or error that the server wanted its user to see.
    message: Option<Complaint>,
    /// The newest error in its log, and when that came.
    logged_error: Option<(String, Instant)>,
}

#[derive(Clone)]
pub struct Complaint {
    pub text: String,
    /// After an error, unlike a warning, an empty answer proves nothing.
    pub is_error: bool,
}

struct Task {
    title: String,
    detail: String,
}

impl Activity {
    pub fn new() -> Self {
        Self {
            tasks: BTreeMap::new(),
            more_to_come: false,
            last_change: Instant::now(),
            message: None,
            logged_error: None,
        }
    }

    /// What the server is busy with, if anything.
    pub fn task(&self) -> Option<String> {
        match self.tasks.values().find(|task| !task.is_error_banner()) {
            Some(task) => Some(task.describe()),
            None if self.more_to_come => Some("loading the project".into()),
            None => None,
        }
    }

    pub fn complaint(&self) -> Option<Complaint> {
        match self.tasks.values().find(|task| task.is_error_banner()) {
            Some(banner) => Some(Complaint { text: banner.describe(), is_error: true }),
            None => self.message.clone(),
        }
    }

    /// gopls logs its failure to load a project a second or so before it tells the user.
    pub fn recent_logged_error(&self) -> Option<String> {
        let (text, when) = self.logged_error.as_ref()?;
        if when.elapsed() < LOGGED_ERROR_LASTS { Some(text.clone()) } else { None }
    }

    /// How long it is since work last began or ended.
    pub fn quiet_for(&self) -> Duration {
        self.last_change.elapsed()
    }

    /// Notes that the server has been given work, which it may be slow to announce.
    pub fn expect_work(&mut self) {
        self.last_change = Instant::now();
    }

    pub fn hear(&mut self, method: &str, params: &Value) {
        let message = one_line(&params["message"]);
        match method {
            "$/progress" => self.hear_progress(params["token"].to_string(), &params["value"]),
            "experimental/serverStatus" => {
                self.more_to_come = params["quiescent"] == false;
                self.message = match message {
                    Some(text) if params["health"] != "ok" => {
                        Some(Complaint { text, is_error: params["health"] == "error" })
                    }
                    _ => None,
                };
                self.last_change = Instant::now();
            }
            "window/logMessage" if params["type"] == ERROR_MESSAGE => {
                self.logged_error = message.map(|text| (text, Instant::now()));
            }
            "window/showMessage" => {
                if let Some(kind @ (ERROR_MESSAGE | WARNING_MESSAGE)) = params["type"].as_u64()
                    && let Some(text) = message
                {
                    self.message = Some(Complaint { text, is_error: kind == ERROR_MESSAGE });
                }
            }
            _ => {}
        }
    }

    fn hear_progress(&mut self, token: String, value: &Value) {
        match value["kind"].as_str() {
            Some("begin") if self.tasks.len() < MAX_TASKS => {
                let title = one_line(&value["title"]).unwrap_or_else(|| "working".into());
                self.tasks.insert(token.clone(), Task { title, detail: String::new() });
            }
            Some("end") => {
                self.tasks.remove(&token);
            }
            _ => {}
        }
        if let Some(task) = self.tasks.get_mut(&token)
            && let Some(detail) = one_line(&value["message"])
        {
            task.detail = detail;
        }
        self.last_change = Instant::now();
    }
}

impl Task {
    /// The protocol has no lasting error message. So gopls begins a task called "Error loading
    /// workspace", and ends it only when the error is mended.
    fn is_error_banner(&self) -> bool {
        self.title.to_lowercase().starts_with("error")
    }

    fn describe(&self) -> String {
        format!("{} {}", self.title, self.detail).trim().into()
    }
}

/// A server's text, made fit to show. `None` if there is none.
pub fn one_line(value: &Value) -> Option<String> {
    let line = text::one_line(&text::plain(value.as_str()?), MAX_TEXT_CHARACTERS);
    if line.is_empty() { None } else { Some(line) }
}
