//! Landing a wave: the whole files that several workers handed in, all of them or none.

mod claims;
mod content;
mod paths;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::journal::{FileChange, JournalEntry, Reversal, Wave, Writer};
use crate::base::{Site, short_id, text};
use crate::call::{Call, Effect};
use crate::tool::{FileStamp, Operation, Services, ToolOutput};
use claims::Landing;

const MAX_DIFF_BYTES: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
pub struct Apply {
    /// The folder that the paths are relative to; the host's working directory by default.
    pub root: Option<String>,
    pub workers: Vec<Worker>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Worker {
    pub id: String,
    pub files: Vec<File>,
    /// The files that it read on this host, oldest first.
    pub seen: Vec<FileStamp>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct File {
    pub path: String,
    pub content: String,
}

#[derive(Serialize, Deserialize)]
pub struct Rollback {
    /// The session's last wave by default.
    pub wave_id: Option<String>,
    pub force: bool,
}

impl Operation for Apply {
    const METHOD: &str = "wave/apply";
    const EFFECT: Effect = Effect::Write;
    type Reply = ToolOutput;
}

impl Operation for Rollback {
    const METHOD: &str = "wave/rollback";
    const EFFECT: Effect = Effect::Write;
    type Reply = ToolOutput;
}

pub fn install(services: &mut Services, site: &Arc<Site>) {
    let here = site.clone();
    services.add_operation(move |wave: Apply, call| wave.perform(&here, call));
    let here = site.clone();
    services.add_preview(move |wave: Apply, call| Ok(Landing::check(&wave, &here, call)?.diff));
    let here = site.clone();
    services.add_operation(move |rollback: Rollback, call| rollback.perform(&here, call));
    let here = site.clone();
    services.add_preview(move |rollback: Rollback, call| {
        let (_, entry) = rollback.find(&here, call)?;
        Ok(Reversal::plan(&here, &[entry], rollback.force).preview(&here))
    });
}

impl Apply {
    fn perform(&self, site: &Site, call: &Call) -> Result<ToolOutput> {
        let writer = Writer::new(site, call);
        let Landing { root, files, listing, diff } = Landing::check(self, site, call)?;
        let id = format!("wave_{}", short_id());
        let files: Vec<_> = files.into_iter().map(|file| FileChange::Write { file, mode: None }).collect();
        writer.write_all(Some(Wave { id: id.clone(), root }), &files)?;
        let text = format!(
            "Applied {id}: {}. Build and test before you go on.\n{listing}",
            text::count(files.len(), "file")
        );
        Ok(ToolOutput { diff: Some(text::clip(&diff, MAX_DIFF_BYTES).into()), ..text.into() })
    }

    fn real_root(&self, site: &Site) -> Result<PathBuf> {
        let root = site.resolve(self.root.as_deref().unwrap_or("."));
        let real = root
            .canonicalize()
            .with_context(|| format!("cannot use {} as the wave's root", root.display()))?;
        ensure!(real.is_dir(), "the wave's root {} is not a folder", root.display());
        Ok(real)
    }
}

impl Rollback {
    fn perform(&self, site: &Site, call: &Call) -> Result<ToolOutput> {
        let writer = Writer::new(site, call);
        let (id, entry) = self.find(site, call)?;
        let outcome = Reversal::plan(site, std::slice::from_ref(&entry), self.force).perform(&writer)?;
        if outcome.spared + outcome.failed == 0 {
            entry.mark_undone()?;
            return Ok(format!("Rolled back {id}.\n{}", outcome.report).into());
        }
        let mut text = format!("Rolled back {id} in part.\n{}", outcome.report);
        if outcome.spared > 0 && !self.force {
            text += "`force` would discard the later changes too.";
        }
        Ok(ToolOutput { is_error: outcome.failed > 0, ..text.into() })
    }

    fn find(&self, site: &Site, call: &Call) -> Result<(String, JournalEntry)> {
        let named = |entry: JournalEntry| Some((entry.wave()?.id.clone(), entry));
        let found = match &self.wave_id {
            Some(wanted) => JournalEntry::of_host(site).filter_map(named).find(|(id, _)| id == wanted),
            None => JournalEntry::of_session(site, &call.turn.session)?.into_iter().rev().find_map(named),
        };
        let Some((id, entry)) = found else { bail!("{}", self.not_found(site)) };
        ensure!(!entry.is_undone(), "{id} was already taken back. For an earlier wave, give its wave_id");
        Ok((id, entry))
    }

    /// Names other sessions' waves too: after a kill, nobody has seen the id.
    fn not_found(&self, site: &Site) -> String {
        let standing = JournalEntry::of_host(site).filter(|entry| !entry.is_undone());
        let describe = |entry: JournalEntry| {
            entry.wave().map(|wave| format!("\n- {} in {}", wave.id, wave.root.display()))
        };
        let others: String = standing.filter_map(describe).take(5).collect();
        let problem = match &self.wave_id {
            Some(id) => format!("this host has no record of a wave `{id}`"),
            None => "this session has applied no wave on this host".into(),
        };
        if others.is_empty() { problem } else { format!("{problem}. Its latest waves, for wave_id:{others}") }
    }
}
