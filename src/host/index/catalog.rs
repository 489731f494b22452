//! The watched roots of a host and the files under them, brought up to date for each search.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::discover::discover;
use super::scan::{self, FileKind, FileVersion, Limits, MAX_FILE_BYTES, Root};
use super::text_index::Document;
use crate::base::{Cancel, Site, text};

const MAX_ROOTS: usize = 32;
const ADDED_ROOT_LIMITS: Limits = Limits { entries: 20_000, text_bytes: 64 << 20 };
const DISCOVERED_ROOT_LIMITS: Limits = Limits { entries: 1_000, text_bytes: 8 << 20 };
/// How many paths one sentence of a result lists.
const MAX_NAMED: usize = 8;

pub struct Catalog {
    site: Site,
    /// The roots that `index_directory` added.
    added: Vec<AddedRoot>,
    /// The skills and guidance files that the last search found by itself.
    discovered: Vec<PathBuf>,
    /// Discovery leaves out whatever lies under these.
    dropped: HashSet<PathBuf>,
    files: Files,
    /// The text files among them, by id.
    text_files: HashMap<u64, PathBuf>,
}

/// What one search covers.
pub struct Scope {
    pub ids: HashSet<u64>,
    /// The roots, in words.
    pub description: String,
    /// What was left out, a sentence each.
    pub gaps: Vec<String>,
}

struct AddedRoot {
    /// The path as it was given, made absolute. It may lead through a link such as `current`, which
    /// can later point elsewhere.
    given: PathBuf,
    root: Root,
}

/// A folder that could not be covered whole.
struct Gap {
    folder: PathBuf,
    sentence: String,
}

type Files = HashMap<PathBuf, FileVersion>;

impl Catalog {
    pub fn new(site: Site) -> Self {
        Self {
            site,
            added: Vec::new(),
            discovered: Vec::new(),
            dropped: HashSet::new(),
            files: Files::new(),
            text_files: HashMap::new(),
        }
    }

    pub fn add_root(&mut self, path: &str, cancel: &Cancel) -> Result<String> {
        let given = self.site.resolve(path);
        let mut root =
            Root { path: self.real_path(path)?, obeys_ignore_files: true, limits: ADDED_ROOT_LIMITS };
        let name = self.site.show(&root.path);
        let others = self.added.iter().filter(|other| other.given != given).count();
        ensure!(others < MAX_ROOTS, "{MAX_ROOTS} roots are indexed already; drop one first, or use `grep`");
        if root.path.is_dir() {
            root.path.read_dir().with_context(|| format!("cannot list {name}"))?;
        }

        let mut scan = root.scan(&self.files, cancel)?;
        if scan.files.is_empty() && scan.exceeded_limit.is_none() && root.path.is_dir() {
            // Whoever names a folder that git ignores whole wants it all the same. One that is really
            // empty goes on obeying the ignore files.
            root.obeys_ignore_files = false;
            scan = root.scan(&self.files, cancel)?;
            root.obeys_ignore_files = scan.files.is_empty();
        }
        if let Some(limit) = scan.exceeded_limit {
            bail!(
                "{name} is too large to index: it {limit}. Search it with `grep`, or index a smaller folder"
            );
        }

        let found: Vec<_> = scan.files.iter().map(|(path, file)| (path, file)).collect();
        let text_files = found.iter().filter(|(_, file)| file.kind == FileKind::Text).count();
        let count = text::count(text_files, "text file");
        let mut lines = vec![format!("Watching {name}: {count}, {}.", text::size(scan.text_bytes))];
        for kind in [FileKind::Binary, FileKind::TooLarge, FileKind::Unreadable] {
            lines.extend(self.left_out(&found, kind));
        }

        self.files.extend(scan.files);
        self.added.retain(|other| other.given != given);
        self.added.push(AddedRoot { given, root });
        Ok(lines.join("\n"))
    }

