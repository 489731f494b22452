//! Chat Completions, as Ollama, llama.cpp, vLLM, OpenRouter and others speak it.

mod opaque;
mod request;
mod stream;

use super::wire::Wire;

pub const WIRE: Wire = Wire {
    path: "/chat/completions",
    betas: |_| &[],
    head: request::head,
    step: request::step,
    decoder: || Box::<stream::Stream>::default(),
};
