//! A project's memory in `.myrios/memory`: conventions, mistakes, and the state of each workstream.
//! The entries are the truth; INDEX.md is written from them and never read.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use serde::Deserialize;

use super::Contents;
use super::project_files::{confined, replace, take_turn};
use super::record::{self, Record};
use crate::base::keywords::Keywords;
use crate::base::{Site, files, short_id, text};
use crate::call::Call;
use crate::config::{self, Config};
use crate::host::sandbox;

const FOLDER: &str = ".myrios/memory";
const INDEX: &str = "INDEX";
const DEFAULT_WORKSTREAM: &str = "general";
const MAX_ENTRIES: usize = 2000;
const RECALLED: usize = 3;

pub struct Store<'a> {
    site: &'a Site,
    settings: &'a config::Memory,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Convention,
    Mistake,
    State,
}

pub struct Entry {
    pub id: String,
    pub kind: Kind,
    pub title: String,
    pub body: String,
    /// A state has one, and nothing else does.
    workstream: Option<String>,
    pub date: Timestamp,
    path: PathBuf,
}

#[derive(Deserialize)]
pub struct Draft {
    #[serde(rename = "type")]
    pub kind: Kind,
    pub title: String,
    pub body: String,
    pub workstream: Option<String>,
    pub replaces: Option<String>,
}

impl<'a> Store<'a> {
    pub fn new(config: &'a Config) -> Self {
        Self { site: &config.site, settings: &config.settings.memory }
    }

    /// States first, then the rest, each newest first.
    pub fn contents(&self) -> Result<Contents<Entry>> {
        let mut files = record::list(&self.dir()?)?;
        files.retain(|file| record::id_of(file).is_some_and(|id| !id.eq_ignore_ascii_case(INDEX)));
        let excess = files.split_off(files.len().min(MAX_ENTRIES)).len();
        let mut contents: Contents<_> = files.iter().map(Entry::read).collect();
        if excess > 0 {
            contents.problems.insert(0, format!("{excess} past the limit of {MAX_ENTRIES}; forget some"));
        }
        contents
            .entries
            .sort_by_key(|entry| (entry.kind != Kind::State, Reverse(entry.date), entry.id.clone()));
        Ok(contents)
    }

    /// Says what it did.
    pub fn save(&self, draft: &Draft, call: &Call) -> Result<String> {
        let dir = self.writable_dir(call)?;
        let new = Entry::new(draft, &dir)?;
        let _turn = take_turn(self.site, &call.cancel)?;
        let entries = self.contents()?.entries;
        let named = draft.replaces.as_deref().map(|id| find(&entries, id)).transpose()?;
        let (replaced, kept): (Vec<_>, Vec<_>) = entries
            .iter()
            .partition(|old| named.is_some_and(|named| named.path == old.path) || old.is_state_of(&new));
        ensure!(kept.len() < MAX_ENTRIES, "project memory holds {MAX_ENTRIES} entries; forget some first");
        let twin = new.twin_among(&kept);
        if let (Some(twin), None) = (twin, named) {
            bail!(
                "Not saved: this is close to {}\n{}\n\nIf yours corrects, extends or reverses it, save again \
                 with replaces: \"{}\".",
                twin.heading(),
                twin.body,
                twin.id
            );
        }

        self.prepare(&dir).with_context(|| format!("cannot make {}", dir.display()))?;
        replace(&new.path, &new.render())?;
        replaced.iter().try_for_each(|old| old.delete())?;
        self.write_index()?;

        let mut lines = vec![format!("Saved {}", new.heading())];
        lines.extend(replaced.iter().map(|old| format!("It replaces {}", old.heading())));
        lines.extend(twin.map(|twin| format!("Forget this one if the two disagree: {}", twin.heading())));
        let (words, limit) = (new.body.split_whitespace().count(), self.settings.body_max_words);
        if words > limit {
            lines.push(format!("Warning: the body has {words} words; keep entries within {limit}."));
        }
        Ok(lines.join("\n"))
    }

    pub fn get(&self, id: &str) -> Result<Entry> {
        find(self.contents()?.entries, id)
    }

    pub fn forget(&self, id: &str, call: &Call) -> Result<Entry> {
        self.writable_dir(call)?;
        let _turn = take_turn(self.site, &call.cancel)?;
        let entry = self.get(id)?;
        entry.delete()?;
        self.write_index()?;
        Ok(entry)
    }

    /// The text of INDEX.md: a line an entry, the last for those that do not fit.
    pub fn index(&self, entries: &[Entry]) -> String {
        let limit = self.settings.max_index_lines;
        let mut lines: Vec<_> = entries.iter().take(limit).map(Entry::heading).collect();
        if let (Some(last), true) = (lines.last_mut(), entries.len() > limit) {
            *last = format!("{} more, which memory_recall finds", entries.len() - limit + 1);
        }
        lines.iter().map(|line| format!("- {line}\n")).collect()
    }

    pub fn dir(&self) -> Result<PathBuf> {
        confined(self.site, &self.site.project_root().join(FOLDER))
    }

    fn writable_dir(&self, call: &Call) -> Result<PathBuf> {
        sandbox::check_write(&self.dir()?, call.permit.confinement, self.site)
    }

    fn prepare(&self, dir: &Path) -> std::io::Result<()> {
        if !self.settings.git_track {
            return files::create_ignored_dir(dir);
        }
        fs::create_dir_all(dir)?;
        let ignore_file = dir.join(".gitignore");
        let is_ours = files::read_text(&ignore_file, 16).is_ok_and(|text| text.as_deref() == Some("*\n"));
        if is_ours { fs::remove_file(ignore_file) } else { Ok(()) }
    }

