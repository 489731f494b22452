//! The small hosts on this machine, which are sent to remotes that have no myco.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};

use super::platform::Platform;
use crate::base::{Site, lock};

pub struct SmallHosts {
    site: Site,
    /// Each is hashed once, however many remotes get it.
    loaded: Mutex<HashMap<Platform, Arc<SmallHost>>>,
}

pub struct SmallHost {
    pub binary: Binary,
    hash: String,
}

/// A program to send. It is held open, so that a new build in its place is not mixed up with it.
pub struct Binary {
    pub file: File,
    pub size: usize,
}

impl SmallHosts {
    pub fn new(site: &Site) -> Self {
        Self { site: site.clone(), loaded: Mutex::default() }
    }

    /// Where `myco hosts build` leaves the small host for `platform`.
    pub fn built_path(site: &Site, platform: &Platform) -> PathBuf {
        site.state_dir().join("hosts").join(platform.to_string()).join("myco")
    }

    /// The first that fits `platform`: one that was built, one beside this binary, or one that
    /// `make host` left in the source tree that this binary runs from.
    pub fn find(&self, platform: &Platform) -> Option<PathBuf> {
        let mut places = vec![Self::built_path(&self.site, platform)];
        let own = std::env::current_exe().and_then(|path| path.canonicalize()).unwrap_or_default();
        if let Some(folder) = own.parent() {
            places.push(folder.join("hosts").join(platform.to_string()).join("myco"));
            places.extend(folder.parent().into_iter().flat_map(|target| made_in(target, platform)));
        }
        places.into_iter().find(|path| platform.fits(path))
    }

    pub fn load(&self, platform: &Platform) -> Result<Arc<SmallHost>> {
        let mut loaded = lock(&self.loaded);
        if let Some(small_host) = loaded.get(platform) {
            return Ok(small_host.clone());
        }
        let missing =
            || format!("this machine has no small host for {platform}. {}", platform.how_to_build());
        let small_host = Arc::new(SmallHost::open(&self.find(platform).with_context(missing)?)?);
        loaded.insert(platform.clone(), small_host.clone());
        Ok(small_host)
    }
}

impl Binary {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            ensure!(path.metadata()?.is_file(), "it is not a regular file");
            let file = File::open(path)?;
            Ok(Self { size: file.metadata()?.len().try_into()?, file })
        };
        open().with_context(|| format!("cannot read {}", path.display()))
    }
}

impl SmallHost {
    fn open(path: &Path) -> Result<Self> {
        let binary = Binary::open(path)?;
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader(&binary.file).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { binary, hash: hasher.finalize().to_string() })
    }

    /// Its name on a remote. Versions and CPUs can share a home, since it comes from the content.
    pub fn cache_name(&self) -> String {
        format!("host-{}", &self.hash[..32])
    }
}

/// Where `make host` puts a small host below cargo's `target` folder, with and without `TARGET`.
fn made_in(target: &Path, platform: &Platform) -> [PathBuf; 3] {
    let musl = platform.static_target();
    let gnu = musl.replace("-musl", "-gnu");
    [target.join(musl), target.join(gnu), target.into()].map(|folder| folder.join("host/myco"))
}
