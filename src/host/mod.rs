//! Everything that runs where the files are.

pub mod journal;
pub mod tools;
pub mod wave;
