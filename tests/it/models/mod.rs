//! Talking to models: three protocols, keys, failures, TLS and replays.

mod failures;
mod keys;
mod protocols;
mod replay;
mod tls;
