//! What the word at the cursor could become: a command, a host or a path.

use std::fs;
use std::sync::Arc;

use crate::app::{App, word_gaps};
use crate::ui::render::Line;
use crate::ui::render::style::{CODE, DIM};

const MENU_ROWS: usize = 8;
/// How much of a directory is looked through.
const MAX_ENTRIES: usize = 10_000;

#[derive(Clone)]
pub struct Completer(pub Arc<App>);

pub struct Choices<'a> {
    /// As far as it is typed.
    pub word: &'a str,
    /// Each in full, with a few words on it.
    pub all: Vec<(String, String)>,
}

impl Completer {
    /// `before` is the text up to the cursor.
    pub fn choices<'a>(&self, before: &'a str) -> Choices<'a> {
        let word = last_word(before);
        let hosts = || self.0.host_names().into_iter();
        let mut all: Vec<(String, String)> = match word.strip_prefix('@') {
            Some(path) => {
                let remotes =
                    hosts().filter(|host| host != "local").map(|host| (format!("@{host}:"), "host".into()));
                self.paths(&path.replace("\\ ", " "))
                    .into_iter()
                    .map(|path| (format!("@{path}"), String::new()))
                    .chain(remotes)
                    .collect()
            }
            None if word.starts_with('/') && word == before => {
                self.0.commands().into_iter().map(|(name, about)| (format!("/{name} "), about)).collect()
            }
            None if word.is_empty() => Vec::new(),
            None => hosts().map(|host| (format!("{host} "), "host".into())).collect(),
        };
        all.retain(|(choice, _)| choice.starts_with(word) && choice != word);
        Choices { word, all }
    }

    /// The choices to list under the prompt unasked. Plain words wait for a Tab.
    pub fn menu(&self, before: &str) -> Vec<Line> {
        let word = last_word(before);
        let all = if word.starts_with(['/', '@']) { self.choices(before).all } else { Vec::new() };
        let shown = &all[..all.len().min(MENU_ROWS)];
        let widest = shown.iter().map(|(choice, _)| choice.chars().count()).max().unwrap_or(0);
        let rows = shown
            .iter()
            .map(|(choice, about)| Line::new(CODE, &format!("  {choice:widest$} ")).with(DIM, about));
        let more = (all.len() > shown.len())
            .then(|| Line::new(DIM, &format!("  and {} more", all.len() - shown.len())));
        rows.chain(more).collect()
    }

    fn paths(&self, typed: &str) -> Vec<String> {
        let (dir, start) = typed.split_at(typed.rfind('/').map_or(0, |slash| slash + 1));
        let entries = fs::read_dir(self.0.config().site.resolve(dir)).into_iter().flatten().flatten();
        let path = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let is_hidden = name.starts_with('.') && start.is_empty();
            let fits = name.starts_with(start) && !is_hidden && !name.contains(char::is_control);
            let end = || if entry.path().is_dir() { "/" } else { " " };
            fits.then(|| format!("{dir}{name}").replace(' ', "\\ ") + end())
        };
        let mut paths: Vec<_> = entries.take(MAX_ENTRIES).filter_map(path).collect();
        paths.sort();
        paths
    }
}

impl Choices<'_> {
    /// What Tab adds: as much as all choices agree on, or a tab where there is no word.
    pub fn certain(&self) -> &str {
        let Some((first, _)) = self.all.first() else { return if self.word.is_empty() { "\t" } else { "" } };
        let mut shared = first.as_str();
        while !self.all.iter().all(|(choice, _)| choice.starts_with(shared)) {
            shared = &shared[..shared.floor_char_boundary(shared.len() - 1)];
        }
        &shared[self.word.len()..]
    }
}

fn last_word(text: &str) -> &str {
    let gap = word_gaps(text).next_back();
    &text[gap.map_or(0, |(at, space)| at + space.len())..]
}
