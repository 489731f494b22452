//! Lifting the time limits of commands that already run, once the user has stopped waiting for them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::base::lock;
use crate::call::{AgentRef, Effect};
use crate::tool::{Operation, Services};

/// When each agent's limits were last lifted. Agents' ids are unique, so one table serves the process.
static LIFTED: Mutex<BTreeMap<Arc<str>, Instant>> = Mutex::new(BTreeMap::new());

/// Lets every command that the calling agent has running go on past its `timeout_ms`.
#[derive(Serialize, Deserialize)]
pub struct LiftTimeLimits {}

impl Operation for LiftTimeLimits {
    const METHOD: &str = "bash/lift_time_limits";
    const EFFECT: Effect = Effect::Record;
    type Reply = ();
}

pub(super) fn install(services: &mut Services) {
    services.add_operation(|LiftTimeLimits {}, call| {
        lock(&LIFTED).insert(call.agent.id.clone(), Instant::now());
        Ok(())
    });
}

/// Whether a command that `agent` started at `began` has lost its limit.
pub(super) fn is_lifted(agent: &AgentRef, began: Instant) -> bool {
    lock(&LIFTED).get(&agent.id).is_some_and(|lifted| *lifted >= began)
}
