//! What a server says of its own models.

use anyhow::Result;
use serde::Deserialize;

use super::link::Link;
use crate::base::{Cancel, text};
use crate::config::Protocol;
use crate::config::providers::SilentWindow;

/// Lists mix in models that cannot hold a conversation. Their names have one of these.
const NOT_FOR_CONVERSATION: &[&str] = &[
    "embed",
    "whisper",
    "tts",
    "transcribe",
    "dall-e",
    "image",
    "moderation",
    "realtime",
    "rerank",
    "video",
];

/// The models of one provider.
pub struct Offer {
    pub provider: String,
    pub ids: Vec<String>,
    /// Why the server gave no list. The ids are then those that myco and the config know of.
    pub problem: Option<String>,
}

pub struct Listed {
    pub name: String,
    pub window: Option<u64>,
}

#[derive(Deserialize)]
struct List {
    data: Vec<ListRow>,
}

/// Each server has its own name for the window.
#[derive(Deserialize)]
struct ListRow {
    id: String,
    /// OpenRouter, Moonshot
    context_length: Option<u64>,
    /// vLLM
    max_model_len: Option<u64>,
    /// Groq
    context_window: Option<u64>,
    /// Mistral
    max_context_length: Option<u64>,
    /// Anthropic
    max_input_tokens: Option<u64>,
}

#[derive(Deserialize)]
struct Loaded {
    models: Vec<LoadedRow>,
}

#[derive(Deserialize)]
struct LoadedRow {
    name: String,
    context_length: Option<u64>,
}

pub fn list(link: &Link, cancel: &Cancel) -> Result<Vec<Listed>> {
    let url = match link.endpoint.protocol {
        Protocol::Anthropic => {
            // Its pages are short unless a limit is given.
            let url = link.endpoint.url_of("/v1/models");
            format!("{url}{}limit=1000", if url.contains('?') { '&' } else { '?' })
        }
        Protocol::Responses | Protocol::Chat => link.endpoint.url_of("/models"),
    };
    let list: List = link.look_up(&url, cancel)?;
    let mut listed = Vec::new();
    for row in list.data {
        // Gemini lists `models/NAME`, and takes `NAME`.
        let name = text::one_line(&text::plain(row.id.strip_prefix("models/").unwrap_or(&row.id)), 200);
        if NOT_FOR_CONVERSATION.iter().any(|word| name.contains(word)) {
            continue;
        }
        let windows = [
            row.context_length,
            row.max_model_len,
            row.context_window,
            row.max_context_length,
            row.max_input_tokens,
        ];
        listed.push(Listed { name, window: windows.into_iter().flatten().find(|tokens| *tokens > 0) });
    }
    Ok(listed)
}

/// The window that the server's list gives for `name`.
pub fn listed_window(link: &Link, name: &str, cancel: &Cancel) -> Option<u64> {
    list(link, cancel).ok()?.into_iter().find(|model| model.name == name)?.window
}

/// The window with which the server has loaded `name`.
pub fn loaded_window(link: &Link, server: &SilentWindow, name: &str, cancel: &Cancel) -> Option<u64> {
    let loaded: Loaded = link.look_up(&link.endpoint.url_from_root(server.path), cancel).ok()?;
    let is_it = |row: &LoadedRow| row.name == name || row.name.strip_suffix(":latest") == Some(name);
    loaded.models.into_iter().find(is_it)?.context_length.filter(|tokens| *tokens > 0)
}
