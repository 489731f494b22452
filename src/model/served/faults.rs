//! Says what a failed attempt means for the agent, in words for the user.

use std::sync::atomic::Ordering;

use super::Served;
use super::exchange::MAX_REQUEST_BYTES;
use crate::base::text;
use crate::http;
use crate::model::complaint::{Complaint, Kind};
use crate::model::credential::{Credential, KeySource};
use crate::model::wire::{Ask, Fault};
use crate::model::{ModelError, Outlook};

impl Served {
    pub(super) fn explain(&self, fault: Fault, ask: &Ask) -> ModelError {
        let transient = |cause: &str, outlook| ModelError::Transient {
            message: self.link.quote(cause),
            wait: None,
            outlook,
        };
        match fault {
            Fault::Complaint(complaint) => self.explain_complaint(&complaint, ask),
            Fault::Oversized => {
                too_large(format!("the request is over {}", text::size(MAX_REQUEST_BYTES as u64)), ask)
            }
            Fault::Garbled(cause) => transient(&cause, Outlook::Passes),
            Fault::BrokenOff(reason) => {
                transient(&format!("the server broke off the reply ({reason})"), Outlook::Doubtful)
            }
            Fault::Http(http::Error::Cancelled) => ModelError::Cancelled,
            Fault::Http(http::Error::Fatal(cause)) => ModelError::Failed(self.link.quote(&cause)),
            Fault::Http(http::Error::TimedOut) => transient("the reply stalled", Outlook::Passes),
            Fault::Http(error @ http::Error::Broken(_)) => transient(&error.to_string(), Outlook::Passes),
            Fault::Http(error @ http::Error::Unreachable(_)) => {
                let hint =
                    if self.link.endpoint.url.is_loopback() { " (is the server running?)" } else { "" };
                // A server that has never answered is more likely misnamed or not started than down for a while.
                let has_answered = self.has_answered.load(Ordering::Relaxed);
                transient(
                    &format!("{error}{hint}"),
                    if has_answered { Outlook::Passes } else { Outlook::Doubtful },
                )
            }
        }
    }

    fn explain_complaint(&self, complaint: &Complaint, ask: &Ask) -> ModelError {
        let message = self.link.quote_complaint(complaint);
        let setting = &self.link.endpoint.address.setting;
        let history = ask.request.history;
        match complaint.kind(history.has_images(), history.has_reasoning()) {
            Kind::Transient => {
                ModelError::Transient { message, wait: complaint.retry_after, outlook: Outlook::Passes }
            }
            Kind::Overflow(window) => {
                if let Some(tokens) = window {
                    self.info.window.lower_limit(tokens);
                }
                ModelError::Overflow(message)
            }
            Kind::LittleRoom(_) => ModelError::Overflow(message),
            Kind::TooLarge => too_large(message, ask),
            Kind::Image => ModelError::ImageRejected(message),
            Kind::StaleReasoning => ModelError::StaleReasoning(message),
            Kind::BadKey => ModelError::Failed(format!("{message}. {}", self.advice_on_key())),
            Kind::Quota => ModelError::Unavailable(format!(
                "{message}. Add credit or raise the limit there, or choose another model."
            )),
            Kind::NotFound => ModelError::Unavailable(format!(
                "{message}. Check the model's name ({}) and {setting}.",
                ask.name
            )),
            Kind::Other => match (complaint.status, self.client.forwarding_proxy_variable()) {
                (Some(300..400), _) => ModelError::Failed(format!(
                    "{message}. Keys do not follow redirects; put the final address in {setting}."
                )),
                (Some(403), Some(variable)) => ModelError::Failed(format!(
                    "{message}. If that is the proxy in {variable} speaking, list {} in NO_PROXY.",
                    self.link.endpoint.url.host()
                )),
                (Some(403), None) => ModelError::Failed(format!("{message}.")),
                _ => ModelError::Unexplained(format!("{message}.")),
            },
        }
    }

    fn advice_on_key(&self) -> String {
        let provider = &self.link.endpoint.provider;
        match &self.link.endpoint.credential {
            Credential::Key { source: KeySource::Stored, .. } => {
                format!("The stored key was refused; run: myco login {provider}")
            }
            Credential::Key { source, .. } => format!("Check the key in {}.", source.describe()),
            Credential::Command(command) => format!("A fresh key from `{command}` was refused too."),
            Credential::NotNeeded | Credential::Missing { .. } => format!(
                "No key was sent: run `myco login {provider}`, or set the variable that its api_key_env names."
            ),
        }
    }
}

/// Images take far more bytes than tokens, so they are the first suspects.
fn too_large(message: String, ask: &Ask) -> ModelError {
    if ask.request.history.has_images() {
        return ModelError::ImageRejected(message);
    }
    ModelError::Overflow(message)
}
