//! Turns an id into a model: which provider serves it, at which address and with which key.

mod keys;
mod offers;
mod roles;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use anyhow::{Context, Result, anyhow, bail};

use super::credential::{Credential, KeySource};
use super::endpoint::{Endpoint, Sources};
use super::link::Link;
use super::replay::Replay;
use super::served::Served;
use super::table::{self, Traits};
use super::{Model, default_model};
use crate::auth::{self, KeyCommand};
use crate::base::lock;
use crate::config::providers::{BUILT_IN, BuiltIn};
use crate::config::{Config, ProviderSettings, Variables, vendor_of};

pub const REPLAY: &str = "replay/";

pub struct Models {
    config: Arc<Config>,
    opened: Arc<Opened>,
}

/// What agents share, so that a connection is made, a quirk learnt and a key command run once for all of them.
#[derive(Default)]
struct Opened {
    models: Mutex<HashMap<String, Arc<dyn Model>>>,
    key_commands: Mutex<HashMap<String, Arc<KeyCommand>>>,
}

/// Lets a model open its fallbacks. It is weak because [`Models`] holds that model.
pub struct WeakModels {
    config: Arc<Config>,
    opened: Weak<Opened>,
}

/// A model's id, taken apart.
pub struct ModelName {
    pub provider: String,
    /// The provider's name for the model.
    pub name: String,
}

impl Models {
    pub fn new(config: Arc<Config>) -> Self {
        auth::mask_stored(&config.site);
        Self { config, opened: Arc::default() }
    }

    /// The model that the user chose, else the config's, else a default, perhaps with a notice.
    pub fn main(&self, chosen: Option<&str>) -> Result<(Arc<dyn Model>, Option<String>)> {
        if let Some(path) = chosen.and_then(|id| id.strip_prefix(REPLAY)) {
            let replay = Replay::open(format!("{REPLAY}{path}"), &self.config.site.resolve(path))?;
            return Ok((Arc::new(replay), None));
        }
        let mut notices = Vec::new();
        let model = match chosen.or(self.configured_id()) {
            Some(id) => self.open(id)?,
            None => self.open_default(&mut notices)?,
        };
        let settings = &self.config.settings;
        for id in settings.models.keys().filter(|id| self.parse(id).is_err()) {
            notices.push(format!(
                "[models.{id:?}] is ignored: it must begin with its provider, as in ollama/qwen3."
            ));
        }
        // A fallback that cannot work should be found now, not in the outage that it is for.
        for id in &settings.fallback_models {
            if let Err(error) = self.open(id) {
                notices.push(format!("The fallback {id} cannot be used: {}", first_line(&error)));
            }
        }
        Ok((model, (!notices.is_empty()).then(|| notices.join("\n"))))
    }

    pub fn open(&self, id: &str) -> Result<Arc<dyn Model>> {
        let name = self.parse(id)?;
        let id = name.id();
        if let Some(model) = lock(&self.opened.models).get(&id) {
            return Ok(Arc::clone(model));
        }
        let endpoint = self.endpoint(&name.provider, &name.name)?;
        if let Credential::Missing { variable, withheld } = &endpoint.credential {
            bail!(self.explain_missing_key(&id, &endpoint, variable, withheld.as_ref()));
        }
        let traits = self.traits(&name, &endpoint);
        let models = WeakModels { config: self.config.clone(), opened: Arc::downgrade(&self.opened) };
        let model = Served::new(name, traits, self.link(endpoint)?, models)?;
        // Another agent may have opened it meanwhile.
        Ok(lock(&self.opened.models).entry(id).or_insert(Arc::new(model)).clone())
    }

    /// The built-in providers, then the config's.
    pub fn providers(&self) -> Vec<&str> {
        let mut names: Vec<_> = BUILT_IN.iter().map(|row| row.name).collect();
        names.dedup();
        for name in self.config.settings.providers.keys() {
            if !names.contains(&name.as_str()) {
                names.push(name);
            }
        }
        names
    }

    /// Whether `text` names a model and its provider, whether or not that model exists.
    pub fn is_id(&self, text: &str) -> bool {
        self.parse(text).is_ok()
    }

    fn open_default(&self, notices: &mut Vec<String>) -> Result<Arc<dyn Model>> {
        let id = self.default_id().ok_or_else(|| anyhow!(include_str!("no_key.txt").trim_end()))?;
        let first = BUILT_IN[0].default_model.unwrap_or_default();
        if id != first {
            let file = self.config.site.show(&self.config.user_file);
            notices.push(format!(
                "Using {id}, as {first} has no key. Choose with --model, or set model in {file}."
            ));
        }
        self.open(&id)
    }

    fn configured_id(&self) -> Option<&str> {
        self.config.settings.model.as_deref().filter(|id| !id.trim().is_empty())
    }

    fn default_id(&self) -> Option<String> {
        let has_own_key = |row: &BuiltIn| {
            row.keys.iter().any(|variable| self.config.env.get(variable).is_some())
                || auth::keys::exists(&self.config.site, row.name)
        };
        let id = default_model::choose(|row, name| self.endpoint(row.name, name), has_own_key)?;
        Some(self.parse(&id).ok()?.id())
    }

