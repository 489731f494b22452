//! `copy_file`: a file or a folder from one host to one or several others, through this process.

mod file;
mod folder;

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use crossbeam_channel::select_biased;
use serde::Deserialize;
use serde_json::{Value, json};

use self::file::{FileCopy, location};
use self::folder::Folder;
use super::Switchboard;
use super::admission::Entered;
use super::fan_out::{Outcome, fan_out, few_at_once, preview_of_many};
use crate::call::{AgentRef, Call, Effect, Pass, Place, Plan, Shows, Subject, Target, Title};
use crate::host::transfer::source::ListFolder;
use crate::tool::{self, Field, Tool, ToolOutput, ToolSpec};

const NAME: &str = "copy_file";
/// They share this machine's memory and link, and the source's limit on calls in flight.
const TARGETS_AT_ONCE: usize = 16;

pub struct CopyFile(pub Arc<Switchboard>);

#[derive(Deserialize)]
struct Input {
    from_host: Option<String>,
    from_path: String,
    to_host: Option<String>,
    to_path: String,
}

enum Source<'a> {
    File { from: &'a Entered, path: &'a str },
    Folder(Folder<'a>),
}

impl Tool for CopyFile {
    fn spec(&self) -> ToolSpec {
        let about = "Copy a file of any size or a folder between hosts (default: as `host`) without reading it. Sends \
                     only what differs, keeps modes and links, deletes nothing. A folder's copy is `to_path` itself.";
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
        let source = Target {
            place: Place::Host(from_host.unwrap_or_else(|| self.0.default_host())),
            effect: Effect::Read,
            subject: Subject::path(&from_path),
        };
        let place = self.0.place_of(&json!({"host": to_host}));
        let targets = vec![source, Target { place, effect: Effect::Write, subject: Subject::path(&to_path) }];
        Ok(Plan { targets, ..Plan::new(Effect::Write, "copy", detail).showing(Shows::Diff).fanning_out() })
    }

    fn preview(&self, input: &Value, call: &Call) -> Result<String> {
        let Input { from_path, to_path, .. } = tool::parse(input)?;
        let (from, targets) = self.enter_source(call)?;
        let source = Source::at(&from, &from_path)?;
        let preview = |pass: &Pass| source.preview(&self.0.enter(pass, call)?, &to_path);
        if let [only] = targets {
            return preview(only);
        }
        let admitted: Vec<&Pass> = targets.iter().filter(|pass| pass.permit.is_ok()).collect();
        let previews = few_at_once(&admitted, |pass| preview(pass));
        preview_of_many(admitted.iter().map(|pass| pass.host.as_str()).zip(previews).collect(), call)
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let Input { from_path, to_path, .. } = tool::parse(input)?;
        let (from, targets) = self.enter_source(call)?;
        let source = Source::at(&from, &from_path)?;
        let plan = Plan { name: NAME.into(), ..self.plan(input)? };
        let ask = |host: &str, effect, folder: &str, files| {
            let folder = Target { place: Place::Host(host.into()), effect, subject: Subject::path(folder) };
            self.0.ask_about_files(&plan, input, folder, files, call)
        };
        if let Source::Folder(folder) = &source {
            ask(&from.host.name, Effect::Read, &from_path, folder.paths())?;
        }
        let copy = |pass: &Pass, call: &Call| {
            let to = self.0.enter(pass, call)?;
            match &source {
                Source::File { from, path } => FileCopy::open(from, path, &to, &to_path)?.run(call),
                Source::Folder(folder) => folder.copy_to(
                    &to,
                    &to_path,
                    |files| ask(&pass.host, Effect::Write, &to_path, files),
                    call,
                ),
            }
        };
        if let [only] = targets {
            return Ok(ToolOutput { particulars: None, ..copy(only, call)? });
        }
        let (occupy, vacate) = crossbeam_channel::bounded(TARGETS_AT_ONCE);
        let report = fan_out(targets, None, &self.0.config.site, call, |pass, call| {
            select_biased! {
                recv(call.cancel.signal()) -> _ => return Outcome::never_began(),
                send(occupy, ()) -> _ => {}
            }
            let output = copy(pass, call).unwrap_or_else(|error| ToolOutput::from_error(&error));
            let _ = vacate.try_recv();
            Outcome::new(output, Vec::new())
        });
        Ok(report.output)
    }

    fn guidance(&self, _: &AgentRef) -> Option<String> {
        self.0.guidance()
    }
}

impl CopyFile {
    /// Also gives the passes of the targets.
    fn enter_source<'c>(&self, call: &'c Call) -> Result<(Entered, &'c [Pass])> {
        let [from, targets @ ..] = &call.passes[..] else { bail!("a copy must be admitted to its hosts") };
        Ok((self.0.enter(from, call)?, targets))
    }
}

impl<'a> Source<'a> {
    /// An older host is not asked, and refuses a folder by itself.
    fn at(from: &'a Entered, path: &'a str) -> Result<Self> {
        let mut listing = None;
        if from.link.copies_folders() {
            listing = from
                .link
                .perform(&ListFolder { path: path.into() }, &from.call)
                .with_context(|| location(from))?;
        }
        Ok(listing
            .map_or(Self::File { from, path }, |listing| Self::Folder(Folder::new(from, path, listing))))
    }

    fn preview(&self, to: &Entered, to_path: &str) -> Result<String> {
        match self {
            Self::File { from, path } => FileCopy::open(from, path, to, to_path)?.preview(),
            Self::Folder(folder) => folder.preview(to, to_path),
        }
    }
}
