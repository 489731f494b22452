//! Claude Code's rule files: the Markdown below a `rules` folder, and the `paths` that limit one.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::places::is_markdown;
use crate::base::front_matter::Fields;
use crate::base::text;

const MAX_FILES: usize = 100;
const MAX_ENTRIES: usize = 2000;

/// The files that a rule is about.
pub struct PathFilter {
    base: PathBuf,
    patterns: Vec<String>,
    globs: GlobSet,
}

/// The rule files below `folder`, in order. Links are followed, since teams share rules that way.
pub fn below(folder: &Path, warnings: &mut Vec<String>) -> Vec<PathBuf> {
    let mut files = Vec::new();
    if !folder.is_dir() {
        return files;
    }
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false).hidden(true).follow_links(true).sort_by_file_name(Ord::cmp);
    for (count, entry) in walk.build().enumerate() {
        if files.len() == MAX_FILES || count == MAX_ENTRIES {
            let folder = folder.display();
            warnings.push(format!("{folder} is read only up to {MAX_FILES} rules among {MAX_ENTRIES} files"));
            break;
        }
        match entry {
            Ok(entry) if is_markdown(entry.path()) => files.push(entry.into_path()),
            Ok(_) => {}
            Err(error) => warnings.push(format!("a rule file is left out of the prompt: {error}")),
        }
    }
    // A link named like a rule must not fetch a file of another kind, such as the project's `.env`.
    files.retain(|file| {
        let is_rule = file.canonicalize().is_ok_and(|real| is_markdown(&real));
        if !is_rule {
            warnings.push(format!("{} links to a file that is not Markdown", file.display()));
        }
        is_rule
    });
    files
}

impl PathFilter {
    /// `None` for a rule that applies everywhere. `globs` is what Cursor calls the field.
    pub fn read(fields: &Fields, base: &Path) -> Result<Option<Self>> {
        let field = fields.get("paths").or(fields.get("globs"));
        let patterns = field.map(|paths| paths.list_of_phrases()).unwrap_or_default();
        if patterns.is_empty() {
            return Ok(None);
        }
        let mut globs = GlobSetBuilder::new();
        for pattern in &patterns {
            let trimmed = pattern.trim_start_matches("./").trim_matches('/');
            // As in .gitignore, a lone name matches at any depth, and a folder matches all below it.
            let has_folder = pattern.trim_end_matches('/').contains('/');
            let anchored = if has_folder { trimmed.to_owned() } else { format!("**/{trimmed}") };
            for glob in [format!("{anchored}/**"), anchored] {
                let glob = GlobBuilder::new(&glob).literal_separator(true).build().ok();
                globs.add(glob.with_context(|| format!("`{pattern}` in its `paths` is not a glob"))?);
            }
        }
        Ok(Some(Self { base: base.into(), patterns, globs: globs.build()? }))
    }

    pub fn matches(&self, path: &Path) -> bool {
        path.strip_prefix(&self.base).is_ok_and(|relative| self.globs.is_match(relative))
    }
}

impl fmt::Display for PathFilter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`{}`", text::one_line(&self.patterns.join("`, `"), 200))
    }
}
