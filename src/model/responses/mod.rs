//! OpenAI's Responses protocol, which xAI speaks too.

mod request;
mod stream;

use super::wire::Wire;

pub const WIRE: Wire = Wire {
    path: "/responses",
    head: request::head,
    step: request::step,
    decoder: || Box::<stream::Stream>::default(),
};
