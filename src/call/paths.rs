//! The paths that rules name. Denied ones travel to the host with each call, because only there can links
//! be resolved and searches be kept away from them.

use std::path::{Component, Path, PathBuf};

use globset::{GlobBuilder, GlobSet};
use serde::{Deserialize, Serialize};

use super::Refusal;
use crate::base::{Site, files};

/// The kernel's own limit on a chain of links.
const MAX_LINKS: usize = 40;

/// Some files, and everything below those that are folders.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PathPattern {
    /// A path without wildcards: absolute, or beginning with `.` or `~`.
    pub base: String,
    /// Which paths below `base` are meant. Empty for `base` itself.
    pub glob: String,
}

/// A [`PathPattern`] on one machine.
pub struct PathMatcher {
    /// The base as written and, on the machine itself, with its links resolved.
    bases: Vec<PathBuf>,
    glob: Option<GlobSet>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DeniedPath {
    #[serde(flatten)]
    pub pattern: PathPattern,
    /// The files within `pattern` that are not denied after all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub except: Vec<PathPattern>,
    /// Every denied path bars writing.
    pub bars_reading: bool,
    /// The rule and its file, for the refusal.
    pub rule: String,
}

/// The denied paths of a call, ready for use on the machine where the files are.
pub struct DeniedPaths<'a> {
    site: &'a Site,
    matchers: Vec<(PathMatcher, &'a DeniedPath)>,
    /// The root of a walk over plain sh, as written and with its links resolved.
    far_root: Option<(PathBuf, PathBuf)>,
}

impl PathPattern {
    /// `is_here` says that `site` is on this machine, so that its links can be followed.
    pub fn matcher(&self, site: &Site, is_here: bool) -> Result<PathMatcher, globset::Error> {
        let base = site.resolve(&self.base);
        let mut bases = vec![without_dots(&base)];
        if is_here {
            bases.push(real_path(site, &base));
        }
        if self.glob.is_empty() {
            return Ok(PathMatcher { bases, glob: None });
        }
        let mut glob = GlobBuilder::new(&self.glob);
        let glob = glob.literal_separator(true).case_insensitive(cfg!(target_os = "macos")).build()?;
        Ok(PathMatcher { bases, glob: Some(GlobSet::new([glob])?) })
    }
}

impl PathMatcher {
    /// `path` is one of those that [`forms_of`] gives.
    pub fn matches(&self, path: &Path) -> bool {
        let mut below = self.bases.iter().filter_map(|base| path.strip_prefix(base).ok());
        match &self.glob {
            None => below.next().is_some(),
            Some(glob) => below.flat_map(Path::ancestors).any(|it| it != Path::new("") && glob.is_match(it)),
        }
    }
}

impl<'a> DeniedPaths<'a> {
    pub fn new(denied: &'a [DeniedPath], site: &'a Site) -> Self {
        // The agent process has checked each glob.
        let compile = |denied: &'a DeniedPath| Some((denied.pattern.matcher(site, true).ok()?, denied));
        Self { site, matchers: denied.iter().filter_map(compile).collect(), far_root: None }
    }

    /// For the paths that a walk of `root` meets. It follows no link but the root itself, so over
    /// plain sh they can be resolved without a round trip for each.
    #[must_use]
    pub fn walking(mut self, root: &Path) -> Self {
        if self.site.plain_sh().is_some() && !self.matchers.is_empty() {
            self.far_root = Some((root.into(), real_path(self.site, root)));
        }
        self
    }

    /// Whether a search or a listing must leave `path` out.
    pub fn hides(&self, path: &Path) -> bool {
        self.check(path, false).is_err()
    }

    /// Refuses if `path`, or what it links to, may not be read or may not be written.
    pub fn check(&self, path: &Path, is_write: bool) -> Result<(), Refusal> {
        let mut barring =
            self.matchers.iter().filter(|(_, denied)| is_write || denied.bars_reading).peekable();
        if barring.peek().is_none() {
            return Ok(());
        }
        let below_far_root =
            self.far_root.as_ref().and_then(|(root, real)| Some(real.join(path.strip_prefix(root).ok()?)));
        let mut forms = forms_of(path, self.site, below_far_root.is_none());
        forms.extend(below_far_root);
        let is_excepted = |denied: &DeniedPath, form: &Path| {
            denied.except.iter().flat_map(|it| it.matcher(self.site, true)).any(|it| it.matches(form))
        };
        let bars = |(matcher, denied): &&(PathMatcher, &DeniedPath)| {
            forms.iter().any(|form| matcher.matches(form) && !is_excepted(denied, form))
        };
        match barring.find(bars) {
            Some((_, denied)) => Err(Refusal::by_rule(&self.site.show(path), &denied.rule)),
            None => Ok(()),
        }
    }
}

/// `path` made absolute and, if `site` is on this machine, also with its links resolved.
pub fn forms_of(path: &Path, site: &Site, is_here: bool) -> Vec<PathBuf> {
    let absolute = site.resolve(path);
    let mut forms = vec![without_dots(&absolute)];
    if is_here {
        forms.push(real_path(site, &absolute));
    }
    forms
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = plain.pop(),
            other => plain.push(other),
        }
    }
    plain
}

/// Where `path` leads, even if the end of it does not exist yet.
fn real_path(site: &Site, path: &Path) -> PathBuf {
    if let Some(sh) = site.plain_sh() {
        // A path that cannot be resolved cannot be opened either.
        return sh.real_path(path).unwrap_or_else(|_| without_dots(path));
    }
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let mut possible = path.ancestors().filter(|it| it.as_os_str().len() <= files::MAX_PATH_BYTES);
        let existing = possible.find(|ancestor| ancestor.symlink_metadata().is_ok());
        let Some(existing) = existing else { break };
        let missing = path.strip_prefix(existing).unwrap_or(Path::new(""));
        if let Ok(real) = existing.canonicalize() {
            return without_dots(&real.join(missing));
        }
        // It is a link to something that does not exist.
        let (Ok(target), Some(dir)) = (existing.read_link(), existing.parent()) else { break };
        path = dir.join(target).components().chain(missing.components()).collect();
    }
    without_dots(&path)
}
