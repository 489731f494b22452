//! Edits `disabled_mcps` in the user's config and leaves the rest as it was: comments, order, line
//! endings, and a link into their dotfiles.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use toml_edit::{Array, DocumentMut, RawString, Value};

use crate::base::files;

const KEY: &str = "disabled_mcps";
const MAX_FILE_BYTES: u64 = 1 << 20;

pub struct Switches {
    path: PathBuf,
    document: DocumentMut,
    is_changed: bool,
}

impl Switches {
    pub fn read(path: &Path) -> Result<Self> {
        let text = files::read_text(path, MAX_FILE_BYTES)?.unwrap_or_default();
        let document =
            text.parse().with_context(|| format!("{} was left alone; mend it first", path.display()))?;
        Ok(Self { path: fs::canonicalize(path).unwrap_or_else(|_| path.into()), document, is_changed: false })
    }

    pub fn disable(&mut self, name: &str) -> Result<()> {
        let list = self.list()?;
        if !list.iter().any(|item| is_named(item, name)) {
            list.push(name);
            self.is_changed = true;
        }
        Ok(())
    }

    /// Whether it was this file that disabled it.
    pub fn enable(&mut self, name: &str) -> Result<bool> {
        if !self.document.contains_key(KEY) {
            return Ok(false);
        }
        let list = self.list()?;
        let found: Vec<_> =
            (0..).zip(list.iter()).filter(|(_, item)| is_named(item, name)).map(|(index, _)| index).collect();
        found.iter().rev().for_each(|index| remove_keeping_comments(list, *index));
        self.is_changed |= !found.is_empty();
        Ok(!found.is_empty())
    }

    /// Whether there was anything to save.
    pub fn save(self) -> Result<bool> {
        if !self.is_changed {
            return Ok(false);
        }
        let (old, mut text) = (fs::read(&self.path).unwrap_or_default(), self.document.to_string());
        if old.windows(2).any(|pair| pair == b"\r\n") {
            text = text.replace('\n', "\r\n");
        }
        if old.starts_with("\u{feff}".as_bytes()) {
            text.insert(0, '\u{feff}');
        }
        files::write_private(&self.path, text.as_bytes()).map(|()| true)
    }

    fn list(&mut self) -> Result<&mut Array> {
        let item = self.document.entry(KEY).or_insert_with(|| toml_edit::value(Array::new()));
        item.as_array_mut().with_context(|| {
            format!("`{KEY}` in {} is not a list; write it as [\"NAME\"]", self.path.display())
        })
    }
}

fn is_named(item: &Value, name: &str) -> bool {
    item.as_str().is_some_and(|item| item.trim().eq_ignore_ascii_case(name))
}

/// The comments around an item are stored with it, though the one before it is mostly its neighbour's.
fn remove_keeping_comments(list: &mut Array, index: usize) {
    let text = |raw: Option<&RawString>| raw.and_then(RawString::as_str).unwrap_or_default().to_owned();
    let removed = list.remove(index);
    let before = text(removed.decor().prefix());
    let left = before.clone() + &text(removed.decor().suffix());
    let joined = |after: String| match (left.contains('#'), after.contains('#')) {
        (true, true) => format!("{left}{}", after.trim_start()),
        (true, false) => format!("{}\n{}", left.trim_end(), after.rsplit('\n').next().unwrap_or_default()),
        (false, true) => format!("{before}{}", after.trim_start()),
        (false, false) if index == 0 => before.clone(),
        (false, false) => after,
    };
    match list.get_mut(index) {
        Some(next) => {
            let prefix = joined(text(next.decor().prefix()));
            next.decor_mut().set_prefix(prefix);
        }
        None => list.set_trailing(joined(text(Some(list.trailing())))),
    }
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
                let document = format!("{KEY} = {list}\n").parse().unwrap();
                let mut switches = Switches { path: PathBuf::new(), document, is_changed: false };
                assert!(switches.enable(name).unwrap());
                let text = switches.document.to_string();
                let left = text.parse::<DocumentMut>().expect(&text)[KEY].as_array().unwrap().len();
                assert_eq!((left, text.matches('#').count()), (2, list.matches('#').count()), "{text}");
                assert!(!text.contains(&format!("\"{name}\"")), "{text}");
            }
        }
    }
}
