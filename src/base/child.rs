//! Child processes that cannot touch the terminal and that die with myco, even after `kill -9`.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};

use super::lock;

/// Holds the process groups it is told of, and kills them when its input ends.
const REAPER: &str = r#"groups=' '
while read -r change id; do
  case $change$groups in
    +*) groups="$groups$id " ;;
    -*" $id "*) groups="${groups%% $id *} ${groups#* $id }" ;;
  esac
done
for id in $groups; do kill -s KILL -- "-$id"; done"#;

static REAPER_INPUT: Mutex<Option<ChildStdin>> = Mutex::new(None);

/// The leader of a session of its own. Dropping it kills its whole process group.
pub struct Child {
    pub process: std::process::Child,
}

impl Child {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let child = Self { process: in_new_session(command).spawn()? };
        tell_reaper('+', child.process.id())?;
        Ok(child)
    }

    /// Sends TERM to the group, then KILL once the leader is gone or `grace` has passed.
    pub fn terminate(&mut self, grace: Duration) {
        self.signal(Signal::TERM);
        let deadline = Instant::now() + grace;
        while matches!(self.process.try_wait(), Ok(None)) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(5));
        }
        self.signal(Signal::KILL);
    }

    pub fn signal(&self, signal: Signal) {
        // It fails only when the group is already gone.
        let _ = rustix::process::kill_process_group(Pid::from_child(&self.process), signal);
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let _ = self.process.wait();
        let _ = tell_reaper('-', self.process.id());
    }
}

/// A new process group alone would let a child stop itself by reading the terminal.
pub fn in_new_session(command: &mut Command) -> &mut Command {
    // SAFETY: setsid is async-signal-safe and touches no memory.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) }
}

fn tell_reaper(change: char, group: u32) -> io::Result<()> {
    let mut input = lock(&REAPER_INPUT);
    if input.is_none() {
        let mut reaper = Command::new("/bin/sh");
        reaper.args(["-c", REAPER]).current_dir("/").stdin(Stdio::piped());
        *input = in_new_session(reaper.stdout(Stdio::null()).stderr(Stdio::null())).spawn()?.stdin;
    }
    input.as_mut().map_or(Ok(()), |pipe| pipe.write_all(format!("{change} {group}\n").as_bytes()))
}
