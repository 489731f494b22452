//! The keys that were read but not yet handled. A paste that the terminal did not mark is told from
//! typing here, by how much of it arrived at once.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::ui::terminal::Key;

/// So many characters at once are a paste even without a line break.
const LONGEST_TYPED_RUN: usize = 1000;

#[derive(Default)]
pub struct Keyboard {
    keys: VecDeque<Key>,
    last_key: Option<Instant>,
}

impl Keyboard {
    pub fn add(&mut self, keys: Vec<Key>) {
        self.keys.extend(keys);
    }

    pub fn has_keys(&self) -> bool {
        !self.keys.is_empty()
    }

    pub fn time_since_last_key(&self) -> Duration {
        self.last_key.map_or(Duration::MAX, |at| at.elapsed())
    }

    /// `ends_command` says whether a line would finish a known slash command. Such a line is
    /// sent by itself even if more follows it, since it may have been typed ahead.
    pub fn next_key(&mut self, ends_command: impl Fn(&str) -> bool) -> Option<Key> {
        self.keys.front()?;
        self.last_key = Some(Instant::now());
        let mut run: String = self.keys.iter().map_while(as_character).collect();
        let mut run_length = run.chars().count();
        // An Enter at the very end is the user's own, and sends the paste.
        if run_length > 0 && self.keys[run_length - 1] == Key::Enter {
            run.pop();
            run_length -= 1;
        }
        let is_paste = match run.split_once('\n') {
            Some((first_line, _)) => run_length > 1 && !ends_command(first_line),
            None => run_length > LONGEST_TYPED_RUN,
        };
        if is_paste {
            self.keys.drain(..run_length);
            return Some(Key::Paste(run));
        }
        let key = self.keys.pop_front()?;
        // Nobody types on in the instant of a Tab, so this one was pasted.
        let is_pasted_tab = key == Key::Tab && matches!(self.keys.front(), Some(Key::Char(_)));
        Some(if is_pasted_tab { Key::Char('\t') } else { key })
    }
}

fn as_character(key: &Key) -> Option<char> {
    match key {
        Key::Char(character) => Some(*character),
        Key::Enter | Key::Newline => Some('\n'),
        Key::Tab => Some('\t'),
        _ => None,
    }
}
