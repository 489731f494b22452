//! Files, environment and trust, resolved once at start-up into one [`Config`].

mod environment;
mod secrets;
mod settings;

use std::path::PathBuf;

pub use environment::Environment;
pub use secrets::Secrets;
pub use settings::*;

use crate::base::Site;

pub struct Config {
    pub site: Site,
    pub settings: Settings,
    pub env: Environment,
    pub secrets: Secrets,
    /// The user's config file, whether or not it exists.
    pub user_file: PathBuf,
    /// Whether output is coloured.
    pub color: bool,
    pub offline: bool,
    /// What could not be read or was skipped, for the front end to show.
    pub warnings: Vec<String>,
}

/// The part of the command line that bears on the config.
#[derive(Debug, Default)]
pub struct Flags {
    pub config: Option<PathBuf>,
    pub color: ColorChoice,
    pub trust_project: bool,
    pub offline: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ColorChoice {
    #[default]
    Auto,
    Always,
    Never,
}
