//! Files, environment and trust, resolved once at start-up into one [`Config`].

mod document;
mod dotenv;
mod environment;
mod expand;
mod foreign;
mod layer;
mod secrets;
mod settings;
mod stack;
mod trust;
mod vendor;

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Context, Result};

pub use environment::{ANTHROPIC_KEYS, Environment, OPENAI_KEYS, XAI_KEYS};
pub use secrets::Secrets;
pub use settings::*;
pub use vendor::{is_vendor, vendor_of};

use crate::base::{Site, text};
use crate::call::Access;
use dotenv::DotEnv;

pub struct Config {
    pub site: Site,
    pub settings: Settings,
    pub env: Environment,
    pub secrets: Secrets,
    /// The user's config file, whether or not it exists.
    pub user_file: PathBuf,
    /// The config files that were read, weakest first.
    pub files: Vec<PathBuf>,
    /// Binds every host, as `--access` does. Set when access settings could not be read.
    pub ceiling: Option<Access>,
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
    pub model: Option<String>,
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

impl Config {
    /// `ask_trust` gets a question that shows the project's settings. This takes provider keys out of
    /// the process's environment, so it must run before any other thread starts.
    pub fn resolve(flags: &Flags, ask_trust: &mut dyn FnMut(&str) -> bool) -> Result<Self> {
        let site = Site::current()?;
        let mut env = Environment::current();
        let mut warnings = Vec::new();

        let named = flags.config.clone().or_else(|| env.get("MYCO_CONFIG").map(PathBuf::from));
        let user_file =
            named.as_ref().map_or(site.state_dir().join("config.toml"), |file| site.resolve(file));
        let mut layers = stack::user_layers(&user_file, named.is_some(), &site, &env);
        let mut project = stack::project_layers(&user_file, &site);
        let mut dotenv = DotEnv::read(&site, &mut warnings);
        let merge = |layers: &[_]| stack::merge(layers).context("cannot combine the config files");
        let has_private_model = merge(&layers)?.may_be_private(flags.model.as_deref());
        let request =
            trust::Request { site: &site, layers: &mut project, dotenv: &mut dotenv, has_private_model };
        warnings.extend(request.settle(flags, &env, ask_trust));
        project.iter_mut().for_each(|layer| stack::anchor_servers(layer, &site));
        layers.append(&mut project);

        // The settings name the keys, and the MCP servers' settings may then quote them.
        let keys = environment::key_names(&merge(&layers)?);
        dotenv.supply(&mut env, &keys, &mut warnings);
        layers.iter_mut().for_each(|layer| expand::expand(layer, &env, &site));
        let settings = merge(&layers)?;

        let secrets = Secrets::new(keys.iter().flat_map(|name| [env.get(name), dotenv.get(name)]).flatten());
        keys.iter().filter(|name| !settings.pass_env.contains(name)).for_each(|name| secrets::withdraw(name));

        let ceiling = layers.iter().any(|layer| layer.hides_access).then_some(Access::ReadOnly);
        let files = layers.iter().map(|layer| layer.file.clone()).filter(|file| file.is_file()).collect();
        warnings.extend(layers.into_iter().flat_map(|layer| layer.warnings));
        if ceiling.is_some() {
            warnings.push("every host is read-only until that is mended: access settings may be lost".into());
        }
        for warning in &mut warnings {
            *warning = text::plain(warning);
            secrets.mask(warning);
        }
        let color = flags.color.applies(&env);
        Ok(Self {
            site,
            settings,
            env,
            secrets,
            user_file,
            files,
            ceiling,
            color,
            offline: flags.offline,
            warnings,
        })
    }
}

impl ColorChoice {
    fn applies(self, env: &Environment) -> bool {
        match self {
            Self::Always => true,
            Self::Never => false,
            Self::Auto if env.get("NO_COLOR").is_some() => false,
            Self::Auto if env.get("CLICOLOR_FORCE").is_some_and(|value| value != "0") => true,
            Self::Auto => std::io::stdout().is_terminal() && env.get("TERM") != Some("dumb"),
        }
    }
}
