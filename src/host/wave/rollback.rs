//! Taking one wave back, from the journal's record of it.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::base::Site;
use crate::call::{Call, Effect};
use crate::host::journal::{JournalEntry, Reversal, Writer};
use crate::tool::{Operation, Services, ToolOutput};

const WAVES_LISTED: usize = 5;

#[derive(Serialize, Deserialize)]
pub struct Rollback {
    /// The session's last wave by default.
    pub wave_id: Option<String>,
    /// Also restore the files that were changed since.
    #[serde(default)]
    pub force: bool,
}

impl Operation for Rollback {
    const METHOD: &str = "wave/rollback";
    const EFFECT: Effect = Effect::Write;
    type Reply = ToolOutput;
}

pub(super) fn install(services: &mut Services, site: &Arc<Site>) {
    let here = site.clone();
    services.add_operation(move |rollback: Rollback, call| rollback.perform(&here, call));
    let here = site.clone();
    services.add_preview(move |rollback: Rollback, call| {
        let (_, entry) = rollback.find(&here, call)?;
        Ok(Reversal::plan(&here, &[entry], rollback.force).preview(&here))
    });
}

/// Whether this host applied the wave and has not taken all of it back.
pub(super) fn is_standing(site: &Site, wave_id: &str) -> bool {
    entry_of(site, wave_id).is_some_and(|entry| !entry.is_undone())
}

impl Rollback {
    fn perform(&self, site: &Site, call: &Call) -> Result<ToolOutput> {
        let writer = Writer::new(site, call);
        let (id, entry) = self.find(site, call)?;
        let reversal = Reversal::plan(site, std::slice::from_ref(&entry), self.force);
        let attempted = reversal.revert_count();
        let outcome = reversal.perform(&writer)?;
        let restored_any = attempted > outcome.failed;
        let is_complete = outcome.spared + outcome.failed == 0;
        if is_complete {
            entry.mark_undone()?;
        }
        let headline = match (restored_any, is_complete) {
            (true, true) => format!("Rolled back {id}."),
            (true, false) => format!("Rolled back {id} in part."),
            (false, true) => format!("Nothing of {id} was left to roll back."),
            (false, false) => format!("Nothing of {id} was rolled back."),
        };
        let mut text = format!("{headline}\n{}", outcome.report);
        if outcome.spared > 0 && !self.force {
            text += "`force` would discard the later changes too.";
        }
        let is_error = outcome.failed > 0 || (!restored_any && !is_complete);
        Ok(ToolOutput { is_error, ..text.into() })
    }

    /// The wave's id and its record.
    fn find(&self, site: &Site, call: &Call) -> Result<(String, JournalEntry)> {
        let entry = match &self.wave_id {
            Some(id) => entry_of(site, id),
            None => JournalEntry::of_session(site, &call.turn.session)?
                .into_iter()
                .rfind(|entry| entry.wave().is_some()),
        };
        let id = entry.as_ref().and_then(JournalEntry::wave).map(|wave| wave.id.clone());
        let (Some(id), Some(entry)) = (id, entry) else { bail!("{}", self.not_found(site)) };
        ensure!(!entry.is_undone(), "{id} was already taken back. For an earlier wave, give its wave_id");
        Ok((id, entry))
    }

    /// Lists other sessions' waves too, because after a kill nobody has seen the id.
    fn not_found(&self, site: &Site) -> String {
        let problem = match &self.wave_id {
            Some(id) => format!("this host has no record of a wave `{id}`"),
            None => "this session has applied no wave on this host".into(),
        };
        let mut others = String::new();
        let standing = JournalEntry::of_host(site).filter(|entry| !entry.is_undone());
        for wave in standing.filter_map(|entry| entry.wave().cloned()).take(WAVES_LISTED) {
            others += &format!("\n- {} in {}", wave.id, wave.root.display());
        }
        if others.is_empty() { problem } else { format!("{problem}. Its latest waves, for wave_id:{others}") }
    }
}

fn entry_of(site: &Site, wave_id: &str) -> Option<JournalEntry> {
    JournalEntry::of_host(site).find(|entry| entry.wave().is_some_and(|wave| wave.id == wave_id))
}
