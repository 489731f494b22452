//! What may be done where. The gate decides from a call's plan and the facts of its hosts; it knows
//! no tool, and does not know how a host is reached.

mod approval;
mod consent;
mod gate;
mod grants;
pub mod policy;
mod root;
mod rules;
mod ruling;
mod shell;

pub use self::consent::EDITS_HERE;
pub use self::gate::{Gate, Visit};
pub use self::grants::Grants;
pub use self::rules::{Case, Rule, Span, is_tool_name};
pub use self::ruling::Hurdle;
