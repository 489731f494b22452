//! All that is needed to reach one host and to start myco there.

use std::sync::Arc;
use std::time::Duration;

use super::small_hosts::SmallHosts;
use super::transport::{Engine, Sudo, Transport};
use crate::base::Site;
use crate::event::Events;
use crate::host::protocol::Configure;

#[derive(Clone)]
pub struct Route {
    /// The host's whole name, such as `gpu/docker/web`.
    pub name: String,
    /// The first is started on this machine, and each later one in the shell that the one before
    /// it opened.
    pub hops: Vec<Hop>,
    /// Set where the name stops after an engine, as `gpu/docker/` does. Such a route leads to no
    /// host: attaching it fails with the names that could complete it.
    pub lists: Option<Engine>,
    pub myco_path: Option<String>,
    /// Lines of shell that run before every command there.
    pub init: Option<String>,
    /// Whether the small host may be sent there unasked.
    pub may_upload: bool,
    /// For the whole of attaching, less the time that an upload takes.
    pub timeout: Option<Duration>,
    pub settings: Configure,
    pub origin: Arc<Origin>,
}

#[derive(Clone)]
pub struct Hop {
    pub transport: Transport,
    /// The name of the host that the transport is started on, and a slash. It is empty for this machine.
    pub parent: String,
    /// Whether the shell that it opens takes on the environment of a login.
    pub has_login_env: bool,
}

/// What the routes of one process share.
pub struct Origin {
    /// This machine's, whose environment the first transport gets.
    pub site: Site,
    pub events: Events,
    pub small_hosts: SmallHosts,
}

impl Route {
    pub fn sudo_steps(&self) -> impl Iterator<Item = &Sudo> {
        self.hops.iter().filter_map(|hop| match &hop.transport {
            Transport::Sudo(sudo) => Some(sudo),
            _ => None,
        })
    }
}
