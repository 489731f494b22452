//! Adds a dated guideline to AGENTS.md and CLAUDE.md. It only ever inserts: every byte that was in
//! the file stays, line ends included.

mod markdown;
mod wording;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use self::markdown::Outline;
use self::wording::Wording;
use super::project_files::{lock_project, real_path_within};
use crate::base::keywords::Keywords;
use crate::base::{Site, files, text};
use crate::call::Call;
use crate::host::journal::{Existing, Replacement, Writer, diff};
use crate::host::{guidance, sandbox};

const MAX_GUIDELINE_BYTES: usize = 2000;
const MAX_FILE_BYTES: u64 = 1 << 20;

/// What saving a guideline does to one file.
pub struct Addition {
    pub name: String,
    /// Empty if the file has the guideline already.
    pub diff: String,
    /// What the file says already that resembles the guideline, and so may be its reversal.
    pub similar: Option<String>,
    /// Why the write cannot be undone.
    pub warning: Option<String>,
    replacement: Option<Replacement>,
}

pub fn save(site: &Site, content: &str, call: &Call) -> Result<Vec<Addition>> {
    let _lock = lock_project(site.project_root(), &call.cancel)?;
    let writer = Writer::new(site, call);
    let mut changes = prepare(site, content, call)?;
    for change in &mut changes {
        if let Some(replacement) = &change.replacement {
            change.warning =
                writer.write(replacement).with_context(|| format!("cannot write {}", change.name))?;
        }
    }
    Ok(changes)
}

/// Fails if either file cannot take the guideline, so that the two never drift apart.
pub fn prepare(site: &Site, content: &str, call: &Call) -> Result<Vec<Addition>> {
    ensure!(content.len() <= MAX_GUIDELINE_BYTES, "shorten the guideline to {MAX_GUIDELINE_BYTES} bytes");
    let content = text::plain(content);
    let rule = content.trim();
    // The first marker is myco's to write, unless the guideline is itself a list.
    let rule = if rule.contains("\n- ") { rule } else { rule.strip_prefix("- ").unwrap_or(rule) };
    ensure!(rule.contains(char::is_alphanumeric), "the guideline is blank; state the rule");

    // This is a set, since one file is often a link to the other.
    let mut paths = BTreeSet::new();
    for path in guidance_files(site) {
        let real = real_path_within(site.project_root(), &path)?;
        paths.insert(sandbox::check_write(&real, call.permit.confinement, site)?);
    }
    let mut files = Vec::new();
    for path in paths {
        files.push((read(&path, site)?, path));
    }
    // A CLAUDE.md that imports AGENTS.md gets the guideline from there.
    if let [(first_text, first), (second_text, second)] = &files[..] {
        if markdown::imports(second_text, first) {
            files.remove(1);
        } else if markdown::imports(first_text, second) {
            files.remove(0);
        }
    }
    files.into_iter().map(|(before, path)| Addition::new(site.show(&path), path, &before, rule)).collect()
}

impl Addition {
    fn new(name: String, path: PathBuf, before: &str, rule: &str) -> Result<Self> {
        let markdown = text::without_bom(before);
        let byte_order_mark = &before[..before.len() - markdown.len()];
        ensure!(
            !text::has_conflict_markers(markdown),
            "{name} has an unresolved merge conflict; resolve it, then save the guideline again"
        );
        let outline = Outline::of(markdown);
        if outline.lays_down(&Wording::of(rule)) {
            return Ok(Self { name, diff: String::new(), similar: None, warning: None, replacement: None });
        }

        let today = Timestamp::now().to_zoned_datetime(TimeZone::system()).date();
        let after = outline.with_item(&markdown::list_item(today, rule));
        ensure!(
            Outline::of(&after).lays_down(&Wording::of(rule)),
            "{name} ends inside a code block or a comment that is never closed, where the guideline would \
             not be read as one. Close it, then save the guideline again"
        );
        let after = format!("{byte_order_mark}{after}");

        let keywords = Keywords::of(rule);
        let similar = outline.statements.iter().find(|old| keywords.repeats(&Keywords::of(&old.text)));
        let similar = similar.map(|statement| text::one_line(&statement.in_context(), 300));
        let old = Existing::at(&path)?;
        if let Some(old) = &old {
            old.check_writable(&path).with_context(|| format!("cannot write {name}"))?;
        }
        let diff = diff::between(&name, old.as_ref().map(|_| before.as_bytes()), Some(after.as_bytes()));
        let replacement = Replacement { path, old, bytes: after.into_bytes() };
        Ok(Self { name, diff, similar, warning: None, replacement: Some(replacement) })
    }
}

/// The file's exact text, which is empty if there is no such file yet.
fn read(path: &Path, site: &Site) -> Result<String> {
    if !path.exists() {
        return Ok(String::new());
    }
    let text = String::from_utf8(files::read_bytes(path, MAX_FILE_BYTES)?).ok();
    text.filter(|text| !text.contains('\0')).with_context(|| {
        format!("{} is not UTF-8, or holds a NUL byte; save it again as plain UTF-8", site.show(path))
    })
}

/// The guidance files of the outermost folder of the project that has any, or else a new AGENTS.md.
fn guidance_files(site: &Site) -> Vec<PathBuf> {
    for dir in site.project_dirs() {
        let found = guidance::files_named_in(dir);
        if !found.is_empty() {
            return found;
        }
    }
    vec![site.project_root().join(guidance::FILE_NAMES[0])]
}
