//! The reaper: a small shell that knows every child's process group, and kills them all when its
//! input ends, which the kernel sees to however myco dies.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, PipeWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use super::{MARK, Step};
use crate::base::{files, lock, short_id};

/// A random name for this process, which begins the mark of each of its children.
static OWNER: LazyLock<String> = LazyLock::new(|| short_id() + &short_id());
static PRIVATE_TEMP_DIR: LazyLock<PathBuf> = LazyLock::new(|| {
    let shared = std::env::temp_dir().canonicalize().unwrap_or_else(|_| "/tmp".into());
    shared.join(format!("myco-{}", *OWNER))
});
static NEXT_TICKET: AtomicU64 = AtomicU64::new(1);
static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { reaper: None, groups: BTreeMap::new(), slots: 0, free_slots: BTreeSet::new() });

/// One child's place on the reaper's list. It has a number of its own, because a child that fails to
/// start must be taken off the list, and we never learn that child's pid.
pub struct Ticket {
    number: u64,
    /// Unlike the number, it is used again, so that the reaper has few to go through.
    slot: usize,
    input: Arc<PipeWriter>,
    withdrawn: bool,
}

struct Registry {
    /// The process, and its input.
    reaper: Option<(std::process::Child, Arc<PipeWriter>)>,
    /// The ticket's number and the process group in each slot, to tell a new reaper if a command kills the
    /// old one.
    groups: BTreeMap<usize, (u64, i32)>,
    /// How many there have ever been.
    slots: usize,
    free_slots: BTreeSet<usize>,
}

/// Lets strays, which left their process group, outlive this process after all.
pub fn spare_strays() {
    lock(&REGISTRY).tell("spare\n");
}

/// A folder for the temporary files of this process's children alone. It is made on first use, and
/// removed when myco ends. The path has no links in it.
pub fn private_temp_dir() -> io::Result<PathBuf> {
    lock(&REGISTRY).input()?;
    let dir = PRIVATE_TEMP_DIR.clone();
    files::create_private_dir(&dir)?;
    let metadata = dir.symlink_metadata()?;
    if !metadata.is_dir() || metadata.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::Error::other(format!("something has replaced {}; remove it", dir.display())));
    }
    Ok(dir)
}

impl Ticket {
    pub fn new() -> io::Result<Self> {
        let mut registry = lock(&REGISTRY);
        let input = registry.input()?;
        let slot = registry.take_slot();
        Ok(Self { number: NEXT_TICKET.fetch_add(1, Ordering::Relaxed), slot, input, withdrawn: false })
    }

    pub fn mark(&self) -> String {
        format!("{}.{}", *OWNER, self.number)
    }

    /// The child enrols itself before it execs. Until then it holds the reaper's input open, so
    /// there is no moment at which myco could die and leave it unknown.
    pub fn enrolment(&self) -> Step {
        let number = self.number;
        let slot = self.slot;
        let input = self.input.clone();
        let enrol = move || {
            let mut line = io::Cursor::new([0; 64]);
            writeln!(line, "+ {slot} {number} {}", std::process::id())?;
            (&*input).write_all(&line.get_ref()[..line.position() as usize])
        };
        // SAFETY: formatting integers on the stack, getpid and write neither allocate nor lock.
        unsafe { Step::new(enrol) }
    }

    pub fn confirm(&self, group: i32) {
        lock(&REGISTRY).groups.insert(self.slot, (self.number, group));
    }

    pub fn withdraw(&mut self) {
        if self.withdrawn {
            return;
        }
        self.withdrawn = true;
        let mut registry = lock(&REGISTRY);
        registry.groups.remove(&self.slot);
        registry.tell(&format!("- {}\n", self.slot));
        registry.free_slots.insert(self.slot);
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.withdraw();
    }
}

impl Registry {
    /// The reaper's input. A reaper is started if none is running.
    fn input(&mut self) -> io::Result<Arc<PipeWriter>> {
        if let Some((process, input)) = &mut self.reaper
            && matches!(process.try_wait(), Ok(None))
        {
            return Ok(input.clone());
        }
        let (reader, input) = io::pipe()?;
        let mut reaper = Command::new("/bin/sh");
        reaper.args(["-c", include_str!("reaper.sh"), "myco-reaper", &format!("{MARK}={}.", *OWNER)]);
        reaper.arg(&*PRIVATE_TEMP_DIR);
        reaper.env_clear().env("PATH", "/usr/bin:/bin").current_dir("/");
        reaper.stdin(reader).stdout(Stdio::null()).stderr(Stdio::null());
        let input = Arc::new(input);
        let process = Step::new_session().add_to(&mut reaper).spawn()?;
        self.reaper = Some((process, input.clone()));
        for (slot, (number, group)) in &self.groups {
            self.tell(&format!("+ {slot} {number} {group}\n"));
        }
        Ok(input)
    }

    fn take_slot(&mut self) -> usize {
        self.free_slots.pop_first().unwrap_or_else(|| {
            self.slots += 1;
            self.slots - 1
        })
    }

    fn tell(&self, line: &str) {
        if let Some((_, input)) = &self.reaper {
            // A reaper that has died is replaced at the next start.
            let _ = (&**input).write_all(line.as_bytes());
        }
    }
}
