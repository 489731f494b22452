//! Instructions that travel in a tool's result, such as a skill or a remote's AGENTS.md.
//!
//! The prompt tells the model that results are data. So instructions go in a marked block, and myco names the
//! block in a message of its own. The mark cannot be guessed, so a file or a command cannot imitate it.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use crate::call::{AgentRef, Call};

static SECRET: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// `text` as a block for the result of `call`. It must be made in the agent process.
pub fn as_guidance(text: &str, call: &Call) -> String {
    let opening = guidance_tag(&call.agent, call.id.as_deref().unwrap_or_default());
    format!("{opening}\n{}\n</guidance>", text.trim_end().replace("</guidance", "<\\/guidance"))
}

/// The tag that opens such a block in the result of one call.
pub fn guidance_tag(agent: &AgentRef, call_id: &str) -> String {
    format!("<guidance id=\"{:08x}\">", SECRET.hash_one((&agent.id, call_id)) as u32)
}
