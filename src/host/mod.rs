//! Everything that runs where the files are.

mod document;
pub mod journal;
mod shelf;
pub mod tools;
pub mod wave;
