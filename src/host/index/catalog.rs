//! The watched roots of a host and the files under them, brought up to date for each search.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::discover::discover;
use super::index::Document;
use super::scan::{self, File, Kind, Limits, MAX_FILE_BYTES, Root};
use crate::base::{Cancel, Site, text};

const MAX_ROOTS: usize = 32;
const ASKED_LIMITS: Limits = Limits { entries: 20_000, text_bytes: 64 << 20 };
const UNASKED_LIMITS: Limits = Limits { entries: 1_000, text_bytes: 8 << 20 };
const MAX_NAMED: usize = 8;

pub struct Catalog {
    site: Site,
    asked: Vec<Root>,
    discovered: Vec<PathBuf>,
    /// Discovery leaves out whatever lies under these.
    dropped: HashSet<PathBuf>,
    files: HashMap<PathBuf, File>,
    /// The text files among them, by id.
    texts: HashMap<u64, PathBuf>,
}

/// What one search covers.
pub struct Scope {
    pub ids: HashSet<u64>,
    /// The roots, in words.
    pub description: String,
    /// What was left out, a sentence each.
    pub gaps: Vec<String>,
}

impl Catalog {
    pub fn new(site: Site) -> Self {
        let (files, texts, dropped) = Default::default();
        Self { site, asked: Vec::new(), discovered: Vec::new(), dropped, files, texts }
    }

    pub fn add_root(&mut self, path: &str, cancel: &Cancel) -> Result<String> {
        let mut root = Root { path: self.real_path(path)?, obeys_ignore_files: true, limits: ASKED_LIMITS };
        let name = self.site.show(&root.path);
        let others = self.asked.iter().filter(|other| other.path != root.path).count();
        ensure!(others < MAX_ROOTS, "{MAX_ROOTS} roots are indexed already; drop one first, or use `grep`");
        if root.path.is_dir() {
            root.path.read_dir().with_context(|| format!("cannot list {name}"))?;
        }
        let mut scan = root.scan(&self.files, cancel)?;
        if scan.files.is_empty() && scan.excess.is_none() && root.path.is_dir() {
            // Whoever names a folder that git ignores whole wants it all the same.
            root.obeys_ignore_files = false;
            scan = root.scan(&self.files, cancel)?;
            root.obeys_ignore_files = scan.files.is_empty();
        }
        if let Some(excess) = scan.excess {
            bail!(
                "{name} is too large to index: it {excess}. Search it with `grep`, or index a smaller folder"
            );
        }
        let count =
            text::count(scan.files.iter().filter(|(_, file)| file.kind == Kind::Text).count(), "text file");
        let mut lines = vec![format!("Watching {name}: {count}, {}.", text::size(scan.text_bytes))];
        let files = || scan.files.iter().map(|(path, file)| (path, file));
        lines.extend(self.skipped(files(), &[Kind::Binary, Kind::TooLarge, Kind::Unreadable]));
        self.files.extend(scan.files);
        self.asked.retain(|other| other.path != root.path);
        self.asked.push(root);
        Ok(lines.join("\n"))
    }

    /// Drops every root at or under `path`, which need not exist any more.
    pub fn drop_roots(&mut self, path: &str, cancel: &Cancel) -> Result<String> {
        let path = self.real_path(path).unwrap_or_else(|_| self.site.resolve(path));
        let name = self.site.show(&path);
        self.refresh(cancel)?;
        if !self.roots().any(|root| root.starts_with(&path)) {
            bail!("{name} is not an indexed root. The roots are: {}", self.names(self.roots()));
        }
        self.asked.retain(|root| !root.path.starts_with(&path));
        self.dropped.insert(path.clone());
        self.refresh(cancel)?;
        Ok(match self.roots().find(|root| path.starts_with(root)) {
            Some(outer) => format!("Dropped {name}, but the root {} still covers it.", self.site.show(outer)),
            None => format!("Dropped {name} from the index."),
        })
    }

    /// Looks at the disk, and gives the text files under `path`, or under every root.
    pub fn scope(&mut self, path: Option<&str>, cancel: &Cancel) -> Result<Scope> {
        let within = path.map_or(Ok("/".into()), |path| self.real_path(path))?;
        let overlaps = |root: &Path| root.starts_with(&within) || within.starts_with(root);
        let gaps = self.refresh(cancel)?.into_iter().filter(|(root, _)| overlaps(root));
        let mut gaps: Vec<_> = gaps.map(|(_, gap)| gap).take(MAX_NAMED).collect();
        let roots = self.roots().filter(|root| overlaps(root));
        let roots: Vec<_> = roots.map(|root| if within.starts_with(root) { &within } else { root }).collect();
        if let (Some(path), true) = (path, roots.is_empty()) {
            bail!("{path} is not indexed; add it with `index_directory`, or use `grep`");
        }
        let files = || self.files.iter().filter(|(file, _)| path.is_none() || file.starts_with(&within));
        gaps.extend(self.skipped(files(), &[Kind::TooLarge, Kind::Unreadable]));
        let named_files = roots.iter().filter_map(|root| self.files.get_key_value(*root));
        gaps.extend(self.skipped(named_files, &[Kind::Binary]));
        let ids: HashSet<_> =
            files().filter(|(_, file)| file.kind == Kind::Text).map(|(_, file)| file.id).collect();
        if let Some(path) = path.filter(|_| files().next().is_none()) {
            gaps.push(format!(
                "No file of {path} is indexed. If git ignores it, give it to `index_directory`."
            ));
        }
        let description =
            format!("{} (indexed: {})", text::count(ids.len(), "file"), self.names(roots.into_iter()));
        Ok(Scope { ids, description, gaps })
    }

