//! The host's tools, journal and wave writes, through the real binary.

mod bash;
#[cfg(target_os = "linux")]
mod confinement;
mod editor;
mod editor_properties;
mod find;
mod host;
mod inputs;
mod jobs;
mod patch;
mod sessions;
mod undo;
#[cfg(target_os = "linux")]
mod wave_faults;
mod waves;
mod web;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

fn fuzz_cases(usual: u64) -> u64 {
    std::env::var("MYCO_FUZZ_CASES").map_or(usual, |cases| cases.parse().unwrap())
}

/// Every file, link and folder below `dir`, with its mode and content.
fn snapshot(dir: &Path) -> BTreeMap<PathBuf, String> {
    let entries = ignore::WalkBuilder::new(dir).standard_filters(false).build().map(Result::unwrap);
    let describe = |entry: ignore::DirEntry| {
        let metadata = entry.metadata().unwrap();
        let content = if metadata.is_file() { fs::read(entry.path()).unwrap() } else { Vec::new() };
        (entry.into_path(), format!("{:o} {}", metadata.permissions().mode(), content.escape_ascii()))
    };
    entries.map(describe).collect()
}
