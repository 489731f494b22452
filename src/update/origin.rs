//! Where this copy came from, and what is to be had there now.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use super::STEP_LIMIT;
use super::archive::Unpacked;
use super::scratch::{Scratch, without_credentials};
use crate::base::{VERSION, files, text};
use crate::config::Config;

const MAX_FILE_BYTES: u64 = 4 << 20;

pub struct Installation {
    pub binary: PathBuf,
    /// Set if `install.sh` put it there.
    pub unpacked: Option<Unpacked>,
    record: Option<Record>,
}

#[derive(Clone)]
pub enum Source {
    /// `reference` is `branch`, `tag` or `rev` with its value.
    Git {
        url: String,
        reference: Option<(String, String)>,
    },
    Folder(PathBuf),
}

pub struct Release {
    pub version: Version,
    pub commit: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version(String);

/// myco's entry in the `.crates2.json` that `cargo install` keeps beside its `bin` folder.
struct Record {
    root: PathBuf,
    source: Source,
    commit: Option<String>,
    build: Build,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Build {
    features: Vec<String>,
    all_features: bool,
    no_default_features: bool,
    profile: Option<String>,
}

impl Installation {
    pub fn find() -> Result<Self> {
        let binary = std::env::current_exe().and_then(|path| path.canonicalize());
        let binary = binary.context("cannot find myco's own binary; start it again")?;
        Ok(Self { record: Record::read(&binary), unpacked: Unpacked::read(&binary)?, binary })
    }

    /// The configured source, else the recorded one. Naming the recorded URL keeps its branch.
    pub fn source(&self, config: &Config) -> Option<Source> {
        let recorded = self.record.as_ref().map(|record| record.source.clone());
        let configured = config.settings.auto_update.source.as_deref().map(str::trim).unwrap_or_default();
        let named = as_url(configured);
        if configured.is_empty() || matches!(&recorded, Some(Source::Git { url, .. }) if *url == named) {
            return recorded;
        }
        Some(Source::Git { url: named, reference: None })
    }

    pub fn cargo_root(&self) -> Option<&Path> {
        Some(&self.record.as_ref()?.root)
    }

    pub fn commit(&self) -> Option<&str> {
        self.record.as_ref()?.commit.as_deref()
    }

    /// What makes cargo build the same kind of myco again.
    pub fn build_arguments(&self) -> Vec<String> {
        let Some(Record { build, .. }) = &self.record else {
            // Without cargo's record, the features of the running binary are all there is to go by.
            if cfg!(feature = "semantic") {
                return Vec::new();
            }
            let features =
                if cfg!(feature = "index") { "--features=agent,index" } else { "--features=agent" };
            return vec!["--no-default-features".into(), features.into()];
        };
        let mut arguments: Vec<_> = build.features.iter().map(|name| format!("--features={name}")).collect();
        if build.all_features {
            arguments.push("--all-features".into());
        }
        if build.no_default_features {
            arguments.push("--no-default-features".into());
        }
        if let Some(profile) = &build.profile {
            arguments.push(format!("--profile={profile}"));
        }
        arguments
    }
}

impl Record {
    /// Its key is like `myco 0.1.0 (git+URL?branch=main#COMMIT)`. A registry is no source: the
    /// crate called myco there is another program.
    fn read(binary: &Path) -> Option<Self> {
        #[derive(Deserialize)]
        struct Records {
            installs: BTreeMap<String, Build>,
        }
        let root = binary.ancestors().nth(2).filter(|_| binary.ends_with("bin/myco"))?;
        let json = files::read_text(&root.join(".crates2.json"), MAX_FILE_BYTES).ok()??;
        let records: Records = serde_json::from_str(&json).ok()?;
        let (key, build) = records.installs.into_iter().find(|(key, _)| key.starts_with("myco "))?;
        let (version, location) = key.strip_prefix("myco ")?.strip_suffix(')')?.split_once(" (")?;
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (source, commit) = match location.strip_prefix("path+file://") {
            Some(folder) => (Source::Folder(decode(folder).into()), None),
            None => {
                let (address, commit) = location.strip_prefix("git+")?.rsplit_once('#')?;
                let (url, query) = address.split_once('?').unwrap_or((address, ""));
                let reference = query.split_once('=').map(|(kind, name)| (kind.into(), decode(name)));
                // A record of another version describes a binary that this one was copied over, so its
                // commit says nothing of this one.
                let commit = if version == VERSION { Some(commit.into()) } else { None };
                (Source::Git { url: url.into(), reference }, commit)
            }
        };
        Some(Self { root: root.into(), source, commit, build })
    }
}

impl Source {
    /// Reads the source's Cargo.toml; from git, by fetching just the newest commit.
    pub fn newest(&self, scratch: &Scratch) -> Result<Release> {
        let read = || match self {
            Self::Folder(folder) => {
                let manifest = files::read_text(&folder.join("Cargo.toml"), MAX_FILE_BYTES)?;
                Ok(Release { version: version_in(&manifest.context("it has no Cargo.toml")?)?, commit: None })
            }
            Self::Git { url, reference } => {
                let git = |arguments: &[&str]| {
                    scratch.run(
                        Command::new("git").arg("--git-dir=source.git").args(arguments),
                        STEP_LIMIT,
                        |_| (),
                    )
                };
                let (kind, name) = reference.as_ref().map_or(("", "HEAD"), |(kind, name)| (kind, name));
                ensure!(kind != "rev", "this copy is pinned to that commit; install it again without --rev");
                git(&["init", "--bare", "--quiet"])?;
                git(&["fetch", "--quiet", "--depth=1", "--no-tags", "--", url, name])?;
                let version = version_in(&git(&["cat-file", "blob", "FETCH_HEAD:Cargo.toml"])?)?;
                anyhow::Ok(Release { version, commit: Some(git(&["rev-parse", "FETCH_HEAD^{commit}"])?) })
            }
        };
        read().with_context(|| format!("cannot update from {self}"))
    }

