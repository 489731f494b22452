//! All that is needed to reach one host and to start myco there.

use std::sync::Arc;
use std::time::Duration;

use super::small_hosts::SmallHosts;
use super::transport::{Engine, Transport};
use crate::base::Site;
use crate::event::Events;
use crate::host::protocol::Configure;

#[derive(Clone)]
pub struct Route {
    /// The host's whole name, such as `gpu/docker/web`.
    pub name: String,
    /// The first is started on this machine, and each later one in the shell that the one before
    /// it opened.
    pub transports: Vec<Transport>,
    /// For each transport, the name of the host that it is started on and a slash. That is empty
    /// for this machine.
    pub parents: Vec<String>,
    /// Set where the name stops after an engine, as `gpu/docker/` does. Such a route leads to no
    /// host: attaching it fails with the names that could complete it.
    pub lists: Option<Engine>,
    pub myco_path: Option<String>,
    /// Whether the small host may be sent there unasked.
    pub may_upload: bool,
    /// For the whole of attaching, less the time that an upload takes.
    pub timeout: Option<Duration>,
    pub settings: Configure,
    pub origin: Arc<Origin>,
}

/// What the routes of one process share.
pub struct Origin {
    /// This machine's, whose environment the first transport gets.
    pub site: Site,
    pub events: Events,
    pub small_hosts: SmallHosts,
}

impl Route {
    /// Goes one step further. `parent` is what goes into [`Route::parents`].
    pub fn add(&mut self, transport: Transport, parent: &str) {
        self.transports.push(transport);
        self.parents.push(parent.into());
    }
}
