//! Turns an id into a model: which provider serves it, and which other models may see what it sees.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, Weak};

use anyhow::{Context, Result, anyhow, bail};

use super::catalogue::{self, Offer};
use super::credential::{self, Credential, KeySource};
use super::endpoint::{Endpoint, Origin, Sources};
use super::link::Link;
use super::replay::Replay;
use super::served::Served;
use super::table::{self, Traits};
use super::{Model, ModelInfo, default_model};
use crate::auth::{self, KeyCommand, openrouter};
use crate::base::{Cancel, files, lock, text};
use crate::config::providers::{BUILT_IN, BuiltIn};
use crate::config::{Config, ProviderSettings, Variables, is_vendor, vendor_of};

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

    /// A role's default model, or `main` where that has no key or would send code somewhere new.
    pub fn for_role(&self, default_id: &str, main: &Arc<dyn Model>) -> Arc<dyn Model> {
        if self.may_leave_provider(default_id, &main.info().id)
            && let Ok(model) = self.open(default_id)
        {
            return model;
        }
        Arc::clone(main)
    }

    /// Whether `id`, which a model picked, may be shown what `main` is.
    pub fn may_serve(&self, id: &str, main: &ModelInfo) -> bool {
        let is_same_provider = match (self.parse(id), self.parse(&main.id)) {
            (Ok(picked), Ok(main)) => picked.provider == main.provider,
            _ => false,
        };
        is_same_provider || self.may_leave_provider(id, &main.id)
    }

    /// Whether there is no model to start with until the user signs in.
    pub fn needs_login(&self) -> bool {
        self.configured_id().is_none() && self.default_id().is_none()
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

    /// The models that the user's keys can reach, by provider. It asks the servers, all at once.
    pub fn offers(&self, current_id: &str, cancel: &Cancel) -> Vec<Offer> {
        let current = self.parse(current_id).ok();
        let mut usable = Vec::new();
        for provider in self.providers() {
            let Ok(endpoint) = self.usable_endpoint(provider) else { continue };
            let is_current = current.as_ref().is_some_and(|current| current.provider == provider);
            if is_current || self.is_worth_asking(&endpoint) {
                usable.push(endpoint);
            }
        }
        std::thread::scope(|scope| {
            let asking: Vec<_> =
                usable.into_iter().map(|endpoint| scope.spawn(|| self.offer_of(endpoint, cancel))).collect();
            asking.into_iter().filter_map(|thread| thread.join().ok()).collect()
        })
    }

    /// The server of the model `id`, and where its key comes from.
    pub fn describe_route(&self, id: &str) -> Option<String> {
        let name = self.parse(id).ok()?;
        let endpoint = self.endpoint(&name.provider, &name.name).ok()?;
        Some(format!("{}, key: {}", endpoint.url, endpoint.credential.describe()))
    }

    /// Where each provider's requests would go and which key with them, as Markdown.
    pub fn credentials_report(&self) -> String {
        let mut report = String::from("| Provider | Server | Key |\n|---|---|---|\n");
        for provider in self.providers() {
            let (server, key) = match self.usable_endpoint(provider).or_else(|_| self.endpoint(provider, ""))
            {
                Ok(endpoint) => (endpoint.url.to_string(), endpoint.credential.describe()),
                Err(error) => (format!("{error:#}"), String::new()),
            };
            let cells = [provider, &server, &key].map(|cell| text::cell(cell, 200));
            report += &format!("| {} |\n", cells.join(" | "));
        }
        match self.main(None) {
            Ok((model, _)) => format!("{report}\nModel: {}\n", model.info().id),
            Err(error) => format!("{report}\n{}\n", text::fenced("", &format!("{error:#}"))),
        }
    }

    /// The table's and the config's ids whose provider has a key, or needs none. It asks no server.
    pub fn known_ids(&self) -> Vec<String> {
        let usable = self.providers().into_iter().filter(|provider| self.usable_endpoint(provider).is_ok());
        usable.flat_map(|provider| self.ids_with_configured(provider, built_in_names(provider))).collect()
    }

    /// Whether `text` names a model and its provider, whether or not that model exists.
    pub fn is_id(&self, text: &str) -> bool {
        self.parse(text).is_ok()
    }

    /// The page on which to sign in to `provider`, and the URL that then gives out the key.
    pub fn browser_login_urls(&self, provider: &str) -> Result<(String, String)> {
        let endpoint = self.endpoint_with_key(provider, "", None)?;
        Ok((endpoint.url_from_root(openrouter::PAGE), endpoint.url_of(openrouter::KEYS_PATH)))
    }

    /// What a user who stores `key` for `provider` should know. It is an error if the key would never be sent.
    pub fn check_login(&self, provider: &str, key: &str) -> Result<Option<String>> {
        let endpoint = match self.endpoint_with_key(provider, "", Some(key)) {
            Ok(endpoint) => endpoint,
            Err(error) => return Ok(Some(format!("{error:#}."))),
        };
        if !credential::may_see(&endpoint.url, &KeySource::Stored, key) {
            match BuiltIn::issuer_of(key) {
                Some(issuer) => {
                    bail!("that is a key of {0}, not of {provider}. Run: myco login {0}", issuer.name)
                }
                None => bail!("that is not a key of {provider}"),
            }
        }
        Ok(match &endpoint.credential {
            Credential::Key { source: KeySource::Variable(name), .. } => {
                Some(format!("{name} is set, and is used in its place until you unset it."))
            }
            Credential::Command(_) => Some("The api_key_command in your config is used in its place.".into()),
            _ => None,
        })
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

    /// Whether code that the user shows to `main_id` may go to `id` too, although they never named that model.
    ///
    /// Choosing Claude, Grok or GPT at its vendor allows the other two. Any other choice says where code goes.
    /// Only a gateway that is seen to serve a vendor's model is asked for the other models that it is set up for.
    fn may_leave_provider(&self, id: &str, main_id: &str) -> bool {
        let Ok(main) = self.parse(main_id) else { return false };
        let Ok(main_endpoint) = self.endpoint(&main.provider, &main.name) else { return false };
        if !is_vendor(&main.provider) || main_endpoint.address.origin == Origin::Config {
            return false;
        }
        if main_endpoint.vendor().is_some_and(is_vendor) {
            return true;
        }
        let is_gateway = Traits::of(&main.name).maker == Some(main.provider.as_str());
        let other = self.parse(id).and_then(|other| self.endpoint(&other.provider, &other.name));
        is_gateway && other.is_ok_and(|other| other.url.is_same_server(&main_endpoint.url))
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

    /// A server that needs neither key nor config may well not be there, and one that is reached with another
    /// provider's address is listed under that provider.
    fn is_worth_asking(&self, endpoint: &Endpoint) -> bool {
        match (endpoint.address.origin, &endpoint.credential) {
            (Origin::BuiltIn, Credential::NotNeeded) => files::find_on_path(&endpoint.provider).is_some(),
            (Origin::Borrowed, credential) => !credential.is_borrowed(),
            _ => true,
        }
    }

    fn offer_of(&self, endpoint: Endpoint, cancel: &Cancel) -> Offer {
        let provider = endpoint.provider.clone();
        let mut names = BTreeSet::new();
        let mut problem = None;
        if endpoint.row.is_none_or(|row| row.lists_models) {
            match self.link(endpoint).and_then(|link| catalogue::list(&link, cancel)) {
                Ok(listed) => names.extend(listed.into_iter().map(|model| model.name)),
                Err(error) => problem = Some(first_line(&error)),
            }
        }
        if names.is_empty() {
            names.extend(built_in_names(&provider));
        }
        Offer { ids: self.ids_with_configured(&provider, names), provider, problem }
    }

    /// The ids of `names` at `provider`, and of its models that the config names.
    fn ids_with_configured(&self, provider: &str, mut names: BTreeSet<String>) -> Vec<String> {
        let configured = self.config.settings.models.keys().filter_map(|id| self.parse(id).ok());
        names.extend(configured.filter(|model| model.provider == provider).map(|model| model.name));
        names.into_iter().map(|name| ModelName { provider: provider.into(), name }.id()).collect()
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

    fn explain_missing_key(
        &self,
        id: &str,
        endpoint: &Endpoint,
        variable: &str,
        withheld: Option<&KeySource>,
    ) -> String {
        let mut message = format!("{id} needs an API key.");
        if let Some(source) = withheld {
            let source = source.describe();
            message +=
                &format!(" The key in {source} is not one for {}, so it is not sent there.", endpoint.url);
        }
        message += &format!(
            "\nStore one, or set one in your shell or in a .env file:\n\n  myco login {}\n  export {variable}=YOUR_KEY",
            endpoint.provider
        );
        if let Some(other) = self.default_id() {
            message += &format!("\n  myco --model {other}    # has a key");
        }
        message + "\n\nTo watch myco work without a key, run `make demo` in its repository."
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

fn built_in_names(provider: &str) -> BTreeSet<String> {
    let defaults = BUILT_IN.iter().filter(|row| row.name == provider).filter_map(|row| row.default_model);
    defaults.chain(table::names_at(provider)).map(String::from).collect()
}

fn first_line(error: &anyhow::Error) -> String {
    format!("{error:#}").lines().next().unwrap_or_default().into()
}