    /// Drops every root at or under `path`, which need not exist any more.
    pub fn drop_roots(&mut self, path: &str, cancel: &Cancel) -> Result<String> {
        let given = self.site.resolve(path);
        let real = given.canonicalize().unwrap_or_else(|_| given.clone());
        let name = self.site.show(&real);
        self.refresh(cancel)?;

        let added_before = self.added.len();
        self.added.retain(|added| !added.given.starts_with(&given) && !added.root.path.starts_with(&real));
        let has_discovered = self.discovered.iter().any(|root| root.starts_with(&real));
        if self.added.len() == added_before && !has_discovered {
            bail!("{name} is not an indexed root. The roots are: {}", self.names(self.roots()));
        }
        self.dropped.insert(real.clone());
        self.refresh(cancel)?;
        Ok(match self.roots().find(|root| real.starts_with(root)) {
            Some(outer) => format!("Dropped {name}, but the root {} still covers it.", self.site.show(outer)),
            None => format!("Dropped {name} from the index."),
        })
    }

    /// Looks at the disk, and gives the text files under `path`, or under every root.
    pub fn scope(&mut self, path: Option<&str>, cancel: &Cancel) -> Result<Scope> {
        let within = match path {
            Some(path) => self.real_path(path)?,
            None => PathBuf::from("/"),
        };
        let overlaps = |folder: &Path| folder.starts_with(&within) || within.starts_with(folder);
        let relevant_gaps = self.refresh(cancel)?.into_iter().filter(|gap| overlaps(&gap.folder));
        let mut gaps: Vec<_> = relevant_gaps.map(|gap| gap.sentence).take(MAX_NAMED).collect();

        let mut roots: Vec<&Path> = Vec::new();
        for root in self.roots().filter(|root| overlaps(root)) {
            roots.push(if within.starts_with(root) { &within } else { root });
        }
        let files: Vec<_> =
            self.files.iter().filter(|(file, _)| path.is_none() || file.starts_with(&within)).collect();
        if let Some(path) = path {
            ensure!(!roots.is_empty(), "{path} is not indexed; add it with `index_directory`, or use `grep`");
            if files.is_empty() {
                gaps.push(format!(
                    "No file of {path} is indexed. If git ignores it, give it to `index_directory`."
                ));
            }
        }

        gaps.extend(self.left_out(&files, FileKind::TooLarge));
        gaps.extend(self.left_out(&files, FileKind::Unreadable));
        // Binary files are expected in a folder. One is worth naming only where it is a root itself.
        let root_files: Vec<_> = roots.iter().filter_map(|root| self.files.get_key_value(*root)).collect();
        gaps.extend(self.left_out(&root_files, FileKind::Binary));

        let text_files = files.iter().filter(|(_, file)| file.kind == FileKind::Text);
        let ids: HashSet<_> = text_files.map(|(_, file)| file.id).collect();
        let description =
            format!("{} (indexed: {})", text::count(ids.len(), "file"), self.names(roots.into_iter()));
        Ok(Scope { ids, description, gaps })
    }

    /// The text files of every root, as of the last scope.
    pub fn ids(&self) -> HashSet<u64> {
        self.text_files.keys().copied().collect()
    }

    pub fn path(&self, id: u64) -> Option<String> {
        Some(self.site.show(self.text_files.get(&id)?))
    }

    /// [`Catalog::scope`] without the files that deny rules keep `call` from.
    pub fn permitted_scope(&mut self, path: Option<&str>, call: &crate::call::Call) -> Result<Scope> {
        let mut scope = self.scope(path, &call.cancel)?;
        let denied = call.denied_at(&self.site);
        let all = scope.ids.len();
        scope.ids.retain(|id| self.text_files.get(id).is_none_or(|file| !denied.hides(file)));
        if scope.ids.len() < all {
            scope.gaps.push("A deny rule of the user's left some files out.".into());
        }
        Ok(scope)
    }

    pub fn text(&self, id: u64) -> Option<String> {
        scan::read(self.text_files.get(&id)?)
    }

    pub fn document(&self, id: u64) -> Option<Document> {
        let path = self.text_files.get(&id)?;
        Some(Document::new(&self.searchable_name(path).to_string_lossy(), &scan::read(path)?))
    }

    /// The roots that were added by `index_directory`, if any were.
    pub fn added_names(&self) -> Option<String> {
        if self.added.is_empty() {
            return None;
        }
        Some(self.names(self.added.iter().map(|added| added.given.as_path())))
    }

