//! Anthropic's Messages protocol.

mod request;
mod stream;

use super::wire::Wire;

pub const WIRE: Wire = Wire {
    path: "/v1/messages",
    betas: request::betas,
    head: request::head,
    step: request::step,
    decoder: || Box::<stream::Stream>::default(),
};
