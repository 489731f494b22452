//! Which models a subagent may run on without the user having named them.

use std::sync::Arc;

use super::Models;
use crate::config::is_vendor;
use crate::model::endpoint::Origin;
use crate::model::table::Traits;
use crate::model::{Model, ModelInfo};

impl Models {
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

    /// Whether code that the user shows to `main_id` may go to `id` too, although they never named that model.
    ///
    /// Choosing Claude, Grok or GPT at its vendor allows any other model that has a key. Any other choice says where code goes.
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
}
