//! A whole conversation as Markdown.

use anyhow::Result;

use super::{Entry, Session};
use crate::base::text::{fenced, literal};
use crate::model::message::{Block, Message};

/// `read` visits the session's entries: see [`Session::replay`] and [`super::Store::read`].
pub fn export(meta: &super::Meta, read: impl FnOnce(&mut dyn FnMut(Entry)) -> Result<()>) -> Result<String> {
    let mut parts = vec![
        format!("# {}", literal(if meta.title.is_empty() { "Session" } else { &meta.title })),
        format!("Session `{}` with `{}` in `{}`, {}.", meta.id, meta.model, meta.cwd, meta.when()),
    ];
    parts.extend(meta.links.iter().map(|link| format!("- <{link}>")));
    if !meta.scratchpad.is_empty() {
        parts.push(format!("## Scratchpad\n\n{}", meta.scratchpad));
    }
    let mut speaker = "";
    read(&mut |entry| match entry {
        Entry::Message { message } => {
            let heading = match &message {
                Message::User(user) if !user.text.is_empty() => "## User",
                Message::Assistant(_) => "## Assistant",
                _ => speaker,
            };
            if std::mem::replace(&mut speaker, heading) != heading {
                parts.push(heading.into());
            }
            parts.extend(paragraphs(message));
        }
        Entry::Compaction { .. } => parts.push("*Here the conversation was compacted.*".into()),
        Entry::Rewind => parts.push("*Here the last message was taken back.*".into()),
        _ => {}
    })?;
    parts.retain(|part| !part.trim().is_empty());
    Ok(parts.join("\n\n") + "\n")
}

impl Session {
    pub fn export(&self) -> Result<String> {
        export(&self.meta(), |visit| self.replay(visit).map(drop))
    }
}

fn paragraphs(message: Message) -> Vec<String> {
    match message {
        Message::User(user) => {
            let notes = user.notes.iter().map(|note| format!("Added by myco:\n\n{}", fenced("", &note.text)));
            let images = user.images.iter().map(|image| format!("*An attached {}.*", image.media_type));
            [user.text.clone()].into_iter().chain(notes).chain(images).collect()
        }
        Message::Assistant(reply) => {
            let paragraph = |block| match block {
                Block::Text { text, .. } => text,
                Block::Call(call) => {
                    format!("**{}**\n\n{}", call.name, fenced("json", &format!("{:#}", call.input)))
                }
                Block::Reasoning { .. } => String::new(),
            };
            reply.blocks.into_iter().map(paragraph).collect()
        }
        Message::Tool(result) => {
            let label = if result.output.is_error { "Error" } else { "Result" };
            vec![format!("{label}:\n\n{}", fenced("", &result.output.text))]
        }
    }
}
