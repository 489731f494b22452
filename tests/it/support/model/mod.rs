//! A scripted model on loopback. It speaks all three protocols and refuses what the real services
//! refuse, so every test also checks that myco's requests are legal.

mod dialect;
mod http;
mod reply;
mod request;
mod rules;
mod stream;

use std::collections::{BTreeMap, VecDeque};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use dialect::Dialect;
pub use reply::*;
pub use request::*;

use super::{Gate, Value, lock, wait_for};

/// Dropping it fails the test if any request was illegal.
pub struct ModelServer {
    /// Without `/v1`.
    pub url: String,
    shared: Arc<Shared>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Anthropic,
    Responses,
    Chat,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    closed: Gate,
}

#[derive(Default)]
struct State {
    script: VecDeque<Reply>,
    fallback: Option<Reply>,
    routes: Vec<(String, Vec<Reply>)>,
    unread: Option<Unread>,
    requests: Vec<Request>,
    main_requests: Vec<Request>,
    violations: Vec<String>,
    strays: Vec<String>,
    connections: usize,
    dialect: Option<Dialect>,
    refusals: usize,
    pages: BTreeMap<String, Value>,
}

type Unread = Box<dyn FnMut(&[u8]) -> Reply + Send>;

impl ModelServer {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let shared = Arc::<Shared>::default();
        let server = Self { url, shared: shared.clone() };
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                if shared.closed.wait(Duration::ZERO) {
                    break;
                }
                lock(&shared.state).connections += 1;
                let shared = shared.clone();
                std::thread::spawn(move || http::serve(&socket, &shared));
            }
        });
        server
    }

    /// Replaces the main agent's replies, one for each request. After the last it says `DONE`.
    pub fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        lock(&self.shared.state).script = replies.into_iter().collect();
    }

    /// The reply once the script has run out, in place of `DONE`.
    pub fn fallback(&self, reply: Reply) {
        lock(&self.shared.state).fallback = Some(reply);
    }

    /// Scripts every conversation whose opening holds `marker`, which is how subagents are told apart.
    /// A conversation that holds n replies gets the next one, and `DONE` after the last.
    pub fn route(&self, marker: &str, replies: impl IntoIterator<Item = Reply>) {
        lock(&self.shared.state).routes.insert(0, (marker.into(), replies.into_iter().collect()));
    }

    /// Answers from the body's bytes, neither parsing nor keeping them: for long and timed runs.
    pub fn answer_unread(&self, answer: impl FnMut(&[u8]) -> Reply + Send + 'static) {
        lock(&self.shared.state).unread = Some(Box::new(answer));
    }

    /// From now on Chat Completions is spoken as that server speaks it. What only its dialect refuses does not
    /// fail the test, since myco may learn from it, and takes no step of the script.
    pub fn imitate(&self, dialect: Dialect) {
        lock(&self.shared.state).dialect = Some(dialect);
    }

    /// How many requests the dialect has refused.
    pub fn refusals(&self) -> usize {
        lock(&self.shared.state).refusals
    }

    /// Answers a request for `path`, with any query, with this JSON.
    pub fn page(&self, path: &str, json: Value) {
        lock(&self.shared.state).pages.insert(path.into(), json);
    }

    /// Of every agent, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        lock(&self.shared.state).requests.clone()
    }

    /// Those that no route took.
    pub fn main_requests(&self) -> Vec<Request> {
        lock(&self.shared.state).main_requests.clone()
    }

    pub fn requests_of(&self, marker: &str) -> Vec<Request> {
        self.requests().into_iter().filter(|request| request.opening.contains(marker)).collect()
    }

    /// Waits for the main agent's request number `index`, counted from 0.
    #[track_caller]
    pub fn wait_for_request(&self, index: usize) -> Request {
        wait_for(&format!("request {index}"), || lock(&self.shared.state).main_requests.get(index).cloned())
    }

    /// The first lines of requests for anything but a model, such as `CONNECT api.x.ai:443 HTTP/1.1`.
    pub fn strays(&self) -> Vec<String> {
        lock(&self.shared.state).strays.clone()
    }

    pub fn connections(&self) -> usize {
        lock(&self.shared.state).connections
    }

    /// The rules broken so far, which then no longer fail the test.
    pub fn take_violations(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.shared.state).violations)
    }
}

impl Drop for ModelServer {
    fn drop(&mut self) {
        self.shared.closed.open();
        // Wakes the listener, so that it sees the gate.
        let _ = TcpStream::connect(self.url.trim_start_matches("http://"));
        let violations = self.take_violations();
        if std::thread::panicking() {
            violations.iter().for_each(|violation| eprintln!("the model server refused: {violation}"));
        } else {
            assert!(violations.is_empty(), "the model server refused: {violations:#?}");
        }
    }
}

impl Protocol {
    pub const ALL: [Self; 3] = [Self::Anthropic, Self::Responses, Self::Chat];

    /// A model that a [`super::World`] reaches over this protocol.
    pub fn model(self) -> &'static str {
        match self {
            Self::Anthropic => "claude-sonnet-5",
            Self::Responses => "grok-4.5-build",
            Self::Chat => "test/small",
        }
    }
}

impl Shared {
    fn answer(&self, protocol: Protocol, message: http::Message) -> Reply {
        if let Some(answer) = &mut lock(&self.state).unread {
            return answer(&message.body);
        }
        let checked = Parsed::read(protocol, message).and_then(|request| {
            rules::check(&request)?;
            Ok(Arc::new(request))
        });
        let reply = checked.and_then(|request| {
            // Outside the lock, since a step may wait for another agent's request.
            let reply = lock(&self.state).next_reply(&request);
            reply.resolve(&request)
        });
        reply.unwrap_or_else(|violation| {
            let violation = format!("{violation:#}");
            lock(&self.state).violations.push(violation.clone());
            http_error(400, "invalid_request_error", &violation)
        })
    }
}

impl State {
    fn next_reply(&mut self, request: &Request) -> Reply {
        let dialect = self.dialect.filter(|_| request.protocol == Protocol::Chat);
        if let Some(refusal) = dialect.and_then(|dialect| dialect.refusal(request)) {
            self.refusals += 1;
            return refusal;
        }
        self.requests.push(request.clone());
        let reply = match self.routes.iter().find(|(marker, _)| request.opening.contains(marker)) {
            Some((_, replies)) => replies.get(request.turns).cloned(),
            None => {
                self.main_requests.push(request.clone());
                self.script.pop_front().or_else(|| self.fallback.clone())
            }
        };
        reply.unwrap_or_else(|| say("DONE"))
    }
}
