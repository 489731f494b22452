//! One host: its policy and, for a remote, the link that is made on first use and after each loss.

use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow};

use super::connection::{Connection, Route};
use super::link::Link;
use crate::access::policy::Policy;
use crate::base::{Cancel, Cancelled, lock};
use crate::host::HostWorker;

pub struct Host {
    pub name: String,
    pub policy: Arc<Policy>,
    /// What a plain `ssh` to it would run, and myco does not.
    pub remote_command: Option<String>,
    place: Place,
}

pub enum Status {
    Idle,
    Ok(Link),
    Down(String),
}

enum Place {
    Local(Arc<HostWorker>),
    Remote(Box<Route>, Mutex<State>),
}

#[derive(Clone)]
enum State {
    Idle,
    /// The token is cancelled when the attempt ends.
    Attaching(Cancel),
    Attached(Arc<Connection>),
    Down(String),
}

impl Host {
    pub fn local(policy: Policy, worker: Arc<HostWorker>) -> Self {
        Self {
            name: super::LOCAL.into(),
            policy: Arc::new(policy),
            remote_command: None,
            place: Place::Local(worker),
        }
    }

    pub fn remote(policy: Policy, route: Route, remote_command: Option<String>) -> Self {
        let name = route.alias.clone();
        Self {
            name,
            policy: Arc::new(policy),
            remote_command,
            place: Place::Remote(route.into(), Mutex::new(State::Idle)),
        }
    }

    /// `None` for the local host.
    pub fn route(&self) -> Option<&Route> {
        match &self.place {
            Place::Local(_) => None,
            Place::Remote(route, _) => Some(route),
        }
    }

    /// Calls that arrive together share one attempt and its outcome.
    pub fn attach(&self, cancel: &Cancel) -> Result<Link> {
        let (route, state) = match &self.place {
            Place::Local(worker) => return Ok(Link::Local(worker.clone())),
            Place::Remote(route, state) => (route, state),
        };
        let mut has_waited = false;
        let attempt = loop {
            let mut guard = lock(state);
            match guard.clone() {
                State::Attached(connection) if !connection.is_closed() => {
                    drop(guard);
                    if connection.is_usable(cancel)? {
                        return Ok(Link::Remote(connection));
                    }
                }
                State::Attaching(attempt) => {
                    drop(guard);
                    cancel.recv(attempt.signal())?;
                    has_waited = true;
                }
                State::Down(reason) if has_waited => return Err(anyhow!(reason)),
                _ => {
                    let attempt = Cancel::new();
                    *guard = State::Attaching(attempt.clone());
                    break attempt;
                }
            }
        };
        let outcome = Connection::open(route, cancel);
        *lock(state) = match &outcome {
            Ok(connection) => State::Attached(connection.clone()),
            Err(error) if error.is::<Cancelled>() => State::Idle,
            Err(error) => State::Down(format!("{error:#}")),
        };
        attempt.cancel();
        outcome.map(Link::Remote)
    }

    /// The link, if there is one already.
    pub fn attached(&self) -> Option<Link> {
        match &self.place {
            Place::Local(worker) => Some(Link::Local(worker.clone())),
            Place::Remote(_, state) => match &*lock(state) {
                State::Attached(connection) if !connection.is_closed() => {
                    Some(Link::Remote(connection.clone()))
                }
                _ => None,
            },
        }
    }

    pub fn status(&self) -> Status {
        let state = match &self.place {
            Place::Local(worker) => return Status::Ok(Link::Local(worker.clone())),
            Place::Remote(_, state) => lock(state).clone(),
        };
        match state {
            State::Idle | State::Attaching(_) => Status::Idle,
            State::Attached(connection) if connection.is_closed() => Status::Down(format!(
                "{}: the link was lost ({}). The next call reconnects",
                self.name,
                connection.loss()
            )),
            State::Attached(connection) => Status::Ok(Link::Remote(connection)),
            State::Down(reason) => Status::Down(reason),
        }
    }
}
