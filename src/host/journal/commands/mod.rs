//! Recording what commands change. A working tree is looked at before a turn's first command there and
//! again at the turn's end, and the difference becomes an entry of the journal. So the turn's other
//! commands cost nothing, and what the user changes between turns is in no entry.

mod compare;
mod snapshot;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow, ensure};

use self::snapshot::Snapshot;
use super::Writer;
use super::gap::Gap;
use super::store::{self, Cause};
use crate::base::{Cancel, Cancelled, Site, lock};
use crate::call::{Call, Confinement, TurnRef};
use crate::host::repository::git::{Git, Refused, TooSlow};

/// How many trees, submodules included, one turn may watch on one host.
const MAX_TREES: usize = 64;

pub struct Recorder {
    site: Arc<Site>,
    /// Held while a tree is looked at, so that other commands and an undo wait for the look.
    watched: Mutex<Vec<Watched>>,
    /// Trees that git could not look through in time. Each later turn would wait as long in vain.
    too_slow: Mutex<BTreeSet<PathBuf>>,
}

/// A tree in which a turn runs commands.
struct Watched {
    root: PathBuf,
    turn: TurnRef,
    /// The tightest that any of those commands has.
    confinement: Confinement,
    /// The number of the journal's last entry at the snapshot.
    since: u64,
    /// Or why there is none.
    snapshot: Result<Snapshot>,
    /// It stands until the changes are recorded, so that a kill meanwhile is not mistaken for no change.
    gap: Gap,
}

impl Recorder {
    pub fn new(site: Arc<Site>) -> Self {
        Self { site, watched: Mutex::default(), too_slow: Mutex::default() }
    }

    /// Begins to watch the working trees that hold `dirs`. Returns whether the session watches any.
    pub fn watch(&self, dirs: &[String], call: &Call) -> Result<bool> {
        let mut watched = lock(&self.watched);
        let is_ours = |tree: &Watched| tree.turn.session == call.turn.session;
        for tree in watched.iter_mut().filter(|tree| is_ours(tree)) {
            tree.confinement = tree.confinement.and(call.permit.confinement);
        }
        let mut roots: Vec<PathBuf> =
            dirs.iter().filter_map(|dir| self.root_of(&self.site.resolve(dir))).collect();
        while let Some(root) = roots.pop() {
            if watched.iter().any(|tree| is_ours(tree) && tree.root == root) {
                continue;
            }
            let snapshot = match self.take_snapshot(&root, watched.len(), call) {
                Ok(None) => continue,
                Ok(Some(snapshot)) => Ok(snapshot),
                Err(error) if error.is::<Cancelled>() => return Err(error),
                Err(error) => Err(error),
            };
            if let Ok(snapshot) = &snapshot {
                roots.extend(snapshot.submodules.iter().filter(|dir| dir.join(".git").exists()).cloned());
            }
            watched.push(Watched {
                root,
                turn: call.turn.clone(),
                confinement: call.permit.confinement,
                since: store::last_number(&self.site, &call.turn.session),
                snapshot,
                gap: Gap::open(&self.site, &call.turn),
            });
        }
        Ok(watched.iter().any(is_ours))
    }

    /// Records what has changed in the trees that the session watches, and stops watching them.
    pub fn finish(&self, call: &Call) {
        let mut watched = lock(&self.watched);
        for tree in watched.extract_if(.., |tree| tree.turn.session == call.turn.session) {
            // An interrupted turn has changed files too, so nothing cancels this.
            let call = Call::new(call.agent.clone(), tree.turn.clone(), Cancel::new());
            match self.record(&tree, &call) {
                Ok(()) => {
                    let _writer = Writer::new(&self.site, &call);
                    tree.gap.close();
                }
                Err(error) => tree.gap.explain(&error),
            }
        }
    }

    /// Waits for a look at a tree that is under way, as it may be after an interrupt.
    pub fn wait(&self) {
        drop(lock(&self.watched));
    }

    /// Whether commands in the working directory can be recorded.
    pub fn covers_working_dir(&self, call: &Call) -> bool {
        let Some(root) = self.root_of(&self.site.cwd) else { return false };
        let Some(git) = Git::new(&root, &self.site, Confinement::NONE, &call.cancel) else { return false };
        git.start(&["rev-parse", "--show-toplevel"]).and_then(|running| running.finish()).is_ok()
    }

    /// A home directory that is kept in git is no project, and far too large to look through.
    fn root_of(&self, dir: &Path) -> Option<PathBuf> {
        // Over plain sh the files are on another machine, and a look at each would take far too long.
        if self.site.plain_sh().is_some() {
            return None;
        }
        let dir = dir.canonicalize().ok()?;
        let root = dir.ancestors().find(|dir| dir.join(".git").exists())?;
        let is_home = self.site.home.canonicalize().is_ok_and(|home| home.starts_with(root));
        if is_home { None } else { Some(root.into()) }
    }

    /// `None` if git is missing or does not take `root` for a working tree.
    fn take_snapshot(&self, root: &Path, trees_watched: usize, call: &Call) -> Result<Option<Snapshot>> {
        let Some(git) = Git::new(root, &self.site, call.permit.confinement, &call.cancel) else {
            return Ok(None);
        };
        ensure!(trees_watched < MAX_TREES, "its commands ran in over {MAX_TREES} working trees");
        ensure!(!lock(&self.too_slow).contains(root), TooSlow);
        match Snapshot::take(&git) {
            Ok(snapshot) => Ok(Some(snapshot)),
            Err(error) if error.is::<Refused>() => Ok(None),
            Err(error) => {
                if error.is::<TooSlow>() {
                    lock(&self.too_slow).insert(root.into());
                }
                Err(error)
            }
        }
    }

    fn record(&self, tree: &Watched, call: &Call) -> Result<()> {
        let snapshot = tree.snapshot.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        let git = Git::new(&tree.root, &self.site, tree.confinement, &call.cancel).context("git is gone")?;
        let changes = compare::changes_since(snapshot, &git)?;
        if !changes.is_empty() {
            let cause = Cause::Commands { since: tree.since };
            Writer::new(&self.site, call).record(cause, None, changes.into_iter().map(Ok))?;
        }
        Ok(())
    }
}
