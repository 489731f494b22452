//! Streaming one file from one host to another through this process, a window at a time.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{from_value, to_value};

use crate::base::{Cancel, text};
use crate::call::{Call, LOCAL};
use crate::host::protocol::{Action, Task};
use crate::host::transfer::source::HashFiles;
use crate::host::transfer::{
    Abandon, Chunk, CloseSource, CommitTarget, Committed, HashTarget, OpenSource, OpenTarget, UNSIZED_BYTES,
};
use crate::remote::admission::Entered;
use crate::remote::link::InFlight;
use crate::tool::ToolOutput;

/// Chunks in flight in each direction: together as much as ssh's own window.
const WINDOW: usize = 8;
const PROGRESS_EVERY: Duration = Duration::from_millis(200);
/// True of every failure before the commit, even one whose own outcome is unknown.
const STOPPED: &str = "the copy stopped and the target is unchanged";
const CHANGED_MEANWHILE: &str = "The source changed while it was being read.";

/// A copy whose source is open, and whose target has not been touched.
pub struct FileCopy<'a> {
    source: End<'a>,
    from_path: &'a str,
    size: u64,
    to: &'a Entered,
    target: OpenTarget,
}

/// A copy that has arrived.
pub struct Copied {
    pub path: String,
    pub size: u64,
    pub mode: u32,
    /// What was lost, cannot be undone, or is in doubt.
    pub note: Option<String>,
}

/// An open end of the copy. Dropping it tells the host to forget it, and to remove a staged file.
struct End<'a> {
    on: &'a Entered,
    handle: u64,
}

impl<'a> FileCopy<'a> {
    pub fn open(from: &'a Entered, from_path: &'a str, to: &'a Entered, to_path: &str) -> Result<Self> {
        let request = OpenSource { path: from_path.into() };
        let file = from.link.perform(&request, &from.call).with_context(|| location(from))?;
        let target = OpenTarget {
            path: to_path.into(),
            name: file.name,
            mode: file.mode,
            text: file.text,
            has_exact_mode: false,
        };
        Ok(Self { source: End { on: from, handle: file.handle }, from_path, size: file.size, to, target })
    }

    /// For a file of a folder, on a host that copies folders.
    #[must_use]
    pub fn with_exact_mode(mut self) -> Self {
        self.target.has_exact_mode = true;
        self
    }

    pub fn preview(&self) -> Result<String> {
        let place: String = self.to.link.run(Task::operation(&self.target)?.preview(), &self.to.call)?;
        Ok(format!("Copy {} ({}) to {place}", self.origin(), text::size(self.size)))
    }

    /// Copies the file unless the target is the same already, and says what was done.
    pub fn run(self, call: &Call) -> Result<ToolOutput> {
        let origin = self.origin();
        let host = &self.to.host.name;
        if self.is_there_already() {
            let particulars = format!(" on {host}");
            let text = format!(
                "{}{particulars} is the same as {origin} already; nothing was sent.",
                self.target.path
            );
            return Ok(ToolOutput { particulars: Some(particulars), ..text.into() });
        }
        let Copied { path, size, mode, note } = self.send(call)?;
        let particulars = format!(" to {host}:{path}");
        let mut text =
            format!("Copied {origin}{particulars} ({}, mode {mode:o}, checksum verified).", text::size(size));
        if let Some(note) = &note {
            text += &format!("\n{note}");
        }
        Ok(ToolOutput { warning: note, particulars: Some(particulars), ..text.into() })
    }

    pub fn send(self, call: &Call) -> Result<Copied> {
        let Self { source, size, to, target: open, .. } = self;
        let handle = to.link.perform(&open, &to.call).with_context(|| location(to)).context(STOPPED)?;
        let target = End { on: to, handle };

        stream(&source, &target, size, call).context(STOPPED)?;
        let close = CloseSource { handle: source.handle };
        let sent = source.on.link.perform(&close, &source.on.call).context(STOPPED)?;
        (call.progress)("verifying");
        let commit = CommitTarget { handle: target.handle, hash: sent.hash };
        let Committed { path, mode, note } =
            to.link.perform(&commit, &to.call).with_context(|| location(to))?;
        let notes: Vec<&str> =
            sent.changed_meanwhile.then_some(CHANGED_MEANWHILE).into_iter().chain(note.as_deref()).collect();
        let note = (!notes.is_empty()).then(|| notes.join("\n"));
        Ok(Copied { path, size: sent.size, mode: mode.unwrap_or(open.mode), note })
    }

    /// In any doubt the file is sent, which then also brings out what is wrong.
    fn is_there_already(&self) -> bool {
        let from = self.source.on;
        // A file in /proc claims to be empty.
        if self.size == 0 || !from.link.copies_folders() || !self.to.link.copies_folders() {
            return false;
        }
        let request = HashTarget { target: self.target.clone(), size: self.size };
        let Ok(Some(hash)) = self.to.link.perform(&request, &self.to.call) else { return false };
        let request = HashFiles { root: self.from_path.into(), paths: vec![String::new()] };
        from.link.perform(&request, &from.call).is_ok_and(|hashes| hashes == [Some(hash)])
    }

    fn origin(&self) -> String {
        format!("{}:{}", self.source.on.host.name, self.from_path)
    }
}

impl End<'_> {
    fn start(&self, action: Action, offset: u64, payload: Vec<u8>) -> Result<InFlight> {
        let input = to_value(Chunk { handle: self.handle, offset })?;
        self.on.link.start(Task { payload, ..Task::new(action, "", input) }, &self.on.call)
    }
}

impl Drop for End<'_> {
    fn drop(&mut self) {
        let call = Call { cancel: Cancel::new(), ..self.on.call.clone() };
        if let Ok(task) = Task::operation(&Abandon { handle: self.handle }) {
            // A host that has lost its link abandons everything by itself.
            let _ = self.on.link.start(task, &call);
        }
    }
}

pub fn location(end: &Entered) -> String {
    if end.host.name == LOCAL { "on this machine".into() } else { format!("on {}", end.host.name) }
}

fn stream(source: &End, target: &End, size: u64, call: &Call) -> Result<()> {
    let (mut reads, mut writes) = (VecDeque::new(), VecDeque::<InFlight>::new());
    let (started, mut shown, mut moved) = (Instant::now(), Instant::now(), 0);
    for _ in 0..WINDOW {
        reads.push_back(source.start(Action::ReadChunk, 0, Vec::new())?);
    }
    while let Some(read) = reads.pop_front() {
        let reply = read.wait(&call.cancel)?;
        if reply.payload.is_empty() {
            continue;
        }
        if writes.len() == WINDOW {
            writes.pop_front().map(|write| write.wait(&call.cancel)).transpose()?;
        }
        moved += reply.payload.len() as u64;
        let offset = from_value::<Chunk>(reply.result)?.offset;
        ensure!(moved.max(offset) <= size.max(UNSIZED_BYTES), "the source sent more than the file holds");
        writes.push_back(target.start(Action::WriteChunk, offset, reply.payload)?);
        reads.push_back(source.start(Action::ReadChunk, 0, Vec::new())?);
        if shown.elapsed() >= PROGRESS_EVERY {
            shown = Instant::now();
            let speed = text::size((moved as f64 / started.elapsed().as_secs_f64()) as u64);
            (call.progress)(&format!("{} of {} ({speed}/s)", text::size(moved), text::size(size)));
        }
    }
    writes.into_iter().try_for_each(|write| write.wait(&call.cancel).map(drop))
}
