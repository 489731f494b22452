//! The models that the user's keys can reach.

use std::collections::BTreeSet;

use super::{ModelName, Models, first_line};
use crate::base::{Cancel, files, threads};
use crate::config::providers::BUILT_IN;
use crate::model::catalogue::{self, Offer};
use crate::model::credential::Credential;
use crate::model::endpoint::{Endpoint, Origin};
use crate::model::table;

impl Models {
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
        threads::at_once(usable, threads::ONE_EACH, |endpoint| self.offer_of(endpoint, cancel))
    }

    /// The table's and the config's ids whose provider has a key, or needs none. It asks no server.
    pub fn known_ids(&self) -> Vec<String> {
        let usable = self.providers().into_iter().filter(|provider| self.usable_endpoint(provider).is_ok());
        usable.flat_map(|provider| self.ids_with_configured(provider, built_in_names(provider))).collect()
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
}

fn built_in_names(provider: &str) -> BTreeSet<String> {
    let defaults = BUILT_IN.iter().filter(|row| row.name == provider).filter_map(|row| row.default_model);
    defaults.chain(table::names_at(provider)).map(String::from).collect()
}
