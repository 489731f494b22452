//! Edits the MCP servers in the user's config, and leaves the rest as it was: comments, order, line endings,
//! and a link into their dotfiles.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use toml_edit::{Array, DocumentMut, Item, RawString, Table, Value};

use crate::base::files;

const DISABLED_KEY: &str = "disabled_mcps";
const SERVERS_KEY: &str = "mcp";
const MAX_FILE_BYTES: u64 = 1 << 20;
const BOM: &str = "\u{feff}";

pub struct ConfigFile {
    path: PathBuf,
    document: DocumentMut,
    is_changed: bool,
}

impl ConfigFile {
    pub fn read(path: &Path) -> Result<Self> {
        let text = files::read_text(path, MAX_FILE_BYTES)?.unwrap_or_default();
        let document =
            text.parse().with_context(|| format!("{} was left alone; mend it first", path.display()))?;
        Ok(Self { path: fs::canonicalize(path).unwrap_or_else(|_| path.into()), document, is_changed: false })
    }

    pub fn has_server(&self, name: &str) -> bool {
        self.document.get(SERVERS_KEY).and_then(|servers| servers.get(name)).is_some()
    }

    pub fn add_server(&mut self, name: &str, settings: Table) -> Result<()> {
        let servers = self.document.entry(SERVERS_KEY).or_insert_with(|| {
            // An implicit table has no `[mcp]` line of its own.
            let mut servers = Table::new();
            servers.set_implicit(true);
            servers.into()
        });
        let server = if servers.is_inline_table() {
            settings.into_inline_table().into()
        } else {
            Item::Table(settings)
        };
        let servers = servers.as_table_like_mut();
        servers
            .with_context(|| format!("`{SERVERS_KEY}` in {} is not a table", self.path.display()))?
            .insert(name, server);
        self.is_changed = true;
        Ok(())
    }

    /// Returns whether this file had it.
    pub fn remove_server(&mut self, name: &str) -> bool {
        let servers = self.document.get_mut(SERVERS_KEY).and_then(Item::as_table_like_mut);
        let was_there = servers.and_then(|servers| servers.remove(name)).is_some();
        self.is_changed |= was_there;
        was_there
    }

    pub fn disable(&mut self, name: &str) -> Result<()> {
        let list = self.disabled_list()?;
        if !list.iter().any(|item| is_named(item, name)) {
            list.push(name);
            self.is_changed = true;
        }
        Ok(())
    }

    /// Returns whether it was this file that disabled it.
    pub fn enable(&mut self, name: &str) -> Result<bool> {
        if !self.document.contains_key(DISABLED_KEY) {
            return Ok(false);
        }
        let list = self.disabled_list()?;
        let length_before = list.len();
        for index in (0..length_before).rev() {
            if list.get(index).is_some_and(|item| is_named(item, name)) {
                remove_keeping_comments(list, index);
            }
        }
        let was_listed = list.len() < length_before;
        self.is_changed |= was_listed;
        Ok(was_listed)
    }

    /// Returns whether there was anything to save.
    pub fn save(self) -> Result<bool> {
        if !self.is_changed {
            return Ok(false);
        }
        let old = fs::read(&self.path).unwrap_or_default();
        let mut text = self.document.to_string();
        if old.windows(2).any(|pair| pair == b"\r\n") {
            text = text.replace('\n', "\r\n");
        }
        if old.starts_with(BOM.as_bytes()) {
            text.insert_str(0, BOM);
        }
        files::write_private(&self.path, text.as_bytes())?;
        Ok(true)
    }

    fn disabled_list(&mut self) -> Result<&mut Array> {
        let item = self.document.entry(DISABLED_KEY).or_insert_with(|| toml_edit::value(Array::new()));
        item.as_array_mut().with_context(|| {
            format!("`{DISABLED_KEY}` in {} is not a list; write it as [\"NAME\"]", self.path.display())
        })
    }
}

fn is_named(item: &Value, name: &str) -> bool {
    item.as_str().is_some_and(|item| item.trim().eq_ignore_ascii_case(name))
}

/// The white space and comments around an item are stored with it, although a comment before it mostly
/// belongs to its neighbour. So they are handed on to whatever follows the item.
fn remove_keeping_comments(list: &mut Array, index: usize) {
    let removed = list.remove(index);
    let before = text_of(removed.decor().prefix());
    let around = format!("{before}{}", text_of(removed.decor().suffix()));
    let join_with = |following: String| match (around.contains('#'), following.contains('#')) {
        (true, true) => format!("{around}{}", following.trim_start()),
        (true, false) => {
            let indentation = following.rsplit('\n').next().unwrap_or_default();
            format!("{}\n{indentation}", around.trim_end())
        }
        (false, true) => format!("{before}{}", following.trim_start()),
        (false, false) if index == 0 => before.clone(),
        (false, false) => following,
    };
    match list.get_mut(index) {
        Some(next) => {
            let prefix = join_with(text_of(next.decor().prefix()));
            next.decor_mut().set_prefix(prefix);
        }
        None => list.set_trailing(join_with(text_of(Some(list.trailing())))),
    }
}

fn text_of(raw: Option<&RawString>) -> String {
    raw.and_then(RawString::as_str).unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removing_any_item_keeps_every_comment_and_every_other_item() {
        for list in [
            r#"["a", "b", "c"]"#,
            "[\n  \"a\", # 1\n  # 2\n  \"b\", # 3\n  \"c\", # 4\n]",
            "[ # 1\n  \"a\" # 2\n  , \"b\",\n  \"c\" # 3\n]",
        ] {
            for name in ["a", "b", "c"] {
                let document = format!("{DISABLED_KEY} = {list}\n").parse().unwrap();
                let mut file = ConfigFile { path: PathBuf::new(), document, is_changed: false };
                assert!(file.enable(name).unwrap());
                let text = file.document.to_string();
                let left = text.parse::<DocumentMut>().expect(&text)[DISABLED_KEY].as_array().unwrap().len();
                assert_eq!((left, text.matches('#').count()), (2, list.matches('#').count()), "{text}");
                assert!(!text.contains(&format!("\"{name}\"")), "{text}");
            }
        }
    }
}
