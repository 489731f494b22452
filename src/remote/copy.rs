//! `copy_file`: streams a file from one host to another through this process, a window at a time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, from_value, to_value};

use super::gate::{Intent, Pass};
use super::link::{InFlight, Link};
use super::{Harness, LOCAL};
use crate::base::{Cancel, text};
use crate::call::{AgentRef, Call, Effect};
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
    pass: Pass,
    handle: u64,
}

impl Tool for CopyFile {
    fn spec(&self) -> ToolSpec {
        let about = "Copy one file of any size between hosts (default local) without reading it. Atomic, \
                     checksummed, keeps the mode. Tar a directory first.";
        ToolSpec::new(NAME, about)
            .optional("from_host", Field::string())
            .required("from_path", Field::string())
            .optional("to_host", Field::string())
            .required("to_path", Field::string())
    }

    fn effect(&self, _: &Value) -> Effect {
        Effect::Write
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let Input { from_host, from_path, to_host, to_path } = tool::parse(input)?;
        let (from, to) = (self.0.hosts.find(from_host.as_deref())?, self.0.hosts.find(to_host.as_deref())?);
        let named =
            to_path.split_once(':').filter(|(name, _)| self.0.names().iter().any(|host| host == name));
        if let Some((host, path)) = named {
            bail!("`to_path` begins with a host. Give `to_host` {host} and `to_path` {path}");
        }
        self.0.introduce(&[from.clone(), to.clone()], call)?;
        let origin = format!("{}:{from_path}", from.name);
        let on = |name: &str| if name == LOCAL { "on this machine".into() } else { format!("on {name}") };

        let reading = Intent::plain(NAME, Effect::Read, &|_, _| Ok(String::new()));
        let pass = self.0.admit(&from, &reading, call)?;
        let file =
            pass.link.perform(&OpenSource { path: from_path }, &pass.call).with_context(|| on(&from.name))?;
        let source = End { pass, handle: file.handle };

        let open = OpenTarget { path: to_path, name: file.name, mode: file.mode, text: file.text };
        let preview = |link: &Link, call: &Call| {
            let place: String = link.run(Task::operation(&open)?.preview(), call)?;
            Ok(format!("Copy {origin} ({}) to {place}", text::size(file.size)))
        };
        let pass = self.0.admit(&to, &Intent::plain(NAME, Effect::Write, &preview), call)?;
        let opened = pass.link.perform(&open, &pass.call).with_context(|| on(&to.name));
        let target = End { handle: opened.context(STOPPED)?, pass };

        let streamed = stream(&source, &target, file.size, call);
        let sent =
            streamed.and_then(|()| source.pass.link.perform(&CloseSource { handle: source.handle }, call));
        let sent = sent.context(STOPPED)?;
        (call.progress)("verifying");
        let commit = CommitTarget { handle: target.handle, hash: sent.hash };
        let Committed { path, note } =
            target.pass.link.perform(&commit, &target.pass.call).with_context(|| on(&to.name))?;

        let (size, mode) = (text::size(sent.size), file.mode);
        let copied =
            format!("Copied {origin} to {}:{path} ({size}, mode {mode:o}, checksum verified).", to.name);
        let warning =
            sent.changed_meanwhile.then(|| "The source changed while it was being read.".to_owned());
        Ok([copied].into_iter().chain(warning).chain(note).collect::<Vec<_>>().join("\n").into())
    }

    fn guidance(&self, _: &AgentRef) -> Option<String> {
        self.0.guidance()
    }
}

impl End {
    fn start(&self, action: Action, offset: u64, payload: Vec<u8>) -> Result<InFlight> {
        let input = to_value(Chunk { handle: self.handle, offset })?;
        self.pass.link.start(Task { payload, ..Task::new(action, "", input) }, &self.pass.call)
    }
}

impl Drop for End {
    fn drop(&mut self) {
        let call = Call { cancel: Cancel::new(), ..self.pass.call.clone() };
        if let Ok(task) = Task::operation(&Abandon { handle: self.handle }) {
            // A host that has lost its link abandons everything by itself.
            let _ = self.pass.link.start(task, &call);
        }
    }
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
