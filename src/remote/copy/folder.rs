//! Making a folder on one host a copy of one on another, by sending only what differs.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};

use super::file::{FileCopy, location};
use crate::base::{lock, text};
use crate::call::Call;
use crate::host::transfer::source::{Entry, HashFiles, Listing, ReadFiles, SMALL_FILE_BYTES, Shape};
use crate::host::transfer::target::{Compare, Counterpart, PlaceEntries};
use crate::remote::admission::Entered;
use crate::tool::ToolOutput;

/// What one message holds of small files. Its writer has each of them open.
const BATCH_FILES: usize = 100;
const BATCH_BYTES: u64 = 2 << 20;
/// How many paths a preview or a list of problems names.
const MAX_NAMED: usize = 40;

/// A source that serves any number of targets.
pub struct Folder<'a> {
    from: &'a Entered,
    path: &'a str,
    listing: Listing,
    /// Those that some target has needed so far, by path.
    hashes: Mutex<HashMap<String, Option<String>>>,
}

/// What one target lacks.
#[derive(Default)]
struct Difference<'a> {
    /// Each with whether it replaces something.
    to_send: Vec<(&'a Entry, bool)>,
    same_files: usize,
    problems: Vec<String>,
}

/// The copy to one target, as far as it has come.
struct Sending<'a> {
    folder: &'a Folder<'a>,
    to: &'a Entered,
    to_path: &'a str,
    sent: Tally,
    problems: Vec<String>,
    notes: Vec<String>,
}

#[derive(Default)]
struct Tally {
    files: usize,
    bytes: u64,
    links: usize,
    folders: usize,
}

impl<'a> Folder<'a> {
    pub fn new(from: &'a Entered, path: &'a str, listing: Listing) -> Self {
        Self { from, path, listing, hashes: Mutex::default() }
    }

    pub fn preview(&self, to: &Entered, to_path: &str) -> Result<String> {
        let Difference { to_send, problems, .. } = self.difference(to, to_path)?;
        let mut tally = Tally::default();
        let mut lines = Vec::new();
        // What is lost matters most, and must not be cut from a long list.
        for (wanted, verb) in [(true, "replace"), (false, "add")] {
            for (entry, _) in to_send.iter().filter(|(_, replaces)| *replaces == wanted) {
                tally.add(&entry.shape);
                lines.push(format!("{verb} {}", join(to_path, &entry.path)));
            }
        }
        let head = format!("Copy {} to {to_path}: {}", self.origin(), tally.describe());
        Ok(head + &list("", &lines) + &list("\nNot copied:", &problems))
    }

    /// Of all that is in it.
    pub fn paths(&self) -> Vec<String> {
        self.listing.entries.iter().map(|entry| join(self.path, &entry.path)).collect()
    }

    /// `allow` is given the paths that are about to be written, and may stop the copy.
    pub fn copy_to(
        &self,
        to: &Entered,
        to_path: &str,
        allow: impl FnOnce(Vec<String>) -> Result<()>,
        call: &Call,
    ) -> Result<ToolOutput> {
        let Difference { to_send, same_files, problems } = self.difference(to, to_path)?;
        allow(to_send.iter().map(|(entry, _)| join(to_path, &entry.path)).collect())?;
        let mut sending =
            Sending { folder: self, to, to_path, sent: Tally::default(), problems, notes: Vec::new() };
        let outcome = sending.send(to_send.into_iter().map(|(entry, _)| entry).collect(), call);

        let particulars = format!(" to {}:{to_path}", to.host.name);
        let verb = if outcome.is_ok() && sending.problems.is_empty() { "Copied" } else { "Copied a part of" };
        let mut text = format!("{verb} {}{particulars}: sent {}", self.origin(), sending.sent.describe());
        if same_files > 0 {
            text += &format!("; left {} that did not differ", text::count(same_files, "file"));
        }
        text += ".";
        if let Err(error) = &outcome {
            text += &format!(
                "\nThen it stopped, and the files under way may have arrived or not: {error:#}. The same call sends the rest."
            );
        }
        text += &list("\nNot copied:", &sending.problems);
        text += &list("\nNote:", &sending.notes);
        let is_error = outcome.is_err() || !sending.problems.is_empty();
        let warning = sending.notes.first().cloned();
        Ok(ToolOutput { is_error, warning, particulars: Some(particulars), ..text.into() })
    }

