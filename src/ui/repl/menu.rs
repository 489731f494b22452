//! The menu under the prompt: what the word at the cursor could become, be it a command, a file or a host.

use std::collections::HashSet;
use std::time::Duration;

use super::list::Selection;
use super::listing::{Listing, MAX_PATHS, State};
use crate::app::{App, word_gaps};
use crate::call::LOCAL;
use crate::host::tools::ListPaths;
use crate::ui::render::style::{CODE, DIM, WARNING};
use crate::ui::render::{Line, Page};
use crate::ui::terminal::Key;

/// Most trees are listed within this, so their menu opens whole.
const FIRST_LOOK: Duration = Duration::from_millis(150);

/// The choices for one word. It is kept while the word is typed, and with it the listings of files.
#[derive(Default)]
pub struct Menu {
    /// As far as it is typed.
    word: String,
    /// The best first.
    choices: Vec<Choice>,
    selection: Selection,
    /// Whether the user has moved the selection, which must then stay on its choice as others are found.
    was_moved: bool,
    /// The host whose files are listed.
    host: String,
    tree: Option<Listing>,
    /// The folder that the word names so far, as it was typed, and its entries.
    folder: Option<(String, Listing)>,
    /// What the listings were when `choices` was made from them.
    state: Option<State>,
}

pub struct Choice {
    /// What replaces the word.
    pub text: String,
    pub kind: Kind,
    about: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Command,
    File,
    Folder,
    /// `@host:`, which a path must follow.
    Host,
}

/// How well a name fits what was typed, the best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Exact,
    PathStart,
    NameStart,
    InName,
    InPath,
}

impl Menu {
    /// Whether the end of `before`, the text up to the cursor, is a word that has a menu.
    pub fn is_wanted(before: &str) -> bool {
        let word = last_word(before);
        word.starts_with('@') || (word.starts_with('/') && word == before)
    }

    pub fn word(&self) -> &str {
        &self.word
    }

    pub fn selected(&self) -> Option<&Choice> {
        self.choices.get(self.selection.index)
    }

    /// Whether files are still being found.
    pub fn is_growing(&self) -> bool {
        self.state == Some(State::Growing)
    }

    /// Brings the choices into line with `before`, and with the files found since the last time.
    pub fn update(&mut self, before: &str, app: &App) {
        let word = last_word(before);
        if word == self.word && !self.is_growing() {
            return;
        }
        let kept =
            self.selected().filter(|_| self.was_moved && word == self.word).map(|choice| choice.text.clone());
        self.word = word.into();
        self.state = None;
        self.choices = match word.strip_prefix('@') {
            Some(path) => self.mentions(&path.replace("\\ ", " "), app),
            None => commands(&word[1..], app),
        };
        let kept_at = self.choices.iter().position(|choice| Some(&choice.text) == kept.as_ref());
        self.was_moved = kept_at.is_some();
        self.selection = Selection { index: kept_at.unwrap_or(0) };
    }

    /// Returns false if `key` does not move the selection.
    pub fn move_selection(&mut self, key: &Key) -> bool {
        let has_moved = !self.choices.is_empty() && self.selection.press(key, self.choices.len());
        self.was_moved |= has_moved;
        has_moved
    }

    pub fn show(&self, page: Page) -> Vec<Line> {
        let window = self.selection.window(self.choices.len());
        let shown = &self.choices[window.clone()];
        let widest = shown.iter().map(|choice| choice.text.chars().count()).max().unwrap_or(0);
        let mut rows = Vec::new();
        for (index, choice) in window.zip(shown) {
            let style = if index == self.selection.index { CODE.bold() } else { CODE };
            let text = keep_end(&choice.text, page.inset(3).width);
            let mut row = self.selection.marker(index).with(style, &text);
            if !choice.about.is_empty() {
                row.push(
                    DIM,
                    &format!("{}  {}", " ".repeat(widest.saturating_sub(text.chars().count())), choice.about),
                );
            }
            rows.push(row);
        }
        if shown.len() < self.choices.len() {
            rows.push(Line::new(DIM, &format!("  {}", self.selection.place(self.choices.len()))));
        }
        match self.state {
            Some(State::Growing) => rows.push(Line::new(DIM, "  Still listing files…")),
            Some(State::Partial) => {
                let remark =
                    format!("There may be more: only {MAX_PATHS} files were searched. Type a folder first.");
                rows.extend(Line::spaces(2).paragraph(WARNING, &remark, page.width));
            }
            Some(State::Whole) | None => {}
        }
        let listings = self.folder.iter().map(|(_, listing)| listing).chain(&self.tree);
        if let Some(problem) = listings.filter_map(|listing| listing.found().problem.clone()).next() {
            rows.extend(Line::spaces(2).paragraph(WARNING, &problem, page.width));
        }
        rows
    }

