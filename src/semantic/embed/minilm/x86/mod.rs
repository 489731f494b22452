//! The matrix products on x86-64, with the instructions that this processor turns out to have.

mod attention;
mod int16;
mod tile;

pub use attention::Attention;
pub use int16::Matrix;
pub use tile::Processor;