    fn parse(&self, id: &str) -> Result<ModelName> {
        let id = table::full_name(id.trim());
        if id.starts_with(REPLAY) {
            bail!("a replay runs the commands in its file, so it starts only with: myco --model {id}");
        }
        let providers = self.providers();
        if let Some((prefix, name)) = id.split_once('/')
            && !name.is_empty()
            && let Some(provider) = providers.iter().find(|provider| provider.eq_ignore_ascii_case(prefix))
        {
            return Ok(ModelName { provider: provider.to_string(), name: name.into() });
        }
        if let Some(vendor) = vendor_of(id) {
            return Ok(ModelName { provider: vendor.into(), name: id.to_ascii_lowercase() });
        }
        bail!(
            "cannot tell who serves the model {id:?}. An id begins with claude-, grok- or gpt-, or with its \
             provider: {}/. To add a provider, see: myco --help models",
            providers.join("/, ")
        )
    }

    fn endpoint(&self, provider: &str, model: &str) -> Result<Endpoint> {
        match auth::keys::read(&self.config.site, provider) {
            Ok(stored_key) => self.endpoint_with_key(provider, model, stored_key.as_deref()),
            // A damaged file matters only if its key would have been used.
            Err(error) => {
                let endpoint = self.endpoint_with_key(provider, model, None)?;
                match &endpoint.credential {
                    Credential::Key { source: KeySource::Variable(_), .. } | Credential::Command(_) => {
                        Ok(endpoint)
                    }
                    _ => Err(error),
                }
            }
        }
    }

    fn endpoint_with_key(&self, provider: &str, model: &str, stored_key: Option<&str>) -> Result<Endpoint> {
        let Config { env, site, .. } = &*self.config;
        let settings = self.provider_settings(provider)?;
        Endpoint::resolve(
            provider,
            model,
            &Sources { settings: settings.as_ref(), env, shell_env: &site.env, stored_key },
        )
    }

    /// With the variables in its headers filled in.
    fn provider_settings(&self, provider: &str) -> Result<Option<ProviderSettings>> {
        let Config { env, site, settings, user_file, .. } = &*self.config;
        let Some(mut settings) = settings.providers.get(provider).cloned() else { return Ok(None) };
        let variables = Variables { env, site, dir: user_file.parent().unwrap_or(&site.home) };
        for (name, value) in &mut settings.headers {
            *value = variables.fill(value).map_err(|cause| {
                anyhow!("cannot use the header {name} under [providers.{provider}]: {cause}")
            })?;
        }
        Ok(Some(settings))
    }

    /// The first of the provider's ways in that has a key, or needs none.
    fn usable_endpoint(&self, provider: &str) -> Result<Endpoint> {
        let rows = BUILT_IN.iter().filter(|row| row.name == provider);
        let models = rows.filter_map(|row| row.default_model).chain([""]);
        let mut endpoints = models.filter_map(|model| self.endpoint(provider, model).ok());
        endpoints
            .find(|endpoint| !matches!(endpoint.credential, Credential::Missing { .. }))
            .context("it has no key")
    }

    fn link(&self, endpoint: Endpoint) -> Result<Link> {
        let key_command = match &endpoint.credential {
            Credential::Command(command) => {
                let mut commands = lock(&self.opened.key_commands);
                let new = || Arc::new(KeyCommand::new(command, &self.config.site));
                Some(commands.entry(command.clone()).or_insert_with(new).clone())
            }
            _ => None,
        };
        Link::new(endpoint, key_command, self.config.clone())
    }

    fn traits(&self, name: &ModelName, endpoint: &Endpoint) -> Traits {
        let mut traits = Traits::of(&name.name);
        // The maker's list price is only a guess at what another provider charges.
        if traits.price.is_some() && traits.maker != Some(name.provider.as_str()) {
            traits.estimated = true;
        }
        if let Some(window) = endpoint.row.and_then(|row| row.silent_window.as_ref()) {
            traits.context_window = window.guess;
        }
        for (id, settings) in &self.config.settings.models {
            if self.parse(id).is_ok_and(|other| other.id() == name.id()) {
                traits.correct(settings);
            }
        }
        traits
    }
}

impl WeakModels {
    pub fn fallbacks(&self) -> Vec<Result<Arc<dyn Model>>> {
        let Some(opened) = self.opened.upgrade() else { return Vec::new() };
        let models = Models { config: self.config.clone(), opened };
        self.config.settings.fallback_models.iter().map(|id| models.open(id)).collect()
    }
}

impl ModelName {
    /// The shortest id, so that each model has just one.
    pub fn id(&self) -> String {
        let is_implied = vendor_of(&self.name) == Some(&self.provider);
        if is_implied && !self.name.contains(char::is_uppercase) {
            return self.name.clone();
        }
        format!("{}/{}", self.provider, self.name)
    }
}

fn first_line(error: &anyhow::Error) -> String {
    format!("{error:#}").lines().next().unwrap_or_default().into()
}