    fn difference(&self, to: &Entered, to_path: &str) -> Result<Difference<'_>> {
        ensure!(
            to.link.copies_folders(),
            "nothing was copied: the myco on {0} is too old to take a folder. Pack it with tar; the user can run: \
             myco hosts install {0}",
            to.host.name
        );
        let entries = &self.listing.entries;
        let request = Compare { root: to_path.into(), entries: entries.clone() };
        let counterparts = to.link.perform(&request, &to.call).with_context(|| location(to))?;
        ensure!(counterparts.len() == entries.len(), "the host's answer makes no sense");
        if let Some(Counterpart::Barred(why)) = counterparts.first() {
            bail!("nothing was copied: {to_path} cannot become a folder {}: {why}", location(to));
        }

        // Held while the source hashes, so that the other targets wait for that and need not ask again.
        let mut hashes = lock(&self.hashes);
        let alike = entries.iter().zip(&counterparts).filter(|(_, it)| matches!(it, Counterpart::Alike(_)));
        let paths: Vec<String> =
            alike.map(|(entry, _)| entry.path.clone()).filter(|path| !hashes.contains_key(path)).collect();
        if !paths.is_empty() {
            let request = HashFiles { root: self.path.into(), paths };
            let found =
                self.from.link.perform(&request, &self.from.call).with_context(|| location(self.from))?;
            hashes.extend(request.paths.into_iter().zip(found));
        }

        let mut difference = Difference { problems: self.listing.left_out.clone(), ..Difference::default() };
        for (entry, counterpart) in entries.iter().zip(counterparts) {
            match counterpart {
                Counterpart::Alike(hash) if hashes.get(&entry.path) == Some(&Some(hash.clone())) => {
                    difference.same_files += 1;
                }
                Counterpart::Alike(_) | Counterpart::Different => difference.to_send.push((entry, true)),
                Counterpart::Missing => difference.to_send.push((entry, false)),
                Counterpart::Barred(why) => difference.problems.push(format!("{}: {why}", entry.path)),
                Counterpart::Same | Counterpart::InBarredFolder => {}
            }
        }
        Ok(difference)
    }

    fn origin(&self) -> String {
        format!("{}:{}", self.from.host.name, self.path)
    }
}

