//! Judges every file of a wave before any is written, and reports all refusals at once.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{Apply, File, Worker, content, paths};
use crate::base::{Site, files, text};
use crate::call::Call;
use crate::host::document::Document;
use crate::host::journal::{Existing, Replacement, diff};
use crate::host::sandbox;

const MAX_FILES: usize = 200;
const MAX_BYTES: usize = 8 << 20;

/// A wave that passed.
pub struct Landing {
    pub root: PathBuf,
    pub files: Vec<Replacement>,
    /// A line a file, with none of its content.
    pub listing: String,
    pub diff: String,
}

/// The paths taken so far, folded so that two spellings of one file are equal, each with its worker.
#[derive(Default)]
struct Claims<'a>(Vec<(PathBuf, &'a str)>);

impl Landing {
    pub fn check(wave: &Apply, site: &Site, call: &Call) -> Result<Self> {
        let all =
            || wave.workers.iter().flat_map(|worker| worker.files.iter().map(move |file| (worker, file)));
        ensure!(all().count() > 0, "the workers handed in no file, so there is nothing to apply");
        ensure!(
            all().count() <= MAX_FILES
                && all().map(|(_, file)| file.content.len()).sum::<usize>() <= MAX_BYTES,
            "a wave holds at most {MAX_FILES} files and {}; apply fewer workers at a time",
            text::size(MAX_BYTES as u64)
        );
        let root = wave.real_root(site)?;
        paths::check_root(&root, &sandbox::real_path(&site.cwd)?)?;
        let mut landing = Self { root, files: Vec::new(), listing: String::new(), diff: String::new() };
        let (mut claims, mut refusals) = (Claims::default(), String::new());
        for (worker, file) in all() {
            call.cancel.check()?;
            let mut admit = || {
                let real = paths::locate(&file.path, &landing.root)?;
                claims.add(&real, &worker.id)?;
                sandbox::check_write(&real, call.permit.confinement, site).context("access")?;
                landing.add(real, worker, file, site)
            };
            if let Err(error) = admit() {
                refusals += &format!("\n- {}, {:?}: {error:#}", worker.id, text::head(&file.path, 200));
            }
        }
        ensure!(
            refusals.is_empty(),
            "the wave was refused and nothing was written. Leave these workers out, or run them again:{refusals}"
        );
        Ok(landing)
    }

    fn add(&mut self, path: PathBuf, worker: &Worker, file: &File, site: &Site) -> Result<()> {
        let (old, old_bytes) = replaceable(&path).context("on-disk rule")?.unzip();
        if let Some(stamp) = worker.seen.iter().rfind(|stamp| stamp.path == path) {
            let is_fresh = old_bytes.as_deref().is_some_and(|bytes| files::digest(bytes) == stamp.hash);
            ensure!(is_fresh, "stale read: the file changed after the worker read it");
            if let Some(Range { start, end }) = stamp.unseen.first() {
                bail!("partial read: the worker did not see lines {start}-{} as they are now", end - 1);
            }
        }
        content::check(old_bytes.as_deref(), &file.content).context("content rule")?;
        let bytes = match &old_bytes {
            Some(old) => Document::decode(old).rewritten(&file.content),
            None => file.content.clone().into_bytes(),
        };
        let (name, verb) = (site.show(&path), if old.is_some() { "replaced" } else { "created" });
        let lines = text::count(file.content.lines().count(), "line");
        self.listing += &format!("- {verb} {name} ({lines}, {})\n", worker.id);
        self.diff += &diff::between(&name, old_bytes.as_deref(), Some(&bytes));
        self.files.push(Replacement { path, old, bytes });
        Ok(())
    }
}

impl<'a> Claims<'a> {
    /// Letter case is ignored on every host, since a project also lives on machines that ignore it.
    fn add(&mut self, real: &Path, worker: &'a str) -> Result<()> {
        let key = PathBuf::from(paths::fold(&real.to_string_lossy()));
        match self.0.iter().find(|(other, _)| other.starts_with(&key) || key.starts_with(other)) {
            Some((other, owner)) if *other == key => bail!("claimed twice: {owner} hands in this file too"),
            Some((_, owner)) => {
                bail!("claimed twice: it and a path of {owner} need one name as file and as folder")
            }
            None => self.0.push((key, worker)),
        }
        Ok(())
    }
}

fn replaceable(path: &Path) -> Result<Option<(Existing, Vec<u8>)>> {
    let Some(old) = Existing::at(path)? else { return Ok(None) };
    ensure!(!old.has_other_names(), "it has a second hard link, which may lie outside the root");
    old.check_writable(path)?;
    let bytes = old.bytes()?;
    Ok(Some((old, bytes)))
}
