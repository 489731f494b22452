//! One host: its policy and, for a remote, the link that is made on first use and after each loss.

use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow};

use super::connection::Connection;
use super::link::Link;
use super::route::Route;
use crate::access::policy::Policy;
use crate::base::{Cancel, Cancelled, lock};
use crate::call::LOCAL;
use crate::host::HostWorker;

pub struct Host {
    pub name: String,
    pub policy: Arc<Policy>,
    location: Location,
}

pub enum Status {
    Idle,
    Ok(Link),
    /// With the whole error, which begins with the host's name.
    Down(String),
}

enum Location {
    Local(Arc<HostWorker>),
    Remote { route: Box<Route>, state: Mutex<State> },
}

#[derive(Clone)]
enum State {
    Idle,
    /// The token is cancelled when the attempt ends, which wakes the calls that wait for it.
    Attaching(Cancel),
    Attached(Arc<Connection>),
    Down(String),
}

impl Host {
    pub fn local(policy: Policy, worker: Arc<HostWorker>) -> Self {
        Self { name: LOCAL.into(), policy: Arc::new(policy), location: Location::Local(worker) }
    }

    pub fn remote(policy: Policy, route: Route) -> Self {
        Self {
            name: route.name.clone(),
            policy: Arc::new(policy),
            location: Location::Remote { route: route.into(), state: Mutex::new(State::Idle) },
        }
    }

    /// `None` for the local host.
    pub fn route(&self) -> Option<&Route> {
        match &self.location {
            Location::Local(_) => None,
            Location::Remote { route, .. } => Some(route),
        }
    }

    pub fn attach(&self, cancel: &Cancel) -> Result<Link> {
        self.attach_showing(cancel, &|_| ())
    }

    /// Calls that arrive together share one attempt and its outcome. `progress` is shown an upload.
    pub fn attach_showing(&self, cancel: &Cancel, progress: &dyn Fn(&str)) -> Result<Link> {
        let (route, state) = match &self.location {
            Location::Local(worker) => return Ok(Link::Local(worker.clone())),
            Location::Remote { route, state } => (route, state),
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
                // The attempt that this call waited for has failed. An older failure is tried again.
                State::Down(reason) if has_waited => return Err(anyhow!(reason)),
                State::Idle | State::Attached(_) | State::Down(_) => {
                    let attempt = Cancel::new();
                    *guard = State::Attaching(attempt.clone());
                    break attempt;
                }
            }
        };
        let outcome = Connection::open(route, cancel, progress);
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
        match &self.location {
            Location::Local(worker) => Some(Link::Local(worker.clone())),
            Location::Remote { state, .. } => match &*lock(state) {
                State::Attached(connection) if !connection.is_closed() => {
                    Some(Link::Remote(connection.clone()))
                }
                _ => None,
            },
        }
    }

    pub fn status(&self) -> Status {
        let state = match &self.location {
            Location::Local(worker) => return Status::Ok(Link::Local(worker.clone())),
            Location::Remote { state, .. } => lock(state).clone(),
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
