//! A whole conversation as Markdown.

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::Result;
use pulldown_cmark::{Event, Parser, TagEnd};

use super::{Entry, Meta, Session, Store};
use crate::base::files;
use crate::base::text::{fenced, literal, plain};
use crate::model::message::{Block, Message};

struct Export {
    paragraphs: Vec<String>,
    /// The heading of whoever spoke last.
    speaker: &'static str,
}

impl Session {
    /// Writes it to a new file. Like the session itself, only its owner can read that.
    pub fn export_to(&self, path: &Path) -> Result<()> {
        let mut export = Export::new(&self.meta());
        self.replay(|entry| export.add(entry))?;
        let mut file = OpenOptions::new().write(true).create_new(true).mode(files::PRIVATE).open(path)?;
        let written = file.write_all(export.finish().as_bytes());
        if written.is_err() {
            // Half an export would pass for the whole, and would be in the way of the next try.
            let _ = std::fs::remove_file(path);
        }
        Ok(written?)
    }
}

impl Store {
    pub fn export(&self, id: &str) -> Result<String> {
        let mut export = Export::new(&self.meta(id)?);
        self.read(id, |entry| export.add(entry))?;
        Ok(export.finish())
    }
}

impl Export {
    fn new(meta: &Meta) -> Self {
        let mut export = Self { paragraphs: Vec::new(), speaker: "" };
        export.push(&format!("# {}", literal(if meta.title.is_empty() { "Session" } else { &meta.title })));
        export.push(&format!(
            "Session `{}` with `{}` in `{}`, {}.",
            meta.id,
            meta.model,
            meta.cwd,
            meta.when()
        ));
        for link in &meta.links {
            export.push(&format!("- <{link}>"));
        }
        if !meta.scratchpad.is_empty() {
            export.push("## Scratchpad");
            export.push_markdown(&meta.scratchpad);
        }
        export
    }

    fn add(&mut self, entry: Entry) {
        match entry {
            Entry::Message { message } => self.add_message(message),
            Entry::Compaction { .. } => self.push("*Here the conversation was compacted.*"),
            Entry::Rewind => self.push("*Here the last message was taken back.*"),
            _ => {}
        }
    }

    fn add_message(&mut self, message: Message) {
        match message {
            Message::User(user) => {
                if !user.text.is_empty() {
                    self.turn_to("## User");
                    self.push_markdown(&user.text);
                }
                for note in &user.notes {
                    self.push_code("Added by myco:", "", &note.text);
                }
                for image in &user.images {
                    self.push(&format!("*An attached {}.*", image.media_type));
                }
            }
            Message::Assistant(reply) => {
                self.turn_to("## Assistant");
                for block in reply.blocks {
                    match block {
                        Block::Text { text, .. } => self.push_markdown(&text),
                        Block::Call(call) => {
                            self.push_code(
                                &format!("**{}**", call.name),
                                "json",
                                &format!("{:#}", call.input),
                            );
                        }
                        Block::Reasoning { .. } => {}
                    }
                }
            }
            Message::Tool(result) => {
                let label = if result.output.is_error { "Error:" } else { "Result:" };
                self.push_code(label, "", &result.output.text);
            }
        }
    }

    fn turn_to(&mut self, speaker: &'static str) {
        if self.speaker != speaker {
            self.speaker = speaker;
            self.push(speaker);
        }
    }

    /// Somebody's own Markdown. If it leaves a block open, it is quoted, or it would swallow the rest.
    fn push_markdown(&mut self, markdown: &str) {
        let markdown = plain(markdown);
        if leaves_a_block_open(&markdown) {
            self.push(&fenced("", &markdown));
        } else {
            self.push(&markdown);
        }
    }

    fn push_code(&mut self, label: &str, language: &str, code: &str) {
        // Escapes go first, since removing one could join two runs of backticks into a fence.
        self.push(&format!("{label}\n\n{}", fenced(language, &plain(code))));
    }

    /// Escape sequences are removed, because an export is often read in a terminal.
    fn push(&mut self, paragraph: &str) {
        if !paragraph.trim().is_empty() {
            self.paragraphs.push(plain(paragraph));
        }
    }

    fn finish(self) -> String {
        self.paragraphs.join("\n\n") + "\n"
    }
}

/// Whether a paragraph after `markdown` would be taken into a code fence or an HTML comment.
fn leaves_a_block_open(markdown: &str) -> bool {
    let followed = format!("{markdown}\n\nnext");
    Parser::new(&followed).last() != Some(Event::End(TagEnd::Paragraph))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fuzz;

    #[test]
    fn no_message_swallows_the_next_heading_or_brings_an_escape() {
        let pieces = [
            "```", "~~~", "`", "<!--", "<pre>", "<?", "- ", "> ", "    ", "\n\n", "[u]:", "\x1b[0m", "\x1b]",
        ];
        fuzz::check(&pieces, |text| {
            let mut export = Export { paragraphs: Vec::new(), speaker: "" };
            export.push_markdown(text);
            export.push_code("Result:", "", text);
            export.turn_to("## User");
            let markdown = export.finish();
            assert!(matches!(Parser::new(&markdown).last(), Some(Event::End(TagEnd::Heading(_)))));
            assert!(!markdown.contains('\x1b'));
        });
    }
}
