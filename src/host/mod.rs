//! Everything that runs where the files are.

mod document;
#[cfg(feature = "index")]
pub mod index;
pub mod journal;
pub mod lsp;
mod pool;
pub mod protocol;
pub mod sandbox;
mod serve;
mod shelf;
pub mod tools;
pub mod transfer;
pub mod wave;
mod worker;

pub use serve::serve;
pub use worker::HostWorker;
