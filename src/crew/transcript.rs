//! A subagent's run as plain text in `.myco/subagent-logs/`, written as it happens.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::base::{files, text};
use crate::event::{Event, Events};

const FOLDER: &str = ".myco/subagent-logs";

pub struct Transcript {
    pub path: PathBuf,
    file: File,
}

impl Transcript {
    pub fn create(cwd: &Path, agent_id: &str) -> Result<Self> {
        let folder = cwd.join(FOLDER);
        // A cloned repository could point these anywhere.
        ensure!(!folder.ancestors().take(2).any(Path::is_symlink), "{FOLDER} is behind a symbolic link");
        files::create_ignored_dir(&folder)?;
        let path = Path::new(FOLDER).join(format!("{agent_id}.log"));
        Ok(Self { file: files::append_private(&cwd.join(&path))?, path })
    }

    /// The session holds the same and more, so a failed write is not worth stopping for.
    pub fn write(&self, text: &str) {
        (&self.file).write_all(text::plain(text).as_bytes()).ok();
    }

    /// Writes down what passes on its way to `events`.
    pub fn tap(self, events: Events) -> Events {
        Events::new(move |event| {
            match &event {
                Event::Text { text, .. } => self.write(text),
                Event::ReplyEnded { kept: true, .. } => self.write("\n"),
                Event::ReplyEnded { kept: false, .. } => self.write("\n[this reply failed]\n"),
                Event::ToolCall { plan, input, .. } => {
                    self.write(&format!("\n--- call {} {input}\n", plan.name))
                }
                Event::ToolResult { output, .. } => {
                    let label = if output.is_error { "error" } else { "result" };
                    self.write(&format!("--- {label}\n{}\n\n", output.text));
                }
                Event::Notice { text, .. } => self.write(&format!("[{text}]\n")),
                _ => {}
            }
            events.emit(event);
        })
    }
}
