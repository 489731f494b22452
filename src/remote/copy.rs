//! `copy_file`: streams a file from one host to another through this process, a window at a time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, from_value, to_value};

use super::admission::Entered;
use super::link::InFlight;
use super::{Harness, LOCAL};
use crate::base::{Cancel, text};
use crate::call::{AgentRef, Call, Effect, Place, Plan, Shows, Subject, Target, Title};
use crate::host::protocol::{Action, Task};
use crate::host::transfer::{
    Abandon, Chunk, CloseSource, CommitTarget, Committed, OpenSource, OpenTarget, UNSIZED_BYTES,
};
use crate::tool::{self, Field, Tool, ToolOutput, ToolSpec};

const NAME: &str = "copy_file";
/// Chunks in flight in each direction: together as much as ssh's own window.
const WINDOW: usize = 8;
const PROGRESS_EVERY: Duration = Duration::from_millis(200);
/// True of every failure before the commit, even one whose own outcome is unknown.
const STOPPED: &str = "the copy stopped and the target is unchanged";

pub struct CopyFile(pub Arc<Harness>);

#[derive(Deserialize)]
struct Input {
    from_host: Option<String>,
    from_path: String,
    to_host: Option<String>,
    to_path: String,
}

/// An open end of the copy. Dropping it tells the host to forget it, and to remove a staged file.
struct End {
    on: Entered,
    handle: u64,
}

/// A copy whose source is open, and whose target has not been touched.
struct Opened {
    source: End,
    /// The source as `host:path`.
    origin: String,
    size: u64,
    to: Entered,
    target: OpenTarget,
}

impl Tool for CopyFile {
    fn spec(&self) -> ToolSpec {
        let about = "Copy one file of any size between hosts (default: as `host`) without reading it. Atomic, \
                     checksummed, keeps the mode. Tar a directory first.";
        ToolSpec::new(NAME, about)
            .optional("from_host", Field::string())
            .required("from_path", Field::string())
            .optional("to_host", Field::string())
            .required("to_path", Field::string())
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let Input { from_host, from_path, to_host, to_path } = tool::parse(input)?;
        if let Some((host, path)) = to_path.split_once(':')
            && self.0.names().iter().any(|name| name == host)
        {
            bail!("`to_path` begins with a host. Give `to_host` {host} and `to_path` {path}");
        }
        let show = |host: &Option<String>, path: &str| Title::join(&[host, &Some(path.into())], ":");
        let detail = format!("{} → {}", show(&from_host, &from_path), show(&to_host, &to_path));
        let target = |host: Option<String>, effect, path: &str| Target {
            place: Place::Host(host.unwrap_or_else(|| self.0.default_host())),
            effect,
            subject: Subject::path(path),
        };
        let targets =
            vec![target(from_host, Effect::Read, &from_path), target(to_host, Effect::Write, &to_path)];
        Ok(Plan { targets, ..Plan::new(Effect::Write, "copy", detail).showing(Shows::Diff) })
    }

    fn preview(&self, input: &Value, call: &Call) -> Result<String> {
        let Opened { source: _open_meanwhile, origin, size, to, target } = self.open(input, call)?;
        let place: String = to.link.run(Task::operation(&target)?.preview(), &to.call)?;
        Ok(format!("Copy {origin} ({}) to {place}", text::size(size)))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let Opened { source, origin, size, to, target: open } = self.open(input, call)?;
        let handle = to.link.perform(&open, &to.call).with_context(|| location(&to)).context(STOPPED)?;
        let target = End { on: to, handle };

        stream(&source, &target, size, call).context(STOPPED)?;
        let sent = source.on.link.perform(&CloseSource { handle: source.handle }, call).context(STOPPED)?;
        (call.progress)("verifying");
        let commit = CommitTarget { handle: target.handle, hash: sent.hash };
        let Committed { path, mode, note } =
            target.on.link.perform(&commit, &target.on.call).with_context(|| location(&target.on))?;

        let mut text = format!(
            "Copied {origin} to {}:{path} ({}, mode {:o}, checksum verified).",
            target.on.host.name,
            text::size(sent.size),
            mode.unwrap_or(open.mode)
        );
        if sent.changed_meanwhile {
            text += "\nThe source changed while it was being read.";
        }
        if let Some(note) = &note {
            text += &format!("\n{note}");
        }
        Ok(ToolOutput { warning: note, ..text.into() })
    }

    fn guidance(&self, _: &AgentRef) -> Option<String> {
        self.0.guidance()
    }
}

impl CopyFile {
    fn open(&self, input: &Value, call: &Call) -> Result<Opened> {
        let Input { from_path, to_path, .. } = tool::parse(input)?;
        let [from, to] = &call.passes[..] else { bail!("a copy must be admitted to two hosts") };
        let from = self.0.enter(from, call)?;
        let origin = format!("{}:{from_path}", from.host.name);
        let file = from
            .link
            .perform(&OpenSource { path: from_path }, &from.call)
            .with_context(|| location(&from))?;
        Ok(Opened {
            source: End { on: from, handle: file.handle },
            origin,
            size: file.size,
            to: self.0.enter(to, call)?,
            target: OpenTarget { path: to_path, name: file.name, mode: file.mode, text: file.text },
        })
    }
}

impl End {
    fn start(&self, action: Action, offset: u64, payload: Vec<u8>) -> Result<InFlight> {
        let input = to_value(Chunk { handle: self.handle, offset })?;
        self.on.link.start(Task { payload, ..Task::new(action, "", input) }, &self.on.call)
    }
}

impl Drop for End {
    fn drop(&mut self) {
        let call = Call { cancel: Cancel::new(), ..self.on.call.clone() };
        if let Ok(task) = Task::operation(&Abandon { handle: self.handle }) {
            // A host that has lost its link abandons everything by itself.
            let _ = self.on.link.start(task, &call);
        }
    }
}

fn location(end: &Entered) -> String {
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
