//! Arguments and subcommands.

#[cfg(feature = "agent")]
mod hosts;
#[cfg(feature = "agent")]
mod setup;

/// The command line is wrong: exit status 2.
#[derive(Debug)]
pub struct Usage(pub String);

impl std::fmt::Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}