    fn write_index(&self) -> Result<()> {
        replace(&self.dir()?.join(format!("{INDEX}.md")), &self.index(&self.contents()?.entries))
    }
}

/// The three entries that best answer `query`. A rare keyword counts for more, and double in a title.
pub fn recall<'a>(entries: &'a [Entry], query: &str) -> Vec<&'a Entry> {
    let texts: Vec<_> =
        entries.iter().map(|entry| (Keywords::of(&entry.heading()), Keywords::of(&entry.body))).collect();
    let literal = query.trim().to_lowercase();
    // Text with no keywords in it, such as `-> `, is still found where it stands.
    let spells =
        |entry: &Entry| [&entry.title, &entry.body].iter().any(|text| text.to_lowercase().contains(&literal));
    let mut scores: Vec<f64> = entries.iter().map(|entry| f64::from(spells(entry)) / 2.0).collect();
    for keyword in Keywords::of(query).iter() {
        let weigh = |(heading, body): &(Keywords, Keywords)| {
            2 * u8::from(heading.contains(keyword)) + u8::from(body.contains(keyword))
        };
        let holders = texts.iter().filter(|text| weigh(text) > 0).count().max(1);
        let rarity = (1.0 + entries.len() as f64 / holders as f64).ln();
        for (score, text) in scores.iter_mut().zip(&texts) {
            *score += rarity * f64::from(weigh(text).min(2));
        }
    }
    let mut ranked: Vec<_> = scores.into_iter().zip(entries).filter(|(score, _)| *score > 0.0).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.into_iter().take(RECALLED).map(|(_, entry)| entry).collect()
}

/// The entry with this id, or the only one with this title.
fn find<E: std::borrow::Borrow<Entry>>(entries: impl IntoIterator<Item = E>, name: &str) -> Result<E> {
    let wanted = name.trim().to_lowercase();
    let (mut by_id, rest): (Vec<_>, Vec<_>) =
        entries.into_iter().partition(|entry| entry.borrow().id.to_lowercase() == wanted);
    let mut by_title = rest.into_iter().filter(|entry| entry.borrow().title.to_lowercase() == wanted);
    let found = by_id.pop().or_else(|| by_title.next().filter(|_| by_title.next().is_none()));
    found.with_context(|| {
        format!("no project memory has the id `{}`; memory_recall gives the ids", text::one_line(name, 60))
    })
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Convention, Self::Mistake, Self::State];

    pub fn name(self) -> &'static str {
        match self {
            Self::Convention => "convention",
            Self::Mistake => "mistake",
            Self::State => "state",
        }
    }
}

impl Entry {
    /// Id, type and title on one line.
    pub fn heading(&self) -> String {
        let workstream = self.workstream.as_ref().map_or(String::new(), |name| format!(": {name}"));
        format!("{} [{}{workstream}] {}", self.id, self.kind.name(), self.title)
    }

    fn new(draft: &Draft, dir: &Path) -> Result<Self> {
        let (id, kind) = (short_id(), draft.kind);
        let workstream = draft.workstream.as_deref().unwrap_or(DEFAULT_WORKSTREAM);
        Ok(Self {
            title: record::checked_header("title", &draft.title)?,
            body: record::checked_body(&draft.body)?,
            workstream: (kind == Kind::State)
                .then(|| record::checked_header("workstream", workstream))
                .transpose()?,
            date: Timestamp::now(),
            path: dir.join(format!("{id}.md")),
            id,
            kind,
        })
    }

    fn read(file: &fs::DirEntry) -> Result<Self> {
        let path = file.path();
        // A clone's link could name any file of the user's.
        ensure!(!file.file_type()?.is_symlink(), "{} is a link; put the file itself there", path.display());
        Record::read(&file.path(), |record| {
            let name = record.required("Type")?;
            let kind = Kind::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(&name));
            let kind =
                kind.with_context(|| format!("its Type is `{name}`; use convention, mistake or state"))?;
            let workstream = record.optional("Workstream").unwrap_or(DEFAULT_WORKSTREAM.into());
            Ok(Self {
                id: record::id_of(file).as_deref().map(|id| text::one_line(id, 80)).unwrap_or_default(),
                title: record.required("Title")?,
                workstream: (kind == Kind::State).then_some(workstream),
                date: record.date()?,
                body: record.body,
                kind,
                path,
            })
        })
    }

    fn render(&self) -> String {
        let date = format!("{:.9}", self.date);
        let mut headers = vec![("Type", self.kind.name()), ("Title", &self.title), ("Date", &date)];
        headers.extend(self.workstream.as_deref().map(|name| ("Workstream", name)));
        Record::render(&headers, &self.body)
    }

    fn delete(&self) -> Result<()> {
        fs::remove_file(&self.path).with_context(|| format!("cannot delete {}", self.path.display()))
    }

    fn is_state_of(&self, other: &Self) -> bool {
        let names = self.workstream.as_ref().zip(other.workstream.as_ref());
        names.is_some_and(|(own, other)| own.to_lowercase() == other.to_lowercase())
    }

    /// The lasting entry that this one most nearly repeats. States pass, so they neither have nor are twins.
    fn twin_among<'a>(&self, others: &[&'a Self]) -> Option<&'a Self> {
        let keywords = |entry: &Self| Keywords::of(&format!("{} {}", entry.title, entry.body));
        let own = keywords(self);
        let lasting = others.iter().filter(|other| ![self.kind, other.kind].contains(&Kind::State));
        let twins = lasting.map(|other| (keywords(other), *other)).filter(|(other, _)| own.repeats(other));
        twins.max_by_key(|(other, _)| own.shared_with(other)).map(|(_, twin)| twin)
    }
}
