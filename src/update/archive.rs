//! Updating a copy that `install.sh` unpacked from an archive, by running that same script.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::origin::Version;
use super::scratch::{Scratch, without_credentials};
use super::{Outcome, STEP_LIMIT};
use crate::base::{Site, VERSION, files, text};
use crate::event::Events;
use crate::remote::{Platform, SmallHosts};

const SCRIPT: &str = include_str!("../../packaging/install.sh");
const INSTALL_LIMIT: Duration = Duration::from_secs(3600);
const MAX_RECORD_BYTES: u64 = 64 << 10;

/// What the script noted in `PREFIX/lib/myco/installed`.
pub struct Unpacked {
    prefix: PathBuf,
    /// Of the archive that this copy came in.
    checksum: String,
    /// Missing if the script has only been given single archives.
    pub source: Option<Archives>,
}

/// An archive, a folder of archives, or the URL of either.
#[derive(Clone)]
pub struct Archives(String);

/// The newest archive for this machine that a source has.
pub struct Offer {
    pub version: Version,
    checksum: String,
}

impl Unpacked {
    /// `None` if the script did not put `binary` there.
    pub fn read(binary: &Path) -> Result<Option<Self>> {
        let Some(prefix) = binary.ancestors().nth(3).filter(|_| binary.ends_with("lib/myco/myco")) else {
            return Ok(None);
        };
        let path = binary.with_file_name("installed");
        let Some(record) = files::read_text(&path, MAX_RECORD_BYTES)? else { return Ok(None) };
        let field = |name: &str| record.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        ensure!(
            field("format").map(str::trim) == Some("1"),
            "{} is not in a form that this myco knows; install again with install.sh",
            path.display()
        );
        Ok(Some(Self {
            prefix: prefix.into(),
            checksum: field("sha256").unwrap_or_default().trim().into(),
            source: field("source").map(|source| Archives(source.trim().into())),
        }))
    }

    pub(super) fn update(&self, source: &Archives, scratch: &Scratch, events: &Events) -> Result<Outcome> {
        let Offer { version, checksum } = source.newest(scratch)?;
        if version.rank() < Version::running().rank() {
            return Ok(Outcome::Stayed(format!(
                "{source} has myco {version}, which is older than this {VERSION}."
            )));
        }
        // A source that is new is noted only by installing from it.
        let is_known_source = self.source.as_ref().is_some_and(|known| known.0 == source.0);
        if checksum == self.checksum && is_known_source {
            return Ok(Outcome::Stayed(format!("myco {VERSION} is up to date with {source}.")));
        }
        events.info(format!("Installing myco {version} from {source}."));
        let mut script = script_in(scratch)?;
        script.arg("--prefix").arg(&self.prefix).arg(&source.0);
        scratch.run(&mut script, INSTALL_LIMIT, |_| ())?;
        Ok(Outcome::Updated(version.to_string()))
    }
}

impl Archives {
    /// As the user wrote it. A path is made absolute, since the script runs elsewhere.
    pub fn named(name: &str, site: &Site) -> Self {
        if name.contains("://") {
            return Self(name.trim_end_matches('/').into());
        }
        Self(site.resolve(name).components().as_path().display().to_string())
    }

    /// Reads only the list of checksums.
    pub fn newest(&self, scratch: &Scratch) -> Result<Offer> {
        let ask = || {
            let answer = scratch.run(script_in(scratch)?.arg("--check").arg(&self.0), STEP_LIMIT, |_| ())?;
            let (version, checksum) = answer.split_once(' ').context("install.sh named no archive")?;
            anyhow::Ok(Offer { version: Version::named(version), checksum: checksum.into() })
        };
        ask().with_context(|| format!("cannot update from {self}"))
    }
}

/// Without the password or token that a URL may hold.
impl fmt::Display for Archives {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&text::plain(&without_credentials(&self.0)))
    }
}

/// Small hosts that the user built are preferred to those of an archive, and an update leaves them behind.
pub(super) fn warn_of_built_hosts(site: &Site, events: &Events) {
    for platform in Platform::buildable() {
        let built = SmallHosts::built_path(site, &platform);
        if built.exists() {
            events.warn(format!(
                "Remotes still get the older small host {}. Delete it, or run: myco hosts build {platform}",
                site.show(&built)
            ));
        }
    }
}

fn script_in(scratch: &Scratch) -> Result<Command> {
    let path = scratch.dir.join("install.sh");
    fs::write(&path, SCRIPT).with_context(|| format!("cannot write {}", path.display()))?;
    let mut command = Command::new("sh");
    // Its downloads go where the next update clears them away, should this one be killed.
    command.arg(path).env("TMPDIR", &scratch.dir);
    Ok(command)
}
