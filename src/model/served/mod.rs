//! A model behind a server: one attempt at a reply, fitted to that server's dialect.

mod exchange;
mod faults;
mod sizing;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::complaint::{Complaint, Kind};
use super::dialect::{Dialect, Quirk};
use super::link::Link;
use super::message::Usage;
use super::models::{ModelName, WeakModels};
use super::table::Traits;
use super::wire::{Ask, Fault, Wire};
use super::{Delta, Failure, Model, ModelError, ModelInfo, Reply, Request, Window};
use super::{anthropic, chat, responses};
use crate::base::{Cancel, Cancelled, lock};
use crate::config::Protocol;
use crate::http::Client;

/// With less room than this for the reply, the conversation counts as too long.
const MIN_ROOM_TOKENS: u64 = 4096;

pub struct Served {
    info: ModelInfo,
    /// The provider's name for the model.
    name: String,
    traits: Traits,
    link: Link,
    wire: &'static Wire,
    client: Client,
    models: WeakModels,
    dialect: Mutex<Dialect>,
    has_answered: AtomicBool,
    has_looked_up_window: AtomicBool,
    has_warned_of_cut: AtomicBool,
}

/// What has been changed for one request alone, each at most once.
#[derive(Default)]
struct Adjustments {
    /// The tokens left for the reply.
    room: Option<u64>,
    has_new_key: bool,
}

impl Served {
    pub fn new(name: ModelName, traits: Traits, link: Link, models: WeakModels) -> Result<Self> {
        let endpoint = &link.endpoint;
        let wire = match endpoint.protocol {
            Protocol::Anthropic => &anthropic::WIRE,
            Protocol::Responses => &responses::WIRE,
            Protocol::Chat => &chat::WIRE,
        };
        let url = endpoint.url_of(endpoint.path.as_deref().unwrap_or(wire.path));
        // A user who names a window wants all of it, whatever the price.
        let surcharge =
            traits.price.and_then(|price| price.long_prompt).filter(|_| !traits.is_window_configured);
        let info = ModelInfo {
            id: name.id(),
            window: Window::new(traits.context_window, surcharge.map(|surcharge| surcharge.above)),
            context_window: traits.context_window,
            estimated: traits.estimated && !endpoint.row.is_some_and(|row| row.states_cost),
            price: traits.price,
            states_cost: endpoint.row.is_some_and(|row| row.states_cost),
        };
        Ok(Self {
            info,
            client: Client::new(&url, &link.config.env)?,
            dialect: Mutex::new(Dialect::known(&name.provider, &name.name)),
            name: name.name,
            traits,
            link,
            wire,
            models,
            has_answered: AtomicBool::new(false),
            has_looked_up_window: AtomicBool::new(false),
            has_warned_of_cut: AtomicBool::new(false),
        })
    }

    fn name_in(&self, dialect: Dialect) -> &str {
        self.traits.other_name.filter(|_| dialect.has(Quirk::NeedsOtherName)).unwrap_or(&self.name)
    }

    /// Changes what `complaint` asks to have changed, and says whether that makes the request worth sending again.
    fn adjust(
        &self,
        complaint: &Complaint,
        ask: &Ask,
        key: Option<&str>,
        adjustments: &mut Adjustments,
        watch: &mut dyn FnMut(Delta),
    ) -> bool {
        match complaint.kind(false, false) {
            Kind::LittleRoom(tokens) if tokens >= MIN_ROOM_TOKENS && adjustments.room.is_none() => {
                adjustments.room = Some(tokens);
                true
            }
            Kind::BadKey if !adjustments.has_new_key => {
                adjustments.has_new_key = true;
                self.link.renew_key(key)
            }
            Kind::NotFound => self.switch_name(ask.dialect, watch),
            Kind::Other => self.learn_quirks(complaint, ask.dialect),
            _ => false,
        }
    }

    /// Quirks count as new if the refused request lacked them, even where another agent has learnt them since.
    fn learn_quirks(&self, complaint: &Complaint, used: Dialect) -> bool {
        let mut has_learnt = false;
        for quirk in Dialect::shown_by(&complaint.words).filter(|quirk| !used.has(*quirk)) {
            lock(&self.dialect).add(quirk);
            has_learnt = true;
        }
        has_learnt
    }

    fn switch_name(&self, used: Dialect, watch: &mut dyn FnMut(Delta)) -> bool {
        let Some(other) = self.traits.other_name else { return false };
        if used.has(Quirk::NeedsOtherName) {
            return false;
        }
        lock(&self.dialect).add(Quirk::NeedsOtherName);
        let server = &self.link.endpoint.url;
        watch(Delta::Notice(&format!(
            "{server} does not serve {}, so myco goes on with {other}.",
            self.name
        )));
        true
    }
}

impl Model for Served {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    fn reply(
        &self,
        request: &Request,
        cancel: &Cancel,
        watch: &mut dyn FnMut(Delta),
    ) -> Result<Reply, Failure> {
        let mut adjustments = Adjustments::default();
        loop {
            let key = self.link.key(cancel).map_err(|error| {
                if error.is::<Cancelled>() {
                    return ModelError::Cancelled;
                }
                ModelError::Failed(self.link.quote(&format!("{error:#}")))
            })?;
            let dialect = *lock(&self.dialect);
            let name = self.name_in(dialect);
            let ask = Ask { request, name, traits: &self.traits, room: adjustments.room, dialect };
            let body =
                request.history.encode(&self.info.id, &(self.wire.head)(&ask), dialect, self.wire.step);
            let request_bytes = body.len();

            let mut usage = Usage::default();
            let fault = match self.exchange(&ask, body, key.as_deref(), &mut usage, cancel, watch) {
                Ok(reply) => {
                    self.has_answered.store(true, Ordering::Relaxed);
                    return self.check_window(reply, request, request_bytes, cancel, watch);
                }
                Err(fault) => fault,
            };
            // Once a reply has begun, the agent must hear that it is void, and pay for it.
            if let Fault::Complaint(complaint) = &fault
                && usage == Usage::default()
                && self.adjust(complaint, &ask, key.as_deref(), &mut adjustments, watch)
            {
                continue;
            }
            return Err(Failure { error: self.explain(fault, &ask), usage });
        }
    }

    fn fallbacks(&self) -> Vec<Result<Arc<dyn Model>>> {
        self.models.fallbacks()
    }
}