    pub fn cargo_arguments(&self) -> Vec<String> {
        match self {
            Self::Folder(folder) => vec![format!("--path={}", folder.display())],
            Self::Git { url, reference } => {
                let reference = reference.iter().map(|(kind, name)| format!("--{kind}={name}"));
                reference.chain([format!("--git={url}")]).collect()
            }
        }
    }
}

/// Without the password or token that a URL may hold.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Folder(folder) => folder.display().fmt(f),
            Self::Git { url, reference } => {
                f.write_str(&without_credentials(url))?;
                if let Some((kind, name)) = reference {
                    write!(f, " ({kind} {name})")?;
                }
                Ok(())
            }
        }
    }
}

impl Version {
    pub fn running() -> Self {
        Self::named(VERSION)
    }

    pub fn named(name: &str) -> Self {
        Self(name.into())
    }

    /// What versions are ordered by: their numbers, and then a release after its previews.
    pub fn rank(&self) -> (Vec<u64>, bool) {
        let version = self.0.split('+').next().unwrap_or_default();
        let numbers = version.split('-').next().unwrap_or_default().split('.');
        (numbers.map_while(|number| number.parse().ok()).collect(), !version.contains('-'))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&text::one_line(&text::plain(&self.0), 40))
    }
}

/// git also takes a path and `user@host:path`, but cargo takes only URLs.
fn as_url(source: &str) -> String {
    if source.starts_with('/') {
        return format!("file://{source}");
    }
    let Some((host, path)) = source.split_once(':') else { return source.into() };
    let is_url_or_helper = path.starts_with("//") || path.starts_with(':');
    if is_url_or_helper || host.contains('/') || host.starts_with('-') {
        return source.into();
    }
    // A relative path is below the home directory, except on a forge, which is reached as the user `git`.
    let home = if path.starts_with(['/', '~']) || host.starts_with("git@") { "" } else { "~/" };
    format!("ssh://{host}/{home}{}", path.trim_start_matches('/'))
}

fn version_in(manifest: &str) -> Result<Version> {
    #[derive(Deserialize)]
    struct Manifest {
        package: Package,
    }
    #[derive(Deserialize)]
    struct Package {
        name: String,
        version: Version,
    }
    let Manifest { package } = toml::from_str(manifest).context("its Cargo.toml is not myco's")?;
    ensure!(package.name == "myco", "it holds another program than myco; check [auto_update] source");
    Ok(package.version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_git_takes_becomes_a_url() {
        for (source, url) in [
            ("git@example.com:tools/myco.git", "ssh://git@example.com/tools/myco.git"),
            ("me@box:src/myco", "ssh://me@box/~/src/myco"),
            ("box:/srv/myco", "ssh://box/srv/myco"),
            ("/srv/myco", "file:///srv/myco"),
            ("https://example.com:8443/myco", "https://example.com:8443/myco"),
        ] {
            assert_eq!(as_url(source), url);
        }
    }

    #[test]
    fn versions_rank_by_number_and_after_their_previews() {
        let versions = ["nonsense", "0.9.0", "0.10.0-rc.1", "0.10.0+build-7", "0.10.1", "1.0.0"];
        assert!(versions.map(|version| Version(version.into()).rank()).is_sorted_by(|a, b| a < b));
    }
}
