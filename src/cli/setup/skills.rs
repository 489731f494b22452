//! `myco skills`: installing the bundled skills, and listing all.

use std::sync::Arc;

use anyhow::Result;

use crate::config::Config;
use crate::extension::Library;
use crate::extension::bundled::{BundledSkill, CopyState, SKILLS};

pub fn install(config: &Config) -> Result<String> {
    let mut report = String::new();
    for skill in &SKILLS {
        report += &format!("- **{}**: {}\n", skill.name, install_one(skill, config)?);
    }
    Ok(report)
}

pub fn list(config: &Arc<Config>) -> String {
    let library = Library::load(config);
    let mut report = library.skills_report();
    for warning in &library.warnings {
        report += &format!("\nWarning: {warning}\n");
    }
    report
}

/// Returns what became of the skill.
fn install_one(skill: &BundledSkill, config: &Config) -> Result<String> {
    if config.settings.disabled_skills.iter().any(|name| name.eq_ignore_ascii_case(skill.name)) {
        return Ok("turned off by `disabled_skills`".into());
    }
    let folder = config.site.show(&skill.folder(&config.site));
    Ok(match skill.sync(&config.site)? {
        CopyState::Absent => format!("installed in `{folder}`"),
        CopyState::Outdated => "updated".into(),
        CopyState::Current => "up to date".into(),
        CopyState::Edited => format!("left as you edited it; delete `{folder}` to get myco's again"),
        CopyState::UsersOwn => format!("left alone, since `{folder}` is your own"),
    })
}