    /// `path` without the folders above its root. With them, a search for `home` would match every file.
    fn searchable_name<'a>(&self, path: &'a Path) -> &'a Path {
        if let Ok(relative) = path.strip_prefix(&self.site.cwd) {
            return relative;
        }
        match self.roots().find(|root| path.starts_with(root)).and_then(Path::parent) {
            Some(above_root) => path.strip_prefix(above_root).unwrap_or(path),
            None => path,
        }
    }

    /// Scans every root again, and returns what it could not cover.
    fn refresh(&mut self, cancel: &Cancel) -> Result<Vec<Gap>> {
        for added in &mut self.added {
            // A path that leads nowhere now is scanned as it was given, and found to be missing.
            added.root.path = added.given.canonicalize().unwrap_or_else(|_| added.given.clone());
        }
        let mut files = Files::with_capacity(self.files.len());
        let mut gaps = Vec::new();
        self.scan_added(&mut files, &mut gaps, cancel)?;
        self.discovered = self.scan_discovered(&mut files, &mut gaps, cancel)?;

        let text_files = files.iter().filter(|(_, file)| file.kind == FileKind::Text);
        self.text_files = text_files.map(|(path, file)| (file.id, path.clone())).collect();
        self.files = files;
        Ok(gaps)
    }

    fn scan_added(&self, files: &mut Files, gaps: &mut Vec<Gap>, cancel: &Cancel) -> Result<()> {
        for AddedRoot { root, .. } in &self.added {
            let scan = root.scan(&self.files, cancel)?;
            if let Some(limit) = scan.exceeded_limit {
                gaps.push(
                    self.gap(&root.path, &format!("now {limit}, so only part was searched; use `grep`")),
                );
            } else if !root.path.exists() {
                gaps.push(self.gap(&root.path, "no longer exists"));
            }
            files.extend(scan.files);
        }
        Ok(())
    }

    /// Returns the roots that it found and could index.
    fn scan_discovered(
        &self,
        files: &mut Files,
        gaps: &mut Vec<Gap>,
        cancel: &Cancel,
    ) -> Result<Vec<PathBuf>> {
        let discovery = discover(&self.site);
        if discovery.stopped {
            let sentence =
                "The working directory is too large to find every skill and AGENTS.md in it unasked.";
            gaps.push(Gap { folder: self.site.cwd.clone(), sentence: sentence.into() });
        }
        let mut roots: Vec<PathBuf> = Vec::new();
        for path in discovery.paths {
            // The paths are sorted, so a folder that holds this one would be the last that was taken.
            let is_covered = roots.last().is_some_and(|outer| path.starts_with(outer));
            if is_covered || self.dropped.iter().any(|outer| path.starts_with(outer)) {
                continue;
            }
            let root = Root { path, obeys_ignore_files: false, limits: DISCOVERED_ROOT_LIMITS };
            let scan = root.scan(&self.files, cancel)?;
            if let Some(limit) = scan.exceeded_limit {
                gaps.push(self.gap(&root.path, &format!("{limit}, too much to index unasked")));
            } else {
                files.extend(scan.files);
                roots.push(root.path);
            }
        }
        Ok(roots)
    }

    fn gap(&self, folder: &Path, problem: &str) -> Gap {
        Gap { folder: folder.to_owned(), sentence: format!("{} {problem}.", self.site.show(folder)) }
    }

    fn roots(&self) -> impl Iterator<Item = &Path> {
        self.added.iter().map(|added| &added.root.path).chain(&self.discovered).map(PathBuf::as_path)
    }

    fn real_path(&self, path: &str) -> Result<PathBuf> {
        let absolute = self.site.resolve(path);
        absolute.canonicalize().with_context(|| format!("cannot open {}", absolute.display()))
    }

    /// A sentence that names the files of one kind, if there are any and that kind is not indexed.
    fn left_out(&self, files: &[(&PathBuf, &FileVersion)], kind: FileKind) -> Option<String> {
        let reason = match kind {
            FileKind::Text => return None,
            FileKind::Binary => "binary or UTF-16".into(),
            FileKind::TooLarge => format!("over {} (use `grep`)", text::size(MAX_FILE_BYTES)),
            FileKind::Unreadable => "unreadable".into(),
        };
        let of_kind = files.iter().filter(|(_, file)| file.kind == kind);
        let mut paths: Vec<&Path> = of_kind.map(|(path, _)| path.as_path()).collect();
        if paths.is_empty() {
            return None;
        }
        paths.sort_unstable();
        Some(format!("Left out as {reason}: {}", self.names(paths.into_iter())))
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
