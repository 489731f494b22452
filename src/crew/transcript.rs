//! A subagent's run as plain text in `.myco/subagent-logs/`, written as it happens.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::base::{files, text};
use crate::event::{Event, Events};
use crate::host::retention::{self, Limits};
use crate::session::TRANSCRIPTS;

/// Nothing else would ever remove the transcripts of sessions that are kept.
const KEPT: Limits = Limits { items: 500, bytes: 256 << 20, age: Duration::from_secs(30 * 24 * 3600) };

pub struct Transcript {
    pub path: PathBuf,
    file: File,
    events: Events,
    has_failed: AtomicBool,
}

impl Transcript {
    /// A follow-up adds to the transcript of the run before it.
    pub fn open(cwd: &Path, agent_id: &str, events: Events) -> Result<Self> {
        let folder = cwd.join(TRANSCRIPTS);
        // A cloned repository could point these anywhere.
        ensure!(!folder.ancestors().take(2).any(Path::is_symlink), "{TRANSCRIPTS} is behind a symbolic link");
        files::create_ignored_dir(&folder)?;
        let mut transcripts = retention::list(&folder);
        transcripts.retain(|path| path.extension().is_some_and(|extension| extension == "log"));
        retention::prune(transcripts, &KEPT);
        let path = Path::new(TRANSCRIPTS).join(format!("{agent_id}.log"));
        Ok(Self { file: files::append_private(&cwd.join(&path))?, path, events, has_failed: false.into() })
    }

    /// The session holds the same and more, so a failed write is told once and is not worth stopping for.
    pub fn write(&self, text: &str) {
        if let Err(error) = (&self.file).write_all(text::plain(text).as_bytes())
            && !self.has_failed.swap(true, Ordering::Relaxed)
        {
            self.events.warn(format!("The transcript {} is not complete: {error}.", self.path.display()));
        }
    }

    /// Writes down what passes on its way to the views.
    pub fn tap(self) -> Events {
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
            self.events.emit(event);
        })
    }
}
