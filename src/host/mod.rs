//! Everything that runs where the files are.

mod document;
pub mod guidance;
#[cfg(feature = "index")]
pub mod index;
pub mod journal;
pub mod lsp;
mod pool;
pub mod protocol;
pub mod repository;
pub mod retention;
pub mod sandbox;
pub mod secret_files;
mod serve;
mod state_dir;
pub mod tools;
pub mod transfer;
mod unsaved;
pub mod wave;
mod worker;

pub use serve::serve;
pub use worker::HostWorker;
