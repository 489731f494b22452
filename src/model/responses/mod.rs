//! OpenAI's Responses protocol, which xAI speaks too.

mod request;
mod stream;

use super::wire::Wire;

pub const WIRE: Wire = Wire {
    path: "/responses",
    betas: |_| &[],
    head: request::head,
    step: request::step,
    decoder: || Box::<stream::Stream>::default(),
};
