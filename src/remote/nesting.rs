//! Reading a name such as `gpu/slurm/4711/docker/web` one transport at a time.

use anyhow::{Result, ensure};

use super::transport::{Engine, Transport};

const SUDO_PART: &str = "sudo";

pub enum Step {
    Enter(Transport),
    BecomeRoot,
    /// The name stops too early to mean a host, which asks what the engine is running.
    List(Engine),
}

/// The step that `parts` begin with, and how many of them name it. `command` is the prefix that the
/// user's settings give for the first part, if any.
pub fn next_step(parts: &[&str], command: Option<&[String]>) -> Result<Option<(Step, usize)>> {
    if let Some(prefix) = command {
        ensure!(!prefix.is_empty(), "its `command` is empty");
        return Ok(Some((Step::Enter(Transport::Command(prefix.to_vec())), 1)));
    }
    if parts.first() == Some(&SUDO_PART) {
        return Ok(Some((Step::BecomeRoot, 1)));
    }
    let Some(engine) = parts.first().and_then(|name| Engine::named(name)) else {
        return Ok(None);
    };
    let rest = &parts[1..];
    let named = rest.strip_suffix(&[""]).unwrap_or(rest);
    let mut count = if engine == Engine::Kubernetes { 2 } else { 1 };
    if named.len() < count {
        return Ok(Some((Step::List(engine), parts.len())));
    }
    // A pod's third part is its container, unless it begins a further step.
    if engine == Engine::Kubernetes
        && named.len() > 2
        && rest[2] != SUDO_PART
        && (rest.len() == 3 || Engine::named(rest[2]).is_none())
    {
        count = 3;
    }
    Ok(Some((Step::Enter(engine.transport(&rest[..count])?), 1 + count)))
}
