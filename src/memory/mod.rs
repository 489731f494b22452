//! What outlasts a session: memory shared by every project, a project's own memory, and the
//! guidelines in its AGENTS.md.

pub mod guideline;
pub mod project;
mod project_files;
mod record;
mod report;
#[cfg(feature = "index")]
mod search;
pub mod shared;
mod tools;

pub use self::report::memory_report;
pub use self::tools::tools;

/// The entries of a store, and a sentence on each file in it that cannot be read.
pub struct Contents<Entry> {
    pub entries: Vec<Entry>,
    pub problems: Vec<String>,
}

impl<Entry> Contents<Entry> {
    /// The first few problems, a line each.
    pub fn warnings(&self) -> Vec<String> {
        const SHOWN: usize = 5;
        let more = self.problems.len().saturating_sub(SHOWN);
        let rest = (more > 0).then(|| format!("{more} more could not be read."));
        self.problems.iter().take(SHOWN).map(|problem| format!("Left out: {problem}")).chain(rest).collect()
    }
}

impl<Entry> FromIterator<anyhow::Result<Entry>> for Contents<Entry> {
    fn from_iter<I: IntoIterator<Item = anyhow::Result<Entry>>>(results: I) -> Self {
        let (mut entries, mut problems) = (Vec::new(), Vec::new());
        for result in results {
            match result {
                Ok(entry) => entries.push(entry),
                // Another process deleted it since the folder was listed.
                Err(error) if crate::base::files::is_missing(&error) => {}
                Err(error) => problems.push(format!("{error:#}")),
            }
        }
        problems.sort();
        Self { entries, problems }
    }
}
