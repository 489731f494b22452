//! What outlasts a session: memory shared by every project, a project's own memory, and the
//! guidelines in its AGENTS.md.

mod folder;
mod guideline;
mod project;
mod project_files;
mod record;
mod report;
#[cfg(feature = "index")]
mod search;
mod shared;
mod tools;

pub use self::report::{memory_report, unreadable_memories};
pub use self::tools::tools;

const MAX_WARNINGS: usize = 5;

/// The memories of a store, and a sentence on each file in it that cannot be read.
struct Contents<Memory> {
    memories: Vec<Memory>,
    problems: Vec<String>,
}

impl<Memory> Contents<Memory> {
    /// The first few problems, a line each.
    fn warnings(&self) -> Vec<String> {
        let shown = self.problems.iter().take(MAX_WARNINGS);
        let mut lines: Vec<_> = shown.map(|problem| format!("Left out: {problem}")).collect();
        if self.problems.len() > MAX_WARNINGS {
            lines.push(format!("{} more could not be read.", self.problems.len() - MAX_WARNINGS));
        }
        lines
    }
}

impl<Memory> FromIterator<anyhow::Result<Memory>> for Contents<Memory> {
    fn from_iter<I: IntoIterator<Item = anyhow::Result<Memory>>>(results: I) -> Self {
        let mut contents = Self { memories: Vec::new(), problems: Vec::new() };
        for result in results {
            match result {
                Ok(memory) => contents.memories.push(memory),
                // Another process deleted it since the folder was listed.
                Err(error) if crate::base::files::is_missing(&error) => {}
                Err(error) => contents.problems.push(format!("{error:#}")),
            }
        }
        contents.problems.sort();
        contents
    }
}
