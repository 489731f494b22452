//! JSON-RPC 2.0 over a child's pipes, for remote hosts, MCP servers and language servers alike.

mod bounded;
mod frame;
mod message;
mod peer;
mod process;

use std::fmt;
use std::time::Duration;

pub use frame::{Frame, Framing, MAX_MESSAGE_BYTES, Reader};
pub use message::{Fault, Message};
pub use peer::{Incoming, Peer, Pending, Reply};
pub use process::{LastWords, Piped, piped};

use crate::base::{Cancelled, text};

/// Why a request got no result.
#[derive(Debug)]
pub enum Error {
    Cancelled,
    TimedOut(Duration),
    /// The other side is gone; [`Peer::last_words`] may say more.
    Closed(String),
    /// The other side answered with an error.
    Fault(Fault),
    /// The parameters or the result do not have the expected shape.
    Malformed(serde_json::Error),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cancelled => Cancelled.fmt(f),
            Self::TimedOut(limit) => write!(f, "no answer in {}", text::duration(*limit)),
            Self::Closed(reason) => f.write_str(reason),
            Self::Fault(fault) => fault.fmt(f),
            Self::Malformed(error) => write!(f, "unexpected message: {error}"),
        }
    }
}

impl std::error::Error for Error {}
