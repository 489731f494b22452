//! The layer that judges what a worker wrote. Its messages quote none of it.

use anyhow::{Result, bail, ensure};

use crate::host::document::{is_large_shrink, new_placeholder};

pub fn check(old: Option<&[u8]>, new: &str) -> Result<()> {
    let Ok(old) = str::from_utf8(old.unwrap_or_default()) else {
        bail!("the file it would replace is not UTF-8");
    };
    ensure!(!old.contains('\0'), "the file it would replace is not text");
    if let Some(line) = new_placeholder(old, new) {
        bail!("line {line} stands in for code that was left out; the whole file is needed");
    }
    ensure!(old.trim().is_empty() || !new.trim().is_empty(), "it would empty the file");
    ensure!(
        !is_large_shrink(old, new),
        "it would shrink the file by more than half, from {} to {} bytes",
        old.len(),
        new.len()
    );
    Ok(())
}
