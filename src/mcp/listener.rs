//! Hears what a server sends of its own accord: reports of progress, pings, and questions for the user.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};

use super::questions::{self, Asker};
use crate::base::{lock, text, threads};
use crate::call::Call;
use crate::rpc::Fault;

const ELICIT: &str = "elicitation/create";
/// Each question that waits has a thread, so a server that floods myco with them gets no more.
const MAX_OPEN_QUESTIONS: usize = 8;

pub struct Listener {
    /// `None` if nobody is there to answer.
    asker: Option<Asker>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The calls that are under way, by their progress tokens, which count up.
    calls: BTreeMap<u64, WatchedCall>,
    last_token: u64,
    open_questions: usize,
    last_answered: Option<Instant>,
}

struct WatchedCall {
    /// Its token is cancelled when the call ends, which withdraws a question that is still open.
    call: Call,
    /// What the server asked while nobody was there to answer.
    unanswered: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ProgressReport {
    progress_token: u64,
    progress: f64,
    total: Option<f64>,
    message: Option<String>,
}

impl Listener {
    pub fn new(asker: Option<Asker>) -> Arc<Self> {
        Arc::new(Self { asker, state: Mutex::default() })
    }

    pub fn can_ask(&self) -> bool {
        self.asker.is_some()
    }

    /// What myco tells servers that it can do for them.
    pub fn capabilities(&self) -> Value {
        if self.can_ask() { json!({"elicitation": {"form": {}, "url": {}}}) } else { json!({}) }
    }

    /// Runs `work` with a progress token for `call`. Also returns the questions that found nobody to ask.
    pub fn watch<T>(&self, call: &Call, work: impl FnOnce(u64) -> T) -> (T, Vec<String>) {
        let ended = call.cancel.child();
        let watched =
            WatchedCall { call: Call { cancel: ended.clone(), ..call.clone() }, unanswered: Vec::new() };
        let mut state = lock(&self.state);
        state.last_token += 1;
        let token = state.last_token;
        state.calls.insert(token, watched);
        drop(state);

        let outcome = work(token);
        ended.cancel();
        let watched = lock(&self.state).calls.remove(&token);
        (outcome, watched.map(|watched| watched.unanswered).unwrap_or_default())
    }

    /// How much longer a request may take. The limit starts again after each answer, since the user's time
    /// is not the server's.
    pub fn time_left(&self, began: Instant, limit: Duration) -> Duration {
        let state = lock(&self.state);
        if state.open_questions > 0 {
            return limit;
        }
        let since = state.last_answered.map_or(began, |answered| answered.max(began));
        limit.saturating_sub(since.elapsed())
    }

    pub fn hear(&self, method: &str, params: &Value) {
        if method != "notifications/progress" {
            return;
        }
        let Ok(report) = ProgressReport::deserialize(params) else { return };
        let show = lock(&self.state).calls.get(&report.progress_token).map(|it| it.call.progress.clone());
        if let Some(show) = show {
            let total = report.total.map(|total| format!(" of {total}")).unwrap_or_default();
            let line = format!("{}{total} {}", report.progress, report.message.unwrap_or_default());
            show(&text::one_line(&line, 200));
        }
    }

    /// Answers a request of the server's, and waits for the user if it is a question. Without a `token`,
    /// as in the legacy era, the question is taken to belong to the newest call.
    pub fn answer(&self, method: &str, params: &Value, token: Option<u64>) -> Result<Value, Fault> {
        match method {
            "ping" => Ok(json!({})),
            ELICIT => self.ask(params, token),
            _ => Err(Fault::new(Fault::METHOD_NOT_FOUND, format!("myco does not offer {method}"))),
        }
    }

    /// As [`Listener::answer`], for a thread that has to go on reading while the user thinks.
    pub fn answer_without_waiting(
        self: &Arc<Self>,
        method: String,
        params: Value,
        respond: impl FnOnce(Result<Value, Fault>) + Send + 'static,
    ) {
        if method != ELICIT {
            return respond(self.answer(&method, &params, None));
        }
        let listener = self.clone();
        let spawned = threads::start("mcp question", move || respond(listener.ask(&params, None)));
        if let Err(error) = spawned {
            log::warn!("cannot pass on a server's question: {error}");
        }
    }

    fn ask(&self, params: &Value, token: Option<u64>) -> Result<Value, Fault> {
        let mut state = lock(&self.state);
        let is_flooded = state.open_questions == MAX_OPEN_QUESTIONS;
        let watched = match token {
            Some(token) => state.calls.get_mut(&token),
            None => state.calls.values_mut().next_back(),
        };
        let Some(watched) = watched.filter(|_| !is_flooded) else { return Ok(questions::dismissed()) };
        let Some(asker) = self.asker.as_ref().filter(|_| watched.call.attended) else {
            if watched.unanswered.len() < MAX_OPEN_QUESTIONS {
                watched.unanswered.push(text::one_line(params["message"].as_str().unwrap_or_default(), 300));
            }
            return Ok(questions::dismissed());
        };
        let call = watched.call.clone();
        state.open_questions += 1;
        drop(state);

        let answer = asker.ask(params, &call);
        let mut state = lock(&self.state);
        state.open_questions -= 1;
        state.last_answered = Some(Instant::now());
        answer
    }
}
