//! Private caches for package managers and compilers. The user's own hold code that later runs
//! unconfined, so they stay shut, and each project gets a set under `~/.myco/caches`.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::real_path;
use crate::base::{Site, files};
use crate::host::retention::{self, Limits};

const LIMITS: Limits = Limits { items: 100, bytes: u64::MAX, age: Duration::from_secs(30 * 24 * 3600) };

/// Each variable, and the folder that it is pointed at. These tools fail if they cannot write there.
const WRITTEN_AT_EVERY_USE: [(&str, &str); 9] = [
    // Poetry, Yarn 1, Deno, Composer, node-gyp, pre-commit and many more go by this one.
    ("XDG_CACHE_HOME", "xdg"),
    ("npm_config_cache", "npm"),
    ("YARN_GLOBAL_FOLDER", "yarn"),
    ("BUN_INSTALL_CACHE_DIR", "bun"),
    ("PIP_CACHE_DIR", "pip"),
    ("UV_CACHE_DIR", "uv"),
    ("GOCACHE", "go-build"),
    ("CCACHE_DIR", "ccache"),
    ("GRADLE_USER_HOME", "gradle"),
];

/// The same for tools that write only when they download, with the subfolder that shows that they have.
/// Without a network an empty cache would stay empty, so the user's own then serves better.
const WRITTEN_AT_DOWNLOAD: [(&str, &str, &str); 4] = [
    ("CARGO_HOME", "cargo", "registry"),
    ("GOPATH", "go", "pkg"),
    ("GOMODCACHE", "go/pkg/mod", "cache"),
    ("NUGET_PACKAGES", "nuget", ""),
];

/// Models and browsers lie below `XDG_CACHE_HOME` too. Where the user has them, they are too large to
/// fetch again for each project, so they stay where they are, to be read.
const KEPT_IN_PLACE: [(&str, &str); 3] =
    [("HF_HOME", "huggingface"), ("TORCH_HOME", "torch"), ("PLAYWRIGHT_BROWSERS_PATH", "ms-playwright")];

/// Tools that keep the user's settings beside their cache: the variable, the private folder, the usual
/// folder, and the files to link to.
const SETTINGS: [(&str, &str, &str, &[&str]); 2] = [
    ("CARGO_HOME", "cargo", "~/.cargo", &["config.toml", "config", "credentials.toml"]),
    ("GRADLE_USER_HOME", "gradle", "~/.gradle", &["gradle.properties", "init.gradle", "init.d"]),
];

pub struct Caches {
    /// A real path.
    pub dir: PathBuf,
}

/// Where the caches of a project are. A repository goes by its git folder.
pub fn caches_dir(site: &Site, project: &Path) -> PathBuf {
    site.state_dir().join("caches").join(&files::digest(project.as_os_str().as_encoded_bytes())[..16])
}

impl Caches {
    pub fn open(site: &Site, project: &Path) -> io::Result<Self> {
        let dir = caches_dir(site, project);
        if !dir.is_dir() {
            retention::prune(retention::list(dir.parent().unwrap_or(&dir)), &LIMITS);
            files::create_private_dir(&dir)?;
        }
        // Pruning goes by this time.
        File::open(&dir)?.set_modified(SystemTime::now())?;
        let caches = Self { dir: dir.canonicalize()? };
        caches.link_settings(site);
        Ok(caches)
    }

    /// A variable that the user has pointed at one of the `writable` folders is left alone.
    pub fn variables(
        &self,
        site: &Site,
        network: bool,
        writable: &[PathBuf],
    ) -> Vec<(&'static str, OsString)> {
        let mut moved = WRITTEN_AT_EVERY_USE.to_vec();
        for (variable, folder, sign_of_use) in WRITTEN_AT_DOWNLOAD {
            if network || self.dir.join(folder).join(sign_of_use).exists() {
                moved.push((variable, folder));
            }
        }
        let is_writable = |value: &str| {
            real_path(&site.resolve(value)).is_ok_and(|real| writable.iter().any(|dir| real.starts_with(dir)))
        };
        let mut variables: Vec<(&'static str, OsString)> = Vec::new();
        for (variable, folder) in moved {
            if !site.env.get(variable).is_some_and(is_writable) {
                variables.push((variable, self.dir.join(folder).into()));
            }
        }

        let usual_cache = site.resolve(site.env.get("XDG_CACHE_HOME").unwrap_or("~/.cache"));
        for (variable, folder) in KEPT_IN_PLACE {
            let usual = usual_cache.join(folder);
            if site.env.get(variable).is_none() && usual.is_dir() {
                variables.push((variable, usual.into()));
            }
        }

        // Maven has no variable of its own for this. It splits these options at spaces.
        let repository = self.dir.join("maven").display().to_string();
        if network && !repository.contains(' ') {
            let own_options = site.env.get("MAVEN_OPTS").unwrap_or_default();
            variables.push(("MAVEN_OPTS", format!("-Dmaven.repo.local={repository} {own_options}").into()));
        }
        variables
    }

    /// Mirrors, proxies and tokens must still apply. The links can be read through, but not written.
    fn link_settings(&self, site: &Site) {
        for (variable, folder, usual, names) in SETTINGS {
            let private = self.dir.join(folder);
            let _ = fs::create_dir(&private);
            // A command may have put a link here, and myco must not follow it.
            if !private.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
                continue;
            }
            let own = site.resolve(site.env.get(variable).unwrap_or(usual));
            for name in names.iter().filter(|name| own.join(name).exists()) {
                let _ = std::os::unix::fs::symlink(own.join(name), private.join(name));
            }
        }
    }
}
