//! Files, environment and trust, resolved into one [`Config`] for a session.

pub mod cache;
mod check;
mod confinement;
mod disabled;
mod document;
mod dotenv;
mod environment;
mod foreign;
mod foreign_guards;
mod guards;
mod harmless;
mod layer;
mod losses;
mod plugins;
pub mod providers;
mod recovery;
mod servers;
mod settings;
mod stack;
mod trust;
mod variables;
mod vendor;

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::Result;

pub use self::foreign_guards::opencode_rules;
pub use self::guards::{Guards, Verdict, WrittenHooks, WrittenRule};
pub use self::plugins::{Plugin, PluginPlace, Plugins};
pub use self::settings::*;
pub use self::variables::Variables;
pub use self::vendor::{is_vendor, vendor_of};
pub use crate::base::{Environment, Secrets, compare};

use self::disabled::DisabledName;
use self::dotenv::DotEnv;
use self::layer::Layer;
use self::losses::Loss;
use crate::base::{Site, is_secret_name, text};
use crate::call::Access;

pub struct Config {
    /// Its environment is the one for children, which lacks the providers' keys.
    pub site: Site,
    pub settings: Settings,
    /// The environment for myco itself: with the providers' keys, and their variables from `.env`.
    pub env: Environment,
    pub secrets: Secrets,
    /// The user's config file, whether or not it exists.
    pub user_file: PathBuf,
    /// The config files that were read, weakest first.
    pub files: Vec<PathBuf>,
    /// Binds every host, as `--access` does. Set when a restriction may have been lost.
    pub ceiling: Option<Access>,
    /// Set when the choice of model, or of its server, may have been lost. No conversation may start then.
    pub model_doubt: Option<String>,
    /// Whether output is coloured.
    pub color: bool,
    pub offline: bool,
    /// Whether to look for no guidance files, skills, commands, agents, plugins, hooks or servers.
    pub bare: bool,
    /// Whether the servers of `--mcp-config` are the only ones.
    pub only_named_servers: bool,
    pub plugins: Plugins,
    pub guards: Guards,
    /// Whether `--trust-project` was given.
    pub is_trusted_by_flag: bool,
    /// What could not be read or was skipped, for the front end to show.
    pub warnings: Vec<String>,
    disabled_names: Vec<DisabledName>,
}

