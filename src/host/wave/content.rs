//! Judges what a worker wrote. A model that is asked for a whole file tends to shorten it, and nobody
//! reads a wave's files before they land. No message here quotes them.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use similar::DiffOp;

use crate::base::{compare, text};
use crate::host::document::new_placeholder;

/// Of a smaller file, a tenth is only a line or two.
const SUBSTANTIAL_BYTES: usize = 512;

pub struct LineCounts {
    pub added: usize,
    pub removed: usize,
}

impl LineCounts {
    /// `None` stands for no file.
    pub fn between(old: Option<&[u8]>, new: Option<&[u8]>) -> Self {
        let old = text::decode(old.unwrap_or_default());
        let new = text::decode(new.unwrap_or_default());
        let mut counts = Self { added: 0, removed: 0 };
        for hunk in hunks(&Vec::from_iter(old.lines()), &Vec::from_iter(new.lines())) {
            counts.added += hunk.new_range().len();
            counts.removed += hunk.old_range().len();
        }
        counts
    }
}

/// Judges `new` as the whole text of a file that held `old`, which is empty for a new file.
pub fn check_replacement(old: &[u8], new: &str) -> Result<()> {
    let old = text_of(old)?;
    check_placeholders(old, new)?;
    ensure!(old.trim().is_empty() || !new.trim().is_empty(), "it would empty the file");
    if old.len() < SUBSTANTIAL_BYTES {
        return Ok(());
    }
    let old_lines = filled_lines(old);
    let new_lines = filled_lines(new);
    let dropped = dropped_lines(&old_lines, &new_lines);
    let advice = "over a tenth. Hand in the whole file, or hand in `edits` if you mean to delete that much";
    ensure!(
        dropped * 10 <= old_lines.len(),
        "it would drop {dropped} of {} lines, {advice}",
        old_lines.len()
    );
    // A file of a few long lines can lose most of its text and none of its lines.
    let old_bytes: usize = old_lines.iter().map(|line| line.len()).sum();
    let lost_bytes = old_bytes.saturating_sub(new_lines.iter().map(|line| line.len()).sum());
    ensure!(
        lost_bytes * 10 <= old_bytes,
        "it would drop {lost_bytes} of {old_bytes} bytes of text, {advice}"
    );
    Ok(())
}

/// An edit spells out what it deletes, so it may delete any amount.
pub fn check_edited(old: &[u8], new: &[u8]) -> Result<()> {
    check_placeholders(text_of(old)?, &String::from_utf8_lossy(new))
}

fn text_of(old: &[u8]) -> Result<&str> {
    let old = str::from_utf8(old).ok().context("the file it would replace is not UTF-8")?;
    ensure!(!old.contains('\0'), "the file it would replace is not text");
    Ok(old)
}

fn check_placeholders(old: &str, new: &str) -> Result<()> {
    if let Some(line) = new_placeholder(old, new) {
        bail!("line {line} stands in for code that was left out");
    }
    Ok(())
}

/// The lines that are not blank, without their indents.
fn filled_lines(text: &str) -> Vec<&str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).collect()
}

/// How many old lines were neither moved nor rewritten in their place. Lines that were added elsewhere
/// do not make up for them, so a file cannot hide a lost end behind a longer start.
fn dropped_lines(old: &[&str], new: &[&str]) -> usize {
    let hunks = hunks(old, new);
    let mut inserted: HashMap<&str, usize> = HashMap::new();
    for hunk in &hunks {
        for line in &new[hunk.new_range()] {
            *inserted.entry(line).or_default() += 1;
        }
    }
    let mut dropped = 0;
    for hunk in &hunks {
        let mut gone: usize = 0;
        for line in &old[hunk.old_range()] {
            match inserted.get_mut(line) {
                Some(count) if *count > 0 => *count -= 1,
                _ => gone += 1,
            }
        }
        dropped += gone.saturating_sub(hunk.new_range().len());
    }
    dropped
}

/// The stretches in which two texts differ.
fn hunks(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    compare::steps(old, new).into_iter().filter(|step| !matches!(step, DiffOp::Equal { .. })).collect()
}
