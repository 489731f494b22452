//! The user's and the project's guidance files, as sections of the prompt.

use crate::base::Site;
use crate::host::guidance::Finder;

/// A section for each file that applies from the start. One that cannot be used, or not whole, is told to `warn`.
pub fn project_guidance(site: &Site, mut warn: impl FnMut(String)) -> Vec<String> {
    let found = Finder::new(site).at_start();
    for warning in found.warnings {
        warn(warning);
    }
    let sections =
        found.files.iter().map(|file| format!("# The user's instructions in {}\n\n{}", file.name, file.text));
    sections.collect()
}
