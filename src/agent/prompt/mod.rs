//! What myco says to models: system prompts, and the modes that keywords switch on.

mod keywords;
mod situation;

use std::env::consts::{ARCH, OS};

pub use keywords::Mode;
pub use situation::Situation;

use crate::base::Site;
pub use crate::base::prose;

/// Opens the note that holds piped input.
pub const PIPED: &str = "Piped to myco by the user:";
pub const PLAN: &str = include_str!("text/plan.md");
pub const COMPACT: &str = include_str!("text/compact.md");
pub const INIT: &str = include_str!("text/init.md");
pub const REVIEW: &str = include_str!("text/review-command.md");

/// The instructions of the agent that talks to the user. `persona` may be empty.
pub fn primary(site: &Site, persona: &str) -> String {
    instructions(include_str!("text/base.md"), site, persona)
}

pub fn subagent(site: &Site, role: &str) -> String {
    instructions(include_str!("text/subagent.md"), site, role)
}

/// How to lead the crew. A piece of advice is left out if it names a role or a tool that the agent lacks.
pub fn delegation(has: impl Fn(&str) -> bool) -> String {
    const NAMED: [&str; 4] = ["scout", "sage", "verifier", "background_task"];
    let lacking: Vec<_> = NAMED.into_iter().filter(|name| !has(name)).collect();
    let mut section = String::new();
    for line in include_str!("text/delegation.md").split_inclusive('\n') {
        let is_advice = line.starts_with('-');
        if !is_advice || !lacking.iter().any(|name| line.contains(name)) {
            section += line;
        }
    }
    section
}

/// Nothing here may change from run to run, or the provider's cache would never be hit.
pub fn instructions(base: &str, site: &Site, role: &str) -> String {
    format!("{base}\nWorking directory: {} ({OS}, {ARCH})\n\n{role}", site.cwd.display()).trim_end().into()
}
