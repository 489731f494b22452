//! Arguments and subcommands.

#[cfg(feature = "agent")]
mod hosts;
#[cfg(feature = "agent")]
mod setup;

use crate::base::Usage;
