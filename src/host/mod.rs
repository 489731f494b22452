//! Everything that runs where the files are.

mod document;
pub mod journal;
mod pool;
pub mod protocol;
mod serve;
mod shelf;
pub mod tools;
pub mod transfer;
pub mod wave;
mod worker;

pub use serve::serve;
pub use worker::HostWorker;
