//! Turns an id into a model: which provider serves it, and which is used when none is chosen.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow, bail};

use super::endpoint::{BUILTIN, Builtin, Credential, Endpoint};
use super::replay::Replay;
use super::served::Served;
use super::table::{self, Traits};
use super::{Model, ModelInfo};
use crate::base::{lock, text};
use crate::config::{Config, is_vendor, vendor_of};

pub const REPLAY: &str = "replay/";
/// Ollama never reports an overflow, but drops the start of the prompt, so a guess must be low.
const OLLAMA_WINDOW: u64 = 32_768;

pub struct Models {
    config: Arc<Config>,
    /// Agents that use one model share its connections.
    opened: Mutex<HashMap<String, Arc<dyn Model>>>,
}

struct Address {
    provider: String,
    /// The provider's name for the model.
    name: String,
}

impl Models {
    pub fn new(config: Arc<Config>) -> Self {
        Self { config, opened: Mutex::default() }
    }

    /// The model that the user chose, else the config's, else a default, perhaps with a notice.
    pub fn main(&self, chosen: Option<&str>) -> Result<(Arc<dyn Model>, Option<String>)> {
        if let Some(path) = chosen.and_then(|id| id.strip_prefix(REPLAY)) {
            let replay = Replay::open(format!("{REPLAY}{path}"), &self.config.site.resolve(path))?;
            return Ok((Arc::new(replay), None));
        }
        let settings = &self.config.settings;
        let chosen = chosen.or(settings.model.as_deref().filter(|id| !id.trim().is_empty()));
        let id = chosen
            .or_else(|| self.default_id())
            .ok_or_else(|| anyhow!(include_str!("no_key.txt").trim_end()))?;
        let stand_in =
            BUILTIN[0].default_model.filter(|first| chosen.is_none() && *first != id).map(|first| {
                let file = self.config.site.show(&self.config.user_file);
                format!("Using {id}, as {first} has no key. Choose with --model, or set model in {file}.")
            });
        let unused = settings.models.keys().filter(|id| self.address(id).is_err());
        let unused = unused.map(|id| {
            format!("[models.{id:?}] is ignored: it must begin with its provider, as in ollama/qwen3.")
        });
        let notices: Vec<_> = stand_in.into_iter().chain(unused).collect();
        Ok((self.open(id)?, (!notices.is_empty()).then(|| notices.join("\n"))))
    }

    pub fn open(&self, id: &str) -> Result<Arc<dyn Model>> {
        let address = self.address(id)?;
        let id = address.id();
        if let Some(model) = lock(&self.opened).get(&id) {
            return Ok(Arc::clone(model));
        }
        let endpoint = self.endpoint(&address.provider)?;
        if let Credential::Missing { variable, withheld } = &endpoint.credential {
            let url = &endpoint.url;
            let why = withheld.as_ref().map_or(String::new(), |other| {
                format!(" The key in {other} is not one for {url}, so it is not sent there.")
            });
            let other =
                self.default_id().map_or(String::new(), |id| format!("\n  myco --model {id}    # has a key"));
            bail!(
                "{id} needs an API key.{why} Set one in your shell or in a .env file:\n\n  \
                 export {variable}=YOUR_KEY{other}\n\nTo watch myco work without a key, run `make demo` in its repository."
            );
        }
        let model: Arc<dyn Model> = Arc::new(Served::new(
            id.clone(),
            address.name.clone(),
            self.traits(&address),
            endpoint,
            &self.config,
        )?);
        lock(&self.opened).insert(id, Arc::clone(&model));
        Ok(model)
    }

    /// A role's default model, or `main` where that has no key or would send code somewhere new.
    pub fn for_role(&self, default_id: &str, main: &Arc<dyn Model>) -> Arc<dyn Model> {
        let own = self.config.settings.is_from_vendor(&main.info().id).then(|| self.open(default_id).ok());
        own.flatten().unwrap_or_else(|| Arc::clone(main))
    }

    /// Whether `id`, which a model picked, may be shown what `main` is. A local or configured
    /// provider is a choice of where code goes, so then only its own models may.
    pub fn may_serve(&self, id: &str, main: &ModelInfo) -> bool {
        let provider = |id| self.address(id).ok().map(|address| address.provider);
        self.config.settings.is_from_vendor(&main.id)
            || provider(id).is_some_and(|picked| Some(picked) == provider(&main.id))
    }

