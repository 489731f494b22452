//! Turns keys into a draft, finished messages and requests to the terminal's owner.

use std::collections::VecDeque;
use std::io::Write;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::complete::Completer;
use super::draft::{Draft, is_command};
use crate::base::{files, text};
use crate::config::Environment;
use crate::ui::terminal::Key;

const MAX_EDITED_BYTES: u64 = 10 << 20;

#[derive(Default)]
pub struct Keyboard {
    pub draft: Draft,
    /// Read but not yet handled.
    keys: VecDeque<Key>,
    last_key: Option<Instant>,
}

pub enum Request {
    Send(String),
    /// Ctrl-C.
    Interrupt,
    Escape,
    Leave,
    Suspend,
    OpenEditor,
}

impl Keyboard {
    pub fn add(&mut self, keys: Vec<Key>) {
        self.keys.extend(keys);
    }

    pub fn has_keys(&self) -> bool {
        !self.keys.is_empty()
    }

    /// The time since the last key.
    pub fn quiet(&self) -> Duration {
        self.last_key.map_or(Duration::MAX, |at| at.elapsed())
    }

    /// The next key, and the quiet before it.
    pub fn next_key(&mut self) -> Option<(Key, Duration)> {
        let next = (self.keys.pop_front()?, self.quiet());
        self.last_key = Some(Instant::now());
        Some(next)
    }

    pub fn press(&mut self, key: Key, completer: Option<&Completer>) -> Option<Request> {
        match (key, completer) {
            (Key::Enter, _) => return self.enter(completer),
            (Key::Ctrl('c'), _) => return Some(Request::Interrupt),
            (Key::Escape, _) => return Some(Request::Escape),
            (Key::Ctrl('d'), _) if self.draft.text.is_empty() => return Some(Request::Leave),
            (Key::Ctrl('z'), _) => return Some(Request::Suspend),
            (Key::Ctrl('g'), _) => return Some(Request::OpenEditor),
            (Key::Char('\t'), Some(completer)) if self.keys.is_empty() => {
                let certain = completer.choices(&self.draft.text[..self.draft.cursor]).certain().to_owned();
                self.draft.insert(&certain);
            }
            (key, _) => self.draft.edit(key),
        }
        None
    }

    /// The draft stays as it was if the editor fails.
    pub fn open_editor(&mut self, env: &Environment) -> Result<()> {
        let text = self.draft.take();
        let edited = edit_in_file(&text, env.get("VISUAL").or(env.get("EDITOR")).unwrap_or("vi"));
        match edited.as_deref().unwrap_or(&text) {
            command if is_command(command) => self.draft.insert(&text::plain(command)),
            message => self.draft.paste(message),
        }
        edited.map(drop)
    }

    fn enter(&mut self, completer: Option<&Completer>) -> Option<Request> {
        // Nobody types on in the instant of an Enter: this is a paste that the terminal did not mark.
        let is_text = |key: &&Key| matches!(key, Key::Char(_) | Key::Enter | Key::Newline);
        let pasted = self.keys.iter().take_while(is_text).count();
        let name = self.draft.text.strip_prefix('/').and_then(|rest| rest.split(' ').next());
        let is_known = name.is_some_and(|name| completer.is_none_or(|own| own.0.has_command(name)));
        let is_whole_command = is_known && !self.draft.text.contains('\n');
        if pasted > 0 && !is_whole_command {
            let last_enter = usize::from(self.keys[pasted - 1] == Key::Enter);
            let keys = self.keys.drain(..pasted - last_enter);
            let text: String =
                keys.map(|key| if let Key::Char(character) = key { character } else { '\n' }).collect();
            // Its first line has come as keys, and is as little a command as the rest.
            if is_command(&self.draft.text) && !self.draft.text.contains('\n') {
                let first = self.draft.take();
                self.draft.paste(&format!("{first}\n{text}"));
            } else {
                self.draft.insert("\n");
                self.draft.paste(&text);
            }
        } else if self.draft.text[..self.draft.cursor].ends_with('\\') {
            self.draft.edit(Key::Backspace);
            self.draft.edit(Key::Newline);
        } else {
            let text = self.draft.take();
            let text = text.trim_start_matches('\n').trim_end();
            return (!text.is_empty()).then(|| Request::Send(text.into()));
        }
        None
    }
}

/// `editor` is a shell command, as git takes it: `code --wait` works.
fn edit_in_file(text: &str, editor: &str) -> Result<String> {
    let mut file = tempfile::Builder::new().prefix("myco-").suffix(".md").tempfile()?;
    file.write_all(text.as_bytes()).context("cannot write the message to a temporary file")?;
    let status =
        Command::new("/bin/sh").args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(file.path()).status()?;
    ensure!(
        status.success(),
        "`{editor}` failed ({status}), so the message is unchanged. Set EDITOR to choose another"
    );
    Ok(files::read_text(file.path(), MAX_EDITED_BYTES)?.unwrap_or_default().trim_end().into())
}
