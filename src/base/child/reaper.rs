//! The reaper: a small shell that knows every child's process group, and kills them all when its
//! input ends, which the kernel sees to however myco dies.

use std::collections::BTreeMap;
use std::io::{self, PipeWriter, Write};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use super::{MARK, Step};
use crate::base::{lock, short_id};

/// Begins every mark of this process.
static OWNER: LazyLock<String> = LazyLock::new(|| short_id() + &short_id());
static NEXT_TICKET: AtomicU64 = AtomicU64::new(1);
static REGISTRY: Mutex<Registry> = Mutex::new(Registry { reaper: None, groups: BTreeMap::new() });

/// One child's place on the reaper's list. It goes by number, since a failed start has no id to go by.
pub struct Ticket {
    number: u64,
    input: Arc<PipeWriter>,
    withdrawn: bool,
}

struct Registry {
    reaper: Option<(std::process::Child, Arc<PipeWriter>)>,
    /// For a new reaper, should a command kill the old one.
    groups: BTreeMap<u64, i32>,
}

/// Lets descendants that left their process group outlive this process after all.
pub fn spare_daemons() {
    lock(&REGISTRY).tell("spare\n");
}

impl Ticket {
    pub fn new() -> io::Result<Self> {
        let input = lock(&REGISTRY).input()?;
        Ok(Self { number: NEXT_TICKET.fetch_add(1, Ordering::Relaxed), input, withdrawn: false })
    }

    pub fn mark(&self) -> String {
        format!("{}.{}", *OWNER, self.number)
    }

    /// The child enrols itself before it execs. Until then it holds the reaper's input open, so
    /// there is no moment at which myco could die and leave it unknown.
    pub fn enrolment(&self) -> Step {
        let (number, input) = (self.number, self.input.clone());
        let enrol = move || {
            let mut line = io::Cursor::new([0; 48]);
            writeln!(line, "+ {number} {}", std::process::id())?;
            (&*input).write_all(&line.get_ref()[..line.position() as usize])
        };
        // SAFETY: formatting integers on the stack, getpid and write neither allocate nor lock.
        unsafe { Step::new(enrol) }
    }

    pub fn confirm(&self, group: i32) {
        lock(&REGISTRY).groups.insert(self.number, group);
    }

    pub fn withdraw(&mut self) {
        if !std::mem::replace(&mut self.withdrawn, true) {
            let mut registry = lock(&REGISTRY);
            registry.groups.remove(&self.number);
            registry.tell(&format!("- {}\n", self.number));
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.withdraw();
    }
}

impl Registry {
    fn input(&mut self) -> io::Result<Arc<PipeWriter>> {
        if let Some((process, input)) = &mut self.reaper
            && matches!(process.try_wait(), Ok(None))
        {
            return Ok(input.clone());
        }
        let (reader, input) = io::pipe()?;
        let mut reaper = Command::new("/bin/sh");
        reaper.args(["-c", include_str!("reaper.sh"), "myco-reaper", &format!("{MARK}={}.", *OWNER)]);
        reaper.env_clear().env("PATH", "/usr/bin:/bin").current_dir("/");
        reaper.stdin(reader).stdout(Stdio::null()).stderr(Stdio::null());
        let input = Arc::new(input);
        self.reaper = Some((Step::new_session().add_to(&mut reaper).spawn()?, input.clone()));
        for (number, group) in &self.groups {
            self.tell(&format!("+ {number} {group}\n"));
        }
        Ok(input)
    }

    fn tell(&self, line: &str) {
        if let Some((_, input)) = &self.reaper {
            // A reaper that has died is replaced at the next start.
            let _ = (&**input).write_all(line.as_bytes());
        }
    }
}