    /// The table's and the config's ids whose provider has a key, or needs none.
    pub fn known_ids(&self) -> Vec<String> {
        let ids = table::ids().chain(self.config.settings.models.keys().map(String::as_str));
        let usable =
            ids.filter_map(|id| self.address(id).ok()).filter(|address| self.has_key(&address.provider));
        let mut ids: Vec<_> = usable.map(|address| address.id()).collect();
        ids.sort();
        ids.dedup();
        ids
    }

    /// Where each provider's requests would go and which variable's key with them, as Markdown.
    pub fn credentials_report(&self) -> String {
        let mut report = String::from("| Provider | Server | Key |\n|---|---|---|\n");
        for provider in self.providers() {
            let (server, key) = match self.endpoint(provider) {
                Err(error) => (format!("{error:#}"), String::new()),
                Ok(Endpoint { url, credential, .. }) => (url.to_string(), credential.describe()),
            };
            let cells = [provider, &server, &key].map(|cell| text::cell(cell, 200));
            report += &format!("| {} |\n", cells.join(" | "));
        }
        match self.main(None) {
            Ok((model, _)) => format!("{report}\nModel: {}\n", model.info().id),
            Err(error) => format!("{report}\n{}\n", text::fenced("", &format!("{error:#}"))),
        }
    }

    fn address(&self, id: &str) -> Result<Address> {
        let id = id.trim();
        if id.starts_with(REPLAY) {
            bail!("a replay runs the commands in its file, so it starts only with: myco --model {id}");
        }
        let named = id.split_once('/').filter(|(_, name)| !name.is_empty()).and_then(|(prefix, name)| {
            Some((self.providers().find(|provider| provider.eq_ignore_ascii_case(prefix))?, name.to_owned()))
        });
        let by_family = || vendor_of(id).map(|vendor| (vendor, id.to_ascii_lowercase()));
        let Some((provider, name)) = named.or_else(by_family) else {
            let prefixes: Vec<_> = self.providers().map(|provider| format!("{provider}/")).collect();
            bail!(
                "cannot tell who serves the model {id:?}. An id begins with claude-, grok- or gpt-, or with \
                 its provider: {}. To add a provider, see: myco --help models",
                prefixes.join(", ")
            );
        };
        Ok(Address { provider: provider.into(), name })
    }

    fn providers(&self) -> impl Iterator<Item = &str> {
        let configured = self.config.settings.providers.keys().map(String::as_str);
        let builtin = BUILTIN.iter().map(|builtin| builtin.name);
        builtin.chain(configured.filter(|name| Builtin::named(name).is_none()))
    }

    fn endpoint(&self, provider: &str) -> Result<Endpoint> {
        Endpoint::resolve(provider, self.config.settings.providers.get(provider), &self.config.env)
    }

    /// True for an endpoint that cannot be resolved too, so that opening it reports why.
    fn has_key(&self, provider: &str) -> bool {
        !matches!(self.endpoint(provider), Ok(Endpoint { credential: Credential::Missing { .. }, .. }))
    }

    fn default_id(&self) -> Option<&'static str> {
        BUILTIN.iter().filter(|builtin| self.has_key(builtin.name)).find_map(|builtin| builtin.default_model)
    }

    fn traits(&self, address: &Address) -> Traits {
        let mut traits = Traits::of(&address.name);
        // Someone else's list price is only a guess at what this provider charges.
        traits.estimated |= traits.price.is_some() && !is_vendor(&address.provider);
        if address.provider == "ollama" {
            traits.context_window = OLLAMA_WINDOW;
        }
        for (id, settings) in &self.config.settings.models {
            if self.address(id).is_ok_and(|other| other.id() == address.id()) {
                traits.correct(settings);
            }
        }
        traits
    }
}

impl Address {
    /// The shortest id, so that each model has just one.
    fn id(&self) -> String {
        let is_implied = vendor_of(&self.name) == Some(&self.provider);
        if is_implied && !self.name.contains(char::is_uppercase) {
            return self.name.clone();
        }
        format!("{}/{}", self.provider, self.name)
    }
}
