//! Learns the model's real window from the server, and notices a server that drops part of the prompt.

use std::sync::atomic::Ordering;

use super::Served;
use crate::base::Cancel;
use crate::config::providers::SilentWindow;
use crate::model::{Delta, Failure, ModelError, Reply, Request, catalogue, window};

/// Shorter conversations fit nearly every window, and are spared the lookup.
const LOOK_UP_ABOVE_TOKENS: u64 = 30_000;

impl Served {
    /// Passes `reply` on, unless the server is known to have written it without seeing the whole request.
    pub(super) fn check_window(
        &self,
        reply: Reply,
        request: &Request,
        request_bytes: usize,
        cancel: &Cancel,
        watch: &mut dyn FnMut(Delta),
    ) -> Result<Reply, Failure> {
        let endpoint = &self.link.endpoint;
        let counted = reply.usage.prompt_tokens();
        let was_cut = endpoint.vendor().is_none() && window::was_cut(request, request_bytes, counted);
        if let Some(server) = endpoint.row.and_then(|row| row.silent_window.as_ref()) {
            let assumed = self.info.window.limit();
            self.learn_silent_window(server, was_cut, counted, cancel, watch);
            let limit = self.info.window.limit();
            // A low count of a request that fits means only that cached tokens were not counted.
            let is_over = was_cut && window::least_tokens(request) > limit;
            // A prompt that was sent for a larger window, and just fills this one, was cut to fit.
            let is_brimful = limit < assumed && counted >= limit - limit / 50;
            if is_over || is_brimful {
                let message = format!("{} dropped part of the prompt. {}", endpoint.url, server.remedy);
                return Err(Failure { error: ModelError::Overflow(message), usage: reply.usage });
            }
            return Ok(reply);
        }
        // Another server may merely count in a way of its own, so its reply stands.
        if was_cut && !self.has_warned_of_cut.swap(true, Ordering::Relaxed) {
            watch(Delta::Notice(&format!(
                "{} counted only {counted} tokens of a longer prompt, so it probably dropped the rest. Give the \
                 server a larger window (for Ollama, OLLAMA_CONTEXT_LENGTH), or set context_window under \
                 [models.{:?}] to the one that it has.",
                endpoint.url, self.info.id
            )));
        }
        if counted > LOOK_UP_ABOVE_TOKENS {
            self.look_up_window(cancel);
        }
        Ok(reply)
    }

    /// Asks once for the window of a model whose maker is not the one who serves it.
    fn look_up_window(&self, cancel: &Cancel) {
        let endpoint = &self.link.endpoint;
        let is_known =
            self.traits.is_window_configured || self.traits.maker == Some(endpoint.provider.as_str());
        let has_list = endpoint.row.is_none_or(|row| row.lists_models);
        if is_known || !has_list || self.has_looked_up_window.swap(true, Ordering::Relaxed) {
            return;
        }
        if let Some(tokens) = catalogue::listed_window(&self.link, &self.name, cancel) {
            self.info.window.set_limit(tokens);
        }
    }

    fn learn_silent_window(
        &self,
        server: &SilentWindow,
        was_cut: bool,
        counted: u64,
        cancel: &Cancel,
        watch: &mut dyn FnMut(Delta),
    ) {
        // The server knows the window only once it has loaded the model, which the first reply shows.
        let is_first_reply = !self.has_looked_up_window.swap(true, Ordering::Relaxed);
        if !is_first_reply && !was_cut {
            return;
        }
        let tokens = match catalogue::loaded_window(&self.link, server, &self.name, cancel) {
            Some(tokens) => tokens,
            // What is left of a prompt that was cut just fits, and windows are powers of two.
            None if was_cut => counted.next_power_of_two(),
            None => return,
        };
        let assumed = self.info.window.limit();
        if tokens < assumed || !self.traits.is_window_configured {
            self.info.window.set_limit(tokens);
        }
        if tokens < assumed {
            watch(Delta::Notice(&format!(
                "{} runs {} with a window of only {tokens} tokens, and drops whatever does not fit. {}. Until then \
                 myco keeps the conversation that short.",
                self.link.endpoint.url, self.name, server.remedy
            )));
        }
    }
}
