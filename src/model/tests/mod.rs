//! The parts that need no server: streams as servers really send them, errors, keys and the table.

mod complaints;
mod endpoints;
mod fuzz;
mod requests;
mod streams;

use serde_json::Value;

use super::wire::{Fault, Progress, Wire};
use super::{Delta, Reply};

/// The reply, if `events` hold a whole one, and the text that was shown meanwhile.
fn decode(wire: &Wire, events: impl IntoIterator<Item = String>) -> Result<(Option<Reply>, String), Fault> {
    let (mut decoder, mut shown) = ((wire.decoder)(), String::new());
    let mut watch = |delta: Delta| {
        if let Delta::Text(text) = delta {
            shown += text;
        }
    };
    for event in events {
        if decoder.event(&event, &mut watch)? == Progress::Ended {
            break;
        }
    }
    Ok((decoder.finish()?, shown))
}

fn data(event: &Value) -> String {
    event.as_str().map_or_else(|| event.to_string(), Into::into)
}
