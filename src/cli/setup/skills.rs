//! `myco skills`: installing the bundled skills, and listing all.

use anyhow::Result;

use crate::config::Config;
use crate::extension::Library;
use crate::extension::bundled::{SKILLS, State};

pub fn sync(config: &Config) -> Result<String> {
    let mut report = String::new();
    for skill in &SKILLS {
        let is_disabled =
            config.settings.disabled_skills.iter().any(|name| name.eq_ignore_ascii_case(skill.name));
        let folder = config.site.show(&skill.folder(&config.site));
        let outcome = match (!is_disabled).then(|| skill.sync(&config.site)).transpose()? {
            None => "turned off by `disabled_skills`".into(),
            Some(State::Absent) => format!("installed in `{folder}`"),
            Some(State::Outdated) => "updated".into(),
            Some(State::Current) => "up to date".into(),
            Some(State::Edited) => format!("left as you edited it; delete `{folder}` to get myco's again"),
            Some(State::UsersOwn) => format!("left alone, since `{folder}` is your own"),
        };
        report += &format!("- **{}**: {outcome}\n", skill.name);
    }
    Ok(report)
}

pub fn list(config: &Config) -> String {
    let library = Library::load(config);
    let problems: String = library.warnings.iter().map(|warning| format!("\nWarning: {warning}\n")).collect();
    library.skills_report() + &problems
}