/// The part of the command line that bears on the config.
#[derive(Debug, Default)]
pub struct Flags {
    pub config: Option<PathBuf>,
    pub model: Option<String>,
    /// In place of the config's.
    pub fallback_models: Option<Vec<String>>,
    pub color: ColorChoice,
    pub trust_project: bool,
    pub offline: bool,
    pub bare: bool,
    /// Each is a file or JSON.
    pub mcp_config: Vec<String>,
    pub strict_mcp_config: bool,
    /// Each is a file or JSON, in the shape of Claude Code's settings.
    pub settings: Vec<String>,
    pub rules: Vec<WrittenRule>,
    /// Whether the command line chooses an access level or plan mode.
    pub names_access: bool,
    pub no_network: bool,
    /// More `writable` folders on this machine.
    pub add_dirs: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ColorChoice {
    #[default]
    Auto,
    Always,
    Never,
}

impl Config {
    /// The config for work in `site`. It changes nothing in the process, so there may be several at once.
    /// `ask_trust` gets a question that shows the project's settings, if they need trust.
    pub fn resolve(mut site: Site, flags: &Flags, ask_trust: trust::Ask) -> Result<Self> {
        let mut warnings = Vec::new();
        let named_file = flags.config.clone().or_else(|| site.env.get("MYCO_CONFIG").map(PathBuf::from));
        let user_file = match &named_file {
            Some(file) => site.resolve(file),
            None => site.state_dir().join("config.toml"),
        };
        let plugins = if flags.bare { Plugins::default() } else { Plugins::find(&site) };
        warnings.extend(plugins.warnings.iter().cloned());
        let mut layers = servers::plugin_layers(&plugins, &site);
        layers.extend(stack::user_layers(&user_file, named_file.is_some(), &site));
        site.settings_files = confinement::settings_files(&user_file, &layers, &plugins, flags, &site);
        let mut project = stack::project_layers(&user_file, &site);
        let mut dotenv = DotEnv::read(&site, &mut warnings);
        let disabled_names = disabled::names(layers.iter().chain(&project), &site);

        let only_named_servers = flags.bare || flags.strict_mcp_config;
        if only_named_servers {
            for layer in layers.iter_mut().chain(&mut project) {
                layer.settings.retain(|setting| !matches!(setting.path[0].as_str(), "mcp" | "disabled_mcps"));
            }
        }

        if flags.bare {
            for layer in layers.iter_mut().chain(&mut project) {
                layer.settings.retain(|setting| setting.path[0] != "hooks");
            }
        }

        if !flags.trust_project {
            let key_names = &environment::key_names(&stack::merge(layers.iter().chain(&project))?);
            let has_private_model = stack::merge(&layers)?.may_be_private(flags.model.as_deref(), &site.env);
            trust::Project {
                site: &site,
                layers: &mut project,
                dotenv: &mut dotenv,
                key_names,
                has_private_model,
            }
            .settle(ask_trust, &mut warnings);
        }
        for layer in &mut project {
            stack::anchor_servers(layer, &site);
        }
        layers.append(&mut project);
        for value in &flags.mcp_config {
            layers.push(servers::flag_layer(value, &site)?);
        }
        for value in &flags.settings {
            layers.push(stack::settings_layer(value, &site)?);
        }
        layers.extend(stack::managed_layer(&site));

        // The settings name the keys' variables, and the MCP servers' settings may then quote them.
        let unfilled = stack::merge(&layers)?;
        add_variables(&mut site, &unfilled);
        let key_names = environment::key_names(&unfilled);
        let env = dotenv.added_to(&site.env, &key_names, &mut warnings);
        for layer in &mut layers {
            variables::fill_layer(layer, &env, &site);
        }
        let mut settings = stack::merge(&layers)?;
        if let Some(ids) = &flags.fallback_models {
            settings.fallback_models.clone_from(ids);
        }
        confinement::apply(&mut settings, &mut site, &layers, flags)?;
        hide_keys(&mut site, &settings, &key_names, &dotenv);

        warnings.extend(layers.iter().flat_map(|layer| layer.warnings.clone()));
        warnings.extend(unstartable_servers(&settings));
        let mut guards = Guards::collect(&layers, &site, &mut warnings);
        guards.add_plugins(&plugins, &mut warnings);
        guards.rules.extend(flags.rules.iter().cloned());
        if !flags.names_access {
            warnings.extend(guards::unapplied_mode(&layers, &settings, &site));
        }
        let may_lack_restriction = layers.iter().flat_map(|layer| &layer.losses).any(Loss::may_restrict);
        if may_lack_restriction {
            warnings.push("every host is read-only until that is mended: access settings may be lost".into());
        }
        for warning in &mut warnings {
            *warning = text::plain(warning);
            site.secrets.mask(warning);
        }
        Ok(Self {
            files: layers.iter().map(|layer| layer.file.clone()).filter(|file| file.is_file()).collect(),
            ceiling: may_lack_restriction.then_some(Access::ReadOnly),
            model_doubt: model_doubt(&layers, &settings, flags, &site),
            color: flags.color.applies(&env),
            offline: flags.offline,
            bare: flags.bare,
            only_named_servers,
            plugins,
            guards,
            is_trusted_by_flag: flags.trust_project,
            secrets: site.secrets.clone(),
            site,
            settings,
            env,
            user_file,
            warnings,
            disabled_names,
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

/// Sets the variables of the `env` table.
fn add_variables(site: &mut Site, settings: &Settings) {
    for (name, value) in &settings.env {
        site.env.set(name, value);
        if settings.mask_secrets && is_secret_name(name) && value.parse::<f64>().is_err() {
            site.secrets.add_key(value);
        }
    }
}

/// Has the providers' keys masked, and takes them out of the environment that children get.
fn hide_keys(site: &mut Site, settings: &Settings, key_names: &[String], dotenv: &DotEnv) {
    if !settings.mask_secrets {
        site.secrets.mask_keys_only();
    }
    for name in key_names {
        // The file's key is a secret even where the environment beats it.
        for key in [site.env.get(name), dotenv.get(name)].into_iter().flatten() {
            site.secrets.add_key(key);
        }
        if !settings.pass_env.contains(name) {
            site.env.remove(name);
        }
    }
}

fn unstartable_servers(settings: &Settings) -> Vec<String> {
    let mut warnings = Vec::new();
    for (name, server) in &settings.mcp {
        if !settings.disabled_mcps.iter().any(|disabled| disabled.eq_ignore_ascii_case(name)) {
            warnings
                .extend(server.unfilled.iter().map(|cause| format!("{cause}; that server will not start")));
        }
    }
    warnings
}

/// Why myco cannot know where the user wants their prompts sent, if it cannot.
fn model_doubt(layers: &[Layer], settings: &Settings, flags: &Flags, site: &Site) -> Option<String> {
    let place = |layer: &Layer, loss: &Loss| format!("{}:{}", site.show(&layer.file), loss.line);
    if flags.model.is_none() {
        for layer in layers.iter().rev() {
            let sets_model = layer.sets(&["model"]);
            let may_be_model = |loss: &&Loss| loss.is_model() || !sets_model && loss.resembles_model();
            if let Some(loss) = layer.losses.iter().find(may_be_model) {
                return Some(format!(
                    "{} could not be read and may choose your model, so myco will not guess one. Mend it, or \
                     pass --model",
                    place(layer, loss)
                ));
            }
            if sets_model {
                break;
            }
        }
    }
    // Without its `base_url`, a provider that is named after a vendor would lead to that vendor.
    let providers = match flags.model.as_ref().or(settings.model.as_ref()) {
        Some(id) => Vec::from_iter(id.split_once('/').map(|(provider, _)| provider).or(vendor_of(id))),
        None => vendor::names().collect(),
    };
    let has_url =
        |provider: &&str| settings.providers.get(*provider).is_some_and(|own| own.base_url.is_some());
    for provider in providers.into_iter().filter(|provider| !has_url(provider)) {
        for layer in layers {
            if let Some(loss) = layer.losses.iter().find(|loss| loss.may_configure(provider)) {
                return Some(format!(
                    "{} could not be read and may say where `{provider}` is, so myco will not guess. Mend it",
                    place(layer, loss)
                ));
            }
        }
    }
    None
}

/// The one of `names` that `word` is likely to be a misspelling of.
fn closest<'a>(word: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let names: Vec<&str> = names.into_iter().collect();
    let word = text::head(word, 100).to_lowercase();
    compare::closest(&word, &names)
}