    /// The text files of every root, as of the last scope.
    pub fn ids(&self) -> HashSet<u64> {
        self.texts.keys().copied().collect()
    }

    pub fn path(&self, id: u64) -> Option<String> {
        Some(self.site.show(self.texts.get(&id)?))
    }

    /// A file under the part of its path that says something about it: not the way to its root.
    pub fn document(&self, id: u64) -> Option<Document> {
        let path = self.texts.get(&id)?;
        let above_root = || self.roots().find(|root| path.starts_with(root))?.parent();
        let name = path.strip_prefix(&self.site.cwd).ok().or_else(|| path.strip_prefix(above_root()?).ok());
        Some(Document { name: name.unwrap_or(path).display().to_string(), text: scan::read(path)? })
    }

    /// The roots that were added by `index_directory`, if any were.
    pub fn asked_names(&self) -> Option<String> {
        (!self.asked.is_empty()).then(|| self.names(self.asked.iter().map(|root| root.path.as_path())))
    }

    /// Returns what it could not cover, each with the folder concerned.
    fn refresh(&mut self, cancel: &Cancel) -> Result<Vec<(PathBuf, String)>> {
        let (mut files, mut gaps) = (HashMap::with_capacity(self.files.len()), Vec::new());
        let gap = |root: &Path, words: &str| (root.to_owned(), format!("{} {words}.", self.site.show(root)));
        for root in &self.asked {
            let scan = root.scan(&self.files, cancel)?;
            if let Some(excess) = scan.excess {
                gaps.push(gap(&root.path, &format!("now {excess}, so only part was searched; use `grep`")));
            } else if !root.path.exists() {
                gaps.push(gap(&root.path, "no longer exists"));
            }
            files.extend(scan.files);
        }
        let discovery = discover(&self.site);
        if discovery.stopped {
            let words = "The working directory is too large to find every skill and AGENTS.md in it unasked.";
            gaps.push((self.site.cwd.clone(), words.into()));
        }
        let mut discovered: Vec<PathBuf> = Vec::new();
        for path in discovery.paths {
            if self.dropped.iter().chain(discovered.last()).any(|outer| path.starts_with(outer)) {
                continue;
            }
            let root = Root { path, obeys_ignore_files: false, limits: UNASKED_LIMITS };
            let scan = root.scan(&self.files, cancel)?;
            if let Some(excess) = scan.excess {
                gaps.push(gap(&root.path, &format!("{excess}, too much to index unasked")));
            } else {
                files.extend(scan.files);
                discovered.push(root.path);
            }
        }
        let texts = files.iter().filter(|(_, file)| file.kind == Kind::Text);
        self.texts = texts.map(|(path, file)| (file.id, path.clone())).collect();
        (self.files, self.discovered) = (files, discovered);
        Ok(gaps)
    }

    fn roots(&self) -> impl Iterator<Item = &Path> {
        self.asked.iter().map(|root| &root.path).chain(&self.discovered).map(PathBuf::as_path)
    }

    fn real_path(&self, path: &str) -> Result<PathBuf> {
        let absolute = self.site.resolve(path);
        absolute.canonicalize().with_context(|| format!("cannot open {}", absolute.display()))
    }

    fn skipped<'a>(
        &self,
        files: impl Iterator<Item = (&'a PathBuf, &'a File)>,
        kinds: &[Kind],
    ) -> Vec<String> {
        let mut left_out: Vec<_> = files.filter(|(_, file)| kinds.contains(&file.kind)).collect();
        left_out.sort_unstable_by_key(|(path, _)| *path);
        let reasons = [
            (Kind::Binary, "binary or UTF-16".into()),
            (Kind::TooLarge, format!("over {} (use `grep`)", text::size(MAX_FILE_BYTES))),
            (Kind::Unreadable, "unreadable".into()),
        ];
        let sentences = reasons.into_iter().filter_map(|(kind, reason)| {
            let mut paths = left_out.iter().filter(|(_, file)| file.kind == kind).peekable();
            paths.peek()?;
            Some(format!("Left out as {reason}: {}", self.names(paths.map(|(path, _)| path.as_path()))))
        });
        sentences.collect()
    }

    fn names<'a>(&self, mut paths: impl Iterator<Item = &'a Path>) -> String {
        let names: Vec<_> = paths.by_ref().take(MAX_NAMED).map(|path| self.site.show(path)).collect();
        match paths.count() {
            0 if names.is_empty() => "none".into(),
            0 => names.join(", "),
            more => format!("{} and {more} more", names.join(", ")),
        }
    }
}
