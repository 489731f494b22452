//! Talking to models: three protocols and their dialects, keys, failures, TLS and replays.

mod choice;
mod dialects;
mod failures;
mod fallbacks;
mod keys;
mod login;
mod non_answers;
mod protocols;
mod providers;
mod replay;
mod tls;
mod windows;

use crate::support::*;

/// A world in which Anthropic's address is the mock's, and no provider has a key.
fn without_keys() -> World {
    let world = World::new();
    for name in ["ANTHROPIC_API_KEY", "XAI_API_KEY", "XAI_API_BASE_URL"] {
        world.remove_env(name);
    }
    world
}

/// A Chat Completions reply of one delta, for what a script's usual steps cannot say.
fn chat_stream(delta: Value, finish_reason: &str, usage: Value) -> Reply {
    let chunk = json!({"choices": [{"delta": delta, "finish_reason": finish_reason}], "usage": usage});
    raw(200, format!("data: {chunk}\n\ndata: [DONE]\n\n"))
}
