//! Sends one request and reads its stream.

use std::sync::Arc;
use std::time::Duration;

use super::Served;
use crate::base::{Cancel, text};
use crate::http::{self, Response};
use crate::model::complaint::Complaint;
use crate::model::message::{Block, Usage};
use crate::model::wire::{Ask, Decoder, Fault, Progress};
use crate::model::{Delta, Reply};

/// Just under Anthropic's limit. A server may hang up on more without saying why.
pub const MAX_REQUEST_BYTES: usize = 30 << 20;
const MAX_STREAM_BYTES: usize = 128 << 20;
/// A stream that only pings is given this many times as long as a silent one.
const PING_PATIENCE: u32 = 3;
const BYTES_PER_TOKEN: u64 = 4;

impl Served {
    /// Where it fails, `usage` is what the server had counted by then, with a guess at the output.
    pub(super) fn exchange(
        &self,
        ask: &Ask,
        body: Arc<Vec<u8>>,
        key: Option<&str>,
        usage: &mut Usage,
        cancel: &Cancel,
        watch: &mut dyn FnMut(Delta),
    ) -> Result<Reply, Fault> {
        if body.len() > MAX_REQUEST_BYTES {
            return Err(Fault::Oversized);
        }
        let own_headers = self.link.endpoint.headers(key, (self.wire.betas)(ask));
        let mut headers = vec![("content-type", "application/json"), ("accept", "text/event-stream")];
        headers.extend(own_headers.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        let mut response = self.client.post(&headers, body, self.patience(), cancel)?;
        if !response.is_success() {
            return Err(Fault::Complaint(Complaint::read(&mut response)?));
        }

        let mut decoder = (self.wire.decoder)();
        let mut has_shown_text = false;
        let read = self.read_stream(&mut response, decoder.as_mut(), &mut |delta| match delta {
            Delta::Text("") | Delta::Thinking("") => {}
            _ => {
                has_shown_text |= matches!(delta, Delta::Text(_));
                watch(delta);
            }
        });
        *usage = decoder.usage();
        usage.output_tokens = usage.output_tokens.max(decoder.output_bytes().div_ceil(BYTES_PER_TOKEN));
        let stream_bytes = read?;
        let Some(reply) = decoder.finish()? else { return Err(self.missing_end(&response, stream_bytes)) };
        response.finish();

        // Some gateways send no deltas, only the finished reply.
        if !has_shown_text {
            for block in &reply.blocks {
                if let Block::Text { text, .. } = block {
                    watch(Delta::Text(text));
                }
            }
        }
        Ok(reply)
    }

    /// Gives the number of bytes that the events held.
    fn read_stream(
        &self,
        response: &mut Response,
        decoder: &mut dyn Decoder,
        watch: &mut dyn FnMut(Delta),
    ) -> Result<usize, Fault> {
        let mut bytes = 0;
        let event_patience = self.patience().saturating_mul(PING_PATIENCE);
        response.give_up_after(event_patience);
        while let Some(event) = response.next_event()? {
            bytes += event.data.len();
            if bytes > MAX_STREAM_BYTES {
                let limit = text::size(MAX_STREAM_BYTES as u64);
                return Err(http::Error::Fatal(format!("the reply's stream is over {limit}")).into());
            }
            if event.name == "error" {
                return Err(Fault::in_stream(&event.data));
            }
            match decoder.event(&event.data, watch)? {
                Progress::Idle => {}
                Progress::Advanced => response.give_up_after(event_patience),
                Progress::Ended => break,
            }
        }
        Ok(bytes)
    }

    /// Why a body ended without the event that ends a reply.
    fn missing_end(&self, response: &Response, stream_bytes: usize) -> Fault {
        let stray = response.stray_text();
        if stray.contains("\"error\":") && !stray.contains("\"error\":null") {
            return Fault::in_stream(stray);
        }
        if stream_bytes == 0 && !stray.is_empty() && !response.has_type("text/event-stream") {
            let setting = &self.link.endpoint.address.setting;
            return http::Error::Fatal(format!("the answer is not a stream of events; check {setting}"))
                .into();
        }
        Fault::Garbled("the stream ended before the reply did".into())
    }

    fn patience(&self) -> Duration {
        Duration::from_secs_f64(self.link.config.settings.limits.stream_idle_secs)
    }
}