impl Sending<'_> {
    /// Folders go first, so that a private one is never open to others. Links go last, so that nothing can
    /// be written through one.
    fn send(&mut self, entries: Vec<&Entry>, call: &Call) -> Result<()> {
        let mut folders = PlaceEntries::default();
        let mut links = PlaceEntries::default();
        let mut files = Vec::new();
        for entry in entries {
            match &entry.shape {
                Shape::Folder { mode } => folders.folders.push((entry.path.clone(), *mode)),
                Shape::Link { target } => links.links.push((entry.path.clone(), target.clone())),
                Shape::File { mode, size } => files.push((entry.path.as_str(), *mode, *size)),
            }
        }
        self.sent.folders += self.place(folders)?.len();

        let total = text::count(files.len(), "file");
        let mut rest = files.as_slice();
        while let Some((path, _, size)) = rest.first() {
            call.cancel.check()?;
            (call.progress)(&format!("{} of {total}", files.len() - rest.len()));
            if *size > SMALL_FILE_BYTES {
                self.send_large(path, call)?;
                rest = &rest[1..];
                continue;
            }
            let mut bytes = 0;
            let small = rest.iter().take(BATCH_FILES).take_while(|(_, _, size)| {
                bytes += size;
                *size <= SMALL_FILE_BYTES && bytes <= BATCH_BYTES
            });
            let (batch, later) = rest.split_at(small.count());
            self.send_small(batch)?;
            rest = later;
        }
        self.sent.links += self.place(links)?.len();
        Ok(())
    }

    /// Each of `files` has a path, a mode and a size.
    fn send_small(&mut self, files: &[(&str, u32, u64)]) -> Result<()> {
        let from = self.folder.from;
        let paths = files.iter().map(|(path, ..)| (*path).to_owned()).collect();
        let request = ReadFiles { root: self.folder.path.into(), paths };
        let contents = from.link.perform(&request, &from.call).with_context(|| location(from))?;
        ensure!(contents.len() == files.len(), "the host's answer makes no sense");
        let mut batch = PlaceEntries::default();
        for ((path, mode, _), content) in files.iter().zip(contents) {
            match content {
                Ok(content) => batch.files.push(((*path).into(), *mode, content)),
                Err(why) => self.problems.push(format!("{path}: {why}")),
            }
        }
        let placed = self.place(batch)?;
        for (_, mode, size) in files.iter().filter(|(path, ..)| placed.iter().any(|it| it == path)) {
            self.sent.add(&Shape::File { mode: *mode, size: *size });
        }
        Ok(())
    }

    fn send_large(&mut self, path: &str, call: &Call) -> Result<()> {
        let from = self.folder.from;
        let from_path = join(self.folder.path, path);
        let copy = FileCopy::open(from, &from_path, self.to, &join(self.to_path, path));
        match copy.and_then(|copy| copy.with_exact_mode().send(call)) {
            Ok(copied) => {
                self.sent.add(&Shape::File { mode: copied.mode, size: copied.size });
                self.notes.extend(copied.note.map(|note| format!("{path}: {note}")));
            }
            Err(error) if call.cancel.is_cancelled() || from.link.is_lost() || self.to.link.is_lost() => {
                return Err(error);
            }
            Err(error) => self.problems.push(format!("{path}: {error:#}")),
        }
        Ok(())
    }

    /// Returns the paths that were written.
    fn place(&mut self, entries: PlaceEntries) -> Result<Vec<String>> {
        let mut paths: Vec<String> = entries.folders.iter().map(|(path, _)| path.clone()).collect();
        paths.extend(entries.files.iter().map(|(path, ..)| path.clone()));
        paths.extend(entries.links.iter().map(|(path, _)| path.clone()));
        if paths.is_empty() {
            return Ok(paths);
        }
        let request = PlaceEntries { root: self.to_path.into(), ..entries };
        let placed = self.to.link.perform(&request, &self.to.call).with_context(|| location(self.to))?;
        self.notes.extend(placed.notes);
        let failed: HashSet<&String> = placed.failures.iter().map(|(path, _)| path).collect();
        paths.retain(|path| !failed.contains(path));
        self.problems.extend(placed.failures.iter().map(|(path, why)| format!("{path}: {why}")));
        Ok(paths)
    }
}

impl Tally {
    fn add(&mut self, shape: &Shape) {
        match shape {
            Shape::Folder { .. } => self.folders += 1,
            Shape::Link { .. } => self.links += 1,
            Shape::File { size, .. } => {
                self.files += 1;
                self.bytes += size;
            }
        }
    }

    /// `3 files (12 KiB), 1 link, 2 new folders`
    fn describe(&self) -> String {
        let mut parts = vec![format!("{} ({})", text::count(self.files, "file"), text::size(self.bytes))];
        for (count, noun) in [(self.links, "link"), (self.folders, "new folder")] {
            if count > 0 {
                parts.push(text::count(count, noun));
            }
        }
        parts.join(", ")
    }
}

fn join(folder: &str, path: &str) -> String {
    format!("{}/{path}", folder.trim_end_matches('/'))
}

/// The first of `items` below `heading`, a line each. It is empty if there are none.
fn list(heading: &str, items: &[String]) -> String {
    let mut list = if items.is_empty() { String::new() } else { heading.to_owned() };
    for item in items.iter().take(MAX_NAMED) {
        list += &format!("\n  {}", text::one_line(item, 500));
    }
    if items.len() > MAX_NAMED {
        list += &format!("\n  and {} more", items.len() - MAX_NAMED);
    }
    list
}
