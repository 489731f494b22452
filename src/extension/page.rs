//! Reading one Markdown file, and the fields that skills, commands and agents have in common.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::base::front_matter::Fields;
use crate::base::{files, text};
use crate::model;

pub const MAX_FILE_BYTES: u64 = 256 * 1024;
const MAX_NAME_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 1024;

/// The file's text without control characters, which could hide a key from myco, or text from whoever
/// reviews the file.
pub fn read_page(path: &Path) -> Result<String> {
    // Links are how these files are shared, but one in a cloned repository must not fetch ~/.netrc.
    if path.is_symlink() {
        let target = path.canonicalize().ok();
        let target = target.with_context(|| format!("{} links to nothing", path.display()))?;
        let is_markdown = target.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md"));
        ensure!(is_markdown, "{} links to a file that is not Markdown", path.display());
    }
    let page = files::read_text(path, MAX_FILE_BYTES)?;
    let page = page.with_context(|| format!("{} is gone", path.display()))?;
    ensure!(!has_conflict_markers(&page), "{} has conflict markers; finish the merge", path.display());
    let is_stray = |byte: u8| byte.is_ascii_control() && !matches!(byte, b'\n' | b'\t');
    Ok(if page.bytes().any(is_stray) { text::plain(&page) } else { page })
}

/// Markers inside a code block do not count, since a skill about merging shows them there. A block that
/// the conflict itself begins in cannot be told from such an example.
fn has_conflict_markers(page: &str) -> bool {
    if !page.contains("<<<<<<< ") {
        return false;
    }
    let mut is_in_code = false;
    let mut has_opened = false;
    for line in page.lines() {
        if line.trim_start().starts_with("```") {
            is_in_code = !is_in_code;
        }
        has_opened |= !is_in_code && line.starts_with("<<<<<<< ");
        if has_opened && line.starts_with(">>>>>>> ") {
            return true;
        }
    }
    false
}

/// A name that can be typed as one word.
pub fn tidy_name(name: &str) -> String {
    text::one_line(&text::plain(name), MAX_NAME_CHARS).replace(' ', "-")
}

pub fn tidy_description(description: &str) -> String {
    text::one_line(&text::plain(description), MAX_DESCRIPTION_CHARS)
}

/// The model that the front matter asks for, unless that is the one in use.
pub fn model_in(fields: &Fields) -> Option<String> {
    let written = fields.text("model")?;
    let is_inherited = ["inherit", "default"].iter().any(|word| written.eq_ignore_ascii_case(word));
    (!is_inherited).then(|| model::full_name(&written).to_owned())
}
