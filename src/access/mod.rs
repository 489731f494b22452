//! What may be done where. The gate decides from a call's plan and the facts of its hosts; it knows
//! no tool, and does not know how a host is reached.

mod approval;
mod gate;
mod grants;
pub mod policy;

pub use self::gate::{Gate, Visit};
pub use self::grants::Grants;
