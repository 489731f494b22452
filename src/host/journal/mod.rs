//! The journal. Every write that myco itself makes to a user's file goes through here, so that
//! `/undo`, `/diff` and a wave's rollback can find what was there before. What commands change in a git
//! working tree is added afterwards.

mod change;
mod commands;
pub mod diff;
mod disk;
mod folders;
mod gap;
mod incoming;
mod pending;
mod revert;
mod store;
mod undo;
mod writer;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use disk::{Existing, MAX_FILE_BYTES};
pub use incoming::Incoming;
pub use revert::Reversal;
pub use store::{Cause, JournalEntry, Wave, forget};
pub use undo::Standing;
pub use writer::{FileChange, Replacement, Writer};

use self::commands::Recorder;
use crate::base::Site;
use crate::call::Effect;
use crate::tool::{Operation, Services, ToolOutput};

/// Lists the turns of the calling session that can still be undone, oldest first.
#[derive(Serialize, Deserialize)]
pub struct Turns {}

/// Says what can be undone and redone of the calling session.
#[derive(Serialize, Deserialize)]
pub struct Status {}

/// Takes back one turn's changes. The reply's text is a Markdown list, empty if the turn changed nothing
/// here. It has the error flag if a file was spared or could not be restored. For a turn that was not
/// recorded in full, the first request only says so.
#[derive(Serialize, Deserialize)]
pub struct Undo {
    pub turn: u32,
    /// The agent's time, which comes back in [`Standing::last_undo_ms`].
    #[serde(default)]
    pub at_ms: i64,
}

/// Takes back the calling session's newest undo. The reply is like that of [`Undo`].
#[derive(Serialize, Deserialize)]
pub struct Redo {}

/// Comes before a turn's first command in each of `dirs`. The reply says whether any working tree is
/// being watched, so that [`Settle`] must follow.
#[derive(Serialize, Deserialize)]
pub struct Watch {
    pub dirs: Vec<String>,
}

/// Comes at the end of the turn, and records what has changed in the trees being watched.
#[derive(Serialize, Deserialize)]
pub struct Settle {}

/// A unified diff of the files that the calling session changed, from before its first change to now.
#[derive(Serialize, Deserialize)]
pub struct Diff {}

impl Operation for Turns {
    const METHOD: &str = "journal/turns";
    const EFFECT: Effect = Effect::Read;
    type Reply = BTreeSet<u32>;
}

impl Operation for Status {
    const METHOD: &str = "journal/status";
    const EFFECT: Effect = Effect::Read;
    type Reply = Standing;
}

impl Operation for Undo {
    const METHOD: &str = "journal/undo";
    const EFFECT: Effect = Effect::Write;
    type Reply = ToolOutput;
}

impl Operation for Redo {
    const METHOD: &str = "journal/redo";
    const EFFECT: Effect = Effect::Write;
    type Reply = ToolOutput;
}

impl Operation for Watch {
    const METHOD: &str = "journal/watch";
    const EFFECT: Effect = Effect::Record;
    type Reply = bool;
}

impl Operation for Settle {
    const METHOD: &str = "journal/settle";
    const EFFECT: Effect = Effect::Record;
    type Reply = ();
}

impl Operation for Diff {
    const METHOD: &str = "journal/diff";
    const EFFECT: Effect = Effect::Read;
    type Reply = String;
}

pub fn install(services: &mut Services, site: &Arc<Site>) {
    let recorder = Arc::new(Recorder::new(site.clone()));
    let watcher = recorder.clone();
    let here = site.clone();
    services.add_operation(move |Watch { dirs }, call| {
        // A command such as `git add .` would take them for the user's.
        pending::clear_abandoned(&here);
        watcher.watch(&dirs, call)
    });
    let settler = recorder.clone();
    services.add_operation(move |Settle {}, call| {
        settler.finish(call);
        Ok(())
    });
    let here = site.clone();
    services.add_operation(move |Status {}, call| {
        recorder.wait();
        Ok(Standing { is_in_repository: recorder.covers_working_dir(call), ..undo::standing(&here, call)? })
    });
    let here = site.clone();
    services.add_operation(move |Turns {}, call| Ok(undo::standing(&here, call)?.turns));
    let here = site.clone();
    services.add_operation(move |Undo { turn, at_ms }, call| undo::undo(&here, turn, at_ms, call));
    let here = site.clone();
    services.add_preview(move |Undo { turn, .. }, call| undo::preview(&here, turn, call));
    let here = site.clone();
    services.add_operation(move |Redo {}, call| undo::redo(&here, call));
    let here = site.clone();
    services.add_operation(move |Diff {}, call| undo::session_diff(&here, call));
}
