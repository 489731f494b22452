//! The front ends: the REPL, the runs that scripts make, and editors. All are views of the same events.

mod acp;
mod ending;
mod print;
mod render;
mod repl;
mod script;
mod terminal;

use std::sync::Arc;

use anyhow::Result;

pub use acp::serve as serve_editor;
pub use print::{confirm, print_markdown};
pub use script::{Format, OneShot, one_shot, report_failure};

use crate::app::Options;
use crate::config::Config;

/// Converses until the user leaves, beginning with `first`. Returns the exit status.
pub fn repl(config: Arc<Config>, options: Options, first: Option<String>) -> Result<u8> {
    if terminal::is_interactive(&config.env) {
        repl::run(config, Options { attended: true, ..options }, first)
    } else {
        script::converse(config, Options { attended: false, ..options }, first)
    }
}