    /// The entries of the folder that `typed` names, the files anywhere in the tree that hold it, and hosts.
    fn mentions(&mut self, mention: &str, app: &App) -> Vec<Choice> {
        let site = &app.config().site;
        let default_host = app.default_host();
        let (host, typed) = app.split_host(mention).unwrap_or((&default_host, mention));
        if self.host != host {
            *self = Self { word: std::mem::take(&mut self.word), host: host.into(), ..Self::default() };
        }
        let list_remote = |folder: &str, is_deep| {
            Listing::of_remote(app.remote_lister(host, ListPaths { folder: folder.into(), is_deep }))
        };
        let folder_name = &typed[..typed.rfind('/').map_or(0, |slash| slash + 1)];
        if self.folder.as_ref().is_none_or(|(listed, _)| listed != folder_name) {
            let listing = if host == LOCAL {
                Listing::of_folder(site.resolve(folder_name))
            } else {
                list_remote(folder_name, false)
            };
            listing.wait(FIRST_LOOK);
            self.folder = Some((folder_name.into(), listing));
        }
        let is_outside = typed.starts_with(['/', '~']) || typed.starts_with("../") || typed.starts_with("./");
        let searches_tree = !typed.is_empty() && !is_outside;
        if searches_tree && self.tree.is_none() {
            let listing =
                if host == LOCAL { Listing::of_tree(site.cwd.clone()) } else { list_remote("", true) };
            self.tree.insert(listing).wait(FIRST_LOOK);
        }

        let wanted = typed.to_lowercase();
        let mut fitting: Vec<(Fit, String)> = Vec::new();
        let is_folder = || match &self.folder {
            Some((_, listing)) if host != LOCAL => !listing.found().paths.is_empty(),
            _ => site.resolve(typed).is_dir(),
        };
        if folder_name == typed && !typed.is_empty() && is_folder() {
            fitting.push((Fit::Exact, typed.into()));
        }
        let folder = self.folder.iter().map(|(_, listing)| (folder_name, listing));
        let tree = self.tree.iter().filter(|_| searches_tree).map(|listing| ("", listing));
        let mut state = State::Whole;
        for (prefix, listing) in folder.chain(tree) {
            let found = listing.found();
            if state != State::Growing && found.state != State::Whole {
                state = found.state;
            }
            for path in found.paths.iter().map(|path| format!("{prefix}{path}")) {
                if let Some(fit) = fit_of_path(&path, typed, &wanted) {
                    fitting.push((fit, path));
                }
            }
        }
        self.state = Some(state);
        fitting.sort_by_cached_key(|(fit, path)| (*fit, is_hidden(path), depth(path), path.clone()));

        let mut seen = HashSet::new();
        let paths = fitting.into_iter().map(|(_, path)| path).filter(|path| seen.insert(path.clone()));
        let named_host = &mention[..mention.len() - typed.len()];
        let mut choices: Vec<Choice> =
            paths.map(|path| path_choice(&format!("{named_host}{path}"))).collect();
        for host in app.host_names() {
            if host != default_host && host.starts_with(mention) {
                choices.push(Choice { text: format!("@{host}:"), kind: Kind::Host, about: "host".into() });
            }
        }
        choices
    }
}

/// What Tab adds to a plain word: as much as the hosts that begin with it agree on.
pub fn rest_of_host(before: &str, app: &App) -> String {
    let word = last_word(before);
    let hosts = app.host_names().into_iter().map(|host| host + " ");
    let rests: Vec<String> = hosts.filter_map(|host| host.strip_prefix(word).map(String::from)).collect();
    let mut shared = rests.first().cloned().unwrap_or_default();
    while !rests.iter().all(|rest| rest.starts_with(&shared)) {
        shared.pop();
    }
    shared
}

pub fn last_word(text: &str) -> &str {
    let gap = word_gaps(text).next_back();
    &text[gap.map_or(0, |(at, space)| at + space.len())..]
}

fn commands(typed: &str, app: &App) -> Vec<Choice> {
    let wanted = typed.to_lowercase();
    let mut fitting = Vec::new();
    for (name, about) in app.commands() {
        let fit = match name.to_lowercase() {
            lower if lower == wanted => Fit::Exact,
            lower if lower.starts_with(&wanted) => Fit::NameStart,
            lower if lower.contains(&wanted) => Fit::InName,
            _ => continue,
        };
        fitting.push((fit, Choice { text: format!("/{name}"), kind: Kind::Command, about }));
    }
    fitting.sort_by_key(|(fit, _)| *fit);
    fitting.into_iter().map(|(_, choice)| choice).collect()
}

/// `wanted` is `typed` in lower case.
fn fit_of_path(path: &str, typed: &str, wanted: &str) -> Option<Fit> {
    let lower = path.to_lowercase();
    if !lower.contains(wanted) {
        return None;
    }
    let name = lower.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    Some(if path == typed {
        Fit::Exact
    } else if lower.starts_with(wanted) && depth(path) == typed.matches('/').count() {
        Fit::PathStart
    } else if name.starts_with(wanted) {
        Fit::NameStart
    } else if name.contains(wanted) {
        Fit::InName
    } else {
        Fit::InPath
    })
}

fn path_choice(path: &str) -> Choice {
    let kind = if path.ends_with('/') { Kind::Folder } else { Kind::File };
    Choice { text: format!("@{}", path.replace(' ', "\\ ")), kind, about: String::new() }
}

/// How many folders lie above it.
fn depth(path: &str) -> usize {
    path.trim_end_matches('/').matches('/').count()
}

fn is_hidden(path: &str) -> bool {
    path.split('/').any(|part| part.starts_with('.') && part != "." && part != "..")
}

/// A path that is too long loses its start, since the name at its end tells it from the others.
fn keep_end(path: &str, width: usize) -> String {
    let surplus = path.chars().count().saturating_sub(width);
    if surplus == 0 {
        return path.into();
    }
    std::iter::once('…').chain(path.chars().skip(surplus + 1)).collect()
}
