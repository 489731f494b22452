//! The blocks of an editor's prompt, as one message: typed text, mentions, selections and images.

use anyhow::{Context, Result};
use base64::Engine;
use percent_encoding::percent_decode_str;

use super::wire::{PromptBlock, Resource};
use crate::base::{Site, text};
use crate::model::message::{Note, NoteKind, UserMessage};
use crate::tool::{Image, MAX_RESULT_BYTES};

pub fn read(blocks: Vec<PromptBlock>, site: &Site) -> Result<UserMessage> {
    let mut message = UserMessage::default();
    for block in blocks {
        match block {
            PromptBlock::Text { text } => message.text += &text,
            PromptBlock::Image { data } => {
                message.images.push(image(&data).context("cannot attach the image")?)
            }
            PromptBlock::ResourceLink { uri } => match path_of(&uri, site) {
                // As a mention, the file is attached in the usual way, through the gate.
                Some(path) => add_word(&mut message.text, &format!("@{}", path.replace(' ', "\\ "))),
                None => add_word(&mut message.text, &uri),
            },
            PromptBlock::Resource { resource } => attach(&mut message, resource, site)?,
        }
    }
    if message.text.trim().is_empty() && !message.images.is_empty() {
        message.text = "(an image)".into();
    }
    Ok(message)
}

/// The editor's own text of a file or a selection, which may not have been saved.
fn attach(message: &mut UserMessage, resource: Resource, site: &Site) -> Result<()> {
    let name = match resource.uri.split_once('#') {
        Some((file, lines)) => path_of(file, site).map(|path| format!("{path}#{lines}")),
        None => path_of(&resource.uri, site),
    };
    let name = name.unwrap_or(resource.uri);
    add_word(&mut message.text, &format!("`{name}`"));
    let mut note = match (resource.text, resource.blob) {
        (Some(content), _) => {
            format!(
                "The user attached {name} from their editor:\n{}",
                text::fenced("", &text::clip(&content, MAX_RESULT_BYTES))
            )
        }
        (None, blob) => {
            message
                .images
                .push(image(&blob.unwrap_or_default()).with_context(|| format!("cannot attach {name}"))?);
            format!("The user attached the image {name}.")
        }
    };
    site.secrets.mask(&mut note);
    message.notes.push(Note::new(NoteKind::Attachment, note));
    Ok(())
}

fn image(base64: &str) -> Result<Image> {
    let bytes =
        base64::engine::general_purpose::STANDARD.decode(base64.trim()).context("it is not base64")?;
    Image::recognise(&bytes)?.context("it is neither text nor a PNG, JPEG, GIF or WebP image")
}

/// The short form of the path of a `file:` address.
fn path_of(uri: &str, site: &Site) -> Option<String> {
    let encoded = uri.strip_prefix("file://")?.split(['#', '?']).next()?;
    Some(site.show(percent_decode_str(encoded).decode_utf8_lossy().as_ref().as_ref()))
}

/// Editors put a mention between two blocks of text, with or without spaces around it.
fn add_word(text: &mut String, word: &str) {
    if !text.is_empty() && !text.ends_with(char::is_whitespace) {
        text.push(' ');
    }
    *text += word;
    text.push(' ');
}
