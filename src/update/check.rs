//! Asks the source for its version at most once a day, and tells the user of a newer one.

use std::sync::Arc;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::origin::{Installation, Version};
use super::scratch::{self, Scratch};
use crate::base::{VERSION, files, threads};
use crate::config::Config;
use crate::event::Events;

const FORMAT: u32 = 1;
const INTERVAL: SignedDuration = SignedDuration::from_hours(24);

/// `~/.myco/update/check.json`. One that cannot be read costs one early check.
#[derive(Serialize, Deserialize)]
struct LastCheck {
    version: u32,
    time: Timestamp,
    source: String,
    newest: Option<Version>,
}

/// Returns at once. A check that fails is only logged: nobody asked for it.
pub fn check_in_background(config: Arc<Config>, events: Events) {
    if config.offline || !config.settings.auto_update.show_startup_toast {
        return;
    }
    let _ = threads::start("update check", move || match newest(&config) {
        Ok(Some(newest)) if newest.rank() > Version::running().rank() => {
            events.info(format!("myco {newest} is out; this is {VERSION}. Run: myco update"));
        }
        Ok(_) => {}
        Err(error) => log::info!("no update check: {error:#}"),
    });
}

fn newest(config: &Config) -> Result<Option<Version>> {
    let installation = Installation::find()?;
    if let Some(archives) = installation.unpacked.as_ref().and_then(|unpacked| unpacked.source.as_ref()) {
        return once_a_day(config, archives.to_string(), |scratch| Ok(archives.newest(scratch)?.version));
    }
    let Some(source) = installation.source(config) else { return Ok(None) };
    once_a_day(config, source.to_string(), |scratch| Ok(source.newest(scratch)?.version))
}

/// What `ask` answers, or what it answered about the same `source` within the last day.
fn once_a_day(
    config: &Config,
    source: String,
    ask: impl FnOnce(&Scratch) -> Result<Version>,
) -> Result<Option<Version>> {
    let scratch = Scratch::claim(&config.site, "check")?;
    let path = scratch::folder(&config.site).join("check.json");
    let mut check = LastCheck { version: FORMAT, time: Timestamp::now(), source, newest: None };

    let last = files::read_bytes(&path, 64 << 10).ok().and_then(|json| serde_json::from_slice(&json).ok());
    if let Some(last) = last.filter(|last: &LastCheck| last.version == FORMAT && last.source == check.source)
    {
        if check.time.duration_since(last.time).abs() < INTERVAL {
            return Ok(last.newest);
        }
        check.newest = last.newest;
    }
    // Saved before asking too, so that a source that fails or hangs is not asked at every start.
    files::write_private(&path, &serde_json::to_vec(&check)?)?;
    check.newest = Some(ask(&scratch)?);
    files::write_private(&path, &serde_json::to_vec(&check)?)?;
    Ok(check.newest)
}
